"""Score every model on the test set and on its slices, before any interval or test.

In a mean over slices, the slices are fixed. Only their rows, or groups, could have been others.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise

import numpy as np
from scipy import stats

from skeval._evidence import diagnostics
from skeval._evidence.models import Models, every_run
from skeval._evidence.plan import Plan
from skeval._evidence.scores import ModelScore, Pair, derivatives, jackknife
from skeval._evidence.time_order import Subject, settle_blocks
from skeval._inference.widening import size_of_mean
from skeval._inputs.slices import Slice
from skeval._kernels.base import Kernel
from skeval._kernels.means import MeanOverSlices, parts_of
from skeval._notes import Notes, UndefinedError, in_slice, muted
from skeval._resampling.engine import check_size
from skeval._results.records import slice_name
from skeval._scoring.scored_model import ScoredModel, queries_of
from skeval._typing import Data, Floats, Label

# The order of the rows shows in the first few pairs as well as in hundreds.
_MOST_PAIRS_CHECKED = 32
# From this size on, a slice's resamples vary as much as they should.
_ENOUGH_UNITS = 5


@dataclass(frozen=True, eq=False)
class Evidence:
    """The models' scores on the whole test set, or on one slice of it."""

    plan: Plan
    models: Models
    # The scores by metric, and then by the model's name.
    scores: Mapping[str, Mapping[str, ModelScore]]
    # For each metric that has no value on this slice, the reason.
    undefined: Mapping[str, Notes]
    slice: Slice | None = None

    @property
    def label(self) -> Label:
        return None if self.slice is None else self.slice.label

    @property
    def all_scores(self) -> list[ModelScore]:
        return [score for by_name in self.scores.values() for score in by_name.values()]

    def placed(self, notes: Notes) -> Notes:
        """Say which slice some notes are about, and add any advice on the method."""
        advice = diagnostics.better_method(self.plan.options.method, notes)
        if self.slice is not None:
            notes = in_slice(notes, slice_name(self.label))
        return notes + advice


def gather(
    plan: Plan, models: Models, by: Data = None, pairs: Sequence[tuple[str, str]] = ()
) -> list[Evidence]:
    """Return the evidence of the whole test set, and then that of each slice.

    ``pairs`` names the models that will be compared. With ``cv``, this also fits the models.
    """
    slices = plan.read_slices(by)
    _check_queries_are_whole(plan, slices)
    if plan.options.method != "delta":
        n_kept = (len(pairs) + len(every_run(models))) * len(plan.metrics) * (1 + len(slices))
        fix = ", name a baseline to compare fewer pairs, or use leaderboard" if pairs else ""
        check_size(n_kept, plan.options.n_resamples, fix)
    if plan.options.average == "slices":
        check_groups_vary(plan, slices)
    else:
        plan = replace(plan, notes=plan.notes + diagnostics.tiny_slices(slices))
    if plan.folds is not None:
        plan, models = plan.folds.fit(plan)
    whole = _of_whole(plan, models, is_sliced=bool(slices))
    whole = _with_blocks_settled(whole, pairs, slices)
    parts = [_of_slice(whole, each) for each in slices]
    if plan.options.average == "slices":
        whole = _averaged(whole, parts)
    return [whole, *parts]


def _of_whole(plan: Plan, models: Models, is_sliced: bool) -> Evidence:
    scored = {metric: plan.score(metric, models) for metric in plan.metrics}
    if not is_sliced:
        every_model = [model for by_name in scored.values() for model in by_name.values()]
        kernels = [kernel for model in every_model for kernel in parts_of(model.kernel)]
        plan = replace(plan, design=plan.design.pooling(kernels))
    scores = {metric: _scores(plan, metric, by_name) for metric, by_name in scored.items()}
    return Evidence(plan, models, scores, {})


