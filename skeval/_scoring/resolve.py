"""Resolve what a user passed as a metric into everything needed to score with it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sklearn.metrics

from skeval._inputs.arrays import InputArray
from skeval._inputs.options import flag, one_of
from skeval._kernels.ratios import ignored_pos_label
from skeval._kernels.regression import is_raw
from skeval._scoring import names
from skeval._scoring.bound_metric import BoundMetric
from skeval._scoring.callables import inspection
from skeval._scoring.callables.reading import read_callable
from skeval._scoring.callables.sklearn_metrics import (
    MORE_NAMES,
    declaration,
    function_named,
    is_declared,
)
from skeval._scoring.responses import RESPONSE_METHODS
from skeval._scoring.threshold import split_threshold
from skeval._typing import Response
from skeval.metrics._definition import Metric


def resolve(
    scoring: Any,
    response_method: Any,
    greater_is_better: Any,
    query_column: Any,
    params: Mapping[str, Any],
) -> BoundMetric:
    if not (isinstance(greater_is_better, str) and greater_is_better == "auto"):
        flag("greater_is_better", greater_is_better)
    methods = _read_methods(response_method)
    function, implied, per_query = _find(scoring, query_column)
    for name in implied.keys() & params.keys():
        if isinstance(scoring, str) and implied[name] != params[name]:
            raise ValueError(
                f"{scoring!r} means {name}={implied[name]!r}, but {name}={params[name]!r} was "
                "passed too. Leave one out."
            )
    threshold, params = split_threshold(function, {**implied, **params})
    metric = declaration(function)
    if query_column is not None and not (metric and BoundMetric(metric).is_ranking):
        raise ValueError(
            f"query_column is for ranking metrics such as 'mean_ndcg@10'; got {scoring!r}. Leave "
            "it out."
        )
    if metric and params.get("average", "") is None:
        raise ValueError("A scorer returns one number, so average cannot be None. Choose one.")
    if metric and is_raw(params.get("multioutput")):
        raise ValueError("A scorer returns one number, so multioutput cannot be 'raw_values'.")
    if metric and not methods and params.get("multi_class") in ("ovr", "ovo"):
        # What scikit-learn's scorers of these read, even of two classes.
        methods = ("predict_proba", "decision_function")
    if metric and metric.is_builtin:
        params = {**metric.scorer_defaults, **params}
        _check_average(metric, metric.options(params))
        name = names.spell(BoundMetric(metric, params, per_query))
    else:
        metric = read_callable(function, params, methods, greater_is_better)
        name = inspection.full_name(function, params)
    if threshold is None:
        _check_methods(methods, metric.response, name)
    elif metric.response != "label" and (metric.response != "value" or is_declared(function)):
        raise ValueError(f"threshold is for metrics of labels, which {name} is not. Leave it out.")
    usually_rises = metric.greater_is_better is not False
    rises = usually_rises if greater_is_better == "auto" else greater_is_better
    name = name if rises else f"neg_{name}"
    if isinstance(scoring, str):
        if rises != usually_rises:
            raise ValueError(
                f"{scoring!r} is already greater for better models, and greater_is_better="
                f"{rises} would turn it round. Leave that out."
            )
        usual = {**metric.scorer_defaults, **implied}
        extra = {key: value for key, value in params.items() if repr(usual.get(key)) != repr(value)}
        name = name if inspection.brackets(extra) else scoring
    if threshold is not None:
        shown = f"threshold={threshold.level:g})"
        name = f"{name[:-1]}, {shown}" if name.endswith(")") else f"{name}({shown}"
    return BoundMetric(
        metric,
        dict(params),
        per_query,
        name=name,
        methods=methods or metric.methods,
        sign=1 if rises else -1,
        query_column=query_column,
        threshold=threshold,
        is_vouched=greater_is_better != "auto",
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
        function, options = (inner, keywords) if declaration(inner) else (metric, {})
        return function, options, query_column is not None
    if not isinstance(metric, str):
        raise TypeError(
            "A scoring must be a name such as 'f1_macro', a metric function or a scorer; got "
            f"{metric!r}."
        )
    if bound := names.parse(metric):
        if query_column is not None and bound.metric.response == "ranking" and not bound.per_query:
            raise ValueError(
                f"{metric!r} ranks all rows as one list, so it takes no query_column. For the "
                f"mean over queries, use 'mean_{metric}'."
            )
        return bound.metric.function, bound.params, bound.per_query
    if metric not in (*sklearn.metrics.get_scorer_names(), *MORE_NAMES):
        raise names.unknown_name(metric)
    function, params = function_named(metric) or (sklearn.metrics.get_scorer(metric), {})
    return function, params, False


def _read_methods(response_method: Any) -> tuple[str, ...] | None:
    if response_method is None or (isinstance(response_method, str) and response_method == "auto"):
        return None
    several = isinstance(response_method, list | tuple) and len(response_method) > 0
    methods = tuple(response_method) if several else (response_method,)
    for method in methods:
        one_of(*RESPONSE_METHODS)("response_method", method)
    return methods


def _check_methods(methods: Sequence[str] | None, response: Response, name: str) -> None:
    unfit = {"label": RESPONSE_METHODS[1:], "probability": RESPONSE_METHODS[2:]}.get(response, ())
    for method in methods or ():
        if method in unfit:
            raise ValueError(
                f"{name} needs a {response} for each row, which {method} does not give. Leave "
                "response_method out."
            )
