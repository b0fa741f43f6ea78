"""Ranking metrics at k, for one list or as a mean over queries."""

import math
from functools import partial
from typing import Any, Literal, TypeAlias, TypedDict, Unpack, get_args, overload

import numpy as np

from skeval._inference.small_samples import MeanOverQueries
from skeval._inputs import options
from skeval._inputs.arrays import InputArray
from skeval._inputs.predictions import Predictions
from skeval._kernels import ranking
from skeval._kernels.base import Kernel, RowCounts
from skeval._kernels.loops import divide
from skeval._kernels.ranking import Judged, Lists, OneList, Rule, read_lists
from skeval._kernels.sums import Formula, Mean
from skeval._notes import Note, emit
from skeval._typing import Data, Floats, Ints, Label, Score
from skeval.metrics._definition import METRICS, Cutoff, compute, metric

ALL_SKIPPED = "no query has a relevant row, and empty='skip' leaves those out"


TieRule: TypeAlias = Literal["average", "first"]
EmptyRule: TypeAlias = Literal["zero", "skip"]
_Gain: TypeAlias = Literal["linear", "exponential"]
_Macro: TypeAlias = Literal["macro"]
_MAX_POINTS = 10**8


class _Options(TypedDict, total=False):
    k: int | None
    groups: Data
    pos_label: Label
    ties: TieRule
    empty: EmptyRule


def _prepare(
    rule: Rule,
    predictions: Predictions,
    *,
    k: int | None,
    pos_label: Label,
    ties: str,
    empty: str,
    average: str | None,
    gain: _Gain = "linear",
) -> Kernel:
    def of_each(lists: Lists) -> Floats:
        return np.where(lists.n_relevant > 0, rule(lists), 0.0 if empty == "zero" else np.nan)

    n_rows, queries = len(predictions.truth), predictions.queries
    if average is not None and queries is None and not predictions.truth.is_matrix:
        [judged] = Judged.read(predictions, pos_label, ties, gain)
        return OneList(
            n_rows, None, judged, k, of_each, why_undefined=ALL_SKIPPED, is_size_free=k is None
        )
    parts = Judged.read(predictions, pos_label, ties, gain)
    values = np.concatenate([of_each(judged.lists(k)) for judged in parts])
    if average is None:
        return Formula(n_rows, None, [], lambda *_: values[:, None], why_undefined="")
    # A query is resampled whole, so any one of its rows can carry its value.
    carrier = np.arange(len(values))
    if queries is not None:
        carrier[queries.codes] = np.arange(n_rows)
    kept = ~np.isnan(values)
    limiting_counts = () if kept.all() else [RowCounts("kept queries", [int(kept.sum())])]
    return Mean(
        n_rows,
        None,
        values[kept],
        carrier[kept],
        is_share=True,
        limiting_counts=limiting_counts,
        usual_adjustment=MeanOverQueries(max(int(kept.sum()), 1)),
        why_undefined=ALL_SKIPPED,
    )


def _fbeta(predictions: Predictions, *, beta: float, **rest: Any) -> Kernel:
    return _prepare(partial(ranking.fbeta, beta=beta), predictions, **rest)


_ranking_metric = partial(
    metric,
    response="ranking",
    cutoff=Cutoff("k", "10", is_optional=True),
    checks={
        "k": options.optional(options.count),
        "ties": options.one_of(*get_args(TieRule)),
        "empty": options.one_of(*get_args(EmptyRule)),
        "average": options.one_of("macro", None),
        "gain": options.one_of(*get_args(_Gain)),
        "beta": options.beta,
    },
)


_precision = partial(_fbeta, beta=0)
_recall = partial(_fbeta, beta=math.inf)
_hit = partial(_prepare, ranking.hit)
_ndcg = partial(_prepare, ranking.ndcg)
_average_precision = partial(_prepare, ranking.average_precision)
_reciprocal_rank = partial(_prepare, ranking.reciprocal_rank)


