"""Read ``by`` into the rows of each slice."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from skeval._inputs.arrays import InputArray
from skeval._inputs.classes import check_spelling
from skeval._inputs.containers import category_order, column_names
from skeval._inputs.eval_set import EvalSet, check_lengths, check_order, indexes_of, n_rows
from skeval._inputs.options import did_you_mean, listed
from skeval._typing import Data, Ints, Label

MAX_SLICES = 1000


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
    if (count := sum(len(each.ids.classes) for each in columns.values())) > MAX_SLICES:
        widest = max(columns.values(), key=lambda each: len(each.ids.classes))
        raise ValueError(
            f"by gives {count:,} slices, and the limit is {MAX_SLICES:,}. Is {widest.name} a "
            "column of ids? Those belong in groups=. Cut amounts into a few bins first."
        )
    check_order({**eval_set.indexes, **indexes_of(columns.values())})
    slices = []
    for key, column in columns.items():
        ids = column.ids
        check_spelling(column.name, ids.classes)
        members = np.split(np.argsort(ids.codes, kind="stable"), ids.counts.cumsum()[:-1])
        rows_of = dict(zip(ids.classes, members, strict=True))
        for value in _in_order(ids.classes, column.given):
            label = _storable(value) if key is None else (_storable(key), _storable(value))
            slices.append(Slice(label, rows_of[value], key))
    return slices


def _in_order(values: Sequence[Label], column: Data) -> list[Label]:
    """Return the values as an ordered categorical has them, or else sorted."""
    place = {category: i for i, category in enumerate(category_order(column) or ())}
    return sorted(values, key=lambda value: place.get(value, 0))


def _column_of(X: Data, name: str) -> Data:
    columns = column_names(X)
    if not columns:
        raise TypeError(
            f"by={name!r} names a column, but there is no DataFrame X to take it from. Pass each "
            f"row's slice in its place, such as frame[{name!r}]."
        )
    if name not in columns:
        raise ValueError(
            f"by={name!r} is not a column of X, which has {listed(columns)}."
            + did_you_mean(name, columns)
        )
    return X[name]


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
        return {None: _column_of(X, by)}
    if _are_column_names(by, X):
        return {name: _column_of(X, name) for name in by}
    if names := list(by) if isinstance(by, Mapping) else column_names(by):
        return {name: by[name] for name in names}
    if isinstance(by, list) and by and hasattr(by[0], "__array__") and np.ndim(by[0]):
        raise TypeError("by is a list of columns. Pass them as a DataFrame, or a dict by name.")
    return {None: by}


def _storable(label: Label) -> Label:
    """Dates and bins become text, so that a stored result has the same labels."""
    is_plain = isinstance(label, str | int) or (isinstance(label, float) and math.isfinite(label))
    return label if is_plain else str(label)
