"""Kernels that set probabilities against what happened."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import optimize, special

from skeval._inference.small_samples import Adjustment, CalibrationError
from skeval._inputs.arrays import Encoded
from skeval._kernels.base import Kernel
from skeval._kernels.loops import divide, sum_by
from skeval._kernels.sums import Formula, Sum, SumKernel
from skeval._notes import Notes
from skeval._typing import Bools, Floats, Ints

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
