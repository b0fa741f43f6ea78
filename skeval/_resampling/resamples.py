"""Evaluate many kernels on the same resamples or swaps, each in the fastest way that it allows.

To first order, a resample's value is the score plus the sum of each row's influence times its
count less one. A few resamples in full show whether the remainder is small enough to ignore.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy.spatial.distance import pdist

from skeval._kernels.base import FewSums, Kernel, Statistic, Units
from skeval._kernels.loops import divide
from skeval._kernels.sums import Sum
from skeval._resampling import draws, engine
from skeval._resampling.design import ROWS_PER_CELL, SamplingDesign
from skeval._resampling.draws import Draw, Rotated
from skeval._resampling.engine import Job
from skeval._resampling.workers import progress
from skeval._typing import Array, Bools, Floats, Ints

# A slice with more units than this is in every resample.
_ALWAYS_DRAWN = 200
N_CHECKED = 64
# The most that the remainder may vary, in standard errors. A bound moves by no more than that.
_LARGEST_REMAINDER = 0.05


@dataclass(frozen=True, eq=False)
class Request:
    kernel: Kernel
    n_values: int
    # The rows that the kernel was prepared on, unless they are all the rows.
    rows: Ints | None = None
    # The requests of one family are compared with each other. None asks for resamples in full.
    family: Hashable = None


@dataclass(frozen=True)
class Resampler:
    n_resamples: int
    n_jobs: int | None
    verbose: int
    # The kernels whose resamples have been taken to first order.
    approximated: set[Kernel] = field(default_factory=set)

    def run(self, design: SamplingDesign, requests: Sequence[Request], seed: int) -> list[Floats]:
        """Return each request's values, of shape (n_values, n_resamples). NaN is undefined."""
        draw, units, stand_ins = design.layout(self.n_resamples, seed)
        if stand_ins is not None:
            requests = [replace(each, kernel=each.kernel.take(stand_ins)) for each in requests]
        found: dict[Request, Floats] = {}
        if isinstance(draw, Rotated):
            found = self._all_at_once(_Shifts(draw, units), design.n_rows, requests)
        others = [each for each in requests if each not in found]
        size = design.n_rows if stand_ins is None else len(stand_ins)
        found |= zip(others, self._in_batches(draw, units, size, others, seed), strict=True)
        for values in found.values():
            values[np.isinf(values)] = np.nan
        return [found[each] for each in requests]

    def _all_at_once(
        self, shifts: "_Shifts", size: int, requests: Sequence[Request]
    ) -> dict[Request, Floats]:
        """Return the values of the formulas of a few sums, and of all that is nearly linear."""
        steps = {}
        smooth = []
        for each in requests:
            if sums := each.kernel.few_sums():
                steps[each] = partial(shifts.values, sums, each.rows)
            elif each.family is not None and self.n_resamples > N_CHECKED:
                steps[each] = partial(shifts.to_first_order, each)
                smooth.append(each)
        if not steps:
            return {}
        with progress(self.verbose, "Resampling", self.n_resamples) as advance:
            values = engine.run_each(list(steps.values()), self.n_resamples, self.n_jobs, advance)
        found = dict(zip(steps, values, strict=True))
        if smooth:
            statistic = partial(_stacked, [_bind(each, shifts.units) for each in smooth])
            exact = engine.Job(shifts.draw, statistic, size, 0).evaluate(0, N_CHECKED)
            self._check(found, dict(zip(smooth, exact, strict=True)))
        return found

    def _check(self, found: dict[Request, Floats], exact: Mapping[Request, Floats]) -> None:
        """Correct the first-order values of each family that passes, and drop the others."""
        families: dict[Hashable, list[Request]] = {each.family: [] for each in exact}
        for each in found:
            families.get(each.family, []).append(each)
        for members in families.values():
            linear = np.vstack([found[each] for each in members])
            in_full = [exact.get(each, found[each][0, :N_CHECKED]) for each in members]
            remainders = mean_remainders(linear, np.array(in_full))
            for place, each in enumerate(members):
                if each in exact and remainders is None:
                    del found[each]
                elif each in exact and remainders is not None:
                    found[each] += remainders[place]
                    self.approximated.add(each.kernel)

    def _in_batches(
        self, draw: Draw, units: Units, size: int, requests: Sequence[Request], seed: int
    ) -> list[Floats]:
        if not requests:
            return []
        statistic = partial(_stacked, [_bind(each, units) for each in requests])
        is_slow = any(each.kernel.is_slow for each in requests)
        job = engine.Job(draw, statistic, size, seed, is_slow)
        with progress(self.verbose, "Resampling", self.n_resamples) as advance:
            values = engine.run(job, self.n_resamples, self.n_jobs, advance)
        return np.split(values, np.cumsum([each.n_values for each in requests])[:-1])


