"""Precision, recall, specificity and F-beta."""

from functools import partial
from numbers import Real
from typing import Any, Literal, TypeAlias, TypedDict, Unpack, get_args, overload

from skeval._inputs import options
from skeval._inputs.predictions import Predictions
from skeval._kernels.base import Kernel
from skeval._kernels.ratios import NPV, PRECISION, RECALL, SPECIFICITY, f_ratio, prepare_ratio
from skeval._typing import Data, Floats, Label, Score
from skeval.metrics._definition import compute, metric

Average: TypeAlias = Literal["binary", "macro", "micro", "weighted", "samples"]
ZeroDivision: TypeAlias = Literal["warn"] | float


class _Options(TypedDict, total=False):
    labels: Data
    pos_label: Label
    zero_division: ZeroDivision
    sample_weight: Data


def _check_zero_division(name: str, value: Any) -> None:
    if isinstance(value, Real) and (value in (0, 1) or value != value):
        return
    if not (isinstance(value, str) and value == "warn"):
        raise ValueError(f"{name} must be 'warn', 0, 1 or numpy.nan; got {value!r}.")


def _fbeta(predictions: Predictions, *, beta: float = 1.0, **rest: Any) -> Kernel:
    return prepare_ratio(f_ratio(beta), predictions, **rest)


_ratio_metric = partial(
    metric,
    response="label",
    checks={
        "average": options.one_of(*get_args(Average), None),
        "zero_division": _check_zero_division,
        "beta": options.beta,
    },
    suffixes={f"_{average}": {"average": average} for average in get_args(Average)[1:]},
)


_precision = partial(prepare_ratio, PRECISION)
_recall = partial(prepare_ratio, RECALL)
_specificity = partial(prepare_ratio, SPECIFICITY)
_npv = partial(prepare_ratio, NPV)
_f1 = partial(_fbeta, beta=1)


@overload
def precision_score(
    y_true: Data, y_pred: Data, *, average: Average = ..., **options: Unpack[_Options]
) -> float: ...
@overload
def precision_score(
    y_true: Data, y_pred: Data, *, average: None, **options: Unpack[_Options]
) -> Floats: ...
@_ratio_metric("precision", prepare=_precision, aliases=("ppv",))
def precision_score(
    y_true: Data,
    y_pred: Data,
    *,
    average: Average | None = "binary",
    labels: Data = None,
    pos_label: Label = None,
    zero_division: ZeroDivision = "warn",
    sample_weight: Data = None,
) -> Score:
    """Return the share of the rows predicted positive that are positive.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_labels)
        The true classes, of any type, or a dense or sparse 0/1 matrix for multilabel input.
    y_pred : array-like
        The predictions, in the shape of ``y_true``.
    average : {"binary", "macro", "micro", "weighted", "samples"} or None, default="binary"
        Score the class ``pos_label`` alone; take the mean over classes; pool the classes'
        counts; weight the mean by true rows; take the mean over the rows of multilabel input;
        or return one value for each class, in the order of ``labels``.
    labels : array-like, optional
        The classes to average over, or column numbers for multilabel input. By default, every
        true or predicted label, sorted.
    pos_label : label, optional
        The positive class. It is 1 for labels within {0, 1} or {-1, 1}; others need it named.
    zero_division : "warn", 0, 1 or numpy.nan, default="warn"
        The value of 0/0. "warn" is 0 with a warning, and NaN is left out of averages.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.

    Returns
    -------
    float or ndarray
        The score, or an array of scores where ``average=None`` asks for one.

    See Also
    --------
    recall_score : The share of the positives found.
    precision_at_k : The precision of the top of a ranking.

    Examples
    --------
    >>> from skeval.metrics import precision_score
    >>> precision_score(["ham", "spam", "ham"], ["spam", "spam", "ham"], pos_label="spam")
    0.5
    """
    return compute(
        _precision,
        y_true,
        y_pred,
        average=average,
        labels=labels,
        pos_label=pos_label,
        zero_division=zero_division,
        sample_weight=sample_weight,
    )


