"""Reduce predicted labels to counts for each class."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from skeval._inputs.classes import check_same_encoding, read_labels
from skeval._inputs.encoding import Encoded
from skeval._inputs.options import listed
from skeval._inputs.predictions import Predictions
from skeval._kernels.base import Kernel
from skeval._kernels.loops import twice
from skeval._kernels.sums import Sum, SumKernel
from skeval._typing import Bools, Floats, Ints, Label
from skeval._warnings import Notes
from skeval.exceptions import SkevalWarning

MIN_CLASS_ROWS = 20


class Counts(NamedTuple):
    """Weighted counts, of shape (n_classes, batch) except for ``total``."""

    tp: Floats
    fn: Floats
    fp: Floats
    total: Floats
    # Whether the class is the true or the predicted one of any row, even a weightless one.
    present: Bools

    @property
    def true(self) -> Floats:
        return self.tp + self.fn

    @property
    def predicted(self) -> Floats:
        return self.tp + self.fp

    @property
    def negatives(self) -> Floats:
        others = self.total - self.true
        # Sums of the same weights in two orders differ by rounding.
        return np.where(others > 1e-14 * self.total, others, 0.0)

    def select(self, classes: Ints) -> "Counts":
        tp, fn, fp = (values[classes] for values in self[:3])
        return Counts(tp, fn, fp, self.total, self.present[classes])


Rule: TypeAlias = Callable[[Counts, Notes | None], Floats]


@dataclass(frozen=True, eq=False)
class LabelPairs:
    """True and predicted classes as codes. The truth's classes come first."""

    truth: Encoded
    predicted: Ints
    classes: tuple[Label, ...]

    @classmethod
    def read(
        cls, predictions: Predictions, labels: Any = None, also: Sequence[Label] = ()
    ) -> "LabelPairs":
        """Encode a sample, with room for ``labels`` and ``also`` even if no row has them."""
        if predictions.output.is_matrix and not predictions.output.is_continuous:
            predictions.check_same_shape()
        truth, predicted = predictions.truth.labels, predictions.output.labels
        asked = () if labels is None else read_labels(labels, truth.classes)
        vouched = (*asked, *(predictions.classes or ()))
        predictions.notes.extend(
            check_same_encoding(predictions.truth, predictions.output, vouched)
        )
        known = dict.fromkeys((*truth.classes, *asked, *also))
        strays = tuple(label for label in predicted.classes if label not in known)
        if strays and predictions.comparing:
            predictions.notes.append(
                SkevalWarning(
                    f"{predictions.output.name} holds labels that {predictions.truth.name} does "
                    f"not: {listed(strays)}. They count as errors; skeval's own averages run over "
                    "the true classes."
                )
            )
        classes = (*known, *strays)
        return cls(truth, predicted.codes_in(classes), classes)


