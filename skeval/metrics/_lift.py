"""Gain and lift: what acting on the best-scored fraction of the rows would catch."""

from functools import partial

import numpy as np

from skeval._inputs import options
from skeval._inputs.arrays import InputArray
from skeval._inputs.predictions import Predictions, positive_scores
from skeval._kernels.base import Kernel
from skeval._kernels.curves import Curve, Steps
from skeval._kernels.loops import column_dot, divide, running_total
from skeval._notes import Note, emit
from skeval._typing import Data, Floats, Label
from skeval.metrics._definition import UNBOUNDED, Cutoff, compute, metric

_NO_POSITIVES = "y_true has no positive row"


def _gain(fraction: float, steps: Steps) -> Floats:
    size = steps.tp if steps.tied is None else steps.tp + steps.tied
    beyond_cut = running_total(steps.tp) + steps.passed
    beyond_cut -= fraction * (steps.positives + steps.negatives)
    taken = np.clip(1 - divide(beyond_cut, size, 1.0), 0, 1)
    return divide(column_dot(steps.tp, taken), steps.positives)


def _prepare(
    predictions: Predictions, *, fraction: float, pos_label: Label, lift: bool = False
) -> Kernel:
    return Curve(
        len(predictions.truth),
        predictions.weight,
        *positive_scores(predictions, pos_label),
        lambda steps: _gain(fraction, steps) / (fraction if lift else 1),
        why_undefined=_NO_POSITIVES,
    )


def gain_points(predictions: Predictions, pos_label: Label) -> tuple[Floats, Floats]:
    is_positive, scores = positive_scores(predictions, pos_label)
    weight = np.ones(len(scores)) if predictions.weight is None else predictions.weight
    _, level = np.unique(-scores, return_inverse=True)
    rows, tp = np.bincount(level, weight), np.bincount(level, weight * is_positive)
    rows, tp = (np.concatenate([[0], np.cumsum(each[rows > 0])]) for each in (rows, tp))
    if not tp[-1]:
        predictions.notes.append(Note("undefined value", f"The curve is NaN: {_NO_POSITIVES}."))
    return rows / rows[-1], divide(tp, tp[-1])


_at_fraction = partial(metric, checks={"fraction": options.share}, cutoff=Cutoff("fraction", "10%"))


_lift = partial(_prepare, lift=True)


@_at_fraction("gain", "score", _prepare)
def gain_score(
    y_true: Data,
    y_score: Data,
    *,
    fraction: float = 0.1,
    pos_label: Label = None,
    sample_weight: Data = None,
) -> float:
    """Return the share of all positives that are in the best-scored ``fraction`` of the rows.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true classes, of any type.
    y_score : array-like of shape (n_samples,) or (n_samples, n_classes)
        Scores for the positive class, or a column for each class in sorted order.
    fraction : float, default=0.1
        The share of the rows, or of their weight, to select. A cut inside a row or a group of
        tied rows takes that part of it, so row order never matters.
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
    lift_score : The gain over the fraction.
    gain_curve : Every fraction at once.

    Examples
    --------
    >>> from skeval.metrics import gain_score
    >>> gain_score([1, 0, 1, 0], [4, 3, 2, 1], fraction=0.25)
    0.5
    """
    return float(
        compute(
            _prepare,
            y_true,
            y_score,
            fraction=fraction,
            pos_label=pos_label,
            sample_weight=sample_weight,
        )
    )


@_at_fraction("lift", "score", _lift, bounds=UNBOUNDED)
def lift_score(
    y_true: Data,
    y_score: Data,
    *,
    fraction: float = 0.1,
    pos_label: Label = None,
    sample_weight: Data = None,
) -> float:
    """Return the rate of positives in the best-scored ``fraction``, over the rate in all rows.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true classes, of any type.
    y_score : array-like of shape (n_samples,) or (n_samples, n_classes)
        Scores for the positive class, or a column for each class in sorted order.
    fraction : float, default=0.1
        The share of the rows, or of their weight, to select. A cut inside a row or a group of
        tied rows takes that part of it, so row order never matters.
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
    gain_score : The share of the positives found.
    lift_curve : Every fraction at once.

    Examples
    --------
    >>> from skeval.metrics import lift_score
    >>> lift_score([1, 0, 1, 0], [4, 3, 2, 1], fraction=0.25)
    2.0
    """
    return float(
        compute(
            _lift,
            y_true,
            y_score,
            fraction=fraction,
            pos_label=pos_label,
            sample_weight=sample_weight,
        )
    )


def gain_curve(
    y_true: Data, y_score: Data, *, pos_label: Label = None, sample_weight: Data = None
) -> tuple[Floats, Floats]:
    """Return the gain at every distinct score.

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
    tuple of two ndarrays
        The fractions, from 0 to 1, and the gain at each. The curve is straight between them.

    See Also
    --------
    gain_score : The gain at one fraction.

    Examples
    --------
    >>> from skeval.metrics import gain_curve
    >>> fraction, gain = gain_curve([1, 0, 1, 0], [4, 3, 2, 2])
    >>> fraction.tolist(), gain.tolist()
    ([0.0, 0.25, 0.5, 1.0], [0.0, 0.5, 0.5, 1.0])
    """
    options.optional(options.one_label)("pos_label", pos_label)
    predictions = Predictions.read("score", y_true, InputArray(y_score, "y_score"), sample_weight)
    points = gain_points(predictions, pos_label)
    emit(predictions.notes)
    return points


def lift_curve(
    y_true: Data, y_score: Data, *, pos_label: Label = None, sample_weight: Data = None
) -> tuple[Floats, Floats]:
    """Return the lift at every distinct score.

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
    tuple of two ndarrays
        The fractions, above 0 and up to 1, and the lift at each.

    See Also
    --------
    lift_score : The lift at one fraction.

    Examples
    --------
    >>> from skeval.metrics import lift_curve
    >>> fraction, lift = lift_curve([1, 0, 1, 0], [4, 3, 2, 2])
    >>> fraction.tolist(), lift.tolist()
    ([0.25, 0.5, 1.0], [2.0, 1.0, 1.0])
    """
    fraction, gain = gain_curve(y_true, y_score, pos_label=pos_label, sample_weight=sample_weight)
    return fraction[1:], gain[1:] / fraction[1:]
