"""The sentences and tables that explain a comparison."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from skeval._inference.hypothesis import Hypothesis
from skeval._inference.methods import METHODS
from skeval._results import rounding
from skeval._results.records import Settings
from skeval._results.report import Figure, Report, Table

if TYPE_CHECKING:
    from skeval._results.comparison import Comparison

_SIDES = {"two-sided": "two-sided", "greater": "one-sided (greater)", "less": "one-sided (less)"}
_CORRECTIONS = {"holm": "Holm", "fdr_bh": "Benjamini-Hochberg"}


def test_set(n_samples: int, n_units: int, settings: Settings) -> str:
    rows = f"{n_samples:,} weighted rows" if settings.weighted else f"{n_samples:,} rows"
    return rows + {
        "groups": f" in {n_units:,} groups",
        "blocks": f" in blocks of {settings.block_length}",
        "strata": ", stratified by class",
        "folds": f", over {n_units:,} folds",
    }.get(settings.unit, "")


def method(result: "Comparison") -> str:
    parts = [METHODS[result.method].title, _SIDES[result.alternative]]
    if result.method == "delong" and result.settings.unit == "groups":
        parts[0] = f"clustered {parts[0]}"
    if result.null_difference:
        parts.append(f"against a difference of {result.null_difference:g}")
    if result.n_resamples is not None:
        parts.append("exact" if result.exact else f"{result.n_resamples:,} resamples")
    return ", ".join(parts)


def _alpha(result: "Comparison") -> float:
    return Hypothesis(confidence_level=result.confidence_level).alpha


def pvalue(result: "Comparison", adjusted: bool = False) -> Figure:
    is_bound = False
    if result.n_resamples is not None and not result.exact:
        floor = METHODS[result.method].smallest_pvalue(
            result.alternative, result.n_resamples, result._n_groups
        )
        is_bound = result.pvalue <= floor * (1 + 1e-9)
    shown = result.pvalue_adjusted if adjusted else result.pvalue
    return rounding.pvalue(shown, _alpha(result), is_bound)


def p_equals(result: "Comparison", adjusted: bool = False) -> str:
    shown = pvalue(result, adjusted)
    return f"p {shown}" if shown.startswith("<") else f"p = {shown}"


def is_adjusted(result: "Comparison") -> bool:
    return result.settings.correction is not None and result.settings.n_comparisons > 1


def _is_above(result: "Comparison") -> bool:
    if result.alternative != "two-sided":
        return result.alternative == "greater"
    bounds = result.confidence_interval
    return (result.difference if bounds is None else bounds.low) > result.null_difference


def _comparatives(result: "Comparison") -> tuple[str, str]:
    return ("higher", "lower") if result._greater_is_better is None else ("better", "worse")


def verdict(result: "Comparison") -> str:
    a, b, margin = result.name_a, result.name_b, result.null_difference
    level = f"at the {rounding.percent(_alpha(result))} level"
    if not result.significant and result.alternative == "two-sided":
        claim = f"{a} minus {b} from {margin:g}" if margin else f"{a} from {b}"
        return f"These data cannot tell {claim} {level}; a real difference may still exist."
    if not _is_above(result):
        a, b, margin = b, a, -margin
    better, worse = _comparatives(result)
    claim = f"{a} is {better} than {b}"
    if margin > 0:
        claim += f" by more than {margin:g}"
    elif margin < 0:
        claim = f"{a} is not {worse} than {b} by {-margin:g} or more"
    if result.significant:
        return f"{claim}, significant {level}."
    return f"These data do not show {level} that {claim}; it may still be so."


def _finding(result: "Comparison") -> str:
    if not result.significant:
        return "no"
    if result.null_difference:
        return "yes"
    return f"yes, {'A' if _is_above(result) else 'B'} is {_comparatives(result)[0]}"


def _correction(result: "Comparison") -> str:
    name = _CORRECTIONS[result.settings.correction or ""]
    return f"{name} correction for {result.settings.n_comparisons:,} comparisons"


def decimals(result: "Comparison") -> int:
    return rounding.decimals_for(result.confidence_interval, result.difference)


def interval_header(confidence_level: float) -> str:
    return f"{rounding.percent(confidence_level)} interval"


def of_one(result: "Comparison") -> Report:
    digits = decimals(result)
    rows = [
        [name, rounding.number(score, digits), rounding.interval(bounds, digits)]
        for name, score, bounds in (
            (result.name_a, result.score_a, result.interval_a),
            (result.name_b, result.score_b, result.interval_b),
        )
    ]
    bounds = rounding.interval(result.confidence_interval, digits, result.null_difference)
    rows.append(["difference", rounding.number(result.difference, digits, signed=True), bounds])
    width = 3 if bounds else 2
    header = ["", "score", interval_header(result.confidence_level)][:width]
    notes = [f"{p_equals(result)} ({method(result)})"]
    if is_adjusted(result):
        unadjusted = "; the intervals are not adjusted" if bounds else ""
        notes.append(f"{p_equals(result, True)} after the {_correction(result)}{unadjusted}")
    return Report(
        f"{result.metric} on {test_set(result.n_samples, result.n_units, result.settings)}",
        [Table(header, [row[:width] for row in rows])],
        [*notes, verdict(result)],
        result.warnings,
    )


def of_many(results: Sequence["Comparison"], warnings: Sequence[str]) -> Report:
    first = results[0]
    metrics = list(dict.fromkeys(each.metric for each in results))
    digits = {name: min(decimals(r) for r in results if r.metric == name) for name in metrics}

    def cells(result: "Comparison") -> dict[str, str]:
        shared = digits[result.metric]
        own = max(shared, min(decimals(result), shared + 1))
        row = {"metric": result.metric} if len(metrics) > 1 else {}
        row |= {
            "A": result.name_a,
            "B": result.name_b,
            "score A": rounding.number(result.score_a, shared),
            "score B": rounding.number(result.score_b, shared),
            "A - B": rounding.number(result.difference, own, signed=True),
        }
        if first.confidence_interval is not None:
            bounds = rounding.interval(result.confidence_interval, own, result.null_difference)
            row[interval_header(first.confidence_level)] = bounds
        row["p"] = pvalue(result)
        if is_adjusted(first):
            row["adjusted p"] = pvalue(result, adjusted=True)
        return row | {"significant": _finding(result)}

    rows = list(map(cells, results))
    methods = "; ".join(dict.fromkeys(map(method, results)))
    notes = [f"Method: {methods}, at the {rounding.percent(_alpha(first))} level."]
    if is_adjusted(first):
        unadjusted = " The intervals are not adjusted." if first.confidence_interval else ""
        notes.append(f"Adjusted p: {_correction(first)} of each metric.{unadjusted}")
    if not all(each.significant for each in results):
        notes.append("Where a difference is not significant, a real one may still exist.")
    subject = metrics[0] if len(metrics) == 1 else f"{len(metrics)} metrics"
    return Report(
        f"{subject} on {test_set(first.n_samples, first.n_units, first.settings)}",
        [Table(list(rows[0]), [list(row.values()) for row in rows])],
        notes,
        warnings,
    )
