"""The one test behind tied sets and rank intervals.

Each model is set against all its rivals at once, by Romano and Wolf's (2005) one-sided step-down.
Its best possible rank is 1 plus the number of rivals that are shown to be better, and it is tied
for best when there are none.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import special

from skeval._inference.corrections import standardised, step_down
from skeval._inference.distribution import Hypothesis, Resampled, tolerance_between
from skeval._inference.training import Training, total_error
from skeval._inference.widening import few_groups_factor
from skeval._typing import Bools, Floats, Ints

# This many rows of a matrix stay in the processor's cache.
_BLOCK = 64
# A distance that is computed from products is lost in rounding below this share of the lengths.
_RESOLUTION = 1e-7
# One fold shows no training noise. This allows for that of a shallow tree on random features.
_ONE_FOLD_WIDENING = 1.5
_BETTER, _WORSE = 1, -1


# From a leading model, a trailing one and the standard error of the lead, to how far one unseen
# unit could cut that lead.
UnseenSize: TypeAlias = Callable[[int, int, float], float]


class Round(NamedTuple):
    """Some models, scored on the same rows. A leaderboard is one round, and a race has several."""

    members: Ints
    scores: Resampled
    # For cross-validation, each member's score on each fold.
    by_fold: Floats | None = None
    # For several runs, each member's training variance, and draws of the noise that it adds.
    training: Training | None = None
    training_noise: Floats | None = None
    # The factor on each pair's standard error, where the resamples do not show all of it.
    widening: Floats | None = None


class JointScores:
    """Several scores with their shared errors.

    Each round has some of the members of the one before, and two models are compared in the last
    round that both are in. ``n_groups`` is infinite for a model whose rows are independent.
    """

    def __init__(
        self,
        rounds: Sequence[Round],
        n_groups: Floats,
        confidence_level: float,
        unseen_size: UnseenSize = lambda *_: 0.0,
        widening: float = 1.0,
    ) -> None:
        self._widening = widening
        self._unseen_size = unseen_size
        self._last_round = np.zeros(len(n_groups), dtype=np.intp)
        self.n_resamples = rounds[0].scores.n_resamples
        is_defined = np.ones(self.n_resamples, dtype=bool)
        for number, each in enumerate(rounds):
            self._last_round[each.members] = number
            is_defined &= np.isfinite(each.scores.values).all(axis=0)
        self.n_undefined = int(np.count_nonzero(~is_defined))
        self._hypothesis = Hypothesis("greater", confidence_level)
        # An undefined resample counts against every finding.
        smallest_pvalue = (1 + self.n_undefined) / (1 + self.n_resamples)
        self._pairs: list[_Pairs] = []
        if self._hypothesis.rejects(smallest_pvalue) and is_defined.sum() >= 2:
            later = None
            for each in reversed(rounds):
                later = _Pairs(each, n_groups[each.members], is_defined, later)
                self._pairs.insert(0, later)
        observed = rounds[0].scores.observed
        are_equal = observed.max() - observed <= tolerance_between(observed.max(), observed)
        # Whether some scores differ, but too few resamples are defined to rule any model out.
        self.is_untested = not self._pairs and (len(rounds) > 1 or not are_equal.all())

    def could_be_best(self) -> Bools:
        models = range(len(self._last_round))
        return np.array([not self._n_shown(_BETTER, model, one_will_do=True) for model in models])

    def rank_interval(self, model: int) -> tuple[int, int]:
        n_models = len(self._last_round)
        return 1 + self._n_shown(_BETTER, model), n_models - self._n_shown(_WORSE, model)

    def _n_shown(self, direction: int, model: int, one_will_do: bool = False) -> int:
        """Count the rivals that the step-down shows to be better, or worse, than the model."""
        if not self._pairs:
            return 0
        meeting_round = np.minimum(self._last_round, self._last_round[model])
        by_round = [
            pairs.rivals(model, meeting_round == number, direction)
            for number, pairs in enumerate(self._pairs[: self._last_round[model] + 1])
        ]
        rivals = _Rivals(*map(np.concatenate, zip(*by_round, strict=True)))
        rivals = rivals._replace(errors=self._widening * rivals.errors)
        statistics = self._statistics(direction, model, rivals, one_will_do)
        if not statistics.any():
            return 0

        def draws(place: int) -> Floats:
            rival = rivals.models[place]
            errors = self._pairs[meeting_round[rival]].errors
            return np.asarray((errors[rival] - errors[model]) * (direction / rivals.spreads[place]))

        alpha = self._hypothesis.alpha
        return int(np.count_nonzero(step_down(statistics, draws) <= alpha + 1e-12))

    def _statistics(
        self, direction: int, model: int, rivals: "_Rivals", one_will_do: bool
    ) -> Floats:
        """Return each rival's standardised lead, or 0 if that would not count even by itself."""
        n_rivals = len(rivals.models)
        least = -special.ndtri(self._hypothesis.alpha)
        statistics = np.array(
            standardised(rivals.leads, rivals.errors, 0, rivals.degrees, n_rivals)
        )
        largest = least
        # An unseen unit is costly to find, so the search ends where it can no longer matter.
        for place in np.argsort(-statistics).tolist():
            if statistics[place] <= (largest if one_will_do else least):
                break
            leading, trailing = (int(rivals.models[place]), model)[::direction]
            if size := self._unseen_size(leading, trailing, rivals.errors[place]):
                # The rival that leads is the likeliest to have been spared a harmful row.
                size *= 2 - 1 / n_rivals
                statistics[place] = standardised(
                    rivals.leads[place], rivals.errors[place], size, rivals.degrees[place], n_rivals
                )
            largest = max(largest, statistics[place])
        return np.where(statistics > least, statistics, 0.0)


