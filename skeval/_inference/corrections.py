"""Allow for making many comparisons."""

from typing import Any, Literal, TypeAlias

import numpy as np
from scipy import special
from scipy.stats import false_discovery_control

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


def step_down(
    excess: Floats, errors: Floats, alternative: str, n_groups: Any, tolerance: Any
) -> Floats:
    """Return Romano and Wolf's (2005) adjusted p-values, which have no floor for many pairs.

    ``excess`` is each difference less its null value, and ``errors`` its centred resamples, which
    are overwritten. ``n_groups`` is infinite for independent rows.
    """
    errors[np.isnan(errors)] = 0
    errors /= np.reshape(tolerance, (-1, 1))
    spread = np.maximum(np.sqrt(np.einsum("ij,ij->i", errors, errors) / errors.shape[1]), 1)
    errors /= spread[:, None]
    turn: Any = {"two-sided": np.abs, "greater": np.positive, "less": np.negative}[alternative]
    statistics = turn(excess / tolerance / spread)
    if np.isfinite(n_groups).any():
        # Student's t, put on the normal scale of the resamples. Few groups also overstate how alike
        # the pairs are; a quarter fewer degrees of freedom makes up for that in simulations.
        df = np.minimum(n_groups, 1e9) - 1
        statistics = -special.ndtri(special.stdtr(0.75 * df, -statistics * np.sqrt(df / (df + 1))))
    largest, adjusted = np.full(errors.shape[1], -np.inf), np.empty(len(excess))
    order = np.argsort(statistics)
    for i in order:
        np.maximum(largest, turn(errors[i]), out=largest)
        adjusted[i] = (1 + np.count_nonzero(largest >= statistics[i] - 1e-9)) / (1 + len(largest))
    adjusted[order[::-1]] = np.maximum.accumulate(adjusted[order[::-1]])
    return adjusted
