"""Tests of a resampled difference. An undefined resample counts against significance."""

import numpy as np

from skeval._inference.hypothesis import Hypothesis, SignificanceResult
from skeval._inference.resampled import Resampled, extremes, narrow, widen
from skeval._typing import Bools


def percentile(difference: Resampled, hypothesis: Hypothesis) -> SignificanceResult:
    values, n_groups = difference.values, difference.n_groups
    null, tolerance = hypothesis.null, hypothesis.tolerance
    tails = (values > null + tolerance, values < null - tolerance)
    return SignificanceResult(
        hypothesis.pvalue(*(widen(_tail(beyond), n_groups) for beyond in tails)),
        hypothesis.interval(*extremes(values, narrow(hypothesis.share, n_groups))),
        difference.standard_error,
        values,
    )


def shift(difference: Resampled, hypothesis: Hypothesis) -> SignificanceResult:
    """Berg-Kirkpatrick, Burkett and Klein's test, which centres the resamples on the null."""
    observed, n_groups = float(difference.observed), difference.n_groups
    errors, excess = difference.values - observed, observed - hypothesis.null
    share, tolerance = narrow(hypothesis.share, n_groups), hypothesis.tolerance
    if hypothesis.alternative == "two-sided":
        half = widen(_tail(np.abs(errors) < abs(excess) - tolerance) / 2, n_groups)
        pvalue = hypothesis.pvalue(half, half)
        largest = extremes(np.abs(errors), 2 * share)[1]
        smallest = -largest
    else:
        tails = (errors < excess - tolerance, errors > excess + tolerance)
        pvalue = hypothesis.pvalue(*(widen(_tail(inside), n_groups) for inside in tails))
        smallest, largest = extremes(errors, share)
    interval = hypothesis.interval(observed - largest, observed - smallest)
    return SignificanceResult(pvalue, interval, difference.standard_error, difference.values)


def permutation(swapped: Resampled, hypothesis: Hypothesis, is_exact: bool) -> SignificanceResult:
    values, observed, tolerance = swapped.values, swapped.observed, hypothesis.tolerance
    tails = (values < observed - tolerance, values > observed + tolerance)
    # An enumeration already holds the observed pattern.
    pvalue = hypothesis.pvalue(*(_tail(inside, added=int(not is_exact)) for inside in tails))
    return SignificanceResult(pvalue, distribution=values, is_exact=is_exact)


def _tail(supporting: Bools, added: int = 1) -> float:
    """Return the share of the resamples that do not support the alternative."""
    return (added + len(supporting) - int(np.count_nonzero(supporting))) / (added + len(supporting))
