"""The models of a call: their names, their responses, and several runs of one recipe."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from skeval._inputs.arrays import InputArray
from skeval._inputs.containers import column_names
from skeval._inputs.eval_set import PASS_RUNS, EvalSet, Runs, n_rows
from skeval._inputs.options import listed
from skeval._inputs.predictions import check_only_scores
from skeval._scoring.callables.inspection import brackets
from skeval._scoring.responses import Fitted, Responses, Stored
from skeval._typing import Data, Estimator

# The responses of each model by name: one, or one for each of its runs.
Models: TypeAlias = Mapping[str, Sequence[Responses]]

_LONGEST_NAME = 90


def default_names(estimators: Sequence[Estimator]) -> list[str]:
    """Name models by their class, or a pipeline by its last step's, numbered where they clash."""

    def name(model: Estimator) -> str:
        if hasattr(model, "best_estimator_"):
            return f"tuned {name(model.best_estimator_)}"
        steps = getattr(model, "steps", None)
        if isinstance(steps, list):
            return name(steps[-1][1])
        return type(model).__name__

    names = list(map(name, estimators))
    counts = Counter(names)
    return [f"{each} ({i})" if counts[each] > 1 else each for i, each in enumerate(names, start=1)]


def descriptive_names(estimators: Sequence[Estimator]) -> list[str]:
    """Like ``default_names``, but name pipelines that end alike by where they differ."""
    models = [each[0] if isinstance(each, Runs) else each for each in estimators]
    names = default_names(models)
    stems = [default_names([each])[0] for each in models]
    for stem in set(stems):
        alike = [i for i, own in enumerate(stems) if own == stem]
        if len(alike) > 1 and any(hasattr(models[i], "steps") for i in alike):
            found = _differences([models[i] for i in alike], stem)
            if len(set(found)) == len(found) and max(map(len, found)) <= _LONGEST_NAME:
                for i, name in zip(alike, found, strict=True):
                    names[i] = name
    return names


def _differences(models: Sequence[Estimator], stem: str) -> list[str]:
    steps = [[step for _, step in getattr(each, "steps", [("", each)])] for each in models]
    steps = [[step for step in own if hasattr(step, "get_params")] for own in steps]
    kinds = [[type(step).__name__ for step in own[:-1]] for own in steps]
    shared = set.intersection(*map(set, kinds))
    params = [
        {
            (type(s).__name__, k): brackets({k: v}, ())[1:-1]
            for s in own
            for k, v in s.get_params(deep=False).items()
        }
        for own in steps
    ]
    varied = [
        k for k in params[0] if all(k in p for p in params) and len({p[k] for p in params}) > 1
    ]
    names = []
    for own, values in zip(kinds, params, strict=True):
        name = " + ".join([*(kind for kind in own if kind not in shared), stem])
        names.append(f"{name} ({', '.join(values[key] for key in varied)})" if varied else name)
    return names


def fitted_models(estimators: Mapping[str, Estimator], X: Data) -> Models:
    models = {
        name: [Fitted(run, X, name) for run in _runs(each)] for name, each in estimators.items()
    }
    for runs in models.values():
        for responses in runs:
            responses.check()
    if n_rows(X) is None and hasattr(X, "__next__"):
        raise TypeError("X is an iterator, which the first prediction would use up. Pass list(X).")
    return models


def stored_runs(prediction: Any, argument: str) -> Sequence[Responses]:
    if isinstance(prediction, Runs):
        return [Stored(run, f"{argument}[{i}]") for i, run in enumerate(prediction)]
    return [Stored(prediction, argument)]


def stored_models(predictions: Any, has_truth: bool) -> Models:
    if column_names(predictions) and not has_truth:
        check_only_scores(InputArray(predictions, "predictions"), are_samples=False)
    named = by_name(
        predictions, "predictions", lambda each: [f"model {i + 1}" for i in range(len(each))]
    )
    return {name: stored_runs(each, f"predictions[{name!r}]") for name, each in named.items()}


def _runs(model: Any) -> Sequence[Any]:
    return model if isinstance(model, Runs) else [model]


def every_run(models: Models) -> list[Responses]:
    return [run for runs in models.values() for run in runs]


def by_name(models: Any, argument: str, name_all: Callable[[Any], list[str]]) -> dict[str, Any]:
    if isinstance(models, list | tuple):
        return dict(zip(name_all(models), models, strict=True))
    if not isinstance(models, Mapping) and not column_names(models):
        raise TypeError(
            f"{argument} must be a dict by name, or a list; got a {type(models).__name__}."
        )
    keys = list(models if isinstance(models, Mapping) else column_names(models))
    named = {str(key): models[key] for key in keys}
    if len(named) < len(keys):
        raise ValueError(f"The names in {argument} must differ as text; got {listed(keys)}.")
    return named


def stored_eval_set(y_true: Data, models: Models, sample_weight: Data, groups: Data) -> EvalSet:
    """Read the test set of stored predictions, which need no truth if they are scores of items."""
    outputs = [each for model in every_run(models) for each in model.inputs]
    if y_true is not None or not outputs:
        return EvalSet.read(y_true, "y_true", sample_weight, groups)
    for each in outputs:
        is_list = isinstance(each.given, list | tuple) and hasattr(each.given[0], "shape")
        if is_list and each.is_matrix and each.shape[1] > each.shape[0]:
            raise ValueError(
                f"{each.name} is a list of {len(each)} long arrays. {PASS_RUNS} For several "
                "generations of each item, pass one array with a row for each item."
            )
    placeholder = np.zeros(len(outputs[0]), dtype=np.intp)
    return replace(
        EvalSet.read(placeholder, outputs[0].name, sample_weight, groups), has_truth=False
    )
