"""What a test set, or a slice of it, says of some models before any test."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from skeval._evidence import delta, diagnostics
from skeval._evidence.influence import Influence
from skeval._evidence.pair import Pair
from skeval._evidence.plan import Plan
from skeval._inference.hypothesis import Hypothesis
from skeval._inference.resampled import Resampled
from skeval._inference.runs import retrained, welch
from skeval._inference.score_intervals import effective_size, normal_interval, score_interval
from skeval._inference.small_samples import Proportion, kish
from skeval._inputs.slices import Slice
from skeval._kernels.base import Kernel
from skeval._notes import Notes, in_slice
from skeval._results.evaluation import Estimate
from skeval._results.records import slice_name, within
from skeval._scoring.scored_model import ScoredModel
from skeval._typing import Label


@dataclass(frozen=True, eq=False)
class Evidence:
    plan: Plan
    # None for the whole test set.
    slice: Slice | None
    # By metric and by name. A metric that has no value on a slice has the reason instead.
    scored: Mapping[str, Mapping[str, ScoredModel]]
    undefined: Mapping[str, Notes]
    influence: Mapping[ScoredModel, Influence]
    # Further kernels, of several values each, that share the resamples.
    more: Sequence[Kernel] = ()
    # Filled in by resampling: each model's score, those of its runs, and the values of ``more``.
    scores: Mapping[ScoredModel, Resampled] = field(default_factory=dict)
    runs: Mapping[ScoredModel, Resampled] = field(default_factory=dict)
    more_scores: Sequence[Resampled] = ()

    @property
    def label(self) -> Label:
        return None if self.slice is None else self.slice.label

    @property
    def is_delta(self) -> bool:
        return self.plan.options.method == "delta"

    def placed(self, notes: Notes) -> Notes:
        """Say which slice some notes are about, and that the delta method needs a large sample."""
        if self.is_delta:
            notes = notes + diagnostics.too_small_for_delta(notes)
        return notes if self.slice is None else in_slice(notes, slice_name(self.label))

    def pair(self, metric: str, names: tuple[str, str]) -> Pair:
        a, b = (self.scored[metric][name] for name in names)
        return Pair(metric, names, a, b, self.plan.design.n_rows)

    def of_pair(self, pair: Pair) -> Influence:
        return self.influence[pair.a] - self.influence[pair.b]

    def varies_fixed_classes(self, model: ScoredModel) -> bool:
        """Whether a bias comes from resampling classes that are of one size, as if by design."""
        truth, is_of_labels = self.plan.eval_set.truth, model.bound.response == "label"
        if not model.kernel.is_biased or not is_of_labels or truth.is_matrix:
            return False
        counts = truth.labels.counts
        return self.plan.design.unit == "rows" and len(counts) > 2 and not np.ptp(counts)

    def estimate(self, model: ScoredModel) -> Estimate:
        """Return one model's own score, with its interval."""
        if self.is_delta:
            return self._delta_estimate(model)
        score, level = self.scores[model], self.plan.options.confidence_level
        # The score is off by the resamples' bias, and they by as much again, unless that bias
        # comes from varying class counts that the test set had fixed.
        n_biases = model.kernel.is_biased and (1 if self.varies_fixed_classes(model) else 2)
        low, high = score_interval(
            self.counting(model, score),
            level,
            model.runs[0].basis if model.runs else model.basis,
            n_biases=n_biases,
            is_fragile=diagnostics.is_fragile(self.influence[model]),
        )
        error, share = score.standard_error, None
        if model.runs:
            tested = welch(score, [self.runs[model]], Hypothesis(confidence_level=level))
            low, *_, high = sorted([low, high, *(tested.interval or ())])
            error, share = tested.standard_error or 0.0, tested.training_share
        interval = within(model.bound.bounds, (low, high))
        return Estimate(model.score, interval, error, score.n_undefined, share)

    def _delta_estimate(self, model: ScoredModel) -> Estimate:
        influence, level = self.influence[model], self.plan.options.confidence_level
        error, is_fragile = delta.standard_error(influence), diagnostics.is_fragile(influence)
        n_groups = self.plan.design.n_groups if error > 0 else self._groups_read(model)
        ends = normal_interval(
            model.score, error, level, model.basis, n_groups, is_fragile=is_fragile
        )
        return Estimate(model.score, within(model.bound.bounds, ends), error)

    def joint_scores(self, models: Sequence[ScoredModel]) -> Resampled:
        """Return some models' scores with their shared errors, training included."""
        plan = self.plan
        if self.is_delta:
            scores, own = np.array([m.score for m in models]), [self.influence[m] for m in models]
            return delta.normal_scores(scores, own, plan.options.n_resamples, plan.seed)
        runs = [self.runs.get(model) for model in models]
        return retrained([self.scores[model] for model in models], runs, plan.seed)

    def row_share(self, model: ScoredModel, difference_varies: bool) -> float:
        """Return how far one more row could move a difference of proportions."""
        if not isinstance(model.basis, Proportion) or model.kernel.is_relative:
            return 0.0
        if self.is_delta:
            error = delta.standard_error(self.influence[model])
        else:
            error = self.scores[model].standard_error
        size = effective_size(model.score, error, self.plan.design.n_groups, model.basis)
        if not difference_varies:
            size = min(size, self._groups_read(model) or size)
        return model.basis.miss / size

    def counting(self, model: ScoredModel, score: Resampled) -> Resampled:
        """Count only the groups in which the metric reads a row, if it shows no variation."""
        if self.plan.design.groups is None or score.standard_error > 0:
            return score
        return replace(score, n_groups=self._groups_read(model))

    def _groups_read(self, model: ScoredModel) -> float | None:
        design = self.plan.design
        if design.groups is None or (reads := model.kernel.reads()) is True or not np.any(reads):
            return design.n_groups
        return max(kish(np.bincount(design.groups.codes[reads])), 2)

    def bias_notes(self, metric: str, model: ScoredModel) -> Notes:
        """Without resamples, nothing measures the bias of a mean of many small ratios."""
        truth = self.plan.eval_set.truth
        if not self.is_delta or not model.kernel.is_biased:
            return []
        sizes = truth.indicator.sum(axis=0) if truth.is_matrix else truth.labels.counts
        return diagnostics.small_classes(metric, sizes[sizes > 0])

    def notes_on(self, metric: str, name: str, *, unless_mended: bool = False) -> Notes:
        """Return the doubts about one model's own interval."""
        model = self.scored[metric][name]
        own = diagnostics.of_score(metric, name, model, self.influence[model], unless_mended)
        if self.is_delta:
            return model.notes + own + self.bias_notes(metric, model)
        notes = model.notes + diagnostics.undefined(metric, self.scores[model].values) + own
        if self.varies_fixed_classes(model):
            notes += diagnostics.fixed_classes(metric, self.scores[model])
        return notes
