"""The confusion matrix."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from skeval._inputs.arrays import InputArray
from skeval._inputs.classes import label_list, read_labels
from skeval._inputs.encoding import positions
from skeval._inputs.options import listed, one_of, optional
from skeval._inputs.predictions import Predictions
from skeval._kernels.labels import LabelPairs
from skeval._kernels.loops import divide
from skeval._notes import emit
from skeval._typing import Array, Data, Floats, Label

MAX_CLASSES = 20_000
_MAX_STRAYS = 3_000
_SUMMED_AXIS = {"true": 1, "pred": 0, "all": None}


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
