"""What an interval or a test is about: a score or a pair of them, and each unit's influence."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, repeat
from typing import Any, Self

import numpy as np

from skeval._inference.distribution import SamplingDistribution, safe_unit
from skeval._inference.small_samples import Adjustment, Disagreement, InfluenceSummary
from skeval._inference.widening import UnseenUnit, degrees_of_freedom, kish
from skeval._inputs.arrays import InputArray
from skeval._inputs.eval_set import EvalSet
from skeval._kernels.base import Kernel, Units
from skeval._kernels.loops import sum_by
from skeval._kernels.means import MeanOfKernels, MeanOverSubsets, parts_of
from skeval._resampling.design import SamplingDesign
from skeval._scoring.scored_model import ScoredModel
from skeval._typing import Array, Bools, Floats, Ints, Response

# Without derivatives, the jackknife leaves the units out in this many random parts.
_MOST_PARTS = 255
# A difference below this share of the two influences is the error of their differentiation.
_ERROR_OF_SLOPES = 1e-7
_MOST_NAMED = 3
# A variance with fewer degrees of freedom than this rests on a few units.
_ENOUGH_DEGREES_OF_FREEDOM = 30
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Influence:
    """The influence of each unit on one kernel's value, or on the difference of two."""

    kernels: tuple[Kernel, ...]
    design: SamplingDesign
    # These are centred. There is one for each unit, for each of the design's cells, or for each
    # part of the jackknife.
    values: Floats
    # The values before those of each group were added up. Cells and the jackknife have none.
    of_rows: Floats | None = None
    # For the jackknife, the part that each unit is in.
    part_of_unit: Ints | None = None

    def __sub__(self, other: "Influence") -> "Influence":
        values = _minus(self.values, other.values)
        of_rows = None
        if self.of_rows is self.values:
            of_rows = values
        elif self.of_rows is not None and other.of_rows is not None:
            of_rows = _minus(self.of_rows, other.of_rows)
        return replace(self, kernels=self.kernels + other.kernels, values=values, of_rows=of_rows)

    @property
    def is_jackknife(self) -> bool:
        return self.part_of_unit is not None

    @property
    def cell_sizes(self) -> Ints | None:
        if self.design.cells is None or self.is_jackknife:
            return None
        return self.design.cells.sizes

    @cached_property
    def degrees_of_freedom(self) -> float:
        return degrees_of_freedom(self.values, self.cell_sizes)

    @property
    def standard_error(self) -> float:
        """Return the standard error that the units' influences imply, if they are independent."""
        unit = safe_unit(self.values)
        sizes = 1 if self.cell_sizes is None else self.cell_sizes
        return unit * float(np.sqrt((np.square(self.values / unit) * sizes).sum()))

    @property
    def is_dominated(self) -> bool:
        """Whether so few units make up the variance that resampling them cannot be trusted."""
        enough: float = _ENOUGH_DEGREES_OF_FREEDOM
        if self.design.unit == "groups":
            # Intervals are already widened for the number of groups, so far fewer will do.
            enough = min(enough, (self.design.n_groups or 0) / 3)
        return self.degrees_of_freedom < enough

    @cached_property
    def summary(self) -> InfluenceSummary:
        # A part of the jackknife that leaves no value behind has no influence to measure.
        if not np.isfinite(self.values).all():
            return InfluenceSummary()
        return InfluenceSummary(
            is_dominated=self.is_dominated,
            most_down=max(-float(self.values.min()), 0.0),
            most_up=max(float(self.values.max()), 0.0),
            n_units=len(self.values) if self.is_jackknife else self.design.units.count,
        )

    def of(self, rows: Ints) -> Floats | None:
        """Return the influence of some rows, if the kernels have derivatives."""
        if self.is_jackknife:
            return None
        if self.of_rows is not None:
            return self.of_rows[rows]
        return _combined([kernel.influence(rows) for kernel in self.kernels])

    @cached_property
    def most_influential(self) -> Ints:
        """Return the units that move the value most, the greatest first."""
        if self.cell_sizes is not None:
            return _largest(self.of(np.arange(self.design.n_rows)))
        if self.part_of_unit is None:
            return _largest(self.values)
        # Split the most influential parts again, until each unit stands alone.
        values = self.values
        part_of_unit = self.part_of_unit
        units = np.arange(len(part_of_unit))
        while len(units) > len(values):
            units = units[np.isin(part_of_unit[units], _largest(values))]
            if not units.size:
                return units
            part_of_unit = _split(units, self.design.units.count)
            values = _combined([_leave_out(k, self.design, part_of_unit) for k in self.kernels])
        return units[np.argsort(part_of_unit[units])][_largest(values)]


