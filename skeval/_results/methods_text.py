"""The paragraph that tells the reader of a paper how a result was computed."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from skeval._inference.distribution import TestResult
from skeval._inference.significance import METHODS
from skeval._results import rounding, wording
from skeval._results.records import Estimate, Settings

if TYPE_CHECKING:
    from skeval._results.comparison import Comparison

_MOST_FINDINGS = 20
_DRAWN = {
    "rows": "rows",
    "groups": "whole groups",
    "blocks": "blocks of consecutive rows",
    "strata": "rows within each class",
}
_SOURCES = {
    "holm": "Holm, 1979",
    "fdr_bh": "Benjamini and Hochberg, 1995",
    "max_t": "Romano and Wolf, 2005",
}
STEP_DOWN = f"a one-sided step-down test of each against all its rivals ({_SOURCES['max_t']})"


def paragraph(opening: str, method: str, findings: Sequence[str], settings: Settings) -> str:
    sentences = [opening, f"Scores came from {', '.join(settings.scoring)}."]
    if settings.average == "slices":
        sentences.append("The overall score is the unweighted mean of the slices' scores.")
    if settings._splitter:
        sentences.append(f"The rows were split by {settings._splitter}.")
    if settings.n_folds is not None:
        sentences.append(
            "Each repeat's held-out predictions were pooled, except that a metric which compares "
            "rows was averaged over the folds (Bayle, Bayle, Janson and Mackey, 2020)."
        )
    sentences.append(method)
    if settings._is_first_order:
        sentences.append(
            "Where 64 full resamples showed the remainder to be negligible, a metric was "
            "resampled to first order, from the influence of each row."
        )
    sentences += findings[:_MOST_FINDINGS]
    if len(findings) > _MOST_FINDINGS:
        sentences.append(f"{len(findings) - _MOST_FINDINGS:,} more were computed in the same way.")
    seed = "" if settings.seed is None else f", with random_state={settings.seed}"
    numpy = f"and NumPy {settings._numpy_version}"
    if settings._numpy_version is None:
        numpy = "(which did not record every adjustment)"
    return " ".join([*sentences, f"We used skeval {settings.skeval_version} {numpy}{seed}."])


def of_intervals(method: str, level: float, n_resamples: int | None, settings: Settings) -> str:
    title = wording.of_intervals(method, settings)
    source = METHODS[method].source
    draws = _draws(method, n_resamples, settings)
    return f"The {rounding.percent(level)} intervals came from the {title} ({source}){draws}."


def of_tests(results: Sequence["Comparison"]) -> str:
    sentences = []
    for result in [each for each in results if not math.isnan(each.pvalue)] or results[:1]:
        sentences.append(_of_test(result))
        if wording.is_adjusted(result):
            source = _SOURCES[str(result.settings.correction)]
            sentences.append(f"Adjusted p-values have the {wording.correction(result)} ({source}).")
    return " ".join(dict.fromkeys(sentences))


def _of_test(result: "Comparison") -> str:
    title = wording.title(result.method, result.settings)
    draws = _draws(result.method, result.n_resamples, result.settings)
    if result.exact and draws:
        draws = f", with all {result.n_resamples:,} permutations"
    return (
        f"Differences were tested against {result.null_difference:g} by the {title} "
        f"({METHODS[result.method].source}){draws}, {wording.SIDES[result.alternative]}, at a "
        f"confidence level of {rounding.percent(result.confidence_level)}."
    )


def _draws(method: str, n_resamples: int | None, settings: Settings) -> str:
    draws = METHODS[method].draws
    if n_resamples is None or draws is None:
        return ""
    return f", with {n_resamples:,} {draws} of {_DRAWN[settings.unit]}"


def of_comparisons(results: Sequence["Comparison"]) -> str:
    first = results[0]
    names = dict.fromkeys(name for each in results for name in (each.name_a, each.name_b))
    subject = " with ".join(names) if len(names) == 2 else f"{len(names):,} models"
    rows = wording.test_set(first.n_samples, first.n_units, first.settings)
    leading = {id(each): place for place, each in enumerate(wording.leading_comparisons(results))}
    in_order = sorted(results, key=lambda each: leading.get(id(each), len(leading)))
    findings = list(map(_of_difference, in_order))
    if len(results) == 1:
        findings += map(of_estimate, names, first._estimates)
    return paragraph(
        f"We compared {subject} on {rows}.", of_tests(results), findings, first.settings
    )


def _of_difference(result: "Comparison") -> str:
    subject = _subject(result)
    if math.isnan(result.difference):
        return f"For {subject}, there is no value."
    figures = _figures(result.difference, result.confidence_interval)
    figures += f", {wording.p_equals(result)}"
    if wording.is_adjusted(result):
        figures += f", adjusted {wording.p_equals(result, adjusted=True)}"
    if result.adjustments and result._unadjusted:
        pvalue, *interval = result._unadjusted
        figures += f" (without the adjustments that follow, {_ends(interval)}, p = {pvalue:.3g})"
    return " ".join([f"For {subject}: {figures}.", *result.adjustments])


def of_gate(results: Sequence["Comparison"], tests: Sequence[TestResult], slices: str) -> str:
    first = results[0]
    rows = wording.test_set(first.n_samples, first.n_units, first.settings)
    method = (
        f"A comparison passed if its one-sided {rounding.percent(first.confidence_level)} lower "
        f"bound, from the {wording.title(first.method, first.settings)} "
        f"({METHODS[first.method].source}){_draws(first.method, first.n_resamples, first.settings)}"
        ", was above minus the margin. It failed if a one-sided test, with Holm's correction for "
        "its metric's comparisons, showed a greater loss than that."
    )
    if slices == "veto":
        method += " Slices did not have to pass, and could only fail."
    findings = list(map(_against_margin, results, tests))
    return paragraph(f"We tested non-inferiority on {rows}.", method, findings, first.settings)


def _against_margin(result: "Comparison", tested: TestResult) -> str:
    if math.isnan(result.difference):
        return _of_difference(result)
    margin = -tested.hypothesis.null
    figures = f"{_figures(result.difference, tested.interval)}, with a margin of {margin:g}"
    adjustments = tested.distribution.adjustments(tested.hypothesis)
    if adjustments and result._unadjusted:
        figures += f" (the comparison's unadjusted interval is {_ends(result._unadjusted[1:])})"
    return " ".join([f"For {_subject(result)}: {figures}.", *adjustments])


def _subject(result: "Comparison") -> str:
    subject = f"{result.name_a} minus {result.name_b} in {result.metric}"
    return wording.in_slice(subject, result.slice)


def of_estimate(subject: str, estimate: Estimate) -> str:
    if math.isnan(estimate.score):
        return f"For {subject}, there is no value."
    figures = _figures(estimate.score, estimate.confidence_interval)
    if estimate.adjustments and estimate._unadjusted:
        figures += f" (without the adjustments that follow, {_ends(estimate._unadjusted)})"
    return " ".join([f"For {subject}: {figures}.", *estimate.adjustments])


def _figures(value: float, interval: Sequence[float] | None) -> str:
    return f"{value:.4g}" if interval is None else f"{value:.4g} {_ends(interval)}"


def _ends(interval: Sequence[float]) -> str:
    return "[{:.4g}, {:.4g}]".format(*interval)
