"""How a score or a difference would vary over test sets: the one source of bounds and p-values.

An undefined resample is NaN, and counts as extreme on both sides. Bounds are order statistics,
never interpolated, so that an interval and its p-value always agree.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np
from scipy import special

from skeval._inference.widening import (
    NO_UNSEEN_UNIT,
    UnseenUnit,
    drawn_toward,
    few_groups_factor,
    narrow,
    widen,
    widened_error,
)
from skeval._typing import Bools, Floats

Alternative: TypeAlias = Literal["two-sided", "greater", "less"]
_RELATIVE_TOLERANCE = 1e-12
NO_BOUNDS = (-math.inf, math.inf)


@dataclass(frozen=True)
class Hypothesis:
    """Does the true difference differ from ``null``, in the direction ``alternative``?"""

    alternative: str = "two-sided"
    confidence_level: float = 0.95
    null: float = 0.0
    # The size of the scores, which sets the size of their rounding errors.
    scale: float = 1.0
    # A gate tests against a margin even if that is 0, so that its bound is the same for any margin.
    is_for_gate: bool = False

    @property
    def alpha(self) -> float:
        return round(1 - self.confidence_level, 15)

    @property
    def share(self) -> float:
        """The part of alpha that is spent on each tested tail."""
        return self.alpha / 2 if self.alternative == "two-sided" else self.alpha

    @property
    def tolerance(self) -> float:
        return _RELATIVE_TOLERANCE * self.scale

    def rejects(self, pvalue: float) -> bool:
        return bool(pvalue <= self.alpha * (1 + _RELATIVE_TOLERANCE))

    def pvalue(self, greater: float, less: float) -> float:
        """Return the p-value of this alternative, from the two one-sided p-values."""
        by_alternative = {"two-sided": 2 * min(greater, less), "greater": greater, "less": less}
        return float(min(1.0, by_alternative[self.alternative]))

    def interval(self, low: float, high: float) -> tuple[float, float]:
        """Open the untested side, and put a bound that ties with the null exactly on it."""
        if abs(low - self.null) <= self.tolerance:
            low = self.null
        if abs(high - self.null) <= self.tolerance:
            high = self.null
        if self.alternative == "less":
            low = -math.inf
        if self.alternative == "greater":
            high = math.inf
        return float(low), float(high)


def tolerance_between(score: float, others: Floats) -> Floats:
    """Return, for each pair of scores on its own, the largest difference that is only rounding."""
    return _RELATIVE_TOLERANCE * np.maximum(np.abs(others), max(abs(score), 1e-100))


def scale_of(*values: Iterable[float] | None) -> float:
    """Return the size of the scores, from any of their values and bounds."""
    return max((abs(v) for each in values for v in each or () if math.isfinite(v)), default=1.0)


class TestResult(NamedTuple):
    distribution: "SamplingDistribution"
    hypothesis: Hypothesis
    pvalue: float
    # An exact test has no interval, and its distribution has no standard error.
    interval: tuple[float, float] | None = None
    is_exact: bool = False


@dataclass(frozen=True, eq=False)
class SamplingDistribution:
    """Without resamples, the distribution is taken to be Student's t, or normal."""

    value: float
    standard_error: float
    resamples: Floats | None = None
    # The name that a result gives to its test.
    method: str = ""
    # Whether this is a published method, to which only a gate may add anything.
    is_plain: bool = False
    # The effective number of groups or blocks, or None for independent rows.
    n_groups: float | None = None
    # None stands for the normal distribution.
    degrees_of_freedom: float | None = None
    # What to subtract from the resamples or, if there are none, from the value.
    bias: float = 0.0
    unseen_unit: UnseenUnit = NO_UNSEEN_UNIT
    # For a difference of proportions, the share that one more row or group would have in them.
    unseen_row: float = 0.0
    # Whether the unseen unit stands in for the undefined resamples.
    skips_undefined: bool = False
    # The least and the most that the value can be.
    bounds: tuple[float, float] = NO_BOUNDS
    # For one score, the number of rows or groups behind it, and whether a few of them decide it.
    n_units: float | None = None
    is_dominated: bool = False
    # For several runs, the share of the variance that comes from training.
    training_share: float | None = None
    # What has been done to the resamples or the error, and how they were before any of it.
    applied: tuple[str, ...] = ()
    before: "SamplingDistribution | None" = None

    def adjusted(self, *sentences: str, **changes: Any) -> Self:
        """Return a changed copy. The sentences must hold for minus the value too."""
        applied = (*self.applied, *sentences)
        return replace(self, applied=applied, before=self.before or self, **changes)

    def widened(self, factor: float, reason: str) -> Self:
        resamples = self.resamples
        if resamples is not None and self.n_undefined < len(resamples):
            centre = np.nanmean(resamples)
            resamples = centre + factor * (resamples - centre)
        return self.adjusted(
            f"Widened {factor:.3g} times, {reason}.",
            resamples=resamples,
            standard_error=factor * self.standard_error,
        )

    def mirrored(self) -> Self:
        """Return the distribution of minus the value."""
        return replace(
            self,
            value=0.0 - self.value,
            resamples=None if self.resamples is None else 0.0 - self.resamples,
            bias=0.0 - self.bias,
            unseen_unit=self.unseen_unit.mirrored(),
            bounds=(0.0 - self.bounds[1], 0.0 - self.bounds[0]),
        )

    def grown(self, factor: float) -> Self:
        """Return about what a test set this many times as large would give for the same value."""
        below, above, against_margin = self.unseen_unit.sizes
        resamples = self.resamples
        if resamples is not None:
            resamples = self.value + (resamples - self.value) / math.sqrt(factor)
        return replace(
            self,
            standard_error=self.standard_error / math.sqrt(factor),
            resamples=resamples,
            n_groups=self.n_groups and self.n_groups * factor,
            degrees_of_freedom=self.degrees_of_freedom and self.degrees_of_freedom * factor,
            bias=self.bias / math.sqrt(factor),
            unseen_unit=UnseenUnit(below / factor, above / factor, against_margin / factor),
            unseen_row=self.unseen_row / factor,
        )

    @property
    def n_undefined(self) -> int:
        return 0 if self.resamples is None else int(np.count_nonzero(np.isnan(self.resamples)))

    def test(self, hypothesis: Hypothesis) -> TestResult:
        if math.isnan(self.value):
            return TestResult(self, hypothesis, math.nan, (math.nan, math.nan))
        if self.resamples is None:
            pvalue, low, high = self._wald(hypothesis)
        elif self.method == "shift":
            pvalue, low, high = self._shift(self._counted, hypothesis)
        else:
            pvalue, low, high = self._percentile(self._counted - self.bias, hypothesis)
        # An open end stays open.
        if math.isfinite(low):
            low = max(low, self.bounds[0])
        if math.isfinite(high):
            high = min(high, self.bounds[1])
        return TestResult(self, hypothesis, pvalue, hypothesis.interval(low, high))

    def interval(self, hypothesis: Hypothesis) -> tuple[float, float]:
        interval = self.test(hypothesis).interval
        assert interval is not None
        return interval

    def smallest_pvalue(self, alternative: str) -> float:
        """Return the p-value when every resample supports the result: the Monte Carlo floor."""
        if self.resamples is None:
            return 0.0
        sides = 2 if alternative == "two-sided" else 1
        tail = 1 / (len(self._counted) + 1)
        if self.method == "shift":
            tail /= sides
        return min(1.0, sides * widen(tail, self.n_groups))

    def critical_value(self, tail: float) -> float:
        """Return how many standard errors cut off a tail of this size."""
        if self.degrees_of_freedom is None:
            return float(-special.ndtri(tail))
        return float(-special.stdtrit(self.degrees_of_freedom, tail))

    def unseen_sizes(self, hypothesis: Hypothesis) -> tuple[float, float]:
        """Return how far one more unit could lower the value, and raise it."""
        below, above, against_margin = self.unseen_unit.sizes
        if not hypothesis.is_for_gate and (self.is_plain or not hypothesis.null):
            return below, above
        # To show that a loss is small, even a disagreement of a kind not seen yet must be allowed
        # for. On the other side, that allowance would hide a large loss.
        least = max(against_margin, self.unseen_row)
        if hypothesis.null > 0:
            return below, max(above, least)
        return max(below, least), above

    def adjustments(self, hypothesis: Hypothesis) -> tuple[str, ...]:
        """Say what sets the test of this hypothesis apart from the plain one."""
        sentences = list(self.applied)
        if self.n_groups and (self.resamples is not None or self.degrees_of_freedom):
            factor = special.stdtrit(self.n_groups - 1, 0.975) / special.ndtri(0.975)
            excess = factor * few_groups_factor(self.n_groups) - 1
            sentences.append(
                f"Widened by about {100 * excess:,.{int(excess < 0.1)}f}%, with Student's t, for "
                f"an effective number of {self.n_groups:,.1f} groups or blocks."
            )
        if self.bias:
            sentences.append(f"Moved by {-self.bias:+.3g} to correct for bias in a small sample.")
        if self.n_undefined:
            fate = "were left out" if self.skips_undefined else "count as extreme on both sides"
            sentences.append(f"The {self.n_undefined:,} resamples without a value {fate}.")
        below, above = self.unseen_sizes(hypothesis)
        if below or above:
            unit = "row" if self.n_groups is None else "group"
            sentences.append(self.unseen_unit.described(unit, below, above))
        return tuple(sentences)

    @property
    def _counted(self) -> Floats:
        assert self.resamples is not None
        if self.skips_undefined:
            return self.resamples[~np.isnan(self.resamples)]
        return self.resamples

    def _percentile(self, resamples: Floats, hypothesis: Hypothesis) -> tuple[float, float, float]:
        """Read the lower bound and its p-value off one set of values, and the upper off another."""
        lower, upper = self._with_unseen_unit(resamples, hypothesis)
        greater = share_against(lower > hypothesis.null + hypothesis.tolerance)
        less = share_against(upper < hypothesis.null - hypothesis.tolerance)
        pvalue = hypothesis.pvalue(widen(greater, self.n_groups), widen(less, self.n_groups))
        share = narrow(hypothesis.share, self.n_groups)
        return pvalue, _low_end(lower, share), -_low_end(-upper, share)

    def _shift(self, resamples: Floats, hypothesis: Hypothesis) -> tuple[float, float, float]:
        """Berg-Kirkpatrick, Burkett and Klein's test, which centres the resamples on the null."""
        mirrored = 2 * self.value - resamples
        if hypothesis.alternative != "two-sided":
            return self._percentile(mirrored, hypothesis)
        lower, upper = self._with_unseen_unit(mirrored, hypothesis)
        errors = np.maximum(self.value - lower, upper - self.value)
        is_inside = errors < abs(self.value - hypothesis.null) - hypothesis.tolerance
        each_tail = widen(share_against(is_inside) / 2, self.n_groups)
        radius = -_low_end(-errors, 2 * narrow(hypothesis.share, self.n_groups))
        return hypothesis.pvalue(each_tail, each_tail), self.value - radius, self.value + radius

    def _with_unseen_unit(self, resamples: Floats, hypothesis: Hypothesis) -> tuple[Floats, Floats]:
        """Return the resamples for a lower bound, and those for an upper bound."""
        below, above = self.unseen_sizes(hypothesis)
        least, most = self.bounds
        centre = 0.0
        if self.n_units is not None:
            # However much the unit weighs, it cannot take a score past its own value.
            centre = self.value
            least = max(least, centre - self.n_units * below)
            most = min(most, centre + self.n_units * above)
        lower = centre + drawn_toward(resamples - centre, below, centre - least)
        upper = centre - drawn_toward(centre - resamples, above, most - centre)
        return lower, upper

    def _wald(self, hypothesis: Hypothesis) -> tuple[float, float, float]:
        """Test the value against its standard error."""
        below, above = self.unseen_sizes(hypothesis)
        low = self.value - self.bias - below
        high = self.value - self.bias + above
        errors = widened_error(self.standard_error, np.array([below, above]))
        leads = np.array([low - hypothesis.null, hypothesis.null - high])
        greater, less = student_tail(leads, errors, self.degrees_of_freedom, hypothesis.tolerance)
        down, up = self.critical_value(hypothesis.share) * errors
        return hypothesis.pvalue(greater, less), low - down, high + up


