"""Populations on which a plain percentile bootstrap goes wrong, with their true scores.

Each holds a ``reference`` model, and most an ``equal`` one of exactly the same true score.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import special

from tests.simulations.populations import (
    NODES,
    WEIGHTS,
    Binormal,
    Floats,
    Ints,
    Population,
    Rows,
    Sample,
    Scorers,
    correlated,
    solve,
)


@dataclass(frozen=True)
class Known:
    """A way to draw test sets, the reference's true score, and a better model's true lead."""

    design: str
    draw: Callable[[Generator], Sample]
    score: float = math.nan
    lead: float = 0.0

    def true_score(self, metric: str) -> float:
        return self.score

    def true_lead(self, metric: str) -> float:
        return self.lead


def _two(y: NDArray, reference: NDArray, equal: NDArray, groups: Ints | None = None) -> Sample:
    return Sample(y, {"reference": reference, "equal": equal}, groups)


def _right(rng: Generator, n_rows: int, chance: float) -> NDArray[np.bool_]:
    return correlated(rng, 2, n_rows) < special.ndtri(chance)


def detector(n_positives: int, recall: float, specificity: float, metric: str) -> Known:
    """A test with fixed class counts, one row in five positive."""

    def draw(rng: Generator) -> Sample:
        y = rng.permutation(np.arange(5 * n_positives) < n_positives).astype(int)
        right = rng.random(len(y)) < np.where(y, recall, specificity)
        return Sample(y, {"reference": np.where(right, y, 1 - y)}, None)

    f1 = 2 * recall / (1 + recall + 4 * (1 - specificity))
    scores = {"recall": recall, "f1": f1, "precision": recall / (recall + 4 - 4 * specificity)}
    return Known(f"detector {n_positives}", draw, scores[metric])


def near_perfect(n_rows: int, auc: float) -> Population:
    """One row in ten is positive. The reference's positives spread twice as far."""
    spreads = {"reference": 2.0, "equal": 1.0}
    models = {k: Binormal(special.ndtri(auc) * math.hypot(1, s), s) for k, s in spreads.items()}
    return Population(Scorers(0.1, models), Rows(n_rows))


def six_near_perfect(n_rows: int, auc: float) -> Population:
    """As above, with five models like the reference."""
    models = near_perfect(n_rows, auc).kind.models
    copies = {f"reference {i}": models["reference"] for i in range(5)}
    return Population(Scorers(0.1, {"equal": models["equal"], **copies}), Rows(n_rows))


def seldom_differ(n_rows: int, only_better: float, only_reference: float) -> Known:
    """Two models, each of which alone is right on a small share of the rows."""

    def draw(rng: Generator) -> Sample:
        u = rng.random(n_rows)
        outputs = {"reference": u >= only_better, "better": u < 1 - only_reference}
        outputs = {name: is_right.astype(int) for name, is_right in outputs.items()}
        return Sample(np.ones(n_rows, dtype=int), outputs, None)

    return Known(f"seldom differ {n_rows}", draw, lead=only_better - only_reference)


def broken_groups(n_groups: int, margin: float, gains: float = 0.005, size: int = 20) -> Known:
    """The model named equal gains a row here and there, but loses whole groups: ``margin`` more."""

    def draw(rng: Generator) -> Sample:
        groups = np.arange(n_groups).repeat(size)
        is_broken = rng.random(n_groups) < margin + gains
        reference = rng.random(len(groups)) >= gains
        outputs = reference.astype(int), (~is_broken[groups]).astype(int)
        return _two(np.ones(len(groups), dtype=int), *outputs, groups)

    return Known(f"broken groups {n_groups}", draw)


def near_copy(n_rows: int, broken: float, noise: float, drop: float = 2) -> Known:
    """Two models that differ by a little noise, but the one named equal misses some positives.

    It lowers the scores of a share ``broken`` of them by ``drop``. A drop of 2 makes them look like
    negatives, and one of 20 puts them below every other row.
    """

    def draw(rng: Generator) -> Sample:
        y = np.arange(n_rows) % 2
        shared = rng.normal(size=n_rows)
        is_broken = rng.random(n_rows) < broken
        reference = shared + 2 * y + rng.normal(0, noise, n_rows)
        equal = shared + y * (2 - drop * is_broken) + rng.normal(0, noise, n_rows)
        return _two(y, _probability(reference), _probability(equal))

    return Known(f"near copy {n_rows}", draw)


