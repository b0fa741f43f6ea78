"""Turn an evaluation log into each model's scores, lined up by item."""

from collections.abc import Callable, Hashable, Mapping, Sequence, Sized
from itertools import chain
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np

from skeval._inputs import options
from skeval._inputs.arrays import Encoded, InputArray, kind_of
from skeval._inputs.containers import column_names
from skeval._inputs.eval_set import Runs
from skeval._inputs.options import did_you_mean, listed
from skeval._notes import Note, Notes, emit
from skeval._typing import Array, Bools, Data, Floats, Ints


def align_scores(
    table: Data,
    *,
    model: Hashable,
    item: Hashable | list[Any],
    score: Hashable,
    run: Hashable | None = None,
    sample: Hashable | None = None,
    missing: Literal["raise", "drop"] | float = "raise",
) -> tuple[dict[str, Any], dict[Any, Array]]:
    """Turn a table with a row for each model and item into scores that line up by item.

    The rows may be in any order. The models and the items come out sorted.

    Parameters
    ----------
    table : DataFrame, Arrow table or list of dicts
        The log, in pandas, polars or Arrow, or as records.
    model : str
        The column that names the model.
    item : str or list of str
        The column that identifies the item, or several that do so together.
    score : str
        The column of scores. A row may also hold a list of an item's samples.
    run : str, optional
        The column of the seed or run. Each model with several is then a :class:`Runs`.
    sample : str or True, optional
        The column that tells an item's samples apart, or True if there is none. Their number may
        differ between items. Repeated rows that neither this nor ``run`` explains are refused.
    missing : "raise", "drop" or float, default="raise"
        What to do about an item that some model lacks: refuse it, leave it out for every model,
        or give it this score. The last two warn with the count.

    Returns
    -------
    scores : dict
        Each model's scores, by its name.
    items : dict
        Each of the ``item`` columns, with a value for each item.

    See Also
    --------
    leaderboard_predictions : Takes these scores, with None as the truth.
    align_rankings : The same for ranked lists.

    Examples
    --------
    >>> from skeval import align_scores
    >>> log = {"model": ["b", "a", "a", "b"], "id": [1, 2, 1, 2], "correct": [0, 0, 1, 1]}
    >>> align_scores(log, model="model", item="id", score="correct")
    ({'a': array([1., 0.]), 'b': array([0., 1.])}, {'id': array([1, 2])})
    """
    notes: Notes = []
    columns = list(item) if isinstance(item, list | tuple) else [item]
    found = read_long_scores(table, model, columns, score, run, sample, missing, notes)
    emit(notes)
    scores = {name: Runs(runs) if len(runs) > 1 else runs[0] for name, runs in found.runs.items()}
    return scores, found.items


class LongScores(NamedTuple):
    # For each model, the scores of each of its runs.
    runs: dict[str, list[Array]]
    items: dict[Any, Array]


