"""Colours, lines and markers that stay apart with colour blindness, and in grey."""

from typing import Any, TypeAlias

from matplotlib.axes import Axes

Style: TypeAlias = dict[str, Any]

# Okabe and Ito's palette, without the yellow that is lost on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, RED = COLOURS[:2]
GREY = "#777777"
MARKERS = "os^DvPX<>*"
_DASHES = ("-", (0, (5, 1.5)), (0, (5, 1.2, 1, 1.2)), (0, (1.5, 1)), (0, (9, 2)))

ZERO: Style = {"color": GREY, "linewidth": 1, "linestyle": "-"}
DASHED: Style = ZERO | {"linestyle": "--"}
DOTTED: Style = ZERO | {"linestyle": ":"}
FILLED: Style = {"color": BLUE, "marker": "o"}
HOLLOW: Style = {"color": GREY, "marker": "o", "markerfacecolor": "white"}
# For more rows than can be named.
FINE: Style = {"markersize": 2.5, "linewidth": 0.6}


def of_model(number: int) -> Style:
    """Return a line style. The cycles differ in length, so their combinations seldom repeat."""
    cycles = {"color": COLOURS, "linestyle": _DASHES, "marker": MARKERS}
    return {name: cycle[number % len(cycle)] for name, cycle in cycles.items()}


def open_frame(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
