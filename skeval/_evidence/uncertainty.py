"""The one path from scores to intervals and tests.

An ``Uncertainty`` answers three questions: ``estimate``, ``difference`` and ``joint``. Its
subclasses only say how a score varies from one test set to another. The small-sample corrections
are applied here, so that every entry point gets the same ones.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from skeval._evidence import diagnostics
from skeval._evidence.evidence import has_tiny_slices
from skeval._evidence.plan import Options
from skeval._evidence.scores import ModelScore, Pair, Score
from skeval._evidence.time_order import widening_for_neighbours
from skeval._inference.distribution import Hypothesis, SamplingDistribution, TestResult, scale_of
from skeval._inference.ranks import JointScores, Round
from skeval._inference.significance import METHODS
from skeval._inference.small_samples import Adjustment, without_undefined
from skeval._inference.widening import UnseenUnit
from skeval._notes import Notes, quieted
from skeval._results.records import ConfidenceInterval, Estimate, within


class PairedTest(ABC):
    """A way to test a difference. The exact tests are only this, and give no intervals."""

    # Whether any of its resamples were taken to first order.
    is_first_order = False

    def __init__(self, options: Options) -> None:
        self.options = options

    @abstractmethod
    def difference(self, pair: Pair, hypothesis: Hypothesis) -> TestResult: ...

    @abstractmethod
    def notes_on_difference(self, pair: Pair, tested: TestResult) -> Notes: ...

    def estimates(self, pair: Pair) -> tuple[Estimate, ...]:
        return ()


class Uncertainty(PairedTest):
    # The key of METHODS under which a gap between two slices is tested.
    unpaired_method: str

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._is_plain = METHODS[options.method].is_plain
        self._two_sided = Hypothesis(confidence_level=options.confidence_level, scale=0)
        self._distributions: dict[Score, SamplingDistribution] = {}
        self._estimates: dict[Score, Estimate] = {}

    def estimate(self, score: Score) -> Estimate:
        """Return one score with its two-sided interval."""
        if score in self._estimates:
            return self._estimates[score]
        distribution = self.distribution(score)
        adjustment = Adjustment() if self._is_plain else score.adjustment
        low, high, adjustments = adjustment.interval(distribution, self._two_sided)
        if not self._is_plain and not low <= score.value <= high:
            low, high = min(low, score.value), max(high, score.value)
            adjustments += ("Extended to hold the score itself.",)
        unadjusted = (distribution.before or distribution).interval(self._two_sided)
        self._estimates[score] = Estimate(
            score=score.value,
            confidence_interval=within(score.bounds, (low, high)),
            standard_error=distribution.standard_error,
            n_undefined=(distribution.before or distribution).n_undefined,
            training_share=distribution.training_share,
            adjustments=adjustments,
            _unadjusted=within(score.bounds, unadjusted),
        )
        return self._estimates[score]

    def difference(self, pair: Pair, hypothesis: Hypothesis) -> TestResult:
        """Test the first score of a pair minus the second."""
        scale = scale_of([pair.a.value, pair.b.value], self.interval(pair.a), self.interval(pair.b))
        hypothesis = replace(hypothesis, scale=scale)
        difference = self._of_pair(pair)
        unseen = self._unseen_unit(pair)
        if self._is_plain:
            unseen = UnseenUnit(against_margin=max(unseen.sizes))
        elif not pair.is_paired:
            difference = self._with_corrected_scores(difference, pair)
        method = self.options.method if pair.is_paired else self.unpaired_method
        difference = replace(
            self._finished(difference, pair, unseen),
            method=difference.method or method,
            unseen_row=pair.unseen_row(self.distribution),
        )
        if pair.is_paired and not pair.differs.any():
            # Identical outputs cannot differ on any resample, or in any run.
            zeros = None if difference.resamples is None else np.zeros_like(difference.resamples)
            difference = replace(difference, resamples=zeros, standard_error=0.0, bias=0.0)
        elif difference.standard_error <= hypothesis.tolerance:
            difference = replace(difference, standard_error=0.0)
        return self._with_undefined_allowed_for(difference, pair.a).test(hypothesis)

    def joint(self, scores: Sequence[ModelScore]) -> JointScores:
        """Return several scores with their shared errors, for ties and ranks."""
        n_groups = np.array([score.n_groups or math.inf for score in scores])
        reaches = [score.adjustment.reach(score.influence_summary) for score in scores]

        @cache
        def of_pair(leading: int, trailing: int) -> float:
            return Pair(scores[leading], scores[trailing]).unseen_unit.below

        def unseen_size(leading: int, trailing: int, standard_error: float) -> float:
            if self._is_plain or standard_error > reaches[leading] + reaches[trailing]:
                return 0.0
            return of_pair(leading, trailing)

        level = self.options.confidence_level
        neighbours = scores[0].design.neighbours
        widening = 1.0 if neighbours is None else neighbours.widening
        return JointScores(self._rounds(scores), n_groups, level, unseen_size, widening)

    def estimates(self, pair: Pair) -> tuple[Estimate, ...]:
        return self.estimate(pair.a), self.estimate(pair.b)

    def interval(self, score: Score) -> ConfidenceInterval:
        return self.estimate(score).confidence_interval

    def distribution(self, score: Score) -> SamplingDistribution:
        if score not in self._distributions:
            influence = score.influence_summary
            unseen = UnseenUnit() if self._is_plain else score.adjustment.unseen_in_score(influence)
            own = self._finished(self._of_score(score), score, unseen)
            own = replace(own, n_units=influence.n_units, is_dominated=influence.is_dominated)
            self._distributions[score] = self._with_undefined_allowed_for(own, score)
        return self._distributions[score]

    def notes_on_score(self, score: ModelScore) -> Notes:
        """Return the notes on a model whose own interval is the result."""
        notes = self.notes_on_model(score) + diagnostics.of_score(score)
        if score.adjustment.is_reliable and self.options.method == "adjusted":
            notes = quieted(notes)
        return notes + self._notes_on_bias(score)

    def notes_on_model(self, score: ModelScore) -> Notes:
        notes = score.model.notes + diagnostics.below_chance(score, self.interval(score))
        return notes + diagnostics.undefined_resamples(score.metric, self.distribution(score))

    def notes_on_difference(self, pair: Pair, tested: TestResult) -> Notes:
        notes = diagnostics.of_difference(pair) + diagnostics.of_test(pair.a.metric, tested)
        return notes + self.notes_on_model(pair.a) + self.notes_on_model(pair.b)

    def _finished(
        self, distribution: SamplingDistribution, subject: Score | Pair, unseen: UnseenUnit
    ) -> SamplingDistribution:
        """Add what a score and a difference both get."""
        score = subject.a if isinstance(subject, Pair) else subject
        design = score.design
        if design.neighbours is not None:
            reason = (
                f"as rows of different groups are alike within blocks of {design.neighbours.length}"
            )
            distribution = distribution.widened(widening_for_neighbours(subject), reason)
        sentences = []
        if design.block_length not in (None, self.options.block_length):
            sentences.append(
                f"Blocks of {design.block_length} rows were resampled, a length that was chosen "
                "from how long neighbouring rows stay alike."
            )
        if not score.adjustment.resamples_show_bias:
            sentences.append("The resamples allow for the error that sampling alone would show.")
        if has_tiny_slices(score.kernel):
            sentences.append(
                "Slices of fewer than five rows or groups were widened to their sample variance."
            )
        return distribution.adjusted(
            *sentences, unseen_unit=unseen, bounds=subject.bounds, is_plain=self._is_plain
        )

    def _with_undefined_allowed_for(
        self, distribution: SamplingDistribution, score: Score
    ) -> SamplingDistribution:
        if self._is_plain:
            return distribution
        return without_undefined(distribution, self._two_sided, score.bounds[1] - score.bounds[0])

    def _with_corrected_scores(self, gap: SamplingDistribution, pair: Pair) -> SamplingDistribution:
        """Nothing cancels between two slices, so each is corrected by itself."""
        a, b = self.distribution(pair.a), self.distribution(pair.b)
        first = pair.a.adjustment.corrected(a, stream=0)
        second = pair.b.adjustment.corrected(b, stream=1)
        sentences = [
            f"In one of the slices: {text}"
            for text in (*first.applied[len(a.applied) :], *second.applied[len(b.applied) :])
        ]
        gap = gap.adjusted(*dict.fromkeys(sentences), bias=first.bias - second.bias)
        if first.resamples is not None and second.resamples is not None:
            return replace(gap, resamples=first.resamples - second.resamples)
        added = first.standard_error**2 - a.standard_error**2
        added += second.standard_error**2 - b.standard_error**2
        return replace(gap, standard_error=math.sqrt(gap.standard_error**2 + added))

    def _unseen_unit(self, pair: Pair) -> UnseenUnit:
        return pair.unseen_unit

    @abstractmethod
    def _notes_on_bias(self, score: ModelScore) -> Notes: ...

    @abstractmethod
    def _of_score(self, score: Score) -> SamplingDistribution: ...

    @abstractmethod
    def _of_pair(self, pair: Pair) -> SamplingDistribution: ...

    @abstractmethod
    def _rounds(self, scores: Sequence[ModelScore]) -> Sequence[Round]:
        """Return joint draws of several scores."""
