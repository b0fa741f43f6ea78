"""Hand a test set to a function that is not skeval's, laid out as scikit-learn would."""

import inspect
from functools import partial
from typing import Any

import numpy as np

from skeval._inputs.class_scores import column_classes
from skeval._inputs.classes import positive_class
from skeval._inputs.encoding import positions
from skeval._inputs.eval_set import EvalSet
from skeval._inputs.predictions import Predictions
from skeval._kernels.labels import LabelPairs
from skeval._scoring.callables.inspection import bound_options
from skeval._scoring.callables.recomputed import MetricCall, ScorerCall
from skeval._scoring.callables.replay import Recording
from skeval._scoring.callables.sklearn_metrics import ORDER_ONLY, known_about
from skeval._scoring.resolve import BoundMetric, metric_within
from skeval._scoring.responses import Responses, as_array, check_whose_scores
from skeval._typing import Floats, Label


def scorer_call(bound: BoundMetric, responses: Responses, eval_set: EvalSet) -> ScorerCall:
    pos_label = bound_options(bound.function).get("pos_label")
    recording = Recording.of(responses, eval_set.truth, pos_label)
    X = np.arange(len(eval_set.truth))[:, None] if eval_set.X is None else eval_set.X
    return ScorerCall(
        bound.name, bound.function, eval_set.truth.native, eval_set.weight, X, recording
    )


def metric_call(bound: BoundMetric, predictions: Predictions) -> MetricCall:
    output, params = as_array(predictions.output), bound.params
    swaps: str | None = "values"
    if bound.response == "label" and not predictions.truth.is_matrix:
        LabelPairs.read(predictions)  # for its checks of the two encodings
    elif bound.response not in ("label", "value"):
        is_known = known_about(bound.function) is not None
        columns = None
        if predictions.output.is_matrix and not predictions.truth.is_matrix:
            columns = column_classes(predictions, params.get("labels"))
            output = _in_sklearn_layout(bound, predictions.output.numbers, columns)
        elif is_known and "pos_label" not in params and bound.response != "ranking":
            check_whose_scores(predictions.output, predictions.truth)
        if is_known and bound.takes("labels") and not predictions.truth.is_matrix:
            # A resample may lack a class.
            classes = sorted(columns or predictions.truth.labels.classes)
            if len(classes) > 1 and (columns or params.get("labels") is None):
                params = {**params, "labels": classes}
        if not bound.takes("pos_label"):
            params = {name: value for name, value in params.items() if name != "pos_label"}
        if bound.function in ORDER_ONLY and output.ndim == 1:
            swaps = "ranks"
        elif not (is_known and bound.response == "probability"):
            swaps = None
    function = partial(bound.function, **params)
    return MetricCall(
        bound.name, function, predictions.truth.native, predictions.weight, output, swaps
    )


def _in_sklearn_layout(bound: BoundMetric, scores: Floats, columns: tuple[Label, ...]) -> Any:
    """Return columns in sorted class order, or the positive class's alone."""
    classes = sorted(columns)
    pos_label = (bound_options(bound.function) | bound.params).get("pos_label")
    if len(classes) > 2 and pos_label is not None and metric_within(bound.function):
        raise ValueError(
            f"{bound.name} cannot set pos_label={pos_label!r} against "
            f"{len(classes) - 1} other classes. Use a skeval name, as in "
            "make_scorer('average_precision', pos_label=<label>)."
        )
    if len(classes) > 2 and (pos_label is None or bound.takes("pos_label")):
        return scores[:, positions(classes, columns)]
    parameter = inspect.signature(bound.function).parameters.get("pos_label")
    if pos_label is None and parameter is not None and parameter.default is not parameter.empty:
        pos_label = parameter.default
    positive = classes[1] if pos_label is None else positive_class(classes, pos_label)
    return scores[:, columns.index(positive)]