def _minus(a: Floats, b: Floats) -> Floats:
    difference = a - b
    if max(difference.max(), -difference.min()) <= _ERROR_OF_SLOPES * max(a.max(), -a.min()):
        return np.zeros_like(difference)
    return difference


def derivatives(kernels: Sequence[Kernel], design: SamplingDesign) -> list[Influence] | None:
    """Return the influence of each kernel, if all of them have derivatives."""
    rows, sizes = design.cells or (None, None)
    units = design.units
    found = []
    for kernel in kernels:
        of_rows = kernel.influence(rows)
        if of_rows is None or not np.isfinite(of_rows.sum()):
            return None
        values = of_rows if units.of_row is None else sum_by(units.of_row, of_rows)
        values -= np.average(values, weights=sizes)
        found.append(Influence((kernel,), design, values, of_rows if rows is None else None))
    return found


def jackknife(kernels: Sequence[Kernel], design: SamplingDesign) -> list[Influence]:
    """Measure kernels on the same random parts of the units, so that any two can be subtracted."""
    parts = _split(np.arange(design.units.count), design.units.count)
    return [
        Influence((each,), design, _leave_out(each, design, parts), part_of_unit=parts)
        for each in kernels
    ]


def _split(units: Ints, n_units: int) -> Ints:
    """Deal some units at random into equal parts, numbered from 0. The others are in part -1."""
    part_of_unit = np.full(n_units, -1)
    part_of_unit[np.random.default_rng(0).permutation(units)] = np.arange(len(units)) % _MOST_PARTS
    return part_of_unit


def _leave_out(kernel: Kernel, design: SamplingDesign, part_of_unit: Ints) -> Floats:
    """Return how much each part adds to the value: the jackknife."""
    of_row = design.units.of_row
    n_parts = int(part_of_unit.max()) + 1
    part_of_row = (part_of_unit if of_row is None else part_of_unit[of_row]) + 1
    counts = 1 - np.eye(n_parts + 1, dtype=np.int16)
    counts[0] = 1
    statistic = kernel.bind(Units(n_parts + 1, part_of_row))
    try:
        values = statistic(counts)
    except Exception:
        if not kernel.is_slow:
            raise
        # A user's function may work on resamples, yet not on fewer rows.
        return np.full(n_parts, np.nan)
    with np.errstate(invalid="ignore"):
        effects = values[0] - values[1:]
    # A part without which there is no value decides everything.
    if not (is_defined := np.isfinite(effects)).all():
        return np.where(is_defined, 0.0, 1.0)
    return np.asarray(effects - effects.mean() if part_of_unit.min() == 0 else effects)


def _combined(values: Sequence[Any]) -> Floats:
    return np.asarray(values[0] - values[1] if len(values) == 2 else values[0])


def _largest(values: Any) -> Ints:
    sizes = np.abs(values)
    order = np.argsort(-sizes, kind="stable")[:_MOST_NAMED]
    return np.asarray(order[sizes[order] > 0.1 * sizes.max()])


@dataclass(frozen=True, eq=False, kw_only=True)
class Score:
    """A value of a kernel, on a test set or on a slice of it."""

    value: float
    kernel: Kernel
    design: SamplingDesign
    adjustment: Adjustment
    bounds: tuple[float, float] = (0.0, 1.0)
    # For a kernel with several values, such as one for each class, which of them this is.
    column: int = 0
    # The effective number of groups in its denominator, if it counts only some of the rows.
    counted_groups: float | None = None
    influence: Influence | None = None
    # How many times the bias of the resamples must be subtracted from them.
    n_biases: float = 0

    @property
    def n_groups(self) -> float | None:
        if self.counted_groups is None or self.design.n_groups is None:
            return self.design.n_groups
        return min(self.counted_groups, self.design.n_groups)

    @property
    def influence_summary(self) -> InfluenceSummary:
        return InfluenceSummary() if self.influence is None else self.influence.summary


