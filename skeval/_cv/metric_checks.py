"""Refuse, before any model is fitted, a metric that no fit could be scored on."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.dummy import DummyClassifier

from skeval._cv.fold_scoring import FoldMetric
from skeval._cv.splits import Split, tested_rows
from skeval._inputs.eval_set import EvalSet
from skeval._notes import muted
from skeval._scoring.bound_metric import BoundMetric
from skeval._scoring.by_fold import check_mixed, compares_rows
from skeval._scoring.callables.shortcuts import metric_of_scorer
from skeval._scoring.callables.sklearn_metrics import is_declared
from skeval._scoring.responses import RESPONSE_METHODS, Fitted, Responses
from skeval._scoring.scored_model import score_model
from skeval._scoring.stored import Stored
from skeval._typing import Estimator, Label


def check_truth(metrics: Iterable[BoundMetric], has_truth: bool) -> None:
    need_truth = [each.name for each in metrics if each.response != "estimator"]
    if need_truth and not has_truth:
        raise ValueError(
            f"{need_truth[0]} requires y to be passed, but the target y is None. Pass y or, for a "
            "model that needs none, a function of (estimator, X, y) as scoring; a search also "
            "takes None."
        )


def check_folds_are_mixed(metric: FoldMetric, eval_set: EvalSet, splits: Sequence[Split]) -> None:
    if compares_rows(metric.bound, eval_set.truth):
        weighted = replace(eval_set, weight=metric.weight)
        check_mixed(metric.bound.name, weighted, [each.test for each in splits])


def check_metric_fits(
    bound: BoundMetric, models: Sequence[Estimator], eval_set: EvalSet, splits: Sequence[Split]
) -> None:
    """Try a metric of skeval's or scikit-learn's on a classifier that needs no training."""
    known = metric_of_scorer(bound) or bound
    if not is_declared(known.function):
        return
    if known.response in ("score", "probability") and "predict" not in (known.methods or ()):
        has_scores = any(hasattr(model, name) for model in models for name in RESPONSE_METHODS[1:])
        if not has_scores and all(map(is_regressor, models)):
            raise ValueError(
                f"scoring={bound.name!r} needs a classifier's scores, and "
                f"{type(models[0]).__name__} is a regressor. Pass a metric of values, such as "
                "scoring='neg_root_mean_squared_error' or 'r2'."
            )
    if not all(map(is_classifier, models)) or eval_set.truth.is_continuous:
        return
    # If perfect predictions cannot be scored, none can.
    tested = replace(eval_set.take(tested_rows(splits)), weight=None, whole_truth=None)
    if known.response == "label" and known.threshold is None:
        perfect: Responses = Stored(tested.truth.native, "the predictions")
    elif not eval_set.truth.is_matrix:
        perfect = _perfect_scores(tested, eval_set.truth.labels.classes)
    else:
        return
    with muted():
        score_model(bound, perfect, tested, resamples=False)


def _perfect_scores(tested: EvalSet, classes: Sequence[Label]) -> Fitted:
    stand_in = DummyClassifier()
    stand_in.classes_ = np.array(classes)
    stand_in.decision_function = stand_in.predict_proba
    is_true = tested.truth.labels.codes_in(classes)[:, None] == np.arange(len(classes))
    chances = is_true.astype(np.float64)
    responses = Fitted(stand_in, tested.X, "a classifier")
    responses.stored = {
        "predict": tested.truth.array,
        "predict_proba": chances,
        "decision_function": chances[:, 1] if len(classes) == 2 else chances,
    }
    return responses
