"""The confusion matrix, and scores of all of it: accuracy, Matthews's, the odds ratio."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np

from skeval._inputs import options
from skeval._inputs.arrays import InputArray, positions
from skeval._inputs.classes import label_list, positive_class, read_labels
from skeval._inputs.options import listed, one_of, optional
from skeval._inputs.predictions import Predictions
from skeval._kernels.base import Kernel
from skeval._kernels.labels import ClassCounts, Counts, LabelPairs, counts_of_rows, read_indicators
from skeval._kernels.loops import divide
from skeval._kernels.ratios import RECALL, Averaged, two_classes
from skeval._kernels.sums import mean_or_total
from skeval._notes import Note, Notes, emit
from skeval._typing import Array, Data, Floats, Label
from skeval.metrics._definition import UNBOUNDED, compute, metric

MAX_CLASSES = 20_000
_MAX_STRAYS = 3_000
_SUMMED_AXIS = {"true": 1, "pred": 0, "all": None}


def _accuracy(predictions: Predictions, *, normalize: bool) -> Kernel:
    if predictions.truth.is_matrix:
        _, fn, fp = counts_of_rows(*read_indicators(predictions))
        right = (fn + fp == 0).astype(np.float64)
        return mean_or_total(right, predictions, normalize, is_share=True)
    if normalize:
        return ClassCounts.of(
            predictions, Averaged(RECALL, "micro", np.nan), watched=(), is_accuracy=True
        )
    unit = predictions.weight_unit
    return ClassCounts.of(predictions, lambda counts, _: unit * counts.tp.sum(axis=0), watched=())


def _balanced_accuracy(predictions: Predictions, *, adjusted: bool) -> Kernel:
    mean_recall = Averaged(RECALL, "macro", np.nan)

    def beyond_chance(counts: Counts, notes: Notes | None) -> Floats:
        chance = divide(1, (counts.true > 0).sum(axis=0))
        return divide(mean_recall(counts, notes) - chance, 1 - chance)

    return ClassCounts.of(predictions, beyond_chance if adjusted else mean_recall)


def _matthews(counts: Counts, notes: Notes | None) -> Floats:
    """Gorodkin's form for any number of classes."""
    true, predicted = counts.true, counts.predicted
    # Shares, not counts, so that no weight is too large or too small to square.
    true, predicted = divide(true, true.sum(axis=0)), divide(predicted, predicted.sum(axis=0))
    beyond_chance = divide(counts.tp.sum(axis=0), counts.total) - (true * predicted).sum(axis=0)
    spread = (true * (1 - true)).sum(axis=0) * (predicted * (1 - predicted)).sum(axis=0)
    return np.clip(divide(beyond_chance, np.sqrt(spread), 0.0), -1, 1)


def _odds_ratio(predictions: Predictions, *, pos_label: Label, correction: float) -> Kernel:
    seen = two_classes(predictions, "Reduce them to one class against the rest first.")
    if pos_label is not None:
        positive_class(seen, pos_label)
    if (weight := predictions.weight) is not None:
        correction *= weight[weight > 0].min()

    def rule(counts: Counts, notes: Notes | None) -> Floats:
        # With one class, the other one's hits are missing from the table, and are zero.
        right = counts.tp[0] + correction, counts.tp[1:].sum(axis=0) + correction
        wrong = counts.fn[0] + correction, counts.fp[0] + correction
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio: Floats = right[0] * right[1] / (wrong[0] * wrong[1])
        if notes is not None and np.isinf(ratio).any():
            notes.append(Note("undefined value", f"The odds ratio is infinite: {_EMPTY_CELL}."))
        return ratio

    return ClassCounts.of(predictions, rule, why_undefined=_EMPTY_CELL)


_EMPTY_CELL = "a cell of the 2x2 table is empty (pass correction=0.5 to keep it finite)"


_matthews_corrcoef = partial(ClassCounts.of, rule=_matthews)


