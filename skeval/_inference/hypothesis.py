"""What every test is asked, and the shape of its result."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from skeval._typing import Floats

Alternative: TypeAlias = Literal["two-sided", "greater", "less"]
_RELATIVE_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Hypothesis:
    """Does the true difference differ from ``null``, in the direction ``alternative``?"""

    alternative: str = "two-sided"
    confidence_level: float = 0.95
    null: float = 0.0
    # The size of the scores, which sets the size of their rounding errors.
    scale: float = 1.0
    # For a difference of proportions, the share of the test set that one row is.
    row_share: float = 0.0

    @property
    def adverse_row(self) -> float:
        """A bound against a margin must allow for a disagreement that has not been seen yet."""
        return self.row_share if self.null else 0.0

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
        if self.alternative == "two-sided":
            return float(min(1.0, 2 * min(greater, less)))
        return float(min(1.0, greater if self.alternative == "greater" else less))

    def interval(self, low: float, high: float) -> tuple[float, float]:
        """Open the untested side, and put a bound that ties with the null exactly on it."""
        low, high = (self.null if abs(b - self.null) <= self.tolerance else b for b in (low, high))
        return (
            -math.inf if self.alternative == "less" else float(low),
            math.inf if self.alternative == "greater" else float(high),
        )


def tolerance_between(score: float, others: Floats) -> Floats:
    """Return, for each pair of scores on its own, the largest difference that is only rounding."""
    return _RELATIVE_TOLERANCE * np.maximum(np.abs(others), max(abs(score), 1e-100))


class SignificanceResult(NamedTuple):
    """What a test found. What its method lacks is None."""

    pvalue: float
    interval: tuple[float, float] | None = None
    standard_error: float | None = None
    # The difference on each resample or fold.
    distribution: Floats | None = None
    is_exact: bool = False
    # The smallest p-value that the resamples could have given.
    floor: float = 0.0
    # That of the hypothesis, kept for tests against other margins.
    row_share: float = 0.0
    degrees_of_freedom: float | None = None
    training_share: float | None = None


def scale_of(*values: Iterable[float] | None) -> float:
    """Return the size of the scores, from any of their values and bounds."""
    return max((abs(v) for each in values for v in each or () if math.isfinite(v)), default=1.0)
