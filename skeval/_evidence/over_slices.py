"""The unweighted mean over slices, which is the overall score of most benchmark suites.

The slices are fixed. Only their rows, or groups, could have been others.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import stats

from skeval._evidence import diagnostics
from skeval._evidence.plan import Plan
from skeval._evidence.scores import ModelScore
from skeval._inference.effective_sizes import size_of_mean
from skeval._inputs.slices import Slice
from skeval._kernels.base import Kernel
from skeval._kernels.means import MeanOverSlices, parts_of
from skeval._results.records import slice_name
from skeval._scoring.scored_model import ScoredModel
from skeval._typing import Floats

# From this size on, a slice's resamples vary as much as they should.
_ENOUGH_UNITS = 5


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
