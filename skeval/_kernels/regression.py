"""Kernels of the errors of predicted values, with one output or several."""

from typing import Any

import numpy as np

from skeval._inference.resampled import safe_unit
from skeval._inputs.arrays import InputArray
from skeval._inputs.containers import EXACT_IN_FLOAT
from skeval._inputs.options import listed
from skeval._inputs.predictions import Predictions
from skeval._kernels.base import Kernel
from skeval._kernels.loops import divide
from skeval._kernels.sums import Formula, Mean, Sum
from skeval._notes import Notes
from skeval._typing import Floats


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
