"""Resamples that are cyclic shifts of a few draws, and their sums by a Fourier transform.

The units are shuffled once. One multinomial draw of counts then gives many resamples, by moving
every count along by one place. Each shift is exactly multinomial, and two are nearly uncorrelated.
"""

from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from skeval._inference.distribution import safe_unit
from skeval._kernels.loops import as_rows, sum_by
from skeval._resampling.draws import Draw, uniform_counts
from skeval._typing import Array, Floats, Ints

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
        self.draws = np.ascontiguousarray(np.hstack([counts, counts[:, : self.n_shifts]]))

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
        totals: Floats = np.einsum("u,dus->ds", values, counts)
        return totals.ravel()[: self.n_resamples]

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
