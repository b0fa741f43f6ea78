"""The uncertainty of out-of-fold scores."""

from collections.abc import Mapping, Sequence

import numpy as np

from skeval._evidence.bootstrap import Bootstrap
from skeval._evidence.plan import Options
from skeval._evidence.scores import ModelScore, Pair, Score
from skeval._inference.distribution import SamplingDistribution
from skeval._inference.ranks import Round
from skeval._inference.repeats import Repeats, widening_of_pairs
from skeval._inference.resampled import Resampled
from skeval._inference.unseen_unit import UnseenUnit
from skeval._kernels.base import Kernel, Units
from skeval._kernels.means import parts_of
from skeval._resampling.design import SamplingDesign
from skeval._typing import Floats, Ints

# Each repeat is set against this many, itself included. All of them would cost their square.
_MOST_PEERS = 5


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
