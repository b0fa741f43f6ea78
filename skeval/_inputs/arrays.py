"""One argument of a call, read from any container and checked once."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from numbers import Number, Real
from typing import Any

import numpy as np
from scipy import sparse

from skeval._inputs.containers import (
    EXACT_IN_FLOAT,
    column_names,
    dense,
    first_row,
    missing_in,
    read_array,
    refuse_missing,
    stretches,
)
from skeval._inputs.copies import take_rows
from skeval._inputs.encoding import Encoded, encode
from skeval._typing import Array, Bools, Data, Floats, Ints

_NUMBERS = (Real, Decimal, np.bool_)
_NUMERAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|[-+]?inf")


class InputArray:
    """A vector or a matrix with one row for each sample, and the name to blame in errors.

    Each reading (``labels``, ``numbers``, ...) is made on first use and kept, so that
    all the models and metrics of a call share it.
    """

    def __init__(self, data: Data, name: str) -> None:
        self.name = name
        self.given = data
        self._pandas = data if hasattr(data, "iloc") else None
        self.index = getattr(self._pandas, "index", None)
        self.headers = column_names(data)
        self._values = read_array(data, name)
        self.shape: tuple[int, ...] = self._values.shape
        self.is_matrix = len(self.shape) == 2
        self.is_sparse: bool = sparse.issparse(self._values)

    def __len__(self) -> int:
        return self.shape[0]

    @cached_property
    def array(self) -> Array:
        """The values as a dense array, with none missing."""
        return self.complete()

    def complete(self, fix: str = "") -> Array:
        """Return ``array``, with ``fix`` as the advice if a value is missing."""
        if "array" not in vars(self):
            values = dense(self._values)
            if (missing := missing_in(values)).any():
                refuse_missing(self.name, missing, fix)
            self.array = values
        return self.array

    @property
    def is_missing(self) -> Bools:
        return missing_in(dense(self._values))

    @cached_property
    def native(self) -> Data:
        """The values for a user's own function: NumPy, sparse, or pandas with its index."""
        if self.is_sparse:
            return self._values
        if self.array.dtype.kind == "O" and isinstance(self.array.flat[0], Number):
            values = np.array(self.array.tolist())
            return self.numbers if values.dtype.kind == "O" and self.is_continuous else values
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
        self._refuse_ragged()
        return encode(self.array, self.name)

    @cached_property
    def is_continuous(self) -> bool:
        """Whether any value is a number that is not whole."""
        if self.is_sparse or self.array.dtype.kind not in "fO":
            return False
        if self.array.dtype.kind == "O":
            return any(
                isinstance(value, Real | Decimal) and not float(value).is_integer()
                for value in self.array.flat
            )
        return not (np.isfinite(self.array) & (self.array == np.rint(self.array))).all()

    @property
    def is_text(self) -> bool:
        return self._values.dtype.kind in "OUT" and isinstance(self.array.flat[0], str)

    @cached_property
    def is_hashable(self) -> bool:
        """Whether each row can be a label, as the token lists of a user's metric cannot."""
        try:
            return self.is_matrix or bool(self.ids)
        except (TypeError, ValueError):
            return False

    @cached_property
    def labels(self) -> Encoded:
        self._refuse_continuous()
        if self.array.dtype.kind == "f" and np.abs(self.array).max() < EXACT_IN_FLOAT:
            return InputArray(self.array.astype(np.int64), self.name).ids
        return self.ids

    @cached_property
    def numbers(self) -> Floats:
        """The values as float64; infinities are allowed."""
        values = self.array
        if values.dtype.kind not in "biuf":
            self._refuse_ragged()
            self._refuse_other_than_numbers()
        return values.astype(np.float64, copy=False)

    @cached_property
    def scores(self) -> Floats:
        """Numbers in the same order as the values, even where float64 would tie those."""
        values, numbers = self.array, self.numbers
        is_exact = values.dtype.kind in "bf" and values.itemsize <= 8
        if is_exact or (values.dtype.kind in "iu" and np.abs(numbers).max() < EXACT_IN_FLOAT):
            return numbers
        distinct, ranks = np.unique(values, return_inverse=True)
        if len(distinct) == len(np.unique(numbers)):
            return numbers
        return np.where(np.isinf(numbers), numbers, ranks.reshape(self.shape))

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
        """A multilabel matrix as booleans, sparse if it was given so."""
        self._refuse_continuous()
        if self.is_sparse:
            matrix = sparse.csr_array(self._values, copy=True)
            matrix.sum_duplicates()
            matrix.eliminate_zeros()
            self._refuse_other_than_bits(matrix.data)
            return matrix.astype(bool)
        values = self.array if self.array.dtype.kind in "biuf" else self.numbers
        self._refuse_other_than_bits(values)
        return values.view(bool) if values.itemsize == 1 else values.astype(bool)

    def _refuse_other_than_bits(self, values: Array) -> None:
        is_whole = values.dtype.kind != "f" or not self.is_sparse
        ends = (values.min(initial=0), values.max(initial=0)) if is_whole else np.unique(values)
        for end in ends:
            if end not in (0, 1):
                raise ValueError(
                    f"{self.name} has {self.shape[1]} columns, so it must be a multilabel matrix "
                    f"of 0 and 1, but it holds {end:g}. Score each output on its own."
                )

    def at_own_precision(self, threshold: float) -> float:
        """Round a threshold as the values were, so that a float32 of 0.7 is at least 0.7."""
        dtype = self.array.dtype
        return float(dtype.type(threshold)) if dtype.kind == "f" else threshold

    def stretches(self) -> Iterator["InputArray"]:
        """Yield a table a few rows at a time, so that no reading of it is large."""
        parts = stretches(self.shape) if self.is_matrix else [slice(None)]
        if len(parts) == 1:
            yield self
            return
        values = sparse.csr_array(self._values) if self.is_sparse else self._values
        for part in parts:
            yield InputArray(dense(values[part]), f"{self.name}[{part.start}:{part.stop}]")

    def take(self, rows: Ints) -> "InputArray":
        is_list = isinstance(self.given, list | tuple) and len(self.given) == len(self)
        keeps_form = (is_list and self._values.dtype.kind == "O") or self._pandas is not None
        part = InputArray(take_rows(self.given if keeps_form else self._values, rows), self.name)
        part.headers = self.headers
        return part

    def with_values(self, values: Array) -> "InputArray":
        changed = InputArray(values, self.name)
        changed.headers = self.headers
        return changed

    def differs_from(self, other: "InputArray") -> Bools:
        """Mark the rows that differ from those of another column of the same shape."""
        if self.is_sparse and other.is_sparse:
            return np.asarray((self._values != other._values).sum(axis=1)).ravel() > 0
        if self.is_matrix and len(stretches(self.shape)) > 1:
            return np.concatenate(
                list(map(InputArray.differs_from, self.stretches(), other.stretches()))
            )
        if isinstance(self.array.flat[0], np.ndarray):
            return ~np.fromiter(map(np.array_equal, self.array, other.array), dtype=bool)
        differs: Bools = self.array != other.array
        return np.any(differs, axis=1) if self.is_matrix else differs

    def _refuse_ragged(self) -> None:
        first = self.array.flat[0]
        sizes = list(map(np.size, self.array)) if isinstance(first, list | np.ndarray) else []
        if len(set(sizes)) > 1:
            raise ValueError(
                f"The rows of {self.name} differ in length, first at position "
                f"{first_row(np.not_equal(sizes, sizes[0]))}, and this metric needs one value a "
                "row, or rows of one length. For ranked lists, use align_rankings; for lists of "
                "tags, a metric that reads them, such as seqeval's; for sets of labels, a 0/1 "
                "matrix."
            )

    def _refuse_other_than_numbers(self) -> None:
        cells = self.array.ravel().tolist()
        others = [i for i, cell in enumerate(cells) if not isinstance(cell, _NUMBERS)]
        if not others:
            return
        # One bad cell turns a whole column of a file into text, so look for that cell.
        at = next((i for i in others if not _NUMERAL.fullmatch(str(cells[i]).strip())), others[0])
        raise TypeError(
            f"{self.name} must hold numbers here, but holds {cells[at]!r} at position "
            f"{at // (len(cells) // len(self))}. For class labels, use a label metric such as F1; "
            "otherwise correct that value, and convert the rest to float."
        )

    def _refuse_continuous(self) -> None:
        if self.is_continuous:
            raise ValueError(
                f"{self.name} holds continuous values where class labels are needed. Threshold "
                "scores first, as in y_score >= 0.5, or use a metric that takes them: AUC "
                "('roc_auc') for scores, or 'neg_root_mean_squared_error' for regression."
            )


def as_input(data: Data, name: str) -> InputArray:
    return data if isinstance(data, InputArray) else InputArray(data, name)


def as_array(column: InputArray) -> Array:
    """Return an output for a user's function, without an index that pandas would align on."""
    return column.array if hasattr(column.native, "iloc") else column.native
