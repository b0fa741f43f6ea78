"""What all results share: settings, estimates, immutability, reports and the stored format."""

import dataclasses
import math
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import MISSING, dataclass, field
from numbers import Integral
from typing import Any, NamedTuple, TypeVar

import numpy as np

from skeval._inputs import options
from skeval._notes import Notes, messages, remarks
from skeval._results import report, rounding
from skeval._version import __version__

# Raise this only for a change that older output needs a migration for, and add that migration
# to `reading`. A new field needs a default instead, which old pickles and dicts then get.
FORMAT_VERSION = 1
# MLflow takes keys of up to 250 characters, which leaves room for a number.
_LONGEST_KEY = 240
_SIGNS = {"<": "lt", "<=": "le", "≤": "le", ">": "gt", ">=": "ge", "≥": "ge"}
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
    average : str
        Whether the overall score is of all "rows" together, or the mean over "slices".
    correction : str or None
        The correction behind ``pvalue_adjusted``.
    instead_of : str or None
        The correction that was asked for, if it could have found nothing and was replaced.
    n_comparisons : int
        How many pairs that correction allowed for.
    baseline : str or None
        The model that the others were compared with.
    seed : int or None
        Passed as ``random_state`` to the same release, this repeats the result.
    n_folds, n_repeats : int or None
        With ``cv=``, how the rows were cross-validated.
    skeval_version : str
        The release that computed the result.
    """

    scoring: tuple[str, ...]
    unit: str
    block_length: int | None = None
    effective_groups: float | None = None
    weighted: bool = False
    average: str = "rows"
    correction: str | None = None
    instead_of: str | None = None
    n_comparisons: int = 1
    baseline: str | None = None
    seed: int | None = None
    n_folds: int | None = None
    n_repeats: int | None = None
    skeval_version: str = __version__
    # Whether the method is as it was published. Up to version 0.3, every bootstrap was adjusted.
    _is_plain: bool = field(default=False, repr=False)
    # The splitter, in words.
    _splitter: str | None = field(default=None, repr=False)
    _is_first_order: bool = field(default=False, repr=False)
    _numpy_version: str | None = field(default=None, repr=False)


class Result:
    """A result prints as its report, and equals another that stores the same."""

    def _report(self, style: rounding.Style) -> report.Report:
        raise NotImplementedError

    def _numbers(self) -> Iterable[tuple[Sequence[Any], Any]]:
        """Yield each number that is worth tracking, with the parts of its name."""
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return report.as_text(self._report(rounding.Style(is_brief=True)))

    def _repr_html_(self) -> str:
        return report.as_html(self._report(rounding.Style(is_brief=True)))

    def to_markdown(self, *, digits: int | None = None, percent: bool = False) -> str:
        """Return the report as GitHub-flavoured Markdown.

        ``digits`` fixes the number of decimals, and ``percent`` multiplies every score by 100.
        """
        return report.as_markdown(self._report(_style(digits, percent)))

    def to_latex(
        self,
        *,
        digits: int | None = None,
        percent: bool = False,
        booktabs: bool = False,
        tables_only: bool = False,
    ) -> str:
        """Return the report as LaTeX, which needs no package unless ``booktabs`` is set.

        ``digits`` fixes the number of decimals, and ``percent`` multiplies every score by 100.
        ``tables_only`` leaves out the title, the notes and the warnings, for a ``table``
        environment with a caption of your own.
        """
        return report.as_latex(self._report(_style(digits, percent)), booktabs, tables_only)

    def to_html(self) -> str:
        """Return the report as a web page that needs no other file."""
        return report.as_page(self._report(rounding.Style()))

    def to_metrics(self) -> dict[str, float]:
        """Return the finite numbers as a flat dict, with keys that MLflow accepts."""
        numbers = [
            ([slice_name(part) for part in parts if part is not None], value)
            for parts, value in self._numbers()
        ]
        keys = _keys({name for names, _ in numbers for name in names})
        flat: dict[str, float] = {}
        paths = ([keys[name] for name in names] for names, _ in numbers)
        folders = {"/".join(path[:end]) for path in paths for end in range(len(path))}
        for names, value in numbers:
            if value is None or not math.isfinite(value):
                continue
            path = "/".join(keys[name] for name in names)
            stem = path[-_LONGEST_KEY:].lstrip("/.")
            key = stem
            number = 1
            # MLflow's file store cannot have a key that is also the folder of another.
            while key in flat or key in folders:
                number += 1
                key = f"{stem}_{number}"
            flat[key] = float(value)
        return flat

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


def _style(digits: int | None, percent: bool) -> rounding.Style:
    check = options.number("a whole number from 0 to 9", lambda value: 0 <= value <= 9, Integral)
    options.optional(check)("digits", digits)
    options.flag("percent", percent)
    return rounding.Style(digits, percent)


def _keys(names: set[str]) -> dict[str, str]:
    """Spell each name as MLflow allows. Names that would then be equal get their own checksum."""
    keys = {name: _key(name) for name in names}
    counts = Counter(keys.values())
    for name, key in keys.items():
        if counts[key] > 1 and key != name:
            keys[name] = f"{key}_{zlib.crc32(name.encode()):08x}"
    return keys


def _key(name: str) -> str:
    text = name.replace("@", "_at_").replace("%", "pct")
    text = re.sub(r"([<>]=?|[≤≥])\s*(?=\W?\d)", lambda sign: f"{_SIGNS[sign[1]]}_", text)
    return re.sub(r"[^\w.-]+|^\.+", "_", text) or "_"


def lines_of(notes: Notes) -> dict[str, Any]:
    """Return the fields of a result that show its notes."""
    return {"warnings": messages(notes), "_remarks": remarks(notes)}


def slice_name(label: Any) -> str:
    return "{}={}".format(*label) if isinstance(label, tuple) else str(label)


def read_label(stored: Any) -> Any:
    return tuple(stored) if isinstance(stored, list) else stored


def read_slices(
    content: Mapping[str, Any], read: Callable[[Any], Record]
) -> tuple[tuple[Any, Record], ...]:
    return tuple((read_label(label), read(each)) for label, each in content.get("_slices", ()))


def fields_of(record: Any) -> dict[str, Any]:
    return {each.name: to_json(getattr(record, each.name)) for each in dataclasses.fields(record)}


def to_json(value: Any) -> Any:
    """Convert to what strict JSON holds. Non-finite floats become "inf", "-inf" and "nan"."""
    if isinstance(value, Result):
        return value.to_dict()
    if dataclasses.is_dataclass(value):
        return fields_of(value)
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
        content["_remarks"] = tuple(stored.get("_remarks", ()))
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


@dataclass(frozen=True)
class Estimate:
    """A score with its uncertainty.

    Attributes
    ----------
    score : float
        The value on the whole test set.
    confidence_interval : ConfidenceInterval
        Its two-sided interval, within the metric's range.
    standard_error : float
        The standard deviation over the resamples where it is defined, or the delta method's.
    n_undefined : int
        On how many resamples it is not.
    training_share : float or None
        For :class:`Runs`, the share of the variance that comes from training.
    threshold : float or None
        For an operating point such as "sensitivity@specificity=95%", the threshold that gives the
        score, where a row at or above it is positive. It is on the scale of ``predict_proba``, or
        of ``decision_function`` for a model without that. With ``cv``, it is the median over the
        folds.
    adjustments : tuple of str
        What sets the interval apart from the plain one, and by how much. It is empty if nothing
        does.
    """

    score: float
    confidence_interval: ConfidenceInterval
    standard_error: float
    n_undefined: int = 0
    training_share: float | None = None
    threshold: float | None = None
    adjustments: tuple[str, ...] = field(default=(), repr=False)
    # The interval before any adjustment. It is None in a result that was stored without it.
    _unadjusted: ConfidenceInterval | None = field(default=None, repr=False)


NO_ESTIMATE = Estimate(math.nan, ConfidenceInterval(math.nan, math.nan), math.nan)


def read_estimate(stored: Mapping[str, Any]) -> Estimate:
    threshold = stored.get("threshold")
    return Estimate(
        score=float(stored["score"]),
        confidence_interval=read_interval(stored["confidence_interval"]),
        standard_error=float(stored["standard_error"]),
        n_undefined=stored["n_undefined"],
        training_share=stored.get("training_share"),
        threshold=None if threshold is None else float(threshold),
        adjustments=tuple(stored.get("adjustments", ())),
        _unadjusted=read_interval(stored.get("_unadjusted")),
    )
