"""Draw one comparison: the distribution of the difference, above its interval."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from skeval._inference.significance import METHODS
from skeval._results import rounding, wording
from skeval._results.comparison import Comparison
from skeval._typing import Floats
from skeval.plot import _intervals as intervals
from skeval.plot import _style as style
from skeval.plot import _text as text
from skeval.plot._bins import bin_edges
from skeval.plot._display import Panels, Where, panels


def draw_difference(result: Comparison, where: Where) -> Panels:
    values = np.empty(0) if result.distribution is None else result.distribution
    values = values[np.isfinite(values)]
    title = f"{pair_name(result, 60)}\n{_test(result)}"
    height = (3.6 if values.size else 1.9) + text.LINE_HEIGHT * text.n_lines(title)
    (ax,) = panels(where, (6.4, height))
    text.label(ax, x=axis_name(result, 60), title=title)
    style.open_frame(ax)
    row = np.array([intervals.as_row(result.difference, result.confidence_interval)])
    if values.size:
        shown, edges = _extent_and_edges(result, values)
        handles, place = _histogram(ax, result, values, edges)
    else:
        shown, handles, place = values, [], 0.0
        ax.set(yticks=[], ylim=(-1, 1))
        ax.spines["left"].set_visible(False)
    intervals.fit_range(ax, row, shown, 0, result.null_difference)
    if result.method == "permutation":
        # The p-value is the share of the null distribution beyond this line.
        ax.axvline(result.difference, color=style.BLUE, linewidth=1.2)
    bold = style.FILLED | {"markersize": 7, "linewidth": 2.2}
    handles.append(intervals.draw(ax, [place], row, bold, _estimate(result)))
    text.legend_below(ax, handles + draw_nulls(ax, result), columns=2)
    return (ax,)


def pair_name(result: Comparison, width: int) -> str:
    """Name the pair on one line, or else start a line for each model."""
    parts = result.name_a, f"{text.MINUS} {result.name_b}"
    joint = " " if sum(map(len, parts)) < width else "\n"
    return joint.join(text.wrap(part, width) for part in parts)


def axis_name(result: Comparison, width: int) -> str:
    if result._greater_is_better is False:
        return text.wrap(f"Improvement in {result.metric.removeprefix('neg_')}", width)
    return text.wrap(f"Difference in {result.metric}", width)


def draw_nulls(ax: Axes, result: Comparison) -> list[Artist]:
    lines: list[Artist] = [ax.axvline(0, label="No difference", **style.ZERO)]
    if null := result.null_difference:
        lines.append(ax.axvline(null, label=f"Null difference {null:g}", **style.DASHED))
    return lines


def _extent_and_edges(result: Comparison, values: Floats) -> tuple[Floats, Floats]:
    """Return what the x axis must span, and the bins. A constant is one narrow bar."""
    tolerance = result._hypothesis().tolerance
    if np.ptp(values) > tolerance:
        edges = bin_edges(values)
        return edges, edges
    size = max(abs(values[0]), abs(result.null_difference))
    reach = np.array([-1.0, 1.0]) * (size if size > tolerance else 0.1)
    return values[0] + reach, values[0] + reach / 40


def _histogram(
    ax: Axes, result: Comparison, values: Floats, edges: Floats
) -> tuple[list[Artist], float]:
    """Draw the bars. Return them, and the height under them that is left for the interval."""
    counts, _ = np.histogram(values, edges)
    unit = str(METHODS[result.method].draws).capitalize()
    name = f"{len(values):,} {unit.lower()}"
    if result.method == "permutation":
        name = f"Null distribution, {name}"
    if result.n_undefined:
        name += f" ({result.n_undefined:,} more undefined)"
    bars = ax.stairs(counts, edges, fill=True, color=style.BLUE, alpha=0.3, linewidth=0, label=name)
    top = counts.max()
    ticks = np.array(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]).tick_values(0, top))
    ax.set(yticks=ticks[(ticks >= 0) & (ticks <= top)], ylim=(-0.14 * top, 1.05 * top), ylabel=unit)
    return [bars], -0.07 * top


def _test(result: Comparison) -> str:
    adjusted = wording.is_adjusted(result)
    # The legend has the number of resamples.
    method = ", ".join(wording.method(result).split(", ")[:2])
    line = f"{wording.p_equals(result, adjusted)} ({method})"
    return f"adjusted {line}" if adjusted else line


def _estimate(result: Comparison) -> str:
    digits = wording.decimals(result)
    observed = f"Observed {rounding.number(result.difference, digits, signed=True)}"
    if result.confidence_interval is None:
        return observed
    bounds = rounding.interval(result.confidence_interval, digits, result.null_difference)
    return f"{observed}, {wording.interval_header(result.confidence_level)} {bounds}"