class ClassCounts(SumKernel):
    """A metric of the hits, misses and false alarms of each class.

    A row matters only through its true and predicted class. Rows that share both can be
    drawn as one cell, and nothing here grows with the square of the number of classes.
    """

    # Whether the metric is blind to the rows of classes that are not watched, as recall is.
    reads_watched_only = False
    # The classes whose predicted rows it rests on, as precision does.
    watches_predictions: Sequence[int] = ()

    def __init__(
        self, pairs: LabelPairs, weight: Floats | None, rule: Rule, watched: Sequence[int] = ()
    ) -> None:
        """``watched`` are the classes whose rarity would make resampling unreliable."""
        super().__init__(len(pairs.predicted), weight)
        self.pairs = pairs
        self.rule = rule
        self.watched = watched

    def sums(self) -> Sequence[Sum]:
        true, predicted = self.pairs.truth.codes, self.pairs.predicted
        size = len(self.pairs.classes)
        wrong = np.flatnonzero(true != predicted)
        hit_or_miss = true.copy()
        hit_or_miss[wrong] += size
        sums = [Sum(2 * size, hit_or_miss), Sum(size, predicted[wrong], wrong)]
        if self.weight is not None and not self.weight.all():
            rows = np.flatnonzero(self.weight == 0)
            classes = np.concatenate([true[rows], predicted[rows]])
            sums.append(Sum(size, classes, twice(rows), weighted=False))
        return sums

    def finish(self, totals: list[Floats], notes: Notes | None) -> Floats:
        size = len(self.pairs.classes)
        tp, fn = totals[0][:size], totals[0][size:]
        true = tp + fn
        present = sum(totals[1:], true) > 0
        return self.rule(Counts(tp, fn, totals[1], true.sum(axis=0), present), notes)

    def take(self, rows: Ints, weight: Floats | None = None) -> "ClassCounts":
        truth = Encoded(self.pairs.truth.codes[rows], self.pairs.truth.classes)
        pairs = replace(self.pairs, truth=truth, predicted=self.pairs.predicted[rows])
        return ClassCounts(pairs, weight, self.rule)

    def pooled(self, other: Self) -> Kernel:
        mine, theirs = self.pairs, other.pairs
        classes = tuple(dict.fromkeys(mine.classes + theirs.classes))
        recoded = Encoded(theirs.predicted, theirs.classes).codes_in(classes)
        truth = Encoded(twice(mine.truth.codes), mine.truth.classes)
        pairs = LabelPairs(truth, np.concatenate([mine.predicted, recoded]), classes)
        return ClassCounts(pairs, twice(self.weight), self.rule)

    def reads(self) -> Bools | bool:
        return np.isin(self.pairs.truth.codes, self.watched) if self.reads_watched_only else True

    def too_small(self) -> str | None:
        pairs = self.pairs
        true = self._rows_in(self.watched, pairs.truth)
        predicted = self._rows_in(self.watches_predictions, Encoded(pairs.predicted, pairs.classes))
        return rare_class(true) or rare_class(predicted, "predicted for")

    def _rows_in(self, classes: Sequence[int], labels: Encoded) -> dict[Label, int]:
        if not classes:
            return {}
        rows = labels.counts if self.weight is None else np.bincount(labels.codes[self.weight > 0])
        rows = np.pad(rows, (0, len(self.pairs.classes) - len(rows)))
        return {self.pairs.classes[code]: rows[code] for code in classes}


class MultilabelCounts(SumKernel):
    """The same counts, from two indicator matrices."""

    def __init__(self, true: Any, predicted: Any, weight: Floats | None, rule: Rule) -> None:
        super().__init__(true.shape[0], weight)
        self.true = true
        self.predicted = predicted
        self.rule = rule

    def sums(self) -> Sequence[Sum]:
        parts = [part.nonzero() for part in overlap(self.true, self.predicted)]
        return [*(Sum(self.true.shape[1], labels, rows) for rows, labels in parts), Sum()]

    def finish(self, totals: list[Floats], notes: Notes | None) -> Floats:
        tp, fn, fp, total = totals
        present = np.ones(tp.shape, dtype=bool)
        return self.rule(Counts(tp, fn, fp, total[0], present), notes)

    def too_small(self) -> str | None:
        return rare_class(dict(enumerate(self.true.sum(axis=0))))


def read_indicators(predictions: Predictions, labels: Any = None) -> tuple[Any, Any]:
    """Return the true and predicted multilabel matrices, cut to the columns ``labels``."""
    predictions.check_same_shape()
    true, predicted = predictions.truth.indicator, predictions.output.indicator
    if labels is None:
        return true, predicted
    columns = label_columns(labels, true.shape[1])
    return true[:, columns], predicted[:, columns]


def label_columns(labels: Any, n_columns: int) -> list[int]:
    columns = [int(label) for label in read_labels(labels, range(n_columns))]
    if not 0 <= min(columns) <= max(columns) < n_columns:
        raise ValueError(
            f"For multilabel input, labels are column numbers from 0 to {n_columns - 1}; got "
            f"{listed(columns)}."
        )
    return columns


def overlap(true: Any, predicted: Any) -> tuple[Any, Any, Any]:
    """Split two indicator matrices into hits, misses and false alarms."""
    tp = true.multiply(predicted)
    return tp, true - tp, predicted - tp


def rare_class(rows: dict[Label, Any], how: str = "in") -> str | None:
    rarest = min(rows, key=rows.__getitem__, default=None)
    if rarest is None or rows[rarest] >= MIN_CLASS_ROWS:
        return None
    count = int(rows[rarest])
    return f"class {rarest!r} is {how} only {count} of the rows (fewer than {MIN_CLASS_ROWS})"
