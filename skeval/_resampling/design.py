"""Decide what is resampled and how it is drawn, with rows that are alike collapsed into cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from skeval._inference.widening import kish
from skeval._inputs.arrays import Encoded
from skeval._inputs.eval_set import EvalSet
from skeval._kernels.base import Kernel, Units
from skeval._resampling import draws
from skeval._resampling.draws import Rotated, Strata
from skeval._typing import Ints

# A multinomial draw costs about as much for one cell as a row draw does for this many rows.
ROWS_PER_CELL = 16
_ALWAYS_CHEAP = 16


class Cells(NamedTuple):
    first_rows: Ints
    sizes: Ints


def find_cells(kernels: Sequence[Kernel]) -> Cells | None:
    """Return the cells, or None where rows should be drawn.

    Cells are in the order of their first rows, which does not depend on the order of the
    models.
    """
    columns: dict[int, Encoded] = {}
    for kernel in kernels:
        if (codes := kernel.cell_codes()) is None:
            return None
        columns |= {id(each.codes): each for each in codes}
    leading, *others = columns.values()
    n_rows, span = len(leading.codes), len(leading.classes)
    cell: Ints = leading.codes.astype(np.int64)
    for column in others:
        if span * len(column.classes) >= 2**62:
            cell, span = _renumber(cell)
        cell *= len(column.classes)
        cell += column.codes
        span *= len(column.classes)
    if span > 4 * n_rows:
        cell, span = _renumber(cell)
    sizes = np.bincount(cell, minlength=span)
    occupied = np.flatnonzero(sizes)
    # The rows of a smaller cell are drawn one by one, at a little more than their usual cost.
    if len(occupied) > _ALWAYS_CHEAP and np.minimum(sizes, ROWS_PER_CELL).sum() > n_rows / 2:
        return None
    first = np.full(span, n_rows)
    start, stop = 0, 2**16
    # Most cells show up early, so there is seldom a need to read every row.
    while (first[occupied] == n_rows).any():
        np.minimum.at(first, cell[start:stop], np.arange(start, min(stop, n_rows)))
        start, stop = stop, 2 * stop
    rows = np.sort(first[occupied])
    return Cells(rows, sizes[cell[rows]])


def _renumber(cell: Ints) -> tuple[Ints, int]:
    distinct, cell = np.unique(cell, return_inverse=True)
    return cell.astype(np.int64, copy=False), len(distinct)


def arrange(cells: Cells, strata: Ints) -> tuple[Ints, Strata]:
    """Return a row to stand for each unit, and the draw of those units. ``strata`` is by cell."""
    rows, sizes = cells
    by_size = np.lexsort((-sizes, strata))
    rank = np.arange(len(sizes)) - np.searchsorted(strata[by_size], strata[by_size])
    # Every stratum is padded to the most cells that any has, so none may have far more than usual.
    n_strata, is_large = int(strata.max()) + 1, sizes > ROWS_PER_CELL
    is_large[by_size] &= rank < 4 * (is_large.sum() // n_strata + 2)
    pools = np.bincount(strata, sizes * ~is_large).astype(np.int64)
    by_pool = np.argsort(-pools, kind="stable")
    strata = np.argsort(by_pool)[strata]
    order = np.argsort(strata, kind="stable")
    large, small = order[is_large[order]], order[~is_large[order]]
    stand_ins = np.concatenate([rows[large], np.repeat(rows[small], sizes[small])])
    return stand_ins, Strata(pools[by_pool], sizes[large], strata[large])


class Layout(NamedTuple):
    draw: draws.Draw
    units: Units
    # Where alike rows are drawn as cells, the row that stands for each unit.
    stand_ins: Ints | None


class Neighbours(NamedTuple):
    """How rows of different groups depend on each other through their order in time."""

    # The length of the blocks within which they are alike.
    length: int
    # The largest factor that this puts on the standard error of a score or a difference.
    widening: float


@dataclass(frozen=True, eq=False)
class SamplingDesign:
    """The independent units of a test set."""

    n_rows: int
    groups: Encoded | None = None
    strata: Encoded | None = None
    block_length: int | None = None
    # Each row of 2-D input to a ranking metric is a query, and so counts as a group.
    rows_are_queries: bool = False
    # Kish's number, where the groups differ in weight.
    effective_groups: float | None = None
    cells: Cells | None = None
    neighbours: Neighbours | None = None
    # Of a slice: where its rows are in the whole test set, and the design of that.
    origin: Ints | None = None
    whole: "SamplingDesign | None" = None
    # Whether a slice has other units than the whole test set, and so needs its own resamples.
    is_drawn_apart: bool = False

    @classmethod
    def read(
        cls,
        eval_set: EvalSet,
        groups: Encoded | None,
        rows_are_queries: bool,
        stratify: bool = False,
        block_length: int | Literal["auto"] | None = None,
    ) -> "SamplingDesign":
        n_rows = len(eval_set.truth)
        if block_length == 1:
            block_length = None
        if stratify and (groups or block_length):
            other = "groups" if groups else "block_length"
            raise ValueError(
                f"{other} and stratify cannot be combined: each is a different account of how "
                "the rows were sampled. Keep the one that matches the study. (The queries of a "
                "mean_ metric are groups.)"
            )
        if groups is not None and len(groups.classes) < 2:
            raise ValueError(
                "All rows are in one group, so there is nothing to resample. Pass at least two "
                "groups, or leave groups out if the rows are independent."
            )
        if n_rows < 2:
            raise ValueError("There is 1 sample, so nothing to resample. Pass at least two rows.")
        # The models' outputs will settle an automatic length.
        block_length = 1 if block_length == "auto" else block_length
        if block_length is not None and block_length > n_rows // 2:
            raise ValueError(
                f"block_length={block_length} leaves fewer than two blocks in {n_rows:,} rows, so "
                "resamples would hardly differ. Choose a shorter one."
            )
        if stratify and (eval_set.truth.is_matrix or eval_set.truth.is_continuous):
            raise ValueError(
                f"stratify=True needs one class label a row, which {eval_set.truth.name} does not "
                "hold. Leave stratify out."
            )
        strata = eval_set.truth.labels if stratify else None
        if strata is not None and len(strata.classes) == n_rows:
            raise ValueError(
                "With stratify=True and one row in each class, every resample is the test set "
                "itself. Leave stratify out."
            )
        if groups is not None:
            # Groups are drawn whole, and then widened for the blocks.
            block_length = None
        return cls(n_rows, groups, strata, block_length, rows_are_queries and not block_length)

    @property
    def units(self) -> Units:
        if self.groups is None:
            return Units(self.n_rows)
        return Units(len(self.groups.classes), self.groups.codes)

    @property
    def n_groups(self) -> float | None:
        """Return how many equal groups the draw counts as, unless it is of single rows."""
        if self.block_length is not None:
            return max(self.effective_groups or self.n_rows / self.block_length, 2)
        if self.groups:
            return max(self.effective_groups or self.units.count, 2)
        return self.n_rows if self.rows_are_queries else None

    @property
    def unit(self) -> str:
        """Name what is drawn, as ``Settings.unit`` does."""
        drawn = {"blocks": self.block_length, "groups": self.n_groups, "strata": self.strata}
        return next((name for name, used in drawn.items() if used), "rows")

    @property
    def draw(self) -> draws.Draw:
        """Return the draw of plain units, with no strata or cells."""
        if self.block_length is not None:
            return draws.Blocks(self.n_rows, self.block_length)
        return draws.Uniform(self.units.count)

    def take(self, rows: Ints) -> "SamplingDesign":
        """Describe the units of some rows. They are drawn along with all the others."""
        blocks = kish(np.bincount(rows // self.block_length)) if self.block_length else None
        groups, strata = (each and each.take(rows) for each in (self.groups, self.strata))
        return SamplingDesign(
            len(rows),
            groups,
            strata,
            self.block_length,
            self.rows_are_queries,
            blocks,
            neighbours=self.neighbours,
            origin=rows,
            whole=self,
        )

    def pooling(self, kernels: Sequence[Kernel]) -> "SamplingDesign":
        """Return the design for these kernels, with alike rows drawn as cells where that pays."""
        if self.groups or self.block_length:
            return self
        return replace(self, cells=find_cells(kernels))

    def layout(self, n_resamples: int, seed: int) -> Layout:
        """Return how the bootstrap draws these rows."""
        units = self.units
        draw = self.draw
        stand_ins = None
        if self.cells:
            first = self.cells.first_rows
            strata = self.strata.codes[first] if self.strata else 0 * first
            stand_ins, draw = arrange(self.cells, strata)
            units = Units(len(stand_ins))
        elif self.strata is not None:
            single = Cells(np.arange(self.n_rows), np.ones(self.n_rows, np.intp))
            rows, draw = arrange(single, self.strata.codes)
            units = Units(self.n_rows, np.argsort(rows))
        elif self.block_length is None and Rotated.suits(units.count, n_resamples):
            draw = Rotated(units.count, n_resamples, seed)
            places = draw.place if units.of_row is None else draw.place[units.of_row]
            units = Units(units.count, places)
        if self.groups is None:
            units = replace(units, n_drawn=self.n_rows)
        return Layout(draw, units, stand_ins)
