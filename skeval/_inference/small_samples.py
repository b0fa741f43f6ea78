"""The small-sample corrections. Every interval and test in the package gets them from here.

The bootstrap cannot show an outcome that the test set happens to lack. What that outcome could be
depends on the kind of score, so each kernel names the ``Adjustment`` that suits it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import optimize, special

from skeval._inference.hypothesis import Hypothesis
from skeval._inference.resampled import SamplingDistribution, extremes, narrow
from skeval._typing import Floats, Ints

# With this added variance, a normal bound on a loss that n rows do not show is 3 / n, as the
# bootstrap's is.
_UNSEEN_VARIANCE = 1.5
_ROUNDING = 1e-12
# Multiples of these irrational numbers fill the unit square evenly, and each pair is unrelated to
# the other.
_IRRATIONAL_STEPS = ((0.7548776662466927, 0.5698402909980532), (2**0.5 - 1, 3**0.5 - 1))


class NormalChange(NamedTuple):
    shift: float = 0.0
    added_error: float = 0.0


@dataclass(frozen=True)
class Adjustment:
    """How a kind of score is corrected in a small sample. This base class corrects nothing."""

    @property
    def sizes(self) -> tuple[float, ...]:
        """Return the effective numbers of rows that the correction depends on."""
        return ()

    def with_sizes(self, sizes: Sequence[float]) -> Self:
        return self

    def negated(self) -> "Adjustment":
        """Return the adjustment of minus this score."""
        return Adjustment()

    def resamples(self, score: SamplingDistribution, stream: int = 0) -> Floats:
        """Return the corrected resamples. Those of different streams are independent."""
        assert score.resamples is not None
        return score.resamples - score.bias if score.bias else score.resamples

    def normal(self, score: SamplingDistribution) -> NormalChange:
        """Return what the correction does to a score that has no resamples."""
        return NormalChange()

    def interval(self, score: SamplingDistribution, tail: float) -> tuple[float, float]:
        """Return the interval that leaves out ``tail`` on each side."""
        if score.resamples is not None:
            return extremes(self.resamples(score), narrow(tail, score.n_groups))
        radius = score.critical_value(tail) * score.standard_error
        return score.value - radius, score.value + radius

    def unseen_row(self, score: SamplingDistribution, difference_varies: bool) -> float:
        """Return how far one more row could move the difference from another model."""
        return 0.0

    def outcomes(self, value: float) -> dict[str, float]:
        """Return about how many rows are right and how many wrong, if the score counts that."""
        return {}


@dataclass(frozen=True)
class Proportion(Adjustment):
    """A share of rows, or a mean of such shares. One right and one wrong row are added to it."""

    # The number of equal, independent rows that would make a share as precise.
    size: Any
    # What a wrong row adds to the denominator: a half for F1, where a right row adds 1.
    miss: float = 1.0
    # The score when every row is wrong. It is 1 higher when every row is right.
    worst: float = 0.0

    @property
    def sizes(self) -> tuple[float, ...]:
        return (self.size,)

    def with_sizes(self, sizes: Sequence[float]) -> Self:
        return replace(self, size=sizes[0])

    def negated(self) -> Adjustment:
        return replace(self, worst=-1.0)

    def resamples(self, score: SamplingDistribution, stream: int = 0) -> Floats:
        resamples = super().resamples(score)
        if not math.isfinite(score.value):
            return resamples
        right, wrong = _exponential_weights(len(resamples), stream)
        return np.asarray(self._with_rows(resamples, self._effective_size(score), right, wrong))

    def normal(self, score: SamplingDistribution) -> NormalChange:
        """Add the two rows as Agresti and Caffo's interval for a difference does."""
        size = self._effective_size(score)
        centre = self._with_rows(score.value, size, 1, 1)
        shares = np.array([score.value, centre]) - self.worst
        before, after = shares * (1 - shares) / [size, size + 2]
        return NormalChange(centre - score.value, math.sqrt(max(after - before, 0)))

    def interval(self, score: SamplingDistribution, tail: float) -> tuple[float, float]:
        if score.resamples is not None:
            return super().interval(score, tail)
        # This is Wilson's interval, for as many rows as would have this standard error.
        share = min(max(score.value - self.worst, 0), 1)
        size = max(min(self.size, score.n_groups or math.inf), 1e-9)
        if 0 < share < 1 and score.standard_error > _ROUNDING:
            size = share * (1 - share) / score.standard_error**2
        added = score.critical_value(tail) ** 2 / size
        centre = share + added / 2
        radius = math.sqrt(added * share * (1 - share) + added**2 / 4)
        low = (centre - radius) / (1 + added)
        high = (centre + radius) / (1 + added)
        return self.worst + low, self.worst + high

    def unseen_row(self, score: SamplingDistribution, difference_varies: bool) -> float:
        size = self._effective_size(score)
        if score.n_groups and not difference_varies:
            # Nothing shows whether changes come a row at a time or a group at a time.
            size = min(size, score.n_groups)
        return self.miss / size

    def outcomes(self, value: float) -> dict[str, float]:
        share = value - self.worst
        return {"wrong": (1 - share) * self.size / self.miss, "right": share * self.size}

    def _with_rows(self, values: Any, size: float, right: Any, wrong: Any) -> Any:
        n_right = (values - self.worst) * size + right
        return self.worst + n_right / (size + right + self.miss * wrong)

    def _effective_size(self, score: SamplingDistribution) -> float:
        """Return the number of independent rows behind the score, after Korn and Graubard (1998).

        Rows that are alike within groups count for less, by as much as the standard error shows.
        A perfect score shows nothing of that, so then each group counts once.
        """
        share = score.value - self.worst
        if not _ROUNDING < share < 1 - _ROUNDING:
            most = score.n_groups or math.inf
        elif score.standard_error > 0:
            most = share * (1 - share) / score.standard_error**2
        else:
            most = math.inf
        return max(min(float(self.size), most), 1e-9)


