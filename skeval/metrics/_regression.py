"""Errors of predicted values."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, TypeAlias, overload

import numpy as np

from skeval._inference.distribution import safe_unit
from skeval._inference.small_samples import AbsoluteError
from skeval._inputs import options
from skeval._inputs.arrays import InputArray
from skeval._inputs.containers import EXACT_IN_FLOAT
from skeval._inputs.options import listed
from skeval._inputs.predictions import Predictions
from skeval._kernels.base import Kernel
from skeval._kernels.loops import divide
from skeval._kernels.sums import Formula, Mean, Sum
from skeval._notes import Notes
from skeval._typing import Array, Data, Floats, Score
from skeval.metrics._definition import UNBOUNDED, compute, metric

_Multioutput: TypeAlias = Literal["uniform_average"] | Sequence[float] | Array


def residuals(predictions: Predictions) -> Floats:
    """Return the truth minus the predictions, with a column for each output."""
    predictions.check_same_shape()
    truth, output = predictions.truth, predictions.output
    errors = truth.finite - output.finite
    are_whole = {truth.array.dtype.kind, output.array.dtype.kind} <= set("iu")
    if are_whole and np.abs(truth.finite).max() >= EXACT_IN_FLOAT:
        errors = (truth.array.astype(object) - output.array.astype(object)).astype(np.float64)
    return errors.reshape(len(truth), -1)


def by_output(values: Floats) -> Sum:
    n_rows, n_outputs = values.shape
    if n_outputs == 1:
        return Sum(values=values[:, 0])
    rows, outputs = np.divmod(np.arange(n_rows * n_outputs), n_outputs)
    return Sum(n_outputs, outputs, rows, values.ravel())


def _output_weights(multioutput: Any, n_outputs: int) -> Floats | None:
    if multioutput is None or isinstance(multioutput, str):
        return None
    weights = InputArray(multioutput, "multioutput").finite
    if weights.shape != (n_outputs,) or not weights.sum() > 0:
        raise ValueError(
            f"multioutput must have a weight for each of the {n_outputs} outputs, not all 0; got "
            f"{listed(weights.tolist())}."
        )
    return weights


def is_raw(multioutput: Any) -> bool:
    return isinstance(multioutput, str) and multioutput == "raw_values"


def _over_outputs(values: Floats, multioutput: Any) -> Floats:
    if is_raw(multioutput):
        return values
    return np.asarray(np.average(values, 0, _output_weights(multioutput, len(values))))


def mean_error(
    losses: Floats, predictions: Predictions, multioutput: Any = None, **traits: Any
) -> Kernel:
    if is_raw(multioutput):
        sums = [by_output(losses), Sum()]
        return Formula(
            len(losses), predictions.weight, sums, lambda totals, _: divide(totals[0], totals[1])
        )
    return Mean(len(losses), predictions.weight, _over_outputs(losses.T, multioutput), **traits)


def root_mean_square(errors: Floats, predictions: Predictions, multioutput: Any = None) -> Kernel:
    unit = safe_unit(errors)
    squares = (errors / unit) ** 2
    return Formula(
        len(errors),
        predictions.weight,
        [by_output(squares), Sum()],
        lambda totals, _: _over_outputs(unit * np.sqrt(divide(totals[0], totals[1])), multioutput),
        values=squares[:, 0] if squares.shape[1] == 1 else None,
    )


def explained(predictions: Predictions, *, multioutput: Any, force_finite: bool) -> Kernel:
    errors, weight = residuals(predictions), predictions.weight
    truth = _centred(predictions.truth.finite.reshape(errors.shape), weight)
    unit = safe_unit(truth)

    def finish(totals: list[Floats], notes: Notes | None) -> Floats:
        residual, first, second, total, n_rows = totals
        spread = _about_mean(first, second, total)
        with np.errstate(divide="ignore", invalid="ignore"):
            values: Floats = 1 - residual / spread
        if force_finite:
            values = np.where(spread == 0, residual == 0, values)
        if isinstance(multioutput, str) and multioutput == "variance_weighted":
            shares = np.where(spread.any(axis=0), spread, 1)
            values = (values * shares).sum(axis=0) / shares.sum(axis=0)
        else:
            values = _over_outputs(values, multioutput)
        return np.where((n_rows[0] < 2) | (total[0] == 0), np.nan, values)

    powers = [(errors / unit) ** 2, truth / unit, (truth / unit) ** 2]
    sums = [*map(by_output, powers), Sum(), Sum(weighted=False)]
    why_undefined = "it needs at least two rows"
    return Formula(len(truth), weight, sums, finish, why_undefined=why_undefined)


def _centred(values: Floats, weight: Floats | None) -> Floats:
    """Centre on a typical row, which keeps a variance accurate in resamples without an outlier."""
    counted = values if weight is None else values[weight > 0]
    step = max(len(counted) // 1000, 1)
    return np.asarray(values - np.median(counted[::step], axis=0) if len(counted) else values)


def _about_mean(first: Floats, second: Floats, total: Floats) -> Floats:
    squares = second - divide(first * first, total)
    return np.where(squares <= 1e-13 * second, 0.0, squares)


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
    return compute(
        _mean_absolute, y_true, y_pred, multioutput=multioutput, sample_weight=sample_weight
    )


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
    return compute(
        _mean_squared, y_true, y_pred, multioutput=multioutput, sample_weight=sample_weight
    )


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
    return compute(
        _root_mean_squared, y_true, y_pred, multioutput=multioutput, sample_weight=sample_weight
    )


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
    return compute(
        explained,
        y_true,
        y_pred,
        multioutput=multioutput,
        force_finite=force_finite,
        sample_weight=sample_weight,
    )
