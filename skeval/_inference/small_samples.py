"""The small-sample corrections. Every interval and test in the package gets them from here.

The bootstrap cannot show an outcome that the test set happens to lack. What that outcome could be
depends on the kind of score, so each kernel names the ``Adjustment`` that suits it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import optimize, special

from skeval._inference.distribution import NO_BOUNDS, Hypothesis, SamplingDistribution
from skeval._inference.widening import UnseenUnit, exponential_weights, narrow, size_of_mean

_ROUNDING = 1e-12
_DOMINATED = "a few of them decide it"

MIN_DISAGREEMENTS = 10
MIN_CHANGED_QUERIES = 20
# About how much a ranking metric changes when a query's best result drops a few places.
_USUAL_CHANGE_OF_A_QUERY = 0.5
# In simulations, the corrected bounds of `ks` vary this many times as much as its resamples do.
_NOISE_OF_A_MAXIMUM = 1.1
# A calibrated model's calibration error is about this share of its noise, on average.
_BIAS_OF_CALIBRATION_ERROR = 0.25


class Interval(NamedTuple):
    low: float
    high: float
    adjustments: tuple[str, ...]


class InfluenceSummary(NamedTuple):
    """What the test set shows of how single units move a score or a difference."""

    # Whether a few units make up most of the variance.
    is_dominated: bool = False
    # The most that any one unit lowers the value, and raises it.
    most_down: float = 0.0
    most_up: float = 0.0
    n_units: float = math.inf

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
    # The fields that hold the effective numbers of rows on which the correction depends.
    _sizes: ClassVar[tuple[str, ...]] = ()

    @property
    def sizes(self) -> tuple[float, ...]:
        return tuple(getattr(self, name) for name in self._sizes)

    @property
    def bounds(self) -> tuple[float, float] | None:
        """Return the range of this kind of score, if it has one."""
        return None

    @property
    def share_of_one_row(self) -> float:
        """For a proportion, return how far one more row could move it."""
        return 0.0

    def with_sizes(self, sizes: Sequence[Any]) -> Self:
        return replace(self, **dict(zip(self._sizes, sizes, strict=True)))

    @classmethod
    def of_mean(cls, slices: Sequence[Self]) -> "Adjustment":
        """Return the adjustment of the unweighted mean of several slices' scores."""
        by_kind = zip(*(each.sizes for each in slices), strict=True)
        return slices[0].with_sizes([size_of_mean(sizes) for sizes in by_kind])

    def negated(self) -> "Adjustment":
        """Return the adjustment of minus this score."""
        return Adjustment()

    def corrected(self, score: SamplingDistribution, stream: int = 0) -> SamplingDistribution:
        """Return one score's distribution, corrected. Different streams are independent."""
        return score

    def interval(self, score: SamplingDistribution, hypothesis: Hypothesis) -> Interval:
        score = self.corrected(score)
        ends = score.interval(hypothesis)
        adjustments = score.adjustments(hypothesis)
        # Near 0, the normal distribution would put a ratio or an error on the wrong side of it.
        is_skewed = score.bounds == (0, math.inf) or (
            score.is_dominated and score.bounds == (-math.inf, 0)
        )
        if score.resamples is not None or score.is_plain or not is_skewed or not score.value:
            return Interval(*ends, adjustments)
        ends = replace(score, bounds=NO_BOUNDS).interval(hypothesis)
        low, high = sorted(score.value * np.exp(np.minimum(np.divide(ends, score.value) - 1, 700)))
        return Interval(low, high, (*adjustments, "The bounds were found on the log scale."))

    def unseen_in_score(self, influence: InfluenceSummary) -> UnseenUnit:
        """If a few units decide a score, there may be one more like the most extreme of them."""
        if not influence.is_dominated:
            return UnseenUnit()
        return UnseenUnit(influence.most_down, influence.most_up, reason=_DOMINATED)

    def unseen_in_difference(self, shown: Disagreement, own: InfluenceSummary) -> UnseenUnit:
        """Return the unseen unit of this score minus another model's."""
        against_margin = against_margin_of(shown.step_of_range, shown.standard_error)
        if shown.is_constant or shown.n_differing < MIN_DISAGREEMENTS:
            # Models that hardly differ show nothing of how much they could, so go by their scores.
            against_margin = max(against_margin, own.largest)
        if shown.is_constant and shown.n_differing:
            reason = "the models differ and yet none of those seen moves it"
            return UnseenUnit(shown.step_of_range, shown.step_of_range, against_margin, reason)
        size = shown.influence.largest / 2 if shown.influence.is_dominated else 0.0
        return UnseenUnit(size, size, against_margin, _DOMINATED)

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

    def corrected(self, score: SamplingDistribution, stream: int = 0) -> SamplingDistribution:
        return score.widened(_NOISE_OF_A_MAXIMUM, "as the bias of a maximum is itself uncertain")


