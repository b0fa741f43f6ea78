"""The decision whether to release a model."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self, TypeAlias

from skeval._results import records, rounding, wording
from skeval._results.records import Result, Settings
from skeval._results.report import Figure, Report, Table
from skeval._results.rounding import Style
from skeval._typing import Label

Outcome: TypeAlias = Literal["pass", "fail", "inconclusive"]
SliceRule: TypeAlias = Literal["require", "veto"]


class Decision(NamedTuple):
    """The decision on one comparison."""

    metric: str
    name_a: str
    name_b: str
    slice: Label
    difference: float
    low: float
    margin: float
    outcome: Outcome
    reason: str
    # A gate that an earlier release stored lacks these.
    score_a: float = math.nan
    score_b: float = math.nan
    # For an inconclusive comparison, about how many rows or groups would settle it.
    n_needed: int | None = None


_MOST_SHOWN = 20
_SUMMARIES = {
    "pass": "In every comparison, A is at least as good as B, to within the margin.",
    "fail": "On at least one line, A is shown to be worse than B by more than the margin.",
    "inconclusive": "No line fails, but at least one does not pass.",
}
_TEST_ONCE = (
    "A test set or slice of about the size needed would probably settle its line. Collect it and "
    "then test once: testing again as rows arrive lets bad models pass."
)
_NO_VETO = (
    "On the whole test set, A is at least as good as B, to within the margin. No slice is shown "
    "to be worse by more than the margin."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Gate(Result):
    """Whether A is worse than B by less than a margin on every row. Only a pass is true.

    It passes if every row's one-sided lower bound is above minus its margin. It fails if a
    one-sided test, corrected for its metric's rows, puts any below. With ``slices="veto"``, a
    slice need not pass, and can only fail the gate.

    Unless ``allow_warnings`` is set, a warning about the input keeps a row from passing. One about
    a small sample does not, since the bound allows for that.

    Attributes
    ----------
    outcome : {"pass", "fail", "inconclusive"}
        The decision. Print the gate for the rows that decided it.
    confidence_level : float
        The level of the one-sided bounds.
    warnings : tuple of str
        The warnings of its comparisons, whether or not they kept it from passing.
    settings : Settings
        Those of the first comparison.
    """

    outcome: Outcome
    # The fields of each Decision. They are plain tuples, so that a pickle names no private class.
    _rows: tuple[tuple[Any, ...], ...]
    confidence_level: float
    warnings: tuple[str, ...]
    settings: Settings
    # The metrics that are negated losses.
    _losses: tuple[str, ...] = ()
    _slices: SliceRule = "require"
    _methods: str = "An earlier release decided this gate, and did not record how."

    def __bool__(self) -> bool:
        return self.outcome == "pass"

    @property
    def _decisions(self) -> list[Decision]:
        return [Decision(*row) for row in self._rows]

    @property
    def _deciding(self) -> list[Decision]:
        return [row for row in self._decisions if row.outcome == self.outcome]

    @property
    def _worth_listing(self) -> list[Decision]:
        """Return the rows that decided it and, beside any slice, those of the whole test set."""
        deciding = self._deciding
        pairs = {(row.name_a, row.name_b) for row in deciding if row.slice is not None}
        others = [row for row in self._decisions if row.outcome != self.outcome]
        overall = [row for row in others if row.slice is None and (row.name_a, row.name_b) in pairs]
        return deciding + overall

    def methods_text(self) -> str:
        """Return a paragraph for a paper that says how this was computed."""
        return self._methods

    def to_pandas(self) -> Any:
        """Return a DataFrame with each comparison's scores, bound, margin, outcome and reason."""
        return records.data_frame([row._asdict() for row in self._decisions])

    def to_dict(self) -> dict[str, Any]:
        """Return every field, fit for strict JSON. :meth:`from_dict` reads it back."""
        content = records.fields_of(self)
        del content["_rows"]
        content["rows"] = [
            dict(zip(row._fields, records.to_json(row), strict=True)) for row in self._decisions
        ]
        return records.stamped("Gate", content)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Rebuild a gate from the ``to_dict`` output of this or any earlier release."""
        with records.reading("Gate", stored) as content:
            content["_rows"] = tuple(tuple(_read_row(row)) for row in content["rows"])
            content["_losses"] = tuple(content.get("_losses", ()))
            return records.build(cls, content)

    def _numbers(self) -> Iterator[tuple[Sequence[Any], Any]]:
        yield ("gate", "passed"), bool(self)
        for row in self._decisions:
            yield ("gate", row.metric, f"{row.name_a}_vs_{row.name_b}", row.slice, "low"), row.low

    def _report(self, style: Style) -> Report:
        reasons = Counter(row.reason for row in self._worth_listing)
        listed = sorted(self._worth_listing, key=lambda row: list(reasons).index(row.reason))
        shown = listed[:_MOST_SHOWN] if style.is_brief else listed
        notes = [_SUMMARIES[self.outcome]]
        if self._slices == "veto" and self.outcome == "pass":
            notes = [_NO_VETO]
        if len(listed) < len(self._rows):
            notes.append(self._not_listed(listed))
        is_blocked = any(row.low > -row.margin for row in self._deciding)
        if self.outcome == "inconclusive" and is_blocked:
            notes.append("To go by the bounds alone, pass allow_warnings=True.")
        if len(shown) < len(listed):
            notes.append(f"The first {len(shown)} are shown; to_pandas() has them all.")
        bound = f"{rounding.percent(self.confidence_level)} lower bound"
        header = ["metric", "A", "B", "slice", "score A", "score B", "A's lead", bound, "margin"]
        # Unlisted rows count too, so that a small slice alone does not set the number of decimals.
        digits = rounding.shared_decimals(
            (row.metric, style.decimals([row.low], row.difference)) for row in self._decisions
        )
        cells = [self._cells(row, digits[row.metric], style) for row in shown]
        # Once the gate has failed, more rows for another line would change nothing.
        if self.outcome == "inconclusive" and any(row.n_needed for row in shown):
            header.append("groups needed" if self.settings.unit == "groups" else "rows needed")
            notes.append(_TEST_ONCE)
            for row, own in zip(shown, cells, strict=True):
                own.append(Figure(f"{row.n_needed:,}" if row.n_needed else ""))
        for row, own in zip(shown, cells, strict=True):
            # A reason stands only on the first of the lines that share it.
            count = reasons.pop(row.reason, 0)
            own.append({0: "", 1: row.reason}.get(count, f"{row.reason} ({count:,} lines)"))
        table = Table([*header, "why"], cells)
        return Report(f"Gate: {self.outcome}", [table], notes, self.warnings)

    def _not_listed(self, listed: Sequence[Decision]) -> str:
        counts = Counter(row.outcome for row in self._decisions)
        counts -= Counter(row.outcome for row in listed)
        passed = "that did not block the release" if self._slices == "veto" else "that passed"
        words = {"inconclusive": "inconclusive", "pass": passed}
        parts = [f"{count:,} {words[outcome]}" for outcome, count in sorted(counts.items())]
        return f"Lines not listed: {' and '.join(parts)}. to_pandas() has them all."

    def _cells(self, row: Decision, of_scores: int, style: Style) -> list[str]:
        digits = max(of_scores, style.decimals([row.low], row.difference))
        margin = style.scale * row.margin
        is_loss = row.metric in self._losses
        return [
            style.metric(row.metric, is_loss),
            row.name_a,
            row.name_b,
            wording.place(row.slice, self.settings.average),
            style.score(row.score_a, None, of_scores, is_loss)[0],
            style.score(row.score_b, None, of_scores, is_loss)[0],
            rounding.number(style.scale * row.difference, digits, signed=True),
            rounding.number(style.scale * row.low, digits, null=-margin),
            Figure(f"{margin:g}"),
        ]


def _read_row(stored: Mapping[str, Any]) -> Decision:
    row = Decision(**{name: stored[name] for name in Decision._fields if name in stored})
    return row._replace(
        slice=records.read_label(row.slice),
        difference=float(row.difference),
        low=float(row.low),
        score_a=float(row.score_a),
        score_b=float(row.score_b),
    )
