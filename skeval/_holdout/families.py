"""Correct tested differences for their number, and make them a table."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from skeval._holdout import diagnostics
from skeval._holdout.evidence import Evidence
from skeval._holdout.options import Options
from skeval._inference.corrections import adjust, step_down
from skeval._inference.hypothesis import SignificanceResult, tolerance_between
from skeval._inference.methods import METHODS
from skeval._results.comparison import Comparison, assemble
from skeval._warnings import Notes

UNDEFINED = SignificanceResult(math.nan, (math.nan, math.nan), math.nan)


@dataclass(frozen=True, eq=False)
class Finding:
    """A tested difference, before any correction."""

    evidence: Evidence
    metric: str
    names: tuple[str, str]
    notes: Notes
    scores: tuple[float, float] = (math.nan, math.nan)
    tested: SignificanceResult = UNDEFINED
    # The fields of its Comparison that depend on what was compared.
    details: Mapping[str, Any] = field(default_factory=dict)


def tabulate(
    families: Iterable[Sequence[Finding]], options: Options, method: str, **settings: Any
) -> tuple[list[Comparison], Notes]:
    comparisons, all_notes, hypothesis = [], [], options.hypothesis()
    for family in families:
        defined = [each for each in family if not math.isnan(each.tested.pvalue)]
        correction = _correction(defined, options, method)
        adjusted = dict(zip(defined, _adjusted(defined, correction, options), strict=True))
        n_tests = max(len(defined), 1) if correction == "holm" else 1
        for each in family:
            plan, tested, notes, needed = each.evidence.plan, each.tested, each.notes, None
            if not hypothesis.rejects(best := min(1.0, tested.floor * n_tests)):
                needed = METHODS[method].resamples_needed(hypothesis, n_tests, plan.design.n_groups)
                notes = notes + diagnostics.out_of_reach(best, options.n_resamples, needed)
            all_notes += notes
            comparisons.append(
                assemble(
                    each.metric,
                    each.names,
                    each.scores,
                    tested,
                    pvalue_adjusted=adjusted.get(each, math.nan),
                    method=method if tested.training_share is None else "welch",
                    hypothesis=hypothesis,
                    notes=notes,
                    bound=plan.metrics[each.metric],
                    settings=plan.settings(
                        correction=correction,
                        instead_of=None if correction == options.correction else options.correction,
                        n_comparisons=max(len(defined), 1),
                        **settings,
                    ),
                    _resamples_needed=needed,
                    _doubt=diagnostics.doubt_in(notes),
                    **{
                        "n_samples": plan.design.n_rows,
                        "n_units": plan.design.units.count,
                        **each.details,
                    },
                )
            )
    return comparisons, all_notes


def _correction(family: Sequence[Finding], options: Options, method: str) -> str | None:
    """Holm multiplies the smallest p that the resamples can give, perhaps out of reach."""
    if options.correction != "holm" or len(family) < 2 or not METHODS[method].bootstrap_test:
        return options.correction
    floor = max(each.tested.floor for each in family)
    can_step_down = all(each.tested.distribution is not None for each in family)
    is_reachable = options.hypothesis().rejects(floor * len(family))
    return "max_t" if can_step_down and not is_reachable else "holm"


def _adjusted(family: Sequence[Finding], correction: str | None, options: Options) -> list[float]:
    pvalues = np.array([each.tested.pvalue for each in family])
    if correction != "max_t" or len(family) < 2:
        return list(adjust(pvalues, correction).tolist())
    scores = np.array([each.scores for each in family])
    differences = scores[:, 0] - scores[:, 1]
    errors = np.array([each.tested.distribution for each in family])
    errors -= differences[:, None]
    n_groups = np.array([each.evidence.plan.design.n_groups or math.inf for each in family])
    tolerance = tolerance_between(0, np.abs(scores).max(axis=1))
    excess = differences - options.null_difference
    stepped = step_down(excess, errors, options.alternative, n_groups, tolerance)
    # A pair's own p allows for skew, undefined resamples and unseen rows.
    return list(np.maximum(stepped, pvalues).tolist())
