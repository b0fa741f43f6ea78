"""Draw a table of comparisons: a row for each pair, and a panel for each metric."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from skeval._results import rounding, wording
from skeval._results.comparison import Comparison
from skeval._results.selection import leading_comparisons
from skeval.plot import _intervals as intervals
from skeval.plot import _style as style
from skeval.plot import _text as text
from skeval.plot._difference import axis_name, draw_nulls, pair_name
from skeval.plot._display import Panels, Where, panels

_MOST_NAMED = 45
_TALLEST = 9.0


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
            _key(each): intervals.sized(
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
    steady = intervals.setting_the_axis(rows, [each.n_samples for each in results])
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
