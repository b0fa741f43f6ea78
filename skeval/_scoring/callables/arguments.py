"""Hand a test set to a function that is not skeval's, laid out as scikit-learn would."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import sklearn.metrics

from skeval._inference.distribution import NO_BOUNDS
from skeval._inputs.arrays import as_array
from skeval._inputs.class_scores import column_classes
from skeval._inputs.classes import positive_class
from skeval._inputs.copies import take_rows
from skeval._inputs.encoding import positions
from skeval._inputs.eval_set import EvalSet
from skeval._inputs.predictions import Predictions
from skeval._inputs.suspicions import check_sum_to_one
from skeval._kernels.labels import LabelPairs
from skeval._notes import muted
from skeval._scoring.callables.inspection import bound_options, name_of, parameters, takes
from skeval._scoring.callables.recomputed import MetricCall, ScorerCall
from skeval._scoring.callables.replay import Recording
from skeval._scoring.responses import Responses
from skeval._scoring.stored import check_whose_scores
from skeval._typing import Data, Floats, Label, Response
from skeval.metrics._definition import Metric

# The ones that read nothing but the order of a binary model's scores.
ORDER_ONLY = (sklearn.metrics.roc_auc_score, sklearn.metrics.average_precision_score)


def scorer_metric(function: Callable[..., Any]) -> Metric:
    """Declare a function of ``(estimator, X, y)``."""
    prepare = partial(_scorer_call, function)
    return Metric(function, name_of(function), "estimator", prepare, bounds=NO_BOUNDS)


def recomputed_metric(
    function: Callable[..., Any],
    response: Response,
    within: Callable[..., Any] | None,
    greater_is_better: bool | None,
    methods: tuple[str, ...] | None = None,
) -> Metric:
    """Declare a function of ``(y_true, y_pred)``. ``within`` is the known one that it calls."""
    return Metric(
        function,
        name_of(function),
        response,
        partial(_metric_call, function, response, within),
        greater_is_better=greater_is_better,
        bounds=NO_BOUNDS,
        methods=methods,
        clips="log_loss" in getattr(within, "__name__", ""),
    )


def _scorer_call(
    function: Callable[..., Any], responses: Responses, eval_set: EvalSet, /, **metadata: Any
) -> ScorerCall:
    truth = eval_set.truth
    recording = Recording.of(responses, truth, bound_options(function).get("pos_label"))
    X = np.arange(len(truth))[:, None] if eval_set.X is None else eval_set.X
    call = partial(function, **metadata) if metadata else function
    if not eval_set.has_truth:
        call = partial(without_truth, call)
    return ScorerCall(name_of(function), call, truth.native, eval_set.weight, X, recording)


def without_truth(scorer: Callable[..., Any], model: Any, X: Data, _: Data, **metadata: Any) -> Any:
    """Call a scorer of a model that needs no y, as its signature allows."""
    positional = [each for each in parameters(scorer) if each.kind < each.KEYWORD_ONLY]
    is_of_two = [each.name for each in positional[1:]] == ["X"]
    return scorer(model, X, **metadata) if is_of_two else scorer(model, X, None, **metadata)


def _metric_call(
    function: Callable[..., Any],
    response: Response,
    within: Callable[..., Any] | None,
    predictions: Predictions,
    /,
    **params: Any,
) -> MetricCall:
    truth, output = predictions.truth, as_array(predictions.output)
    can_swap, by_rank = True, False
    if response == "label" and not truth.is_matrix:
        LabelPairs.read(predictions)  # for its checks of the two encodings
    elif response not in ("label", "value"):
        is_known, columns = within is function, None
        if predictions.output.is_matrix and not truth.is_matrix:
            columns = column_classes(predictions, params.get("labels"))
            if response == "probability":
                check_sum_to_one(predictions.output)
            scores = output if output.dtype.kind == "f" else predictions.output.scores
            output = _in_sklearn_layout(function, params, within is not None, scores, columns)
        elif is_known and "pos_label" not in params and response != "ranking":
            check_whose_scores(predictions.output, truth)
        if is_known and takes(function, "labels") and not truth.is_matrix:
            # A resample may lack a class.
            classes = sorted(columns or truth.labels.classes)
            if len(classes) > 1 and (columns or params.get("labels") is None):
                params["labels"] = classes
        if not takes(function, "pos_label"):
            params.pop("pos_label", None)
        by_rank = function in ORDER_ONLY and output.ndim == 1
        can_swap = by_rank or (is_known and response == "probability")
    call: Callable[..., Any] = partial(function, **params)
    if within is None and not truth.is_sparse and truth.array.dtype.kind in "OUT":
        call = _taking_text(call, truth.native, output)
    return MetricCall(
        name_of(function),
        call,
        truth.native,
        predictions.given_weight if within is None else predictions.weight,
        output,
        can_swap,
        is_relative=by_rank,
    )


def _taking_text(function: Callable[..., Any], truth: Data, output: Data) -> Callable[..., Any]:
    """Hand over lists if the function refuses arrays, as libraries for text often do."""
    first = np.arange(min(len(truth), 20))
    for candidate in (function, partial(_on_lists, function)):
        with muted(), suppress(Exception):
            candidate(take_rows(truth, first), take_rows(output, first))
            return candidate
    return function


def _on_lists(function: Callable[..., Any], truth: Data, output: Data, **weight: Any) -> Any:
    return function(np.asarray(truth).tolist(), np.asarray(output).tolist(), **weight)


def positive_for(
    function: Callable[..., Any], params: Mapping[str, Any], classes: Sequence[Label]
) -> Label:
    """Return the class that a function takes as positive: the one it names, or else the last."""
    pos_label = {**bound_options(function), **params}.get("pos_label")
    defaults = {each.name: each.default for each in parameters(function)}
    if pos_label is None and defaults.get("pos_label") is not inspect.Parameter.empty:
        pos_label = defaults.get("pos_label")
    return classes[1] if pos_label is None else positive_class(classes, pos_label)


def _in_sklearn_layout(
    function: Callable[..., Any],
    params: Mapping[str, Any],
    is_known: bool,
    scores: Floats,
    columns: tuple[Label, ...],
) -> Any:
    """Return columns in sorted class order, or the positive class's alone."""
    classes = sorted(columns)
    pos_label = {**bound_options(function), **params}.get("pos_label")
    if len(classes) > 2 and pos_label is not None and is_known:
        raise ValueError(
            f"{name_of(function)} cannot set pos_label={pos_label!r} against "
            f"{len(classes) - 1} other classes. Use a skeval name, as in "
            "make_scorer('average_precision', pos_label=<label>)."
        )
    if len(classes) > 2 and (pos_label is None or takes(function, "pos_label")):
        return scores[:, positions(classes, columns)]
    return scores[:, columns.index(positive_for(function, params, classes))]
