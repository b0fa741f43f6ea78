"""The mean of one metric over runs, repeats, slices or folds."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from skeval._inference.small_samples import Adjustment
from skeval._inference.widening import few_groups_factor
from skeval._kernels.base import Kernel, RowCounts, Statistic, Units
from skeval._kernels.loops import divide, multiplier
from skeval._kernels.sums import Sum
from skeval._notes import Notes
from skeval._typing import Array, Bools, Floats, Ints, Label


@dataclass(frozen=True, eq=False)
class MeanOfKernels(Kernel):
    """The mean of one metric over several runs, or over folds that each test some of the rows."""

    parts: Sequence[Kernel]
    # The rows of each part, among all ``n_rows``.
    rows: Sequence[Ints]
    n_rows: int

    def score(self, notes: Notes) -> Floats:
        return np.asarray(np.mean([part.score(notes) for part in self.parts], axis=0))

    def bind(self, units: Units) -> Statistic:
        statistics = [part.bind(own) for part, own in self._with_units(units)]
        return lambda counts: np.mean([statistic(counts) for statistic in statistics], axis=0)

    def pooled(self, other: Self) -> Kernel:
        raise NotImplementedError("Runs and folds are never tested by permutation.")

    def influence(self, rows: Ints | None = None) -> Floats | None:
        total = np.zeros(self.n_rows)
        for part, own_rows in zip(self.parts, self.rows, strict=True):
            influence = part.influence()
            if influence is None:
                return None
            np.add.at(total, own_rows, influence)
        total /= len(self.parts)
        return total if rows is None else total[rows]

    def adjustment(self) -> Adjustment:
        adjustments = [part.adjustment() for part in self.parts]
        if len(set(map(type, adjustments))) > 1:
            return Adjustment()
        total = np.sum([each.sizes for each in adjustments], axis=0)
        return adjustments[0].with_sizes(total / self._times_tested)

    def denominators(self, units: Units) -> Iterator[Floats]:
        by_part = [part.denominators(own) for part, own in self._with_units(units)]
        return (np.sum(each, axis=0) for each in zip(*by_part, strict=False))

    def threshold(self) -> float | None:
        thresholds = [each for part in self.parts if (each := part.threshold()) is not None]
        return float(np.median(thresholds)) if thresholds else None

    def reads(self) -> Bools | bool:
        reads = np.zeros(self.n_rows, dtype=bool)
        for part, rows in zip(self.parts, self.rows, strict=True):
            reads[rows] |= part.reads()
        return reads

    def row_counts(self) -> Sequence[RowCounts]:
        totals: dict[tuple[int, Any], Counter[Label]] = {}
        for part in self.parts:
            for place, each in enumerate(part.row_counts()):
                total = totals.setdefault((place, each.kind), Counter())
                total.update(dict(zip(each.labels, each.counts, strict=True)))
        return [
            RowCounts(kind, [count / self._times_tested for count in total.values()], list(total))
            for (_, kind), total in totals.items()
        ]

    @cached_property
    def _times_tested(self) -> float:
        """Return in how many parts a row is, on average over the rows that are in any."""
        counts = np.bincount(np.concatenate(self.rows))
        return float(counts[counts > 0].mean())

    def _with_units(self, units: Units) -> Iterator[tuple[Kernel, Units]]:
        for part, rows in zip(self.parts, self.rows, strict=True):
            of_row = rows if units.of_row is None else units.of_row[rows]
            yield part, Units(units.count, of_row)


@dataclass(frozen=True, eq=False)
class MeanOverSubsets(MeanOfKernels):
    """The unweighted mean of one metric over sets of rows that share no row."""

    def adjustment(self) -> Adjustment:
        adjustments = [part.adjustment() for part in self.parts]
        if len(set(map(type, adjustments))) > 1:
            return Adjustment()
        return adjustments[0].of_mean(adjustments)

    def denominators(self, units: Units) -> Iterator[Floats]:
        by_part = [part.denominators(own) for part, own in self._with_units(units)]
        for of_slices in zip(*by_part, strict=False):
            yield np.sum([each / (each.sum() or 1) for each in of_slices], axis=0)


@dataclass(frozen=True, eq=False)
class MeanOverSlices(MeanOverSubsets):
    """The slices are fixed, so each has the same weight in every resample."""

    # The number of independent rows or groups in each slice.
    n_units: Sequence[float]

    def influence(self, rows: Ints | None = None) -> Floats | None:
        influence = super().influence()
        if influence is None:
            return None
        # Each slice's rows are measured from its own score, which makes their variance too small.
        for own_rows, n_units in zip(self.rows, self.n_units, strict=True):
            influence[own_rows] *= few_groups_factor(n_units)
        return influence if rows is None else influence[rows]

    def threshold(self) -> None:
        """Each slice has a threshold of its own."""

    def row_values(self) -> Floats | None:
        values = np.empty(self.n_rows)
        for part, rows in zip(self.parts, self.rows, strict=True):
            own = part.row_values()
            if own is None:
                return None
            values[rows] = own
        return values


@dataclass(frozen=True, eq=False)
class MeanOverFolds(MeanOverSubsets):
    """The mean over the folds of one pass, for a metric that compares rows with each other.

    In a resample, a fold weighs as much as the share of its rows that were drawn. Otherwise a fold
    that is one whole group would never vary. Of two classes, the rarer one's rows decide that.
    """

    # For each fold, the rows that decide its weight, and those that it cannot do without.
    deciding: Sequence[Ints]
    needed: Sequence[Ints]

    def bind(self, units: Units) -> Statistic:
        statistics = [where_possible(part, own) for part, own in self._with_units(units)]
        share_of_deciding = self._shares_drawn(self.deciding, units)
        share_of_needed = self._shares_drawn(self.needed, units)

        def statistic(counts: Array) -> Floats:
            values = np.array([each(counts) for each in statistics])
            is_defined = np.isfinite(values) & (share_of_needed(counts) > 0)
            weights = share_of_deciding(counts) * is_defined
            total = (weights * np.where(is_defined, values, 0)).sum(axis=0)
            return divide(total, weights.sum(axis=0))

        return statistic

    def _shares_drawn(self, rows: Sequence[Ints], units: Units) -> Statistic:
        sizes = np.array([len(each) for each in rows])
        by_fold = Sum(len(rows), np.repeat(np.arange(len(rows)), sizes), np.concatenate(rows))
        n_drawn = multiplier(by_fold.by_unit(self.n_rows, units))
        return lambda counts: n_drawn(counts) / sizes[:, None]

    def influence(self, rows: Ints | None = None) -> Floats | None:
        influence = super().influence()
        if influence is None:
            return None
        scores = np.array([part.score([]) for part in self.parts])
        for deciding, lead in zip(self.deciding, scores - scores.mean(), strict=True):
            influence[deciding] += lead / len(deciding) / len(scores)
        return influence if rows is None else influence[rows]


def where_possible(fold: Kernel, units: Units) -> Statistic:
    """Bind a fold's kernel. A user's function is undefined where it raises, as on one class."""
    statistic = fold.bind(units)

    def one_by_one(counts: Array) -> Floats:
        values = np.full(counts.shape[1], np.nan)
        for at in range(len(values)):
            with suppress(Exception):
                values[at] = statistic(counts[:, [at]])[0]
        return values

    return one_by_one if fold.is_slow else statistic


def parts_of(kernel: Kernel) -> Sequence[Kernel]:
    """Return the kernel of each run, repeat or fold that a mean is over, or else the kernel."""
    if isinstance(kernel, MeanOfKernels) and not isinstance(kernel, MeanOverSubsets):
        return kernel.parts
    return [kernel]
