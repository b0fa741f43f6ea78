"""The displays of curves with bands: ROC, precision-recall, gain, lift, calibration, decisions."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from skeval._compare.curves import (
    GAIN,
    PRECISION_RECALL,
    ROC,
    THRESHOLDS,
    CurveInputs,
    Trace,
    measure,
    measure_probabilities,
    net_benefit,
    reliability,
)
from skeval._results import rounding
from skeval._results.records import ConfidenceInterval
from skeval._typing import Data, Estimator, Floats, Label, Seed
from skeval.metrics._threshold import harm_of_false_positive
from skeval.plot import _lines as lines
from skeval.plot import _style as style
from skeval.plot import _text as text
from skeval.plot._display import Display, Where, check_axes, panels

_FRACTIONS = np.linspace(0, 1, 501)[1:]
# The lift of a smaller share rests on a few rows, so it does not set the range of the axis.
_STEADY_FRACTION = 0.01
_X_LABEL = "Share of rows selected, highest scores first"


@dataclass(eq=False, repr=False, kw_only=True)
class Banded(Display):
    curves: dict[str, Floats]
    prevalence: float
    bands: dict[str, Floats] = field(default_factory=dict)
    confidence_level: float = 0.95

    _trace: ClassVar[Trace]
    _kind_of_band: ClassVar[str] = "pointwise"
    _marks_points: ClassVar[bool] = False

    @classmethod
    def from_estimator(
        cls,
        estimator: Estimator,
        X: Data,
        y: Data,
        *,
        pos_label: Label = None,
        sample_weight: Data = None,
        groups: Data = None,
        confidence_level: float = 0.95,
        n_resamples: int | None = 999,
        block_length: int | Literal["auto"] | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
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
        groups : array-like of shape (n_samples,), optional
            The independent unit of each row, such as its patient. Whole groups are resampled.
        confidence_level : float, default=0.95
            The level of the bands and intervals.
        n_resamples : int or None, default=999
            How many resamples to draw. None draws the curves without bands.
        block_length : int or "auto", optional
            As in :func:`skeval.compare`. Rows in time order are found without it.
        random_state : int, RandomState, Generator or None, default=0
            The seed. One seed gives one result within a release, and None draws afresh.
        n_jobs : int, optional
            The number of joblib workers; -1 is all cores. It never changes the result.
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
        fields = cls._measure(
            CurveInputs.fitted(estimator, X, y, name, sample_weight=sample_weight, groups=groups),
            pos_label,
            n_resamples,
            confidence_level=confidence_level,
            block_length=block_length,
            random_state=random_state,
            n_jobs=n_jobs,
        )
        return cls._of(fields).plot(ax)

    @classmethod
    def from_predictions(
        cls,
        y_true: Data,
        y_score: Data,
        *,
        pos_label: Label = None,
        sample_weight: Data = None,
        groups: Data = None,
        confidence_level: float = 0.95,
        n_resamples: int | None = 999,
        block_length: int | Literal["auto"] | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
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
        groups : array-like of shape (n_samples,), optional
            The independent unit of each row, such as its patient. Whole groups are resampled.
        confidence_level : float, default=0.95
            The level of the bands and intervals.
        n_resamples : int or None, default=999
            How many resamples to draw. None draws the curves without bands.
        block_length : int or "auto", optional
            As in :func:`skeval.compare`. Rows in time order are found without it.
        random_state : int, RandomState, Generator or None, default=0
            The seed. One seed gives one result within a release, and None draws afresh.
        n_jobs : int, optional
            The number of joblib workers; -1 is all cores. It never changes the result.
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
        fields = cls._measure(
            CurveInputs.stored(y_true, y_score, name, sample_weight=sample_weight, groups=groups),
            pos_label,
            n_resamples,
            confidence_level=confidence_level,
            block_length=block_length,
            random_state=random_state,
            n_jobs=n_jobs,
        )
        return cls._of(fields).plot(ax)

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
        labels = list(map(self._label, self.curves))
        (axes,) = panels(ax, lines.figure_size(labels))
        paths = list(map(self._path, self.curves.values()))
        drawn = lines.draw_models(axes, labels, paths, mark_all=self._marks_points)
        for name, line in zip(self.curves, drawn, strict=True):
            if name in self.bands:
                shade = 0.2 if len(drawn) <= 3 else 0.1
                axes.fill_between(
                    *self.bands[name], color=line.get_color(), alpha=shade, linewidth=0
                )
        if self.bands:
            level = f"{rounding.percent(self.confidence_level)} {self._kind_of_band} band"
            axes.fill([], [], color=style.GREY, alpha=0.25, linewidth=0, label=level)
        axes.set_xlim(lines.UNIT_RANGE)
        self._finish(axes)
        return self._drawn_on((axes,))

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Version 0.1 stored gain and lift without bands.
        vars(self).update({"bands": {}} | state)

    @classmethod
    def _measure(
        cls, inputs: CurveInputs, pos_label: Label, n_resamples: int | None, **chosen: Any
    ) -> dict[str, Any]:
        return measure(cls._trace, inputs, pos_label, n_resamples, **chosen)

    @classmethod
    def _of(cls, measured: dict[str, Any]) -> Self:
        return cls(**measured)

    def _label(self, name: str) -> str:
        return lines.entry(name)

    def _path(self, curve: Floats) -> Floats:
        return curve

    def _finish(self, ax: Axes) -> None:
        """Set the y axis, and add the lines to compare with, the labels and the legend."""
        raise NotImplementedError


@dataclass(eq=False, repr=False, kw_only=True)
class _WithArea(Banded):
    areas: dict[str, float]
    intervals: dict[str, ConfidenceInterval] = field(default_factory=dict)

    _area_name: ClassVar[str]

    def _label(self, name: str) -> str:
        area = text.scored(f"{self._area_name} ", self.areas[name], self.intervals.get(name))
        return lines.entry(name, area)


class RocDisplay(_WithArea):
    """ROC curves of one model or several, with pointwise bootstrap bands.

    Create it with :meth:`from_estimator` or :meth:`from_predictions`.

    Parameters
    ----------
    curves : dict of ndarray of shape (2, n_points)
        By model name, the false and the true positive rates at the corners of the curve.
    prevalence : float
        The positive class's share of the rows, or of their weight.
    bands : dict of ndarray of shape (3, n_grid), optional
        For each model: a grid along the x axis, and the low and high edge of the band there.
    confidence_level : float, default=0.95
        The level of the bands and intervals.
    areas : dict of float
        Each model's AUC.
    intervals : dict of ConfidenceInterval, optional
        The interval of each area.

    See Also
    --------
    skeval.metrics.roc_auc_score : The area.

    Examples
    --------
    >>> from skeval.plot import RocDisplay
    >>> y, scores = [1, 0, 1, 0] * 50, [0.9, 0.5, 0.4, 0.1] * 50
    >>> RocDisplay.from_predictions(y, scores, name="forest", random_state=0).areas
    {'forest': 0.75}
    """

    _trace = ROC
    _area_name = "AUC"

    def _finish(self, ax: Axes) -> None:
        ax.set_ylim(lines.UNIT_RANGE)
        lines.draw_guide(ax, "Chance", [0, 1], [0, 1], style.DASHED)
        text.label(ax, x="False positive rate", y="True positive rate")
        lines.add_legend(ax, "lower right")


class PrecisionRecallDisplay(_WithArea):
    """Precision-recall curves of one model or several, with pointwise bootstrap bands.

    Create it with :meth:`from_estimator` or :meth:`from_predictions`.

    Parameters
    ----------
    curves : dict of ndarray of shape (2, n_points)
        By model name, the recall and the precision at each threshold where recall rises.
    prevalence : float
        The positive class's share of the rows, or of their weight.
    bands : dict of ndarray of shape (3, n_grid), optional
        For each model: a grid along the x axis, and the low and high edge of the band there.
    confidence_level : float, default=0.95
        The level of the bands and intervals.
    areas : dict of float
        Each model's average precision.
    intervals : dict of ConfidenceInterval, optional
        The interval of each area.

    See Also
    --------
    skeval.metrics.average_precision_score : The area.

    Examples
    --------
    >>> from skeval.plot import PrecisionRecallDisplay
    >>> y, scores = [1, 0, 0, 1] * 50, [0.9, 0.5, 0.4, 0.1] * 50
    >>> PrecisionRecallDisplay.from_predictions(y, scores, random_state=0).areas
    {'model': 0.75}
    """

    _trace = PRECISION_RECALL
    _area_name = "AP"

    def _path(self, curve: Floats) -> Floats:
        # Steps, whose area is the average precision. Straight lines would overstate it.
        recall, precision = np.repeat(curve, 2, axis=1)
        return np.stack([np.append(0, recall[:-1]), precision])

    def _finish(self, ax: Axes) -> None:
        ax.set_ylim(lines.UNIT_RANGE)
        lines.draw_guide(ax, "Chance", [0, 1], [self.prevalence] * 2, style.DASHED)
        text.label(ax, x="Recall", y="Precision")
        lines.add_legend(ax, "best")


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


class CalibrationDisplay(Banded):
    """How often the event happens, against its predicted probability, in ten bins of equal count.

    The band holds a model's whole binned curve at once. Create the display with
    :meth:`from_estimator` or :meth:`from_predictions`, from probabilities.

    Parameters
    ----------
    curves : dict of ndarray of shape (2, n_points)
        By model name, each bin's mean probability and its share of events.
    prevalence : float
        The positive class's share of the rows, or of their weight.
    bands : dict of ndarray of shape (3, n_points), optional
        For each model: the places along the x axis, and the low and high edge of the band there.
    confidence_level : float, default=0.95
        The level of the bands.

    See Also
    --------
    skeval.metrics.calibration_error : The distance from the diagonal, over the same bins.

    Examples
    --------
    >>> from skeval.plot import CalibrationDisplay
    >>> y, proba = [1, 0, 1, 1] * 50, [0.25, 0.25, 0.75, 0.75] * 50
    >>> CalibrationDisplay.from_predictions(y, proba).curves["model"].tolist()
    [[0.25, 0.75], [0.5, 1.0]]
    """

    _kind_of_band = "simultaneous"
    _marks_points = True

    @classmethod
    def _measure(
        cls, inputs: CurveInputs, pos_label: Label, n_resamples: int | None, **chosen: Any
    ) -> dict[str, Any]:
        return measure_probabilities(reliability, inputs, pos_label, n_resamples, **chosen)

    def _finish(self, ax: Axes) -> None:
        # The probabilities of a rare event would fill only a corner of the unit square.
        bands = max((band.max() for band in self.bands.values()), default=0)
        top = min(1.1 * max(*lines.highest(ax), bands), 1)
        ax.set_xlim(np.multiply(lines.UNIT_RANGE, top).tolist())
        ax.set_ylim(ax.get_xlim())
        lines.draw_guide(ax, "Calibrated", [0, 1], [0, 1], style.DASHED)
        text.label(ax, x="Mean predicted probability", y="Observed share of positives")
        lines.add_legend(ax, "upper left")


class DecisionCurveDisplay(Banded):
    """The net benefit of acting on a model at each threshold, beside treating all and none.

    Create it with :meth:`from_estimator` or :meth:`from_predictions`, from probabilities.

    Parameters
    ----------
    curves : dict of ndarray of shape (2, n_points)
        By model name, the thresholds from 0.01 to 0.99, and the net benefit at each.
    prevalence : float
        The positive class's share of the rows, or of their weight.
    bands : dict of ndarray of shape (3, n_points), optional
        For each model: the places along the x axis, and the low and high edge of the band there.
    confidence_level : float, default=0.95
        The level of the bands.

    See Also
    --------
    skeval.metrics.net_benefit_score : One point of the curve.

    Examples
    --------
    >>> from skeval.plot import DecisionCurveDisplay
    >>> y, proba = [1, 0, 1, 0] * 50, [0.9, 0.3, 0.1, 0.1] * 50
    >>> DecisionCurveDisplay.from_predictions(y, proba).curves["model"][:, 19].tolist()
    [0.2, 0.1875]
    """

    @classmethod
    def _measure(
        cls, inputs: CurveInputs, pos_label: Label, n_resamples: int | None, **chosen: Any
    ) -> dict[str, Any]:
        return measure_probabilities(net_benefit, inputs, pos_label, n_resamples, **chosen)

    def _finish(self, ax: Axes) -> None:
        of_all = self.prevalence - (1 - self.prevalence) * harm_of_false_positive(THRESHOLDS)
        lines.draw_guide(ax, "Treat all", THRESHOLDS, of_all, style.DASHED)
        lines.draw_guide(ax, "Treat none", [0, 1], [0, 0], style.DASHED | {"linestyle": ":"})
        # No model can gain more than the prevalence, and a large loss is of no interest.
        ax.set_ylim(-0.2 * self.prevalence, 1.05 * self.prevalence)
        text.label(ax, x="Threshold probability", y="Net benefit")
        lines.add_legend(ax, "best")
