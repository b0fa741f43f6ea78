"""One model's metrics with intervals, and the table of its classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, get_args

import numpy as np
from sklearn.base import is_classifier

from skeval._compare.comparisons import gaps_between
from skeval._cv.pooling import plan_for
from skeval._cv.setup import TrainingData
from skeval._evidence.evidence import Evidence, gather
from skeval._evidence.methods import check_method, uncertainty_of
from skeval._evidence.models import (
    Models,
    descriptive_names,
    every_run,
    stored_eval_set,
    stored_runs,
)
from skeval._evidence.plan import Average, Options, Plan, make_plan
from skeval._evidence.scores import column_scores
from skeval._evidence.uncertainty import Uncertainty
from skeval._inference.significance import IntervalMethod
from skeval._inputs.arrays import positions
from skeval._inputs.options import flag
from skeval._kernels.base import Kernel
from skeval._kernels.labels import LabelPairs, column_totals
from skeval._kernels.means import MeanOfKernels
from skeval._notes import Note, Notes, emit
from skeval._resampling.design import SamplingDesign
from skeval._resampling.engine import check_size
from skeval._results.evaluation import PER_CLASS, Evaluation
from skeval._results.records import NO_ESTIMATE, lines_of
from skeval._scoring.responses import Responses, Stored
from skeval._scoring.scored_model import read_predictions
from skeval._scoring.scorer import Scoring, Several, get_scorer
from skeval._typing import Array, Data, Estimator, Label, Seed
from skeval.metrics._accuracy import count_table, ids_as_labels

_WITHOUT_CLASSES = "pass per_class=False"
_MOST_CELLS = 250_000_000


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


@dataclass(frozen=True, eq=False)
class ClassTable:
    true: tuple[Label, ...] = ()
    support: Sequence[float] = ()
    # In the order of PER_CLASS, each with a value for each true class.
    kernels: tuple[Kernel, ...] = ()
    labels: tuple[Label, ...] = ()
    matrix: Array | None = None
    notes: Notes = field(default_factory=list)

    @classmethod
    def read(cls, plan: Plan, responses: Responses) -> Self:
        truth = plan.eval_set.truth
        weight = plan.eval_set.weight
        notes: Notes = []
        metrics = [get_scorer(name)._bound for name in PER_CLASS]
        # The table is of the same labels as the first metric that reads any.
        first = next((b for b in plan.metrics.values() if b.response == "label"), metrics[0])
        reader = replace(metrics[0], threshold=first.threshold, methods=first.methods)
        predictions = read_predictions(reader, responses, plan.eval_set, notes, comparing=True)
        true = _true_classes(plan)
        kernels = tuple(
            each.metric.prepare(predictions, **each.options | {"average": None}) for each in metrics
        )
        if truth.is_matrix:
            support: Array = column_totals(truth.indicator, weight)
            if weight is None:
                support = support.astype(np.int64)
            return cls(true, support.tolist(), kernels, true, notes=notes)
        pairs = LabelPairs.read(replace(predictions, notes=[]))
        labels = tuple(sorted(pairs.classes))
        matrix = None
        if too_many := ids_as_labels(pairs, predictions.output.name):
            notes.append(Note("information", f"There is no confusion matrix. {too_many}"))
        else:
            matrix = count_table(pairs, labels, weight, _WITHOUT_CLASSES)
        support = np.bincount(truth.labels.codes, weight)
        return cls(true, support.tolist(), kernels, labels, matrix, notes)

    @classmethod
    def mean_of(cls, tables: Sequence[Self], n_rows: int) -> Self:
        """Return the mean of the tables of some repeats, or the only one."""
        first = tables[0]
        if len(tables) == 1:
            return first
        rows = [np.arange(n_rows)] * len(tables)
        kernels = tuple(
            MeanOfKernels(parts, rows, n_rows, **parts[0].traits)
            for parts in zip(*(table.kernels for table in tables), strict=True)
        )
        labels = tuple(sorted({label for table in tables for label in table.labels}))
        matrix = None
        if all(table.matrix is not None for table in tables):
            matrix = np.zeros((len(labels), len(labels)))
            for table in tables:
                places = positions(table.labels, labels)
                matrix[np.ix_(places, places)] += table.matrix
            matrix /= len(tables)
        return replace(first, kernels=kernels, labels=labels, matrix=matrix)

    def rows(self, design: SamplingDesign, uncertainty: Uncertainty) -> tuple[Any, ...]:
        """Return each class with its support and its estimates."""
        columns = []
        for kernel in self.kernels:
            of_all = kernel.adjustment()
            sizes: Any = of_all.sizes[0]
            scores = column_scores(kernel, design, [of_all.with_sizes([size]) for size in sizes])
            columns.append([uncertainty.estimate(score) for score in scores])
        return tuple(zip(self.true, self.support, zip(*columns, strict=True), strict=True))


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


def class_tables(parts: Sequence[Evidence]) -> list[ClassTable]:
    """Return a table for each part. It is empty for Runs, and unless the model predicts classes."""
    if not _has_tables(parts[0].plan, parts[0].models):
        return [ClassTable()] * len(parts)
    return [_table_of(part) if part.scores else ClassTable() for part in parts]


def _table_of(part: Evidence) -> ClassTable:
    tables = [ClassTable.read(part.plan, repeat) for repeat in every_run(part.models)]
    return ClassTable.mean_of(tables, part.plan.design.n_rows)


def check_table_size(plan: Plan, models: Models, by: Data) -> None:
    """Refuse, before any work, tables that together would not fit in memory."""
    truth = plan.eval_set.truth
    if truth.is_continuous or not truth.is_hashable or not _has_tables(plan, models):
        return
    slices = plan.read_slices(by)
    n_classes = [len(_true_classes(plan))] * (1 + len(slices))
    if not truth.is_matrix:
        n_classes[1:] = [len(np.unique(truth.ids.codes[each.rows])) for each in slices]
    if plan.method.is_bootstrap:
        n_values = len(every_run(models)) * len(PER_CLASS) * sum(n_classes)
        check_size(n_values, plan.options.n_resamples, f", or {_WITHOUT_CLASSES}")
    n_cells = sum(count**2 for count in n_classes[1:])
    if n_cells > _MOST_CELLS and not truth.is_matrix:
        raise ValueError(
            f"The slices' confusion matrices would have {n_cells:,} cells; the limit is "
            f"{_MOST_CELLS:,}. Use fewer slices, or {_WITHOUT_CLASSES}."
        )


def _true_classes(plan: Plan) -> tuple[Label, ...]:
    truth = plan.eval_set.truth
    return tuple(range(truth.shape[1])) if truth.is_matrix else truth.labels.classes


def _has_tables(plan: Plan, models: Models) -> bool:
    responses, *other_runs = every_run(models)
    if other_runs and plan.folds is None:
        return False
    read = {bound.response for bound in plan.metrics.values()}
    if "label" in read:
        return True
    if plan.eval_set.truth.is_continuous or not responses.offers("predict"):
        return False
    if isinstance(responses, Stored):
        is_labels = not responses.is_plain and not responses.columns["y_pred"].is_continuous
        return is_labels and "value" not in read
    # With cv=, a model has no classes until it is fitted.
    is_tagged = hasattr(responses.estimator, "__sklearn_tags__")
    has_classes = responses.class_array(plan.eval_set.truth) is not None
    return has_classes or (is_tagged and bool(is_classifier(responses.estimator)))
