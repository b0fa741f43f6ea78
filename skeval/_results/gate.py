"""The decision whether to release a model, and how it is reached."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, TypeAlias, get_args

import numpy as np
from scipy import special

from skeval._inference.corrections import correct
from skeval._inference.distribution import TestResult
from skeval._inputs import options
from skeval._inputs.options import listed
from skeval._results import methods_text, records, rounding, wording
from skeval._results.records import Result, Settings
from skeval._results.report import Figure, Report, Table
from skeval._results.rounding import Style
from skeval._scoring.bound_metric import check_has_direction
from skeval._typing import Label

if TYPE_CHECKING:
    from skeval._results.comparison import Comparison

Outcome: TypeAlias = Literal["pass", "fail", "inconclusive"]
SliceRule: TypeAlias = Literal["require", "veto"]
# The chance with which the suggested number of rows would settle an inconclusive comparison.
_POWER = 0.8
# The multiples of the present test set that may be suggested. A larger one would be no help.
_GROWTHS = np.geomspace(1.1, 1000, 256)
_NOT_SHOWN_WORSE = "not shown to be worse by more than the margin"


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

    @property
    def safety(self) -> float:
        """A key that sorts a long report: the whole test set first, then the clearest losses."""
        if self.slice is None:
            return -math.inf
        reach = self.difference - self.low
        return (self.difference + self.margin) / reach if 0 < reach < math.inf else math.inf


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
        listed = self._worth_listing
        if style.is_brief and len(listed) > _MOST_SHOWN:
            listed = sorted(listed, key=lambda row: row.safety)[:_MOST_SHOWN]
        reasons = Counter(row.reason for row in listed)
        shown = sorted(listed, key=lambda row: list(reasons).index(row.reason))
        notes = [_SUMMARIES[self.outcome]]
        if self._slices == "veto" and self.outcome == "pass":
            notes = [_NO_VETO]
        if len(listed) < len(self._rows):
            notes.append(self._not_listed(listed))
        is_blocked = any(row.low > -row.margin for row in self._deciding)
        if self.outcome == "inconclusive" and is_blocked:
            notes.append("To go by the bounds alone, pass allow_warnings=True.")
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
        words = {"fail": "that failed", "inconclusive": "inconclusive", "pass": passed}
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


def decide(
    comparisons: Sequence["Comparison"],
    warnings: tuple[str, ...],
    margin: float | Mapping[str, float],
    allow_warnings: bool,
    slices: SliceRule,
) -> Gate:
    options.flag("allow_warnings", allow_warnings)
    options.one_of(*get_args(SliceRule))("slices", slices)
    if not comparisons:
        raise ValueError("The table has no comparisons, so there is nothing to decide.")
    if slices == "veto" and all(each.slice is not None for each in comparisons):
        raise ValueError(
            "slices='veto' needs a comparison on the whole test set, and these are all of slices. "
            "Call gate on the whole table, or leave slices out."
        )
    for each in comparisons:
        check_has_direction(each.metric, each._ideal, "A gate")
    margins = _margins(margin, list(dict.fromkeys(each.metric for each in comparisons)))
    tests = [each._against_margin("gate", "greater", -margins[each.metric]) for each in comparisons]
    worse = _shown_worse(comparisons, margins)
    decisions = []
    for place, (each, not_worse) in enumerate(zip(comparisons, tests, strict=True)):
        is_blocked = _has_unsound_input(each) and not allow_warnings
        can_only_veto = slices == "veto" and each.slice is not None
        outcome, reason = _outcome_and_reason(not_worse, place in worse, is_blocked, can_only_veto)
        assert not_worse.interval is not None
        decision = Decision(
            metric=each.metric,
            name_a=each.name_a,
            name_b=each.name_b,
            slice=each.slice,
            difference=each.difference,
            low=not_worse.interval[0],
            margin=margins[each.metric],
            outcome=outcome,
            reason=reason,
            score_a=each.score_a,
            score_b=each.score_b,
            n_needed=_n_needed(each, not_worse) if outcome == "inconclusive" else None,
        )
        decisions.append(decision)
    losses = (each.metric for each in comparisons if each._greater_is_better is False)
    order = list(range(len(decisions)))
    if len(order) > _MOST_SHOWN:
        order.sort(key=lambda place: decisions[place].safety)
    methods = methods_text.of_gate(
        [comparisons[i] for i in order], [tests[i] for i in order], slices
    )
    return Gate(
        outcome=_overall({each.outcome for each in decisions}),
        _rows=tuple(map(tuple, decisions)),
        _losses=tuple(dict.fromkeys(losses)),
        _slices=slices,
        confidence_level=comparisons[0].confidence_level,
        warnings=warnings,
        _methods=methods,
        settings=comparisons[0].settings,
    )


def _outcome_and_reason(
    not_worse: TestResult, is_worse: bool, is_blocked: bool, can_only_veto: bool
) -> tuple[Outcome, str]:
    if is_worse:
        return "fail", "worse by more than the margin"
    is_cleared = not_worse.hypothesis.rejects(not_worse.pvalue)
    if is_cleared and not is_blocked:
        return "pass", "the bound clears the margin"
    if math.isnan(not_worse.pvalue):
        return ("pass", "undefined, so no veto") if can_only_veto else ("inconclusive", "undefined")
    if can_only_veto:
        return "pass", _NOT_SHOWN_WORSE
    if is_cleared:
        return "inconclusive", "it has a warning"
    return "inconclusive", "the bound does not clear the margin"


def _has_unsound_input(comparison: "Comparison") -> bool:
    # The first release did not store what its warnings mean for a gate.
    if comparison._doubt is None:
        return bool(comparison.warnings)
    return comparison._doubt == "unsound"


def _n_needed(comparison: "Comparison", not_worse: TestResult) -> int | None:
    """Return about how many rows or groups would settle it, if the true difference is this one."""
    is_of_rows = comparison.training_share is None and comparison.settings.unit != "folds"
    if not is_of_rows or _has_unsound_input(comparison):
        return None
    hypothesis = not_worse.hypothesis
    if comparison.difference < hypothesis.null:
        hypothesis = replace(hypothesis, alternative="less")

    def settles(growth: float) -> bool:
        grown = not_worse.distribution.grown(growth)
        low, high = grown.interval(hypothesis)
        bad_luck = special.ndtri(_POWER) * grown.standard_error
        return bool(low - bad_luck > hypothesis.null or high + bad_luck < hypothesis.null)

    place = bisect_left(_GROWTHS, True, key=settles)
    if place == len(_GROWTHS):
        return None
    needed = comparison.n_units * _GROWTHS[place]
    step = 10 ** max(math.floor(math.log10(needed)) - 1, 0)
    return int(math.ceil(needed / step) * step)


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


def _shown_worse(comparisons: Sequence["Comparison"], margins: Mapping[str, float]) -> set[int]:
    """Correct each metric on its own, so that adding a metric never hides another's failure."""
    places = set()
    for metric, margin in margins.items():
        family = {
            place: each._against_margin("gate", "less", -margin)
            for place, each in enumerate(comparisons)
            if each.metric == metric and not math.isnan(each.difference)
        }
        _, pvalues = correct(list(family.values()), "holm")
        for place, pvalue in zip(family, pvalues, strict=True):
            if family[place].hypothesis.rejects(pvalue):
                places.add(place)
    return places
