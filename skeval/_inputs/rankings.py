"""Turn lists of ids into the grades and scores that ranking metrics read."""

import math
from collections.abc import Mapping
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from skeval._inputs.arrays import InputArray
from skeval._inputs.encoding import kind_of
from skeval._inputs.options import listed
from skeval._inputs.query_tables import read_by_query
from skeval._notes import Note, Notes, emit
from skeval._typing import Array, Data, Floats


class AlignedRankings(NamedTuple):
    """A row for each query and item, as :func:`align_rankings` returns them."""

    y_true: Floats
    y_score: dict[str, Floats]
    groups: Array


def align_rankings(relevant: Data, rankings: Mapping[str, Data]) -> AlignedRankings:
    """Line up several models' ranked lists of ids with the relevant ones.

    An item that nobody judged has grade 0, and one that a model did not retrieve has the score
    ``-inf``, so a query that a model lacks scores 0. A query that nobody judged is left out, with
    a warning. Within a query, rows are in descending order of id, as trec_eval breaks ties.

    Parameters
    ----------
    relevant : dict, sequence or table
        For each query, by key or by position: a collection of relevant ids, or a dict of grades.
        Or a sparse matrix of queries by items. Or a table with a row for each judgement, whose
        columns are named "query" or "user", "item" or "doc", and perhaps "grade".
    rankings : dict
        For each model by name, its queries in the same way: a list of ids with the best first,
        or a dict of scores. A table has a column "score" or "rank", or else is in rank order.

    Returns
    -------
    AlignedRankings
        ``y_true``, ``y_score`` as a dict by model, and the query of each row as ``groups``.

    See Also
    --------
    compare_predictions : Takes these, with a scoring such as ``"mean_ndcg@10"``.

    Examples
    --------
    >>> from skeval import align_rankings
    >>> from skeval.metrics import reciprocal_rank_at_k
    >>> y, scores, queries = align_rankings({"q": {"b"}}, {"new": {"q": ["a", "b"]}})
    >>> reciprocal_rank_at_k(y, scores["new"], groups=queries)
    0.5
    """
    if not isinstance(rankings, Mapping) or not rankings:
        raise TypeError("rankings must be a dict by model, such as {'new': lists, 'old': lists}.")
    notes: Notes = []
    judged = read_by_query(relevant, "relevant", is_ranked=False)
    runs = {}
    for name, ranking in rankings.items():
        runs[name] = read_by_query(ranking, f"rankings[{name!r}]", is_ranked=True)
        notes += _mismatches(judged, name, runs[name])
    emit(notes)
    tables = [judged, *runs.values()]
    columns: list[list[Any]] = [[] for _ in tables]
    queries = []
    for query in judged:
        own = [table.get(query, {}) for table in tables]
        # A query with no items at all still counts, through one row that nothing retrieved.
        items = sorted(set().union(*own), key=str, reverse=True) or [None]
        for i, (column, values) in enumerate(zip(columns, own, strict=True)):
            column.extend(values.get(item, -math.inf if i else 0) for item in items)
        queries += [query] * len(items)
    grades, *scores = (
        InputArray(column, name).scores
        for column, name in zip(
            columns, ("relevant", *(f"rankings[{k!r}]" for k in runs)), strict=True
        )
    )
    groups = np.fromiter(queries, dtype=object, count=len(queries))
    return AlignedRankings(grades, dict(zip(runs, scores, strict=True)), groups)


def _mismatches(judged: Mapping[Any, Any], name: str, run: Mapping[Any, Any]) -> Notes:
    for what, ids in (("queries", iter), ("items", lambda table: chain(*table.values()))):
        examples = {kind_of(each): each for table in (judged, run) for each in set(ids(table))}
        if len(examples) > 1:
            raise TypeError(
                f"The {what} of relevant and rankings[{name!r}] have ids of several types, such as "
                f"{listed(examples.values())}, which can never match. Convert them to one type."
            )
    unjudged = [query for query in run if query not in judged]
    if not unjudged:
        return []
    finding = f"{listed(unjudged)}. Those of relevant are {listed(judged, 3)}."
    if len(unjudged) == len(run):
        raise ValueError(
            f"relevant has none of the queries of rankings[{name!r}]: {finding} Use the same ids."
        )
    text = (
        f"rankings[{name!r}] has queries that relevant does not, and they are left out: {finding}"
    )
    return [Note("information", text)]
