"""Read ``by`` into the rows of each slice."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from skeval._inputs.arrays import InputArray
from skeval._inputs.classes import spelling_notes
from skeval._inputs.containers import column_names
from skeval._inputs.eval_set import EvalSet, check_lengths, indexes_of, order_notes
from skeval._notes import Notes
from skeval._typing import Data, Ints, Label

MAX_SLICES = 1000


class Slice(NamedTuple):
    # The value or, from a table, its column and the value.
    label: Label
    rows: Ints
    column: Any = None


def read_slices(by: Data, eval_set: EvalSet) -> tuple[list[Slice], Notes]:
    if by is None:
        return [], []
    columns = {
        key: InputArray(values, "by" if key is None else f"by[{key!r}]")
        for key, values in _columns(by).items()
    }
    check_lengths([eval_set.truth, *columns.values()])
    if (count := sum(len(each.ids.classes) for each in columns.values())) > MAX_SLICES:
        widest = max(columns.values(), key=lambda each: len(each.ids.classes))
        raise ValueError(
            f"by gives {count:,} slices, and the limit is {MAX_SLICES:,}. Is {widest.name} a "
            "column of ids? Those belong in groups=. Cut amounts into a few bins first."
        )
    slices, notes = [], order_notes({**eval_set.indexes, **indexes_of(columns.values())})
    for key, column in columns.items():
        ids = column.ids
        notes += spelling_notes(column.name, ids.classes)
        members = np.split(np.argsort(ids.codes, kind="stable"), ids.counts.cumsum()[:-1])
        for value, rows in zip(map(_storable, ids.classes), members, strict=True):
            slices.append(Slice(value if key is None else (_storable(key), value), rows, key))
    return slices, notes


def _columns(by: Data) -> dict[Any, Data]:
    if isinstance(by, str):
        raise TypeError(f"by must hold each row's slice, not a name. Pass X[{by!r}].")
    if names := list(by) if isinstance(by, Mapping) else column_names(by):
        return {name: by[name] for name in names}
    if isinstance(by, list) and by and hasattr(by[0], "__array__") and np.ndim(by[0]):
        raise TypeError("by is a list of columns. Pass them as a DataFrame, or a dict by name.")
    return {None: by}


def _storable(label: Label) -> Label:
    """Dates and bins become text, so that a stored result has the same labels."""
    is_plain = isinstance(label, str | int) or (isinstance(label, float) and math.isfinite(label))
    return label if is_plain else str(label)
