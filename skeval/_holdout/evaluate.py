"""One model's metrics, with intervals."""

from dataclasses import dataclass, replace

import numpy as np

from skeval._holdout.diagnostics import too_small, undefined
from skeval._holdout.models import default_names, fitted_models
from skeval._holdout.options import Options
from skeval._holdout.study import Study, within
from skeval._inference.resampled import standard_error
from skeval._inputs.eval_set import EvalSet
from skeval._inputs.options import flag
from skeval._kernels.base import Kernel
from skeval._kernels.labels import LabelPairs
from skeval._resampling.engine import check_size
from skeval._results.evaluation import PER_CLASS, Estimate, Evaluation
from skeval._scoring.multi import Several
from skeval._scoring.prepare import read_predictions
from skeval._scoring.responses import Responses, Stored
from skeval._scoring.scorer import Scoring, get_scorer, recipe_of
from skeval._typing import Array, Data, Estimator, Floats, Label, Seed
from skeval._warnings import Notes, emit, messages
from skeval.exceptions import SmallSampleWarning
from skeval.metrics._confusion_matrix import count_table

MIN_ERRORS = 10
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
    block_length: int | None = None,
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
    block_length : int, optional
        For rows in time order, resample runs of this many consecutive rows.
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

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.svm import SVC
    >>> from skeval import evaluate
    >>> X, y = load_digits(return_X_y=True)
    >>> result = evaluate(SVC().fit(X[:900], y[:900]), X[900:], y[900:], random_state=0)
    >>> round(result["f1_macro"].score, 2), result.per_class[3]["support"]
    (0.96, 91)
    """
    options = Options.among(locals())
    name = default_names([estimator])[0] if name is None else str(name)
    models = fitted_models({name: estimator}, X)
    return _evaluate(
        Study(EvalSet.read(y, "y", sample_weight, groups, X), models, options), per_class
    )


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
    block_length: int | None = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
    verbose: int = 0,
) -> Evaluation:
    """Score a model's stored predictions, with an interval for every number.

    Parameters
    ----------
    y_true : array-like
        The true labels, grades or values.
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
    block_length : int, optional
        For rows in time order, resample runs of this many consecutive rows.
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

    Examples
    --------
    >>> from skeval import evaluate_predictions
    >>> y, pred = [0, 1] * 100, [1, 0] * 20 + [0, 1] * 80
    >>> evaluate_predictions(y, pred, scoring="accuracy", random_state=0)["accuracy"].score
    0.8
    """
    options = Options.among(locals())
    eval_set = EvalSet.read(y_true, "y_true", sample_weight, groups)
    models = {"model" if name is None else str(name): Stored(pred, "pred")}
    return _evaluate(Study(eval_set, models, options), per_class)


@dataclass(frozen=True, eq=False)
class _Classes:
    """The part of an evaluation that is about each class."""

    true: tuple[Label, ...] = ()
    support: tuple[float, ...] = ()
    kernels: tuple[Kernel, ...] = ()
    labels: tuple[Label, ...] = ()
    matrix: Array | None = None


def _evaluate(study: Study, per_class: bool) -> Evaluation:
    flag("per_class", per_class)
    ((name, responses),) = study.models.items()
    options = study.options
    check_size(len(study.metrics), options.n_resamples)
    entries = study.entries()
    notes = study.notes + [note for entry in entries for note in entry.notes]
    classes = _Classes()
    if per_class and _predicts_classes(study, responses):
        classes = _read_classes(study, responses, notes)
    outputs = [e.prepared.outputs[0] for e in entries if e.bound.response == "label"]
    if outputs and (errors := study.eval_set.truth.differs_from(outputs[0]).sum()) < MIN_ERRORS:
        notes.append(
            SmallSampleWarning(
                f"{name!r} is wrong on {errors} of the rows (fewer than {MIN_ERRORS}), so "
                "its intervals may be too narrow."
            )
        )

    def estimate(score: float, resampled: Floats, bounds: tuple[float, float]) -> Estimate:
        interval = within(bounds, study.score_interval(resampled))
        return Estimate(score, interval, standard_error(resampled), int(np.isnan(resampled).sum()))

    values = study.bootstrap([*(entry.prepared.kernel for entry in entries), *classes.kernels])
    estimates = []
    for entry, row in zip(entries, values, strict=False):
        found = estimate(entry.prepared.score, entry.bound.sign * row, entry.bound.bounds)
        estimates.append((entry.metric, found))
        notes += undefined(entry.metric, row)[1]
    scores = [score for kernel in classes.kernels for score in kernel.score([]).tolist()]
    cells = [estimate(*pair, (0, 1)) for pair in zip(scores, values[len(entries) :], strict=True)]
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
        n_samples=study.design.n_rows,
        n_units=study.design.units.count,
        warnings=messages(notes),
        settings=study.settings(),
    )


def _predicts_classes(study: Study, responses: Responses) -> bool:
    read = {bound.response for bound in study.metrics.values()}
    if "label" in read:
        return True
    if study.eval_set.truth.is_continuous or not responses.offers("predict"):
        return False
    if isinstance(responses, Stored):
        is_labels = not responses.is_plain and not responses.columns["y_pred"].is_continuous
        return is_labels and "value" not in read
    return responses.class_array(study.eval_set.truth) is not None


def _read_classes(study: Study, responses: Responses, notes: Notes) -> _Classes:
    truth, weight = study.eval_set.truth, study.eval_set.weight
    metrics = [recipe_of(get_scorer(name)) for name in PER_CLASS]
    predictions = read_predictions(metrics[0], responses, study.eval_set, notes, comparing=True)
    true = tuple(range(truth.shape[1])) if truth.is_matrix else truth.labels.classes
    check_size(len(PER_CLASS) * len(true), study.options.n_resamples, f", or {_WITHOUT_CLASSES}")
    kernels = tuple(
        each.metric.prepare(predictions, **each.options | {"average": None})
        for each in metrics
        if each.metric
    )
    if not any(isinstance(note, SmallSampleWarning) for note in notes):
        notes += too_small("each class", kernels[0])
    if truth.is_matrix:
        rows, codes = truth.indicator.nonzero()
        support = np.bincount(codes, None if weight is None else weight[rows], len(true))
        return _Classes(true, tuple(support.tolist()), kernels, true)
    pairs = LabelPairs.read(replace(predictions, notes=[]))
    labels = tuple(sorted(pairs.classes))
    matrix = count_table(pairs, labels, weight, _WITHOUT_CLASSES)
    support = np.bincount(truth.labels.codes, weight)
    return _Classes(true, tuple(support.tolist()), kernels, labels, matrix)