def _with_blocks_settled(
    whole: Evidence, pairs: Sequence[tuple[str, str]], slices: Sequence[Slice]
) -> Evidence:
    plan = whole.plan
    checked = list(islice(pairs or pairwise(whole.models), _MOST_PAIRS_CHECKED))
    subjects: list[Subject] = list(whole.all_scores)
    for by_name in whole.scores.values():
        subjects += [Pair(by_name[a], by_name[b]) for a, b in checked]
    design, notes = settle_blocks(plan.design, plan.options.block_length, subjects, slices=slices)
    if design is plan.design:
        return whole
    if plan.options.stratify or "block_length" in plan.method.refuses:
        option = "stratify=True" if plan.options.stratify else f"method={plan.options.method!r}"
        raise ValueError(
            "Neighbouring rows are alike, as rows in time order or in clusters are, which "
            f"{option} cannot allow for. Leave that out, or pass groups= for clusters. If the rows "
            "are independent and were only sorted, pass block_length=1."
        )
    if plan.folds is not None and plan.folds.are_shuffled:
        notes += diagnostics.order_across_folds()
    plan = replace(plan, design=design, notes=plan.notes + notes)
    scores = {
        metric: _scores(plan, metric, {name: score.model for name, score in by_name.items()})
        for metric, by_name in whole.scores.items()
    }
    return replace(whole, plan=plan, scores=scores)


def _of_slice(whole: Evidence, part: Slice) -> Evidence:
    plan = whole.plan.take(part.rows)
    models = {
        name: [run.take(part.rows, plan.eval_set.X) for run in runs]
        for name, runs in whole.models.items()
    }
    scores, undefined = {}, {}
    for metric in plan.metrics:
        try:
            scores[metric] = _scores_of_slice(plan, metric, models)
        except ValueError as error:
            undefined[metric] = diagnostics.undefined_in_slice(metric, plan.metrics[metric], error)
    return Evidence(plan, models, scores, undefined, part)


def _averaged(whole: Evidence, slices: Sequence[Evidence]) -> Evidence:
    """Replace each score of the whole test set with the mean of the slices' scores."""
    plan = plan_of_mean(whole.plan, [part.plan for part in slices])
    scores, undefined = {}, {}
    for metric, by_name in whole.scores.items():
        lacking = [slice_name(part.label) for part in slices if metric in part.undefined]
        if lacking:
            undefined[metric] = diagnostics.undefined_mean(metric, lacking)
            continue
        means = {
            name: mean_over_slices(pooled.model, [part.scores[metric][name] for part in slices])
            for name, pooled in by_name.items()
        }
        scores[metric] = _scores(plan, metric, means)
    return replace(whole, plan=plan, scores=scores, undefined=undefined)


def _scores_of_slice(plan: Plan, metric: str, models: Models) -> dict[str, ModelScore]:
    weight = plan.eval_set.weight
    if plan.design.units.count < 2 or (weight is not None and not weight.any()):
        raise UndefinedError("there are fewer than two rows or groups that count")
    # A user's function has already raised its warnings, on the whole test set.
    with muted():
        scores = _scores(plan, metric, plan.score(metric, models))
    if all(score.adjustment.sizes == (0,) for score in scores.values()):
        raise UndefinedError("it is 0/0, since none of the rows is of the kind that it counts")
    return scores


def _scores(plan: Plan, metric: str, scored: Mapping[str, ScoredModel]) -> dict[str, ModelScore]:
    kernels = [model.kernel for model in scored.values()]
    influences = derivatives(kernels, plan.design)
    if influences is None and plan.options.method == "delta":
        reason = f"method='delta' needs the derivative of {metric} in each row's count"
        raise UndefinedError(
            f"{reason}, which it lacks. Use method='adjusted'; a comparison also takes 'shift' "
            "or 'permutation'. A function of your own gets one through make_metric, if its formula "
            "does not round and its totals are not so large that their differences are lost.",
            reason,
        )
    if influences is None:
        influences = jackknife(kernels, plan.design)
    return {
        name: ModelScore.of(metric, name, model, plan.eval_set, plan.design, influence)
        for (name, model), influence in zip(scored.items(), influences, strict=True)
    }


