"""Reduce ranked rows to their groups of ties, and score those.

Each formula is the exact expectation over all orders of tied rows. Under a random order, every rank
of a tie group is equally likely to hold each of its rows.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from scipy.special import digamma, gammaln
from scipy.stats import rankdata

from skeval._inputs.arrays import Encoded, InputArray
from skeval._inputs.classes import classes_named, positive_class
from skeval._inputs.options import listed
from skeval._inputs.predictions import Predictions, positive_scores
from skeval._kernels.base import Kernel, RowCounts
from skeval._kernels.loops import divide, running_total, starts, sum_by, twice
from skeval._kernels.ratios import f_terms
from skeval._kernels.sums import Sum, SumKernel
from skeval._notes import Note, Notes
from skeval._typing import Array, Floats, Ints, Label

# The chance that a group's first relevant row is this many mean gaps down is below 1e-17.
_FAR = 40
_VALUES_IN_A_PART = 2**18
_NARROWEST_PART = 8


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


def fbeta(lists: Lists, beta: float) -> Floats:
    ties = lists.ties
    hits = lists.total(ties.relevant * ties.within / ties.size)
    return divide(*f_terms(hits, lists.n_relevant, lists.depth, beta), 0.0)


def dcg(lists: Lists, ties: Ties) -> Floats:
    discount = _over_ranks(ties, _discount)
    return lists.total(ties.gain / ties.size * discount, ties)


def ndcg(lists: Lists) -> Floats:
    return np.minimum(divide(dcg(lists, lists.ties), dcg(lists, lists.ideal()), 0.0), 1)


def average_precision(lists: Lists) -> Floats:
    # If the group's rank j is relevant, each of the j before it is so with chance `mates`.
    ties = lists.ties
    mates = divide(ties.relevant - 1, ties.size - 1, 0.0)
    reciprocals = _over_ranks(ties, np.reciprocal)
    offsets = ties.within - (ties.above + 1) * reciprocals
    precisions = (ties.relevant_above() + 1) * reciprocals + mates * offsets
    total = lists.total(ties.relevant / ties.size * precisions)
    return np.minimum(divide(total, lists.n_relevant, 0.0), 1)


def hit(lists: Lists) -> Floats:
    ties = lists.ties.firsts()
    return lists.total(1 - _none_among(ties.within, ties.size, ties.relevant), ties)


def reciprocal_rank(lists: Lists) -> Floats:
    ties = lists.ties.firsts()
    # A long group that leads its list and ends within k has a closed form, in harmonic numbers.
    is_whole = (ties.above == 0) & (ties.within == ties.size) & (ties.size > _FAR)
    harmonic = digamma(ties.size + 1) - digamma(ties.relevant)
    whole = is_whole * harmonic * ties.relevant / (ties.size - ties.relevant + 1)
    reach = np.minimum(ties.within, _FAR * ties.size // ties.relevant).astype(np.intp)
    group, before = ties._replace(within=reach * ~is_whole).slots()
    size, relevant = ties.size[group], ties.relevant[group]
    is_first = _none_among(before, size, relevant) * relevant / (size - before)
    values = sum_by(group, is_first / (ties.above[group] + before + 1), len(whole))
    return lists.total(values + whole, ties)


def _none_among(drawn: Ints, size: Ints, relevant: Floats) -> Floats:
    """Return the chance that a group's first ``drawn`` ranks hold none of its relevant rows."""
    spare = size - relevant
    possible = drawn <= spare
    drawn = np.where(possible, drawn, 0)
    among_spare = gammaln(spare + 1) - gammaln(spare - drawn + 1)
    among_all = gammaln(size + 1) - gammaln(size - drawn + 1)
    return np.where(possible, np.exp(among_spare - among_all), 0.0)


def _discount(ranks: Floats) -> Floats:
    return np.asarray(1 / np.log2(ranks + 1))


def _over_ranks(ties: Ties, of_rank: Callable[[Floats], Floats]) -> Floats:
    """Sum a value of each rank over every group's ranks within the top k."""
    ends = ties.above + ties.within
    per_rank, running = _tables(of_rank, 1 << int(ends.max(initial=0)).bit_length())
    summed = running.take(ends)
    summed -= running.take(ties.above)
    # The running total's rounding would show where a lone row has a round value, such as a half.
    return summed if ends.ndim == 2 else np.where(ties.within == 1, per_rank[ties.above], summed)


