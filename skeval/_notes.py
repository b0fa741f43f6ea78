"""Notes: what a result has to say about its input or its reliability.

A note is a value. It travels with the result that it is about, also out of a worker process, and
is raised as a warning once, at the end of the call.
"""

import sys
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from types import FrameType
from typing import Any, NamedTuple, TypeAlias

from sklearn.exceptions import FitFailedWarning

from skeval.exceptions import SkevalWarning, SmallSampleWarning, UndefinedMetricWarning


class Kind(NamedTuple):
    # Without a category, a note is only a line in the printed report.
    category: type[Warning] | None
    # Whether it keeps a gate from passing, since no bound allows for what it says.
    blocks_gate: bool = True
    # Whether it goes unsaid where the result is safe despite it.
    can_be_quiet: bool = False


_SMALL_SAMPLE = Kind(SmallSampleWarning, blocks_gate=False)
_ALLOWED_FOR = _SMALL_SAMPLE._replace(can_be_quiet=True)

# Every kind of note, in the order in which they are shown.
KINDS = {
    # The result is right for the input as given, which may not be what a release should rest on.
    "below chance": Kind(SkevalWarning),
    "shuffled folds": Kind(SkevalWarning),
    "small folds": Kind(SmallSampleWarning),
    "short series": Kind(SmallSampleWarning),
    "one repeat": Kind(SmallSampleWarning),
    "undefined slice": Kind(UndefinedMetricWarning),
    # These are facts about the call, which the result already allows for.
    "stray labels": Kind(SkevalWarning, blocks_gate=False),
    "information": Kind(SkevalWarning, blocks_gate=False),
    "undefined value": Kind(UndefinedMetricWarning, blocks_gate=False),
    "failed fits": Kind(FitFailedWarning, blocks_gate=False),
    # There is too little data.
    "few runs": _SMALL_SAMPLE,
    "few resamples": _SMALL_SAMPLE,
    "few groups": _SMALL_SAMPLE,
    "no variance": _SMALL_SAMPLE,
    "dominant rows": _ALLOWED_FOR,
    "identical": _SMALL_SAMPLE,
    "few disagreements": _SMALL_SAMPLE,
    "few disagreements in a slice": _ALLOWED_FOR,
    "few queries": _ALLOWED_FOR,
    "few outcomes": _ALLOWED_FOR,
    "true rows": _ALLOWED_FOR,
    "predicted rows": _ALLOWED_FOR,
    "rarest side": _ALLOWED_FOR,
    "beyond the cut": _ALLOWED_FOR,
    "kept queries": _SMALL_SAMPLE,
    "top of one list": _SMALL_SAMPLE,
    "certain": _ALLOWED_FOR,
    "repeats": _SMALL_SAMPLE,
    "fixed classes": _ALLOWED_FOR,
    "small classes": _ALLOWED_FOR,
    "better method": _ALLOWED_FOR,
    "undefined resamples": Kind(UndefinedMetricWarning, blocks_gate=False, can_be_quiet=True),
    # These are only lines of the report.
    "left-out folds": Kind(None, blocks_gate=False),
    "remark": Kind(None, blocks_gate=False),
}
_ORDER = {kind: place for place, kind in enumerate(KINDS)}
_MOST_SHOWN = 6
_MOST_NAMED = 3
_thread = threading.local()


@dataclass(frozen=True)
class Note:
    # A key of KINDS.
    kind: str
    text: str
    # The model, metric or input that it is about. Notes of one kind share a line if they have one.
    subject: str = ""
    # The note with the smallest size speaks for the others on its line.
    size: float = 0
    slice_name: str | None = None

    @property
    def category(self) -> type[Warning] | None:
        return KINDS[self.kind].category

    @property
    def is_about_sample_size(self) -> bool:
        return self.category is SmallSampleWarning and not KINDS[self.kind].blocks_gate


Notes: TypeAlias = list[Note]


class UndefinedError(ValueError):
    """A metric or a test has no value on some rows. For a slice, ``reason`` becomes a note."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason or message


def in_slice(notes: Notes, slice_name: str) -> Notes:
    # A slice may well lack a class, and the whole test set reports the labels that truly stray.
    kept = [note for note in notes if note.kind != "stray labels"]
    # A model has the same runs in every slice, so they are mentioned only once.
    placed = [replace(note, slice_name=slice_name) for note in kept if note.kind != "few runs"]
    return placed + [note for note in kept if note.kind == "few runs"]


def quieted(notes: Notes) -> Notes:
    return [note for note in notes if not KINDS[note.kind].can_be_quiet]


def blocks_gate(notes: Notes) -> bool:
    return any(KINDS[note.kind].blocks_gate for note in notes)


def messages(notes: Iterable[Note]) -> tuple[str, ...]:
    """Return the lines of the notes that are warnings, the most serious first."""
    return _lines(note for note in notes if note.category is not None)


def remarks(notes: Iterable[Note]) -> tuple[str, ...]:
    """Return the lines of the notes that only the printed report shows."""
    return _lines(note for note in notes if note.category is None)


def _lines(notes: Iterable[Note]) -> tuple[str, ...]:
    lines: dict[tuple[str, str], dict[str, str]] = {}
    for note in sorted(notes, key=lambda note: (_ORDER[note.kind], note.size)):
        line = lines.setdefault((note.kind, "" if note.subject else note.text), {})
        if note.slice_name is None:
            line.setdefault(note.subject, note.text)
            continue
        place = f"slice {note.slice_name!r}"
        subject = f"{note.subject} in {place}" if note.subject else place
        line.setdefault(subject, f"In {place}: {note.text}")
    return tuple(map(_joined, lines.values()))


def _joined(text_by_subject: dict[str, str]) -> str:
    first, *others = text_by_subject
    # A note about the whole test set may have no subject to name.
    others = [subject or "all rows" for subject in others]
    if not others:
        return text_by_subject[first]
    named = "; ".join(others[:_MOST_NAMED])
    if len(others) > _MOST_NAMED:
        named += f"; and {len(others) - _MOST_NAMED:,} more"
    return f"{text_by_subject[first]} This also holds for {named}."


def emit(notes: Notes) -> None:
    """Raise one warning for each category in ``notes``, pointing at the user's line."""
    in_order = sorted(notes, key=lambda note: _ORDER[note.kind])
    for category in dict.fromkeys(note.category for note in in_order):
        if category is None:
            continue
        texts = messages(note for note in notes if note.category is category)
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
