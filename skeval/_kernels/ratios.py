"""Ratios of class counts, such as precision, and the ways to average them over classes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from skeval._inputs.classes import positive_class, read_labels
from skeval._inputs.encoding import positions
from skeval._inputs.options import listed
from skeval._inputs.predictions import Predictions
from skeval._kernels.base import Kernel
from skeval._kernels.labels import (
    ClassCounts,
    Counts,
    LabelPairs,
    MultilabelCounts,
    overlap,
    read_indicators,
)
from skeval._kernels.loops import divide
from skeval._kernels.sums import mean_of
from skeval._typing import Floats, Ints, Label
from skeval._warnings import Notes
from skeval.exceptions import SkevalWarning, UndefinedMetricWarning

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


def _specificity(counts: Counts) -> tuple[Floats, Floats]:
    negatives = counts.negatives
    return np.maximum(negatives - counts.fp, 0), negatives


PRECISION = Ratio("Precision", lambda c: (c.tp, c.predicted), "predicted rows")
RECALL = Ratio("Recall", lambda c: (c.tp, c.true), "true rows", uses_negatives=False)
SPECIFICITY = Ratio("Specificity", _specificity, "negative rows", uses_positives=False)


def f_terms(tp: Any, true: Any, predicted: Any, beta: float) -> tuple[Floats, Floats]:
    """Return the numerator and denominator of F-beta, which stay finite for any beta."""
    on_precision = 1 / (1 + float(beta) * float(beta))
    on_recall = 1 - on_precision if beta > 1 else beta * beta * on_precision
    return tp, on_recall * true + on_precision * predicted


def f_ratio(beta: float) -> Ratio:
    if beta in (0, math.inf):
        return RECALL if beta else PRECISION
    return Ratio(
        "F-score", lambda c: f_terms(c.tp, c.true, c.predicted, beta), "true or predicted rows"
    )


@dataclass(frozen=True, eq=False)
class Averaged:
    """A ratio over some classes, reduced as ``average`` says."""

    ratio: Ratio
    average: str | None
    zero_division: Any
    classes: Ints | None = None
    # Whether a class that is absent from a resample still counts.
    fixed: bool = True

    def __call__(self, counts: Counts, notes: Notes | None) -> Floats:
        if self.classes is not None:
            counts = counts.select(self.classes)
        used = np.ones_like(counts.present) if self.fixed else counts.present
        top, bottom = self.ratio.terms(counts)
        if self.average == "micro":
            top, bottom = (top * used).sum(axis=0), (bottom * used).sum(axis=0)
            used = np.ones(top.shape, dtype=bool)
        warn = isinstance(self.zero_division, str)
        values = divide(top, bottom, 0.0 if warn else self.zero_division)
        if warn and notes is not None and (used & (bottom == 0)).any():
            notes.append(
                UndefinedMetricWarning(
                    f"{self.ratio.name} is 0/0 where there are no {self.ratio.lacks}, and is set "
                    "to 0 there. Pass zero_division to choose that value."
                )
            )
        if self.average in (None, "micro"):
            return values
        if self.average == "binary":
            return values[0]  # type: ignore[no-any-return]
        used = used & ~np.isnan(values)
        values = np.where(used, values, 0.0)
        mean = divide(values.sum(axis=0), used.sum(axis=0))
        if self.average == "macro":
            return mean
        support = counts.true * used
        weighted = divide((values * support).sum(axis=0), support.sum(axis=0))
        return np.where(np.isnan(weighted), mean, weighted)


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
        predictions.notes.append(SkevalWarning(ignored_pos_label(average, pos_label)))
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
        pairs,
        replace(rule, classes=np.array([code])),
        watched=watched,
        watched_predictions=[code] if rule.ratio is PRECISION else (),
        reads_watched_only=len(watched) < len(pairs.classes),
        why_undefined=_ASKED_FOR,
    )


def _multiclass(rule: Averaged, predictions: Predictions, labels: Any) -> Kernel:
    pairs = LabelPairs.read(predictions, labels)
    n_true = len(pairs.truth.classes)
    classes: Ints | None = None
    if labels is not None:
        classes = positions(read_labels(labels, pairs.classes), pairs.classes)
    elif predictions.comparing and rule.average != "micro":
        classes = np.arange(n_true)
    elif rule.average is None:
        classes = positions(sorted(pairs.classes), pairs.classes)
    if labels is not None and classes is not None:
        watched = classes[classes < n_true].tolist()
    else:
        watched = [] if rule.average == "micro" else range(n_true)
    return ClassCounts(
        len(predictions.truth),
        predictions.weight,
        pairs,
        replace(rule, classes=classes, fixed=labels is not None),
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
        return MultilabelCounts(
            true.shape[0], predictions.weight, true, predicted, rule, why_undefined=_ASKED_FOR
        )
    # Each row plays the part of a class, and its labels the part of rows.
    tp, fn, fp = (part.sum(axis=1)[:, None] for part in overlap(true, predicted))
    counts = Counts(tp, fn, fp, np.full(1, float(true.shape[1])), tp >= 0)
    values = replace(rule, average=None)(counts, predictions.notes)[:, 0]
    rows = np.flatnonzero(~np.isnan(values))
    return mean_of(values[rows], len(values), predictions.weight, rows, why_undefined=_ASKED_FOR)
