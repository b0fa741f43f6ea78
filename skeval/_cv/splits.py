"""Split the rows into folds, and refuse any in which a model could have seen its test rows."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import (
    GroupKFold,
    RepeatedKFold,
    RepeatedStratifiedKFold,
    StratifiedGroupKFold,
    TimeSeriesSplit,
    check_cv,
)
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object

from skeval._cv.routing import parts_within
from skeval._inputs.arrays import Encoded, InputArray
from skeval._inputs.eval_set import EvalSet, n_rows
from skeval._notes import Note, Notes
from skeval._scoring.bound_metric import BoundMetric
from skeval._typing import Data, Estimator, Ints

# Two shuffled folds have half of their rows side by side, and any more have fewer.
_MOSTLY = 0.75


@dataclass(frozen=True, eq=False)
class Split:
    """The rows that a model is tested on, and those that it is trained on.

    The training rows are kept as runs of consecutive rows. Listed in full, those of leave-one-out
    would take memory in the square of the rows.
    """

    test: Ints
    run_starts: Ints
    run_lengths: Ints

    @classmethod
    def of(cls, train: Ints, test: Ints) -> Self:
        first_of_run = np.flatnonzero(np.diff(train, prepend=-2) != 1)
        return cls(test, train[first_of_run], np.diff(first_of_run, append=len(train)))

    @property
    def n_train(self) -> int:
        return int(self.run_lengths.sum())

    @property
    def train(self) -> Ints:
        first_of_run = np.cumsum(self.run_lengths) - self.run_lengths
        offsets = np.repeat(self.run_starts - first_of_run, self.run_lengths)
        return np.asarray(offsets + np.arange(self.n_train))


class Shuffled(NamedTuple):
    """A value for ``cv``: shuffled folds, stratified for a classifier, with groups kept whole."""

    n_folds: int
    n_repeats: int


def split(
    cv: Any, X: Data, y: Data, groups: Data, classifier: bool, /, **requested: Any
) -> list[Split]:
    """Run any ``cv`` argument as scikit-learn would, with the splits as row numbers."""
    made = cv
    # check_cv would turn a generator into a list, with all of its training rows.
    if not hasattr(cv, "__next__"):
        splitter = check_cv(cv, y, classifier=classifier)
        # scikit-learn's own splitters warn when they are given groups that they do not use.
        if type(splitter).__module__.startswith("sklearn.") and not asks_for_groups(splitter):
            groups = None
        made = splitter.split(X, y, requested.pop("groups", groups), **requested)
    every_row = np.arange(n_rows(X) or 0)
    splits = [
        Split.of(_row_numbers(train, every_row), _row_numbers(test, every_row))
        for train, test in made
    ]
    splits = [each for each in splits if len(each.test)]
    if not splits:
        raise ValueError(
            "cv gave no splits. A generator of splits is used up by its first use; pass a list."
        )
    return splits


def asks_for_groups(splitter: Any) -> bool:
    return bool(get_routing_for_object(splitter).consumes("split", ["groups"]))


def _row_numbers(rows: Any, every_row: Ints) -> Ints:
    rows = np.asarray(rows)
    try:
        return np.asarray(every_row[rows if rows.dtype == bool else rows.astype(np.intp)])
    except IndexError as error:
        raise ValueError(
            f"A split of cv does not fit the {len(every_row):,} rows of X ({error}). Give rows by "
            "their positions, not by the labels of an index."
        ) from error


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
        return split(GroupKFold(len(groups.classes)), X, y, groups.codes, stratify)
    kind = StratifiedGroupKFold if stratify else GroupKFold
    splitter = kind(cv.n_folds, shuffle=True, random_state=rng)
    repeats = (split(splitter, X, y, groups.codes, stratify) for _ in range(cv.n_repeats))
    return [each for repeat in repeats for each in repeat]


def described(cv: Any, is_stratified: bool, has_groups: bool) -> str:
    if cv is None or isinstance(cv, Integral):
        words = f"{cv or 5} unshuffled folds"
    elif isinstance(cv, Shuffled):
        words = f"{cv.n_folds} shuffled folds, repeated {cv.n_repeats} times"
    else:
        return " ".join(repr(cv).split()) if hasattr(cv, "split") else "a list of splits"
    if is_stratified:
        words += ", stratified by class"
    return f"{words}, with groups kept whole" if has_groups else words


def tested_rows(splits: Sequence[Split]) -> Ints:
    return np.unique(np.concatenate([each.test for each in splits]))


def as_repeats(splits: Sequence[Split]) -> list[list[int]] | None:
    """Group the splits' numbers into passes that each test the same rows once, if they form any."""
    tested = tested_rows(splits)
    repeats: list[list[int]] = []
    current: list[int] = []
    n_tested = 0
    for number, each in enumerate(splits):
        current.append(number)
        n_tested += len(each.test)
        if n_tested >= len(tested):
            rows = np.concatenate([splits[member].test for member in current])
            if not np.array_equal(np.sort(rows), tested):
                return None
            repeats.append(current)
            current, n_tested = [], 0
    return None if current else repeats


