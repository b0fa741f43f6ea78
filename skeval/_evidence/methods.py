"""Choose how a call's differences are tested, and run the two exact tests."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

import numpy as np

from skeval._evidence import diagnostics
from skeval._evidence.bootstrap import Bootstrap, OverRuns, resample
from skeval._evidence.delta import DeLong, Delta
from skeval._evidence.evidence import Evidence
from skeval._evidence.models import Models
from skeval._evidence.over_folds import OverFolds
from skeval._evidence.plan import Options, Plan
from skeval._evidence.scores import ModelScore, Pair
from skeval._evidence.uncertainty import PairedTest, Uncertainty
from skeval._inference.distribution import TestResult
from skeval._inference.hypothesis import Hypothesis, scale_of
from skeval._inference.significance import METHODS, MethodName, mcnemar, permutation
from skeval._inputs.options import one_of
from skeval._kernels.base import Kernel
from skeval._notes import Notes
from skeval._resampling import engine
from skeval._resampling.progress import progress
from skeval._resampling.swaps import swap_job
from skeval._typing import Bools


def check_method(plan: Plan, models: Models, choices: Sequence[str] = get_args(MethodName)) -> None:
    """Refuse a method that does not fit the options or the metrics, and name those that do."""
    options = plan.options
    one_of(*choices)("method", options.method)
    if (
        plan.folds is None
        and _has_runs(models)
        and (not plan.method.is_bootstrap or options.correction == "max_t")
    ):
        raise ValueError(
            "Runs have a test of their own, since no other allows for training. Pass neither "
            "method nor correction='max_t'."
        )
    if options.correction == "max_t" and not plan.method.is_bootstrap:
        raise ValueError(
            f"correction='max_t' needs shared resamples, which method={options.method!r} lacks. "
            "Use 'holm', or method='adjusted'."
        )
    if reason := _why_unfit(options.method, plan):
        fitting = [repr(name) for name in choices if not _why_unfit(name, plan)]
        raise ValueError(f"method={options.method!r} {reason}. Use {' or '.join(fitting)}.")


def _has_runs(models: Models) -> bool:
    return any(len(runs) > 1 for runs in models.values())


def _why_unfit(name: str, plan: Plan) -> str | None:
    method = METHODS[name]
    metrics = plan.metrics.values()
    for bound in metrics:
        if name in bound.metric.unfit_methods:
            return f"does not hold for {bound.name}"
        if method.only_for and (bound.metric.test != name or bound.sign < 0):
            return f"is only for skeval's {method.only_for}, not for {bound.name}"
    if plan.options.average == "slices" and name in ("permutation", "mcnemar", "delong"):
        return "cannot allow for average='slices'"
    is_used = {
        "null_difference": plan.options.null_difference != 0,
        "stratify": plan.options.stratify,
        "block_length": plan.options.block_length not in (None, 1),
        "groups": plan.design.groups is not None,
        "sample_weight": plan.eval_set.weight is not None,
        "max_fpr": any(each.params.get("max_fpr") not in (None, 1) for each in metrics),
    }
    return next((f"cannot allow for {each}" for each in method.refuses if is_used[each]), None)


def uncertainty_of(
    parts: Sequence[Evidence], extras: Sequence[Sequence[Kernel]] = ()
) -> Uncertainty:
    """Return the uncertainty of a test set and its slices. This runs any resampling.

    ``extras`` has, for each part, the kernels of any further scores, such as those of each class.
    """
    plan = parts[0].plan
    if plan.options.method == "delta":
        return Delta(plan.options, plan.seed)
    if plan.options.method == "delong":
        return DeLong(plan.options, plan.seed)
    resamples, is_first_order = resample(parts, extras or [()] * len(parts))
    bootstrap = Bootstrap(plan.options, resamples)
    if plan.folds is not None:
        bootstrap = OverFolds(plan.options, resamples, plan.folds.fold_of_row)
    elif _has_runs(parts[0].models):
        bootstrap = OverRuns(plan.options, resamples, plan.seed)
    bootstrap.is_first_order = is_first_order
    return bootstrap


def paired_test_of(parts: Sequence[Evidence]) -> PairedTest:
    plan = parts[0].plan
    if plan.options.method == "permutation":
        return Permutation(plan.options, plan.seed)
    if plan.options.method == "mcnemar":
        return McNemar(plan.options)
    return uncertainty_of(parts)


class Permutation(PairedTest):
    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options)
        self._seed = seed

    def difference(self, pair: Pair, hypothesis: Hypothesis) -> TestResult:
        options = self.options
        job, n_patterns = swap_job(
            pair.a.design,
            pair.a.kernel,
            pair.b.kernel,
            pair.differs,
            options.n_resamples,
            self._seed,
        )
        total = n_patterns or options.n_resamples
        label = f"Permuting {pair.a.name} and {pair.b.name}"
        with progress(options.verbose, label, total) as advance:
            (swapped,) = engine.run(job, total, options.n_jobs, advance)
        swapped[np.isinf(swapped)] = np.nan
        scale = scale_of([pair.a.value, pair.b.value], swapped.tolist())
        return permutation(pair.value, swapped, replace(hypothesis, scale=scale), bool(n_patterns))

    def notes_on_difference(self, pair: Pair, tested: TestResult) -> Notes:
        notes = pair.a.model.notes + pair.b.model.notes + diagnostics.of_difference(pair)
        return notes + diagnostics.of_test(pair.a.metric, tested)


class McNemar(PairedTest):
    def difference(self, pair: Pair, hypothesis: Hypothesis) -> TestResult:
        a_is_wrong = _is_wrong(pair.a)
        b_is_wrong = _is_wrong(pair.b)
        only_a = int(np.count_nonzero(b_is_wrong & ~a_is_wrong))
        only_b = int(np.count_nonzero(a_is_wrong & ~b_is_wrong))
        return mcnemar(pair.value, only_a, only_b, hypothesis)

    def notes_on_difference(self, pair: Pair, tested: TestResult) -> Notes:
        # The test is exact however few rows dominate.
        return pair.a.model.notes + pair.b.model.notes + diagnostics.few_disagreements(pair)


def _is_wrong(score: ModelScore) -> Bools:
    values = score.kernel.row_values()
    if values is None:
        return score.eval_set.truth.differs_from(score.model.outputs[0])
    if not np.isin(values, (0, 1)).all():
        raise ValueError(
            "method='mcnemar' needs every row to score 0 or 1. Use 'adjusted' or 'permutation'."
        )
    return np.equal(values, 0)