def read_long_scores(
    table: Data,
    model: Any,
    item: Sequence[Any],
    score: Any,
    run: Any,
    sample: Any,
    missing: Literal["raise", "drop"] | float,
    notes: Notes,
) -> LongScores:
    if isinstance(missing, str):
        options.one_of("raise", "drop")("missing, unless it is a number,", missing)
    else:
        options.finite("missing, unless it is 'raise' or 'drop',", missing)
    is_numbered = sample is not None and not isinstance(sample, bool)
    roles = [
        model,
        *item,
        score,
        *([] if run is None else [run]),
        *([sample] if is_numbered else []),
    ]
    if not item or len(set(roles)) < len(roles):
        raise ValueError(
            f"model, item, score, run and sample must each name their own columns; got "
            f"{listed(roles)}."
        )
    columns = _columns(table, roles)
    values, n_samples = _scores(columns[score], score)
    items = _combined([_ids(columns[name], name) for name in item])
    series = _combined([_ids(columns[name], name) for name in (model, run) if name is not None])
    names = [_described(each, [model, run]) for each in series.classes]

    cell = series.codes * len(items.classes) + items.codes

    def where(cell: int) -> str:
        row, column = divmod(cell, len(items.classes))
        return f"{names[row]} and {_described(items.classes[column], item)}"

    if sample is not True:
        _check_no_repeats(
            cell, _ids(columns[sample], sample) if is_numbered else None, sample, where
        )
    kept = _items_to_keep(np.unique(cell), len(names), len(items.classes), missing, where, notes)
    item_of_value = np.repeat(items.codes, n_samples)
    is_kept = kept[item_of_value]
    cell = np.repeat(series.codes, n_samples) * kept.sum() + (np.cumsum(kept) - 1)[item_of_value]
    counts = np.bincount(cell[is_kept], minlength=len(names) * kept.sum()).reshape(len(names), -1)
    filler = float(missing) if isinstance(missing, Real) else np.nan
    by_series = _by_series(values[is_kept], cell[is_kept], counts, filler)

    runs: dict[str, list[Array]] = {}
    for (name, *_), scores in zip(series.classes, by_series, strict=True):
        runs.setdefault(str(name), []).append(scores)
    ids = zip(*(items.classes[code] for code in np.flatnonzero(kept)), strict=True)
    return LongScores(runs, {name: _as_column(own) for name, own in zip(item, ids, strict=True)})


def _is_records(table: Data) -> bool:
    return isinstance(table, list | tuple) and len(table) > 0 and isinstance(table[0], Mapping)


def _names_in(table: Data) -> Sequence[Any]:
    if _is_records(table):
        return list(table[0])
    if isinstance(table, Mapping):
        return list(table)
    return column_names(table)


def _columns(table: Data, names: Sequence[Any]) -> dict[Any, Data]:
    known = _names_in(table)
    if not known:
        raise TypeError(
            "table must be a DataFrame, an Arrow table or a list of dicts, with at least one row; "
            f"got a {type(table).__name__} with no columns."
        )
    for name in names:
        if name not in known:
            raise ValueError(
                f"The table has no column {name!r}. It has {listed(known)}."
                + did_you_mean(name, known)
            )
    if _is_records(table):
        return {name: [row.get(name) for row in table] for name in names}
    return {name: table[name] for name in names}


def _scores(column: Data, name: Any) -> tuple[Floats, Ints]:
    """Return all the scores, and how many of them each row has."""
    rows = column.to_pylist() if hasattr(column, "to_pylist") else column
    first = next(iter(rows), None)
    n_samples = np.ones(len(rows), dtype=np.intp)
    if isinstance(first, Sized) and not isinstance(first, str):
        # A missing list becomes one missing score, which is refused below.
        lists = [list(row) if np.size(row) > 0 and np.ndim(row) else [None] for row in rows]
        n_samples, column = np.array(list(map(len, lists))), list(chain.from_iterable(lists))
    scores = InputArray(column, f"The column {name!r}")
    scores.complete(
        "Fill in those scores, or drop their rows and say with missing= what an absent item means."
    )
    return scores.finite, n_samples


def _ids(column: Data, name: Any) -> Encoded:
    """Encode a column. pandas finds the distinct values of text far faster than Python can."""
    title = f"The column {name!r}"
    if hasattr(column, "factorize"):
        codes, distinct = column.factorize()
        if codes.min(initial=0) >= 0:
            ids = _ids(np.asarray(distinct), name)
            return Encoded(ids.codes[codes], ids.classes)
    values = InputArray(column, title)
    values.complete("Every row needs its ids.")
    if values.array.dtype.kind == "O":
        examples = {kind_of(each): each for each in dict.fromkeys(values.array.ravel().tolist())}
        if len(examples) > 1:
            raise TypeError(
                f"{title} holds ids of several types, such as {listed(examples.values())}, which "
                "would count as different ids. Convert them all to one type."
            )
    return values.ids


