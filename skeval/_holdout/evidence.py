"""What one test set says of some models, before any test: their influence and their design."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from skeval._holdout import diagnostics
from skeval._holdout.influence import Influence, influences
from skeval._holdout.pair import Pair
from skeval._holdout.plan import Plan
from skeval._holdout.time_order import Subject, settle_blocks
from skeval._inference.resampled import Resampled
from skeval._inference.score_intervals import score_interval
from skeval._inference.small_samples import kish
from skeval._kernels.base import Kernel
from skeval._results.records import ConfidenceInterval, within
from skeval._scoring.scored_model import ScoredModel

# The order of the rows shows in the first few pairs as well as in hundreds.
_MOST_PAIRS = 32


@dataclass(frozen=True, eq=False)
class Evidence:
    """A plan, settled for its scored models."""

    plan: Plan
    influence: Mapping[ScoredModel, Influence]

    def varies_fixed_classes(self, model: ScoredModel) -> bool:
        """Whether a bias comes from resampling classes that are of one size, as if by design."""
        truth, is_of_labels = self.plan.eval_set.truth, model.bound.response == "label"
        if not model.kernel.is_biased or not is_of_labels or truth.is_matrix:
            return False
        counts = truth.labels.counts
        return self.plan.design.unit == "rows" and len(counts) > 2 and not np.ptp(counts)

    def of_pair(self, pair: Pair) -> Influence:
        return self.influence[pair.a] - self.influence[pair.b]

    def interval(self, model: ScoredModel, score: Resampled) -> ConfidenceInterval:
        """Return the interval of one model's own score."""
        # The score is off by the resamples' bias, and they by as much again, unless that bias
        # comes from varying class counts that the test set had fixed.
        n_biases = model.kernel.is_biased and (1 if self.varies_fixed_classes(model) else 2)
        interval = score_interval(
            self.counting(model, score),
            self.plan.options.confidence_level,
            model.basis,
            n_biases=n_biases,
            is_fragile=diagnostics.is_fragile(self.influence[model]),
        )
        return within(model.bound.bounds, interval)

    def counting(self, model: ScoredModel, score: Resampled) -> Resampled:
        """Count only the groups in which the metric reads a row, if it shows no variation."""
        groups, reads = self.plan.design.groups, model.kernel.reads
        if groups is None or score.standard_error > 0 or reads() is True:
            return score
        return replace(score, n_groups=max(kish(np.bincount(groups.codes[reads()])), 2))


def gather(
    plan: Plan,
    by_metric: Sequence[Sequence[ScoredModel]],
    pairs: Sequence[Pair] = (),
    more_kernels: Sequence[Kernel] = (),
) -> Evidence:
    """``more_kernels`` will be resampled along with the models' own."""
    kernels = [model.kernel for models in by_metric for model in models]
    plan = replace(plan, design=plan.design.pooling([*kernels, *more_kernels]))
    influence: dict[ScoredModel, Influence] = {}
    for models in by_metric:
        found = influences([model.kernel for model in models], plan.design)
        influence.update(zip(models, found, strict=True))
    subjects: list[Subject] = [(each, (model,)) for model, each in influence.items()]
    subjects += [(influence[p.a] - influence[p.b], (p.a, p.b)) for p in pairs[:_MOST_PAIRS]]
    design, notes = settle_blocks(plan, subjects)
    return Evidence(replace(plan, design=design, notes=plan.notes + notes), influence)
