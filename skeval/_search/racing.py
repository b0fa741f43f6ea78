"""Take the candidates through the folds, and stop those that have little left to gain."""

import copy
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from skeval._cv.boosting import stages_up_to
from skeval._cv.callbacks import Task
from skeval._cv.folds import FitTask, FoldFit, level_precision
from skeval._cv.reuse import StepIds, step_ids
from skeval._cv.splits import keeps_neighbours_together, tested_rows
from skeval._evidence.diagnostics import order_across_folds
from skeval._evidence.plan import Plan
from skeval._evidence.scores import ModelScore, Pair
from skeval._evidence.time_order import Subject, settle_blocks
from skeval._inference.corrections import Round
from skeval._inference.distribution import Resampled, tolerance_between
from skeval._inference.widening import kish
from skeval._kernels.base import Kernel, Units
from skeval._kernels.loops import divide
from skeval._kernels.means import where_possible
from skeval._notes import Notes
from skeval._resampling.design import SamplingDesign
from skeval._resampling.engine import Job, run
from skeval._resampling.workers import Advance
from skeval._search.candidates import Candidate, SearchSetup
from skeval._search.ensemble import ENSEMBLE, N_MEMBERS, mean_fit, voting
from skeval._search.safeguard import Safeguard
from skeval._typing import Array, Bools, Floats, Ints

# Nobody is stopped on less evidence than this, where the choice would be mostly luck.
_LEAST_ROWS = 100
_LEAST_GROUPS = 10
# What a candidate must stand to gain over the leader, in the leader's final standard errors.
_WORTHWHILE_GAIN = 0.02
SPARE = 2


def in_bag(
    plan: Plan, kernels: Sequence[Kernel], test: Ints, n_jobs_ahead: int
) -> tuple[Floats, Floats]:
    """Return each kernel's scores on the fold's drawn rows, and the share that was drawn."""
    return _scores(plan, kernels, test, lambda counts: counts, n_jobs_ahead)


def out_of_bag(plan: Plan, kernels: Sequence[Kernel], test: Ints) -> Floats:
    """Return each kernel's scores on the fold's rows that were not drawn."""
    return _scores(plan, kernels, test, lambda counts: (counts == 0).astype(np.int16), 0)[0]


def units_of(plan: Plan, test: Ints) -> tuple[Ints, Units]:
    """Return the units that a fold's rows are in, and each row's place among those."""
    of_row = plan.design.units.of_row
    members, places = np.unique(test if of_row is None else of_row[test], return_inverse=True)
    return members, Units(len(members), places)


def _scores(
    plan: Plan,
    kernels: Sequence[Kernel],
    test: Ints,
    to_counts: Callable[[Array], Array],
    n_jobs_ahead: int,
) -> tuple[Floats, Floats]:
    members, units = units_of(plan, test)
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


