"""The one path from scores to intervals and tests.

An ``Uncertainty`` answers three questions: ``estimate``, ``difference`` and ``joint``. Its
subclasses only say how a score varies from one test set to another. The small-sample corrections
are applied here, so that every entry point gets the same ones.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skeval._evidence import diagnostics
from skeval._evidence.plan import Options
from skeval._evidence.scores import ModelScore, Pair, Score
from skeval._inference.hypothesis import Hypothesis, scale_of
from skeval._inference.ranks import JointScores, Round
from skeval._inference.resampled import SamplingDistribution
from skeval._inference.significance import TestResult, run_test
from skeval._notes import Notes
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
        varies = difference.standard_error > 0
        unseen_row = max(
            score.adjustment.unseen_row(self.distribution(score), varies) for score in scores
        )
        tested = self._test(pair, replace(difference, unseen_row=unseen_row), hypothesis)
        if pair.is_paired and not hypothesis.null and not pair.differs.any():
            # Identical outputs cannot differ on any resample, whether it is defined or not.
            certain = replace(tested.difference, standard_error=0.0)
            return TestResult(certain, 1.0, hypothesis.interval(0, 0), method=tested.method)
        return tested

    def joint(self, scores: Sequence[ModelScore]) -> JointScores:
        """Return several scores with their shared errors, for ties and ranks."""
        n_groups = np.array([score.n_groups or math.inf for score in scores])
        return JointScores(self._rounds(scores), n_groups, self.options.confidence_level)

    def interval(self, score: Score) -> ConfidenceInterval:
        return self.estimate(score).confidence_interval

    def distribution(self, score: Score) -> SamplingDistribution:
        if score not in self._distributions:
            distribution = replace(self._of_score(score), is_dominated=score.is_dominated)
            self._distributions[score] = distribution
        return self._distributions[score]

    def notes_on_score(self, score: ModelScore, *, is_main_result: bool = True) -> Notes:
        """Return the notes on one model's own interval.

        In a comparison or a ranking that interval is not the main result, and needs no note if it
        has a small-sample correction of its own.
        """
        notes = list(score.model.notes)
        notes += diagnostics.undefined_resamples(score.metric, self.distribution(score))
        if is_main_result or not score.adjustment.sizes:
            notes += diagnostics.of_score(score)
        return notes

    def notes_on_difference(self, pair: Pair, tested: TestResult) -> Notes:
        notes = diagnostics.of_difference(pair)
        notes += diagnostics.of_test(pair.a.metric, tested)
        for score in (pair.a, pair.b):
            notes += self.notes_on_score(score, is_main_result=False)
        return notes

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
