"""Cut a table into slices, and read ``by`` into the rows of each."""

import datetime
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import narwhals.stable.v1 as nw
import numpy as np

from skeval._inputs import options
from skeval._inputs.arrays import InputArray, equal_bins
from skeval._inputs.classes import check_spelling
from skeval._inputs.containers import (
    category_order,
    column_names,
    missing_in,
    read_array,
    read_columns,
)
from skeval._inputs.eval_set import (
    EvalSet,
    check_lengths,
    check_order,
    indexes_of,
    n_rows,
    named_column,
)
from skeval._typing import Array, Data, Ints, Label

_OTHER = "other"
_NAME_OF_IDS = re.compile(r"(^|[\W_])(id|Id|ID)$|[a-z](Id|ID)$")
# Fewer whole numbers than this may all differ by chance.
_FEWEST_IDS = 20
# A number with a smaller share of the rows is binned with its neighbours. A column of text whose
# commonest value has a smaller share is taken for ids.
_LEAST_SHARE = 0.01
MAX_SLICES = 1000
MISSING = "missing"


def make_slices(X: Data, *, n_bins: int = 5, max_categories: int = 10) -> dict[Any, Array]:
    """Cut every column of a table into slices, to pass as ``by``.

    Numbers and dates are cut at their quantiles, and each slice is named for the least and the
    greatest value in it. Missing values get a slice of their own. Constant columns, ids and free
    text are left out.

    Parameters
    ----------
    X : DataFrame, Arrow table or array
        The test rows. A pandas or polars table and a dict of columns work alike.
    n_bins : int, default=5
        The most slices for a column of numbers or dates.
    max_categories : int, default=10
        How many of a column's commonest categories to keep. The rest are called "other".

    Returns
    -------
    dict
        For each column that is kept, the label of each row's slice.

    See Also
    --------
    compare : Finds the slices in which one model is better or worse than another.

    Examples
    --------
    >>> from skeval import make_slices
    >>> make_slices({"age": [20, 35, 50, 65, None]}, n_bins=2)["age"].tolist()
    ['age: 20 to 35', 'age: 20 to 35', 'age: 50 to 65', 'age: 50 to 65', 'age: missing']
    """
    options.count("n_bins", n_bins)
    options.count("max_categories", max_categories)
    slices = {}
    n_slices = 0
    for name, column in _columns_of_table(X).items():
        is_present, values = _present(column.values)
        if not values.size or _are_ids(name, values, max_categories):
            continue
        if values.dtype.kind == "O":
            codes, texts = _categories(values, column.order, max_categories)
        else:
            codes, texts = _ranges(values, n_bins)
        texts = [*texts, MISSING]
        of_row = np.full(len(is_present), len(texts) - 1)
        of_row[is_present] = codes
        n_used = len({texts[code] for code in np.unique(of_row)})
        if n_used > 1:
            labels = [_Label(f"{name}: {text}", place) for place, text in enumerate(texts)]
            slices[name] = np.array(labels, dtype=object)[of_row]
            n_slices += n_used
    if not slices:
        raise ValueError(
            "No column of X gives slices: each is constant, an id or free text. Pass a table of "
            "what you know about each row, such as its source or its length."
        )
    if n_slices > MAX_SLICES:
        raise ValueError(
            f"The {len(slices):,} columns of X give {n_slices:,} slices, and the limit is "
            f"{MAX_SLICES:,}. Choose the columns that matter, as in make_slices(X[columns]), or "
            "lower n_bins and max_categories."
        )
    return slices


class _Label(str):
    """A label that sorts in the order of its column's slices. As text, 100 sorts before 20."""

    place: int

    def __new__(cls, text: str, place: int = 0) -> "_Label":
        label = super().__new__(cls, text)
        label.place = place
        return label

    def __lt__(self, other: str) -> bool:
        if not isinstance(other, _Label):
            return super().__lt__(other)
        return (self.place, str(self)) < (other.place, str(other))


class _Column(NamedTuple):
    values: Array
    # The categories, if they have an order.
    order: Sequence[Any] = ()


