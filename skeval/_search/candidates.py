"""Make the candidates of a search: from the user's grid, or from a built-in space."""

import math
from typing import Any, TypeAlias

from scipy.stats import qmc
from sklearn.model_selection import ParameterGrid, ParameterSampler
from sklearn.pipeline import Pipeline

from skeval._search.ranges import Range
from skeval._search.spaces import SPACES, Sizes, Space
from skeval._typing import Data, Estimator, Ints

Candidates: TypeAlias = list[dict[str, Any]]

N_AUTOMATIC = 48


def from_grid(grid: Any, n_iter: int | None, seed: int) -> ParameterGrid | ParameterSampler:
    if isinstance(grid, str):
        raise TypeError(f"param_grid must be 'auto', a dict or a list of dicts; got {grid!r}.")
    if n_iter is not None:
        chosen = ParameterSampler(grid, n_iter, random_state=seed % 2**32)
    else:
        try:
            chosen = ParameterGrid(grid)
        except TypeError as error:
            raise TypeError(f"{error} To draw from distributions, pass n_iter.") from None
    if not len(chosen):
        raise ValueError("param_grid has no candidates. Pass at least one dict of values.")
    return chosen


def built_in_space(estimator: Estimator, X: Data, y: Data, train: Ints) -> Space:
    """Return the space of an estimator or of a pipeline's last step, for these training rows."""
    prefix, steps = "", list[Estimator]()
    while isinstance(estimator, Pipeline):
        *earlier, (name, estimator) = estimator.steps
        prefix, steps = f"{prefix}{name}__", steps + [step for _, step in earlier]
    kinds = [base.__name__ for base in type(estimator).__mro__ if base.__name__ in SPACES]
    params = estimator.get_params(deep=False) if kinds else {}
    space = SPACES[kinds[0]](params, Sizes(steps, X, y, train)) if kinds else {}
    usable = [name for name in space if name in params and str(params[name]) != "deprecated"]
    if not usable:
        raise ValueError(
            f"There is no built-in space for {estimator!r}. Pass a param_grid, or an estimator "
            f"that has one, alone or at the end of a pipeline: {', '.join(sorted(SPACES))}."
        )
    return {prefix + name: space[name] for name in usable}


def from_space(space: Space, n_candidates: int, seed: int) -> Candidates:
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
