"""One model's metrics, with intervals."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, get_args

from skeval._compare.estimators import plan_for
from skeval._compare.gaps import gaps_between
from skeval._compare.per_class import ClassTable, check_table_size, class_tables
from skeval._cv.setup import TrainingData
from skeval._evidence.evidence import Evidence, gather
from skeval._evidence.methods import check_method, uncertainty_of
from skeval._evidence.models import (
    Models,
    descriptive_names,
    stored_eval_set,
    stored_runs,
)
from skeval._evidence.plan import Average, Options, Plan, make_plan
from skeval._evidence.uncertainty import Uncertainty
from skeval._inference.significance import IntervalMethod
from skeval._inputs.options import flag
from skeval._notes import Notes, emit
from skeval._results.estimate import NO_ESTIMATE
from skeval._results.evaluation import Evaluation
from skeval._results.records import lines_of
from skeval._scoring.multi import Several
from skeval._scoring.scorer import Scoring
from skeval._typing import Data, Estimator, Label, Seed


def evaluate(
    estimator: Estimator,
    X: Data,
    y: Data,
    *,
    name: str | None = None,
    groups: Data = None,
    sample_weight: Data = None,
    by: Data = None,
    average: Average = "rows",
    scoring: Scoring | Several | None = None,
    pos_label: Label = None,
    cv: Any = None,
    params: Mapping[str, Any] | None = None,
    per_class: bool = True,
    method: IntervalMethod = "adjusted",
    confidence_level: float = 0.95,
    n_resamples: int = 9999,
    stratify: bool = False,
    block_length: int | Literal["auto"] | None = None,
    n_jobs: int | None = None,
    random_state: Seed = 0,
    verbose: int = 0,
) -> Evaluation:
    """Score a fitted model on held-out rows, with an interval for every number.

    Parameters
    ----------
    estimator : estimator
        A fitted model or pipeline, or :class:`Runs` of several. It is never changed.
    X : object
        The rows, in whatever form the models take: arrays, text, DataFrames, sparse matrices.
    y : array-like
        The true labels, grades or values.
    name : str, optional
        What to call the model in the report.
    groups : array-like of shape (n_samples,), optional
        The independent unit of each row, such as its patient. Whole groups are resampled, and
        they are the queries of a ``mean_`` metric.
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
    per_class : bool, default=True
        For class labels, add the table of each class and the confusion matrix.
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
    Evaluation
        Each metric's score and interval, by name.

    See Also
    --------
    evaluate_predictions : The same, from stored predictions.
    compare : Test a difference, which two intervals cannot.

    References
    ----------
    * Efron and Tibshirani (1993). An Introduction to the Bootstrap. Chapman & Hall.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.svm import SVC
    >>> from skeval import evaluate
    >>> from sklearn.utils import shuffle
    >>> X, y = shuffle(*load_digits(return_X_y=True), random_state=0)
    >>> result = evaluate(SVC().fit(X[::2], y[::2]), X[1::2], y[1::2], random_state=0)
    >>> round(result["f1_macro"].score, 2), result.per_class[3]["support"]
    (0.99, 96)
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
    name = descriptive_names([estimator])[0] if name is None else str(name)
    data = TrainingData.of(X, y, groups, sample_weight, params)
    plan, models = plan_for({name: estimator}, data, options)
    return _evaluate(plan, models, by, per_class)