def without_copies(splits: Sequence[Split]) -> list[int]:
    """Return the numbers of the splits that count, since a copy would pass for more evidence.

    Two passes through the rows may share a fold by chance, so a pass is kept or left out whole.
    """
    lots = as_repeats(splits) or [[number] for number in range(len(splits))]
    distinct: dict[frozenset[bytes], list[int]] = {}
    for lot in lots:
        distinct.setdefault(frozenset(_digest(splits[number]) for number in lot), lot)
    return [number for lot in distinct.values() for number in lot]


def _digest(split: Split) -> bytes:
    sides = (np.sort(split.train), np.sort(split.test))
    return b"".join(hashlib.sha256(rows.tobytes()).digest() for rows in sides)


def is_time_series(cv: Any, groups: Data, metrics: Iterable[BoundMetric]) -> bool:
    """Whether the rows are in time order, with no groups or queries to resample instead."""
    has_groups = groups is not None or any(bound.per_query for bound in metrics)
    return isinstance(cv, TimeSeriesSplit) and not has_groups


def looks_forward(splits: Sequence[Split]) -> bool:
    """Whether every model is trained only on rows that come before those it is tested on."""
    return all(each.train.max(initial=-1) < each.test.min() for each in splits)


def keeps_neighbours_together(splits: Sequence[Split]) -> bool:
    """Whether the test rows come in stretches, as those of unshuffled folds do."""
    n_adjacent = sum(np.count_nonzero(np.diff(np.sort(each.test)) == 1) for each in splits)
    return bool(n_adjacent > _MOSTLY * sum(len(each.test) - 1 for each in splits))


def test_to_train(splits: Sequence[Split]) -> float:
    return sum(len(each.test) for each in splits) / max(sum(each.n_train for each in splits), 1)


def check_not_frozen(models: Sequence[Estimator]) -> None:
    for part in parts_within(models):
        if isinstance(part, FrozenEstimator) and _has_learnt_targets(part.estimator):
            raise ValueError(
                f"A FrozenEstimator keeps {type(part.estimator).__name__} from being fitted again "
                "on each fold, so it may be scored on rows that it was trained on. Pass it "
                "unfrozen. If it has never seen these rows, pass its outputs as X, or use "
                "evaluate or compare without cv=."
            )


def _has_learnt_targets(model: Estimator) -> bool:
    """A frozen step that never saw a target, such as a pretrained embedding, cannot leak one."""
    tagged = [part for part in parts_within(model) if hasattr(part, "__sklearn_tags__")]
    # SelectKBest and its kin do not require a target, but their usual score functions read one.
    is_supervised = any(
        get_tags(part).target_tags.required or hasattr(part, "score_func") for part in tagged
    )
    return is_supervised or not hasattr(model, "transform")


def check_held_out(splits: Sequence[Split]) -> None:
    for number, each in enumerate(splits):
        seen = each.test[np.isin(each.test, each.train, kind="table")]
        if seen.size:
            raise ValueError(
                f"Split {number} of cv would train on {len(seen):,} of its test rows, such as row "
                f"{seen[0]}, so its score would be too good. Leave each split's test rows out of "
                "its training rows, or pass a number of folds."
            )


def check_groups_whole(splits: Sequence[Split], groups: Encoded | None) -> Notes:
    """Refuse splits that train and test on one group, unless they predict its future."""
    if groups is None:
        return []
    for each in splits:
        tested = groups.codes[each.test]
        shared = tested[np.isin(tested, groups.codes[each.train], kind="table")]
        if not shared.size:
            continue
        finding = (
            f"The splitter cuts groups or queries apart, such as the id "
            f"{groups.classes[shared[0]]!r}"
        )
        if not looks_forward(splits):
            raise ValueError(
                f"{finding}, so a model would be tested on a group that it was trained on. Pass a "
                "number of folds as cv, or a group splitter such as GroupKFold."
            )
        text = (
            f"{finding}, and trains on their earlier rows. The scores are for later rows of known "
            "groups. For new groups, pass a number of folds as cv."
        )
        return [Note("information", text)]
    return []


def check_order_kept(splits: Sequence[Split], block_length: int | str | None) -> None:
    if block_length in (None, 1) or keeps_neighbours_together(splits) or looks_forward(splits):
        return
    raise ValueError(
        "block_length says that the rows are in time order, but these folds are shuffled, so a "
        "model would train on the neighbours of each test row. Pass cv=TimeSeriesSplit()."
    )
