"""The candidates' scores as the folds come in, on the rows and on one shared set of resamples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from skeval._evidence.plan import Plan
from skeval._inference.distribution import Resampled
from skeval._inference.ranks import Round
from skeval._kernels.base import Kernel, Units
from skeval._kernels.loops import divide
from skeval._kernels.means import where_possible
from skeval._resampling.engine import Job, run
from skeval._typing import Array, Bools, Floats, Ints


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


@dataclass(frozen=True, eq=False)
class FoldMeans:
    """Means over the folds where a value is defined, built up fold by fold."""

    total: Floats
    weight: Floats

    @classmethod
    def empty(cls, shape: tuple[int, ...]) -> Self:
        return cls(np.zeros(shape), np.zeros(shape))

    def __getitem__(self, rows: Ints) -> "FoldMeans":
        return FoldMeans(self.total[rows], self.weight[rows])

    def add(
        self, values: Floats, where: Ints | slice = slice(None), weight: Floats | float = 1.0
    ) -> None:
        self.total[where] += weight * np.nan_to_num(values)
        self.weight[where] += weight * ~np.isnan(values)

    def means(self) -> Floats:
        return divide(self.total, self.weight)


class _Cut(NamedTuple):
    """How things stood when some candidates were stopped."""

    n_folds: int
    members: Ints
    resampled: FoldMeans
    stopped: Ints


class Scoreboard:
    """Every candidate's mean over the folds so far, on the rows and on each resample."""

    def __init__(self, failed: Bools, n_resamples: int) -> None:
        # A candidate has failed if it raised, or had no score on a fold where others had one.
        self.failed = failed
        self.dropped = np.zeros(len(failed), dtype=bool)
        # For each candidate that was stopped, the last fold that it ran.
        self.stopped_after: dict[int, int] = {}
        # For each fold that counts, the resamples on which it is defined.
        self.counted: dict[int, Bools] = {}
        # The candidates for whom others were stopped.
        self.favoured: set[int] = set()
        self._resampled = FoldMeans.empty((len(failed), n_resamples))
        self._observed = FoldMeans.empty((len(failed),))
        # A candidate that did not run the fold has NaN.
        self._by_fold: dict[int, Floats] = {}
        self._cuts: list[_Cut] = []

    @property
    def alive(self) -> Ints:
        return np.flatnonzero(~self.failed & ~self.dropped)

    @property
    def best(self) -> int:
        return self.leaders(1)[0]

    def leaders(self, count: int) -> list[int]:
        """Return the best of those that are still running."""
        order = np.argsort(-self._observed.means()[self.alive], kind="stable")
        return list(self.alive[order][:count].tolist())

    def ran(self, fold: int) -> Bools:
        return ~np.isnan(self._by_fold[fold])

    def add(self, fold: int, observed: Floats, resampled: Floats, share_drawn: Floats) -> None:
        """Take the scores of those alive on one more fold.

        In a resample, a fold weighs as much as the share of it that was drawn. Otherwise a fold
        that is one whole group could never count twice, and the means would vary too little.
        """
        self._observed.add(observed, self.alive)
        self._resampled.add(resampled, self.alive, share_drawn)
        self._by_fold[fold] = np.full(len(self.failed), np.nan)
        self._by_fold[fold][self.alive] = observed
        self.counted[fold] = np.isfinite(resampled).sum(axis=0) > 0

    def keep(self, contenders: Ints) -> None:
        """Stop all others."""
        alive = self.alive
        if (stopped := np.setdiff1d(alive, contenders)).size:
            self._cuts.append(_Cut(len(self.counted), alive, self._resampled[alive], stopped))
            self.dropped[stopped] = True
            self.stopped_after |= dict.fromkeys(stopped.tolist(), max(self.counted))
            self.favoured.update(contenders.tolist())

    def scores(self) -> Resampled:
        """Return each candidate's mean over the folds that it has run."""
        return Resampled(self._observed.means(), self._resampled.means())

    def completed(self) -> Resampled:
        """Return means over all folds, with the best's scores in those that a candidate skipped."""
        by_fold = self._table()
        best = self.best
        total = self._resampled.total.copy()
        weight = self._resampled.weight.copy()
        for cut in self._cuts:
            then = cut.resampled[cut.members.searchsorted([best])]
            total[cut.stopped] += total[best] - then.total
            weight[cut.stopped] += weight[best] - then.weight
        observed = np.where(np.isnan(by_fold), by_fold[best], by_fold).mean(axis=1)
        return Resampled(observed, divide(total, weight))

    def rounds(self) -> list[Round]:
        """Return those still running at each cut and at the end, on the folds up to then.

        The members are numbered among the candidates that did not fail.
        """
        by_fold = self._table()
        entered = np.flatnonzero(~self.failed)
        end = _Cut(len(self.counted), self.alive, self._resampled[self.alive], self.alive)
        rounds = []
        for cut in (*self._cuts, end):
            own = by_fold[cut.members, : cut.n_folds]
            scores = Resampled(own.mean(axis=1), cut.resampled.means())
            rounds.append(Round(np.searchsorted(entered, cut.members), scores, own))
        return rounds

    def _table(self) -> Floats:
        return np.column_stack(list(self._by_fold.values()))
