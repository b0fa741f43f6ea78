"""The displays of cumulative gain and lift."""

from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from skeval._compare.curves import GAIN
from skeval._typing import Floats
from skeval.plot import _lines as lines
from skeval.plot import _style as style
from skeval.plot import _text as text
from skeval.plot._banded import Banded

_FRACTIONS = np.linspace(0, 1, 501)[1:]
# The lift of a smaller share rests on a few rows, so it does not set the range of the axis.
_STEADY_FRACTION = 0.01
_X_LABEL = "Share of rows selected, highest scores first"


class _Selection(Banded):
    _trace = GAIN

    @classmethod
    def _of(cls, measured: dict[str, Any]) -> Self:
        for kind in ("curves", "bands"):
            measured[kind] = {k: cls._from_gain(v) for k, v in measured.get(kind, {}).items()}
        return cls(**{k: v for k, v in measured.items() if k not in ("areas", "intervals")})

    @staticmethod
    def _from_gain(gain: Floats) -> Floats:
        return gain

    def _finish(self, ax: Axes) -> None:
        for name, gain, look in (
            ("Perfect", [[0, self.prevalence, 1], [0, 1, 1]], style.DOTTED),
            ("Chance", [[0, 1], [0, 1]], style.DASHED),
        ):
            x, y = self._path(self._from_gain(np.array(gain, dtype=float)))
            lines.draw_guide(ax, name, x, y, look)
        ax.xaxis.set_major_formatter(PercentFormatter(1))


class GainDisplay(_Selection):
    """The share of all positives found against the share of rows selected.

    Create it with :meth:`from_estimator` or :meth:`from_predictions`.

    Parameters
    ----------
    curves : dict of ndarray of shape (2, n_points)
        By model name, what :func:`skeval.metrics.gain_curve` returns.
    prevalence : float
        The positive class's share of the rows, or of their weight.
    bands : dict of ndarray of shape (3, n_grid), optional
        For each model: a grid along the x axis, and the low and high edge of the band there.
    confidence_level : float, default=0.95
        The level of the bands.

    See Also
    --------
    skeval.metrics.gain_score : The gain at one fraction.

    Examples
    --------
    >>> from skeval.plot import GainDisplay
    >>> GainDisplay.from_predictions([1, 0, 1, 0], [4, 3, 2, 2], n_resamples=None).curves["model"]
    array([[0.  , 0.25, 0.5 , 1.  ],
           [0.  , 0.5 , 0.5 , 1.  ]])
    """

    def _finish(self, ax: Axes) -> None:
        super()._finish(ax)
        ax.set_ylim(lines.UNIT_RANGE)
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        text.label(ax, x=_X_LABEL, y="Share of positives found")
        lines.add_legend(ax, "lower right")


class LiftDisplay(_Selection):
    """How many times the overall rate of positives is reached among the rows selected.

    Create it with :meth:`from_estimator` or :meth:`from_predictions`.

    Parameters
    ----------
    curves : dict of ndarray of shape (2, n_points)
        By model name, what :func:`skeval.metrics.lift_curve` returns.
    prevalence : float
        The positive class's share of the rows, or of their weight.
    bands : dict of ndarray of shape (3, n_grid), optional
        For each model: a grid along the x axis, and the low and high edge of the band there.
    confidence_level : float, default=0.95
        The level of the bands.

    See Also
    --------
    skeval.metrics.lift_score : The lift at one fraction.

    Examples
    --------
    >>> from skeval.plot import LiftDisplay
    >>> LiftDisplay.from_predictions([1, 0, 1, 0], [4, 3, 2, 2], n_resamples=None).curves["model"]
    array([[0.25, 0.5 , 1.  ],
           [2.  , 1.  , 1.  ]])
    """

    @staticmethod
    def _from_gain(gain: Floats) -> Floats:
        return np.vstack([gain[0, 1:], gain[1:, 1:] / gain[0, 1:]])

    def _path(self, curve: Floats) -> Floats:
        # It is gain that is straight across a group of tied rows, so lift bends there.
        fraction, lift = curve
        x = np.union1d(fraction, _FRACTIONS)
        return np.stack(
            [x, np.interp(x, np.append(0, fraction), np.append(0, fraction * lift)) / x]
        )

    def _finish(self, ax: Axes) -> None:
        super()._finish(ax)
        steady = max(lift[x >= _STEADY_FRACTION].max() for x, lift in self.curves.values())
        top = 1.05 * min(1 / self.prevalence, 2 * steady)
        ax.set_ylim(0, top if ax.get_autoscaley_on() else max(top, ax.get_ylim()[1]))
        text.label(ax, x=_X_LABEL, y="Lift")
        lines.add_legend(ax, "upper right" if self.prevalence < 0.45 else "lower left")
