"""Inputs that pair up row by row: their lengths, their order, weights and ids."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from skeval._inputs.arrays import InputArray, as_input, column_names, first_row
from skeval._inputs.encoding import Encoded
from skeval._inputs.options import did_you_mean, listed
from skeval._typing import Data, Floats
from skeval._warnings import Notes
from skeval.exceptions import SkevalWarning


@dataclass(frozen=True, eq=False)
class EvalSet:
    """A test set, checked."""

    truth: InputArray
    weight: Floats | None
    groups: Encoded | None
    X: Data
    notes: Notes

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
        notes = check_paired(truth, [output, weight, ids], X)
        truth.native  # noqa: B018 - reading it refuses missing values before any model runs
        return cls(truth, _read_weights(weight), None if ids is None else ids.ids, X, notes)


def _optional_input(data: Data, name: str) -> InputArray | None:
    return None if data is None else as_input(data, name)


def n_rows(data: Data) -> int | None:
    """Count the rows of anything a model takes, or return None if it has no rows."""
    if isinstance(data, str | bytes | dict):
        return None
    shape = getattr(data, "shape", None)
    if shape is None and hasattr(data, "__array__") and not hasattr(data, "__len__"):
        shape = np.asarray(data).shape
    if shape is not None:
        return int(shape[0]) if len(shape) else None
    return len(data) if hasattr(data, "__len__") else None


def check_paired(first: InputArray, others: Iterable[InputArray | None], X: Data = None) -> Notes:
    """Check that all inputs have the same rows, and note pandas indexes that disagree."""
    rows = [(c.name, len(c), c.index) for c in (first, *others) if c is not None]
    if (length := n_rows(X)) is not None:
        rows.append(("X", length, X.index if hasattr(X, "iloc") else None))
    for name, length, _ in rows:
        if length != len(first):
            raise ValueError(
                f"{first.name} has {len(first):,} rows but {name} has {length:,}. Rows pair by "
                "position, so the lengths must be the same."
            )
    indexed = [(name, index) for name, _, index in rows if index is not None]
    return [
        SkevalWarning(
            f"{indexed[0][0]} and {name} have the same index labels in a different order. Rows "
            "pair by position, not by index: reorder one with .loc if that is not what you mean."
        )
        for name, index in indexed[1:]
        if not index.equals(indexed[0][1]) and set(index) == set(indexed[0][1])
    ]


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
