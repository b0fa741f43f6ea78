"""How many equal, independent units some unequal ones are worth."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from skeval._typing import Floats, Ints


def kish(weights: Any) -> float:
    """Return how many equal weights would give a mean as precise as these do."""
    shares = weights / weights.sum()
    return round(float(1 / np.square(shares).sum()), 6)


def size_of_mean(sizes: Sequence[float]) -> float:
    """Return how many rows in one sample are as precise as the mean of samples of these sizes."""
    counted = np.array([size for size in sizes if size > 0])
    if not counted.size:
        return 0.0
    return float(len(counted) ** 2 / (1 / counted).sum())


def degrees_of_freedom(influence: Floats, sizes: Ints | None = None) -> float:
    """Return how well a variance is known: about twice the number of units that make it up.

    ``influence`` is centred, and each value stands for ``sizes`` units.
    """
    largest = max(influence.max(), -influence.min())
    if not largest > 0:
        return 2.0 if largest == 0 else math.nan
    squares = influence / largest
    squares *= squares
    counted = squares if sizes is None else squares * sizes
    n_units = len(influence) if sizes is None else int(sizes.sum())
    excess = np.einsum("i,i->", counted, squares) / counted.sum() ** 2 - 1 / n_units
    return min(n_units - 1, 2 / max(float(excess), 1e-300))


def few_groups_factor(n_groups: Any) -> Any:
    """Return Bessel's correction, by which a standard error over few groups is too small."""
    if n_groups is None:
        return 1.0
    return 1 / np.sqrt(1 - 1 / n_groups)


# With few groups the bootstrap's spread is too small, and is itself noisy. The next two functions
# allow for both by converting between normal and Student's tails. They are each other's inverse.
def widen(tail: float, n_groups: float | None) -> float:
    if n_groups is None:
        return tail
    return float(special.stdtr(n_groups - 1, special.ndtri(tail) * math.sqrt(1 - 1 / n_groups)))


def narrow(share: float, n_groups: float | None) -> float:
    if n_groups is None:
        return share
    return float(special.ndtr(special.stdtrit(n_groups - 1, share) / math.sqrt(1 - 1 / n_groups)))
