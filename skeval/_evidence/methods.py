"""Run each method of comparison on pairs of scored models."""

from collections.abc import Sequence
from typing import TypeAlias, get_args

import numpy as np

from skeval._evidence import delta
from skeval._evidence.diagnostics import is_fragile
from skeval._evidence.evidence import Evidence
from skeval._evidence.influence import Influence
from skeval._evidence.models import Models
from skeval._evidence.pair import Pair, models_in
from skeval._evidence.plan import Plan
from skeval._inference import analytic
from skeval._inference.hypothesis import Hypothesis, SignificanceResult, scale_of
from skeval._inference.methods import METHODS, MethodName
from skeval._inference.resampled import Resampled
from skeval._inference.resampling_tests import permutation
from skeval._inference.runs import welch
from skeval._inference.score_intervals import widen_auc
from skeval._inference.small_samples import Concordance
from skeval._inputs.arrays import InputArray
from skeval._resampling.engine import run
from skeval._resampling.progress import progress
from skeval._resampling.swaps import swap_job
from skeval._results.records import ConfidenceInterval, within
from skeval._scoring.scored_model import ScoredModel
from skeval._typing import Bools

# Each pair's test, and the interval of each model's own score where the method gives one.
Tested: TypeAlias = tuple[list[SignificanceResult], dict[ScoredModel, ConfidenceInterval]]


def check_fit(plan: Plan, models: Models, choices: Sequence[str] = get_args(MethodName)) -> None:
    """Refuse a method that does not fit the options or the metrics, and name those that do."""
    options, metrics = plan.options, plan.metrics.values()
    used = {
        "null_difference": options.null_difference != 0,
        "stratify": options.stratify,
        "block_length": options.block_length is not None,
        "groups": plan.design.groups is not None,
        "sample_weight": plan.eval_set.weight is not None,
        "max_fpr": any(each.params.get("max_fpr") not in (None, 1) for each in metrics),
    }

    def misfit(name: str) -> str | None:
        method = METHODS[name]
        for bound in metrics:
            if method.only_for and (bound.metric.test != name or bound.sign < 0):
                return f"is only for skeval's {method.only_for}, not for {bound.name}"
        return next((f"cannot allow for {each}" for each in method.refuses if used[each]), None)

    has_runs = any(len(runs) > 1 for runs in models.values())
    if has_runs and (options.method != "percentile" or options.correction == "max_t"):
        raise ValueError(
            "Runs have a test of their own, since no other allows for training. Pass neither "
            "method nor correction='max_t'."
        )
    if options.correction == "max_t" and not METHODS[options.method].bootstrap_test:
        raise ValueError(
            f"correction='max_t' needs shared resamples, which method={options.method!r} lacks. "
            "Use 'holm', or method='percentile'."
        )
    if reason := misfit(options.method):
        fitting = [repr(name) for name in choices if not misfit(name)]
        raise ValueError(f"method={options.method!r} {reason}. Use {' or '.join(fitting)}.")


def run_tests(evidence: Evidence, pairs: Sequence[Pair]) -> Tested:
    others = {"permutation": _permutation, "mcnemar": _mcnemar, "delong": _delong, "delta": _delta}
    return others.get(evidence.plan.options.method, _bootstrap)(evidence, pairs)


def _floor(plan: Plan) -> float:
    options, n_groups = plan.options, plan.design.n_groups
    method = METHODS[options.method]
    return method.smallest_pvalue(options.alternative, options.n_resamples, n_groups)


def _bootstrap(evidence: Evidence, pairs: Sequence[Pair]) -> Tested:
    options, scores, runs = evidence.plan.options, evidence.scores, evidence.runs
    test = METHODS[options.method].bootstrap_test
    assert test is not None
    intervals = {model: evidence.estimate(model).confidence_interval for model in models_in(pairs)}
    results = []
    for pair in pairs:
        difference, both = scores[pair.a] - scores[pair.b], (pair.a, pair.b)
        hypothesis = options.hypothesis(
            scale_of(pair.scores, intervals[pair.a], intervals[pair.b]),
            max(evidence.row_share(model, difference.standard_error > 0) for model in both),
        )
        if arms := [runs[model] for model in both if model.runs]:
            results.append(welch(difference, arms, hypothesis))
            continue
        tested = test(difference, hypothesis)
        if not hypothesis.null and not pair.differs.any():
            # Identical outputs cannot differ on any resample, whether it is defined or not.
            tested = tested._replace(
                pvalue=1.0, interval=hypothesis.interval(0, 0), standard_error=0.0
            )
        results.append(tested._replace(floor=_floor(evidence.plan)))
    return results, intervals


