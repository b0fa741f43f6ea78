"""Refuse a scoring that no candidate could meet, before any is fitted."""

from collections.abc import Sequence

import numpy as np
from sklearn.base import is_classifier, is_regressor

from skeval._inputs.classes import positive_class
from skeval._inputs.column import Column
from skeval._inputs.copies import take_rows
from skeval._inputs.rows import Rows
from skeval._model_selection.splits import Split
from skeval._scoring.prepare import prepare
from skeval._scoring.recipe import Recipe
from skeval._scoring.responses import METHODS, Stored
from skeval._typing import Estimator


def check_scoring(
    recipe: Recipe, models: Sequence[Estimator], target: Column, splits: Sequence[Split]
) -> None:
    if recipe.metric is None:
        return
    if recipe.response in ("score", "probability") and not recipe.methods:
        has_scores = any(hasattr(model, name) for model in models for name in METHODS[1:])
        if not has_scores and all(map(is_regressor, models)):
            raise ValueError(
                f"scoring={recipe.name!r} needs a classifier's scores, and "
                f"{type(models[0]).__name__} is a regressor. Pass a metric of values, such as "
                "scoring='neg_root_mean_squared_error' or 'r2'."
            )
    if not all(map(is_classifier, models)) or target.is_continuous:
        return
    if recipe.response == "label":
        # If perfect predictions cannot be scored, none can.
        tested = take_rows(target.native, np.unique(np.concatenate([test for _, test in splits])))
        prepare(recipe, Stored(tested, "the predictions"), Rows.read(tested, target.name), [])
    elif recipe.params.get("pos_label") is not None and not target.is_matrix:
        positive_class(target.labels.classes, recipe.params["pos_label"])