@overload
def recall_score(
    y_true: Data, y_pred: Data, *, average: Average = ..., **options: Unpack[_Options]
) -> float: ...
@overload
def recall_score(
    y_true: Data, y_pred: Data, *, average: None, **options: Unpack[_Options]
) -> Floats: ...
@_ratio_metric("recall", prepare=_recall, aliases=("sensitivity",))
def recall_score(
    y_true: Data,
    y_pred: Data,
    *,
    average: Average | None = "binary",
    labels: Data = None,
    pos_label: Label = None,
    zero_division: ZeroDivision = "warn",
    sample_weight: Data = None,
) -> Score:
    """Return the share of the positive rows that are predicted positive: the sensitivity.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_labels)
        The true classes, of any type, or a dense or sparse 0/1 matrix for multilabel input.
    y_pred : array-like
        The predictions, in the shape of ``y_true``.
    average : {"binary", "macro", "micro", "weighted", "samples"} or None, default="binary"
        Score the class ``pos_label`` alone; take the mean over classes; pool the classes'
        counts; weight the mean by true rows; take the mean over the rows of multilabel input;
        or return one value for each class, in the order of ``labels``.
    labels : array-like, optional
        The classes to average over, or column numbers for multilabel input. By default, every
        true or predicted label, sorted.
    pos_label : label, optional
        The positive class. It is 1 for labels within {0, 1} or {-1, 1}; others need it named.
    zero_division : "warn", 0, 1 or numpy.nan, default="warn"
        The value of 0/0. "warn" is 0 with a warning, and NaN is left out of averages.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.

    Returns
    -------
    float or ndarray
        The score, or an array of scores where ``average=None`` asks for one.

    See Also
    --------
    specificity_score : The recall of the negative class.

    Examples
    --------
    >>> from skeval.metrics import recall_score
    >>> recall_score([1, 1, 1, 1, 0], [1, 1, 1, 0, 0])
    0.75
    """
    return compute(
        _recall,
        y_true,
        y_pred,
        average=average,
        labels=labels,
        pos_label=pos_label,
        zero_division=zero_division,
        sample_weight=sample_weight,
    )


@overload
def specificity_score(
    y_true: Data, y_pred: Data, *, average: Average = ..., **options: Unpack[_Options]
) -> float: ...
@overload
def specificity_score(
    y_true: Data, y_pred: Data, *, average: None, **options: Unpack[_Options]
) -> Floats: ...
@_ratio_metric("specificity", prepare=_specificity)
def specificity_score(
    y_true: Data,
    y_pred: Data,
    *,
    average: Average | None = "binary",
    labels: Data = None,
    pos_label: Label = None,
    zero_division: ZeroDivision = "warn",
    sample_weight: Data = None,
) -> Score:
    """Return the share of the negative rows that are predicted negative.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_labels)
        The true classes, of any type, or a dense or sparse 0/1 matrix for multilabel input.
    y_pred : array-like
        The predictions, in the shape of ``y_true``.
    average : {"binary", "macro", "micro", "weighted", "samples"} or None, default="binary"
        Score the class ``pos_label`` alone; take the mean over classes; pool the classes'
        counts; weight the mean by true rows; take the mean over the rows of multilabel input;
        or return one value for each class, in the order of ``labels``.
    labels : array-like, optional
        The classes to average over, or column numbers for multilabel input. By default, every
        true or predicted label, sorted.
    pos_label : label, optional
        The positive class. It is 1 for labels within {0, 1} or {-1, 1}; others need it named.
    zero_division : "warn", 0, 1 or numpy.nan, default="warn"
        The value of 0/0. "warn" is 0 with a warning, and NaN is left out of averages.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.

    Returns
    -------
    float or ndarray
        The score, or an array of scores where ``average=None`` asks for one.

    See Also
    --------
    recall_score : The sensitivity.

    Examples
    --------
    >>> from skeval.metrics import specificity_score
    >>> specificity_score([0, 0, 0, 0, 1], [0, 0, 0, 1, 1])
    0.75
    """
    return compute(
        _specificity,
        y_true,
        y_pred,
        average=average,
        labels=labels,
        pos_label=pos_label,
        zero_division=zero_division,
        sample_weight=sample_weight,
    )


@overload
def npv_score(
    y_true: Data, y_pred: Data, *, average: Average = ..., **options: Unpack[_Options]
) -> float: ...
@overload
def npv_score(
    y_true: Data, y_pred: Data, *, average: None, **options: Unpack[_Options]
) -> Floats: ...
@_ratio_metric("npv", prepare=_npv)
def npv_score(
    y_true: Data,
    y_pred: Data,
    *,
    average: Average | None = "binary",
    labels: Data = None,
    pos_label: Label = None,
    zero_division: ZeroDivision = "warn",
    sample_weight: Data = None,
) -> Score:
    """Return the share of the rows predicted negative that are negative.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_labels)
        The true classes, of any type, or a dense or sparse 0/1 matrix for multilabel input.
    y_pred : array-like
        The predictions, in the shape of ``y_true``.
    average : {"binary", "macro", "micro", "weighted", "samples"} or None, default="binary"
        Score the class ``pos_label`` alone; take the mean over classes; pool the classes'
        counts; weight the mean by true rows; take the mean over the rows of multilabel input;
        or return one value for each class, in the order of ``labels``.
    labels : array-like, optional
        The classes to average over, or column numbers for multilabel input. By default, every
        true or predicted label, sorted.
    pos_label : label, optional
        The positive class. It is 1 for labels within {0, 1} or {-1, 1}; others need it named.
    zero_division : "warn", 0, 1 or numpy.nan, default="warn"
        The value of 0/0. "warn" is 0 with a warning, and NaN is left out of averages.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.

    Returns
    -------
    float or ndarray
        The score, or an array of scores where ``average=None`` asks for one.

    See Also
    --------
    precision_score : The positive predictive value.

    Examples
    --------
    >>> from skeval.metrics import npv_score
    >>> npv_score([0, 0, 0, 1, 1], [0, 0, 0, 0, 1])
    0.75
    """
    return compute(
        _npv,
        y_true,
        y_pred,
        average=average,
        labels=labels,
        pos_label=pos_label,
        zero_division=zero_division,
        sample_weight=sample_weight,
    )


