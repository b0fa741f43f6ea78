"""Inputs that pair up row by row: their lengths, their order, weights and ids."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import sparse

from skeval._inputs.arrays import Encoded, InputArray, as_input
from skeval._inputs.classes import check_spelling
from skeval._inputs.containers import column_names, first_row, take_rows
from skeval._inputs.options import did_you_mean, listed
from skeval._typing import Data, Floats, Ints

PASS_RUNS = "For several trainings of one recipe, wrap the list in skeval.Runs."


@dataclass(frozen=True, eq=False)
class EvalSet:
    """A test set, checked."""

    truth: InputArray
    weight: Floats | None
    groups: Encoded | None
    X: Data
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
        ids = _optional_input(groups_in(X, groups), "groups")
        inputs = [each for each in (truth, output, weight, ids) if each is not None]
        check_lengths(inputs, X)
        indexes = indexes_of(each for each in inputs if each is not output)
        if hasattr(X, "iloc"):
            indexes["X"] = X.index
        check_order(indexes)
        truth.native  # noqa: B018 - reading it refuses missing values before any model runs
        if ids is not None:
            check_spelling("groups", ids.ids.classes, may_differ_in_case=True)
        groups = None if ids is None else ids.ids
        eval_set = cls(truth, _read_weights(weight), groups, X, indexes)
        eval_set.check_outputs([] if output is None else [output])
        return eval_set

    def take(self, rows: Ints) -> "EvalSet":
        return EvalSet(
            self.truth.take(rows),
            None if self.weight is None else self.weight[rows],
            self.groups and self.groups.take(rows),
            self.X if n_rows(self.X) is None else take_rows(self.X, rows),
            has_truth=self.has_truth,
            whole_truth=self.truth,
        )

    def check_outputs(self, outputs: Iterable[InputArray]) -> None:
        """Refuse stored outputs whose pandas index shows that they are not of these rows."""
        indexes = indexes_of(outputs)
        of_rows = [self.indexes[name] for name in (self.truth.name, "X") if name in self.indexes]
        if not all(map(_is_default, of_rows)):
            # Predictions for shuffled rows get a new default index, which says nothing.
            indexes = {name: index for name, index in indexes.items() if not _is_default(index)}
        check_order({**self.indexes, **indexes})
        # If one model's ids count from 1, then those that count from 0 are ids too.
        counts_from_one = any(_is_default(index, first=1) for index in indexes.values())
        with_ids = {
            name: each for name, each in indexes.items() if counts_from_one or not _is_default(each)
        }
        if self.truth.index is not None and not _is_default(self.truth.index):
            with_ids[self.truth.name] = self.truth.index
        for (name, one), (other_name, other) in pairwise(with_ids.items()):
            if not one.equals(other) and (strays := set(one) ^ set(other)):
                raise ValueError(
                    f"{name} and {other_name} have different ids in their indexes, such as "
                    f"{min(strays, key=str)!r}, and rows pair by position. Line them up with "
                    ".loc or skeval.align_scores. If they are in line, pass plain arrays."
                )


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


def check_order(indexes: Mapping[str, Any]) -> None:
    """Refuse any two pandas indexes that hold the same labels in different orders."""
    distinct: dict[str, Any] = {}
    for name, index in indexes.items():
        if any(map(index.equals, distinct.values())):
            continue
        for other, own in distinct.items():
            if set(own) == set(index):
                raise ValueError(
                    f"{other} and {name} have the same index labels in a different order, and rows "
                    "pair by position. Reorder one with .loc. If they are in line, pass plain "
                    "arrays."
                )
        distinct[name] = index


def _is_default(index: Any, first: int = 0) -> bool:
    return bool(index.dtype.kind == "i" and np.array_equal(index, first + np.arange(len(index))))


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


def named_column(X: Data, key: Any, argument: str) -> Data:
    """Return the column or index level of ``X`` that an argument names."""
    columns = column_names(X)
    levels = list(X.index.names) if hasattr(X, "iloc") else []
    if key in columns:
        return X[key]
    if key in levels:
        return X.index.get_level_values(key)
    if not columns and isinstance(key, int):
        table = X.tocsc() if sparse.issparse(X) else np.asarray(X)
        if table.ndim == 2 and -table.shape[1] <= key < table.shape[1]:
            return table[:, [key]]
    found = [each for each in columns + levels if each is not None]
    if not found and argument != "query_column":
        raise TypeError(
            f"{argument}={key!r} names a column, but there is no DataFrame X to take it from. Pass "
            f"the column itself, such as frame[{key!r}]."
        )
    has = f"which has {listed(found)}" if found else f"a {type(X).__name__} without names"
    raise ValueError(
        f"{argument}={key!r} is not a column or index level of X, {has}. Pass a DataFrame that "
        "has it." + did_you_mean(key, found)
    )


def groups_in(X: Data, groups: Data) -> Data:
    return named_column(X, groups, "groups") if isinstance(groups, str) else groups


class Runs(Sequence[Any]):
    """Several trainings of one recipe, to pass in the place of one model or its predictions.

    The score is the mean over the runs, and intervals and tests allow for training as well as
    for the rows.

    Parameters
    ----------
    runs : sequence
        Two or more fitted models, or their stored predictions. Five or more are best.

    See Also
    --------
    compare_cv : Trains on other folds of the data, not only with other seeds.

    Examples
    --------
    >>> import numpy as np
    >>> from skeval import Runs, compare_predictions
    >>> new, old = np.random.default_rng(0).random((2, 5, 1000)) < [[[0.8]], [[0.7]]]
    >>> result = compare_predictions(None, Runs(new), Runs(old), random_state=0)
    >>> result.method, result.significant
    ('welch', True)
    """

    __slots__ = ("_runs",)

    def __init__(self, runs: Iterable[Any]) -> None:
        if isinstance(runs, Mapping | str) or column_names(runs) or hasattr(runs, "fit"):
            raise TypeError(
                f"Runs takes a list with an entry for each run; got a {type(runs).__name__}."
            )
        self._runs = tuple(runs)
        if any(isinstance(run, Real) for run in self._runs):
            raise TypeError(
                "Runs needs each run's fitted model, or its result on every item, so that it can "
                "allow for the test set too; got one number for each run. To compare such numbers, "
                "use Welch's t-test: scipy.stats.ttest_ind(a, b, equal_var=False)."
            )
        if len(self._runs) < 2:
            raise ValueError("Runs needs at least two runs. Pass a single model as it is.")

    def __getitem__(self, index: Any) -> Any:
        return self._runs[index]

    def __len__(self) -> int:
        return len(self._runs)

    def __repr__(self) -> str:
        return f"<Runs of {len(self)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._runs,)
