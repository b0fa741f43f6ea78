"""Resolve a scorer's name, or whatever else was passed as a metric, and spell its name."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

import sklearn.metrics

from skeval._inputs.arrays import InputArray
from skeval._inputs.options import did_you_mean, flag, one_of
from skeval._kernels.ratios import ignored_pos_label
from skeval._scoring.bound_metric import BoundMetric, split_threshold
from skeval._scoring.callables import inspection
from skeval._scoring.callables.declarations import (
    MORE_NAMES,
    declaration,
    function_named,
    is_declared,
    read_callable,
)
from skeval._scoring.callables.inspection import UNNAMED, brackets
from skeval._scoring.responses import RESPONSE_METHODS
from skeval._typing import Response
from skeval.metrics._custom import PER_ITEM
from skeval.metrics._definition import METRICS, Cutoff, Metric
from skeval.metrics._regression import is_raw

_NUMBER = r"[0-9]{1,18}(?:\.[0-9]{1,18})?"
# What the abbreviations of other tools and of papers stand for.
_MEANT = {
    abbreviation: name
    for name, abbreviations in {
        "average_precision": "pr_auc auc_pr auprc aucpr prauc ap",
        "roc_auc": "auc auroc auc_roc roc",
        "mean_average_precision": "map",
        "mean_reciprocal_rank": "mrr recip_rank",
        "precision": "p",
        "recall": "r tpr",
        "specificity": "tnr",
        "hit": "hr hit_rate hits success",
        "matthews_corrcoef": "mcc",
        "cohen_kappa": "kappa",
        "f1_macro": "macro_f1",
        "f1_micro": "micro_f1",
        "neg_log_loss": "logloss cross_entropy",
        "neg_brier_score": "brier",
        "neg_calibration_error": "ece expected_calibration_error",
        "neg_mean_absolute_error": "mae",
        "neg_mean_absolute_percentage_error": "mape",
        "neg_mean_squared_error": "mse",
        "neg_root_mean_squared_error": "rmse",
    }.items()
    for abbreviation in abbreviations.split()
}
_LISTED_VALUES = ("0.5", "1", "2")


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
        name = spell(BoundMetric(metric, params, per_query))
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
    if bound := parse(metric):
        if query_column is not None and bound.metric.response == "ranking" and not bound.per_query:
            raise ValueError(
                f"{metric!r} ranks all rows as one list, so it takes no query_column. For the "
                f"mean over queries, use 'mean_{metric}'."
            )
        return bound.metric.function, bound.params, bound.per_query
    if metric not in (*sklearn.metrics.get_scorer_names(), *MORE_NAMES):
        raise unknown_name(metric)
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


def _stems() -> Iterator[tuple[str, BoundMetric]]:
    """Yield every name without its cutoff. A plain metric comes before a namesake that has one."""
    metrics = [*METRICS.values(), *(each.metric for each in PER_ITEM)]
    for metric in sorted(metrics, key=lambda each: each.cutoff is not None):
        sign = "neg_" if metric.greater_is_better is False else ""
        for stem in (metric.name, *metric.aliases):
            for suffix, params in {"": {}, **metric.suffixes}.items():
                yield sign + stem + suffix, BoundMetric(metric, dict(params))
            if metric.response == "ranking":
                yield f"mean_{stem}", BoundMetric(metric, {}, per_query=True)


def parse(name: str) -> BoundMetric | None:
    """Read one of skeval's own names."""
    stem, at, text = name.partition("^" if "^" in name else "@")
    forms = []
    for known, bound in _STEMS:
        params, cutoff = _read_stem(stem, known, bound.metric.inline), bound.metric.cutoff
        if params is None or (at and (not cutoff or cutoff.mark != at)):
            continue
        if at and cutoff and (value := _read_cutoff(text, cutoff)) is None:
            kind = "a percentage" if cutoff.is_percentage else "a whole number k of 1 or more"
            forms.append(f"{kind}, as in '{stem}{at}{cutoff.prefix}{cutoff.example}'")
            continue
        params |= {cutoff.option: value} if at and cutoff else {}
        return replace(bound, params=bound.params | params)
    if forms:
        raise ValueError(
            f"In the scorer name {name!r}, {at!r} must be followed by {', or by '.join(forms)}."
        )
    return None


