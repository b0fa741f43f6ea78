"""The variance that training adds, over several runs or over the repeats of a cross-validation.

Resampling the rows gives the variance of Bayle, Bayle, Janson and Mackey (2020), which holds for a
stable learner. What the repeats show of a learner's instability is added to it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.spatial.distance import pdist, squareform

from skeval._inference.distribution import Resampled, SamplingDistribution, safe_unit
from skeval._inference.widening import few_groups_factor
from skeval._typing import Floats, Ints

_MOST_DEGREES_OF_FREEDOM = 1e9
# Each row also trains the models that predict the others, which resampling cannot show.
_FOR_SHARED_TRAINING_ROWS = 1.25


class Training(NamedTuple):
    """How much a mean over runs varies. The fields may be arrays, with an entry for each model."""

    variance: Any = 0.0
    # The part of the variance that resampling the rows does not show.
    excess: Any = 0.0
    degrees_of_freedom: Any = math.inf

    @classmethod
    def of(cls, runs: Resampled) -> Self:
        n_runs = len(runs)
        if n_runs == 1:
            return cls()
        variance = float(runs.observed.var(ddof=1)) / n_runs
        # Runs also differ by their luck on these rows, which the resamples hold already.
        squares = sum(each.standard_error**2 for each in runs - runs.mean())
        from_rows = squares / (n_runs * (n_runs - 1))
        return cls(variance, max(variance - from_rows, 0), n_runs - 1)


def total_error(row_error: Any, row_degrees: Any, *trainings: Training) -> tuple[Any, Any]:
    """Return the standard error over rows and runs, and Welch's degrees of freedom."""
    variance = row_error**2
    denominator = variance**2 / row_degrees
    fewest = row_degrees
    for training in trainings:
        variance = variance + training.excess
        denominator = denominator + training.variance**2 / training.degrees_of_freedom
        fewest = np.minimum(fewest, training.degrees_of_freedom)
    with np.errstate(divide="ignore", invalid="ignore"):
        degrees = np.where(denominator > 0, np.divide(variance**2, denominator), math.inf)
    return np.sqrt(variance), np.clip(degrees, fewest, _MOST_DEGREES_OF_FREEDOM)


def with_training(rows: SamplingDistribution, *runs: Resampled) -> SamplingDistribution:
    """Add the variance between each recipe's runs to a distribution of the rows alone."""
    if all(len(each) == 1 for each in runs):
        return rows
    trainings = [Training.of(each) for each in runs]
    row_error = rows.standard_error * few_groups_factor(rows.n_groups)
    error, degrees = total_error(row_error, (rows.n_groups or math.inf) - 1, *trainings)
    between_runs = sum(training.variance for training in trainings)
    return rows.adjusted(
        f"The variance between runs takes the standard error from {row_error:.3g} to {error:.3g}, "
        f"with {degrees:.3g} degrees of freedom.",
        method="welch",
        standard_error=float(error),
        resamples=None,
        # Student's t is centred on the value, which lacks the bias that resampling adds.
        bias=rows.bias and rows.bias - float(np.nanmean(rows.resamples) - rows.value),  # type: ignore[arg-type]
        degrees_of_freedom=float(degrees),
        training_share=float(min(between_runs / error**2, 1)) if error else 0.0,
    )


class _Terms(NamedTuple):
    """Three sets of values whose mean squares are variances. Those of two scores subtract."""

    # How each repeat varies over the resamples.
    of_rows: Floats
    # How the folds vary.
    of_folds: Floats
    # How the folds would vary because of their rows alone.
    explained: Floats


