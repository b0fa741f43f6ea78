"""Swap a call of scikit-learn's for a kernel, where the two agree on the whole test set.

Each takes the predictions as the function would get them, and the function's own options.
"""

import inspect
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import sklearn.metrics

from skeval import metrics
from skeval._inputs.arrays import InputArray
from skeval._inputs.predictions import Predictions
from skeval._kernels.base import Kernel
from skeval._kernels.curves import Steps
from skeval._kernels.labels import ClassCounts, Counts, counts_of_rows, read_indicators
from skeval._kernels.loops import divide
from skeval._kernels.ratios import JACCARD, prepare_ratio
from skeval._kernels.sums import Mean, mean_or_total
from skeval._notes import Notes, muted
from skeval._scoring.bound_metric import BoundMetric
from skeval._scoring.callables.declarations import declaration
from skeval._scoring.callables.inspection import unbound, unpack_scorer
from skeval._scoring.callables.recomputed import MetricCall, Recomputed
from skeval._typing import Floats, Label
from skeval.metrics._auc import average_precision, prepare_average_precision
from skeval.metrics._definition import METRICS
from skeval.metrics._regression import mean_error, residuals, root_mean_square

# A function that computes in float32 is this far from one that does not.
_TOLERANCE = {True: 1e-4, False: 1e-9}


def _own(function: Callable[..., Any], **defaults: Any) -> Callable[..., Kernel]:
    metric = METRICS[function]
    return lambda predictions, **given: metric.prepare(
        predictions, **metric.options(defaults | given)
    )


def _of_last_class(function: Callable[..., Any], predictions: Predictions, **given: Any) -> Kernel:
    """These functions of scikit-learn's take a single column to be that of the greater label."""
    if not predictions.truth.is_matrix and not predictions.output.is_matrix:
        given |= {"labels": None, "pos_label": predictions.truth.labels.classes[-1]}
    return _own(function)(predictions, **given)


def _average_precision(
    predictions: Predictions, average: str = "macro", pos_label: Label = 1
) -> Kernel:
    def rule(steps: Steps) -> Floats:
        return np.nan_to_num(average_precision(steps))

    pos_label = None if predictions.output.is_matrix else pos_label
    return prepare_average_precision(
        predictions, rule, average=average, labels=None, pos_label=pos_label
    )


def _jaccard(predictions: Predictions, **given: Any) -> Kernel:
    return prepare_ratio(JACCARD, predictions, **METRICS[metrics.f1_score].options(given))


def _zero_one(predictions: Predictions, normalize: bool = True) -> Kernel:
    wrong = predictions.truth.differs_from(predictions.output).astype(np.float64)
    return mean_or_total(wrong, predictions, normalize, is_share=True)


def _hamming(predictions: Predictions) -> Kernel:
    if not predictions.truth.is_matrix:
        return _zero_one(predictions)
    _, fn, fp = counts_of_rows(*read_indicators(predictions))
    return Mean(len(fn), predictions.weight, (fn + fp) / predictions.truth.shape[1])


def _kappa(predictions: Predictions) -> Kernel:
    def beyond_chance(counts: Counts, notes: Notes | None) -> Floats:
        by_chance = divide((counts.true * counts.predicted).sum(axis=0), counts.total)
        return 1 - divide(counts.fn.sum(axis=0), counts.total - by_chance)

    return ClassCounts.of(predictions, beyond_chance)


def _top_k(
    predictions: Predictions, k: int = 2, normalize: bool = True, labels: Any = None
) -> Kernel:
    truth, scores = predictions.truth.labels, predictions.output.numbers
    column = truth.codes if labels is None else truth.codes_in(sorted(labels))
    if scores.ndim == 1:
        cut = 0.5 if 0 <= scores.min() <= scores.max() <= 1 else 0
        is_hit = ((scores > cut) == column) | (k > 1)
    else:
        # Of tied classes, the later one ranks first.
        own = scores[np.arange(len(column)), column, None]
        is_later = np.arange(scores.shape[1]) > column[:, None]
        is_hit = ((scores > own) | ((scores == own) & is_later)).sum(axis=1) < k
    return mean_or_total(is_hit.astype(np.float64), predictions, normalize, is_share=True)


