"""The result of comparing many models, or two models on many metrics."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn, Self, overload

from skeval._inputs.options import did_you_mean, listed
from skeval._notes import Notes, messages, remarks
from skeval._results import methods_text, records, wording
from skeval._results.comparison import NOT_A_CONDITION, Comparison
from skeval._results.gate import Gate, SliceRule
from skeval._results.gating import decide
from skeval._results.records import Result, Settings
from skeval._results.report import Report
from skeval._results.rounding import Style
from skeval._typing import Label

if TYPE_CHECKING:
    from skeval.plot import ComparisonDisplay


@dataclass(frozen=True, eq=False, repr=False)
class ComparisonTable(Result, Sequence[Comparison]):
    """A sequence of :class:`Comparison`, by metric and then by pair. Print it for a report.

    Any slices follow the rows of the whole test set. ``table["f1"]`` is that metric's only row.

    Attributes
    ----------
    comparisons : tuple of Comparison
        The rows of the table.
    """

    comparisons: tuple[Comparison, ...]
    _merged_warnings: tuple[str, ...] | None = field(default=None, kw_only=True)
    _merged_remarks: tuple[str, ...] | None = field(default=None, kw_only=True)
    # A table that an earlier release stored may know its models by further names.
    _aliases: tuple[tuple[str, str], ...] = field(default=(), kw_only=True)

    def __bool__(self) -> NoReturn:
        raise TypeError(NOT_A_CONDITION)

    def __len__(self) -> int:
        return len(self.comparisons)

    @overload
    def __getitem__(self, index: int | str) -> Comparison: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | str | slice) -> Comparison | Self:
        if isinstance(index, str):
            if len(found := [each for each in self if each.metric == index]) != 1:
                metrics = listed(dict.fromkeys(each.metric for each in self))
                raise KeyError(
                    f"{index!r} is the metric of {len(found)} rows, not of one. The table has "
                    f"{metrics}; pick a pair or a slice with get."
                )
            return found[0]
        if isinstance(index, slice):
            return type(self)(self.comparisons[index])
        return self.comparisons[index]

    @property
    def warnings(self) -> tuple[str, ...]:
        """The warnings of all the comparisons, with a line for each kind."""
        if self._merged_warnings is not None:
            return self._merged_warnings
        return tuple(dict.fromkeys(text for each in self for text in each.warnings))

    @property
    def _remarks(self) -> tuple[str, ...]:
        if self._merged_remarks is not None:
            return self._merged_remarks
        return tuple(dict.fromkeys(text for each in self for text in each._remarks))

    @property
    def settings(self) -> Settings:
        """How the table was computed."""
        return self[0].settings

    def get(
        self, name_a: str, name_b: str, metric: str | None = None, slice: Label = None
    ) -> Comparison:
        """Return the comparison of ``name_a`` with ``name_b``, mirrored if it is held reversed.

        ``metric`` is needed when the table has several. Without ``slice``, it is of all rows.
        """
        metrics = list(dict.fromkeys(each.metric for each in self))
        if metric is None and len(metrics) > 1:
            raise ValueError(f"The table has the metrics {listed(metrics)}. Pass one as metric=.")
        name_a, name_b = (dict(self._aliases).get(str(n), str(n)) for n in (name_a, name_b))
        place = records.slice_name(slice)
        rows = [each for each in self if each.slice == slice] or [
            each
            for each in self
            if each.slice is not None and records.slice_name(each.slice) == place
        ]
        if self.comparisons and not rows:
            slices = listed(dict.fromkeys(each.slice for each in self))
            raise KeyError(f"{slice!r} is not a slice of the table, which has {slices}.")
        for each in rows:
            if metric in (None, each.metric) and {each.name_a, each.name_b} == {name_a, name_b}:
                return each if each.name_a == name_a else each._mirrored()
        models = list(dict.fromkeys(name for each in self for name in (each.name_a, each.name_b)))
        for name, known in ((name_a, models), (name_b, models), (metric, metrics)):
            if name is not None and name not in known:
                hint = did_you_mean(name, known)
                raise KeyError(f"{name!r} is not in the table, which has {listed(known)}.{hint}")
        raise KeyError(f"{name_a!r} was not compared with {name_b!r}. Was there a baseline?")

    def gate(
        self,
        margin: float | Mapping[str, float] = 0.0,
        *,
        allow_warnings: bool = False,
        slices: SliceRule = "require",
    ) -> Gate:
        """Decide whether A is worse than B by less than ``margin`` on every row.

        ``margin`` is one number, or a dict by metric. With ``slices="veto"``, only the whole test
        set must pass, and a slice can only fail the gate. See :class:`Gate`.
        """
        return decide(self.comparisons, self.warnings, margin, allow_warnings, slices)

    def methods_text(self) -> str:
        """Return a paragraph for a paper that says how this was computed."""
        return methods_text.of_comparisons(self.comparisons) if self.comparisons else ""

    def _numbers(self) -> Iterator[tuple[Sequence[Any], Any]]:
        return (number for each in self for number in each._numbers())

    def plot(self, ax: Any = None) -> "ComparisonDisplay":
        """Draw a forest plot of the differences, with a panel for each metric."""
        from skeval.plot import ComparisonDisplay

        return ComparisonDisplay(self).plot(ax)

    def to_pandas(self) -> Any:
        """Return a DataFrame with a row for each comparison, with unrounded numbers."""
        return records.data_frame([each._row() for each in self])

    def to_dict(self) -> dict[str, Any]:
        """Return the whole table, fit for strict JSON. :meth:`from_dict` reads it back."""
        content = {
            "settings": records.to_json(self.settings) if self.comparisons else None,
            "warnings": list(self.warnings),
            "_remarks": list(self._remarks),
            "aliases": dict(self._aliases),
            "comparisons": [each.to_dict() for each in self],
        }
        return records.stamped("ComparisonTable", content)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Rebuild a table from the ``to_dict`` output of this or any earlier release."""
        with records.reading("ComparisonTable", stored) as content:
            return cls(
                tuple(map(Comparison.from_dict, content["comparisons"])),
                _merged_warnings=content["warnings"],
                _merged_remarks=content["_remarks"],
                _aliases=tuple(content.get("aliases", {}).items()),
            )

    def _report(self, style: Style) -> Report:
        if not self.comparisons:
            return Report("No comparisons", [], [], [])
        return wording.of_many(self.comparisons, self.warnings, self._remarks, style)


def table_with(comparisons: Iterable[Comparison], notes: Notes) -> ComparisonTable:
    """Return a table whose report has one line for each kind of note among its rows."""
    return ComparisonTable(
        tuple(comparisons), _merged_warnings=messages(notes), _merged_remarks=remarks(notes)
    )