@dataclass(frozen=True)
class LogLoss(Adjustment):
    """A model that is ever certain may be certain and wrong, which costs the most there is."""

    # The effective number of rows, and how many of them have a probability of 0 or 1.
    size: float
    n_certain: float
    largest_loss: float
    is_negated: bool = False

    _sizes = ("size", "n_certain")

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
        unseen = UnseenUnit(above=size, reason="a probability of 0 or 1 may be wrong")
        return unseen.mirrored() if self.is_negated else unseen


@dataclass(frozen=True)
class EventRatio(Adjustment):
    """The observed events over the expected ones. There could always have been one more."""

    is_reliable = True

    n_expected: float

    _sizes = ("n_expected",)

    def unseen_in_score(self, influence: InfluenceSummary) -> UnseenUnit:
        size = max(influence.most_up, 1 / self.n_expected)
        return UnseenUnit(above=size, reason="there could have been one more event")


@dataclass(frozen=True)
class CalibrationError(Adjustment):
    """Its resamples allow for the sampling noise already, and so are not centred on the score."""

    is_reliable = True
    resamples_show_bias = False

    # The error that sampling alone would show in a calibrated model.
    noise: float
    # How far the bias of many slices, which does not average out, could move their mean.
    shared_bias: float = 0.0

    _sizes = ("noise", "shared_bias")

    @classmethod
    def of_mean(cls, slices: Sequence[Self]) -> Adjustment:
        noise = float(np.mean([each.noise for each in slices]))
        return cls(noise, shared_bias=_BIAS_OF_CALIBRATION_ERROR * noise)

    def negated(self) -> Adjustment:
        return self

    def corrected(self, score: SamplingDistribution, stream: int = 0) -> SamplingDistribution:
        # Unlike a row, a bias can take a bound all the way to the end of the range.
        return replace(score, bounds=NO_BOUNDS, n_units=None)

    def unseen_in_score(self, influence: InfluenceSummary) -> UnseenUnit:
        return UnseenUnit.either_way(self.shared_bias, "the slices share a bias")

    def unseen_in_difference(self, shown: Disagreement, own: InfluenceSummary) -> UnseenUnit:
        return super().unseen_in_difference(shown, own).joined(self.unseen_in_score(own))

    def reach(self, influence: InfluenceSummary) -> float:
        return math.inf


@dataclass(frozen=True)
class MeanOverQueries(Adjustment):
    """Two rankers that differ on few queries may differ by much more on one that was not seen."""

    size: float

    _sizes = ("size",)

    def unseen_in_difference(self, shown: Disagreement, own: InfluenceSummary) -> UnseenUnit:
        unseen = super().unseen_in_difference(shown, own)
        if shown.n_differing >= MIN_CHANGED_QUERIES:
            return unseen
        size = _USUAL_CHANGE_OF_A_QUERY / self.size
        return unseen.joined(UnseenUnit.either_way(size, "the models differ on few queries"))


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

    _sizes = ("size",)

    def negated(self) -> Adjustment:
        return replace(self, worst=-1.0)

    @property
    def bounds(self) -> tuple[float, float]:
        return self.worst, self.worst + 1

    @property
    def share_of_one_row(self) -> float:
        return float(self.miss / max(self.size, 1))

    def corrected(self, score: SamplingDistribution, stream: int = 0) -> SamplingDistribution:
        if not math.isfinite(score.value):
            return score
        size = self._effective_size(score)
        sentence = f"One right and one wrong row were added to an effective {size:,.1f} rows."
        if score.resamples is not None:
            right, wrong = exponential_weights(len(score.resamples), stream)
            # The rows join the resamples once their bias is gone, which a test then takes off.
            joined = self._with_rows(score.resamples - score.bias, size, right, wrong)
            return score.adjusted(sentence, resamples=joined + score.bias)
        # This is Agresti and Caffo's way, for the gap between two slices.
        centre = self._with_rows(score.value, size, 1, 1)
        shares = np.array([score.value, centre]) - self.worst
        before, after = shares * (1 - shares) / [size, size + 2]
        error = math.sqrt(score.standard_error**2 + max(after - before, 0))
        return score.adjusted(sentence, standard_error=error, bias=score.value - centre)

    def interval(self, score: SamplingDistribution, hypothesis: Hypothesis) -> Interval:
        if score.resamples is not None:
            return super().interval(score, hypothesis)
        # This is Wilson's interval, for as many rows as would have this standard error.
        share = min(max(score.value - score.bias - self.worst, 0), 1)
        size = max(min(self.size, score.n_groups or math.inf), 1e-9)
        if 0 < share < 1 and score.standard_error > _ROUNDING:
            size = share * (1 - share) / score.standard_error**2
        added = score.critical_value(hypothesis.share) ** 2 / size
        centre = share + added / 2
        radius = math.sqrt(added * share * (1 - share) + added**2 / 4)
        low = (centre - radius) / (1 + added)
        high = (centre + radius) / (1 + added)
        sentence = f"The interval is Wilson's, for {size:,.1f} rows."
        adjustments = (*score.adjustments(hypothesis), sentence)
        return Interval(self.worst + low, self.worst + high, adjustments)

    def unseen_in_score(self, influence: InfluenceSummary) -> UnseenUnit:
        # The two added rows are its unseen units.
        return UnseenUnit()

    def unseen_in_difference(self, shown: Disagreement, own: InfluenceSummary) -> UnseenUnit:
        # An F-score spreads a wrong row over precision and recall, so fewer such rows will do.
        if shown.n_differing >= self.miss * MIN_DISAGREEMENTS:
            return UnseenUnit()
        reason = f"the models disagree on {shown.n_differing:.0f} of the rows"
        return UnseenUnit.either_way(self.share_of_one_row, reason)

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

    def interval(self, score: SamplingDistribution, hypothesis: Hypothesis) -> Interval:
        """Return Clopper and Pearson's interval, at Šidák's level for the number of bins."""
        tail = (1 - hypothesis.confidence_level ** (1 / self.n_bins)) / 2
        size = self.size if score.n_groups is None else self._effective_size(score)
        events = min(score.value, 1) * size
        others = size - events
        tail = narrow(tail, score.n_groups)
        low = special.betaincinv(events, others + 1, tail) if events > 0 else 0.0
        high = 1 - special.betaincinv(others, events + 1, tail) if others > 0 else 1.0
        return Interval(float(low), float(high), ())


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
        unseen = UnseenUnit.either_way(size, "the top of a ranking always weighs on it")
        return super().unseen_in_difference(shown, own).joined(unseen)

    def reach(self, influence: InfluenceSummary) -> float:
        return math.inf


