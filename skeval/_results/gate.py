"""The decision whether to release a model."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from skeval._inference.corrections import adjust
from skeval._inference.hypothesis import Hypothesis
from skeval._inference.significance import METHODS, wald
from skeval._inputs import options
from skeval._inputs.options import listed
from skeval._results import records, rounding, wording
from skeval._results.records import Result, Settings
from skeval._results.report import Figure, Report, Table
from skeval._results.rounding import Style
from skeval._typing import Label

if TYPE_CHECKING:
    from skeval._results.comparison import Comparison

Outcome: TypeAlias = Literal["pass", "fail", "inconclusive"]


class _Row(NamedTuple):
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


_MOST_SHOWN = 20
_SUMMARIES = {
    "pass": "In every comparison, A is worse than B by less than the margin, if at all.",
    "fail": "A is shown to be worse than B by more than the margin, after Holm's correction.",
    "inconclusive": "These show neither a pass nor a fail. More data could settle them.",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Gate(Result):
    """Whether A is worse than B by less than a margin on every row. Only a pass is true.

    It passes if every row's one-sided lower bound is above minus its margin. It fails if a
    one-sided test, corrected for the number of rows, puts any below. A row cannot pass if it is
    undefined or has a warning about its sample, unless ``allow_warnings`` is set; the bound of a
    proportion against a margin allows for a small sample by itself.

    Attributes
    ----------
    outcome : {"pass", "fail", "inconclusive"}
        The decision. Print the gate for the rows that decided it.
    confidence_level : float
        The level of the one-sided bounds.
    warnings : tuple of str
        The warnings of the rows that could not pass because of them.
    settings : Settings
        Those of the first comparison.
    """

    outcome: Outcome
    # The fields of each _Row. They are plain tuples, so that a pickle names no private class.
    _rows: tuple[tuple[Any, ...], ...]
    confidence_level: float
    warnings: tuple[str, ...]
    settings: Settings

    def __bool__(self) -> bool:
        return self.outcome == "pass"

    @property
    def _decisions(self) -> list[_Row]:
        return [_Row(*row) for row in self._rows]

    def to_pandas(self) -> Any:
        """Return a DataFrame with each comparison's bound, margin, outcome and reason."""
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
            return records.build(cls, content)

    def _numbers(self) -> Iterator[tuple[Sequence[Any], Any]]:
        yield ("gate", "passed"), bool(self)
        for row in self._decisions:
            yield ("gate", row.metric, f"{row.name_a}_vs_{row.name_b}", row.slice, "low"), row.low

    def _report(self, style: Style) -> Report:
        deciding = [row for row in self._decisions if row.outcome == self.outcome]
        shown = deciding[:_MOST_SHOWN] if style.is_brief else deciding
        notes = [_SUMMARIES[self.outcome]]
        if n_others := len(self._rows) - len(deciding):
            notes.append(f"Not listed: {n_others:,} of {len(self._rows):,} comparisons.")
        if self.warnings and self.outcome == "inconclusive":
            notes.append("To accept the warnings below, pass allow_warnings=True.")
        if len(shown) < len(deciding):
            notes.append(f"The first {len(shown)} are shown; to_pandas() has them all.")
        bound = f"{rounding.percent(self.confidence_level)} lower bound"
        header = ["metric", "A", "B", "slice", "A's lead", bound, "margin", "why"]
        table = Table(header, [_cells(row, style) for row in shown])
        return Report(f"Gate: {self.outcome}", [table], notes, self.warnings)


def _read_row(stored: Mapping[str, Any]) -> _Row:
    row = _Row(*(stored[name] for name in _Row._fields))
    return row._replace(
        slice=records.read_label(row.slice), difference=float(row.difference), low=float(row.low)
    )


def _cells(row: _Row, style: Style) -> list[str]:
    digits = style.decimals([row.low], row.difference)
    margin = style.scale * row.margin
    return [
        row.metric,
        row.name_a,
        row.name_b,
        wording.place(row.slice),
        rounding.number(style.scale * row.difference, digits, signed=True),
        rounding.number(style.scale * row.low, digits, null=-margin),
        Figure(f"{margin:g}"),
        row.reason,
    ]


