"""Read ``by`` into the rows of each slice."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from skeval._inputs.arrays import InputArray
from skeval._inputs.classes import check_spelling
from skeval._inputs.containers import category_order, column_names
from skeval._inputs.eval_set import (
    EvalSet,
    check_lengths,
    check_order,
    indexes_of,
    n_rows,
    named_column,
)
from skeval._typing import Data, Ints, Label

MAX_SLICES = 1000
MISSING = "missing"


class Slice(NamedTuple):
    # The value or, from a table, its column and the value.
    label: Label
    rows: Ints
    column: Any = None


def read_slices(by: Data, eval_set: EvalSet) -> list[Slice]:
    if by is None:
        return []
    columns = {
        key: InputArray(values, "by" if key is None else f"by[{key!r}]")
        for key, values in _columns(by, eval_set.X).items()
    }
    check_lengths([eval_set.truth, *columns.values()])
    check_order({**eval_set.indexes, **indexes_of(columns.values())})
    slices = []
    for key, column in columns.items():
        slices += _of_column(key, column)
        if len(slices) > MAX_SLICES:
            raise ValueError(
                f"With {column.name}, there are {len(slices):,} slices, and the limit is "
                f"{MAX_SLICES:,}. Ids belong in groups=. To cut amounts and dates into a few "
                "slices, pass by=make_slices(X)."
            )
    return slices


def _of_column(key: Any, column: InputArray) -> list[Slice]:
    is_missing = column.is_missing.reshape(len(column), -1).any(axis=1)
    present = np.flatnonzero(~is_missing)
    rows_of: dict[Label, Ints] = {}
    if present.size:
        ids = (column.take(present) if is_missing.any() else column).ids
        members = np.split(present[np.argsort(ids.codes, kind="stable")], ids.counts.cumsum()[:-1])
        by_value = dict(zip(ids.classes, members, strict=True))
        rows_of = {value: by_value[value] for value in _in_order(ids.classes, column.given)}
    if is_missing.any():
        rows_of[MISSING] = np.union1d(rows_of.get(MISSING, present[:0]), np.flatnonzero(is_missing))
    # The labels of make_slices name their column already.
    if all(str(value).startswith(f"{key}: ") for value in rows_of):
        return [Slice(str(value), rows, key) for value, rows in rows_of.items()]
    check_spelling(column.name, [value for value in rows_of if isinstance(value, str)])
    return [
        Slice(_storable(value) if key is None else (_storable(key), _storable(value)), rows, key)
        for value, rows in rows_of.items()
    ]


def _in_order(values: Sequence[Label], column: Data) -> list[Label]:
    """Return the values as an ordered categorical has them, or else sorted."""
    place = {category: i for i, category in enumerate(category_order(column) or ())}
    return sorted(values, key=lambda value: place.get(value, 0))


def _are_column_names(by: Data, X: Data) -> bool:
    if not isinstance(by, list | tuple) or not by or not column_names(X):
        return False
    return (
        len(by) != n_rows(X)
        and all(isinstance(each, str) for each in by)
        and len(set(by)) == len(by)
    )


def _columns(by: Data, X: Data) -> dict[Any, Data]:
    if isinstance(by, str):
        return {None: named_column(X, by, "by")}
    if _are_column_names(by, X):
        return {name: named_column(X, name, "by") for name in by}
    if names := list(by) if isinstance(by, Mapping) else column_names(by):
        return {name: by[name] for name in names}
    if isinstance(by, list) and by and hasattr(by[0], "__array__") and np.ndim(by[0]):
        raise TypeError("by is a list of columns. Pass them as a DataFrame, or a dict by name.")
    return {None: by}


def _storable(label: Label) -> Label:
    """Dates and bins become text, so that a stored result has the same labels."""
    is_number = isinstance(label, int) or (isinstance(label, float) and math.isfinite(label))
    return label if is_number else str(label)
