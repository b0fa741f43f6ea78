"""Notice inputs that can be read as asked, but were probably meant otherwise."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from skeval._inputs.arrays import InputArray
from skeval._inputs.classes import default_pair, spelling_notes
from skeval._inputs.options import listed
from skeval._notes import Note, Notes
from skeval._typing import Bools, Floats, Label, Response

_GLANCE = 200
# Fewer whole numbers than this may all differ by chance.
_FEWEST_IDS = 50
# The p-value below which scores are taken to rank the classes the wrong way round.
_CLEARLY_BELOW_CHANCE = 0.001
ANY_SCORES = ["predict_proba", "decision_function", "predict"]
_NOT_RETRIEVED = (
    "Give a row that was not retrieved the score -inf; any finite filler would still take a rank."
)


def suspicions(response: Response, truth: InputArray, output: InputArray) -> Notes:
    """Return what looks wrong about one model's output beside the truth."""
    if response == "ranking":
        for part in output.stretches():
            part.complete(_NOT_RETRIEVED)
    if truth.is_matrix:
        return _columns_reordered(truth, output) + _ids_as_grades(response, truth, output)
    if response == "value" or not truth.is_text:
        return []
    notes = spelling_notes(truth.name, truth.labels.classes)
    if response == "label" and not output.is_matrix and output.is_text and not notes:
        predicted = output.labels.classes
        if not set(predicted) <= set(truth.labels.classes):
            return spelling_notes(output.name, predicted)
    return notes


def _columns_reordered(truth: InputArray, output: InputArray) -> Notes:
    if truth.headers == output.headers or set(truth.headers) != set(output.headers):
        return []
    return [
        Note(
            "suspect input",
            f"{truth.name} has the columns {listed(truth.headers)}, but {output.name} has "
            f"{listed(output.headers)}. Columns pair by position, so put them in one order.",
        )
    ]


def _ids_as_grades(response: Response, truth: InputArray, output: InputArray) -> Notes:
    if response != "ranking" or truth.shape != output.shape:
        return []
    if not (_holds_ids(truth) and _holds_ids(output)):
        return []
    return [
        Note(
            "suspect input",
            f"{truth.name} and {output.name} look like lists of item ids, but are read as grades "
            "and scores. Turn ids into those with skeval.align_rankings.",
        )
    ]


def _holds_ids(table: InputArray) -> bool:
    """Whether the rows hold whole numbers of a wide range, none of them twice."""
    if table.is_sparse or table.array.dtype.kind not in "iuf":
        return False
    rows = table.array[:_GLANCE]
    if (rows[0] != rows[0].round()).any():
        return False
    rows = np.sort(rows, axis=1)
    # Lists are often padded with 0 or -1.
    repeats = (rows[:, 1:] == rows[:, :-1]) & (rows[:, 1:] > 0)
    return bool(repeats.mean() < 0.1 and len(np.unique(rows)) > 2 * rows.shape[1])


def ranks_below_chance(subject: str, finding: str) -> Notes:
    text = (
        f"{subject} ranks worse than chance: {finding}. The scores are probably those of the other "
        "class. Pass the positive class's column of the probabilities, or check pos_label."
    )
    return [Note("below chance", text, subject)]


def of_the_other_class(subject: str, is_positive: Bools, scores: Floats) -> Notes:
    """Note scores that clearly favour the negative rows, where no interval of an AUC shows it."""
    positives, negatives = scores[is_positive], scores[~is_positive]
    if not positives.size or not negatives.size:
        return []
    tested = stats.mannwhitneyu(positives, negatives, alternative="less", method="asymptotic")
    if not tested.pvalue < _CLEARLY_BELOW_CHANCE:
        return []
    area = tested.statistic / (positives.size * negatives.size)
    return ranks_below_chance(subject, f"its roc_auc is {area:.3g}")


def hard_labels(truth: InputArray, scores: InputArray) -> Notes:
    """Note stored scores that are only predicted labels."""
    glance = scores.array[:_GLANCE]
    if glance.dtype.kind not in "biuf" or len(np.unique(glance)) > 2 or scores.is_continuous:
        return []
    values = tuple(np.unique(scores.array).tolist())
    if len(values) != 2 or not (default_pair(values) or _are_classes(values, truth)):
        return []
    return labels_as_scores(scores.name, f"holds only {values[0]:g} and {values[1]:g}")


def _are_classes(values: tuple[Label, ...], truth: InputArray) -> bool:
    return not truth.is_matrix and not truth.is_continuous and values == truth.labels.classes


def labels_as_scores(subject: str, finding: str) -> Notes:
    note = Note(
        "hard labels",
        f"{subject} {finding}. A metric of scores is unfair to predicted labels: pass the scores, "
        f"or response_method={ANY_SCORES}, or use 'balanced_accuracy'.",
        subject=subject,
    )
    return [note]


def labels_against_scores(
    labels: InputArray, scores: InputArray, columns: Sequence[Label]
) -> Notes:
    """Note scores whose columns are in another order than the labels beside them imply."""
    predicted, size = labels.labels, len(labels.labels.classes)
    if len(labels) != len(scores) or len(columns) * size > 10**7:
        return []
    cells = scores.scores.argmax(axis=1) * size + predicted.codes
    table = np.bincount(cells, minlength=len(columns) * size).reshape(-1, size)
    used = np.flatnonzero(table.any(axis=1)).tolist()
    implied = [predicted.classes[code] for code in table[used].argmax(axis=1)]
    clashes = [(columns[i], own) for i, own in zip(used, implied, strict=True) if columns[i] != own]
    if not clashes or len(set(implied)) < max(len(implied), 2):
        return []
    return [
        Note(
            "suspect input",
            f"{labels.name} and the largest columns of {scores.name} disagree: where the column "
            f"read as {clashes[0][0]!r} is largest, the label is {clashes[0][1]!r}. Columns are "
            f"read as {listed(columns)}; name them after their classes, or pass labels=.",
        )
    ]


def unlike_columns(scores: InputArray) -> Notes:
    """Note a table of an item's samples in which some column is something else, such as an id."""
    if not scores.is_matrix or scores.is_sparse or scores.array.dtype.kind not in "biuf":
        return []
    table = scores.numbers[:_GLANCE]
    sizes = np.abs(table)
    largest = sizes.max(axis=0)
    is_out_of_scale = np.median(sizes, axis=0).max() > 10 * largest[largest > 0].min(initial=np.inf)
    is_whole = (table == table.round()).all(axis=0)
    is_id = is_whole & (np.diff(np.sort(table, axis=0), axis=0) > 0).all(axis=0)
    has_ids = len(table) >= _FEWEST_IDS and is_id.any() and not is_id.all()
    if not is_out_of_scale and not has_ids:
        return []
    text = (
        f"The columns of {scores.name}, {listed(scores.headers or range(table.shape[1]))}, are "
        "averaged as samples of one score, but they are not alike. Pass the column of scores alone."
    )
    return [Note("suspect input", text, scores.name)]


def nearly_all_distinct(truth: InputArray) -> Notes:
    """Note a truth that is about to be taken for classes by default, and looks like amounts."""
    if truth.is_matrix or len(truth) < 20 or 2 * len(truth.labels.classes) <= len(truth):
        return []
    return [
        Note(
            "suspect input",
            f"{truth.name} has {len(truth.labels.classes):,} different values in {len(truth):,} "
            f"rows, such as {listed(truth.labels.classes, 3)}, and they are scored as classes. If "
            "they are amounts, convert them to numbers, and pass scoring='neg_mean_absolute_error' "
            "or another metric of values.",
        )
    ]
