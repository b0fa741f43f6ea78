"""Statistics on the test set and on its resamples, where NaN stands for undefined."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from skeval._inference.distribution import SamplingDistribution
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

    def distribution(self) -> SamplingDistribution:
        return SamplingDistribution(float(self.observed), self.standard_error, self.values)


def safe_unit(values: Floats) -> float:
    """Return 1, or a power of two near the largest value if its square is out of range."""
    largest = float(max(values.max(), -values.min()))
    if 2.0**-100 < largest < 2.0**100 or not 0 < largest < math.inf:
        return 1.0
    return 2.0 ** math.floor(math.log2(largest))