def decide(
    comparisons: Sequence["Comparison"], margin: float | Mapping[str, float], allow_warnings: bool
) -> Gate:
    options.flag("allow_warnings", allow_warnings)
    if not comparisons:
        raise ValueError("The table has no comparisons, so there is nothing to decide.")
    margins = _margins(margin, list(dict.fromkeys(each.metric for each in comparisons)))
    pvalues_of_worse = [_pvalue_of_worse(each, margins[each.metric]) for each in comparisons]
    rows = []
    warnings: list[str] = []
    for each, pvalue in zip(comparisons, adjust(np.array(pvalues_of_worse), "holm"), strict=True):
        row = _decide_one(each, margins[each.metric], pvalue)
        if row.outcome == "pass" and not allow_warnings and _is_blocked(each, row.margin):
            row = row._replace(outcome="inconclusive", reason="it has a warning")
            warnings += each.warnings
        rows.append(row)
    return Gate(
        outcome=_overall({row.outcome for row in rows}),
        _rows=tuple(map(tuple, rows)),
        confidence_level=comparisons[0].confidence_level,
        warnings=tuple(dict.fromkeys(warnings)),
        settings=comparisons[0].settings,
    )


def _decide_one(comparison: "Comparison", margin: float, pvalue_of_worse: float) -> _Row:
    hypothesis = comparison._hypothesis()
    not_worse = comparison._test("gate", "greater", -margin)
    assert not_worse.interval is not None
    outcome: Outcome
    if math.isnan(comparison.difference):
        outcome, reason = "inconclusive", "undefined"
    elif hypothesis.rejects(pvalue_of_worse):
        outcome, reason = "fail", "worse by more than the margin"
    elif hypothesis.rejects(not_worse.pvalue):
        outcome, reason = "pass", "the bound clears the margin"
    else:
        outcome, reason = "inconclusive", "the bound does not clear the margin"
    return _Row(
        metric=comparison.metric,
        name_a=comparison.name_a,
        name_b=comparison.name_b,
        slice=comparison.slice,
        difference=comparison.difference,
        low=not_worse.interval[0],
        margin=margin,
        outcome=outcome,
        reason=reason,
    )


def _overall(outcomes: set[Outcome]) -> Outcome:
    if "fail" in outcomes:
        return "fail"
    if "inconclusive" in outcomes:
        return "inconclusive"
    return "pass"


def _margins(margin: Any, metrics: Sequence[str]) -> dict[str, float]:
    margins = dict(margin) if isinstance(margin, Mapping) else dict.fromkeys(metrics, margin)
    if set(margins) != set(metrics):
        raise ValueError(
            f"margin has {listed(margins)}, but the metrics are {listed(metrics)}. Give each its "
            "own margin, or pass one number for all."
        )
    for value in margins.values():
        options.amount("margin, the loss that is acceptable,", value)
    return {metric: float(value) for metric, value in margins.items()}


def _pvalue_of_worse(comparison: "Comparison", margin: float) -> float:
    tested = comparison._test("gate", "less", -margin)
    difference = tested.difference
    if difference.resamples is None or not difference.standard_error:
        return tested.pvalue
    method = METHODS[comparison.method]
    minimum = method.smallest_pvalue("less", len(difference.resamples), difference.n_groups)
    if tested.pvalue > minimum * 1.001:
        return tested.pvalue
    # The p-value is at the bootstrap's minimum, which Holm's correction could push above alpha.
    # Use the normal approximation instead.
    degrees = None if difference.n_groups is None else difference.n_groups - 1
    normal = replace(difference, degrees_of_freedom=degrees)
    return min(tested.pvalue, wald(normal, Hypothesis("less", null=-margin)).pvalue)


def _is_blocked(comparison: "Comparison", margin: float) -> bool:
    """Whether a comparison's notes stand in the way of a pass."""
    if comparison._doubt is None:
        return bool(comparison.warnings)
    if comparison._doubt == "small sample":
        # The bound of a proportion against a margin allows for a small sample by itself, but not
        # for few runs.
        return not (margin > 0 and comparison._row_share > 0 and comparison.training_share is None)
    return comparison._doubt == "unsound"
