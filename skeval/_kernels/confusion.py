"""A metric of the whole confusion matrix, for the few that the counts of each class cannot give."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from skeval._kernels.base import Kernel
from skeval._kernels.labels import ClassCounts
from skeval._kernels.sums import Sum, SumKernel
from skeval._notes import Notes
from skeval._typing import Bools, Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class ConfusionCounts(ClassCounts):
    # From the table, of shape (true, predicted, batch), and whether each class has any row.
    formula: Callable[[Floats, Bools], Floats]

    def sums(self) -> Sequence[Sum]:
        size = len(self.pairs.classes)
        cells = Sum(size * size, self.pairs.truth.codes * size + self.pairs.predicted.codes)
        return [cells] if self.weight is None else [cells, replace(cells, weighted=False)]

    def add_up(self) -> list[Floats]:
        return SumKernel.add_up(self)

    def footprint(self) -> int:
        return 4 * len(self.pairs.classes) ** 2

    def finish(self, totals: list[Floats], notes: Notes | None) -> Floats:
        size = len(self.pairs.classes)
        table, rows = (each.reshape(size, size, -1) for each in (totals[0], totals[-1]))
        return self.formula(table, rows.sum(axis=0) + rows.sum(axis=1) > 0)

    def pooled(self, other: Self) -> Kernel:
        if other.pairs.classes != self.pairs.classes:
            raise ValueError(
                "method='permutation' needs both models to predict the same classes for this "
                "metric. Pass them all as labels=, or use method='adjusted'."
            )
        return super().pooled(other)
