"""One model's metrics, with intervals."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from skeval._holdout import diagnostics
from skeval._holdout.evidence import gather
from skeval._holdout.models import default_names, fitted_models, stored_eval_set
from skeval._holdout.options import Options
from skeval._holdout.plan import Plan, make_plan
from skeval._inference.resampled import Resampled
from skeval._inference.score_intervals import score_interval
from skeval._inference.small_samples import Proportion
from skeval._inputs.eval_set import EvalSet
from skeval._inputs.options import flag
from skeval._kernels.base import Kernel
from skeval._kernels.labels import LabelPairs
from skeval._resampling.engine import check_size
from skeval._results.evaluation import PER_CLASS, Estimate, Evaluation
from skeval._results.records import ConfidenceInterval, within
from skeval._scoring.multi import Several
from skeval._scoring.reading import read_predictions
from skeval._scoring.responses import Responses
from skeval._scoring.scorer import Scoring, get_scorer
from skeval._scoring.stored import Stored
from skeval._typing import Array, Data, Estimator, Label, Seed
from skeval._warnings import Notes, emit, messages
from skeval.exceptions import SmallSampleWarning
from skeval.metrics._confusion_matrix import count_table

_WITHOUT_CLASSES = "pass per_class=False"


def evaluate(
    estimator: Estimator,
    X: Data,
    y: Data,
    *,
    name: str | None = None,
    groups: Data = None,
    sample_weight: Data = None,
    scoring: Scoring | Several | None = None,
    per_class: bool = True,
    confidence_level: float = 0.95,
    n_resamples: int = 9999,
    stratify: bool = False,
    block_length: int | Literal["auto"] | None = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
    verbose: int = 0,
) -> Evaluation:
    """Score a fitted model on held-out rows, with an interval for every number.

    Parameters
    ----------
    estimator : estimator
        A fitted model or pipeline. It is never refitted or changed.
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
    scoring : str, callable, list or dict, optional
        A scorer name, a scorer of skeval or scikit-learn, a function of ``(y_true, y_pred)`` or
        of ``(estimator, X, y)``, or several of these. The default is "f1_macro" for class labels
        and "neg_root_mean_squared_error" for continuous targets.
    per_class : bool, default=True
        For class labels, add the table of each class and the confusion matrix.
    confidence_level : float, default=0.95
        The level of the intervals. Tests are at one minus this.
    n_resamples : int, default=9999
        How many resamples to draw, at most 10 million.
    stratify : bool, default=False
        Keep each class's count fixed. This is right only if the study's design fixed them.
    block_length : int or "auto", optional
        For rows in time order, resample runs of this many consecutive rows. "auto" reads the
        length from how long the rows' errors stay alike.
    n_jobs : int, optional
        The number of joblib workers; -1 is all cores. It never changes the result.
    random_state : int, RandomState or Generator, optional
        The seed. One seed gives one result within a release.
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
        scoring=scoring,
        confidence_level=confidence_level,
        n_resamples=n_resamples,
        stratify=stratify,
        block_length=block_length,
        n_jobs=n_jobs,
        random_state=random_state,
        verbose=verbose,
    )
    name = default_names([estimator])[0] if name is None else str(name)
    responses = fitted_models({name: estimator}, X)[name]
    plan = make_plan(EvalSet.read(y, "y", sample_weight, groups, X), options, [responses])
    return _evaluate(plan, name, responses, per_class)


def evaluate_predictions(
    y_true: Data,
    pred: Data,
    *,
    name: str | None = None,
    groups: Data = None,
    sample_weight: Data = None,
    scoring: Scoring | Several | None = None,
    per_class: bool = True,
    confidence_level: float = 0.95,
    n_resamples: int = 9999,
    stratify: bool = False,
    block_length: int | Literal["auto"] | None = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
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
    scoring : str, callable, list or dict, optional
        A scorer name, a scorer of skeval or scikit-learn, a function of ``(y_true, y_pred)`` or
        of ``(estimator, X, y)``, or several of these. The default is "f1_macro" for class labels
        and "neg_root_mean_squared_error" for continuous targets.
    per_class : bool, default=True
        For class labels, add the table of each class and the confusion matrix.
    confidence_level : float, default=0.95
        The level of the intervals. Tests are at one minus this.
    n_resamples : int, default=9999
        How many resamples to draw, at most 10 million.
    stratify : bool, default=False
        Keep each class's count fixed. This is right only if the study's design fixed them.
    block_length : int or "auto", optional
        For rows in time order, resample runs of this many consecutive rows. "auto" reads the
        length from how long the rows' errors stay alike.
    n_jobs : int, optional
        The number of joblib workers; -1 is all cores. It never changes the result.
    random_state : int, RandomState or Generator, optional
        The seed. One seed gives one result within a release.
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
        scoring=scoring,
        confidence_level=confidence_level,
        n_resamples=n_resamples,
        stratify=stratify,
        block_length=block_length,
        n_jobs=n_jobs,
        random_state=random_state,
        verbose=verbose,
    )
    name, responses = "model" if name is None else str(name), Stored(pred, "pred")
    eval_set = stored_eval_set(y_true, {name: responses}, sample_weight, groups)
    return _evaluate(make_plan(eval_set, options, [responses]), name, responses, per_class)


