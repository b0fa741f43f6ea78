"""From the user's estimators to their responses: on a test set, or by cross-validation."""

from collections.abc import Mapping

from skeval._cv.pooling import cross_validated
from skeval._cv.setup import TrainingData
from skeval._evidence.models import Models, fitted_models
from skeval._evidence.plan import Options, Plan, make_plan
from skeval._inputs.eval_set import EvalSet
from skeval._typing import Estimator


def plan_for(
    estimators: Mapping[str, Estimator], data: TrainingData, options: Options
) -> tuple[Plan, Models]:
    if options.cv is not None:
        return cross_validated(estimators, data, options)
    if data.params:
        raise ValueError(
            "params is for fitting, and without cv= no model is fitted. Pass cv=5, or leave params "
            "out."
        )
    models = fitted_models(estimators, data.X)
    eval_set = EvalSet.read(data.y, "y", data.sample_weight, data.groups, data.X)
    return make_plan(eval_set, options, models), models
