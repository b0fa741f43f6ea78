"""Populations of test sets on which every model's true score is known exactly.

A population joins models to a design. The design gives each model an *ease* for each row, which
is standard normal however the rows depend on each other. The models turn ease into outputs, so
their true scores do not depend on the design. Nothing here imports skeval.

Most populations hold three models: ``reference``, ``equal`` (the same true score) and ``better``.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from scipy import optimize, signal, special, stats

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]

# The correlation between two models' ease on one row.
SHARED = 0.5
# Nodes and weights for an expectation over a standard normal variable.
NODES = np.linspace(-8, 8, 1601)
WEIGHTS = stats.norm.pdf(NODES) * (NODES[1] - NODES[0])


class Sample(NamedTuple):
    y: Ints
    outputs: dict[str, NDArray]
    groups: Ints | None
    weight: Floats | None = None


class Design(Protocol):
    def draw(self, rng: Generator, n_models: int) -> tuple[Floats, Ints | None]:
        """Return the ease, of shape (n_models, n_rows), and each row's group."""


class Models(Protocol):
    @property
    def models(self) -> Mapping[str, object]: ...

    def labels(self, rng: Generator, n_rows: int) -> Ints: ...

    def output(self, rng: Generator, name: str, y: Ints, ease: Floats) -> NDArray: ...

    def true_score(self, name: str, metric: str) -> float: ...


@dataclass(frozen=True)
class Population:
    kind: Models
    design: Design

    def draw(self, rng: Generator) -> Sample:
        ease, groups = self.design.draw(rng, len(self.kind.models))
        y = self.kind.labels(rng, ease.shape[1])
        named = zip(self.kind.models, ease, strict=True)
        return Sample(y, {name: self.kind.output(rng, name, y, row) for name, row in named}, groups)

    def true_score(self, metric: str) -> float:
        if "reference" not in self.kind.models:
            return math.nan
        return self.kind.true_score("reference", metric)

    def true_lead(self, metric: str) -> float:
        return self.true_difference("better", metric) if "better" in self.kind.models else 0.0

    def true_difference(self, name: str, metric: str) -> float:
        return self.kind.true_score(name, metric) - self.kind.true_score("reference", metric)


def correlated(rng: Generator, n_models: int, size: int) -> Floats:
    common, own = rng.normal(size=size), rng.normal(size=(n_models, size))
    return math.sqrt(SHARED) * common + math.sqrt(1 - SHARED) * own


@dataclass(frozen=True)
class Rows:
    """Independent rows."""

    n_rows: int

    def draw(self, rng: Generator, n_models: int) -> tuple[Floats, None]:
        return correlated(rng, n_models, self.n_rows), None


@dataclass(frozen=True)
class Clusters:
    """Clusters of 5 to 35 rows. A share of the variance of the ease belongs to the cluster."""

    n_clusters: int
    share: float = 0.3

    def draw(self, rng: Generator, n_models: int) -> tuple[Floats, Ints]:
        groups = np.repeat(np.arange(self.n_clusters), rng.integers(5, 36, self.n_clusters))
        of_cluster = correlated(rng, n_models, self.n_clusters)[:, groups]
        of_row = correlated(rng, n_models, len(groups))
        return math.sqrt(self.share) * of_cluster + math.sqrt(1 - self.share) * of_row, groups


@dataclass(frozen=True)
class Series:
    """Rows in time order, whose ease is a stationary first-order autoregression."""

    n_rows: int
    autocorrelation: float = 0.9

    def draw(self, rng: Generator, n_models: int) -> tuple[Floats, None]:
        shocks = correlated(rng, n_models, self.n_rows)
        shocks[:, 1:] *= math.sqrt(1 - self.autocorrelation**2)
        return signal.lfilter([1], [1, -self.autocorrelation], shocks), None


@dataclass(frozen=True)
class Queries:
    """Independent queries with the same number of documents."""

    n_queries: int
    length: int

    def draw(self, rng: Generator, n_models: int) -> tuple[Floats, Ints]:
        groups = np.repeat(np.arange(self.n_queries), self.length)
        return correlated(rng, n_models, len(groups)), groups


