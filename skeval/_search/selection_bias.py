"""Correct the best score for having been chosen, and find the candidates tied with it."""

import math

import numpy as np

from skeval._inference.best_set import not_ruled_out
from skeval._inference.resampled import Resampled
from skeval._kernels.loops import divide
from skeval._notes import Note, Notes
from skeval._results.records import ConfidenceInterval
from skeval._search.cv_results import a_fit_of_the_best
from skeval._search.racing import Race
from skeval._search.standings import Standings
from skeval._typing import Bools, Floats

# A size effect below this share of the score is never a reason to give up.
_MINOR_SIZE_EFFECT = 0.05


def corrected(
    race: Race,
    standings: Standings,
    level: float,
    bounds: tuple[float, float],
    best_low: float,
    notes: Notes,
) -> tuple[float, ConfidenceInterval]:
    """Return the score and its interval. ``bounds`` is the metric's range.

    ``best_low``, the lower bound of the winner's own mean, allows for errors that no row shows.
    """
    scores = _scores_of_winners(race, standings)
    if isinstance(scores, str):
        notes.append(Note("undefined value", f"corrected_score_ is NaN: {scores}."))
        return math.nan, ConfidenceInterval(math.nan, math.nan)
    low, high = Resampled(scores.mean(), scores, race.bootstrap.design.n_groups).interval(level)
    score, *interval = np.clip([scores.mean(), min(low, best_low), high], *bounds).tolist()
    return score, ConfidenceInterval(*interval)


def still_possible(standings: Standings, level: float, notes: Notes) -> Bools:
    """Mark the candidates that could be the best: the tied and, if stopped, the undecided."""
    rounds = standings.rounds()
    possible = not_ruled_out(rounds, len(standings.failed), level)
    if possible is None:
        notes.append(_untested(rounds[0].scores))
        return ~standings.failed
    possible[standings.best] = True
    return possible


def _untested(scores: Resampled) -> Note:
    total, cause = scores.n_resamples, "Raise n_resamples"
    if n_undefined := total - np.isfinite(scores.values).all(axis=0).sum():
        cause = f"The score is undefined on {n_undefined:,} of them; use fewer, larger folds"
    elif scores.n_groups is not None:
        cause += f", or collect more than {scores.n_groups:.0f} groups"
    return Note(
        "few resamples",
        f"{total:,} resamples cannot rule any candidate out here, so tied_indices_ holds them all. "
        f"{cause}.",
    )


def _scores_of_winners(race: Race, standings: Standings) -> Floats | str:
    """Score each resample's winner on the rows left out of it, or say why that cannot be done.

    This is the bootstrap bias correction of Tsamardinos, Greasidou and Borboudakis (2018).
    """
    entered = np.flatnonzero(~standings.failed)
    candidates = standings.completed()[entered]
    observed, resampled = candidates.observed, candidates.values
    if not a_fit_of_the_best(race, standings).kernel.is_size_free:
        return "a fixed k on one list means something else on the fewer rows left out of a resample"
    chosen = np.nan_to_num(resampled, nan=-math.inf).argmax(axis=0)
    winners, place, wins = np.unique(chosen, return_inverse=True, return_counts=True)
    left_out = race.out_of_bag(standings, entered[winners])
    # Only 37% of a fold is left out. On so few rows average precision rises, and F1 and R2 fall,
    # whoever wins. Taking that size effect away leaves the effect of having been chosen.
    means = divide(np.nansum(left_out, axis=1), np.isfinite(left_out).sum(axis=1))
    size_effect = means - observed[winners]
    scores: Floats = left_out[place, np.arange(len(place))] - size_effect[place]
    if np.isnan(scores).all():
        return "no fold has a score both in and out of a resample; use fewer, larger folds"
    scores = scores[~np.isnan(scores)]
    usual = wins.argmax()
    spread = np.ptp(np.percentile(scores, [16, 84]))
    if abs(size_effect[usual]) > max(spread, _MINOR_SIZE_EFFECT * abs(observed[winners[usual]])):
        return (
            "the metric changes too much on the few rows of a fold that a resample leaves out; "
            "use fewer, larger folds, or a metric that is a mean over rows"
        )
    return scores
