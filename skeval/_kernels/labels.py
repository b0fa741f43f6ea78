"""Reduce predicted labels to counts for each class."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from scipy import sparse

from skeval._inference.small_samples import Adjustment
from skeval._inputs.arrays import Encoded
from skeval._inputs.classes import check_same_encoding, read_labels
from skeval._inputs.containers import stretches
from skeval._inputs.options import listed
from skeval._inputs.predictions import Predictions
from skeval._kernels.base import Kernel, RowCounts, Units
from skeval._kernels.loops import sum_by, twice
from skeval._kernels.sums import Sum, SumKernel
from skeval._notes import Note, Notes
from skeval._typing import Bools, Floats, Ints, Label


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
class CountKernel(SumKernel):
    """A metric of the true positives, false negatives and false positives of each class.

    A rule that is a mean of ratios offers ``slopes`` and ``proportion`` too.
    """

    rule: Rule

    @abstractmethod
    def counts(self, totals: list[Floats]) -> Counts: ...

    def finish(self, totals: list[Floats], notes: Notes | None) -> Floats:
        return self.rule(self.counts(totals), notes)

    def counts_by_row(self) -> Counts:
        """Return what each row adds to each class's counts, as sparse tables."""
        tables = [each.times(self.weight).by_row(self.n_rows) for each in self.sums()]
        size = tables[1].shape[1]
        counts = sparse.hstack(tables, format="csc")
        tp, fn, fp = (counts[:, at : at + size] for at in (0, size, 2 * size))
        return Counts(tp, fn, fp, np.empty(0), np.empty(0, dtype=bool))

    def adjustment(self) -> Adjustment:
        if not hasattr(self.rule, "proportion"):
            return Adjustment()
        counts = squares = self.counts(self.totals)
        if self.weight is not None:
            weight = self.weight / self.weight.max()
            counts, squares = (
                self.counts(replace(self, weight=each).totals) for each in (weight, weight**2)
            )
        return self.rule.proportion(counts, squares)  # type: ignore[no-any-return]

    def denominators(self, units: Units) -> Iterator[Floats]:
        if not hasattr(self.rule, "separate_classes") or units.of_row is None:
            return
        classes = self.rule.separate_classes(self.counts(self.totals))
        if not len(classes):
            return
        entries = np.ones(self.n_rows), (units.of_row, np.arange(self.n_rows))
        members = sparse.csr_array(entries, shape=(units.count, self.n_rows))
        tables = [(members @ table).T.tocsr() for table in self.counts_by_row()[:3]]
        total = sum_by(units.of_row, self.weight, units.count)
        for some in stretches((len(classes), units.count)):
            tp, fn, fp = (table[classes[some]].toarray() for table in tables)
            yield from self.rule.denominators(Counts(tp, fn, fp, total, tp > 0))  # type: ignore[attr-defined]


@dataclass(frozen=True, eq=False)
class LabelPairs:
    """True and predicted classes as codes. The truth's classes come first."""

    truth: Encoded
    predicted: Encoded

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.predicted.classes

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
        check_same_encoding(predictions.truth, predictions.output, vouched)
        known = dict.fromkeys((*truth.classes, *asked, *also))
        strays = tuple(label for label in predicted.classes if label not in known)
        if strays and predictions.comparing:
            name = predictions.output.name
            note = Note(
                "stray labels",
                f"{name} holds labels that {predictions.truth.name} does not: {listed(strays)}. "
                "They count as errors; skeval's own averages run over the true classes.",
                subject=name,
            )
            predictions.notes.append(note)
        classes = (*known, *strays)
        return cls(truth, Encoded(predicted.codes_in(classes), classes))


