"""Everything about a search that is settled before any candidate is fitted."""

import copy
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.metrics import check_scoring

from skeval._cv.fold_scoring import ONLY, FoldScoring
from skeval._cv.folds import Folds
from skeval._cv.routing import last_step
from skeval._cv.setup import Setup, TrainingData, set_up
from skeval._evidence.plan import Options
from skeval._inputs import options
from skeval._inputs.options import as_seed
from skeval._resampling.engine import check_size
from skeval._scoring.multi import is_several, named_scorers
from skeval._scoring.scorer import Scorer, get_scorer, with_pos_label
from skeval._search.candidates import (
    N_AUTOMATIC,
    Candidates,
    built_in_space,
    from_grid,
    from_space,
)
from skeval._typing import Estimator


@dataclass(frozen=True, eq=False)
class SearchSetup:
    cv: Setup
    candidates: Candidates
    models: list[Estimator]
    folds: Folds
    # The name of the metric that is raced, chosen and corrected on.
    metric: str
    # The attributes of the fitted search that are known already.
    attributes: dict[str, Any]


def set_up_search(search: Any, options: Options, data: TrainingData) -> SearchSetup:
    estimator = search.estimator
    seed = as_seed(options.random_state)
    is_automatic = isinstance(search.param_grid, str) and search.param_grid == "auto"
    if is_automatic:
        # The space depends on the folds, so until they are made the estimator stands in for it.
        grid: Any = [{}]
        n_candidates = search.n_iter or N_AUTOMATIC
    else:
        grid = from_grid(search.param_grid, search.n_iter, seed)
        n_candidates = len(grid)
    check_size(n_candidates, options.n_resamples, ", or try fewer candidates with n_iter")
    candidates = list(grid)
    models = _models(estimator, candidates)

    scorers = read_scorers(search.scoring, models)
    scorers = {name: with_pos_label(each, options.pos_label) for name, each in scorers.items()}
    refit_name = search.refit if isinstance(search.refit, str) else None
    tuned = refit_name if refit_name in scorers else next(iter(scorers))
    options = replace(options, scoring=scorers)
    cv = set_up(
        type(search).__name__,
        {"estimator": estimator},
        data,
        search.cv,
        options,
        candidates=models,
        resampled=tuned,
    )

    attributes: dict[str, Any] = {
        "scorer_": scorers if is_several(search.scoring) else scorers[ONLY]
    }
    if is_automatic:
        smallest = min((train for train, _ in cv.splits), key=len)
        attributes["param_space_"] = built_in_space(estimator, data.X, data.y, smallest)
        candidates = from_space(attributes["param_space_"], n_candidates, seed)
        models = _models(estimator, candidates)
    folds = cv.folds(
        FoldScoring(cv.eval_set, cv.metrics, refit_name, raises=search.error_score == "raise"),
        cv.fit_params[0],
        scores_train=search.return_train_score,
        pre_dispatch=search.pre_dispatch,
    )
    return SearchSetup(cv, candidates, models, folds, scorers[tuned].name, attributes)


def _models(estimator: Estimator, candidates: Candidates) -> list[Estimator]:
    models = [clone(estimator) for _ in candidates]
    for model, params in zip(models, candidates, strict=True):
        model.set_params(**clone(params, safe=False))
    return models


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
