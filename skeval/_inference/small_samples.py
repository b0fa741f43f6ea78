"""The small-sample corrections. Every interval and test in the package gets them from here.

The bootstrap cannot show an outcome that the test set happens to lack. What that outcome could be
depends on the kind of score, so each kernel names the ``Adjustment`` that suits it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import optimize, special

from skeval._inference.effective_sizes import size_of_mean
from skeval._inference.hypothesis import Hypothesis
from skeval._inference.resampled import (
    SamplingDistribution,
    UnseenUnit,
    narrow,
    outer_extremes,
)
from skeval._typing import Floats

# With this added variance, a normal bound on a loss that n rows do not show is 3 / n, as the
# bootstrap's is.
_UNSEEN_VARIANCE = 1.5
_ROUNDING = 1e-12
# Multiples of these irrational numbers fill the unit square evenly, and each pair is unrelated to
# the other.
_IRRATIONAL_STEPS = ((0.7548776662466927, 0.5698402909980532), (2**0.5 - 1, 3**0.5 - 1))

MIN_DISAGREEMENTS = 10
MIN_CHANGED_QUERIES = 20
# About how much a ranking metric changes when a query's best result drops a few places.
_USUAL_CHANGE_OF_A_QUERY = 0.5
# In simulations, the corrected bounds of `ks` vary this many times as much as its resamples do.
_NOISE_OF_A_MAXIMUM = 1.1
# A calibrated model's calibration error is about this share of its noise, on average.
_BIAS_OF_CALIBRATION_ERROR = 0.25


class NormalChange(NamedTuple):
    shift: float = 0.0
    added_error: float = 0.0


class InfluenceSummary(NamedTuple):
    """What the test set shows of how single units move a score or a difference."""

    # Whether a few units make up most of the variance.
    is_dominated: bool = False
    # The most that any one unit lowers the value, and raises it.
    most_down: float = 0.0
    most_up: float = 0.0
    are_groups: bool = False

    @property
    def largest(self) -> float:
        return max(self.most_down, self.most_up)


class Disagreement(NamedTuple):
    """What the test set shows of how two models differ."""

    influence: InfluenceSummary
    # The number of rows, or queries, on which they do.
    n_differing: float = math.inf
    # How far one more unit could move either score, going by the score's range alone.
    step_of_range: float = 0.0
    # That of the difference, or infinity if it is not known.
    standard_error: float = math.inf

    @property
    def is_constant(self) -> bool:
        """Whether no unit moves the difference, as when unequal outputs rank the rows alike."""
        return self.influence.is_dominated and not self.influence.largest


@dataclass(frozen=True)
class Adjustment:
    """How a kind of score is corrected in a small sample. This class serves any score."""

    # Whether one model's corrected interval holds in small samples, and so needs no warning.
    is_reliable: ClassVar[bool] = False
    # Whether two models' biases can be so unlike that their difference needs correcting too.
    biases_differences: ClassVar[bool] = False
    # Whether the mean of the resamples, less the score, estimates the score's bias.
    resamples_show_bias: ClassVar[bool] = True

    @property
    def sizes(self) -> tuple[float, ...]:
        """Return the effective numbers of rows that the correction depends on."""
        return ()

    @property
    def bounds(self) -> tuple[float, float] | None:
        """Return the range of this kind of score, if it has one."""
        return None

    @property
    def share_of_one_row(self) -> float:
        """For a proportion, return how far one more row could move it."""
        return 0.0

    def with_sizes(self, sizes: Sequence[float]) -> Self:
        return self

    @classmethod
    def of_mean(cls, slices: Sequence[Self]) -> "Adjustment":
        """Return the adjustment of the unweighted mean of several slices' scores."""
        by_kind = zip(*(each.sizes for each in slices), strict=True)
        return slices[0].with_sizes([size_of_mean(sizes) for sizes in by_kind])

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
        below, above, _ = score.unseen_unit
        if score.resamples is not None:
            lower, upper = _with_unseen_unit(self.resamples(score), below, above)
            return outer_extremes(lower, upper, narrow(tail, score.n_groups))
        critical = score.critical_value(tail)
        low = score.value - below - critical * widened_error(score.standard_error, below)
        high = score.value + above + critical * widened_error(score.standard_error, above)
        return low, high

    def unseen_in_score(self, influence: InfluenceSummary) -> UnseenUnit:
        """If a few units decide a score, there may be one more like the most extreme of them."""
        if not influence.is_dominated:
            return UnseenUnit()
        return UnseenUnit(influence.most_down, influence.most_up)

    def unseen_in_difference(self, shown: Disagreement, own: InfluenceSummary) -> UnseenUnit:
        """Return the unseen unit of this score minus another model's."""
        size = shown.influence.largest / 2 if shown.influence.is_dominated else 0.0
        # A near copy of a model may break rare rows. The less the rows at hand differ, the less
        # the interval covers that. In simulations, a half holds the level at little cost in power.
        against_margin = max(shown.step_of_range - shown.standard_error / 2, 0.0)
        if shown.is_constant or shown.n_differing < MIN_DISAGREEMENTS:
            # Models that hardly differ show nothing of how much they could, so go by their scores.
            against_margin = max(against_margin, own.largest)
        if shown.is_constant or (shown.influence.is_dominated and own.is_dominated):
            # A nearly perfect score does not show what a bad row would cost, so go by its range.
            against_margin = max(against_margin, shown.step_of_range)
        return UnseenUnit(size, size, against_margin)

    def reach(self, influence: InfluenceSummary) -> float:
        """A difference whose standard error exceeds both scores' reach has no unseen unit.

        More than 20 units must then make it up. This saves looking at every pair of many models.
        """
        return 5 * influence.largest

    def unseen_in_gap(self, influence: InfluenceSummary) -> UnseenUnit:
        """Return the unseen unit of this score minus that on another slice."""
        return self.unseen_in_score(influence)

    def unseen_row(self, score: SamplingDistribution) -> float:
        """For a proportion, return the share that one more row or group would have in it."""
        return 0.0

    def outcomes(self, value: float) -> dict[str, float]:
        """Return about how many rows are right and how many wrong, if the score counts that."""
        return {}


