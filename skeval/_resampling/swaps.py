"""The resamples of the permutation test, in which two models trade outputs."""

from functools import partial

import numpy as np

from skeval._kernels.base import Kernel, Statistic, Units
from skeval._resampling import draws
from skeval._resampling.cells import ROWS_PER_CELL
from skeval._resampling.design import SamplingDesign
from skeval._resampling.engine import Job
from skeval._typing import Array, Bools, Floats, Ints


def swap_job(
    design: SamplingDesign, a: Kernel, b: Kernel, differs: Bools, n_resamples: int, seed: int
) -> tuple[Job, int | None]:
    """Return the job of A's value minus B's, and the number of swap patterns if it tries all.

    ``differs`` marks the rows where the models' outputs differ; trading others changes nothing.
    """
    size = design.n_rows
    of_row = np.arange(size) if design.groups is None else design.groups.codes
    active = np.unique(of_row if a.is_relative else of_row[differs])
    is_exact = len(active) < int(n_resamples).bit_length()
    sizes: Ints = np.ones(design.units.count, dtype=np.int16)
    cells = None if is_exact else design.pooling([a, b]).cells
    if cells and len(cells.sizes) <= max(size // ROWS_PER_CELL, ROWS_PER_CELL):
        a, b = a.take(cells.first_rows), b.take(cells.first_rows)
        sizes = cells.sizes
        size = len(sizes)
        of_row = np.arange(size)
    # The metric is prepared on A's rows followed by B's, and a trade moves a count across.
    both = Units(2 * len(sizes), np.concatenate([of_row, of_row + len(sizes)]))
    statistic = partial(_difference, a.pooled(b).bind(both), sizes)
    if is_exact:
        job = Job(draws.EverySwap(len(sizes), active), statistic, size, seed, a.is_slow)
        return job, 2 ** len(active)
    return Job(draws.Swaps(sizes), statistic, size, seed, a.is_slow), None


def _difference(statistic: Statistic, sizes: Ints, traded: Array) -> Floats:
    kept = sizes[:, None] - traded
    with np.errstate(invalid="ignore"):
        difference = statistic(np.vstack([kept, traded])) - statistic(np.vstack([traded, kept]))
    return np.atleast_2d(difference)
