"""From models and a test set to a table: choose the pairs, test them, correct the p-values."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from skeval._holdout.diagnostics import MIN_DISAGREEMENTS
from skeval._holdout.methods import METHODS, Outcome, Pair, check_fit
from skeval._holdout.options import Options
from skeval._holdout.study import Study
from skeval._inference.corrections import adjust
from skeval._inputs.eval_set import EvalSet
from skeval._inputs.options import one_of
from skeval._resampling.engine import check_size
from skeval._results.comparison import Comparison
from skeval._results.records import read_interval
from skeval._results.table import ComparisonTable
from skeval._scoring.responses import Responses
from skeval._warnings import Notes, emit, messages
from skeval.exceptions import SkevalWarning, SmallSampleWarning


def compare_models(
    eval_set: EvalSet, models: Mapping[str, Responses], options: Options
) -> ComparisonTable:
    baseline = None if options.baseline is None else str(options.baseline)
    names = _choose_pairs(list(models), baseline, options.alternative)
    study = Study(eval_set, models, options)
    check_fit(study)
    n_kept = (len(names) + len(models)) * len(study.metrics)
    check_size(n_kept, options.n_resamples, ", or name a baseline to compare fewer pairs")
    entries = {(entry.metric, entry.model): entry for entry in study.entries()}
    pairs = [
        Pair(entries[metric, a], entries[metric, b], len(eval_set.truth))
        for metric in study.metrics
        for a, b in names
    ]
    outcomes = list(METHODS[options.method](study, pairs))
    by_metric = np.reshape([each.tested.pvalue for each in outcomes], (-1, len(names)))
    adjusted = np.concatenate([adjust(pvalues, options.correction) for pvalues in by_metric])
    settings = study.settings(
        correction=options.correction, n_comparisons=len(names), baseline=baseline
    )
    comparisons, all_notes = [], []
    for pair, outcome, pvalue in zip(pairs, outcomes, adjusted.tolist(), strict=True):
        notes = [*study.notes, *pair.a.notes, *pair.b.notes, *_few_disagreements(pair, eval_set)]
        notes += (
            _labels_as_scores(pair) + outcome.notes + _out_of_reach(outcome, len(names), options)
        )
        all_notes += notes
        comparisons.append(
            Comparison(
                metric=pair.a.metric,
                name_a=pair.a.model,
                name_b=pair.b.model,
                score_a=pair.a.prepared.score,
                score_b=pair.b.prepared.score,
                difference=pair.difference,
                confidence_interval=read_interval(outcome.tested.interval),
                standard_error=outcome.tested.standard_error,
                pvalue=outcome.tested.pvalue,
                pvalue_adjusted=pvalue,
                significant=options.hypothesis().rejects(pvalue),
                method=options.method,
                alternative=options.alternative,
                confidence_level=options.confidence_level,
                null_difference=options.null_difference,
                n_samples=len(eval_set.truth),
                n_units=study.design.units.count,
                warnings=messages(notes),
                settings=settings,
                **outcome.details,
            )
        )
    emit(all_notes)
    return ComparisonTable(tuple(comparisons))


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


def _few_disagreements(pair: Pair, eval_set: EvalSet) -> Notes:
    matters = pair.differs & pair.a.prepared.kernel.reads()
    count = int(np.count_nonzero(matters if eval_set.weight is None else eval_set.weight[matters]))
    if count >= MIN_DISAGREEMENTS:
        return []
    finding = "give identical predictions"
    if in_all := np.count_nonzero(pair.differs):
        which = f" that {pair.a.metric} counts" if count < in_all else ""
        finding = f"disagree on only {count} of the rows{which} (fewer than {MIN_DISAGREEMENTS})"
    return [
        SmallSampleWarning(
            f"{pair.a.model!r} and {pair.b.model!r} {finding}, so this test set says little "
            "about how they differ."
        )
    ]


def _labels_as_scores(pair: Pair) -> Notes:
    if pair.a.bound.response not in ("score", "probability"):
        return []
    # A fitted model is asked for its scores; only stored ones can be of the wrong kind.
    stored = [e.prepared.outputs[0] for e in (pair.a, pair.b) if e.prepared.classes is None]
    hard = [
        c for c in stored if (c.numbers.min(), c.numbers.max()) == (0, 1) and not c.is_continuous
    ]
    if len(stored) != 2 or len(hard) != 1:
        return []
    return [
        SkevalWarning(
            f"{hard[0].name} holds only 0 and 1, while the other model gives scores. If these are "
            f"predicted labels, {pair.a.metric} is unfair to it; pass its scores."
        )
    ]


def _out_of_reach(outcome: Outcome, n_pairs: int, options: Options) -> Notes:
    best = min(1.0, outcome.floor * (n_pairs if options.correction == "holm" else 1))
    if options.hypothesis().rejects(best):
        return []
    return [
        SmallSampleWarning(
            f"Nothing can be significant here: with {options.n_resamples:,} resamples the "
            f"smallest possible adjusted p is {best:.2g}. Raise n_resamples, compare fewer pairs "
            "or, with few groups, collect more."
        )
    ]
