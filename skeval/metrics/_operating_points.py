"""The best that a ranking can do at any threshold that meets a condition."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from skeval._inference.small_samples import CurveProportion
from skeval._inputs import options
from skeval._inputs.predictions import Predictions, positive_scores
from skeval._kernels.base import Kernel, RowCounts
from skeval._kernels.curves import Curve, Steps
from skeval._kernels.loops import divide, running_total
from skeval._typing import Bools, Data, Floats, Label
from skeval.metrics._definition import Cutoff, Function, compute, metric

# Keeps a rate that exactly meets its condition from being rounded past it.
_NUDGE = 1e-12


def _has_recall(recall: Floats, precision: Floats, score: float) -> Bools:
    return recall >= score - _NUDGE


class _Point(NamedTuple):
    rule: Callable[[Steps], Floats]
    # How many rows set the threshold, given the numbers of positives and negatives and the score.
    rows_at_cut: Callable[[float, float, float], float]
    # How many rows the score is a share of, given the same two numbers.
    size: Callable[[float, float], float]
    # Which thresholds reach the score, given their recall and their precision.
    reaches: Callable[[Floats, Floats, float], Bools] = _has_recall


def _prepare(
    make: Callable[..., _Point], predictions: Predictions, *, pos_label: Label, **level: float
) -> Kernel:
    point = make(**level)
    is_positive, scores = positive_scores(predictions, pos_label)
    curve = Curve(
        len(scores),
        predictions.weight,
        is_positive,
        scores,
        point.rule,
        adjustment_of=lambda positives, negatives: CurveProportion(
            point.size(positives, negatives)
        ),
        reaches=point.reaches,
    )

    def limiting_counts() -> Sequence[RowCounts]:
        counted = is_positive if curve.weight is None else is_positive[curve.weight > 0]
        size = point.rows_at_cut(counted.sum(), (~counted).sum(), float(curve.score([])))
        return [RowCounts("beyond the cut", [size])]

    return replace(curve, limiting_counts=limiting_counts)


def _as_kernel(make: Callable[..., _Point]) -> Callable[..., Kernel]:
    return partial(_prepare, make)


def _at_fpr(fpr: float) -> _Point:
    def rule(steps: Steps) -> Floats:
        is_allowed = steps.passed <= (fpr + _NUDGE) * steps.negatives
        found = np.einsum("ij,ij->j", steps.tp, is_allowed)
        return divide(found, steps.positives * (steps.negatives > 0))

    return _Point(rule, lambda _, n, score: min(fpr, 1 - fpr) * n, lambda p, _: p)


_recall_at_fpr = _as_kernel(_at_fpr)


@_as_kernel
def _sensitivity_at_specificity(specificity: float) -> _Point:
    return _at_fpr(1 - specificity)


@_as_kernel
def _specificity_at_sensitivity(sensitivity: float) -> _Point:
    def rule(steps: Steps) -> Floats:
        is_short = running_total(steps.tp) < (sensitivity - _NUDGE) * steps.positives
        first = np.minimum(is_short.sum(axis=0), len(is_short) - 1)
        passed = steps.passed[first, np.arange(len(first))] if len(is_short) else np.nan
        return 1 - divide(passed, steps.negatives * (steps.positives > 0))

    return _Point(
        rule,
        rows_at_cut=lambda p, _, score: min(sensitivity, 1 - sensitivity) * p,
        size=lambda _, n: n,
        reaches=lambda recall, precision, score: recall >= sensitivity - _NUDGE,
    )


@_as_kernel
def _precision_at_recall(recall: float) -> _Point:
    def rule(steps: Steps) -> Floats:
        found = running_total(steps.tp)
        precision = found / np.maximum(found + steps.passed, np.finfo(float).tiny)
        precision *= found >= (recall - _NUDGE) * steps.positives
        return np.where(steps.positives > 0, precision.max(axis=0, initial=0), np.nan)

    def reaches(recalls: Floats, precisions: Floats, score: float) -> Bools:
        return (recalls >= recall - _NUDGE) & (precisions >= score - _NUDGE)

    return _Point(
        rule,
        rows_at_cut=lambda p, _, score: min(recall, 1 - recall) * p,
        size=lambda p, _: recall * p,
        reaches=reaches,
    )


@_as_kernel
def _recall_at_precision(precision: float) -> _Point:
    def rule(steps: Steps) -> Floats:
        found = running_total(steps.tp)
        found *= found * ((1 + _NUDGE) / precision - 1) >= steps.passed
        return divide(found.max(axis=0, initial=0), steps.positives)

    return _Point(rule, lambda p, _, score: score * p * (1 / precision - 1), lambda p, _: p)


def _operating_point(
    name: str, cutoff: Cutoff, prepare: Callable[..., Kernel], **more: Any
) -> Callable[[Function], Function]:
    check = options.rate if cutoff.option == "fpr" else options.share
    return metric(
        name,
        "score",
        prepare,
        checks={cutoff.option: check},
        cutoff=cutoff,
        # FixedThresholdClassifier reads them in this order, and must get a threshold on its scale.
        methods=("predict_proba", "decision_function"),
        **more,
    )


@_operating_point(
    "sensitivity",
    Cutoff("specificity", "95%", "specificity="),
    _sensitivity_at_specificity,
    aliases=("recall",),
)
def sensitivity_at_specificity(
    y_true: Data,
    y_score: Data,
    *,
    specificity: float,
    pos_label: Label = None,
    sample_weight: Data = None,
) -> float:
    """Return the best sensitivity at any threshold with at least this specificity.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true classes, of any type.
    y_score : array-like of shape (n_samples,) or (n_samples, n_classes)
        Scores for the positive class, or a column for each class in sorted order.
    specificity : float
        The least that is allowed. Nothing is interpolated between thresholds.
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
    recall_at_fpr : The same, in other words.

    Examples
    --------
    >>> from skeval.metrics import sensitivity_at_specificity
    >>> sensitivity_at_specificity([0, 0, 1, 0, 1], [1, 2, 3, 4, 5], specificity=0.9)
    0.5
    """
    return float(
        compute(
            _sensitivity_at_specificity,
            y_true,
            y_score,
            specificity=specificity,
            pos_label=pos_label,
            sample_weight=sample_weight,
        )
    )


@_operating_point("recall", Cutoff("fpr", "1%", "fpr="), _recall_at_fpr, aliases=("sensitivity",))
def recall_at_fpr(
    y_true: Data, y_score: Data, *, fpr: float, pos_label: Label = None, sample_weight: Data = None
) -> float:
    """Return the best recall at any threshold with at most this false positive rate.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true classes, of any type.
    y_score : array-like of shape (n_samples,) or (n_samples, n_classes)
        Scores for the positive class, or a column for each class in sorted order.
    fpr : float
        The most that is allowed. Nothing is interpolated between thresholds.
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
    sensitivity_at_specificity : The same, in other words.

    Examples
    --------
    >>> from skeval.metrics import recall_at_fpr
    >>> recall_at_fpr([0, 0, 1, 0, 1], [1, 2, 3, 4, 5], fpr=0.4)
    1.0
    """
    return float(
        compute(
            _recall_at_fpr,
            y_true,
            y_score,
            fpr=fpr,
            pos_label=pos_label,
            sample_weight=sample_weight,
        )
    )


@_operating_point(
    "specificity", Cutoff("sensitivity", "95%", "sensitivity="), _specificity_at_sensitivity
)
def specificity_at_sensitivity(
    y_true: Data,
    y_score: Data,
    *,
    sensitivity: float,
    pos_label: Label = None,
    sample_weight: Data = None,
) -> float:
    """Return the best specificity at any threshold with at least this sensitivity.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true classes, of any type.
    y_score : array-like of shape (n_samples,) or (n_samples, n_classes)
        Scores for the positive class, or a column for each class in sorted order.
    sensitivity : float
        The least that is allowed. Nothing is interpolated between thresholds.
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
    sensitivity_at_specificity : The other way round.

    Examples
    --------
    >>> from skeval.metrics import specificity_at_sensitivity
    >>> specificity_at_sensitivity([0, 0, 1, 0, 1], [1, 2, 3, 4, 5], sensitivity=0.5)
    1.0
    """
    return float(
        compute(
            _specificity_at_sensitivity,
            y_true,
            y_score,
            sensitivity=sensitivity,
            pos_label=pos_label,
            sample_weight=sample_weight,
        )
    )


@_operating_point("precision", Cutoff("recall", "80%", "recall="), _precision_at_recall)
def precision_at_recall(
    y_true: Data,
    y_score: Data,
    *,
    recall: float,
    pos_label: Label = None,
    sample_weight: Data = None,
) -> float:
    """Return the best precision at any threshold with at least this recall.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true classes, of any type.
    y_score : array-like of shape (n_samples,) or (n_samples, n_classes)
        Scores for the positive class, or a column for each class in sorted order.
    recall : float
        The least that is allowed. Nothing is interpolated between thresholds.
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
    recall_at_precision : The other way round.

    Examples
    --------
    >>> from skeval.metrics import precision_at_recall
    >>> precision_at_recall([0, 0, 1, 0, 1], [1, 2, 3, 4, 5], recall=0.5)
    1.0
    """
    return float(
        compute(
            _precision_at_recall,
            y_true,
            y_score,
            recall=recall,
            pos_label=pos_label,
            sample_weight=sample_weight,
        )
    )


@_operating_point("recall", Cutoff("precision", "90%", "precision="), _recall_at_precision)
def recall_at_precision(
    y_true: Data,
    y_score: Data,
    *,
    precision: float,
    pos_label: Label = None,
    sample_weight: Data = None,
) -> float:
    """Return the best recall at any threshold with at least this precision.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true classes, of any type.
    y_score : array-like of shape (n_samples,) or (n_samples, n_classes)
        Scores for the positive class, or a column for each class in sorted order.
    precision : float
        The least that is allowed. Nothing is interpolated between thresholds.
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
    precision_at_recall : The other way round.

    Examples
    --------
    >>> from skeval.metrics import recall_at_precision
    >>> recall_at_precision([0, 0, 1, 0, 1], [1, 2, 3, 4, 5], precision=0.9)
    0.5
    """
    return float(
        compute(
            _recall_at_precision,
            y_true,
            y_score,
            precision=precision,
            pos_label=pos_label,
            sample_weight=sample_weight,
        )
    )
