"""The one path from scores to intervals and tests.

An ``Uncertainty`` answers three questions: ``estimate``, ``difference`` and ``joint``. Its
subclasses only say how a score varies from one test set to another. The small-sample corrections
are applied here, so that every entry point gets the same ones.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from skeval._evidence import diagnostics
from skeval._evidence.evidence import Evidence, has_tiny_slices, resamples_of_mean
from skeval._evidence.plan import Options, Plan
from skeval._evidence.scores import ModelScore, Pair, Score
from skeval._evidence.time_order import widening_for_neighbours
from skeval._inference.corrections import JointScores, Round
from skeval._inference.distribution import (
    Hypothesis,
    Resampled,
    SamplingDistribution,
    TestResult,
    scale_of,
)
from skeval._inference.significance import METHODS
from skeval._inference.small_samples import Adjustment, without_undefined
from skeval._inference.training import Repeats, Training, widening_of_pairs, with_training
from skeval._inference.widening import UnseenUnit
from skeval._kernels.base import Kernel, Units
from skeval._kernels.means import MeanOverSlices, parts_of
from skeval._notes import Notes, quieted
from skeval._resampling.design import SamplingDesign
from skeval._resampling.resamples import Request, Resampler
from skeval._results.records import ConfidenceInterval, Estimate, within
from skeval._typing import Floats, Ints

# Each repeat is set against this many, itself included. All of them would cost their square.
_MOST_PEERS = 5


class PairedTest(ABC):
    """A way to test a difference. The exact tests are only this, and give no intervals."""

    # Whether any of its resamples were taken to first order.
    is_first_order = False

    def __init__(self, options: Options) -> None:
        self.options = options

    @abstractmethod
    def difference(self, pair: Pair, hypothesis: Hypothesis) -> TestResult: ...

    def notes_on_difference(self, pair: Pair, tested: TestResult) -> Notes:
        # An exact test holds however few rows dominate.
        return pair.a.model.notes + pair.b.model.notes + diagnostics.few_disagreements(pair)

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


def resample(
    parts: Sequence[Evidence], extras: Sequence[Sequence[Kernel]]
) -> tuple[dict[Kernel, Floats], bool]:
    """Evaluate every kernel on shared resamples, with a row for each of its values.

    The first part is the whole test set. ``extras`` has further kernels for each part. Also
    return whether any resamples were taken to first order.
    """
    whole = parts[0].plan
    options = whole.options
    resampler = Resampler(options.n_resamples, options.n_jobs, options.verbose)
    means = [kernel for kernel in _kernels(parts[0]) if isinstance(kernel, MeanOverSlices)]
    together: list[Request] = []
    apart = []
    for part, own_extras in zip(parts, extras, strict=True):
        design = part.plan.design
        rows = None if design.is_drawn_apart else design.origin
        requests = [
            Request(kernel, 1, rows, _family(score, whole))
            for score in part.all_scores
            for kernel in parts_of(score.kernel)
            if kernel not in means
        ]
        requests += [
            Request(kernel, len(kernel.score([])), rows)
            for each in own_extras
            for kernel in parts_of(each)
        ]
        if design.is_drawn_apart:
            apart.append((design, requests))
        else:
            together += requests
    design = whole.design
    if design.cells and extras[0]:
        design = design.pooling([each.kernel for each in together])
    resamples: dict[Kernel, Floats] = {}
    for number, (own_design, requests) in enumerate([(design, together), *apart]):
        values = resampler.run(own_design, requests, whole.seed + number)
        resamples |= zip((each.kernel for each in requests), values, strict=True)
    resamples |= {mean: resamples_of_mean(mean, resamples) for mean in means}
    return resamples, bool(resampler.approximated)


def _family(score: ModelScore, plan: Plan) -> Hashable:
    """A published method is never approximated, nor is a metric without derivatives."""
    is_smooth = score.influence is not None and not score.influence.is_jackknife
    return (score.metric, score.design) if is_smooth and not plan.method.is_plain else None


def _kernels(part: Evidence) -> list[Kernel]:
    return [kernel for score in part.all_scores for kernel in parts_of(score.kernel)]


class Bootstrap(Uncertainty):
    unpaired_method = "unpaired"

    def __init__(self, options: Options, resamples: Mapping[Kernel, Floats]) -> None:
        super().__init__(options)
        self._resamples = resamples

    def _notes_on_bias(self, score: ModelScore) -> Notes:
        return diagnostics.fixed_classes(score, self.distribution(score))

    def _resampled(self, score: Score) -> Resampled:
        return Resampled(np.array(score.value), self._resamples[score.kernel][score.column])

    def _drawn(self, score: Score, other: Score | None = None) -> SamplingDistribution:
        """Return the resamples of a score, or of its lead over another."""
        if other is None:
            return self._resampled(score).distribution()
        return (self._resampled(score) - self._resampled(other)).distribution()

    def _bias(self, score: Score) -> float:
        if self._is_plain or not score.n_biases:
            return 0.0
        return score.n_biases * self._resampled(score).bias

    def _bias_in_difference(self, score: Score) -> float:
        return self._bias(score) if score.adjustment.biases_differences else 0.0

    def _of_score(self, score: Score) -> SamplingDistribution:
        return self._drawn(score).adjusted(n_groups=score.n_groups, bias=self._bias(score))

    def _of_pair(self, pair: Pair) -> SamplingDistribution:
        bias = self._bias_in_difference(pair.a) - self._bias_in_difference(pair.b)
        return self._drawn(pair.a, pair.b).adjusted(n_groups=pair.n_groups, bias=bias)

    def _rounds(self, scores: Sequence[ModelScore]) -> Sequence[Round]:
        observed = np.array([score.value for score in scores])
        values = [self._resampled(each).values - self._bias_in_difference(each) for each in scores]
        return [Round(np.arange(len(scores)), Resampled(observed, np.array(values)))]


class OverRuns(Bootstrap):
    """The bootstrap of the rows, plus the variance between several runs of each recipe."""

    def __init__(self, options: Options, resamples: Mapping[Kernel, Floats], seed: int) -> None:
        super().__init__(options, resamples)
        self._seed = seed

    def notes_on_model(self, score: ModelScore) -> Notes:
        return super().notes_on_model(score) + diagnostics.trained_once(score)

    def _runs(self, score: Score) -> Resampled:
        assert isinstance(score, ModelScore)
        runs = score.model.parts or [score.model]
        values = np.vstack([self._resamples[run.kernel] for run in runs])
        return Resampled(np.array([run.score for run in runs]), values)

    def _resampled(self, score: Score) -> Resampled:
        return self._runs(score).mean()

    def _of_score(self, score: Score) -> SamplingDistribution:
        return with_training(super()._of_score(score), self._runs(score))

    def _of_pair(self, pair: Pair) -> SamplingDistribution:
        a, b = self._runs(pair.a), self._runs(pair.b)
        if pair.is_paired:
            return with_training(super()._of_pair(pair), a, b)
        # Both slices are scored by the same runs.
        return with_training(super()._of_pair(pair), a - b)

    def _rounds(self, scores: Sequence[ModelScore]) -> Sequence[Round]:
        (only,) = super()._rounds(scores)
        training = Training(*np.array([Training.of(self._runs(score)) for score in scores]).T)
        noise = np.random.default_rng(self._seed).normal(size=only.scores.values.shape)
        noise *= np.sqrt(training.excess)[:, None]
        return [only._replace(training=training, training_noise=noise)]


class OverRace(Bootstrap):
    """The bootstrap of a search's means over folds. The folds also show the noise of training."""

    def __init__(
        self, options: Options, resamples: Mapping[Kernel, Floats], rounds: Sequence[Round]
    ) -> None:
        super().__init__(options, resamples)
        self._played = rounds

    def _rounds(self, scores: Sequence[ModelScore]) -> Sequence[Round]:
        return self._played