def evaluate_predictions(
    y_true: Data,
    pred: Data,
    *,
    name: str | None = None,
    groups: Data = None,
    sample_weight: Data = None,
    by: Data = None,
    average: Average = "rows",
    scoring: Scoring | Several | None = None,
    pos_label: Label = None,
    per_class: bool = True,
    method: IntervalMethod = "adjusted",
    confidence_level: float = 0.95,
    n_resamples: int = 9999,
    stratify: bool = False,
    block_length: int | Literal["auto"] | None = None,
    n_jobs: int | None = None,
    random_state: Seed = 0,
    verbose: int = 0,
) -> Evaluation:
    """Score a model's stored predictions, with an interval for every number.

    Parameters
    ----------
    y_true : array-like or None
        The true labels, grades or values. With None, each model gives a score for each item, or a
        row of scores that are averaged, and the metric is "mean" or "neg_mean".
    pred : array-like or dict
        A model's predictions, or its scores, whichever the metric reads. For metrics of both kinds,
        ``{"y_pred": ..., "y_score": ...}``.
    name : str, optional
        What to call the model in the report.
    groups : array-like of shape (n_samples,), optional
        The independent unit of each row, such as its patient. Whole groups are resampled, and
        they are the queries of a ``mean_`` metric.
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
    per_class : bool, default=True
        For class labels, add the table of each class and the confusion matrix.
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
    Evaluation
        Each metric's score and interval, by name.

    See Also
    --------
    evaluate : The same, from a fitted model.

    References
    ----------
    * Efron and Tibshirani (1993). An Introduction to the Bootstrap. Chapman & Hall.

    Examples
    --------
    >>> from skeval import evaluate_predictions
    >>> y, pred = [0, 1] * 100, [1, 0] * 20 + [0, 1] * 80
    >>> evaluate_predictions(y, pred, scoring="accuracy", random_state=0)["accuracy"].score
    0.8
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
    models = {"model" if name is None else str(name): stored_runs(pred, "pred")}
    eval_set = stored_eval_set(y_true, models, sample_weight, groups)
    return _evaluate(make_plan(eval_set, options, models), models, by, per_class)


def _evaluate(plan: Plan, models: Models, by: Data, per_class: bool) -> Evaluation:
    flag("per_class", per_class)
    check_method(plan, models, get_args(IntervalMethod))
    if per_class:
        check_table_size(plan, models, by)
    parts = gather(plan, models, by)
    whole, *slices = parts
    tables = class_tables(parts) if per_class else [ClassTable()] * len(parts)
    uncertainty = uncertainty_of(parts, [table.kernels for table in tables])
    result, notes = _evaluation(whole, tables[0], uncertainty)
    if slices:
        by_label = []
        for part, table in zip(slices, tables[1:], strict=True):
            of_slice, own_notes = _evaluation(part, table, uncertainty)
            by_label.append((part.label, of_slice))
            notes += own_notes
        gaps, gap_notes = gaps_between(slices, whole, uncertainty)
        notes += gap_notes
        result = replace(result, _slices=tuple(by_label), gaps=gaps, **lines_of(notes))
    emit(notes)
    return result


def _evaluation(
    evidence: Evidence, table: ClassTable, uncertainty: Uncertainty
) -> tuple[Evaluation, Notes]:
    plan = evidence.plan
    (name,) = evidence.models
    notes = list(plan.notes)
    estimates = dict.fromkeys(plan.metrics, NO_ESTIMATE)
    for score in evidence.all_scores:
        estimate = uncertainty.estimate(score)
        # Each of several runs has a threshold of its own.
        if estimate.training_share is None:
            estimate = replace(estimate, threshold=score.kernel.threshold())
        estimates[score.metric] = estimate
        notes += uncertainty.notes_on_score(score)
    for reasons in evidence.undefined.values():
        notes += reasons
    notes = evidence.placed(notes + table.notes)
    evaluation = Evaluation(
        name=name,
        _metrics=tuple(estimates.items()),
        _losses=plan.losses,
        _ideals=plan.ideals,
        _classes=table.rows(plan.design, uncertainty),
        confusion_matrix=table.matrix,
        labels=table.labels,
        confidence_level=plan.options.confidence_level,
        method=plan.options.method,
        n_resamples=plan.options.n_resamples if plan.method.is_bootstrap else None,
        n_samples=plan.design.n_rows,
        n_units=plan.design.units.count,
        settings=plan.settings(_is_first_order=uncertainty.is_first_order),
        **lines_of(notes),
    )
    return evaluation, notes
