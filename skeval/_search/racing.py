"""Take the candidates through the folds, and stop those that have little left to gain."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from skeval._cv.callbacks import Task
from skeval._cv.folds import FoldFit, Folds, level_precision
from skeval._inference.hypothesis import tolerance_between
from skeval._inference.resampled import Resampled
from skeval._inference.small_samples import kish
from skeval._kernels.base import Kernel, Statistic, Units
from skeval._kernels.loops import divide
from skeval._resampling.design import SamplingDesign
from skeval._resampling.draws import Uniform
from skeval._resampling.engine import Job, run
from skeval._resampling.progress import Advance
from skeval._search.standings import FoldMeans, Standings
from skeval._typing import Array, Bools, Estimator, Floats, Ints


@dataclass(frozen=True, eq=False)
class OutOfFold:
    design: SamplingDesign
    weight: Floats | None
    n_resamples: int
    seed: int
    n_jobs: int | None

    def in_bag(self, kernels: Sequence[Kernel], test: Ints, n_runs: int) -> Floats:
        """Return each kernel's score on the fold's drawn rows: (n_kernels, n_resamples)."""
        return self._scores(kernels, test, lambda counts: counts, n_runs)

    def out_of_bag(self, kernels: Sequence[Kernel], test: Ints) -> Floats:
        """Return each kernel's score on the fold's rows that were not drawn."""
        return self._scores(kernels, test, lambda counts: (counts == 0).astype(np.int16))

    def units(self, test: Ints) -> Units:
        return self._units(test)[1]

    def _scores(
        self, kernels: Sequence[Kernel], test: Ints, used: Callable[[Array], Array], n_runs: int = 0
    ) -> Floats:
        members, units, with_weight = self._units(test)
        statistics = [
            partial(_where_possible, kernel.bind(units)) if kernel.is_slow else kernel.bind(units)
            for kernel in kernels
        ]

        def statistic(counts: Array) -> Floats:
            counts = used(counts[members])
            values = np.vstack([each(counts) for each in statistics])
            return np.where(counts[with_weight].any(axis=0), values, np.nan)

        draw = Uniform(self.design.units.count)
        job = Job(draw, statistic, self.design.n_rows, self.seed, kernels[0].is_slow)
        values = run(job, self.n_resamples, self.n_jobs, lambda steps: None, n_runs)
        return np.where(np.isfinite(values), values, np.nan)

    def _units(self, test: Ints) -> tuple[Ints, Units, Ints]:
        """Return the units that a fold's rows are in, and those among them that have weight."""
        of_row = self.design.units.of_row
        members, local = np.unique(test if of_row is None else of_row[test], return_inverse=True)
        mass = np.bincount(local, None if self.weight is None else self.weight[test])
        return members, Units(len(members), local), np.flatnonzero(mass)


def _where_possible(statistic: Statistic, counts: Array) -> Floats:
    """Take a function as undefined on a resample where it raises, as many do on one class."""
    values = np.full(counts.shape[1], np.nan)
    for at in range(len(values)):
        with suppress(Exception):
            values[at] = statistic(counts[:, [at]])[0]
    return values


# Nobody is stopped on less evidence than this, where the choice would be mostly luck.
_LEAST_ROWS, _LEAST_GROUPS = 100, 10
# What a candidate must stand to gain over the leader, in the leader's final standard errors.
_WORTHWHILE_GAIN = 0.02


