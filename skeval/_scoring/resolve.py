"""Resolve what a user passed as a metric into everything needed to score with it."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sklearn.metrics

from skeval._inputs.arrays import InputArray
from skeval._inputs.options import did_you_mean, flag, one_of
from skeval._kernels.ratios import ignored_pos_label
from skeval._scoring import names
from skeval._scoring.callables import inspection
from skeval._scoring.callables.sklearn_metrics import KNOWN, Known, function_named, known_about
from skeval._scoring.responses import METHODS
from skeval.metrics._definition import METRICS, Metric, Response

_LOSS_ENDINGS = ("_loss", "_error", "_deviance")


@dataclass(frozen=True, eq=False)
class BoundMetric:
    """A scoring, resolved. It is one of three kinds.

    skeval's own metric has ``metric``. A foreign metric function has ``response`` but no
    ``metric``. A foreign scorer, a function of ``(estimator, X, y)``, has neither.
    """

    name: str
    function: Callable[..., Any]
    metric: Metric | None = None
    response: Response | None = None
    # The options that were given or that the name implies.
    params: dict[str, Any] = field(default_factory=dict)
    # None leaves the choice to the response and the model.
    methods: tuple[str, ...] | None = None
    sign: int = 1
    per_query: bool = False
    query_column: Any = None

    @property
    def options(self) -> dict[str, Any]:
        return {**(self.metric.defaults if self.metric else {}), **self.params}

    @property
    def bounds(self) -> tuple[float, float]:
        low, high = self.metric.bounds if self.metric else (-math.inf, math.inf)
        return (low, high) if self.sign > 0 else (-high, 0.0 - low)

    @property
    def is_ranking(self) -> bool:
        return self.metric is not None and self.response == "ranking"

    def takes(self, argument: str) -> bool:
        return inspection.takes(self.function, argument)


def resolve(
    metric: Any,
    response_method: Any,
    greater_is_better: Any,
    query_column: Any,
    params: Mapping[str, Any],
) -> BoundMetric:
    if not (isinstance(greater_is_better, str) and greater_is_better == "auto"):
        flag("greater_is_better", greater_is_better)
    methods = _read_methods(response_method)
    function, implied, per_query = _find(metric, query_column)
    for name in implied.keys() & params.keys():
        if isinstance(metric, str) and implied[name] != params[name]:
            raise ValueError(
                f"{metric!r} means {name}={implied[name]!r}, but {name}={params[name]!r} was "
                "passed too. Leave one out."
            )
    params = {**implied, **params}
    declared = METRICS.get(function) if _is_declared(function) else None
    if query_column is not None and not (declared and declared.response == "ranking"):
        raise ValueError(
            f"query_column is for ranking metrics such as 'mean_ndcg@10'; got {metric!r}. Leave "
            "it out."
        )
    if (declared or known_about(function)) and params.get("average", "") is None:
        raise ValueError("A scorer returns one number, so average cannot be None. Choose one.")
    if declared:
        params = {**declared.scorer_defaults, **params}
        _check_average(declared, declared.options(params))
        known = Known(declared.response, declared.greater_is_better)
        name = names.spell(names.Parsed(declared, params, per_query))
    elif _is_no_metric(inspection.unbound(function)[0]):
        raise ValueError(
            f"{inspection.name_of(function)} does not return one number, so it cannot score."
        )
    elif not metric_within(function) and inspection.is_scorer(function, params):
        if params or methods or greater_is_better != "auto":
            raise TypeError(
                f"{metric!r} is already a scorer, a function of (estimator, X, y), so it takes no "
                "options here. Pass it alone."
            )
        name = metric if isinstance(metric, str) else inspection.full_name(function, {})
        return BoundMetric(name, function)
    else:
        known = _read_foreign(function, params, methods, greater_is_better)
        name = inspection.full_name(function, params)
    _check_methods(methods, known.response, name)
    rises = known.greater_is_better if greater_is_better == "auto" else greater_is_better
    name = name if rises else f"neg_{name}"
    if isinstance(metric, str):
        if rises != known.greater_is_better:
            raise ValueError(
                f"{metric!r} is already greater for better models, and greater_is_better="
                f"{rises} would turn it round. Leave that out."
            )
        usual = {**(declared.scorer_defaults if declared else {}), **implied}
        extra = {key: value for key, value in params.items() if repr(usual.get(key)) != repr(value)}
        name = name if names.brackets(extra) else metric
    return BoundMetric(
        name,
        function,
        declared,
        known.response,
        dict(params),
        methods or known.methods,
        1 if rises else -1,
        per_query,
        query_column,
    )


def _check_average(declared: Metric, options: Mapping[str, Any]) -> None:
    average, pos_label = options.get("average", "binary"), options.get("pos_label")
    if declared.response != "label":
        return
    if average != "binary" and pos_label is not None:
        raise ValueError(ignored_pos_label(average, pos_label))
    labels = options.get("labels")
    if average == "binary" and labels is not None:
        positive = 1 if pos_label is None else pos_label
        if positive not in (named := InputArray(labels, "labels").labels.classes):
            raise ValueError(
                f"labels has no effect with average='binary', which scores the class {positive!r}. "
                f"Pass pos_label={named[0]!r} in its place, or choose another average."
            )


def _find(metric: Any, query_column: Any) -> tuple[Callable[..., Any], dict[str, Any], bool]:
    """Return the function, the options that come with it, and whether it is a mean over queries."""
    if callable(metric):
        inner, keywords = inspection.unbound(metric)
        function, options = (inner, keywords) if _is_declared(inner) else (metric, {})
        return function, options, query_column is not None
    if not isinstance(metric, str):
        raise TypeError(
            "A scoring must be a name such as 'f1_macro', a metric function or a scorer; got "
            f"{metric!r}."
        )
    if parsed := names.parse(metric):
        if (
            query_column is not None
            and parsed.metric.response == "ranking"
            and not parsed.per_query
        ):
            raise ValueError(
                f"{metric!r} ranks all rows as one list, so it takes no query_column. For the "
                f"mean over queries, use 'mean_{metric}'."
            )
        return parsed.metric.function, parsed.params, parsed.per_query
    if metric not in sklearn.metrics.get_scorer_names():
        raise names.unknown_name(metric)
    function, params = function_named(metric) or (sklearn.metrics.get_scorer(metric), {})
    return function, params, False


def _read_methods(response_method: Any) -> tuple[str, ...] | None:
    if isinstance(response_method, str) and response_method == "auto":
        return None
    several = isinstance(response_method, list | tuple) and len(response_method) > 0
    methods = tuple(response_method) if several else (response_method,)
    for method in methods:
        one_of(*METHODS)("response_method", method)
    return methods


def _check_methods(methods: Sequence[str] | None, response: Response, name: str) -> None:
    unfit = {"label": METHODS[1:], "probability": METHODS[2:]}.get(response, ())
    for method in methods or ():
        if method in unfit:
            raise ValueError(
                f"{name} needs a {response} for each row, which {method} does not give. Leave "
                "response_method out."
            )


def _is_declared(function: Callable[..., Any]) -> bool:
    return inspect.isfunction(function) and (function in METRICS or function in KNOWN)


def metric_within(function: Callable[..., Any]) -> Callable[..., Any] | None:
    """Return the metric of skeval or scikit-learn under any partials and decorators."""
    inner = inspect.unwrap(inspection.unbound(function)[0], stop=_is_declared)
    return inner if _is_declared(inner) else None


def _is_no_metric(function: Callable[..., Any]) -> bool:
    """Whether this is one of the functions of ``skeval.metrics`` that give a table or a curve."""
    is_ours = getattr(function, "__module__", None) == "skeval.metrics"
    return is_ours and not hasattr(function, "__wrapped__")


def _read_foreign(
    function: Callable[..., Any],
    params: Mapping[str, Any],
    methods: Sequence[str] | None,
    greater_is_better: Any,
) -> Known:
    name = inspection.name_of(function)
    known = known_about(function)
    reads_scores = bool(methods and methods[0] != "predict")
    # The scorer itself uses pos_label, to pick the column of scores. A scikit-learn function
    # without that option would take the column for the last class's all the same.
    of_scorer = ("pos_label",) if reads_scores and not known else ()
    for option in params:
        if not inspection.takes(function, option) and option not in of_scorer:
            options = [each.name for each in inspection.parameters(function)]
            raise TypeError(f"{name} has no option {option!r}." + did_you_mean(option, options))
    missing = [
        each.name
        for each in inspection.parameters(function)
        if each.kind is each.KEYWORD_ONLY and each.default is each.empty and each.name not in params
    ]
    if known:
        if missing:
            raise TypeError(f"{name} needs the option {missing[0]}=. Pass it to make_scorer.")
        return known
    if f"_{name.lower()}".endswith(_LOSS_ENDINGS) and greater_is_better == "auto":
        raise ValueError(
            f"{name} is named like a loss, and scores must be greater for better models. Say "
            f"which way it points: make_scorer({name}, greater_is_better=False)."
        )
    # A decorated metric needs what the metric does.
    if not methods and (wrapped := metric_within(function)):
        if wrapped in METRICS:
            return Known(METRICS[wrapped].response, True)
        return KNOWN[wrapped]._replace(greater_is_better=True)
    return Known("score" if reads_scores else "value", True)
