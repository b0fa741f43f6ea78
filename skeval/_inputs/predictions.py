"""One model's output beside the truth: mend what is plain, and refuse what is ambiguous."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.stats import mannwhitneyu

from skeval._inference.distribution import safe_unit
from skeval._inputs.arrays import Encoded, InputArray
from skeval._inputs.classes import (
    check_spelling,
    class_in,
    classes_named,
    default_pair,
    positive_class,
    read_labels,
)
from skeval._inputs.containers import first_row
from skeval._inputs.eval_set import EvalSet
from skeval._inputs.options import listed
from skeval._notes import Note, Notes
from skeval._typing import Bools, Data, Floats, Label, Response

_GLANCE = 200
# Fewer whole numbers than this may all differ, or rise, by chance.
_FEWEST_IDS = 20
# Storing a probability in few digits can take it this far outside [0, 1].
_HAIR = 1e-3
# The p-value below which scores are taken to rank the classes the wrong way round.
_CLEARLY_BELOW_CHANCE = 0.001
_NOT_RETRIEVED = (
    "Give a row that was not retrieved the score -inf; any finite filler would still take a rank."
)


@dataclass(frozen=True, eq=False)
class Predictions:
    """One model's output on some rows, with the truth. Lengths have been checked."""

    truth: InputArray
    output: InputArray
    given_weight: Floats | None = None
    queries: Encoded | None = None
    # The model's classes, which are also the columns of its scores.
    classes: tuple[Label, ...] | None = None
    # In a comparison, every model is averaged over the classes of the truth.
    comparing: bool = False
    notes: Notes = field(default_factory=list)
    # False where the truth is only a placeholder.
    has_truth: bool = True
    # The independent unit of each row, if that is not the row itself.
    groups: Encoded | None = None

    @classmethod
    def read(
        cls,
        response: Response,
        y_true: Data,
        output: InputArray,
        sample_weight: Data = None,
        groups: Data = None,
    ) -> "Predictions":
        eval_set = EvalSet.read(y_true, "y_true", sample_weight, groups, output=output)
        output = checked_output(response, eval_set.truth, output)
        if response == "probability":
            output = as_probabilities(output)
        return cls(eval_set.truth, output, eval_set.weight, eval_set.groups)

    @cached_property
    def weight(self) -> Floats | None:
        """The weights, brought near 1 where their products would overflow or vanish."""
        weight = self.given_weight
        return weight if weight is None or self.weight_unit == 1 else weight / self.weight_unit

    @cached_property
    def weight_unit(self) -> float:
        return 1.0 if self.given_weight is None else safe_unit(self.given_weight)

    def check_same_shape(self) -> None:
        if self.truth.shape != self.output.shape:
            raise ValueError(
                f"{self.truth.name} has shape {self.truth.shape} but {self.output.name} has shape "
                f"{self.output.shape}. This metric needs the same shape for both."
            )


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


def checked_output(response: Response, truth: InputArray, output: InputArray) -> InputArray:
    if response == "ranking":
        for part in output.stretches():
            part.complete(_NOT_RETRIEVED)
    if truth.is_matrix:
        output = _in_order_of(truth, output)
    elif response != "value" and truth.is_text:
        check_spelling(truth.name, truth.labels.classes)
        if response == "label" and not output.is_matrix and output.is_text:
            strays = set(output.labels.classes).difference(truth.labels.classes)
            check_spelling(output.name, [*truth.labels.classes, *sorted(strays)])
    is_alike = truth.is_matrix and truth.shape == output.shape
    if response == "ranking" and is_alike and _holds_ids(truth) and _holds_ids(output):
        raise ValueError(
            f"{truth.name} and {output.name} look like lists of item ids, and this metric needs "
            "grades and scores. Turn ids into those with skeval.align_rankings. If they are grades "
            "and scores, pass the scores as floats."
        )
    return output


def _in_order_of(truth: InputArray, output: InputArray) -> InputArray:
    """Match the columns of two tables by their names, where both have the same ones."""
    places = {name: place for place, name in enumerate(output.headers)}
    moved = [name for place, name in enumerate(truth.headers) if places.get(name, place) != place]
    if not moved or truth.headers == output.headers:
        return output
    if places.keys() != set(truth.headers) or len(places) != truth.shape[1]:
        raise ValueError(
            f"{truth.name} has the columns {listed(truth.headers)}, but {output.name} has "
            f"{listed(output.headers)}, with {moved[0]!r} in another place. Give both the same."
        )
    ordered = output.with_values(output.array[:, [places[name] for name in truth.headers]])
    ordered.headers = truth.headers
    return ordered


def _holds_ids(table: InputArray) -> bool:
    """Whether the rows hold integers of a wide range, none of them twice."""
    if table.is_sparse or table.array.dtype.kind not in "iu":
        return False
    rows = np.sort(table.array[:_GLANCE], axis=1)
    # Lists are often padded with 0 or -1.
    repeats = (rows[:, 1:] == rows[:, :-1]) & (rows[:, 1:] > 0)
    return bool(repeats.mean() < 0.1 and len(np.unique(rows)) > 2 * rows.shape[1])


