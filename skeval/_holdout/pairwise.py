"""From models and a test set to a table: choose the pairs, test them, correct the p-values."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from skeval._holdout import diagnostics
from skeval._holdout.evidence import Evidence, gather
from skeval._holdout.methods import check_fit, run_tests
from skeval._holdout.options import Options
from skeval._holdout.pair import Pair
from skeval._holdout.plan import make_plan
from skeval._inference.corrections import adjust
from skeval._inference.hypothesis import SignificanceResult
from skeval._inputs.eval_set import EvalSet
from skeval._inputs.options import one_of
from skeval._resampling.engine import check_size
from skeval._results.comparison import assemble
from skeval._results.table import ComparisonTable
from skeval._scoring.responses import Responses
from skeval._warnings import Notes, emit, messages


def compare_models(
    eval_set: EvalSet, models: Mapping[str, Responses], options: Options
) -> ComparisonTable:
    baseline = None if options.baseline is None else str(options.baseline)
    names = _choose_pairs(list(models), baseline, options.alternative)
    plan = make_plan(eval_set, options, models.values())
    check_fit(plan)
    n_kept = (len(names) + len(models)) * len(plan.metrics)
    check_size(n_kept, options.n_resamples, ", or name a baseline to compare fewer pairs")
    pairs, by_metric = [], []
    for metric in plan.metrics:
        scored = plan.score(metric, models)
        by_metric.append(list(scored.values()))
        pairs += [Pair(metric, (a, b), scored[a], scored[b], len(eval_set.truth)) for a, b in names]

    evidence = gather(plan, by_metric, pairs)
    results, intervals = run_tests(evidence, pairs)
    families = np.reshape([each.pvalue for each in results], (-1, len(names)))
    adjusted = np.concatenate([adjust(pvalues, options.correction) for pvalues in families])
    settings = evidence.plan.settings(
        correction=options.correction, n_comparisons=len(names), baseline=baseline
    )
    comparisons, all_notes = [], []
    for pair, tested, pvalue in zip(pairs, results, adjusted.tolist(), strict=True):
        notes = _notes(evidence, pair, tested, len(names))
        all_notes += notes
        comparisons.append(
            assemble(
                pair.metric,
                pair.names,
                pair.scores,
                tested,
                intervals=(intervals.get(pair.a), intervals.get(pair.b)),
                pvalue_adjusted=pvalue,
                method=options.method,
                hypothesis=options.hypothesis(),
                n_samples=plan.design.n_rows,
                n_units=plan.design.units.count,
                notes=notes,
                greater_is_better=pair.a.bound.greater_is_better,
                settings=settings,
            )
        )
    emit(all_notes)
    return ComparisonTable(tuple(comparisons), _merged_warnings=messages(all_notes))


def _notes(evidence: Evidence, pair: Pair, tested: SignificanceResult, n_pairs: int) -> Notes:
    plan = evidence.plan
    notes = [*plan.notes, *pair.a.notes, *pair.b.notes]
    # McNemar's test is exact however few rows differ.
    influence = None if plan.options.method == "mcnemar" else evidence.of_pair(pair)
    notes += diagnostics.of_difference(pair, influence, plan.eval_set.weight)
    if tested.interval is not None:
        for name, model in zip(pair.names, (pair.a, pair.b), strict=True):
            own = evidence.influence[model]
            notes += diagnostics.of_score(pair.metric, name, model, own, unless_mended=True)
    if tested.distribution is None:
        notes += diagnostics.without_variance(pair.metric, tested)
    else:
        notes += diagnostics.undefined(pair.metric, tested.distribution)
    return notes + diagnostics.out_of_reach(tested.floor, n_pairs, plan.options)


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
