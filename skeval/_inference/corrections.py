"""Allow for making many comparisons."""

import math
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy import special
from scipy.stats import false_discovery_control

from skeval._inference.hypothesis import Hypothesis
from skeval._inference.resampled import SamplingDistribution, few_groups_factor
from skeval._inference.small_samples import unseen_sizes, widened_error
from skeval._typing import Floats

Correction: TypeAlias = Literal["holm", "max_t", "fdr_bh"]


def adjust(pvalues: Floats, correction: str | None) -> Floats:
    if correction is None or len(pvalues) < 2:
        return pvalues
    if correction == "fdr_bh":
        return np.asarray(false_discovery_control(pvalues))
    order = np.argsort(pvalues)
    adjusted = np.empty(len(pvalues))
    adjusted[order] = np.maximum.accumulate(pvalues[order] * np.arange(len(pvalues), 0, -1))
    return np.minimum(adjusted, 1)


def normal_scores(statistics: Floats, degrees_of_freedom: Floats, n_tests: int) -> Floats:
    """Convert Student's t statistics to the normal scale, on which the resamples are.

    Few groups also overstate how alike several tests are. In simulations, a quarter fewer degrees
    of freedom makes up for that.
    """
    if np.isinf(degrees_of_freedom).all():
        return statistics
    degrees = np.minimum(degrees_of_freedom, 1e9)
    if n_tests > 1:
        degrees = 0.75 * degrees
    return np.asarray(-special.ndtri(special.stdtr(degrees, -statistics)))


def step_down(
    differences: Sequence[SamplingDistribution], hypothesis: Hypothesis, tolerances: Floats
) -> Floats:
    """Return Romano and Wolf's (2005) adjusted p-values, which have no floor for many pairs."""
    values = np.array([each.value for each in differences])
    n_groups = np.array([each.n_groups or math.inf for each in differences])
    errors = np.array([each.resamples for each in differences])
    errors -= values[:, None]
    errors[np.isnan(errors)] = 0
    # In units of the tolerance, the squares cannot overflow and rounding errors are below 1.
    errors /= tolerances[:, None]
    spreads = np.maximum(np.sqrt(np.einsum("ij,ij->i", errors, errors) / errors.shape[1]), 1)
    errors /= spreads[:, None]
    sides: dict[str, Any] = {"two-sided": np.abs, "greater": np.positive, "less": np.negative}
    oriented = sides[hypothesis.alternative]
    standard_errors = tolerances * spreads * few_groups_factor(n_groups)
    below, above = np.transpose([unseen_sizes(each, hypothesis) for each in differences])
    unseen = np.where(values > hypothesis.null, below, above)
    widened = widened_error(standard_errors, unseen)
    statistics = (oriented(values - hypothesis.null) - unseen) / widened
    statistics = normal_scores(statistics, n_groups - 1, len(values))

    largest = np.full(errors.shape[1], -np.inf)
    adjusted = np.empty(len(values))
    order = np.argsort(statistics)
    for i in order:
        np.maximum(largest, oriented(errors[i]), out=largest)
        adjusted[i] = (1 + np.count_nonzero(largest >= statistics[i] - 1e-9)) / (1 + len(largest))
    adjusted[order[::-1]] = np.maximum.accumulate(adjusted[order[::-1]])
    return adjusted
