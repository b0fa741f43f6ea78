"""The decision whether to release a model."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

import numpy as np

from skeval._inference.analytic import wald
from skeval._inference.corrections import adjust
from skeval._inference.hypothesis import Hypothesis
from skeval._inference.methods import METHODS
from skeval._inputs import options
from skeval._inputs.options import listed
from skeval._results import records, rounding, wording
from skeval._results.records import Result, Settings
from skeval._results.report import Figure, Report, Table
from skeval._results.rounding import Style

if TYPE_CHECKING:
    from skeval._results.comparison import Comparison

Outcome: TypeAlias = Literal["pass", "fail", "inconclusive"]

_FIELDS = (
    "metric",
    "name_a",
    "name_b",
    "slice",
    "difference",
    "low",
    "margin",
    "outcome",
    "reason",
)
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
    # One for each comparison, with the values of _FIELDS.
    _rows: tuple[tuple[Any, ...], ...]
    confidence_level: float
    warnings: tuple[str, ...]
    settings: Settings

    def __bool__(self) -> bool:
        return self.outcome == "pass"

    def _dicts(self) -> list[dict[str, Any]]:
        return [dict(zip(_FIELDS, row, strict=True)) for row in self._rows]

    def to_pandas(self) -> Any:
        """Return a DataFrame with each comparison's bound, margin, outcome and reason."""
        return records.data_frame(self._dicts())

    def to_dict(self) -> dict[str, Any]:
        """Return every field, fit for strict JSON. :meth:`from_dict` reads it back."""
        content = records.fields_of(self)
        del content["_rows"]
        return records.stamped("Gate", {**content, "rows": self._dicts()})

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Rebuild a gate from the ``to_dict`` output of this or any earlier release."""
        read: Any = {"slice": records.read_label, "difference": float, "low": float}
        with records.reading("Gate", stored) as content:
            content["_rows"] = tuple(
                tuple(read[name](row[name]) if name in read else row[name] for name in _FIELDS)
                for row in content["rows"]
            )
            return records.build(cls, content)

    def _numbers(self) -> Iterator[tuple[Sequence[Any], Any]]:
        yield ("gate", "passed"), bool(self)
        for row in self._dicts():
            pair = f"{row['name_a']}_vs_{row['name_b']}"
            yield ("gate", row["metric"], pair, row["slice"], "low"), row["low"]

    def _report(self, style: Style) -> Report:
        deciding = [row for row in self._dicts() if row["outcome"] == self.outcome]
        shown = deciding[:_MOST_SHOWN] if style.is_brief else deciding
        notes = [_SUMMARIES[self.outcome]]
        if len(deciding) < len(self._rows):
            notes.append(
                f"Not listed: {len(self._rows) - len(deciding):,} of {len(self._rows):,} "
                "comparisons."
            )
        if self.warnings and self.outcome == "inconclusive":
            notes.append("To accept the warnings below, pass allow_warnings=True.")
        if len(shown) < len(deciding):
            notes.append(f"The first {len(shown)} are shown; to_pandas() has them all.")

        def cells(row: Mapping[str, Any]) -> list[str]:
            digits = style.decimals([row["low"]], row["difference"])
            lead, low, margin = (style.scale * row[name] for name in _FIELDS[4:7])
            return [
                *(row[name] for name in _FIELDS[:3]),
                wording.place(row["slice"]),
                rounding.number(lead, digits, signed=True),
                rounding.number(low, digits, null=-margin),
                Figure(f"{margin:g}"),
                row["reason"],
            ]

        bound = f"{rounding.percent(self.confidence_level)} lower bound"
        header = ["metric", "A", "B", "slice", "A's lead", bound, "margin", "why"]
        return Report(
            f"Gate: {self.outcome}", [Table(header, list(map(cells, shown)))], notes, self.warnings
        )


def decide(
    comparisons: Sequence["Comparison"], margin: float | Mapping[str, float], allow_warnings: bool
) -> Gate:
    options.flag("allow_warnings", allow_warnings)
    if not comparisons:
        raise ValueError("The table has no comparisons, so there is nothing to decide.")
    margins = _margins(margin, list(dict.fromkeys(each.metric for each in comparisons)))
    worse = [_pvalue_of_worse(each, margins[each.metric]) for each in comparisons]
    rows, warnings = [], list[str]()
    for each, pvalue in zip(comparisons, adjust(np.array(worse), "holm"), strict=True):
        own, rejects = margins[each.metric], each._hypothesis().rejects
        tested = each._test("gate", "greater", -own)
        if math.isnan(each.difference):
            outcome, reason = "inconclusive", "undefined"
        elif rejects(pvalue):
            outcome, reason = "fail", "worse by more than the margin"
        elif not rejects(tested.pvalue):
            outcome, reason = "inconclusive", "the bound does not clear the margin"
        elif not allow_warnings and _is_in_doubt(each, own):
            outcome, reason = "inconclusive", "it has a warning"
            warnings += each.warnings
        else:
            outcome, reason = "pass", "the bound clears the margin"
        low = (tested.interval or [math.nan])[0]
        rows.append(
            (
                each.metric,
                each.name_a,
                each.name_b,
                each.slice,
                each.difference,
                low,
                own,
                outcome,
                reason,
            )
        )
    outcomes = {row[-2] for row in rows}
    return Gate(
        outcome="fail"
        if "fail" in outcomes
        else "pass"
        if outcomes == {"pass"}
        else "inconclusive",
        _rows=tuple(rows),
        confidence_level=comparisons[0].confidence_level,
        warnings=tuple(dict.fromkeys(warnings)),
        settings=comparisons[0].settings,
    )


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


def _pvalue_of_worse(row: "Comparison", margin: float) -> float:
    pvalue = row._test("gate", "less", -margin).pvalue
    if row.n_resamples is None or not row.standard_error:
        return pvalue
    if pvalue > METHODS[row.method].smallest_pvalue("less", row.n_resamples, row._n_groups) * 1.001:
        return pvalue
    # No resample spoke against it. Holm's correction for many rows would lift that floor too far.
    df = row._n_groups and row._n_groups - 1
    return min(
        pvalue,
        wald(row.difference, row.standard_error, Hypothesis("less", null=-margin), df).pvalue,
    )


def _is_in_doubt(row: "Comparison", margin: float) -> bool:
    if row._doubt is None:
        return bool(row.warnings)
    allows_for_few_rows = margin > 0 and row._row_share > 0
    return row._doubt == "unsound" or (row._doubt == "small sample" and not allows_for_few_rows)