@metric(
    "accuracy",
    "label",
    _accuracy,
    checks={"normalize": options.flag},
    bounds=lambda chosen: (0.0, 1.0) if chosen["normalize"] else UNBOUNDED,
    test="mcnemar",
)
def accuracy_score(
    y_true: Data, y_pred: Data, *, normalize: bool = True, sample_weight: Data = None
) -> float:
    """Return the share of rows predicted right. A multilabel row needs every label right.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_labels)
        The true classes, of any type, or a dense or sparse 0/1 matrix for multilabel input.
    y_pred : array-like
        The predictions, in the shape of ``y_true``.
    normalize : bool, default=True
        False returns the number, or the weight, of the rows that are right.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.

    Returns
    -------
    float
        The score.

    See Also
    --------
    balanced_accuracy_score : Counts every class alike.

    Examples
    --------
    >>> from skeval.metrics import accuracy_score
    >>> accuracy_score(["a", "b", "c", "c"], ["a", "b", "c", "a"])
    0.75
    """
    return float(
        compute(_accuracy, y_true, y_pred, normalize=normalize, sample_weight=sample_weight)
    )


@metric(
    "balanced_accuracy",
    "label",
    _balanced_accuracy,
    checks={"adjusted": options.flag},
    bounds=lambda chosen: (-1.0 if chosen["adjusted"] else 0.0, 1.0),
)
def balanced_accuracy_score(
    y_true: Data, y_pred: Data, *, adjusted: bool = False, sample_weight: Data = None
) -> float:
    """Return the mean recall of the classes in ``y_true``.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true classes, of any type.
    y_pred : array-like
        The predictions, in the shape of ``y_true``.
    adjusted : bool, default=False
        Rescale, so that chance scores 0.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.

    Returns
    -------
    float
        The score.

    See Also
    --------
    recall_score : The recall of one class, or of each.

    Examples
    --------
    >>> from skeval.metrics import balanced_accuracy_score
    >>> balanced_accuracy_score([0, 0, 0, 1], [0, 0, 0, 0])
    0.5
    """
    return float(
        compute(_balanced_accuracy, y_true, y_pred, adjusted=adjusted, sample_weight=sample_weight)
    )


@metric(
    "matthews_corrcoef",
    "label",
    _matthews_corrcoef,
    bounds=(-1.0, 1.0),
)
def matthews_corrcoef(y_true: Data, y_pred: Data, *, sample_weight: Data = None) -> float:
    """Return the correlation of true and predicted classes; 0 if either is constant.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true classes, of any type.
    y_pred : array-like
        The predictions, in the shape of ``y_true``.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.

    Returns
    -------
    float
        The score.

    See Also
    --------
    balanced_accuracy_score : Another score that a rare class cannot hide from.

    References
    ----------
    * Gorodkin (2004). Comparing two K-category assignments by a K-category correlation
      coefficient. Computational Biology and Chemistry 28, 367-374.

    Examples
    --------
    >>> from skeval.metrics import matthews_corrcoef
    >>> matthews_corrcoef([0, 0, 1, 1], [1, 1, 0, 0])
    -1.0
    """
    return float(compute(_matthews_corrcoef, y_true, y_pred, sample_weight=sample_weight))


@metric(
    "odds_ratio",
    "label",
    _odds_ratio,
    checks={"correction": options.amount},
    bounds=UNBOUNDED,
    scorer_defaults={"correction": 0.5},
)
def odds_ratio_score(
    y_true: Data,
    y_pred: Data,
    *,
    pos_label: Label = None,
    correction: float = 0.0,
    sample_weight: Data = None,
) -> float:
    """Return the diagnostic odds ratio, (TP * TN) / (FP * FN).

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true classes, of any type.
    y_pred : array-like
        The predictions, in the shape of ``y_true``.
    pos_label : label, optional
        The positive class. Either class gives the same ratio.
    correction : float, default=0.0
        Added to every cell of the table, in units of the smallest weight. The scorer
        ``"odds_ratio"`` adds 0.5.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.

    Returns
    -------
    float
        The score.

    See Also
    --------
    confusion_matrix : The table behind the ratio.

    Examples
    --------
    >>> from skeval.metrics import odds_ratio_score
    >>> odds_ratio_score([1, 1, 1, 0, 0, 0, 0], [1, 1, 0, 1, 0, 0, 0])
    6.0
    """
    return float(
        compute(
            _odds_ratio,
            y_true,
            y_pred,
            pos_label=pos_label,
            correction=correction,
            sample_weight=sample_weight,
        )
    )


