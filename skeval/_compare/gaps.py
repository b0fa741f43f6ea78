"""Compare one model's slices with each other."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from skeval._compare.comparisons import Finding, tabulate
from skeval._evidence import delta
from skeval._evidence.evidence import Evidence
from skeval._inference.hypothesis import Hypothesis, SignificanceResult, scale_of
from skeval._inference.methods import METHODS
from skeval._inference.resampling_tests import percentile
from skeval._inference.runs import welch
from skeval._notes import Notes, messages
from skeval._results.records import slice_name
from skeval._results.table import ComparisonTable
from skeval._scoring.scored_model import ScoredModel

# Of more slices than this, each is compared with the largest only.
_MOST_IN_PAIRS = 20


def gaps_between(
    parts: Sequence[Evidence], name: str, shared: Notes
) -> tuple[ComparisonTable, Notes]:
    options = replace(parts[0].plan.options, correction="holm")
    by_column: dict[Any, list[Evidence]] = {}
    for part in parts:
        by_column.setdefault(part.slice and part.slice.column, []).append(part)
    pairs = [pair for own in by_column.values() for pair in _pairs(own)]
    families = [
        [_gap(*pair, metric, name, shared) for pair in pairs] for metric in parts[0].plan.metrics
    ]
    comparisons, notes = tabulate(
        families, options, "unpaired_delta" if parts[0].is_delta else "unpaired"
    )
    return ComparisonTable(tuple(comparisons), _merged_warnings=messages(notes)), notes


def _pairs(parts: Sequence[Evidence]) -> list[tuple[Evidence, Evidence]]:
    if len(parts) <= _MOST_IN_PAIRS:
        return list(combinations(parts, 2))
    largest = max(parts, key=lambda part: part.plan.design.n_rows)
    return [(part, largest) for part in parts if part is not largest]


def _gap(first: Evidence, second: Evidence, metric: str, name: str, shared: Notes) -> Finding:
    both = first, second
    names = slice_name(first.label), slice_name(second.label)
    # The slice with fewer groups sets the widening.
    narrower = min(both, key=lambda part: part.plan.design.n_groups or math.inf)
    details: dict[str, Any] = {
        "n_samples": sum(part.plan.design.n_rows for part in both),
        "n_units": sum(part.plan.design.units.count for part in both),
    }
    if why := [note for part in both for note in part.placed(part.undefined.get(metric, []))]:
        return Finding(narrower, metric, names, why, details=details)
    a, b = (part.scored[metric][name] for part in both)
    tested = _test(first, second, a, b, narrower.plan.design.n_groups)
    notes = [n for part in both for n in part.placed(part.plan.notes + part.notes_on(metric, name))]
    details["interval_a"] = first.estimate(a).confidence_interval
    details["interval_b"] = second.estimate(b).confidence_interval
    return Finding(narrower, metric, names, shared + notes, (a.score, b.score), tested, details)


def _test(
    first: Evidence, second: Evidence, a: ScoredModel, b: ScoredModel, n_groups: float | None
) -> SignificanceResult:
    options, scale = first.plan.options, scale_of([a.score, b.score])

    def hypothesis(varies: Any) -> Hypothesis:
        return options.hypothesis(
            scale, max(first.row_share(a, varies), second.row_share(b, varies))
        )

    if first.is_delta:
        terms = delta.terms(first.influence[a]) - delta.terms(second.influence[b])
        return delta.test(a.score - b.score, terms, n_groups, hypothesis(terms.any()))
    gap = replace(first.scores[a] - second.scores[b], n_groups=n_groups)
    asked = hypothesis(gap.standard_error > 0)
    if a.runs:
        return welch(gap, [first.runs[a] - second.runs[b]], asked)
    floor = METHODS["unpaired"].smallest_pvalue("two-sided", options.n_resamples, n_groups)
    return percentile(gap, asked)._replace(floor=floor)
