"""Find the candidates that cannot be told from the best, allowing for how many were tried."""

import math

import numpy as np

from skeval._inference.corrections import step_down
from skeval._inference.hypothesis import Hypothesis, tolerance_between
from skeval._inference.resampled import Resampled, narrow
from skeval._typing import Bools, Ints


def could_be_best(scores: Resampled, confidence_level: float) -> Bools | None:
    """Test each candidate's largest standardised deficit against its bootstrap distribution.

    An undefined resample counts as extreme, and the result is None if that leaves too few to
    rule any candidate out.
    """
    observed, resampled = scores.observed, scores.values
    tied = np.ones(len(observed), dtype=bool)
    behind = np.flatnonzero(observed.max() - observed > tolerance_between(observed.max(), observed))
    defined = np.flatnonzero(np.isfinite(resampled).all(axis=0))
    alpha = narrow(Hypothesis(confidence_level=confidence_level).alpha, scores.n_groups)
    rank = math.ceil((resampled.shape[1] + 1) * (1 - alpha) - 1e-9)
    if len(defined) < max(rank, 2):
        return None if behind.size else tied
    errors = resampled[:, defined] - observed[:, None]
    for i in behind:
        # In units of each pair's tolerance, so that a diverged score neither overflows nor
        # swamps the others.
        unit = tolerance_between(observed[i], observed)
        noise, deficits = (errors - errors[i]) / unit[:, None], (observed - observed[i]) / unit
        spread = np.maximum(noise.std(axis=1, ddof=1), 1)
        # A candidate with the same responses is no rival; one that is always ahead is.
        rivals = (spread > 1) | (deficits > 1)
        largest = (noise[rivals] / spread[rivals, None]).max(axis=0)
        tied[i] = (deficits / spread)[rivals].max() <= np.sort(largest)[rank - 1] + 1e-9
    return tied


def rank_intervals(scores: Resampled, confidence_level: float) -> Ints:
    """Bound each rank by how many models are significantly better, and how many worse."""
    observed, errors = scores.observed, scores.values - scores.observed[:, None]
    hypothesis, bounds = Hypothesis(confidence_level=confidence_level), []
    for own, own_errors in zip(observed, errors, strict=True):
        leads, differences = observed - own, errors - own_errors
        # An undefined resample counts against any finding.
        undefined = np.isnan(differences).mean(axis=1)
        n_groups, tolerance = scores.n_groups or math.inf, tolerance_between(own, observed)
        pvalues = step_down(leads, differences, "two-sided", n_groups, tolerance)
        is_clear = (pvalues + undefined <= hypothesis.alpha) & (np.abs(leads) > tolerance)
        bounds.append(
            [1 + (is_clear & (leads > 0)).sum(), len(leads) - (is_clear & (leads < 0)).sum()]
        )
    return np.array(bounds)
