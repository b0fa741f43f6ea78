"""Copy rows out of whatever holds them, so that no model or function can write to the user's."""

from typing import Any

import numpy as np
from scipy import sparse

from skeval._typing import Data, Ints

_RECORD_TYPES = frozenset({dict, list})


def take_rows(data: Data, rows: Ints) -> Data:
    """Copy rows by position, keeping the container's type."""
    if data is None:
        return None
    if hasattr(data, "iloc"):
        # For every row in order, pandas would return a view.
        return data.copy() if np.array_equal(rows, np.arange(len(data))) else data.iloc[rows]
    if sparse.issparse(data):
        return data.tocsr()[rows]
    if type(data).__module__.startswith("pyarrow"):
        return data.take(rows)
    if hasattr(data, "shape"):
        return data[rows]
    if isinstance(data, list | tuple | range) or not hasattr(data, "__array__"):
        return _with_own_records([data[row] for row in rows.tolist()])
    return np.asarray(data)[rows]


def protected(X: Data) -> Data:
    """Return rows that others may overwrite, as a model with ``copy=False`` does."""
    if isinstance(X, np.memmap):
        # Too large to copy, perhaps; scikit-learn copies a read-only array only if it must.
        return np.broadcast_to(X, X.shape)
    if isinstance(X, np.ndarray):
        return X.copy(order="K")
    if isinstance(X, list):
        return _with_own_records(X)
    if sparse.issparse(X) or hasattr(X, "iloc"):
        return X.copy()
    return X.clone() if _is_polars(X) else X


def is_intact(copy: Data, X: Data) -> bool:
    """Whether what ``protected(X)`` returned still equals ``X``."""
    if isinstance(X, np.ndarray):
        return not copy.flags.writeable or bool(copy.tobytes() == X.tobytes())
    if sparse.issparse(X):
        return bool(copy.shape == X.shape and not (copy != X).nnz)
    if isinstance(X, list):
        pairs = zip(copy, X, strict=False)
        return len(copy) == len(X) and all(a is b or (_is_record(b) and a == b) for a, b in pairs)
    return copy is X or bool(copy.equals(X))


def _is_record(row: Any) -> bool:
    return type(row) in _RECORD_TYPES


def _with_own_records(rows: list[Any]) -> list[Any]:
    """Copy a list, and those of its rows that could be changed in place."""
    if _RECORD_TYPES.isdisjoint(map(type, rows)):
        return list(rows)
    return [row.copy() if _is_record(row) else row for row in rows]


def _is_polars(data: Data) -> bool:
    return type(data).__module__.startswith("polars") and hasattr(data, "equals")
