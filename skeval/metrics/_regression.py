"""Errors of predicted values."""

import math
from functools import partial

import numpy as np

from skeval._inputs.predictions import Predictions
from skeval._kernels.base import Kernel
from skeval._kernels.loops import divide
from skeval._kernels.sums import Formula, Mean, Sum
from skeval._typing import Data, Floats
from skeval._warnings import Notes
from skeval.metrics._definition import UNBOUNDED, compute, metric


def _errors(predictions: Predictions) -> Floats:
    """Return the residuals, with a column for each output."""
    predictions.check_same_shape()
    return (predictions.truth.finite - predictions.output.finite).reshape(
        len(predictions.truth), -1
    )


def _by_output(values: Floats) -> Sum:
    n_rows, n_outputs = values.shape
    if n_outputs == 1:
        return Sum(values=values[:, 0])
    rows, outputs = np.divmod(np.arange(n_rows * n_outputs), n_outputs)
    return Sum(n_outputs, outputs, rows, values.ravel())


def _mean_power(power: int, predictions: Predictions) -> Kernel:
    losses = (np.abs(_errors(predictions)) ** power).mean(axis=1)
    return Mean(len(losses), predictions.weight, losses)


def _root_mean_square(predictions: Predictions) -> Kernel:
    return Formula(
        len(predictions.truth),
        predictions.weight,
        [_by_output(_errors(predictions) ** 2), Sum()],
        lambda totals, _: np.sqrt(divide(totals[0], totals[1])).mean(axis=0),
    )


def _r2(predictions: Predictions) -> Kernel:
    errors = _errors(predictions)
    truth = predictions.truth.finite.reshape(errors.shape)
    # Centring first keeps the variance accurate when the mean is far from zero.
    truth = truth - np.average(truth, axis=0, weights=predictions.weight)

    def finish(totals: list[Floats], notes: Notes | None) -> Floats:
        residual, first, second, weight, n_rows = totals
        spread = second - divide(first * first, weight)
        spread[spread <= 1e-13 * second] = 0
        values = np.where(residual == 0, 1.0, 1 - divide(residual, spread, 1.0))
        return np.where((n_rows[0] < 2) | (weight[0] == 0), np.nan, values.mean(axis=0))

    sums = [*map(_by_output, (errors**2, truth, truth**2)), Sum(), Sum(weighted=False)]
    why_undefined = "it needs at least two rows"
    return Formula(len(truth), predictions.weight, sums, finish, why_undefined=why_undefined)


_loss = partial(metric, response="value", greater_is_better=False, bounds=UNBOUNDED)


@_loss("mean_absolute_error", prepare=partial(_mean_power, 1))
def mean_absolute_error(y_true: Data, y_pred: Data, *, sample_weight: Data = None) -> float:
    """Return the mean distance between prediction and truth.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true values.
    y_pred : array-like
        The predictions, in the shape of ``y_true``.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.

    Returns
    -------
    float
        The value, as a plain mean over outputs where there are several.

    See Also
    --------
    root_mean_squared_error : Weighs large errors more.

    Examples
    --------
    >>> from skeval.metrics import mean_absolute_error
    >>> mean_absolute_error([1.0, 2.0], [2.0, 5.0])
    2.0
    """
    return float(compute(mean_absolute_error, y_true, y_pred, sample_weight=sample_weight))


@_loss("mean_squared_error", prepare=partial(_mean_power, 2))
def mean_squared_error(y_true: Data, y_pred: Data, *, sample_weight: Data = None) -> float:
    """Return the mean squared distance between prediction and truth.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true values.
    y_pred : array-like
        The predictions, in the shape of ``y_true``.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.

    Returns
    -------
    float
        The value, as a plain mean over outputs where there are several.

    See Also
    --------
    root_mean_squared_error : In the units of the target.

    Examples
    --------
    >>> from skeval.metrics import mean_squared_error
    >>> mean_squared_error([1.0, 2.0], [2.0, 5.0])
    5.0
    """
    return float(compute(mean_squared_error, y_true, y_pred, sample_weight=sample_weight))


@_loss("root_mean_squared_error", prepare=_root_mean_square)
def root_mean_squared_error(y_true: Data, y_pred: Data, *, sample_weight: Data = None) -> float:
    """Return the square root of the mean squared error.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true values.
    y_pred : array-like
        The predictions, in the shape of ``y_true``.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.

    Returns
    -------
    float
        The value, as a plain mean over outputs where there are several.

    See Also
    --------
    mean_absolute_error : Weighs large errors less.

    Examples
    --------
    >>> from skeval.metrics import root_mean_squared_error
    >>> root_mean_squared_error([1.0, 2.0], [2.0, 9.0])
    5.0
    """
    return float(compute(root_mean_squared_error, y_true, y_pred, sample_weight=sample_weight))


@metric("r2", "value", _r2, bounds=(-math.inf, 1.0))
def r2_score(y_true: Data, y_pred: Data, *, sample_weight: Data = None) -> float:
    """Return the share of the truth's variance that the predictions explain.

    For a constant truth this is 1 if the predictions are exact and 0 if not, as in scikit-learn.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true values.
    y_pred : array-like
        The predictions, in the shape of ``y_true``.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.

    Returns
    -------
    float
        The value, as a plain mean over outputs where there are several.

    See Also
    --------
    mean_squared_error : The same errors, not scaled by the variance.

    Examples
    --------
    >>> from skeval.metrics import r2_score
    >>> r2_score([1.0, 2.0, 3.0], [1.0, 2.0, 4.0])
    0.5
    """
    return float(compute(r2_score, y_true, y_pred, sample_weight=sample_weight))
