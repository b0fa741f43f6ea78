"""Read what names say: those of a table's columns, and of a function's parameters."""

import re
from collections.abc import Mapping, Sequence
from inspect import Parameter
from typing import Any

from skeval._typing import Label

_WORD = re.compile(r"(?<![^\W_])-\d+(?:\.\d+)?|\d+(?:\.\d+)?|[^\W\d_]+")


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
