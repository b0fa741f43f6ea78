"""Turn judgements and ranked lists, in any of their forms, into what ranking metrics read."""

import math
from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import chain, groupby, pairwise
from numbers import Number
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from skeval._inputs.arrays import InputArray, kind_of
from skeval._inputs.containers import read_columns
from skeval._inputs.options import listed
from skeval._notes import Note, Notes, emit
from skeval._typing import Array, Data, Floats

# For each query, the grade or the score of each of its items.
ByQuery: TypeAlias = dict[Any, dict[Any, Any]]

# The names of a long table's columns. The first two may also end in "_id".
_QUERY = ("query", "user")
_ITEM = ("item", "doc")
_GRADE = ("grade", "relevance", "rating")
_LONG_TABLE = "a table whose columns are named 'query' and 'item', and 'grade' or 'score'"
_FEWEST_RUNS = 20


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


def read_by_query(data: Data, name: str, is_ranked: bool) -> ByQuery:
    if sparse.issparse(data):
        return _from_matrix(data)
    if isinstance(data, Mapping):
        return _from_pairs(data.items(), name, is_ranked)
    if hasattr(data, "iloc") and data.ndim == 1:
        return _from_series(data, name, is_ranked)
    columns = read_columns(data)
    # A list of dicts of numbers has each query's grades or scores, unless its keys name columns.
    is_by_item = isinstance(data, list | tuple) and all(
        isinstance(values[0], Number) and str(key).lower().removesuffix("_id") not in _QUERY
        for key, values in columns.items()
    )
    if columns and not is_by_item:
        return _from_long_table(columns, name, is_ranked)
    if isinstance(data, str | Set) or not isinstance(data, Iterable):
        raise TypeError(f"{name} must be a dict by query, or a list of queries; got {data!r}.")
    rows = data.to_pylist() if hasattr(data, "to_pylist") else list(data)
    _check_not_long(rows, name)
    return _from_pairs(enumerate(rows), name, is_ranked)


def _from_long_table(columns: dict[Any, list[Any]], name: str, is_ranked: bool) -> ByQuery:
    """Read a row for each query and item. Without scores or ranks, the rows are in rank order."""
    headers = list(columns)

    def take(*names: str) -> Any:
        found = [header for header in columns if str(header).lower().removesuffix("_id") in names]
        if len(found) > 1:
            raise ValueError(
                f"{name} has the columns {listed(found)}, which mean the same. Keep one."
            )
        return columns.pop(found[0]) if found else None

    queries, items = take(*_QUERY), take(*_ITEM)
    if queries is None or items is None:
        raise ValueError(
            f"{name} has the columns {listed(headers)}. Pass {_LONG_TABLE}, or a dict by query."
        )
    if any(isinstance(each, list | tuple | np.ndarray) for each in items):
        return _from_pairs(zip(queries, items, strict=True), name, is_ranked)
    values = take("score") if is_ranked else take(*_GRADE)
    ranks = take("rank") if is_ranked else None
    if values is not None and ranks is not None:
        _check_ranks_agree(queries, ranks, values, name)
    elif ranks is not None:
        values = [-each for each in ranks]
    elif values is None and columns:
        raise ValueError(
            f"The columns {listed(columns)} of {name} would not be read. Name one "
            f"{'score' if is_ranked else 'grade'!r} if it should count, or drop them."
        )
    elif values is None:
        values = _plain_values(len(items), is_ranked)
    return _from_triples(zip(queries, items, values, strict=True), name)


def _check_ranks_agree(queries: list[Any], ranks: list[Any], scores: list[Any], name: str) -> None:
    codes = InputArray(queries, f"The queries of {name}").ids.codes
    values = InputArray(scores, f"The scores of {name}").numbers
    order = np.lexsort((-values, ranks, codes))
    codes, values = codes[order], values[order]
    if ((codes[1:] == codes[:-1]) & (values[1:] > values[:-1])).any():
        raise ValueError(
            f"In {name}, a better rank does not always have a higher score. Drop the column that "
            "should not count; a score that is a distance must be negated."
        )


