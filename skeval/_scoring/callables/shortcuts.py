"""Swap a call of scikit-learn's for a kernel, where the two agree on the whole test set."""

import inspect
import math

import numpy as np

from skeval._inputs.arrays import InputArray
from skeval._inputs.predictions import Predictions
from skeval._kernels.base import Kernel
from skeval._notes import muted
from skeval._scoring.bound_metric import BoundMetric
from skeval._scoring.callables.inspection import unbound, unpack_scorer
from skeval._scoring.callables.recomputed import MetricCall, Recomputed
from skeval._scoring.callables.sklearn_kernels import KERNELS
from skeval._scoring.callables.sklearn_metrics import declaration

# A function that computes in float32 is this far from one that does not.
_TOLERANCE = {True: 1e-4, False: 1e-9}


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
