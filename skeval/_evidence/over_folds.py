"""The uncertainty of out-of-fold scores."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from skeval._evidence.bootstrap import Bootstrap, as_errors
from skeval._evidence.plan import Options
from skeval._evidence.scores import ModelScore, Pair, Score
from skeval._inference.ranks import Round
from skeval._inference.repeats import Repeats
from skeval._inference.resampled import Resampled, UnseenUnit
from skeval._kernels.base import Kernel, Units, parts_of
from skeval._typing import Floats, Ints


class OverFolds(Bootstrap):
    """The bootstrap of each repeat's pooled predictions, widened for the refitting of the model."""

    def __init__(
        self, options: Options, resamples: Mapping[Kernel, Floats], fold_of_row: Ints
    ) -> None:
        super().__init__(options, resamples)
        n_folds = fold_of_row.max(axis=1) + 1
        self._repeat_of_fold = np.repeat(np.arange(len(n_folds)), n_folds)
        self._fold_of_row = fold_of_row + (np.cumsum(n_folds) - n_folds)[:, None]
        self._leaving_out: dict[Kernel, Floats] = {}

    def _resampled(self, score: Score) -> Resampled:
        return self._repeats(score).widened()

    def _resampled_difference(self, pair: Pair) -> Resampled:
        return (self._repeats(pair.a) - self._repeats(pair.b)).widened()

    def _unseen_unit(self, pair: Pair) -> UnseenUnit:
        if not pair.is_paired:
            return pair.unseen_unit
        size = max(score.adjustment.share_of_one_row for score in (pair.a, pair.b))
        return pair.unseen_unit.joined(UnseenUnit(size, size))

    def _rounds(self, scores: Sequence[ModelScore]) -> Sequence[Round]:
        repeats = [self._repeats(score) for score in scores]
        errors = np.zeros((len(scores), len(scores)))
        for a, b in combinations(range(len(scores)), 2):
            errors[a, b] = errors[b, a] = (repeats[a] - repeats[b]).widened().standard_error
        observed = np.array([score.value for score in scores])
        values = np.array([each.of_rows().values for each in repeats])
        draws = as_errors(scores, Resampled(observed, values))
        return [Round(np.arange(len(scores)), draws, standard_errors=errors)]

    def _repeats(self, score: Score) -> Repeats:
        kernels = parts_of(score.kernel)
        values = np.array([self._resamples[kernel][score.column] for kernel in kernels])
        table = np.array([self._values(kernel, score)[score.column] for kernel in kernels])
        return Repeats(Resampled(table[:, 0], values), table[:, 1:], self._repeat_of_fold)

    def _values(self, kernel: Kernel, score: Score) -> Floats:
        """Return a kernel's values on all the rows, and then without each fold of each repeat."""
        if kernel not in self._leaving_out:
            design = score.design
            folds = (
                self._fold_of_row if design.origin is None else self._fold_of_row[:, design.origin]
            )
            if len(folds) == 1 and design.block_length is None:
                # One repeat shows nothing of refitting, and may have as many folds as rows.
                values = np.reshape(kernel.score([]), (-1, 1))
            else:
                counts = np.ones((design.n_rows, 1 + len(self._repeat_of_fold)), dtype=np.int16)
                counts[np.arange(design.n_rows), 1 + folds] = 0
                values = np.atleast_2d(kernel.bind(Units(design.n_rows))(counts))
                # The calibration error subtracts its sampling variance only from its own score.
                values = values - values[:, :1] + np.reshape(kernel.score([]), (-1, 1))
            self._leaving_out[kernel] = values
        return self._leaving_out[kernel]
