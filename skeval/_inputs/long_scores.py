"""Turn a table with a row for each model and item into each model's scores, lined up by item."""

from collections.abc import Mapping, Sequence, Sized
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np

from skeval._inputs import options
from skeval._inputs.arrays import InputArray
from skeval._inputs.containers import column_names
from skeval._inputs.copies import take_rows
from skeval._inputs.encoding import Encoded, kind_of
from skeval._inputs.options import did_you_mean, listed
from skeval._notes import Note, Notes
from skeval._typing import Array, Bools, Data, Floats, Ints

_ITEMS_INSPECTED = 50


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
    missing: Literal["raise", "drop"] | float,
    notes: Notes,
) -> LongScores:
    if isinstance(missing, str):
        options.one_of("raise", "drop")("missing, unless it is a number,", missing)
    else:
        options.finite("missing, unless it is 'raise' or 'drop',", missing)
    roles = [model, *item, score, *([] if run is None else [run])]
    if not item or len(set(roles)) < len(roles):
        raise ValueError(
            f"model, item, score and run must each name their own columns; got {listed(roles)}."
        )
    columns = _columns(table, roles)
    values = _scores(columns[score], score)
    items = _combined([_ids(columns[name], name) for name in item])
    series = _combined([_ids(columns[name], name) for name in (model, run) if name is not None])
    names = [_described(each, [model, run]) for each in series.classes]

    cell = series.codes * len(items.classes) + items.codes
    counts = np.bincount(cell, minlength=len(names) * len(items.classes)).reshape(len(names), -1)
    if counts.max() > 1:
        row, column = np.argwhere(counts > 1)[0]
        repeats = (
            f"The table has {counts[row, column]} rows for {names[row]} and "
            f"{_described(items.classes[column], item)}"
        )
        forgotten = _columns_that_tell_apart(table, roles, cell, counts)
        notes += _about_repeats(repeats, forgotten, are_samples=run is None)
    kept = _items_to_keep(counts, missing, names, items, item, notes)
    filler = float(missing) if isinstance(missing, Real) else np.nan
    by_series = _by_series(values, cell, counts, kept, filler)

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


def _scores(column: Data, name: Any) -> Floats:
    scores = InputArray(column, f"The column {name!r}")
    if scores.is_matrix:
        raise ValueError(f"{scores.name} must hold one score a row. Give each sample its own row.")
    scores.complete(
        "Fill in those scores, or drop their rows and say with missing= what an absent item means."
    )
    return scores.finite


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


def _columns_that_tell_apart(
    table: Data, roles: Sequence[Any], cell: Ints, counts: Ints
) -> list[Any]:
    """Name the unused columns that look like a task's name, which is part of an item's id.

    Such a column is text, differs between all the rows of an item, and has the same values again
    for other items.
    """
    repeated = np.flatnonzero(counts > 1)[:_ITEMS_INSPECTED]
    rows = np.flatnonzero(np.isin(cell, repeated))
    unused = [name for name in _names_in(table) if name not in roles]
    found = []
    for name, column in _columns(table, unused).items():
        if not isinstance(column, Sized) or len(column) != len(cell):
            continue
        taken = take_rows(column, rows)
        values = taken.to_pylist() if hasattr(taken, "to_pylist") else list(taken)
        if not all(isinstance(value, str) for value in values):
            continue
        differs_within_items = len(set(zip(cell[rows], values, strict=True))) == len(rows)
        if differs_within_items and len(set(values)) <= len(rows) / 2:
            found.append(name)
    return found


def _about_repeats(repeats: str, forgotten: Sequence[Any], are_samples: bool) -> Notes:
    if not are_samples:
        fix = (
            "Drop the duplicates, or add a column to item that tells them apart. For several "
            "samples of each item, leave run out."
        )
        if forgotten:
            fix = f"They differ in {listed(forgotten)}, so add that to item."
        raise ValueError(f"{repeats}. {fix}")
    if not forgotten:
        return []
    text = (
        f"{repeats}, which are taken as samples of one item. But they differ in "
        f"{listed(forgotten)}. If they are different items, add that to item. If they are "
        "samples, drop that column from the table."
    )
    return [Note("suspect input", text)]


def _items_to_keep(
    counts: Ints,
    missing: Any,
    names: Sequence[str],
    items: Encoded,
    item_columns: Sequence[Any],
    notes: Notes,
) -> Bools:
    is_complete: Bools = counts.min(axis=0) > 0
    if is_complete.all():
        return is_complete
    row, column = np.argwhere(counts == 0)[0]
    example = f"{names[row]} has no row for {_described(items.classes[column], item_columns)}"
    n_absent = np.count_nonzero(counts == 0)
    if missing == "raise":
        raise ValueError(
            f"{example}, and {n_absent:,} scores are absent in all. Pass missing='drop' to leave "
            "such items out for every model, or a number, such as missing=0, to score them so."
        )
    if missing != "drop":
        text = f"{n_absent:,} absent scores are taken as {missing:g}. For example, {example}."
        notes.append(Note("information", text))
        return np.ones(len(is_complete), dtype=bool)
    if not is_complete.any():
        raise ValueError(f"No item has a score from every model: {example}. Check the ids.")
    text = (
        f"{np.count_nonzero(~is_complete):,} of {len(is_complete):,} items are left out, because "
        f"some model lacks them. For example, {example}."
    )
    notes.append(Note("information", text))
    return is_complete


def _by_series(values: Floats, cell: Ints, counts: Ints, kept: Bools, filler: float) -> list[Array]:
    """Return a score for each item, a table of samples, or an array of samples for each item."""
    if counts.max() == 1:
        table = np.full(counts.size, filler)
        table[cell] = values
        return list(table.reshape(counts.shape)[:, kept])
    # Sorting the samples too makes the result the same for any order of the rows.
    values = values[np.lexsort((values, cell))]
    by_series = []
    for own, samples in zip(
        counts, np.split(values, counts.sum(axis=1).cumsum()[:-1]), strict=True
    ):
        by_item = np.split(samples, own.cumsum()[:-1])
        # An absent item has as many samples as the others, so that pass@k can score it.
        absent = np.full(own.max(), filler)
        rows = [by_item[i] if own[i] else absent for i in np.flatnonzero(kept)]
        if len(set(map(len, rows))) > 1:
            by_series.append(np.fromiter(rows, dtype=object, count=len(rows)))
        else:
            by_series.append(np.array(rows)[:, 0] if len(rows[0]) == 1 else np.array(rows))
    return by_series


def _as_column(ids: Sequence[Any]) -> Array:
    if isinstance(ids[0], Real):
        return np.array(ids)
    return np.fromiter(ids, dtype=object, count=len(ids))