@dataclass(frozen=True)
class Concordance(Adjustment):
    """An AUC: the share of (positive, negative) pairs that are in the right order."""

    is_reliable = True

    positives: float
    negatives: float

    _sizes = ("positives", "negatives")

    def unseen_in_score(self, influence: InfluenceSummary) -> UnseenUnit:
        # Newcombe's interval does this job.
        return UnseenUnit()

    def unseen_in_gap(self, influence: InfluenceSummary) -> UnseenUnit:
        """One more row of the rarer class could be ranked at random."""
        if not influence.is_dominated:
            return UnseenUnit()
        return UnseenUnit(below=0.5 / max(min(self.sizes), 1), reason=_DOMINATED)

    def interval(self, score: SamplingDistribution, hypothesis: Hypothesis) -> Interval:
        """Join the plain interval with Newcombe's, which does not shrink to nothing near 1."""
        own = super().interval(score, hypothesis)
        if not score.is_dominated:
            return own
        auc = score.value
        if score.n_groups is None:
            design_effect = 1.0
        elif 0 < auc < 1:
            design_effect = max(score.standard_error**2 / self._variance(auc), 1)
        else:
            design_effect = max(sum(self.sizes) / score.n_groups, 1)
        z_squared = special.ndtri(hypothesis.share) ** 2 * design_effect

        def excess(true: float) -> float:
            return float((auc - true) ** 2 - z_squared * self._variance(true))

        inside = min(max(auc, 1e-12), 1 - 1e-12)
        ends = [optimize.brentq(excess, inside, end) if excess(end) > 0 else end for end in (0, 1)]
        if own.low <= ends[0] and own.high >= ends[1]:
            return own
        sentence = (
            f"Extended to hold Newcombe's interval, [{ends[0]:.3g}, {ends[1]:.3g}], as a few rows "
            "decide the score."
        )
        return Interval(min(own.low, ends[0]), max(own.high, ends[1]), (*own.adjustments, sentence))

    def _variance(self, auc: float) -> float:
        """Return Newcombe's (2006) variance of an estimate whose true value is ``auc``."""
        others = max((self.positives + self.negatives) / 2 - 1, 0)
        shape = (1 - auc) / (2 - auc) + auc / (1 + auc)
        return auc * (1 - auc) * (1 + others * shape) / (self.positives * self.negatives)


def against_margin_of(step_of_range: float, standard_error: float) -> float:
    """Return the unseen unit of a test against a margin.

    A near copy of a model may break rare rows. The less the rows at hand differ, the less the
    interval covers that. In simulations, a half holds the level at little cost in power.
    """
    return max(step_of_range - standard_error / 2, 0.0)


def without_undefined(
    distribution: SamplingDistribution, hypothesis: Hypothesis, width: float
) -> SamplingDistribution:
    """Where undefined resamples would fill a tail, allow for one more unit in their place.

    A share ``exp(-k)`` of the resamples lacks a class of ``k`` units, and one more of those could
    move a score by its range, ``width``, over ``k``.
    """
    if distribution.resamples is None or not math.isfinite(width):
        return distribution
    share = distribution.n_undefined / len(distribution.resamples)
    tail = narrow(hypothesis.alpha / 2, distribution.n_groups)
    if not 0 < share < 1 or share + 1 / len(distribution.resamples) < tail:
        return distribution
    size = width / max(-math.log(share), 1)
    unseen = UnseenUnit.either_way(size, "some resamples lack a rare class")
    return distribution.adjusted(
        skips_undefined=True, unseen_unit=distribution.unseen_unit.joined(unseen)
    )
