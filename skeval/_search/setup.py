"""Everything about a search that is settled before any candidate is fitted."""

import copy
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from itertools import islice
from numbers import Integral
from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import check_scoring

from skeval._cv.fold_scoring import ONLY, FoldScoring
from skeval._cv.folds import Folds
from skeval._cv.leaks import check_not_frozen
from skeval._cv.routing import last_step
from skeval._cv.setup import Setup, TrainingData, set_up
from skeval._evidence.plan import Options
from skeval._inputs import options
from skeval._inputs.options import as_seed
from skeval._resampling.engine import check_size
from skeval._scoring.bound_metric import check_has_direction
from skeval._scoring.multi import is_several, named_scorers
from skeval._scoring.scorer import Scorer, get_scorer, with_pos_label
from skeval._search.candidates import (
    MOST_IN_TIME,
    N_AUTOMATIC,
    Candidate,
    Family,
    built_in_space,
    from_grid,
    from_space,
    in_turns,
    read_families,
)
from skeval._search.ensemble import method_to_average
from skeval._search.safeguard import watched_metrics
from skeval._typing import Estimator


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
