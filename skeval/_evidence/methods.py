"""Choose how a call is tested, and run the methods that need no bootstrap."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, get_args

import numpy as np
from scipy import sparse

from skeval._evidence import diagnostics
from skeval._evidence.evidence import Evidence
from skeval._evidence.models import Models
from skeval._evidence.plan import Options, Plan
from skeval._evidence.scores import Influence, ModelScore, Pair, Score
from skeval._evidence.uncertainty import (
    Bootstrap,
    OverFolds,
    OverRuns,
    PairedTest,
    Uncertainty,
    resample,
)
from skeval._inference.corrections import Round
from skeval._inference.distribution import (
    Hypothesis,
    Resampled,
    SamplingDistribution,
    TestResult,
    safe_unit,
    scale_of,
)
from skeval._inference.significance import METHODS, MethodName, delong_error, mcnemar, permutation
from skeval._inference.widening import few_groups_factor
from skeval._inputs.options import one_of
from skeval._kernels.base import Kernel
from skeval._kernels.loops import divide
from skeval._notes import Notes
from skeval._resampling import engine
from skeval._resampling.design import SamplingDesign
from skeval._resampling.resamples import swap_job
from skeval._resampling.workers import progress
from skeval._typing import Bools, Floats, Ints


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
        return super().notes_on_difference(pair, tested) + diagnostics.of_test(
            pair.a.metric, tested
        )


class McNemar(PairedTest):
    def difference(self, pair: Pair, hypothesis: Hypothesis) -> TestResult:
        a_is_wrong = _is_wrong(pair.a)
        b_is_wrong = _is_wrong(pair.b)
        only_a = int(np.count_nonzero(b_is_wrong & ~a_is_wrong))
        only_b = int(np.count_nonzero(a_is_wrong & ~b_is_wrong))
        return mcnemar(pair.value, only_a, only_b, hypothesis)


def _is_wrong(score: ModelScore) -> Bools:
    values = score.kernel.row_values()
    if values is None:
        return score.eval_set.truth.differs_from(score.model.outputs[0])
    if not np.isin(values, (0, 1)).all():
        raise ValueError(
            "method='mcnemar' needs every row to score 0 or 1. Use 'adjusted' or 'permutation'."
        )
    return np.equal(values, 0)


class Delta(Uncertainty):
    """The delta method: a score's variance is the sum of the squared influences of its units."""

    unpaired_method = "unpaired_delta"

    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options)
        self._seed = seed
        self._errors_by_class: dict[Kernel, Floats] = {}

    def _notes_on_bias(self, score: ModelScore) -> Notes:
        return diagnostics.small_classes(score)

    def _of_score(self, score: Score) -> SamplingDistribution:
        if score.influence is not None:
            return _student(score.value, _norm(_terms(score.influence)), score.n_groups)
        if score.kernel not in self._errors_by_class:
            self._errors_by_class[score.kernel] = _errors_by_class(score.kernel, score.design)
        error = self._errors_by_class[score.kernel][score.column]
        return _student(score.value, error, score.n_groups)

    def _of_pair(self, pair: Pair) -> SamplingDistribution:
        if pair.is_paired:
            terms = _terms(pair.influence)
        elif pair.a.design.is_drawn_apart or pair.b.design.is_drawn_apart:
            terms = np.concatenate([_terms(pair.a.influence), _terms(pair.b.influence)])
        else:
            terms = _terms(pair.a.influence) - _terms(pair.b.influence)
        return _student(pair.value, _norm(terms), pair.n_groups)

    def _rounds(self, scores: Sequence[ModelScore]) -> Sequence[Round]:
        """Draw the scores from the normal distribution that their resamples would tend to."""
        # Each model is measured from the first, so that the little by which near-equal models
        # differ is not lost to rounding in the covariance.
        table = np.array([_terms(score.influence) for score in scores])
        table[1:] -= table[0]
        norms = np.array([_norm(each) or 1.0 for each in table])
        table /= norms[:, None]
        variances, axes = np.linalg.eigh(table @ table.T)
        root = (axes * np.sqrt(np.maximum(variances, 0))) @ axes.T
        shape = len(scores), self.options.n_resamples
        errors = norms[:, None] * root @ np.random.default_rng(self._seed).normal(size=shape)
        errors[1:] += errors[0]
        observed = np.array([score.value for score in scores])
        return [Round(np.arange(len(scores)), Resampled(observed, observed[:, None] + errors))]


