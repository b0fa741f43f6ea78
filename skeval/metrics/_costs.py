"""What acting on a model's predictions costs or gains."""

import math
from typing import Any

import numpy as np

from skeval._inputs import options
from skeval._inputs.class_scores import positive_scores
from skeval._inputs.classes import check_same_encoding, positive_class
from skeval._inputs.predictions import Predictions
from skeval._kernels.base import Kernel
from skeval._kernels.ratios import two_classes
from skeval._kernels.sums import Mean
from skeval._typing import Data, Label
from skeval.metrics._definition import UNBOUNDED, Cutoff, compute, metric


def _cost(predictions: Predictions, *, fp: float, fn: float, pos_label: Label) -> Kernel:
    seen = two_classes(predictions, "Reduce them to one class against the rest first.")
    positive = positive_class(seen, pos_label)
    check_same_encoding(predictions.truth, predictions.output)
    true, predicted = (
        each.labels.equals(positive) for each in (predictions.truth, predictions.output)
    )
    return Mean(len(true), predictions.weight, np.where(true, fn, fp) * (true != predicted) * 1.0)


def harm_of_false_positive(threshold: Any) -> Any:
    """Whoever acts from this probability holds a false positive to cost this many true ones."""
    return threshold / (1 - threshold)


def _net_benefit(predictions: Predictions, *, threshold: float, pos_label: Label) -> Kernel:
    is_positive, chance = positive_scores(predictions, pos_label)
    is_treated = chance >= predictions.output.at_own_precision(threshold)
    benefit = np.where(is_positive, 1, -harm_of_false_positive(threshold)) * is_treated
    return Mean(len(chance), predictions.weight, benefit + 0.0)


@metric(
    "cost",
    "label",
    _cost,
    checks={"fp": options.amount, "fn": options.amount},
    greater_is_better=False,
    bounds=UNBOUNDED,
)
def mean_cost(
    y_true: Data,
    y_pred: Data,
    *,
    fp: float = 1.0,
    fn: float = 1.0,
    pos_label: Label = None,
    sample_weight: Data = None,
) -> float:
    """Return the mean cost for each row, where only errors cost anything.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true classes, of any type.
    y_pred : array-like
        The predictions, in the shape of ``y_true``.
    fp : float, default=1.0
        The cost of a false positive.
    fn : float, default=1.0
        The cost of a false negative.
    pos_label : label, optional
        The positive class. It is 1 for labels within {0, 1} or {-1, 1}; others need it named.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.

    Returns
    -------
    float
        The cost; lower is better.

    See Also
    --------
    net_benefit_score : Derives the costs from a threshold.

    Examples
    --------
    >>> from skeval.metrics import mean_cost
    >>> mean_cost([1, 1, 0, 0], [1, 0, 1, 0], fp=1, fn=5)
    1.5
    """
    return float(compute(_cost, y_true, y_pred, fp, fn, pos_label, sample_weight))


@metric(
    "net_benefit",
    "probability",
    _net_benefit,
    checks={"threshold": options.probability},
    cutoff=Cutoff("threshold", "20%"),
    bounds=(-math.inf, 1.0),
)
def net_benefit_score(
    y_true: Data,
    y_proba: Data,
    *,
    threshold: float,
    pos_label: Label = None,
    sample_weight: Data = None,
) -> float:
    """Return the true positives for each row, less the false ones at the threshold's odds.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true classes, of any type.
    y_proba : array-like of shape (n_samples,) or (n_samples, n_classes)
        The probability of the positive class, or a column for each class.
    threshold : float
        The probability from which one would act.
    pos_label : label, optional
        The positive class. It is 1 for labels within {0, 1} or {-1, 1}; others need it named.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.

    Returns
    -------
    float
        The score.

    See Also
    --------
    mean_cost : Takes the costs outright.

    References
    ----------
    * Vickers and Elkin (2006). Decision curve analysis: a novel method for evaluating prediction
      models. Medical Decision Making 26, 565-574.

    Examples
    --------
    >>> from skeval.metrics import net_benefit_score
    >>> net_benefit_score([1, 0, 1, 0], [0.9, 0.3, 0.1, 0.1], threshold=0.2)
    0.1875
    """
    return float(compute(_net_benefit, y_true, y_proba, threshold, pos_label, sample_weight))
