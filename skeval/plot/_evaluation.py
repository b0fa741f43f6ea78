"""The display of one model's evaluation."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from sklearn.metrics import ConfusionMatrixDisplay
from sklearn.preprocessing import normalize

from skeval._results import wording
from skeval._results.evaluation import PER_CLASS, Evaluation, amount
from skeval._results.records import Estimate
from skeval._results.rounding import Style
from skeval._typing import Array, Floats, Label
from skeval.plot import _intervals as intervals
from skeval.plot import _style as style
from skeval.plot import _text as text
from skeval.plot._display import Display, Panels, Where, panels

# With more classes than these: no counts in the cells; F1 alone; no matrix.
_MOST_COUNTED = 15
_MOST_NAMED = 30
_MOST_IN_MATRIX = 300


@dataclass(eq=False, repr=False)
class EvaluationDisplay(Display):
    """The confusion matrix beside each class's intervals, or else the intervals of the metrics.

    Parameters
    ----------
    result : Evaluation
        What to draw.

    See Also
    --------
    skeval.evaluate : Makes the result.

    Examples
    --------
    >>> from skeval import evaluate_predictions
    >>> from skeval.plot import EvaluationDisplay
    >>> y, pred = [0, 1] * 100, [1, 0] * 20 + [0, 1] * 80
    >>> display = EvaluationDisplay(evaluate_predictions(y, pred, random_state=0)).plot()
    >>> display.ax_.get_xlabel()
    'Predicted class'
    """

    result: Evaluation

    def __post_init__(self) -> None:
        if not isinstance(self.result, Evaluation):
            raise TypeError(
                "result must be an Evaluation, such as evaluate returns; got a "
                f"{type(self.result).__name__}."
            )

    def plot(self, ax: Where = None) -> Self:
        """Draw the metrics: on each slice, above the matrix and the classes, or else by themselves.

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
        if self.result.slices:
            return self._drawn_on(_draw_slices(self.result, ax))
        if per_class := self.result.per_class:
            return self._drawn_on(_draw_classes(self.result, per_class, ax))
        return self._drawn_on(_draw_metrics(self.result, ax))


def _rows(estimates: Iterable[Estimate]) -> Floats:
    return np.array([intervals.as_row(each.score, each.confidence_interval) for each in estimates])


def _rows_of(result: Evaluation, metric: str, parts: Iterable[Evaluation]) -> Floats:
    rows = _rows(part[metric] for part in parts)
    return intervals.as_losses(rows) if metric in result._losses else rows


def _title(result: Evaluation, metric: str) -> str:
    return Style().metric(metric, metric in result._losses, dict(result._ideals).get(metric))


def _scored(result: Evaluation, metric: str, joint: str) -> str:
    ((score, low, high),) = _rows_of(result, metric, [result])
    return text.scored(text.wrap(_title(result, metric), 36) + joint, score, (low, high))


def _draw_metrics(result: Evaluation, where: Where) -> Panels:
    # Metrics differ in their units, so each has its own axis.
    rows = np.vstack([_rows_of(result, metric, [result]) for metric in result])
    names = [_scored(result, metric, "\n") for metric in result]
    size = 4.5 + text.width_of(names), 0.9 + 0.3 * len(names) + intervals.height_of(names)
    axes = panels(where, size, [1] * len(names), stacked=True)
    for ax, name, row in zip(axes, names, rows, strict=True):
        intervals.fit_range(ax, row)
        intervals.draw(ax, [0], row[None], style.FILLED)
        intervals.name_rows(ax, 1, [0], [name])
    text.label(axes[0], title=text.wrap(result.name, 50))
    text.label(axes[-1], x=_axis_name(result))
    return axes


