"""Split the rows into folds, keeping groups whole."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.model_selection import (
    GroupKFold,
    RepeatedKFold,
    RepeatedStratifiedKFold,
    StratifiedGroupKFold,
    TimeSeriesSplit,
    check_cv,
)
from sklearn.utils.metadata_routing import get_routing_for_object

from skeval._inputs.arrays import InputArray
from skeval._inputs.encoding import Encoded
from skeval._inputs.eval_set import EvalSet
from skeval._notes import Note, Notes
from skeval._scoring.bound_metric import BoundMetric
from skeval._typing import Data, Ints

Split: TypeAlias = tuple[Ints, Ints]

# Two shuffled folds have half of their rows side by side, and any more have fewer.
_MOSTLY = 0.75


class Shuffled(NamedTuple):
    """A value for ``cv``: shuffled folds, stratified for a classifier, with groups kept whole."""

    n_folds: int
    n_repeats: int


def split(
    cv: Any, X: Data, y: Data, groups: Data, classifier: bool, /, **requested: Any
) -> list[Split]:
    """Run any ``cv`` argument as scikit-learn would, with the splits as row numbers."""
    splitter = check_cv(cv, y, classifier=classifier)
    # scikit-learn's own splitters warn when they are given groups that they do not use.
    is_builtin = type(splitter).__module__.startswith("sklearn.")
    if is_builtin and not get_routing_for_object(splitter).consumes("split", ["groups"]):
        groups = None
    made = splitter.split(X, y, requested.pop("groups", groups), **requested)
    splits = [(_row_numbers(train), _row_numbers(test)) for train, test in made]
    splits = [(train, test) for train, test in splits if len(test)]
    if not splits:
        raise ValueError(
            "cv gave no splits. A generator of splits is used up by its first use; pass a list."
        )
    return splits


def _row_numbers(rows: Any) -> Ints:
    rows = np.asarray(rows)
    return np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp, copy=False)


def make_splits(
    cv: Any,
    eval_set: EvalSet,
    groups: Encoded | None,
    classifier: bool,
    seed: int,
    requested: Mapping[str, Any],
) -> list[Split]:
    """Split by ``cv``. A number of folds keeps groups whole. ``requested`` goes to a splitter."""
    X, truth = eval_set.X, eval_set.truth
    y = truth.native if eval_set.has_truth else None
    stratify = classifier and not truth.is_matrix and not truth.is_continuous
    if isinstance(cv, Shuffled):
        return _shuffled_splits(cv, X, y, groups, stratify, seed)
    if groups is None:
        return split(cv, X, y, None, classifier, **requested)
    if cv is None or isinstance(cv, Integral):
        kind = StratifiedGroupKFold if stratify else GroupKFold
        cv = kind(5 if cv is None else cv)
    ids = groups.codes
    if not type(cv).__module__.startswith("sklearn."):
        # A user's own splitter may read meaning into the ids.
        ids = InputArray(list(groups.classes), "groups").array[ids]
    return split(cv, X, y, ids, classifier, **requested)


def _shuffled_splits(
    cv: Shuffled, X: Data, y: Data, groups: Encoded | None, stratify: bool, seed: int
) -> list[Split]:
    rng = np.random.RandomState(seed % 2**32)
    if groups is None:
        kind = RepeatedStratifiedKFold if stratify else RepeatedKFold
        splitter = kind(n_splits=cv.n_folds, n_repeats=cv.n_repeats, random_state=rng)
        return split(splitter, X, y, None, stratify)
    if len(groups.classes) <= cv.n_folds:
        # Each group is a fold. Repeats would be copies, which would pass for more evidence.
        return split(GroupKFold(len(groups.classes)), X, y, groups.codes, stratify)
    kind = StratifiedGroupKFold if stratify else GroupKFold
    splitter = kind(cv.n_folds, shuffle=True, random_state=rng)
    repeats = (split(splitter, X, y, groups.codes, stratify) for _ in range(cv.n_repeats))
    return [each for repeat in repeats for each in repeat]


def groups_cut_apart(splits: Sequence[Split], groups: Encoded | None) -> Notes:
    if groups is None:
        return []
    for _, test in splits:
        n_tested = np.bincount(groups.codes[test], minlength=len(groups.classes))
        cut = np.flatnonzero((n_tested > 0) & (n_tested < groups.counts))
        if cut.size:
            text = (
                "The splitter cuts groups or queries apart, such as the id "
                f"{groups.classes[cut[0]]!r}, so the scores are of fragments and may leak from "
                "training. Pass an integer cv, or a group splitter such as GroupKFold."
            )
            return [Note("suspect input", text)]
    return []


def as_repeats(splits: Sequence[Split], n_rows: int) -> list[list[int]]:
    """Group the splits' numbers into passes, each of which tests the same rows once."""
    repeats: list[list[int]] = [[]]
    times_tested = np.zeros(n_rows, dtype=np.intp)
    for number, (_, test) in enumerate(splits):
        if times_tested.min() == len(repeats):
            repeats.append([])
        np.add.at(times_tested, test, 1)
        repeats[-1].append(number)
        if times_tested.max() > len(repeats):
            break
    else:
        if len(repeats) == 1 or times_tested.min() == len(repeats):
            return repeats
    raise ValueError(
        "The test sets of this cv overlap, so their predictions cannot be pooled. Pass a number of "
        "folds, or a splitter whose every repeat tests each row once, such as RepeatedKFold. For "
        "overlapping splits such as ShuffleSplit's, use compare_cv."
    )


def is_time_series(cv: Any, groups: Data, metrics: Iterable[BoundMetric]) -> bool:
    """Whether the rows are in time order, with no groups or queries to resample instead."""
    has_groups = groups is not None or any(bound.per_query for bound in metrics)
    return isinstance(cv, TimeSeriesSplit) and not has_groups


def keeps_neighbours_together(splits: Sequence[Split]) -> bool:
    """Whether the test rows come in stretches, as those of unshuffled folds do."""
    n_adjacent = sum(np.count_nonzero(np.diff(np.sort(test)) == 1) for _, test in splits)
    return bool(n_adjacent > _MOSTLY * sum(len(test) - 1 for _, test in splits))


def test_to_train(splits: Sequence[Split]) -> float:
    return sum(len(test) for _, test in splits) / sum(len(train) for train, _ in splits)