def loss_of_near_copy(metric: str, broken: float, noise: float, drop: float = 2) -> float:
    """Return by how much the near copy is truly worse, in AUC or in the Brier score."""
    spread = math.hypot(1, noise)
    means = np.array([2 - drop, 2])
    if metric == "roc_auc":
        missed, seen = special.ndtr(means / (math.sqrt(2) * spread))
        return broken * (seen - missed)
    missed, seen = (WEIGHTS @ (1 - _probability(spread * NODES + mean)) ** 2 for mean in means)
    return broken / 2 * (missed - seen)


def _probability(score: Floats) -> Floats:
    return special.expit(2 * score - 2)


def class_scores(n_rows: int, n_classes: int, auc: float) -> Known:
    def draw(rng: Generator) -> Sample:
        y = rng.permutation(np.arange(n_rows) % n_classes)
        scores = rng.normal(size=(n_rows, n_classes))
        scores[np.arange(n_rows), y] += shift
        return Sample(y, {"reference": scores}, None)

    shift = special.ndtri(auc) * math.sqrt(2)
    return Known(f"class scores {n_classes}", draw, auc)


def class_precisions(n_rows: int, n_classes: int) -> Known:
    precision = Binormal(special.ndtri(0.95) * math.sqrt(2)).areas(1 / n_classes)
    return replace(class_scores(n_rows, n_classes, 0.95), score=precision["average_precision"])


def prices(n_rows: int, sigma: float = 0.7, power: int = 2) -> Known:
    """Errors that grow with a lognormal size, or with its root.

    The true RMSE is 1 or, with ``power=1``, the true mean absolute error is.
    """
    unit = 1.0 if power == 2 else math.sqrt(2 / math.pi)

    def draw(rng: Generator) -> Sample:
        powers = np.array([[1.0], [0.5]])
        scale = np.exp(powers * sigma * rng.normal(size=n_rows) - power * (powers * sigma) ** 2 / 2)
        return _two(np.zeros(n_rows), *(scale * correlated(rng, 2, n_rows) / unit))

    return Known(f"prices {n_rows}", draw, -1.0)


def certain_errors(n_rows: int, rate: float = 0.002, also_right: float = 0.0) -> Known:
    """A calibrated model that now and then gives the truth no chance, against a timid one.

    On a share ``also_right`` of the rows it is certain and right, as a forest often is.
    """

    def loss(boldness: float) -> float:
        chance, logit = special.expit(3 * NODES), boldness * 3 * NODES
        return WEIGHTS @ (np.logaddexp(0, logit) - chance * logit)

    target = (1 - rate - also_right) * loss(1) - rate * math.log(np.finfo(float).eps)
    timid = solve(loss, target, 0.01, 1)

    def draw(rng: Generator) -> Sample:
        logit, u = 3 * rng.normal(size=n_rows), rng.random(n_rows)
        y = (rng.random(n_rows) < special.expit(logit)).astype(int)
        bold = np.select([u < rate, u < rate + also_right], [1 - y, y], special.expit(logit))
        return _two(y, bold, special.expit(timid * logit))

    return Known(f"certain errors {also_right}", draw, -target)


