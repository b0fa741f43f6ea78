"""Rules about classes: which one is positive, and whether two inputs speak of the same ones."""

import unicodedata
from collections.abc import Sequence
from typing import Any

from skeval._inputs.arrays import InputArray
from skeval._inputs.encoding import kind_of, plain
from skeval._inputs.options import did_you_mean, listed
from skeval._notes import Note, Notes
from skeval._typing import Label

_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b"))
_BLANKS = ("", "nan", "<na>", "#n/a")


def label_list(name: str, value: Any) -> None:
    """Check a ``labels`` option."""
    column = InputArray(value, name)
    if len(column.labels.classes) != len(column):
        raise ValueError(f"{name} must name each class once; got {listed(column.array.tolist())}.")


def read_labels(labels: Any, seen: Sequence[Label]) -> tuple[Label, ...]:
    """Return a ``labels`` option in its own order, if it is of the same type as ``seen``."""
    encoded = InputArray(labels, "labels").labels
    if kind_of(encoded.classes[0]) != kind_of(seen[0]) or _respelt(encoded.classes, seen):
        raise ValueError(
            f"labels holds {listed(encoded.classes)}, but the classes here are {listed(seen)}. "
            "Spell labels as the data does."
        )
    return tuple(encoded.classes[code] for code in encoded.codes)


def default_pair(classes: Sequence[Label]) -> tuple[int, int] | None:
    """Return the (negative, positive) convention that the classes follow, if any."""
    return next((pair for pair in ((0, 1), (-1, 1)) if set(classes) <= set(pair)), None)


def positive_class(classes: Sequence[Label], pos_label: Label) -> Label:
    """Return the positive class. It may be absent from data that has only one class."""
    if pos_label is None:
        if default_pair(classes):
            return 1
        raise ValueError(
            f"The labels are {listed(classes)}, so the positive class must be named. Pass "
            "pos_label=<label>. For scikit-learn's own tools, pass "
            "scoring=make_scorer(<metric>, pos_label=<label>)."
        )
    pos_label = plain(pos_label)
    may_be_absent = (
        len(classes) == 1
        and kind_of(pos_label) == kind_of(classes[0])
        and _folded(pos_label) != _folded(classes[0])
    )
    if pos_label not in classes and not may_be_absent:
        raise ValueError(
            f"pos_label={pos_label!r} is not among the labels, which are {listed(classes)}. "
            "Pass one of those." + did_you_mean(pos_label, classes)
        )
    return pos_label


def check_same_encoding(
    truth: InputArray, predicted: InputArray, known: Sequence[Label] = ()
) -> Notes:
    """Refuse predictions that name the classes differently from the truth.

    ``known`` are labels that the caller or the model has vouched for.
    """
    true, other = truth.labels.classes, predicted.labels.classes
    strays = set(other).difference(true)
    if not strays or set(known) >= strays.union(true):
        return []
    problem = f"{truth.name} holds {listed(true)}, but {predicted.name} holds {listed(other)}"
    respelt = _respelt(true, other)
    # A few rows can miss each other's classes by chance; many rows of each class cannot.
    repeated = min(len(true), len(other)) > 1 and len(truth) >= len(true) + len(other)
    disjoint = len(strays) == len(other)
    if kind_of(true[0]) != kind_of(other[0]) or (disjoint and (respelt or repeated)):
        raise ValueError(
            f"{problem}: they have no label in common. Use one encoding for both, with the same "
            "type and spelling."
        )
    if respelt or {true, other} == {(0, 1), (-1, 1)}:
        return [
            Note("suspect input", f"{problem}. If these mean the same classes, use one encoding.")
        ]
    return []


def spelling_notes(name: str, labels: Sequence[Label]) -> Notes:
    """Note distinct labels that look like one, or like a missing value."""
    if not isinstance(labels[0], str):
        return []
    spellings: dict[str, list[str]] = {}
    for label in labels:
        spellings.setdefault(_folded(label), []).append(label)
    # Single letters that differ in case are an alphabet, not a slip.
    doubles = [each for each in spellings.values() if len(each) > 1 and max(map(len, each)) > 1]
    notes: Notes = []
    if doubles:
        notes.append(
            Note(
                "suspect input",
                f"In {name}, {listed(doubles[0])} count as different values. If they are one, "
                "spell it one way throughout.",
            )
        )
    if blanks := [label for blank in _BLANKS for label in spellings.get(blank, ())]:
        notes.append(
            Note(
                "suspect input",
                f"In {name}, {listed(blanks)} counts as a value of its own. If it marks missing "
                "values, fill those rows, or drop them from every input.",
            )
        )
    return notes


def _respelt(one: Sequence[Label], other: Sequence[Label]) -> bool:
    """Whether a label that only one side has is the other's, but for case or spaces."""
    only_one, only_other = set(one).difference(other), set(other).difference(one)
    return not set(map(_folded, only_one)).isdisjoint(map(_folded, only_other))


def _folded(label: Label) -> Label:
    """Return a label without the differences of case, spacing and encoding that eyes miss."""
    if not isinstance(label, str):
        return label
    text = unicodedata.normalize("NFKC", label).translate(_INVISIBLE)
    return " ".join(text.split()).casefold()
