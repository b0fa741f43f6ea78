"""Turn a finished race into the attributes of a fitted search."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from skeval._cv.fold_scoring import ONLY
from skeval._cv.rows_together import far_from_pooled, pooled_score
from skeval._cv.splits import test_to_train
from skeval._evidence import diagnostics
from skeval._evidence.bootstrap import OverRace
from skeval._evidence.scores import ModelScore
from skeval._evidence.uncertainty import Uncertainty
from skeval._inference.small_samples import Concordance, Proportion
from skeval._notes import Notes, remarks
from skeval._scoring.multi import is_several
from skeval._search.candidates import FAMILY, Candidate
from skeval._search.cv_results import a_fit_of_the_best, check_scored, cv_results, metric_names
from skeval._search.ensemble import ENSEMBLE
from skeval._search.racing import Race
from skeval._search.scoreboard import Scoreboard
from skeval._search.selection_bias import corrected
from skeval._search.setup import check_refit, chosen_by
from skeval._search.summary import methods_of
from skeval._search.suspicions import misread_ranges, unseen_parameters
from skeval._typing import Bools


def concluded(search: Any, race: Race) -> tuple[dict[str, Any], list[Candidate], Notes]:
    """Run the race. Return the attributes that no refit decides, the candidates and the notes."""
    setup = race.search
    board = race.run()
    notes = setup.cv.notes + check_scored(race, board, setup.metric) + race.notes
    n_candidates, n_fits = len(race.candidates), len(race.fits)
    race, board = race.with_ensemble(board)
    if board.failed[n_candidates:].any():
        notes += check_scored(race, board, setup.metric)
    fit = a_fit_of_the_best(race, board)
    # A scorer that returns a dict is only now known to be several metrics.
    is_multimetric = is_several(search.scoring) or fit.lead != ONLY
    check_refit(search.refit, metric_names(race, fit) if is_multimetric else ())
    results = cv_results(race, board, _params(race), search.error_score)
    if setup.families[0].name is not None:
        results[FAMILY] = np.array([params[FAMILY] for params in results["params"]])

    scores, uncertainty = _mean_scores(race, board)
    intervals = np.full((len(race.candidates), 2), np.nan)
    intervals[list(scores)] = [uncertainty.interval(score) for score in scores.values()]
    results[f"low_test_{fit.lead}"], results[f"high_test_{fit.lead}"] = intervals.T
    could_be_best = _could_be_best(scores, uncertainty, board, notes)
    results["tied"] = could_be_best & ~board.dropped
    folds = list(board.counted)
    means = board.scores().observed
    tied = np.flatnonzero(results["tied"])
    # An ensemble is worth its size only if it has the highest score of all.
    tied = tied[(tied < n_candidates) | (tied == board.best)]
    choices = race.safeguard.choices(tied, means, folds)
    winner = int(choices[means[choices].argmax()])
    score, interval = corrected(
        race, board, scores[winner], choices if winner != board.best else None, uncertainty, notes
    )
    notes += _notes_on_best(race, board, winner, replace(scores[winner], name="best candidate"))
    notes += race.safeguard.notes(winner, folds, setup.metric, race.setup)
    for family in setup.families:
        notes += misread_ranges(family.grid or {}, search.n_iter or search.max_time)
    if "param_space_" not in setup.attributes:
        notes += unseen_parameters(race, board)

    found = setup.attributes | {
        "cv_results_": results,
        "corrected_score_": score,
        "corrected_interval_": interval,
        "tied_indices_": np.flatnonzero(results["tied"]),
        "undecided_indices_": np.flatnonzero(could_be_best & board.dropped),
        "multimetric_": is_multimetric,
        "n_splits_": len(race.setup.splits),
        "n_fits_": n_fits,
        "_n_candidates": n_candidates,
        "_remarks": remarks(notes),
        "_block_length": race.setup.plan.design.block_length,
        "_confidence_level": uncertainty.options.confidence_level,
        "_metric": fit.lead,
        "_winner": winner,
        "_methods": methods_of(race, n_candidates, uncertainty.estimate(scores[winner])),
        "_test_to_train": test_to_train(race.setup.splits),
    }
    return found, race.candidates, notes


def best_of(refit: Any, found: Mapping[str, Any]) -> dict[str, Any]:
    """As in GridSearchCV, several metrics have no best, and a rule's choice has no score."""
    results = found["cv_results_"]
    if not refit and found["multimetric_"]:
        return {}
    best = chosen_by(refit, results) if callable(refit) else found["_winner"]
    attributes = {"best_index_": best, "best_params_": results["params"][best]}
    if not callable(refit):
        attributes["best_score_"] = float(results[f"mean_test_{found['_metric']}"][best])
    return attributes


def _params(race: Race) -> list[dict[str, Any]]:
    """Return each candidate's parameters as the results show them."""
    families = race.search.families
    if families[0].name is None:
        return [each.params for each in race.candidates]
    return [
        {FAMILY: ENSEMBLE if each.members else families[each.family].name, **each.params}
        for each in race.candidates
    ]


def _mean_scores(race: Race, board: Scoreboard) -> tuple[dict[int, ModelScore], Uncertainty]:
    """Return the mean over folds of each candidate that did not fail, and their uncertainty."""
    ran = {fold: board.ran(fold) for fold in board.counted}
    scores = {
        candidate: race.mean_score(candidate, [fold for fold in ran if ran[fold][candidate]])
        for candidate in np.flatnonzero(~board.failed).tolist()
    }
    values = board.scores().values
    resamples = {score.kernel: values[[candidate]] for candidate, score in scores.items()}
    return scores, OverRace(race.setup.plan.options, resamples, board.rounds())


def _could_be_best(
    scores: Mapping[int, ModelScore], uncertainty: Uncertainty, board: Scoreboard, notes: Notes
) -> Bools:
    """Mark the candidates that are tied with the best or, if they were stopped, undecided."""
    joint = uncertainty.joint(list(scores.values()))
    notes += diagnostics.untested_ties(scores[board.best].metric, joint)
    could_be_best = np.zeros(len(board.failed), dtype=bool)
    could_be_best[list(scores)] = joint.could_be_best()
    could_be_best[board.best] = True
    return could_be_best


def _notes_on_best(race: Race, board: Scoreboard, winner: int, best: ModelScore) -> Notes:
    by_fold = {fold: race.fits[winner, fold].model for fold in board.counted}
    notes = far_from_pooled(race.setup, by_fold, pooled_score(race.setup, best.name, by_fold))
    if best.kernel.is_size_free:
        notes += diagnostics.few_rows_of_a_kind(best.metric, best.kernel)
    if not isinstance(best.adjustment, Proportion | Concordance):
        notes += diagnostics.of_score(best)
    return notes
