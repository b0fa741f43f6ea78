"""Refuse a cross-validation in which a model could have seen the rows that it is scored on."""

from collections.abc import Sequence

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags

from skeval._cv.routing import parts_within
from skeval._cv.splits import Split, keeps_neighbours_together, looks_forward
from skeval._inputs.encoding import Encoded
from skeval._notes import Note, Notes
from skeval._typing import Estimator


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
