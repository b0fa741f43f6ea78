"""Take the candidates through the folds, and stop those that have little left to gain."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from skeval._cv.callbacks import Task
from skeval._cv.folds import FitTask, FoldFit, Folds, level_precision
from skeval._cv.shared_steps import step_ids
from skeval._cv.splits import keeps_neighbours_together
from skeval._evidence.diagnostics import order_across_folds
from skeval._evidence.scores import ModelScore, Pair
from skeval._evidence.time_order import Subject, settle_blocks
from skeval._inference.effective_sizes import kish
from skeval._inference.hypothesis import tolerance_between
from skeval._inference.resampled import Resampled
from skeval._kernels.loops import divide
from skeval._notes import Notes
from skeval._resampling.progress import Advance
from skeval._search.fold_bootstrap import FoldBootstrap
from skeval._search.safeguard import Safeguard
from skeval._search.scoreboard import FoldMeans, Scoreboard
from skeval._search.setup import SearchSetup
from skeval._typing import Bools, Floats, Ints

# Nobody is stopped on less evidence than this, where the choice would be mostly luck.
_LEAST_ROWS = 100
_LEAST_GROUPS = 10
# What a candidate must stand to gain over the leader, in the leader's final standard errors.
_WORTHWHILE_GAIN = 0.02
_SPARE = 2


class Race:
    def __init__(self, search: SearchSetup, folds: Folds, advance: Advance, task: Task) -> None:
        self.setup = search.cv
        self.candidates = search.candidates
        self.models = [each.model for each in search.candidates]
        self.folds = folds
        # The fits so far, by candidate and fold.
        self.fits: dict[tuple[int, int], FoldFit] = {}
        self.notes: Notes = []
        # Each family's first candidate is its estimator as given, if it has a built-in space.
        given = {
            i: each.family
            for i, each in enumerate(search.candidates)
            if folds.scoring.watched and search.families[each.family].grid is None
        }
        self.safeguard = Safeguard(self.fits, given)
        settings = [(each.family, each.params) for each in search.candidates]
        self._step_ids = step_ids(self.models, settings)
        self._advance = advance
        self._task = task

    @property
    def bootstrap(self) -> FoldBootstrap:
        return FoldBootstrap(self.setup.plan)

    def run(self, stops: bool) -> Scoreboard:
        """Run every fold. Without ``stops``, every candidate runs them all."""
        everyone = range(len(self.models))
        every_fold = range(len(self.setup.splits))
        if not stops:
            self._fit(everyone, every_fold)
        chooses_blocks = self.setup.plan.options.block_length == "auto"
        if chooses_blocks:
            # The length must be known before the first resample, so two candidates run ahead.
            self._fit(everyone, [0])
            first_scores = [self._score_or_worst(candidate, 0) for candidate in everyone]
            pilots = np.argsort(np.negative(first_scores), kind="stable")[:2].tolist()
            self._fit(pilots, every_fold)
            self._settle_blocks(pilots)
        board = self._through_folds(stops)
        if not chooses_blocks and board.counted:
            design = self.setup.plan.design
            by_score = np.argsort(-board.scores().observed[board.alive], kind="stable")
            self._settle_blocks(board.alive[by_score][:2].tolist())
            if self.setup.plan.design.block_length != design.block_length:
                board = self._through_folds(stops)
        self._advance(len(self.models) * len(every_fold) - len(self.fits))
        return board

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
            values = self.bootstrap.out_of_bag(kernels, self.setup.splits[fold].test)
            scores.add(np.where(is_defined, values[place], np.nan))
        return scores.means()

    def _fit(self, candidates: Sequence[int], folds: Sequence[int]) -> None:
        if self.folds.memory is not None and max(folds) > 0:
            self._fit(candidates, [0])
        new = [(i, fold) for i in candidates for fold in folds if (i, fold) not in self.fits]
        if any(self._step_ids):
            new.sort(key=lambda pair: (pair[1], self._step_ids[pair[0]]))
        n_folds = len(self.setup.splits)
        tasks = [
            FitTask(
                model=self.models[i],
                split=self.setup.splits[fold],
                family=self.candidates[i].family,
                step_ids=self._step_ids[i],
                callbacks=self._task.part("candidate-split-evaluation", i * n_folds + fold),
                proof=self.fits[i, 0].proof if (i, 0) in self.fits else None,
            )
            for i, fold in new
        ]
        fits = self.folds.run(tasks, self.setup.plan.options.n_jobs)
        for key, fit in zip(new, fits, strict=True):
            self.fits[key] = fit
            self._advance(1)

    def _score_or_worst(self, candidate: int, fold: int) -> float:
        fit = self.fits[candidate, fold]
        return fit.score if fit.is_defined else -math.inf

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

    def _through_folds(self, stops: bool) -> Scoreboard:
        board = self._attempt(stops, np.zeros(len(self.models), dtype=bool))
        # Those who made way for a candidate that went on to fail get another chance, without it.
        while board.failed[list(board.favoured)].any():
            board = self._attempt(stops, board.failed)
        return board

    def _attempt(self, stops: bool, failed: Bools) -> Scoreboard:
        splits = self.setup.splits
        board = Scoreboard(failed.copy(), self.setup.plan.options.n_resamples)
        is_held_out = np.zeros(self.setup.plan.design.n_rows, dtype=bool)
        for fold, split in enumerate(splits):
            running = board.alive.tolist()
            given = {self.safeguard.given.get(i, i) for i in running}
            self._fit(sorted({*running, *given}), [fold])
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
                kernels[0].check_resamplable(self.bootstrap.units(split.test)[1])
            values, share = self.bootstrap.in_bag(kernels, split.test, n_jobs_ahead)
            board.add(fold, np.array([fit.score for fit in scored.values()]), values, share)
            is_held_out[split.test] = True
            n_done = fold + 1
            if stops and n_done < len(splits) and self._is_enough(is_held_out):
                board.keep(self._who_goes_on(board, n_done))
        return board

    def _who_goes_on(self, board: Scoreboard, n_done: int) -> Ints:
        def contenders_among(candidates: Ints) -> Ints:
            scores = board.scores()[candidates]
            return candidates[_contenders(scores, len(self.models), n_done, len(self.setup.splits))]

        going_on = contenders_among(board.alive)
        if not self.safeguard.given:
            return going_on
        # The leaders may yet prove harmful, so the best of the harmless go on beside them.
        for is_harmless in self.safeguard.harmless(board.alive, list(board.counted)):
            if is_harmless.any():
                going_on = np.union1d(going_on, contenders_among(board.alive[is_harmless])[:_SPARE])
        return going_on

    def _only_others_can_run(self, fold: int, board: Scoreboard) -> bool:
        """Tell whether the fault is with those still running, or with a fold that none can run."""
        if all(self.fits[i, fold].error is None for i in board.alive.tolist()):
            return False
        for other in np.flatnonzero(board.dropped & ~board.failed).tolist():
            self._fit([other], [fold])
            if self.fits[other, fold].is_defined:
                return True
        return False

    def _is_enough(self, is_held_out: Bools) -> bool:
        weight = self.setup.plan.eval_set.weight
        design = self.setup.plan.design
        n_rows = is_held_out.sum() if weight is None else kish(weight[is_held_out])
        n_groups = math.inf
        if design.groups is not None:
            n_groups = len(np.unique(design.groups.codes[is_held_out]))
        elif design.block_length is not None:
            n_groups = is_held_out.sum() / design.block_length
        return bool(round(n_rows) >= _LEAST_ROWS and n_groups >= _LEAST_GROUPS)


def _contenders(scores: Resampled, n_candidates: int, n_done: int, n_folds: int) -> Ints:
    """Return who goes on: the leader, then those who would gain most if it were in fact worse."""
    leader = int(scores.observed.argmax())
    most = max(2, math.ceil(n_candidates / (n_done + 1)))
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