@overload
def precision_at_k(
    y_true: Data, y_score: Data, *, average: _Macro = ..., **options: Unpack[_Options]
) -> float: ...
@overload
def precision_at_k(
    y_true: Data, y_score: Data, *, average: None, **options: Unpack[_Options]
) -> Floats: ...
@_ranking_metric("precision", prepare=_precision)
def precision_at_k(
    y_true: Data,
    y_score: Data,
    *,
    k: int | None = None,
    groups: Data = None,
    pos_label: Label = None,
    ties: TieRule = "average",
    empty: EmptyRule = "zero",
    average: _Macro | None = "macro",
) -> Score:
    """Return the share of the top ``k`` ranks that hold a relevant row.

    A list shorter than ``k`` is still divided by ``k``.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_queries, n_items)
        Grades: above 0 is relevant. Each row of 2-D input is a query.
    y_score : array-like
        Scores in the shape of ``y_true``; the highest is ranked first. ``-inf`` marks a row
        that was judged but not retrieved.
    k : int, optional
        How many ranks count. By default, the whole list.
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
    float or ndarray
        The score, or an array of scores where ``average=None`` asks for one.

    See Also
    --------
    precision_recall_at_k_curve : Every cutoff at once.

    Examples
    --------
    >>> from skeval.metrics import precision_at_k
    >>> precision_at_k([1, 0, 0, 0], [7, 7, 7, 7], k=1)
    0.25
    """
    return compute(
        _precision,
        y_true,
        y_score,
        k=k,
        groups=groups,
        pos_label=pos_label,
        ties=ties,
        empty=empty,
        average=average,
    )


@overload
def recall_at_k(
    y_true: Data, y_score: Data, *, average: _Macro = ..., **options: Unpack[_Options]
) -> float: ...
@overload
def recall_at_k(
    y_true: Data, y_score: Data, *, average: None, **options: Unpack[_Options]
) -> Floats: ...
@_ranking_metric("recall", prepare=_recall)
def recall_at_k(
    y_true: Data,
    y_score: Data,
    *,
    k: int | None = None,
    groups: Data = None,
    pos_label: Label = None,
    ties: TieRule = "average",
    empty: EmptyRule = "zero",
    average: _Macro | None = "macro",
) -> Score:
    """Return the share of all relevant rows that are in the top ``k``.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_queries, n_items)
        Grades: above 0 is relevant. Each row of 2-D input is a query.
    y_score : array-like
        Scores in the shape of ``y_true``; the highest is ranked first. ``-inf`` marks a row
        that was judged but not retrieved.
    k : int, optional
        How many ranks count. By default, the whole list.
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
    float or ndarray
        The score, or an array of scores where ``average=None`` asks for one.

    See Also
    --------
    precision_recall_at_k_curve : Every cutoff at once.

    Examples
    --------
    >>> from skeval.metrics import recall_at_k
    >>> recall_at_k([1, 0, 1, 1], [2, 1, 2, 1], k=1, groups=["a", "a", "b", "b"])
    0.75
    """
    return compute(
        _recall,
        y_true,
        y_score,
        k=k,
        groups=groups,
        pos_label=pos_label,
        ties=ties,
        empty=empty,
        average=average,
    )