def _plain_values(count: int, is_ranked: bool) -> list[int]:
    return [-place for place in range(count)] if is_ranked else [1] * count


def _from_triples(triples: Iterable[tuple[Any, Any, Any]], name: str) -> ByQuery:
    table: ByQuery = {}
    for query, item, value in triples:
        if table.setdefault(query, {}).setdefault(item, value) != value:
            raise ValueError(
                f"{name} has the item {item!r} twice for the query {query!r}, or no value for it. "
                "Keep one row for each query and item."
            )
    return table


def _from_series(series: Data, name: str, is_ranked: bool) -> ByQuery:
    """The index holds the queries or, in two levels, the queries and their items."""
    values = series.tolist()
    if any(isinstance(each, Iterable) and not isinstance(each, str) for each in values):
        return _from_pairs(series.items(), name, is_ranked)
    if series.index.nlevels == 2:
        return _from_triples(((*key, value) for key, value in series.items()), name)
    if series.index.equals(series.reset_index(drop=True).index):
        return _from_pairs(series.items(), name, is_ranked)
    triples = zip(series.index, values, _plain_values(len(values), is_ranked), strict=True)
    return _from_triples(triples, name)


def _from_matrix(matrix: Any) -> ByQuery:
    matrix = sparse.csr_array(matrix, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    items, values = matrix.indices.tolist(), matrix.data.tolist()
    return {
        query: dict(zip(items[start:stop], values[start:stop], strict=True))
        for query, (start, stop) in enumerate(pairwise(matrix.indptr))
    }


def _check_not_long(rows: Sequence[Any], name: str) -> None:
    """Refuse short rows whose first values repeat as the queries of a long table do."""
    if not all(isinstance(row, list | tuple | np.ndarray) for row in rows):
        return
    if len(set(map(len, rows))) != 1 or not 2 <= len(rows[0]) <= 6:
        return
    firsts, seconds = ([str(row[place]) for row in rows] for place in (0, 1))
    n_distinct = len(set(firsts))
    is_grouped = len(rows) >= _FEWEST_RUNS and len(list(groupby(firsts))) == n_distinct
    if 1 < n_distinct < len(rows) and (is_grouped or set(firsts).isdisjoint(seconds)):
        raise ValueError(
            f"The first column of {name} repeats as query ids do. For a row for each query and "
            f"item, pass {_LONG_TABLE}. For a row of ids for each query, pass a dict by query; for "
            "a column for each item, a sparse matrix."
        )


def _from_pairs(pairs: Iterable[tuple[Any, Any]], name: str, is_ranked: bool) -> ByQuery:
    table = {}
    for query, items in pairs:
        if query in table:
            raise ValueError(f"{name} has the query {query!r} twice. Give each query one entry.")
        table[query] = _values(items, f"{name}[{query!r}]", is_ranked)
    return table


def _values(items: Any, name: str, is_ranked: bool) -> dict[Any, Any]:
    """Return each id's grade, or its score."""
    if isinstance(items, Mapping):
        return dict(items)
    is_unordered = is_ranked and isinstance(items, Set)
    if is_unordered or isinstance(items, str | bytes) or not isinstance(items, Iterable):
        wanted = (
            "a list of ids, best first, or a dict of scores"
            if is_ranked
            else "a collection of ids, or a dict of grades"
        )
        raise TypeError(f"{name} must be {wanted}; got a {type(items).__name__}.")
    ids = items.tolist() if hasattr(items, "tolist") else list(items)
    values = dict(zip(ids, _plain_values(len(ids), is_ranked), strict=True))
    are_numbers = all(isinstance(each, Number) for each in ids)
    has_fractions = are_numbers and any(each % 1 for each in ids)
    # Text that is relevant twice is still relevant, but numbers that repeat may be grades.
    if has_fractions or (len(values) < len(ids) and (is_ranked or are_numbers)):
        raise ValueError(
            f"{name} must list distinct ids, and holds {listed(ids)}. Drop any repeats and "
            "padding. For a column of grades or scores for each item, pass a sparse matrix, as "
            "scipy.sparse.csr_array makes."
        )
    return values
