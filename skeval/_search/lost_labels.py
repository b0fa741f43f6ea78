"""Notice a search that has improved the ranking of rows at the cost of their predicted labels."""

import numpy as np

from skeval._kernels.loops import divide
from skeval._notes import Note, Notes
from skeval._search.racing import Race
from skeval._search.standings import Standings

# The share of a class's rows that must be lost, and by how many standard errors.
_GRAVE_SHARE, _CLEAR = 0.25, 3


def lost_labels(race: Race, standings: Standings, metric: str) -> Notes:
    """Compare the best candidate with the first, on the folds that both ran."""
    truth, (lost, gained, seen) = race.folds.scoring.eval_set.truth, np.zeros((3, 1))
    for fold in standings.counted:
        fits = [race.fits.get((candidate, fold)) for candidate in (0, standings.best)]
        guesses = [fit.guesses for fit in fits if fit and fit.guesses]
        if len(guesses) == 2:
            labels = truth.labels
            true = labels.codes[race.folds.splits[fold][1]]
            was, now = (each.codes_in(labels.classes) == true for each in guesses)
            counts = [
                np.bincount(true, each, len(labels.classes))
                for each in (was > now, now > was, None)
            ]
            lost, gained, seen = lost + counts[0], gained + counts[1], seen + counts[2]
    shares = divide(lost - gained, seen, 0.0)
    is_lost = (shares > _GRAVE_SHARE) & (lost - gained > _CLEAR * np.sqrt(lost + gained))
    return [
        Note(
            "information",
            f"The best candidate's predict misses {shares[code]:.0%} more of "
            f"class {truth.labels.classes[code]!r} than the estimator as given does, since "
            f"{metric} does not see the threshold. If you need labels, tune on a metric of them, "
            "such as 'f1_macro', or wrap the search in TunedThresholdClassifierCV.",
        )
        for code in np.flatnonzero(is_lost)[:1]
        # Otherwise the other classes have gained as much, and the labels are no worse.
        if shares.sum() > _GRAVE_SHARE
    ]
