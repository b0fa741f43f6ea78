"""The ways to draw a resample. Each gives counts of shape (n_units, width)."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skeval._resampling.uniform import tally_picks, uniform_counts
from skeval._typing import Array, Ints

_SMALL_CELL = 10


class Draw(ABC):
    # The most resamples to draw at once. The slow path shares work out in such blocks.
    widest = 64

    @abstractmethod
    def __call__(self, rng: np.random.Generator, start: int, width: int) -> Array:
        """Return the counts of the resamples numbered from ``start``."""


@dataclass(frozen=True)
class Uniform(Draw):
    """As many rows, or whole clusters, as there are."""

    n_units: int

    def __call__(self, rng: np.random.Generator, start: int, width: int) -> Array:
        return uniform_counts(rng, self.n_units, width)


class Cells(Draw):
    """Rows, counted only by the cell of identical rows that each is in.

    A multinomial draw costs as much for one cell as picking about ten rows. So the small cells
    are drawn as one, and that count is then shared out among their rows.
    """

    widest = 2048

    def __init__(self, sizes: Ints) -> None:
        self.n_cells, self.total = len(sizes), int(sizes.sum())
        self.large = np.flatnonzero(sizes > _SMALL_CELL)
        self.cell_of_row = np.repeat(np.arange(len(sizes)), np.where(sizes > _SMALL_CELL, 0, sizes))
        self.shares = np.append(len(self.cell_of_row), sizes[self.large]) / self.total

    def __call__(self, rng: np.random.Generator, start: int, width: int) -> Array:
        drawn = rng.multinomial(self.total, self.shares, size=width)
        if not self.cell_of_row.size:
            return drawn.T[1:]
        n_picks, n_bins = drawn[:, :1], width * self.n_cells
        picks = rng.integers(len(self.cell_of_row), size=(width, n_picks.max()))
        picks = self.cell_of_row.take(picks)
        picks += np.arange(0, n_bins, self.n_cells)[:, None]
        # Every resample gets as many picks as any needs, and its spare ones go to a last bin.
        picks[np.arange(picks.shape[1]) >= n_picks] = n_bins
        counts = np.bincount(picks.ravel(), minlength=n_bins + 1)[:-1].reshape(width, -1)
        counts[:, self.large] = drawn[:, 1:]
        return counts.T


@dataclass(frozen=True, eq=False)
class Strata(Draw):
    """A separate draw within each class."""

    members: Sequence[Ints]
    draws: Sequence[Draw]

    def __call__(self, rng: np.random.Generator, start: int, width: int) -> Array:
        parts = [draw(rng, start, width) for draw in self.draws]
        dtype = np.result_type(*{part.dtype for part in parts})
        counts = np.empty((sum(map(len, self.members)), width), dtype=dtype)
        for members, part in zip(self.members, parts, strict=True):
            counts[members] = part
        return counts


@dataclass(frozen=True)
class Blocks(Draw):
    """Runs of consecutive rows that wrap around the end; the last is cut to make n rows."""

    n_rows: int
    length: int

    def __call__(self, rng: np.random.Generator, start: int, width: int) -> Array:
        n = self.n_rows
        offsets = np.arange(0, n, self.length)
        first = rng.integers(n, size=(len(offsets), width))
        end = first + np.minimum(self.length, n - offsets)[:, None]
        wrapped = end >= n
        # A block adds one from its first row and takes it away after its last.
        changes = tally_picks(first, n)
        changes -= tally_picks(end - n * wrapped, n)
        changes[0] += wrapped.sum(axis=0)
        return np.cumsum(changes, axis=0, out=changes)


@dataclass(frozen=True, eq=False)
class Swaps(Draw):
    """How many of each unit's ``sizes`` rows the two models trade, at random."""

    sizes: Ints

    def __call__(self, rng: np.random.Generator, start: int, width: int) -> Array:
        shape = len(self.sizes), width
        if self.sizes.max() > 1:
            return rng.binomial(self.sizes[:, None], 0.5, size=shape)
        bits = np.frombuffer(rng.bytes(-(-shape[0] * width // 8)), dtype=np.uint8)
        return np.unpackbits(bits, count=shape[0] * width).reshape(shape).astype(np.int16)


@dataclass(frozen=True, eq=False)
class EverySwap(Draw):
    """All patterns of trades among ``units``, in turn."""

    n_units: int
    units: Ints

    def __call__(self, rng: np.random.Generator, start: int, width: int) -> Array:
        counts = np.zeros((self.n_units, width), dtype=np.int16)
        patterns = np.arange(start, start + width)
        counts[self.units] = patterns >> np.arange(len(self.units))[:, None] & 1
        return counts
