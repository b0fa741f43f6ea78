"""Reduce ranked rows to their groups of ties."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from skeval._inputs.arrays import InputArray
from skeval._inputs.class_scores import positive_scores
from skeval._inputs.classes import positive_class
from skeval._inputs.encoding import Encoded
from skeval._inputs.headers import classes_named
from skeval._inputs.options import listed
from skeval._inputs.predictions import Predictions
from skeval._kernels.loops import running_total, starts, sum_by
from skeval._notes import Note
from skeval._typing import Floats, Ints, Label


class Ties(NamedTuple):
    """The groups of tied rows that hold a relevant row and begin within the top k.

    One entry for each group, in order of list and then of rank. An untied row is a group of one.
    For resamples of one list, the arrays are instead tables with a column for each, in which a
    group may be empty.
    """

    list_id: Ints
    above: Ints
    size: Ints
    # How many of the group's ranks are within the top k.
    within: Ints
    relevant: Floats
    gain: Floats

    def slots(self) -> tuple[Ints, Ints]:
        """List every rank within the top k, as its group and its place in that group."""
        group = np.repeat(np.arange(len(self.within)), self.within)
        return group, np.arange(len(group)) - (np.cumsum(self.within) - self.within)[group]

    def relevant_above(self) -> Floats:
        if self.above.ndim == 2:
            return running_total(self.relevant) - self.relevant
        before, is_first = np.cumsum(self.relevant) - self.relevant, starts(self.list_id)
        return np.asarray(before - before[is_first][np.cumsum(is_first) - 1])

    def firsts(self) -> "Ties":
        """Return the first group of each list that has any."""
        if self.above.ndim == 1:
            is_first = starts(self.list_id)
            return Ties._make(values[is_first] for values in self)
        counts = (self.relevant > 0) & (self.within > 0)
        lists = np.flatnonzero(counts.any(axis=0))
        first = counts.argmax(axis=0)[lists]
        return Ties._make(values[first, lists] for values in self)


class Lists(NamedTuple):
    ties: Ties
    # The ties of the best possible order, which only nDCG asks for.
    ideal: Callable[[], Ties]
    n_relevant: Floats
    # What precision divides by: k, or without one the number of rows retrieved.
    depth: Floats

    def total(self, values: Floats, ties: Ties | None = None) -> Floats:
        """Add up one value for each tie group into one for each list."""
        if values.ndim == 2:
            return np.asarray(np.einsum("ij->j", values))
        return sum_by((ties or self.ties).list_id, values, len(self.n_relevant))


Rule: TypeAlias = Callable[[Lists], Floats]


@dataclass(frozen=True, eq=False)
class Judged:
    """Flat rows, each with a gain, a score and a query."""

    gains: Floats
    scores: Floats
    # None for a single list.
    query: Ints | None
    keep_order: bool

    @classmethod
    def read(
        cls, predictions: Predictions, pos_label: Label, ties: str, gain: str = "linear"
    ) -> Iterator["Judged"]:
        """Yield all the rows or, of 2-D input, a few queries at a time."""
        query = None if predictions.queries is None else predictions.queries.codes
        if predictions.truth.is_matrix and query is not None:
            raise ValueError(
                "2-D input already has one query in each row, so it takes no groups. Leave "
                "groups out, or flatten the input."
            )
        all_relevant = True
        for grades, scores in _grades_and_scores(predictions, pos_label):
            if grades.ndim == 2:
                query = np.repeat(np.arange(len(grades)), grades.shape[1])
            all_relevant &= bool(grades.min() > 0)
            yield cls(_gains(grades.ravel(), gain), scores.ravel(), query, ties == "first")
        if all_relevant:
            predictions.notes.append(
                Note(
                    "information",
                    "Every row is relevant, because any grade above 0 is. For ratings, subtract "
                    "the highest rating that is not relevant, or pass pos_label.",
                )
            )

    def best_first(self, width: int | None = None) -> Ints:
        """Sort all rows, or each run of ``width`` rows on its own."""
        scores = self.scores if width is None else self.scores.reshape(-1, width)
        return np.argsort(-scores, kind="stable" if self.keep_order else None)

    def lists(self, k: int | None) -> Lists:
        query = np.zeros(len(self.gains), dtype=np.intp) if self.query is None else self.query
        n_relevant = sum_by(query, self.gains > 0)
        depth = sum_by(query, self.scores > -np.inf) if k is None else n_relevant * 0 + float(k)

        def ideal() -> Ties:
            rows = np.flatnonzero(self.gains)
            return Judged(self.gains[rows], self.gains[rows], None, False)._ties(query[rows], k)

        return Lists(self._ties(query, k), ideal, n_relevant, depth)

    def _by_query(self, query: Ints) -> tuple[Ints, Ints]:
        """Return the rows in order of query and then of rank, and the query of each."""
        n_rows = len(query)
        width = int(np.count_nonzero(query == 0))
        if width and n_rows % width == 0:
            table = query.reshape(-1, width)
            if (table == np.arange(len(table))[:, None]).all():
                # Queries of one length, one after another, can be sorted side by side.
                offsets = np.arange(0, n_rows, width)[:, None]
                return (self.best_first(width) + offsets).ravel(), query
        # One sort of a combined integer key is about three times as fast as lexsort.
        bits = n_rows.bit_length()
        order = self.best_first()
        key = query.take(order).astype(np.int64, copy=False) << bits
        key |= np.arange(n_rows)
        key.sort()
        return order.take(key & ((1 << bits) - 1)), key >> bits

    def _ties(self, query: Ints, k: int | None) -> Ties:
        order, query = self._by_query(query)
        scores, gains = self.scores.take(order), self.gains.take(order)

        new_list = starts(query)
        list_start = np.zeros(query.max(initial=0) + 1, dtype=np.intp)
        list_start[query[new_list]] = np.flatnonzero(new_list)
        edges = np.flatnonzero(np.append(new_list | starts(scores) | self.keep_order, True))
        found = np.concatenate([[0], np.cumsum(gains > 0)])
        group = np.flatnonzero(np.diff(found[edges]))
        first, end = edges[group], edges[group + 1]
        # Rows between these groups have no gain, so each sum may run on to the next group.
        gain = np.add.reduceat(gains, first) if first.size else gains[:0]
        origin = list_start[query[first]]
        # A row that was not retrieved takes no rank.
        size = np.where(scores[first] > -np.inf, end - first, 0)
        relevant, above = (found[end] - found[first]).astype(np.float64), first - origin
        within = size if k is None else np.minimum(min(k, 2**62) - above, size)
        ties = query[first], above, size, within, relevant, gain
        return Ties._make(values[within > 0] for values in ties)


def read_lists(predictions: Predictions, k: int | None, pos_label: Label, ties: str) -> Lists:
    """Return all the lists at once. Only their ties are kept, which take little room."""
    found, ideal, n_relevant, depth = list[Ties](), list[Ties](), list[Floats](), []
    for judged in Judged.read(predictions, pos_label, ties):
        lists, n_before = judged.lists(k), sum(map(len, n_relevant))
        for kept, own in ((found, lists.ties), (ideal, lists.ideal())):
            kept.append(own._replace(list_id=own.list_id + n_before))
        n_relevant.append(lists.n_relevant)
        depth.append(lists.depth)

    def joined(parts: list[Ties]) -> Ties:
        return Ties._make(map(np.concatenate, zip(*parts, strict=True)))

    return Lists(joined(found), lambda: joined(ideal), *map(np.concatenate, (n_relevant, depth)))


def _gains(grades: Floats, gain: str) -> Floats:
    gains = np.maximum(grades, 0)
    if gain != "exponential":
        return gains
    if gains.max() > 512:
        raise ValueError(
            f"gain='exponential' overflows for a grade of {gains.max():g}. Use small grades, or "
            "gain='linear'."
        )
    return np.asarray(np.expm1(gains * np.log(2)))


def _grades_and_scores(
    predictions: Predictions, pos_label: Label
) -> Iterator[tuple[Floats, Floats]]:
    truth, output = predictions.truth, predictions.output
    if output.is_matrix and not truth.is_matrix:
        yield _of_a_classifier(predictions, pos_label)
        return
    predictions.check_same_shape()
    if pos_label is None and _is_numeric(truth):
        for grades, scores in zip(truth.stretches(), output.stretches(), strict=True):
            yield grades.finite, scores.scores
        return
    classes = sorted({label for part in truth.stretches() for label in _labels(part).classes})
    if pos_label is None:
        raise ValueError(
            f"{truth.name} holds {listed(classes)}, which are not grades. Pass pos_label= to name "
            "the relevant one."
        )
    relevant = positive_class(classes, pos_label)
    for part, scores in zip(truth.stretches(), output.stretches(), strict=True):
        yield _labels(part).equals(relevant).reshape(part.shape).astype(np.float64), scores.scores


def _labels(truth: InputArray) -> Encoded:
    return InputArray(truth.array.ravel(), truth.name).labels if truth.is_matrix else truth.labels


def _of_a_classifier(predictions: Predictions, pos_label: Label) -> tuple[Floats, Floats]:
    truth, output, columns = predictions.truth, predictions.output, predictions.classes
    if columns is None and output.shape[1] == 2:
        columns = classes_named(output.headers, (0, 1)) or (0, 1)
    if pos_label is None and columns and _is_numeric(truth):
        # A binary classifier may rank graded rows, whose grades then stand as they are.
        positive = positive_class(sorted(columns), None)
        return truth.finite, output.scores[:, columns.index(positive)]
    is_relevant, scores = positive_scores(predictions, pos_label)
    return is_relevant.astype(np.float64), scores


def _is_numeric(truth: InputArray) -> bool:
    return truth.is_sparse or not isinstance(truth.array.flat[0], str | bytes)
