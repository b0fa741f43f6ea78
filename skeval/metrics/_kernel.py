"""A prepared metric: a function of how often each row is counted.

Counts are laid out with one row for each unit and one column for each resample. A sparse
product then reads a unit's counts for a whole batch from one place in memory.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
from scipy import sparse

from skeval._typing import Array, Bools, Floats, Ints
from skeval._warnings import Notes

# Counts of shape (n_units, batch) in; values of shape (batch,) or (n_values, batch) out.
Statistic: TypeAlias = Callable[[Array], Floats]
# Totals of shape (size, batch) in. Notes are collected for the whole test set only.
Finish: TypeAlias = Callable[[list[Floats], Notes | None], Floats]

# Counts of dtype int16 never exceed this, so that a sum of _RUN of them fits in int16 too.
MAX_NARROW_COUNT = 63
_RUN = np.iinfo(np.int16).max // MAX_NARROW_COUNT
_MIN_NARROW_UNITS = 2048
_MAX_TOTALS = 2**23
# With fewer independent groups or queries than this, resampling is rough.
MIN_GROUPS = 30


@dataclass(frozen=True, eq=False)
class Units:
    """What a resample counts. Without ``of_row``, each row is its own unit."""

    count: int
    of_row: Ints | None = None


class Kernel(ABC):
    """A metric with its inputs validated, encoded and sorted."""

    why_undefined = "these rows cannot give it a value"
    why_too_small: str | None = None
    is_slow = False
    # Whether a row's part in a permutation can differ between models that agree on that row.
    is_relative = False
    # Whether the metric means the same on a smaller sample.
    is_size_free = True

    @abstractmethod
    def score(self, notes: Notes) -> Floats:
        """Return the value with every row counted once."""

    @abstractmethod
    def bind(self, units: Units) -> Statistic:
        """Return the value as a function of the units' counts."""

    @abstractmethod
    def pooled(self, other: Self) -> "Kernel":
        """Return the metric over this model's rows followed by the same rows of another's."""

    def too_small(self) -> str | None:
        """Say why resampling these rows cannot be trusted, if so."""
        return self.why_too_small

    def reads(self) -> Bools | bool:
        """Mark the rows on which the model's output can matter."""
        return True

    def doubt(self, units: Units) -> str | None:
        """Say why the metric cannot be resampled at any size, if there is a sign of that."""
        return None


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

    def entries(self, n_rows: int) -> tuple[Ints, Ints, Floats]:
        """Return bins, rows and values with the defaults filled in."""
        rows = np.arange(n_rows) if self.rows is None else self.rows
        bins = np.zeros(len(rows), dtype=np.intp) if self.bins is None else self.bins
        return bins, rows, np.ones(len(rows)) if self.values is None else self.values

    def times(self, weight: Floats | None) -> "Sum":
        if weight is None or not self.weighted:
            return self
        weight = weight if self.rows is None else weight[self.rows]
        return replace(self, values=weight if self.values is None else weight * self.values)

    def total(self, n_rows: int) -> Floats:
        if self.bins is not None:
            return sum_by(self.bins, self.values, self.size)[:, None]
        count = n_rows if self.rows is None else len(self.rows)
        return np.full((1, 1), count if self.values is None else self.values.sum(), dtype=float)


