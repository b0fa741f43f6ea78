"""Collapse rows that every metric sees alike into cells."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skeval._inputs.encoding import Encoded
from skeval._kernels.base import Kernel
from skeval._typing import Ints

# A multinomial draw costs about as much for one cell as a row draw does for this many rows.
_ROWS_PER_CELL = 12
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
    if len(occupied) > max(_ALWAYS_CHEAP, n_rows // _ROWS_PER_CELL):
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
