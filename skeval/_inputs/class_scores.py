"""Match the columns of a model's scores to classes."""

from collections.abc import Sequence
from typing import Any

from skeval._inputs.arrays import InputArray
from skeval._inputs.classes import default_pair, positive_class, read_labels
from skeval._inputs.headers import class_in, classes_named
from skeval._inputs.options import listed
from skeval._inputs.predictions import Predictions
from skeval._typing import Bools, Floats, Label


def is_binary(predictions: Predictions) -> bool:
    """Whether the output is one score a row, or the two columns of a binary model."""
    return not predictions.truth.is_matrix and predictions.output.shape[1:] in ((), (2,))


def column_classes(predictions: Predictions, labels: Any = None) -> tuple[Label, ...]:
    """Return the class of each column of the output. They include every true class."""
    true = predictions.truth.labels.classes
    n_columns = predictions.output.shape[1]
    named = classes_named(predictions.output.headers, true)
    if named is not None and labels is not None:
        named = classes_named(predictions.output.headers, read_labels(labels, true)) or named
    if predictions.classes is not None:
        classes, source = predictions.classes, "the model's classes_"
    # Columns that are merely numbered say nothing against labels.
    elif labels is not None and named in (None, tuple(range(n_columns))):
        classes, source = read_labels(labels, true), "labels"
    else:
        pair = default_pair(true) if n_columns == 2 and len(true) == 1 else None
        classes, source = named or pair or true, ""
    if len(classes) != n_columns:
        raise ValueError(
            f"{predictions.output.name} has {n_columns} columns, but the classes in "
            f"{source or predictions.truth.name} are {listed(classes)}. It needs one column for "
            "each class, in sorted order or in the order of labels=."
        )
    unknown = sorted(set(true).difference(classes))
    if unknown:
        raise ValueError(
            f"{predictions.truth.name} holds {listed(unknown)}, which {source} ({listed(classes)}) "
            "do not, so there is no score for it. Use the same labels throughout, and train on "
            "every class."
        )
    return classes


def positive_scores(
    predictions: Predictions, pos_label: Label, labels: Any = None, *, symmetric: bool = False
) -> tuple[Bools, Floats]:
    """Return which rows are positive, and their scores for being so.

    A ``symmetric`` metric is the same for either of two classes, so scores that come with
    both columns need no ``pos_label``.
    """
    truth = predictions.truth.labels
    if not predictions.output.is_matrix:
        if len(truth.classes) > 2 and pos_label is None:
            raise ValueError(
                f"{predictions.truth.name} holds {listed(truth.classes)}, but "
                f"{predictions.output.name} has one score a row. Pass a column for each class, or "
                "pos_label= to score one class against the rest."
            )
        positive = positive_class(truth.classes, pos_label)
        _check_name(predictions.output, truth.classes, positive)
        return truth.equals(positive), predictions.output.scores
    classes = column_classes(predictions, labels)
    if symmetric and pos_label is None and len(classes) == 2:
        pos_label = max(classes)
    positive = positive_class(sorted(classes), pos_label)
    return truth.equals(positive), predictions.output.scores[:, classes.index(positive)]


def _check_name(scores: InputArray, classes: Sequence[Label], positive: Label) -> None:
    title = getattr(scores.given, "name", None)
    if not isinstance(title, str) or not isinstance(positive, str):
        return
    named = class_in(title, {label.casefold(): label for label in classes})
    if named not in (None, positive):
        raise ValueError(
            f"{scores.name} is named {title!r}, but would be read as the score for {positive!r}. "
            f"Pass that class's scores or pos_label={named!r}, or rename the column."
        )