class AbsoluteError(Adjustment):
    """A mean of errors that are not squared, so that one unseen row is allowance enough."""

    is_reliable = True

    def negated(self) -> Adjustment:
        return self


class Maximum(Adjustment):
    """The largest of many noisy values. Its bias is large, and its estimate is noisy too."""

    def resamples(self, score: SamplingDistribution, stream: int = 0) -> Floats:
        resamples = super().resamples(score)
        if np.isnan(resamples).all():
            return resamples
        centre = np.nanmean(resamples)
        return np.asarray(centre + _NOISE_OF_A_MAXIMUM * (resamples - centre))


@dataclass(frozen=True)
class LogLoss(Adjustment):
    """A model that is ever certain may be certain and wrong, which costs the most there is."""

    # The effective number of rows, and how many of them have a probability of 0 or 1.
    size: float
    n_certain: float
    largest_loss: float
    is_negated: bool = False

    @property
    def sizes(self) -> tuple[float, ...]:
        return self.size, self.n_certain

    def with_sizes(self, sizes: Sequence[float]) -> Self:
        return replace(self, size=sizes[0], n_certain=sizes[1])

    def negated(self) -> Adjustment:
        return replace(self, is_negated=True)

    def unseen_in_score(self, influence: InfluenceSummary) -> UnseenUnit:
        return super().unseen_in_score(influence).joined(self._certain_error)

    def unseen_in_difference(self, shown: Disagreement, own: InfluenceSummary) -> UnseenUnit:
        if not shown.n_differing:
            # Both models would make the same error.
            return super().unseen_in_difference(shown, own)
        return super().unseen_in_difference(shown, own).joined(self._certain_error)

    def reach(self, influence: InfluenceSummary) -> float:
        return math.inf if self.n_certain else super().reach(influence)

    @property
    def _certain_error(self) -> UnseenUnit:
        size = self.largest_loss / 2 / self.size if self.n_certain else 0.0
        return UnseenUnit(below=size) if self.is_negated else UnseenUnit(above=size)


