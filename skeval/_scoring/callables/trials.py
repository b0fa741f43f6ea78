"""Try a user's function once more, to see which way it points and whether it weights."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from skeval._inputs.arrays import InputArray
from skeval._inputs.eval_set import EvalSet
from skeval._inputs.predictions import Predictions, column_classes
from skeval._kernels.base import Kernel
from skeval._notes import muted
from skeval._scoring.bound_metric import BoundMetric
from skeval._scoring.callables.declarations import is_declared, metric_within, positive_for
from skeval._scoring.callables.inspection import inner_function, name_of, unpack_scorer
from skeval._scoring.callables.recomputed import Recomputed
from skeval._scoring.responses import Stored
from skeval._typing import Ints


def probe_metric(
    bound: BoundMetric, call: Recomputed, score: float, predictions: Predictions
) -> None:
    def of_perfect(rows: Ints) -> Kernel:
        perfect = replace(predictions, output=_perfect(bound, predictions).take(rows), notes=[])
        return bound.metric.prepare(perfect, **bound.options)

    _check_uses_weights(bound, call)
    if bound.metric.greater_is_better is None:
        fix = f"pass make_scorer({name_of(bound.function)}, greater_is_better=False)"
        _check_direction(bound, of_perfect, len(predictions.truth), score, fix)


def probe_scorer(bound: BoundMetric, call: Recomputed, score: float, eval_set: EvalSet) -> None:
    def of_perfect(rows: Ints) -> Kernel:
        perfect = Stored({"y_pred": eval_set.truth.take(rows).native}, "perfect predictions")
        return bound.metric.prepare(perfect, eval_set, **bound.options)

    _check_uses_weights(bound, call)
    metric, _, sign = unpack_scorer(bound.function) or (bound.function, (), 1)
    known = metric_within(metric)
    # A likelihood ratio has no value for perfect predictions, and is given a low one.
    is_ratio = name_of(bound.function) == "positive_likelihood_ratio"
    rises = is_ratio or (known and known.greater_is_better)
    if sign > 0 and eval_set.has_truth and not rises:
        fix = "negate it, as make_scorer does with greater_is_better=False"
        _check_direction(bound, of_perfect, len(eval_set.truth), score, fix)


def _perfect(bound: BoundMetric, predictions: Predictions) -> InputArray:
    truth, output = predictions.truth, predictions.output
    reads_scores = bound.response in ("score", "probability") or (
        bound.methods and not bound.threshold
    )
    if truth.is_matrix or truth.is_continuous or not (reads_scores or output.is_matrix):
        return truth
    if output.is_matrix:
        columns = column_classes(predictions, bound.params.get("labels"))
        hot = truth.labels.codes_in(columns)[:, None] == np.arange(len(columns))
        perfect = InputArray(hot.astype(np.float64), output.name)
        perfect.headers = output.headers
        return perfect
    positive = positive_for(bound.function, bound.params, truth.labels.classes)
    return InputArray(truth.labels.equals(positive).astype(np.float64), output.name)


def _check_direction(
    bound: BoundMetric, of_perfect: Callable[[Ints], Kernel], n_rows: int, score: float, fix: str
) -> None:
    if bound.is_vouched:
        return
    best = shuffled = math.nan
    # A function that cannot take perfect predictions shows nothing by that.
    with muted(), suppress(Exception):
        best = float(of_perfect(np.arange(n_rows)).score([]))
        if best < score:
            shuffled = float(of_perfect(np.random.default_rng(0).permutation(n_rows)).score([]))
    # A share of positive predictions may be lower for perfect ones too, but is no loss.
    is_loss = best == 0 or shuffled > best + 1e-9 * abs(best)
    if is_loss and best < score and not math.isclose(best, score):
        raise ValueError(
            f"{bound.name} is lower for perfect predictions ({best:.4g}) than for a model's "
            f"({score:.4g}), yet higher would count as better. If it is a loss, {fix}. If not, "
            "pass it through make_scorer with greater_is_better=True."
        )


def _check_uses_weights(bound: BoundMetric, call: Recomputed) -> None:
    """Giving half of the rows no weight must change a value that leaving them out changes."""
    if call.weight is None or is_declared(inner_function(bound.function)):
        return
    is_kept = np.random.default_rng(0).random(len(call.weight)) < 0.5
    is_ignored = False
    with muted(), suppress(Exception):
        halved = replace(call, weight=call.weight * is_kept)
        is_ignored = bool(halved.score([]) == call.score([]) != call.on(np.flatnonzero(is_kept)))
    if is_ignored:
        raise ValueError(
            f"{bound.name} accepts sample_weight, but its value does not change with it. Make it "
            "use the weights, as np.average(..., weights=sample_weight) does, or leave them out."
        )
