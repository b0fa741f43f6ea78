"""Draw estimates with their intervals, one to a row."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from skeval._typing import Floats
from skeval.plot import _text as text
from skeval.plot._style import Style, open_frame

_NO_INTERVAL = (math.nan, math.nan)
_USUAL: Style = {"markersize": 5, "linewidth": 1.4, "linestyle": "none"}
_ROW_GAP = 0.08
_FEWEST_ROWS = 30


def as_row(value: float, interval: Sequence[float] | None) -> tuple[float, ...]:
    return value, *(interval or _NO_INTERVAL)


def as_losses(rows: Floats) -> Floats:
    """Undo the negation of a loss, in rows of (estimate, low, high)."""
    return 0.0 - rows[:, [0, 2, 1]]


def fit_range(ax: Axes, *values: Any) -> None:
    """Show all the finite values, with room for the arrow of an interval that has no end."""
    flat = np.concatenate([np.ravel(each) for each in values])
    finite = flat[np.isfinite(flat)]
    low, high = (finite.min(), finite.max()) if finite.size else (0, 0)
    size = max(abs(low), abs(high))
    reach = high - low if high - low > 1e-12 * size else size or 1
    left, right = (reach * (0.2 if end in flat else 0.06) for end in (-math.inf, math.inf))
    ax.set_xlim(low - left, high + right)
    ax.locator_params(axis="x", nbins=5)


def draw(ax: Axes, places: Any, rows: Floats, style: Style, label: str = "") -> Line2D:
    """Draw rows of (estimate, low, high), once the range is set. Return the estimates' markers."""
    places = np.asarray(places, dtype=float)
    left, right = ax.get_xlim()
    edges = left + 0.015 * (right - left), right - 0.015 * (right - left)
    is_beyond = (rows < left) | (rows > right)
    ends = np.where(is_beyond[:, 1:], np.clip(rows[:, 1:], *edges), rows[:, 1:])
    known = ~np.isnan(ends).any(axis=1)
    style = _USUAL | style
    ax.hlines(places[known], *ends[known].T, color=style["color"], linewidth=style["linewidth"])
    for side, arrow in enumerate("<>"):
        if (is_open := rows[:, 2] > right if side else rows[:, 1] < left).any():
            (head,) = ax.plot(ends[is_open, side], places[is_open], **style)
            head.set_marker(arrow)
    return ax.plot(rows[:, 0], places, label=label, zorder=3, **style)[0]


def with_size(name: str, n_rows: int, width: int) -> str:
    return f"{text.wrap(name, width)} (n = {n_rows:,})"


def without_tiny_slices(rows: Floats, sizes: Sequence[int]) -> Floats:
    """Leave out the rows of tiny slices, whose intervals would squeeze all the others."""
    return np.asarray(rows[np.greater_equal(sizes, min(_FEWEST_ROWS, np.median(sizes)))])


def spaced(names: Sequence[str], most: int) -> tuple[range, Sequence[str]]:
    """Return at most ``most`` evenly spaced places, and their names."""
    step = math.ceil(len(names) / most)
    return range(0, len(names), step), names[::step]


def name_rows(ax: Axes, n_rows: int, places: Sequence[int], names: Sequence[str] | None) -> None:
    """Run the rows from the top down. Without ``names``, a panel to the left has them."""
    ax.set_yticks(places, names or [""] * len(places), fontsize="small", **text.LITERAL)
    ax.set_ylim(n_rows - 0.5, -0.5)
    ax.tick_params(axis="y", length=0, pad=6)
    ax.grid(axis="y", color="#888888", alpha=0.15, linewidth=0.6)
    ax.set_axisbelow(True)
    open_frame(ax)


def height_of(names: Sequence[str]) -> float:
    """Estimate the inches that rows with these names take."""
    return len(names) * (_ROW_GAP + text.LINE_HEIGHT * max(map(text.n_lines, names)))
