"""Errors of predicted values."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, TypeAlias, overload

import numpy as np

from skeval._inference.small_samples import AbsoluteError
from skeval._inputs import options
from skeval._inputs.predictions import Predictions
from skeval._kernels.base import Kernel
from skeval._kernels.regression import explained, mean_error, residuals, root_mean_square
from skeval._typing import Array, Data, Floats, Score
from skeval.metrics._definition import UNBOUNDED, compute, metric

_Multioutput: TypeAlias = Literal["uniform_average"] | Sequence[float] | Array


def _mean_absolute(predictions: Predictions, *, multioutput: Any) -> Kernel:
    errors = np.abs(residuals(predictions))
    return mean_error(errors, predictions, multioutput, usual_adjustment=AbsoluteError())


def _mean_squared(predictions: Predictions, *, multioutput: Any) -> Kernel:
    return mean_error(residuals(predictions) ** 2, predictions, multioutput)


def _root_mean_squared(predictions: Predictions, *, multioutput: Any) -> Kernel:
    return root_mean_square(residuals(predictions), predictions, multioutput)


def _check_multioutput(*choices: str) -> options.Check:
    def check(name: str, value: Any) -> None:
        if isinstance(value, str):
            options.one_of("uniform_average", "raw_values", *choices)(name, value)

    return check


_loss = partial(
    metric,
    response="value",
    checks={"multioutput": _check_multioutput()},
    greater_is_better=False,
    bounds=UNBOUNDED,
)


@overload
def mean_absolute_error(
    y_true: Data, y_pred: Data, *, multioutput: _Multioutput = ..., sample_weight: Data = ...
) -> float: ...
@overload
def mean_absolute_error(
    y_true: Data, y_pred: Data, *, multioutput: Literal["raw_values"], sample_weight: Data = ...
) -> Floats: ...
@_loss("mean_absolute_error", prepare=_mean_absolute)
def mean_absolute_error(
    y_true: Data,
    y_pred: Data,
    *,
    multioutput: _Multioutput | Literal["raw_values"] = "uniform_average",
    sample_weight: Data = None,
) -> Score:
    """Return the mean distance between prediction and truth.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true values.
    y_pred : array-like
        The predictions, in the shape of ``y_true``.
    multioutput : {"uniform_average", "raw_values"} or array-like, default="uniform_average"
        Take the plain mean over several outputs, return a value for each, or weight them.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.

    Returns
    -------
    float or ndarray
        The value, or one for each output.

    See Also
    --------
    root_mean_squared_error : Weighs large errors more.

    Examples
    --------
    >>> from skeval.metrics import mean_absolute_error
    >>> mean_absolute_error([1.0, 2.0], [2.0, 5.0])
    2.0
    """
    return compute(_mean_absolute, y_true, y_pred, multioutput, sample_weight)


@overload
def mean_squared_error(
    y_true: Data, y_pred: Data, *, multioutput: _Multioutput = ..., sample_weight: Data = ...
) -> float: ...
@overload
def mean_squared_error(
    y_true: Data, y_pred: Data, *, multioutput: Literal["raw_values"], sample_weight: Data = ...
) -> Floats: ...
@_loss("mean_squared_error", prepare=_mean_squared)
def mean_squared_error(
    y_true: Data,
    y_pred: Data,
    *,
    multioutput: _Multioutput | Literal["raw_values"] = "uniform_average",
    sample_weight: Data = None,
) -> Score:
    """Return the mean squared distance between prediction and truth.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true values.
    y_pred : array-like
        The predictions, in the shape of ``y_true``.
    multioutput : {"uniform_average", "raw_values"} or array-like, default="uniform_average"
        Take the plain mean over several outputs, return a value for each, or weight them.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.

    Returns
    -------
    float or ndarray
        The value, or one for each output.

    See Also
    --------
    root_mean_squared_error : In the units of the target.

    Examples
    --------
    >>> from skeval.metrics import mean_squared_error
    >>> mean_squared_error([1.0, 2.0], [2.0, 5.0])
    5.0
    """
    return compute(_mean_squared, y_true, y_pred, multioutput, sample_weight)


@overload
def root_mean_squared_error(
    y_true: Data, y_pred: Data, *, multioutput: _Multioutput = ..., sample_weight: Data = ...
) -> float: ...
@overload
def root_mean_squared_error(
    y_true: Data, y_pred: Data, *, multioutput: Literal["raw_values"], sample_weight: Data = ...
) -> Floats: ...
@_loss("root_mean_squared_error", prepare=_root_mean_squared)
def root_mean_squared_error(
    y_true: Data,
    y_pred: Data,
    *,
    multioutput: _Multioutput | Literal["raw_values"] = "uniform_average",
    sample_weight: Data = None,
) -> Score:
    """Return the square root of the mean squared error.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true values.
    y_pred : array-like
        The predictions, in the shape of ``y_true``.
    multioutput : {"uniform_average", "raw_values"} or array-like, default="uniform_average"
        Take the plain mean over several outputs, return a value for each, or weight them.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.

    Returns
    -------
    float or ndarray
        The value, or one for each output.

    See Also
    --------
    mean_absolute_error : Weighs large errors less.

    Examples
    --------
    >>> from skeval.metrics import root_mean_squared_error
    >>> root_mean_squared_error([1.0, 2.0], [2.0, 9.0])
    5.0
    """
    return compute(_root_mean_squared, y_true, y_pred, multioutput, sample_weight)


@overload
def r2_score(
    y_true: Data,
    y_pred: Data,
    *,
    multioutput: _Multioutput | Literal["variance_weighted"] = ...,
    force_finite: bool = ...,
    sample_weight: Data = ...,
) -> float: ...
@overload
def r2_score(
    y_true: Data,
    y_pred: Data,
    *,
    multioutput: Literal["raw_values"],
    force_finite: bool = ...,
    sample_weight: Data = ...,
) -> Floats: ...
@metric(
    "r2",
    "value",
    explained,
    checks={"multioutput": _check_multioutput("variance_weighted"), "force_finite": options.flag},
    bounds=(-math.inf, 1.0),
)
def r2_score(
    y_true: Data,
    y_pred: Data,
    *,
    multioutput: _Multioutput | Literal["raw_values", "variance_weighted"] = "uniform_average",
    force_finite: bool = True,
    sample_weight: Data = None,
) -> Score:
    """Return the share of the truth's variance that the predictions explain.

    For a constant truth this is 1 if the predictions are exact and 0 if not, as in scikit-learn.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The true values.
    y_pred : array-like
        The predictions, in the shape of ``y_true``.
    multioutput : {"uniform_average", "raw_values"} or array-like, default="uniform_average"
        Take the plain mean over several outputs, return a value for each, or weight them.
        "variance_weighted" weights each by the variance of its truth.
    force_finite : bool, default=True
        False leaves the score of a constant truth NaN or ``-inf``.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.

    Returns
    -------
    float or ndarray
        The value, or one for each output.

    See Also
    --------
    mean_squared_error : The same errors, not scaled by the variance.

    Examples
    --------
    >>> from skeval.metrics import r2_score
    >>> r2_score([1.0, 2.0, 3.0], [1.0, 2.0, 4.0])
    0.5
    """
    return compute(explained, y_true, y_pred, multioutput, force_finite, sample_weight)
