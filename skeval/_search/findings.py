"""Turn a finished race into the attributes of a fitted search."""

from typing import Any

import numpy as np

from skeval._cv.fold_scoring import ONLY
from skeval._notes import Notes
from skeval._scoring.bound_metric import BoundMetric
from skeval._search.candidates import Candidates
from skeval._search.cv_results import (
    a_fit_of_the_best,
    check_scored,
    cv_results,
    doubts_about,
    metric_names,
)
from skeval._search.racing import Race
from skeval._search.selection_bias import corrected, still_possible
from skeval._search.setup import check_refit, chosen_by
from skeval._search.standings import Standings


def findings(
    race: Race,
    standings: Standings,
    candidates: Candidates,
    bound: BoundMetric,
    *,
    is_several: bool,
    refit: Any,
    error_score: Any,
    level: float,
    notes: Notes,
) -> dict[str, Any]:
    """``bound`` is the metric that was tuned on. The model itself is left to the caller."""
    notes += check_scored(race, standings, bound.name)
    fit = a_fit_of_the_best(race, standings)
    is_several = is_several or fit.lead != ONLY
    check_refit(refit, metric_names(race, fit) if is_several else ())
    results, best = cv_results(race, standings, candidates, error_score, level), standings.best
    notes += doubts_about(race, standings, bound.name)
    low = results[f"low_test_{fit.lead}"][best]
    score, interval = corrected(race, standings, level, bound.bounds, low, notes)
    possible = still_possible(standings, level, notes)
    results["tied"] = possible & ~standings.dropped
    found = {
        "cv_results_": results,
        "corrected_score_": score,
        "corrected_interval_": interval,
        "tied_indices_": np.flatnonzero(results["tied"]),
        "undecided_indices_": np.flatnonzero(possible & standings.dropped),
        "multimetric_": is_several,
        "n_splits_": len(race.folds.splits),
        "n_fits_": len(race.fits),
        "_confidence_level": level,
        "_metric": fit.lead,
    }
    # As in GridSearchCV, which has no best among several metrics, nor a score for a rule's choice.
    if callable(refit):
        best = chosen_by(refit, results)
    elif refit or not is_several:
        found["best_score_"] = float(results[f"mean_test_{fit.lead}"][best])
    else:
        return found
    return found | {"best_index_": best, "best_params_": candidates[best]}
