"""Correct the best score for having been chosen, and find the candidates tied with it."""

import math
from typing import Any

import numpy as np

from skeval._inference.best_set import could_be_best
from skeval._inference.resampled import Resampled
from skeval._kernels.loops import divide
from skeval._model_selection.racing import Race, Standings
from skeval._results.records import ConfidenceInterval
from skeval._typing import Floats
from skeval._warnings import Notes
from skeval.exceptions import SmallSampleWarning, UndefinedMetricWarning

# A size effect below this share of the score is never a reason to give up.
_MINOR_SIZE_EFFECT = 0.05


def corrected(
    race: Race,
    standings: Standings,
    level: float,
    bounds: tuple[float, float],
    best_low: float,
    notes: Notes,
) -> dict[str, Any]:
    """Return the fitted attributes. ``bounds`` is the metric's range.

    ``best_low``, the lower bound of the winner's own mean, allows for errors that no row shows.
    """
    alive = standings.alive
    candidates = standings.scores()[alive]
    scores = _scores_of_winners(race, standings, candidates)
    if isinstance(scores, str):
        notes.append(UndefinedMetricWarning(f"corrected_score_ is NaN: {scores}."))
        found = [math.nan] * 3
    else:
        left_out = Resampled(scores.mean(), scores, candidates.n_groups)
        low, high = left_out.interval(level)
        found = np.clip([scores.mean(), min(low, best_low), high], *bounds).tolist()
    tied = could_be_best(candidates, level)
    if tied is None:
        notes.append(_untested(candidates))
    return {
        "corrected_score_": found[0],
        "corrected_interval_": ConfidenceInterval(*found[1:]),
        "tied_indices_": alive if tied is None else alive[tied],
    }


def _untested(scores: Resampled) -> Warning:
    total, cause = scores.n_resamples, "Raise n_resamples"
    if n_undefined := total - np.isfinite(scores.values).all(axis=0).sum():
        cause = f"The score is undefined on {n_undefined:,} of them; use fewer, larger folds"
    elif scores.n_groups is not None:
        cause += f", or collect more than {scores.n_groups:.0f} groups"
    return SmallSampleWarning(
        f"{total:,} resamples cannot rule any candidate out here, so tied_indices_ holds them all. "
        f"{cause}."
    )


def _scores_of_winners(race: Race, standings: Standings, candidates: Resampled) -> Floats | str:
    """Score each resample's winner on the rows left out of it, or say why that cannot be done.

    This is the bootstrap bias correction of Tsamardinos, Greasidou and Borboudakis (2018).
    """
    alive, observed, resampled = standings.alive, candidates.observed, candidates.values
    if not race.fits[int(alive[0]), next(iter(standings.counted))].kernel.is_size_free:
        return "a fixed k on one list means something else on the fewer rows left out of a resample"
    chosen = np.nan_to_num(resampled, nan=-math.inf).argmax(axis=0)
    winners, place, wins = np.unique(chosen, return_inverse=True, return_counts=True)
    left_out = race.out_of_bag(standings, alive[winners])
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
