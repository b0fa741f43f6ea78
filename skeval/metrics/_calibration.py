"""Whether predicted probabilities match how often the event happens."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import optimize, special

from skeval._inference.small_samples import Adjustment, CalibrationError, EventRatio
from skeval._inference.widening import kish
from skeval._inputs.arrays import Encoded, equal_bins
from skeval._inputs.predictions import Predictions, positive_scores
from skeval._kernels.base import Kernel
from skeval._kernels.loops import divide, sum_by
from skeval._kernels.sums import Formula, Sum, SumKernel
from skeval._notes import Note, Notes
from skeval._typing import Bools, Data, Floats, Ints, Label
from skeval.metrics._definition import UNBOUNDED, compute, metric
from skeval.metrics._probabilities import read_chances

N_BINS = 10
# No logit of a float64 probability is this large.
_BEYOND_ANY_LOGIT = 1000.0


def slope(is_positive: Bools, chance: Floats, weight: Floats | None) -> Kernel:
    """Fit a logistic regression on the logit once. A resample takes one Newton step from it."""
    n_rows = len(chance)
    is_used = (chance > 0) & (chance < 1)
    if weight is not None:
        is_used &= weight > 0
    rows = np.flatnonzero(is_used)
    outcome = is_positive[rows]
    logit = special.logit(chance[rows])
    if reason := _why_no_slope(outcome, logit):
        return _undefined(n_rows, reason)
    own_weight = None if weight is None else weight[rows]
    # Standardising the logit keeps the fit well conditioned, and only rescales the slope.
    scale = logit.std()
    x = (logit - logit.mean()) / scale
    level, rise = _fit_line(outcome, x, own_weight)
    fitted = special.expit(level + rise * x)
    residual = outcome - fitted
    variance = fitted * (1 - fitted)

    def newton_step(totals: list[Floats], notes: Notes | None) -> Floats:
        of_level, of_rise, flat, mixed, steep = (each[0] for each in totals)
        step = divide(flat * of_rise - mixed * of_level, flat * steep - mixed**2)
        return np.asarray((rise + step) / scale)

    terms = (residual, residual * x, variance, variance * x, variance * x * x)
    return Formula(n_rows, weight, [Sum(rows=rows, values=each) for each in terms], newton_step)


def _why_no_slope(outcome: Bools, logit: Floats) -> str | None:
    if outcome.all() or not outcome.any():
        return "it needs both classes among the rows whose probability is not exactly 0 or 1"
    if logit.min() == logit.max():
        return "the probabilities are all the same"
    positives, negatives = logit[outcome], logit[~outcome]
    if positives.min() >= negatives.max() or positives.max() <= negatives.min():
        return "the probabilities separate the classes perfectly, which makes the slope infinite"
    return None


def _fit_line(outcome: Bools, x: Floats, weight: Floats | None) -> Floats:
    """Return the intercept and the slope of a logistic regression without a penalty."""
    columns = np.stack([np.ones(len(x)), x])

    def loss(line: Floats) -> float:
        margin = line[0] + line[1] * x
        return float(np.average(np.logaddexp(0, margin) - outcome * margin, weights=weight))

    def gradient(line: Floats) -> Floats:
        residual = special.expit(line[0] + line[1] * x) - outcome
        return np.asarray(np.average(columns * residual, axis=1, weights=weight))

    def hessian(line: Floats) -> Floats:
        fitted = special.expit(line[0] + line[1] * x)
        products = columns[:, None] * (columns * fitted * (1 - fitted))
        return np.asarray(np.average(products, axis=2, weights=weight))

    found = optimize.minimize(
        loss, [0, 0], method="trust-exact", jac=gradient, hess=hessian, options={"gtol": 1e-9}
    )
    return np.asarray(found.x)


def intercept(is_positive: Bools, chance: Floats, weight: Floats | None) -> Kernel:
    """Find the shift of the logits at which as many events are expected as were observed."""
    logit = special.logit(chance)

    def excess(shift: float) -> float:
        return float(np.average(is_positive - special.expit(logit + shift), weights=weight))

    if not excess(-_BEYOND_ANY_LOGIT) > 0 > excess(_BEYOND_ANY_LOGIT):
        reason = "it needs both classes, and probabilities that are not exactly 0 or 1"
        return _undefined(len(chance), reason)
    shift = optimize.brentq(excess, -_BEYOND_ANY_LOGIT, _BEYOND_ANY_LOGIT)
    fitted = special.expit(logit + shift)
    sums = [Sum(values=is_positive - fitted), Sum(values=fitted * (1 - fitted))]
    return Formula(
        len(chance), weight, sums, lambda totals, _: shift + divide(totals[0][0], totals[1][0])
    )


def _undefined(n_rows: int, reason: str) -> Kernel:
    return Formula(
        n_rows, None, [Sum()], lambda totals, _: totals[0][0] * np.nan, why_undefined=reason
    )


@dataclass(frozen=True, eq=False)
class BinnedError(SumKernel):
    """The root mean square gap between outcome and probability, over bins that stay fixed.

    Noise can only lengthen the vector of gaps, so plain resamples would never reach 0. The score
    therefore subtracts the noise that is expected, and each resample subtracts its own.
    """

    bins: Ints
    # Each row's outcome less its probability.
    residuals: Floats
    groups: Encoded | None

    def sums(self) -> Sequence[Sum]:
        n_bins = int(self.bins.max()) + 1
        return [Sum(n_bins, self.bins, values=self.residuals), Sum(n_bins, self.bins)]

    def score(self, notes: Notes) -> Floats:
        return np.asarray(np.sqrt(max(np.square(self._gaps).sum() - self._noise**2, 0)))

    def finish(self, totals: list[Floats], notes: Notes | None) -> Floats:
        change = self._scaled_gaps(totals) - self._gaps
        length = np.linalg.norm(self._gaps)
        direction = self._gaps / length if length else np.sqrt(self._shares)
        along = (change * direction).sum(axis=0)
        across_squared = np.square(change).sum(axis=0) - along**2
        return np.asarray(np.maximum(np.sqrt(np.maximum(length**2 - across_squared, 0)) + along, 0))

    def adjustment(self) -> Adjustment:
        return CalibrationError(self._noise)

    def _scaled_gaps(self, totals: list[Floats]) -> Floats:
        """Return each bin's gap, times the root of its share of the rows."""
        residual, weight = totals
        return np.asarray(divide(residual, weight, 0.0) * np.sqrt(self._shares))

    @cached_property
    def _shares(self) -> Floats:
        return np.asarray(self.totals[1] / self.totals[1].sum())

    @cached_property
    def _gaps(self) -> Floats:
        return self._scaled_gaps(self.totals)

    @cached_property
    def _noise(self) -> float:
        """Return the root of the sampling variance of the vector of gaps."""
        residual, total = (each[:, 0] for each in self.totals)
        weight = np.ones(self.n_rows) if self.weight is None else self.weight
        share: Floats = weight / total[self.bins]
        deviations: Floats = share * (self.residuals - (residual / total)[self.bins])
        bins = self.bins
        if self.groups is not None:
            cells, cell = np.unique(self.groups.codes * N_BINS + bins, return_inverse=True)
            bins, share, deviations = cells % N_BINS, sum_by(cell, share), sum_by(cell, deviations)
        # The denominator is Bessel's correction, for units of unequal weight.
        variances = divide(sum_by(bins, deviations**2), (1 - sum_by(bins, share**2)).round(12), 0.0)
        return float(np.sqrt((self._shares[:, 0] * variances).sum()))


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
    return slope(is_positive, chance, predictions.weight)


def _intercept(predictions: Predictions, *, pos_label: Label) -> Kernel:
    return intercept(*_events(predictions, pos_label), predictions.weight)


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
    bins = equal_bins(chance, predictions.weight, N_BINS)
    return BinnedError(len(chance), predictions.weight, bins, outcome - chance, predictions.groups)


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
    return float(compute(_slope, y_true, y_proba, pos_label=pos_label, sample_weight=sample_weight))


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
    return float(
        compute(_intercept, y_true, y_proba, pos_label=pos_label, sample_weight=sample_weight)
    )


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
    return float(compute(_ratio, y_true, y_proba, pos_label=pos_label, sample_weight=sample_weight))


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
    return float(compute(_error, y_true, y_proba, pos_label=pos_label, sample_weight=sample_weight))
