"""What scikit-learn's metric functions need from a model, and which way they point."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import sklearn.metrics

from skeval._inference.distribution import NO_BOUNDS
from skeval._scoring.callables.arguments import recomputed_metric
from skeval._scoring.callables.inspection import unbound
from skeval._typing import Response
from skeval.metrics._custom import MadeMetric
from skeval.metrics._definition import METRICS, Metric

_SHARE, _SIGNED, _UP_TO_1, _FROM_0 = (0.0, 1.0), (-1.0, 1.0), (-math.inf, 1.0), (0.0, math.inf)
_MARGINS = ("decision_function", "predict_proba")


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
