"""Uncertainty from resampling: of the rows alone, or with the noise of runs or of folds."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from skeval._evidence import diagnostics
from skeval._evidence.evidence import Evidence
from skeval._evidence.over_slices import resamples_of_mean
from skeval._evidence.plan import Options, Plan
from skeval._evidence.scores import ModelScore, Pair, Score
from skeval._evidence.uncertainty import Uncertainty
from skeval._inference.distribution import SamplingDistribution
from skeval._inference.ranks import Round
from skeval._inference.resampled import Resampled
from skeval._inference.training import Training, with_training
from skeval._kernels.base import Kernel
from skeval._kernels.means import MeanOverSlices, parts_of
from skeval._notes import Notes
from skeval._resampling.bootstrap import Request, Resampler
from skeval._typing import Floats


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