class CurveProportion(Proportion):
    """A proportion that is read off a curve, where no row is right or wrong by itself."""

    def unseen_row(self, score: SamplingDistribution, difference_varies: bool) -> float:
        return 0.0

    def outcomes(self, value: float) -> dict[str, float]:
        return {}


@dataclass(frozen=True)
class Concordance(Adjustment):
    """An AUC: the share of (positive, negative) pairs that are in the right order."""

    positives: float
    negatives: float

    @property
    def sizes(self) -> tuple[float, ...]:
        return self.positives, self.negatives

    def with_sizes(self, sizes: Sequence[float]) -> Self:
        return replace(self, positives=sizes[0], negatives=sizes[1])

    def interval(self, score: SamplingDistribution, tail: float) -> tuple[float, float]:
        """Join the plain interval with Newcombe's, which does not shrink to nothing near 1."""
        low, high = super().interval(score, tail)
        if not score.is_dominated:
            return low, high
        auc = score.value
        if score.n_groups is None:
            design_effect = 1.0
        elif 0 < auc < 1:
            design_effect = max(score.standard_error**2 / self._variance(auc), 1)
        else:
            design_effect = max(sum(self.sizes) / score.n_groups, 1)
        z_squared = special.ndtri(tail) ** 2 * design_effect

        def excess(true: float) -> float:
            return float((auc - true) ** 2 - z_squared * self._variance(true))

        inside = min(max(auc, 1e-12), 1 - 1e-12)
        ends = [optimize.brentq(excess, inside, end) if excess(end) > 0 else end for end in (0, 1)]
        return min(low, ends[0]), max(high, ends[1])

    def _variance(self, auc: float) -> float:
        """Return Newcombe's (2006) variance of an estimate whose true value is ``auc``."""
        others = max((self.positives + self.negatives) / 2 - 1, 0)
        shape = (1 - auc) / (2 - auc) + auc / (1 + auc)
        return auc * (1 - auc) * (1 + others * shape) / (self.positives * self.negatives)


def resamples_with_unseen_unit(
    resamples: Floats, difference: SamplingDistribution, hypothesis: Hypothesis
) -> tuple[Floats, Floats]:
    """Return the resamples for a lower bound, and those for an upper bound.

    Each gets one more row, of random weight, that speaks against the claim.
    """
    if difference.bias:
        resamples = resamples - difference.bias
    size = _unseen_unit(difference, hypothesis)
    if not size:
        return resamples, resamples
    weight = size * _exponential_weights(len(resamples), 0)[0]
    return (resamples - weight) / (1 + weight), (resamples + weight) / (1 + weight)


def normal_with_unseen_unit(
    difference: SamplingDistribution, hypothesis: Hypothesis
) -> tuple[float, float]:
    """Return how far to move each bound outwards, and the widened standard error."""
    size = _unseen_unit(difference, hypothesis)
    return size, math.hypot(difference.standard_error, math.sqrt(_UNSEEN_VARIANCE) * size)


def _unseen_unit(difference: SamplingDistribution, hypothesis: Hypothesis) -> float:
    """A bound against a margin must allow for a disagreement that has not been seen yet."""
    return difference.unseen_row if hypothesis.null else 0.0


@lru_cache(maxsize=4)
def _exponential_weights(n_resamples: int, stream: int) -> Floats:
    """Return two standard exponential weights for each resample.

    The resamples are independent, so an evenly spread sequence serves as well as a random one.
    It needs no seed, so a stored result can be tested against another margin later.
    """
    multiples = np.outer(_IRRATIONAL_STEPS[stream], np.arange(1, n_resamples + 1))
    return np.asarray(-np.log1p(-((0.5 + multiples) % 1)))


def kish(weights: Any) -> float:
    """Return how many equal weights would give a mean as precise as these do."""
    shares = weights / weights.sum()
    return round(float(1 / np.square(shares).sum()), 6)


def degrees_of_freedom(influence: Floats, sizes: Ints | None = None) -> float:
    """Return how well a variance is known: about twice the number of units that make it up.

    ``influence`` is centred, and each value stands for ``sizes`` units.
    """
    largest = max(influence.max(), -influence.min())
    if not largest > 0:
        return 2.0 if largest == 0 else math.nan
    squares = influence / largest
    squares *= squares
    counted = squares if sizes is None else squares * sizes
    n_units = len(influence) if sizes is None else int(sizes.sum())
    excess = np.einsum("i,i->", counted, squares) / counted.sum() ** 2 - 1 / n_units
    return min(n_units - 1, 2 / max(float(excess), 1e-300))