@dataclass(frozen=True, eq=False)
class Repeats:
    """A score, or a difference of two, in each repeat."""

    scores: Resampled
    # A column for each fold, with scores that leave its rows out. The first row is of the fold's
    # own repeat, and the others are of the repeats that follow that, in a circle. There are no
    # columns for one repeat, unless the rows are in time order.
    without_fold: Floats
    repeat_of_fold: Ints

    def __sub__(self, other: "Repeats") -> "Repeats":
        without_fold = self.without_fold - other.without_fold
        return Repeats(self.scores - other.scores, without_fold, self.repeat_of_fold)

    def of_rows(self) -> Resampled:
        """Return the mean over repeats, with each resample's deviation taken from one of them."""
        resamples = np.arange(self.scores.n_resamples)
        repeat = resamples % len(self.scores)
        mean = self.scores.observed.mean()
        deviations = self.scores.values[repeat, resamples] - self.scores.observed[repeat]
        return Resampled(mean, mean + deviations)

    @cached_property
    def widening(self) -> float:
        """Return the factor on the resamples' spread that allows for the training."""
        unit = _unit([self])
        terms = (_finite(each)[0] / unit for each in self._terms())
        return float(_widening(*(np.square(each).mean() if each.size else 0.0 for each in terms)))

    def distribution(self) -> SamplingDistribution:
        """Return draws that allow for the training as well as for the rows."""
        return (
            self.of_rows().distribution().widened(self.widening, "for the refitting on each fold")
        )

    def _terms(self) -> _Terms:
        values = self.scores.values[:, np.isfinite(self.scores.values).all(axis=0)]
        of_rows = np.full(self.scores.values.shape, np.nan)
        if values.size:
            of_rows = self.scores.values - values.mean(axis=1, keepdims=True)
        if not self.without_fold.size:
            return _Terms(of_rows, np.empty(0), np.empty(0))
        if len(self.scores) == 1:
            return self._terms_in_time_order(of_rows)
        return self._terms_of_repeats(of_rows)

    def _terms_of_repeats(self, of_rows: Floats) -> _Terms:
        """Measure how much better each fold did in its own repeat than its rows did in others."""
        n_repeats, n_peers = len(self.scores), len(self.without_fold)
        n_folds = np.bincount(self.repeat_of_fold)[self.repeat_of_fold]
        peers = (self.repeat_of_fold + np.arange(n_peers)[:, None]) % n_repeats
        pseudo_values = n_folds * self.scores.observed[peers] - (n_folds - 1) * self.without_fold
        effects = _less_mean(pseudo_values)[0] * math.sqrt(n_peers / (n_peers - 1))
        explained = _less_mean(of_rows) * math.sqrt(n_folds.mean() * n_repeats / (n_repeats - 1))
        return _Terms(of_rows, effects, explained)

    def _terms_in_time_order(self, of_rows: Floats) -> _Terms:
        """In time order, each fold trains on more rows, and the model that ships on still more.

        How much the folds' scores differ shows how much that may matter.
        """
        (without,) = self.without_fold
        n_folds = len(without)
        is_defined = np.isfinite(without)
        if is_defined.sum() < 2:
            return _Terms(of_rows, np.full(n_folds, np.nan), of_rows)
        effects = (n_folds - 1) * (without - without[is_defined].mean())
        effects *= few_groups_factor(is_defined.sum())
        return _Terms(of_rows, effects, math.sqrt(n_folds) * of_rows)


def widening_of_pairs(scores: Sequence[Repeats]) -> Floats:
    """Return the widening of the difference between every two scores, as a square table."""
    unit = _unit(scores)
    variances = []
    for of_each in zip(*(each._terms() for each in scores), strict=True):
        table = _finite(*of_each) / unit
        variances.append(pdist(table, "sqeuclidean") / max(table.shape[1], 1))
    return np.asarray(squareform(_widening(*variances)))


def _widening(of_rows: Any, of_folds: Any, explained: Any) -> Floats:
    """The variance between folds that their rows do not explain comes from refitting."""
    of_refitting = np.maximum(of_folds - explained, 0)
    excess = of_refitting / np.where(of_rows > 0, of_rows, np.inf)
    return np.asarray(np.sqrt(_FOR_SHARED_TRAINING_ROWS + excess))


def _unit(scores: Sequence[Repeats]) -> float:
    return safe_unit(np.array([each.scores.observed for each in scores]))


def _finite(*terms: Floats) -> Floats:
    """Return a row for each set of terms, without the places where any is undefined."""
    table = np.array([each.ravel() for each in terms])
    return np.compress(np.isfinite(table).all(axis=0), table, axis=1)


def _less_mean(by_repeat: Floats) -> Floats:
    return np.asarray(by_repeat - by_repeat.mean(axis=0))