def _bind(request: Request, units: Units) -> Statistic:
    kernel, rows = request.kernel, request.rows
    if rows is None:
        return kernel.bind(units)
    of_row = rows if units.of_row is None else units.of_row[rows]
    statistic = kernel.bind(Units(units.count, of_row))
    members = np.unique(of_row)
    if len(members) > _ALWAYS_DRAWN:
        return statistic
    # A resample with none of a slice's rows has no value for it, whatever 0/0 is taken to be.
    return lambda counts: np.where(counts[members].any(axis=0), statistic(counts), np.nan)


def _stacked(statistics: Sequence[Statistic], counts: Array) -> Floats:
    return np.vstack([statistic(counts) for statistic in statistics])


@dataclass(frozen=True, eq=False)
class _Shifts:
    """Evaluates a formula of a few sums on all the rotated resamples at once."""

    draw: Rotated
    units: Units
    # How many rows of each slice every resample has. All models share these.
    _n_drawn: dict[bytes, Floats] = field(default_factory=dict)

    def values(self, formula: FewSums, rows: Ints | None) -> Floats:
        places = self._places(rows)
        n_drawn = self._count(places)
        totals = [
            n_drawn[None] if each.counts_rows else self._totals(each, places)
            for each in formula.sums
        ]
        return np.where(n_drawn > 0, np.atleast_2d(formula.finish(totals)), np.nan)

    def to_first_order(self, request: Request) -> Floats:
        """A curve is a mean over each class, so each is divided by how much of it was drawn."""
        places = self._places(request.rows)
        influence = request.kernel.influence()
        assert influence is not None
        is_positive = request.kernel.positives()
        values = np.full((1, self.draw.n_resamples), request.kernel.score([]))
        for side in [np.s_[:]] if is_positive is None else [is_positive, ~is_positive]:
            own = influence[side]
            share = self._count(places[side]) / len(own)
            values += own.sum() * (share - 1)
            values += divide(self.draw.totals(places[side], own - own.mean()), share)
        return values

    def _places(self, rows: Ints | None) -> Ints:
        assert self.units.of_row is not None
        return self.units.of_row if rows is None else self.units.of_row[rows]

    def _count(self, places: Ints) -> Floats:
        if len(places) == self.units.n_drawn:
            return np.full(self.draw.n_resamples, float(len(places)))
        key = places.tobytes()
        if key not in self._n_drawn:
            self._n_drawn[key] = self.draw.totals(places, np.ones(len(places)))
        return self._n_drawn[key]

    def _totals(self, total: Sum, places: Ints) -> Floats:
        if total.rows is not None:
            places = places[total.rows]
        values = np.ones(len(places)) if total.values is None else total.values
        if total.bins is None:
            return self.draw.totals(places, values)[None]
        by_bin = (np.flatnonzero(total.bins == each) for each in range(total.size))
        return np.array([self.draw.totals(places[own], values[own]) for own in by_bin]).reshape(
            total.size, self.draw.n_resamples
        )


def mean_remainders(first_order: Floats, exact: Floats) -> Floats | None:
    """Return what to add to each model's first-order values, or None if the check fails.

    Both have a row for each model, and ``exact`` has the first few resamples. The check covers
    each score and the difference of every two.
    """
    remainders = exact - first_order[:, : exact.shape[1]]
    if not np.isfinite(remainders).all() or not (first_order.std(axis=1) > 0).all():
        return None
    if (_spreads(remainders) > _LARGEST_REMAINDER * _spreads(first_order)).any():
        return None
    return np.asarray(remainders.mean(axis=1))


def _spreads(values: Floats) -> Floats:
    """Return the standard deviation of each row, and of each difference of two rows."""
    centred = values - values.mean(axis=1, keepdims=True)
    with_zeros = np.vstack([centred, np.zeros(values.shape[1])])
    return np.asarray(pdist(with_zeros) / np.sqrt(values.shape[1] - 1))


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
