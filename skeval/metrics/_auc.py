"""Summaries of a whole ROC or precision-recall curve."""

from functools import partial
from typing import Any, Literal, TypeAlias, TypedDict, Unpack, get_args, overload

import numpy as np

from skeval._inference.small_samples import AveragePrecision, Concordance, Maximum
from skeval._inputs import options
from skeval._inputs.predictions import Predictions, positive_scores
from skeval._kernels.base import Kernel
from skeval._kernels.curves import Additive, Curve, Steps, is_one_curve, prepare_curves
from skeval._kernels.loops import column_dot, divide, running_total
from skeval._typing import Data, Floats, Label, Score
from skeval.metrics._definition import compute, metric

_Average: TypeAlias = Literal["macro", "micro", "weighted", "samples"]

_TINY = np.finfo(np.float64).tiny


class _Options(TypedDict, total=False):
    labels: Data
    pos_label: Label
    sample_weight: Data


class _RocOptions(_Options, total=False):
    max_fpr: float | None
    multi_class: Literal["ovr", "ovo", "raise"]


def _wrong_pairs(steps: Steps) -> Floats:
    wrong = column_dot(steps.tp, steps.passed)
    if steps.tied is not None:
        wrong -= column_dot(steps.tp, steps.tied) / 2
    return wrong


def _share_right(wrong: Floats, positives: Floats, negatives: Floats) -> Floats:
    return np.maximum(1 - divide(wrong, positives * negatives), 0)


# The share of (positive, negative) pairs that are in the right order, where a tie counts half.
auc = Additive(_wrong_pairs, _share_right)


def _auc_slopes(steps: Steps) -> tuple[Floats, Floats, Floats]:
    """DeLong's placements: the share of the other class that a row is ranked right against."""
    area, tied = auc(steps), 0 if steps.tied is None else steps.tied
    above = np.vstack([[0], running_total(steps.tp)])
    of_positive = 1 - divide(steps.passed - tied / 2, steps.negatives)
    of_between, of_tied = (
        divide(divide(each, steps.positives) - area, steps.negatives)
        for each in (above, above[1:] - steps.tp / 2)
    )
    return divide(of_positive - area, steps.positives), of_between, of_tied


def _partial_auc(max_fpr: float, steps: Steps) -> Floats:
    limit = max_fpr * steps.negatives
    # Each step lifts the curve from its place up to the limit, along a ramp where it is tied.
    width = np.maximum(limit - steps.passed, 0)
    if steps.tied is not None:
        ramp = np.clip(limit - steps.passed + steps.tied, 0, steps.tied)
        width += divide(ramp * ramp, 2 * steps.tied, 0.0)
    area = divide(column_dot(steps.tp, width), steps.positives * steps.negatives)
    # McClish's scale: chance is 0.5 and perfect is 1, whatever the range.
    chance = max_fpr * max_fpr / 2
    return np.asarray((1 + (area - chance) / (max_fpr - chance)) / 2)


def step_precision(steps: Steps) -> Floats:
    found = running_total(steps.tp) if steps.found is None else steps.found
    depth = found + steps.passed
    # A step with no row at or above it has a precision of 0.
    depth += _TINY
    return np.divide(found, depth, out=depth)


average_precision = Additive(
    add_up=lambda steps: column_dot(steps.tp, step_precision(steps)),
    finish=lambda total, positives, _: np.minimum(divide(total, positives), 1),
    needs_found=True,
)


def _average_precision_slopes(steps: Steps) -> tuple[Floats, Floats, Floats]:
    """A row moves the precision of every positive that scores no higher."""
    precision = step_precision(steps)
    share = divide(steps.tp, running_total(steps.tp) + steps.passed, 0.0)
    raised, lowered = (
        running_total((share * each)[::-1])[::-1] for each in (1 - precision, precision)
    )
    of_positive = divide(precision - average_precision(steps) + raised, steps.positives)
    of_negative = divide(-lowered, steps.positives)
    return of_positive, np.vstack([of_negative, [0]]), of_negative


def _roc_auc(predictions: Predictions, *, max_fpr: float | None, **rest: Any) -> Kernel:
    is_multiclass = not (
        predictions.truth.is_matrix or is_one_curve(predictions, rest["pos_label"])
    )
    if is_multiclass and rest["multi_class"] == "raise":
        raise ValueError("The input is multiclass. Pass multi_class='ovr' or 'ovo'.")
    if max_fpr is None or max_fpr == 1:
        return prepare_curves(
            predictions, auc, symmetric=True, slopes=_auc_slopes, adjustment_of=Concordance, **rest
        )
    if is_multiclass:
        raise ValueError(
            "max_fpr is for binary or multilabel input, and this is multiclass. Leave it out, or "
            "score one class against the rest with pos_label."
        )
    return prepare_curves(predictions, partial(_partial_auc, max_fpr), **rest)


