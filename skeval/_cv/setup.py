"""Everything about a cross-validation that is settled before any model is fitted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import is_classifier

from skeval._cv.fold_scoring import FoldMetric, FoldScoring
from skeval._cv.folds import Folds
from skeval._cv.leaks import check_groups_whole, check_held_out, check_not_frozen, check_order_kept
from skeval._cv.metric_checks import check_folds_are_mixed, check_metric_fits, check_truth
from skeval._cv.routing import fit_parameters, fold_metric, query_parameters, splitter_parameters
from skeval._cv.splits import (
    Split,
    described,
    is_time_series,
    looks_forward,
    make_splits,
    tested_rows,
    without_copies,
)
from skeval._evidence.influence import derivatives
from skeval._evidence.plan import Options, Plan, default_scoring, make_plan
from skeval._evidence.scores import ModelScore
from skeval._inputs.eval_set import EvalSet, groups_in, n_rows
from skeval._notes import Notes
from skeval._scoring.multi import named_scorers
from skeval._scoring.scored_model import ScoredModel
from skeval._scoring.scorer import Scorer
from skeval._typing import Data, Estimator, Ints


class TrainingData(NamedTuple):
    """The data as the user holds it, which is how the models get it."""

    X: Data
    y: Data
    groups: Data
    sample_weight: Data
    params: Mapping[str, Any]

    @classmethod
    def of(
        cls, X: Data, y: Data, groups: Data, sample_weight: Data, params: Mapping[str, Any] | None
    ) -> Self:
        return cls(X, y, groups_in(X, groups), sample_weight, params or {})


@dataclass(frozen=True, eq=False)
class Setup:
    data: TrainingData
    eval_set: EvalSet
    # The plan for resampling. Its weights are those that the first resampled metric asks for.
    plan: Plan
    scorers: Mapping[str, Scorer]
    metrics: Mapping[str, FoldMetric]
    splits: Sequence[Split]
    # The splitter, in words.
    splitter: str
    # What the fit of each estimator gets.
    fit_params: Sequence[Mapping[str, Any]]
    notes: Notes

    @cached_property
    def tested_rows(self) -> Ints:
        return tested_rows(self.splits)

    def folds(self, scoring: FoldScoring, **more: Any) -> Folds:
        more["is_in_time_order"] = looks_forward(self.splits)
        return Folds(scoring, self.data.y, self.data.groups, self.fit_params, **more)

    def mean_score(self, metric: str, name: str, by_fold: Mapping[int, ScoredModel]) -> ModelScore:
        """Return a model's mean over some folds, as a score on all the rows."""
        design = self.plan.design
        rows = [self.splits[fold].test for fold in by_fold]
        model = ScoredModel.mean_of(list(by_fold.values()), rows, design.n_rows)
        influences = derivatives([model.kernel], design)
        influence = influences[0] if influences else None
        return ModelScore.of(metric, name, model, self.plan.eval_set, design, influence)


def set_up(
    owner: str,
    estimators: Mapping[str, Estimator],
    data: TrainingData,
    cv: Any,
    options: Options,
    *,
    candidates: Sequence[Estimator] = (),
    resampled: str | None = None,
) -> Setup:
    """Check the data and the scoring, make the splits, and route the metadata.

    ``owner`` is what errors call the caller. A search passes the ``candidates`` that it will fit
    in the place of its estimator, and names the one metric that is ``resampled``.
    """
    models = candidates or list(estimators.values())
    for_splitter = splitter_parameters(cv, data.params)
    groups = for_splitter.get("groups") if data.groups is None else data.groups
    eval_set = read_training_rows(data.X, data.y, data.sample_weight, groups)
    check_not_frozen(models)
    scoring = options.scoring
    if scoring is None:
        scoring = default_scoring(eval_set, models)
    scorers = named_scorers(scoring, options.pos_label)
    bounds = [scorer._bound for scorer in scorers.values()]
    check_truth(bounds, eval_set.has_truth)
    if options.block_length is None and is_time_series(cv, groups, bounds):
        options = replace(options, block_length="auto")
    metadata = {**data.params, "groups": data.groups}
    metrics = {name: fold_metric(each, eval_set, metadata) for name, each in scorers.items()}
    fit_params = fit_parameters(owner, estimators, cv, scorers, data.sample_weight, data.params)

    # The queries of every metric must stay whole, even if it is not resampled.
    planned = {
        name: scorer
        for name, scorer in scorers.items()
        if resampled in (name, None) or scorer._bound.per_query
    }
    weight = metrics[resampled or next(iter(metrics))].weight
    plan = make_plan(replace(eval_set, weight=weight), replace(options, scoring=planned), {})
    notes = list(plan.notes)
    fit_params = [
        own | query_parameters(model, bounds, eval_set)
        for model, own in zip(estimators.values(), fit_params, strict=True)
    ]
    stratify = is_classifier(next(iter(estimators.values())))
    splits = make_splits(cv, eval_set, plan.design.groups, stratify, plan.seed, for_splitter)
    splits = [splits[number] for number in without_copies(splits)]
    check_held_out(splits)
    check_order_kept(splits, options.block_length)
    notes += check_groups_whole(splits, plan.design.groups)
    for name, metric in metrics.items():
        check_metric_fits(metric.bound, models, eval_set, splits)
        if resampled in (name, None):
            check_folds_are_mixed(metric, eval_set, splits)
    splitter = described(
        cv, stratify and not eval_set.truth.is_matrix, plan.design.groups is not None
    )
    return Setup(data, eval_set, plan, scorers, metrics, splits, splitter, fit_params, notes)


def read_training_rows(X: Data, y: Data, sample_weight: Data, groups: Data) -> EvalSet:
    if (n := n_rows(X)) is None:
        raise TypeError(
            f"X must have rows to split into folds; got a {type(X).__name__}. Pass a list, an "
            "array, a DataFrame or a sparse matrix."
        )
    if y is None:
        return replace(EvalSet.read(np.zeros(n), "y", sample_weight, groups, X), has_truth=False)
    eval_set = EvalSet.read(y, "y", sample_weight, groups, X)
    if eval_set.truth.is_continuous:
        eval_set.truth.finite  # noqa: B018 - reading it refuses infinities before any fit
    return eval_set
