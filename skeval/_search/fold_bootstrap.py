"""Resample the candidates' held-out responses: one draw over all rows, shared by every fold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from skeval._evidence.plan import Plan
from skeval._kernels.base import Kernel, Units
from skeval._kernels.means import where_possible
from skeval._resampling.engine import Job, run
from skeval._typing import Array, Floats, Ints


@dataclass(frozen=True, eq=False)
class FoldBootstrap:
    plan: Plan

    def in_bag(
        self, kernels: Sequence[Kernel], test: Ints, n_jobs_ahead: int
    ) -> tuple[Floats, Floats]:
        """Return each kernel's scores on the fold's drawn rows, and the share that was drawn."""
        return self._scores(kernels, test, lambda counts: counts, n_jobs_ahead)

    def out_of_bag(self, kernels: Sequence[Kernel], test: Ints) -> Floats:
        """Return each kernel's scores on the fold's rows that were not drawn."""
        return self._scores(kernels, test, lambda counts: (counts == 0).astype(np.int16), 0)[0]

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
    ) -> tuple[Floats, Floats]:
        plan = self.plan
        members, units = self.units(test)
        assert units.of_row is not None
        weight = None if plan.eval_set.weight is None else plan.eval_set.weight[test]
        with_weight = np.flatnonzero(np.bincount(units.of_row, weight))
        statistics = [where_possible(kernel, units) for kernel in kernels]

        def statistic(drawn: Array) -> Floats:
            counts = to_counts(drawn[members])
            share = counts[with_weight].mean(axis=0)
            values = np.vstack([each(counts) for each in statistics])
            return np.vstack([share, np.where(share > 0, values, np.nan)])

        job = Job(
            draw=plan.design.draw,
            statistic=statistic,
            size=plan.design.n_rows,
            seed=plan.seed,
            is_slow=kernels[0].is_slow,
            share_read=len(test) / plan.design.n_rows,
        )
        options = plan.options
        table = run(job, options.n_resamples, options.n_jobs, lambda steps: None, n_jobs_ahead)
        share, values = table[0], table[1:]
        return np.where(np.isfinite(values), values, np.nan), share
