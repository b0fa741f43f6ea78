"""The variation of a score that was pooled over the folds of a repeated cross-validation.

Resampling the rows gives the variance of Bayle, Bayle, Janson and Mackey (2020), which holds for a
stable learner. What the repeats show of a learner's instability is added to it.
"""

import math
from dataclasses import dataclass

import numpy as np

from skeval._inference.resampled import Resampled, safe_unit
from skeval._typing import Floats, Ints

# Each row also trains the models that predict the others, which resampling cannot show.
_FOR_SHARED_TRAINING_ROWS = 1.25


@dataclass(frozen=True, eq=False)
class Repeats:
    """A score, or a difference of two, in each repeat."""

    pooled: Resampled
    # Every repeat's value without the rows of one fold, of shape (repeats, all the folds).
    # It is empty for one repeat, unless the rows are in time order.
    without_fold: Floats
    repeat_of_fold: Ints

    def __sub__(self, other: "Repeats") -> "Repeats":
        without_fold = self.without_fold - other.without_fold
        return Repeats(self.pooled - other.pooled, without_fold, self.repeat_of_fold)

    def of_rows(self) -> Resampled:
        """Return the mean over repeats, with each resample's deviation taken from one of them."""
        deviations = self.pooled.values - self.pooled.observed[:, None]
        resamples = np.arange(self.pooled.n_resamples)
        mean = self.pooled.observed.mean()
        return Resampled(mean, mean + deviations[resamples % len(deviations), resamples])

    def widened(self) -> Resampled:
        """Return draws that allow for the training as well as for the rows."""
        rows = self.of_rows()
        centre = rows.observed + rows.bias
        factor = math.sqrt(_FOR_SHARED_TRAINING_ROWS + self._excess_of_refitting())
        return Resampled(rows.observed, centre + factor * (rows.values - centre))

    def _excess_of_refitting(self) -> float:
        """Return the variance between folds that their rows do not explain, relative to theirs."""
        deviations = self.pooled.values - self.pooled.observed[:, None]
        deviations = deviations[:, np.isfinite(deviations).all(axis=0)]
        if not self.without_fold.size or deviations.shape[1] < 2:
            return 0.0
        unit = safe_unit(deviations)
        deviations = deviations / unit
        of_rows = deviations.var(axis=1).mean()
        if not of_rows > 0:
            return 0.0
        if len(self.pooled) == 1:
            return float(self._excess_between_folds(unit, of_rows) / of_rows)
        return float(self._excess_between_repeats(unit, deviations) / of_rows)

    def _excess_between_repeats(self, unit: float, deviations: Floats) -> float:
        # These jackknife pseudo-values say how much better each fold did in its own repeat than
        # the same rows did in the others.
        repeat = self.repeat_of_fold
        n_folds = np.bincount(repeat)[repeat]
        without = _less_mean(self.without_fold)[repeat, np.arange(len(repeat))]
        effects = n_folds * _less_mean(self.pooled.observed)[repeat] - (n_folds - 1) * without
        effects = effects[np.isfinite(effects)] / unit
        if not effects.size:
            return 0.0
        explained = n_folds.mean() * _less_mean(deviations).var(axis=1).mean()
        n_repeats = len(self.pooled)
        return float(max(np.square(effects).mean() - explained, 0) * n_repeats / (n_repeats - 1))

    def _excess_between_folds(self, unit: float, of_rows: float) -> float:
        """In time order, each fold trains on more rows, and the model that ships on still more.

        How much the folds' scores differ shows how much that may matter.
        """
        (without,) = self.without_fold
        n_folds = len(without)
        effects = (n_folds - 1) * without[np.isfinite(without)] / unit
        if len(effects) < 2:
            return 0.0
        return float(max(effects.var(ddof=1) - n_folds * of_rows, 0))


def _less_mean(by_repeat: Floats) -> Floats:
    return np.asarray(by_repeat - by_repeat.mean(axis=0))
