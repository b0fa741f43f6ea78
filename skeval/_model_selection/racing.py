"""Take the candidates through the folds, and choose among them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from skeval._inference.hypothesis import tolerance_between
from skeval._inference.resampled import Resampled
from skeval._kernels.loops import divide
from skeval._model_selection.folds import FoldFit, Folds
from skeval._model_selection.out_of_fold import OutOfFold
from skeval._resampling.progress import Advance
from skeval._scoring.scored_model import at_one_precision
from skeval._typing import Bools, Estimator, Floats, Ints

# A candidate is dropped when the leader beats it in this share of the resamples.
_HOPELESS = 0.99


class FoldMeans:
    """Means over the folds where a value is defined, built up fold by fold."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._total = np.zeros(shape)
        self._count = np.zeros(shape, dtype=np.int32)

    def add(self, values: Floats, where: Ints | slice = slice(None)) -> None:
        self._total[where] += np.nan_to_num(values)
        self._count[where] += ~np.isnan(values)

    def means(self) -> Floats:
        return divide(self._total, self._count)


@dataclass(eq=False)
class Standings:
    resampled: FoldMeans
    observed: FoldMeans
    # Raised, or was undefined on a fold where others were not.
    failed: Bools
    dropped: Bools
    n_groups: float | None
    # For each fold that counts, the resamples on which it is defined.
    counted: dict[int, Bools] = field(default_factory=dict)
    # The candidates on whose account others were dropped.
    leaders: set[int] = field(default_factory=set)

    @property
    def alive(self) -> Ints:
        return np.flatnonzero(~self.failed & ~self.dropped)

    def scores(self) -> Resampled:
        """Return each candidate's mean over the folds that it has run."""
        return Resampled(self.observed.means(), self.resampled.means(), self.n_groups)


class Race:
    def __init__(
        self, models: Sequence[Estimator], folds: Folds, bootstrap: OutOfFold, advance: Advance
    ) -> None:
        self.models = models
        self.folds = folds
        self.bootstrap = bootstrap
        self.advance = advance
        # By candidate and fold.
        self.fits: dict[tuple[int, int], FoldFit] = {}

    def run(self, drop: bool) -> Standings:
        n_folds = len(self.folds.splits)
        if not drop:
            self._fit([(i, fold) for i in range(len(self.models)) for fold in range(n_folds)])
        standings = self._attempt(drop, np.zeros(len(self.models), dtype=bool))
        # Those who lost to a leader that went on to fail get another chance, without it.
        while standings.failed[list(standings.leaders)].any():
            standings = self._attempt(drop, standings.failed)
        self.advance(len(self.models) * n_folds - len(self.fits))
        return standings

    def _fit(self, wanted: Sequence[tuple[int, int]]) -> None:
        new = [key for key in wanted if key not in self.fits]
        tasks = [(self.models[i], fold) for i, fold in new]
        for key, fit in zip(new, self.folds.run(tasks, self.bootstrap.n_jobs), strict=True):
            self.fits[key] = fit
            self.advance(1)

    def _attempt(self, drop: bool, failed: Bools) -> Standings:
        n = len(self.models)
        resampled = FoldMeans((n, self.bootstrap.n_resamples))
        dropped, n_groups = np.zeros(n, dtype=bool), self.bootstrap.design.n_groups
        standings = Standings(resampled, FoldMeans((n,)), failed.copy(), dropped, n_groups)
        for fold, (_, test) in enumerate(self.folds.splits):
            running = standings.alive.tolist()
            self._fit([(i, fold) for i in running])
            fits = {i: self.fits[i, fold] for i in running}
            scored = {i: fit for i, fit in fits.items() if fit.is_defined}
            for i, fit in fits.items():
                standings.failed[i] = fit.error is not None or (bool(scored) and i not in scored)
            if not scored:
                continue
            leveled = at_one_precision([fit.models[0] for fit in scored.values()])
            for fit, model in zip(scored.values(), leveled, strict=True):
                fit.models[0] = model
            # Each fold is resampled twice, for the rows drawn and for those left out.
            n_runs = 0 if standings.counted or failed.any() else 2 * len(self.folds.splits)
            values = self.bootstrap.in_bag([fit.kernel for fit in scored.values()], test, n_runs)
            standings.resampled.add(values, standings.alive)
            standings.observed.add(np.array([t.score for t in scored.values()]), standings.alive)
            standings.counted[fold] = np.isfinite(values).sum(axis=0) > 0
            if drop and fold + 1 < len(self.folds.splits):
                _drop_hopeless(standings)
        return standings

    def out_of_bag(self, standings: Standings, candidates: Ints) -> Floats:
        """Return the candidates' scores on the rows left out of each resample."""
        scores = FoldMeans((len(candidates), self.bootstrap.n_resamples))
        for fold, is_defined in standings.counted.items():
            kernels = [self.fits[i, fold].kernel for i in candidates.tolist()]
            values = self.bootstrap.out_of_bag(kernels, self.folds.splits[fold][1])
            scores.add(np.where(is_defined, values, np.nan))
        return scores.means()


def _drop_hopeless(standings: Standings) -> None:
    alive = standings.alive
    scores = standings.scores()[alive]
    observed, resampled = scores.observed, scores.values
    leader = int(observed.argmax())
    tolerance = tolerance_between(observed[leader], observed)[:, None]
    beaten = (resampled[leader] - resampled > tolerance).mean(axis=1) >= _HOPELESS
    if beaten.any():
        standings.dropped[alive[beaten]] = True
        standings.leaders.add(int(alive[leader]))