def _permutation(evidence: Evidence, pairs: Sequence[Pair]) -> Tested:
    plan, options, results = evidence.plan, evidence.plan.options, {}
    by_names: dict[tuple[str, str], list[Pair]] = {}
    for pair in pairs:
        by_names.setdefault(pair.names, []).append(pair)
    for names, same in by_names.items():
        kernels = [(pair.a.kernel, pair.b.kernel) for pair in same]
        differs = np.any([pair.differs for pair in same], axis=0)
        job, n_exact = swap_job(plan.design, kernels, differs, options.n_resamples, plan.seed)
        total = n_exact or options.n_resamples
        with progress(options.verbose, "Permuting {} and {}".format(*names), total) as advance:
            values = run(job, total, options.n_jobs, advance)
        values[np.isinf(values)] = np.nan
        swapped = Resampled(np.array([pair.difference for pair in same]), values, None)
        for pair, row in zip(same, swapped, strict=True):
            hypothesis = options.hypothesis(scale_of(pair.scores, np.abs(row.values).tolist()))
            results[pair] = permutation(row, hypothesis, bool(n_exact))._replace(floor=_floor(plan))
    return [results[pair] for pair in pairs], {}


def _mcnemar(evidence: Evidence, pairs: Sequence[Pair]) -> Tested:
    plan = evidence.plan
    wrong = {each: _wrong_rows(each, plan.eval_set.truth) for each in models_in(pairs)}

    def test(a: Bools, b: Bools) -> SignificanceResult:
        return analytic.mcnemar(int((b & ~a).sum()), int((a & ~b).sum()), plan.options.hypothesis())

    return [test(wrong[pair.a], wrong[pair.b]) for pair in pairs], {}


def _wrong_rows(model: ScoredModel, truth: InputArray) -> Bools:
    if (values := model.kernel.row_values()) is None:
        return truth.differs_from(model.outputs[0])
    if model.basis is None:
        raise ValueError(
            "method='mcnemar' needs every row to score 0 or 1. Use 'percentile' or 'permutation'."
        )
    return np.equal(values, 0)


def _delong(evidence: Evidence, pairs: Sequence[Pair]) -> Tested:
    options, design = evidence.plan.options, evidence.plan.design
    two_sided = Hypothesis(confidence_level=options.confidence_level)

    def error_of(model: ScoredModel, influence: Influence) -> float:
        if (is_positive := model.kernel.positives()) is None or influence.of_rows is None:
            raise ValueError(
                "method='delong' is only for binary ROC AUC, and this one averages over classes. "
                "Use 'percentile' or 'shift' or 'permutation'."
            )
        return analytic.delong_error(influence.of_rows, is_positive, design.units.of_row)

    intervals, results = {}, []
    for model in models_in(pairs):
        influence = evidence.influence[model]
        error = error_of(model, influence)
        ends = analytic.wald(model.score, error, two_sided).interval or ()
        if is_fragile(influence) and isinstance(model.basis, Concordance):
            level = options.confidence_level
            ends = widen_auc(ends, model.score, error, model.basis, level, design.n_groups)
        intervals[model] = within(model.bound.bounds, ends)
    for pair in pairs:
        error = error_of(pair.a, evidence.of_pair(pair))
        results.append(
            analytic.wald(pair.difference, error, options.hypothesis(scale_of(pair.scores)))
        )
    return results, intervals


def _delta(evidence: Evidence, pairs: Sequence[Pair]) -> Tested:
    plan, results = evidence.plan, []
    for pair in pairs:
        terms = delta.terms(evidence.of_pair(pair))
        row_share = max(evidence.row_share(model, bool(terms.any())) for model in (pair.a, pair.b))
        hypothesis = plan.options.hypothesis(scale_of(pair.scores), row_share)
        results.append(delta.test(pair.difference, terms, plan.design.n_groups, hypothesis))
    return results, {m: evidence.estimate(m).confidence_interval for m in models_in(pairs)}
