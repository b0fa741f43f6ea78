"""Call a model's fit, with the groups and with what some other libraries' models need."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import update_wrapper
from typing import Any, NamedTuple

import numpy as np
import sklearn
from sklearn.base import is_classifier
from sklearn.model_selection import GroupShuffleSplit, train_test_split
from sklearn.utils.validation import has_fit_parameter

from skeval._cv.boosting import stops_early, validation_parameters
from skeval._cv.callbacks import Task
from skeval._cv.fold_scoring import cut
from skeval._cv.routing import (
    QUERY_IDS,
    QUERY_PARAMETERS,
    group_parameters,
    is_kind,
    last_step,
    parts_within,
    steps_of,
    weight_parameter,
)
from skeval._cv.splits import asks_for_groups
from skeval._inputs.arrays import InputArray
from skeval._inputs.containers import take_rows
from skeval._inputs.eval_set import n_rows
from skeval._scoring.scorer import routing_is_on
from skeval._typing import Data, Estimator, Ints

_VALIDATION_SHARE = 0.1


class Rows(NamedTuple):
    """What one fit gets, as the user holds it."""

    X: Data
    y: Data
    groups: Data
    params: Mapping[str, Any]

    def take(self, rows: Ints, n: int) -> "Rows":
        X, y, groups = (take_rows(each, rows) for each in (self.X, self.y, self.groups))
        return Rows(X, y, groups, cut(self.params, rows, n))


def train_on(model: Estimator, rows: Rows, task: Task, is_in_time_order: bool) -> None:
    _keep_catboost_from_writing(model)
    with ExitStack() as stack:
        if needs_validation(model, rows.params):
            rows, validation = _set_aside(model, rows, is_in_time_order)
            stack.enter_context(_stopping_on(model, validation))
        X, y, groups, params = rows
        others = {name: value for name, value in params.items() if name != QUERY_IDS}
        stack.enter_context(splitting_by_groups(model, X, y, groups, others))
        X, y, params = _sorted_by_query(model, X, y, {**group_parameters(model, groups), **params})
        with task.running(X, y, params.get(weight_parameter(model)), model):
            try:
                model.fit(*([X] if y is None else [X, y]), **params)
            except (ValueError, IndexError) as error:
                _explain_resampled_weights(model, params, error)
                raise


def needs_validation(model: Estimator, params: Mapping[str, Any]) -> bool:
    return stops_early(model) and not any(name.endswith(("eval_set", "eval_X")) for name in params)


def _set_aside(model: Estimator, rows: Rows, is_in_time_order: bool) -> tuple[Rows, Rows]:
    """Split off a validation set: the last rows in time, or else a random one of whole groups."""
    n = n_rows(rows.X) or 0
    groups = rows.params.get(QUERY_IDS) if rows.groups is None else rows.groups
    if groups is not None:
        codes = InputArray(groups, "groups").ids.codes
        splitter = GroupShuffleSplit(1, test_size=_VALIDATION_SHARE, random_state=0)
        sides = next(splitter.split(codes, groups=codes))
    elif is_in_time_order:
        sides = train_test_split(np.arange(n), test_size=_VALIDATION_SHARE, shuffle=False)
    else:
        truth = InputArray(rows.y, "y")
        has_classes = is_classifier(model) and not truth.is_matrix
        classes = truth.ids.codes if has_classes and truth.ids.counts.min() > 1 else None
        sides = train_test_split(
            np.arange(n), test_size=_VALIDATION_SHARE, stratify=classes, random_state=0
        )
    return rows.take(np.sort(sides[0]), n), rows.take(np.sort(sides[1]), n)


@contextmanager
def _stopping_on(model: Estimator, validation: Rows) -> Iterator[None]:
    """Within this, a booster's fit gets these rows, as a pipeline's earlier steps leave them."""
    booster = last_step(model)
    own_fit = booster.fit

    def fit(*data: Data, **params: Any) -> Any:
        X, y, own = _sorted_by_query(model, validation.X, validation.y, dict(validation.params))
        for step in steps_of(model)[:-1]:
            # A sampler acts on the training rows only, and has no transform.
            X = step.transform(X) if hasattr(step, "transform") else X
        by_name = {name.rpartition("__")[2]: value for name, value in own.items()}
        queries = next(
            (by_name[name] for name in QUERY_PARAMETERS.values() if name in by_name), None
        )
        stopping = validation_parameters(booster, X, y, by_name.get("sample_weight"), queries)
        return own_fit(*data, **{**stopping, **params})

    # Only once the earlier steps are fitted can the rows be transformed, which is within the fit.
    booster.fit = update_wrapper(fit, own_fit)
    try:
        yield
    finally:
        del booster.fit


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


@contextmanager
def splitting_by_groups(
    model: Estimator, X: Data, y: Data, groups: Data, params: Mapping[str, Any]
) -> Iterator[None]:
    """Within this, every splitter in the model that asks for groups can split by them.

    A wrapper that is fitted on these very rows is lent its splits ready-made. One that lies deeper
    may get other rows, which only scikit-learn's metadata routing can follow.
    """
    if groups is None or "groups" in params:
        yield
        return
    steps = [step for step in steps_of(model) if not _takes_groups(step)]
    with ExitStack() as restore:
        for step in steps:
            splitter: Any = getattr(step, "cv", None)
            if _is_group_splitter(splitter) and not _has_sampler_before(step, model):
                restore.callback(step.set_params, cv=splitter)
                step.set_params(cv=list(splitter.split(X, y, groups)))
        if not routing_is_on() and any(map(_is_group_splitter, parts_within(steps))):
            if params:
                raise ValueError(
                    f"A group splitter lies deep within {type(model).__name__}, and only metadata "
                    f"routing can take both groups and {next(iter(params))} there. Call "
                    "sklearn.set_config(enable_metadata_routing=True), and set_fit_request on "
                    "each estimator that takes the latter."
                )
            restore.enter_context(sklearn.config_context(enable_metadata_routing=True))
        yield


def _takes_groups(step: Estimator) -> bool:
    return hasattr(step, "fit") and bool(has_fit_parameter(step, "groups"))


def _is_group_splitter(part: Any) -> bool:
    return hasattr(part, "get_n_splits") and asks_for_groups(part)


def _has_sampler_before(step: Estimator, model: Estimator) -> bool:
    steps = steps_of(model)
    return any(hasattr(each, "fit_resample") for each in steps[: steps.index(step)])
