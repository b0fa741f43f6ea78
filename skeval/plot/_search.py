"""The display of a fitted search."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn.utils.validation import check_is_fitted

from skeval._results.rounding import Style
from skeval._results.wording import interval_header
from skeval._search.search import BootstrapSearchCV
from skeval._search.summary import candidate_names, tuned_name, winner_of
from skeval._typing import Array, Bools, Floats, Ints
from skeval.plot import _intervals as intervals
from skeval.plot import _style as style
from skeval.plot import _text as text
from skeval.plot._display import Display, Where, panels

_MOST_NAMED = 40
# A score has diverged if it is this many times the size of every better one.
_LEAP = 1000
_KINDS: dict[str, tuple[style.Style, str]] = {
    "best": ({"color": style.BLUE, "marker": "*", "markersize": 11}, "Best"),
    "tied": (style.FILLED, "Tied with the best"),
    "undecided": ({"color": style.RED, "marker": "D", "markersize": 4}, "Stopped, undecided"),
    "worse": (style.HOLLOW, "Ruled out"),
    "dropped": (style.HOLLOW | {"marker": "s"}, "Stopped and ruled out"),
}


@dataclass(eq=False, repr=False, kw_only=True)
class SearchDisplay(Display):
    """A search's candidates with their intervals, the tied set, and the course of the race.

    Create it with :meth:`from_search`.

    Parameters
    ----------
    names : list of str
        The candidates' parameters, best first. The arrays follow suit.
    scores : ndarray of shape (n_candidates, 3)
        Each mean over folds, and the ends of its interval. A stopped candidate is placed as far
        from the best as it was on the folds that it ran.
    status : ndarray of str
        For each candidate: "best", "tied", "undecided" or "failed"; or, if it is ruled out,
        "dropped" where a race stopped it and "worse" otherwise.
    n_folds : ndarray of int
        How many folds each candidate ran.
    corrected_score : float
        The best score, corrected for having been chosen.
    metric : str
        The name of the metric.
    confidence_level : float
        The level of the intervals.
    is_loss : bool, default=False
        Whether the scores are negated losses, which are drawn as positive numbers.

    See Also
    --------
    skeval.BootstrapSearchCV : The search.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from skeval import BootstrapSearchCV
    >>> from skeval.plot import SearchDisplay
    >>> tree, grid = DecisionTreeClassifier(random_state=0), {"min_samples_leaf": [1, 20, 200]}
    >>> search = BootstrapSearchCV(tree, grid, random_state=0)
    >>> SearchDisplay.from_search(search.fit(*load_breast_cancer(return_X_y=True))).names[0]
    'min_samples_leaf=20'
    """

    names: list[str]
    scores: Floats
    status: Array
    n_folds: Ints
    corrected_score: float
    metric: str
    confidence_level: float
    is_loss: bool = False

    @classmethod
    def from_search(cls, search: BootstrapSearchCV, *, ax: Where = None) -> Self:
        """Draw the candidates of a fitted search.

        Parameters
        ----------
        search : BootstrapSearchCV
            A fitted search.
        ax : matplotlib Axes or sequence of Axes, optional
            Where to draw; by default, in a new figure. A plot of several panels takes an Axes for
            each, or divides a single one.

        Returns
        -------
        display
            The display, drawn: ``figure_`` is its figure, ``axes_`` its panels and ``ax_`` the
            first of them.
        """
        if not isinstance(search, BootstrapSearchCV):
            raise TypeError(
                f"search must be a fitted BootstrapSearchCV; got a {type(search).__name__}. For "
                "scikit-learn's searches, plot the table that compare_search returns."
            )
        check_is_fitted(search)
        found = vars(search)
        results, key = found["cv_results_"], f"test_{found['_metric']}"
        order = np.argsort(results[f"rank_{key}"], kind="stable")
        kinds = {
            "failed": results["failed"][order],
            "undecided": np.isin(order, found["undecided_indices_"]),
            "dropped": results["dropped"][order],
            "best": order == winner_of(search),
            "tied": np.isin(order, found["tied_indices_"]),
        }
        scores = np.column_stack([results[f"{end}_{key}"] for end in ("mean", "low", "high")])
        scores += _offsets_of_stopped(results, key, found["n_splits_"], winner_of(search))[:, None]
        scores[results["failed"]] = np.nan
        names = candidate_names(_without_steps(results["params"]))
        return cls(
            names=[names[i] for i in order],
            scores=scores[order],
            status=np.select(list(kinds.values()), list(kinds), "worse"),
            n_folds=results["n_folds"][order],
            corrected_score=found["corrected_score_"],
            metric=tuned_name(search),
            confidence_level=found["_confidence_level"],
            is_loss=tuned_name(search).startswith("neg_"),
        ).plot(ax)

    def plot(self, ax: Where = None) -> Self:
        """Draw the candidates. If a race stopped any, a second panel shows how long each ran.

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
        count, raced = len(self.names), bool({"dropped", "undecided"} & set(self.status))
        places, names = self._row_names()
        size = (
            text.width_of(names) + 5.2 + 1.4 * raced,
            1.7 + max(intervals.height_of(names), 4 * self._is_crowded),
        )
        axes = panels(ax, size, [3.5, 1] if raced else [1])
        best = self.names[int(np.argmax(self.status == "best"))]
        title = text.wrap(f"Best: {best}", 70) if self._is_crowded else ""
        text.legend_above(axes[0], self._draw_scores(axes[0]), columns=2, title=title)
        metric = Style().metric(self.metric, self.is_loss)
        axis = f"Fold mean of {metric}, with {interval_header(self.confidence_level)}"
        text.label(
            axes[0], x=text.wrap(axis, 55), y="Candidate, by rank" if self._is_crowded else ""
        )
        intervals.name_rows(axes[0], count, places, names)
        if raced:
            self._draw_race(axes[1])
            intervals.name_rows(axes[1], count, places, None)
        return self._drawn_on(axes)

    @property
    def _is_crowded(self) -> bool:
        return len(self.names) > _MOST_NAMED

    def _row_names(self) -> tuple[list[int], list[str]]:
        count = len(self.names)
        if not self._is_crowded:
            return list(range(count)), [text.wrap(name, 60) for name in self.names]
        ticks = MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]).tick_values(1, count)
        ranks = [1, *(int(tick) for tick in ticks if 1 < tick <= count)]
        return [rank - 1 for rank in ranks], [f"{rank:,}" for rank in ranks]

    def _diverged(self) -> Bools:
        """Mark the candidates that would squeeze all the better ones into one point."""
        means = self.scores[:, 0]
        sizes = np.nan_to_num(np.abs(self.scores), posinf=0).max(axis=1)
        order = np.argsort(-means)
        better = np.maximum.accumulate(sizes[order])[:-1]
        leaps = means[order][1:][(better > 0) & (-means[order][1:] > _LEAP * better)]
        return np.asarray(means <= leaps.max(initial=-math.inf))

    def _draw_scores(self, ax: Axes) -> list[Artist]:
        off_scale = self._diverged()
        scores, corrected_score = self.scores, self.corrected_score
        if self.is_loss:
            scores, corrected_score = intervals.as_losses(scores), -corrected_score
        intervals.fit_range(ax, scores[~off_scale], corrected_score)
        handles: list[Artist] = []
        for kind, (look, name) in _KINDS.items():
            if (places := np.flatnonzero((self.status == kind) & ~off_scale)).size:
                look = (style.FINE if self._is_crowded else {}) | look | {"clip_on": False}
                handles.append(intervals.draw(ax, places, scores[places], look, name))
        on_frame: style.Style = {"transform": ax.get_yaxis_transform(), "clip_on": False}
        worst_edge, arrow = (1, "k>") if self.is_loss else (0, "k<")
        unplaced = ("Off the scale", arrow, off_scale), ("Failed", "kx", self.status == "failed")
        for name, marker, marked in unplaced:
            if (places := np.flatnonzero(marked)).size:
                handles += ax.plot(
                    np.full(len(places), worst_edge),
                    places,
                    marker,
                    markersize=5,
                    label=name,
                    **on_frame,
                )
        if not math.isnan(self.corrected_score):
            name = "Corrected score of the best"
            handles.append(ax.axvline(corrected_score, label=name, **style.DASHED))
        return handles

    def _draw_race(self, ax: Axes) -> None:
        for kind, (look, _) in _KINDS.items():
            places = np.flatnonzero(self.status == kind)
            height = 1 if self._is_crowded else 0.5
            ax.barh(places, self.n_folds[places], height, color=look["color"], linewidth=0)
        ax.set(xlabel="Folds run", xlim=(0, self.n_folds.max()))
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        ax.grid(axis="x", color="#888888", alpha=0.3, linewidth=0.6)


def _without_steps(candidates: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Drop the steps' prefixes from the parameters' names, unless two would then be the same."""

    def shortened(params: Mapping[str, Any]) -> dict[str, Any]:
        short = {name.rpartition("__")[2]: value for name, value in params.items()}
        return short if len(short) == len(params) else dict(params)

    return list(map(shortened, candidates))


def _offsets_of_stopped(results: Mapping[str, Any], key: str, n_splits: int, best: int) -> Floats:
    """Return how much easier or harder all the folds were than those that each candidate ran."""
    by_fold = np.column_stack([results[f"split{fold}_{key}"] for fold in range(n_splits)])
    offsets = np.zeros(len(by_fold))
    for stopped in np.flatnonzero(results["dropped"] & ~results["failed"]):
        of_best = by_fold[best, : results["n_folds"][stopped]]
        offsets[stopped] = results[f"mean_{key}"][best] - np.nanmean(of_best)
    return offsets