@overload
def f1_score(
    y_true: Data, y_pred: Data, *, average: Average = ..., **options: Unpack[_Options]
) -> float: ...
@overload
def f1_score(
    y_true: Data, y_pred: Data, *, average: None, **options: Unpack[_Options]
) -> Floats: ...
@_ratio_metric("f1", prepare=_f1)
def f1_score(
    y_true: Data,
    y_pred: Data,
    *,
    average: Average | None = "binary",
    labels: Data = None,
    pos_label: Label = None,
    zero_division: ZeroDivision = "warn",
    sample_weight: Data = None,
) -> Score:
    """Return the harmonic mean of precision and recall.

    Macro-F1 is the mean of the classes' F1 scores, not the F1 of the mean precision and recall.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_labels)
        The true classes, of any type, or a dense or sparse 0/1 matrix for multilabel input.
    y_pred : array-like
        The predictions, in the shape of ``y_true``.
    average : {"binary", "macro", "micro", "weighted", "samples"} or None, default="binary"
        Score the class ``pos_label`` alone; take the mean over classes; pool the classes'
        counts; weight the mean by true rows; take the mean over the rows of multilabel input;
        or return one value for each class, in the order of ``labels``.
    labels : array-like, optional
        The classes to average over, or column numbers for multilabel input. By default, every
        true or predicted label, sorted.
    pos_label : label, optional
        The positive class. It is 1 for labels within {0, 1} or {-1, 1}; others need it named.
    zero_division : "warn", 0, 1 or numpy.nan, default="warn"
        The value of 0/0. "warn" is 0 with a warning, and NaN is left out of averages.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.

    Returns
    -------
    float or ndarray
        The score, or an array of scores where ``average=None`` asks for one.

    See Also
    --------
    fbeta_score : Weighs recall against precision.

    Examples
    --------
    >>> from skeval.metrics import f1_score
    >>> f1_score(list("aaab"), list("abbb"), average="macro")
    0.5
    """
    return compute(
        _f1,
        y_true,
        y_pred,
        average=average,
        labels=labels,
        pos_label=pos_label,
        zero_division=zero_division,
        sample_weight=sample_weight,
    )


@overload
def fbeta_score(
    y_true: Data, y_pred: Data, *, beta: float, average: Average = ..., **options: Unpack[_Options]
) -> float: ...
@overload
def fbeta_score(
    y_true: Data, y_pred: Data, *, beta: float, average: None, **options: Unpack[_Options]
) -> Floats: ...
@_ratio_metric("fbeta", prepare=_fbeta, inline="beta")
def fbeta_score(
    y_true: Data,
    y_pred: Data,
    *,
    beta: float,
    average: Average | None = "binary",
    labels: Data = None,
    pos_label: Label = None,
    zero_division: ZeroDivision = "warn",
    sample_weight: Data = None,
) -> Score:
    """Return the harmonic mean of precision and recall, with recall ``beta`` times as important.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_labels)
        The true classes, of any type, or a dense or sparse 0/1 matrix for multilabel input.
    y_pred : array-like
        The predictions, in the shape of ``y_true``.
    beta : float
        From 0, which gives precision, to ``inf``, which gives recall.
    average : {"binary", "macro", "micro", "weighted", "samples"} or None, default="binary"
        Score the class ``pos_label`` alone; take the mean over classes; pool the classes'
        counts; weight the mean by true rows; take the mean over the rows of multilabel input;
        or return one value for each class, in the order of ``labels``.
    labels : array-like, optional
        The classes to average over, or column numbers for multilabel input. By default, every
        true or predicted label, sorted.
    pos_label : label, optional
        The positive class. It is 1 for labels within {0, 1} or {-1, 1}; others need it named.
    zero_division : "warn", 0, 1 or numpy.nan, default="warn"
        The value of 0/0. "warn" is 0 with a warning, and NaN is left out of averages.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.

    Returns
    -------
    float or ndarray
        The score, or an array of scores where ``average=None`` asks for one.

    See Also
    --------
    f1_score : The case of ``beta=1``.

    Examples
    --------
    >>> from skeval.metrics import fbeta_score
    >>> round(fbeta_score([1, 1, 0, 0], [1, 1, 1, 1], beta=2), 4)
    0.8333
    """
    return compute(
        _fbeta,
        y_true,
        y_pred,
        beta=beta,
        average=average,
        labels=labels,
        pos_label=pos_label,
        zero_division=zero_division,
        sample_weight=sample_weight,
    )