@overload
def fbeta_at_k(
    y_true: Data,
    y_score: Data,
    *,
    beta: float = ...,
    average: _Macro = ...,
    **options: Unpack[_Options],
) -> float: ...
@overload
def fbeta_at_k(
    y_true: Data, y_score: Data, *, beta: float = ..., average: None, **options: Unpack[_Options]
) -> Floats: ...
@_ranking_metric("fbeta", prepare=_fbeta, inline="beta")
def fbeta_at_k(
    y_true: Data,
    y_score: Data,
    *,
    k: int | None = None,
    beta: float = 1.0,
    groups: Data = None,
    pos_label: Label = None,
    ties: TieRule = "average",
    empty: EmptyRule = "zero",
    average: _Macro | None = "macro",
) -> Score:
    """Return the F-beta score of precision and recall at ``k``.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_queries, n_items)
        Grades: above 0 is relevant. Each row of 2-D input is a query.
    y_score : array-like
        Scores in the shape of ``y_true``; the highest is ranked first. ``-inf`` marks a row
        that was judged but not retrieved.
    k : int, optional
        How many ranks count. By default, the whole list.
    beta : float
        From 0, which gives precision, to ``inf``, which gives recall.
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
    float or ndarray
        The score, or an array of scores where ``average=None`` asks for one.

    See Also
    --------
    precision_at_k, recall_at_k : Its two parts.

    Examples
    --------
    >>> from skeval.metrics import fbeta_at_k
    >>> fbeta_at_k([1, 0, 1, 0], [4, 3, 2, 1], k=2)
    0.5
    """
    return compute(
        _fbeta,
        y_true,
        y_score,
        k=k,
        beta=beta,
        groups=groups,
        pos_label=pos_label,
        ties=ties,
        empty=empty,
        average=average,
    )


@overload
def hit_at_k(
    y_true: Data, y_score: Data, *, average: _Macro = ..., **options: Unpack[_Options]
) -> float: ...
@overload
def hit_at_k(
    y_true: Data, y_score: Data, *, average: None, **options: Unpack[_Options]
) -> Floats: ...
@_ranking_metric("hit", prepare=_hit)
def hit_at_k(
    y_true: Data,
    y_score: Data,
    *,
    k: int | None = None,
    groups: Data = None,
    pos_label: Label = None,
    ties: TieRule = "average",
    empty: EmptyRule = "zero",
    average: _Macro | None = "macro",
) -> Score:
    """Return 1 if the top ``k`` hold any relevant row, and 0 if not.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_queries, n_items)
        Grades: above 0 is relevant. Each row of 2-D input is a query.
    y_score : array-like
        Scores in the shape of ``y_true``; the highest is ranked first. ``-inf`` marks a row
        that was judged but not retrieved.
    k : int, optional
        How many ranks count. By default, the whole list.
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
    float or ndarray
        The score, or an array of scores where ``average=None`` asks for one.

    See Also
    --------
    reciprocal_rank_at_k : Also rewards an early hit.

    Examples
    --------
    >>> from skeval.metrics import hit_at_k
    >>> hit_at_k([[0, 1, 0], [0, 0, 1]], [[3, 2, 1], [3, 2, 1]], k=2)
    0.5
    """
    return compute(
        _hit,
        y_true,
        y_score,
        k=k,
        groups=groups,
        pos_label=pos_label,
        ties=ties,
        empty=empty,
        average=average,
    )


@overload
def ndcg_at_k(
    y_true: Data,
    y_score: Data,
    *,
    gain: _Gain = ...,
    average: _Macro = ...,
    **options: Unpack[_Options],
) -> float: ...
@overload
def ndcg_at_k(
    y_true: Data, y_score: Data, *, gain: _Gain = ..., average: None, **options: Unpack[_Options]
) -> Floats: ...
@_ranking_metric("ndcg", prepare=_ndcg)
def ndcg_at_k(
    y_true: Data,
    y_score: Data,
    *,
    k: int | None = None,
    gain: _Gain = "linear",
    groups: Data = None,
    pos_label: Label = None,
    ties: TieRule = "average",
    empty: EmptyRule = "zero",
    average: _Macro | None = "macro",
) -> Score:
    """Return the discounted gain of the top ``k``, as a share of the best possible.

    Rank ``r`` is discounted by ``log2(r + 1)``. The best order uses every judged row.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_queries, n_items)
        Grades: above 0 is relevant. Each row of 2-D input is a query.
    y_score : array-like
        Scores in the shape of ``y_true``; the highest is ranked first. ``-inf`` marks a row
        that was judged but not retrieved.
    k : int, optional
        How many ranks count. By default, the whole list.
    gain : {"linear", "exponential"}, default="linear"
        A row's gain is its grade, or ``2 ** grade - 1``.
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
    float or ndarray
        The score, or an array of scores where ``average=None`` asks for one.

    See Also
    --------
    average_precision_at_k : For relevance without grades.

    References
    ----------
    * Järvelin and Kekäläinen (2002). Cumulated gain-based evaluation of IR techniques. ACM
      Transactions on Information Systems 20, 422-446.

    Examples
    --------
    >>> from skeval.metrics import ndcg_at_k
    >>> ndcg_at_k([1, 2, 0], [3, 2, 1], k=1)
    0.5
    """
    return compute(
        _ndcg,
        y_true,
        y_score,
        k=k,
        gain=gain,
        groups=groups,
        pos_label=pos_label,
        ties=ties,
        empty=empty,
        average=average,
    )


