"""Metrics as plain functions of the truth and a model's output."""

from skeval._public import publish as _publish
from skeval.metrics import _custom  # noqa: F401 (it declares "pass@k" and "pass^k")
from skeval.metrics._accuracy import (
    accuracy_score,
    balanced_accuracy_score,
    confusion_matrix,
    matthews_corrcoef,
    odds_ratio_score,
)
from skeval.metrics._auc import average_precision_score, gini_score, ks_score, roc_auc_score
from skeval.metrics._calibration import (
    calibration_error,
    calibration_intercept,
    calibration_slope,
    observed_expected_ratio,
)
from skeval.metrics._lift import gain_curve, gain_score, lift_curve, lift_score
from skeval.metrics._operating_points import (
    precision_at_recall,
    recall_at_fpr,
    recall_at_precision,
    sensitivity_at_specificity,
    specificity_at_sensitivity,
)
from skeval.metrics._precision_recall import (
    f1_score,
    fbeta_score,
    npv_score,
    precision_score,
    recall_score,
    specificity_score,
)
from skeval.metrics._probabilities import brier_score_loss, log_loss
from skeval.metrics._ranking import (
    average_precision_at_k,
    fbeta_at_k,
    hit_at_k,
    ndcg_at_k,
    precision_at_k,
    precision_recall_at_k_curve,
    recall_at_k,
    reciprocal_rank_at_k,
)
from skeval.metrics._regression import (
    mean_absolute_error,
    mean_squared_error,
    r2_score,
    root_mean_squared_error,
)
from skeval.metrics._threshold import mean_cost, net_benefit_score, threshold_at

__all__ = [
    "accuracy_score",
    "average_precision_at_k",
    "average_precision_score",
    "balanced_accuracy_score",
    "brier_score_loss",
    "calibration_error",
    "calibration_intercept",
    "calibration_slope",
    "confusion_matrix",
    "f1_score",
    "fbeta_at_k",
    "fbeta_score",
    "gain_curve",
    "gain_score",
    "gini_score",
    "hit_at_k",
    "ks_score",
    "lift_curve",
    "lift_score",
    "log_loss",
    "matthews_corrcoef",
    "mean_absolute_error",
    "mean_cost",
    "mean_squared_error",
    "ndcg_at_k",
    "net_benefit_score",
    "npv_score",
    "observed_expected_ratio",
    "odds_ratio_score",
    "precision_at_k",
    "precision_at_recall",
    "precision_recall_at_k_curve",
    "precision_score",
    "r2_score",
    "recall_at_fpr",
    "recall_at_k",
    "recall_at_precision",
    "recall_score",
    "reciprocal_rank_at_k",
    "roc_auc_score",
    "root_mean_squared_error",
    "sensitivity_at_specificity",
    "specificity_at_sensitivity",
    "specificity_score",
    "threshold_at",
]

_publish(globals())
