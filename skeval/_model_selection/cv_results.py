"""Turn a finished race into the attributes of a fitted search."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import FitFailedWarning

from skeval._holdout.diagnostics import doubts, few_rows, is_fragile
from skeval._holdout.influence import Influence
from skeval._inference.resampled import Resampled
from skeval._inference.score_intervals import pooled_basis, score_interval
from skeval._inference.small_samples import Concordance
from skeval._inputs.options import listed
from skeval._kernels.base import Kernel
from skeval._kernels.loops import divide
from skeval._model_selection.racing import Race, Standings
from skeval._typing import Array, Floats, Ints
from skeval._warnings import Notes
from skeval.exceptions import SkevalWarning, UndefinedMetricWarning


def check_scored(race: Race, standings: Standings, metric: str) -> Notes:
    """Raise if nothing could be scored; otherwise report the failures and the folds left out."""
    fits = race.fits.values()
    errors = [fit for fit in fits if fit.error is not None]
    undefined = [t.notes[-1] for t in fits if t.error is None and not t.is_defined and t.notes]
    cause = errors[0].error if errors else undefined[0] if undefined else f"{metric} is not finite."
    if not standings.alive.size or not standings.counted:
        kind = TypeError if errors and errors[0].is_type_error else ValueError
        raise kind(f"No candidate could be scored on every fold. The first cause: {cause}")
    notes = [note for fit in fits if fit.is_defined for note in fit.notes]
    if left_out := sorted(set(range(len(race.folds.splits))) - set(standings.counted)):
        notes.append(left_out_folds(metric, left_out, undefined))
    if failed := np.flatnonzero(standings.failed).tolist():
        notes.append(
            (FitFailedWarning if errors else SkevalWarning)(
                f"{len(failed)} of {len(race.models)} candidates failed or had no score on a "
                f"fold, and cannot win: {listed(failed)}. The first cause: {cause}"
            )
        )
    return notes


def doubts_about(race: Race, standings: Standings, best: int, metric: str) -> Notes:
    """Check that the winner's score can be resampled, and that a few rows do not decide it."""
    fold = next(iter(standings.counted))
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


def left_out_folds(metric: str, folds: Sequence[int], causes: Sequence[Warning] = ()) -> Warning:
    return UndefinedMetricWarning(
        f"Folds {listed(folds)} are left out, as {metric} is undefined there."
        + "".join(f" {cause}" for cause in causes[:1])
    )


def cv_results(
    race: Race,
    standings: Standings,
    candidates: Sequence[Mapping[str, Any]],
    error_score: Any,
    level: float,
) -> dict[str, Any]:
    shape = len(candidates), len(race.folds.splits)
    scores, fit_time, score_time = (np.full(shape, np.nan) for _ in range(3))
    for key, fit in race.fits.items():
        scores[key] = error_score if fit.error else fit.score
        fit_time[key], score_time[key] = fit.fit_time, fit.score_time
    ran = ~np.isnan(fit_time)
    counted = np.isin(np.arange(shape[1]), list(standings.counted))
    results: dict[str, Any] = {}
    for name, values in (("fit_time", fit_time), ("score_time", score_time)):
        results[f"mean_{name}"], results[f"std_{name}"] = _mean_and_std(values, ran)
    for name in dict.fromkeys(name for params in candidates for name in params):
        results[f"param_{name}"] = _parameter_column(name, candidates)
    results["params"] = list(candidates)
    results |= {f"split{fold}_test_score": scores[:, fold] for fold in range(shape[1])}
    means, results["std_test_score"] = _mean_and_std(scores, ran & counted)
    results["mean_test_score"] = means
    results["rank_test_score"] = _ranks(standings, ran.sum(axis=1), means)
    bounds = np.array(
        [_interval(race, standings, i, row, level) for i, row in enumerate(standings.scores())]
    )
    results["low_test_score"], results["high_test_score"] = bounds.T
    return results | {
        "n_folds": ran.sum(axis=1),
        "dropped": standings.dropped,
        "failed": standings.failed,
    }


def _mean_and_std(values: Floats, used: Array) -> tuple[Floats, Floats]:
    count = used.sum(axis=1)
    with np.errstate(invalid="ignore", over="ignore"):
        mean = divide(np.where(used, values, 0).sum(axis=1), count)
        squares = np.where(used, (values - mean[:, None]) ** 2, 0)
    return mean, np.sqrt(divide(squares.sum(axis=1), count))


def _ranks(standings: Standings, n_folds: Array, means: Floats) -> Array:
    """Rank survivors by score, then the dropped by how long they lasted, then the failed."""
    keys = [
        (2, 0, 0.0) if failed else (int(dropped), -int(folds) * int(dropped), -float(mean))
        for failed, dropped, folds, mean in zip(
            standings.failed, standings.dropped, n_folds, means, strict=True
        )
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
