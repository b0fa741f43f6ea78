"""Show users' names as they are written, with room for them."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes

from skeval._results import rounding

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
MINUS = "\N{MINUS SIGN}"
# Rough sizes of small text, in inches.
LINE_HEIGHT = 0.15
_LETTER_WIDTH = 0.068
_MOST_LINES = 4
_LONGEST_WORD = 70


def wrap(text: str, width: int) -> str:
    """Break lines only between words, unless a word would take over the figure."""
    longest = max(map(len, text.split()), default=0)
    width = max(width, min(longest, _LONGEST_WORD))
    return textwrap.fill(
        text, width, max_lines=_MOST_LINES, placeholder=" ...", break_on_hyphens=False
    )


def scored(prefix: str, score: float, interval: Sequence[float] | None) -> str:
    digits = 3 if interval is None else rounding.decimals_for(interval, score)
    return (
        f"{prefix}{rounding.number(score, digits)} {rounding.interval(interval, digits)}".rstrip()
    )


def width_of(texts: Iterable[str]) -> float:
    """Estimate the inches that the longest line takes."""
    lines = (line for text in texts for line in text.splitlines())
    return _LETTER_WIDTH * max(map(len, lines), default=0)


def n_lines(text: str) -> int:
    return text.count("\n") + 1


def label(ax: Axes, *, x: str = "", y: str = "", title: str = "") -> None:
    ax.set_xlabel(x, **LITERAL)
    ax.set_ylabel(y, **LITERAL)
    if title:
        ax.set_title(title, fontsize="medium", **LITERAL)


def legend(ax: Axes, handles: Sequence[Artist], title: str = "", **placement: Any) -> None:
    # matplotlib drops an entry whose label starts with an underscore, so labels go in afterwards.
    options: dict[str, Any] = {"fontsize": "small", "frameon": False} | placement
    box = ax.legend(handles, ["entry"] * len(handles), **options)
    box.set_title(title)
    box.get_title().set(fontsize="small", **LITERAL)
    for text, handle in zip(box.get_texts(), handles, strict=True):
        text.set(text=handle.get_label(), **LITERAL)


def legend_below(ax: Axes, handles: Sequence[Artist], columns: int = 1) -> None:
    # The pad is in font sizes, so it clears the axis label on a panel of any height.
    legend(ax, handles, loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=4, ncols=columns)


def legend_above(ax: Axes, handles: Sequence[Artist], columns: int = 1, title: str = "") -> None:
    place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0, "alignment": "left"}
    legend(ax, handles, title, ncols=columns, **place)
