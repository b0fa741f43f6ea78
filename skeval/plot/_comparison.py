"""The display of a comparison as a histogram, or of a table of them as a forest plot."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from skeval._inference.significance import METHODS
from skeval._results import rounding, wording
from skeval._results.comparison import Comparison, ComparisonTable
from skeval._results.wording import leading_comparisons
from skeval._typing import Floats
from skeval.plot import _intervals as intervals
from skeval.plot import _style as style
from skeval.plot import _text as text
from skeval.plot._display import Display, Panels, Where, panels

_MOST_NAMED = 45
_TALLEST = 9.0
_MOST_BINS = 40
_FINE_BINS = 8192
_PADDING = 16


@dataclass(eq=False, repr=False)
class ComparisonDisplay(Display):
    """The distribution of a difference with its interval, or a forest plot of many.

    Parameters
    ----------
    result : Comparison or ComparisonTable
        What to draw.

    See Also
    --------
    skeval.compare : Makes the result.

    Examples
    --------
    >>> from skeval import compare_predictions
    >>> from skeval.plot import ComparisonDisplay
    >>> y = [0, 1] * 100
    >>> a, b = [1, 0] * 9 + y[18:], y[:170] + [1, 0] * 15
    >>> result = compare_predictions(y, a, b, scoring="accuracy", random_state=0)
    >>> ComparisonDisplay(result).plot().ax_.get_xlabel()
    'Difference in accuracy'
    """

    result: Comparison | ComparisonTable

    def __post_init__(self) -> None:
        if not isinstance(self.result, Comparison | ComparisonTable):
            raise TypeError(
                "result must be a Comparison or a ComparisonTable, such as compare returns or a "
                f"comparator holds in results_; got a {type(self.result).__name__}."
            )
        if isinstance(self.result, ComparisonTable) and not self.result.comparisons:
            raise ValueError("The table has no comparisons, so there is nothing to plot.")

    def plot(self, ax: Where = None) -> Self:
        """Draw the result. A table has a panel for each metric.

        Parameters
        ----------
        ax : matplotlib Axes or sequence of Axes, optional
            Where to draw; by default, in a new figure. A plot of several panels takes an Axes for
            each, or divides a single one.

        Returns
        -------
        display
            The display, drawn: ``figure_`` is its figure, ``axes_`` its panels and ``ax_`` the
            first of them.
        """
        if isinstance(self.result, Comparison):
            return self._drawn_on(draw_difference(self.result, ax))
        return self._drawn_on(draw_forest(self.result, ax))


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


def draw_forest(table: Sequence[Comparison], where: Where) -> Panels:
    leading = leading_comparisons(table)
    pairs, title = _row_names(leading)
    if leading is not table:
        n_slices = len({each.slice for each in table}) - 1
        title += f"\nThe clearest losses and gains among {n_slices:,} slices"
        table = [each for each in table if _key(each) in pairs]
    if len(pairs) == 1 and len(table) > 1:
        return _draw_one_pair(table, where)
    place_of = {pair: place for place, pair in enumerate(pairs)}
    metrics = list(dict.fromkeys(each.metric for each in table))
    places, names = intervals.spaced(
        list(pairs.values()), _MOST_NAMED // max(map(text.n_lines, pairs.values()))
    )
    width = text.width_of(names) + 1.8 + 2.6 * len(metrics)
    height = (
        1.7 + min(intervals.height_of(names), _TALLEST) + text.LINE_HEIGHT * len(title.splitlines())
    )
    axes = panels(where, (width, height), [1] * len(metrics))
    handles: dict[object, Artist] = {}
    for ax, metric in zip(axes, metrics, strict=True):
        results = [each for each in table if each.metric == metric]
        drawn = _panel(ax, results, place_of)
        handles |= {each.get_label(): each for each in drawn}
        intervals.name_rows(ax, len(pairs), places, names if ax is axes[0] else None)
        text.label(ax, x=f"{axis_name(results[0], 34)}{_interval_name(table[-1])}")
    text.legend_above(axes[0], list(handles.values()), title=title.strip())
    return axes


def _metric_name(result: Comparison) -> str:
    if result._greater_is_better is False:
        return axis_name(result, 34)
    return text.wrap(result.metric, 34)


def _draw_one_pair(table: Sequence[Comparison], where: Where) -> Panels:
    """Stack the metrics, each on its own scale, with their zeros in line."""
    names = [_metric_name(each) for each in table]
    title = pair_name(table[0], 60)
    figures = [_figures(each) for each in table]
    width = text.width_of(names) + 4.4 + text.width_of(figures)
    height = 1.1 + 0.62 * len(table) + text.LINE_HEIGHT * text.n_lines(title)
    axes = panels(where, (width, height), [1] * len(table), stacked=True)
    handles: dict[object, Artist] = {}
    for ax, result, name, shown in zip(axes, table, names, figures, strict=True):
        drawn = _panel(ax, [result], {_key(result): 0}, is_centred=True)
        handles |= {each.get_label(): each for each in drawn}
        intervals.name_rows(ax, 1, [0], [name])
        ax.tick_params(axis="x", labelsize="small")
        ax.text(1.03, 0.5, shown, transform=ax.transAxes, va="center", size="small", **text.LITERAL)
    text.label(axes[-1], x=f"Difference; above 0 favours the first{_interval_name(table[-1])}")
    text.legend_above(axes[0], list(handles.values()), columns=2, title=title)
    return axes


def _figures(result: Comparison) -> str:
    digits = wording.decimals(result)
    bounds = rounding.interval(result.confidence_interval, digits, result.null_difference)
    lead = f"{rounding.number(result.difference, digits, signed=True)} {bounds}"
    return f"{lead.rstrip()}\n{wording.p_equals(result, wording.is_adjusted(result))}"


def _row_names(table: Sequence[Comparison]) -> tuple[dict[tuple[Any, ...], str], str]:
    """Name each pair. Where that takes several lines, a model in every pair goes in a title."""
    pairs = {_key(each): pair_name(each, 64) for each in table}
    if any(each.slice is not None for each in table):
        places = {
            _key(each): intervals.with_size(
                wording.place(each.slice, each.settings.average), each.n_samples, 50
            )
            for each in table
        }
        if len(set(pairs.values())) == 1:
            return places, pair_name(table[0], 50)
        return {key: f"{name}, {places[key]}" for key, name in pairs.items()}, ""
    if len(pairs) > 1 and max(map(text.n_lines, pairs.values())) > 1:
        for shared, title in enumerate(["{}\nminus each row", "Each row minus\n{}"]):
            if len(names := {pair[shared] for pair in pairs}) == 1:
                rows = {pair: text.wrap(pair[1 - shared], 64) for pair in pairs}
                return rows, title.format(text.wrap(names.pop(), 50))
    return pairs, ""


def _key(result: Comparison) -> tuple[Any, ...]:
    return result.name_a, result.name_b, result.slice


def _panel(
    ax: Axes,
    results: Sequence[Comparison],
    place_of: Mapping[tuple[Any, ...], int],
    is_centred: bool = False,
) -> list[Artist]:
    rows = np.array([intervals.as_row(r.difference, r.confidence_interval) for r in results])
    places = np.array([place_of[_key(each)] for each in results])
    significant = np.array([each.significant for each in results])
    first = results[0]
    steady = intervals.without_tiny_slices(rows, [each.n_samples for each in results])
    shown = np.append(steady, [0, first.null_difference])
    intervals.fit_range(ax, shown, -shown if is_centred else [])
    level = f"at {rounding.percent(first._hypothesis().alpha)}"
    if any(map(wording.is_adjusted, results)):
        level += ", adjusted"
    kinds = (
        (significant, style.FILLED, f"Significant {level}"),
        (~significant, style.HOLLOW, f"Not significant {level}"),
    )
    fine = style.FINE if len(place_of) > _MOST_NAMED else {}
    markers = [
        intervals.draw(ax, places[of], rows[of], look | fine, name)
        for of, look, name in kinds
        if of.any()
    ]
    # Zero explains itself.
    return [*markers, *draw_nulls(ax, first)[1:]]


def _interval_name(result: Comparison) -> str:
    if result.confidence_interval is None:
        return ""
    unadjusted = ", not adjusted" if wording.is_adjusted(result) else ""
    return f"\n({wording.interval_header(result.confidence_level)}{unadjusted})"


def bin_edges(values: Floats) -> Floats:
    """Return equal bins for values that are not all the same."""
    low, high = float(values.min()), float(values.max())
    width = (high - low) / min(_MOST_BINS, math.ceil(2 * len(values) ** (1 / 3)))
    step = _step(values)
    if step is None:
        return np.linspace(low, high, round((high - low) / width) + 1)
    # Every bin gets the same number of steps, and its edges fall halfway between two.
    width = step * max(1, round(width / step))
    phase = np.angle(np.exp(2j * np.pi * (values - low) / step).mean()) / (2 * np.pi)
    start = low + step * (float(phase) - 0.5)
    return start + width * np.arange(math.floor((high - start) / width) + 2, dtype=float)


def _step(values: Floats) -> float | None:
    """Return the spacing that the values cluster at, if there is one.

    Accuracy moves in exact steps of 1/n, but F1 only nearly does, so the gaps between values do
    not reveal it. A peak of the characteristic function does.
    """
    counts, _ = np.histogram(values - values.min(), _FINE_BINS)
    size = _FINE_BINS * _PADDING
    strength = np.abs(np.fft.rfft(counts, size))[: size // 4] / len(values)
    inner = strength[1:-1]
    peaks = 1 + np.flatnonzero((inner > strength[:-2]) & (inner >= strength[2:]))
    if not peaks.size or strength[peaks].max() < max(0.15, 4 / math.sqrt(len(values))):
        return None
    # The later peaks of the same height are harmonics.
    first = peaks[np.argmax(strength[peaks] > 0.95 * strength[peaks].max())]
    return float(np.ptp(values) * _PADDING / first)
