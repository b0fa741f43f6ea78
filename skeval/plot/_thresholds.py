"""The displays of ROC and precision-recall curves."""

from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np
from matplotlib.axes import Axes

from skeval._holdout.curve_bands import measure
from skeval._holdout.curve_inputs import CurveInputs
from skeval._holdout.curve_traces import PRECISION_RECALL, ROC, Trace
from skeval._results import rounding
from skeval._results.records import ConfidenceInterval
from skeval._typing import Data, Estimator, Floats, Label, Seed
from skeval.plot import _lines as lines
from skeval.plot import _style as style
from skeval.plot import _text as text
from skeval.plot._display import Display, Where, check_axes, panels


@dataclass(eq=False, repr=False, kw_only=True)
class _Banded(Display):
    curves: dict[str, Floats]
    areas: dict[str, float]
    prevalence: float
    intervals: dict[str, ConfidenceInterval] = field(default_factory=dict)
    bands: dict[str, Floats] = field(default_factory=dict)
    confidence_level: float = 0.95

    _trace: ClassVar[Trace]
    _area_name: ClassVar[str]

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
        random_state: Seed = None,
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
        random_state : int, RandomState or Generator, optional
            The seed. One seed gives one result within a release.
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
        fields = measure(
            cls._trace,
            CurveInputs.fitted(estimator, X, y, name, sample_weight=sample_weight, groups=groups),
            pos_label,
            n_resamples,
            confidence_level=confidence_level,
            random_state=random_state,
            n_jobs=n_jobs,
        )
        return cls(**fields).plot(ax)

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
        random_state: Seed = None,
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
        random_state : int, RandomState or Generator, optional
            The seed. One seed gives one result within a release.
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
        fields = measure(
            cls._trace,
            CurveInputs.stored(y_true, y_score, name, sample_weight=sample_weight, groups=groups),
            pos_label,
            n_resamples,
            confidence_level=confidence_level,
            random_state=random_state,
            n_jobs=n_jobs,
        )
        return cls(**fields).plot(ax)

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
        labels = [
            lines.entry(
                name,
                text.scored(f"{self._area_name} ", self.areas[name], self.intervals.get(name)),
            )
            for name in self.curves
        ]
        (axes,) = panels(ax, lines.figure_size(labels))
        drawn = lines.draw_models(axes, labels, list(map(self._path, self.curves.values())))
        for name, line in zip(self.curves, drawn, strict=True):
            if name in self.bands:
                shade = 0.2 if len(drawn) <= 3 else 0.1
                axes.fill_between(
                    *self.bands[name], color=line.get_color(), alpha=shade, linewidth=0
                )
        if self.bands:
            level = f"{rounding.percent(self.confidence_level)} pointwise band"
            axes.fill([], [], color=style.GREY, alpha=0.25, linewidth=0, label=level)
        axes.set(xlim=lines.UNIT_RANGE, ylim=lines.UNIT_RANGE)
        self._finish(axes)
        return self._drawn_on((axes,))

    def _path(self, curve: Floats) -> Floats:
        return curve

    def _finish(self, ax: Axes) -> None:
        """Add the chance line, the labels and the legend."""
        raise NotImplementedError


class RocDisplay(_Banded):
    """ROC curves of one model or several, with pointwise bootstrap bands.

    Create it with :meth:`from_estimator` or :meth:`from_predictions`.

    Parameters
    ----------
    curves : dict of ndarray of shape (2, n_points)
        By model name, the false and the true positive rates at the corners of the curve.
    areas : dict of float
        Each model's AUC.
    prevalence : float
        The positive class's share of the rows, or of their weight.
    intervals : dict of ConfidenceInterval, optional
        The interval of each area.
    bands : dict of ndarray of shape (3, n_grid), optional
        For each model: a grid along the x axis, and the low and high edge of the band there.
    confidence_level : float, default=0.95
        The level of the bands and intervals.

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
        lines.draw_guide(ax, "Chance", [0, 1], [0, 1], style.DASHED)
        text.label(ax, x="False positive rate", y="True positive rate")
        lines.add_legend(ax, "lower right")


class PrecisionRecallDisplay(_Banded):
    """Precision-recall curves of one model or several, with pointwise bootstrap bands.

    Create it with :meth:`from_estimator` or :meth:`from_predictions`.

    Parameters
    ----------
    curves : dict of ndarray of shape (2, n_points)
        By model name, the recall and the precision at each threshold where recall rises.
    areas : dict of float
        Each model's average precision.
    prevalence : float
        The positive class's share of the rows, or of their weight.
    intervals : dict of ConfidenceInterval, optional
        The interval of each area.
    bands : dict of ndarray of shape (3, n_grid), optional
        For each model: a grid along the x axis, and the low and high edge of the band there.
    confidence_level : float, default=0.95
        The level of the bands and intervals.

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
        lines.draw_guide(ax, "Chance", [0, 1], [self.prevalence] * 2, style.DASHED)
        text.label(ax, x="Recall", y="Precision")
        lines.add_legend(ax, "best")
