"""What a function that is not skeval's needs from a model, and which way it points."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import sklearn.metrics

from skeval._inference.distribution import NO_BOUNDS
from skeval._inputs.arrays import as_array, positions
from skeval._inputs.classes import methods_named, positive_class
from skeval._inputs.containers import take_rows
from skeval._inputs.eval_set import EvalSet
from skeval._inputs.options import did_you_mean
from skeval._inputs.predictions import Predictions, check_sum_to_one, column_classes
from skeval._kernels.labels import LabelPairs
from skeval._notes import muted
from skeval._scoring.bound_metric import BoundMetric
from skeval._scoring.callables import inspection
from skeval._scoring.callables.inspection import bound_options, name_of, parameters, takes, unbound
from skeval._scoring.callables.recomputed import MetricCall, Recording, ScorerCall
from skeval._scoring.responses import Responses, check_whose_scores
from skeval._typing import Data, Floats, Label, Response
from skeval.metrics._custom import MadeMetric
from skeval.metrics._definition import METRICS, Metric

# The ones that read nothing but the order of a binary model's scores.
ORDER_ONLY = (sklearn.metrics.roc_auc_score, sklearn.metrics.average_precision_score)
_SHARE, _SIGNED, _UP_TO_1, _FROM_0 = (0.0, 1.0), (-1.0, 1.0), (-math.inf, 1.0), (0.0, math.inf)
_MARGINS = ("decision_function", "predict_proba")
_LOSS_ENDINGS = ("_loss", "_error", "_deviance")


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


class _Kind(NamedTuple):
    response: Response
    greater_is_better: bool
    bounds: tuple[float, float]
    methods: tuple[str, ...] | None = None


_TABLE = {
    _Kind("label", True, _SHARE): """accuracy_score balanced_accuracy_score f1_score fbeta_score
        jaccard_score precision_score recall_score""",
    _Kind("label", True, _SIGNED): "cohen_kappa_score matthews_corrcoef",
    _Kind("label", False, _SHARE): "hamming_loss zero_one_loss",
    # Clusterings name their groups freely, so their output is not checked as class labels.
    _Kind("value", True, _SHARE): """completeness_score fowlkes_mallows_score homogeneity_score
        normalized_mutual_info_score rand_score v_measure_score""",
    _Kind("value", True, _FROM_0): "mutual_info_score",
    _Kind("value", True, _UP_TO_1): """adjusted_mutual_info_score adjusted_rand_score
        d2_absolute_error_score d2_pinball_score d2_tweedie_score explained_variance_score
        r2_score""",
    _Kind("value", False, _FROM_0): """max_error mean_absolute_error mean_absolute_percentage_error
        mean_gamma_deviance mean_pinball_loss mean_poisson_deviance mean_squared_error
        mean_squared_log_error mean_tweedie_deviance median_absolute_error
        root_mean_squared_error root_mean_squared_log_error""",
    _Kind("score", True, _SHARE): "label_ranking_average_precision_score roc_auc_score",
    _Kind("score", True, _SHARE, _MARGINS): "average_precision_score top_k_accuracy_score",
    _Kind("score", False, _SHARE): "label_ranking_loss",
    _Kind("score", False, _FROM_0): "coverage_error",
    _Kind("score", False, _FROM_0, _MARGINS[:1]): "hinge_loss",
    _Kind("ranking", True, _SHARE): "ndcg_score",
    _Kind("ranking", True, NO_BOUNDS): "dcg_score",
    _Kind("probability", True, _UP_TO_1): "d2_brier_score d2_log_loss_score",
    _Kind("probability", False, _FROM_0): "brier_score_loss log_loss",
}
# Functions that scikit-learn has no scorer name for.
MORE_NAMES = ("cohen_kappa",)


def _range(bounds: tuple[float, float], options: Mapping[str, Any]) -> tuple[float, float]:
    """Two options turn a share into a count, or rescale it."""
    return NO_BOUNDS if options.get("adjusted") or not options.get("normalize", True) else bounds


KNOWN: dict[Callable[..., Any], Metric] = {
    function: replace(
        recomputed_metric(function, kind.response, function, kind.greater_is_better, kind.methods),
        bounds=partial(_range, kind.bounds),
    )
    for kind, names in _TABLE.items()
    for name in names.split()
    if (function := getattr(sklearn.metrics, name, None))
}


def declaration(function: Callable[..., Any]) -> Metric | None:
    """Return what is known of a metric function from skeval, make_metric or scikit-learn."""
    if isinstance(function, MadeMetric):
        return function.metric
    return METRICS.get(function) or KNOWN[function] if is_declared(function) else None


def is_declared(function: Callable[..., Any]) -> bool:
    # A user's callable object need not be hashable.
    return inspect.isfunction(function) and (function in METRICS or function in KNOWN)


def metric_within(function: Callable[..., Any]) -> Metric | None:
    """Return the metric of skeval or scikit-learn under any partials and decorators."""
    return declaration(inspect.unwrap(unbound(function)[0], stop=declaration))


def function_named(name: str) -> tuple[Callable[..., Any], dict[str, Any]] | None:
    """Return the function and options behind one of scikit-learn's scorer names, if public."""
    stem, _, average = name.rpartition("_")
    params = {"average": average} if average in ("macro", "micro", "weighted", "samples") else {}
    stem = (stem if params else name).removeprefix("neg_")
    for spelling in (stem, f"{stem}_score"):
        if (function := getattr(sklearn.metrics, spelling, None)) in KNOWN:
            return function, params
    return None


