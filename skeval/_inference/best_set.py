"""Find the candidates that cannot be told from the best, allowing for how many were tried."""

import math

import numpy as np

from skeval._inference.question import Question
from skeval._typing import Bools, Floats


def could_be_best(observed: Floats, resampled: Floats, confidence_level: float) -> Bools:
    """Test each candidate's largest standardised deficit against its bootstrap distribution.

    ``resampled`` has a row for each candidate. An undefined resample counts as extreme.
    """
    tolerance = Question(scale=float(np.abs(observed).max())).tolerance
    defined = np.isfinite(resampled.sum(axis=0))
    rank = math.ceil((len(defined) + 1) * confidence_level - 1e-9)
    tied = np.ones(len(observed), dtype=bool)
    if rank > defined.sum() or defined.sum() < 2:
        return tied
    errors = resampled[:, defined] - observed[:, None]
    for i in np.flatnonzero(observed < observed.max() - tolerance):
        noise = errors - errors[i]
        # A candidate with the same responses is no rival; one that is always ahead is.
        spread = np.maximum(noise.std(axis=1, ddof=1), tolerance)
        rivals = (spread > tolerance) | (observed > observed[i] + tolerance)
        largest = (noise[rivals] / spread[rivals, None]).max(axis=0)
        deficit = ((observed - observed[i])[rivals] / spread[rivals]).max()
        tied[i] = deficit <= np.sort(largest)[rank - 1] + 1e-9
    return tied
