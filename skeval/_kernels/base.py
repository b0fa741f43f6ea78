"""A prepared metric: a function of how often each row is counted.

Counts are laid out with one row for each unit and one column for each resample. A sparse
product then reads a unit's counts for a whole batch from one place in memory.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from skeval._inference.resampled import few_groups_factor
from skeval._inference.small_samples import Adjustment
from skeval._inputs.encoding import Encoded
from skeval._notes import Notes
from skeval._typing import Array, Bools, Floats, Ints, Label

if TYPE_CHECKING:
    from skeval._kernels.sums import Sum

# Counts of shape (n_units, batch) in; values of shape (batch,) or (n_values, batch) out.
Statistic: TypeAlias = Callable[[Array], Floats]


@dataclass(frozen=True, eq=False)
class Units:
    """What a resample counts. Without ``of_row``, each row is its own unit."""

    count: int
    of_row: Ints | None = None
    # The rows in every resample, where that is fixed.
    n_drawn: int | None = None


class FewSums(NamedTuple):
    """A metric as a few sums over rows, weights included, and the formula of their totals."""

    sums: Sequence["Sum"]
    finish: Callable[[list[Floats]], Floats]


class RowCounts(NamedTuple):
    """Numbers of rows that a metric depends on. The diagnostics decide if any is too small."""

    kind: Literal[
        "true rows",
        "predicted rows",
        "rarest side",
        "kept queries",
        "top of one list",
        "certain",
        "beyond the cut",
    ]
    counts: Sequence[float]
    # The class that each count is of.
    labels: Sequence[Label] = (None,)


@dataclass(frozen=True, eq=False, kw_only=True)
class Kernel(ABC):
    """A metric with its inputs validated, encoded and sorted."""

    # Empty where NaN is a value that the user asked for.
    why_undefined: str = "these rows cannot give it a value"
    # Whether a row's part in a permutation can differ between models that agree on that row.
    is_relative: bool = False
    # Whether the metric means the same on a smaller sample.
    is_size_free: bool = True
    # Whether it is a mean of many small ratios, whose biases then add up to matter.
    is_biased: bool = False
    # Whether its bias is that of the largest of many noisy values.
    is_maximum: bool = False
    is_slow: bool = False
    # The range of its values, where these rows narrow that of the metric.
    bounds: tuple[float, float] | None = None

    @property
    def traits(self) -> dict[str, Any]:
        """Return the fields above, for a kernel that wraps this one."""
        return {each.name: getattr(self, each.name) for each in fields(Kernel)}

    @abstractmethod
    def score(self, notes: Notes) -> Floats:
        """Return the value with every row counted once."""

    @abstractmethod
    def bind(self, units: Units) -> Statistic:
        """Return the value as a function of the units' counts."""

    @abstractmethod
    def pooled(self, other: Self) -> "Kernel":
        """Return the metric over this model's rows followed by the same rows of another's."""

    def few_sums(self) -> FewSums | None:
        """Return the metric as sums, if they are few enough to compute for all shifts at once."""
        return None

    def cell_codes(self) -> Sequence[Encoded] | None:
        """Return codes such that rows which share them all are alike, if the metric has any."""
        return None

    def take(self, rows: Ints) -> "Kernel":
        """Return the metric on some rows. Only a kernel with ``cell_codes`` is asked to."""
        raise NotImplementedError

    def influence(self, rows: Ints | None = None) -> Floats | None:
        """Return the derivative of the value in each row's count, if that is known.

        Only a kernel with ``cell_codes`` is asked for some ``rows``.
        """
        return None

    def adjustment(self) -> Adjustment:
        """Return the small-sample correction that suits this kind of score."""
        return Adjustment()

    def denominators(self, units: Units) -> Iterator[Floats]:
        """Yield what each unit adds to each value's denominator, if it counts only some rows."""
        return iter(())

    def positives(self) -> Bools | None:
        """Mark the positive rows of a single curve, which DeLong's test needs."""
        return None

    def threshold(self) -> float | None:
        """Return the threshold at which the value is reached, for a metric that finds one."""
        return None

    def row_values(self) -> Floats | None:
        """Return each row's value, or NaN, if the metric rises with the mean of these."""
        return None

    def reads(self) -> Bools | bool:
        """Mark the rows on which the model's output can matter."""
        return True

    def row_counts(self) -> Sequence[RowCounts]:
        return ()

    def why_not_resamplable(self, units: Units) -> str | None:
        """Say why the metric cannot be resampled at any size, if there is a sign of that."""
        return None


@dataclass(frozen=True, eq=False)
class Negated(Kernel):
    """A loss as a score, so that nothing further on has to know which way a metric points."""

    loss: Kernel

    @classmethod
    def of(cls, loss: Kernel) -> Self:
        bounds = loss.bounds and (-loss.bounds[1], 0.0 - loss.bounds[0])
        return replace(cls(loss, **loss.traits), bounds=bounds)

    def score(self, notes: Notes) -> Floats:
        return 0.0 - self.loss.score(notes)

    def bind(self, units: Units) -> Statistic:
        statistic = self.loss.bind(units)
        return lambda counts: 0.0 - statistic(counts)

    def pooled(self, other: Self) -> Kernel:
        return self.of(self.loss.pooled(other.loss))

    def few_sums(self) -> FewSums | None:
        of_loss = self.loss.few_sums()
        if of_loss is None:
            return None
        return FewSums(of_loss.sums, lambda totals: 0.0 - of_loss.finish(totals))

    def cell_codes(self) -> Sequence[Encoded] | None:
        return self.loss.cell_codes()

    def take(self, rows: Ints) -> Kernel:
        return self.of(self.loss.take(rows))

    def influence(self, rows: Ints | None = None) -> Floats | None:
        return _negated(self.loss.influence(rows))

    def adjustment(self) -> Adjustment:
        return self.loss.adjustment().negated()

    def denominators(self, units: Units) -> Iterator[Floats]:
        return self.loss.denominators(units)

    def row_values(self) -> Floats | None:
        return _negated(self.loss.row_values())

    def reads(self) -> Bools | bool:
        return self.loss.reads()

    def row_counts(self) -> Sequence[RowCounts]:
        return self.loss.row_counts()

    def why_not_resamplable(self, units: Units) -> str | None:
        return self.loss.why_not_resamplable(units)


def _negated(values: Floats | None) -> Floats | None:
    return None if values is None else -values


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
class MeanOverSlices(MeanOfKernels):
    """The unweighted mean of one metric over slices, which share no row."""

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

    def adjustment(self) -> Adjustment:
        adjustments = [part.adjustment() for part in self.parts]
        if len(set(map(type, adjustments))) > 1:
            return Adjustment()
        return adjustments[0].of_mean(adjustments)

    def denominators(self, units: Units) -> Iterator[Floats]:
        by_part = [part.denominators(own) for part, own in self._with_units(units)]
        for of_slices in zip(*by_part, strict=False):
            yield np.sum([each / (each.sum() or 1) for each in of_slices], axis=0)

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


def parts_of(kernel: Kernel) -> Sequence[Kernel]:
    """Return the kernel of each run, repeat or fold that a mean is over, or else the kernel."""
    if isinstance(kernel, MeanOfKernels) and not isinstance(kernel, MeanOverSlices):
        return kernel.parts
    return [kernel]
