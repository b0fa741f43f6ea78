"""Statistics on the test set and on shared resamples of it.

An undefined resample is NaN, and counts as extreme on both sides. Bounds are order statistics,
never interpolated, so that an interval and its p-value always agree.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from skeval._inference.hypothesis import Hypothesis
from skeval._typing import Floats


@dataclass(frozen=True, eq=False)
class Resampled:
    """One statistic, or a row for each of many, with the resamples along the last axis."""

    observed: Floats
    values: Floats
    # How many groups were drawn, where that widens every interval and p-value.
    n_groups: float | None

    def __len__(self) -> int:
        return len(self.observed)

    def __getitem__(self, rows: Any) -> "Resampled":
        return Resampled(self.observed[rows], self.values[rows], self.n_groups)

    def __iter__(self) -> Iterator["Resampled"]:
        return map(self.__getitem__, range(len(self)))

    def __sub__(self, other: "Resampled") -> "Resampled":
        return Resampled(self.observed - other.observed, self.values - other.values, self.n_groups)

    def mean(self) -> "Resampled":
        return Resampled(self.observed.mean(axis=0), self.values.mean(axis=0), self.n_groups)

    @property
    def n_resamples(self) -> int:
        return int(self.values.shape[-1])

    @property
    def n_undefined(self) -> int:
        return int(np.count_nonzero(np.isnan(self.values)))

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

    def interval(self, confidence_level: float) -> tuple[float, float]:
        """Return the two-sided percentile interval of one statistic."""
        share = Hypothesis(confidence_level=confidence_level).share
        return extremes(self.values, narrow(share, self.n_groups))


def extremes(values: Floats, share: float) -> tuple[float, float]:
    """Return the values that cut off this share at each end."""
    k = math.floor((len(values) + 1) * share + 1e-9) - int(np.count_nonzero(np.isnan(values)))
    if k < 1:
        return -math.inf, math.inf
    defined = np.sort(values[~np.isnan(values)])
    if k > len(defined):
        return math.inf, -math.inf
    return float(defined[k - 1]), float(defined[-k])


# With few groups the bootstrap's spread is too small by sqrt((G - 1) / G), and is itself
# noisy. The next two functions are each other's inverse, and allow for both.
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
    is_safe = 2.0**-100 < largest < 2.0**100 or not 0 < largest < math.inf
    return 1.0 if is_safe else 2.0 ** math.floor(math.log2(largest))
