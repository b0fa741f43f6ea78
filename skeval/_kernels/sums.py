"""Metrics that are a formula of sums over rows, which nearly all are."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from scipy import sparse

from skeval._inference.small_samples import Adjustment, Proportion
from skeval._inference.widening import kish
from skeval._inputs.arrays import Encoded, encode
from skeval._inputs.predictions import Predictions
from skeval._kernels.base import FewSums, Kernel, RowCounts, Statistic, Units
from skeval._kernels.loops import STEP, differentiate, divide, multiplier, sum_by, twice
from skeval._notes import Notes
from skeval._typing import Array, Floats, Ints

# Totals of shape (size, batch) in. Notes are collected for the whole test set only.
Finish: TypeAlias = Callable[[list[Floats], Notes | None], Floats]
_MAX_TOTALS = 2**23
_GLANCE = 512
# With more totals than this, a transform for each is slower than a sparse product for all.
_FEW_TOTALS = 64
# Differentiating a formula numerically costs the square of its number of totals.
_MAX_DIFFERENTIATED = 1024
# Counts move by this much in a trial, so the value moves by this share of its standard error.
_NUDGE = 0.05
_N_TRIALS = 4
_TOLERANCE = 0.01


@dataclass(frozen=True, eq=False)
class Sum:
    """Totals in ``size`` bins: entry ``i`` adds ``values[i]`` to ``bins[i]`` when ``rows[i]`` is.

    By default there is one entry for each row, of value 1, all in one bin.
    """

    size: int = 1
    bins: Ints | None = None
    rows: Ints | None = None
    values: Floats | None = None
    weighted: bool = True

    @property
    def counts_rows(self) -> bool:
        return self.bins is None and self.rows is None and self.values is None

    def entries(self, n_rows: int) -> tuple[Ints, Ints, Floats]:
        """Return bins, rows and values with the defaults filled in."""
        rows = np.arange(n_rows) if self.rows is None else self.rows
        bins = np.zeros(len(rows), dtype=np.intp) if self.bins is None else self.bins
        return bins, rows, np.ones(len(rows)) if self.values is None else self.values

    def times(self, weight: Floats | None) -> "Sum":
        if weight is None or not self.weighted:
            return self
        weight = weight if self.rows is None else weight.take(self.rows)
        return replace(self, values=weight if self.values is None else weight * self.values)

    def add_influence(self, slopes: Floats, influence: Floats) -> None:
        """Add each entry's effect on a value, which has these slopes in the bins, to its row."""
        effects = slopes[0] if self.bins is None else slopes.take(self.bins)
        effects = effects if self.values is None else effects * self.values
        if self.rows is None:
            influence += effects
        else:
            np.add.at(influence, self.rows, effects)

    def by_unit(self, n_rows: int, units: Units) -> Any:
        """Return the sparse matrix that turns the units' counts into the totals."""
        bins, rows, values = self.entries(n_rows)
        columns = rows if units.of_row is None else units.of_row[rows]
        # Entries that share a bin and a cluster are added up here, once.
        where = bins.astype(np.int32), columns.astype(np.int32)
        return sparse.csr_array((values, where), shape=(self.size, units.count))

    def by_row(self, n_rows: int) -> Any:
        bins, rows, values = self.entries(n_rows)
        return sparse.coo_array((values, (rows, bins)), shape=(n_rows, self.size))

    def total(self, n_rows: int) -> Floats:
        if self.bins is not None:
            return sum_by(self.bins, self.values, self.size)[:, None]
        count = n_rows if self.rows is None else len(self.rows)
        return np.full((1, 1), count if self.values is None else self.values.sum(), dtype=float)


