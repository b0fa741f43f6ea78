"""Settle a search before any fit: its scorers, its folds and its candidates."""

import copy
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from numbers import Integral
from typing import Any

import numpy as np
from scipy.stats import qmc
from sklearn.base import ClassifierMixin, RegressorMixin, clone, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import check_scoring
from sklearn.model_selection import ParameterGrid, ParameterSampler
from sklearn.pipeline import Pipeline

from skeval._cv.boosting import default_rounds
from skeval._cv.fold_scoring import ONLY, FoldScoring
from skeval._cv.folds import Folds
from skeval._cv.routing import last_step
from skeval._cv.setup import Setup, TrainingData, set_up
from skeval._cv.splits import check_not_frozen
from skeval._evidence.plan import Options
from skeval._inputs import options
from skeval._inputs.options import as_seed, listed
from skeval._resampling.engine import check_size
from skeval._scoring.bound_metric import check_has_direction
from skeval._scoring.scorer import Scorer, get_scorer, is_several, named_scorers, with_pos_label
from skeval._search.ensemble import method_to_average
from skeval._search.safeguard import watched_metrics
from skeval._search.spaces import SPACES, WRAPPERS, Range, Sizes, Space, most_rounds, text_space
from skeval._typing import Data, Estimator, Ints

N_AUTOMATIC = 48
# The most candidates that a budget of time may try, and the largest grid that is shuffled whole.
MOST_IN_TIME = 4096
_MOST_SHUFFLED = 10**6
_LOT = 256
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


@dataclass(frozen=True, eq=False)
class Candidate:
    # Its place among the search's families, and the parameters to set on that estimator.
    family: int
    params: dict[str, Any]
    model: Estimator
    # For a booster, the parameter that is cut down to its best number of rounds.
    rounds: str | None = None
    # For an ensemble, the candidates that it is the mean of, the best first.
    members: tuple[int, ...] = ()

    def with_rounds(self, n_rounds: int) -> "Candidate":
        chosen = {str(self.rounds): n_rounds}
        model = clone(self.model).set_params(**chosen)
        return replace(self, params=self.params | chosen, model=model)


def read_families(estimator: Any, param_grid: Any, n_iter: int | None) -> list[Family]:
    if param_grid is None:
        raise TypeError("param_grid must be 'auto', a dict or a list of dicts; got None.")
    estimators: dict[str | None, Estimator] = {None: estimator}
    grids: dict[str | None, Any] = {None: param_grid}
    if isinstance(estimator, Mapping):
        estimators = dict(estimator)
        grids = dict.fromkeys(estimators, "auto") | _grids_by_name(estimator, param_grid)
    _check_estimators(list(estimators.values()))
    if n_iter is not None and n_iter < len(estimators):
        raise ValueError(
            f"n_iter={n_iter} is the total for all {len(estimators)} models. Raise it."
        )
    automatic = [name for name, grid in grids.items() if isinstance(grid, str) and grid == "auto"]
    return [
        Family(name, model, None if name in automatic else grids[name])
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
) -> Iterator[Candidate]:
    """Make the models, taking one from each family in turn."""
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
            # The estimator as given has no other parameter, and keeps its rounds.
            is_drawn = family.grid is None and len(params) > 1
            rounds = next(iter(default_rounds(family.estimator)), None) if is_drawn else None
            yield Candidate(place, params, model, rounds)


def from_grid(grid: Any, n_iter: int | None, seed: int) -> Iterable[dict[str, Any]]:
    """Return the whole grid, or random candidates. Fewer of those are the first of more."""
    if isinstance(grid, str):
        raise TypeError(f"param_grid must be 'auto', a dict or a list of dicts; got {grid!r}.")
    sampler = ParameterSampler(grid, n_iter or 1, random_state=seed % 2**32)
    try:
        whole = ParameterGrid(grid)
    except TypeError as error:
        if n_iter is None:
            raise TypeError(f"{error} To draw from distributions, pass n_iter.") from None
        return sampler  # type: ignore[no-any-return]
    if not len(whole):
        raise ValueError("param_grid has no candidates. Pass at least one dict of values.")
    if n_iter is None or len(whole) > _MOST_SHUFFLED:
        return sampler if n_iter else whole  # type: ignore[no-any-return]
    order = np.random.RandomState(seed % 2**32).permutation(len(whole))
    return map(whole.__getitem__, order[:n_iter].tolist())


def built_in_space(estimator: Estimator, X: Data, y: Data, train: Ints) -> Space:
    """Return the space of an estimator, for these training rows."""
    rounds = default_rounds(estimator)
    data = Sizes([], X, y, train, tunes_rounds=bool(rounds))
    space = _space_of(estimator, data) | dict.fromkeys(rounds, most_rounds(data))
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


def from_space(estimator: Estimator, space: Space, seed: int) -> Iterator[dict[str, Any]]:
    """Yield the estimator as given, then distinct points that cover the space evenly."""
    yield default_rounds(estimator)
    sobol = qmc.Sobol(len(space), seed=seed)
    seen: set[str] = set()
    n_before = -1
    while len(seen) > n_before:
        n_before = len(seen)
        for point in sobol.random(_LOT).tolist():
            params = {name: _value(space[name], at) for name, at in zip(space, point, strict=True)}
            if repr(params) not in seen:
                seen.add(repr(params))
                yield params


def _value(values: Range | list[Any], share: float) -> Any:
    return values.ppf(share) if isinstance(values, Range) else values[int(share * len(values))]


