"""Scorer names, read from and written to what each metric declares."""

import re
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from typing import Any

import sklearn.metrics

from skeval._inputs.options import did_you_mean
from skeval._scoring.bound_metric import BoundMetric
from skeval._scoring.callables.inspection import UNNAMED, brackets
from skeval._scoring.callables.sklearn_metrics import MORE_NAMES
from skeval.metrics._custom import PER_ITEM
from skeval.metrics._definition import METRICS, Cutoff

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
            forms.append(f"{stem}{at}{cutoff.prefix}{cutoff.example}")
            continue
        params |= {cutoff.option: value} if at and cutoff else {}
        return replace(bound, params=bound.params | params)
    if forms:
        raise ValueError(
            f"In the scorer name {name!r}, {at!r} must be followed by a whole number k of 1 or "
            f"more, or by a percentage, as in {' or '.join(map(repr, forms))}."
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
