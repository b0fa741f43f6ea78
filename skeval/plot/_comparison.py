"""The display of a comparison, or of a table of them."""

from dataclasses import dataclass
from typing import Self

from skeval._results.comparison import Comparison
from skeval._results.table import ComparisonTable
from skeval.plot._difference import draw_difference
from skeval.plot._display import Display, Where
from skeval.plot._forest import draw_forest


@dataclass(eq=False, repr=False)
class ComparisonDisplay(Display):
    """The distribution of a difference with its interval, or a forest plot of many.

    Parameters
    ----------
    result : Comparison or ComparisonTable
        What to draw.

    See Also
    --------
    skeval.compare : Makes the result.

    Examples
    --------
    >>> from skeval import compare_predictions
    >>> from skeval.plot import ComparisonDisplay
    >>> y = [0, 1] * 100
    >>> a, b = [1, 0] * 9 + y[18:], y[:170] + [1, 0] * 15
    >>> result = compare_predictions(y, a, b, scoring="accuracy", random_state=0)
    >>> ComparisonDisplay(result).plot().ax_.get_xlabel()
    'Difference in accuracy'
    """

    result: Comparison | ComparisonTable

    def __post_init__(self) -> None:
        if not isinstance(self.result, Comparison | ComparisonTable):
            raise TypeError(
                "result must be a Comparison or a ComparisonTable, such as compare returns or a "
                f"comparator holds in results_; got a {type(self.result).__name__}."
            )
        if isinstance(self.result, ComparisonTable) and not self.result.comparisons:
            raise ValueError("The table has no comparisons, so there is nothing to plot.")

    def plot(self, ax: Where = None) -> Self:
        """Draw the result. A table has a panel for each metric.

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
        if isinstance(self.result, Comparison):
            return self._drawn_on(draw_difference(self.result, ax))
        return self._drawn_on(draw_forest(self.result, ax))