def prepare_average_precision(
    predictions: Predictions, rule: Any = average_precision, **rest: Any
) -> Kernel:
    why_undefined = "it needs positive rows, and y_true lacks them for a class"
    return prepare_curves(
        predictions,
        rule,
        merge=False,
        slopes=_average_precision_slopes,
        adjustment_of=lambda positives, _: AveragePrecision(positives),
        is_biased=True,
        why_undefined=why_undefined,
        **rest,
    )


def _gini(predictions: Predictions, *, pos_label: Label) -> Kernel:
    def slopes(steps: Steps) -> tuple[Floats, Floats, Floats]:
        of_positive, of_between, of_tied = _auc_slopes(steps)
        return 2 * of_positive, 2 * of_between, 2 * of_tied

    sides = positive_scores(predictions, pos_label, symmetric=True)
    rule = Additive(_wrong_pairs, lambda *totals: 2 * _share_right(*totals) - 1)
    return Curve(len(sides[0]), predictions.weight, *sides, rule, slopes=slopes)


def _largest_gap(steps: Steps) -> Floats:
    """The gap between the two distributions is widest just after a positive, or just before one."""
    rises = steps.tp * divide(steps.negatives, steps.positives)
    after = running_total(rises)
    after -= steps.passed
    rises -= after if steps.tied is None else after + steps.tied
    widest = np.maximum(after.max(axis=0, initial=0), rises.max(axis=0, initial=0))
    return divide(widest, steps.negatives * (steps.positives > 0))


def _ks(predictions: Predictions, *, pos_label: Label) -> Kernel:
    sides = positive_scores(predictions, pos_label, symmetric=True)
    return Curve(
        len(sides[0]),
        predictions.weight,
        *sides,
        _largest_gap,
        adjustment_of=lambda *_: Maximum(),
        is_biased=True,
        is_maximum=True,
    )


_AVERAGE = options.one_of(*get_args(_Average), None)


@overload
def roc_auc_score(
    y_true: Data, y_score: Data, *, average: _Average = ..., **options: Unpack[_RocOptions]
) -> float: ...
@overload
def roc_auc_score(
    y_true: Data, y_score: Data, *, average: None, **options: Unpack[_RocOptions]
) -> Floats: ...
@metric(
    "roc_auc",
    "score",
    _roc_auc,
    checks={
        "average": _AVERAGE,
        "max_fpr": options.optional(options.share),
        "multi_class": options.one_of("ovr", "ovo", "raise"),
    },
    suffixes={
        "_ovr": {"multi_class": "ovr"},
        "_ovo": {"multi_class": "ovo"},
        "_weighted": {"average": "weighted"},
        "_ovr_weighted": {"multi_class": "ovr", "average": "weighted"},
        "_ovo_weighted": {"multi_class": "ovo", "average": "weighted"},
    },
    test="delong",
)
def roc_auc_score(
    y_true: Data,
    y_score: Data,
    *,
    average: _Average | None = "macro",
    labels: Data = None,
    pos_label: Label = None,
    max_fpr: float | None = None,
    multi_class: Literal["ovr", "ovo", "raise"] = "ovr",
    sample_weight: Data = None,
) -> Score:
    """Return the chance that a positive row outscores a negative one, with ties counted half.

    With only one class in ``y_true``, this is NaN with a warning.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_labels)
        The true classes, of any type, or a dense or sparse 0/1 matrix for multilabel input.
    y_score : array-like of shape (n_samples,) or (n_samples, n_classes)
        Probabilities or margins: one a row for the positive class, or a column for each class.
        Only their order matters.
    average : {"macro", "micro", "weighted", "samples"} or None, default="macro"
        For many classes or labels: take the mean; pool all columns into one curve; weight the
        mean by true rows; take the mean over rows; or return one value for each column.
    labels : array-like, optional
        The class of each column of ``y_score``; by default the sorted classes of ``y_true``.
        For multilabel input, the column numbers to use.
    pos_label : label, optional
        The positive class. It is 1 for labels within {0, 1} or {-1, 1}; others need it named.
    max_fpr : float, optional
        Use the curve up to this false positive rate only, scaled so that chance is 0.5.
    multi_class : {"ovr", "ovo", "raise"}, default="ovr"
        Set each class against the rest, or against each other class; or refuse more than two.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.

    Returns
    -------
    float or ndarray
        The score, or an array of scores where ``average=None`` asks for one.

    See Also
    --------
    average_precision_score : Stresses the top of the ranking.
    skeval.plot.RocDisplay : The curve.

    References
    ----------
    * McClish (1989). Analyzing a portion of the ROC curve. Medical Decision Making 9, 190-195.
    * Hand and Till (2001). A simple generalisation of the area under the ROC curve for multiple
      class classification problems. Machine Learning 45, 171-186.

    Examples
    --------
    >>> from skeval.metrics import roc_auc_score
    >>> roc_auc_score(["died", "ok", "died", "ok"], [0.9, 0.5, 0.4, 0.1], pos_label="died")
    0.75
    """
    return compute(
        _roc_auc,
        y_true,
        y_score,
        average=average,
        labels=labels,
        pos_label=pos_label,
        max_fpr=max_fpr,
        multi_class=multi_class,
        sample_weight=sample_weight,
    )


