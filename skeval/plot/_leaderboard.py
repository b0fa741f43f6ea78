"""The display of a leaderboard."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from skeval._results import rounding, wording
from skeval._results.leaderboard import Leaderboard
from skeval._results.report import one_line
from skeval.plot import _intervals as intervals
from skeval.plot import _style as style
from skeval.plot import _text as text
from skeval.plot._display import Display, Where, panels

_MOST_NAMED = 60
_ROW_HEIGHT = 0.155


@dataclass(eq=False, repr=False)
class LeaderboardDisplay(Display):
    """Each model's score with its interval, the best first, with a panel for each metric.

    Parameters
    ----------
    result : Leaderboard
        What to draw.

    See Also
    --------
    skeval.leaderboard : Makes the result.
    """

    result: Leaderboard

    def __post_init__(self) -> None:
        if not isinstance(self.result, Leaderboard):
            raise TypeError(f"result must be a Leaderboard; got a {type(self.result).__name__}.")

    def plot(self, ax: Where = None) -> Self:
        """Draw the result. Of more than 60 models, only some are named.

        Parameters
        ----------
        ax : matplotlib Axes or sequence of Axes, optional
            Where to draw; by default, in a new figure.

        Returns
        -------
        display
            The display, drawn.
        """
        board = self.result
        places, names = intervals.spaced([each.name for each in board], _MOST_NAMED)
        names = [name if len(name) <= 50 else f"{name[:47]}..." for name in map(one_line, names)]
        size = text.width_of(names) + 0.8 + 3 * len(board.metrics), 1.4 + _ROW_HEIGHT * len(names)
        axes, handles = panels(ax, size, [1] * len(board.metrics)), dict[object, Artist]()
        for panel, metric in zip(axes, board.metrics, strict=True):
            handles |= {each.get_label(): each for each in self._draw(panel, metric)}
            intervals.name_rows(panel, len(board), places, names if panel is axes[0] else None)
        text.legend_above(axes[0], list(handles.values()), columns=2)
        return self._drawn_on(axes)

    def _draw(self, ax: Axes, metric: str) -> list[Line2D]:
        board, is_loss = self.result, metric in self.result._losses
        column = [board.get(each.name, metric) for each in board]
        rows = np.array([intervals.as_row(each.score, each.confidence_interval) for each in column])
        if is_loss:
            rows = intervals.as_losses(rows)
        title = text.wrap(rounding.Style().metric(metric, is_loss), 40)
        text.label(ax, x=f"{title}\nwith {wording.interval_header(board.confidence_level)}")
        intervals.fit_range(ax, rows)
        is_tied = np.array([each.tied_for_best for each in column])
        fine = style.FINE if len(board) > _MOST_NAMED else {}
        kinds = (is_tied, style.FILLED, "Tied for best"), (~is_tied, style.HOLLOW, "Not the best")
        return [
            intervals.draw(ax, np.flatnonzero(chosen), rows[chosen], look | fine, label)
            for chosen, look, label in kinds
            if chosen.any()
        ]
