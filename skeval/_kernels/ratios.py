"""Ratios of class counts, such as precision, and the ways to average them over classes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from skeval._inference.small_samples import Proportion
from skeval._inputs.arrays import positions
from skeval._inputs.classes import positive_class, read_labels
from skeval._inputs.options import listed
from skeval._inputs.predictions import Predictions
from skeval._kernels.base import Kernel
from skeval._kernels.labels import (
    ClassCounts,
    Counts,
    LabelPairs,
    MultilabelCounts,
    column_totals,
    counts_of_rows,
    read_indicators,
)
from skeval._kernels.loops import STEP, divide
from skeval._kernels.sums import Mean
from skeval._notes import Note, Notes
from skeval._typing import Bools, Floats, Ints, Label

Terms: TypeAlias = Callable[[Counts], tuple[Floats, Floats]]

# The only NaN is the one that zero_division asks for, and needs no warning.
_ASKED_FOR = ""


@dataclass(frozen=True)
class Ratio:
    name: str
    terms: Terms
    # What a class lacks when the ratio is 0/0.
    lacks: str
    # Which true rows the binary ratio depends on.
    uses_positives: bool = True
    uses_negatives: bool = True
    # The most that a wrong row adds to the denominator.
    miss: float = 1.0


def _specificity(counts: Counts) -> tuple[Floats, Floats]:
    negatives = counts.negatives
    return np.maximum(negatives - counts.fp, 0), negatives


PRECISION = Ratio("Precision", lambda c: (c.tp, c.predicted), "predicted rows")
RECALL = Ratio("Recall", lambda c: (c.tp, c.true), "true rows", uses_negatives=False)
SPECIFICITY = Ratio("Specificity", _specificity, "negative rows", uses_positives=False)


def _npv(counts: Counts) -> tuple[Floats, Floats]:
    tn = _specificity(counts)[0]
    return tn, tn + counts.fn


NPV = Ratio("The negative predictive value", _npv, "rows predicted negative")
JACCARD = Ratio("Jaccard", lambda c: (c.tp, c.true + c.fp), "true or predicted rows")


def f_terms(tp: Any, true: Any, predicted: Any, beta: float) -> tuple[Floats, Floats]:
    """Return the numerator and denominator of F-beta, which stay finite for any beta."""
    on_precision = 1 / (1 + float(beta) * float(beta))
    on_recall = 1 - on_precision if beta > 1 else beta * beta * on_precision
    return tp, on_recall * true + on_precision * predicted


def f_ratio(beta: float) -> Ratio:
    if beta in (0, math.inf):
        return RECALL if beta else PRECISION
    return Ratio(
        "F-score",
        lambda c: f_terms(c.tp, c.true, c.predicted, beta),
        "true or predicted rows",
        miss=1 / (1 + min(beta, 1 / beta) ** 2),
    )


@dataclass(frozen=True, eq=False)
class Averaged:
    """A ratio over some classes, reduced as ``average`` says."""

    ratio: Ratio
    average: str | None
    zero_division: Any
    classes: Ints | None = None
    # The classes, or all or none, that count even in a resample that lacks them.
    fixed: Bools | bool = True
    # Whether a class is lacking once it has no true rows, even if it is predicted.
    needs_true_rows: bool = False

    def __call__(self, counts: Counts, notes: Notes | None) -> Floats:
        top, bottom, used = self._terms(counts)
        if (
            notes is not None
            and isinstance(self.zero_division, str)
            and (used & (bottom == 0)).any()
        ):
            notes.append(
                Note(
                    "undefined value",
                    f"{self.ratio.name} is 0/0 where there are no {self.ratio.lacks}, and is set "
                    "to 0 there. Pass zero_division to choose that value.",
                )
            )
        values = self._values(top, bottom)
        if self.average is None:
            return values
        if self.average in ("binary", "micro"):
            return values[0]  # type: ignore[no-any-return]
        weights = self._weights(counts, values, used)
        return divide(np.where(weights > 0, values * weights, 0).sum(axis=0), weights.sum(axis=0))

    def _select(self, counts: Counts) -> Counts:
        return counts if self.classes is None else counts.select(self.classes)

    def _terms(self, counts: Counts, pool: bool = True) -> tuple[Floats, Floats, Bools]:
        """Return each class's numerator and denominator, and whether the class counts."""
        counts = self._select(counts)
        used = (counts.true > 0 if self.needs_true_rows else counts.present) | self.fixed
        top, bottom = self.ratio.terms(counts)
        if self.average == "micro" and pool:
            top, bottom = ((each * used).sum(axis=0, keepdims=True) for each in (top, bottom))
            used = np.ones(top.shape, dtype=bool)
        return top, bottom, used

    def _values(self, top: Floats, bottom: Floats) -> Floats:
        return divide(
            top, bottom, 0.0 if isinstance(self.zero_division, str) else self.zero_division
        )

    def _weights(self, counts: Counts, values: Floats, used: Bools) -> Any:
        used = used & ~np.isnan(values)
        if self.average != "weighted":
            return used
        support = self._select(counts).true * used
        return np.where(support.any(axis=0), support, used)

    def slopes(self, counts: Counts) -> tuple[Floats, Floats, Floats, float]:
        """Return the derivatives in each class's tp, fn and fp, and in the total.

        The value is one sum over classes divided by another, so all classes can be nudged at
        once, and the cost does not grow with the square of their number.
        """
        nudges = 1 + STEP * np.hstack([np.eye(4), -np.eye(4), np.zeros((4, 1))])
        tp, fn, fp, total = (each * by for each, by in zip(counts[:4], nudges, strict=True))
        nudged = Counts(tp, fn, fp, total, counts.present)
        top, bottom, used = self._terms(nudged, pool=False)
        if self.average != "micro":
            values = self._values(top, bottom)
            bottom = self._weights(nudged, values, used)
            top = np.nan_to_num(values) * bottom
        top, bottom = top * used, bottom * used
        weight = bottom[:, -1].sum()
        effects = divide(top - divide(top[:, -1].sum(), weight) * bottom, 2 * STEP * weight)
        change = np.zeros((4, len(tp)))
        change[:, slice(None) if self.classes is None else self.classes] = (
            effects[:, :4] - effects[:, 4:8]
        ).T
        by_tp, by_fn, by_fp = divide(change[:3], np.array(counts[:3])[..., 0], 0.0)
        return by_tp, by_fn, by_fp, float(divide(change[3].sum(), counts.total[0], 0.0))

    def separate_classes(self, counts: Counts) -> Ints:
        """Return the classes that each have a value of their own, and none for an average."""
        classes = np.arange(len(counts.tp)) if self.classes is None else self.classes
        if self.average is None or len(classes) == 1:
            return classes
        return classes[:0]

    def denominators(self, counts: Counts) -> Floats:
        return self.ratio.terms(counts)[1]

    def proportion(self, counts: Counts, squares: Counts) -> Proportion:
        """``squares`` are the same counts with every weight squared."""
        top, bottom, used = self._terms(counts)
        # The variance of each class's ratio is in proportion to this.
        spread = divide(self._terms(squares)[1], bottom**2, 0.0)
        if self.average is None:
            return Proportion(divide(1, spread[:, 0], 0.0), self.ratio.miss)
        weights = self._weights(counts, self._values(top, bottom), used)
        size = divide(weights.sum() ** 2, (weights**2 * spread).sum(), 0.0)
        # Among several classes an error is one's false negative and another's false positive.
        is_one_class = len(self._select(counts).tp) == 1
        return Proportion(float(size), self.ratio.miss if is_one_class else 1.0)