def _read_stem(stem: str, known: str, inline: str | None) -> dict[str, Any] | None:
    if stem == known:
        return {}
    match = inline and re.fullmatch(known.replace(inline, f"({_NUMBER})"), stem)
    return {inline: float(match[1])} if inline and match else None


def _read_cutoff(text: str, cutoff: Cutoff) -> float | None:
    pattern = f"({_NUMBER})%" if cutoff.is_percentage else "([0-9]{1,18})"
    if not (match := re.fullmatch(cutoff.prefix + pattern, text)):
        return None
    return float(Decimal(match[1]) / 100) if cutoff.is_percentage else int(match[1])


def spell(bound: BoundMetric) -> str:
    """Name a metric with its options, without the sign."""
    metric, cutoff = bound.metric, bound.metric.cutoff
    rest = {name: value for name, value in bound.params.items() if name not in UNNAMED}
    name = metric.name
    if inline := metric.inline:
        name = name.replace(inline, f"{rest.pop(inline, metric.defaults[inline]):g}")
    fitting = [each for each in metric.suffixes.items() if each[1].items() <= rest.items()]
    suffix, implied = max(fitting, key=lambda each: len(each[1]), default=("", {}))
    name = f"mean_{name}{suffix}" if bound.per_query else name + suffix
    if cutoff and (value := rest.pop(cutoff.option, metric.defaults[cutoff.option])) is not None:
        name += cutoff.mark + cutoff.prefix
        name += f"{100 * value:g}%" if cutoff.is_percentage else str(value)
    usual = {**metric.defaults, **metric.scorer_defaults, **implied}
    return name + brackets({k: v for k, v in rest.items() if repr(v) != repr(usual[k])})


def get_scorer_names() -> list[str]:
    """Return the names that :func:`get_scorer` takes.

    The list has one example of each family. Any other beta, k or percentage works too, as in
    ``"f3_macro"``, ``"ndcg@5"`` or ``"lift@2.5%"``.

    Returns
    -------
    list of str
        Sorted names, including all of scikit-learn's.

    See Also
    --------
    get_scorer : The scorer of a name.

    Examples
    --------
    >>> from skeval import get_scorer_names
    >>> [name for name in get_scorer_names() if name.startswith("lift")]
    ['lift@10%']
    """
    names = {*sklearn.metrics.get_scorer_names(), *MORE_NAMES}
    for stem, bound in _STEMS:
        inline, cutoff = bound.metric.inline, bound.metric.cutoff
        for each in [stem.replace(inline, value) for value in _LISTED_VALUES] if inline else [stem]:
            if cutoff:
                names.add(f"{each}{cutoff.mark}{cutoff.prefix}{cutoff.example}")
            if not cutoff or cutoff.is_optional:
                names.add(each)
    return sorted(names)


def unknown_name(name: str) -> ValueError:
    stem, at, cutoff = name.lower().replace("-", "_").replace(" ", "_").partition("@")
    known = get_scorer_names()
    meant = _MEANT.get(stem, stem)
    spellings = [f"mean_{meant}", meant] if at else [meant, f"neg_{meant}"]
    stems = {each.partition("@")[0] for each in known if "@" in each} if at else known
    hint = next((f" Did you mean '{each}{at}{cutoff}'?" for each in spellings if each in stems), "")
    return ValueError(
        f"{name!r} is not a scorer name.{hint or did_you_mean(name, known)} "
        "skeval.get_scorer_names() lists them all."
    )


_STEMS = tuple(_stems())
