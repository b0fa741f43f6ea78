"""Make the candidates of a search: from the user's grid, or from a built-in space."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np
from scipy.stats import qmc
from sklearn.base import clone, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import ParameterGrid, ParameterSampler
from sklearn.pipeline import Pipeline

from skeval._inputs.options import listed
from skeval._search.ranges import Range
from skeval._search.spaces import SPACES, WRAPPERS, Sizes, Space, text_space
from skeval._typing import Data, Estimator, Ints

N_AUTOMATIC = 48
# The parameter that names a candidate's family.
FAMILY = "model"


@dataclass(frozen=True, eq=False)
class Family:
    """One estimator of a search, and what to try on it."""

    # None for a search's only estimator.
    name: str | None
    estimator: Estimator
    # None stands for its built-in space.
    grid: Any
    # Its share of the candidates, unless it takes its whole grid.
    n_candidates: int | None


@dataclass(frozen=True, eq=False)
class Candidate:
    # Its place among the search's families, and the parameters to set on that estimator.
    family: int
    params: dict[str, Any]
    model: Estimator


def read_families(estimator: Any, param_grid: Any, n_iter: int | None) -> list[Family]:
    if param_grid is None:
        raise TypeError("param_grid must be 'auto', a dict or a list of dicts; got None.")
    estimators: dict[str | None, Estimator] = {None: estimator}
    grids: dict[str | None, Any] = {None: param_grid}
    if isinstance(estimator, Mapping):
        estimators = dict(estimator)
        grids = dict.fromkeys(estimators, "auto") | _grids_by_name(estimator, param_grid)
    _check_estimators(list(estimators.values()))
    automatic = [name for name, grid in grids.items() if isinstance(grid, str) and grid == "auto"]
    sampled = automatic if n_iter is None else list(estimators)
    if n_iter is not None and n_iter < len(sampled):
        raise ValueError(f"n_iter={n_iter} is the total for all {len(sampled)} models. Raise it.")
    # The candidates are dealt out in turn, so the first families may have one more.
    total = n_iter or max(N_AUTOMATIC, len(sampled))
    shares = {name: len(range(turn, total, len(sampled))) for turn, name in enumerate(sampled)}
    return [
        Family(name, model, None if name in automatic else grids[name], shares.get(name))
        for name, model in estimators.items()
    ]


def _check_estimators(estimators: Sequence[Estimator]) -> None:
    if not estimators:
        raise ValueError("estimator is an empty dict. Pass at least one model.")
    for model in estimators:
        if not hasattr(model, "fit"):
            raise TypeError(f"estimator must have a fit method; got {model!r}.")
    if len({is_regressor(model) for model in estimators if hasattr(model, "__sklearn_tags__")}) > 1:
        raise ValueError(
            "estimator mixes regressors with other models. Search each kind by itself."
        )


def _grids_by_name(estimators: Mapping[Any, Estimator], param_grid: Any) -> dict[Any, Any]:
    if not all(isinstance(name, str) for name in estimators):
        raise TypeError(f"The names of the estimators must be strings; got {listed(estimators)}.")
    if isinstance(param_grid, str) and param_grid == "auto":
        return {}
    if not isinstance(param_grid, Mapping) or not param_grid.keys() <= estimators.keys():
        raise ValueError(
            "With several estimators, param_grid is a dict with a grid for any of their names, "
            f"{listed(estimators)}; got {param_grid!r}."
        )
    return {name: {} if grid is None else grid for name, grid in param_grid.items()}


def in_turns(
    families: Sequence[Family], settings: Sequence[Iterable[dict[str, Any]]]
) -> list[Candidate]:
    """Make the models, taking one from each family in turn."""
    candidates = []
    for turn in zip_longest(*settings):
        for place, (family, params) in enumerate(zip(families, turn, strict=True)):
            if params is None:
                continue
            if family.name is not None and FAMILY in params:
                raise ValueError(
                    f"The results name each candidate's estimator under {FAMILY!r}, so a grid "
                    "cannot set a step of that name. Rename the step."
                )
            model = clone(family.estimator)
            model.set_params(**clone(params, safe=False))
            candidates.append(Candidate(place, params, model))
    return candidates


def from_grid(grid: Any, n_iter: int | None, seed: int) -> ParameterGrid | ParameterSampler:
    if isinstance(grid, str):
        raise TypeError(f"param_grid must be 'auto', a dict or a list of dicts; got {grid!r}.")
    if n_iter is not None:
        # scikit-learn warns if n_iter exceeds the size of the grid, so ask for no more than that.
        n_available = len(ParameterSampler(grid, n_iter))
        chosen = ParameterSampler(grid, n_available, random_state=seed % 2**32)
    else:
        try:
            chosen = ParameterGrid(grid)
        except TypeError as error:
            raise TypeError(f"{error} To draw from distributions, pass n_iter.") from None
    if not len(chosen):
        raise ValueError("param_grid has no candidates. Pass at least one dict of values.")
    return chosen


def built_in_space(estimator: Estimator, X: Data, y: Data, train: Ints) -> Space:
    """Return the space of an estimator, for these training rows."""
    space = _space_of(estimator, Sizes([], X, y, train))
    if not space:
        raise ValueError(
            f"There is no built-in space for {estimator!r}. Pass a param_grid, or an estimator "
            "that has one, alone, in a wrapper or at the end of a pipeline: "
            f"{', '.join(sorted(SPACES))}."
        )
    return space


def _space_of(estimator: Estimator, data: Sizes) -> Space:
    if isinstance(estimator, Pipeline):
        *earlier, (name, last) = estimator.steps
        space: Space = {}
        for step_name, step in earlier:
            space |= _prefixed(step_name, _space_of_vectorizers(step))
        data = replace(data, steps=[*data.steps, *(step for _, step in earlier)])
        return space | _prefixed(name, _space_of(last, data))
    kinds = [base.__name__ for base in type(estimator).__mro__]
    wrapped = next((WRAPPERS[kind] for kind in kinds if kind in WRAPPERS), None)
    space = _own_space(estimator, data)
    if wrapped is not None and getattr(estimator, wrapped, None) is not None:
        if "TransformedTargetRegressor" in kinds:
            data = replace(data, y=_transformed_target(estimator, data))
        space |= _prefixed(wrapped, _space_of(getattr(estimator, wrapped), data))
    return space


def _own_space(estimator: Estimator, data: Sizes) -> Space:
    kind = next(
        (base.__name__ for base in type(estimator).__mro__ if base.__name__ in SPACES), None
    )
    if kind is None:
        return {}
    params = estimator.get_params(deep=False)
    space = SPACES[kind](params, data)
    if kind.startswith("CatBoost"):
        # It lists only the parameters that have been set.
        return space
    return {
        name: values
        for name, values in space.items()
        if str(params.get(name, "deprecated")) != "deprecated"
    }


def _space_of_vectorizers(step: Any) -> Space:
    if isinstance(step, FrozenEstimator) or not hasattr(step, "get_params"):
        return {}
    space = text_space(step)
    for name, part in step.get_params().items():
        space |= _prefixed(name, text_space(part))
    return space


def _transformed_target(wrapper: Estimator, data: Sizes) -> Data:
    """Return the target as the regressor inside will see it."""
    y = np.asarray(data.y, dtype=np.float64)
    table = y.reshape(len(y), -1)
    if wrapper.transformer is not None:
        return clone(wrapper.transformer).fit(table[data.rows]).transform(table)
    return y if wrapper.func is None else wrapper.func(table)


def _prefixed(prefix: str, space: Space) -> Space:
    return {f"{prefix}__{name}": values for name, values in space.items()}


def from_space(space: Space, n_candidates: int, seed: int) -> list[dict[str, Any]]:
    """Return the estimator as given, then distinct points that cover the space evenly.

    A longer list begins with the shorter one, so an extended search can reuse its fits.
    """
    sobol = qmc.Sobol(len(space), seed=seed)
    distinct: dict[str, dict[str, Any]] = {"as given": {}}
    # Spare points make up for those that coincide.
    for point in sobol.random_base2(math.ceil(math.log2(n_candidates)) + 3).tolist():
        if len(distinct) == n_candidates:
            break
        params = {name: _value(space[name], at) for name, at in zip(space, point, strict=True)}
        distinct[repr(params)] = params
    return list(distinct.values())


def _value(values: Range | list[Any], share: float) -> Any:
    return values.ppf(share) if isinstance(values, Range) else values[int(share * len(values))]