@dataclass(frozen=True)
class Classifiers:
    """Each model is a matrix of the chance of each prediction (column) given the truth (row)."""

    prior: Floats
    models: Mapping[str, Floats]

    def labels(self, rng: Generator, n_rows: int) -> Ints:
        return rng.choice(len(self.prior), n_rows, p=self.prior)

    def output(self, rng: Generator, name: str, y: Ints, ease: Floats) -> Ints:
        recall = self.models[name].diagonal()
        errors = (self.models[name] - np.diag(recall)).cumsum(axis=1)[y]
        wrong = (errors <= rng.random((len(y), 1)) * errors[:, -1:]).sum(axis=1)
        return np.where(special.ndtr(-ease) < recall[y], y, wrong)

    def true_score(self, name: str, metric: str) -> float:
        return _label_scores(self.prior, self.models[name])[metric]


def _label_scores(prior: Floats, model: Floats) -> dict[str, float]:
    joint = prior[:, None] * model
    f1 = 2 * joint.diagonal() / (joint.sum(axis=0) + joint.sum(axis=1))
    return {"accuracy": joint.trace(), "f1": f1[1], "f1_macro": f1.mean()}


class Binormal(NamedTuple):
    """The normal scores of the positive rows. Those of the negative rows are standard normal."""

    mean: float
    spread: float = 1.0

    def scores(self, y: Ints, ease: Floats) -> Floats:
        return np.where(y == 1, self.mean + self.spread * ease, -ease)

    def rates(self) -> tuple[Floats, Floats]:
        """Return the true and false positive rates at the score of a positive at each node."""
        return special.ndtr(-NODES), special.ndtr(-self.mean - self.spread * NODES)

    def areas(self, prevalence: float) -> dict[str, float]:
        true, false = self.rates()
        precision = prevalence * true / (prevalence * true + (1 - prevalence) * false)
        return {"roc_auc": WEIGHTS @ (1 - false), "average_precision": WEIGHTS @ precision}

    def ndcg(self, n_relevant: int, length: int, k: int) -> float:
        """Return the expected NDCG, from the chance of each number of documents ahead of a hit."""
        true, false = self.rates()
        discount = np.where(np.arange(length) < k, 1 / np.log2(np.arange(length) + 2), 0)
        hits, misses = np.arange(n_relevant), np.arange(length - n_relevant + 1)
        hits_ahead = stats.binom.pmf(hits[:, None], hits[-1], true)
        misses_ahead = stats.binom.pmf(misses[:, None], misses[-1], false)
        chance = (hits_ahead * WEIGHTS) @ misses_ahead.T
        gain = n_relevant * (chance * discount[hits[:, None] + misses]).sum()
        return gain / discount[:n_relevant].sum()


@dataclass(frozen=True)
class Scorers:
    """Models that score the rows of a binary problem."""

    prevalence: float
    models: Mapping[str, Binormal]

    def labels(self, rng: Generator, n_rows: int) -> Ints:
        return (rng.random(n_rows) < self.prevalence).astype(int)

    def output(self, rng: Generator, name: str, y: Ints, ease: Floats) -> Floats:
        return self.models[name].scores(y, ease)

    def true_score(self, name: str, metric: str) -> float:
        return self.models[name].areas(self.prevalence)[metric]


LIST_LENGTH, MOST_RELEVANT = 20, 6


