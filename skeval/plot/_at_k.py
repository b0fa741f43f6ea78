"""The display of precision and recall at each cutoff of a ranking."""

from dataclasses import dataclass
from typing import Literal, Self

from matplotlib.ticker import MaxNLocator

from skeval._compare.curves import CurveInputs
from skeval._inputs import options
from skeval._typing import Data, Estimator, Floats, Label
from skeval.metrics._ranking import EmptyRule, TieRule
from skeval.plot import _lines as lines
from skeval.plot import _text as text
from skeval.plot._display import Display, Where, check_axes, panels

_MOST_MARKED = 25
_LONGEST_LINEAR = 200
# For each panel, the rows of a curve that go on the x and the y axis.
_PANELS = {"k": ([2, 0], [2, 1]), "recall": ([1, 0],)}
_ROW_NAMES = ("Precision at k", "Recall at k", "k")
_check_against = options.one_of(*_PANELS)


@dataclass(eq=False, repr=False, kw_only=True)
class AtKDisplay(Display):
    """Precision and recall in the top k, against k or against each other.

    Create it with :meth:`from_estimator` or :meth:`from_predictions`.

    Parameters
    ----------
    curves : dict of ndarray of shape (3, n_cutoffs)
        By model name, what :func:`skeval.metrics.precision_recall_at_k_curve` returns.

    See Also
    --------
    skeval.metrics.precision_at_k : The precision at one cutoff.

    Examples
    --------
    >>> from skeval.plot import AtKDisplay
    >>> display = AtKDisplay.from_predictions([1, 0, 0, 1], [4, 3, 2, 1], groups=list("aabb"))
    >>> precision, recall, k = display.curves["model"]
    >>> recall.tolist()
    [0.5, 1.0]
    """

    curves: dict[str, Floats]

    @classmethod
    def from_estimator(
        cls,
        estimator: Estimator,
        X: Data,
        y: Data,
        *,
        k: int | None = None,
        groups: Data = None,
        pos_label: Label = None,
        ties: TieRule = "average",
        empty: EmptyRule = "zero",
        against: Literal["k", "recall"] = "k",
        name: str | None = None,
        ax: Where = None,
    ) -> Self:
        """Draw the curves of fitted classifiers or regressors on held-out rows.

        Parameters
        ----------
        estimator : estimator, dict or list
            A fitted model, or several: a dict by name, or a list.
        X : object
            The rows, in whatever form the models take: arrays, text, DataFrames, sparse matrices.
        y : array-like
            Grades: above 0 is relevant. Each row of 2-D input is a query.
        k : int, optional
            The last cutoff. By default, the length of the longest list.
        groups : array-like of shape (n_samples,), optional
            The query of each row. The curves are means over queries; without it, of one list.
        pos_label : label, optional
            Take this label as relevant, in place of grades.
        ties : {"average", "first"}, default="average"
            As in :func:`skeval.metrics.precision_at_k`.
        empty : {"zero", "skip"}, default="zero"
            As in :func:`skeval.metrics.precision_at_k`.
        against : {"k", "recall"}, default="k"
            Draw precision and recall against k in two panels, or precision against recall in one.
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
        inputs = CurveInputs.fitted(estimator, X, y, name, groups=groups)
        curves = inputs.at_k(k=k, pos_label=pos_label, ties=ties, empty=empty)
        return cls(curves=curves).plot(ax, against=against)

    @classmethod
    def from_predictions(
        cls,
        y_true: Data,
        y_score: Data,
        *,
        k: int | None = None,
        groups: Data = None,
        pos_label: Label = None,
        ties: TieRule = "average",
        empty: EmptyRule = "zero",
        against: Literal["k", "recall"] = "k",
        name: str | None = None,
        ax: Where = None,
    ) -> Self:
        """Draw the curves of stored scores.

        Parameters
        ----------
        y_true : array-like
            Grades: above 0 is relevant. Each row of 2-D input is a query.
        y_score : array-like or dict
            Scores in the shape of ``y_true``. For several models, a dict of these by name.
        k : int, optional
            The last cutoff. By default, the length of the longest list.
        groups : array-like of shape (n_samples,), optional
            The query of each row. The curves are means over queries; without it, of one list.
        pos_label : label, optional
            Take this label as relevant, in place of grades.
        ties : {"average", "first"}, default="average"
            As in :func:`skeval.metrics.precision_at_k`.
        empty : {"zero", "skip"}, default="zero"
            As in :func:`skeval.metrics.precision_at_k`.
        against : {"k", "recall"}, default="k"
            Draw precision and recall against k in two panels, or precision against recall in one.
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
        inputs = CurveInputs.stored(y_true, y_score, name, groups=groups)
        curves = inputs.at_k(k=k, pos_label=pos_label, ties=ties, empty=empty)
        return cls(curves=curves).plot(ax, against=against)

    def plot(self, ax: Where = None, *, against: Literal["k", "recall"] = "k") -> Self:
        """Draw the curves, beside any that the Axes already have.

        Parameters
        ----------
        ax : matplotlib Axes or sequence of Axes, optional
            Where to draw; by default, in a new figure. A plot of several panels takes an Axes for
            each, or divides a single one.
        against : {"k", "recall"}, default="k"
            Draw precision and recall against k in two panels, or precision against recall in one.

        Returns
        -------
        display
            The display, drawn: ``figure_`` is its figure, ``axes_`` its panels and ``ax_`` the
            first of them.
        """
        _check_against("against", against)
        labels, layout = list(map(lines.entry, self.curves)), _PANELS[against]
        axes = panels(ax, lines.figure_size(labels, len(layout)), [1] * len(layout))
        depth = max(curve.shape[1] for curve in self.curves.values())
        for panel, rows in zip(axes, layout, strict=True):
            if against == "k" and depth > _LONGEST_LINEAR:
                panel.set_xscale("log")
            elif against == "k" and panel.get_xscale() == "linear":
                panel.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
            curves = [curve[rows] for curve in self.curves.values()]
            lines.draw_models(panel, labels, curves, mark_all=depth <= _MOST_MARKED)
            panel.update_datalim([(1, 0)], updatex=False)
            text.label(panel, x=_ROW_NAMES[rows[0]], y=_ROW_NAMES[rows[1]])
        corner = "upper left" if depth > _LONGEST_LINEAR else "lower right"
        lines.add_legend(axes[-1], corner if against == "k" else "lower left")
        return self._drawn_on(axes)
