"""Everything about a search that is settled before any candidate is fitted."""

import copy
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.metrics import check_scoring

from skeval._cv.fold_scoring import ONLY, FoldScoring
from skeval._cv.folds import Folds, read_training_rows
from skeval._cv.preflight import check_metric_fits, check_truth, frozen_notes
from skeval._cv.routing import fit_parameters, fold_metric, last_step, splitter_parameters
from skeval._cv.splits import grouped_splits
from skeval._evidence.plan import Options, make_plan
from skeval._inputs import options
from skeval._inputs.options import as_seed
from skeval._notes import Notes
from skeval._resampling.engine import check_size
from skeval._scoring.bound_metric import BoundMetric
from skeval._scoring.multi import is_several, named_scorers
from skeval._scoring.scorer import Scorer, get_scorer
from skeval._search.candidates import (
    N_AUTOMATIC,
    Candidates,
    built_in_space,
    from_grid,
    from_space,
)
from skeval._search.racing import OutOfFold
from skeval._typing import Data, Estimator


@dataclass(frozen=True, eq=False)
class Setup:
    candidates: Candidates
    models: list[Estimator]
    folds: Folds
    bootstrap: OutOfFold
    # The metric that is raced, chosen and corrected on.
    tuned: BoundMetric
    # Those of the fitted search's that are known already.
    attributes: dict[str, Any]
    notes: Notes


def set_up(
    search: Any,
    options: Options,
    X: Data,
    y: Data,
    groups: Data,
    sample_weight: Data,
    params: Mapping[str, Any],
) -> Setup:
    estimator, seed = search.estimator, as_seed(options.random_state)
    is_automatic = isinstance(search.param_grid, str) and search.param_grid == "auto"
    grid = [{}] if is_automatic else from_grid(search.param_grid, search.n_iter, seed)
    n_candidates = (search.n_iter or N_AUTOMATIC) if is_automatic else len(grid)
    check_size(n_candidates, options.n_resamples, ", or try fewer candidates with n_iter")
    candidates = list(grid)
    models = _models(estimator, candidates)

    for_splitter = splitter_parameters(search.cv, params)
    units = for_splitter.get("groups") if groups is None else groups
    eval_set, notes = read_training_rows(X, y, sample_weight, units), frozen_notes(models)
    scorers = read_scorers(search.scoring, models)
    check_truth([each._bound for each in scorers.values()], eval_set.has_truth)
    metadata = {**params, "groups": groups}
    metrics = {name: fold_metric(each, eval_set, metadata, notes) for name, each in scorers.items()}
    wanted = search.refit if isinstance(search.refit, str) else None
    lead = wanted if wanted in scorers else next(iter(scorers))
    [fit_params] = fit_parameters(search, {"estimator": estimator}, sample_weight, params)

    # Any metric's queries must stay whole, though only the leading one is resampled.
    planned = {
        name: each for name, each in scorers.items() if name == lead or each._bound.per_query
    }
    weight = metrics[lead].weight
    plan = make_plan(replace(eval_set, weight=weight), replace(options, scoring=planned), {})
    notes, design = plan.notes + notes, plan.design
    splits = grouped_splits(
        search.cv, eval_set, design.groups, is_classifier(estimator), notes, **for_splitter
    )
    for metric in metrics.values():
        check_metric_fits(metric.bound, models, eval_set.truth, splits)

    attributes: dict[str, Any] = {
        "scorer_": scorers if is_several(search.scoring) else scorers[ONLY]
    }
    if is_automatic:
        smallest = min((train for train, _ in splits), key=len)
        attributes["param_space_"] = built_in_space(estimator, X, y, smallest)
        candidates = from_space(attributes["param_space_"], n_candidates, seed)
        models = _models(estimator, candidates)
    folds = Folds(
        FoldScoring(eval_set, metrics, wanted, raises=search.error_score == "raise"),
        y,
        groups,
        splits,
        fit_params,
        scores_train=search.return_train_score,
        pre_dispatch=search.pre_dispatch,
    )
    bootstrap = OutOfFold(design, weight, options.n_resamples, seed, options.n_jobs)
    return Setup(candidates, models, folds, bootstrap, metrics[lead].bound, attributes, notes)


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
    index, count = refit(results), len(results["params"])
    if not isinstance(index, Integral):
        raise TypeError(f"best_index_ returned is not an integer: refit gave {index!r}.")
    if not 0 <= int(index) < count:
        raise IndexError(f"best_index_ index out of range: refit gave {index} of {count}.")
    return int(index)
