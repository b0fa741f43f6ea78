"""The ranking formulas, each the exact expectation over all orders of tied rows.

Under a random order, every rank of a tie group is equally likely to hold each of its rows.
"""

import numpy as np
from scipy.special import gammaln

from skeval._kernels.loops import divide, starts, sum_by
from skeval._kernels.ranked_lists import Lists, Ties
from skeval._kernels.ratios import f_terms
from skeval._typing import Floats, Ints


def fbeta(lists: Lists, beta: float) -> Floats:
    ties = lists.ties
    hits = lists.total(ties.relevant * ties.within / ties.size)
    return divide(*f_terms(hits, lists.n_relevant, lists.depth, beta), 0.0)


def dcg(lists: Lists, ties: Ties) -> Floats:
    discount = _over_ranks(ties, 1 / np.log2(_ranks(ties) + 1))
    return lists.total(ties.gain / ties.size * discount, ties)


def ndcg(lists: Lists) -> Floats:
    return np.minimum(divide(dcg(lists, lists.ties), dcg(lists, lists.ideal()), 0.0), 1)


def average_precision(lists: Lists) -> Floats:
    # If the group's rank j is relevant, each of the j before it is so with chance `mates`.
    ties = lists.ties
    mates = divide(ties.relevant - 1, ties.size - 1, 0.0)
    reciprocals = _over_ranks(ties, 1 / _ranks(ties))
    offsets = ties.within - (ties.above + 1) * reciprocals
    precisions = (ties.relevant_above + 1) * reciprocals + mates * offsets
    total = lists.total(ties.relevant / ties.size * precisions)
    return np.minimum(divide(total, lists.n_relevant, 0.0), 1)


def hit(lists: Lists) -> Floats:
    ties = _first_groups(lists.ties)
    return lists.total(1 - _none_among(ties.within, ties.size, ties.relevant), ties)


def reciprocal_rank(lists: Lists) -> Floats:
    ties = _first_groups(lists.ties)
    group, before = ties.slots()
    size, relevant = ties.size[group], ties.relevant[group]
    is_first = _none_among(before, size, relevant) * relevant / (size - before)
    values = sum_by(group, is_first / (ties.above[group] + before + 1))
    return lists.total(values, ties)


def _first_groups(ties: Ties) -> Ties:
    first = starts(ties.list_id)
    return Ties._make(values[first] for values in ties)


def _none_among(drawn: Ints, size: Ints, relevant: Floats) -> Floats:
    """Return the chance that a group's first ``drawn`` ranks hold none of its relevant rows."""
    spare = size - relevant
    possible = drawn <= spare
    drawn = np.where(possible, drawn, 0)
    among_spare = gammaln(spare + 1) - gammaln(spare - drawn + 1)
    among_all = gammaln(size + 1) - gammaln(size - drawn + 1)
    return np.where(possible, np.exp(among_spare - among_all), 0.0)


def _ranks(ties: Ties) -> Floats:
    return np.arange(1.0, (ties.above + ties.within).max(initial=0) + 1)


def _over_ranks(ties: Ties, per_rank: Floats) -> Floats:
    """Sum a value of each rank over every group's ranks within the top k."""
    running = np.concatenate([[0], np.cumsum(per_rank)])
    summed = running[ties.above + ties.within] - running[ties.above]
    return np.where(ties.within == 1, per_rank[ties.above], summed)
