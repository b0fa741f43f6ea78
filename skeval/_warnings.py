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
_thread = threading.local()


def messages(notes: Iterable[Warning]) -> tuple[str, ...]:
    """Return the distinct texts of ``notes``, in order."""
    return tuple(dict.fromkeys(str(note) for note in notes))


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
