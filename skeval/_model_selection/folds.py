"""Fit models on folds, and score them on the rows held out."""

import math
import time
import traceback
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from skeval._inputs.arrays import InputArray
from skeval._inputs.copies import take_rows
from skeval._inputs.eval_set import EvalSet, n_rows
from skeval._kernels.base import Kernel
from skeval._model_selection.routing import group_parameters
from skeval._model_selection.splits import Split
from skeval._resampling import workers
from skeval._scoring.responses import Fitted
from skeval._scoring.scored_model import ScoredModel, score_model
from skeval._scoring.scorer import Scorer
from skeval._typing import Data, Estimator, Ints
from skeval._warnings import Notes


@dataclass(eq=False)
class FoldFit:
    """One model on one fold, scored by each scorer."""

    models: list[ScoredModel] = field(default_factory=list)
    notes: Notes = field(default_factory=list)
    fit_time: float = 0.0
    score_time: float = 0.0
    # The exception's type and message, if fitting or scoring raised.
    error: str | None = None
    is_type_error: bool = False

    @property
    def score(self) -> float:
        return self.models[0].score

    @property
    def kernel(self) -> Kernel:
        return self.models[0].kernel

    @property
    def is_defined(self) -> bool:
        return self.error is None and math.isfinite(self.score)


@dataclass(frozen=True, eq=False)
class Folds:
    """The data of a cross-validation."""

    eval_set: EvalSet
    # The target and the groups as the user holds them, which is how the models get them.
    y: Data
    groups: Data
    splits: Sequence[Split]
    scorers: Sequence[Scorer]
    fit_params: Mapping[str, Any]
    raises: bool

    def run(self, tasks: Sequence[tuple[Estimator, int]], n_jobs: int | None) -> Iterator[FoldFit]:
        """Yield a fit for each (unfitted model, fold number), in order."""
        if workers.count(n_jobs) == 1:
            return (self.fit(*task) for task in tasks)
        return workers.spread(Folds.fit, self, tasks, n_jobs)

    def fit(self, model: Estimator, fold: int) -> FoldFit:
        train, test = self.splits[fold]
        fit, began = FoldFit(), time.perf_counter()
        try:
            model = clone(model)
            params = {k: self._cut(v, train) for k, v in self.params_for(model).items()}
            model.fit(self._X(model, train, train), take_rows(self.y, train), **params)
            fit.fit_time = time.perf_counter() - began
            self._score(Fitted(model, self._X(model, test, train)), test, fit)
            fit.score_time = time.perf_counter() - began - fit.fit_time
        except Exception as error:
            if self.raises:
                raise
            fit.fit_time = fit.fit_time or time.perf_counter() - began
            fit.error = "".join(traceback.format_exception_only(error)).strip()
            fit.is_type_error = isinstance(error, TypeError)
        return fit

    def params_for(self, model: Estimator) -> dict[str, Any]:
        """Return the model's fit parameters for all rows."""
        return {**group_parameters(model, self.groups), **self.fit_params}

    def _score(self, responses: Fitted, test: Ints, fit: FoldFit) -> None:
        eval_set = self.eval_set
        truth = InputArray(take_rows(eval_set.truth.native, test), eval_set.truth.name)
        weight = None if eval_set.weight is None else eval_set.weight[test]
        held_out = EvalSet(
            truth, weight, eval_set.groups and eval_set.groups.take(test), responses.X, []
        )
        for scorer in self.scorers:
            scored = score_model(scorer._bound, responses, held_out)
            is_weightless = weight is not None and not weight.any()
            score = math.nan if is_weightless else scored.score
            fit.models.append(replace(scored, score=score, outputs=()))
            fit.notes += scored.notes

    def _X(self, model: Estimator, rows: Ints, train: Ints) -> Data:
        X = self.eval_set.X
        if not get_tags(model).input_tags.pairwise:
            return take_rows(X, rows)
        X = X.tocsr() if hasattr(X, "tocsr") else np.asarray(X)
        if len(X.shape) != 2 or X.shape[0] != X.shape[1]:
            raise ValueError(f"A precomputed kernel must be a square matrix; got shape {X.shape}.")
        return X[rows][:, train]

    def _cut(self, value: Any, train: Ints) -> Any:
        """Cut a fit parameter that has an entry for each row; pass any other on whole."""
        return take_rows(value, train) if n_rows(value) == len(self.eval_set.truth) else value


def read_training_rows(X: Data, y: Data, sample_weight: Data, groups: Data) -> EvalSet:
    if y is None:
        raise ValueError("Cross-validation requires y to be passed, but the target y is None.")
    if n_rows(X) is None:
        raise TypeError(
            f"X must have rows to split into folds; got a {type(X).__name__}. Pass a list, an "
            "array, a DataFrame or a sparse matrix."
        )
    eval_set = EvalSet.read(y, "y", sample_weight, groups, X)
    if eval_set.truth.is_continuous:
        eval_set.truth.finite  # noqa: B018 - reading it refuses infinities before any fit
    return eval_set
