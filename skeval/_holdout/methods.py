"""Run each method of comparison on pairs of scored models."""

from collections.abc import Sequence
from typing import TypeAlias, get_args

import numpy as np

from skeval._holdout.pair import Pair, models_in
from skeval._holdout.plan import Plan
from skeval._inference import analytic
from skeval._inference.hypothesis import Hypothesis, SignificanceResult, scale_of
from skeval._inference.methods import METHODS, MethodName
from skeval._inference.resampled import Resampled
from skeval._inference.resampling_tests import permutation
from skeval._resampling.engine import run
from skeval._resampling.progress import progress
from skeval._resampling.swaps import swap_job
from skeval._results.records import ConfidenceInterval, within
from skeval._scoring.scored_model import ScoredModel
from skeval._typing import Bools

# Each pair's test, and the interval of each model's own score where the method gives one.
Tested: TypeAlias = tuple[list[SignificanceResult], dict[ScoredModel, ConfidenceInterval]]


def check_fit(plan: Plan) -> None:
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

    if reason := misfit(options.method):
        fitting = [repr(name) for name in get_args(MethodName) if not misfit(name)]
        raise ValueError(f"method={options.method!r} {reason}. Use {' or '.join(fitting)}.")


def run_tests(plan: Plan, pairs: Sequence[Pair]) -> Tested:
    others = {"permutation": _permutation, "mcnemar": _mcnemar, "delong": _delong}
    return others.get(plan.options.method, _bootstrap)(plan, pairs)


def _floor(plan: Plan) -> float:
    options, n_groups = plan.options, plan.design.n_groups
    method = METHODS[options.method]
    return method.smallest_pvalue(options.alternative, options.n_resamples, n_groups)


def _bootstrap(plan: Plan, pairs: Sequence[Pair]) -> Tested:
    options, models = plan.options, models_in(pairs)
    test = METHODS[options.method].bootstrap_test
    assert test is not None
    resampled = plan.resample([each.kernel for each in models], [each.score for each in models])
    scores = dict(zip(models, resampled, strict=True))
    intervals = {
        model: within(model.bound.bounds, scores[model].interval(options.confidence_level))
        for model in models
    }
    results = []
    for pair in pairs:
        hypothesis = options.hypothesis(scale_of(pair.scores, intervals[pair.a], intervals[pair.b]))
        tested = test(scores[pair.a] - scores[pair.b], hypothesis)
        if not hypothesis.null and not pair.differs.any():
            # Identical outputs cannot differ on any resample, whether it is defined or not.
            tested = SignificanceResult(1.0, hypothesis.interval(0, 0), 0.0, tested.distribution)
        results.append(tested._replace(floor=_floor(plan)))
    return results, intervals


def _permutation(plan: Plan, pairs: Sequence[Pair]) -> Tested:
    options, results = plan.options, {}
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


def _mcnemar(plan: Plan, pairs: Sequence[Pair]) -> Tested:
    wrong = {each: plan.eval_set.truth.differs_from(each.outputs[0]) for each in models_in(pairs)}

    def test(a: Bools, b: Bools) -> SignificanceResult:
        return analytic.mcnemar(int((b & ~a).sum()), int((a & ~b).sum()), plan.options.hypothesis())

    return [test(wrong[pair.a], wrong[pair.b]) for pair in pairs], {}


def _delong(plan: Plan, pairs: Sequence[Pair]) -> Tested:
    options, cluster = plan.options, plan.design.units.of_row
    two_sided = Hypothesis(confidence_level=options.confidence_level)
    placements, intervals, results = {}, {}, []
    for model in models_in(pairs):
        if (found := model.kernel.placements()) is None:
            raise ValueError(
                "method='delong' is only for binary ROC AUC, and this one averages over classes. "
                "Use 'percentile' or 'shift' or 'permutation'."
            )
        placements[model], is_positive = found
        error = analytic.delong_error(placements[model], is_positive, cluster)
        interval = analytic.wald(model.score, error, two_sided).interval
        intervals[model] = within(model.bound.bounds, interval or ())
    for pair in pairs:
        error = analytic.delong_error(placements[pair.a] - placements[pair.b], is_positive, cluster)
        hypothesis = options.hypothesis(scale_of(pair.scores))
        results.append(analytic.wald(pair.difference, error, hypothesis))
    return results, intervals
