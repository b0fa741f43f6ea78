"""How much each row, or group, moves a score or a difference of two."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from skeval._inference.effective_sizes import degrees_of_freedom
from skeval._inference.resampled import safe_unit
from skeval._inference.small_samples import InfluenceSummary
from skeval._kernels.base import Kernel, Units
from skeval._kernels.loops import sum_by
from skeval._resampling.design import SamplingDesign
from skeval._typing import Floats, Ints

# Without derivatives, the jackknife leaves the units out in this many random parts.
_MOST_PARTS = 255
# A difference below this share of the two influences is the error of their differentiation.
_ROUNDING = 1e-7
_MOST_NAMED = 3
# A variance with fewer degrees of freedom than this rests on a few units.
_ENOUGH_DEGREES_OF_FREEDOM = 30


@dataclass(frozen=True, eq=False)
class Influence:
    """The influence of each unit on one kernel's value, or on the difference of two."""

    kernels: tuple[Kernel, ...]
    design: SamplingDesign
    # These are centred. There is one for each unit, for each of the design's cells, or for each
    # part of the jackknife.
    values: Floats
    # The values before those of each group were added up. Cells and the jackknife have none.
    of_rows: Floats | None = None
    # For the jackknife, the part that each unit is in.
    part_of_unit: Ints | None = None

    def __sub__(self, other: "Influence") -> "Influence":
        values = _minus(self.values, other.values)
        of_rows = None
        if self.of_rows is self.values:
            of_rows = values
        elif self.of_rows is not None and other.of_rows is not None:
            of_rows = _minus(self.of_rows, other.of_rows)
        return replace(self, kernels=self.kernels + other.kernels, values=values, of_rows=of_rows)

    @property
    def is_jackknife(self) -> bool:
        return self.part_of_unit is not None

    @property
    def cell_sizes(self) -> Ints | None:
        if self.design.cells is None or self.is_jackknife:
            return None
        return self.design.cells.sizes

    @cached_property
    def degrees_of_freedom(self) -> float:
        return degrees_of_freedom(self.values, self.cell_sizes)

    @property
    def standard_error(self) -> float:
        """Return the standard error that the units' influences imply, if they are independent."""
        unit = safe_unit(self.values)
        sizes = 1 if self.cell_sizes is None else self.cell_sizes
        return unit * float(np.sqrt((np.square(self.values / unit) * sizes).sum()))

    @property
    def is_dominated(self) -> bool:
        """Whether so few units make up the variance that resampling them cannot be trusted."""
        enough: float = _ENOUGH_DEGREES_OF_FREEDOM
        if self.design.unit == "groups":
            # Intervals are already widened for the number of groups, so far fewer will do.
            enough = min(enough, (self.design.n_groups or 0) / 3)
        return self.degrees_of_freedom < enough

    @cached_property
    def summary(self) -> InfluenceSummary:
        # A part of the jackknife that leaves no value behind has no influence to measure.
        if not np.isfinite(self.values).all():
            return InfluenceSummary()
        return InfluenceSummary(
            is_dominated=self.is_dominated,
            most_down=max(-float(self.values.min()), 0.0),
            most_up=max(float(self.values.max()), 0.0),
            n_units=len(self.values) if self.is_jackknife else self.design.units.count,
        )

    def of(self, rows: Ints) -> Floats | None:
        """Return the influence of some rows, if the kernels have derivatives."""
        if self.is_jackknife:
            return None
        if self.of_rows is not None:
            return self.of_rows[rows]
        return _combined([kernel.influence(rows) for kernel in self.kernels])

    @cached_property
    def most_influential(self) -> Ints:
        """Return the units that move the value most, the greatest first."""
        if self.cell_sizes is not None:
            return _largest(self.of(np.arange(self.design.n_rows)))
        if self.part_of_unit is None:
            return _largest(self.values)
        # Split the most influential parts again, until each unit stands alone.
        values = self.values
        part_of_unit = self.part_of_unit
        units = np.arange(len(part_of_unit))
        while len(units) > len(values):
            units = units[np.isin(part_of_unit[units], _largest(values))]
            if not units.size:
                return units
            part_of_unit = _split(units, self.design.units.count)
            values = _combined([_leave_out(k, self.design, part_of_unit) for k in self.kernels])
        return units[np.argsort(part_of_unit[units])][_largest(values)]


def _minus(a: Floats, b: Floats) -> Floats:
    difference = a - b
    if max(difference.max(), -difference.min()) <= _ROUNDING * max(a.max(), -a.min()):
        return np.zeros_like(difference)
    return difference


def derivatives(kernels: Sequence[Kernel], design: SamplingDesign) -> list[Influence] | None:
    """Return the influence of each kernel, if all of them have derivatives."""
    rows, sizes = design.cells or (None, None)
    units = design.units
    found = []
    for kernel in kernels:
        of_rows = kernel.influence(rows)
        if of_rows is None or not np.isfinite(of_rows.sum()):
            return None
        values = of_rows if units.of_row is None else sum_by(units.of_row, of_rows)
        values -= np.average(values, weights=sizes)
        found.append(Influence((kernel,), design, values, of_rows if rows is None else None))
    return found


def jackknife(kernels: Sequence[Kernel], design: SamplingDesign) -> list[Influence]:
    """Measure kernels on the same random parts of the units, so that any two can be subtracted."""
    parts = _split(np.arange(design.units.count), design.units.count)
    return [
        Influence((each,), design, _leave_out(each, design, parts), part_of_unit=parts)
        for each in kernels
    ]


def _split(units: Ints, n_units: int) -> Ints:
    """Deal some units at random into equal parts, numbered from 0. The others are in part -1."""
    part_of_unit = np.full(n_units, -1)
    part_of_unit[np.random.default_rng(0).permutation(units)] = np.arange(len(units)) % _MOST_PARTS
    return part_of_unit


def _leave_out(kernel: Kernel, design: SamplingDesign, part_of_unit: Ints) -> Floats:
    """Return how much each part adds to the value: the jackknife."""
    of_row = design.units.of_row
    n_parts = int(part_of_unit.max()) + 1
    part_of_row = (part_of_unit if of_row is None else part_of_unit[of_row]) + 1
    counts = 1 - np.eye(n_parts + 1, dtype=np.int16)
    counts[0] = 1
    statistic = kernel.bind(Units(n_parts + 1, part_of_row))
    try:
        values = statistic(counts)
    except Exception:
        if not kernel.is_slow:
            raise
        # A user's function may work on resamples, yet not on fewer rows.
        return np.full(n_parts, np.nan)
    with np.errstate(invalid="ignore"):
        effects = values[0] - values[1:]
    # A part without which there is no value decides everything.
    if not (is_defined := np.isfinite(effects)).all():
        return np.where(is_defined, 0.0, 1.0)
    return np.asarray(effects - effects.mean() if part_of_unit.min() == 0 else effects)


def _combined(values: Sequence[Any]) -> Floats:
    return np.asarray(values[0] - values[1] if len(values) == 2 else values[0])


def _largest(values: Any) -> Ints:
    sizes = np.abs(values)
    order = np.argsort(-sizes, kind="stable")[:_MOST_NAMED]
    return np.asarray(order[sizes[order] > 0.1 * sizes.max()])
