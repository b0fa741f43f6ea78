"""Notice a search that runs as asked, but was probably meant otherwise."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.model_selection import FixedThresholdClassifier

from skeval._notes import Note, Notes
from skeval._search.racing import Race
from skeval._search.ranges import Range
from skeval._search.scoreboard import Scoreboard


def misread_ranges(grid: Any, limit: float | None) -> Notes:
    """Note values that give only their two ends, where everything between was meant."""
    if limit is None:
        return []
    texts = []
    for each in [grid] if isinstance(grid, Mapping) else grid:
        for name, values in each.items():
            if isinstance(values, Range) and _are_zero_and_one(values.low, values.high):
                texts.append(
                    f"{name}={values!r} has whole numbers as its ends, so it gives only 0 and 1. "
                    "For fractions, write Range(0.0, 1.0, log=False)."
                )
            elif _looks_like_a_range(values):
                texts.append(
                    f"{name}={values!r} is read as a choice of these two values. For the values "
                    f"between them, write skeval.Range{values!r}; for these two, use a list."
                )
    return [Note("information", text) for text in texts]


def _are_zero_and_one(low: float, high: float) -> bool:
    return isinstance(low, Integral) and isinstance(high, Integral) and (low, high) == (0, 1)


def _looks_like_a_range(values: Any) -> bool:
    if not isinstance(values, tuple) or len(values) != 2:
        return False
    if not all(isinstance(each, Real) and not isinstance(each, bool) for each in values):
        return False
    low, high = values
    has_gap = not isinstance(low + high, Integral) or high - low > 1
    return bool(low < high and has_gap)


def unseen_parameters(race: Race, board: Scoreboard) -> Notes:
    """Note parameters that the metric cannot see, so that the first value wins by default."""
    fold = next(iter(board.counted))
    bound = race.fits[board.best, fold].model.bound
    reads_scores = bound.response in ("score", "probability", "ranking")
    fix = ""
    if reads_scores:
        fix = "Tune a threshold on a metric of labels, such as 'f1', since it changes no score."
    if _all_score_the_same(race, board):
        text = (
            f"All candidates have the same {bound.name}, so the first one wins. Check that the "
            f"grid changes the model. {fix}"
        )
        return [Note("information", text.strip())]
    for family in {each.family for each in race.candidates} if reads_scores else ():
        candidates = [
            each for each in race.candidates if each.family == family and not each.members
        ]
        model = candidates[0].model
        for name, owner in {"": model, **model.get_params()}.items():
            parameter = f"{name}__threshold".removeprefix("__")
            n_values = len({repr(each.params.get(parameter)) for each in candidates})
            if isinstance(owner, FixedThresholdClassifier) and n_values > 1:
                text = f"All candidates that differ only in {parameter} have the same {bound.name}."
                return [Note("information", f"{text} {fix}")]
    return []


def _all_score_the_same(race: Race, board: Scoreboard) -> bool:
    fits = {
        key: fit for key, fit in race.fits.items() if key[1] in board.counted and fit.is_defined
    }
    if np.count_nonzero(~board.failed) < 2:
        return False
    for (_, fold), fit in fits.items():
        best = race.fits[board.best, fold]
        if fit.score != best.score:
            return False
        # On easy data, different models may all be perfect.
        is_perfect = fit.score == best.model.bound.bounds[1]
        if is_perfect and fit.model.bound.response == "label":
            return False
        if is_perfect and fit.model.differs_from(best.model, 1).any():
            return False
    return True
