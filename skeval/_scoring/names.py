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
from skeval.metrics._definition import METRICS, Metric

_NUMBER = r"[0-9]{1,18}(?:\.[0-9]{1,18})?"
# What the abbreviations of other tools and of papers stand for.
_MEANT = {
    abbreviation: name
    for name, abbreviations in {
        "average_precision": "pr_auc auc_pr auprc aucpr prauc ap",
        "roc_auc": "auc auroc auc_roc roc",
        "mean_average_precision": "map",
        "mean_reciprocal_rank": "mrr recip_rank",
        "precision": "p ppv",
        "recall": "r tpr",
        "specificity": "tnr",
        "hit": "hr hit_rate hits success",
        "matthews_corrcoef": "mcc",
        "cohen_kappa": "kappa",
        "f1_macro": "macro_f1",
        "f1_micro": "micro_f1",
        "neg_log_loss": "logloss cross_entropy",
        "neg_brier_score": "brier",
        "neg_mean_absolute_error": "mae",
        "neg_mean_absolute_percentage_error": "mape",
        "neg_mean_squared_error": "mse",
        "neg_root_mean_squared_error": "rmse",
    }.items()
    for abbreviation in abbreviations.split()
}
_LISTED_BETAS = ("f0.5", "f1", "f2")


def _stems() -> Iterator[tuple[str, BoundMetric]]:
    """Yield every name without its cutoff. A plain metric comes before a ranked namesake."""
    for metric in sorted(METRICS.values(), key=lambda each: each.cutoff is not None):
        sign = "" if metric.greater_is_better else "neg_"
        for stem in (metric.name, *metric.aliases):
            for suffix, params in {"": {}, **metric.suffixes}.items():
                yield sign + stem + suffix, BoundMetric(metric, dict(params))
            if metric.response == "ranking":
                yield f"mean_{stem}", BoundMetric(metric, {}, per_query=True)


def parse(name: str) -> BoundMetric | None:
    """Read one of skeval's own names."""
    stem, at, cutoff = name.partition("@")
    spellings: dict[str, dict[str, Any]] = {stem: {}}
    if match := re.fullmatch(rf"(mean_)?f({_NUMBER})(_[a-z]+)?", stem):
        spellings[f"{match[1] or ''}fbeta{match[3] or ''}"] = {"beta": float(match[2])}
    for known, bound in _STEMS:
        if known in spellings and (bound.metric.cutoff or not at):
            params = bound.params | spellings[known]
            if at:
                params |= _read_cutoff(name, bound.metric, cutoff)
            return replace(bound, params=params)
    return None


def _read_cutoff(name: str, metric: Metric, text: str) -> dict[str, Any]:
    if metric.cutoff == "k" and re.fullmatch("[0-9]{1,18}", text):
        return {"k": int(text)}
    if metric.cutoff == "fraction" and re.fullmatch(f"{_NUMBER}%", text):
        return {"fraction": float(Decimal(text[:-1]) / 100)}
    wanted = "a whole number k of 1 or more" if metric.cutoff == "k" else "a percentage"
    example = name.partition("@")[0] + _cutoff(metric)
    raise ValueError(f"In the scorer name {name!r}, '@' must be followed by {wanted}: {example!r}.")


def _cutoff(metric: Metric) -> str:
    return {None: "", "k": "@10", "fraction": "@10%"}[metric.cutoff]


def spell(bound: BoundMetric) -> str:
    """Name a metric with its options, without the sign."""
    metric = bound.metric
    rest = {name: value for name, value in bound.params.items() if name not in UNNAMED}
    name = metric.name
    if "beta" in metric.defaults:
        name = f"f{rest.pop('beta', metric.defaults['beta']):g}"
    fitting = [each for each in metric.suffixes.items() if each[1].items() <= rest.items()]
    suffix, implied = max(fitting, key=lambda each: len(each[1]), default=("", {}))
    name = f"mean_{name}{suffix}" if bound.per_query else name + suffix
    if metric.cutoff and (cutoff := rest.pop(metric.cutoff, metric.defaults[metric.cutoff])):
        name += f"@{cutoff}" if metric.cutoff == "k" else f"@{100 * cutoff:g}%"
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
    names = set(sklearn.metrics.get_scorer_names())
    for stem, bound in _STEMS:
        for each in {stem.replace("fbeta", beta) for beta in _LISTED_BETAS}:
            names.add(each + _cutoff(bound.metric))
            if bound.metric.cutoff == "k":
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
