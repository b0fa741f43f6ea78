"""Score every model on the test set and on its slices, and resample them all together."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from skeval._evidence import delta, diagnostics
from skeval._evidence.evidence import Evidence
from skeval._evidence.influence import Influence, derivatives, jackknife
from skeval._evidence.models import Models, every_run
from skeval._evidence.plan import Plan
from skeval._evidence.time_order import Subject, settle_blocks
from skeval._inference.methods import METHODS
from skeval._inference.resampled import Resampled
from skeval._inference.small_samples import Proportion
from skeval._inputs.slices import Slice, read_slices
from skeval._kernels.base import Kernel
from skeval._notes import muted
from skeval._resampling import engine
from skeval._resampling.engine import check_size
from skeval._resampling.progress import progress
from skeval._scoring.reading import queries_of
from skeval._scoring.scored_model import ScoredModel
from skeval._typing import Data

# The order of the rows shows in the first few pairs as well as in hundreds.
_MOST_PAIRS = 32

MoreKernels: TypeAlias = Callable[[Plan, Models], Sequence[Kernel]]


def survey(
    plan: Plan,
    models: Models,
    by: Data = None,
    *,
    pairs: Sequence[tuple[str, str]] = (),
    more: MoreKernels = lambda plan, models: (),
) -> list[Evidence]:
    """Return the evidence of the whole test set, and then of each slice.

    ``pairs`` are the models that will be compared.
    """
    slices, notes = read_slices(by, plan.eval_set)
    _check_queries_are_whole(plan, slices)
    n_kept = (len(pairs) + len(every_run(models))) * len(plan.metrics) * (1 + len(slices))
    fix = ", name a baseline to compare fewer pairs, or use leaderboard" if pairs else ""
    if plan.options.method != "delta":
        check_size(n_kept, plan.options.n_resamples, fix)
    whole = _whole(replace(plan, notes=plan.notes + notes), models, pairs, more, bool(slices))
    return [whole, *(_part(whole.plan, models, each, more) for each in slices)]


def _whole(
    plan: Plan, models: Models, pairs: Sequence[tuple[str, str]], more: MoreKernels, is_sliced: bool
) -> Evidence:
    scored = {metric: plan.score(metric, models) for metric in plan.metrics}
    others = more(plan, models)
    if not is_sliced:
        kernels = [run.kernel for run in _trainings(scored)]
        plan = replace(plan, design=plan.design.pooling([*kernels, *others]))
    influence = _influence(scored, plan)
    subjects: list[Subject] = [(each, (model,)) for model, each in influence.items()]
    compared = [(own[a], own[b]) for own in scored.values() for a, b in pairs[:_MOST_PAIRS]]
    subjects += [(influence[a] - influence[b], (a, b)) for a, b in compared]
    design, notes = settle_blocks(plan, subjects)
    plan = replace(plan, design=design, notes=plan.notes + notes)
    return Evidence(plan, None, scored, {}, influence, others)


def _part(whole: Plan, models: Models, part: Slice, more: MoreKernels) -> Evidence:
    plan, undefined = whole.take(part.rows), {}
    scored: dict[str, dict[str, ScoredModel]] = {}
    models = {
        k: [run.take(part.rows, plan.eval_set.X) for run in runs] for k, runs in models.items()
    }
    influence: dict[ScoredModel, Influence] = {}
    for metric in plan.metrics:
        try:
            own = {metric: _score_part(plan, metric, models)}
            influence |= _influence(own, plan)
            scored |= own
        except ValueError as error:
            undefined[metric] = diagnostics.undefined_in_slice(metric, error)
    others = more(plan, models) if scored else ()
    return Evidence(plan, part, scored, undefined, influence, others)


def _score_part(plan: Plan, metric: str, models: Models) -> dict[str, ScoredModel]:
    weight = plan.eval_set.weight
    if plan.design.units.count < 2 or (weight is not None and not weight.any()):
        raise ValueError("there are fewer than two rows or groups that count")
    with muted():
        scored = plan.score(metric, models)
    bases = [run.basis for run in _trainings({metric: scored})]
    if all(isinstance(basis, Proportion) and not basis.size for basis in bases):
        raise ValueError("it is 0/0, since none of the rows is of the kind that it counts")
    return scored


def _trainings(scored: Mapping[str, Mapping[str, ScoredModel]]) -> list[ScoredModel]:
    return [run for own in scored.values() for each in own.values() for run in each.runs or [each]]


def _influence(
    scored: Mapping[str, Mapping[str, ScoredModel]], plan: Plan
) -> dict[ScoredModel, Influence]:
    found: dict[ScoredModel, Influence] = {}
    for metric, own in scored.items():
        kernels = [model.kernel for model in own.values()]
        each = derivatives(kernels, plan.design)
        if each is None and plan.options.method == "delta":
            raise delta.refusal(metric)
        found.update(zip(own.values(), each or jackknife(kernels, plan.design), strict=True))
    return found


def _check_queries_are_whole(plan: Plan, slices: Sequence[Slice]) -> None:
    for bound in plan.metrics.values() if slices else ():
        if (queries := queries_of(bound, plan.eval_set)) is None:
            continue
        for each in slices:
            if queries.counts[np.unique(queries.codes[each.rows])].sum() > len(each.rows):
                raise ValueError(
                    f"The slice {each.label!r} cuts queries apart, and {bound.name} needs them "
                    "whole. Give all the rows of a query the same slice."
                )


def resample(parts: Sequence[Evidence]) -> list[Evidence]:
    """Fill in the resampled scores, if the method has any. The first part is the whole test set."""
    plan, options = parts[0].plan, parts[0].plan.options
    if not METHODS[options.method].bootstrap_test:
        return list(parts)
    kernels = [[*(run.kernel for run in _trainings(part.scored)), *part.more] for part in parts]
    rows = [
        part.slice and part.slice.rows
        for part, own in zip(parts, kernels, strict=True)
        for _ in own
    ]
    job = plan.design.job([kernel for own in kernels for kernel in own], plan.seed, rows)
    job = replace(job, has_delta=_delta_would_serve(parts))
    with progress(options.verbose, "Resampling", options.n_resamples) as advance:
        values = engine.run(job, options.n_resamples, options.n_jobs, advance)
    values[np.isinf(values)] = np.nan
    filled, start = [], 0
    for part in parts:

        def next_rows(
            observed: Any, n_groups: float | None = part.plan.design.n_groups
        ) -> Resampled:
            nonlocal start
            start += len(observed)
            return Resampled(np.asarray(observed), values[start - len(observed) : start], n_groups)

        own = {m: next_rows([run.score for run in m.runs or [m]]) for m in part.influence}
        scores = {model: each.mean() if model.runs else each[0] for model, each in own.items()}
        more_scores = [next_rows(kernel.score([])) for kernel in part.more]
        runs = {model: each for model, each in own.items() if model.runs}
        filled.append(replace(part, scores=scores, runs=runs, more_scores=more_scores))
    return filled


def _delta_would_serve(parts: Sequence[Evidence]) -> bool:
    influence = parts[0].influence.items()
    has_values = all(each.part_of_unit is None and not model.runs for model, each in influence)
    return has_values and parts[0].plan.design.block_length is None