def read_callable(
    function: Callable[..., Any],
    params: Mapping[str, Any],
    methods: Sequence[str] | None,
    greater_is_better: Any,
) -> Metric:
    name, within = inspection.name_of(function), metric_within(function)
    if _is_no_metric(inspection.unbound(function)[0]):
        raise ValueError(f"{name} does not return one number, so it cannot score.")
    if not within and inspection.is_scorer(function, params):
        if params or methods or not greater_is_better:
            raise TypeError(
                f"{name} is already a scorer, a function of (estimator, X, y), so it takes no "
                "options here. Pass it alone."
            )
        return replace(scorer_metric(function), bounds=_range_of_scorer(function))
    known = declaration(function)
    reads_scores = bool(methods and methods[0] != "predict")
    # The scorer itself uses pos_label, to pick the column of scores. A scikit-learn function
    # without that option would take the column for the last class's all the same.
    _check_options(function, params, ("pos_label",) if reads_scores and not known else ())
    if known:
        _check_required(function, params)
        return known
    if f"_{name.lower()}".endswith(_LOSS_ENDINGS) and greater_is_better == "auto":
        raise ValueError(
            f"{name} is named like a loss, and scores must be greater for better models. Say "
            f"which way it points: make_scorer({name}, greater_is_better=False)."
        )
    direction = None if greater_is_better == "auto" else True
    inner = within.function if within else None
    if within and not methods:
        # A decorated metric needs what the metric does.
        return recomputed_metric(function, within.response, inner, direction, within.methods)
    if reads_scores:
        return recomputed_metric(function, "score", inner, direction)
    return recomputed_metric(
        function, "value", inner, direction, methods_named(inspection.parameters(function))
    )


def _range_of_scorer(scorer: Callable[..., Any]) -> tuple[float, float]:
    """One of scikit-learn's scorers has the range of the metric that it calls."""
    call, _, sign = inspection.unpack_scorer(scorer) or (scorer, (), 1)
    function, params = inspection.unbound(call)
    metric = declaration(function)
    return NO_BOUNDS if metric is None else BoundMetric(metric, params, sign=sign).bounds


def _is_no_metric(function: Callable[..., Any]) -> bool:
    """Whether this is one of the functions of ``skeval.metrics`` that give a table or a curve."""
    is_ours = getattr(function, "__module__", None) == "skeval.metrics"
    return is_ours and not metric_within(function)


def _check_options(
    function: Callable[..., Any], params: Mapping[str, Any], allowed: Sequence[str]
) -> None:
    for option in params:
        if not inspection.takes(function, option) and option not in allowed:
            options = [each.name for each in inspection.parameters(function)]
            raise TypeError(
                f"{inspection.name_of(function)} has no option {option!r}."
                + did_you_mean(option, options)
            )


def _check_required(function: Callable[..., Any], params: Mapping[str, Any]) -> None:
    for each in inspection.parameters(function):
        if (
            each.kind is each.KEYWORD_ONLY
            and each.default is each.empty
            and each.name not in params
        ):
            raise TypeError(
                f"{inspection.name_of(function)} needs the option {each.name}=. Pass it to "
                "make_scorer."
            )
