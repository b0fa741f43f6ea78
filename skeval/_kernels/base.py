"""A prepared metric: a function of how often each row is counted.

Counts are laid out with one row for each unit and one column for each resample. A sparse
product then reads a unit's counts for a whole batch from one place in memory.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, TypeAlias

from skeval._inference.small_samples import Adjustment
from skeval._inputs.arrays import Encoded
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

    def check_resamplable(self, units: Units) -> None:  # noqa: B027 - most kernels always are
        """Refuse a metric that cannot be resampled at any size, if there is a sign of that."""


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

    def check_resamplable(self, units: Units) -> None:
        self.loss.check_resamplable(units)


def _negated(values: Floats | None) -> Floats | None:
    return None if values is None else -values
