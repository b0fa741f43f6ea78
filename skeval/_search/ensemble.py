"""The mean of a search's best few candidates, as one more candidate."""

from collections.abc import Sequence
from types import SimpleNamespace

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.preprocessing import LabelEncoder
from sklearn.utils import Bunch

from skeval._cv.fold_scoring import described
from skeval._cv.folds import FitTask, FoldFit, Folds
from skeval._cv.routing import last_step
from skeval._inputs.eval_set import EvalSet
from skeval._scoring.responses import Fitted
from skeval._typing import Estimator

N_MEMBERS = 3
# The parameter that holds the indices of the members, in the results.
ENSEMBLE = "ensemble"


def method_to_average(models: Sequence[Estimator], eval_set: EvalSet) -> str:
    if eval_set.truth.is_matrix or not eval_set.has_truth:
        raise ValueError(
            "ensemble=True needs one target a row, as scikit-learn's voting estimators do. Leave "
            "it out."
        )
    if all(map(is_regressor, models)):
        return "predict"
    for model in models:
        if not is_classifier(model) or not hasattr(model, "predict_proba"):
            raise ValueError(
                f"ensemble=True averages classifiers' predict_proba, which {last_step(model)!r} "
                "lacks. Wrap a classifier in CalibratedClassifierCV, or leave ensemble out."
            )
    return "predict_proba"


def voting(members: dict[str, Estimator]) -> Estimator:
    from sklearn.ensemble import VotingClassifier, VotingRegressor  # slow to import

    if all(map(is_regressor, members.values())):
        return VotingRegressor(list(members.items()))
    return VotingClassifier(list(members.items()), voting="soft")


def assemble(ensemble: Estimator, fitted: Sequence[Estimator]) -> None:
    """Give an ensemble its fitted members. Its own fit would recode y, and pass on no groups."""
    names = [name for name, _ in ensemble.estimators]
    ensemble.estimators_ = list(fitted)
    ensemble.named_estimators_ = Bunch(**dict(zip(names, fitted, strict=True)))
    if hasattr(fitted[0], "feature_names_in_"):
        ensemble.feature_names_in_ = fitted[0].feature_names_in_
    if is_classifier(ensemble):
        ensemble.le_ = LabelEncoder().fit(fitted[0].classes_)
        ensemble.classes_ = ensemble.le_.classes_


def mean_fit(members: Sequence[FoldFit], folds: Folds, task: FitTask) -> FoldFit:
    """Score the mean of some fits' responses on their fold."""
    fit = FoldFit(fit_time=sum(each.fit_time for each in members))
    try:
        sides = members[0].responses
        means = {side: _mean([each.responses[side] for each in members]) for side in sides}
        folds.score(folds.with_rows(means, task), task.split, fit)
    except Exception as error:
        if folds.scoring.raises:
            raise
        fit.error = described(error)
    return fit


def _mean(members: Sequence[Fitted]) -> Fitted:
    if members[0].classes is None:
        stored = {"predict": np.mean([each.stored["predict"] for each in members], axis=0)}
        outline = SimpleNamespace(predict=None)
    else:
        classes = np.asarray(members[0].estimator.classes_)
        chances = np.mean([each.stored["predict_proba"] for each in members], axis=0)
        stored = {"predict_proba": chances, "predict": classes[chances.argmax(axis=1)]}
        outline = SimpleNamespace(predict=None, predict_proba=None, classes_=classes)
    responses = Fitted(outline, None, "the ensemble")
    responses.stored = stored
    return responses
