"""How alike neighbouring rows are."""

import math

import numpy as np
from scipy import fft

from skeval._typing import Floats, Ints


def optimal_block_length(series: Floats) -> float:
    """Return Politis and White's (2004) length for circular blocks, with Patton's correction."""
    n_rows, centred = len(series), series - series.mean()
    if n_rows < 8 or not centred.any():
        return 1.0
    run = max(5, int(math.log10(n_rows)))
    most = min(math.ceil(math.sqrt(n_rows)) + run, n_rows - 1)
    size = fft.next_fast_len(n_rows + most, real=True)
    spectrum = np.abs(fft.rfft(centred / np.abs(centred).max(), size)) ** 2
    covariances = fft.irfft(spectrum, size)[: most + 1]
    # The window is twice the first lag from which a run of correlations is insignificant.
    is_small = np.abs(covariances / covariances[0]) < 2 * math.sqrt(math.log10(n_rows) / n_rows)
    quiet = np.flatnonzero(np.convolve(is_small[:-1], np.ones(run), "valid") == run)
    window = min(2 * quiet[0], most) if quiet.size else most
    lags = np.arange(1, window + 1)
    tapered = 2 * np.minimum(1, 2 - 2 * lags / window) * covariances[lags]
    long_run = max(abs(covariances[0] + tapered.sum()), 1e-12)
    length = (1.5 * n_rows * ((lags * tapered).sum() / long_run) ** 2) ** (1 / 3)
    return float(min(length, math.ceil(min(3 * math.sqrt(n_rows), n_rows / 3))))


def serial_dependence(
    series: Floats, classes: Ints | None, groups: Ints | None
) -> tuple[float, float]:
    """Return a z-score for neighbours being alike, and the factor that it puts on the variance.

    Values are centred within each class, so that rows which are sorted by class do not count. Nor
    do two rows of one group, which are allowed for already.
    """
    largest = np.abs(series).max()
    if not largest:
        return 0.0, 1.0
    values = series / largest
    values -= values.mean()
    variance = np.einsum("i,i->", values, values)
    if classes is not None:
        values -= (np.bincount(classes, values) / np.maximum(np.bincount(classes), 1))[classes]
    units = np.arange(len(values)) if groups is None else groups
    width = math.ceil(len(values) ** (1 / 3)) + 1
    earlier = np.zeros(len(values))
    for lag in range(1, width):
        # The weights are Bartlett's.
        earlier[lag:] += (1 - lag / width) * values[:-lag] * (units[lag:] != units[:-lag])
    products = np.bincount(units, values * earlier)
    total, spread = products.sum(), math.sqrt(np.einsum("i,i->", products, products))
    if spread <= 1e-9 * variance:
        return 0.0, 1.0
    return float(total / spread), float(1 + 2 * total / variance)


def two_way_widening(series: Floats, groups: Ints, blocks: Ints) -> float:
    """Return by how much blocks of time widen a standard error that allows for groups.

    This is the two-way clustering of Cameron, Gelbach and Miller (2011).
    """
    values = series - series.mean()
    values /= np.abs(values).max() or 1.0
    both = np.unique(groups * (blocks.max() + 1) + blocks, return_inverse=True)[1]
    of_groups, of_blocks, of_both = (
        np.square(np.bincount(units, values)).sum() for units in (groups, blocks, both)
    )
    return math.sqrt(1 + max(of_blocks - of_both, 0) / of_groups) if of_groups else 1.0


def block_variance_ratio(series: Floats, length: int) -> float:
    """Return how many times larger the variance of a mean is over circular blocks than rows."""
    centred = series - series.mean()
    if not centred.any():
        return 1.0
    centred /= np.abs(centred).max()
    totals = np.cumsum(np.concatenate([[0], centred, centred[: length - 1]]))
    block_sums = totals[length:] - totals[:-length]
    return float(np.square(block_sums).sum() / (length * np.square(centred).sum()))