@dataclass(eq=False)
class Race:
    models: Sequence[Estimator]
    folds: Folds
    bootstrap: OutOfFold
    advance: Advance
    task: Task

    def __post_init__(self) -> None:
        # By candidate and fold.
        self.fits: dict[tuple[int, int], FoldFit] = {}

    def run(self, stops: bool) -> Standings:
        n_folds = len(self.folds.splits)
        if not stops:
            self._fit([(i, fold) for i in range(len(self.models)) for fold in range(n_folds)])
        standings = self._attempt(stops, np.zeros(len(self.models), dtype=bool))
        # Those who made way for a candidate that went on to fail get another chance, without it.
        while standings.failed[list(standings.favoured)].any():
            standings = self._attempt(stops, standings.failed)
        self.advance(len(self.models) * n_folds - len(self.fits))
        return standings

    def _fit(self, wanted: Sequence[tuple[int, int]]) -> None:
        new, n_folds = [key for key in wanted if key not in self.fits], len(self.folds.splits)
        tasks = [
            (self.models[i], fold, self.task.part("candidate-split-evaluation", i * n_folds + fold))
            for i, fold in new
        ]
        for key, fit in zip(new, self.folds.run(tasks, self.bootstrap.n_jobs), strict=True):
            self.fits[key] = fit
            self.advance(1)

    def _attempt(self, stops: bool, failed: Bools) -> Standings:
        splits, bootstrap = self.folds.splits, self.bootstrap
        standings = Standings(failed.copy(), bootstrap.n_resamples, bootstrap.design.n_groups)
        is_held_out = np.zeros(bootstrap.design.n_rows, dtype=bool)
        for fold, (_, test) in enumerate(splits):
            running = standings.alive.tolist()
            self._fit([(i, fold) for i in running])
            fits = {i: self.fits[i, fold] for i in running}
            scored = {i: fit for i, fit in fits.items() if fit.is_defined}
            for i, fit in fits.items():
                standings.failed[i] = fit.error is not None or (bool(scored) and i not in scored)
            if not scored:
                continue
            level_precision(list(scored.values()))
            # Each fold is resampled twice, for the rows drawn and for those left out.
            n_runs = 0 if standings.counted or failed.any() else 2 * len(splits)
            values = bootstrap.in_bag([fit.kernel for fit in scored.values()], test, n_runs)
            standings.add(fold, np.array([fit.score for fit in scored.values()]), values)
            is_held_out[test] = True
            if stops and fold + 1 < len(splits) and self._is_enough(is_held_out):
                contenders = _contenders(
                    standings.scores()[standings.alive], len(self.models), fold + 1, len(splits)
                )
                standings.keep(standings.alive[contenders])
        return standings

    def _is_enough(self, is_held_out: Bools) -> bool:
        weight, groups = self.bootstrap.weight, self.bootstrap.design.groups
        n_rows = is_held_out.sum() if weight is None else kish(weight[is_held_out])
        n_groups = math.inf if groups is None else len(np.unique(groups.codes[is_held_out]))
        return bool(round(n_rows) >= _LEAST_ROWS and n_groups >= _LEAST_GROUPS)

    def out_of_bag(self, standings: Standings, candidates: Ints) -> Floats:
        """Score candidates on the rows left out of each resample, in folds skipped as the best."""
        scores = FoldMeans.empty((len(candidates), self.bootstrap.n_resamples))
        for fold, is_defined in standings.counted.items():
            playing = np.where(standings.ran(fold)[candidates], candidates, standings.best)
            distinct, place = np.unique(playing, return_inverse=True)
            kernels = [self.fits[i, fold].kernel for i in distinct.tolist()]
            values = self.bootstrap.out_of_bag(kernels, self.folds.splits[fold][1])
            scores.add(np.where(is_defined, values[place], np.nan))
        return scores.means()


def _contenders(scores: Resampled, n_candidates: int, n_done: int, n_folds: int) -> Ints:
    """Return who goes on: the leader, then those who would gain most if it were in fact worse."""
    leader, most = int(scores.observed.argmax()), max(2, math.ceil(n_candidates / (n_done + 1)))
    tolerance = tolerance_between(scores.observed[leader], scores.observed)
    if math.isnan(error := scores[leader].standard_error):
        return np.arange(len(scores))
    if error <= tolerance[leader]:
        # No resample shows a leader that has been perfect so far doing worse, though it will.
        return np.argsort(-scores.observed, kind="stable")[:most]
    leads = scores.values - scores.values[leader]
    leads[np.abs(leads) <= tolerance[:, None]] = 0
    gains = divide(np.nansum(np.maximum(leads, 0), axis=1), np.isfinite(leads).sum(axis=1))
    # Of candidates that have scored alike in every resample, the first stands for all.
    distinct: dict[bytes, int] = {}
    for i in np.argsort(-gains, kind="stable").tolist():
        if gains[i] > _WORTHWHILE_GAIN * error * math.sqrt(n_done / n_folds):
            distinct.setdefault(scores.values[i].tobytes(), i)
    return np.array([leader, *distinct.values()][:most])
