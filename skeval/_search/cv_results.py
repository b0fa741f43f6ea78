"""The table of a search's candidates, and the warnings about their scores."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from itertools import product
from operator import attrgetter
from typing import Any

import numpy as np

from skeval._cv.folds import FoldFit
from skeval._evidence.diagnostics import left_out_folds
from skeval._inputs.options import listed
from skeval._kernels.loops import divide
from skeval._notes import Note, Notes
from skeval._scoring.by_fold import check_enough_left
from skeval._search.racing import Race
from skeval._search.scoreboard import Scoreboard
from skeval._typing import Array, Bools, Floats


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