class OverFolds(Bootstrap):
    """The bootstrap of each repeat's predictions, widened for the refitting of the model."""

    def __init__(
        self, options: Options, resamples: Mapping[Kernel, Floats], fold_of_row: Ints
    ) -> None:
        super().__init__(options, resamples)
        self._fold_of_row = fold_of_row
        self._n_folds = fold_of_row.max(axis=1) + 1
        self._tables: dict[Kernel, tuple[Floats, Floats]] = {}

    def _resampled(self, score: Score) -> Resampled:
        return self._repeats(score).of_rows()

    def _drawn(self, score: Score, other: Score | None = None) -> SamplingDistribution:
        if other is None:
            return self._repeats(score).distribution()
        return (self._repeats(score) - self._repeats(other)).distribution()

    def _unseen_unit(self, pair: Pair) -> UnseenUnit:
        if not pair.is_paired:
            return pair.unseen_unit
        size = max(score.adjustment.share_of_one_row for score in (pair.a, pair.b))
        return pair.unseen_unit.joined(UnseenUnit.either_way(size, "refitting could change a row"))

    def _rounds(self, scores: Sequence[ModelScore]) -> Sequence[Round]:
        (only,) = super()._rounds(scores)
        return [only._replace(widening=widening_of_pairs(list(map(self._repeats, scores))))]

    def _repeats(self, score: Score) -> Repeats:
        kernels = parts_of(score.kernel)
        if score.kernel not in self._tables:
            observed = np.array([np.ravel(kernel.score([])) for kernel in kernels])
            self._tables[score.kernel] = observed, self._without_folds(kernels, score.design)
        observed, without_fold = self._tables[score.kernel]
        values = np.array([self._resamples[kernel][score.column] for kernel in kernels])
        repeat_of_fold = np.repeat(np.arange(len(kernels)), self._n_folds)
        scores = Resampled(observed[:, score.column], values)
        return Repeats(scores, without_fold[:, score.column], repeat_of_fold)

    def _without_folds(self, kernels: Sequence[Kernel], design: SamplingDesign) -> Floats:
        """Return ``Repeats.without_fold``, with a middle axis for the values of a kernel."""
        n_repeats = len(kernels)
        if n_repeats == 1 and design.block_length is None:
            # One repeat shows nothing of refitting, and may have as many folds as rows.
            return np.empty((1, kernels[0].score([]).size, 0))
        rows = np.arange(design.n_rows) if design.origin is None else design.origin
        statistics = [kernel.bind(Units(design.n_rows)) for kernel in kernels]
        every_row = np.ones((design.n_rows, 1), dtype=np.int16)
        # The calibration error subtracts its sampling variance only from its own score.
        offsets = [
            np.reshape(kernel.score([]), (-1, 1)) - statistic(every_row)
            for kernel, statistic in zip(kernels, statistics, strict=True)
        ]
        tables = []
        for repeat, n_folds in enumerate(self._n_folds):
            counts = (self._fold_of_row[repeat, rows, None] != np.arange(n_folds)).astype(np.int16)
            peers = (repeat + np.arange(min(n_repeats, _MOST_PEERS))) % n_repeats
            tables.append([statistics[peer](counts) + offsets[peer] for peer in peers])
        return np.concatenate(tables, axis=-1)
