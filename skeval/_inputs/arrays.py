"""One argument of a call, read from any container, checked once, and encoded as small integers."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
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
    take_rows,
)
from skeval._inputs.options import listed
from skeval._typing import Array, Bools, Data, Floats, Ints, Label

_GLANCE = 4096
_NUMBERS = (Real, Decimal, np.bool_)
_NUMERAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|[-+]?inf")


@dataclass(frozen=True, eq=False)
class Encoded:
    """Row ``i`` holds ``classes[codes[i]]``. Classes are sorted, plain Python values."""

    codes: Ints
    classes: tuple[Label, ...]

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.classes))

    def equals(self, label: Label) -> Bools:
        if label not in self.classes:
            return np.zeros(len(self.codes), dtype=bool)
        return np.equal(self.codes, self.classes.index(label))

    def codes_in(self, classes: Sequence[Label]) -> Ints:
        """Return each row's position in ``classes``, or -1 where it has none."""
        if tuple(classes[: len(self.classes)]) == self.classes:
            return self.codes
        return positions(self.classes, classes).take(self.codes)

    def take(self, rows: Ints) -> "Encoded":
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return Encoded(codes, tuple(self.classes[code] for code in used))


def positions(labels: Sequence[Label], classes: Sequence[Label]) -> Ints:
    """Return where each label stands in ``classes``, or -1 where it does not."""
    index = {label: position for position, label in enumerate(classes)}
    return np.array([index.get(label, -1) for label in labels], dtype=np.intp)


def kind_of(label: Label) -> str:
    """Name a label's type, with one name for all the types that can equal each other."""
    if isinstance(label, Number | np.bool_):
        return "numbers"
    return "strings" if isinstance(label, str) else type(label).__name__


def plain(label: Label) -> Label:
    if isinstance(label, np.generic):
        label = label.item()
    return int(label) if isinstance(label, float) and label.is_integer() else label


def encode(values: Array, name: str) -> Encoded:
    """Encode a 1-D array that has no missing values."""
    if values.dtype.kind == "b":
        encoded = _encode_integers(values.astype(np.intp))
        return Encoded(encoded.codes, tuple(map(bool, encoded.classes)))
    if values.dtype.kind in "iu":
        return _encode_integers(values)
    if values.dtype.kind in "fmM":
        return _encode_by_sorting(values)
    return _encode_objects(values.tolist(), name)


def _encode_integers(values: Array) -> Encoded:
    low, high = int(values.min()), int(values.max())
    span = high - low + 1
    if span > len(values) + _GLANCE or high >= 2**63:
        return _encode_by_sorting(values)
    codes = values.astype(np.intp, copy=False)
    if low:
        codes = codes - low
    # The first rows nearly always show that the range has no gaps, which saves a full pass.
    for rows in (codes[:_GLANCE], codes):
        seen = np.bincount(rows, minlength=span) > 0
        if seen.all():
            return Encoded(codes, tuple(range(low, high + 1)))
    return Encoded((np.cumsum(seen) - 1).take(codes), tuple((np.flatnonzero(seen) + low).tolist()))


def _encode_by_sorting(values: Array) -> Encoded:
    classes = np.unique(values)
    return Encoded(np.searchsorted(classes, values), tuple(map(plain, _as_objects(classes))))


def _as_objects(values: Array) -> list[Any]:
    if values.dtype.kind not in "mM" or np.datetime_data(values.dtype)[0] != "ns":
        return list(values.tolist())
    # NumPy gives times in nanoseconds as integers, since Python's stop at microseconds.
    coarser = values.astype(f"{values.dtype.kind}8[us]")
    return list(coarser.tolist() if (coarser == values).all() else map(str, values))


def _encode_objects(values: list[Any], name: str) -> Encoded:
    try:
        distinct = dict.fromkeys(values)
    except TypeError as error:
        raise TypeError(
            f"{name} must hold one label in each row ({error}). For several labels in a row, "
            "pass a 0/1 matrix, as sklearn.preprocessing.MultiLabelBinarizer makes."
        ) from None
    examples = {kind_of(label): label for label in distinct}
    try:
        classes = sorted(distinct)
    except TypeError:
        raise TypeError(
            f"{name} holds values that cannot be ordered together, such as "
            f"{listed(examples.values())}. Convert them all to numbers or all to strings."
        ) from None
    index = {label: code for code, label in enumerate(classes)}
    codes = np.fromiter(map(index.__getitem__, values), dtype=np.intp, count=len(values))
    return Encoded(codes, tuple(map(plain, classes)))


def equal_bins(values: Array, weight: Floats | None, n_bins: int) -> Ints:
    """Number bins of equal weight from 0. Equal values share a bin, so there may be fewer."""
    _, value_of_row = np.unique(values, return_inverse=True)
    mass = np.bincount(value_of_row, weight)
    middle = (np.cumsum(mass) - mass / 2) / mass.sum()
    quantile = np.minimum((n_bins * middle).astype(np.intp), n_bins - 1)
    # A row with no weight joins the next bin that has some.
    used = np.unique(quantile[mass > 0])
    bin_of_value: Ints = np.minimum(np.searchsorted(used, quantile), len(used) - 1)
    return bin_of_value[value_of_row]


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
