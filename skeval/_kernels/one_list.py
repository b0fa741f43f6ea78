"""A ranking metric of all rows as one list, which resamples reorder."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.stats import rankdata

from skeval._kernels.base import Kernel, RowCounts
from skeval._kernels.loops import running_total, starts, twice
from skeval._kernels.ranked_lists import Judged, Lists, Rule, Ties
from skeval._kernels.sums import Sum, SumKernel
from skeval._notes import Notes
from skeval._typing import Array, Floats

_VALUES_IN_A_PART = 2**18
_NARROWEST_PART = 8


@dataclass(frozen=True, eq=False)
class OneList(SumKernel):
    """A ranking metric of all rows as one list, where a row drawn twice takes two ranks."""

    judged: Judged
    k: int | None
    rule: Rule
    _: KW_ONLY
    is_relative: bool = True

    @cached_property
    def _levels(self) -> Floats:
        return np.unique(self.judged.gains[self.judged.gains > 0])[::-1]

    def score(self, notes: Notes) -> Floats:
        return self.rule(self.judged.lists(self.k))[0, ...]

    def sums(self) -> Sequence[Sum]:
        """A step is a group of ties with a relevant row, or a run of rows with one gain."""
        gains, scores = self.judged.gains, self.judged.scores
        rows = self.judged.best_first()[: np.count_nonzero(scores > -np.inf)]
        ranked, is_relevant = gains[rows], gains[rows] > 0
        first = np.flatnonzero(starts(scores[rows]) | self.judged.keep_order)
        least, most = (each.reduceat(ranked, first) for each in (np.minimum, np.maximum))
        is_new = (most > 0) & (starts(most) | starts(least) | (least < most))
        sizes = np.diff(first, append=len(rows))
        step, in_step = np.repeat(np.cumsum(is_new) - 1, sizes), np.repeat(most > 0, sizes)
        n_steps, is_tied = max(int(is_new.sum()), 1), in_step & ~is_relevant
        judged = np.flatnonzero(gains)
        return [
            # The other rows only push later steps down.
            Sum(n_steps + 1, step[~in_step] + 1, rows[~in_step]),
            Sum(n_steps, step[is_tied], rows[is_tied]),
            Sum(n_steps, step[is_relevant], rows[is_relevant]),
            Sum(n_steps, step[is_relevant], rows[is_relevant], ranked[is_relevant]),
            Sum(len(self._levels), np.searchsorted(-self._levels, -gains[judged]), judged),
        ]

    def gradient(self) -> None:
        """Ranks move in whole steps, so the value has no derivative."""

    def widened(self, totals: list[Array]) -> list[Floats]:
        # Each part is widened when its turn comes.
        return totals

    def finish(self, totals: list[Floats], notes: Notes | None) -> Floats:
        """Take a few resamples at a time, since the rules make many arrays of their size."""
        n_steps, n_resamples = totals[0].shape
        width = max(_VALUES_IN_A_PART // n_steps, _NARROWEST_PART)
        values = []
        for start in range(0, n_resamples, width):
            part = [each[:, start : start + width].astype(np.float64) for each in totals]
            values.append(self._values(part))
        return np.concatenate(values, axis=-1)

    def _values(self, totals: Sequence[Floats]) -> Floats:
        between, tied, relevant, gain, levels = totals
        size = relevant + tied
        depth = np.full(size.shape[1], float(self.k or 0))
        if self.k is None:
            depth = np.einsum("ij->j", size) + np.einsum("ij->j", between)
        return self.rule(
            Lists(
                self._ties(size + between[:-1], size, relevant, gain),
                lambda: self._ties(levels, levels, levels, levels * self._levels[:, None]),
                levels.sum(axis=0),
                depth,
            )
        )

    def _ties(self, advance: Floats, size: Floats, relevant: Floats, gain: Floats) -> Ties:
        """``advance`` is how many ranks each step ends after the one before."""
        if self.k is not None:
            # Steps past the top k of every resample cannot count.
            reach = np.searchsorted(np.cumsum(advance.min(axis=1)), self.k) + 1
            advance, size, relevant, gain = (e[:reach] for e in (advance, size, relevant, gain))
        within = size.astype(np.intp)
        above = running_total(advance).astype(np.intp)
        above -= within
        sizes = np.maximum(within, 1)
        if self.k is not None:
            within = np.clip(min(self.k, 2**62) - above, 0, within)
        list_id = np.broadcast_to(np.arange(sizes.shape[1]), sizes.shape)
        return Ties(list_id, above, sizes, within, relevant, gain)

    def pooled(self, other: Self) -> Kernel:
        ranks = np.concatenate([self._ranks(), other._ranks()])
        judged = replace(self.judged, gains=twice(self.judged.gains), scores=ranks)
        return replace(self, n_rows=2 * self.n_rows, judged=judged)

    def _ranks(self) -> Floats:
        scores = self.judged.scores
        ranks = rankdata(-scores, method="ordinal" if self.judged.keep_order else "average")
        if self.judged.keep_order:
            # Rows that get the same rank from the two models keep row order too.
            ranks = ranks + np.arange(self.n_rows) / self.n_rows
        return np.where(scores > -np.inf, -ranks.astype(np.float64), -np.inf)

    def row_counts(self) -> Sequence[RowCounts]:
        return () if self.k is None else [RowCounts("top of one list", [self.k])]