def student_tail(leads: Floats, errors: Floats, degrees: float | None, tolerance: Any) -> Floats:
    """Return the chance of each lead. Without an error, a lead is either certain or none at all."""
    has_error = errors > tolerance
    statistics = leads / np.where(has_error, errors, 1)
    tails = special.ndtr(-statistics) if degrees is None else special.stdtr(degrees, -statistics)
    return np.asarray(np.where(has_error, tails, leads <= tolerance))


def share_against(supports: Bools, added: int = 1) -> float:
    """Return the share of the resamples that do not support the alternative."""
    return (added + len(supports) - int(np.count_nonzero(supports))) / (added + len(supports))


def _low_end(values: Floats, share: float) -> float:
    """Return the value that cuts off this share, of which the undefined values are a part."""
    rank = math.floor((len(values) + 1) * share + 1e-9)
    if rank < 1:
        return -math.inf
    if rank > len(values):
        return math.inf
    return float(np.partition(np.where(np.isnan(values), -math.inf, values), rank - 1)[rank - 1])


@dataclass(frozen=True, eq=False)
class Resampled:
    """One statistic, or a row for each of many, with the resamples along the last axis."""

    observed: Floats
    values: Floats

    def __len__(self) -> int:
        return len(self.observed)

    def __getitem__(self, rows: Any) -> "Resampled":
        return Resampled(self.observed[rows], self.values[rows])

    def __iter__(self) -> Iterator["Resampled"]:
        return map(self.__getitem__, range(len(self)))

    def __sub__(self, other: "Resampled") -> "Resampled":
        return Resampled(self.observed - other.observed, self.values - other.values)

    def mean(self) -> "Resampled":
        return Resampled(self.observed.mean(axis=0), self.values.mean(axis=0))

    @property
    def n_resamples(self) -> int:
        return int(self.values.shape[-1])

    @cached_property
    def _defined(self) -> Floats:
        return self.values[~np.isnan(self.values)]

    @cached_property
    def standard_error(self) -> float:
        if len(self._defined) < 2:
            return math.nan
        unit = safe_unit(self._defined)
        return unit * float((self._defined / unit).std(ddof=1))

    @property
    def bias(self) -> float:
        return float(self._defined.mean() - self.observed) if len(self._defined) else 0.0

    def distribution(self) -> SamplingDistribution:
        return SamplingDistribution(float(self.observed), self.standard_error, self.values)


def safe_unit(values: Floats) -> float:
    """Return 1, or a power of two near the largest value if its square is out of range."""
    largest = float(max(values.max(), -values.min()))
    if 2.0**-100 < largest < 2.0**100 or not 0 < largest < math.inf:
        return 1.0
    return 2.0 ** math.floor(math.log2(largest))
