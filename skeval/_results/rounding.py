"""Show no more digits than the uncertainty supports, and never so few that they mislead."""

import math
from collections import defaultdict
from collections.abc import Iterable
from decimal import ROUND_CEILING, Context
from statistics import median_low
from typing import NamedTuple

from skeval._results.report import Figure

_USUAL_DECIMALS = 4
_MOST_DECIMALS = 9


def decimals_for(interval: Iterable[float] | None, value: float) -> int:
    """Return the decimals that give the interval's half-width two significant digits."""
    reach = [abs(bound - value) for bound in interval or () if math.isfinite(bound)]
    if math.isnan(value):
        return _MOST_DECIMALS
    if not reach or max(reach) <= 1e-12 * abs(value):
        small = 0 < abs(value) < 1e-3
        return 1 - math.floor(math.log10(abs(value))) if small else _USUAL_DECIMALS
    return max(0, 1 - math.floor(math.log10(sum(reach) / len(reach))))


def shared_decimals(wanted: Iterable[tuple[str, int]]) -> dict[str, int]:
    """Return the decimals for each metric of a table, from those that its lines want."""
    by_metric = defaultdict(list)
    for metric, decimals in wanted:
        by_metric[metric].append(decimals)
    # The median keeps one tiny slice from taking the decimals of all the others.
    return {metric: median_low(own) for metric, own in by_metric.items()}


def number(value: float, decimals: int, *, signed: bool = False, null: float = math.nan) -> Figure:
    """Format a value, with more decimals if fewer would put it on ``null``."""
    if math.isnan(value):
        return Figure()
    sign = "+" if signed and value else ""
    if value and decimals > _MOST_DECIMALS and math.isfinite(value):
        digits = max(1, decimals + math.floor(math.log10(abs(value))))
        return Figure(f"{value:{sign}.{min(digits, 15)}e}")
    while value != null and round(value, decimals) == null and decimals < _MOST_DECIMALS:
        decimals += 1
    if not round(value, decimals):
        # A small negative value would otherwise be shown as +0.000.
        sign = ""
    return Figure(f"{value:{sign}z.{min(decimals, _MOST_DECIMALS)}f}")


def interval(bounds: Iterable[float] | None, decimals: int, null: float = math.nan) -> Figure:
    if bounds is None or any(map(math.isnan, bounds)):
        return Figure()
    return Figure(f"[{', '.join(number(bound, decimals, null=null) for bound in bounds)}]")


def pvalue(p: float, alpha: float, is_bound: bool) -> Figure:
    """Format a p-value, as ``< 0.0002`` where the resamples can show no smaller one."""
    if math.isnan(p):
        return Figure()
    if p < 1e-300:
        return Figure("< 1e-300")
    digits = 2
    while (float(f"{p:.{digits}g}") <= alpha) != (p <= alpha * (1 + 1e-12)) and digits < 8:
        digits += 1
    if is_bound and p < 1:
        return Figure(f"< {float(Context(digits, ROUND_CEILING).create_decimal(f'{p:.12g}')):g}")
    return Figure(f"{p:#.{digits}g}" if p >= 1e-4 else f"{p:.{digits - 1}e}")


def percent(share: float) -> str:
    return f"{100 * share:.10g}%"


class Style(NamedTuple):
    """How an export shows scores."""

    digits: int | None = None
    percent: bool = False
    # Whether long tables may be cut to suit a screen.
    is_brief: bool = False

    @property
    def scale(self) -> int:
        return 100 if self.percent else 1

    def decimals(self, interval: Iterable[float] | None, value: float) -> int:
        if self.digits is not None:
            return self.digits
        return decimals_for(
            interval and [self.scale * each for each in interval], self.scale * value
        )

    def score(
        self, value: float, bounds: Iterable[float] | None, decimals: int, is_loss: bool = False
    ) -> tuple[Figure, Figure]:
        """Format a score and its interval. A loss is shown as it was before its negation."""
        factor = -self.scale if is_loss else self.scale
        shown = bounds and sorted(factor * bound for bound in bounds)
        return number(factor * value, decimals), interval(shown, decimals)

    def metric(self, name: str, is_loss: bool, ideal: float | None = None) -> str:
        remarks = ["%"] if self.percent else []
        if ideal is not None:
            remarks.append(f"ideal: {self.scale * ideal:g}")
        elif is_loss:
            remarks.append("lower is better")
        if is_loss:
            name = name.removeprefix("neg_")
        return f"{name} ({', '.join(remarks)})" if remarks else name
