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


def multiplier(matrix: Any) -> Callable[[Array], Floats]:
    """Return ``counts -> matrix @ counts``.

    No BLAS is involved, whose rounding would change with the threads a worker is given.
    The product is bound by memory traffic, so plain counting runs in int16, three times
    as fast as in float64. Long rows are cut into runs that cannot overflow.
    """
    if matrix.shape[1] < _MIN_NARROW_UNITS or not (matrix.data == 1).all():
        return lambda counts: matrix @ counts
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
    n_bins = len(lengths)

    def multiply(counts: Array) -> Floats:
        # Wider counts widen the product with them.
        totals: Floats = (narrow @ counts).astype(np.float64)
        if long.size:
            totals[long] = np.add.reduceat(totals[n_bins:], first_run, axis=0)
        return totals[:n_bins]

    return multiply


def running_total(values: Floats) -> Floats:
    """Sum cumulatively down the rows."""
    n_runs, width = len(values) // _RUN, values.shape[1]
    if n_runs < 8 or width % 2 or not values.flags.c_contiguous:
        return values.cumsum(axis=0)
    # NumPy accumulates one element at a time, column after column, and keeps the GIL unless the
    # columns are many. So cut them into short runs, and let a complex element carry two.
    totals, whole = np.empty_like(values), n_runs * _RUN
    given, runs = (each[:whole].reshape(n_runs, _RUN, width) for each in (values, totals))
    np.cumsum(given.view(np.complex128), axis=1, out=runs.view(np.complex128))
    runs[1:] += np.cumsum(runs[:-1, -1], axis=0)[:, None]
    totals[whole:] = totals[whole - 1] + values[whole:].cumsum(axis=0)
    return totals


def column_dot(left: Floats, right: Floats) -> Floats:
    return np.einsum("ij,ij->j", left, right)  # type: ignore[no-any-return]


def starts(ordered: Any) -> Bools:
    """Mark the first of each run of equal values."""
    marks = np.ones(len(ordered), dtype=bool)
    np.not_equal(ordered[1:], ordered[:-1], out=marks[1:])
    return marks


def differentiate(function: Callable[[Floats], Floats], at: Floats, sizes: Floats) -> Floats:
    """Return the gradient, by central differences, of a function of a batch of columns.

    Steps are relative to ``sizes``. Where one is 0 no row contributes, and the slope is left 0.
    """
    steps = np.diag(STEP * sizes)
    above, below = np.split(function(at[:, None] + np.hstack([steps, -steps])), 2)
    return divide(above - below, 2 * STEP * sizes, 0.0)