def as_probabilities(output: InputArray) -> InputArray:
    """Refuse margins, and bring probabilities that rounding has taken outside [0, 1] back in."""
    values = output.numbers
    if values.min() >= 0 and values.max() <= 1:
        return output
    outside = (values < -_HAIR) | (values > 1 + _HAIR)
    if outside.any():
        raise ValueError(
            f"{output.name} is outside [0, 1] at position {first_row(outside)}. This metric needs "
            "probabilities, as predict_proba gives, not margins."
        )
    return output.with_values(output.array.clip(0, 1))


def check_sum_to_one(chances: InputArray) -> None:
    # Each probability may have been rounded to two decimals.
    is_off = abs(chances.numbers.sum(axis=1) - 1) > min(0.00501 * chances.shape[1], 0.25)
    if is_off.any():
        raise ValueError(
            f"The rows of {chances.name} must sum to 1, and row {first_row(is_off)} does not. Pass "
            "one model's probability for every class, or divide each row by its sum."
        )


def check_columns_fit_labels(
    labels: InputArray, scores: InputArray, columns: Sequence[Label]
) -> None:
    """Refuse scores whose columns are in another order than the labels beside them imply."""
    predicted, size = labels.labels, len(labels.labels.classes)
    if len(labels) != len(scores) or len(columns) * size > 10**7:
        return
    cells = scores.scores.argmax(axis=1) * size + predicted.codes
    table = np.bincount(cells, minlength=len(columns) * size).reshape(-1, size)
    used = np.flatnonzero(table.any(axis=1)).tolist()
    implied = [predicted.classes[code] for code in table[used].argmax(axis=1)]
    clashes = [(columns[i], own) for i, own in zip(used, implied, strict=True) if columns[i] != own]
    if clashes and len(set(implied)) >= max(len(implied), 2):
        raise ValueError(
            f"{labels.name} and the largest columns of {scores.name} disagree: where the column "
            f"read as {clashes[0][0]!r} is largest, the label is {clashes[0][1]!r}. Columns are "
            f"read as {listed(columns)}; name them after their classes, or pass labels=."
        )


def check_only_scores(scores: InputArray, are_samples: bool) -> None:
    """Refuse a table with a column of ids. Samples of one score must also be of one size."""
    if not scores.is_matrix or scores.is_sparse or len(scores) < _FEWEST_IDS:
        return
    table = scores.numbers[:_GLANCE]
    sizes = np.abs(table)
    largest = sizes.max(axis=0)
    is_far_larger = np.median(sizes, axis=0) > 10 * largest[largest > 0].min(initial=np.inf)
    is_whole = (table == table.round()).all(axis=0)
    is_distinct = (np.diff(np.sort(table, axis=0), axis=0) > 0).all(axis=0)
    is_rising = (np.diff(table, axis=0) > 0).all(axis=0)
    is_odd = is_whole & is_distinct & (is_rising | is_far_larger)
    if are_samples:
        is_odd |= is_far_larger
    if is_odd.any() and not is_odd.all():
        column = (scores.headers or range(table.shape[1]))[int(is_odd.argmax())]
        raise ValueError(
            f"The column {column!r} of {scores.name} is unlike the others, as ids are, but would "
            "be read as scores. Leave it out, or make it the index."
        )


def check_not_amounts(truth: InputArray, outputs: Sequence[InputArray]) -> None:
    """Refuse to take values for classes by default, if they seldom repeat and are seldom hit."""
    if truth.is_matrix or len(truth) < _FEWEST_IDS or 2 * len(truth.labels.classes) <= len(truth):
        return
    is_wrong = [truth.differs_from(each) for each in outputs if each.shape == truth.shape]
    if is_wrong and np.mean(is_wrong) > 0.8:
        raise ValueError(
            f"{truth.name} has {len(truth.labels.classes):,} different values in {len(truth):,} "
            f"rows, such as {listed(truth.labels.classes, 3)}, which may be amounts or classes. "
            "For amounts, pass numbers and scoring='neg_mean_absolute_error' or another metric of "
            "values. For classes, pass scoring='f1_macro'."
        )


def ranks_below_chance(name: str, metric: str, area: float) -> Notes:
    text = (
        f"{name!r} ranks worse than chance: its {metric} is {area:.3g}. If its scores are for the "
        "other class, pass the positive class's column of the probabilities, or check pos_label."
    )
    return [Note("below chance", text, repr(name))]


def of_the_other_class(name: str, is_positive: Bools, scores: Floats) -> Notes:
    """Note scores that clearly favour the negative rows, where no interval of an AUC shows it."""
    positives, negatives = scores[is_positive], scores[~is_positive]
    if not positives.size or not negatives.size:
        return []
    tested = mannwhitneyu(positives, negatives, alternative="less", method="asymptotic")
    if not tested.pvalue < _CLEARLY_BELOW_CHANCE:
        return []
    return ranks_below_chance(name, "roc_auc", tested.statistic / (positives.size * negatives.size))
