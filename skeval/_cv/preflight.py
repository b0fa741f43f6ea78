"""Refuse a scoring that no candidate could meet, before any is fitted."""

from collections.abc import Iterable, Sequence

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator

from skeval._cv.routing import last_step
from skeval._cv.splits import Split
from skeval._inputs.arrays import InputArray
from skeval._inputs.classes import positive_class
from skeval._inputs.copies import take_rows
from skeval._inputs.eval_set import EvalSet
from skeval._notes import Note, Notes
from skeval._scoring.bound_metric import BoundMetric
from skeval._scoring.responses import RESPONSE_METHODS
from skeval._scoring.scored_model import score_model
from skeval._scoring.stored import Stored
from skeval._typing import Estimator


def check_truth(metrics: Iterable[BoundMetric], has_truth: bool) -> None:
    needy = [each.name for each in metrics if each.response != "estimator"]
    if needy and not has_truth:
        raise ValueError(
            f"{needy[0]} requires y to be passed, but the target y is None. Pass y or, for a model "
            "that needs none, a function of (estimator, X, y) as scoring; a search also takes None."
        )


def check_metric_fits(
    bound: BoundMetric, models: Sequence[Estimator], target: InputArray, splits: Sequence[Split]
) -> None:
    if not bound.metric.is_builtin:
        return
    if bound.response in ("score", "probability") and "predict" not in (bound.methods or ()):
        has_scores = any(hasattr(model, name) for model in models for name in RESPONSE_METHODS[1:])
        if not has_scores and all(map(is_regressor, models)):
            raise ValueError(
                f"scoring={bound.name!r} needs a classifier's scores, and "
                f"{type(models[0]).__name__} is a regressor. Pass a metric of values, such as "
                "scoring='neg_root_mean_squared_error' or 'r2'."
            )
    if not all(map(is_classifier, models)) or target.is_continuous:
        return
    if bound.response == "label" and bound.threshold is None:
        # If perfect predictions cannot be scored, none can.
        tested = take_rows(target.native, np.unique(np.concatenate([test for _, test in splits])))
        score_model(bound, Stored(tested, "the predictions"), EvalSet.read(tested, target.name))
    elif bound.params.get("pos_label") is not None and not target.is_matrix:
        positive_class(target.labels.classes, bound.params["pos_label"])


def frozen_notes(models: Sequence[Estimator]) -> Notes:
    """Note a model that no fold can train, so that nothing is held out from it."""

    note = Note(
        "suspect input",
        "A FrozenEstimator is not fitted again on each fold, so it may be scored on rows that it "
        "was trained on. Pass it unfrozen, or use compare on rows that it has never seen.",
    )
    return [note] if any(isinstance(last_step(each), FrozenEstimator) for each in models) else []
