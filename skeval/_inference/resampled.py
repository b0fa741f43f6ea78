"""Statistics on the test set, and how they would vary over other test sets.

An undefined resample is NaN, and counts as extreme on both sides. Bounds are order statistics,
never interpolated, so that an interval and its p-value always agree.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from skeval._typing import Floats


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

    def distribution(self, n_groups: float | None) -> "SamplingDistribution":
        value = float(self.observed)
        return SamplingDistribution(value, self.standard_error, self.values, n_groups)


class UnseenUnit(NamedTuple):
    """How far one more row or group, which the test set happens to lack, could move a value."""

    below: float = 0.0
    above: float = 0.0
    # The least that either of these is in a test against a margin.
    against_margin: float = 0.0

    def mirrored(self) -> "UnseenUnit":
        """Return the unseen unit of minus the value."""
        return UnseenUnit(self.above, self.below, self.against_margin)

    def joined(self, other: "UnseenUnit") -> "UnseenUnit":
        return UnseenUnit(*map(max, self, other))


NO_UNSEEN_UNIT = UnseenUnit()
NO_BOUNDS = (-math.inf, math.inf)


@dataclass(frozen=True, eq=False)
class SamplingDistribution:
    """A score or a difference, with all that an interval or a test needs to know about it.

    Without resamples, the distribution is taken to be Student's t, or normal.
    """

    value: float
    standard_error: float
    resamples: Floats | None = None
    # The effective number of groups or blocks, or None for independent rows.
    n_groups: float | None = None
    # None stands for the normal distribution.
    degrees_of_freedom: float | None = None
    # What to subtract from the resamples or, if there are none, from the value.
    bias: float = 0.0
    # Whether a few rows or groups make up most of the variance.
    is_dominated: bool = False
    unseen_unit: UnseenUnit = NO_UNSEEN_UNIT
    # For a difference of proportions, the share that one more row or group would have in them.
    unseen_row: float = 0.0
    # For several runs, the share of the variance that comes from training.
    training_share: float | None = None
    # For a difference, the least and the most that it can be.
    bounds: tuple[float, float] = NO_BOUNDS

    @property
    def n_undefined(self) -> int:
        if self.resamples is None:
            return 0
        return int(np.count_nonzero(np.isnan(self.resamples)))

    def critical_value(self, tail: float) -> float:
        """Return how many standard errors cut off a tail of this size."""
        if self.degrees_of_freedom is None:
            return float(-special.ndtri(tail))
        return float(-special.stdtrit(self.degrees_of_freedom, tail))


def extremes(values: Floats, share: float) -> tuple[float, float]:
    """Return the values that cut off this share at each end."""
    k = math.floor((len(values) + 1) * share + 1e-9) - int(np.count_nonzero(np.isnan(values)))
    if k < 1:
        return -math.inf, math.inf
    defined = np.sort(values[~np.isnan(values)])
    if k > len(defined):
        return math.inf, -math.inf
    return float(defined[k - 1]), float(defined[-k])


def outer_extremes(lower: Floats, upper: Floats, share: float) -> tuple[float, float]:
    """Return the low end of one set of values, and the high end of another."""
    low, high = extremes(lower, share)
    if upper is not lower:
        _, high = extremes(upper, share)
    return low, high


def few_groups_factor(n_groups: Any) -> Any:
    """Return Bessel's correction, by which a standard error over few groups is too small."""
    if n_groups is None:
        return 1.0
    return 1 / np.sqrt(1 - 1 / n_groups)


# With few groups the bootstrap's spread is too small, and is itself noisy. The next two functions
# allow for both by converting between normal and Student's tails. They are each other's inverse.
def widen(tail: float, n_groups: float | None) -> float:
    if n_groups is None:
        return tail
    return float(special.stdtr(n_groups - 1, special.ndtri(tail) * math.sqrt(1 - 1 / n_groups)))


def narrow(share: float, n_groups: float | None) -> float:
    if n_groups is None:
        return share
    return float(special.ndtr(special.stdtrit(n_groups - 1, share) / math.sqrt(1 - 1 / n_groups)))


def safe_unit(values: Floats) -> float:
    """Return 1, or a power of two near the largest value if its square is out of range."""
    largest = float(max(values.max(), -values.min()))
    if 2.0**-100 < largest < 2.0**100 or not 0 < largest < math.inf:
        return 1.0
    return 2.0 ** math.floor(math.log2(largest))