@dataclass(frozen=True)
class Rankers:
    """Models that rank lists of 20 documents, of which 1 to 6 are relevant."""

    models: Mapping[str, Binormal]

    def labels(self, rng: Generator, n_rows: int) -> Ints:
        n_relevant = rng.integers(1, MOST_RELEVANT + 1, (n_rows // LIST_LENGTH, 1))
        return (np.arange(LIST_LENGTH) < n_relevant).astype(int).ravel()

    def output(self, rng: Generator, name: str, y: Ints, ease: Floats) -> Floats:
        return self.models[name].scores(y, ease)

    def true_score(self, name: str, metric: str) -> float:
        return _mean_ndcg(self.models[name], int(metric.removeprefix("mean_ndcg@")))


def _mean_ndcg(model: Binormal, k: int) -> float:
    return sum(model.ndcg(n + 1, LIST_LENGTH, k) for n in range(MOST_RELEVANT)) / MOST_RELEVANT


def solve(score: Callable[[float], float], target: float, low: float, high: float) -> float:
    return optimize.brentq(lambda x: score(x) - target, low, high, xtol=1e-14)


def _confusions(recall: ArrayLike, attraction: Floats) -> Floats:
    """Return a model whose errors go to the other classes in proportion to ``attraction``."""
    recalls = np.broadcast_to(recall, attraction.shape)
    others = attraction * (1 - np.eye(len(attraction)))
    return np.diag(recalls) + (1 - recalls[:, None]) * others / others.sum(axis=1, keepdims=True)


def _binary(recall: float, specificity: float) -> Floats:
    return _confusions([specificity, recall], np.ones(2))


def _balanced(**recall_and_specificity: tuple[float, float]) -> Classifiers:
    models = {name: _binary(*rates) for name, rates in recall_and_specificity.items()}
    return Classifiers(np.array([0.5, 0.5]), models)


def _rare_positives(prevalence: float = 0.05) -> Classifiers:
    def model(recall: float, precision: float) -> Floats:
        return _binary(recall, 1 - recall * (1 / precision - 1) * prevalence / (1 - prevalence))

    models = {"reference": model(0.6, 0.6), "equal": model(0.9, 0.45), "better": model(0.7, 0.7)}
    return Classifiers(np.array([1 - prevalence, prevalence]), models)


def _zipf(n_classes: int = 10) -> Classifiers:
    """One model treats all classes alike, and its equal favours the frequent ones."""
    prior = 1 / np.arange(1, n_classes + 1)
    prior /= prior.sum()
    reference, better = (_confusions(recall, np.ones(n_classes)) for recall in (0.7, 0.75))

    def leaning(head_recall: float) -> Floats:
        return _confusions(np.linspace(head_recall, head_recall - 0.3, n_classes), prior)

    target = _label_scores(prior, reference)["f1_macro"]
    head = solve(lambda x: _label_scores(prior, leaning(x))["f1_macro"], target, 0.4, 0.99)
    return Classifiers(prior, {"reference": reference, "equal": leaning(head), "better": better})


def _scoring(metric: str, target: float, prevalence: float, spread: float = 1.0) -> Binormal:
    mean = solve(lambda x: Binormal(x, spread).areas(prevalence)[metric], target, -3, 5)
    return Binormal(mean, spread)


def _same_shape(prevalence: float) -> Scorers:
    aucs = {"reference": 0.8, "equal": 0.8, "better": 0.85}
    return Scorers(prevalence, {k: _scoring("roc_auc", auc, prevalence) for k, auc in aucs.items()})


def _crossing(metric: str, target: float, prevalence: float = 0.1) -> Scorers:
    spreads = {"reference": 0.5, "equal": 2.0}
    models = {name: _scoring(metric, target, prevalence, each) for name, each in spreads.items()}
    return Scorers(prevalence, models)


def _rankers(k: int = 10) -> Rankers:
    reference = Binormal(1.0)
    mean = solve(lambda x: _mean_ndcg(Binormal(x, 2.0), k), _mean_ndcg(reference, k), 0, 3)
    return Rankers({"reference": reference, "equal": Binormal(mean, 2.0), "better": Binormal(1.2)})


ALIKE = _balanced(reference=(0.8, 0.8), equal=(0.8, 0.8), better=(0.85, 0.85))
UNLIKE = _balanced(reference=(0.8, 0.8), equal=(0.9, 0.7), better=(0.85, 0.85))
TEN_EQUAL = _balanced(**{f"model {i}": (0.71 + i / 50, 0.89 - i / 50) for i in range(10)})
RARE_POSITIVES = _rare_positives()
ZIPF = _zipf()
SAME_SHAPE = _same_shape(0.1)
SAME_SHAPE_COMMON = _same_shape(0.3)
CROSSING_AUC = _crossing("roc_auc", 0.8)
CROSSING_AP = _crossing("average_precision", 0.4)
RANKERS = _rankers()