class Race:
    def __init__(self, search: SearchSetup, stops: bool, advance: Advance, task: Task) -> None:
        self.search = search
        self.setup = search.cv
        self.folds = search.folds
        # If this is False, no candidate is stopped early, and each runs every fold.
        self.stops = stops
        self.candidates: list[Candidate] = []
        # The fits so far, by candidate and fold.
        self.fits: dict[tuple[int, int], FoldFit] = {}
        self.notes: Notes = []
        self._resampled: dict[tuple[SamplingDesign, Kernel], tuple[Floats, Floats]] = {}
        self._advance = advance
        self._task = task

    @property
    def safeguard(self) -> Safeguard:
        # Each family's first candidate is its estimator as given, if it has a built-in space.
        given = {
            i: each.family
            for i, each in enumerate(self.candidates)
            if self.folds.scoring.watched and self.search.families[each.family].grid is None
        }
        return Safeguard(self.fits, given)

    @property
    def least_kept(self) -> int:
        return 1 if self.folds.keeps is None else N_MEMBERS

    def run(self) -> Scoreboard:
        """Take the candidates that have been entered through the folds. No fit is repeated."""
        self.setup = self.search.cv
        self.notes = []
        everyone = range(len(self.candidates))
        every_fold = range(len(self.setup.splits))
        if not self.stops:
            self.fit(everyone, every_fold)
        chooses_blocks = self.setup.plan.options.block_length == "auto"
        if chooses_blocks:
            # The length must be known before the first resample, so two candidates run ahead.
            self.fit(everyone, [0])
            pilots = self.by_first_fold()[:2]
            self.fit(pilots, every_fold)
            self._settle_blocks(pilots)
        board = self._through_folds()
        if not chooses_blocks and board.counted:
            design = self.setup.plan.design
            self._settle_blocks(board.leaders(2))
            if self.setup.plan.design.block_length != design.block_length:
                board = self._through_folds()
        self._advance(len(everyone) * len(every_fold) - len(self.fits))
        return board

    def with_ensemble(self, board: Scoreboard) -> tuple["Race", Scoreboard]:
        """Return this race with the mean of its leaders as one more candidate."""
        members = tuple(board.leaders(N_MEMBERS))
        if self.folds.keeps is None or len(members) < 2:
            return self, board
        model = voting({f"candidate {i}": self.candidates[i].model for i in members})
        family = self.candidates[members[0]].family
        ensemble = Candidate(family, {ENSEMBLE: members}, model, members=members)
        race = copy.copy(self)
        race.candidates = [*self.candidates, ensemble]
        race.fits = dict(self.fits)
        for fold, split in enumerate(self.setup.splits):
            fits = [self.fits[i, fold] for i in members]
            task = FitTask(self.candidates[members[0]].model, split)
            race.fits[len(self.candidates), fold] = (
                mean_fit(fits, self.folds, task) if fold in board.counted else fits[0]
            )
        return race, race._attempt(np.append(board.failed, False), board.stopped_after)

    def mean_score(self, candidate: int, folds: Iterable[int]) -> ModelScore:
        by_fold = {fold: self.fits[candidate, fold].model for fold in folds}
        metric = next(iter(by_fold.values())).bound.name
        return self.setup.mean_score(metric, f"candidate {candidate}", by_fold)

    def out_of_bag(self, board: Scoreboard, candidates: Ints) -> Floats:
        """Score candidates on the rows left out of each resample.

        On the folds that a candidate skipped, the best candidate stands in for it.
        """
        scores = FoldMeans.empty((len(candidates), self.setup.plan.options.n_resamples))
        for fold, is_defined in board.counted.items():
            playing = np.where(board.ran(fold)[candidates], candidates, board.best)
            distinct, place = np.unique(playing, return_inverse=True)
            kernels = [self.fits[i, fold].model.kernel for i in distinct.tolist()]
            values = out_of_bag(self.setup.plan, kernels, self.setup.splits[fold].test)
            scores.add(np.where(is_defined, values[place], np.nan))
        return scores.means()

    def fit(self, candidates: Sequence[int], folds: Sequence[int]) -> None:
        # The first fold settles a booster's rounds, and proves a model to a memory.
        has_rounds = any(self.candidates[i].rounds for i in candidates)
        if (has_rounds or self.folds.memory is not None) and max(folds) > 0:
            self.fit(candidates, [0])
        new = [(i, fold) for i in candidates for fold in folds if (i, fold) not in self.fits]
        if not new:
            return
        running = {i: self.candidates[i] for i, _ in new}
        models = [each.model for each in running.values()]
        settings = [(each.family, each.params) for each in running.values()]
        ids = dict(zip(running, step_ids(models, settings), strict=True))
        if any(ids.values()):
            new.sort(key=lambda pair: (pair[1], ids[pair[0]]))
        tasks = [self._task_of(i, fold, ids[i]) for i, fold in new]
        fits = self.folds.run(tasks, self.setup.plan.options.n_jobs)
        for (i, fold), fit in zip(new, fits, strict=True):
            self.fits[i, fold] = fit
            if fit.n_rounds is not None and fit.is_defined:
                self.candidates[i] = self.candidates[i].with_rounds(fit.n_rounds)
            self._advance(1)

    def _task_of(self, i: int, fold: int, ids: StepIds) -> FitTask:
        candidate = self.candidates[i]
        stages: tuple[int, ...] = ()
        if candidate.rounds and fold == 0:
            stages = stages_up_to(candidate.model, candidate.params[candidate.rounds])
        number = i * len(self.setup.splits) + fold
        return FitTask(
            model=candidate.model,
            split=self.setup.splits[fold],
            family=candidate.family,
            step_ids=ids,
            callbacks=self._task.part("candidate-split-evaluation", number),
            proof=self.fits[i, 0].proof if (i, 0) in self.fits else None,
            stages=stages,
        )

    def by_first_fold(self) -> list[int]:
        """Return the candidates, the best on the first fold first."""
        fits = [self.fits[i, 0] for i in range(len(self.candidates))]
        scores = [fit.score if fit.is_defined else -math.inf for fit in fits]
        return sorted(range(len(fits)), key=scores.__getitem__, reverse=True)

    def _settle_blocks(self, candidates: Sequence[int]) -> None:
        """Choose or check the block length, or check that none is needed, on a few candidates."""
        scores = []
        for candidate in candidates:
            every_fold = range(len(self.setup.splits))
            if folds := [fold for fold in every_fold if self.fits[candidate, fold].is_defined]:
                scores.append(self.mean_score(candidate, folds))
        if not scores:
            return
        subjects: list[Subject] = [*scores, *(Pair(scores[0], other) for other in scores[1:])]
        plan = self.setup.plan
        design, notes = settle_blocks(
            plan.design, plan.options.block_length, subjects, self.setup.tested_rows
        )
        self.notes += notes
        if design is not plan.design and not keeps_neighbours_together(self.setup.splits):
            self.notes += order_across_folds()
        self.setup = replace(self.setup, plan=replace(plan, design=design))

    def _through_folds(self) -> Scoreboard:
        board = self._attempt(np.zeros(len(self.candidates), dtype=bool))
        # Those who made way for a candidate that went on to fail get another chance, without it.
        while board.failed[list(board.favoured)].any():
            board = self._attempt(board.failed)
        return board

    def _attempt(self, failed: Bools, stopped_after: Mapping[int, int] | None = None) -> Scoreboard:
        """With ``stopped_after``, candidates stop where an earlier attempt stopped them."""
        safeguard = self.safeguard
        splits = self.setup.splits
        board = Scoreboard(failed.copy(), self.setup.plan.options.n_resamples)
        for fold, split in enumerate(splits):
            running = board.alive.tolist()
            given = {safeguard.given.get(i, i) for i in running}
            self.fit(sorted({*running, *given}), [fold])
            fits = {i: self.fits[i, fold] for i in running}
            scored = {i: fit for i, fit in fits.items() if fit.is_defined}
            if scored or self._only_others_can_run(fold, board):
                board.failed[[i for i in running if i not in scored]] = True
            if not scored:
                continue
            level_precision(list(scored.values()))
            # The first job gives notice if all the resampling will be slow. Each fold has two jobs,
            # one for the rows drawn and one for those left out.
            is_first_job = not board.counted and not failed.any()
            n_jobs_ahead = 2 * len(splits) if is_first_job else 0
            kernels = [fit.model.kernel for fit in scored.values()]
            if is_first_job:
                kernels[0].check_resamplable(units_of(self.setup.plan, split.test)[1])
            values, share = self._in_bag(kernels, split.test, n_jobs_ahead)
            board.add(fold, np.array([fit.score for fit in scored.values()]), values, share)
            n_done = fold + 1
            if stopped_after is not None:
                board.keep(np.array([i for i in board.alive if stopped_after.get(i) != fold]))
            elif self.stops and n_done < len(splits) and self.can_stop_after(n_done):
                board.keep(self._who_goes_on(board, n_done))
        return board

    def _in_bag(
        self, kernels: Sequence[Kernel], test: Ints, n_jobs_ahead: int
    ) -> tuple[Floats, Floats]:
        """Where a race will be run again, keep its resamples for that."""
        if not self.search.is_run_again:
            return in_bag(self.setup.plan, kernels, test, n_jobs_ahead)
        design = self.setup.plan.design
        if new := [each for each in kernels if (design, each) not in self._resampled]:
            values, share = in_bag(self.setup.plan, new, test, n_jobs_ahead)
            for kernel, own in zip(new, values, strict=True):
                self._resampled[design, kernel] = own, share
        rows, shares = zip(*(self._resampled[design, each] for each in kernels), strict=True)
        return np.array(rows), shares[0]

    def _who_goes_on(self, board: Scoreboard, n_done: int) -> Ints:
        def contenders_among(candidates: Ints) -> Ints:
            scores = board.scores()[candidates]
            return candidates[
                _contenders(scores, len(self.candidates), n_done, len(self.setup.splits))
            ]

        going_on = np.union1d(contenders_among(board.alive), board.leaders(self.least_kept))
        safeguard = self.safeguard
        if not safeguard.given:
            return going_on
        # The leaders may yet prove harmful, so the best of the harmless go on beside them.
        for is_harmless in safeguard.harmless(board.alive, list(board.counted)):
            if is_harmless.any():
                going_on = np.union1d(going_on, contenders_among(board.alive[is_harmless])[:SPARE])
        return going_on

    def _only_others_can_run(self, fold: int, board: Scoreboard) -> bool:
        """Tell whether the fault is with those still running, or with a fold that none can run."""
        if all(self.fits[i, fold].error is None for i in board.alive.tolist()):
            return False
        for other in np.flatnonzero(board.dropped & ~board.failed).tolist():
            self.fit([other], [fold])
            if self.fits[other, fold].is_defined:
                return True
        return False

    def can_stop_after(self, n_done: int) -> bool:
        held_out = tested_rows(self.setup.splits[:n_done])
        weight = self.setup.plan.eval_set.weight
        design = self.setup.plan.design
        n_rows = len(held_out) if weight is None else kish(weight[held_out])
        n_groups = math.inf
        if design.groups is not None:
            n_groups = len(np.unique(design.groups.codes[held_out]))
        elif design.block_length is not None:
            n_groups = len(held_out) / design.block_length
        return bool(round(n_rows) >= _LEAST_ROWS and n_groups >= _LEAST_GROUPS)


def most_going_on(n_candidates: int, n_done: int) -> int:
    return max(2, math.ceil(n_candidates / (n_done + 1)))


def _contenders(scores: Resampled, n_candidates: int, n_done: int, n_folds: int) -> Ints:
    """Return who goes on: the leader, then those who would gain most if it were in fact worse."""
    leader = int(scores.observed.argmax())
    most = most_going_on(n_candidates, n_done)
    tolerance = tolerance_between(scores.observed[leader], scores.observed)
    if math.isnan(error := scores[leader].standard_error):
        return np.arange(len(scores))
    if error <= tolerance[leader]:
        # The leader has been perfect so far, so no resample can show its future errors.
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
