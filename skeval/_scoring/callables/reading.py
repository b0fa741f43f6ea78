"""Work out what a function that is not skeval's needs from a model, and which way it points."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from skeval._inference.distribution import NO_BOUNDS
from skeval._inputs.headers import methods_named
from skeval._inputs.options import did_you_mean
from skeval._scoring.bound_metric import BoundMetric
from skeval._scoring.callables import inspection
from skeval._scoring.callables.arguments import recomputed_metric, scorer_metric
from skeval._scoring.callables.sklearn_metrics import declaration, metric_within
from skeval.metrics._definition import Metric

_LOSS_ENDINGS = ("_loss", "_error", "_deviance")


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