class _Rivals(NamedTuple):
    """One model's rivals. Each field has an entry for each of them."""

    models: Ints
    leads: Floats
    # The standard deviation of the resampled lead, and the standard error that it is judged by.
    spreads: Floats
    errors: Floats
    degrees: Floats


class _Pairs:
    """The standard errors of the differences within a round."""

    def __init__(
        self, played: Round, n_groups: Floats, is_defined: Bools, later: "_Pairs | None"
    ) -> None:
        self._round = played
        self._n_groups = n_groups
        self._observed = played.scores.observed
        errors = self._observed[:, None] - played.scores.values
        self._of_rows = _Distances(_centred(errors[:, is_defined]))
        self._of_errors = self._of_rows
        if played.training_noise is not None:
            errors += played.training_noise
            self._of_errors = _Distances(_centred(errors[:, is_defined]))
        self.errors = dict(zip(played.members.tolist(), errors, strict=True))
        self._of_folds: _Distances | None = None
        self._widening: float = later._widening if later else 1.0
        if played.by_fold is None:
            return
        n_folds = played.by_fold.shape[1]
        if n_folds > 1:
            self._of_folds = _Distances(_centred(played.by_fold) / math.sqrt(n_folds))
            self._widening = max(self._widening, self._usual_ratio(self._of_folds))
        elif later:
            self._widening = max(self._widening, _ONE_FOLD_WIDENING)

    def rivals(self, model: int, is_met: Bools, direction: int) -> _Rivals:
        """``is_met`` marks the models that are compared with this one in this round."""
        own = int(np.searchsorted(self._round.members, model))
        spreads, is_distinct = self._spreads(own)
        leads = direction * (self._observed - self._observed[own])
        is_ahead = leads > tolerance_between(self._observed[own], self._observed)
        # A model with the same responses is no rival, but one that is always ahead is.
        rows = np.flatnonzero(is_met[self._round.members] & (is_distinct | is_ahead))
        errors, degrees = self._standard_errors(own, spreads)
        fields = self._round.members, np.where(is_ahead, leads, 0.0), spreads, errors, degrees
        return _Rivals._make(np.asarray(field)[rows] for field in fields)

    def _standard_errors(self, own: int, spreads: Floats) -> tuple[Floats, Floats]:
        """Return the standard error of each rival's lead, and its degrees of freedom."""
        n_groups = np.maximum(self._n_groups, self._n_groups[own])
        training = self._round.training
        if training is not None:
            of_rows = self._of_rows[own] * few_groups_factor(n_groups)
            own_training = Training._make(field[own] for field in training)
            errors, degrees = total_error(of_rows, n_groups - 1, training, own_training)
            return np.maximum(errors, spreads * _RESOLUTION), degrees
        errors = spreads * self._widening
        if self._round.widening is not None:
            errors = errors * np.maximum(self._round.widening[own], 1)
        if self._of_folds is not None:
            # Folds differ by their rows and by their trainings, and resamples by their rows alone.
            errors = np.maximum(errors, self._of_folds[own])
        return errors * few_groups_factor(n_groups), n_groups - 1

    def _spreads(self, own: int) -> tuple[Floats, Bools]:
        """Return the spread of each resampled lead, and whether that rival is not a duplicate."""
        tolerance = tolerance_between(self._observed[own], self._observed)
        spreads = np.maximum(self._of_errors[own], tolerance)
        return spreads, spreads > np.maximum(2 * spreads[own], tolerance)

    def _usual_ratio(self, of_folds: "_Distances") -> float:
        """Return how much more folds differ than rows explain, between neighbours in rank.

        A few folds measure one pair's training noise too poorly to go by that pair alone.
        """
        order = np.argsort(self._observed)
        next_below = np.roll(order, 1)[np.argsort(order)]
        ratios = []
        for own, below in enumerate(next_below):
            of_rows, is_distinct = self._spreads(own)
            if is_distinct[below]:
                ratios.append(of_folds[own][below] / of_rows[below])
        return float(np.mean(ratios or [1]))


class _Distances:
    """The distances between rows, of which one may be too large to square."""

    def __init__(self, rows: Floats) -> None:
        peaks = np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-300)
        scaled = rows / peaks
        lengths = np.linalg.norm(scaled, axis=1, keepdims=True)
        self._directions = scaled / np.maximum(lengths, 1)
        self._lengths = (peaks * lengths)[:, 0]
        self._start, self._cosines = -1, np.empty(0)

    def __getitem__(self, row: int) -> Floats:
        if (start := row - row % _BLOCK) != self._start:
            self._cosines = self._directions[start : start + _BLOCK] @ self._directions.T
            self._start = start
        chords = np.sqrt(np.maximum(2 - 2 * self._cosines[row - start], _RESOLUTION**2))
        lengths = self._lengths
        across = np.sqrt(lengths) * math.sqrt(lengths[row]) * chords
        return np.asarray(np.hypot(lengths - lengths[row], across))


def _centred(values: Floats) -> Floats:
    """Return rows whose distances are the standard deviations of their differences."""
    return np.asarray((values - values.mean(axis=1)[:, None]) / math.sqrt(values.shape[1] - 1))
