"""Everything about a cross-validation that is settled, or refused, before any model is fitted."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.dummy import DummyClassifier

from skeval._cv.fold_scoring import FoldMetric, FoldScoring
from skeval._cv.folds import Folds
from skeval._cv.routing import fit_parameters, fold_metric, query_parameters, splitter_parameters
from skeval._cv.splits import (
    Split,
    check_groups_whole,
    check_held_out,
    check_not_frozen,
    check_order_kept,
    described,
    is_time_series,
    looks_forward,
    make_splits,
    tested_rows,
    without_copies,
)
from skeval._evidence.plan import Options, Plan, default_scoring, make_plan
from skeval._evidence.scores import ModelScore, derivatives
from skeval._inputs.eval_set import EvalSet, groups_in, n_rows
from skeval._notes import Notes, muted
from skeval._scoring.bound_metric import BoundMetric
from skeval._scoring.by_fold import check_mixed, compares_rows
from skeval._scoring.callables.declarations import is_declared
from skeval._scoring.callables.sklearn_kernels import metric_of_scorer
from skeval._scoring.responses import RESPONSE_METHODS, Fitted, Responses, Stored
from skeval._scoring.scored_model import ScoredModel, score_model
from skeval._scoring.scorer import Scorer, named_scorers
from skeval._typing import Data, Estimator, Ints, Label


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
        return Folds(
            scoring,
            self.data.y,
            self.data.groups,
            self.fit_params,
            is_in_time_order=looks_forward(self.splits),
            **more,
        )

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


def check_truth(metrics: Iterable[BoundMetric], has_truth: bool) -> None:
    need_truth = [each.name for each in metrics if each.response != "estimator"]
    if need_truth and not has_truth:
        raise ValueError(
            f"{need_truth[0]} requires y to be passed, but the target y is None. Pass y or, for a "
            "model that needs none, a function of (estimator, X, y) as scoring; a search also "
            "takes None."
        )


def check_folds_are_mixed(metric: FoldMetric, eval_set: EvalSet, splits: Sequence[Split]) -> None:
    if compares_rows(metric.bound, eval_set.truth):
        weighted = replace(eval_set, weight=metric.weight)
        check_mixed(metric.bound.name, weighted, [each.test for each in splits])


def check_metric_fits(
    bound: BoundMetric, models: Sequence[Estimator], eval_set: EvalSet, splits: Sequence[Split]
) -> None:
    """Try a metric of skeval's or scikit-learn's on a classifier that needs no training."""
    known = metric_of_scorer(bound) or bound
    if not is_declared(known.function):
        return
    if known.response in ("score", "probability") and "predict" not in (known.methods or ()):
        has_scores = any(hasattr(model, name) for model in models for name in RESPONSE_METHODS[1:])
        if not has_scores and all(map(is_regressor, models)):
            raise ValueError(
                f"scoring={bound.name!r} needs a classifier's scores, and "
                f"{type(models[0]).__name__} is a regressor. Pass a metric of values, such as "
                "scoring='neg_root_mean_squared_error' or 'r2'."
            )
    if not all(map(is_classifier, models)) or eval_set.truth.is_continuous:
        return
    # If perfect predictions cannot be scored, none can.
    tested = replace(eval_set.take(tested_rows(splits)), weight=None, whole_truth=None)
    if known.response == "label" and known.threshold is None:
        perfect: Responses = Stored(tested.truth.native, "the predictions")
    elif not eval_set.truth.is_matrix:
        perfect = _perfect_scores(tested, eval_set.truth.labels.classes)
    else:
        return
    with muted():
        score_model(bound, perfect, tested, resamples=False)


def _perfect_scores(tested: EvalSet, classes: Sequence[Label]) -> Fitted:
    stand_in = DummyClassifier()
    stand_in.classes_ = np.array(classes)
    stand_in.decision_function = stand_in.predict_proba
    is_true = tested.truth.labels.codes_in(classes)[:, None] == np.arange(len(classes))
    chances = is_true.astype(np.float64)
    responses = Fitted(stand_in, tested.X, "a classifier")
    responses.stored = {
        "predict": tested.truth.array,
        "predict_proba": chances,
        "decision_function": chances[:, 1] if len(classes) == 2 else chances,
    }
    return responses
