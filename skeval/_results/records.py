"""What all results share: settings, immutability, reports, and the stored format."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import MISSING, dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from skeval._results import report
from skeval._version import __version__

# Raise this only for a change that older output needs a migration for, and add that migration
# to `reading`. A new field needs a default instead, which old pickles and dicts then get.
FORMAT_VERSION = 1
_AS_WRITTEN = "Pass the whole dict, as to_dict wrote it."

Record = TypeVar("Record")


class ConfidenceInterval(NamedTuple):
    """The two ends of an interval. An open end is infinite."""

    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How a result was computed.

    Attributes
    ----------
    scoring : tuple of str
        The repr of each scorer of the call.
    unit : str
        What was resampled: "rows", "groups", "blocks", "strata" (rows within each class),
        or "folds" for cross-validation.
    block_length : int or None
        The length of the blocks.
    effective_groups : float or None
        How many equal groups the groups or blocks count as, which widens the result.
    weighted : bool
        Whether the metric used ``sample_weight``.
    correction : str or None
        The correction behind ``pvalue_adjusted``.
    n_comparisons : int
        How many pairs that correction allowed for.
    baseline : str or None
        The model that the others were compared with.
    seed : int or None
        Passed as ``random_state`` to the same release, this repeats the result.
    skeval_version : str
        The release that computed the result.
    """

    scoring: tuple[str, ...]
    unit: str
    block_length: int | None = None
    effective_groups: float | None = None
    weighted: bool = False
    correction: str | None = None
    n_comparisons: int = 1
    baseline: str | None = None
    seed: int | None = None
    skeval_version: str = __version__


class Result:
    """A result prints as its report, and equals another that stores the same."""

    def _report(self, *, whole: bool) -> report.Report:
        """Describe the result. Unless ``whole``, long tables may be cut to suit a screen."""
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return report.as_text(self._report(whole=False))

    def _repr_html_(self) -> str:
        return report.as_html(self._report(whole=False))

    def to_markdown(self) -> str:
        """Return the report as GitHub-flavoured Markdown."""
        return report.as_markdown(self._report(whole=True))

    def to_latex(self) -> str:
        """Return the report as LaTeX that needs no packages."""
        return report.as_latex(self._report(whole=True))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Result) or type(other) is not type(self):
            return NotImplemented
        return self.to_dict() == other.to_dict()

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()


def to_json(value: Any) -> Any:
    """Convert to what strict JSON holds. Non-finite floats become "inf", "-inf" and "nan"."""
    if dataclasses.is_dataclass(value):
        return {each.name: to_json(getattr(value, each.name)) for each in dataclasses.fields(value)}
    if isinstance(value, np.ndarray) and np.isfinite(value).all():
        return value.tolist()
    if isinstance(value, tuple | list | np.ndarray):
        return [to_json(each) for each in value]
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    return value if value is None or isinstance(value, str | int) else str(value)


def stamped(kind: str, content: Mapping[str, Any]) -> dict[str, Any]:
    return {"kind": kind, "format_version": FORMAT_VERSION, **content}


@contextmanager
def reading(kind: str, stored: Any) -> Iterator[dict[str, Any]]:
    """Yield the content of ``to_dict`` output, with its settings and warnings read."""
    found = stored.get("kind") if isinstance(stored, Mapping) else type(stored).__name__
    if found != kind:
        raise ValueError(f"{kind}.from_dict needs the output of {kind}.to_dict; got {found!r}.")
    version = stored.get("format_version")
    if type(version) is not int or not 1 <= version <= FORMAT_VERSION:
        is_later = type(version) is int and version > FORMAT_VERSION
        raise ValueError(
            f"This dict has format_version={version!r}, and skeval {__version__} reads the whole "
            f"numbers from 1 to {FORMAT_VERSION}. "
            + ("Upgrade scikit-eval to open it." if is_later else _AS_WRITTEN)
        )
    try:
        content: dict[str, Any] = {**stored, "warnings": tuple(stored["warnings"])}
        if settings := content["settings"]:
            content["settings"] = build(
                Settings, {**settings, "scoring": tuple(settings["scoring"])}
            )
        yield content
    except KeyError as error:
        raise ValueError(f"This {kind} dict lacks the key {error}. {_AS_WRITTEN}") from None


def build(kind: type[Record], content: Mapping[str, Any]) -> Record:
    """Make a dataclass from stored fields, without those that a later release may have added."""
    fields: Any = dataclasses.fields(kind)  # type: ignore[arg-type]
    wanted = [each.name for each in fields if each.name in content or each.default is MISSING]
    return kind(**{name: content[name] for name in wanted})


def read_interval(stored: Any) -> Any:
    return None if stored is None else ConfidenceInterval(*map(float, stored))


def within(bounds: tuple[float, float], interval: Sequence[float]) -> ConfidenceInterval:
    """Cut one score's interval to the range of its metric."""
    return ConfidenceInterval(*np.clip(interval, *bounds).tolist())


def data_frame(rows: list[dict[str, Any]]) -> Any:
    try:
        import pandas
    except ImportError as error:
        raise ImportError("to_pandas needs pandas: pip install pandas. Or use to_dict.") from error
    return pandas.DataFrame(rows)
