"""The sentences and tables that explain a result, and the slices that they lead with."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from skeval._inference.distribution import Hypothesis
from skeval._inference.significance import METHODS
from skeval._results import rounding
from skeval._results.records import Estimate, Settings, slice_name
from skeval._results.report import Figure, Report, Table
from skeval._results.rounding import Style
from skeval._typing import Label

if TYPE_CHECKING:
    from skeval._results.comparison import Comparison

SIDES = {"two-sided": "two-sided", "greater": "one-sided (greater)", "less": "one-sided (less)"}
_CORRECTIONS = {"holm": "Holm", "fdr_bh": "Benjamini-Hochberg", "max_t": "Romano-Wolf"}
_MOST_RESAMPLES = 10**7
_ROWS_ON_A_SCREEN = 60
MOST_SLICES = 20
_MOST_WORSE, _MOST_BETTER = 10, 5
_Line = TypeVar("_Line")


def test_set(n_samples: int, n_units: int, settings: Settings) -> str:
    rows = f"{n_samples:,} weighted rows" if settings.weighted else f"{n_samples:,} rows"
    rows += {
        "groups": f" in {n_units:,} groups",
        "blocks": f" in blocks of {settings.block_length}",
        "strata": ", stratified by class",
        "folds": f", over {n_units:,} folds",
    }.get(settings.unit, "")
    if settings.n_folds is not None:
        rows += f", cross-validated in {settings.n_folds:,} folds"
    if settings.n_repeats not in (None, 1):
        rows += f" repeated {settings.n_repeats:,} times"
    return rows


def title(method: str, settings: Settings) -> str:
    name = METHODS[method].title
    if method == "delong" and settings.unit == "groups":
        return f"clustered {name}"
    if METHODS[method].is_bootstrap and not settings._is_plain:
        return f"adjusted {name}"
    return name


def of_intervals(method: str, settings: Settings) -> str:
    return title(method, settings).replace("paired ", "")


def method(result: "Comparison") -> str:
    parts = [title(result.method, result.settings), SIDES[result.alternative]]
    if result.null_difference:
        parts.append(f"against a difference of {result.null_difference:g}")
    if result.n_resamples is not None:
        parts.append("exact" if result.exact else f"{result.n_resamples:,} resamples")
    return ", ".join(parts)


def adjusted(by_subject: Iterable[tuple[str, Sequence[str]]]) -> list[str]:
    """Return a line for each kind of adjustment, with the amounts of the first that had it."""
    by_kind: dict[str, list[tuple[str, str]]] = {}
    for subject, sentences in by_subject:
        for sentence in sentences:
            by_kind.setdefault(re.sub(r"[-+\d.,e]*\d", "", sentence), []).append(
                (subject, sentence)
            )
    lines = []
    for (subject, sentence), *others in by_kind.values():
        more = f" (and likewise {len(others):,} more)" if others else ""
        lines.append(f"For {subject}{more}: {sentence}")
    return lines


def in_slice(subject: str, label: Label) -> str:
    return subject if label is None else f"{subject} in slice {slice_name(label)}"


def _is_moved(estimate: Estimate) -> bool:
    """Whether its adjustments change an interval enough to be worth a line beside a test."""
    plain = estimate._unadjusted or estimate.confidence_interval
    moves = [abs(a - b) for a, b in zip(plain, estimate.confidence_interval, strict=True)]
    return max(moves) > estimate.standard_error / 4


def _alpha(result: "Comparison") -> float:
    return Hypothesis(confidence_level=result.confidence_level).alpha


def pvalue(result: "Comparison", adjusted: bool = False) -> Figure:
    floor = result._distribution.smallest_pvalue(result.alternative)
    is_bound = floor > 0 and not result.exact and result.pvalue <= floor * (1 + 1e-9)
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


def place(label: Label, average: str = "rows") -> str:
    if label is not None:
        return slice_name(label)
    return "mean of slices" if average == "slices" else "all rows"


def more_resamples(needed: float) -> str:
    if needed > _MOST_RESAMPLES:
        return "No number of resamples would do with so few groups; collect more."
    return f"Pass n_resamples={math.ceil(2 * needed - 1e-9) - 1:_} or more."


def _too_few(result: "Comparison") -> str:
    return "groups" if (result._resamples_needed or 0) > _MOST_RESAMPLES else "resamples"


def verdict(result: "Comparison", scale: int = 1) -> str:
    a, b = result.name_a, result.name_b
    margin = scale * result.null_difference
    level = f"at the {rounding.percent(_alpha(result))} level"
    if math.isnan(result.pvalue):
        return f"{result.metric} is undefined on these rows."
    if result._resamples_needed and not result.significant:
        advice = more_resamples(result._resamples_needed)
        return f"The {_too_few(result)} are too few to show any difference {level}. {advice}"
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
        claim = f"{a} is non-inferior to {b} (less than {-margin:g} {worse})"
    if result.significant:
        return f"{claim}, significant {level}."
    return f"These data do not show {level} that {claim}; it may still be so."


def _significance(result: "Comparison") -> str:
    if math.isnan(result.pvalue):
        return "undefined"
    if not result.significant:
        return f"too few {_too_few(result)}" if result._resamples_needed else "no"
    winner, sign = ("A", 1) if _is_above(result) else ("B", -1)
    if sign * result.null_difference < 0:
        return f"yes, {winner} is non-inferior"
    return "yes" if result.null_difference else f"yes, {winner} is {_comparatives(result)[0]}"


def correction(result: "Comparison") -> str:
    settings = result.settings
    name = _CORRECTIONS[settings.correction or ""]
    text = f"{name} correction for {settings.n_comparisons:,} comparisons"
    return f"{text} of each metric" + (
        " (Holm's would need more resamples)" if settings.instead_of else ""
    )


def decimals(result: "Comparison") -> int:
    return rounding.decimals_for(result.confidence_interval, result.difference)


def interval_header(confidence_level: float) -> str:
    return f"{rounding.percent(confidence_level)} interval"


def _is_loss(result: "Comparison") -> bool:
    return result._greater_is_better is False


def _difference(result: "Comparison", digits: int, style: Style) -> tuple[Figure, Figure]:
    bounds = result.confidence_interval and [
        style.scale * end for end in result.confidence_interval
    ]
    return (
        rounding.number(style.scale * result.difference, digits, signed=True),
        rounding.interval(bounds, digits, style.scale * result.null_difference),
    )


def from_training(shares: Iterable[float | None]) -> list[str]:
    if not (known := [share for share in shares if share is not None]):
        return []
    span = " to ".join(dict.fromkeys(f"{share:.0%}" for share in (min(known), max(known))))
    return [f"Scores are means over runs; {span} of the variance comes from training."]


def of_one(result: "Comparison", style: Style) -> Report:
    digits = style.decimals(result.confidence_interval, result.difference)
    is_loss = _is_loss(result)
    difference = _difference(result, digits, style)
    rows = [
        [result.name_a, *style.score(result.score_a, result.interval_a, digits, is_loss)],
        [result.name_b, *style.score(result.score_b, result.interval_b, digits, is_loss)],
        ["improvement" if is_loss else "difference", *difference],
    ]
    width = 3 if difference[1] else 2
    header = ["", "loss" if is_loss else "score", interval_header(result.confidence_level)]
    notes = from_training([result.training_share])
    if not math.isnan(result.pvalue):
        notes.append(f"{p_equals(result)} ({method(result)})")
        if is_adjusted(result):
            unadjusted = ", which the intervals do not have" if difference[1] else ""
            notes.append(f"{p_equals(result, True)} after the {correction(result)}{unadjusted}")
    rows_used = test_set(result.n_samples, result.n_units, result.settings)
    if result.slice is not None:
        rows_used += f" of slice {place(result.slice)}"
    elif result.settings.average == "slices":
        rows_used += ", with each slice counting equally"
    estimates = zip((result.name_a, result.name_b), result._estimates, strict=False)
    # An adjustment speaks of the score, which for a loss is minus what the table shows.
    of_what = "minus the loss of " if is_loss else ""
    of_scores = [(of_what + name, each.adjustments) for name, each in estimates if _is_moved(each)]
    adjustments = adjusted([(f"the {rows[2][0]}", result.adjustments), *of_scores])
    return Report(
        f"{style.metric(result.metric, is_loss, result._ideal)} on {rows_used}",
        [Table(header[:width], [row[:width] for row in rows])],
        [*notes, verdict(result, style.scale), *adjustments, *result._remarks],
        result.warnings,
    )


def of_many(
    results: Sequence["Comparison"], warnings: Sequence[str], remarks: Sequence[str], style: Style
) -> Report:
    first = results[0]
    metrics = {
        each.metric: style.metric(each.metric, _is_loss(each), each._ideal) for each in results
    }
    own_digits = [style.decimals(each.confidence_interval, each.difference) for each in results]
    digits = rounding.shared_decimals(zip((r.metric for r in results), own_digits, strict=True))
    is_sliced = any(each.slice is not None for each in results)
    has_one_pair = is_sliced and len({(each.name_a, each.name_b) for each in results}) == 1
    has_loss = any(map(_is_loss, results))
    lead = "A's lead" if has_loss else "A - B"
    corrected = [each for each in results if is_adjusted(each)]

    def cells(result: "Comparison") -> dict[str, str]:
        wanted = style.decimals(result.confidence_interval, result.difference)
        shared = digits[result.metric]
        difference, bounds = _difference(result, max(shared, min(wanted, shared + 1)), style)
        row = {"metric": metrics[result.metric]} if len(metrics) > 1 else {}
        if is_sliced:
            row["slice"] = place(result.slice, result.settings.average)
            row["rows"] = Figure(f"{result.n_samples:,}")
        if not has_one_pair:
            row |= {"A": result.name_a, "B": result.name_b}
        row |= {
            "score A": style.score(result.score_a, None, shared, _is_loss(result))[0],
            "score B": style.score(result.score_b, None, shared, _is_loss(result))[0],
            lead: difference,
        }
        if first.confidence_interval is not None:
            row[interval_header(first.confidence_level)] = bounds
        row["p"] = pvalue(result)
        if corrected:
            row["adjusted p"] = pvalue(result, adjusted=True)
        return row | {"significant": _significance(result)}

    leading = leading_comparisons(results) if style.is_brief else results
    shown = leading[:_ROWS_ON_A_SCREEN] if style.is_brief else results
    rows = list(map(cells, shown))
    methods = "; ".join(dict.fromkeys(method(r) for r in results if not math.isnan(r.pvalue)))
    notes = [f"Method: {methods or 'none'}, at the {rounding.percent(_alpha(first))} level."]
    if has_one_pair and (first.name_a, first.name_b) != ("A", "B"):
        notes.insert(0, f"A is {first.name_a}, and B is {first.name_b}.")
    if has_loss and any(each._ideal is not None for each in results):
        notes.append("For a metric with an ideal value, A's lead is A - B, and may be good or bad.")
    notes += from_training(each.training_share for each in results)
    if corrected:
        unadjusted = (
            " The intervals do not have this correction." if first.confidence_interval else ""
        )
        corrections = "; ".join(dict.fromkeys(map(correction, corrected)))
        if len({each.slice is None for each in corrected}) > 1:
            corrections += ". The slices are corrected apart from the whole test set"
        notes.append(f"Adjusted p: {corrections}.{unadjusted}")
    if not all(each.significant for each in results):
        notes.append("Where a difference is not significant, a real one may still exist.")

    def subject_of(result: "Comparison") -> str:
        pair = "" if has_one_pair else f" of {result.name_a} and {result.name_b}"
        return in_slice(result.metric + pair, result.slice)

    notes += adjusted((subject_of(each), each.adjustments) for each in shown)
    if leading is not results:
        notes.insert(0, _about_the_rest(results, shown))
    elif len(shown) < len(results):
        found = sum(each.significant for each in results)
        notes.append(
            f"{len(shown)} of {len(results):,} rows are shown, and {found:,} are significant in "
            "all. to_pandas() has every row; leaderboard gives one for each model."
        )
    subject = metrics[first.metric] if len(metrics) == 1 else f"{len(metrics)} metrics"
    rows_used = test_set(first.n_samples, first.n_units, first.settings)
    heading = f"{subject} on {rows_used}"
    if first.method.startswith("unpaired"):
        heading = f"Gaps between slices in {subject}"
    table = Table(list(rows[0]), [list(row.values()) for row in rows])
    return Report(heading, [table], [*notes, *remarks], warnings)


def _about_the_rest(results: Sequence["Comparison"], shown: Sequence["Comparison"]) -> str:
    is_shown = set(map(id, shown))
    rest = [each for each in results if id(each) not in is_shown]
    found = [each for each in rest if each.significant]
    n_for = sum(map(_is_above, found))
    counts = {
        "significant against A": len(found) - n_for,
        "significant for A": n_for,
        "not significant": sum(
            not each.significant and not math.isnan(each.pvalue) for each in rest
        ),
        "undefined": sum(math.isnan(each.pvalue) for each in rest),
    }
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
    return (
        "The slices with the strongest evidence against A come first, and then those for A. "
        f"{len(rest):,} more are in to_pandas(): {kinds}."
    )


class _Evidence(NamedTuple):
    """A key to sort slices by. A smaller p-value comes first, and then a smaller tie-breaker."""

    is_worse: bool
    pvalue: float
    tie_breaker: float


def leading_comparisons(results: Sequence["Comparison"]) -> Sequence["Comparison"]:
    """Of many slices, keep the strongest evidence against A and then for it, after all the rows."""
    if len({each.slice for each in results if each.slice is not None}) <= MOST_SLICES:
        return results
    evidence = {
        place: _of_comparison(each)
        for place, each in enumerate(results)
        if each.slice is not None and not math.isnan(each.pvalue)
    }
    whole = [each for each in results if each.slice is None]
    return whole + [results[place] for place in _leading(evidence)]


def _of_comparison(result: "Comparison") -> _Evidence:
    lead = result.difference - result.null_difference
    pvalue = result.pvalue
    if result.alternative != "two-sided":
        pvalue = min(pvalue, 1 - pvalue)
    # Many slices may have the smallest p-value that the resamples can give.
    statistic = abs(lead) / (result.standard_error or math.inf)
    return _Evidence(lead < 0, 0.0 if result.significant else pvalue, -statistic)


def leading_slices(whole: Estimate, slices: Mapping[Label, Estimate], share: float) -> list[Label]:
    """Of many slices, keep those most clearly below the whole score, and then those above it.

    ``share`` is the part of the screen that this metric may take.
    """
    if len(slices) <= MOST_SLICES:
        return list(slices)
    evidence = {}
    for label, each in slices.items():
        lead = each.score - whole.score
        low, high = each.confidence_interval
        reach = high - each.score if lead < 0 else each.score - low
        if reach > 0:
            evidence[label] = _Evidence(lead < 0, 0.0, -abs(lead) / reach)
    return _leading(evidence, share)


def _leading(evidence: Mapping[_Line, _Evidence], share: float = 1.0) -> list[_Line]:
    lines = sorted(evidence, key=evidence.__getitem__)
    worse = [line for line in lines if evidence[line].is_worse]
    better = [line for line in lines if not evidence[line].is_worse]
    return worse[: math.ceil(share * _MOST_WORSE)] + better[: math.ceil(share * _MOST_BETTER)]
