"""The hot loops, and the small array helpers that kernels share."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from skeval._typing import Array, Bools, Floats, Ints

# Counts of dtype int16 never exceed this, so that a sum of _NARROW_RUN of them fits in int16 too.
MAX_NARROW_COUNT = 63
_NARROW_RUN = np.iinfo(np.int16).max // MAX_NARROW_COUNT
_MIN_NARROW_UNITS = 2048
_RUN = 128
_STRETCH = 4096
# For each type of value, what holds its running total and what holds two. Counts are not negative.
_IN_PAIRS: dict[str, tuple[Any, Any]] = {
    "int16": (np.int32, np.int64),
    "int32": (np.int32, np.int64),
    "float64": (np.float64, np.complex128),
}
# The relative step at which rounding and curvature spoil a central difference about equally.
STEP = 1e-5


def sum_by(bins: Ints, values: Array | None, size: int = 0) -> Floats:
    return np.bincount(bins, values, size).astype(np.float64, copy=False)


def divide(top: Any, bottom: Any, otherwise: float = np.nan) -> Floats:
    """Divide, giving ``otherwise`` where ``bottom`` is zero."""
    out = np.full(np.broadcast(top, bottom).shape, otherwise, dtype=np.float64)
    np.divide(top, bottom, out=out, where=bottom != 0)
    return out


def twice(values: Any) -> Any:
    return None if values is None else np.concatenate([values, values])


def multiplier(matrix: Any) -> Callable[[Array], Array]:
    """Return ``counts -> matrix @ counts``, as integers where that is faster.

    No BLAS is involved, whose rounding would change with the threads a worker is given.
    """
    n_bins, n_units = matrix.shape
    if 0 < matrix.nnz < n_units / 4:
        # The products below pass over every unit, which each of many slices cannot afford.
        used = np.unique(matrix.indices)
        of_used = multiplier(matrix[:, used])
        return lambda counts: of_used(counts.take(used, axis=0))
    if n_units < _MIN_NARROW_UNITS:
        return lambda counts: matrix @ counts
    if (matrix.data == 1).all():
        return _counter(matrix)
    matrix = matrix.tocsc()
    if n_bins > _RUN:
        return lambda counts: matrix @ counts
    # The product first widens the counts to floats, which stay in cache only a stretch at a time.
    stretches = [slice(at, at + _STRETCH) for at in range(0, n_units, _STRETCH)]
    parts = [(matrix[:, each].tocsr(), each) for each in stretches]
    parts = [(part, each) for part, each in parts if part.nnz] or parts[:1]
    return lambda counts: np.sum([part @ counts[each] for part, each in parts], axis=0)


def _counter(matrix: Any) -> Callable[[Array], Array]:
    """Multiply by a matrix of ones in int16, three times as fast as in float64.

    Long rows are cut into runs that cannot overflow. Wider counts widen the product with them.
    """
    lengths = np.diff(matrix.indptr)
    long = np.flatnonzero(lengths > _NARROW_RUN)
    in_long = np.repeat(lengths > _NARROW_RUN, lengths)
    n_runs = -(-lengths[long] // _NARROW_RUN)
    first_run = np.cumsum(n_runs) - n_runs
    runs = np.full(n_runs.sum(), _NARROW_RUN)
    runs[first_run] = lengths[long] - (n_runs - 1) * _NARROW_RUN
    lengths[long] = 0
    narrow = sparse.csr_array(
        (
            np.ones(matrix.nnz, dtype=np.int16),
            np.concatenate([matrix.indices[~in_long], matrix.indices[in_long]]),
            np.concatenate([[0], lengths, runs]).cumsum(dtype=matrix.indptr.dtype),
        ),
        shape=(len(lengths) + len(runs), matrix.shape[1]),
    )
    # Rows differ in length, which a processor cannot foresee. Nearly every column has one entry.
    narrow = narrow.tocsc()
    n_bins = len(lengths)

    def multiply(counts: Array) -> Array:
        totals: Array = narrow @ counts
        if long.size:
            totals = totals.astype(np.promote_types(totals.dtype, np.int32), copy=False)
            totals[long] = np.add.reduceat(totals[n_bins:], first_run, axis=0)
        return totals[:n_bins]

    return multiply


def running_total(values: Array) -> Floats:
    """Sum cumulatively down the rows."""
    n_runs, width = len(values) // _RUN, values.shape[1]
    if n_runs < 8 or width % 2 or not values.flags.c_contiguous:
        return values.cumsum(axis=0, dtype=np.float64)
    # NumPy accumulates one element at a time, column after column, and keeps the GIL unless the
    # columns are many. So cut them into short runs, and let each element carry two.
    single, double = _IN_PAIRS.get(values.dtype.name, _IN_PAIRS["float64"])
    totals, whole = values.astype(single), n_runs * _RUN
    runs = totals[:whole].reshape(n_runs, _RUN, width)
    np.cumsum(runs.view(double), axis=1, out=runs.view(double))
    runs[1:] += np.cumsum(runs[:-1, -1], axis=0, dtype=single)[:, None]
    totals[whole:] = totals[whole - 1] + values[whole:].cumsum(axis=0)
    return totals.astype(np.float64, copy=False)


def as_rows(values: Array) -> Array:
    """View each row as one element. NumPy copies those several times as fast as short rows."""
    return values.view(f"V{values.shape[-1] * values.itemsize}")[..., 0]


def dealt(values: Array, n_lots: int) -> Array:
    """Deal the rows into lots in turn, as cards are dealt. Rows of zeros fill the last round."""
    n_rounds, n_left = divmod(len(values), n_lots)
    lots = np.zeros((n_lots, n_rounds + 1, values.shape[1]), dtype=values.dtype)
    rows = as_rows(np.ascontiguousarray(values))
    as_rows(lots)[:, :n_rounds] = rows[: n_rounds * n_lots].reshape(n_rounds, n_lots).T
    lots[:n_left, n_rounds] = values[n_rounds * n_lots :]
    return lots


def before_each_round(lots: Array) -> tuple[Floats, Floats]:
    """Return the total of the rows that were dealt before each round, and the total of all."""
    by_round = lots.sum(axis=0, dtype=np.promote_types(lots.dtype, np.int32))
    before = np.zeros((len(by_round) + 1, by_round.shape[1]))
    before[1:] = running_total(by_round)
    return before[:-1], before[-1]


def column_dot(left: Floats, right: Floats) -> Floats:
    return np.einsum("ij,ij->j", left, right)  # type: ignore[no-any-return]


def starts(ordered: Any) -> Bools:
    """Mark the first of each run of equal values."""
    marks = np.ones(len(ordered), dtype=bool)
    np.not_equal(ordered[1:], ordered[:-1], out=marks[1:])
    return marks


def differentiate(
    function: Callable[[Floats], Floats], at: Floats, sizes: Floats, step: float
) -> Floats:
    """Return the gradient, by central differences, of a function of a batch of columns.

    Steps are relative to ``sizes``. Where one is 0 no row contributes, and the slope is left 0.
    """
    steps = np.diag(step * sizes)
    above, below = np.split(function(at[:, None] + np.hstack([steps, -steps])), 2)
    return divide(above - below, 2 * step * sizes, 0.0)
