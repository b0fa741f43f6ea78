"""Decide a gate from its comparisons."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from skeval._inference.corrections import adjust
from skeval._inference.hypothesis import Hypothesis
from skeval._inference.resampled import UnseenUnit
from skeval._inference.significance import METHODS, TestResult, is_clear, size_factor, wald
from skeval._inference.small_samples import unseen_sizes
from skeval._inputs import options
from skeval._inputs.options import listed
from skeval._results.gate import TOO_CLOSE, Decision, Gate, Outcome, SliceRule
from skeval._scoring.bound_metric import check_has_direction
from skeval._typing import Floats

if TYPE_CHECKING:
    from skeval._results.comparison import Comparison

# The chance with which the suggested number of rows would settle an inconclusive comparison.
_POWER = 0.8
# Beyond this many times the present test set, a number would be no help.
_MOST_GROWTH = 1000
# Below this, the resamples measure a p-value only roughly.
_FAR_TAIL = 0.01
_NOT_SHOWN_WORSE = "not shown to be worse by more than the margin"


def decide(
    comparisons: Sequence["Comparison"],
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
    decisions = []
    warnings: list[str] = []
    for each, pvalue in zip(comparisons, _pvalues_of_worse(comparisons, margins), strict=True):
        own_margin = margins[each.metric]
        not_worse = each._test("gate", "greater", -own_margin)
        can_only_veto = slices == "veto" and each.slice is not None
        objection = ""
        if not allow_warnings:
            objection = _objection(each, not_worse, own_margin)
        outcome, reason = _outcome_and_reason(each, not_worse, pvalue, objection, can_only_veto)
        warnings += each.warnings
        assert not_worse.interval is not None
        decision = Decision(
            metric=each.metric,
            name_a=each.name_a,
            name_b=each.name_b,
            slice=each.slice,
            difference=each.difference,
            low=not_worse.interval[0],
            margin=own_margin,
            outcome=outcome,
            reason=reason,
            score_a=each.score_a,
            score_b=each.score_b,
            n_needed=_n_needed(each, not_worse, own_margin) if outcome == "inconclusive" else None,
        )
        decisions.append(decision)
    losses = (each.metric for each in comparisons if each._greater_is_better is False)
    return Gate(
        outcome=_overall({each.outcome for each in decisions}),
        _rows=tuple(map(tuple, decisions)),
        _losses=tuple(dict.fromkeys(losses)),
        _slices=slices,
        confidence_level=comparisons[0].confidence_level,
        warnings=tuple(dict.fromkeys(warnings)),
        settings=comparisons[0].settings,
    )


def _outcome_and_reason(
    comparison: "Comparison",
    not_worse: TestResult,
    pvalue_of_worse: float,
    objection: str,
    can_only_veto: bool,
) -> tuple[Outcome, str]:
    hypothesis = comparison._hypothesis()
    if hypothesis.rejects(pvalue_of_worse):
        return "fail", "worse by more than the margin"
    if hypothesis.rejects(not_worse.pvalue):
        if not objection:
            return "pass", "the bound clears the margin"
        if can_only_veto:
            return "pass", f"{_NOT_SHOWN_WORSE}, though {objection}"
        return "inconclusive", objection
    is_undefined = math.isnan(comparison.difference)
    if can_only_veto:
        return "pass", "undefined, so no veto" if is_undefined else _NOT_SHOWN_WORSE
    if is_undefined:
        return "inconclusive", "undefined"
    if _needs_twice_the_distance(comparison):
        return "inconclusive", "the bound is approximate, and does not clear the margin"
    return "inconclusive", "the bound does not clear the margin"


def _objection(comparison: "Comparison", not_worse: TestResult, margin: float) -> str:
    """Return the reason, if any, why a comparison's notes stand in the way of a pass."""
    if _has_unsound_input(comparison):
        return "it has a warning"
    if _needs_twice_the_distance(comparison) and not is_clear(not_worse, -margin):
        return TOO_CLOSE
    # compare_search has no rows to widen its bound with, so equal fold scores give a bound of 0.
    if not_worse.interval is not None and not_worse.interval[0] == comparison.difference == 0:
        return "the scores never differ, so the bound shows nothing"
    return ""


def _has_unsound_input(comparison: "Comparison") -> bool:
    # The first release did not store what its warnings mean for a gate.
    if comparison._doubt is None:
        return bool(comparison.warnings)
    return comparison._doubt == "unsound"


def _needs_twice_the_distance(comparison: "Comparison") -> bool:
    is_proportion = comparison._row_share > 0
    # If no row moves the difference, the bound already assumes the worst about unseen rows.
    is_worst_case = comparison.standard_error == 0 and math.isfinite(comparison._bounds[0])
    # These bounds allow for a small sample by themselves, but not for few trainings.
    allows_for_it = (is_proportion or is_worst_case) and comparison.training_share is None
    if comparison.settings.n_repeats == 1:
        allows_for_it = False
    return comparison._doubt == "small sample" and not allows_for_it


def _n_needed(comparison: "Comparison", not_worse: TestResult, margin: float) -> int | None:
    """Return about how many rows or groups would settle it, if the true difference is this one."""
    distance = abs(comparison.difference + margin)
    is_of_rows = comparison.training_share is None and comparison.settings.unit != "folds"
    if not distance > 0 or not is_of_rows or _has_unsound_input(comparison):
        return None
    if _needs_twice_the_distance(comparison) and comparison.difference > -margin:
        distance /= 2
    hypothesis = Hypothesis("greater", comparison.confidence_level, is_for_gate=True)
    difference = not_worse.difference
    growth = size_factor(difference.standard_error, distance, _POWER, hypothesis)
    # The allowance for an unseen unit shrinks in proportion to the number of units.
    growth += max(unseen_sizes(difference, hypothesis)) * -math.log(hypothesis.alpha) / distance
    if not growth <= _MOST_GROWTH:
        return None
    needed = comparison.n_units * max(growth, 1.1)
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


def _pvalues_of_worse(comparisons: Sequence["Comparison"], margins: Mapping[str, float]) -> Floats:
    """Correct each metric on its own, so that adding a metric never hides another's failure."""
    pvalues = np.array([_pvalue_of_worse(each, margins[each.metric]) for each in comparisons])
    for metric in margins:
        is_own = np.array([each.metric == metric for each in comparisons])
        pvalues[is_own] = adjust(pvalues[is_own], "holm")
    return pvalues


def _pvalue_of_worse(comparison: "Comparison", margin: float) -> float:
    # What is allowed for only against a margin guards a pass, and would here hide a large loss.
    unseen = UnseenUnit(*comparison._unseen_unit)._replace(against_margin=0.0)
    tested = replace(comparison, _unseen_unit=unseen)._test("gate", "less", -margin)
    difference = tested.difference
    if difference.resamples is None or not difference.standard_error:
        return tested.pvalue
    method = METHODS[comparison.method]
    minimum = method.smallest_pvalue("less", len(difference.resamples), difference.n_groups)
    if tested.pvalue > max(minimum * 1.001, _FAR_TAIL):
        return tested.pvalue
    # Few resamples reach this far, so the p-value can be too large to survive Holm's correction,
    # however bad the loss is. The normal approximation has no such floor. It leaves out the unseen
    # row of a proportion, which guards a pass, and would here let a collapse through.
    degrees = None if difference.n_groups is None else difference.n_groups - 1
    normal = replace(difference, degrees_of_freedom=degrees, bias=0.0, unseen_row=0.0)
    return min(
        tested.pvalue, wald(normal, Hypothesis("less", null=-margin, is_for_gate=True)).pvalue
    )