class DeLong(Delta):
    """The delta method for a binary AUC, with each class's variance estimated on its own."""

    def _of_score(self, score: Score) -> SamplingDistribution:
        return self._delong(score.value, score, score.influence)

    def _of_pair(self, pair: Pair) -> SamplingDistribution:
        return self._delong(pair.value, pair.a, pair.influence)

    def _delong(
        self, value: float, score: Score, influence: Influence | None
    ) -> SamplingDistribution:
        is_positive = score.kernel.positives()
        if is_positive is None or influence is None or influence.of_rows is None:
            raise ValueError(
                "method='delong' is only for binary ROC AUC, and this one averages over classes. "
                "Use 'adjusted' or 'shift' or 'permutation'."
            )
        error = delong_error(influence.of_rows, is_positive, score.design.units.of_row)
        return SamplingDistribution(value, error, n_groups=score.n_groups)


def _student(value: float, error: float, n_groups: float | None) -> SamplingDistribution:
    return SamplingDistribution(value, float(error)).adjusted(
        standard_error=float(error * few_groups_factor(n_groups)),
        n_groups=n_groups,
        degrees_of_freedom=n_groups and n_groups - 1,
    )


def _terms(influence: Influence | None) -> Floats:
    """Return the independent parts of a value's error, whose squares add up to its variance.

    They are over the units of the whole test set, so those of two slices can be subtracted.
    """
    assert influence is not None
    design = influence.design
    values = influence.values
    if design.whole is not None and design.origin is not None and not design.is_drawn_apart:
        rows = design.origin
        design = design.whole
        units = rows if design.groups is None else np.unique(design.groups.codes[rows])
        values = np.zeros(design.units.count)
        values[units] = influence.values
    first_rows, sizes = design.cells or (slice(None), 1)
    if design.strata is not None:
        strata = design.strata.codes[first_rows]
        means = np.bincount(strata, values * sizes) / design.strata.counts
        values = values - means[strata]
    if design.cells:
        values = values * np.sqrt(sizes)
    return values


def _norm(terms: Floats) -> float:
    unit = safe_unit(terms)
    if unit != 1:
        terms = terms / unit
    return unit * math.sqrt(np.einsum("i,i->", terms, terms))


def _errors_by_class(kernel: Any, design: SamplingDesign) -> Floats:
    """Return the standard errors of all classes' ratios at once, from sparse tables of rows."""
    top, bottom = kernel.rule.ratio.terms(kernel.counts_by_row())
    total = bottom.sum(axis=0)
    ratios = divide(top.sum(axis=0), total, 0.0)
    influence = (top - bottom.multiply(ratios)).multiply(divide(1, total, 0))

    def sum_of_squares(unit_of_row: Ints, scale: Any = 1) -> Any:
        rows = np.arange(len(unit_of_row))
        sums = sparse.csr_array((scale * np.ones(len(rows)), (unit_of_row, rows))) @ influence
        return sums.multiply(sums).sum(axis=0)

    variance = sum_of_squares(design.groups.codes if design.groups else np.arange(design.n_rows))
    strata = (design.whole or design).strata
    if strata is not None:
        codes = strata.codes if design.origin is None else strata.codes[design.origin]
        variance -= sum_of_squares(codes, strata.counts[codes] ** -0.5)
    return np.asarray(np.sqrt(np.maximum(variance, 0)))
