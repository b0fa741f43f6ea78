"""Correct the best score for having been chosen."""

import math
from dataclasses import replace

import numpy as np

from skeval._evidence.bootstrap import Bootstrap
from skeval._evidence.scores import ModelScore
from skeval._evidence.uncertainty import Uncertainty
from skeval._inference.small_samples import Adjustment
from skeval._kernels.loops import divide
from skeval._notes import Note, Notes, UndefinedError
from skeval._results.records import ConfidenceInterval
from skeval._search.racing import Race
from skeval._search.scoreboard import Scoreboard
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
        scores = _scores_of_winners(race, board, best, np.flatnonzero(~board.failed))
        if choices is not None:
            # These were picked on the same rows, so they cannot be better than all of them are.
            scores = min(scores, _scores_of_winners(race, board, best, choices), key=np.mean)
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
    optimism = max(best.value - value, 0)
    return value, ConfidenceInterval(min(low, own.low), max(high, own.high - optimism))


def _scores_of_winners(race: Race, board: Scoreboard, best: ModelScore, entered: Ints) -> Floats:
    """Score each resample's winner on the rows left out of it.

    This is the bootstrap bias correction of Tsamardinos, Greasidou and Borboudakis (2018).
    """
    if not best.kernel.is_size_free:
        raise UndefinedError(
            "a fixed k on one list means something else on the fewer rows left out of a resample"
        )
    candidates = board.completed()[entered]
    chosen = np.nan_to_num(candidates.values, nan=-math.inf).argmax(axis=0)
    winners, place, n_wins = np.unique(chosen, return_inverse=True, return_counts=True)
    observed = candidates.observed[winners]
    left_out = race.out_of_bag(board, entered[winners])
    # Only 37% of a fold is left out. On so few rows average precision rises, and F1 and R2 fall,
    # whoever wins. Taking that size effect away leaves the effect of having been chosen.
    means = divide(np.nansum(left_out, axis=1), np.isfinite(left_out).sum(axis=1))
    size_effect = means - observed
    scores: Floats = left_out[place, np.arange(len(place))] - size_effect[place]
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
