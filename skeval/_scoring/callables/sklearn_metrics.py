"""What scikit-learn's metric functions need from a model, and which way they point."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import sklearn.metrics

from skeval.metrics._definition import Response


class Known(NamedTuple):
    response: Response
    greater_is_better: bool
    methods: tuple[str, ...] | None = None


_TABLE = {
    Known("label", True): """accuracy_score balanced_accuracy_score cohen_kappa_score f1_score
        fbeta_score jaccard_score matthews_corrcoef precision_score recall_score""",
    Known("label", False): "hamming_loss zero_one_loss",
    # Clusterings name their groups freely, so their output is not checked as class labels.
    Known("value", True): """adjusted_mutual_info_score adjusted_rand_score completeness_score
        fowlkes_mallows_score homogeneity_score mutual_info_score normalized_mutual_info_score
        rand_score v_measure_score d2_absolute_error_score d2_pinball_score d2_tweedie_score
        explained_variance_score r2_score""",
    Known("value", False): """max_error mean_absolute_error mean_absolute_percentage_error
        mean_gamma_deviance mean_pinball_loss mean_poisson_deviance mean_squared_error
        mean_squared_log_error mean_tweedie_deviance median_absolute_error
        root_mean_squared_error root_mean_squared_log_error""",
    Known("score", True): """average_precision_score label_ranking_average_precision_score
        roc_auc_score top_k_accuracy_score""",
    Known("score", False): "coverage_error label_ranking_loss",
    Known("score", False, ("decision_function",)): "hinge_loss",
    Known("ranking", True): "dcg_score ndcg_score",
    Known("probability", True): "d2_brier_score d2_log_loss_score",
    Known("probability", False): "brier_score_loss log_loss",
}
KNOWN: dict[Callable[..., Any], Known] = {
    getattr(sklearn.metrics, name): known
    for known, names in _TABLE.items()
    for name in names.split()
    if hasattr(sklearn.metrics, name)
}
# The ones that read nothing but the order of a binary model's scores.
ORDER_ONLY = (sklearn.metrics.roc_auc_score, sklearn.metrics.average_precision_score)


def known_about(function: Callable[..., Any]) -> Known | None:
    # A user's callable object need not be hashable.
    return KNOWN.get(function) if inspect.isfunction(function) else None


def function_named(name: str) -> tuple[Callable[..., Any], dict[str, Any]] | None:
    """Return the function and options behind one of scikit-learn's scorer names, if public."""
    stem, _, average = name.rpartition("_")
    params = {"average": average} if average in ("macro", "micro", "weighted", "samples") else {}
    stem = (stem if params else name).removeprefix("neg_")
    for spelling in (stem, f"{stem}_score"):
        if (function := getattr(sklearn.metrics, spelling, None)) in KNOWN:
            return function, params
    return None