def lopsided_ranks(n_queries: int) -> Known:
    """A fifth of the queries change: often from rank 3 to 2, and seldom from 1 to 10."""

    def draw(rng: Generator) -> Sample:
        rises = 0.2 * 0.9 / (0.9 + 1 / 6)
        kind = rng.choice(3, n_queries, p=[rises, 0.2 - rises, 0.8])
        same = rng.integers(1, 5, n_queries)
        ranks = np.choose(kind, [3, 1, same]), np.choose(kind, [2, 10, same])
        y = np.zeros((n_queries, 10), dtype=int)
        y[:, 0] = 1
        scores = [
            np.column_stack([0.5 - rank, np.tile(-np.arange(1, 10), (n_queries, 1))])
            for rank in ranks
        ]
        return _two(y.ravel(), *map(np.ravel, scores), np.arange(y.size) // 10)

    return Known(f"lopsided {n_queries}", draw)


def many_classes(n_classes: int, size: int, recall: float = 0.75, fixed: bool = True) -> Known:
    """Equal classes, and errors spread evenly: macro F1, precision and recall all equal."""

    def draw(rng: Generator) -> Sample:
        n_rows = n_classes * size
        y = np.arange(n_rows) % n_classes if fixed else rng.integers(n_classes, size=n_rows)
        wrong = (y + rng.integers(1, n_classes, (2, n_rows))) % n_classes
        return _two(y, *np.where(_right(rng, n_rows, recall), y, wrong))

    return Known(f"{n_classes} classes of {size}", draw, recall)


def at_the_margin(n_rows: int, margin: float, gains: float = 0.0, cluster: int = 1) -> Known:
    """Positives only. The model named equal gains some, and loses ``margin`` more."""

    def draw(rng: Generator) -> Sample:
        u = rng.random(n_rows // cluster).repeat(cluster)
        groups = np.arange(n_rows) // cluster if cluster > 1 else None
        found = u >= gains, (u < gains) | (u >= 2 * gains + margin)
        return _two(np.ones(n_rows, dtype=int), *(each.astype(int) for each in found), groups)

    return Known(f"margin {n_rows} {gains} {cluster}", draw)


def missed_groups(n_groups: int, recall: float, size: int = 10) -> Known:
    """Half of each group is positive, and the model finds all of those rows or none."""

    def draw(rng: Generator) -> Sample:
        groups = np.arange(n_groups).repeat(size)
        y = np.arange(len(groups)) % 2
        is_found = rng.random(n_groups) < recall
        return Sample(y, {"reference": y * is_found[groups]}, groups)

    return Known(f"missed groups {n_groups}", draw, recall)


def forecasts(n_rows: int, horizon: int = 24) -> Known:
    """Overlapping forecasts, whose errors are moving sums. The true MSE is 1."""

    def draw(rng: Generator) -> Sample:
        totals = correlated(rng, 2, n_rows + horizon).cumsum(axis=1)
        errors = (totals[:, horizon:] - totals[:, :-horizon]) / math.sqrt(horizon)
        return _two(np.zeros(n_rows), *errors)

    return Known(f"forecasts {n_rows}", draw, -1.0)


def normal_errors(n_rows: int) -> Known:
    return forecasts(n_rows, horizon=1)


def cluster_sizes(kind: str, n_clusters: int, rng: Generator) -> Ints:
    if kind == "Zipf":
        return np.ceil(5 * n_clusters / np.arange(1, n_clusters + 1)).astype(int)
    if kind == "lognormal":
        return np.ceil(10 * rng.lognormal(0, 1.5, n_clusters)).astype(int)
    sizes = rng.integers(5, 36, n_clusters)
    if kind == "one dominant":
        sizes[0] = round(sizes[1:].sum() * 0.3 / 0.7)
    return sizes


def clusters(kind: str, n_clusters: int, accuracy: float = 0.8) -> Known:
    def draw(rng: Generator) -> Sample:
        groups = np.arange(n_clusters).repeat(cluster_sizes(kind, n_clusters, rng))
        ease = math.sqrt(0.3) * correlated(rng, 2, n_clusters)[:, groups]
        ease += math.sqrt(0.7) * rng.normal(size=ease.shape)
        y = rng.integers(2, size=len(groups))
        return _two(y, *np.where(ease < special.ndtri(accuracy), y, 1 - y), groups)

    return Known(f"{kind} {n_clusters}", draw, accuracy)


def _changed(population: Population | Known, metric: str, how: str, change: Callable) -> Known:
    def draw(rng: Generator) -> Sample:
        return change(population.draw(rng), rng)

    return Known(f"{population.design} {how}", draw, population.true_score(metric))


def _with_weights(sample: Sample, rng: Generator) -> Sample:
    return sample._replace(weight=rng.lognormal(0, 1, len(sample.y)))


def _by_class(sample: Sample, rng: Generator) -> Sample:
    order = np.argsort(sample.y, kind="stable")
    return _two(sample.y[order], *(sample.outputs[k][order] for k in ("reference", "equal")))


weighted = partial(_changed, how="weighted", change=_with_weights)
sorted_by_class = partial(_changed, how="sorted", change=_by_class)


def two_features(n_rows: int, shift: float = 1.0) -> Known:
    def draw(rng: Generator) -> Sample:
        y = rng.permutation(np.arange(n_rows) % 2)
        return _two(y, *(shift * y + rng.normal(size=(2, n_rows))))

    return Known(f"two features {n_rows}", draw)


def operating_point(n_rows: int, metric: str, prevalence: float = 0.3) -> Known:
    """Two models with the same binormal curve, of AUC 0.86."""
    model, thresholds = Binormal(1.5), np.linspace(-4, 6, 200_001)
    tpr, fpr = special.ndtr(model.mean - thresholds), special.ndtr(-thresholds)
    precision = prevalence * tpr / (prevalence * tpr + (1 - prevalence) * fpr)
    scores = {
        "sensitivity@specificity=95%": tpr[fpr <= 0.05].max(),
        "specificity@sensitivity=90%": 1 - fpr[tpr >= 0.9].min(),
        "precision@recall=80%": precision[tpr >= 0.8].max(),
        "recall@precision=80%": tpr[precision >= 0.8].max(),
        "ks": (tpr - fpr).max(),
    }
    population = Population(Scorers(prevalence, {"reference": model, "equal": model}), Rows(n_rows))
    return Known(f"operating point {n_rows}", population.draw, scores[metric])
