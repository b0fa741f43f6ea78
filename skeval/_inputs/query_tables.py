"""Read judgements, or one model's rankings, from whatever form holds them."""

from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from skeval._inputs.containers import read_columns
from skeval._inputs.options import listed
from skeval._notes import Note, Notes
from skeval._typing import Data

# For each query, the grade or the score of each of its items.
ByQuery: TypeAlias = dict[Any, dict[Any, Any]]

# The names that mark a long table's columns, in lower case and without any ending such as "_id".
_QUERY = ("query", "q", "user", "topic", "customer", "session")
_ITEM = ("item", "doc", "docno", "document", "product", "movie", "corpus", "passage")
_GRADE = ("grade", "relevance", "rel", "rating", "label", "score")
_SCORE = ("score", "prediction")
_FEWEST_RUNS = 20


def read_by_query(data: Data, name: str, is_ranked: bool, notes: Notes) -> ByQuery:
    if sparse.issparse(data):
        return _from_matrix(data)
    if hasattr(data, "iloc") and data.ndim == 1:
        return _from_series(data, name, is_ranked)
    columns = {} if isinstance(data, Mapping) else read_columns(data)
    queries, items = (_column_named(columns, names) for names in (_QUERY, _ITEM))
    if queries is not None and items is not None:
        return _from_long_table(columns, queries, items, name, is_ranked, notes)
    if hasattr(data, "to_pylist") and not columns:
        data = data.to_pylist()
    if isinstance(data, Mapping):
        return _from_pairs(data.items(), name, is_ranked)
    if isinstance(data, str | Set) or not (columns or isinstance(data, Iterable)):
        raise TypeError(f"{name} must be a dict by query, or a list of queries; got {data!r}.")
    if columns and not isinstance(data, list | tuple):
        rows: list[Any] = list(zip(*columns.values(), strict=True))
    else:
        rows = list(data)
    keys = list(data.index) if hasattr(data, "iloc") else range(len(rows))
    if (matrix := _as_matrix(rows, is_ranked)) is not None:
        return _from_matrix(matrix, keys, list(columns))
    notes += _looks_long(rows, name)
    return _from_pairs(zip(keys, rows, strict=True), name, is_ranked)


def _column_named(columns: Mapping[Any, Any], names: Sequence[str]) -> Any:
    """Return the header that has the earliest of these names, or None."""
    stems = {str(header).lower().removesuffix("id").rstrip("_- "): header for header in columns}
    return next((stems[name] for name in names if name in stems), None)


def _from_long_table(
    columns: Mapping[Any, list[Any]],
    query: Any,
    item: Any,
    name: str,
    is_ranked: bool,
    notes: Notes,
) -> ByQuery:
    """Read a row for each query and item. Without scores or ranks, the rows are in rank order."""
    value = _column_named(columns, _SCORE if is_ranked else _GRADE)
    rank = _column_named(columns, ["rank", "position"]) if is_ranked else None
    unread = [header for header in columns if header not in (query, item)]
    if any(isinstance(each, list | tuple | np.ndarray) for each in columns[item]):
        return _from_pairs(zip(columns[query], columns[item], strict=True), name, is_ranked)
    if value is not None:
        values = columns[value]
    elif rank is not None:
        values = [-each for each in columns[rank]]
    else:
        values = _plain_values(len(columns[item]), is_ranked)
        if unread:
            meaning = "its rows are taken as ranked" if is_ranked else "every row is relevant"
            text = (
                f"The columns {listed(unread)} of {name} are not read, so {meaning}. Name one "
                f"{'score' if is_ranked else 'grade'!r} if it should count, or drop them."
            )
            notes.append(Note("suspect input", text))
    return _from_triples(zip(columns[query], columns[item], values, strict=True), name)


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


def _as_matrix(rows: Sequence[Any], is_ranked: bool) -> Any:
    """Return rows as a matrix of queries by items, if their numbers cannot be lists of ids."""
    if not all(isinstance(row, list | tuple | np.ndarray) for row in rows):
        return None
    if len(set(map(len, rows))) != 1 or len(rows[0]) < 3:
        return None
    if not all(isinstance(each, int | float | np.number | np.bool_) for each in rows[0]):
        return None
    table = np.array(rows)
    if table.dtype.kind not in "biuf" or np.isnan(table).any():
        return None
    ordered = np.sort(table, axis=1)
    repeats = ((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] > 0)).any(axis=1)
    has_no_ids = (table != table.round()).any(axis=0).all() if table.dtype.kind == "f" else False
    has_grades = (table == 0).mean() > 0.5 and repeats.mean() > 0.5
    if not (np.isin(table, (0, 1)).all() or has_no_ids or has_grades):
        return None
    if not is_ranked:
        return sparse.csr_array(table)
    # A dense matrix has a score for every item, even where that is 0.
    return sparse.csr_array((table.ravel(), np.divmod(np.arange(table.size), table.shape[1])))


def _from_matrix(matrix: Any, queries: Sequence[Any] = (), items: Sequence[Any] = ()) -> ByQuery:
    matrix = sparse.csr_array(matrix, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    items = items or range(matrix.shape[1])
    table = {}
    for row, query in enumerate(queries or range(matrix.shape[0])):
        entries = slice(*matrix.indptr[row : row + 2])
        own = (items[column] for column in matrix.indices[entries])
        table[query] = dict(zip(own, matrix.data[entries].tolist(), strict=True))
    return table


def _looks_long(rows: Sequence[Any], name: str) -> Notes:
    """Note short rows whose first values repeat as the queries of a long table do."""
    rows = [
        list(row.values()) if isinstance(row, Mapping) else row
        for row in rows
        if _is_record(row, rows[0])
    ]
    if len(rows) < 3 or len(set(map(len, rows))) > 1 or not 2 <= len(rows[0]) <= 6:
        return []
    firsts, seconds = ([str(row[place]) for row in rows] for place in (0, 1))
    n_distinct = len(set(firsts))
    is_grouped = len(rows) >= _FEWEST_RUNS and len(list(groupby(firsts))) == n_distinct
    if not 1 < n_distinct < len(rows) or not (is_grouped or set(firsts).isdisjoint(seconds)):
        return []
    text = (
        f"Each row of {name} is read as one query's items, but its first column repeats as query "
        "ids do. For a row for each query and item, pass a table whose columns are named 'query' "
        "and 'item', and 'grade' or 'score'. Otherwise, pass a dict by query."
    )
    return [Note("suspect input", text)]


def _is_record(row: Any, first: Any) -> bool:
    if isinstance(row, Mapping):
        # Dicts of grades by item hold only numbers.
        has_text = any(isinstance(value, str) for value in row.values())
        return has_text and isinstance(first, Mapping) and row.keys() == first.keys()
    return isinstance(row, list | tuple | np.ndarray | np.record | np.void)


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
    if not is_ranked:
        return dict.fromkeys(ids, 1)
    scores = {item: -rank for rank, item in enumerate(ids)}
    if len(scores) < len(ids):
        repeated = next(item for rank, item in enumerate(ids) if scores[item] != -rank)
        raise ValueError(
            f"{name} lists {repeated!r} twice. Drop repeats and padding from the lists."
        )
    return scores