class Tally(Kernel):
    """A metric that is a formula of sums over rows. Nearly every metric is one."""

    def __init__(self, n_rows: int, weight: Floats | None) -> None:
        self.n_rows = n_rows
        self.weight = weight

    @abstractmethod
    def sums(self) -> Sequence[Sum]: ...

    @abstractmethod
    def finish(self, totals: list[Floats], notes: Notes | None) -> Floats: ...

    def totals(self) -> list[Floats]:
        return [each.times(self.weight).total(self.n_rows) for each in self.sums()]

    def footprint(self) -> int:
        """Return how many values ``finish`` holds for one resample, beyond its totals."""
        return 0

    def score(self, notes: Notes) -> Floats:
        return self.finish(self.totals(), notes)[..., 0]

    def bind(self, units: Units) -> Statistic:
        sums = self.sums()
        edges = np.cumsum([0] + [each.size for each in sums])
        multiply = _multiplier(self._matrix(sums, edges, units))
        width = max(1, _MAX_TOTALS // (int(edges[-1]) + self.footprint()))

        def statistic(counts: Array) -> Floats:
            parts = []
            for start in range(0, counts.shape[1], width):
                totals = multiply(counts[:, start : start + width])
                parts.append(self.finish(np.split(totals, edges[1:-1]), None))
            return np.concatenate(parts, axis=-1)

        return statistic

    def _matrix(self, sums: Sequence[Sum], edges: Ints, units: Units) -> Any:
        entries = [each.times(self.weight).entries(self.n_rows) for each in sums]
        bins = [entry[0] + edge for entry, edge in zip(entries, edges, strict=False)]
        rows = np.concatenate([entry[1] for entry in entries])
        values = np.concatenate([entry[2] for entry in entries])
        columns = rows if units.of_row is None else units.of_row[rows]
        # Entries that share a bin and a cluster are added up here, once.
        where = np.concatenate(bins, dtype=np.int32), columns.astype(np.int32)
        return sparse.csr_array((values, where), shape=(edges[-1], units.count))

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


class Formula(Tally):
    """A tally given by its sums and the function that finishes them."""

    def __init__(
        self, n_rows: int, weight: Floats | None, sums: Sequence[Sum], finish: Finish
    ) -> None:
        super().__init__(n_rows, weight)
        self._sums = sums
        self._finish = finish

    def sums(self) -> Sequence[Sum]:
        return self._sums

    def finish(self, totals: list[Floats], notes: Notes | None) -> Floats:
        return self._finish(totals, notes)


def mean_of(values: Floats, n_rows: int, weight: Floats | None, rows: Ints | None = None) -> Tally:
    """Return the mean of one value for each of ``rows``, or for every row."""
    sums = [Sum(rows=rows, values=values), Sum(rows=rows)]
    return Formula(n_rows, weight, sums, lambda totals, _: divide(totals[0][0], totals[1][0]))


def sum_by(bins: Ints, values: Array | None, size: int = 0) -> Floats:
    return np.bincount(bins, values, size).astype(np.float64, copy=False)


def divide(top: Any, bottom: Any, otherwise: float = np.nan) -> Floats:
    """Divide, giving ``otherwise`` where ``bottom`` is zero."""
    out = np.full(np.broadcast(top, bottom).shape, otherwise, dtype=np.float64)
    np.divide(top, bottom, out=out, where=bottom != 0)
    return out


def twice(values: Any) -> Any:
    return None if values is None else np.concatenate([values, values])


def _multiplier(matrix: Any) -> Statistic:
    """Return ``counts -> matrix @ counts``.

    No BLAS is involved, whose rounding would change with the threads a worker is given.
    The product is bound by memory traffic, so plain counting runs in int16, three times
    as fast as in float64. Long rows are cut into runs that cannot overflow.
    """
    if matrix.shape[1] < _MIN_NARROW_UNITS or not (matrix.data == 1).all():
        return lambda counts: matrix @ counts
    lengths = np.diff(matrix.indptr)
    long = np.flatnonzero(lengths > _RUN)
    in_long = np.repeat(lengths > _RUN, lengths)
    n_runs = -(-lengths[long] // _RUN)
    first_run = np.cumsum(n_runs) - n_runs
    runs = np.full(n_runs.sum(), _RUN)
    runs[first_run] = lengths[long] - (n_runs - 1) * _RUN
    lengths[long] = 0
    narrow = sparse.csr_array(
        (
            np.ones(matrix.nnz, dtype=np.int16),
            np.concatenate([matrix.indices[~in_long], matrix.indices[in_long]]),
            np.concatenate([[0], lengths, runs]).cumsum(dtype=matrix.indptr.dtype),
        ),
        shape=(len(lengths) + len(runs), matrix.shape[1]),
    )
    n_bins = len(lengths)

    def multiply(counts: Array) -> Floats:
        # Wider counts widen the product with them.
        totals: Floats = (narrow @ counts).astype(np.float64)
        if long.size:
            totals[long] = np.add.reduceat(totals[n_bins:], first_run, axis=0)
        return totals[:n_bins]

    return multiply
