"""Tests of a resampled difference. An undefined resample counts against significance."""

import numpy as np

from skeval._inference.hypothesis import Hypothesis, SignificanceResult
from skeval._inference.resampled import Resampled, extremes, narrow, widen
from skeval._inference.small_samples import with_adverse_row
from skeval._typing import Bools, Floats


def percentile(difference: Resampled, hypothesis: Hypothesis) -> SignificanceResult:
    return _from_ends(
        difference, *with_adverse_row(difference.values, hypothesis.adverse_row), hypothesis
    )


def shift(difference: Resampled, hypothesis: Hypothesis) -> SignificanceResult:
    """Berg-Kirkpatrick, Burkett and Klein's test, which centres the resamples on the null."""
    observed, n_groups = float(difference.observed), difference.n_groups
    lower, upper = with_adverse_row(2 * observed - difference.values, hypothesis.adverse_row)
    if hypothesis.alternative != "two-sided":
        return _from_ends(difference, lower, upper, hypothesis)
    errors = np.maximum(observed - lower, upper - observed)
    is_inside = errors < abs(observed - hypothesis.null) - hypothesis.tolerance
    half = widen(_tail(is_inside) / 2, n_groups)
    reach = extremes(errors, 2 * narrow(hypothesis.share, n_groups))[1]
    return SignificanceResult(
        hypothesis.pvalue(half, half),
        hypothesis.interval(observed - reach, observed + reach),
        difference.standard_error,
        difference.values,
        row_share=hypothesis.row_share,
    )


def _from_ends(
    difference: Resampled, lower: Floats, upper: Floats, hypothesis: Hypothesis
) -> SignificanceResult:
    """Read the lower bound and its tail off one set of values, and the upper off another."""
    null, tolerance, n_groups = hypothesis.null, hypothesis.tolerance, difference.n_groups
    tails = (lower > null + tolerance, upper < null - tolerance)
    share = narrow(hypothesis.share, n_groups)
    low, high = extremes(lower, share)
    return SignificanceResult(
        hypothesis.pvalue(*(widen(_tail(beyond), n_groups) for beyond in tails)),
        hypothesis.interval(low, high if upper is lower else extremes(upper, share)[1]),
        difference.standard_error,
        difference.values,
        row_share=hypothesis.row_share,
    )


def permutation(swapped: Resampled, hypothesis: Hypothesis, is_exact: bool) -> SignificanceResult:
    values, observed, tolerance = swapped.values, swapped.observed, hypothesis.tolerance
    tails = (values < observed - tolerance, values > observed + tolerance)
    # An enumeration already holds the observed pattern.
    pvalue = hypothesis.pvalue(*(_tail(inside, added=int(not is_exact)) for inside in tails))
    return SignificanceResult(pvalue, distribution=values, is_exact=is_exact)


def _tail(supporting: Bools, added: int = 1) -> float:
    """Return the share of the resamples that do not support the alternative."""
    return (added + len(supporting) - int(np.count_nonzero(supporting))) / (added + len(supporting))
