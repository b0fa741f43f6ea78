"""Resample the candidates' held-out responses: one draw over all rows, shared by every fold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from skeval._resampling.draws import Uniform
from skeval._resampling.engine import Job, run
from skeval._resampling.scheme import Scheme
from skeval._typing import Array, Floats, Ints
from skeval.metrics._kernel import Kernel, Units

# Counts of the fold's units, and the number of the batch's first resample.
FoldStatistic: TypeAlias = Callable[[Array, int], Floats]


@dataclass(frozen=True, eq=False)
class OutOfFold:
    scheme: Scheme
    weight: Floats | None
    sign: int
    n_resamples: int
    seed: int
    n_jobs: int | None

    def in_bag(self, kernels: Sequence[Kernel], test: Ints) -> Floats:
        """Return each kernel's score on the fold's drawn rows: (n_kernels, n_resamples)."""
        members, units, mass = self._units(test)
        statistics = [kernel.bind(units) for kernel in kernels]

        def statistic(counts: Array, start: int) -> Floats:
            drawn = counts[members]
            values = np.vstack([each(drawn) for each in statistics])
            return np.where(drawn[mass].any(axis=0), values, np.nan)

        return self._run(statistic, kernels)

    def out_of_bag(self, kernels: dict[int, Kernel], winners: Ints, test: Ints) -> Floats:
        """Return the score of each resample's winner on the fold's rows that were not drawn."""
        members, units, mass = self._units(test)
        statistics = {index: kernel.bind(units) for index, kernel in kernels.items()}

        def statistic(counts: Array, start: int) -> Floats:
            left_out = (counts[members] == 0).astype(np.int16)
            usable = left_out[mass].any(axis=0) & counts[members][mass].any(axis=0)
            chosen = np.where(usable, winners[start : start + counts.shape[1]], -1)
            values = np.full((1, counts.shape[1]), np.nan)
            for index in np.unique(chosen[chosen >= 0]).tolist():
                values[0, chosen == index] = statistics[index](left_out[:, chosen == index])
            return values

        return self._run(statistic, list(kernels.values()))[0]  # type: ignore[no-any-return]

    def _units(self, test: Ints) -> tuple[Ints, Units, Ints]:
        """Return the units that a fold's rows are in, and those among them that have weight."""
        of_row = self.scheme.units.of_row
        members, local = np.unique(test if of_row is None else of_row[test], return_inverse=True)
        mass = np.bincount(local, None if self.weight is None else self.weight[test])
        return members, Units(len(members), local), np.flatnonzero(mass)

    def _run(self, statistic: FoldStatistic, kernels: Sequence[Kernel]) -> Floats:
        draw = Uniform(self.scheme.units.count)
        job = Job(draw, statistic, self.scheme.n_rows, self.seed, kernels[0].is_slow)
        values = self.sign * run(job, self.n_resamples, self.n_jobs, lambda steps: None)
        return np.where(np.isfinite(values), values, np.nan)
