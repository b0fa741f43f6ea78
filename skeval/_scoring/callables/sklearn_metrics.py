"""What scikit-learn's metric functions need from a model, and which way they point."""

import inspect
from collections.abc import Callable
from typing import Any

import sklearn.metrics

from skeval._scoring.callables.arguments import recomputed_metric
from skeval._scoring.callables.inspection import unbound
from skeval._typing import Response
from skeval.metrics._custom import MadeMetric
from skeval.metrics._definition import METRICS, Metric

# By response, whether greater is better, and the methods to read.
_TABLE: dict[tuple[Response, bool, tuple[str, ...] | None], str] = {
    ("label", True, None): """accuracy_score balanced_accuracy_score cohen_kappa_score f1_score
        fbeta_score jaccard_score matthews_corrcoef precision_score recall_score""",
    ("label", False, None): "hamming_loss zero_one_loss",
    # Clusterings name their groups freely, so their output is not checked as class labels.
    ("value", True, None): """adjusted_mutual_info_score adjusted_rand_score completeness_score
        fowlkes_mallows_score homogeneity_score mutual_info_score normalized_mutual_info_score
        rand_score v_measure_score d2_absolute_error_score d2_pinball_score d2_tweedie_score
        explained_variance_score r2_score""",
    ("value", False, None): """max_error mean_absolute_error mean_absolute_percentage_error
        mean_gamma_deviance mean_pinball_loss mean_poisson_deviance mean_squared_error
        mean_squared_log_error mean_tweedie_deviance median_absolute_error
        root_mean_squared_error root_mean_squared_log_error""",
    ("score", True, None): "label_ranking_average_precision_score roc_auc_score",
    ("score", True, ("decision_function", "predict_proba")): """average_precision_score
        top_k_accuracy_score""",
    ("score", False, None): "coverage_error label_ranking_loss",
    ("score", False, ("decision_function",)): "hinge_loss",
    ("ranking", True, None): "dcg_score ndcg_score",
    ("probability", True, None): "d2_brier_score d2_log_loss_score",
    ("probability", False, None): "brier_score_loss log_loss",
}
# Functions that scikit-learn has no scorer name for.
MORE_NAMES = ("cohen_kappa",)
KNOWN: dict[Callable[..., Any], Metric] = {
    function: recomputed_metric(function, response, function, greater_is_better, methods)
    for (response, greater_is_better, methods), names in _TABLE.items()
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
