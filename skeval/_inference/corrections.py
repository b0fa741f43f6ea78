"""Allow for making many comparisons: adjusted p-values, tied sets and rank intervals.

Each model is set against all its rivals at once, by Romano and Wolf's (2005) one-sided step-down.
Its best possible rank is 1 plus the number of rivals that are shown to be better, and it is tied
for best when there are none.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from scipy import special
from scipy.stats import false_discovery_control

from skeval._inference.distribution import Hypothesis, Resampled, TestResult, tolerance_between
from skeval._inference.significance import METHODS
from skeval._inference.training import Training, total_error
from skeval._inference.widening import few_groups_factor, widened_error
from skeval._typing import Bools, Floats, Ints

Correction: TypeAlias = Literal["holm", "max_t", "fdr_bh"]
_ORIENTED: dict[str, Any] = {"two-sided": np.abs, "greater": np.positive, "less": np.negative}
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


def adjust(pvalues: Floats, correction: str | None) -> Floats:
    if correction is None or len(pvalues) < 2:
        return pvalues
    if correction == "fdr_bh":
        return np.asarray(false_discovery_control(pvalues))
    order = np.argsort(pvalues)
    adjusted = np.empty(len(pvalues))
    adjusted[order] = np.maximum.accumulate(pvalues[order] * np.arange(len(pvalues), 0, -1))
    return np.minimum(adjusted, 1)


def correct(family: Sequence[TestResult], correction: str | None) -> tuple[str | None, Floats]:
    """Return the correction that was used, and the adjusted p-values."""
    pvalues = np.array([each.pvalue for each in family])
    if len(family) < 2:
        return correction, pvalues
    if correction == "holm" and _is_beyond_holm(family):
        correction = "max_t"
    if correction != "max_t":
        return correction, adjust(pvalues, correction)
    # A pair's own p-value also allows for skew and for undefined resamples.
    return correction, np.maximum(_max_t(family), pvalues)


def _is_beyond_holm(family: Sequence[TestResult]) -> bool:
    """Whether Holm's correction would lift even the smallest p above alpha, where max-t may not."""
    distributions = [each.distribution for each in family]
    if not all(METHODS[each.method].is_bootstrap for each in distributions):
        return False
    if len({np.shape(each.resamples) for each in distributions}) > 1:  # type: ignore[arg-type]
        return False
    hypothesis = family[0].hypothesis
    smallest = max(each.smallest_pvalue(hypothesis.alternative) for each in distributions)
    return not hypothesis.rejects(smallest * len(family))


def _max_t(family: Sequence[TestResult]) -> Floats:
    statistics, draws = [], []
    for difference, hypothesis, *_ in family:
        oriented = _ORIENTED[hypothesis.alternative]
        # In units of the tolerance, the squares cannot overflow and rounding errors are below 1.
        unit = max(hypothesis.tolerance, 1e-112)
        errors = np.nan_to_num(difference.value - np.asarray(difference.resamples)) / unit
        spread = max(math.sqrt(np.square(errors).mean()), 1)
        below, above = difference.unseen_sizes(hypothesis)
        lead = difference.value - hypothesis.null
        unseen_size = below if lead > 0 else above
        # The draws have the statistic's own divisor, or a slice with one disagreement would give
        # far larger draws than its statistic can ever be.
        draws.append(oriented(errors / widened_error(spread, unseen_size / unit)))
        n_groups = difference.n_groups or math.inf
        statistic = standardised(
            lead=oriented(lead),
            error=unit * spread * few_groups_factor(n_groups),
            unseen_size=unseen_size,
            degrees=n_groups - 1,
            n_tests=len(family),
        )
        statistics.append(statistic)
    return step_down(np.array(statistics), draws.__getitem__)


def standardised(lead: Any, error: Any, unseen_size: Any, degrees: Any, n_tests: int) -> Any:
    """Return a lead in standard errors, on the normal scale of the resamples.

    Few groups also overstate how alike several tests are. In simulations, a quarter fewer degrees
    of freedom makes up for that.
    """
    statistic = (lead - unseen_size) / widened_error(error, unseen_size)
    if np.isinf(degrees).all():
        return statistic
    degrees = np.minimum(degrees, 1e9)
    if n_tests > 1:
        degrees = 0.75 * degrees
    return -special.ndtri(special.stdtr(degrees, -statistic))


def step_down(statistics: Floats, draws: Callable[[int], Floats]) -> Floats:
    """Return Romano and Wolf's (2005) adjusted p-values, which have no floor for many tests.

    ``draws`` gives what chance alone makes of one statistic on each resample. An undefined draw
    counts as reaching the statistic.
    """
    order = np.argsort(statistics)
    largest = draws(order[0]).copy()
    adjusted = np.ones(len(statistics))
    for test in order.tolist():
        np.maximum(largest, draws(test), out=largest)
        if statistics[test] > 0:
            # A draw that equals the statistic but for rounding must count as reaching it.
            n_below = np.count_nonzero(largest < statistics[test] - 1e-9)
            adjusted[test] = 1 - n_below / (1 + len(largest))
    adjusted[order[::-1]] = np.maximum.accumulate(adjusted[order[::-1]])
    return adjusted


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
