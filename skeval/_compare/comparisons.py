"""From scores to a table of tests: between models, or between one model's slices."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np

from skeval._evidence import diagnostics
from skeval._evidence.diagnostics import different_classes, notes_on_verdict
from skeval._evidence.evidence import Evidence, gather
from skeval._evidence.methods import check_method, paired_test_of
from skeval._evidence.models import Models
from skeval._evidence.plan import Options, Plan
from skeval._evidence.scores import Pair
from skeval._evidence.uncertainty import PairedTest, Uncertainty
from skeval._inference.corrections import correct
from skeval._inference.distribution import SamplingDistribution, TestResult
from skeval._inference.widening import narrow
from skeval._inputs.options import one_of
from skeval._notes import Notes, emit, in_slice
from skeval._results.comparison import Comparison, ComparisonTable, assemble, table_with
from skeval._results.records import slice_name
from skeval._typing import Data

# Of more slices than this, each is compared with the largest only.
_MOST_IN_PAIRS = 20


@dataclass(frozen=True, eq=False)
class Row:
    """A tested difference, before any correction for the other rows of its table."""

    plan: Plan
    metric: str
    names: tuple[str, str]
    scores: tuple[float, float]
    tested: TestResult
    notes: Notes
    # The fields of its Comparison that depend on what was compared.
    details: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def undefined(
        cls, plan: Plan, metric: str, names: tuple[str, str], method: str, notes: Notes
    ) -> "Row":
        tested = SamplingDistribution(math.nan, math.nan, method=method).test(
            plan.options.hypothesis()
        )
        return cls(plan, metric, names, (math.nan, math.nan), tested, notes)

    @property
    def is_defined(self) -> bool:
        return not math.isnan(self.tested.pvalue)


def compare_models(plan: Plan, models: Models, by: Data = None) -> ComparisonTable:
    options = plan.options
    pairs = choose_pairs(list(models), options)
    check_method(plan, models)
    whole, *slices = gather(plan, models, by, pairs)
    test = paired_test_of([whole, *slices])
    # The whole test set is a family of tests for each metric, and all the slices are another.
    families = [
        [_row(part, whole, metric, names, test) for part in parts for names in pairs]
        for parts in ([whole], slices)
        for metric in plan.metrics
    ]
    comparisons, notes = tabulate(
        families, options, baseline=options.baseline, _is_first_order=test.is_first_order
    )
    emit(notes)
    return table_with(comparisons, notes)


def _row(
    part: Evidence, whole: Evidence, metric: str, names: tuple[str, str], test: PairedTest
) -> Row:
    plan = part.plan
    details: dict[str, Any] = {"slice": part.label}
    why_undefined = part.undefined.get(metric)
    if why_undefined is None:
        pair = Pair(part.scores[metric][names[0]], part.scores[metric][names[1]])
        try:
            tested = test.difference(pair, plan.options.hypothesis())
        except ValueError as error:
            if part is whole:
                raise
            why_undefined = diagnostics.undefined_in_slice(metric, plan.metrics[metric], error)
    if why_undefined is not None:
        row = Row.undefined(plan, metric, names, plan.options.method, part.placed(why_undefined))
        return replace(row, details=details)

    notes = part.placed(plan.notes + test.notes_on_difference(pair, tested))
    if part is not whole:
        notes = whole.plan.notes + notes
    details["estimates"] = test.estimates(pair)
    if pair.a.row_merits is not None and pair.b.row_merits is not None:
        details["wins"] = int(np.count_nonzero(pair.a.row_merits > pair.b.row_merits))
        details["losses"] = int(np.count_nonzero(pair.a.row_merits < pair.b.row_merits))
    return Row(plan, metric, names, (pair.a.value, pair.b.value), tested, notes, details)


def choose_pairs(names: Sequence[str], options: Options) -> list[tuple[str, str]]:
    baseline = options.baseline
    alternative = options.alternative
    if len(names) < 2:
        raise ValueError(
            f"A comparison needs at least two models; got {len(names)}. For one, use evaluate."
        )
    if baseline is not None:
        one_of(*names)("baseline", baseline)
        return [(name, baseline) for name in names if name != baseline]
    if alternative != "two-sided" and len(names) > 2:
        raise ValueError(
            f"With alternative={alternative!r} and {len(names)} models, their order would decide "
            "what is tested. Name a baseline, or use alternative='two-sided'."
        )
    return list(combinations(names, 2))


def tabulate(
    families: Iterable[Sequence[Row]], options: Options, **more_settings: Any
) -> tuple[list[Comparison], Notes]:
    """Correct each family's p-values for their number, and make every row a Comparison."""
    hypothesis = options.hypothesis()
    comparisons = []
    all_notes: Notes = []
    for family in families:
        defined = [row for row in family if row.is_defined]
        correction, pvalues = correct([row.tested for row in defined], options.correction)
        adjusted = dict(zip(defined, pvalues.tolist(), strict=True))
        n_comparisons = max(len(defined), 1)
        multiplier = n_comparisons if correction == "holm" else 1
        for row in family:
            design = row.plan.design
            n_groups = row.tested.distribution.n_groups or design.n_groups
            pvalue = adjusted.get(row, math.nan)
            notes = notes_on_verdict(row.notes, row.tested, hypothesis.rejects(pvalue))
            needed, of_floor = _beyond_the_resamples(row, multiplier)
            notes += of_floor
            settings = row.plan.settings(
                effective_groups=n_groups,
                correction=correction,
                instead_of=None if correction == options.correction else options.correction,
                n_comparisons=n_comparisons,
                **more_settings,
            )
            sizes = {"n_samples": design.n_rows, "n_units": design.units.count}
            comparison = assemble(
                row.metric,
                row.names,
                row.scores,
                row.tested,
                pvalue_adjusted=pvalue,
                notes=notes,
                bound=row.plan.metrics[row.metric],
                settings=settings,
                _resamples_needed=needed,
                **{**sizes, **row.details},
            )
            comparisons.append(comparison)
            all_notes += notes
    return comparisons, all_notes


def _beyond_the_resamples(row: Row, multiplier: int) -> tuple[float | None, Notes]:
    """If no difference could be significant on this row, return the resamples that it needs."""
    difference, hypothesis = row.tested.distribution, row.tested.hypothesis
    smallest = min(1.0, difference.smallest_pvalue(hypothesis.alternative) * multiplier)
    if row.tested.is_exact or hypothesis.rejects(smallest):
        return None, []
    needed = 1 / max(narrow(hypothesis.share / multiplier, difference.n_groups), 1e-300)
    notes = diagnostics.cannot_be_significant(smallest, row.plan.options.n_resamples, needed)
    label = row.details.get("slice")
    return needed, notes if label is None else in_slice(notes, slice_name(label))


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
