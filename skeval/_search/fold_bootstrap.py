"""Resample the candidates' held-out responses: one draw over all rows, shared by every fold."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from skeval._evidence.plan import Plan
from skeval._kernels.base import Kernel, Statistic, Units
from skeval._resampling.engine import Job, run
from skeval._typing import Array, Floats, Ints


@dataclass(frozen=True, eq=False)
class FoldBootstrap:
    plan: Plan

    def in_bag(self, kernels: Sequence[Kernel], test: Ints, n_jobs_ahead: int) -> Floats:
        """Return each kernel's score on the fold's drawn rows: (n_kernels, n_resamples)."""
        return self._scores(kernels, test, lambda counts: counts, n_jobs_ahead)

    def out_of_bag(self, kernels: Sequence[Kernel], test: Ints) -> Floats:
        """Return each kernel's score on the fold's rows that were not drawn."""
        return self._scores(kernels, test, lambda counts: (counts == 0).astype(np.int16), 0)

    def units(self, test: Ints) -> tuple[Ints, Units]:
        """Return the units that a fold's rows are in, and each row's place among those."""
        of_row = self.plan.design.units.of_row
        members, places = np.unique(test if of_row is None else of_row[test], return_inverse=True)
        return members, Units(len(members), places)

    def _scores(
        self,
        kernels: Sequence[Kernel],
        test: Ints,
        to_counts: Callable[[Array], Array],
        n_jobs_ahead: int,
    ) -> Floats:
        plan = self.plan
        members, units = self.units(test)
        assert units.of_row is not None
        weight = None if plan.eval_set.weight is None else plan.eval_set.weight[test]
        with_weight = np.flatnonzero(np.bincount(units.of_row, weight))
        statistics = [
            partial(_where_possible, kernel.bind(units)) if kernel.is_slow else kernel.bind(units)
            for kernel in kernels
        ]

        def statistic(drawn: Array) -> Floats:
            counts = to_counts(drawn[members])
            values = np.vstack([each(counts) for each in statistics])
            return np.where(counts[with_weight].any(axis=0), values, np.nan)

        job = Job(
            draw=plan.design.draw,
            statistic=statistic,
            size=plan.design.n_rows,
            seed=plan.seed,
            is_slow=kernels[0].is_slow,
            share_read=len(test) / plan.design.n_rows,
        )
        options = plan.options
        values = run(job, options.n_resamples, options.n_jobs, lambda steps: None, n_jobs_ahead)
        return np.where(np.isfinite(values), values, np.nan)


def _where_possible(statistic: Statistic, counts: Array) -> Floats:
    """Take a function as undefined on a resample where it raises, as many do on one class."""
    values = np.full(counts.shape[1], np.nan)
    for at in range(len(values)):
        with suppress(Exception):
            values[at] = statistic(counts[:, [at]])[0]
    return values
