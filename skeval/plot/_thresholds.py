"""The displays of ROC and precision-recall curves."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from matplotlib.axes import Axes

from skeval._compare.curves import PRECISION_RECALL, ROC
from skeval._results.records import ConfidenceInterval
from skeval._typing import Floats
from skeval.plot import _lines as lines
from skeval.plot import _style as style
from skeval.plot import _text as text
from skeval.plot._banded import Banded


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
