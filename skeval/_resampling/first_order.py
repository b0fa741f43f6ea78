"""Resample a smooth metric, such as AUC on many rows, at the price of a mean.

To first order, a resample's value is the score plus the sum of each row's influence times its
count less one. A few resamples in full show whether the remainder is small enough to ignore.
"""

import numpy as np
from scipy.spatial.distance import pdist

from skeval._typing import Floats

N_CHECKED = 64
# The most that the remainder may vary, in standard errors. A bound moves by no more than that.
_LARGEST_REMAINDER = 0.05


def mean_remainders(first_order: Floats, exact: Floats) -> Floats | None:
    """Return what to add to each model's first-order values, or None if the check fails.

    Both have a row for each model, and ``exact`` has the first few resamples. The check covers
    each score and the difference of every two.
    """
    remainders = exact - first_order[:, : exact.shape[1]]
    if not np.isfinite(remainders).all() or not (first_order.std(axis=1) > 0).all():
        return None
    if (_spreads(remainders) > _LARGEST_REMAINDER * _spreads(first_order)).any():
        return None
    return np.asarray(remainders.mean(axis=1))


def _spreads(values: Floats) -> Floats:
    """Return the standard deviation of each row, and of each difference of two rows."""
    centred = values - values.mean(axis=1, keepdims=True)
    with_zeros = np.vstack([centred, np.zeros(values.shape[1])])
    return np.asarray(pdist(with_zeros) / np.sqrt(values.shape[1] - 1))
