"""What the bootstrap cannot see in a small sample: outcomes that happen not to be in it."""

import math
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import optimize

from skeval._typing import Floats, Ints


class Proportion(NamedTuple):
    """A score that is a share of rows, or a mean of such shares."""

    # As many equal, independent rows as would make a share that precise.
    size: Any
    # What a wrong row adds to the denominator: a half for F1, where a right row adds 1.
    miss: float = 1.0
    # The score when every row is wrong; it is 1 higher when every row is right.
    worst: float = 0.0


class Concordance(NamedTuple):
    """A score that is the share of (positive, negative) pairs in the right order: an AUC."""

    positives: float
    negatives: float


Basis: TypeAlias = Proportion | Concordance


def kish(weights: Any) -> float:
    """Return how many equal weights would give a mean as precise as these do."""
    shares = weights / weights.sum()
    return round(float(1 / np.square(shares).sum()), 6)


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


@lru_cache(maxsize=2)
def _pseudo_weights(n_resamples: int) -> Floats:
    """Return two standard exponential weights for each resample.

    The resamples are independent, so an evenly spread sequence serves as well as a random one.
    It needs no seed, so a stored result can be tested against another margin later.
    """
    steps = np.array([[0.7548776662466927], [0.5698402909980532]])
    return np.asarray(-np.log1p(-((0.5 + steps * np.arange(1, n_resamples + 1)) % 1)))


def with_pseudo_rows(values: Floats, proportion: Proportion) -> Floats:
    """Add a right and a wrong row of random weights to each resample of a proportion."""
    right, wrong = _pseudo_weights(len(values))
    size, miss, worst = proportion
    shares = ((values - worst) * size + right) / (size + right + miss * wrong)
    return np.asarray(worst + shares)


def with_adverse_row(differences: Floats, share: float) -> tuple[Floats, Floats]:
    """Add a row that only B gets right to each resample, and then one that only A does.

    A row is this ``share`` of the test set. The first result gives lower bounds.
    """
    if not share:
        return differences, differences
    weight = share * _pseudo_weights(len(differences))[0]
    return (differences - weight) / (1 + weight), (differences + weight) / (1 + weight)


def auc_variance(auc: float, pairs: Concordance) -> float:
    """Return Newcombe's (2006) variance of an estimate whose true value is ``auc``."""
    others = max((pairs.positives + pairs.negatives) / 2 - 1, 0)
    shape = (1 - auc) / (2 - auc) + auc / (1 + auc)
    return auc * (1 - auc) * (1 + others * shape) / (pairs.positives * pairs.negatives)


def auc_interval(auc: float, pairs: Concordance, z: float) -> tuple[float, float]:
    """Return the true values from which ``auc`` is within ``z`` standard errors."""

    def excess(true: float) -> float:
        return (auc - true) ** 2 - z * z * auc_variance(true, pairs)

    inner = min(max(auc, 1e-12), 1 - 1e-12)
    low, high = (optimize.brentq(excess, inner, end) if excess(end) > 0 else end for end in (0, 1))
    return low, high
