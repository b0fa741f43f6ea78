"""Rules about classes: which is positive, which a name stands for, and whether inputs agree."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from inspect import Parameter
from typing import Any

from skeval._inputs.arrays import InputArray, kind_of, plain
from skeval._inputs.options import did_you_mean, listed
from skeval._typing import Label

_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b"))
_BLANKS = ("", "nan", "<na>", "#n/a")
_WORD = re.compile(r"(?<![^\W_])-\d+(?:\.\d+)?|\d+(?:\.\d+)?|[^\W\d_]+")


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
) -> None:
    """Refuse predictions that name the classes differently from the truth.

    ``known`` are labels that the caller or the model has vouched for.
    """
    true, other = truth.labels.classes, predicted.labels.classes
    strays = set(other).difference(true)
    if not strays or set(known) >= strays.union(true):
        return
    # A few rows can miss each other's classes by chance; many rows of each class cannot.
    repeated = min(len(true), len(other)) > 1 and len(truth) >= len(true) + len(other)
    if (
        kind_of(true[0]) != kind_of(other[0])
        or (repeated and len(strays) == len(other))
        or _respelt(true, other)
        or {true, other} == {(0, 1), (-1, 1)}
    ):
        raise ValueError(
            f"{truth.name} holds {listed(true)}, but {predicted.name} holds {listed(other)}. Use "
            "one encoding for both, with the same type and spelling. To count such predictions as "
            "wrong, pass y_true=None, and whether each is right."
        )


def check_spelling(name: str, labels: Sequence[Label], may_differ_in_case: bool = False) -> None:
    """Refuse distinct labels that look like one, or like a missing value."""
    if not labels or not isinstance(labels[0], str):
        return
    spellings: dict[str, str] = {}
    for label in labels:
        if _folded(label) in _BLANKS:
            raise ValueError(
                f"{name} holds {label!r}, which looks like a missing value. If it is one, fill "
                "those rows, or drop them from every input. If not, give it another name."
            )
        # Single letters that differ in case are an alphabet, not a slip.
        key = _trimmed(label) if may_differ_in_case or len(label) == 1 else _folded(label)
        if spellings.setdefault(key, label) != label:
            raise ValueError(
                f"{name} holds both {spellings[key]!r} and {label!r}. If they are one, spell it "
                "one way throughout. If not, give one of them another name."
            )


def _respelt(one: Sequence[Label], other: Sequence[Label]) -> bool:
    """Whether a label that only one side has is the other's, but for case or spaces."""
    only_one, only_other = set(one).difference(other), set(other).difference(one)
    return not set(map(_folded, only_one)).isdisjoint(map(_folded, only_other))


def _trimmed(label: str) -> str:
    """Return a label without the differences of spacing and encoding that eyes miss."""
    return " ".join(unicodedata.normalize("NFKC", label).translate(_INVISIBLE).split())


def _folded(label: Label) -> Label:
    return _trimmed(label).casefold() if isinstance(label, str) else label


def classes_named(headers: Sequence[Any], classes: Sequence[Label]) -> tuple[Label, ...] | None:
    """Return each column's class, if each of ``classes`` is named by exactly one column.

    A name may have more around it, as "p_spam" has. Columns left over are further classes.
    """
    if len(headers) < len(classes):
        return None
    exact = {str(label): label for label in classes}
    found = [exact.get(str(header)) for header in headers]
    if not set(classes) <= set(found):
        by_text = {text.casefold(): label for text, label in exact.items()}
        found = [class_in(header, by_text) for header in headers]
    named = [label for label in found if label is not None]
    if len(named) != len(classes) or set(named) != set(classes):
        return None
    columns = [
        _other_class(header, classes[0]) if label is None else label
        for header, label in zip(headers, found, strict=True)
    ]
    return tuple(columns) if None not in columns and len(set(columns)) == len(columns) else None


def class_in(header: Any, by_text: Mapping[str, Label]) -> Label:
    """Return the class whose text is the longest run of whole words in a header, or None."""
    text = str(header).casefold()
    words = list(_WORD.finditer(text))
    runs = [text[a.start() : b.end()] for a in words for b in words if a.start() <= b.start()]
    runs += [run.removesuffix(".0") for run in runs]
    return by_text.get(max((run for run in runs if run in by_text), key=len, default=text))


def _other_class(header: Any, like: Label) -> Label:
    if isinstance(like, str):
        return str(header)
    numbers = re.findall(r"-?\d+", str(header))
    return int(numbers[-1]) if numbers and isinstance(like, int) else None


def methods_named(parameters: Sequence[Parameter]) -> tuple[str, ...] | None:
    """A second parameter with a name such as ``y_score`` asks for scores, where there are any."""
    name = "".join(each.name for each in parameters[1:2])
    if re.search(r"(^|_)(decision|margin|logit)s?($|_)", name):
        return ("decision_function", "predict_proba", "predict")
    if re.search(r"(^|_)(score|prob|proba|probabilit(y|ie))s?($|_)", name):
        return ("predict_proba", "decision_function", "predict")
    return None