def _totals_by_counts(
    sums: Sequence[Sum], n_rows: int, units: Units
) -> Callable[[Array], list[Array]]:
    """Return the totals of each sum, as a function of the units' counts."""
    if all(each.values is None and each.rows is not None for each in sums):
        # Sums that count different rows take one pass over the units between them.
        multiply = multiplier(sparse.vstack([each.by_unit(n_rows, units) for each in sums], "csr"))
        edges = np.cumsum([each.size for each in sums])[:-1]
        return lambda counts: np.split(multiply(counts), edges)

    def bind(total: Sum) -> Callable[[Array], Array]:
        if units.n_drawn and total.counts_rows:
            return lambda counts: np.full((1, counts.shape[1]), units.n_drawn)
        return multiplier(total.by_unit(n_rows, units))

    multipliers = list(map(bind, sums))
    return lambda counts: [multiply(counts) for multiply in multipliers]


@dataclass(frozen=True, eq=False)
class SumKernel(Kernel):
    """A metric that is a formula of sums over rows. Nearly every metric is one."""

    n_rows: int
    weight: Floats | None

    @abstractmethod
    def sums(self) -> Sequence[Sum]: ...

    @abstractmethod
    def finish(self, totals: list[Floats], notes: Notes | None) -> Floats: ...

    @cached_property
    def totals(self) -> list[Floats]:
        return self.add_up()

    def add_up(self) -> list[Floats]:
        return [each.times(self.weight).total(self.n_rows) for each in self.sums()]

    def score(self, notes: Notes) -> Floats:
        return self.finish(self.totals, notes)[..., 0]

    def gradient(self) -> Sequence[Floats] | None:
        """Return the derivative of the value in each total."""
        return self.differences(STEP)

    def differences(self, step: float) -> Sequence[Floats] | None:
        edges = np.cumsum([len(each) for each in self.totals])
        if edges[-1] > _MAX_DIFFERENTIATED:
            return None
        sums = [each.times(self.weight) for each in self.sums()]
        # A total of mixed signs can be near 0 without being small.
        sizes = [
            total if each.values is None else replace(each, values=abs(each.values)).total(0)
            for each, total in zip(sums, self.totals, strict=True)
        ]
        slopes = differentiate(
            lambda totals: self.finish(np.split(totals, edges[:-1]), None),
            np.concatenate(self.totals)[:, 0],
            np.concatenate(sizes)[:, 0],
            step,
        )
        return np.split(slopes, edges[:-1])

    @cached_property
    def _gradient(self) -> Sequence[Floats] | None:
        return self.gradient()

    def influence(self, rows: Ints | None = None) -> Floats | None:
        if self._gradient is None:
            return None
        part: Any = self if rows is None else self.take(rows)
        influence = np.zeros(part.n_rows)
        for each, slopes in zip(part.sums(), self._gradient, strict=True):
            each.times(part.weight).add_influence(slopes, influence)
        return influence

    def bind(self, units: Units) -> Statistic:
        sums = self.sums()
        totals_of = _totals_by_counts(
            [each.times(self.weight) for each in sums], self.n_rows, units
        )
        width = max(1, _MAX_TOTALS // sum(each.size for each in sums))

        def statistic(counts: Array) -> Floats:
            parts = []
            for start in range(0, counts.shape[1], width):
                totals = totals_of(counts[:, start : start + width])
                parts.append(self.finish(self.widened(totals), None))
            return np.concatenate(parts, axis=-1)

        return statistic

    def few_sums(self) -> FewSums | None:
        if sum(len(each) for each in self.totals) > _FEW_TOTALS:
            return None
        sums = [each.times(self.weight) for each in self.sums()]
        return FewSums(sums, lambda totals: self.finish(totals, None))

    def widened(self, totals: list[Array]) -> list[Floats]:
        """Return totals that may be narrow integers as ``finish`` takes them."""
        return [each.astype(np.float64, copy=False) for each in totals]

    def pooled(self, other: Self) -> Kernel:
        sums = []
        for mine, theirs in zip(self.sums(), other.sums(), strict=True):
            bins, rows, values = theirs.entries(self.n_rows)
            pairs: Any = zip(
                mine.entries(self.n_rows), (bins, rows + self.n_rows, values), strict=True
            )
            bins, rows, values = map(np.concatenate, pairs)
            sums.append(replace(mine, bins=bins, rows=rows, values=values))
        return Formula(2 * self.n_rows, twice(self.weight), sums, self.finish)


@dataclass(frozen=True, eq=False)
class Formula(SumKernel):
    """A kernel given outright by its sums and the function that finishes them."""

    terms: Sequence[Sum]
    formula: Finish
    # What each row adds to the value, for a formula that only rises with their sum.
    values: Floats | None = None
    _: KW_ONLY
    usual_adjustment: Adjustment = field(default_factory=Adjustment)

    def sums(self) -> Sequence[Sum]:
        return self.terms

    def adjustment(self) -> Adjustment:
        return self.usual_adjustment

    def finish(self, totals: list[Floats], notes: Notes | None) -> Floats:
        return self.formula(totals, notes)

    def row_values(self) -> Floats | None:
        return self.values


@dataclass(frozen=True, eq=False)
class Mean(SumKernel):
    """The mean of one value for each of ``rows``, or for every row."""

    values: Floats
    rows: Ints | None = None
    _: KW_ONLY
    # Whether values of 0 and 1 mean wrong and right.
    is_share: bool = False
    # Whether each value is the share of right answers among several for its row.
    averages_outcomes: bool = False
    limiting_counts: Sequence[RowCounts] = ()
    # The small-sample correction, unless the values turn out to be outcomes.
    usual_adjustment: Adjustment = field(default_factory=Adjustment)

    def sums(self) -> Sequence[Sum]:
        return [Sum(rows=self.rows, values=self.values), Sum(rows=self.rows)]

    def finish(self, totals: list[Floats], notes: Notes | None) -> Floats:
        return divide(totals[0][0], totals[1][0])

    def gradient(self) -> Sequence[Floats]:
        total, weight = (each[0] for each in self.totals)
        return [divide(1, weight), divide(-divide(total, weight), weight)]

    def cell_codes(self) -> Sequence[Encoded] | None:
        if self.weight is not None or self.rows is not None:
            return None
        has_few_values = len(np.unique(self.values[:_GLANCE])) <= _GLANCE // 16
        return [encode(self.values, "the values")] if has_few_values else None

    def take(self, rows: Ints) -> Kernel:
        return replace(self, n_rows=len(rows), values=self.values[rows])

    def adjustment(self) -> Adjustment:
        is_binary = self.is_share and np.isin(self.values, (0, 1)).all()
        if not is_binary and not self.averages_outcomes:
            return self.usual_adjustment
        if self.weight is None:
            return Proportion(len(self.values))
        return Proportion(kish(self.weight if self.rows is None else self.weight[self.rows]))

    def row_values(self) -> Floats:
        if self.rows is None:
            return self.values
        values = np.full(self.n_rows, np.nan)
        values[self.rows] = self.values
        return values

    def row_counts(self) -> Sequence[RowCounts]:
        return self.limiting_counts


def mean_or_total(values: Floats, predictions: Predictions, is_mean: bool, **traits: Any) -> Kernel:
    if is_mean:
        return Mean(len(values), predictions.weight, values, **traits)
    return Formula(
        len(values), predictions.given_weight, [Sum(values=values)], lambda t, _: t[0][0]
    )


class UserFormula(Formula):
    def gradient(self) -> Sequence[Floats] | None:
        """Return slopes only if they foretell what happens when the rows' counts are nudged.

        They do not where the formula rounds, or takes small differences of huge totals.
        """
        nudges = np.random.default_rng(0).choice([-_NUDGE, _NUDGE], (_N_TRIALS, self.n_rows))
        moves = [
            np.hstack([each.times(self.weight).times(own).total(self.n_rows) for own in nudges])
            for each in self.sums()
        ]
        above, below = (
            self.finish([at + sign * by for at, by in zip(self.totals, moves, strict=True)], None)
            for sign in (1, -1)
        )
        actual = (above - below) / 2
        allowed = _TOLERANCE * np.abs(actual).max() + 1e-12 * np.abs(above).max()
        for step in (STEP, STEP / 100):
            if (slopes := self.differences(step)) is not None:
                foretold = np.einsum("i,ij->j", np.concatenate(slopes), np.vstack(moves))
                if np.abs(foretold - actual).max() <= allowed:
                    return slopes
        return None
