"""The displays of cumulative gain and lift."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from skeval._holdout.curve_inputs import CurveInputs
from skeval._typing import Data, Estimator, Floats, Label
from skeval.plot import _lines as lines
from skeval.plot import _style as style
from skeval.plot import _text as text
from skeval.plot._display import Display, Where, check_axes, panels

_FRACTIONS = np.linspace(0, 1, 501)[1:]
# The lift of a smaller share rests on a few rows, so it does not set the range of the axis.
_STEADY_FRACTION = 0.01


@dataclass(eq=False, repr=False, kw_only=True)
class _Selection(Display):
    curves: dict[str, Floats]
    prevalence: float

    @classmethod
    def from_estimator(
        cls,
        estimator: Estimator,
        X: Data,
        y: Data,
        *,
        pos_label: Label = None,
        sample_weight: Data = None,
        name: str | None = None,
        ax: Where = None,
    ) -> Self:
        """Draw the curves of fitted models on held-out rows.

        Parameters
        ----------
        estimator : estimator, dict or list
            A fitted model, or several: a dict by name, or a list.
        X : object
            The rows, in whatever form the models take: arrays, text, DataFrames, sparse matrices.
        y : array-like of shape (n_samples,)
            The true classes.
        pos_label : label, optional
            The positive class. It is 1 for labels within {0, 1} or {-1, 1}; others need it named.
        sample_weight : array-like of shape (n_samples,), optional
            Weights for the metric. Rows are still drawn uniformly.
        name : str, optional
            What to call a single model in the legend.
        ax : matplotlib Axes or sequence of Axes, optional
            Where to draw; by default, in a new figure. A plot of several panels takes an Axes for
            each, or divides a single one.

        Returns
        -------
        display
            The display, drawn: ``figure_`` is its figure, ``axes_`` its panels and ``ax_`` the
            first of them.
        """
        check_axes(ax)
        inputs = CurveInputs.fitted(estimator, X, y, name, sample_weight=sample_weight)
        return cls._of(*inputs.gains(pos_label)).plot(ax)

    @classmethod
    def from_predictions(
        cls,
        y_true: Data,
        y_score: Data,
        *,
        pos_label: Label = None,
        sample_weight: Data = None,
        name: str | None = None,
        ax: Where = None,
    ) -> Self:
        """Draw the curves of stored scores.

        Parameters
        ----------
        y_true : array-like of shape (n_samples,)
            The true classes.
        y_score : array-like or dict
            Scores for the positive class, or a column for each class in sorted order. For several
            models, a dict of these by name.
        pos_label : label, optional
            The positive class. It is 1 for labels within {0, 1} or {-1, 1}; others need it named.
        sample_weight : array-like of shape (n_samples,), optional
            Weights for the metric. Rows are still drawn uniformly.
        name : str, optional
            What to call a single model in the legend.
        ax : matplotlib Axes or sequence of Axes, optional
            Where to draw; by default, in a new figure. A plot of several panels takes an Axes for
            each, or divides a single one.

        Returns
        -------
        display
            The display, drawn: ``figure_`` is its figure, ``axes_`` its panels and ``ax_`` the
            first of them.
        """
        check_axes(ax)
        inputs = CurveInputs.stored(y_true, y_score, name, sample_weight=sample_weight)
        return cls._of(*inputs.gains(pos_label)).plot(ax)

    @classmethod
    def _of(cls, gains: dict[str, Floats], prevalence: float) -> Self:
        return cls(curves={k: cls._from_gain(v) for k, v in gains.items()}, prevalence=prevalence)

    def plot(self, ax: Where = None) -> Self:
        """Draw the curves, beside any that the Axes already has.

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
        labels = list(map(lines.entry, self.curves))
        (axes,) = panels(ax, lines.figure_size(labels))
        lines.draw_models(axes, labels, list(map(self._path, self.curves.values())))
        for name, gain, look in (
            ("Perfect", [[0, self.prevalence, 1], [0, 1, 1]], style.DOTTED),
            ("Chance", [[0, 1], [0, 1]], style.DASHED),
        ):
            x, y = self._path(self._from_gain(np.array(gain, dtype=float)))
            lines.draw_guide(axes, name, x, y, look)
        axes.set_xlim(lines.UNIT_RANGE)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        self._finish(axes, "Share of rows selected, highest scores first")
        return self._drawn_on((axes,))

    @staticmethod
    def _from_gain(gain: Floats) -> Floats:
        return gain

    def _path(self, curve: Floats) -> Floats:
        return curve

    def _finish(self, ax: Axes, x_label: str) -> None:
        """Set the y axis, and add the labels and the legend."""
        raise NotImplementedError


class GainDisplay(_Selection):
    """The share of all positives found against the share of rows selected.

    Create it with :meth:`from_estimator` or :meth:`from_predictions`.

    Parameters
    ----------
    curves : dict of ndarray of shape (2, n_points)
        By model name, what :func:`skeval.metrics.gain_curve` returns.
    prevalence : float
        The positive class's share of the rows, or of their weight.

    See Also
    --------
    skeval.metrics.gain_score : The gain at one fraction.

    Examples
    --------
    >>> from skeval.plot import GainDisplay
    >>> GainDisplay.from_predictions([1, 0, 1, 0], [4, 3, 2, 2]).curves["model"].tolist()
    [[0.0, 0.25, 0.5, 1.0], [0.0, 0.5, 0.5, 1.0]]
    """

    def _finish(self, ax: Axes, x_label: str) -> None:
        ax.set_ylim(lines.UNIT_RANGE)
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        text.label(ax, x=x_label, y="Share of positives found")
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

    See Also
    --------
    skeval.metrics.lift_score : The lift at one fraction.

    Examples
    --------
    >>> from skeval.plot import LiftDisplay
    >>> LiftDisplay.from_predictions([1, 0, 1, 0], [4, 3, 2, 2]).curves["model"].tolist()
    [[0.25, 0.5, 1.0], [2.0, 1.0, 1.0]]
    """

    @staticmethod
    def _from_gain(gain: Floats) -> Floats:
        fraction, found = gain[:, 1:]
        return np.stack([fraction, found / fraction])

    def _path(self, curve: Floats) -> Floats:
        # It is gain that is straight across a group of tied rows, so lift bends there.
        fraction, lift = curve
        x = np.union1d(fraction, _FRACTIONS)
        return np.stack(
            [x, np.interp(x, np.append(0, fraction), np.append(0, fraction * lift)) / x]
        )

    def _finish(self, ax: Axes, x_label: str) -> None:
        steady = max(lift[x >= _STEADY_FRACTION].max() for x, lift in self.curves.values())
        top = 1.05 * min(1 / self.prevalence, 2 * steady)
        ax.set_ylim(0, top if ax.get_autoscaley_on() else max(top, ax.get_ylim()[1]))
        text.label(ax, x=x_label, y="Lift")
        lines.add_legend(ax, "upper right" if self.prevalence < 0.45 else "lower left")
