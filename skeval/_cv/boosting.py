"""What is particular to boosted trees: their first rounds, and the rows that stop them early."""

import copy
import sys
from collections.abc import Mapping
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from skeval._cv.routing import is_kind, last_step
from skeval._scoring.callables.inspection import takes
from skeval._scoring.responses import RESPONSE_METHODS
from skeval._typing import Data, Estimator


class Library(NamedTuple):
    # The names of its estimators' classes.
    kinds: tuple[str, ...]
    # The names of the number of rounds, the usual one first.
    rounds: tuple[str, ...]
    default_rounds: int
    # The keyword that limits a prediction to the first rounds, if there is one.
    limit: str | None
    # The parameters that ask for early stopping on a validation set.
    stopping: tuple[str, ...]


_LIGHTGBM = Library(
    kinds=("LGBMClassifier", "LGBMRegressor", "LGBMRanker"),
    rounds=(
        "n_estimators",
        "num_iterations",
        "num_iteration",
        "n_iter",
        "num_tree",
        "num_trees",
        "num_round",
        "num_rounds",
        "nrounds",
        "num_boost_round",
        "max_iter",
    ),
    default_rounds=100,
    limit="num_iteration",
    stopping=(
        "early_stopping_round",
        "early_stopping_rounds",
        "early_stopping",
        "n_iter_no_change",
    ),
)
_XGBOOST = Library(
    kinds=("XGBClassifier", "XGBRegressor", "XGBRanker"),
    rounds=("n_estimators",),
    default_rounds=100,
    limit="iteration_range",
    stopping=("early_stopping_rounds",),
)
CATBOOST = Library(
    kinds=("CatBoostClassifier", "CatBoostRegressor", "CatBoostRanker"),
    rounds=("iterations", "n_estimators", "num_boost_round", "num_trees"),
    default_rounds=1000,
    limit="ntree_end",
    stopping=("early_stopping_rounds", "od_wait", "od_pval", "use_best_model"),
)
_HISTOGRAM = Library(
    kinds=("HistGradientBoostingClassifier", "HistGradientBoostingRegressor"),
    rounds=("max_iter",),
    default_rounds=100,
    limit=None,
    stopping=(),
)
# One fit is scored after this many numbers of rounds, each smaller than the last by this ratio.
_N_STAGES = 7
_RATIO_OF_STAGES = 1.5


def library_of(model: Estimator) -> Library | None:
    """Return the library of a booster, or of the one that a pipeline ends in."""
    libraries = (_LIGHTGBM, _XGBOOST, CATBOOST, _HISTOGRAM)
    return next((own for own in libraries if is_kind(last_step(model), *own.kinds)), None)


def default_rounds(model: Estimator) -> dict[str, int]:
    """Return a booster's parameter for its rounds, with its default, unless the user has set it."""
    library = library_of(model)
    if library is None or is_kind(last_step(model), "XGBRFClassifier", "XGBRFRegressor"):
        return {}
    params = last_step(model).get_params(deep=False)
    usual, *aliases = library.rounds
    if params.get(usual) not in (None, library.default_rounds) or any(map(params.get, aliases)):
        return {}
    # These two leave the rounds unset by default, so any number is the user's own.
    if library in (_XGBOOST, CATBOOST) and params.get(usual):
        return {}
    # With these, the first rounds of a model are not the model of fewer rounds.
    styles = {params.get(name) for name in ("boosting_type", "boosting", "booster")}
    if not styles.isdisjoint(["dart", "rf", "gblinear"]):
        return {}
    prefix = ""
    while isinstance(model, Pipeline):
        name, model = model.steps[-1]
        prefix += f"{name}__"
    return {prefix + usual: library.default_rounds}


def stages_up_to(model: Estimator, most: int) -> tuple[int, ...]:
    """Return the numbers of rounds that one fit of so many can stand for, the greatest first."""
    library = library_of(model)
    if library is None or stops_early(model):
        return ()
    booster = last_step(model)
    methods = [getattr(booster, name) for name in RESPONSE_METHODS if hasattr(booster, name)]
    if library.limit and not all(takes(method, library.limit) for method in methods):
        return ()
    return tuple(round(most / _RATIO_OF_STAGES**stage) for stage in range(_N_STAGES))


def first_rounds(model: Estimator, n_rounds: int) -> Estimator:
    """Return a view of a fitted booster, or of its pipeline, that predicts with fewer rounds."""
    view = copy.copy(model)
    if isinstance(model, Pipeline):
        *earlier, (name, last) = model.steps
        view.steps = [*earlier, (name, first_rounds(last, n_rounds))]
        return view
    for method in RESPONSE_METHODS:
        if hasattr(model, method):
            setattr(view, method, partial(_after_rounds, model, method, n_rounds))
    return view


def _after_rounds(booster: Estimator, method: str, n_rounds: int, X: Data) -> Any:
    library = library_of(booster)
    if library is None or not library.limit:
        # The booster may have stopped by itself before that round.
        n_earlier = min(n_rounds, booster.n_iter_) - 1
        return next(islice(getattr(booster, f"staged_{method}")(X), n_earlier, None))
    limit = (0, n_rounds) if library is _XGBOOST else n_rounds
    return getattr(booster, method)(X, **{library.limit: limit})


def stops_early(model: Estimator) -> bool:
    """Whether a booster's own parameters ask for a validation set."""
    library = library_of(model)
    if library is None:
        return False
    params = last_step(model).get_params(deep=False)
    return any(map(params.get, library.stopping))


def validation_parameters(
    booster: Estimator, X: Data, y: Data, weight: Data, queries: Data
) -> Mapping[str, Any]:
    """Return the arguments of a booster's fit that give it these rows to stop on."""
    library = library_of(booster)
    if library is CATBOOST:
        columns = {name: booster.get_param(name) for name in ("cat_features", "text_features")}
        pool = sys.modules["catboost"].Pool(X, y, weight=weight, group_id=queries, **columns)
        return {"eval_set": pool}
    params: dict[str, Any] = {"eval_set": [(X, y)]}
    names = {"eval_sample_weight": weight, "eval_group": queries}
    if library is _XGBOOST:
        params["verbose"] = False
        names = {"sample_weight_eval_set": weight, "eval_qid": queries}
    elif has_fit_parameter(booster, "eval_X"):
        # LightGBM 4.7 deprecates eval_set.
        params = {"eval_X": X, "eval_y": y}
    return params | {name: [value] for name, value in names.items() if value is not None}
