"""Find the metrics that compare rows with each other, and score those fold by fold.

Each fold's model has its own scale for scores and its own numbers for clusters. So such a metric
must never set a row of one fold against a row of another.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from skeval._inputs.arrays import InputArray
from skeval._inputs.containers import dense
from skeval._inputs.eval_set import EvalSet
from skeval._kernels.base import Kernel
from skeval._kernels.means import MeanOverFolds
from skeval._notes import Note, UndefinedError, muted
from skeval._scoring.bound_metric import BoundMetric
from skeval._scoring.callables.declarations import ORDER_ONLY, metric_within
from skeval._scoring.callables.inspection import bound_options, inner_function
from skeval._scoring.responses import OutOfFold
from skeval._scoring.scored_model import ScoredModel, score_model
from skeval._typing import Bools, Floats, Ints
from skeval.metrics._custom import MadeMetric

# From the shape of one of a model's outputs to values that take its place.
MadeUp: TypeAlias = Callable[[tuple[int, ...]], Floats]


def is_by_fold(bound: BoundMetric, repeat: OutOfFold, eval_set: EvalSet) -> bool:
    """Whether a metric must score this model's responses fold by fold."""

    def score_with(values: MadeUp) -> float:
        return score_model(bound, repeat.made_up(values), eval_set, resamples=False).score

    return repeat.is_clusterer or compares_rows(bound, eval_set.truth, score_with)


def compares_rows(
    bound: BoundMetric, truth: InputArray, score_with: Callable[[MadeUp], float] | None = None
) -> bool:
    """Whether a metric reads only how rows stand to each other, as AUC and clustering metrics do.

    A function that is not known is tried through ``score_with``, if that is given.
    """
    if bound.threshold is not None or bound.per_query:
        return False
    metric = metric_within(inner_function(bound.function))
    if metric is None or isinstance(metric.function, MadeMetric):
        return score_with is not None and _is_blind_to_scale(score_with, truth)
    if metric.function.__module__.startswith("sklearn.metrics.cluster"):
        return True
    if metric.response == "ranking":
        return not truth.is_matrix
    is_of_a_curve = metric.function in ORDER_ONLY or metric.is_builtin
    average = (bound_options(bound.function) | bound.options).get("average")
    return metric.response == "score" and is_of_a_curve and average != "samples"


def _is_blind_to_scale(score_with: Callable[[MadeUp], float], truth: InputArray) -> bool:
    """Whether rescaling all the rows keeps a function's value, while rescaling some does not."""

    def value(is_rescaled: Bools) -> float:
        return score_with(lambda shape: _random_scores(shape, is_rescaled))

    # A function that cannot take made-up scores reads more than their order.
    with muted(), suppress(Exception):
        some = _like_the_first(truth)
        of_none = value(np.zeros_like(some))
        of_all, *of_some = (
            math.isclose(value(rows), of_none, abs_tol=1e-12)
            for rows in (np.ones_like(some), some, ~some)
        )
        return of_all and not all(of_some)
    return False


def _random_scores(shape: tuple[int, ...], is_rescaled: Bools) -> Floats:
    """Return probabilities with ties. Those of some rows are pulled most of the way to chance."""
    n_columns = shape[1] if len(shape) == 2 else 1
    levels = np.random.default_rng(0).integers(1, 9, size=(shape[0], max(n_columns, 2)))
    chances = levels / levels.sum(axis=1, keepdims=True)
    # Rounding keeps equal fractions equal, and others far enough apart to survive the rescaling.
    chances = chances.round(12)
    chances[is_rescaled] = (chances[is_rescaled] + 7 / chances.shape[1]) / 8
    return np.reshape(chances[:, :n_columns], shape)


def _like_the_first(truth: InputArray) -> Bools:
    values = dense(truth.native) if truth.is_sparse else truth.array
    return np.asarray((values == values[0]).reshape(len(truth), -1).all(axis=1))


def has_one_class(eval_set: EvalSet, rows: Ints) -> bool:
    """Whether the rows that count all have the same truth, so that there is nothing to compare."""
    rows = _counted(eval_set, rows)
    if len(rows) < 2 or not eval_set.has_truth:
        return len(rows) < 2
    return bool(_like_the_first(eval_set.truth.take(rows)).all())


def _counted(eval_set: EvalSet, rows: Ints) -> Ints:
    return rows if eval_set.weight is None else rows[eval_set.weight[rows] > 0]


def check_enough_left(metric: str, sizes: Sequence[int], is_left_out: Sequence[bool]) -> None:
    """Refuse folds of these sizes if those that are left out hold most of the rows."""
    if 2 * np.dot(sizes, is_left_out) > sum(sizes):
        raise _too_few_left(metric, is_left_out)


