"""Collect warnings as values, and raise them once in the caller's process."""

import sys
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any, TypeAlias

Notes: TypeAlias = list[Warning]

_MOST_SHOWN = 6
_MOST_NAMED = 3
_thread = threading.local()


def one_of_a_kind(note: Warning, kind: str, subject: str, gravity: tuple[float, ...]) -> Warning:
    """Mark a note that many models or metrics may each have. The lowest ``gravity`` is gravest."""
    vars(note).update(kind=kind, subject=subject, gravity=gravity)
    return note


def messages(notes: Iterable[Warning]) -> tuple[str, ...]:
    """Return a line for each kind of note, the gravest first. Faults of the input lead."""
    kinds: dict[str, dict[str, str]] = {}
    for note in sorted(notes, key=lambda each: getattr(each, "gravity", ())):
        subjects = kinds.setdefault(getattr(note, "kind", str(note)), {})
        subjects.setdefault(getattr(note, "subject", ""), str(note))
    return tuple(map(_merged, kinds.values()))


def _merged(by_subject: dict[str, str]) -> str:
    gravest, *others = by_subject
    if not others:
        return by_subject[gravest]
    named = "; ".join(others[:_MOST_NAMED])
    if len(others) > _MOST_NAMED:
        named += f"; and {len(others) - _MOST_NAMED:,} more"
    return f"{by_subject[gravest]} Likewise for {named}."


def emit(notes: Notes) -> None:
    """Raise one warning for each category in ``notes``, pointing at the user's line."""
    for category in dict.fromkeys(type(note) for note in notes):
        texts = messages(note for note in notes if type(note) is category)
        if len(texts) > _MOST_SHOWN:
            texts = (*texts[:_MOST_SHOWN], f"({len(texts) - _MOST_SHOWN} more like these.)")
        warnings.warn("\n".join(texts), category, stacklevel=_depth())


def _depth() -> int:
    depth = 1
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_globals.get("__name__", "").startswith("skeval."):
        depth, frame = depth + 1, frame.f_back
    return depth


class _MatchesWhileMuted(type):
    def __subclasscheck__(cls, subclass: type) -> bool:
        return getattr(_thread, "muted", False)


class _Muted(Warning, metaclass=_MatchesWhileMuted):
    """A filter category that matches every warning of a muted thread, and no other."""


@contextmanager
def muted() -> Iterator[None]:
    """Ignore this thread's warnings; ``catch_warnings`` would hide every thread's."""
    entry = ("ignore", None, _Muted, None, 0)
    filters: Any = warnings.filters
    was_muted = getattr(_thread, "muted", False)
    filters.insert(0, entry)
    _thread.muted = True
    try:
        yield
    finally:
        _thread.muted = was_muted
        with suppress(ValueError):
            filters.remove(entry)
