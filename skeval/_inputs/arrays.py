"""One argument of a call, read from any container and checked once."""

from collections.abc import Mapping
from functools import cached_property
from numbers import Number
from typing import Any, NoReturn

import numpy as np
from scipy import sparse

from skeval._inputs.encoding import Encoded, encode
from skeval._typing import Array, Bools, Data, Floats, Label

_EXACT_IN_FLOAT = 2**53


class InputArray:
    """A vector or a matrix with one row for each sample, and the name to blame in errors.

    Each reading (``labels``, ``numbers``, ...) is made on first use and kept, so that
    all the models and metrics of a call share it.
    """

    def __init__(self, data: Data, name: str) -> None:
        self.name = name
        self._pandas = data if hasattr(data, "iloc") else None
        self.index = getattr(self._pandas, "index", None)
        self.headers = column_names(data)
        self._values = _read(data, name)
        self.shape: tuple[int, ...] = self._values.shape
        self.is_matrix = len(self.shape) == 2

    def __len__(self) -> int:
        return self.shape[0]

    @cached_property
    def array(self) -> Array:
        """The values as a dense array, with none missing."""
        values: Array = self._values.toarray() if sparse.issparse(self._values) else self._values
        missing = _missing(values)
        if missing is not None and missing.any():
            _refuse_missing(self.name, missing)
        return values

    @cached_property
    def native(self) -> Data:
        """The values for a user's own function: NumPy, sparse, or pandas with its index."""
        if sparse.issparse(self._values):
            return self._values
        if self.array.dtype.kind == "O" and isinstance(self.array.flat[0], Number):
            return np.array(self.array.tolist())
        if self._pandas is not None and self._pandas.shape == self.shape:
            return self._pandas
        return self.array

    @cached_property
    def ids(self) -> Encoded:
        if self.is_matrix:
            raise ValueError(
                f"{self.name} must have one value for each row; got shape {self.shape}. "
                "Pass a single column."
            )
        return encode(self.array, self.name)

    @cached_property
    def is_continuous(self) -> bool:
        """Whether any value is a number that is not whole."""
        if sparse.issparse(self._values) or self.array.dtype.kind not in "fO":
            return False
        if self.array.dtype.kind == "O":
            return any(
                isinstance(value, float | np.floating) and not float(value).is_integer()
                for value in self.array.flat
            )
        return not (np.isfinite(self.array) & (self.array == np.rint(self.array))).all()

    @cached_property
    def is_hashable(self) -> bool:
        """Whether each row can be a label, as the token lists of a user's metric cannot."""
        try:
            return self.is_matrix or bool(self.ids)
        except TypeError:
            return False

    @cached_property
    def labels(self) -> Encoded:
        self._refuse_continuous()
        if self.array.dtype.kind == "f" and np.abs(self.array).max() < _EXACT_IN_FLOAT:
            return InputArray(self.array.astype(np.int64), self.name).ids
        return self.ids

    @cached_property
    def numbers(self) -> Floats:
        """The values as float64; infinities are allowed."""
        values = self.array
        if values.dtype.kind not in "biuf":
            for value in values.flat:
                if not isinstance(value, Number | np.bool_) or isinstance(value, complex):
                    shown = value.item() if isinstance(value, np.generic) else value
                    raise TypeError(
                        f"{self.name} must hold numbers here, but holds {shown!r}. For class "
                        "labels, use a label metric such as F1; otherwise convert to float."
                    )
        return values.astype(np.float64, copy=False)

    @cached_property
    def finite(self) -> Floats:
        infinite = np.isinf(self.numbers)
        if infinite.any():
            raise ValueError(
                f"{self.name} is infinite at position {first_row(infinite)}, and must be finite "
                "here. Correct or remove that row."
            )
        return self.numbers

    @cached_property
    def indicator(self) -> Any:
        """A multilabel matrix as a sparse array of ones."""
        self._refuse_continuous()
        source = self._values if sparse.issparse(self._values) else self.numbers
        matrix = sparse.csr_array(source, dtype=np.float64, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        other = matrix.data[matrix.data != 1]
        if other.size:
            raise ValueError(
                f"{self.name} has {self.shape[1]} columns, so it must be a multilabel matrix of "
                f"0 and 1, but it holds {other[0]:g}. Score each output on its own."
            )
        return matrix

    def in_column_order(self, classes: tuple[Label, ...]) -> tuple[Label, ...]:
        """Return classes in the order of a frame's columns, if those are named after them."""
        by_text = {str(label): label for label in classes}
        headers = [str(header) for header in self.headers]
        return tuple(map(by_text.get, headers)) if sorted(headers) == sorted(by_text) else classes

    def differs_from(self, other: "InputArray") -> Bools:
        """Mark the rows that differ from those of another column of the same shape."""
        if sparse.issparse(self._values) and sparse.issparse(other._values):
            return np.asarray((self._values != other._values).sum(axis=1)).ravel() > 0
        differs: Bools = self.array != other.array
        return np.any(differs, axis=1) if self.is_matrix else differs

    def _refuse_continuous(self) -> None:
        if self.is_continuous:
            raise ValueError(
                f"{self.name} holds continuous values where class labels are needed. Threshold "
                "scores first, as in y_score >= 0.5, or use a metric that takes them: AUC "
                "('roc_auc') for scores, or 'neg_root_mean_squared_error' for regression."
            )


def as_input(data: Data, name: str) -> InputArray:
    return data if isinstance(data, InputArray) else InputArray(data, name)


def column_names(data: Data) -> list[Any]:
    """Return the headers of a pandas, polars or Arrow table; anything else has none."""
    return list(getattr(data, "column_names", None) or getattr(data, "columns", ()))


def first_row(mask: Bools) -> int:
    return int(np.argwhere(mask)[0, 0])


def _read(data: Data, name: str) -> Any:
    if type(data) is np.ndarray:
        values: Any = data
    elif sparse.issparse(data):
        values = data if len(data.shape) == 2 and data.shape[1] > 1 else data.toarray()
    elif isinstance(data, np.ma.MaskedArray) and np.ma.getmaskarray(data).any():
        _refuse_missing(name, np.atleast_1d(np.ma.getmaskarray(data)))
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


def _read_sequence(data: Data, name: str) -> Array:
    try:
        values = np.asarray(None if isinstance(data, Mapping) else data)
    except ValueError:
        raise ValueError(
            f"The rows of {name} differ in length. Pass one value for each row, or rows of one "
            "length; for queries of different lengths, pass flat arrays and groups."
        ) from None
    # NumPy would turn [1, "1"] into equal strings, NaN into "nan", and huge integers into floats.
    lossy = values.dtype.kind in "US" or (
        values.dtype.kind == "f" and (np.abs(values[np.isfinite(values)]) >= _EXACT_IN_FLOAT).any()
    )
    return np.asarray(data, dtype=object) if lossy else values


def _missing(values: Array) -> Bools | None:
    if values.dtype.kind in "fcmM":
        return np.isnan(values)
    if values.dtype.kind not in "OT":
        return None
    flat = values.ravel().tolist()
    if set(map(type, flat)) <= {str, int, bool}:
        return None
    return np.fromiter(map(_is_missing, flat), dtype=bool).reshape(values.shape)


def _is_missing(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return False
    # pandas' NA compares to NA, NaN and NaT compare unequal to themselves.
    same: object = value == value
    return value is None or not (same is True or same is np.True_)


def _refuse_missing(name: str, missing: Bools) -> NoReturn:
    raise ValueError(
        f"{name} has a missing value (NaN, None or NA) at position {first_row(missing)}, and "
        f"{int(missing.sum()):,} in all. Fill those rows, or drop them from every input."
    )