@dataclass(frozen=True, eq=False)
class _Classes:
    """The part of an evaluation that is about each class."""

    true: tuple[Label, ...] = ()
    support: tuple[float, ...] = ()
    kernels: tuple[Kernel, ...] = ()
    labels: tuple[Label, ...] = ()
    matrix: Array | None = None


def _evaluate(plan: Plan, name: str, responses: Responses, per_class: bool) -> Evaluation:
    flag("per_class", per_class)
    options = plan.options
    check_size(len(plan.metrics), options.n_resamples)
    models = [plan.score(metric, {name: responses})[name] for metric in plan.metrics]
    notes = [note for each in models for note in each.notes]
    classes = _Classes()
    if per_class and _predicts_classes(plan, responses):
        classes = _read_classes(plan, responses, notes)
    evidence = gather(plan, [[each] for each in models], more_kernels=classes.kernels)
    plan, notes = evidence.plan, evidence.plan.notes + notes

    scores = [each.score for each in models]
    scores += [score for kernel in classes.kernels for score in kernel.score([]).tolist()]
    resampled = plan.resample([*(each.kernel for each in models), *classes.kernels], scores)
    estimates = []
    for metric, model, row in zip(plan.metrics, models, resampled, strict=False):
        estimates.append((metric, _estimate(row, evidence.interval(model, row))))
        notes += diagnostics.undefined(metric, row.values)
        notes += diagnostics.of_score(metric, name, model, evidence.influence[model])
        if evidence.varies_fixed_classes(model):
            notes += diagnostics.fixed_classes(metric, row)
    bases = [each for kernel in classes.kernels for each in _each_class(kernel.basis())]
    cells = [
        _estimate(row, within((0, 1), score_interval(row, options.confidence_level, basis)))
        for row, basis in zip(resampled[len(models) :], bases, strict=True)
    ]
    by_class = (tuple(cells[i :: len(classes.true)]) for i in range(len(classes.true)))
    emit(notes)
    return Evaluation(
        name=name,
        _metrics=tuple(estimates),
        _classes=tuple(zip(classes.true, classes.support, by_class, strict=True)),
        confusion_matrix=classes.matrix,
        labels=classes.labels,
        confidence_level=options.confidence_level,
        n_resamples=options.n_resamples,
        n_samples=plan.design.n_rows,
        n_units=plan.design.units.count,
        warnings=messages(notes),
        settings=plan.settings(),
    )


def _estimate(score: Resampled, interval: ConfidenceInterval) -> Estimate:
    return Estimate(float(score.observed), interval, score.standard_error, score.n_undefined)


def _each_class(basis: Any) -> list[Proportion]:
    return [basis._replace(size=size) for size in basis.size]


def _predicts_classes(plan: Plan, responses: Responses) -> bool:
    read = {bound.response for bound in plan.metrics.values()}
    if "label" in read:
        return True
    if plan.eval_set.truth.is_continuous or not responses.offers("predict"):
        return False
    if isinstance(responses, Stored):
        is_labels = not responses.is_plain and not responses.columns["y_pred"].is_continuous
        return is_labels and "value" not in read
    return responses.class_array(plan.eval_set.truth) is not None


def _read_classes(plan: Plan, responses: Responses, notes: Notes) -> _Classes:
    truth, weight = plan.eval_set.truth, plan.eval_set.weight
    metrics = [get_scorer(name)._bound for name in PER_CLASS]
    # The table is of the same labels as the first metric that reads any.
    if of_labels := [each for each in plan.metrics.values() if each.response == "label"]:
        metrics[0] = replace(
            metrics[0], threshold=of_labels[0].threshold, methods=of_labels[0].methods
        )
    predictions = read_predictions(metrics[0], responses, plan.eval_set, notes, comparing=True)
    true = tuple(range(truth.shape[1])) if truth.is_matrix else truth.labels.classes
    check_size(len(PER_CLASS) * len(true), plan.options.n_resamples, f", or {_WITHOUT_CLASSES}")
    kernels = tuple(
        each.metric.prepare(predictions, **each.options | {"average": None}) for each in metrics
    )
    if not any(isinstance(note, SmallSampleWarning) for note in notes):
        notes += diagnostics.too_small("each class", kernels[0])
    if truth.is_matrix:
        rows, codes = truth.indicator.nonzero()
        support = np.bincount(codes, None if weight is None else weight[rows], len(true))
        return _Classes(true, tuple(support.tolist()), kernels, true)
    pairs = LabelPairs.read(replace(predictions, notes=[]))
    labels = tuple(sorted(pairs.classes))
    matrix = count_table(pairs, labels, weight, _WITHOUT_CLASSES)
    support = np.bincount(truth.labels.codes, weight)
    return _Classes(true, tuple(support.tolist()), kernels, labels, matrix)
