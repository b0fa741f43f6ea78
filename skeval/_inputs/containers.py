"""Read and copy whatever holds the user's data, so that nothing can write to it."""

from collections.abc import Mapping
from itertools import chain
from typing import Any, NoReturn

import narwhals.stable.v1 as nw
import numpy as np
from scipy import sparse

from skeval._typing import Array, Bools, Data, Ints

EXACT_IN_FLOAT = 2**53
_STRETCH_CELLS = 2**18
_RECORD_TYPES = frozenset({dict, list})


def column_names(data: Data) -> list[Any]:
    """Return the headers of a pandas, polars or Arrow table; anything else has none."""
    # A Series would answer with its entry of that name.
    if len(getattr(data, "shape", ())) != 2:
        return []
    return list(getattr(data, "column_names", None) or getattr(data, "columns", ()))


def read_columns(table: Data) -> dict[Any, list[Any]]:
    """Return the columns of a table or of a list of records by name; anything else has none."""
    if column_names(table):
        return dict(nw.from_native(table, eager_only=True).to_dict(as_series=False))
    if fields := getattr(getattr(table, "dtype", None), "names", None):
        return {name: table[name].tolist() for name in fields}
    if not isinstance(table, list | tuple) or not table:
        return {}
    records = [row._asdict() if hasattr(row, "_asdict") else row for row in table]
    if not all(isinstance(row, Mapping) and row.keys() == records[0].keys() for row in records):
        return {}
    return {name: [row[name] for row in records] for name in records[0]}


def first_row(mask: Bools) -> int:
    return int(np.argwhere(mask)[0, 0])


def read_array(data: Data, name: str) -> Any:
    if type(data) is np.ndarray:
        values: Any = data
    elif sparse.issparse(data):
        values = data if len(data.shape) == 2 and data.shape[1] > 1 else data.toarray()
        values = sparse.csr_array(values) if isinstance(values, dict) else values
    elif isinstance(data, np.ma.MaskedArray) and np.ma.getmaskarray(data).any():
        refuse_missing(name, np.atleast_1d(np.ma.getmaskarray(data)))
    elif str(getattr(data, "dtype", "")) == "String":
        # polars would give every row the room of its longest.
        values = data.to_numpy()
    elif type(data).__module__.startswith("pyarrow"):
        values = _read_arrow(data)
    elif hasattr(data, "__array__"):
        values = np.asarray(data)
    else:
        values = _read_sequence(data, name)
    if len(values.shape) not in (1, 2):
        got = type(data).__name__ if not values.shape else f"shape {values.shape}"
        raise (ValueError if values.shape else TypeError)(
            f"{name} must be a list, an array or a Series with one entry for each row; got {got}."
        )
    if 0 in values.shape:
        raise ValueError(f"{name} is empty, with shape {values.shape}. Pass at least one row.")
    return values[:, 0] if values.shape[1:] == (1,) else values


def _read_arrow(data: Data) -> Array:
    """Decode dictionaries first, since Arrow would turn their nulls into one of the labels."""
    if hasattr(data, "columns"):
        return np.column_stack([_read_arrow(column) for column in data.columns])
    if hasattr(getattr(data, "type", None), "index_type"):
        data = data.cast(data.type.value_type)
    return np.asarray(data)


def category_order(data: Data) -> list[Any] | None:
    """Return the categories of a pandas, polars or Arrow column, if they have an order."""
    dtype = getattr(data, "dtype", None)
    if getattr(dtype, "ordered", False) or type(dtype).__name__ == "Enum":
        return list(getattr(dtype, "categories", ()))
    if getattr(getattr(data, "type", None), "ordered", False):
        chunks = getattr(data, "chunks", [data])
        return list(chunks[0].dictionary.to_pylist())
    return None


def _read_sequence(data: Data, name: str) -> Array:
    if _is_list_of_tables(data):
        # A multilabel predict_proba. A label that was constant has one column, and no chance.
        return np.column_stack([table[:, 1:].sum(axis=1) for table in data])
    try:
        dtype = object if _holds_text(data) else None
        values = np.asarray(None if isinstance(data, Mapping) else data, dtype)
    except ValueError:
        # Rows of different lengths, such as lists of tags, which only a user's function can read.
        return np.fromiter(data, dtype=object, count=len(data))
    # NumPy would turn [1, "1"] into equal strings, NaN into "nan", and huge integers into floats.
    lossy = values.dtype.kind in "US" or (
        values.dtype.kind == "f" and (np.abs(values[np.isfinite(values)]) >= EXACT_IN_FLOAT).any()
    )
    return np.asarray(data, dtype=object) if lossy else values


def _holds_text(data: Data) -> bool:
    """Whether NumPy would make text of a list, and give every entry the room of the longest."""
    kinds = set(map(type, data)) if isinstance(data, list | tuple) else set()
    if kinds and kinds <= {list, tuple}:
        kinds = set(map(type, chain.from_iterable(data)))
    return any(issubclass(kind, str | bytes) for kind in kinds)


def _is_list_of_tables(data: Data) -> bool:
    return (
        isinstance(data, list | tuple)
        and all(isinstance(table, np.ndarray) and table.shape[1:] in ((1,), (2,)) for table in data)
        and len({len(table) for table in data}) == 1
    )


def missing_in(values: Array) -> Bools:
    if values.dtype.kind in "fcmM":
        return np.isnan(values)
    flat = values.ravel().tolist() if values.dtype.kind in "OT" else []
    if all(issubclass(kind, str | int) for kind in set(map(type, flat))):
        return np.zeros(values.shape, dtype=bool)
    return np.fromiter(map(_is_missing, flat), dtype=bool).reshape(values.shape)


def _is_missing(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return False
    # pandas' NA compares to NA, NaN and NaT compare unequal to themselves.
    same: object = value == value
    return value is None or not (same is True or same is np.True_)


def refuse_missing(name: str, missing: Bools, fix: str = "") -> NoReturn:
    raise ValueError(
        f"{name} has a missing value (NaN, None or NA) at position {first_row(missing)}, and "
        f"{int(missing.sum()):,} in all. "
        + (fix or "Fill those rows, or drop them from every input.")
    )


def dense(matrix: Any) -> Array:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix)


def stretches(shape: tuple[int, ...]) -> list[slice]:
    """Cut a table's rows into runs that are small enough to copy freely."""
    step = max(_STRETCH_CELLS // shape[1], 1)
    return [slice(at, min(at + step, shape[0])) for at in range(0, shape[0], step)]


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
