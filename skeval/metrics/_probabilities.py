"""Losses of predicted probabilities."""

import math
from functools import partial
from typing import Any, Literal

import numpy as np
from scipy import sparse

from skeval._inference.small_samples import LogLoss
from skeval._inference.widening import kish
from skeval._inputs import options
from skeval._inputs.containers import first_row
from skeval._inputs.predictions import (
    Predictions,
    check_sum_to_one,
    column_classes,
    positive_scores,
)
from skeval._kernels.base import Kernel, RowCounts
from skeval._kernels.sums import Mean, mean_or_total
from skeval._typing import Data, Floats, Ints, Label
from skeval.metrics._definition import UNBOUNDED, compute, metric


def read_chances(predictions: Predictions, labels: Any, pos_label: Label) -> tuple[Floats, Ints]:
    """Return a column of probabilities for each class, and each row's true column."""
    output = predictions.output
    if predictions.truth.is_matrix:
        column = _hot_column(predictions)
    elif not output.is_matrix or (predictions.classes is not None and pos_label is not None):
        is_positive, chance = positive_scores(predictions, pos_label)
        return np.column_stack([1 - chance, chance]), is_positive.astype(np.intp)
    else:
        column = predictions.truth.labels.codes_in(column_classes(predictions, labels))
    check_sum_to_one(output)
    return output.numbers, column


def _hot_column(predictions: Predictions) -> Ints:
    predictions.check_same_shape()
    truth = sparse.csr_array(predictions.truth.indicator)
    if (other := np.diff(truth.indptr) != 1).any():
        raise ValueError(
            f"{predictions.truth.name} is a matrix, so it must have one 1 in each row, but row "
            f"{first_row(other)} does not. Score each label of multilabel data on its own."
        )
    return np.asarray(truth.indices, dtype=np.intp)


def _log_loss(
    predictions: Predictions, *, labels: Any, pos_label: Label, normalize: bool
) -> Kernel:
    chances, column = read_chances(predictions, labels, pos_label)
    dtype = predictions.output.array.dtype
    eps = float(np.finfo(dtype if dtype.kind == "f" else np.float64).eps)
    of_truth = np.clip(chances[np.arange(len(column)), column], eps, 1 - eps)
    n_certain = int(np.count_nonzero((chances == 0).any(axis=1)))
    limiting_counts = [RowCounts("certain", [n_certain])] if n_certain else []
    size = len(column) if predictions.weight is None else kish(predictions.weight)
    return mean_or_total(
        -np.log(of_truth),
        predictions,
        normalize,
        limiting_counts=limiting_counts,
        usual_adjustment=LogLoss(size, n_certain, largest_loss=-math.log(eps)),
    )


def _brier(
    predictions: Predictions, *, labels: Any, pos_label: Label, scale_by_half: Any
) -> Kernel:
    chances, column = read_chances(predictions, labels, pos_label)
    errors = ((chances - (column[:, None] == np.arange(chances.shape[1]))) ** 2).sum(axis=1)
    is_halved = chances.shape[1] == 2 if scale_by_half == "auto" else scale_by_half
    if is_halved:
        return Mean(len(column), predictions.weight, errors / 2, bounds=(0.0, 1.0))
    return Mean(len(column), predictions.weight, errors)


def _check_scale(name: str, value: Any) -> None:
    if not (isinstance(value, str) and value == "auto"):
        options.flag(f"{name}, unless it is 'auto',", value)


_loss = partial(
    metric,
    response="probability",
    greater_is_better=False,
    checks={"normalize": options.flag, "scale_by_half": _check_scale},
)


@_loss("log_loss", prepare=_log_loss, bounds=UNBOUNDED, clips=True)
def log_loss(
    y_true: Data,
    y_proba: Data = None,
    *,
    labels: Data = None,
    pos_label: Label = None,
    normalize: bool = True,
    sample_weight: Data = None,
    y_pred: Data = None,
) -> float:
    """Return the mean of minus the log of the probability given to the true class.

    Probabilities are first kept one machine epsilon of their dtype away from 0 and 1.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true classes, of any type.
    y_proba : array-like of shape (n_samples,) or (n_samples, n_classes)
        The probability of the positive class, or a column for each class.
    labels : array-like, optional
        The class of each column of ``y_proba``; by default the sorted classes of ``y_true``.
    pos_label : label, optional
        The positive class. It is 1 for labels within {0, 1} or {-1, 1}; others need it named.
    normalize : bool, default=True
        False returns the sum over the rows, not their mean.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.
    y_pred : array-like, optional
        The name of ``y_proba`` before scikit-learn 1.9.

    Returns
    -------
    float
        The loss; lower is better.

    See Also
    --------
    brier_score_loss : Bounded, so that no one row can decide it.

    Examples
    --------
    >>> from skeval.metrics import log_loss
    >>> round(log_loss([0, 1], [0.5, 0.5]), 4)
    0.6931
    """
    y_proba = y_pred if y_proba is None else y_proba
    return float(
        compute(
            _log_loss,
            y_true,
            y_proba,
            labels=labels,
            pos_label=pos_label,
            normalize=normalize,
            sample_weight=sample_weight,
        )
    )


@_loss("brier_score", prepare=_brier, bounds=(0.0, 2.0))
def brier_score_loss(
    y_true: Data,
    y_proba: Data,
    *,
    labels: Data = None,
    pos_label: Label = None,
    scale_by_half: bool | Literal["auto"] = "auto",
    sample_weight: Data = None,
) -> float:
    """Return the mean squared error of the probabilities.

    With two classes this is the error of one class's probability; with more, the sum over all.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true classes, of any type.
    y_proba : array-like of shape (n_samples,) or (n_samples, n_classes)
        The probability of the positive class, or a column for each class.
    labels : array-like, optional
        The class of each column of ``y_proba``; by default the sorted classes of ``y_true``.
    pos_label : label, optional
        The positive class. It is 1 for labels within {0, 1} or {-1, 1}; others need it named.
    scale_by_half : bool or "auto", default="auto"
        Halve the sum over the classes; "auto" does so for two classes.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.

    Returns
    -------
    float
        The loss; lower is better.

    See Also
    --------
    log_loss : Punishes confident errors more.

    Examples
    --------
    >>> from skeval.metrics import brier_score_loss
    >>> brier_score_loss([0, 1], [0.5, 0.5])
    0.25
    """
    return float(
        compute(
            _brier,
            y_true,
            y_proba,
            labels=labels,
            pos_label=pos_label,
            scale_by_half=scale_by_half,
            sample_weight=sample_weight,
        )
    )
