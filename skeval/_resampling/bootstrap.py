"""Evaluate many kernels on the same resamples, each in the fastest way that it allows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from skeval._kernels.base import FewSums, Kernel, Statistic, Units
from skeval._kernels.sums import Sum
from skeval._resampling import engine
from skeval._resampling.design import SamplingDesign
from skeval._resampling.draws import Draw
from skeval._resampling.progress import progress
from skeval._resampling.rotation import Rotated
from skeval._typing import Array, Floats, Ints

# A slice with more units than this is in every resample.
_ALWAYS_DRAWN = 200


class Request(NamedTuple):
    kernel: Kernel
    n_values: int
    # The rows that the kernel was prepared on, unless they are all the rows.
    rows: Ints | None = None


@dataclass(frozen=True)
class Resampler:
    n_resamples: int
    n_jobs: int | None
    verbose: int
    # Whether method="delta" could answer in its place.
    has_delta: bool = False

    def run(self, design: SamplingDesign, requests: Sequence[Request], seed: int) -> list[Floats]:
        """Return each request's values, of shape (n_values, n_resamples). NaN is undefined."""
        draw, units, stand_ins = design.layout(self.n_resamples, seed)
        if stand_ins is not None:
            requests = [each._replace(kernel=each.kernel.take(stand_ins)) for each in requests]
        found: dict[int, Floats] = {}
        if isinstance(draw, Rotated):
            sums = {i: own for i, each in enumerate(requests) if (own := each.kernel.few_sums())}
            tasks = [(own, requests[i].rows) for i, own in sums.items()]
            found |= zip(sums, self._all_at_once(_Shifts(draw, units), tasks), strict=True)
        others = {i: each for i, each in enumerate(requests) if i not in found}
        size = design.n_rows if stand_ins is None else len(stand_ins)
        in_batches = self._in_batches(draw, units, size, list(others.values()), seed)
        found |= zip(others, in_batches, strict=True)
        for values in found.values():
            values[np.isinf(values)] = np.nan
        return [found[i] for i in range(len(requests))]

    def _all_at_once(
        self, shifts: "_Shifts", tasks: Sequence[tuple[FewSums, Ints | None]]
    ) -> list[Floats]:
        if not tasks:
            return []
        steps = [partial(shifts.values, *task) for task in tasks]
        with progress(self.verbose, "Resampling", self.n_resamples) as advance:
            return engine.run_each(steps, self.n_resamples, self.n_jobs, advance, self.has_delta)

    def _in_batches(
        self, draw: Draw, units: Units, size: int, requests: Sequence[Request], seed: int
    ) -> list[Floats]:
        if not requests:
            return []
        statistic = partial(_stacked, [_bind(each, units) for each in requests])
        is_slow = any(each.kernel.is_slow for each in requests)
        job = engine.Job(draw, statistic, size, seed, is_slow, self.has_delta)
        with progress(self.verbose, "Resampling", self.n_resamples) as advance:
            values = engine.run(job, self.n_resamples, self.n_jobs, advance)
        return np.split(values, np.cumsum([each.n_values for each in requests])[:-1])


def _bind(request: Request, units: Units) -> Statistic:
    kernel, _, rows = request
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
    _n_drawn: dict[bytes | None, Floats] = field(default_factory=dict)

    def values(self, formula: FewSums, rows: Ints | None) -> Floats:
        assert self.units.of_row is not None
        places = self.units.of_row if rows is None else self.units.of_row[rows]
        n_drawn = self._count(places, rows)
        totals = [
            n_drawn[None] if each.counts_rows else self._totals(each, places)
            for each in formula.sums
        ]
        return np.where(n_drawn > 0, np.atleast_2d(formula.finish(totals)), np.nan)

    def _count(self, places: Ints, rows: Ints | None) -> Floats:
        if rows is None and self.units.n_drawn:
            return np.full(self.draw.n_resamples, float(self.units.n_drawn))
        key = None if rows is None else rows.tobytes()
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
