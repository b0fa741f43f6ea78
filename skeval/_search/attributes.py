"""Turn a finished race into the attributes of a fitted search, and its warnings."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from numbers import Integral, Real
from operator import attrgetter
from typing import Any

import numpy as np
from sklearn.model_selection import FixedThresholdClassifier

from skeval._cv.fold_scoring import ONLY
from skeval._cv.folds import FoldFit
from skeval._cv.rows_together import far_from_pooled, pooled_score
from skeval._cv.splits import test_to_train
from skeval._evidence import diagnostics
from skeval._evidence.diagnostics import left_out_folds
from skeval._evidence.scores import ModelScore
from skeval._evidence.uncertainty import OverRace, Uncertainty
from skeval._inference.small_samples import Concordance, Proportion
from skeval._inputs.options import listed
from skeval._kernels.loops import divide
from skeval._notes import Note, Notes, remarks
from skeval._scoring.by_fold import check_enough_left
from skeval._scoring.scorer import is_several
from skeval._search.candidates import FAMILY, Candidate, check_refit, chosen_by
from skeval._search.ensemble import ENSEMBLE
from skeval._search.racing import Race, Scoreboard
from skeval._search.selection_bias import corrected
from skeval._search.spaces import Range
from skeval._search.summary import methods_of
from skeval._typing import Array, Bools, Floats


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


def check_scored(race: Race, board: Scoreboard, metric: str) -> Notes:
    """Raise if nothing could be scored; otherwise report the failures and the folds left out."""
    failures = {key: fit for key, fit in race.fits.items() if not fit.is_defined}
    if not board.alive.size or not board.counted:
        raised = [fit for fit in failures.values() if fit.error is not None]
        kind = TypeError if raised and raised[0].is_type_error else ValueError
        cause = _first_cause(failures.values(), metric)
        raise kind(f"No candidate could be scored on every fold. The first cause: {cause}")
    notes = [note for fit in race.fits.values() if fit.is_defined for note in fit.notes]
    if left_out := sorted(set(range(len(race.setup.splits))) - set(board.counted)):
        there = [fit for (_, fold), fit in failures.items() if fold in left_out]
        if all(fit.error is None for fit in there):
            sizes = [len(split.test) for split in race.setup.splits]
            check_enough_left(metric, sizes, np.isin(range(len(sizes)), left_out).tolist())
        notes += left_out_folds(metric, left_out, _first_cause(there, metric))
    if failed := np.flatnonzero(board.failed).tolist():
        own = [fit for (_, fold), fit in failures.items() if fold not in left_out]
        text = (
            f"{len(failed)} of {len(race.candidates)} candidates failed or had no score on a fold, "
            f"and cannot win (indices {listed(failed)}). The first cause: "
            f"{_first_cause(own, metric)}"
        )
        has_raised = any(fit.error is not None for fit in own)
        notes.append(Note("failed fits" if has_raised else "information", text))
    return notes


def _first_cause(failures: Collection[FoldFit], metric: str) -> str:
    causes = [fit.error for fit in failures if fit.error is not None]
    causes += [fit.notes[-1].text for fit in failures if fit.notes]
    return causes[0] if causes else f"{metric} is not finite."


def cv_results(
    race: Race, board: Scoreboard, candidates: Sequence[Mapping[str, Any]], error_score: Any
) -> dict[str, Any]:
    """Return the entries that ``GridSearchCV`` has too, and how far each candidate got."""
    n_splits = len(race.setup.splits)

    def table(read: Callable[[FoldFit], Any]) -> Floats:
        values = np.full((len(candidates), n_splits), np.nan)
        for (candidate, fold), fit in race.fits.items():
            if fold <= board.stopped_after.get(candidate, n_splits):
                values[candidate, fold] = read(fit)
        return values

    ran = ~np.isnan(table(lambda fit: 0))
    n_folds = ran.sum(axis=1)
    is_counted = np.isin(np.arange(n_splits), list(board.counted))
    results: dict[str, Any] = {}
    for name in ("fit_time", "score_time"):
        times = table(attrgetter(name))
        results[f"mean_{name}"], results[f"std_{name}"] = _mean_and_std(times, ran)
    for name in dict.fromkeys(name for params in candidates for name in params):
        results[f"param_{name}"] = _parameter_column(name, candidates)
    results["params"] = list(candidates)
    sample = a_fit_of_the_best(race, board)
    for name, side in product(metric_names(race, sample), sample.scores):
        key = f"{side}_{name}"
        is_tuned = side == "test" and name == sample.lead
        scores = table(partial(_score_of, side=side, name=name, otherwise=error_score))
        results |= {f"split{fold}_{key}": column for fold, column in enumerate(scores.T)}
        means, stds = _mean_and_std(scores, ran & is_counted if is_tuned else ran)
        results[f"mean_{key}"], results[f"std_{key}"] = means, stds
        if side == "test":
            is_last = np.isnan(means) | (board.failed & is_tuned)
            results[f"rank_{key}"] = _ranks(is_last, board.dropped, n_folds, means)
    return results | {"n_folds": n_folds, "dropped": board.dropped, "failed": board.failed}


def a_fit_of_the_best(race: Race, board: Scoreboard) -> FoldFit:
    return race.fits[board.best, next(iter(board.counted))]


def metric_names(race: Race, fit: FoldFit) -> list[str]:
    """Name the metrics. Those of a scorer that returns a dict are known only from a fit."""
    given = race.folds.scoring.metrics
    return list(given if fit.lead in given else fit.scores["test"])


def _score_of(fit: FoldFit, side: str, name: str, otherwise: Any) -> Any:
    return fit.scores.get(side, {}).get(name, otherwise)


def _mean_and_std(values: Floats, used: Array) -> tuple[Floats, Floats]:
    count = used.sum(axis=1)
    with np.errstate(invalid="ignore", over="ignore"):
        mean = divide(np.where(used, values, 0).sum(axis=1), count)
        squares = np.where(used, (values - mean[:, None]) ** 2, 0)
    return mean, np.sqrt(divide(squares.sum(axis=1), count))


def _ranks(is_last: Bools, is_dropped: Bools, n_folds: Array, means: Floats) -> Array:
    """Rank survivors by score, then the dropped by how long they lasted, then the failed."""
    keys = []
    for last, dropped, folds, mean in zip(is_last, is_dropped, n_folds, means, strict=True):
        if last:
            keys.append((2, 0, 0.0))
        elif dropped:
            keys.append((1, -int(folds), -float(mean)))
        else:
            keys.append((0, 0, -float(mean)))
    ordered = sorted(keys)
    return np.array([1 + bisect_left(ordered, key) for key in keys], dtype=np.int32)


def _parameter_column(name: str, candidates: Sequence[Mapping[str, Any]]) -> Any:
    values = {i: params[name] for i, params in enumerate(candidates) if name in params}
    is_numeric = all(isinstance(value, int | float | np.number) for value in values.values())
    dtype = np.array(list(values.values())).dtype if is_numeric else object
    column = np.ma.MaskedArray(np.zeros(len(candidates), dtype=dtype), mask=True)
    for i, value in values.items():
        column[i] = value
    return column


def misread_ranges(grid: Any, limit: float | None) -> Notes:
    """Note values that give only their two ends, where everything between was meant."""
    if limit is None:
        return []
    texts = []
    for each in [grid] if isinstance(grid, Mapping) else grid:
        for name, values in each.items():
            if isinstance(values, Range) and _are_zero_and_one(values.low, values.high):
                texts.append(
                    f"{name}={values!r} has whole numbers as its ends, so it gives only 0 and 1. "
                    "For fractions, write Range(0.0, 1.0, log=False)."
                )
            elif _looks_like_a_range(values):
                texts.append(
                    f"{name}={values!r} is read as a choice of these two values. For the values "
                    f"between them, write skeval.Range{values!r}; for these two, use a list."
                )
    return [Note("information", text) for text in texts]


def _are_zero_and_one(low: float, high: float) -> bool:
    return isinstance(low, Integral) and isinstance(high, Integral) and (low, high) == (0, 1)


def _looks_like_a_range(values: Any) -> bool:
    if not isinstance(values, tuple) or len(values) != 2:
        return False
    if not all(isinstance(each, Real) and not isinstance(each, bool) for each in values):
        return False
    low, high = values
    has_gap = not isinstance(low + high, Integral) or high - low > 1
    return bool(low < high and has_gap)


def unseen_parameters(race: Race, board: Scoreboard) -> Notes:
    """Note parameters that the metric cannot see, so that the first value wins by default."""
    fold = next(iter(board.counted))
    bound = race.fits[board.best, fold].model.bound
    reads_scores = bound.response in ("score", "probability", "ranking")
    fix = ""
    if reads_scores:
        fix = "Tune a threshold on a metric of labels, such as 'f1', since it changes no score."
    if _all_score_the_same(race, board):
        text = (
            f"All candidates have the same {bound.name}, so the first one wins. Check that the "
            f"grid changes the model. {fix}"
        )
        return [Note("information", text.strip())]
    for family in {each.family for each in race.candidates} if reads_scores else ():
        candidates = [
            each for each in race.candidates if each.family == family and not each.members
        ]
        model = candidates[0].model
        for name, owner in {"": model, **model.get_params()}.items():
            parameter = f"{name}__threshold".removeprefix("__")
            n_values = len({repr(each.params.get(parameter)) for each in candidates})
            if isinstance(owner, FixedThresholdClassifier) and n_values > 1:
                text = f"All candidates that differ only in {parameter} have the same {bound.name}."
                return [Note("information", f"{text} {fix}")]
    return []


def _all_score_the_same(race: Race, board: Scoreboard) -> bool:
    fits = {
        key: fit for key, fit in race.fits.items() if key[1] in board.counted and fit.is_defined
    }
    if np.count_nonzero(~board.failed) < 2:
        return False
    for (_, fold), fit in fits.items():
        best = race.fits[board.best, fold]
        if fit.score != best.score:
            return False
        # On easy data, different models may all be perfect.
        is_perfect = fit.score == best.model.bound.bounds[1]
        if is_perfect and fit.model.bound.response == "label":
            return False
        if is_perfect and fit.model.differs_from(best.model, 1).any():
            return False
    return True