@overload
def average_precision_at_k(
    y_true: Data, y_score: Data, *, average: _Macro = ..., **options: Unpack[_Options]
) -> float: ...
@overload
def average_precision_at_k(
    y_true: Data, y_score: Data, *, average: None, **options: Unpack[_Options]
) -> Floats: ...
@_ranking_metric("average_precision", prepare=_average_precision)
def average_precision_at_k(
    y_true: Data,
    y_score: Data,
    *,
    k: int | None = None,
    groups: Data = None,
    pos_label: Label = None,
    ties: TieRule = "average",
    empty: EmptyRule = "zero",
    average: _Macro | None = "macro",
) -> Score:
    """Return the mean, over relevant rows, of the precision at the row's rank.

    A relevant row outside the top ``k`` counts as 0, as in trec_eval.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_queries, n_items)
        Grades: above 0 is relevant. Each row of 2-D input is a query.
    y_score : array-like
        Scores in the shape of ``y_true``; the highest is ranked first. ``-inf`` marks a row
        that was judged but not retrieved.
    k : int, optional
        How many ranks count. By default, the whole list.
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
    float or ndarray
        The score, or an array of scores where ``average=None`` asks for one.

    See Also
    --------
    ndcg_at_k : For graded relevance.

    Examples
    --------
    >>> from skeval.metrics import average_precision_at_k
    >>> average_precision_at_k([1, 0, 1], [2, 1, float("-inf")], k=3)
    0.5
    """
    return compute(
        _average_precision,
        y_true,
        y_score,
        k=k,
        groups=groups,
        pos_label=pos_label,
        ties=ties,
        empty=empty,
        average=average,
    )


@overload
def reciprocal_rank_at_k(
    y_true: Data, y_score: Data, *, average: _Macro = ..., **options: Unpack[_Options]
) -> float: ...
@overload
def reciprocal_rank_at_k(
    y_true: Data, y_score: Data, *, average: None, **options: Unpack[_Options]
) -> Floats: ...
@_ranking_metric("reciprocal_rank", prepare=_reciprocal_rank)
def reciprocal_rank_at_k(
    y_true: Data,
    y_score: Data,
    *,
    k: int | None = None,
    groups: Data = None,
    pos_label: Label = None,
    ties: TieRule = "average",
    empty: EmptyRule = "zero",
    average: _Macro | None = "macro",
) -> Score:
    """Return one over the rank of the first relevant row, or 0 if it is below ``k``.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_queries, n_items)
        Grades: above 0 is relevant. Each row of 2-D input is a query.
    y_score : array-like
        Scores in the shape of ``y_true``; the highest is ranked first. ``-inf`` marks a row
        that was judged but not retrieved.
    k : int, optional
        How many ranks count. By default, the whole list.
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
    float or ndarray
        The score, or an array of scores where ``average=None`` asks for one.

    See Also
    --------
    hit_at_k : Asks only whether there is a hit.

    Examples
    --------
    >>> from skeval.metrics import reciprocal_rank_at_k
    >>> reciprocal_rank_at_k([0, 1, 1], [3, 2, 1])
    0.5
    """
    return compute(
        _reciprocal_rank,
        y_true,
        y_score,
        k=k,
        groups=groups,
        pos_label=pos_label,
        ties=ties,
        empty=empty,
        average=average,
    )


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
