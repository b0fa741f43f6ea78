"""A prepared metric: a function of how often each row is counted.

Counts are laid out with one row for each unit and one column for each resample. A sparse
product then reads a unit's counts for a whole batch from one place in memory.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeAlias

from skeval._typing import Array, Bools, Floats, Ints
from skeval._warnings import Notes

# Counts of shape (n_units, batch) in; values of shape (batch,) or (n_values, batch) out.
Statistic: TypeAlias = Callable[[Array], Floats]

# With fewer independent groups or queries than this, resampling is rough.
MIN_GROUPS = 30


@dataclass(frozen=True, eq=False)
class Units:
    """What a resample counts. Without ``of_row``, each row is its own unit."""

    count: int
    of_row: Ints | None = None


class Kernel(ABC):
    """A metric with its inputs validated, encoded and sorted."""

    why_undefined = "these rows cannot give it a value"
    why_too_small: str | None = None
    is_slow = False
    # Whether a row's part in a permutation can differ between models that agree on that row.
    is_relative = False
    # Whether the metric means the same on a smaller sample.
    is_size_free = True

    @abstractmethod
    def score(self, notes: Notes) -> Floats:
        """Return the value with every row counted once."""

    @abstractmethod
    def bind(self, units: Units) -> Statistic:
        """Return the value as a function of the units' counts."""

    @abstractmethod
    def pooled(self, other: Self) -> "Kernel":
        """Return the metric over this model's rows followed by the same rows of another's."""

    def too_small(self) -> str | None:
        """Say why resampling these rows cannot be trusted, if so."""
        return self.why_too_small

    def reads(self) -> Bools | bool:
        """Mark the rows on which the model's output can matter."""
        return True

    def doubt(self, units: Units) -> str | None:
        """Say why the metric cannot be resampled at any size, if there is a sign of that."""
        return None
