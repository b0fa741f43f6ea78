"""The displays of reliability diagrams and decision curves."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from skeval._compare.curves import CurveInputs
from skeval._compare.probability_curves import (
    THRESHOLDS,
    measure_probabilities,
    net_benefit,
    reliability,
)
from skeval._typing import Label
from skeval.metrics._costs import harm_of_false_positive
from skeval.plot import _lines as lines
from skeval.plot import _style as style
from skeval.plot import _text as text
from skeval.plot._banded import Banded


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
