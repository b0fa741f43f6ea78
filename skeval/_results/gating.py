"""Decide a gate from its comparisons."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
from scipy import special

from skeval._inference.corrections import correct
from skeval._inference.distribution import TestResult
from skeval._inputs import options
from skeval._inputs.options import listed
from skeval._results import methods_text
from skeval._results.gate import Decision, Gate, Outcome, SliceRule
from skeval._scoring.bound_metric import check_has_direction

if TYPE_CHECKING:
    from skeval._results.comparison import Comparison

# The chance with which the suggested number of rows would settle an inconclusive comparison.
_POWER = 0.8
# The multiples of the present test set that may be suggested. A larger one would be no help.
_GROWTHS = np.geomspace(1.1, 1000, 256)
_NOT_SHOWN_WORSE = "not shown to be worse by more than the margin"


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
    return Gate(
        outcome=_overall({each.outcome for each in decisions}),
        _rows=tuple(map(tuple, decisions)),
        _losses=tuple(dict.fromkeys(losses)),
        _slices=slices,
        confidence_level=comparisons[0].confidence_level,
        warnings=warnings,
        _methods=methods_text.of_gate(comparisons, tests, slices),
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