@dataclass(frozen=True)
class EventRatio(Adjustment):
    """The observed events over the expected ones. There could always have been one more."""

    is_reliable = True

    n_expected: float

    @property
    def sizes(self) -> tuple[float, ...]:
        return (self.n_expected,)

    def with_sizes(self, sizes: Sequence[float]) -> Self:
        return replace(self, n_expected=sizes[0])

    def unseen_in_score(self, influence: InfluenceSummary) -> UnseenUnit:
        return UnseenUnit(above=max(influence.most_up, 1 / self.n_expected))


@dataclass(frozen=True)
class CalibrationError(Adjustment):
    """Its resamples allow for the sampling noise already, and so are not centred on the score."""

    is_reliable = True
    resamples_show_bias = False

    # The error that sampling alone would show in a calibrated model.
    noise: float
    # How far the bias of many slices, which does not average out, could move their mean.
    shared_bias: float = 0.0

    @property
    def sizes(self) -> tuple[float, ...]:
        return self.noise, self.shared_bias

    def with_sizes(self, sizes: Sequence[float]) -> Self:
        return replace(self, noise=sizes[0], shared_bias=sizes[1])

    @classmethod
    def of_mean(cls, slices: Sequence[Self]) -> Adjustment:
        noise = float(np.mean([each.noise for each in slices]))
        return cls(noise, shared_bias=_BIAS_OF_CALIBRATION_ERROR * noise)

    def negated(self) -> Adjustment:
        return self

    def unseen_in_score(self, influence: InfluenceSummary) -> UnseenUnit:
        return UnseenUnit(self.shared_bias, self.shared_bias)

    def unseen_in_difference(self, shown: Disagreement, own: InfluenceSummary) -> UnseenUnit:
        return super().unseen_in_difference(shown, own).joined(self.unseen_in_score(own))

    def reach(self, influence: InfluenceSummary) -> float:
        return math.inf


@dataclass(frozen=True)
class MeanOverQueries(Adjustment):
    """Two rankers that differ on few queries may differ by much more on one that was not seen."""

    size: float

    @property
    def sizes(self) -> tuple[float, ...]:
        return (self.size,)

    def with_sizes(self, sizes: Sequence[float]) -> Self:
        return replace(self, size=sizes[0])

    def unseen_in_difference(self, shown: Disagreement, own: InfluenceSummary) -> UnseenUnit:
        unseen = super().unseen_in_difference(shown, own)
        if shown.n_differing >= MIN_CHANGED_QUERIES:
            return unseen
        size = _USUAL_CHANGE_OF_A_QUERY / self.size
        return unseen.joined(UnseenUnit(size, size))


@dataclass(frozen=True)
class Proportion(Adjustment):
    """A share of rows, or a mean of such shares. One right and one wrong row are added to it."""

    is_reliable = True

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

    @property
    def bounds(self) -> tuple[float, float]:
        return self.worst, self.worst + 1

    @property
    def share_of_one_row(self) -> float:
        return float(self.miss / max(self.size, 1))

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

    def unseen_in_score(self, influence: InfluenceSummary) -> UnseenUnit:
        # The two added rows are its unseen units.
        return UnseenUnit()

    def unseen_in_difference(self, shown: Disagreement, own: InfluenceSummary) -> UnseenUnit:
        size = 0.0
        # An F-score spreads a wrong row over precision and recall, so fewer such rows will do.
        if shown.n_differing < self.miss * MIN_DISAGREEMENTS:
            size = self.share_of_one_row
        if shown.influence.is_dominated and shown.influence.are_groups:
            size = max(size, shown.influence.largest / 2)
        return UnseenUnit(size, size)

    def unseen_row(self, score: SamplingDistribution) -> float:
        # A change to a model may break a whole group, even if none of these groups shows it.
        return self.miss / min(self._effective_size(score), score.n_groups or math.inf)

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


@dataclass(frozen=True)
class BinProportion(Proportion):
    """The share of events in one of several bins, whose intervals must all hold together."""

    n_bins: int = 1

    def interval(self, score: SamplingDistribution, tail: float) -> tuple[float, float]:
        """Return Clopper and Pearson's interval, at Šidák's level for the number of bins."""
        tail = (1 - (1 - 2 * tail) ** (1 / self.n_bins)) / 2
        size = self.size if score.n_groups is None else self._effective_size(score)
        events = min(score.value, 1) * size
        others = size - events
        tail = narrow(tail, score.n_groups)
        low = special.betaincinv(events, others + 1, tail) if events > 0 else 0.0
        high = 1 - special.betaincinv(others, events + 1, tail) if others > 0 else 1.0
        return float(low), float(high)


