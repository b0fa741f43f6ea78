"""Everything about a cross-validation that is settled before any model is fitted."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator

from skeval._cv.fold_scoring import FoldMetric, FoldScoring
from skeval._cv.folds import Folds
from skeval._cv.routing import fit_parameters, fold_metric, last_step, splitter_parameters
from skeval._cv.splits import Split, groups_cut_apart, is_time_series, make_splits
from skeval._evidence.influence import derivatives, jackknife
from skeval._evidence.plan import Options, Plan, default_scoring, make_plan
from skeval._evidence.scores import ModelScore
from skeval._inputs.arrays import InputArray
from skeval._inputs.classes import positive_class
from skeval._inputs.copies import take_rows
from skeval._inputs.eval_set import EvalSet, n_rows
from skeval._notes import Note, Notes
from skeval._scoring.bound_metric import BoundMetric
from skeval._scoring.multi import named_scorers
from skeval._scoring.out_of_fold import pool
from skeval._scoring.responses import RESPONSE_METHODS
from skeval._scoring.scored_model import ScoredModel, score_model
from skeval._scoring.scorer import Scorer
from skeval._scoring.stored import Stored
from skeval._typing import Data, Estimator, Ints


class TrainingData(NamedTuple):
    """The data as the user holds it, which is how the models get it."""

    X: Data
    y: Data
    groups: Data
    sample_weight: Data
    params: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Setup:
    data: TrainingData
    eval_set: EvalSet
    # The plan for resampling. Its weights are those that the first resampled metric asks for.
    plan: Plan
    scorers: Mapping[str, Scorer]
    metrics: Mapping[str, FoldMetric]
    splits: Sequence[Split]
    # What the fit of each estimator gets.
    fit_params: Sequence[Mapping[str, Any]]
    notes: Notes

    @cached_property
    def tested_rows(self) -> Ints:
        return _tested_rows(self.splits)

    def folds(self, scoring: FoldScoring, **more: Any) -> Folds:
        return Folds(scoring, self.data.y, self.data.groups, self.splits, self.fit_params, **more)

    def mean_score(self, metric: str, name: str, by_fold: Mapping[int, ScoredModel]) -> ModelScore:
        """Return a model's mean over some folds, as a score on all the rows."""
        design = self.plan.design
        rows = [self.splits[fold][1] for fold in by_fold]
        model = ScoredModel.mean_of(list(by_fold.values()), rows, design.n_rows)
        influences = derivatives([model.kernel], design)
        influence = influences[0] if influences else None
        return ModelScore.of(metric, name, model, self.plan.eval_set, design, influence)

    def pooled_score(self, name: str, by_fold: Mapping[int, ScoredModel]) -> ModelScore | None:
        """Return a model's score on one pass through its folds together, if they can be pooled."""
        models, rows = [], np.empty(0, dtype=np.intp)
        for fold, model in by_fold.items():
            test = self.splits[fold][1]
            if np.isin(test, rows).any():
                break
            models.append(model)
            rows = np.concatenate([rows, test])
        eval_set = self.plan.eval_set.take(rows)
        if len(rows) < 2 or (pooled := pool(models, eval_set)) is None:
            return None
        design = self.plan.design.take(rows)
        (influence,) = derivatives([pooled.kernel], design) or jackknife([pooled.kernel], design)
        return ModelScore.of(pooled.bound.name, name, pooled, eval_set, design, influence)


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
    notes = _frozen_models(models)
    scoring = options.scoring
    if scoring is None:
        scoring = default_scoring(eval_set, models, notes)
    scorers = named_scorers(scoring, options.pos_label)
    bounds = [scorer._bound for scorer in scorers.values()]
    check_truth(bounds, eval_set.has_truth)
    if options.block_length is None and is_time_series(cv, groups, bounds):
        options = replace(options, block_length="auto")
    metadata = {**data.params, "groups": data.groups}
    metrics = {name: fold_metric(each, eval_set, metadata, notes) for name, each in scorers.items()}
    fit_params = fit_parameters(owner, estimators, cv, scorers, data.sample_weight, data.params)

    # The queries of every metric must stay whole, even if it is not resampled.
    planned = {
        name: scorer
        for name, scorer in scorers.items()
        if resampled in (name, None) or scorer._bound.per_query
    }
    weight = metrics[resampled or next(iter(metrics))].weight
    plan = make_plan(replace(eval_set, weight=weight), replace(options, scoring=planned), {})
    notes = plan.notes + notes
    stratify = is_classifier(next(iter(estimators.values())))
    splits = make_splits(cv, eval_set, plan.design.groups, stratify, plan.seed, for_splitter)
    notes += groups_cut_apart(splits, plan.design.groups)
    for metric in metrics.values():
        _check_metric_fits(metric.bound, models, eval_set.truth, splits)
    return Setup(data, eval_set, plan, scorers, metrics, splits, fit_params, notes)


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


def _check_metric_fits(
    bound: BoundMetric, models: Sequence[Estimator], target: InputArray, splits: Sequence[Split]
) -> None:
    """Refuse a metric that none of the models could meet."""
    if not bound.metric.is_builtin:
        return
    if bound.response in ("score", "probability") and "predict" not in (bound.methods or ()):
        has_scores = any(hasattr(model, name) for model in models for name in RESPONSE_METHODS[1:])
        if not has_scores and all(map(is_regressor, models)):
            raise ValueError(
                f"scoring={bound.name!r} needs a classifier's scores, and "
                f"{type(models[0]).__name__} is a regressor. Pass a metric of values, such as "
                "scoring='neg_root_mean_squared_error' or 'r2'."
            )
    if not all(map(is_classifier, models)) or target.is_continuous:
        return
    if bound.response == "label" and bound.threshold is None:
        # If perfect predictions cannot be scored, none can.
        tested = take_rows(target.native, _tested_rows(splits))
        score_model(bound, Stored(tested, "the predictions"), EvalSet.read(tested, target.name))
    elif bound.params.get("pos_label") is not None and not target.is_matrix:
        positive_class(target.labels.classes, bound.params["pos_label"])


def _tested_rows(splits: Sequence[Split]) -> Ints:
    return np.unique(np.concatenate([test for _, test in splits]))


def _frozen_models(models: Sequence[Estimator]) -> Notes:
    """Note a model that no fold can train, so that nothing is held out from it."""
    note = Note(
        "suspect input",
        "A FrozenEstimator is not fitted again on each fold, so it may be scored on rows that it "
        "was trained on. Pass it unfrozen, or use compare on rows that it has never seen.",
    )
    return [note] if any(isinstance(last_step(each), FrozenEstimator) for each in models) else []
