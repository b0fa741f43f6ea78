"""Inputs that pair up row by row: their lengths, their order, weights and ids."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, cast

import numpy as np
from scipy import sparse

from skeval._inputs.arrays import InputArray, as_input
from skeval._inputs.classes import spelling_notes
from skeval._inputs.containers import column_names, first_row
from skeval._inputs.copies import take_rows
from skeval._inputs.encoding import Encoded
from skeval._inputs.options import did_you_mean, listed
from skeval._notes import Note, Notes
from skeval._typing import Data, Floats, Ints

PASS_RUNS = "For several trainings of one recipe, wrap the list in skeval.Runs."


@dataclass(frozen=True, eq=False)
class EvalSet:
    """A test set, checked."""

    truth: InputArray
    weight: Floats | None
    groups: Encoded | None
    X: Data
    notes: Notes
    # The inputs that have a pandas index, by name.
    indexes: Mapping[str, Any] = field(default_factory=dict)
    # False for one score an item, where the truth is only a placeholder.
    has_truth: bool = True
    # For a slice, the truth of all rows, which has every class.
    whole_truth: InputArray | None = None

    @classmethod
    def read(
        cls,
        y: Data,
        name: str,
        sample_weight: Data = None,
        groups: Data = None,
        X: Data = None,
        output: InputArray | None = None,
    ) -> Self:
        """Read the inputs. A model's ``output``, if at hand, is checked against them too."""
        truth = as_input(y, name)
        weight = _optional_input(sample_weight, "sample_weight")
        ids = _optional_input(groups, "groups")
        inputs = [each for each in (truth, output, weight, ids) if each is not None]
        check_lengths(inputs, X)
        indexes = indexes_of(inputs) | ({"X": X.index} if hasattr(X, "iloc") else {})
        notes = order_notes(indexes)
        if output is not None:
            notes += _different_ids(truth, [output])
        truth.native  # noqa: B018 - reading it refuses missing values before any model runs
        if ids is not None:
            notes += spelling_notes("groups", ids.ids.classes)
        groups = None if ids is None else ids.ids
        return cls(truth, _read_weights(weight), groups, X, notes, indexes)

    def take(self, rows: Ints) -> "EvalSet":
        return EvalSet(
            self.truth.take(rows),
            None if self.weight is None else self.weight[rows],
            self.groups and self.groups.take(rows),
            self.X if n_rows(self.X) is None else take_rows(self.X, rows),
            [],
            has_truth=self.has_truth,
            whole_truth=self.truth,
        )

    def notes_with(self, outputs: Iterable[InputArray]) -> Notes:
        """Return the notes, with those about the order of some stored outputs."""
        outputs = list(outputs)
        notes = order_notes({**self.indexes, **indexes_of(outputs)})
        return self.notes + notes + _different_ids(self.truth, outputs)


def _optional_input(data: Data, name: str) -> InputArray | None:
    return None if data is None else as_input(data, name)


def n_rows(data: Data) -> int | None:
    """Count the rows of anything a model takes, or return None if it has no rows."""
    if isinstance(data, str | bytes | dict) and not sparse.issparse(data):
        return None
    shape = getattr(data, "shape", None)
    if shape is None and hasattr(data, "__array__") and not hasattr(data, "__len__"):
        shape = np.asarray(data).shape
    if shape is not None:
        return int(shape[0]) if len(shape) else None
    return len(data) if hasattr(data, "__len__") else None


def check_lengths(inputs: Sequence[InputArray], X: Data = None) -> None:
    first = inputs[0]
    for each in inputs[1:]:
        if _is_several_outputs(each, first):
            raise ValueError(f"{each.name} is a list of several outputs. {PASS_RUNS}")
    for name, length in [*((each.name, len(each)) for each in inputs), ("X", n_rows(X))]:
        if length not in (None, len(first)):
            raise ValueError(
                f"{first.name} has {len(first):,} rows but {name} has {length:,}. Rows pair by "
                "position, so the lengths must be the same."
            )