def _columns_of_table(X: Data) -> dict[Any, _Column]:
    table = nw.from_native(X, allow_series=True, pass_through=True)
    if isinstance(table, nw.Series):
        table = table.to_frame()
    if isinstance(table, nw.DataFrame):
        return {series.name: _of_series(series) for series in table.iter_columns()}
    if columns := X if isinstance(X, Mapping) else read_columns(X):
        return {name: _Column(read_array(each, f"X[{name!r}]")) for name, each in columns.items()}
    values = read_array(X, "X")
    if not isinstance(values, np.ndarray):
        raise TypeError("X is sparse. Pass a few of its columns, as in X[:, :20].toarray().")
    by_column = values.reshape(len(values), -1).T
    return {f"column {place}": _Column(each) for place, each in enumerate(by_column)}


def _of_series(series: Any) -> _Column:
    if series.dtype.is_numeric():
        return _Column(series.cast(nw.Float64).to_numpy())
    if series.dtype == nw.Datetime:
        return _Column(series.dt.replace_time_zone(None).to_numpy())
    values = np.fromiter(series.to_list(), dtype=object, count=len(series))
    if series.dtype not in (nw.Categorical, nw.Enum):
        return _Column(values)
    # Categories stay categories, even if they are numbers.
    texts = np.where(missing_in(values), values, np.frompyfunc(str, 1, 1)(values))
    return _Column(texts, list(map(str, category_order(series.to_native()) or ())))


def _present(values: Array) -> tuple[Array, Array]:
    """Mark the rows that have a value, and return those as numbers, as times or else as text."""
    is_present = ~missing_in(values)
    values = values[is_present]
    if values.dtype.kind in "iufmM":
        return is_present, values
    kinds = set(map(type, values.tolist()))
    if bool not in kinds and all(issubclass(kind, Real | Decimal) for kind in kinds):
        return is_present, values.astype(np.float64)
    for kind, dtype in ((datetime.date, "M8[us]"), (datetime.timedelta, "m8[us]")):
        if all(issubclass(each, kind) for each in kinds):
            return is_present, values.astype(dtype)
    texts = np.array([str(each).strip() for each in values.tolist()], dtype=object)
    is_present[is_present] = texts != ""
    return is_present, texts[texts != ""]


def _are_ids(name: Any, values: Array, max_categories: int) -> bool:
    """Whether a column tells rows apart, as ids and free text do, and does not group them."""
    if values.dtype.kind in "mM":
        return False
    counts = Counter(values.tolist())
    if len(counts) <= max_categories:
        return False
    if _NAME_OF_IDS.search(str(name)):
        return True
    if values.dtype.kind == "O":
        return 2 * len(counts) > len(values) or max(counts.values()) < _LEAST_SHARE * len(values)
    return len(counts) == len(values) >= _FEWEST_IDS and bool((values == np.rint(values)).all())


def _categories(values: Array, order: Sequence[Any], most: int) -> tuple[Ints, list[str]]:
    counts = Counter(values.tolist())
    commonest = sorted(sorted(counts), key=counts.__getitem__, reverse=True)[:most]
    place = {category: number for number, category in enumerate(order)}
    kept = sorted(commonest, key=lambda category: (place.get(category, 0), category))
    codes = {category: code for code, category in enumerate(kept)}
    return np.array([codes.get(each, len(kept)) for each in values]), [*kept, _OTHER]


def _ranges(values: Array, n_bins: int) -> tuple[Ints, list[str]]:
    codes: Ints
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(counts) > n_bins or counts.min() < _LEAST_SHARE * len(values):
        codes = equal_bins(values, None, n_bins)
    members = [values[codes == code] for code in range(codes.max() + 1)]
    ends = np.array([(each.min(), each.max()) for each in members])
    return codes, [" to ".join(dict.fromkeys(pair)) for pair in _written(ends)]


