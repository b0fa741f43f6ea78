"""Compare one model's slices with each other."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from skeval._compare.comparisons import Row, tabulate
from skeval._evidence.diagnostics import different_classes
from skeval._evidence.evidence import Evidence
from skeval._evidence.scores import Pair
from skeval._evidence.uncertainty import Uncertainty
from skeval._notes import Notes
from skeval._results.records import slice_name
from skeval._results.table import ComparisonTable, table_with

# Of more slices than this, each is compared with the largest only.
_MOST_IN_PAIRS = 20


def gaps_between(
    slices: Sequence[Evidence], whole: Evidence, uncertainty: Uncertainty
) -> tuple[ComparisonTable, Notes]:
    by_column: dict[Any, list[Evidence]] = {}
    for part in slices:
        by_column.setdefault(part.slice and part.slice.column, []).append(part)
    pairs = [pair for parts in by_column.values() for pair in _pairs(parts)]
    families = [
        [_gap(first, second, whole, metric, uncertainty) for first, second in pairs]
        for metric in whole.plan.metrics
    ]
    comparisons, notes = tabulate(
        families,
        replace(whole.plan.options, correction="holm"),
        _is_first_order=uncertainty.is_first_order,
    )
    return table_with(comparisons, notes), notes


def _pairs(parts: Sequence[Evidence]) -> list[tuple[Evidence, Evidence]]:
    if len(parts) <= _MOST_IN_PAIRS:
        return list(combinations(parts, 2))
    largest = max(parts, key=lambda part: part.plan.design.n_rows)
    return [(part, largest) for part in parts if part is not largest]


def _gap(
    first: Evidence, second: Evidence, whole: Evidence, metric: str, uncertainty: Uncertainty
) -> Row:
    both = (first, second)
    names = (slice_name(first.label), slice_name(second.label))
    details: dict[str, Any] = {
        "n_samples": sum(part.plan.design.n_rows for part in both),
        "n_units": sum(part.plan.design.units.count for part in both),
    }
    reasons = [note for part in both for note in part.placed(part.undefined.get(metric, []))]
    if not reasons:
        (a,) = first.scores[metric].values()
        (b,) = second.scores[metric].values()
        reasons = different_classes(Pair(a, b))
    if reasons:
        row = Row.undefined(first.plan, metric, names, uncertainty.unpaired_method, reasons)
        return replace(row, details=details)

    tested = uncertainty.difference(Pair(a, b), whole.plan.options.hypothesis())
    notes = list(whole.plan.notes)
    for part, score in ((first, a), (second, b)):
        notes += part.placed(part.plan.notes + uncertainty.notes_on_score(score))
    details["estimates"] = uncertainty.estimates(Pair(a, b))
    return Row(first.plan, metric, names, (a.value, b.value), tested, notes, details)
