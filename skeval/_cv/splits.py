"""Split the rows into folds, keeping groups whole."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from sklearn.model_selection import (
    GroupKFold,
    RepeatedKFold,
    RepeatedStratifiedKFold,
    StratifiedGroupKFold,
    check_cv,
)
from sklearn.utils.metadata_routing import get_routing_for_object

from skeval._inputs.arrays import InputArray
from skeval._inputs.encoding import Encoded
from skeval._inputs.eval_set import EvalSet
from skeval._notes import Note, Notes
from skeval._typing import Data, Ints

Split: TypeAlias = tuple[Ints, Ints]

_REPEATS = 10
_FOLDS = 10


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


def _is_stratifiable(truth: InputArray, classifier: bool) -> bool:
    return classifier and not truth.is_matrix and not truth.is_continuous


def grouped_splits(
    cv: Any,
    eval_set: EvalSet,
    groups: Encoded | None,
    classifier: bool,
    notes: Notes,
    /,
    **requested: Any,
) -> list[Split]:
    """Split by ``cv``. A number of folds keeps groups whole; a splitter that does not is noted."""
    X, truth = eval_set.X, eval_set.truth
    y = truth.native if eval_set.has_truth else None
    if groups is None:
        return split(cv, X, y, None, classifier, **requested)
    if cv is None or isinstance(cv, Integral):
        kind = StratifiedGroupKFold if _is_stratifiable(truth, classifier) else GroupKFold
        cv = kind(5 if cv is None else cv)
    ids = groups.codes
    if not type(cv).__module__.startswith("sklearn."):
        # A user's own splitter may read meaning into the ids.
        ids = InputArray(list(groups.classes), "groups").array[ids]
    splits = split(cv, X, y, ids, classifier, **requested)
    notes += _cut_groups(splits, groups)
    return splits


def _cut_groups(splits: Sequence[Split], groups: Encoded) -> Notes:
    for _, test in splits:
        tested = np.bincount(groups.codes[test], minlength=len(groups.classes))
        if (cut := np.flatnonzero((tested > 0) & (tested < groups.counts))).size:
            return [
                Note(
                    "suspect input",
                    "The splitter cuts groups or queries apart, such as the id "
                    f"{groups.classes[cut[0]]!r}, so the scores are of fragments and may leak "
                    "from training. Pass an integer cv, or a group splitter such as GroupKFold.",
                )
            ]
    return []


def repeated_splits(
    X: Data, truth: InputArray, groups: Encoded | None, classifier: bool, seed: int
) -> list[Split]:
    """Return ten repeats of ten folds, stratified or grouped as fits."""
    stratify = _is_stratifiable(truth, classifier)
    rng = np.random.RandomState(seed % 2**32)
    if groups is None:
        kind = RepeatedStratifiedKFold if stratify else RepeatedKFold
        cv = kind(n_splits=_FOLDS, n_repeats=_REPEATS, random_state=rng)
        return split(cv, X, truth.native, None, classifier)
    if len(groups.classes) <= _FOLDS:
        # Each group is a fold. Repeats would be copies, which would pass for more evidence.
        return split(GroupKFold(len(groups.classes)), X, truth.native, groups.codes, classifier)
    cv = (StratifiedGroupKFold if stratify else GroupKFold)(_FOLDS, shuffle=True, random_state=rng)
    repeats = (split(cv, X, truth.native, groups.codes, classifier) for _ in range(_REPEATS))
    return [each for repeat in repeats for each in repeat]


def test_to_train(splits: Sequence[Split]) -> float:
    return sum(len(test) for _, test in splits) / sum(len(train) for train, _ in splits)
