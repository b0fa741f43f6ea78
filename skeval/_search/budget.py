"""Enter as many candidates in a race as can finish it within a budget of time.

Candidates enter in waves. Each runs the first fold, which shows what the others will cost it. After
each wave the race is run to its end, with no fit repeated, and what time is left goes to the next.
The result is thus that of a search with the final number as ``n_iter``.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from skeval._resampling import workers
from skeval._resampling.workers import Advance
from skeval._search.ensemble import N_MEMBERS
from skeval._search.racing import SPARE, Race, most_going_on

# A wave plans for this share of the time that is left, since its plan is only an estimate.
_SHARE_PLANNED = 0.8
# The statistics grow faster than the candidates, so a wave's time tells only of the next few.
_MOST_GROWTH = 4
_MOST_IN_FIRST_WAVE = 64
_Found = TypeVar("_Found")


def in_seconds(advance: Advance, began: float, max_time: float) -> Advance:
    """Return a callback for finished fits, which moves a progress bar to the seconds elapsed."""
    shown = 0

    def catch_up(n_fits: int) -> None:
        nonlocal shown
        seconds = min(round(time.perf_counter() - began), math.ceil(max_time))
        advance(seconds - shown)
        shown = seconds

    return catch_up


def run_until(
    deadline: float, race: Race, conclude: Callable[[], _Found], is_refitted: bool
) -> _Found:
    """Return what ``conclude``, which runs the race, finds for the last wave."""
    budget = _Budget(deadline, race, is_refitted)
    race.candidates += islice(race.search.candidates, 1)
    race.fit([0], range(len(race.setup.splits)))
    if not all(fit.is_defined for fit in race.fits.values()):
        # There may be nothing to conclude from this candidate alone.
        budget.enter_wave()
    while True:
        began, fits_before = time.perf_counter(), set(race.fits)
        found = conclude()
        new = [fit for key, fit in race.fits.items() if key not in fits_before]
        of_fits = sum(fit.fit_time + fit.score_time for fit in new) / budget.n_workers
        budget.n_concluded = len(race.candidates)
        budget.statistics = max(time.perf_counter() - began - of_fits, 0) / budget.n_concluded
        if not budget.enter_wave():
            return found


@dataclass(eq=False)
class _Budget:
    deadline: float
    race: Race
    is_refitted: bool
    n_concluded: int = 1
    # The seconds that the statistics of the last wave took for each candidate.
    statistics: float = 0.0
    is_spent: bool = False

    @property
    def n_workers(self) -> int:
        return workers.count(self.race.setup.plan.options.n_jobs)

    def enter_wave(self) -> bool:
        """Run more candidates on the first fold, and tell whether any could stay."""
        race = self.race
        n_before = len(race.candidates)
        most = max(_MOST_IN_FIRST_WAVE, _MOST_GROWTH * n_before)
        unplanned = (1 - _SHARE_PLANNED) * self._seconds_to_spare()
        while not self.is_spent and (n_entered := len(race.candidates)) < most:
            n_affordable = (self._seconds_to_spare() - unplanned) / self._seconds_of_one_more()
            if n_affordable < 1:
                break
            # Candidates enter in batches, so that workers run in parallel and steps are shared.
            size = max(
                min(int(n_affordable / 4), n_entered), min(self.n_workers, int(n_affordable))
            )
            race.candidates += islice(race.search.candidates, size)
            self.is_spent = len(race.candidates) < n_entered + size
            race.fit(range(n_entered, len(race.candidates)), [0])
            while len(race.candidates) > n_entered and self._seconds_to_spare() < 0:
                race.candidates.pop()
                del race.fits[len(race.candidates), 0]
                self.is_spent = True
        return len(race.candidates) > n_before

    def _seconds_of_one_more(self) -> float:
        race = self.race
        n_entered = len(race.candidates)
        firsts = [race.fits[i, 0] for i in range(n_entered)]
        of_first = sum(fit.fit_time + fit.score_time for fit in firsts) / n_entered
        splits = race.setup.splits
        n_later = sum(
            split.n_train / splits[0].n_train / (fold + 1 if race.stops else 1)
            for fold, split in enumerate(splits[1:], start=1)
        )
        of_later = sum(map(self._seconds_of_fit, range(n_entered))) / n_entered
        return (of_first + n_later * of_later) / self.n_workers + self.statistics

    def _seconds_to_spare(self) -> float:
        """Return what would be left after the other folds, the statistics and the refit."""
        race = self.race
        splits = race.setup.splits
        order = race.by_first_fold()
        needed = self.statistics * len(order)
        for fold, split in enumerate(splits[1:], start=1):
            to_run = [i for i in self._going_on(order, fold) if (i, fold) not in race.fits]
            seconds = [self._seconds_of_fit(i) * split.n_train / splits[0].n_train for i in to_run]
            needed += max([sum(seconds) / self.n_workers, *seconds])
        if self.is_refitted:
            of_leaders = list(map(self._seconds_of_fit, order[:N_MEMBERS]))
            of_one_fold = max(of_leaders) if race.folds.keeps is None else sum(of_leaders)
            needed += of_one_fold * race.setup.plan.design.n_rows / splits[0].n_train
        return self.deadline - time.perf_counter() - needed

    def _going_on(self, order: list[int], fold: int) -> list[int]:
        """Predict which candidates will run a fold, from their ranks on the first.

        One that ranked high enough in the last wave has either run the fold or been stopped.
        """
        race = self.race
        if not race.stops or not race.can_stop_after(fold):
            return order
        n_places = max(most_going_on(len(order), fold) + SPARE, race.least_kept)
        n_places_before = most_going_on(self.n_concluded, fold) + SPARE
        return [
            i
            for place, i in enumerate(order[:n_places])
            if i >= self.n_concluded or place >= n_places_before
        ]

    def _seconds_of_fit(self, i: int) -> float:
        """Return what a fold like the first will cost a candidate, with its rounds settled."""
        fit = self.race.fits[i, 0]
        return fit.share_of_rounds * fit.fit_time + fit.score_time / max(len(fit.stages) / 2, 1)
