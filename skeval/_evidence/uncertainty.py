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
from skeval._evidence.plan import Options
from skeval._evidence.scores import ModelScore, Pair, Score
from skeval._inference.hypothesis import Hypothesis, scale_of
from skeval._inference.ranks import JointScores, Round
from skeval._inference.resampled import SamplingDistribution, UnseenUnit
from skeval._inference.significance import TestResult, run_test
from skeval._inference.small_samples import Concordance, Proportion
from skeval._notes import Notes, quieted
from skeval._results.evaluation import Estimate
from skeval._results.records import ConfidenceInterval, within


class PairedTest(ABC):
    """A way to test a difference. The exact tests are only this, and give no intervals."""

    def __init__(self, options: Options) -> None:
        self.options = options

    @abstractmethod
    def difference(self, pair: Pair, hypothesis: Hypothesis) -> TestResult: ...

    @abstractmethod
    def notes_on_difference(self, pair: Pair, tested: TestResult) -> Notes: ...

    def interval(self, score: Score) -> ConfidenceInterval | None:
        return None


class Uncertainty(PairedTest):
    # The key of METHODS under which a gap between two slices is tested.
    unpaired_method: str
    holds_in_small_samples: bool

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._distributions: dict[Score, SamplingDistribution] = {}
        self._estimates: dict[Score, Estimate] = {}

    def estimate(self, score: Score) -> Estimate:
        """Return one score with its two-sided interval."""
        if score not in self._estimates:
            self._estimates[score] = self._estimate(score)
        return self._estimates[score]

    def difference(self, pair: Pair, hypothesis: Hypothesis) -> TestResult:
        """Test the first score of a pair minus the second."""
        scores = (pair.a, pair.b)
        scale = scale_of([pair.a.value, pair.b.value], *map(self.interval, scores))
        hypothesis = replace(hypothesis, scale=scale)
        difference = self._of_pair(pair) if pair.is_paired else self._of_gap(pair)
        difference = replace(
            difference,
            unseen_unit=self._unseen_unit(pair),
            unseen_row=pair.unseen_row(self.distribution),
            bounds=pair.bounds,
        )
        tested = self._test(pair, difference, hypothesis)
        if not pair.is_paired or hypothesis.null or pair.differs.any():
            return tested
        # Identical outputs cannot differ on any resample, whether it is defined or not.
        interval = tested.interval if difference.unseen_unit.below else hypothesis.interval(0, 0)
        certain = replace(tested.difference, standard_error=0.0)
        return TestResult(certain, 1.0, interval, method=tested.method)

    def joint(self, scores: Sequence[ModelScore]) -> JointScores:
        """Return several scores with their shared errors, for ties and ranks."""
        n_groups = np.array([score.n_groups or math.inf for score in scores])
        reaches = [score.adjustment.reach(score.influence_summary) for score in scores]

        @cache
        def of_pair(leading: int, trailing: int) -> float:
            return Pair(scores[leading], scores[trailing]).unseen_unit.below

        def unseen_size(leading: int, trailing: int, standard_error: float) -> float:
            if standard_error > reaches[leading] + reaches[trailing]:
                return 0.0
            return of_pair(leading, trailing)

        level = self.options.confidence_level
        return JointScores(self._rounds(scores), n_groups, level, unseen_size)

    def interval(self, score: Score) -> ConfidenceInterval:
        return self.estimate(score).confidence_interval

    def distribution(self, score: Score) -> SamplingDistribution:
        if score not in self._distributions:
            influence = score.influence_summary
            self._distributions[score] = replace(
                self._of_score(score),
                is_dominated=influence.is_dominated,
                unseen_unit=score.adjustment.unseen_in_score(influence),
            )
        return self._distributions[score]

    def notes_on_score(self, score: ModelScore) -> Notes:
        """Return the notes on a model whose own interval is the result."""
        notes = self._notes_on_model(score) + diagnostics.of_score(score)
        if score.adjustment.is_reliable and self.holds_in_small_samples:
            notes = quieted(notes, score.metric)
        return notes + self._notes_on_bias(score)

    def notes_on_rival(self, score: ModelScore) -> Notes:
        """Return the notes on a model that is set against others."""
        of_interval = self._notes_on_bias(score)
        if not isinstance(score.adjustment, Proportion | Concordance):
            of_interval += diagnostics.of_score(score)
        return self._notes_on_model(score) + diagnostics.rough_own_interval(of_interval)

    def notes_on_difference(self, pair: Pair, tested: TestResult) -> Notes:
        notes = diagnostics.of_difference(pair) + diagnostics.of_test(pair.a.metric, tested)
        return notes + self.notes_on_rival(pair.a) + self.notes_on_rival(pair.b)

    def _unseen_unit(self, pair: Pair) -> UnseenUnit:
        return pair.unseen_unit

    def _notes_on_model(self, score: ModelScore) -> Notes:
        notes = score.model.notes + diagnostics.below_chance(score, self.interval(score))
        return notes + diagnostics.undefined_resamples(score.metric, self.distribution(score))

    @abstractmethod
    def _notes_on_bias(self, score: ModelScore) -> Notes: ...

    def _estimate(self, score: Score) -> Estimate:
        distribution = self.distribution(score)
        low, high = score.adjustment.interval(distribution, self._tail)
        interval = within(score.bounds, (min(low, score.value), max(high, score.value)))
        return Estimate(
            score.value, interval, distribution.standard_error, distribution.n_undefined
        )

    def _test(
        self, pair: Pair, difference: SamplingDistribution, hypothesis: Hypothesis
    ) -> TestResult:
        method = self.options.method if pair.is_paired else self.unpaired_method
        return run_test(method, difference, hypothesis)

    @property
    def _tail(self) -> float:
        return Hypothesis(confidence_level=self.options.confidence_level).share

    @abstractmethod
    def _of_score(self, score: Score) -> SamplingDistribution: ...

    @abstractmethod
    def _of_pair(self, pair: Pair) -> SamplingDistribution:
        """Return the distribution of the difference between two models on the same rows."""

    @abstractmethod
    def _of_gap(self, pair: Pair) -> SamplingDistribution:
        """Return that of one model on two slices. Nothing cancels, so each is adjusted first."""

    @abstractmethod
    def _rounds(self, scores: Sequence[ModelScore]) -> Sequence[Round]:
        """Return joint draws of several scores."""
