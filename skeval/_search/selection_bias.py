"""Correct the best score for having been chosen."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from skeval._evidence.scores import ModelScore
from skeval._evidence.uncertainty import Bootstrap, Uncertainty
from skeval._inference.distribution import Resampled
from skeval._inference.small_samples import Adjustment
from skeval._kernels.loops import divide
from skeval._notes import Note, Notes, UndefinedError
from skeval._results.records import ConfidenceInterval
from skeval._search.racing import Race, Scoreboard, in_bag, out_of_bag
from skeval._typing import Floats, Ints

# A size effect below this share of the score is never a reason to give up.
_MINOR_SIZE_EFFECT = 0.05


def corrected(
    race: Race,
    board: Scoreboard,
    best: ModelScore,
    choices: Ints | None,
    uncertainty: Uncertainty,
    notes: Notes,
) -> tuple[float, ConfidenceInterval]:
    """Return what the winner should score on new data, and the interval of that.

    ``choices`` are the candidates that it was the best of, if it was not the best of all.
    """
    try:
        if not best.kernel.is_size_free:
            raise UndefinedError(
                "a fixed k on one list means something else on the fewer rows left out of a "
                "resample"
            )
        optimism = _hidden_optimism(race, board)
        scores = _scores_of_winners(race, board, np.flatnonzero(~board.failed), optimism)
        if choices is not None:
            # These were picked on the same rows, so they cannot be better than all of them are.
            scores = min(scores, _scores_of_winners(race, board, choices, optimism), key=np.mean)
    except UndefinedError as error:
        notes.append(Note("undefined value", f"corrected_score_ is NaN: {error.reason}."))
        return math.nan, ConfidenceInterval(math.nan, math.nan)
    value = float(np.clip(scores.mean(), *best.bounds))
    if best.n_biases:
        # These scores are centred on fold means, so they lack the bias that resampling adds.
        scores = scores - uncertainty.distribution(best).bias * (1 - 1 / best.n_biases)
    left_out = Bootstrap(uncertainty.options, {best.kernel: scores[None]})
    plain = replace(best, value=value, n_biases=0, adjustment=Adjustment(), influence=None)
    low, high = left_out.interval(plain)
    # The winner's own interval has the small-sample correction, and having been chosen cannot make
    # the score any more certain than that.
    own = uncertainty.interval(best)
    correction = max(best.value - value, 0)
    return value, ConfidenceInterval(min(low, own.low), max(high, own.high - correction))


def _hidden_optimism(race: Race, board: Scoreboard) -> Floats:
    """Return what each candidate's score owes to a choice that was made within it.

    A booster's rounds were chosen on the first fold, and an ensemble's members on all of them.
    """
    optimism = np.zeros(len(race.candidates))
    staged = [i for i in board.leaders(len(optimism)) if _has_stages(race, i)]
    if staged and 0 in board.counted:
        test = race.setup.splits[0].test
        stages = race.fits[staged[0], 0].stages
        kernels = [each.kernel for each in stages]
        scores = np.array([each.score for each in stages])
        drawn = Resampled(scores, in_bag(race.setup.plan, kernels, test, 0)[0])
        left_out = out_of_bag(race.setup.plan, kernels, test)
        honest = _of_each_winner(drawn, left_out.__getitem__).mean()
        of_rounds = max(scores.max() - honest, 0) * len(test) / len(race.setup.tested_rows)
        optimism[[i for i in range(len(optimism)) if _has_stages(race, i)]] = of_rounds
    if members := race.candidates[-1].members:
        singles = np.flatnonzero(~board.failed[:-1])
        honest = _scores_of_winners(race, board, singles, optimism).mean()
        optimism[-1] = max(board.scores().observed[members[0]] - honest, 0)
    return optimism


def _has_stages(race: Race, candidate: int) -> bool:
    return (candidate, 0) in race.fits and bool(race.fits[candidate, 0].stages)


def _scores_of_winners(race: Race, board: Scoreboard, entered: Ints, optimism: Floats) -> Floats:
    return _of_each_winner(
        board.completed()[entered],
        lambda winners: race.out_of_bag(board, entered[winners]),
        optimism[entered],
    )


def _of_each_winner(
    candidates: Resampled, left_out_of: Callable[[Ints], Floats], optimism: Floats | None = None
) -> Floats:
    """Score each resample's winner on the rows left out of it.

    This is the bootstrap bias correction of Tsamardinos, Greasidou and Borboudakis (2018).
    """
    chosen = np.nan_to_num(candidates.values, nan=-math.inf).argmax(axis=0)
    winners, place, n_wins = np.unique(chosen, return_inverse=True, return_counts=True)
    observed = candidates.observed[winners]
    left_out = left_out_of(winners)
    # Only 37% of a fold is left out. On so few rows average precision rises, and F1 and R2 fall,
    # whoever wins. Taking that size effect away leaves the effect of having been chosen.
    means = divide(np.nansum(left_out, axis=1), np.isfinite(left_out).sum(axis=1))
    size_effect = means - observed
    scores: Floats = left_out[place, np.arange(len(place))] - size_effect[place]
    if optimism is not None:
        scores -= optimism[chosen]
    scores = scores[~np.isnan(scores)]
    if not scores.size:
        raise UndefinedError(
            "no fold has a score both in and out of a resample; use fewer, larger folds"
        )
    usual = n_wins.argmax()
    spread = np.ptp(np.percentile(scores, [16, 84]))
    if abs(size_effect[usual]) > max(spread, _MINOR_SIZE_EFFECT * abs(observed[usual])):
        raise UndefinedError(
            "the metric changes too much on the few rows of a fold that a resample leaves out; "
            "use fewer, larger folds, or a metric that is a mean over rows"
        )
    return scores
