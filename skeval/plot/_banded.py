"""What the displays of curves with bands share."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

from matplotlib.axes import Axes

from skeval._compare.curves import CurveInputs, Trace, measure
from skeval._results import rounding
from skeval._typing import Data, Estimator, Floats, Label, Seed
from skeval.plot import _lines as lines
from skeval.plot import _style as style
from skeval.plot._display import Display, Where, check_axes, panels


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
