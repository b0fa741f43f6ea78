"""The two things that widen an interval in a small sample: few units, and an unseen one."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from skeval._typing import Floats, Ints

# With this added variance, a normal bound on a loss that n rows do not show is 3 / n, as the
# bootstrap's is.
_UNSEEN_VARIANCE = 1.5
# Multiples of these irrational numbers fill the unit square evenly, and each pair is unrelated to
# the other.
_IRRATIONAL_STEPS = ((0.7548776662466927, 0.5698402909980532), (2**0.5 - 1, 3**0.5 - 1))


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


class UnseenUnit(NamedTuple):
    """How far that unit could move a value."""

    below: float = 0.0
    above: float = 0.0
    # The least that it is on the side of a margin.
    against_margin: float = 0.0
    # Why it is allowed for, as a clause.
    reason: str = ""

    @classmethod
    def either_way(cls, size: float, reason: str) -> "UnseenUnit":
        return cls(size, size, reason=reason)

    @property
    def sizes(self) -> tuple[float, float, float]:
        return float(self.below), float(self.above), float(self.against_margin)

    def mirrored(self) -> "UnseenUnit":
        """Return the unseen unit of minus the value."""
        return self._replace(below=self.above, above=self.below)

    def joined(self, other: "UnseenUnit") -> "UnseenUnit":
        larger = max(self, other, key=lambda each: max(each.below, each.above))
        below, above, against_margin = map(max, self.sizes, other.sizes)
        return UnseenUnit(below, above, against_margin, larger.reason)

    def described(self, unit: str, below: float, above: float) -> str:
        """Give the sizes that a test used, which exceed its own if it was against a margin."""
        sizes = {"move": below} if below == above else {"lower": below, "raise": above}
        effects = [f"{verb} the result by {size:.3g}" for verb, size in sizes.items() if size]
        effect = " or ".join(effects)
        reason = self.reason or "the test set may lack a rare outcome"
        if (below, above) != (self.below, self.above):
            reason = "the test is against a margin"
        return f"Widened for one unseen {unit} that could {effect}, as {reason}."


NO_UNSEEN_UNIT = UnseenUnit()


def drawn_toward(resamples: Floats, size: float, room: float) -> Floats:
    """Add a unit of random weight to each resample, which lowers it toward ``-room``."""
    if not size or not room > 0:
        return resamples
    pull = size * exponential_weights(len(resamples), 0)[0]
    return np.asarray(np.minimum((resamples - pull) / (1 + pull / room), resamples))


def widened_error(standard_error: Any, unseen_size: Any) -> Any:
    """Without resamples, an unseen unit moves a bound by its size and widens the error to this."""
    return np.hypot(standard_error, math.sqrt(_UNSEEN_VARIANCE) * unseen_size)


@lru_cache(maxsize=4)
def exponential_weights(n_resamples: int, stream: int) -> Floats:
    """Return two standard exponential weights for each resample.

    The resamples are independent, so an evenly spread sequence serves as well as a random one.
    It needs no seed, so a stored result can be tested against another margin later.
    """
    multiples = np.outer(_IRRATIONAL_STEPS[stream], np.arange(1, n_resamples + 1))
    return np.asarray(-np.log1p(-((0.5 + multiples) % 1)))
