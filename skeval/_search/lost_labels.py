"""Notice a search that has improved the ranking of rows at the cost of their predicted labels."""

import numpy as np

from skeval._cv.folds import FoldFit
from skeval._inputs.encoding import Encoded
from skeval._kernels.loops import divide
from skeval._notes import Note, Notes
from skeval._search.racing import Race
from skeval._search.scoreboard import Scoreboard

# The share of a class's rows that must be lost, and by how many standard errors.
_GRAVE_SHARE = 0.25
_CLEAR = 3


def lost_labels(race: Race, board: Scoreboard, metric: str) -> Notes:
    """Compare the best candidate with the first, on the folds that both ran."""
    truth = race.setup.eval_set.truth
    lost, gained, seen = np.zeros((3, 1))
    for fold in board.counted:
        before = _implied_labels(race.fits.get((0, fold)))
        after = _implied_labels(race.fits[board.best, fold])
        if before is None or after is None:
            continue
        classes = truth.labels.classes
        true = truth.labels.codes[race.folds.splits[fold][1]]
        was_right = before.codes_in(classes) == true
        is_right = after.codes_in(classes) == true
        lost = lost + np.bincount(true, was_right & ~is_right, len(classes))
        gained = gained + np.bincount(true, is_right & ~was_right, len(classes))
        seen = seen + np.bincount(true, None, len(classes))
    shares = divide(lost - gained, seen, 0.0)
    is_lost = (shares > _GRAVE_SHARE) & (lost - gained > _CLEAR * np.sqrt(lost + gained))
    # If the other classes have gained as much, the labels are no worse.
    if not is_lost.any() or shares.sum() <= _GRAVE_SHARE:
        return []
    code = int(is_lost.argmax())
    text = (
        f"The best candidate's predict misses {shares[code]:.0%} more of class "
        f"{truth.labels.classes[code]!r} than the estimator as given does, since {metric} does not "
        "see the threshold. If you need labels, tune on a metric of them, such as 'f1_macro', or "
        "wrap the search in TunedThresholdClassifierCV."
    )
    return [Note("information", text)]


def _implied_labels(fit: FoldFit | None) -> Encoded | None:
    """Return the labels that a fit's scores imply, if the metric reads only their order."""
    if fit is None or fit.error is not None:
        return None
    model = fit.model
    if model.bound.response != "score" or not model.classes or not model.outputs[0].is_matrix:
        return None
    return Encoded(model.outputs[0].array.argmax(axis=1), model.classes)
