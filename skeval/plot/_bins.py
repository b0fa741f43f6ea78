"""Choose histogram bins that do not beat against the steps of a discrete distribution."""

import math

import numpy as np

from skeval._typing import Floats

_MOST_BINS = 40
_FINE_BINS = 8192
_PADDING = 16


def bin_edges(values: Floats) -> Floats:
    """Return equal bins for values that are not all the same."""
    low, high = float(values.min()), float(values.max())
    width = (high - low) / min(_MOST_BINS, math.ceil(2 * len(values) ** (1 / 3)))
    step = _step(values)
    if step is None:
        return np.linspace(low, high, round((high - low) / width) + 1)
    # Every bin gets the same number of steps, and its edges fall halfway between two.
    width = step * max(1, round(width / step))
    phase = np.angle(np.exp(2j * np.pi * (values - low) / step).mean()) / (2 * np.pi)
    start = low + step * (float(phase) - 0.5)
    return start + width * np.arange(math.floor((high - start) / width) + 2, dtype=float)


def _step(values: Floats) -> float | None:
    """Return the spacing that the values cluster at, if there is one.

    Accuracy moves in exact steps of 1/n, but F1 only nearly does, so the gaps between values do
    not reveal it. A peak of the characteristic function does.
    """
    counts, _ = np.histogram(values - values.min(), _FINE_BINS)
    size = _FINE_BINS * _PADDING
    strength = np.abs(np.fft.rfft(counts, size))[: size // 4] / len(values)
    inner = strength[1:-1]
    peaks = 1 + np.flatnonzero((inner > strength[:-2]) & (inner >= strength[2:]))
    if not peaks.size or strength[peaks].max() < max(0.15, 4 / math.sqrt(len(values))):
        return None
    # The later peaks of the same height are harmonics.
    first = peaks[np.argmax(strength[peaks] > 0.95 * strength[peaks].max())]
    return float(np.ptp(values) * _PADDING / first)
