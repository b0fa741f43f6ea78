"""What a test is asked, and when two numbers count as equal."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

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