def column_scores(
    kernel: Kernel, design: SamplingDesign, adjustments: Sequence[Adjustment]
) -> list[Score]:
    """Return the scores of a kernel whose values are shares, such as each class's recall."""
    values = kernel.score([]).tolist()
    counted = chain(_counted_groups(kernel, design), repeat(None))
    return [
        Score(
            value=values[column],
            kernel=kernel,
            design=design,
            adjustment=adjustment,
            column=column,
            counted_groups=next(counted),
        )
        for column, adjustment in enumerate(adjustments)
    ]


def _counted_groups(kernel: Kernel, design: SamplingDesign) -> list[float | None]:
    if design.groups is None:
        return []
    denominators = kernel.denominators(design.units)
    return [max(kish(each), 2) if each.any() else None for each in denominators]


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelScore(Score):
    """One model's score on one metric."""

    metric: str
    name: str
    model: ScoredModel
    eval_set: EvalSet

    @classmethod
    def of(
        cls,
        metric: str,
        name: str,
        model: ScoredModel,
        eval_set: EvalSet,
        design: SamplingDesign,
        influence: Influence | None,
    ) -> Self:
        adjustment = model.kernel.adjustment()
        return cls(
            metric=metric,
            name=name,
            model=model,
            eval_set=eval_set,
            value=model.score,
            kernel=model.kernel,
            design=design,
            adjustment=adjustment,
            bounds=model.kernel.bounds or adjustment.bounds or model.bound.bounds,
            counted_groups=next(iter(_counted_groups(model.kernel, design)), None),
            influence=influence,
            n_biases=_n_biases(model, adjustment, eval_set, design),
        )

    @property
    def title(self) -> str:
        return f"the {self.metric} of {self.name!r}"

    @property
    def has_fixed_classes(self) -> bool:
        """Whether its bias comes from resampling class counts that the test set had fixed."""
        return self.n_biases == 1

    @cached_property
    def n_deciding_units(self) -> float:
        n_units = self.n_groups or self.design.n_rows
        if self.kernel.row_values() is not None:
            return n_units
        return min(n_units, n_balanced(self.eval_set.truth, self.model.bound.response))

    @cached_property
    def row_merits(self) -> Array | None:
        """Return how well the model does on each row that counts, where a row alone can tell."""
        model = self.model
        truth = self.eval_set.truth
        merits: Array | None = model.kernel.row_values()
        if model.bound.response == "label" and model.outputs and not truth.is_matrix:
            merits = ~truth.differs_from(model.outputs[0]) & model.kernel.reads()
        elif merits is not None and model.bound.is_ranking:
            merits = merits.round(12)
        if merits is None or self.eval_set.weight is None:
            return merits
        return merits[self.eval_set.weight > 0]


def n_balanced(truth: InputArray, response: Response) -> float:
    """Return the number of rows if every class were the rarest, for a score that counts classes."""
    if response in ("value", "ranking"):
        return math.inf
    if truth.is_matrix or truth.is_continuous or not truth.is_hashable:
        return math.inf
    counts = truth.labels.counts
    counts = counts[counts > 0]
    n_rows = float(len(counts) * counts.min())
    # A row at the wrong end of a ranking also counts against the other classes.
    return n_rows / 2 if response == "score" else n_rows


def _n_biases(
    model: ScoredModel, adjustment: Adjustment, eval_set: EvalSet, design: SamplingDesign
) -> float:
    """The estimate is biased, and the resamples are biased again relative to it.

    So the bootstrap bias is subtracted twice. But the bias comes from class counts that vary, so
    where those were fixed, only the resamples are biased.
    """
    if not adjustment.resamples_show_bias:
        return 0
    # The biases of many small slices or folds do not average out, as their random errors do.
    is_over_subsets = isinstance(parts_of(model.kernel)[0], MeanOverSubsets)
    if not model.kernel.is_biased and not is_over_subsets:
        return 0
    if model.kernel.is_maximum:
        # This bias grows as the variance to the power 2/3, and resampling doubles the variance.
        return float(1 + 1 / (2 ** (2 / 3) - 1))
    if is_over_subsets:
        return 2
    if model.bound.response != "label" or eval_set.truth.is_matrix or design.unit != "rows":
        return 2
    labels = eval_set.truth.labels
    if len(labels.classes) > 2 and not np.ptp(labels.counts):
        # Classes of exactly one size were probably fixed by design.
        return 1
    if isinstance(model.kernel, MeanOfKernels):
        fold = model.kernel.rows[0]
        share = len(fold) / design.n_rows
        in_fold = np.bincount(labels.codes[fold], minlength=len(labels.classes))
        if np.abs(in_fold - share * labels.counts).max() <= 1:
            # In stratified folds, the counts vary only as much as those of all the rows do.
            return 1 + share
    return 2


