"""Turn labels or ids of any type into small integer codes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Number
from typing import Any

import numpy as np

from skeval._inputs.options import listed
from skeval._typing import Array, Bools, Floats, Ints, Label

_GLANCE = 4096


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
