"""The table of a search's candidates, and the warnings about their scores."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import product
from operator import attrgetter
from typing import Any

import numpy as np

from skeval._cv.folds import FoldFit
from skeval._evidence.diagnostics import doubts, few_rows, is_fragile, left_out_folds
from skeval._evidence.influence import Influence
from skeval._inference.resampled import Resampled
from skeval._inference.score_intervals import pooled_basis, score_interval
from skeval._inference.small_samples import Concordance
from skeval._inputs.options import listed
from skeval._kernels.base import Kernel
from skeval._kernels.loops import divide
from skeval._notes import Note, Notes
from skeval._search.racing import Race
from skeval._search.standings import Standings
from skeval._typing import Array, Bools, Floats, Ints


def check_scored(race: Race, standings: Standings, metric: str) -> Notes:
    """Raise if nothing could be scored; otherwise report the failures and the folds left out."""
    fits = race.fits.values()
    errors = [fit for fit in fits if fit.error is not None]
    undefined = [t.notes[-1].text for t in fits if t.error is None and not t.is_defined and t.notes]
    cause = errors[0].error if errors else undefined[0] if undefined else f"{metric} is not finite."
    if not standings.alive.size or not standings.counted:
        kind = TypeError if errors and errors[0].is_type_error else ValueError
        raise kind(f"No candidate could be scored on every fold. The first cause: {cause}")
    notes = [note for fit in fits if fit.is_defined for note in fit.notes]
    if left_out := sorted(set(range(len(race.folds.splits))) - set(standings.counted)):
        notes.append(left_out_folds(metric, left_out, undefined))
    if failed := np.flatnonzero(standings.failed).tolist():
        notes.append(
            Note(
                "failed fits" if errors else "information",
                f"{len(failed)} of {len(race.models)} candidates failed or had no score on a "
                f"fold, and cannot win (indices {listed(failed)}). The first cause: {cause}",
            )
        )
    return notes


def doubts_about(race: Race, standings: Standings, metric: str) -> Notes:
    """Check that the winner's score can be resampled, and that a few rows do not decide it."""
    best, fold = standings.best, next(iter(standings.counted))
    kernel = race.fits[best, fold].kernel
    notes = doubts(metric, kernel, race.bootstrap.units(race.folds.splits[fold][1]))
    if kernel.basis() is None and (influence := _influence(race, standings, best)):
        notes += few_rows(f"the {metric} of the best candidate", influence)
    return notes


def _kernels(race: Race, standings: Standings, candidate: int) -> list[tuple[Kernel, Ints]]:
    """Return a candidate's kernel and the rows held out, for each fold that counts."""
    return [
        (race.fits[candidate, fold].kernel, race.folds.splits[fold][1])
        for fold in standings.counted
        if (candidate, fold) in race.fits
    ]


def _influence(race: Race, standings: Standings, candidate: int) -> Influence | None:
    design = race.bootstrap.design
    of_rows = np.zeros(design.n_rows)
    for kernel, test in _kernels(race, standings, candidate):
        if (own := kernel.influence()) is None:
            return None
        np.add.at(of_rows, test, own)
    values = of_rows if design.groups is None else np.bincount(design.groups.codes, of_rows)
    return Influence((), design, values - values.mean(), of_rows)


def _interval(
    race: Race, standings: Standings, candidate: int, score: Resampled, level: float
) -> tuple[float, float]:
    if standings.failed[candidate]:
        return math.nan, math.nan
    kernels, tests = zip(*_kernels(race, standings, candidate), strict=True)
    tested = np.bincount(np.concatenate(tests))
    basis = pooled_basis([each.basis() for each in kernels], tested[tested > 0].mean())
    influence = _influence(race, standings, candidate) if isinstance(basis, Concordance) else None
    return score_interval(score, level, basis, is_fragile=bool(influence and is_fragile(influence)))


def cv_results(
    race: Race,
    standings: Standings,
    candidates: Sequence[Mapping[str, Any]],
    error_score: Any,
    level: float,
) -> dict[str, Any]:
    def table(read: Callable[[FoldFit], Any]) -> Floats:
        values = np.full((len(candidates), len(race.folds.splits)), np.nan)
        for key, fit in race.fits.items():
            values[key] = read(fit)
        return values

    ran, sample = ~np.isnan(table(lambda fit: 0)), a_fit_of_the_best(race, standings)
    n_folds, counted = ran.sum(axis=1), np.isin(np.arange(ran.shape[1]), list(standings.counted))
    results: dict[str, Any] = {}
    for name in ("fit_time", "score_time"):
        results[f"mean_{name}"], results[f"std_{name}"] = _mean_and_std(
            table(attrgetter(name)), ran
        )
    for name in dict.fromkeys(name for params in candidates for name in params):
        results[f"param_{name}"] = _parameter_column(name, candidates)
    results["params"] = list(candidates)
    for name, side in product(metric_names(race, sample), sample.scores):
        key, leads = f"{side}_{name}", (side, name) == ("test", sample.lead)
        scores = table(partial(_score_of, side=side, name=name, otherwise=error_score))
        results |= {f"split{fold}_{key}": column for fold, column in enumerate(scores.T)}
        means, stds = _mean_and_std(scores, ran & counted if leads else ran)
        results[f"mean_{key}"], results[f"std_{key}"] = means, stds
        if side == "test":
            is_last = np.isnan(means) | (standings.failed & leads)
            results[f"rank_{key}"] = _ranks(is_last, standings.dropped, n_folds, means)
    bounds = np.array(
        [_interval(race, standings, i, row, level) for i, row in enumerate(standings.scores())]
    )
    results[f"low_test_{sample.lead}"], results[f"high_test_{sample.lead}"] = bounds.T
    return results | {"n_folds": n_folds, "dropped": standings.dropped, "failed": standings.failed}


def a_fit_of_the_best(race: Race, standings: Standings) -> FoldFit:
    return race.fits[standings.best, next(iter(standings.counted))]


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
    keys = [
        (2, 0, 0.0) if failed else (int(dropped), -int(folds) * int(dropped), -float(mean))
        for failed, dropped, folds, mean in zip(is_last, is_dropped, n_folds, means, strict=True)
    ]
    rank = {key: place for place, key in reversed(list(enumerate(sorted(keys), start=1)))}
    return np.array([rank[key] for key in keys], dtype=np.int32)


def _parameter_column(name: str, candidates: Sequence[Mapping[str, Any]]) -> Any:
    values = {i: params[name] for i, params in enumerate(candidates) if name in params}
    is_numeric = all(isinstance(value, int | float | np.number) for value in values.values())
    dtype = np.array(list(values.values())).dtype if is_numeric else object
    column = np.ma.MaskedArray(np.zeros(len(candidates), dtype=dtype), mask=True)
    for i, value in values.items():
        column[i] = value
    return column
