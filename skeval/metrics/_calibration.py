"""Whether predicted probabilities match how often the event happens."""

import math
from functools import partial

import numpy as np

from skeval._inference.small_samples import EventRatio
from skeval._inference.widening import kish
from skeval._inputs.arrays import equal_bins
from skeval._inputs.predictions import Predictions, positive_scores
from skeval._kernels import calibration
from skeval._kernels.base import Kernel
from skeval._kernels.loops import divide
from skeval._kernels.sums import Formula, Sum
from skeval._notes import Note
from skeval._typing import Bools, Data, Floats, Label
from skeval.metrics._definition import UNBOUNDED, compute, metric
from skeval.metrics._probabilities import read_chances


def _events(
    predictions: Predictions, pos_label: Label, symmetric: bool = False
) -> tuple[Bools, Floats]:
    return positive_scores(predictions, pos_label, symmetric=symmetric)


def _slope(predictions: Predictions, *, pos_label: Label) -> Kernel:
    is_positive, chance = _events(predictions, pos_label, symmetric=True)
    # A row that is certain and right fits any positive slope, so leaving it out changes nothing.
    is_certain_error = chance == ~is_positive
    if predictions.weight is not None:
        is_certain_error &= predictions.weight > 0
    if is_certain_error.any():
        text = (
            f"{predictions.output.name} gives the true class a probability of exactly 0 on "
            f"{is_certain_error.sum():,} of the rows. They have no logit, so calibration_slope "
            "leaves them out and is too high. Clip the probabilities, or use "
            "'neg_calibration_error'."
        )
        predictions.notes.append(Note("undefined value", text))
    return calibration.slope(is_positive, chance, predictions.weight)


def _intercept(predictions: Predictions, *, pos_label: Label) -> Kernel:
    return calibration.intercept(*_events(predictions, pos_label), predictions.weight)


def _ratio(predictions: Predictions, *, pos_label: Label) -> Kernel:
    is_positive, chance = _events(predictions, pos_label)
    weight = predictions.weight
    size = len(chance) if weight is None else kish(weight)
    return Formula(
        len(chance),
        weight,
        [Sum(values=is_positive * 1.0), Sum(values=chance)],
        lambda totals, _: divide(totals[0][0], totals[1][0]),
        usual_adjustment=EventRatio(size * float(np.average(chance, weights=weight))),
        why_undefined="every probability is 0, so no event is expected",
    )


def _error(predictions: Predictions, *, pos_label: Label) -> Kernel:
    output = predictions.output
    if output.is_matrix and output.shape[1] > 2 and pos_label is None:
        chances, column = read_chances(predictions, None, None)
        chance = chances.max(axis=1)
        is_top = chances == chance[:, None]
        # Of several classes that tie for the top, each is the prediction in equal part.
        outcome = is_top[np.arange(len(column)), column] / is_top.sum(axis=1)
    else:
        outcome, chance = _events(predictions, pos_label, symmetric=True)
    bins = equal_bins(chance, predictions.weight, calibration.N_BINS)
    return calibration.BinnedError(
        len(chance), predictions.weight, bins, outcome - chance, predictions.groups
    )


_with_ideal = partial(metric, response="probability", greater_is_better=None)
# Each model has its own fit or its own bins, so two models cannot trade rows.
_NO_TRADES = ("permutation",)
_ANY_NUMBER = (-math.inf, math.inf)


@_with_ideal(
    "calibration_slope", prepare=_slope, ideal=1.0, bounds=_ANY_NUMBER, unfit_methods=_NO_TRADES
)
def calibration_slope(
    y_true: Data, y_proba: Data, *, pos_label: Label = None, sample_weight: Data = None
) -> float:
    """Return the slope of a logistic regression of the outcome on the logit of its probability.

    The ideal is 1. Below that the probabilities are too extreme, and above it too timid. Rows with
    a probability of exactly 0 or 1 have no logit, and are left out.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true classes, of any type.
    y_proba : array-like of shape (n_samples,) or (n_samples, n_classes)
        The probability of the positive class, or a column for each class.
    pos_label : label, optional
        The positive class. It is 1 for labels within {0, 1} or {-1, 1}; others need it named.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.

    Returns
    -------
    float
        The slope. It is NaN if the probabilities are constant or separate the classes perfectly.

    See Also
    --------
    calibration_intercept : Whether the probabilities are too high or too low on the whole.

    Examples
    --------
    >>> from skeval.metrics import calibration_slope
    >>> round(calibration_slope([1, 0, 0, 0, 1, 1, 1, 0], [0.1] * 4 + [0.9] * 4), 2)
    0.5
    """
    return float(compute(_slope, y_true, y_proba, pos_label, sample_weight))


