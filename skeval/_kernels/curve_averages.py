"""Extend a binary curve metric to many classes or many labels."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from itertools import permutations
from typing import Any, Self, cast

import numpy as np
from scipy import stats

from skeval._inference.small_samples import Adjustment
from skeval._inputs.class_scores import column_classes, is_binary, positive_scores
from skeval._inputs.classes import read_labels
from skeval._inputs.containers import dense, first_row
from skeval._inputs.encoding import positions
from skeval._inputs.headers import classes_named
from skeval._inputs.options import listed
from skeval._inputs.predictions import Predictions
from skeval._kernels.base import Kernel, RowCounts, Statistic, Units
from skeval._kernels.curves import Curve, Rule, along_rows
from skeval._kernels.labels import label_columns
from skeval._kernels.loops import divide
from skeval._kernels.sums import Formula, Mean, Sum
from skeval._notes import Note, Notes
from skeval._typing import Array, Bools, Floats, Ints, Label

MAX_OVO_CLASSES = 200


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
