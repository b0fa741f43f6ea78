"""Uncertainty from resampling: of the rows alone, or with the noise of runs or of folds."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from skeval._evidence import diagnostics
from skeval._evidence.evidence import Evidence, resamples_of_mean
from skeval._evidence.plan import Options, Plan
from skeval._evidence.scores import ModelScore, Pair, Score
from skeval._evidence.uncertainty import Uncertainty
from skeval._inference.distribution import Resampled, SamplingDistribution
from skeval._inference.ranks import Round
from skeval._inference.training import Repeats, Training, widening_of_pairs, with_training
from skeval._inference.widening import UnseenUnit
from skeval._kernels.base import Kernel, Units
from skeval._kernels.means import MeanOverSlices, parts_of
from skeval._notes import Notes
from skeval._resampling.design import SamplingDesign
from skeval._resampling.resamples import Request, Resampler
from skeval._typing import Floats, Ints

# Each repeat is set against this many, itself included. All of them would cost their square.
_MOST_PEERS = 5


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