@dataclass(frozen=True, eq=False)
class ClassCounts(CountKernel):
    """The counts of one label a row.

    A row matters only through its true and predicted class. Rows that share both can be
    drawn as one cell, and nothing here grows with the square of the number of classes.
    """

    pairs: LabelPairs
    # The classes whose true rows the metric rests on, and those whose predicted rows it does.
    watched: Sequence[int] = ()
    watched_predictions: Sequence[int] = ()
    # Whether the metric is blind to the rows of classes that are not watched, as recall is.
    reads_watched_only: bool = False
    is_accuracy: bool = False
    # Whether a class with only weightless rows is present, as it is in scikit-learn.
    sees_weightless: bool = True

    @classmethod
    def of(cls, predictions: Predictions, rule: Rule, **traits: Any) -> Self:
        """Return a metric that rests on every true class, unless ``watched`` says otherwise."""
        pairs = LabelPairs.read(predictions)
        traits = {"watched": range(len(pairs.truth.classes)), **traits}
        return cls(len(predictions.truth), predictions.weight, rule, pairs, **traits)

    def sums(self) -> Sequence[Sum]:
        true, predicted = self.pairs.truth.codes, self.pairs.predicted.codes
        size = len(self.pairs.classes)
        wrong = np.flatnonzero(true != predicted)
        tp_or_fn = true.copy()
        tp_or_fn[wrong] += size
        sums = [Sum(2 * size, tp_or_fn), Sum(size, predicted[wrong], wrong)]
        if self.sees_weightless and self.weight is not None and not self.weight.all():
            rows = np.flatnonzero(self.weight == 0)
            classes = np.concatenate([true[rows], predicted[rows]])
            sums.append(Sum(size, classes, twice(rows), weighted=False))
        return sums

    def add_up(self) -> list[Floats]:
        size = len(self.pairs.classes)
        if self.weight is not None or size * size > self.n_rows:
            return super().add_up()
        # One pass over the rows, where the whole confusion matrix is small.
        cells = self.pairs.truth.codes * size + self.pairs.predicted.codes
        table = sum_by(cells, None, size * size).reshape(size, size)
        tp = table.diagonal()
        return [np.append(tp, table.sum(axis=1) - tp)[:, None], (table.sum(axis=0) - tp)[:, None]]

    def counts(self, totals: list[Floats]) -> Counts:
        size = len(self.pairs.classes)
        tp, fn = totals[0][:size], totals[0][size:]
        true = tp + fn
        present = sum(totals[1:], true) > 0
        return Counts(tp, fn, totals[1], true.sum(axis=0), present)

    def gradient(self) -> Sequence[Floats] | None:
        if not hasattr(self.rule, "slopes"):
            return super().gradient()
        tp, fn, fp, total = self.rule.slopes(self.counts(self.totals))
        return [np.concatenate([tp, fn]) + total, fp, 0 * fp][: len(self.totals)]

    def row_values(self) -> Floats | None:
        if not self.is_accuracy:
            return None
        return np.equal(self.pairs.truth.codes, self.pairs.predicted.codes).astype(np.float64)

    def cell_codes(self) -> Sequence[Encoded] | None:
        # To pool weighted rows would hide the weights' own variation.
        return (self.pairs.truth, self.pairs.predicted) if self.weight is None else None

    def take(self, rows: Ints) -> Kernel:
        truth, predicted = (
            Encoded(each.codes[rows], each.classes)
            for each in (self.pairs.truth, self.pairs.predicted)
        )
        return replace(self, n_rows=len(rows), pairs=LabelPairs(truth, predicted))

    def pooled(self, other: Self) -> Kernel:
        mine, theirs = self.pairs, other.pairs
        classes = tuple(dict.fromkeys(mine.classes + theirs.classes))
        codes = np.concatenate([mine.predicted.codes, theirs.predicted.codes_in(classes)])
        truth = Encoded(twice(mine.truth.codes), mine.truth.classes)
        pairs = LabelPairs(truth, Encoded(codes, classes))
        return replace(self, n_rows=2 * self.n_rows, weight=twice(self.weight), pairs=pairs)

    def reads(self) -> Bools | bool:
        return np.isin(self.pairs.truth.codes, self.watched) if self.reads_watched_only else True

    def row_counts(self) -> Sequence[RowCounts]:
        return [
            *self._rows_of("true rows", self.watched, self.pairs.truth),
            *self._rows_of("predicted rows", self.watched_predictions, self.pairs.predicted),
        ]

    def _rows_of(self, kind: Any, classes: Sequence[int], labels: Encoded) -> Iterator[RowCounts]:
        if not classes:
            return
        rows = labels.counts
        if self.weight is not None:
            rows = np.bincount(labels.codes[self.weight > 0])
        rows = np.pad(rows, (0, len(self.pairs.classes) - len(rows)))
        yield RowCounts(kind, rows[classes].tolist(), [self.pairs.classes[c] for c in classes])


@dataclass(frozen=True, eq=False)
class MultilabelCounts(CountKernel):
    """The counts of two indicator matrices."""

    true: Any
    predicted: Any

    def sums(self) -> Sequence[Sum]:
        found: list[list[Ints]] = [[], [], []]
        for start, parts in overlap(self.true, self.predicted):
            for own, part in zip(found, parts, strict=True):
                rows, labels = part.nonzero()
                own.append(np.array([labels, rows + start], dtype=np.int32))
        return [*(Sum(self.true.shape[1], *np.hstack(own)) for own in found), Sum()]

    def add_up(self) -> list[Floats]:
        totals = np.zeros((3, self.true.shape[1]))
        for start, parts in overlap(self.true, self.predicted):
            weight = None if self.weight is None else self.weight[start : start + parts[0].shape[0]]
            totals += [column_totals(part, weight) for part in parts]
        return [*totals[..., None], Sum().times(self.weight).total(self.n_rows)]

    def counts(self, totals: list[Floats]) -> Counts:
        tp, fn, fp, total = totals
        return Counts(tp, fn, fp, total[0], tp + fn + fp > 0)

    def gradient(self) -> Sequence[Floats] | None:
        if not hasattr(self.rule, "slopes"):
            return super().gradient()
        *by_label, total = self.rule.slopes(self.counts(self.totals))
        return [*by_label, np.array([total])]

    def row_counts(self) -> Sequence[RowCounts]:
        rows = self.true.sum(axis=0)
        return [RowCounts("true rows", rows.tolist(), range(len(rows)))]


def read_indicators(predictions: Predictions, labels: Any = None) -> tuple[Any, Any]:
    """Return the true and predicted multilabel matrices, cut to the columns ``labels``."""
    predictions.check_same_shape()
    true, predicted = predictions.truth.indicator, predictions.output.indicator
    if sparse.issparse(true) != sparse.issparse(predicted):
        true, predicted = sparse.csr_array(true), sparse.csr_array(predicted)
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


def overlap(true: Any, predicted: Any) -> Iterator[tuple[int, tuple[Any, Any, Any]]]:
    """Yield true positives, false negatives and false positives, from each of some rows on."""
    for rows in [slice(0, None)] if sparse.issparse(true) else stretches(true.shape):
        own, other = true[rows], predicted[rows]
        yield rows.start, (own * other, own > other, other > own)


def counts_of_rows(true: Any, predicted: Any) -> Floats:
    """Return how many true positives, false negatives and false positives each row has."""
    sums = [[part.sum(axis=1) for part in parts] for _, parts in overlap(true, predicted)]
    return np.concatenate(sums, axis=1, dtype=np.float64)


def column_totals(indicator: Any, weight: Floats | None) -> Floats:
    if weight is None:
        return np.asarray(indicator.sum(axis=0), dtype=np.float64)
    if sparse.issparse(indicator):
        return np.asarray(weight @ indicator)
    return np.asarray(np.einsum("i,ij->j", weight, indicator))