@_with_ideal(
    "calibration_intercept",
    prepare=_intercept,
    ideal=0.0,
    bounds=_ANY_NUMBER,
    unfit_methods=_NO_TRADES,
)
def calibration_intercept(
    y_true: Data, y_proba: Data, *, pos_label: Label = None, sample_weight: Data = None
) -> float:
    """Return the intercept of a logistic regression whose slope on the logit is fixed at 1.

    The ideal is 0. Below that the probabilities are too high, and above it too low. This is also
    called calibration-in-the-large.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true classes, of any type.
    y_proba : array-like of shape (n_samples,) or (n_samples, n_classes)
        The probability of the positive class, or a column for each class.
    pos_label : label, optional
        The positive class. It is 1 for labels within {0, 1} or {-1, 1}; others need it named.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.

    Returns
    -------
    float
        The intercept, in log odds.

    See Also
    --------
    observed_expected_ratio : The same question, as a ratio of counts.

    Examples
    --------
    >>> from skeval.metrics import calibration_intercept
    >>> round(calibration_intercept([1, 0, 0, 0], [0.5] * 4), 2)
    -1.1
    """
    return float(compute(_intercept, y_true, y_proba, pos_label, sample_weight))


@_with_ideal("observed_expected_ratio", prepare=_ratio, ideal=1.0, bounds=UNBOUNDED)
def observed_expected_ratio(
    y_true: Data, y_proba: Data, *, pos_label: Label = None, sample_weight: Data = None
) -> float:
    """Return the number of events, divided by the sum of their probabilities.

    The ideal is 1. Below that the probabilities are too high, and above it too low.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true classes, of any type.
    y_proba : array-like of shape (n_samples,) or (n_samples, n_classes)
        The probability of the positive class, or a column for each class.
    pos_label : label, optional
        The positive class. It is 1 for labels within {0, 1} or {-1, 1}; others need it named.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.

    Returns
    -------
    float
        The ratio.

    See Also
    --------
    calibration_intercept : The same question, in log odds.

    Examples
    --------
    >>> from skeval.metrics import observed_expected_ratio
    >>> observed_expected_ratio([1, 0, 0, 0], [0.5] * 4)
    0.5
    """
    return float(compute(_ratio, y_true, y_proba, pos_label, sample_weight))


@metric(
    "calibration_error",
    "probability",
    _error,
    greater_is_better=False,
    unfit_methods=(*_NO_TRADES, "percentile", "shift", "delta"),
)
def calibration_error(
    y_true: Data, y_proba: Data, *, pos_label: Label = None, sample_weight: Data = None
) -> float:
    """Return the root mean square gap between probability and outcome, over ten equal bins.

    The part that sampling alone would cause is subtracted, so a calibrated model scores about 0.
    Equal probabilities share a bin. With more than two classes and no ``pos_label``, the
    probability is that of the most likely class.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true classes, of any type.
    y_proba : array-like of shape (n_samples,) or (n_samples, n_classes)
        The probability of the positive class, or a column for each class.
    pos_label : label, optional
        The positive class. It is 1 for labels within {0, 1} or {-1, 1}; others need it named.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.

    Returns
    -------
    float
        The loss; lower is better.

    See Also
    --------
    brier_score_loss : Rewards telling the classes apart as well.

    Examples
    --------
    >>> from skeval.metrics import calibration_error
    >>> round(calibration_error([1, 0] * 500, [0.8] * 1000), 2)
    0.3
    """
    return float(compute(_error, y_true, y_proba, pos_label, sample_weight))
