"""The significance tests, and the one table of methods.

An undefined resample counts against significance in every test.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy import special, stats

from skeval._inference.hypothesis import Hypothesis, tolerance_between
from skeval._inference.resampled import (
    SamplingDistribution,
    extremes,
    narrow,
    outer_extremes,
    widen,
)
from skeval._inference.small_samples import resamples_with_unseen_unit, unseen_sizes, widened_error
from skeval._notes import UndefinedError
from skeval._typing import Bools, Floats, Ints

MethodName: TypeAlias = Literal["percentile", "shift", "permutation", "mcnemar", "delong", "delta"]
# These methods give the interval of one model, and so work without a second.
IntervalMethod: TypeAlias = Literal["percentile", "delta"]


class TestResult(NamedTuple):
    difference: SamplingDistribution
    pvalue: float
    # An exact test has no interval, and its difference has no standard error.
    interval: tuple[float, float] | None = None
    is_exact: bool = False
    # A key of METHODS.
    method: str = ""


def percentile(difference: SamplingDistribution, hypothesis: Hypothesis) -> TestResult:
    assert difference.resamples is not None
    unbiased = difference.resamples - difference.bias
    lower, upper = resamples_with_unseen_unit(unbiased, difference, hypothesis)
    return _from_tails(difference, lower, upper, hypothesis)


def shift(difference: SamplingDistribution, hypothesis: Hypothesis) -> TestResult:
    """Berg-Kirkpatrick, Burkett and Klein's test, which centres the resamples on the null."""
    assert difference.resamples is not None
    observed = difference.value
    # Mirroring the resamples removes their bias.
    mirrored = 2 * observed - difference.resamples
    lower, upper = resamples_with_unseen_unit(mirrored, difference, hypothesis)
    if hypothesis.alternative != "two-sided":
        return _from_tails(difference, lower, upper, hypothesis)
    errors = np.maximum(observed - lower, upper - observed)
    is_inside = errors < abs(observed - hypothesis.null) - hypothesis.tolerance
    each_tail = widen(_share_against(is_inside) / 2, difference.n_groups)
    _, radius = extremes(errors, 2 * narrow(hypothesis.share, difference.n_groups))
    interval = hypothesis.interval(observed - radius, observed + radius)
    return TestResult(difference, hypothesis.pvalue(each_tail, each_tail), interval)


def _from_tails(
    difference: SamplingDistribution, lower: Floats, upper: Floats, hypothesis: Hypothesis
) -> TestResult:
    """Read the lower bound and its p-value off one set of values, and the upper off another."""
    is_above = lower > hypothesis.null + hypothesis.tolerance
    is_below = upper < hypothesis.null - hypothesis.tolerance
    greater = widen(_share_against(is_above), difference.n_groups)
    less = widen(_share_against(is_below), difference.n_groups)
    low, high = outer_extremes(lower, upper, narrow(hypothesis.share, difference.n_groups))
    return TestResult(difference, hypothesis.pvalue(greater, less), hypothesis.interval(low, high))


def _share_against(supports: Bools, added: int = 1) -> float:
    """Return the share of the resamples that do not support the alternative."""
    return (added + len(supports) - int(np.count_nonzero(supports))) / (added + len(supports))


def wald(difference: SamplingDistribution, hypothesis: Hypothesis) -> TestResult:
    """Test an estimate against its standard error."""
    if difference.standard_error <= hypothesis.tolerance:
        difference = replace(difference, standard_error=0.0)
    below, above = unseen_sizes(difference, hypothesis)
    centre = difference.value - difference.bias
    low_error = widened_error(difference.standard_error, below)
    high_error = widened_error(difference.standard_error, above)

    def tail(lead: float, error: float) -> float:
        if not error:
            return float(lead <= hypothesis.tolerance)
        if difference.degrees_of_freedom is None:
            return float(special.ndtr(-lead / error))
        return float(special.stdtr(difference.degrees_of_freedom, -lead / error))

    greater = tail(centre - below - hypothesis.null, low_error)
    less = tail(hypothesis.null - centre - above, high_error)
    critical = difference.critical_value(hypothesis.share)
    low = centre - below - critical * low_error
    high = centre + above + critical * high_error
    return TestResult(difference, hypothesis.pvalue(greater, less), hypothesis.interval(low, high))


def is_clear(tested: TestResult, null: float) -> bool:
    """Whether the interval would exclude ``null`` even with its bounds twice as far out."""
    if tested.interval is None:
        return False
    value = tested.difference.value
    low, high = tested.interval
    return at_twice_the_distance(low, value) > null or at_twice_the_distance(high, value) < null


def at_twice_the_distance(bound: float, value: float) -> float:
    return 2 * bound - value


def permutation(
    observed: float, swapped: Floats, hypothesis: Hypothesis, is_exact: bool
) -> TestResult:
    # A full enumeration already holds the observed pattern of swaps.
    added = 0 if is_exact else 1
    greater = _share_against(swapped < observed - hypothesis.tolerance, added)
    less = _share_against(swapped > observed + hypothesis.tolerance, added)
    difference = SamplingDistribution(observed, math.nan, swapped)
    return TestResult(difference, hypothesis.pvalue(greater, less), None, is_exact, "permutation")


def mcnemar(observed: float, only_a: int, only_b: int, hypothesis: Hypothesis) -> TestResult:
    """The exact binomial test of the rows that only one model gets right."""
    greater, less = stats.binom.cdf([only_b, only_a], only_a + only_b, 0.5)
    difference = SamplingDistribution(observed, math.nan)
    return TestResult(difference, hypothesis.pvalue(greater, less), None, True, "mcnemar")