def _is_several_outputs(output: InputArray, truth: InputArray) -> bool:
    if not isinstance(output.given, list | tuple) or len(output.given) == len(truth):
        return False
    first = output.given[0]
    is_of_labels = truth.is_matrix and output.shape == truth.shape
    return isinstance(first, Mapping) or (n_rows(first) == len(truth) and not is_of_labels)


def indexes_of(inputs: Iterable[InputArray]) -> dict[str, Any]:
    return {each.name: each.index for each in inputs if each.index is not None}


def order_notes(indexes: Mapping[str, Any]) -> Notes:
    """Note any two pandas indexes that hold the same labels in different orders."""
    distinct: dict[str, Any] = {}
    notes: Notes = []
    for name, index in indexes.items():
        if any(map(index.equals, distinct.values())):
            continue
        other = next((key for key, own in distinct.items() if set(own) == set(index)), None)
        distinct[name] = index
        if other is not None:
            note = Note(
                "index order",
                f"{other} and {name} have the same index labels in a different order. Rows pair by "
                "position, not by index: reorder one with .loc if that is not what you mean.",
                subject=name,
            )
            notes.append(note)
    return notes


def _different_ids(truth: InputArray, outputs: Sequence[InputArray]) -> Notes:
    """Note stored outputs whose pandas index names other items than an earlier input's does."""
    earlier = [] if truth.index is None else [truth]
    notes: Notes = []
    for output in outputs:
        if output.index is None or any(output.index.equals(each.index) for each in earlier):
            continue
        for other in earlier:
            if not _are_other_items(other.index, output.index, are_outputs=other is not truth):
                continue
            stray = next(iter(set(output.index).symmetric_difference(cast(Any, other.index))))
            text = (
                f"{other.name} and {output.name} have different ids in their indexes, such as "
                f"{stray!r}, yet rows pair by position. If these are different items, line them "
                "up with skeval.align_scores; if not, pass plain arrays."
            )
            notes.append(Note("index order", text, output.name))
            break
        earlier.append(output)
    return notes


def _are_other_items(one: Any, other: Any, are_outputs: bool) -> bool:
    one, other = set(one), set(other)
    default = set(range(max(len(one), len(other))))
    if one == other or default not in (one, other):
        return bool(one != other)
    # pandas' default index says nothing about the items. But if another model's ids count from 1,
    # then these probably count from 0, and the two are one row apart.
    return are_outputs and {row + 1 for row in default} in (one, other)


def _read_weights(column: InputArray | None) -> Floats | None:
    if column is None:
        return None
    if column.is_matrix:
        raise ValueError(f"sample_weight must have one number a row; got shape {column.shape}.")
    weight = column.finite
    if weight.min() < 0:
        raise ValueError(
            f"sample_weight is negative at position {first_row(weight < 0)}. Weights must be 0 "
            "or more."
        )
    if not weight.any():
        raise ValueError("sample_weight is zero for every row. Give some row a weight above 0.")
    return weight


def query_ids(X: Data, key: Any) -> InputArray:
    """Read the column or index level ``key`` of ``X``."""
    name = f"X[{key!r}]"
    columns = column_names(X)
    levels = list(X.index.names) if hasattr(X, "iloc") else []
    if key in columns:
        return InputArray(X[key], name)
    if key in levels:
        return InputArray(X.index.get_level_values(key), name)
    if not columns and isinstance(key, int):
        table = X.tocsc() if sparse.issparse(X) else np.asarray(X)
        if table.ndim == 2 and -table.shape[1] <= key < table.shape[1]:
            return InputArray(table[:, [key]], name)
    found = [each for each in columns + levels if each is not None]
    has = f"which has {listed(found)}" if found else f"a {type(X).__name__} without names"
    raise ValueError(
        f"query_column={key!r} is not a column or index level of X, {has}. Pass a DataFrame that "
        "has it, or a column number for an array." + did_you_mean(key, found)
    )