class CurveProportion(Proportion):
    """A proportion that is read off a curve, where no row is right or wrong by itself."""

    is_reliable = False

    @property
    def share_of_one_row(self) -> float:
        return 0.0

    def unseen_in_difference(self, shown: Disagreement, own: InfluenceSummary) -> UnseenUnit:
        return Adjustment().unseen_in_difference(shown, own)

    def unseen_row(self, score: SamplingDistribution) -> float:
        return 0.0

    def outcomes(self, value: float) -> dict[str, float]:
        return {}


class AveragePrecision(CurveProportion):
    """The top few rows of a ranking always weigh on it, however many rows there are."""

    biases_differences = True

    def unseen_in_difference(self, shown: Disagreement, own: InfluenceSummary) -> UnseenUnit:
        # In simulations, this share holds the level at the least cost in power.
        size = 0.3 * shown.influence.largest
        return super().unseen_in_difference(shown, own).joined(UnseenUnit(size, size))

    def reach(self, influence: InfluenceSummary) -> float:
        return math.inf


@dataclass(frozen=True)
class Concordance(Adjustment):
    """An AUC: the share of (positive, negative) pairs that are in the right order."""

    is_reliable = True

    positives: float
    negatives: float

    @property
    def sizes(self) -> tuple[float, ...]:
        return self.positives, self.negatives

    def with_sizes(self, sizes: Sequence[float]) -> Self:
        return replace(self, positives=sizes[0], negatives=sizes[1])

    def unseen_in_score(self, influence: InfluenceSummary) -> UnseenUnit:
        # Newcombe's interval does this job.
        return UnseenUnit()

    def unseen_in_gap(self, influence: InfluenceSummary) -> UnseenUnit:
        """One more row of the rarer class could be ranked at random."""
        if not influence.is_dominated:
            return UnseenUnit()
        return UnseenUnit(below=0.5 / max(min(self.sizes), 1))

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
    """Return the resamples of a difference for a lower bound, and those for an upper bound."""
    below, above = unseen_sizes(difference, hypothesis)
    if below == above == difference.unseen_row > 0:
        # The unseen row of a proportion joins its denominator too.
        weight = below * _exponential_weights(len(resamples), 0)[0]
        return (resamples - weight) / (1 + weight), (resamples + weight) / (1 + weight)
    return _with_unseen_unit(resamples, below, above)


def _with_unseen_unit(resamples: Floats, below: float, above: float) -> tuple[Floats, Floats]:
    """Give each resample one more unit, of random weight, that speaks against the bound."""
    if not below and not above:
        return resamples, resamples
    weight = _exponential_weights(len(resamples), 0)[0]
    return resamples - below * weight, resamples + above * weight


def unseen_sizes(difference: SamplingDistribution, hypothesis: Hypothesis) -> tuple[float, float]:
    """Return how far one more unit could lower a difference, and raise it."""
    below, above, against_margin = difference.unseen_unit
    if not hypothesis.has_margin:
        return below, above
    # To show that a loss is small, even a disagreement of a kind not seen yet must be allowed for.
    least = max(against_margin, difference.unseen_row)
    return max(below, least), max(above, least)


def unseen_size_among(size: float, n_rivals: int) -> float:
    """Of several rivals, the one that leads is the likeliest to have been spared a harmful row."""
    return size * (2 - 1 / n_rivals)


def widened_error(standard_error: Any, unseen_size: Any) -> Any:
    """Without resamples, an unseen unit moves a bound by its size and widens the error to this."""
    return np.hypot(standard_error, math.sqrt(_UNSEEN_VARIANCE) * unseen_size)


@lru_cache(maxsize=4)
def _exponential_weights(n_resamples: int, stream: int) -> Floats:
    """Return two standard exponential weights for each resample.

    The resamples are independent, so an evenly spread sequence serves as well as a random one.
    It needs no seed, so a stored result can be tested against another margin later.
    """
    multiples = np.outer(_IRRATIONAL_STEPS[stream], np.arange(1, n_resamples + 1))
    return np.asarray(-np.log1p(-((0.5 + multiples) % 1)))