def delong_error(influence: Floats, is_positive: Bools, cluster: Ints | None) -> float:
    """Return the standard error of an AUC, or of a difference of two, from its rows' influence.

    This is Obuchowski's (1997) variance, which is DeLong's when each row is its own cluster.
    """
    variance, totals = 0.0, []
    for side in (is_positive, ~is_positive):
        total = influence.compress(side)
        count = len(total)
        if cluster is not None:
            total = np.bincount(cluster[side], total, minlength=cluster.max() + 1)
            count = int(np.count_nonzero(np.bincount(cluster[side])))
        if count < 2:
            reason = (
                "method='delong' needs each class in at least two rows, and in at least two "
                "groups if there are groups"
            )
            raise UndefinedError(f"{reason}. Collect more data.", reason)
        variance += count / (count - 1) * np.einsum("i,i->", total, total)
        totals.append(total)
    if cluster is not None:
        count = len(totals[0])
        variance += 2 * count / (count - 1) * (totals[0] * totals[1]).sum()
    return math.sqrt(max(variance, 0.0))


def corrected_error(differences: Floats, test_to_train: float) -> Floats:
    """Return Nadeau and Bengio's standard error of a mean over folds that share training rows."""
    # The squares of a diverged model's scores would overflow.
    size = np.maximum(np.abs(differences).max(axis=-1), 1.0)
    spread = size * (differences / size[..., None]).std(axis=-1, ddof=1)
    return np.asarray(spread * math.sqrt(1 / differences.shape[-1] + test_to_train))


def corrected_t_pvalues(scores: Floats, others: Floats, test_to_train: float) -> Floats:
    """Return the two-sided p-values of one row of fold scores against many others, at once."""
    mean, other_means = scores.mean(), others.mean(axis=1)
    tolerance, size = tolerance_between(mean, other_means), np.abs(mean - other_means)
    error = corrected_error(scores - others, test_to_train)
    pvalues = 2 * special.stdtr(len(scores) - 1, -size / np.maximum(error, tolerance))
    return np.where(size > tolerance, np.where(error > tolerance, pvalues, 0.0), 1.0)


def size_factor(error: float, excess: float, power: float, hypothesis: Hypothesis) -> float:
    """Return by what factor the units must grow to detect ``excess`` with this power."""
    return float(
        (max(special.ndtri(power) - special.ndtri(hypothesis.share), 0) * error / excess) ** 2
    )


class Method(NamedTuple):
    title: str
    # The test of a sampling distribution. A method without one gives only a p-value.
    test: Callable[[SamplingDistribution, Hypothesis], TestResult] | None = None
    # What its distribution is over, if it has one.
    draws: Literal["resamples", "permutations", "folds"] | None = None
    # The options that it cannot allow for.
    refuses: tuple[str, ...] = ()
    # The one metric that it is for, which declares so with ``test=``.
    only_for: str | None = None
    # Whether it needs the derivative of the metric, and holds only in large samples.
    is_asymptotic: bool = False

    @property
    def is_bootstrap(self) -> bool:
        return self.draws == "resamples"

    def smallest_pvalue(self, alternative: str, n_resamples: int, n_groups: float | None) -> float:
        """Return the p-value when every resample supports the result: the Monte Carlo floor."""
        if self.draws not in ("resamples", "permutations"):
            return 0.0
        sides = 2 if alternative == "two-sided" else 1
        tail = 1 / (n_resamples + 1)
        if self.test is shift:
            tail /= sides
        if self.is_bootstrap:
            tail = widen(tail, n_groups)
        return min(1.0, sides * tail)

    def resamples_needed(
        self, hypothesis: Hypothesis, n_tests: int, n_groups: float | None
    ) -> float:
        """Return how many resamples bring the floor down to where ``n_tests`` could reject."""
        share = hypothesis.share / n_tests
        if self.is_bootstrap:
            share = narrow(share, n_groups)
        return 1 / share if share else math.inf


_NOT_BY_SWAPPING = ("null_difference", "stratify", "block_length")
METHODS = {
    "percentile": Method("paired percentile bootstrap", percentile, "resamples"),
    "shift": Method("paired shift bootstrap", shift, "resamples"),
    "permutation": Method(
        "paired permutation test", draws="permutations", refuses=_NOT_BY_SWAPPING
    ),
    "mcnemar": Method(
        "exact McNemar test",
        refuses=(*_NOT_BY_SWAPPING, "groups", "sample_weight"),
        only_for="accuracy, or a mean of 0 and 1",
    ),
    "delong": Method(
        "DeLong test",
        wald,
        refuses=("sample_weight", "block_length", "max_fpr"),
        only_for="binary ROC AUC",
    ),
    "delta": Method("delta method", wald, refuses=("block_length",), is_asymptotic=True),
    # These are never asked for by name: they serve Runs, gaps between slices, and folds.
    "welch": Method("Welch test over runs and rows", wald),
    "unpaired": Method("percentile bootstrap of two slices", percentile, "resamples"),
    "unpaired_delta": Method("delta method of two slices", wald),
    "corrected_t": Method("corrected resampled t-test", wald, "folds"),
}


def run_test(method: str, difference: SamplingDistribution, hypothesis: Hypothesis) -> TestResult:
    test = METHODS[method].test
    assert test is not None
    tested = test(difference, hypothesis)
    assert tested.interval is not None
    return tested._replace(interval=_within(difference.bounds, tested.interval), method=method)


def _within(bounds: tuple[float, float], interval: tuple[float, float]) -> tuple[float, float]:
    """Cut an interval to what the difference can be. An open end stays open."""
    low, high = interval
    if math.isfinite(low):
        low = max(low, bounds[0])
    if math.isfinite(high):
        high = min(high, bounds[1])
    return low, high
