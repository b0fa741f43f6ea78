"""Tests and intervals from a resampled distribution.

An undefined resample is NaN, and counts against significance in both tails. Bounds are order
statistics, never interpolated, so that an interval and its p-value always agree.
"""

import math

import numpy as np
from scipy import special

from skeval._inference.hypothesis import Hypothesis, SignificanceResult
from skeval._typing import Bools, Floats


def percentile(
    observed: float, resampled: Floats, hypothesis: Hypothesis, n_groups: int | None
) -> SignificanceResult:
    tails = (
        resampled > hypothesis.null + hypothesis.tolerance,
        resampled < hypothesis.null - hypothesis.tolerance,
    )
    pvalue = hypothesis.pvalue(*(_widen(_tail(beyond), n_groups) for beyond in tails))
    bounds = _bounds(resampled, narrow(hypothesis.share, n_groups))
    return SignificanceResult(pvalue, hypothesis.interval(*bounds), standard_error(resampled))


def shift(
    observed: float, resampled: Floats, hypothesis: Hypothesis, n_groups: int | None
) -> SignificanceResult:
    """Berg-Kirkpatrick, Burkett and Klein's test, which centres the resamples on the null."""
    errors, excess = resampled - observed, observed - hypothesis.null
    share = narrow(hypothesis.share, n_groups)
    if hypothesis.alternative == "two-sided":
        half = _widen(_tail(np.abs(errors) < abs(excess) - hypothesis.tolerance) / 2, n_groups)
        pvalue = hypothesis.pvalue(half, half)
        largest = _bounds(np.abs(errors), 2 * share)[1]
        smallest = -largest
    else:
        tails = (errors < excess - hypothesis.tolerance, errors > excess + hypothesis.tolerance)
        pvalue = hypothesis.pvalue(*(_widen(_tail(inside), n_groups) for inside in tails))
        smallest, largest = _bounds(errors, share)
    interval = hypothesis.interval(observed - largest, observed - smallest)
    return SignificanceResult(pvalue, interval, standard_error(resampled))


BOOTSTRAP_TESTS = {"percentile": percentile, "shift": shift}


def permutation(
    observed: float, resampled: Floats, hypothesis: Hypothesis, is_exact: bool
) -> SignificanceResult:
    tails = (
        resampled < observed - hypothesis.tolerance,
        resampled > observed + hypothesis.tolerance,
    )
    # An enumeration already holds the observed pattern.
    return SignificanceResult(
        hypothesis.pvalue(*(_tail(inside, added=int(not is_exact)) for inside in tails))
    )


def smallest_pvalue(method: str, alternative: str, n_resamples: int, n_groups: int | None) -> float:
    """Return the Monte Carlo floor: the p-value when no resample speaks against the result."""
    sides = 2 if alternative == "two-sided" else 1
    tail = 1 / (n_resamples + 1) / (sides if method == "shift" else 1)
    return min(1.0, sides * _widen(tail, None if method == "permutation" else n_groups))


def score_interval(
    resampled: Floats, confidence_level: float, n_groups: int | None
) -> tuple[float, float]:
    """Return the two-sided percentile interval of one model's score."""
    return _bounds(resampled, narrow(Hypothesis(confidence_level=confidence_level).share, n_groups))


def standard_error(resampled: Floats) -> float:
    defined = resampled[~np.isnan(resampled)]
    return float(defined.std(ddof=1)) if len(defined) > 1 else math.nan


def _tail(supporting: Bools, added: int = 1) -> float:
    """Return the share of the resamples that do not support the alternative."""
    return (added + len(supporting) - int(np.count_nonzero(supporting))) / (added + len(supporting))


def _bounds(values: Floats, share: float) -> tuple[float, float]:
    """Return the k-th smallest and largest value, where an undefined one is the most extreme."""
    k = math.floor((len(values) + 1) * share + 1e-9) - int(np.count_nonzero(np.isnan(values)))
    if k < 1:
        return -math.inf, math.inf
    defined = np.sort(values[~np.isnan(values)])
    return (
        (math.inf, -math.inf) if k > len(defined) else (float(defined[k - 1]), float(defined[-k]))
    )


# With few groups the bootstrap's spread is too small by sqrt((G - 1) / G), and is itself
# noisy. The next two functions are each other's inverse, and allow for both.
def _widen(tail: float, n_groups: int | None) -> float:
    if n_groups is None:
        return tail
    return float(special.stdtr(n_groups - 1, special.ndtri(tail) * math.sqrt(1 - 1 / n_groups)))


def narrow(share: float, n_groups: int | None) -> float:
    if n_groups is None:
        return share
    return float(special.ndtr(special.stdtrit(n_groups - 1, share) / math.sqrt(1 - 1 / n_groups)))
