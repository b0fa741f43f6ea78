"""The ways to draw a resample. Each gives counts of shape (n_units, width).

Rotated resamples shuffle the units once. One multinomial draw of counts then gives many resamples,
by moving every count along by one place. Each shift is exactly multinomial, and two are nearly
uncorrelated. A Fourier transform gives a sum over rows on all of them at once.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, sparse
from scipy.special import factorial

from skeval._inference.distribution import safe_unit
from skeval._kernels.loops import MAX_NARROW_COUNT, as_rows, sum_by
from skeval._typing import Array, Floats, Ints

_MIN_FOR_TABLE = 2048
_TABLE_SIZE = 2**16
# A Poisson count of mean 1 exceeds this with a chance below 1e-19.
_MOST = 20
_ESCAPE = -1
_CHUNK = 2**15
_LOT = 2**13
# The Poisson counts of a pool fall short of its size by about this many standard deviations.
_MARGIN = 2.0
_LEAST_MEAN = 0.4
_MIN_UNITS = 512
_UNITS_PER_SHIFT = 8
# All the draws are kept at once, which more resamples than this would make too large.
_MAX_RESAMPLES = 1_000_000
# A transform of this length stays in the processor's cache.
_TRANSFORM_LENGTH = 2**16
# No resample lacks all of this many units, so they set the least size that a total can have.
_ALWAYS_PRESENT = 64
# A transform spreads its rounding error over all the resamples. A value more than this many times
# the others would thus blur the resamples that lack it.
_OUTLIER_RATIO = 1000
# A transform costs about as much for each of its elements as adding this many values does.
_COST_OF_TRANSFORM = 10


class Draw(ABC):
    # The most resamples to draw at once. A user's function is shared out in such blocks.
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


class Strata(Draw):
    """Rows, drawn within each stratum. Some are counted only by their cell of identical rows.

    The units are those cells and then the single rows, both in order of stratum. A multinomial
    draw shares each stratum out among its cells and its pool of single rows, and a cheaper one
    each pool among its rows. The strata come in falling order of their pools.
    """

    widest = 2048

    def __init__(self, pools: Ints, cells: Ints, stratum_of_cell: Ints) -> None:
        self.pools, self.stratum_of_cell = pools, stratum_of_cell
        n_cells = np.bincount(stratum_of_cell, minlength=len(pools))
        # A row for each stratum: padding, its pool, its cells. The last place takes what rounding
        # leaves, so it must be a real one.
        self.place_of_cell = np.arange(len(cells)) - np.cumsum(n_cells)[stratum_of_cell]
        self.place_of_pool = -1 - n_cells
        sizes = np.zeros((len(pools), n_cells.max() + 1), dtype=np.int64)
        sizes[stratum_of_cell, self.place_of_cell] = cells
        sizes[np.arange(len(pools)), self.place_of_pool] = pools
        self.totals = sizes.sum(axis=1)
        self.shares = sizes / self.totals[:, None]

    def __call__(self, rng: np.random.Generator, start: int, width: int) -> Array:
        if not self.stratum_of_cell.size:
            return np.vstack(share_out(rng, self.pools, np.repeat(self.pools[:, None], width, 1)))
        drawn = rng.multinomial(self.totals, self.shares, size=(width, len(self.pools)))
        of_cells = drawn[:, self.stratum_of_cell, self.place_of_cell].T
        of_pools = drawn[:, np.arange(len(self.pools)), self.place_of_pool].T
        return np.concatenate([of_cells, *share_out(rng, self.pools, of_pools)], dtype=np.int32)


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


def uniform_counts(rng: np.random.Generator, n: int, width: int) -> Array:
    """Return multinomial counts of shape (n, width); ``width`` is even."""
    if n < _MIN_FOR_TABLE:
        return tally_picks(rng.integers(n, size=(n, width)), n)
    return _by_poisson(rng, np.array([n]), np.full((1, width), n))


def share_out(rng: np.random.Generator, sizes: Ints, totals: Ints) -> list[Array]:
    """Share ``totals``, of shape (n_pools, width), among the units of each pool, the largest first.

    The counts come in parts, to be stacked: each large pool, then lots of small ones.
    """
    pools = np.flatnonzero(sizes)
    lots = np.cumsum(np.minimum(sizes[pools], _LOT)) // _LOT
    lots += np.minimum(pools, np.count_nonzero(sizes >= _LOT))
    in_lots = np.split(pools, np.flatnonzero(np.diff(lots)) + 1) if pools.size else []
    return [_by_poisson(rng, sizes[lot], totals[lot]) for lot in in_lots]


def tally_picks(picks: Array, n: int) -> Array:
    """Count the picks of each column. ``picks`` is overwritten."""
    width = picks.shape[1]
    picks *= width
    picks += np.arange(width)
    return np.bincount(picks.ravel(), minlength=n * width).reshape(n, width)


def _by_poisson(rng: np.random.Generator, sizes: Ints, totals: Ints) -> Array:
    """Draw exact multinomial counts at a quarter of the cost of picking units one by one.

    Independent Poisson counts, given their sum, are multinomial with that many draws. Their
    mean is set somewhat below 1, and the draws that are missing are then picked one by one.
    """
    width, firsts = totals.shape[1], np.cumsum(sizes) - sizes
    # Rounded down to a power of two, so that few tables serve all sizes.
    mean = 1 - _MARGIN / math.sqrt(1 << int(sizes[-1]).bit_length() - 1)
    counts = np.zeros((sizes.sum(), width), dtype=np.int16)
    missing = totals.copy()
    if mean > _LEAST_MEAN:
        _fill_with_poisson(rng, counts, mean)
        missing -= _column_sums(counts) if len(sizes) == 1 else _pool_sums(counts, sizes)
        for pool, column in zip(*np.nonzero(missing < 0), strict=True):
            counts[firsts[pool] : firsts[pool] + sizes[pool], column] = 0
            missing[pool, column] = totals[pool, column]
    picks = rng.random(missing.sum())
    picks *= np.repeat(sizes.astype(np.float64), missing.sum(axis=1))
    # From a place in its pool to a place in the counts.
    places = picks.astype(np.intp) * width
    places += np.repeat((firsts[:, None] * width + np.arange(width)).ravel(), missing.ravel())
    np.add.at(counts.reshape(-1), places, np.int16(1))
    return counts if counts.max() <= MAX_NARROW_COUNT else counts.astype(np.int32)


def _fill_with_poisson(rng: np.random.Generator, counts: Array, mean: float) -> None:
    table, pairs, rest = _pair_table(mean)
    two_at_once = counts.reshape(-1).view(np.int32)
    escapes = []
    for start in range(0, len(two_at_once), _CHUNK):
        chunk = two_at_once[start : start + _CHUNK]
        bits = rng.bit_generator.random_raw(-(-len(chunk) // 4)).view(np.uint16)
        table.take(bits[: len(chunk)], out=chunk, mode="wrap")
        escapes.append(start + np.flatnonzero(chunk == _ESCAPE))
    escaped = np.concatenate(escapes)
    two_at_once[escaped] = pairs[np.searchsorted(rest, rng.random(len(escaped)), side="right")]


def _pool_sums(counts: Array, sizes: Ints) -> Array:
    n, edges = len(counts), np.append(0, np.cumsum(sizes))
    members = sparse.csr_array((np.ones(n, np.int16), np.arange(n), edges), (len(sizes), n))
    # Pools that share a lot are too small for these sums to overflow.
    return np.asarray(members @ counts)


def _column_sums(counts: Array) -> Array:
    # NumPy is slow to sum down a narrow array, so sum runs of rows side by side first.
    n, width = counts.shape
    whole = n - n % 1024
    runs = counts[:whole].reshape(-1, 16, 64 * width).sum(axis=1, dtype=np.int16)
    sums: Array = runs.sum(axis=0).reshape(-1, width).sum(axis=0) + counts[whole:].sum(axis=0)
    return sums


@lru_cache(maxsize=32)
def _pair_table(mean: float) -> tuple[Array, Array, Floats]:
    """Map 16 random bits to a pair of Poisson counts, packed in an int32.

    Each pair gets its probability rounded down to whole entries. The entries left over escape
    to a second draw from the remainders, whose cumulative shares come last, so none is lost.
    """
    values = np.arange(_MOST + 1)
    chance = math.exp(-mean) * mean**values / factorial(values)
    wanted = np.outer(chance, chance).ravel() * _TABLE_SIZE
    entries = wanted.astype(np.intp)
    grid = np.stack(np.meshgrid(values, values), axis=-1).astype(np.int16)
    pairs = grid.reshape(-1).view(np.int32)
    table = np.full(_TABLE_SIZE, _ESCAPE, dtype=np.int32)
    table[: entries.sum()] = np.repeat(pairs, entries)
    rest = np.cumsum(wanted - entries)
    return table, pairs, rest / rest[-1]


class Rotated(Draw):
    """As many rows, or whole groups, as there are. Unit ``i`` has its count at ``place[i]``."""

    def __init__(self, n_units: int, n_resamples: int, seed: int) -> None:
        rng = np.random.Generator(np.random.SFC64(seed))
        self.n_units = n_units
        self.n_resamples = n_resamples
        self.place = rng.permutation(np.arange(n_units, dtype=np.int32))
        # The shifts of one draw make up whole blocks.
        n_blocks = min(n_units // _UNITS_PER_SHIFT // self.widest, -(-n_resamples // self.widest))
        self.n_shifts = n_blocks * self.widest
        n_draws = -(-n_resamples // self.n_shifts)
        counts = uniform_counts(rng, n_units, n_draws + n_draws % 2).T[:n_draws]
        # Each draw is followed by its own start, so that a shift is a window onto it.
        wrapped = np.hstack([counts, counts[:, : self.n_shifts]])
        self.draws = np.ascontiguousarray(wrapped, dtype=np.int16)

    @staticmethod
    def suits(n_units: int, n_resamples: int) -> bool:
        return n_units >= _MIN_UNITS and n_resamples <= _MAX_RESAMPLES

    def __call__(self, rng: np.random.Generator, start: int, width: int) -> Array:
        draw, shift = divmod(start, self.n_shifts)
        windows = sliding_window_view(self.draws[draw], width)[shift : shift + self.n_units]
        return as_rows(windows).copy().view(self.draws.dtype).reshape(self.n_units, width)

    def totals(self, places: Ints, values: Floats) -> Floats:
        """Return, for every resample, the sum of each value times the count at its place."""
        most_direct = max(_ALWAYS_PRESENT, _COST_OF_TRANSFORM * self.draws.size // self.n_resamples)
        if len(places) <= most_direct:
            return self._directly(places, values)
        by_place = sum_by(places, values, self.n_units)
        if np.count_nonzero(by_place) <= most_direct:
            places = np.flatnonzero(by_place)
            return self._directly(places, by_place[places])
        outliers = _outliers(by_place)
        totals = self._directly(outliers, by_place[outliers])
        by_place[outliers] = 0
        return totals + self._by_transform(by_place)

    def _directly(self, places: Ints, values: Floats) -> Floats:
        counts = sliding_window_view(self.draws, self.n_shifts, axis=1)[:, places]
        if (values == 1).all():
            # Whole numbers add up several times as fast.
            totals = counts.sum(axis=1, dtype=np.int32).astype(np.float64)
        else:
            totals = np.einsum("u,dus->ds", values, counts)
        return np.asarray(totals.ravel()[: self.n_resamples])

    def _by_transform(self, by_place: Floats) -> Floats:
        """The totals of all shifts are the correlation of the values with the counts."""
        unit = safe_unit(by_place)
        product = np.zeros_like(self._spectra[0])
        for start, spectrum in zip(self._starts, self._spectra, strict=True):
            stretch = by_place[start : start + self._starts.step] / unit
            product += fft.rfft(stretch, self._length).conj() * spectrum
        changes = fft.irfft(product, self._length)[:, : self.n_shifts]
        totals: Floats = by_place.sum() + unit * changes.ravel()[: self.n_resamples]
        if _are_whole(by_place[:_ALWAYS_PRESENT]) and _are_whole(by_place):
            return np.rint(totals)
        return totals

    @cached_property
    def _length(self) -> int:
        longest = max(_TRANSFORM_LENGTH, 4 * self.n_shifts)
        return int(fft.next_fast_len(min(self.draws.shape[1], longest), real=True))

    @cached_property
    def _starts(self) -> range:
        """Return where each stretch of units starts. With its shifts, it fills one transform."""
        return range(0, self.n_units, self._length - self.n_shifts)

    @cached_property
    def _spectra(self) -> list[Array]:
        """Return the transforms of the counts less 1, which round less than those of the counts."""
        stretches = (self.draws[:, start : start + self._length] for start in self._starts)
        return [fft.rfft(stretch - 1.0, self._length) for stretch in stretches]


def _outliers(values: Floats) -> Ints:
    """Return where the few values are that dwarf all the others."""
    sizes = np.abs(values)
    if np.count_nonzero(sizes >= sizes.max() / _OUTLIER_RATIO) > _ALWAYS_PRESENT:
        return np.empty(0, dtype=np.intp)
    usual = np.partition(sizes, -_ALWAYS_PRESENT - 1)[-_ALWAYS_PRESENT - 1]
    return np.flatnonzero(sizes / _OUTLIER_RATIO > usual)


def _are_whole(values: Floats) -> bool:
    return bool((values == np.rint(values)).all())