def _draw_slices(result: Evaluation, where: Where) -> Panels:
    parts = {label: part for metric in result for label, part in result._leading(metric).items()}
    names = [
        intervals.with_size(wording.place(label, result.settings.average), part.n_samples, 50)
        for label, part in parts.items()
    ]
    places = range(len(names))
    sizes = [part.n_samples for part in parts.values()]
    size = text.width_of(names) + 1 + 3 * len(result), 1.3 + intervals.height_of(names)
    axes = panels(where, size, [1] * len(result))
    for ax, metric in zip(axes, result, strict=True):
        rows = _rows_of(result, metric, parts.values())
        intervals.fit_range(ax, intervals.without_tiny_slices(rows, sizes))
        intervals.draw(ax, places, rows, style.FILLED)
        ax.axvline(rows[0, 0], **style.DOTTED)
        intervals.name_rows(ax, len(rows), places, names if ax is axes[0] else None)
        text.label(ax, x=_axis_name(result), title=text.wrap(_title(result, metric), 36))
    if len(parts) <= len(result.slices):
        axes[0].set_ylabel(f"The clearest lows and highs among {len(result.slices):,} slices")
    return axes


def _axis_name(result: Evaluation) -> str:
    return f"Score, with {wording.interval_header(result.confidence_level)}"


def _draw_classes(result: Evaluation, per_class: Mapping[Label, Any], where: Where) -> Panels:
    count, matrix = len(result.labels), result.confusion_matrix
    places, labels = intervals.spaced(list(map(str, result.labels)), _MOST_NAMED)
    names = [text.wrap(each, 28) for each in labels]
    side = max(2.4, intervals.height_of(names), min(0.42 * count, 7))
    margin = text.width_of(names)
    scores = [_scored(result, metric, ": ") for metric in result]
    title = "\n".join([text.wrap(result.name, 50), *scores])
    height = side + 1.2 + text.LINE_HEIGHT * text.n_lines(title)
    if matrix is None or count > _MOST_IN_MATRIX:
        axes = panels(where, (margin + 5, height))
        text.label(axes[0], y="Label" if matrix is None else "True class")
    else:
        axes = panels(where, (2 * margin + side + 4.8, height + 0.6 + margin), [side, 3.7])
        _draw_matrix(axes[0], matrix, places, names)
        text.label(axes[0], x="Predicted class", y="True class")
    intervals.name_rows(axes[-1], count, places, names)
    _draw_scores(axes[-1], result, per_class, title)
    return axes


def _draw_matrix(ax: Axes, matrix: Array, places: Sequence[int], names: Sequence[str]) -> None:
    # Shading by counts would show nothing but the largest class.
    shares = normalize(matrix, norm="l1")
    counted = len(matrix) <= _MOST_COUNTED
    drawn = ConfusionMatrixDisplay(shares).plot(
        ax=ax,
        cmap="Blues",
        colorbar=False,
        include_values=counted,
        im_kw={"vmin": 0, "vmax": 1, "aspect": "auto"},
    )
    if counted:
        counts = list(map(amount, matrix.flat))
        size = "x-small" if len(matrix) * max(map(len, counts)) > 30 else "small"
        for cell, count, share in zip(drawn.text_.flat, counts, shares.flat, strict=True):
            cell.set(text=count, color="white" if share > 0.55 else "black", fontsize=size)
    ax.figure.colorbar(
        drawn.im_, ax=ax, label="Share of the true class", location="bottom", aspect=35, shrink=0.8
    )
    upright = len(names) * text.width_of(names) > max(2, 0.35 * min(len(names), 16))
    ax.set_xticks(places, names, fontsize="small", rotation=90 * upright, **text.LITERAL)
    ax.set_yticks(places, names, fontsize="small", **text.LITERAL)
    ax.grid(False)


def _draw_scores(ax: Axes, result: Evaluation, per_class: Mapping[Label, Any], title: str) -> None:
    place_of = {label: place for place, label in enumerate(result.labels)}
    places = np.array([place_of[label] for label in per_class])
    is_crowded = len(place_of) > _MOST_NAMED
    shifts = {"f1": 0.0} if is_crowded else dict(zip(PER_CLASS, (-0.2, 0, 0.2), strict=True))
    rows = {name: _rows(each[name] for each in per_class.values()) for name in shifts}
    intervals.fit_range(ax, *rows.values())
    handles = []
    for number, (name, shift) in enumerate(shifts.items()):
        look = style.of_model(number) | {"linestyle": "none", "markersize": 4}
        look |= style.FINE if is_crowded else {}
        handles.append(intervals.draw(ax, places + shift, rows[name], look, name.capitalize()))
    ax.set_xlabel(_axis_name(result), **text.LITERAL)
    text.legend_above(ax, handles, columns=3, title=title)
