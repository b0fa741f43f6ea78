"""Allow for making many comparisons."""

from typing import Literal, TypeAlias

import numpy as np
from scipy.stats import false_discovery_control

from skeval._typing import Floats

Correction: TypeAlias = Literal["holm", "fdr_bh"]


def adjust(pvalues: Floats, correction: str | None) -> Floats:
    if correction is None or len(pvalues) < 2:
        return pvalues
    if correction == "fdr_bh":
        return np.asarray(false_discovery_control(pvalues))
    order = np.argsort(pvalues)
    adjusted = np.empty(len(pvalues))
    adjusted[order] = np.maximum.accumulate(pvalues[order] * np.arange(len(pvalues), 0, -1))
    return np.minimum(adjusted, 1)
