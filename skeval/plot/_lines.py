"""Draw a line for each model, on Axes that may already have some."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from skeval._typing import Bools, Floats
from skeval.plot import _style as style
from skeval.plot import _text as text

# Group ids, by which a later display finds what an earlier one drew.
_MODEL, _GUIDE = "skeval-model-", "skeval-guide-"
_RESOLUTION = 1000
_MOST_INSIDE = 4
_WIDEST_INSIDE = 3.0
UNIT_RANGE = (-0.02, 1.02)


def entry(name: str, detail: str = "") -> str:
    """Return a model's line in the legend."""
    joint = ": " if len(name) + len(detail) < 60 else "\n"
    return joint.join(filter(None, (text.wrap(name, 50), detail)))


def figure_size(labels: Sequence[str], n_panels: int = 1) -> tuple[float, float]:
    width, height = 1.0 + 3.8 * n_panels, 4.4 if n_panels == 1 else 3.8
    if _fit_inside(labels):
        return width, height
    needed = 1.3 + sum(0.05 + text.LINE_HEIGHT * text.n_lines(each) for each in labels)
    return width + 0.6 + text.width_of(labels), max(height, needed)


def _fit_inside(labels: Sequence[str]) -> bool:
    is_short = sum(map(text.n_lines, labels)) <= _MOST_INSIDE
    return is_short and text.width_of(labels) <= _WIDEST_INSIDE


def visible(x: Floats, y: Floats) -> Bools:
    """Mark the points that enter or leave a cell of a fine grid; the others move no pixel."""
    keep = np.ones(len(x), dtype=bool)
    if len(x) > 2 * _RESOLUTION:
        cells = np.nan_to_num(np.stack([x, y]))
        cells = np.floor(cells * _RESOLUTION / np.maximum(np.ptp(cells, axis=1), 1e-12)[:, None])
        moves = np.diff(cells).any(axis=0)
        keep[1:-1] = moves[:-1] | moves[1:]
    return keep


def draw_models(
    ax: Axes, labels: Sequence[str], curves: Sequence[Floats], *, mark_all: bool = False
) -> list[Line2D]:
    """Draw curves of shape (2, n_points), in styles that the Axes has not used yet."""
    first, lines = len(_drawn(ax, _MODEL)), []
    for number, (label, (x, y)) in enumerate(zip(labels, curves, strict=True), start=first):
        keep = visible(np.log(x) if ax.get_xscale() == "log" else x, y)
        look: style.Style = style.of_model(number) | {"linewidth": 1.5, "markersize": 4}
        # A marker would be taken for an operating point, so it is only drawn where there is one.
        look |= {} if mark_all else {"marker": "none"}
        lines += ax.plot(x[keep], y[keep], label=label, gid=f"{_MODEL}{number}", **look)
    return lines


def draw_guide(ax: Axes, label: str, x: Any, y: Any, look: Mapping[str, Any]) -> None:
    """Draw a line to compare with, unless an earlier display drew the same."""
    guides = _drawn(ax, _GUIDE)
    if not any(np.array_equal(np.asarray(each.get_data()), [x, y]) for each in guides):
        ax.plot(x, y, label=label, gid=f"{_GUIDE}{len(guides)}", zorder=1.5, **look)


def highest(ax: Axes) -> list[float]:
    """Return the largest coordinate of each model's line."""
    return [float(np.max(line.get_xydata())) for line in _drawn(ax, _MODEL)]


def add_legend(ax: Axes, corner: str) -> None:
    """List the models, then all else that has a label: in ``corner`` if there is room."""
    models = _drawn(ax, _MODEL)
    labelled, _ = ax.get_legend_handles_labels()
    others = {each.get_label(): each for each in labelled if each not in models}
    handles: list[Artist] = [*models, *others.values()]
    place: dict[str, Any] = {"loc": corner, "frameon": True, "edgecolor": "none"}
    if not _fit_inside([str(each.get_label()) for each in models]):
        place = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    text.legend(ax, handles, handlelength=3, **place)


def _drawn(ax: Axes, kind: str) -> list[Line2D]:
    return [line for line in ax.get_lines() if (line.get_gid() or "").startswith(kind)]
