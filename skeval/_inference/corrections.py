"""Allow for making many comparisons."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy import special
from scipy.stats import false_discovery_control

from skeval._inference.distribution import TestResult
from skeval._inference.significance import METHODS
from skeval._inference.widening import few_groups_factor, widened_error
from skeval._typing import Floats

Correction: TypeAlias = Literal["holm", "max_t", "fdr_bh"]
_ORIENTED: dict[str, Any] = {"two-sided": np.abs, "greater": np.positive, "less": np.negative}


def adjust(pvalues: Floats, correction: str | None) -> Floats:
    if correction is None or len(pvalues) < 2:
        return pvalues
    if correction == "fdr_bh":
        return np.asarray(false_discovery_control(pvalues))
    order = np.argsort(pvalues)
    adjusted = np.empty(len(pvalues))
    adjusted[order] = np.maximum.accumulate(pvalues[order] * np.arange(len(pvalues), 0, -1))
    return np.minimum(adjusted, 1)


def correct(family: Sequence[TestResult], correction: str | None) -> tuple[str | None, Floats]:
    """Return the correction that was used, and the adjusted p-values."""
    pvalues = np.array([each.pvalue for each in family])
    if len(family) < 2:
        return correction, pvalues
    if correction == "holm" and _is_beyond_holm(family):
        correction = "max_t"
    if correction != "max_t":
        return correction, adjust(pvalues, correction)
    # A pair's own p-value also allows for skew and for undefined resamples.
    return correction, np.maximum(_max_t(family), pvalues)


def _is_beyond_holm(family: Sequence[TestResult]) -> bool:
    """Whether Holm's correction would lift even the smallest p above alpha, where max-t may not."""
    distributions = [each.distribution for each in family]
    if not all(METHODS[each.method].is_bootstrap for each in distributions):
        return False
    if len({np.shape(each.resamples) for each in distributions}) > 1:  # type: ignore[arg-type]
        return False
    hypothesis = family[0].hypothesis
    smallest = max(each.smallest_pvalue(hypothesis.alternative) for each in distributions)
    return not hypothesis.rejects(smallest * len(family))


def _max_t(family: Sequence[TestResult]) -> Floats:
    statistics, draws = [], []
    for difference, hypothesis, *_ in family:
        oriented = _ORIENTED[hypothesis.alternative]
        # In units of the tolerance, the squares cannot overflow and rounding errors are below 1.
        unit = max(hypothesis.tolerance, 1e-112)
        errors = np.nan_to_num(difference.value - np.asarray(difference.resamples)) / unit
        spread = max(math.sqrt(np.square(errors).mean()), 1)
        below, above = difference.unseen_sizes(hypothesis)
        lead = difference.value - hypothesis.null
        unseen_size = below if lead > 0 else above
        # The draws have the statistic's own divisor, or a slice with one disagreement would give
        # far larger draws than its statistic can ever be.
        draws.append(oriented(errors / widened_error(spread, unseen_size / unit)))
        n_groups = difference.n_groups or math.inf
        statistic = standardised(
            lead=oriented(lead),
            error=unit * spread * few_groups_factor(n_groups),
            unseen_size=unseen_size,
            degrees=n_groups - 1,
            n_tests=len(family),
        )
        statistics.append(statistic)
    return step_down(np.array(statistics), draws.__getitem__)


def standardised(lead: Any, error: Any, unseen_size: Any, degrees: Any, n_tests: int) -> Any:
    """Return a lead in standard errors, on the normal scale of the resamples.

    Few groups also overstate how alike several tests are. In simulations, a quarter fewer degrees
    of freedom makes up for that.
    """
    statistic = (lead - unseen_size) / widened_error(error, unseen_size)
    if np.isinf(degrees).all():
        return statistic
    degrees = np.minimum(degrees, 1e9)
    if n_tests > 1:
        degrees = 0.75 * degrees
    return -special.ndtri(special.stdtr(degrees, -statistic))


def step_down(statistics: Floats, draws: Callable[[int], Floats]) -> Floats:
    """Return Romano and Wolf's (2005) adjusted p-values, which have no floor for many tests.

    ``draws`` gives what chance alone makes of one statistic on each resample. An undefined draw
    counts as reaching the statistic.
    """
    order = np.argsort(statistics)
    largest = draws(order[0]).copy()
    adjusted = np.ones(len(statistics))
    for test in order.tolist():
        np.maximum(largest, draws(test), out=largest)
        if statistics[test] > 0:
            # A draw that equals the statistic but for rounding must count as reaching it.
            n_below = np.count_nonzero(largest < statistics[test] - 1e-9)
            adjusted[test] = 1 - n_below / (1 + len(largest))
    adjusted[order[::-1]] = np.maximum.accumulate(adjusted[order[::-1]])
    return adjusted