@lru_cache(maxsize=4)
def _tables(of_rank: Callable[[Floats], Floats], n_ranks: int) -> tuple[Floats, Floats]:
    per_rank = of_rank(np.arange(1.0, n_ranks + 1))
    return per_rank, np.concatenate([[0], np.cumsum(per_rank)])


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
        """A step is a group of ties with a relevant row, or a run of rows with one gain."""
        gains, scores = self.judged.gains, self.judged.scores
        rows = self.judged.best_first()[: np.count_nonzero(scores > -np.inf)]
        ranked, is_relevant = gains[rows], gains[rows] > 0
        first = np.flatnonzero(starts(scores[rows]) | self.judged.keep_order)
        least, most = (each.reduceat(ranked, first) for each in (np.minimum, np.maximum))
        is_new = (most > 0) & (starts(most) | starts(least) | (least < most))
        sizes = np.diff(first, append=len(rows))
        step, in_step = np.repeat(np.cumsum(is_new) - 1, sizes), np.repeat(most > 0, sizes)
        n_steps, is_tied = max(int(is_new.sum()), 1), in_step & ~is_relevant
        judged = np.flatnonzero(gains)
        return [
            # The other rows only push later steps down.
            Sum(n_steps + 1, step[~in_step] + 1, rows[~in_step]),
            Sum(n_steps, step[is_tied], rows[is_tied]),
            Sum(n_steps, step[is_relevant], rows[is_relevant]),
            Sum(n_steps, step[is_relevant], rows[is_relevant], ranked[is_relevant]),
            Sum(len(self._levels), np.searchsorted(-self._levels, -gains[judged]), judged),
        ]

    def gradient(self) -> None:
        """Ranks move in whole steps, so the value has no derivative."""

    def widened(self, totals: list[Array]) -> list[Floats]:
        # Each part is widened when its turn comes.
        return totals

    def finish(self, totals: list[Floats], notes: Notes | None) -> Floats:
        """Take a few resamples at a time, since the rules make many arrays of their size."""
        n_steps, n_resamples = totals[0].shape
        width = max(_VALUES_IN_A_PART // n_steps, _NARROWEST_PART)
        values = []
        for start in range(0, n_resamples, width):
            part = [each[:, start : start + width].astype(np.float64) for each in totals]
            values.append(self._values(part))
        return np.concatenate(values, axis=-1)

    def _values(self, totals: Sequence[Floats]) -> Floats:
        between, tied, relevant, gain, levels = totals
        size = relevant + tied
        depth = np.full(size.shape[1], float(self.k or 0))
        if self.k is None:
            depth = np.einsum("ij->j", size) + np.einsum("ij->j", between)
        return self.rule(
            Lists(
                self._ties(size + between[:-1], size, relevant, gain),
                lambda: self._ties(levels, levels, levels, levels * self._levels[:, None]),
                levels.sum(axis=0),
                depth,
            )
        )

    def _ties(self, advance: Floats, size: Floats, relevant: Floats, gain: Floats) -> Ties:
        """``advance`` is how many ranks each step ends after the one before."""
        if self.k is not None:
            # Steps past the top k of every resample cannot count.
            reach = np.searchsorted(np.cumsum(advance.min(axis=1)), self.k) + 1
            advance, size, relevant, gain = (e[:reach] for e in (advance, size, relevant, gain))
        within = size.astype(np.intp)
        above = running_total(advance).astype(np.intp)
        above -= within
        sizes = np.maximum(within, 1)
        if self.k is not None:
            within = np.clip(min(self.k, 2**62) - above, 0, within)
        list_id = np.broadcast_to(np.arange(sizes.shape[1]), sizes.shape)
        return Ties(list_id, above, sizes, within, relevant, gain)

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

    def row_counts(self) -> Sequence[RowCounts]:
        return () if self.k is None else [RowCounts("top of one list", [self.k])]