@overload
def average_precision_score(
    y_true: Data, y_score: Data, *, average: _Average = ..., **options: Unpack[_Options]
) -> float: ...
@overload
def average_precision_score(
    y_true: Data, y_score: Data, *, average: None, **options: Unpack[_Options]
) -> Floats: ...
@metric(
    "average_precision",
    "score",
    prepare_average_precision,
    checks={"average": _AVERAGE},
    methods=("decision_function", "predict_proba"),
)
def average_precision_score(
    y_true: Data,
    y_score: Data,
    *,
    average: _Average | None = "macro",
    labels: Data = None,
    pos_label: Label = None,
    sample_weight: Data = None,
) -> Score:
    """Return the mean, over positive rows, of the precision at the row's score.

    With no positive row, this is NaN with a warning.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_labels)
        The true classes, of any type, or a dense or sparse 0/1 matrix for multilabel input.
    y_score : array-like of shape (n_samples,) or (n_samples, n_classes)
        Probabilities or margins: one a row for the positive class, or a column for each class.
        Only their order matters.
    average : {"macro", "micro", "weighted", "samples"} or None, default="macro"
        For many classes or labels: take the mean; pool all columns into one curve; weight the
        mean by true rows; take the mean over rows; or return one value for each column.
    labels : array-like, optional
        The class of each column of ``y_score``; by default the sorted classes of ``y_true``.
        For multilabel input, the column numbers to use.
    pos_label : label, optional
        The positive class. It is 1 for labels within {0, 1} or {-1, 1}; others need it named.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.

    Returns
    -------
    float or ndarray
        The score, or an array of scores where ``average=None`` asks for one.

    See Also
    --------
    roc_auc_score : Does not depend on the share of positives.
    average_precision_at_k : The form for queries.

    Examples
    --------
    >>> from skeval.metrics import average_precision_score
    >>> average_precision_score([1, 0, 0, 1], [0.9, 0.5, 0.4, 0.1])
    0.75
    """
    return compute(
        prepare_average_precision,
        y_true,
        y_score,
        average=average,
        labels=labels,
        pos_label=pos_label,
        sample_weight=sample_weight,
    )


@metric("gini", "score", _gini, bounds=(-1.0, 1.0))
def gini_score(
    y_true: Data, y_score: Data, *, pos_label: Label = None, sample_weight: Data = None
) -> float:
    """Return the Gini coefficient of a ranking: twice the AUC, minus 1.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true classes, of any type.
    y_score : array-like of shape (n_samples,) or (n_samples, n_classes)
        Scores for the positive class, or a column for each class in sorted order.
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
    roc_auc_score : The same on a scale from 0 to 1.

    Examples
    --------
    >>> from skeval.metrics import gini_score
    >>> gini_score([1, 0, 1, 0], [4, 3, 2, 1])
    0.5
    """
    return float(compute(_gini, y_true, y_score, pos_label=pos_label, sample_weight=sample_weight))


@metric("ks", "score", _ks)
def ks_score(
    y_true: Data, y_score: Data, *, pos_label: Label = None, sample_weight: Data = None
) -> float:
    """Return the Kolmogorov-Smirnov distance between the two classes' scores.

    It has no direction: a ranking that is upside down scores the same.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true classes, of any type.
    y_score : array-like of shape (n_samples,) or (n_samples, n_classes)
        Scores for the positive class, or a column for each class in sorted order.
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
    roc_auc_score : Tells a good ranking from a reversed one.

    Examples
    --------
    >>> from skeval.metrics import ks_score
    >>> ks_score([1, 0, 1, 0], [4, 3, 2, 1])
    0.5
    """
    return float(compute(_ks, y_true, y_score, pos_label=pos_label, sample_weight=sample_weight))
