"""Rank many models, with the uncertainty of each rank."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any, Literal, get_args

import numpy as np

from skeval._cv.pooling import plan_for
from skeval._cv.setup import TrainingData
from skeval._evidence.diagnostics import means_over_runs, notes_on_verdict, untested_ties
from skeval._evidence.evidence import Evidence, gather
from skeval._evidence.methods import check_method, uncertainty_of
from skeval._evidence.models import (
    Models,
    by_name,
    descriptive_names,
    stored_eval_set,
    stored_models,
)
from skeval._evidence.plan import Average, Options, Plan, make_plan
from skeval._evidence.scores import ModelScore, Pair
from skeval._evidence.uncertainty import Uncertainty
from skeval._inference.distribution import TestResult, tolerance_between
from skeval._inference.significance import IntervalMethod
from skeval._notes import Notes, emit, quieted
from skeval._resampling.engine import check_size
from skeval._results.leaderboard import Leaderboard, Standing
from skeval._results.records import NO_ESTIMATE, lines_of
from skeval._scoring.bound_metric import check_has_direction
from skeval._scoring.scorer import Scoring, Several
from skeval._typing import Data, Estimator, Label, Seed


def leaderboard(
    estimators: Mapping[str, Estimator] | Sequence[Estimator],
    X: Data,
    y: Data,
    *,
    groups: Data = None,
    sample_weight: Data = None,
    by: Data = None,
    average: Average = "rows",
    scoring: Scoring | Several | None = None,
    pos_label: Label = None,
    cv: Any = None,
    params: Mapping[str, Any] | None = None,
    method: IntervalMethod = "adjusted",
    confidence_level: float = 0.95,
    n_resamples: int = 9999,
    stratify: bool = False,
    block_length: int | Literal["auto"] | None = None,
    n_jobs: int | None = None,
    random_state: Seed = 0,
    verbose: int = 0,
) -> Leaderboard:
    """Rank fitted models on held-out rows, and find those that are tied for best.

    Parameters
    ----------
    estimators : dict or list
        Fitted models, by name. Any of them may be :class:`Runs`.
    X : object
        The rows, in whatever form the models take: arrays, text, DataFrames, sparse matrices.
    y : array-like
        The true labels, grades or values.
    groups : array-like of shape (n_samples,), optional
        The independent unit of each row, such as its patient. Whole groups are resampled, and
        they are the queries of a ``mean_`` metric. Where there is an ``X``, it can name a column.
    sample_weight : array-like of shape (n_samples,), optional
        Weights for the metric. Rows are still drawn uniformly.
    by : array-like, DataFrame, str or list of str, optional
        Each row's slice, such as its region, to report on as well as on the whole. Each
        column of a table gives its own slices. Where ``X`` is a DataFrame, names of its
        columns work too.
    average : {"rows", "slices"}, default="rows"
        With one column as ``by``, "slices" makes the overall score the unweighted mean of the
        slices' scores, as on most benchmark suites.
    scoring : str, callable, list or dict, optional
        A scorer name, a scorer of skeval or scikit-learn, a function of ``(y_true, y_pred)`` or
        of ``(estimator, X, y)``, or several of these. The default is "f1_macro" for class labels
        and "neg_root_mean_squared_error" for continuous targets.
    pos_label : label, optional
        The positive class, for every metric that has one and whose scorer does not name its own.
    cv : int, splitter or list of splits, optional
        Cross-validate clones of the models, in the place of scoring them as they are fitted. An
        int is that many shuffled folds, repeated five times, stratified for a classifier and with
        any groups kept whole.
    params : dict, optional
        With ``cv``, passed on to ``fit`` or, with metadata routing on, to whatever requests them.
    method : {"adjusted", "percentile", "delta"}, default="adjusted"
        The default is a bootstrap that is adjusted for small samples, and "percentile" is the plain
        one. "delta" is for large samples, and resamples no rows.
    confidence_level : float, default=0.95
        The level of the intervals. Tests are at one minus this.
    n_resamples : int, default=9999
        How many resamples to draw, at most 10 million.
    stratify : bool, default=False
        Keep each class's count fixed. This is right only if the study's design fixed them.
    block_length : int or "auto", optional
        Rows in time order are found, and resampled in blocks. "auto" does so without that check,
        a number sets the least length of the blocks, and 1 declares the rows independent.
    n_jobs : int, optional
        The number of joblib workers; -1 is all cores. It never changes the result.
    random_state : int, RandomState, Generator or None, default=0
        The seed. One seed gives one result within a release, and None draws afresh.
    verbose : int, default=0
        1 shows progress on standard error.

    Returns
    -------
    Leaderboard
        A row for each model, the best first by the first metric.

    See Also
    --------
    leaderboard_predictions : The same, from stored predictions.
    PairedBootstrapComparator : A p-value for each pair.

    References
    ----------
    * Romano and Wolf (2005). Exact and approximate stepdown methods for multiple hypothesis
      testing. Journal of the American Statistical Association 100, 94-108.
    """
    options = Options(
        average=average,
        scoring=scoring,
        pos_label=pos_label,
        cv=cv,
        method=method,
        confidence_level=confidence_level,
        n_resamples=n_resamples,
        stratify=stratify,
        block_length=block_length,
        n_jobs=n_jobs,
        random_state=random_state,
        verbose=verbose,
    )
    named = by_name(estimators, "estimators", descriptive_names)
    _check_count(named)
    data = TrainingData.of(X, y, groups, sample_weight, params)
    return _rank(*plan_for(named, data, options), by)


def leaderboard_predictions(
    y_true: Data,
    predictions: Mapping[str, Data] | Sequence[Data],
    *,
    groups: Data = None,
    sample_weight: Data = None,
    by: Data = None,
    average: Average = "rows",
    scoring: Scoring | Several | None = None,
    pos_label: Label = None,
    method: IntervalMethod = "adjusted",
    confidence_level: float = 0.95,
    n_resamples: int = 9999,
    stratify: bool = False,
    block_length: int | Literal["auto"] | None = None,
    n_jobs: int | None = None,
    random_state: Seed = 0,
    verbose: int = 0,
) -> Leaderboard:
    """Rank models from their stored predictions, and find those that are tied for best.

    Parameters
    ----------
    y_true : array-like or None
        The true labels, grades or values. With None, each model gives a score for each item, or a
        row of scores that are averaged, and the metric is "mean" or "neg_mean".
    predictions : dict or list
        Each model's predictions or scores, by name, as :func:`compare_predictions` takes them.
        A DataFrame with a column for each model works too.
    groups : array-like of shape (n_samples,), optional
        The independent unit of each row, such as its patient. Whole groups are resampled, and
        they are the queries of a ``mean_`` metric. Where there is an ``X``, it can name a column.
    sample_weight : array-like of shape (n_samples,), optional
        Weights for the metric. Rows are still drawn uniformly.
    by : array-like, DataFrame, str or list of str, optional
        Each row's slice, such as its region, to report on as well as on the whole. Each
        column of a table gives its own slices. Where ``X`` is a DataFrame, names of its
        columns work too.
    average : {"rows", "slices"}, default="rows"
        With one column as ``by``, "slices" makes the overall score the unweighted mean of the
        slices' scores, as on most benchmark suites.
    scoring : str, callable, list or dict, optional
        A scorer name, a scorer of skeval or scikit-learn, a function of ``(y_true, y_pred)`` or
        of ``(estimator, X, y)``, or several of these. The default is "f1_macro" for class labels
        and "neg_root_mean_squared_error" for continuous targets.
    pos_label : label, optional
        The positive class, for every metric that has one and whose scorer does not name its own.
    method : {"adjusted", "percentile", "delta"}, default="adjusted"
        The default is a bootstrap that is adjusted for small samples, and "percentile" is the plain
        one. "delta" is for large samples, and resamples no rows.
    confidence_level : float, default=0.95
        The level of the intervals. Tests are at one minus this.
    n_resamples : int, default=9999
        How many resamples to draw, at most 10 million.
    stratify : bool, default=False
        Keep each class's count fixed. This is right only if the study's design fixed them.
    block_length : int or "auto", optional
        Rows in time order are found, and resampled in blocks. "auto" does so without that check,
        a number sets the least length of the blocks, and 1 declares the rows independent.
    n_jobs : int, optional
        The number of joblib workers; -1 is all cores. It never changes the result.
    random_state : int, RandomState, Generator or None, default=0
        The seed. One seed gives one result within a release, and None draws afresh.
    verbose : int, default=0
        1 shows progress on standard error.

    Returns
    -------
    Leaderboard
        A row for each model, the best first by the first metric.

    See Also
    --------
    leaderboard : The same, from fitted models.
    PairedBootstrapComparator : A p-value for each pair.

    References
    ----------
    * Romano and Wolf (2005). Exact and approximate stepdown methods for multiple hypothesis
      testing. Journal of the American Statistical Association 100, 94-108.

    Examples
    --------
    >>> import numpy as np
    >>> from skeval import leaderboard_predictions
    >>> passed = np.random.default_rng(0).random((3, 500)) < [[0.6], [0.8], [0.79]]
    >>> board = leaderboard_predictions(None, dict(zip("abc", passed)), random_state=0)
    >>> sorted(board.tied_for_best), board.get("a").rank_interval
    (['b', 'c'], (3, 3))
    """
    options = Options(
        average=average,
        scoring=scoring,
        pos_label=pos_label,
        method=method,
        confidence_level=confidence_level,
        n_resamples=n_resamples,
        stratify=stratify,
        block_length=block_length,
        n_jobs=n_jobs,
        random_state=random_state,
        verbose=verbose,
    )
    models = stored_models(predictions, has_truth=y_true is not None)
    _check_count(models)
    eval_set = stored_eval_set(y_true, models, sample_weight, groups)
    return _rank(make_plan(eval_set, options, models), models, by)


def _check_count(models: Mapping[str, Any]) -> None:
    if len(models) < 2:
        raise ValueError(
            f"A leaderboard needs at least two models; got {len(models)}. For one, use evaluate."
        )


def _rank(plan: Plan, models: Models, by: Data) -> Leaderboard:
    for metric, bound in plan.metrics.items():
        check_has_direction(metric, bound.ideal, "A leaderboard")
    check_method(plan, models, get_args(IntervalMethod))
    check_size(len(models), plan.options.n_resamples)
    whole, *slices = gather(plan, models, by)
    uncertainty = uncertainty_of([whole, *slices])
    board, notes = _board(whole, uncertainty)
    by_label = []
    for part in slices:
        of_slice, own_notes = _board(part, uncertainty)
        by_label.append((part.label, of_slice))
        notes += own_notes
    if plan.options.cv is None and any(len(runs) > 1 for runs in models.values()):
        notes += means_over_runs()
    emit(notes)
    return replace(board, _slices=tuple(by_label), **lines_of(notes))


def _board(evidence: Evidence, uncertainty: Uncertainty) -> tuple[Leaderboard, Notes]:
    plan = evidence.plan
    notes = list(plan.notes)
    columns = []
    for metric in plan.metrics:
        if metric in evidence.undefined:
            notes += evidence.undefined[metric]
            columns.append(_unranked(list(evidence.models), metric))
        else:
            columns.append(_standings(list(evidence.scores[metric].values()), uncertainty, notes))
    rows = sorted(zip(*columns, strict=True), key=lambda row: row[0].rank or 0)
    notes = evidence.placed(notes)
    standings = tuple(standing for row in rows for standing in row)
    estimates = {
        (each.name, each.metric): uncertainty.estimate(each) for each in evidence.all_scores
    }
    board = Leaderboard(
        _standings=standings,
        _estimates=tuple(
            estimates.get((each.name, each.metric), NO_ESTIMATE) for each in standings
        ),
        _losses=plan.losses,
        confidence_level=plan.options.confidence_level,
        method=plan.options.method,
        n_resamples=plan.options.n_resamples,
        n_samples=plan.design.n_rows,
        n_units=plan.design.units.count,
        settings=plan.settings(_is_first_order=uncertainty.is_first_order),
        **lines_of(notes),
    )
    return board, notes


def _unranked(names: Sequence[str], metric: str) -> list[Standing]:
    no_score = (NO_ESTIMATE.score, NO_ESTIMATE.confidence_interval, NO_ESTIMATE.standard_error)
    any_rank = (1, len(names))
    return [
        Standing(name, metric, *no_score, rank=None, rank_interval=any_rank, tied_for_best=True)
        for name in names
    ]


def _standings(
    scores: Sequence[ModelScore], uncertainty: Uncertainty, notes: Notes
) -> list[Standing]:
    rank_intervals = _rank_intervals(scores, uncertainty, notes)
    values = np.array([score.value for score in scores])
    standings = []
    for i, score in enumerate(scores):
        estimate = uncertainty.estimate(score)
        is_ahead = values - score.value > tolerance_between(score.value, values)
        best_rank, worst_rank = rank_intervals[i]
        standing = Standing(
            name=score.name,
            metric=score.metric,
            score=score.value,
            confidence_interval=estimate.confidence_interval,
            standard_error=estimate.standard_error,
            rank=1 + int(is_ahead.sum()),
            rank_interval=(best_rank, worst_rank),
            tied_for_best=best_rank == 1,
        )
        standings.append(standing)
    notes += _notes_on_ties(scores, standings, uncertainty)
    return standings


def _rank_intervals(
    scores: Sequence[ModelScore], uncertainty: Uncertainty, notes: Notes
) -> list[tuple[int, int]]:
    joint = uncertainty.joint(scores)
    notes += untested_ties(scores[0].metric, joint)
    if len(scores) > 2:
        return [joint.rank_interval(model) for model in range(len(scores))]
    # With one rival there is nothing to step down from, so the comparison's own test decides.
    leader, other = sorted(scores, key=attrgetter("value"), reverse=True)
    tested = _test_lead(Pair(leader, other), uncertainty)
    if not tested.hypothesis.rejects(tested.pvalue):
        return [(1, 2), (1, 2)]
    return [(1, 1) if score is leader else (2, 2) for score in scores]


def _test_lead(pair: Pair, uncertainty: Uncertainty) -> TestResult:
    return uncertainty.difference(
        pair, replace(uncertainty.options.hypothesis(), alternative="greater")
    )


def _notes_on_ties(
    scores: Sequence[ModelScore], standings: Sequence[Standing], uncertainty: Uncertainty
) -> Notes:
    """The tied set is as much at risk as the verdict on the best model that it leaves out."""
    notes = quieted([note for score in scores for note in uncertainty.notes_on_model(score)])
    ruled_out = [each for each, own in zip(scores, standings, strict=True) if not own.tied_for_best]
    if not ruled_out:
        return notes
    by_value = attrgetter("value")
    pair = Pair(max(scores, key=by_value), max(ruled_out, key=by_value))
    tested = _test_lead(pair, uncertainty)
    of_pair = uncertainty.notes_on_difference(pair, tested)
    return notes + notes_on_verdict(of_pair, tested, is_significant=True)
