"""Try a user's function once more, to see which way it points and whether it weights."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from skeval._inputs.arrays import InputArray
from skeval._inputs.class_scores import column_classes
from skeval._inputs.eval_set import EvalSet
from skeval._inputs.predictions import Predictions
from skeval._notes import Note, Notes, muted
from skeval._scoring.bound_metric import BoundMetric
from skeval._scoring.callables.arguments import positive_for
from skeval._scoring.callables.inspection import inner_function, name_of, parameters, unpack_scorer
from skeval._scoring.callables.recomputed import Recomputed
from skeval._scoring.callables.sklearn_metrics import metric_within
from skeval._scoring.stored import Stored


def probe_metric(
    bound: BoundMetric, call: Recomputed, score: float, predictions: Predictions
) -> Notes:
    notes = _ignored_weights(bound, call)
    if bound.metric.greater_is_better is None:
        # A function that cannot take perfect predictions shows nothing by that.
        with muted(), suppress(Exception):
            perfect = replace(predictions, output=_perfect(bound, predictions), notes=[])
            best = float(bound.metric.prepare(perfect, **bound.options).score([]))
            fix = f"make_scorer({name_of(bound.function)}, greater_is_better=False)"
            notes += _wrong_way(bound.name, best, score, f"pass {fix}")
    return notes


def probe_scorer(bound: BoundMetric, call: Recomputed, score: float, eval_set: EvalSet) -> Notes:
    notes = _ignored_weights(bound, call)
    metric, _, sign = unpack_scorer(bound.function) or (bound.function, (), 1)
    known = metric_within(metric)
    if sign > 0 and eval_set.has_truth and not (known and known.greater_is_better):
        with muted(), suppress(Exception):
            perfect = Stored({"y_pred": eval_set.truth.native}, "perfect predictions")
            best = float(bound.metric.prepare(perfect, eval_set, **bound.options).score([]))
            fix = "negate it, as make_scorer does with greater_is_better=False"
            notes += _wrong_way(bound.name, best, score, fix)
    return notes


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


def _wrong_way(name: str, best: float, score: float, fix: str) -> Notes:
    if not best < score or math.isclose(best, score):
        return []
    note = Note(
        "wrong direction",
        f"{name} is lower for perfect predictions ({best:.4g}) than for a model's ({score:.4g}), "
        f"yet higher counts as better. If it is a loss, {fix}.",
        subject=name,
    )
    return [note]


def _ignored_weights(bound: BoundMetric, call: Recomputed) -> Notes:
    inner = inner_function(bound.function)
    if call.weight is None or "sample_weight" in [each.name for each in parameters(inner)]:
        return []
    with muted(), suppress(Exception):
        rows = np.flatnonzero(np.random.default_rng(0).random(len(call.weight)) < 0.5)
        only_these = np.zeros(len(call.weight))
        only_these[rows] = 1
        whole = call.score([])
        if replace(call, weight=only_these).score([]) == whole != call.on(rows):
            return [
                Note(
                    "suspect input",
                    f"{bound.name} accepts any keyword, but its value does not change with "
                    "sample_weight, so it is unweighted. Make it use the weights, or leave them "
                    "out.",
                )
            ]
    return []