@dataclass(frozen=True, eq=False)
class SearchSetup:
    cv: Setup
    families: list[Family]
    # They are made as they are needed, since a budget of time may reach only a few.
    candidates: Iterator[Candidate]
    folds: Folds
    # The name of the metric that is raced, chosen and corrected on.
    metric: str
    # The attributes of the fitted search that are known already.
    attributes: dict[str, Any]
    # Whether more candidates may join a finished race, as under a budget or with an ensemble.
    is_run_again: bool


def set_up_search(search: Any, options: Options, data: TrainingData) -> SearchSetup:
    seed = as_seed(options.random_state)
    families = read_families(search.estimator, search.param_grid, search.n_iter)
    n_iter = search.n_iter or (MOST_IN_TIME if search.max_time else None)

    def of_grid(family: Family) -> Iterable[dict[str, Any]]:
        return [{}] if family.grid is None else from_grid(family.grid, n_iter, seed)

    settings = list(map(of_grid, families))
    n_planned = n_iter or sum(len(each) for each in settings if isinstance(each, Sized))
    check_size(n_planned, options.n_resamples, ", or try fewer candidates with n_iter")
    # A built-in space depends on the folds, so until they are made the estimator stands in for it.
    n_checked = N_AUTOMATIC if search.max_time else n_iter
    models = [each.model for each in islice(in_turns(families, settings), n_checked)]
    check_not_frozen([family.grid for family in families])
    scorers = read_scorers(search.scoring, models)
    scorers = {name: with_pos_label(each, options.pos_label) for name, each in scorers.items()}
    refit_name = search.refit if isinstance(search.refit, str) else None
    tuned = refit_name if refit_name in scorers else next(iter(scorers))
    check_has_direction(scorers[tuned].name, scorers[tuned]._bound.ideal, "A search")
    cv = set_up(
        type(search).__name__,
        routed_estimators(search.estimator),
        data,
        search.cv,
        replace(options, scoring=scorers),
        candidates=models,
        resampled=tuned,
    )

    attributes: dict[str, Any] = {
        "scorer_": scorers if is_several(search.scoring) else scorers[ONLY]
    }
    smallest = min(cv.splits, key=lambda split: split.n_train).train
    automatic = [family for family in families if family.grid is None]
    spaces = {}
    # The checks above used up the first settings of each grid, so they are drawn again.
    settings = list(map(of_grid, families))
    for turn, family in enumerate(automatic):
        spaces[family.name] = built_in_space(family.estimator, data.X, data.y, smallest)
        # The candidates are dealt out in turn, so the first families may have one more.
        share = n_iter or len(range(turn, max(N_AUTOMATIC, len(automatic)), len(automatic)))
        drawn = from_space(family.estimator, spaces[family.name], seed)
        settings[families.index(family)] = islice(drawn, share)
    scoring = FoldScoring(cv.eval_set, cv.metrics, refit_name, raises=search.error_score == "raise")
    if spaces:
        attributes["param_space_"] = spaces.get(None, spaces)
        if not callable(search.refit):
            scoring = replace(scoring, watched=watched_metrics(cv.metrics[tuned], cv.eval_set))
    folds = cv.folds(
        scoring,
        scores_train=search.return_train_score,
        keeps=method_to_average(models, cv.eval_set) if search.ensemble else None,
        pre_dispatch=search.pre_dispatch,
    )
    candidates = islice(in_turns(families, settings), n_iter)
    is_run_again = bool(search.max_time or search.ensemble)
    return SearchSetup(
        cv, families, candidates, folds, scorers[tuned].name, attributes, is_run_again
    )


def routed_estimators(estimator: Any) -> dict[str, Estimator]:
    if isinstance(estimator, Mapping):
        return {f"estimator {name}": model for name, model in estimator.items()}
    return {"estimator": estimator}


def _own_score(model: Estimator) -> str | None:
    """Name what a model's score method computes, if that is known and so can be resampled fast."""
    from sklearn.neighbors import KNeighborsClassifier  # slow to import

    return {
        ClassifierMixin.score: "accuracy",
        KNeighborsClassifier.score: "accuracy",
        RegressorMixin.score: "r2",
    }.get(getattr(type(last_step(model)), "score", None))


def read_scorers(scoring: Any, models: Sequence[Estimator]) -> dict[str, Scorer]:
    """Return copies of the scorers, under the names that ``cv_results_`` gives them."""
    if scoring is None:
        name, *others = set(map(_own_score, models))
        scoring = name if name and not others else check_scoring(models[0])
    scorers = named_scorers(scoring) if is_several(scoring) else {ONLY: get_scorer(scoring)}
    return {name: copy.copy(scorer) for name, scorer in scorers.items()}


def check_refit(refit: Any, several: Collection[str] = ()) -> None:
    if not isinstance(refit, str) and not callable(refit):
        options.flag("refit, unless it is a name or a function,", refit)
    if several and refit and not callable(refit) and refit not in several:
        raise ValueError(
            "For multi-metric scoring, the parameter refit must be set to a scorer key "
            f"({options.listed(several)}), to a function that chooses, or to False; got {refit!r}."
        )


def chosen_by(refit: Any, results: dict[str, Any]) -> int:
    index = refit(results)
    count = len(results["params"])
    if not isinstance(index, Integral):
        raise TypeError(f"best_index_ returned is not an integer: refit gave {index!r}.")
    if not 0 <= int(index) < count:
        raise IndexError(f"best_index_ index out of range: refit gave {index} of {count}.")
    return int(index)
