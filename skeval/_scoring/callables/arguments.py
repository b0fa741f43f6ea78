"""Hand a test set to a function that is not skeval's, laid out as scikit-learn would."""

import inspect
from functools import partial
from typing import Any

import numpy as np

from skeval._inputs.class_scores import column_classes
from skeval._inputs.classes import positive_class
from skeval._inputs.encoding import positions
from skeval._inputs.predictions import Sample
from skeval._inputs.rows import Rows
from skeval._kernels.labels import LabelPairs
from skeval._scoring.callables.inspection import bound_options
from skeval._scoring.callables.recomputed import MetricCall, ScorerCall
from skeval._scoring.callables.replay import Recording
from skeval._scoring.callables.sklearn_metrics import ORDER_ONLY, known_about
from skeval._scoring.recipe import Recipe, metric_within
from skeval._scoring.responses import Source, as_array, check_whose_scores
from skeval._typing import Floats, Label


def scorer_call(recipe: Recipe, source: Source, rows: Rows) -> ScorerCall:
    pos_label = bound_options(recipe.function).get("pos_label")
    recording = Recording.of(source, rows.truth, pos_label)
    X = np.arange(len(rows.truth))[:, None] if rows.X is None else rows.X
    return ScorerCall(recipe.name, recipe.function, rows.truth.native, rows.weight, X, recording)


def metric_call(recipe: Recipe, sample: Sample) -> MetricCall:
    output, params = as_array(sample.output), recipe.params
    swaps: str | None = "values"
    if recipe.response == "label" and not sample.truth.is_matrix:
        LabelPairs.read(sample)  # for its checks of the two encodings
    elif recipe.response not in ("label", "value"):
        is_known = known_about(recipe.function) is not None
        columns = None
        if sample.output.is_matrix and not sample.truth.is_matrix:
            columns = column_classes(sample, params.get("labels"))
            output = _in_sklearn_layout(recipe, sample.output.numbers, columns)
        elif is_known and "pos_label" not in params and recipe.response != "ranking":
            check_whose_scores(sample.output, sample.truth)
        if is_known and recipe.takes("labels") and not sample.truth.is_matrix:
            # A resample may lack a class.
            classes = sorted(columns or sample.truth.labels.classes)
            if len(classes) > 1 and (columns or params.get("labels") is None):
                params = {**params, "labels": classes}
        if not recipe.takes("pos_label"):
            params = {name: value for name, value in params.items() if name != "pos_label"}
        if recipe.function in ORDER_ONLY and output.ndim == 1:
            swaps = "ranks"
        elif not (is_known and recipe.response == "probability"):
            swaps = None
    function = partial(recipe.function, **params)
    return MetricCall(recipe.name, function, sample.truth.native, sample.weight, output, swaps)


def _in_sklearn_layout(recipe: Recipe, scores: Floats, columns: tuple[Label, ...]) -> Any:
    """Return columns in sorted class order, or the positive class's alone."""
    classes = sorted(columns)
    pos_label = (bound_options(recipe.function) | recipe.params).get("pos_label")
    if len(classes) > 2 and pos_label is not None and metric_within(recipe.function):
        raise ValueError(
            f"{recipe.name} cannot set pos_label={pos_label!r} against "
            f"{len(classes) - 1} other classes. Use a skeval name, as in "
            "make_scorer('average_precision', pos_label=<label>)."
        )
    if len(classes) > 2 and (pos_label is None or recipe.takes("pos_label")):
        return scores[:, positions(classes, columns)]
    parameter = inspect.signature(recipe.function).parameters.get("pos_label")
    if pos_label is None and parameter is not None and parameter.default is not parameter.empty:
        pos_label = parameter.default
    positive = classes[1] if pos_label is None else positive_class(classes, pos_label)
    return scores[:, columns.index(positive)]
