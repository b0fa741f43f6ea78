"""From models and a test set to a table: choose the pairs, test them, correct the p-values."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np

from skeval._evidence import diagnostics
from skeval._evidence.evidence import Evidence
from skeval._evidence.methods import check_fit, run_tests
from skeval._evidence.models import Models
from skeval._evidence.pair import Pair, models_in, row_merits
from skeval._evidence.plan import Options, make_plan
from skeval._evidence.survey import resample, survey
from skeval._inference.corrections import adjust, step_down
from skeval._inference.hypothesis import SignificanceResult, tolerance_between
from skeval._inference.methods import METHODS
from skeval._inputs.eval_set import EvalSet
from skeval._inputs.options import one_of
from skeval._notes import Notes, emit, gate_effect, messages
from skeval._results.comparison import Comparison, assemble
from skeval._results.table import ComparisonTable
from skeval._typing import Data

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
                    _doubt=gate_effect(notes),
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


def compare_models(
    eval_set: EvalSet,
    models: Models,
    options: Options,
    by: Data = None,
    aliases: Mapping[str, str] = {},
) -> ComparisonTable:
    """``aliases`` are other names that the models answer to."""
    baseline = None if options.baseline is None else str(options.baseline)
    baseline = aliases.get(baseline or "", baseline)
    names = _choose_pairs(list(models), baseline, options.alternative)
    plan = make_plan(eval_set, options, models)
    check_fit(plan, models)
    parts = resample(survey(plan, models, by, pairs=names))
    shared = parts[0].plan.notes
    whole, *slices = (_findings(part, names, shared) for part in parts)
    # The whole test set is a family of its own, and all the slices of a metric are another.
    families = [[each for each in whole if each.metric == metric] for metric in plan.metrics]
    families += [[each for own in slices for each in own if each.metric == m] for m in plan.metrics]
    comparisons, notes = tabulate(families, options, options.method, baseline=baseline)
    emit(notes)
    return ComparisonTable(
        tuple(comparisons), _merged_warnings=messages(notes), _aliases=tuple(aliases.items())
    )


def _findings(evidence: Evidence, names: Sequence[tuple[str, str]], shared: Notes) -> list[Finding]:
    """``shared`` are the notes of the whole test set, which hold for every slice."""
    pairs = [evidence.pair(metric, each) for metric in evidence.scored for each in names]
    undefined, details = dict(evidence.undefined), {"slice": evidence.label}
    try:
        results, intervals = run_tests(evidence, pairs)
    except ValueError as error:
        if evidence.slice is None:
            raise
        undefined |= {m: diagnostics.undefined_in_slice(m, error) for m in evidence.scored}
        pairs, results, intervals = [], [], {}
    merits = {model: row_merits(model, evidence.plan.eval_set) for model in models_in(pairs)}
    findings = [
        Finding(evidence, metric, each, evidence.placed(why), details=details)
        for metric, why in undefined.items()
        for each in names
    ]
    for pair, tested in zip(pairs, results, strict=True):
        notes = evidence.placed(_notes(evidence, pair, tested))
        notes = notes if evidence.slice is None else shared + notes
        own: dict[str, Any] = {
            "interval_a": intervals.get(pair.a),
            "interval_b": intervals.get(pair.b),
        }
        if (a := merits[pair.a]) is not None and (b := merits[pair.b]) is not None:
            own |= {"wins": int(np.count_nonzero(a > b)), "losses": int(np.count_nonzero(b > a))}
        findings.append(
            Finding(evidence, pair.metric, pair.names, notes, pair.scores, tested, details | own)
        )
    return findings


def _notes(evidence: Evidence, pair: Pair, tested: SignificanceResult) -> Notes:
    plan = evidence.plan
    notes = [*plan.notes, *pair.a.notes, *pair.b.notes]
    # McNemar's test is exact however few rows differ.
    influence = None if plan.options.method == "mcnemar" else evidence.of_pair(pair)
    notes += diagnostics.of_difference(pair, influence, plan.eval_set.weight)
    if tested.interval is not None:
        for name, model in zip(pair.names, (pair.a, pair.b), strict=True):
            own = evidence.influence[model]
            notes += diagnostics.of_score(pair.metric, name, model, own, unless_mended=True)
            notes += evidence.bias_notes(pair.metric, model)
    if tested.training_share is not None:
        difference = evidence.scores[pair.a] - evidence.scores[pair.b]
        notes += diagnostics.undefined(pair.metric, difference.values)
    if tested.distribution is None:
        return notes + diagnostics.without_variance(pair.metric, tested)
    return notes + diagnostics.undefined(pair.metric, tested.distribution)


def _choose_pairs(
    names: Sequence[str], baseline: str | None, alternative: str
) -> list[tuple[str, str]]:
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
