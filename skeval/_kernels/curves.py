"""Reduce scores to the steps of their ROC curve, for two classes, many classes or many labels."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, partial
from itertools import permutations
from typing import Any, NamedTuple, Self, TypeAlias, cast

import numpy as np
from scipy import stats
from scipy.stats import rankdata

from skeval._inference.small_samples import Adjustment
from skeval._inference.widening import kish
from skeval._inputs.arrays import positions
from skeval._inputs.classes import classes_named, read_labels
from skeval._inputs.containers import dense, first_row
from skeval._inputs.options import listed
from skeval._inputs.predictions import Predictions, column_classes, is_binary, positive_scores
from skeval._kernels.base import Kernel, RowCounts, Statistic, Units
from skeval._kernels.labels import label_columns
from skeval._kernels.loops import before_each_round, dealt, divide, running_total, starts, twice
from skeval._kernels.sums import Formula, Mean, Sum, SumKernel
from skeval._notes import Note, Notes
from skeval._typing import Array, Bools, Floats, Ints, Label

MAX_OVO_CLASSES = 200


class Steps(NamedTuple):
    """Weights at each score that a positive row has, from the highest down.

    Arrays have shape (n_steps, batch), except for the two totals.
    """

    tp: Floats
    # Negatives that score the same; None if there are no such ties.
    tied: Floats | None
    # Negatives that score the same or higher.
    passed: Floats
    positives: Floats
    negatives: Floats
    # Positives that score the same or higher. It is only given where the steps have gaps.
    found: Floats | None = None


Rule: TypeAlias = Callable[[Steps], Floats]
# This many values of each of a few arrays stay in the processor's cache.
_VALUES_IN_A_LOT = 2**14
_MIN_LOTS = 4


@dataclass(frozen=True)
class Additive:
    """A rule that adds up a term for each step, and so can take the steps in any order."""

    add_up: Rule
    # From the sum of the terms, and the numbers of positives and negatives, to the value.
    finish: Callable[[Floats, Floats, Floats], Floats]
    needs_found: bool = False

    def __call__(self, steps: Steps) -> Floats:
        return self.finish(self.add_up(steps), steps.positives, steps.negatives)

    def gains_by_lots(self, tp: Array) -> bool:
        if tp.shape[1] == 1:
            return False
        # Copying floats into lots costs as much as one running total saves, but less than two do.
        return tp.dtype.kind == "i" or self.needs_found

    def in_lots(self, tp: Array, negatives: Array, n_lots: int) -> Floats:
        """Return the same value from a curve's totals, several times as fast.

        Each lot holds the steps that follow those of the lot before. So the running totals of a
        whole lot take one addition, where NumPy would accumulate one value at a time.
        """
        n_steps = len(tp)
        tp_lots = dealt(tp, n_lots)
        negative_lots = dealt(negatives[:n_steps], n_lots)
        tied_lots = None
        if len(negatives) > n_steps + 1:
            tied_lots = dealt(negatives[n_steps + 1 :], n_lots)
            negative_lots = negative_lots + tied_lots.astype(
                np.promote_types(tied_lots.dtype, np.int32)
            )
        found, n_positives = before_each_round(tp_lots)
        passed, n_passed = before_each_round(negative_lots)
        n_negatives = n_passed + negatives[n_steps]
        total = np.zeros(len(n_positives))
        for lot in range(n_lots):
            own = tp_lots[lot].astype(np.float64, copy=False)
            tied = None if tied_lots is None else tied_lots[lot].astype(np.float64, copy=False)
            passed += negative_lots[lot]
            if self.needs_found:
                found += own
            total += self.add_up(Steps(own, tied, passed, n_positives, n_negatives, found))
        return self.finish(total, n_positives, n_negatives)


@dataclass(frozen=True, eq=False)
class Curve(SumKernel):
    """A metric of how positive rows rank among negative ones."""

    is_positive: Bools
    scores: Floats
    rule: Rule
    # Which row each score is from, where that is not one to one.
    rows: Ints | None = None
    # Whether to make one step of positives with no negative between them, as a rule that is
    # linear along such a run allows.
    merge: bool = True
    # The rule's derivatives in each step's positives, in the negatives just above each step and
    # below the last, and in those tied with each step.
    slopes: Callable[[Steps], tuple[Floats, Floats, Floats]] | None = None
    # From the effective numbers of positives and negatives to the rule's adjustment.
    adjustment_of: Callable[[float, float], Adjustment] | None = None
    limiting_counts: Callable[[], Sequence[RowCounts]] = tuple
    # From each step's recall and precision, and the value, to the steps that reach that value.
    reaches: Callable[[Floats, Floats, float], Bools] | None = None
    _: KW_ONLY
    why_undefined: str = "it needs a positive and a negative class, and y_true has only one"
    is_relative: bool = True

    @cached_property
    def _sizes(self) -> tuple[Ints, Ints, Ints | None]:
        """Count each step's positives, the negatives between steps, and those tied with one.

        This takes two sorts of values, which cost a third of the sort of indices that only
        weights and resamples need.
        """
        positives, negatives = (-self.scores.compress(side) for side in self._sides())
        positives.sort()
        negatives.sort()
        (first,) = starts(positives).nonzero()
        levels = positives[first]
        above = negatives.searchsorted(levels)
        passed = above.copy()
        if negatives.size and (ties := negatives.take(above, mode="clip") == levels).any():
            passed[ties] = np.searchsorted(negatives, levels[ties], side="right")
        if self.merge:
            (kept,) = starts(above + passed).nonzero()
            first, above, passed = first[kept], above[kept], passed[kept]
        tp = np.concatenate([first, [len(positives)]])[1:] - first
        between = np.concatenate([above, [len(negatives)]])
        between[1:] -= passed
        tied = passed - above
        return tp, between, tied if tied.any() else None

    def _sides(self) -> tuple[Bools, Bools]:
        return self.is_positive, ~self.is_positive

    def add_up(self) -> list[Floats]:
        if self.weight is not None:
            return super().add_up()
        tp, between, tied = self._sizes
        negatives = between if tied is None else np.concatenate([between, tied])
        return [tp.astype(np.float64)[:, None], negatives.astype(np.float64)[:, None]]

    def sums(self) -> Sequence[Sum]:
        tp, between, tied = self._sizes
        n_steps = len(tp)
        bins: Ints = np.arange(n_steps + 1)
        sizes = between
        if tied is not None:
            bins = _interleave(bins, np.arange(n_steps + 1, 2 * n_steps + 1))
            sizes = _interleave(between, tied)
        positives, negatives = self._best_first
        return [
            Sum(n_steps, np.repeat(np.arange(n_steps), tp), positives),
            Sum(len(bins), np.repeat(bins, sizes), negatives),
        ]

    @cached_property
    def _best_first(self) -> list[Ints]:
        sides = [np.flatnonzero(side) for side in self._sides()]
        sides = [each.take(np.argsort(-self.scores.take(each))) for each in sides]
        return [(each if self.rows is None else self.rows[each]).astype(np.int32) for each in sides]

    def finish(self, totals: list[Floats], notes: Notes | None) -> Floats:
        tp, negatives = totals
        n_lots = tp.size // _VALUES_IN_A_LOT
        if isinstance(self.rule, Additive) and n_lots >= _MIN_LOTS and self.rule.gains_by_lots(tp):
            return self.rule.in_lots(tp, negatives, n_lots)
        return self.rule(self._steps(totals))

    def widened(self, totals: list[Array]) -> list[Floats]:
        # Running totals are faster in integers, so only what needs it is widened, and later.
        return totals

    def _steps(self, totals: list[Floats]) -> Steps:
        tp, negatives = totals
        tp = tp.astype(np.float64, copy=False)
        if len(negatives) > len(tp) + 1:
            negatives = negatives.astype(np.float64, copy=False)
        between, tied = negatives[: len(tp) + 1], negatives[len(tp) + 1 :]
        if len(tied):
            between = between.copy()
            between[:-1] += tied
        passed = running_total(between)
        positives = np.einsum("ij->j", tp)
        return Steps(tp, tied if len(tied) else None, passed[:-1], positives, passed[-1])

    def gradient(self) -> Sequence[Floats] | None:
        if self.slopes is None:
            return None
        of_tp, of_between, of_tied = self.slopes(self._steps(self.totals))
        return [of_tp[:, 0], np.concatenate([of_between, of_tied])[:, 0]]

    def adjustment(self) -> Adjustment:
        if self.adjustment_of is None:
            return Adjustment()
        if self.weight is None:
            return self.adjustment_of(*(float(each.sum()) for each in self.totals))
        weight = self.weight if self.rows is None else self.weight[self.rows]
        return self.adjustment_of(*(kish(weight[side]) for side in self._sides()))

    def threshold(self) -> float | None:
        if self.reaches is None:
            return None
        steps = self._steps(replace(self, merge=False).totals)
        found = running_total(steps.tp)
        # Above every score, no row is positive.
        levels = np.append(np.inf, np.unique(self.scores[self.is_positive])[::-1])
        recall = np.append(0, found / steps.positives)
        precision = np.append(0, divide(found, found + steps.passed, 0.0))
        return float(levels[np.argmax(self.reaches(recall, precision, float(self.score([]))))])

    def positives(self) -> Bools | None:
        return self.is_positive if self.rows is None else None

    def pooled(self, other: Self) -> Kernel:
        return replace(
            self,
            n_rows=2 * self.n_rows,
            weight=twice(self.weight),
            is_positive=twice(self.is_positive),
            # Raw scores on different scales would reveal which model each came from.
            scores=np.concatenate([rankdata(self.scores), rankdata(other.scores)]),
            rows=None if self.rows is None else np.append(self.rows, self.rows + self.n_rows),
        )

    def row_counts(self) -> Sequence[RowCounts]:
        counted = self.is_positive
        if self.weight is not None:
            counted = counted[(self.weight if self.rows is None else self.weight[self.rows]) > 0]
        n_positives = int(np.count_nonzero(counted))
        sides = RowCounts("rarest side", [n_positives, len(counted) - n_positives], [True, False])
        return [sides, *self.limiting_counts()]


def along_rows(is_positive: Bools, scores: Floats, rule: Rule) -> Floats:
    """Apply a rule to the labels of each row, with the rows in the place of resamples."""
    n_rows, n_labels = scores.shape
    step = rankdata(-scores, method="dense", axis=1).astype(np.intp) - 1
    cell = step * n_rows + np.arange(n_rows)[:, None]
    tp, tied = (
        np.bincount(cell[side], minlength=scores.size).reshape(n_labels, n_rows).astype(np.float64)
        for side in (is_positive, ~is_positive)
    )
    return rule(Steps(tp, tied, running_total(tied), tp.sum(axis=0), tied.sum(axis=0)))


def _interleave(outer: Ints, inner: Ints) -> Ints:
    woven = np.empty(len(outer) + len(inner), dtype=np.intp)
    woven[::2], woven[1::2] = outer, inner
    return woven


@dataclass(frozen=True, eq=False)
class Combined(Kernel):
    """A metric made of the values of several curves and the weight of each class."""

    parts: Sequence[Kernel]
    support: Formula
    combine: Callable[[Floats, Floats], Floats]
    _: KW_ONLY
    why_undefined: str = "it needs positive and negative rows of every class, and y_true lacks some"
    is_relative: bool = True

    def score(self, notes: Notes) -> Floats:
        values = np.array([part.score(notes) for part in self.parts])
        return self.combine(values[:, None], self.support.score(notes)[:, None])[..., 0]

    def bind(self, units: Units) -> Statistic:
        parts = [part.bind(units) for part in self.parts]
        support = self.support.bind(units)

        def statistic(counts: Array) -> Floats:
            return self.combine(np.array([part(counts) for part in parts]), support(counts))

        return statistic

    def pooled(self, other: Self) -> Kernel:
        parts = [a.pooled(b) for a, b in zip(self.parts, other.parts, strict=True)]
        return replace(self, parts=parts, support=cast(Formula, self.support.pooled(other.support)))

    def influence(self, rows: Ints | None = None) -> Floats | None:
        values = np.array([part.score([]) for part in self.parts])[:, None]
        support = self.support.score([])[:, None]
        # The combination is linear in the curves' values, and depends smoothly on the support.
        influence = replace(
            self.support, formula=lambda totals, _: self._at_support(values, totals[0])
        ).influence()
        defined = np.flatnonzero(~np.isnan(values))
        for i in defined.tolist():
            if influence is None or (own := self.parts[i].influence()) is None:
                return None
            alone = 0 * values
            alone[i] = 1
            influence += self.combine(alone, support) * own
        return influence

    def _at_support(self, values: Floats, support: Floats) -> Floats:
        return self.combine(np.repeat(values, support.shape[1], axis=1), support)

    def adjustment(self) -> Adjustment:
        adjustments = [part.adjustment() for part in self.parts]
        counted = [each for each in adjustments if each.sizes and each.sizes[0] > 0]
        if not counted:
            return Adjustment()
        typical = stats.hmean(np.abs([each.sizes for each in counted]))
        # Two curves see each confusion, so the classes hold half the evidence that they seem to.
        return counted[0].with_sizes(max(len(self.support.score([])) / 2, 1) * typical)

    def row_counts(self) -> Sequence[RowCounts]:
        return [counts for part in self.parts for counts in part.row_counts()]


def prepare_curves(
    predictions: Predictions,
    rule: Rule,
    *,
    average: str | None,
    labels: Any,
    pos_label: Label,
    multi_class: str = "ovr",
    symmetric: bool = False,
    merge: bool = True,
    slopes: Any = None,
    adjustment_of: Any = None,
    **traits: Any,
) -> Kernel:
    n_rows = len(predictions.truth)
    curve: Callable[..., Kernel] = partial(
        Curve,
        n_rows,
        predictions.weight,
        rule=rule,
        merge=merge,
        slopes=slopes,
        adjustment_of=adjustment_of,
        **traits,
    )
    if is_one_curve(predictions, pos_label):
        return curve(*positive_scores(predictions, pos_label, labels, symmetric=symmetric))
    if pos_label is not None and (pos_label != 1 or not predictions.truth.is_matrix):
        raise ValueError(
            f"pos_label={pos_label!r} asks for one class, but {predictions.output.name} has a "
            "column for each of many. Pass that class's column alone, or leave pos_label out."
        )
    is_positive, scores = _columns(predictions, average, labels)
    n_classes = scores.shape[1]
    if multi_class == "ovo" and not predictions.truth.is_matrix:
        if average not in ("macro", "weighted"):
            raise ValueError(
                f"multi_class='ovo' needs average='macro' or 'weighted'; got {average!r}."
            )
        if n_classes > MAX_OVO_CLASSES:
            raise ValueError(
                f"multi_class='ovo' needs a curve for each ordered pair of the {n_classes:,} "
                f"classes, and takes at most {MAX_OVO_CLASSES}. Use multi_class='ovr'."
            )
        pairs = list(permutations(range(n_classes), 2))
        subsets = (np.flatnonzero(is_positive[:, a] | is_positive[:, b]) for a, b in pairs)
        parts = [
            curve(is_positive[rows, a], scores[rows, a], rows=rows)
            for (a, _), rows in zip(pairs, subsets, strict=True)
        ]
        combine = partial(_over_pairs, np.array(pairs, dtype=np.intp).reshape(-1, 2), average)
    elif average == "micro":
        rows = np.repeat(np.arange(n_rows), n_classes)
        return curve(is_positive.ravel(), scores.ravel(), rows=rows)
    elif average == "samples":
        return _mean_over_rows(along_rows(is_positive, scores, rule), predictions)
    else:
        parts = [curve(is_positive[:, c], scores[:, c]) for c in range(n_classes)]
        combine = partial(_over_classes, average, predictions.comparing)
    rows, classes = np.nonzero(is_positive)
    support = Formula(
        n_rows, predictions.weight, [Sum(n_classes, classes, rows)], lambda t, _: t[0]
    )
    return Combined(parts, support, combine, **traits)


def is_one_curve(predictions: Predictions, pos_label: Label) -> bool:
    """Whether the task is binary, or pos_label picks one of many columns of known classes."""
    if is_binary(predictions) or pos_label is None or predictions.truth.is_matrix:
        return is_binary(predictions)
    named = classes_named(predictions.output.headers, predictions.truth.labels.classes)
    return bool(predictions.classes or named)


def _columns(predictions: Predictions, average: str | None, labels: Any) -> tuple[Bools, Floats]:
    """Return the truth and the scores, with a column for each class to average over."""
    scores = predictions.output.scores
    if predictions.truth.is_matrix:
        predictions.check_same_shape()
        columns = slice(None) if labels is None else label_columns(labels, scores.shape[1])
        return dense(predictions.truth.indicator)[:, columns], scores[:, columns]
    truth = predictions.truth.labels
    classes = column_classes(predictions, labels)
    wanted = tuple(sorted(classes))
    if labels is not None:
        wanted = read_labels(labels, classes)
    elif predictions.comparing or predictions.classes is None:
        wanted = truth.classes
    if not set(wanted) <= set(classes):
        raise ValueError(
            f"labels holds {listed(wanted)}, but the model's classes_ are {listed(classes)}. "
            "Name only classes that the model scores."
        )
    is_positive = truth.codes_in(wanted)[:, None] == np.arange(len(wanted))
    return is_positive, scores[:, positions(wanted, classes)]


def _mean_over_rows(values: Floats, predictions: Predictions) -> Kernel:
    weight, is_defined = predictions.weight, ~np.isnan(values)
    lacking = ~is_defined if weight is None else ~is_defined & (weight > 0)
    if lacking.any() and is_defined.any():
        predictions.notes.append(
            Note(
                "undefined value",
                f"{lacking.sum():,} of the rows, the first at position {first_row(lacking)}, have "
                "no labels to rank against each other, and are left out of the mean over rows.",
            )
        )
    rows = np.flatnonzero(is_defined)
    why_undefined = "no row has labels to rank against each other"
    return Mean(len(values), weight, values[rows], rows, is_share=True, why_undefined=why_undefined)


def _over_classes(
    average: str | None, skips_absent: bool, values: Floats, support: Floats
) -> Floats:
    if average is None:
        return values
    weights = support if average == "weighted" else np.ones_like(values)
    return _weighted_mean(values, weights * ~np.isnan(values) if skips_absent else weights)


def _over_pairs(pairs: Array, average: str | None, values: Floats, support: Floats) -> Floats:
    """Hand and Till's mean over the pairs of classes that have rows."""
    first, second = support[pairs[:, 0]], support[pairs[:, 1]]
    present = (first > 0) & (second > 0)
    return _weighted_mean(values, present * (first + second if average == "weighted" else 1.0))


def _weighted_mean(values: Floats, weights: Floats) -> Floats:
    return divide(np.where(weights > 0, values * weights, 0.0).sum(axis=0), weights.sum(axis=0))