def _combined(columns: Sequence[Encoded]) -> Encoded:
    """Return each row's tuple of values, numbered in sorted order."""
    codes: Ints = np.zeros(len(columns[0].codes), dtype=np.intp)
    tuples: list[tuple[Any, ...]] = [()]
    for column in columns:
        size = len(column.classes)
        pairs = InputArray(codes * size + column.codes, "the ids").ids
        tuples = [(*tuples[code // size], column.classes[code % size]) for code in pairs.classes]
        codes = pairs.codes
    return Encoded(codes, tuple(tuples))


def _described(values: Sequence[Any], columns: Sequence[Any]) -> str:
    return ", ".join(f"{column}={value!r}" for column, value in zip(columns, values, strict=False))


def _check_no_repeats(
    cell: Ints, samples: Encoded | None, sample: Any, where: Callable[[int], str]
) -> None:
    n_samples = 1 if samples is None else len(samples.classes)
    keys, counts = np.unique(
        cell if samples is None else cell * n_samples + samples.codes, return_counts=True
    )
    if counts.max() == 1:
        return
    repeats = (
        f"The table has {counts.max()} rows for {where(int(keys[counts.argmax()]) // n_samples)}"
    )
    if samples is not None:
        raise ValueError(f"{repeats} with the same {sample!r}. Drop the duplicates.")
    raise ValueError(
        f"{repeats}. If they come from different trainings, name that column as run=. If they are "
        "samples of one item, name the column that numbers them as sample=, or pass sample=True. "
        "If they are different items, add a column to item. If they are retries, keep one."
    )


def _items_to_keep(
    cells: Ints,
    n_series: int,
    n_items: int,
    missing: Any,
    where: Callable[[int], str],
    notes: Notes,
) -> Bools:
    """``cells`` are those that have a score, in order."""
    n_having = np.bincount(cells % n_items)
    is_complete: Bools = n_having == n_series
    if is_complete.all():
        return is_complete
    first_absent = int(np.count_nonzero(cells == np.arange(len(cells))))
    example = f"no row for {where(first_absent)}"
    n_absent = n_series * n_items - len(cells)
    if n_having.max() == 1 or (missing == "drop" and not is_complete.any()):
        raise ValueError(
            f"No item has a score from every model: there is {example}. Check that item names the "
            "id of an item, and not that of a row."
        )
    if missing == "raise":
        raise ValueError(
            f"There is {example}, and {n_absent:,} scores are absent in all. Pass missing='drop' "
            "to leave such items out for every model, or a number, such as missing=0, to score "
            "them so."
        )
    if missing != "drop":
        text = f"{n_absent:,} absent scores are taken as {missing:g}. There is {example}."
        notes.append(Note("information", text))
        return np.ones(n_items, dtype=bool)
    text = (
        f"{np.count_nonzero(~is_complete):,} of {n_items:,} items are left out, because some model "
        f"lacks them. There is {example}."
    )
    notes.append(Note("information", text))
    return is_complete


def _by_series(values: Floats, cell: Ints, counts: Ints, filler: float) -> list[Array]:
    """Return a score for each item, a table of samples, or an array of samples for each item."""
    if counts.max() == 1:
        table = np.full(counts.size, filler)
        table[cell] = values
        return list(table.reshape(counts.shape))
    # Sorting the samples too makes the result the same for any order of the rows.
    values = values[np.lexsort((values, cell))]
    by_series = []
    for own, samples in zip(
        counts, np.split(values, counts.sum(axis=1).cumsum()[:-1]), strict=True
    ):
        by_item = np.split(samples, own.cumsum()[:-1])
        # An absent item has as many samples as the others, so that pass@k can score it.
        absent = np.full(own.max(), filler)
        rows = [each if each.size else absent for each in by_item]
        if len(set(map(len, rows))) > 1:
            by_series.append(np.fromiter(rows, dtype=object, count=len(rows)))
        else:
            by_series.append(np.array(rows)[:, 0] if len(rows[0]) == 1 else np.array(rows))
    return by_series


def _as_column(ids: Sequence[Any]) -> Array:
    # NumPy would round integers that are too large for one type to hold them all.
    if isinstance(ids[0], Real) and np.array(ids).tolist() == list(ids):
        return np.array(ids)
    return np.fromiter(ids, dtype=object, count=len(ids))