def _written(ends: Array) -> list[list[str]]:
    """Write the ends of some ranges as briefly as tells the ranges apart."""
    if ends.dtype.kind == "m":
        return [[str(end.astype("m8[us]").item()) for end in pair] for pair in ends]
    if ends.dtype.kind == "M":
        units: list[Any] = ["D", "m", "s", None]
        ways = [np.char.replace(np.datetime_as_string(ends, unit), "T", " ") for unit in units]
    else:
        ways = [np.vectorize(_number)(ends, digits) for digits in range(3, 18)]
    briefest = next(texts for texts in ways if len(set(texts[:, 0])) == len(ends))
    return list(briefest.tolist())


def _number(value: float, digits: int) -> str:
    if not float(value).is_integer():
        value = float(f"{value:.{digits}g}")
    # A year has no comma.
    separator = "," if abs(value) >= 10_000 else ""
    return f"{value:z{separator}.{max(digits, 15)}g}"


class Slice(NamedTuple):
    # The value or, from a table, its column and the value.
    label: Label
    rows: Ints
    column: Any = None


def read_slices(by: Data, eval_set: EvalSet) -> list[Slice]:
    if by is None:
        return []
    columns = {
        key: InputArray(values, "by" if key is None else f"by[{key!r}]")
        for key, values in _columns(by, eval_set.X).items()
    }
    check_lengths([eval_set.truth, *columns.values()])
    check_order({**eval_set.indexes, **indexes_of(columns.values())})
    slices = []
    for key, column in columns.items():
        slices += _of_column(key, column)
        if len(slices) > MAX_SLICES:
            raise ValueError(
                f"With {column.name}, there are {len(slices):,} slices, and the limit is "
                f"{MAX_SLICES:,}. Ids belong in groups=. To cut amounts and dates into a few "
                "slices, pass by=make_slices(X)."
            )
    return slices


def _of_column(key: Any, column: InputArray) -> list[Slice]:
    is_missing = column.is_missing.reshape(len(column), -1).any(axis=1)
    present = np.flatnonzero(~is_missing)
    rows_of: dict[Label, Ints] = {}
    if present.size:
        ids = (column.take(present) if is_missing.any() else column).ids
        members = np.split(present[np.argsort(ids.codes, kind="stable")], ids.counts.cumsum()[:-1])
        by_value = dict(zip(ids.classes, members, strict=True))
        rows_of = {value: by_value[value] for value in _in_order(ids.classes, column.given)}
    if is_missing.any():
        rows_of[MISSING] = np.union1d(rows_of.get(MISSING, present[:0]), np.flatnonzero(is_missing))
    # The labels of make_slices name their column already.
    if all(str(value).startswith(f"{key}: ") for value in rows_of):
        return [Slice(str(value), rows, key) for value, rows in rows_of.items()]
    check_spelling(column.name, [value for value in rows_of if isinstance(value, str)])
    return [
        Slice(_storable(value) if key is None else (_storable(key), _storable(value)), rows, key)
        for value, rows in rows_of.items()
    ]


def _in_order(values: Sequence[Label], column: Data) -> list[Label]:
    """Return the values as an ordered categorical has them, or else sorted."""
    place = {category: i for i, category in enumerate(category_order(column) or ())}
    return sorted(values, key=lambda value: place.get(value, 0))


def _are_column_names(by: Data, X: Data) -> bool:
    if not isinstance(by, list | tuple) or not by or not column_names(X):
        return False
    return (
        len(by) != n_rows(X)
        and all(isinstance(each, str) for each in by)
        and len(set(by)) == len(by)
    )


def _columns(by: Data, X: Data) -> dict[Any, Data]:
    if isinstance(by, str):
        return {None: named_column(X, by, "by")}
    if _are_column_names(by, X):
        return {name: named_column(X, name, "by") for name in by}
    if names := list(by) if isinstance(by, Mapping) else column_names(by):
        return {name: by[name] for name in names}
    if isinstance(by, list) and by and hasattr(by[0], "__array__") and np.ndim(by[0]):
        raise TypeError("by is a list of columns. Pass them as a DataFrame, or a dict by name.")
    return {None: by}


def _storable(label: Label) -> Label:
    """Dates and bins become text, so that a stored result has the same labels."""
    is_number = isinstance(label, int) or (isinstance(label, float) and math.isfinite(label))
    return label if is_number else str(label)