def _check_queries_are_whole(plan: Plan, slices: Sequence[Slice]) -> None:
    if not slices:
        return
    for bound in plan.metrics.values():
        queries = queries_of(bound, plan.eval_set)
        if queries is None:
            continue
        for each in slices:
            if queries.counts[np.unique(queries.codes[each.rows])].sum() > len(each.rows):
                raise ValueError(
                    f"The slice {each.label!r} cuts queries apart, and {bound.name} needs them "
                    "whole. Give all the rows of a query the same slice."
                )


def check_groups_vary(plan: Plan, slices: Sequence[Slice]) -> None:
    if plan.design.groups is None:
        return
    for each in slices:
        if not np.ptp(plan.design.groups.codes[each.rows]):
            raise ValueError(
                f"The slice {slice_name(each.label)!r} has only one group, so nothing shows how "
                "its groups vary, which average='slices' needs. Merge it with another. If the "
                "groups are the slices themselves, leave groups out."
            )


def plan_of_mean(whole: Plan, slices: Sequence[Plan]) -> Plan:
    """Return the whole test set's plan, with each group weighing what it does in the mean."""
    notes = whole.notes + diagnostics.about_mean_over_slices(len(slices))
    design = whole.design
    if design.n_groups is not None:
        n_groups = size_of_mean([plan.design.n_groups or 0 for plan in slices])
        # A group that has rows in several slices still counts only once.
        design = replace(design, effective_groups=min(n_groups, design.n_groups))
        notes += diagnostics.few_groups(design, whole.eval_set.weight)
    return replace(whole, design=design, notes=notes)


def mean_over_slices(pooled: ScoredModel, slices: Sequence[ModelScore]) -> ScoredModel:
    """Return a model's mean over slices, from its score on all the rows and on each slice."""
    if not pooled.parts:
        return _of_one_run(pooled, [score.model for score in slices], slices)
    runs = [
        _of_one_run(run, [score.model.parts[number] for score in slices], slices)
        for number, run in enumerate(pooled.parts)
    ]
    n_rows = sum(score.design.n_rows for score in slices)
    mean = ScoredModel.mean_of(runs, [np.arange(n_rows)] * len(runs), n_rows)
    return replace(mean, notes=pooled.notes)


def _of_one_run(
    pooled: ScoredModel, by_slice: Sequence[ScoredModel], slices: Sequence[ModelScore]
) -> ScoredModel:
    designs = [score.design for score in slices]
    kernel = MeanOverSlices(
        parts=[model.kernel for model in by_slice],
        rows=[np.asarray(design.origin) for design in designs],
        n_rows=sum(design.n_rows for design in designs),
        n_units=[design.n_groups or design.n_rows for design in designs],
        **pooled.kernel.traits,
    )
    return replace(pooled, score=float(np.mean([each.score for each in by_slice])), kernel=kernel)


def resamples_of_mean(mean: MeanOverSlices, resamples: Mapping[Kernel, Floats]) -> Floats:
    """Average the slices' resamples.

    Of many small slices, one or another has no value on most resamples. It keeps its own score
    there, since the mean would otherwise have no interval at all.
    """
    total: Floats = np.zeros_like(resamples[mean.parts[0]])
    for part, n_units in zip(mean.parts, mean.n_units, strict=True):
        score = part.score([])
        total += score + _widening(n_units) * np.nan_to_num(resamples[part] - score)
    return total / len(mean.parts)


def _widening(n_units: float) -> float:
    """Return the factor that gives a slice's resamples the sample variance of its mean.

    A slice has a Poisson number of units in a resample, whose variance goes by one over that.
    """
    if n_units >= _ENOUGH_UNITS:
        return 1.0
    counts = np.arange(1, 50)
    mean_of_inverse = (stats.poisson.pmf(counts, n_units) / counts).sum()
    return float(((n_units - 1) * mean_of_inverse) ** -0.5)


def has_tiny_slices(kernel: Kernel) -> bool:
    mean = parts_of(kernel)[0]
    return isinstance(mean, MeanOverSlices) and min(mean.n_units) < _ENOUGH_UNITS