def _too_few_left(metric: str, is_left_out: Sequence[bool]) -> UndefinedError:
    reason = (
        f"it is scored fold by fold, and {sum(is_left_out):,} of {len(is_left_out):,} folds, with "
        "most of the rows, lack a class or have no value"
    )
    return UndefinedError(
        f"{metric} cannot be cross-validated on these folds: {reason}. Use fewer, larger folds, "
        "such as cv=5, and merge any class that has fewer rows than there are folds.",
        reason,
    )


def check_mixed(metric: str, eval_set: EvalSet, folds: Sequence[Ints]) -> None:
    """Refuse, from the truth alone, folds that mostly hold one class each."""
    is_left_out = [has_one_class(eval_set, rows) for rows in folds]
    check_enough_left(metric, list(map(len, folds)), is_left_out)


def score_by_fold(
    metric: str,
    bound: BoundMetric,
    pooled: Mapping[str, Sequence[ScoredModel]],
    models: Mapping[str, Sequence[Any]],
    eval_set: EvalSet,
) -> dict[str, list[ScoredModel]]:
    """Turn each model's score on each repeat's rows together into the mean of its folds' scores."""
    means: dict[str, list[ScoredModel]] = {name: [] for name in models}
    sizes: list[int] = []
    is_left_out: list[bool] = []
    for number, repeat in enumerate(next(iter(models.values()))):
        folds = repeat.folds()
        scored = {
            name: [
                _of_fold(bound, own[number], eval_set, rows, pooled[name][number]) for rows in folds
            ]
            for name, own in models.items()
        }
        lacks_value = _shared_gaps(metric, scored)
        sizes += map(len, folds)
        is_left_out += lacks_value
        if all(lacks_value):
            raise _too_few_left(metric, lacks_value)
        rows = [each for each, lacks in zip(folds, lacks_value, strict=True) if not lacks]
        for name, own in scored.items():
            means[name].append(_mean(pooled[name][number], list(filter(None, own)), rows, eval_set))
    check_enough_left(metric, sizes, is_left_out)
    if any(is_left_out):
        text = (
            f"Folds that lack a class or have no value are left out of {metric}: here, "
            f"{sum(is_left_out):,} of {len(is_left_out):,}."
        )
        for repeats in means.values():
            repeats[0].notes.append(Note("left-out folds", text, metric))
    return means


def _shared_gaps(metric: str, scored: Mapping[str, Sequence[ScoredModel | None]]) -> list[bool]:
    """Mark the folds without a value, which must be the same for every model."""
    lacks = np.array([[each is None for each in own] for own in scored.values()])
    if (unshared := np.argwhere(lacks & ~lacks.all(axis=0))).size:
        model, fold = unshared[0]
        reason = f"{list(scored)[model]!r} has no value on fold {fold + 1}, where another model has"
        raise UndefinedError(
            f"{metric} is undefined: {reason}. Leaving that fold out would favour it; use another "
            "metric.",
            reason,
        )
    return list(lacks[0].tolist())


def _mean(
    pooled: ScoredModel, folds: Sequence[ScoredModel], rows: Sequence[Ints], eval_set: EvalSet
) -> ScoredModel:
    deciding, needed = zip(*(_sides(eval_set, each) for each in rows), strict=True)
    kernel = MeanOverFolds(
        parts=[each.kernel for each in folds],
        rows=rows,
        n_rows=len(eval_set.truth),
        deciding=deciding,
        needed=needed,
        **pooled.kernel.traits,
    )
    return replace(pooled, score=float(np.mean([each.score for each in folds])), kernel=kernel)


def _of_fold(
    bound: BoundMetric, repeat: OutOfFold, eval_set: EvalSet, rows: Ints, pooled: ScoredModel
) -> ScoredModel | None:
    if has_one_class(eval_set, rows):
        return None
    fold = eval_set.take(rows)
    try:
        # The metric has judged the input, and raised its warnings, on all the rows together.
        with muted():
            scored = score_model(bound, repeat.take(rows, fold.X), fold, comparing=True)
    except ValueError:
        return None
    is_whole = _n_curves(scored.kernel) == _n_curves(pooled.kernel)
    return scored if is_whole and math.isfinite(scored.score) else None


def _n_curves(kernel: Kernel) -> int:
    """Count a metric's curves, such as one for each class, that have positives and negatives."""
    sides = [each.counts for each in kernel.row_counts() if each.kind == "rarest side"]
    return sum(min(counts) > 0 for counts in sides)


def _sides(eval_set: EvalSet, rows: Ints) -> tuple[Ints, Ints]:
    """Return the rows of a fold's rarer class and of its other one, or else all its rows twice."""
    rows = _counted(eval_set, rows)
    truth = eval_set.truth
    if truth.is_matrix or not truth.is_hashable:
        return rows, rows
    classes = truth.ids.take(rows)
    if len(classes.classes) != 2:
        return rows, rows
    is_rarer = classes.codes == classes.counts.argmin()
    return rows[is_rarer], rows[~is_rarer]