def prepare_ratio(
    ratio: Ratio,
    predictions: Predictions,
    *,
    average: str | None,
    labels: Any,
    pos_label: Label,
    zero_division: Any,
) -> Kernel:
    # LogisticRegressionCV always passes labels and pos_label together.
    if average != "binary" and pos_label not in (None, 1) and labels is None:
        predictions.notes.append(Note("information", ignored_pos_label(average, pos_label)))
    rule = Averaged(ratio, average, zero_division)
    if predictions.truth.is_matrix:
        return _multilabel(rule, predictions, labels)
    if average == "samples":
        raise ValueError(
            "average='samples' is for multilabel input, and these are single labels. Use "
            "average='micro', which equals accuracy here."
        )
    if average == "binary":
        return _binary(rule, predictions, pos_label)
    return _multiclass(rule, predictions, labels)


def ignored_pos_label(average: str | None, pos_label: Label) -> str:
    return (
        f"pos_label has no effect with average={average!r}. For that class against the rest, "
        f"pass labels=[{pos_label!r}] in its place."
    )


def two_classes(predictions: Predictions, fix: str) -> tuple[Label, ...]:
    """Return the sorted labels of the truth and the predictions, if there are at most two."""
    pairs = LabelPairs.read(replace(predictions, notes=[]))
    if len(pairs.classes) > 2:
        raise ValueError(
            f"This metric is for two classes, but {predictions.truth.name} and "
            f"{predictions.output.name} hold {listed(sorted(pairs.classes))}. {fix}"
        )
    return tuple(sorted(pairs.classes))


