"""Call a model's fit, with the groups and with what some other libraries' models need."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from skeval._cv.callbacks import Task
from skeval._cv.fold_scoring import cut
from skeval._cv.inner_splits import splitting_by_groups
from skeval._cv.routing import (
    QUERY_IDS,
    QUERY_PARAMETERS,
    group_parameters,
    is_kind,
    last_step,
    weight_parameter,
)
from skeval._inputs.copies import take_rows
from skeval._scoring.scorer import routing_is_on
from skeval._typing import Data, Estimator


def train_on(
    model: Estimator, X: Data, y: Data, groups: Data, params: Mapping[str, Any], task: Task
) -> None:
    _keep_catboost_from_writing(model)
    others = {name: value for name, value in params.items() if name != QUERY_IDS}
    with splitting_by_groups(model, X, y, groups, others):
        X, y, params = _sorted_by_query(model, X, y, {**group_parameters(model, groups), **params})
        with task.running(X, y, params.get(weight_parameter(model)), model):
            try:
                model.fit(*([X] if y is None else [X, y]), **params)
            except (ValueError, IndexError) as error:
                _explain_resampled_weights(model, params, error)
                raise


def _explain_resampled_weights(
    model: Estimator, params: Mapping[str, Any], error: Exception
) -> None:
    samplers = [step for _, step in getattr(model, "steps", ()) if hasattr(step, "fit_resample")]
    if samplers and any(name.endswith("sample_weight") for name in params):
        raise ValueError(
            f"{type(samplers[0]).__name__} changes the training rows, so sample_weight no longer "
            f"matches them ({error}). To weight the score alone, call "
            "sklearn.set_config(enable_metadata_routing=True), and "
            "set_fit_request(sample_weight=False) on each step that takes weights."
        ) from error


def _keep_catboost_from_writing(model: Estimator) -> None:
    """By default each fit would write its logs to the working folder."""
    for part in (model, *model.get_params().values()):
        is_catboost = any(base.__module__.startswith("catboost") for base in type(part).__mro__)
        if is_catboost and part.get_params().keys().isdisjoint(
            ["allow_writing_files", "train_dir"]
        ):
            part.set_params(allow_writing_files=False)


def _sorted_by_query(
    model: Estimator, X: Data, y: Data, params: dict[str, Any]
) -> tuple[Data, Data, Mapping[str, Any]]:
    """A ranker takes its rows sorted by query, with their ids or, for LightGBM, their numbers."""
    ids = params.pop(QUERY_IDS, None)
    if ids is None:
        return X, y, params
    ranker = last_step(model)
    own_name = next(name for kind, name in QUERY_PARAMETERS.items() if is_kind(ranker, kind))
    name = weight_parameter(model).replace("sample_weight", own_name)
    if routing_is_on() and ranker is not model:
        ranker.set_fit_request(**{own_name: True})
        name = own_name
    if name in params:
        return X, y, params
    order = np.argsort(ids, kind="stable")
    queries = np.unique(ids, return_counts=True)[1] if own_name == "group" else ids[order]
    return (
        take_rows(X, order),
        take_rows(y, order),
        cut(params, order, len(order)) | {name: queries},
    )
