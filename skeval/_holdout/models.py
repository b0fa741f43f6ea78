"""Name the models of a call."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from skeval._inputs.eval_set import EvalSet, n_rows
from skeval._inputs.options import listed
from skeval._scoring.responses import Fitted, Responses
from skeval._typing import Data, Estimator


def default_names(estimators: Sequence[Estimator]) -> list[str]:
    """Name models by their class, or a pipeline by its last step's, numbered where they clash."""

    def name(model: Estimator) -> str:
        if hasattr(model, "best_estimator_"):
            return f"tuned {name(model.best_estimator_)}"
        steps = getattr(model, "steps", None)
        return name(steps[-1][1]) if isinstance(steps, list) else type(model).__name__

    names = list(map(name, estimators))
    counts = Counter(names)
    return [f"{each} ({i})" if counts[each] > 1 else each for i, each in enumerate(names, start=1)]


def fitted_models(estimators: Mapping[str, Estimator], X: Data) -> dict[str, Responses]:
    models = {name: Fitted(estimator, X, name) for name, estimator in estimators.items()}
    for responses in models.values():
        responses.check()
    if n_rows(X) is None and hasattr(X, "__next__"):
        raise TypeError("X is an iterator, which the first prediction would use up. Pass list(X).")
    return dict(models)


def by_name(models: Any, argument: str, name_all: Callable[[Any], list[str]]) -> dict[str, Any]:
    if isinstance(models, list | tuple):
        return dict(zip(name_all(models), models, strict=True))
    if not isinstance(models, Mapping) and not hasattr(models, "columns"):
        raise TypeError(
            f"{argument} must be a dict by name, or a list; got a {type(models).__name__}."
        )
    keys = list(models if isinstance(models, Mapping) else models.columns)
    named = {str(key): models[key] for key in keys}
    if len(named) < len(keys):
        raise ValueError(f"The names in {argument} must differ as text; got {listed(keys)}.")
    return named


def stored_eval_set(
    y_true: Data, models: Mapping[str, Responses], sample_weight: Data, groups: Data
) -> EvalSet:
    """Read the test set of stored predictions, which need no truth if they are scores of items."""
    outputs = [each for model in models.values() for each in model.inputs]
    if y_true is not None or not outputs:
        return EvalSet.read(y_true, "y_true", sample_weight, groups)
    placeholder = np.zeros(len(outputs[0]), dtype=np.intp)
    return replace(
        EvalSet.read(placeholder, outputs[0].name, sample_weight, groups), has_truth=False
    )