def _values(predictions: Predictions) -> tuple[Floats, Floats]:
    shape = len(predictions.truth), -1
    return predictions.truth.finite.reshape(shape), predictions.output.finite.reshape(shape)


def _percentage_error(predictions: Predictions, multioutput: Any = None) -> Kernel:
    truth, guess = _values(predictions)
    errors = np.abs(truth - guess) / np.maximum(np.abs(truth), np.finfo(np.float64).eps)
    return mean_error(errors, predictions, multioutput)


def _log_error(is_root: bool, predictions: Predictions, multioutput: Any = None) -> Kernel:
    errors = np.subtract(*np.log1p(_values(predictions)))
    if is_root:
        return root_mean_square(errors, predictions, multioutput)
    return mean_error(errors**2, predictions, multioutput)


def _pinball(predictions: Predictions, alpha: float = 0.5, multioutput: Any = None) -> Kernel:
    errors = residuals(predictions)
    return mean_error(np.maximum(alpha * errors, (alpha - 1) * errors), predictions, multioutput)


KERNELS: dict[Callable[..., Any], Callable[..., Kernel]] = {
    **{
        getattr(sklearn.metrics, function.__name__): _own(function)
        for function in METRICS
        if function.__name__ in dir(sklearn.metrics)
    },
    sklearn.metrics.average_precision_score: _average_precision,
    sklearn.metrics.cohen_kappa_score: _kappa,
    sklearn.metrics.hamming_loss: _hamming,
    sklearn.metrics.jaccard_score: _jaccard,
    sklearn.metrics.log_loss: partial(_of_last_class, metrics.log_loss),
    sklearn.metrics.mean_absolute_percentage_error: _percentage_error,
    sklearn.metrics.mean_pinball_loss: _pinball,
    sklearn.metrics.mean_squared_log_error: partial(_log_error, False),
    sklearn.metrics.roc_auc_score: partial(_of_last_class, metrics.roc_auc_score),
    sklearn.metrics.root_mean_squared_log_error: partial(_log_error, True),
    sklearn.metrics.top_k_accuracy_score: _top_k,
    sklearn.metrics.zero_one_loss: _zero_one,
}


def kernel_for(call: Recomputed, value: float, predictions: Predictions) -> Kernel | None:
    """Return a kernel that stands for the call, which gave this value."""
    function, params = unbound(call.function)
    if not isinstance(call, MetricCall) or not inspect.isfunction(function):
        return None
    if not (prepare := KERNELS.get(function)):
        return None
    is_same = call.output is predictions.output.native
    output = predictions.output if is_same else InputArray(call.output, predictions.output.name)
    laid_out = Predictions(predictions.truth, output, predictions.given_weight)
    try:
        with muted(), np.errstate(all="ignore"):
            kernel = prepare(laid_out, **params)
            return kernel if agree(float(kernel.score([])), value, output) else None
    except (TypeError, ValueError):  # an option or a layout that only scikit-learn takes
        return None


def agree(ours: float, theirs: float, output: InputArray) -> bool:
    is_narrow = not output.is_sparse and output.array.dtype in (np.float16, np.float32)
    tolerance = _TOLERANCE[is_narrow]
    both_undefined = math.isnan(ours) and math.isnan(theirs)
    return both_undefined or math.isclose(ours, theirs, rel_tol=tolerance, abs_tol=tolerance / 1000)


def metric_of_scorer(bound: BoundMetric) -> BoundMetric | None:
    """Return what one of scikit-learn's scorers computes, if a kernel could."""
    if not (unpacked := unpack_scorer(bound.function)):
        return None
    (function, params), (methods, sign) = unbound(unpacked[0]), unpacked[1:]
    metric = declaration(function)
    if metric is None or not (metric.is_builtin or function in KERNELS):
        return None
    return BoundMetric(metric, params, name=bound.name, methods=methods, sign=sign)
