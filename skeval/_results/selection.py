"""Choose, from many slices, the few that a screen or a figure should lead with."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from skeval._results.estimate import Estimate
from skeval._typing import Label

if TYPE_CHECKING:
    from skeval._results.comparison import Comparison

MOST_SLICES = 20
_MOST_WORSE, _MOST_BETTER = 10, 5
_Line = TypeVar("_Line")


class _Evidence(NamedTuple):
    """Less of the last two is stronger evidence."""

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
