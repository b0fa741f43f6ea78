"""Uncertainty from resampling: of the rows alone, or with the noise of runs or of folds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from skeval._evidence import diagnostics
from skeval._evidence.evidence import Evidence
from skeval._evidence.over_slices import resamples_of_mean
from skeval._evidence.plan import Options
from skeval._evidence.scores import ModelScore, Pair, Score
from skeval._evidence.uncertainty import Uncertainty
from skeval._inference.hypothesis import Hypothesis
from skeval._inference.ranks import Round
from skeval._inference.resampled import Resampled, SamplingDistribution
from skeval._inference.significance import TestResult, run_test
from skeval._inference.small_samples import Adjustment
from skeval._inference.training import Training, with_training
from skeval._kernels.base import Kernel
from skeval._kernels.means import MeanOverSlices, parts_of
from skeval._notes import Notes
from skeval._resampling.bootstrap import Request, Resampler
from skeval._results.evaluation import Estimate
from skeval._results.records import within
from skeval._typing import Floats


def resample(parts: Sequence[Evidence], extras: Sequence[Sequence[Kernel]]) -> dict[Kernel, Floats]:
    """Evaluate every kernel on shared resamples, with a row for each of its values.

    The first part is the whole test set. ``extras`` has further kernels for each part.
    """
    whole = parts[0].plan
    options = whole.options
    resampler = Resampler(
        options.n_resamples, options.n_jobs, options.verbose, _delta_would_serve(parts[0])
    )
    means = [kernel for kernel in _kernels(parts[0]) if isinstance(kernel, MeanOverSlices)]
    together: list[Request] = []
    apart = []
    for part, own_extras in zip(parts, extras, strict=True):
        design = part.plan.design
        rows = None if design.is_drawn_apart else design.origin
        requests = [Request(kernel, 1, rows) for kernel in _kernels(part) if kernel not in means]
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
    return resamples | {mean: resamples_of_mean(mean, resamples) for mean in means}


def _kernels(part: Evidence) -> list[Kernel]:
    return [kernel for score in part.all_scores for kernel in parts_of(score.kernel)]


def _delta_would_serve(whole: Evidence) -> bool:
    is_plain = whole.plan.design.block_length is None and whole.plan.folds is None
    return is_plain and all(
        score.influence and not score.influence.is_jackknife and not score.model.parts
        for score in whole.all_scores
    )


class Bootstrap(Uncertainty):
    unpaired_method = "unpaired"
    holds_in_small_samples = True

    def __init__(self, options: Options, resamples: Mapping[Kernel, Floats]) -> None:
        super().__init__(options)
        self._resamples = resamples

    def _notes_on_bias(self, score: ModelScore) -> Notes:
        return diagnostics.fixed_classes(score, self.distribution(score))

    def _resampled(self, score: Score) -> Resampled:
        return Resampled(np.array(score.value), self._resamples[score.kernel][score.column])

    def _resampled_difference(self, pair: Pair) -> Resampled:
        return self._resampled(pair.a) - self._resampled(pair.b)

    def _of_score(self, score: Score) -> SamplingDistribution:
        resampled = self._resampled(score)
        bias = score.n_biases * resampled.bias if score.n_biases else 0.0
        return replace(resampled.distribution(score.n_groups), bias=bias)

    def _of_pair(self, pair: Pair) -> SamplingDistribution:
        resampled = self._resampled_difference(pair)
        bias = pair.a.n_biases * resampled.bias if pair.a.adjustment.biases_differences else 0.0
        return replace(resampled.distribution(pair.n_groups), bias=bias)

    def _of_gap(self, pair: Pair) -> SamplingDistribution:
        first = pair.a.adjustment.resamples(self.distribution(pair.a), stream=0)
        second = pair.b.adjustment.resamples(self.distribution(pair.b), stream=1)
        return Resampled(np.array(pair.value), first - second).distribution(pair.n_groups)

    def _rounds(self, scores: Sequence[ModelScore]) -> Sequence[Round]:
        observed = np.array([score.value for score in scores])
        values = np.array([self._resampled(score).values for score in scores])
        return [Round(np.arange(len(scores)), as_errors(scores, Resampled(observed, values)))]


def as_errors(scores: Sequence[ModelScore], resampled: Resampled) -> Resampled:
    """Return draws that differ from the scores as the scores would from the truth."""
    if scores[0].adjustment.resamples_show_bias:
        return resampled
    # These resamples stand for the truth, so the error points the other way.
    return Resampled(resampled.observed, 2 * resampled.observed[:, None] - resampled.values)


class OverRuns(Bootstrap):
    """The bootstrap of the rows, plus the variance between several runs of each recipe."""

    def __init__(self, options: Options, resamples: Mapping[Kernel, Floats], seed: int) -> None:
        super().__init__(options, resamples)
        self._seed = seed

    def _notes_on_model(self, score: ModelScore) -> Notes:
        return super()._notes_on_model(score) + diagnostics.trained_once(score)

    def _runs(self, score: ModelScore) -> Resampled:
        runs = score.model.parts or [score.model]
        values = np.vstack([self._resamples[run.kernel] for run in runs])
        return Resampled(np.array([run.score for run in runs]), values)

    def _resampled(self, score: Score) -> Resampled:
        assert isinstance(score, ModelScore)
        return self._runs(score).mean()

    def _estimate(self, score: Score) -> Estimate:
        assert isinstance(score, ModelScore)
        of_rows = super()._estimate(score)
        if not score.model.parts:
            return of_rows
        total = with_training(self.distribution(score), Training.of(self._runs(score)))
        # The interval over the rows alone has the small-sample correction, so it is kept too.
        ends = [*of_rows.confidence_interval, *Adjustment().interval(total, self._tail)]
        interval = within(score.bounds, (np.nanmin(ends), np.nanmax(ends)))
        return Estimate(
            score.value, interval, total.standard_error, of_rows.n_undefined, total.training_share
        )

    def _test(
        self, pair: Pair, difference: SamplingDistribution, hypothesis: Hypothesis
    ) -> TestResult:
        if not pair.a.model.parts and not pair.b.model.parts:
            return super()._test(pair, difference, hypothesis)
        if pair.is_paired:
            trainings = [Training.of(self._runs(score)) for score in (pair.a, pair.b)]
            # Welch's test is centred on the value, which lacks the bias that resampling adds.
            added = self._resampled_difference(pair).bias
            difference = replace(difference, bias=difference.bias and difference.bias - added)
        else:
            # Both slices are scored by the same runs.
            trainings = [Training.of(self._runs(pair.a) - self._runs(pair.b))]
            # Welch's test has no resamples, so it is told how far the adjustments moved them.
            plain = self._resampled_difference(pair)
            moves = np.asarray(difference.resamples) - plain.values
            difference = replace(difference, bias=-float(np.nan_to_num(moves).mean()))
        return run_test("welch", with_training(difference, *trainings), hypothesis)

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
