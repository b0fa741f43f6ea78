"""Precision and recall at every k."""

from typing import Literal

import numpy as np

from skeval._inputs.arrays import InputArray
from skeval._inputs.predictions import Predictions
from skeval._kernels.loops import divide
from skeval._kernels.ranked_lists import read_lists
from skeval._notes import Note, emit
from skeval._typing import Data, Floats, Ints, Label
from skeval.metrics._definition import METRICS
from skeval.metrics._ranking import ALL_SKIPPED, EmptyRule, TieRule, precision_at_k

_MAX_POINTS = 10**8


def curve_points(
    predictions: Predictions,
    k: int | None,
    pos_label: Label,
    ties: str,
    empty: str,
    average: str | None,
) -> tuple[Floats, Floats, Ints]:
    given = {"k": k, "pos_label": pos_label, "ties": ties, "empty": empty, "average": average}
    METRICS[precision_at_k].options(given)
    lists = read_lists(predictions, k, pos_label, ties)
    groups, n_ranks = lists.ties, max(1, int(lists.depth.max()))
    n_curves = len(lists.depth) if average is None else 1
    if n_curves * n_ranks > _MAX_POINTS:
        raise ValueError(f"The curve would have {n_curves * n_ranks:,} points. Pass a smaller k.")
    # Each tie group spreads its relevant rows evenly over its ranks.
    group, offset = groups.slots()
    point = groups.above[group] + offset
    if average is None:
        point += groups.list_id[group] * n_ranks
    share = groups.relevant / groups.size
    hits, recall = (
        np.bincount(point, each[group], n_curves * n_ranks).reshape(n_curves, -1).cumsum(axis=1)
        for each in (share, share / lists.n_relevant[groups.list_id])
    )
    ranks = np.arange(1, n_ranks + 1)
    counted = (lists.n_relevant > 0) | (empty == "zero")
    if average is None:
        return divide(hits, counted[:, None] * ranks), divide(recall, counted[:, None]), ranks
    if not counted.any():
        predictions.notes.append(Note("undefined value", f"The curve is NaN: {ALL_SKIPPED}."))
    return divide(hits[0], counted.sum() * ranks), divide(recall[0], counted.sum()), ranks


def precision_recall_at_k_curve(
    y_true: Data,
    y_score: Data,
    *,
    k: int | None = None,
    groups: Data = None,
    pos_label: Label = None,
    ties: TieRule = "average",
    empty: EmptyRule = "zero",
    average: Literal["macro"] | None = "macro",
) -> tuple[Floats, Floats, Ints]:
    """Return precision and recall at each cutoff from 1 to ``k``.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_queries, n_items)
        Grades: above 0 is relevant. Each row of 2-D input is a query.
    y_score : array-like
        Scores in the shape of ``y_true``; the highest is ranked first. ``-inf`` marks a row
        that was judged but not retrieved.
    k : int, optional
        The last rank of the curve. By default, the length of the longest list.
    groups : array-like of shape (n_samples,), optional
        The query of each row. Without it, the rows are one list.
    pos_label : label, optional
        Take this label as relevant, in place of grades.
    ties : {"average", "first"}, default="average"
        Take the exact mean over all orders of tied rows, or keep their row order.
    empty : {"zero", "skip"}, default="zero"
        Whether a query with nothing relevant scores 0 or is left out of the mean.
    average : "macro" or None, default="macro"
        Take the mean over queries, or return each query's value in sorted id order, with NaN
        for a skipped one.

    Returns
    -------
    tuple of three ndarrays
        Precision, recall, and the ranks 1 to ``k`` that they are taken at. With
        ``average=None``, the first two have a row for each query.

    See Also
    --------
    precision_at_k, recall_at_k : One cutoff.

    Examples
    --------
    >>> from skeval.metrics import precision_recall_at_k_curve
    >>> precision, recall, k = precision_recall_at_k_curve([1, 0, 1, 0], [4, 3, 2, 1], k=2)
    >>> precision.tolist(), recall.tolist(), k.tolist()
    ([1.0, 0.5], [0.5, 0.5], [1, 2])
    """
    predictions = Predictions.read("ranking", y_true, InputArray(y_score, "y_score"), groups=groups)
    points = curve_points(predictions, k, pos_label, ties, empty, average)
    emit(predictions.notes)
    return points
