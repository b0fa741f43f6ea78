"""The one test behind tied sets and rank intervals.

Each model is set against all its rivals at once, by Romano and Wolf's (2005) one-sided step-down.
Its best possible rank is 1 plus the number of rivals that are shown to be better, and it is tied
for best when there are none.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from skeval._inference.corrections import normal_scores
from skeval._inference.hypothesis import Hypothesis, tolerance_between
from skeval._inference.resampled import Resampled, few_groups_factor
from skeval._inference.small_samples import unseen_size_among, widened_error
from skeval._inference.training import Training, total_error
from skeval._typing import Bools, Floats, Ints

# This many rows of a matrix stay in the processor's cache.
_BLOCK = 64
_VALUES_IN_CACHE = 2**15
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
    ) -> None:
        self._unseen_size = unseen_size
        self._last_round = np.zeros(len(n_groups), dtype=np.intp)
        self.n_resamples = rounds[0].scores.n_resamples
        is_defined = np.ones(self.n_resamples, dtype=bool)
        for number, each in enumerate(rounds):
            self._last_round[each.members] = number
            is_defined &= np.isfinite(each.scores.values).all(axis=0)
        self.n_undefined = int(np.count_nonzero(~is_defined))
        # A lead is put down to chance if this many resamples reach it, as undefined ones do.
        alpha = Hypothesis(confidence_level=confidence_level).alpha
        self._n_enough = math.floor((self.n_resamples + 1) * alpha + 1e-9) - self.n_undefined
        self._pairs: list[_Pairs] = []
        if self._n_enough >= 1 and is_defined.sum() >= 2:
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
        return np.array([next(self._shown_to_be(_BETTER, model), None) is None for model in models])

    def rank_interval(self, model: int) -> tuple[int, int]:
        n_better = len(list(self._shown_to_be(_BETTER, model)))
        n_worse = len(list(self._shown_to_be(_WORSE, model)))
        return 1 + n_better, len(self._last_round) - n_worse

    def _shown_to_be(self, direction: int, model: int) -> Iterator[int]:
        """Yield the rivals that the step-down shows to be better, or worse, than the model."""
        own_last = self._last_round[model]
        meeting_round = np.minimum(self._last_round, own_last)
        rounds = [
            pairs.rivals(model, meeting_round == number, direction)
            for number, pairs in enumerate(self._pairs[: own_last + 1])
        ]
        n_rivals = sum(len(each.rows) for each in rounds)
        rounds = [each.on_normal_scale(n_rivals) for each in rounds]
        at_most = reduce(np.maximum, (each.bound_on_leads() for each in rounds), np.zeros(1))
        while (critical := self._critical_value(rounds, at_most)) < math.inf:
            for each in rounds:
                for place in each.beyond(critical):
                    # An unseen unit is costly to find, and can only matter for these few rivals.
                    rival = int(each.members[each.rows[place]])
                    leading, trailing = (rival, model)[::direction]
                    size = self._unseen_size(leading, trailing, each.standard_errors[place])
                    if size:
                        each.allow_for_unseen_unit(place, size, n_rivals)
                    if each.statistics[place] > critical:
                        yield rival
            rounds = [each.up_to(critical) for each in rounds]

    def _critical_value(self, rounds: Sequence["_Rivals"], at_most: Floats) -> float:
        """Return the lead that chance seldom gives any rival, or infinity if none has more.

        ``at_most`` bounds the largest lead in each resample. Only the resamples with a high bound
        need a closer look, which then tightens their bounds in place.
        """
        strongest = max((each.statistics.max(initial=0) for each in rounds), default=0)
        if strongest <= 0:
            return math.inf
        n_first = min(2 * self._n_enough, len(at_most))
        unsure = np.argpartition(at_most, -n_first)[-n_first:]
        is_exact = np.zeros(len(at_most), dtype=bool)
        critical = 0.0
        while unsure.size:
            at_most[unsure] = np.max([each.largest_leads(unsure) for each in rounds], axis=0)
            is_exact[unsure] = True
            critical = np.partition(at_most[is_exact], -self._n_enough)[-self._n_enough]
            if critical >= strongest:
                return math.inf
            unsure = np.flatnonzero((at_most > critical) & ~is_exact)
        return float(critical)


class _Errors(NamedTuple):
    """The members' resampled errors, with a row for each resample, and each row's extremes."""

    table: Floats
    lowest: Floats
    highest: Floats


class _Rivals(NamedTuple):
    """One model's rivals in one round."""

    # Every member of the round, their resampled errors, and the model's own place among them.
    members: Ints
    errors: _Errors
    own: int
    # The other fields have an entry for each rival. The first is its place among the members.
    rows: Ints
    leads: Floats
    standard_errors: Floats
    degrees_of_freedom: Floats
    # Each lead in standard errors.
    statistics: Floats
    # This factor standardises each rival's resampled lead, and turns it to the tested direction.
    factors: Floats

    def on_normal_scale(self, n_rivals: int) -> "_Rivals":
        statistics = normal_scores(self.statistics, self.degrees_of_freedom, n_rivals)
        # A resample that equals a lead but for rounding must count as reaching it.
        return self._replace(statistics=statistics - 1e-9)

    def beyond(self, critical: float) -> list[int]:
        """Return the places of the rivals whose statistic exceeds this, the largest first."""
        order = np.argsort(-self.statistics)
        return list(order[self.statistics[order] > critical].tolist())

    def allow_for_unseen_unit(self, place: int, size: float, n_rivals: int) -> None:
        size = unseen_size_among(size, n_rivals)
        statistic = (self.leads[[place]] - size) / widened_error(self.standard_errors[place], size)
        (lowered,) = normal_scores(statistic, self.degrees_of_freedom[[place]], n_rivals)
        self.statistics[place] = min(self.statistics[place], lowered)

    def up_to(self, critical: float) -> "_Rivals":
        kept = self.statistics <= critical
        members, errors, own, *by_rival = self
        return _Rivals(members, errors, own, *(np.asarray(field)[kept] for field in by_rival))

    def bound_on_leads(self) -> Floats:
        """Return, for each resample, a number that no rival's standardised lead exceeds."""
        own = self.errors.table[:, self.own].copy()
        above = (self.errors.highest - own) * self.factors.max(initial=0)
        below = (self.errors.lowest - own) * self.factors.min(initial=0)
        return np.asarray(np.maximum(above, below))

    def largest_leads(self, resamples: Ints) -> Floats:
        """Return the largest standardised lead in some resamples, or 0 if no rival leads."""
        factors = np.zeros(len(self.members))
        factors[self.rows] = self.factors
        largest = np.empty(len(resamples))
        step = max(_VALUES_IN_CACHE // len(factors), 1)
        for start in range(0, len(resamples), step):
            leads = self.errors.table[resamples[start : start + step]]
            leads -= leads[:, [self.own]]
            leads *= factors
            largest[start : start + step] = leads.max(axis=1)
        return largest


class _Pairs:
    """The standard errors of the differences within a round."""

    def __init__(
        self, played: Round, n_groups: Floats, is_defined: Bools, later: "_Pairs | None"
    ) -> None:
        self._round = played
        self._n_groups = n_groups
        self._observed = played.scores.observed
        errors = np.ascontiguousarray(played.scores.values[:, is_defined])
        errors -= self._observed[:, None]
        self._of_rows = _Distances(_centred(errors))
        self._of_errors = self._of_rows
        if played.training_noise is not None:
            errors += played.training_noise[:, is_defined]
            self._of_errors = _Distances(_centred(errors))
        self._errors = _Errors(
            np.ascontiguousarray(errors.T), errors.min(axis=0), errors.max(axis=0)
        )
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
        statistics = np.where(is_ahead, leads / errors, 0.0)
        return _Rivals(
            members=self._round.members,
            errors=self._errors,
            own=own,
            rows=rows,
            leads=leads[rows],
            standard_errors=errors[rows],
            degrees_of_freedom=degrees[rows],
            statistics=statistics[rows],
            factors=direction / spreads[rows],
        )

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