def _binary(rule: Averaged, predictions: Predictions, pos_label: Label) -> Kernel:
    fix = (
        "Pass average='macro', 'micro' or 'weighted', or use a name such as 'f1_macro'. For one "
        "class against the rest, add labels=[<that class>] in place of pos_label."
    )
    seen = two_classes(predictions, fix)
    if (
        predictions.classes
        and len(predictions.classes) == 2
        and set(seen) <= set(predictions.classes)
    ):
        seen = tuple(sorted(predictions.classes))
    positive = positive_class(seen, pos_label)
    pairs = LabelPairs.read(predictions, also=[positive])
    code = pairs.classes.index(positive)
    watched = [
        each
        for each in range(len(pairs.classes))
        if (rule.ratio.uses_positives if each == code else rule.ratio.uses_negatives)
    ]
    return ClassCounts(
        len(predictions.truth),
        predictions.weight,
        replace(rule, classes=np.array([code])),
        pairs,
        watched=watched,
        watched_predictions=[code] if rule.ratio is PRECISION else (),
        reads_watched_only=len(watched) < len(pairs.classes),
        why_undefined=_ASKED_FOR,
    )


def _is_biased(rule: Averaged) -> bool:
    """Recall and specificity are plain means within each class, and have no bias to add up."""
    return rule.average in ("macro", "weighted") and rule.ratio not in (RECALL, SPECIFICITY)


def _multiclass(rule: Averaged, predictions: Predictions, labels: Any) -> Kernel:
    pairs = LabelPairs.read(predictions, labels)
    n_true = len(pairs.truth.classes)
    classes: Ints | None = None
    if labels is not None:
        classes = positions(read_labels(labels, pairs.classes), pairs.classes)
    elif predictions.comparing and rule.average != "micro":
        is_weighted = predictions.weight is not None and rule.average is not None
        support = np.bincount(pairs.truth.codes, predictions.weight) if is_weighted else None
        classes = np.arange(n_true) if support is None else np.flatnonzero(support)
    elif rule.average is None:
        classes = positions(sorted(pairs.classes), pairs.classes)
    if classes is not None:
        watched = classes[classes < n_true].tolist()
    else:
        watched = [] if rule.average == "micro" else range(n_true)
    return ClassCounts(
        len(predictions.truth),
        predictions.weight,
        replace(
            rule,
            classes=classes,
            fixed=labels is not None,
            needs_true_rows=predictions.comparing and rule.ratio is RECALL,
        ),
        pairs,
        is_biased=_is_biased(rule),
        sees_weightless=not predictions.comparing,
        watched=watched,
        watched_predictions=watched if rule.ratio is PRECISION else (),
        reads_watched_only=rule.ratio is RECALL and labels is not None,
        why_undefined=_ASKED_FOR,
    )


def _multilabel(rule: Averaged, predictions: Predictions, labels: Any) -> Kernel:
    if rule.average == "binary":
        raise ValueError(
            f"{predictions.truth.name} is a multilabel matrix, so average='binary' does not apply. "
            "Pass average='macro', 'micro', 'weighted' or 'samples'."
        )
    true, predicted = read_indicators(predictions, labels)
    if rule.average != "samples":
        if predictions.comparing:
            # Only a label that the whole test set lacks counts when a resample lacks it.
            is_absent = true.sum(axis=0)[:, None] == 0
            rule = replace(rule, fixed=is_absent, needs_true_rows=rule.ratio is RECALL)
            if predictions.weight is not None and rule.average == "macro":
                kept = np.flatnonzero(
                    is_absent[:, 0] | (column_totals(true, predictions.weight) > 0)
                )
                rule = replace(rule, classes=kept, fixed=is_absent[kept])
        return MultilabelCounts(
            true.shape[0],
            predictions.weight,
            rule,
            true,
            predicted,
            is_biased=_is_biased(rule),
            why_undefined=_ASKED_FOR,
        )
    # Each row plays the part of a class, and its labels the part of rows.
    tp, fn, fp = counts_of_rows(true, predicted)[..., None]
    counts = Counts(tp, fn, fp, np.full(1, float(true.shape[1])), tp >= 0)
    values = replace(rule, average=None)(counts, predictions.notes)[:, 0]
    rows = np.flatnonzero(~np.isnan(values))
    return Mean(
        len(values), predictions.weight, values[rows], rows, is_share=True, why_undefined=_ASKED_FOR
    )