def ids_as_labels(pairs: LabelPairs, name: str) -> str | None:
    """Say so if the table would be mostly of labels that are never true, and huge."""
    n_true = len(pairs.truth.classes)
    if (n_strays := len(pairs.classes) - n_true) <= max(n_true, _MAX_STRAYS):
        return None
    return (
        f"{name} holds {n_strays:,} labels that are not among the {n_true:,} true ones, so it may "
        "be a column of ids. Pass the predicted classes."
    )


def count_table(
    pairs: LabelPairs, classes: Sequence[Label], weight: Floats | None, fix: str
) -> Array:
    """Count rows by true class (down) and predicted class (across)."""
    size = len(classes)
    if size > MAX_CLASSES:
        raise ValueError(
            f"A confusion matrix of {size:,} classes would take {8 * size**2 / 1e9:,.0f} GB; the "
            f"limit is {MAX_CLASSES:,}. To go on, {fix}."
        )
    place = positions(pairs.classes, classes)
    true, predicted = place[pairs.truth.codes], place[pairs.predicted.codes]
    kept = (true >= 0) & (predicted >= 0)
    cells = (true * size + predicted)[kept]
    table = np.bincount(cells, None if weight is None else weight[kept], minlength=size * size)
    return table.reshape(size, size)


def confusion_matrix(
    y_true: Data,
    y_pred: Data,
    *,
    labels: Data = None,
    normalize: Literal["true", "pred", "all"] | None = None,
    rows: Literal["true", "predicted"] = "true",
    sample_weight: Data = None,
) -> Array:
    """Count the rows of each pair of true and predicted class.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true classes, of any type.
    y_pred : array-like
        The predictions, in the shape of ``y_true``.
    labels : array-like, optional
        The classes, in the order to show. By default, every true or predicted label, sorted.
    normalize : {"true", "pred", "all"}, optional
        Divide by the total of each true class, of each predicted class, or of all rows.
    rows : {"true", "predicted"}, default="true"
        What the rows stand for: the truth as in scikit-learn, or the predictions as in NLP
        textbooks.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.

    Returns
    -------
    ndarray of shape (n_classes, n_classes)
        Integer counts, or floats with fractional weights or ``normalize``.

    See Also
    --------
    skeval.evaluate : The matrix, with an interval for each class.

    Examples
    --------
    >>> from skeval.metrics import confusion_matrix
    >>> confusion_matrix(list("aaab"), list("abbb"), rows="predicted").tolist()
    [[1, 0], [2, 1]]
    """
    optional(label_list)("labels", labels)
    one_of(*_SUMMED_AXIS, None)("normalize", normalize)
    one_of("true", "predicted")("rows", rows)
    predictions = Predictions.read("label", y_true, InputArray(y_pred, "y_pred"), sample_weight)
    pairs = LabelPairs.read(predictions, labels)
    if labels is None and (too_many := ids_as_labels(pairs, "y_pred")):
        raise ValueError(f"{too_many} To count them all the same, name them in labels=.")
    classes = sorted(pairs.classes) if labels is None else read_labels(labels, pairs.classes)
    if set(classes).isdisjoint(pairs.truth.classes):
        raise ValueError(
            f"None of labels is in y_true, which holds {listed(pairs.truth.classes)}. Name at "
            "least one of those."
        )
    table = count_table(
        pairs, classes, predictions.given_weight, "choose some classes with labels="
    )
    if sample_weight is not None and np.asarray(sample_weight).dtype.kind in "biu":
        table = table.astype(np.int64)
    if normalize is not None:
        table = divide(table, table.sum(axis=_SUMMED_AXIS[normalize], keepdims=True), 0.0)
    emit(predictions.notes)
    return table if rows == "true" else table.T