@dataclass(frozen=True, eq=False)
class Pair:
    """Two models on the same rows, or one model on two slices."""

    a: ModelScore
    b: ModelScore

    @property
    def is_paired(self) -> bool:
        return self.a.eval_set is self.b.eval_set

    @property
    def value(self) -> float:
        return self.a.value - self.b.value

    @property
    def bounds(self) -> tuple[float, float]:
        """Return the least and the most that the difference can be."""
        return self.a.bounds[0] - self.b.bounds[1], self.a.bounds[1] - self.b.bounds[0]

    @property
    def names(self) -> str:
        return f"{self.a.name!r} and {self.b.name!r}"

    @property
    def title(self) -> str:
        return f"the difference in {self.a.metric} between {self.names}"

    @property
    def n_groups(self) -> float | None:
        counts = [score.n_groups for score in (self.a, self.b) if score.n_groups is not None]
        if self.is_paired:
            # A group says something about the difference if it counts for either model.
            return max(counts, default=None)
        return min(counts, default=None)

    @cached_property
    def differs(self) -> Bools:
        """Mark the rows on which the two models' outputs may differ."""
        return self.a.model.differs_from(self.b.model, self.a.design.n_rows)

    @cached_property
    def influence(self) -> Influence | None:
        if self.a.influence is None or self.b.influence is None or not self.is_paired:
            return None
        return self.a.influence - self.b.influence

    @cached_property
    def n_disagreements(self) -> int:
        """Count the rows on which the models differ, among those that the metric reads."""
        matters = self.differs & self.a.kernel.reads()
        weight = self.a.eval_set.weight
        return int(np.count_nonzero(matters if weight is None else weight[matters]))

    @cached_property
    def n_changed_queries(self) -> int | None:
        """For a mean over queries, count those whose value differs between the models."""
        if not self.a.model.bound.is_ranking:
            return None
        a, b = self.a.kernel.row_values(), self.b.kernel.row_values()
        if a is None or b is None:
            return None
        return int(np.count_nonzero(abs(a - b) > 1e-12))

    @property
    def _step_of_range(self) -> float:
        """Return one unit's share of the range of the scores."""
        scores = (self.a, self.b)
        low, high = self.a.bounds
        width = high - low
        if not math.isfinite(width):
            # A score's size is a poor guide to its range, so it serves only if no unit moves it.
            width = max(abs(score.value) for score in scores) or 1.0
            most_moved = max(score.influence_summary.largest for score in scores)
            if most_moved > _ROUNDING * width:
                return 0.0
        return width / self.a.n_deciding_units

    @property
    def _disagreement(self) -> Disagreement:
        count = self.n_changed_queries
        if count is None:
            count = self.n_disagreements
        step = self._step_of_range
        if self.influence is None:
            return Disagreement(InfluenceSummary(), count, step)
        error = math.inf
        # The error costs a pass through the rows, and is only ever set against the step.
        if step and np.isfinite(self.influence.values).all():
            error = self.influence.standard_error
        return Disagreement(self.influence.summary, count, step, error)

    @property
    def unseen_unit(self) -> UnseenUnit:
        a, b = self.a, self.b
        if self.is_paired:
            shown = self._disagreement
            of_a = a.adjustment.unseen_in_difference(shown, a.influence_summary)
            of_b = b.adjustment.unseen_in_difference(shown, b.influence_summary)
        else:
            of_a = a.adjustment.unseen_in_gap(a.influence_summary)
            of_b = b.adjustment.unseen_in_gap(b.influence_summary)
        return of_a.joined(of_b.mirrored())

    def unseen_row(self, distribution_of: Callable[[Score], SamplingDistribution]) -> float:
        """For two proportions, return the share that one more row or group would have in them."""
        shares = [each.adjustment.unseen_row(distribution_of(each)) for each in (self.a, self.b)]
        if not all(shares):
            return 0.0
        return max(shares)
