"""Reduce ranked rows to their groups of ties, for many queries or many resamples of one list."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from scipy.stats import rankdata

from skeval._inputs.arrays import InputArray
from skeval._inputs.class_scores import positive_scores
from skeval._inputs.classes import positive_class
from skeval._inputs.headers import classes_named
from skeval._inputs.options import listed
from skeval._inputs.predictions import Predictions
from skeval._kernels.base import Caution, Kernel
from skeval._kernels.loops import starts, sum_by, twice
from skeval._kernels.sums import Sum, SumKernel
from skeval._typing import Floats, Ints, Label
from skeval._warnings import Notes
from skeval.exceptions import SkevalWarning


class Ties(NamedTuple):
    """The groups of tied rows that hold a relevant row and begin within the top k.

    One entry for each group, in order of list and then of rank. An untied row is a group of one.
    """

    list_id: Ints
    above: Ints
    size: Ints
    # How many of the group's ranks are within the top k.
    within: Ints
    relevant: Floats
    relevant_above: Floats
    gain: Floats

    def slots(self) -> tuple[Ints, Ints]:
        """List every rank within the top k, as its group and its place in that group."""
        group = np.repeat(np.arange(len(self.within)), self.within)
        return group, np.arange(len(group)) - (np.cumsum(self.within) - self.within)[group]


class Lists(NamedTuple):
    ties: Ties
    # The ties of the best possible order, which only nDCG asks for.
    ideal: Callable[[], Ties]
    n_relevant: Floats
    # What precision divides by: k, or without one the number of rows retrieved.
    depth: Floats

    def total(self, values: Floats, ties: Ties | None = None) -> Floats:
        """Add up one value for each tie group into one for each list."""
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
    ) -> "Judged":
        grades, scores = _grades_and_scores(predictions, pos_label)
        query = None if predictions.queries is None else predictions.queries.codes
        if predictions.truth.is_matrix:
            if query is not None:
                raise ValueError(
                    "2-D input already has one query in each row, so it takes no groups. Leave "
                    "groups out, or flatten the input."
                )
            query = np.repeat(np.arange(len(grades)), grades.shape[1])
        if grades.min() > 0:
            predictions.notes.append(
                SkevalWarning(
                    "Every row is relevant, because any grade above 0 is. For ratings, subtract "
                    "the highest rating that is not relevant, or pass pos_label."
                )
            )
        gains = np.maximum(grades.ravel(), 0)
        if gain == "exponential":
            if gains.max() > 512:
                raise ValueError(
                    f"gain='exponential' overflows for a grade of {gains.max():g}. Use small "
                    "grades, or gain='linear'."
                )
            gains = np.expm1(gains * np.log(2))
        return cls(gains, scores.ravel(), query, ties == "first")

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
        relevant, before = found[end] - found[first], found[first] - found[origin]
        return _in_top(k, query[first], first - origin, size, relevant, before, gain)


def _in_top(k: int | None, list_id: Ints, above: Ints, size: Ints, *amounts: Floats | Ints) -> Ties:
    within = size if k is None else np.minimum(min(k, 2**62) - above, size)
    kept = np.flatnonzero(within > 0)
    relevant, before, gain = (amount[kept].astype(np.float64) for amount in amounts)
    return Ties(list_id[kept], above[kept], size[kept], within[kept], relevant, before, gain)


def _grades_and_scores(predictions: Predictions, pos_label: Label) -> tuple[Floats, Floats]:
    truth, output = predictions.truth, predictions.output
    if output.is_matrix and not truth.is_matrix:
        columns = predictions.classes
        if columns is None and output.shape[1] == 2:
            columns = classes_named(output.headers, (0, 1)) or (0, 1)
        if pos_label is None and columns and _is_numeric(predictions):
            # A binary classifier may rank graded rows, whose grades then stand as they are.
            positive = positive_class(sorted(columns), None)
            return truth.finite, output.scores[:, columns.index(positive)]
        is_relevant, scores = positive_scores(predictions, pos_label)
        return is_relevant.astype(np.float64), scores
    predictions.check_same_shape()
    if pos_label is None and _is_numeric(predictions):
        return truth.finite, output.scores
    labels = InputArray(truth.array.ravel(), truth.name).labels if truth.is_matrix else truth.labels
    if pos_label is None:
        raise ValueError(
            f"{truth.name} holds {listed(labels.classes)}, which are not grades. Pass pos_label= "
            "to name the relevant one."
        )
    is_relevant = labels.equals(positive_class(labels.classes, pos_label))
    return is_relevant.reshape(truth.shape).astype(np.float64), output.scores


def _is_numeric(predictions: Predictions) -> bool:
    return not isinstance(predictions.truth.array.flat[0], str | bytes)


@dataclass(frozen=True, eq=False)
class OneList(SumKernel):
    """A ranking metric of all rows as one list, where a row drawn twice takes two ranks."""

    judged: Judged
    k: int | None
    rule: Rule
    _: KW_ONLY
    is_relative: bool = True

    @cached_property
    def _levels(self) -> Floats:
        return np.unique(self.judged.gains[self.judged.gains > 0])[::-1]

    def score(self, notes: Notes) -> Floats:
        return self.rule(self.judged.lists(self.k))[0, ...]

    def sums(self) -> Sequence[Sum]:
        gains, scores = self.judged.gains, self.judged.scores
        rows = self.judged.best_first()[: np.count_nonzero(scores > -np.inf)]
        is_relevant = gains[rows] > 0
        group = np.cumsum(starts(scores[rows]) | self.judged.keep_order) - 1
        # Neighbouring groups with nothing relevant only push later rows down, and are merged.
        matters = np.bincount(group, is_relevant) > 0
        step = (np.cumsum(matters | starts(matters)) - 1)[group]
        n_steps = int(step.max(initial=0)) + 1
        judged = np.flatnonzero(gains)
        return [
            Sum(n_steps, step, rows),
            Sum(n_steps, step[is_relevant], rows[is_relevant]),
            Sum(n_steps, step[is_relevant], rows[is_relevant], gains[rows[is_relevant]]),
            Sum(len(self._levels), np.searchsorted(-self._levels, -gains[judged]), judged),
        ]

    def gradient(self) -> None:
        """Ranks move in whole steps, so the value has no derivative."""

    def footprint(self) -> int:
        return 4 * self.n_rows

    def finish(self, totals: list[Floats], notes: Notes | None) -> Floats:
        size, relevant, gain, levels = totals
        depth = size.sum(axis=0) if self.k is None else np.full(size.shape[1], float(self.k))
        return self.rule(
            Lists(
                self._ties(size, relevant, gain),
                lambda: self._ties(levels, levels, levels * self._levels[:, None]),
                levels.sum(axis=0),
                depth,
            )
        )

    def _ties(self, size: Floats, relevant: Floats, gain: Floats) -> Ties:
        if self.k is not None:
            # Steps past the top k of every resample cannot count.
            reach = np.searchsorted(np.cumsum(size.min(axis=1)), self.k) + 1
            size, relevant, gain = size[:reach], relevant[:reach], gain[:reach]
        above, before = (np.cumsum(each, axis=0) - each for each in (size, relevant))
        list_id, step = np.nonzero(relevant.T)
        at = step, list_id
        ranks = above[at].astype(np.intp), size[at].astype(np.intp)
        return _in_top(self.k, list_id, *ranks, relevant[at], before[at], gain[at])

    def pooled(self, other: Self) -> Kernel:
        ranks = np.concatenate([self._ranks(), other._ranks()])
        judged = replace(self.judged, gains=twice(self.judged.gains), scores=ranks)
        return replace(self, n_rows=2 * self.n_rows, judged=judged)

    def _ranks(self) -> Floats:
        scores = self.judged.scores
        ranks = rankdata(-scores, method="ordinal" if self.judged.keep_order else "average")
        if self.judged.keep_order:
            # Rows that get the same rank from the two models keep row order too.
            ranks = ranks + np.arange(self.n_rows) / self.n_rows
        return np.where(scores > -np.inf, -ranks.astype(np.float64), -np.inf)

    def cautions(self) -> Sequence[Caution]:
        return () if self.k is None else [Caution("top of one list", self.k)]
