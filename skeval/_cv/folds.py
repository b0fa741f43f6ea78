"""Fit models on folds, and score them on the rows held out."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import sklearn
from sklearn.base import clone
from sklearn.utils import get_tags

from skeval._cv.callbacks import Task
from skeval._cv.fold_scoring import FoldScoring, cut, described
from skeval._cv.memory import Memory, fingerprint
from skeval._cv.routing import group_parameters, weight_parameter
from skeval._cv.source_code import describe_code
from skeval._cv.splits import Split
from skeval._inputs.copies import take_rows
from skeval._notes import Notes
from skeval._resampling import workers
from skeval._scoring.responses import Fitted
from skeval._scoring.scored_model import ScoredModel, at_one_precision
from skeval._typing import Data, Estimator, Ints


@dataclass(eq=False)
class FoldFit:
    """One model on one fold."""

    # The result on each metric that is resampled, and on any other that may be scored again at
    # a lower precision.
    models: dict[str, ScoredModel] = field(default_factory=dict)
    # For "test" and "train", the score on each metric that gave one.
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    notes: Notes = field(default_factory=list)
    fit_time: float = 0.0
    score_time: float = 0.0
    # The exception's type and message, if fitting or the leading metric raised.
    error: str | None = None
    is_type_error: bool = False
    # The name of the metric that is resampled.
    lead: str = ""

    @property
    def score(self) -> float:
        return self.scores["test"][self.lead]

    @property
    def model(self) -> ScoredModel:
        return self.models[self.lead]

    @property
    def is_defined(self) -> bool:
        return self.error is None and math.isfinite(self.score)


def level_precision(fits: Sequence[FoldFit]) -> None:
    """Score the fits at one precision, on each metric that clips by it."""
    for name in {name for fit in fits for name in fit.models}:
        having = [fit for fit in fits if name in fit.models]
        leveled = at_one_precision([fit.models[name] for fit in having])
        for fit, model in zip(having, leveled, strict=True):
            fit.models[name] = model
            fit.scores["test"][name] = model.score


@dataclass(frozen=True, eq=False)
class Folds:
    """The data of a cross-validation."""

    scoring: FoldScoring
    # The target and the groups as the user holds them, which is how the models get them.
    y: Data
    groups: Data
    splits: Sequence[Split]
    fit_params: Mapping[str, Any]
    _: KW_ONLY
    scores_train: bool = False
    pre_dispatch: int | str = workers.PRE_DISPATCH
    memory: Memory | None = None
    # With a memory, the fingerprint of the data and the code.
    key: str = ""

    def remembering(self, memory: Memory | None, models: Sequence[Estimator]) -> "Folds":
        if memory is None:
            return self
        data = self.scoring.eval_set.X, self.y, self.groups, self.fit_params
        settings = sklearn.get_config(), self.scoring.reads(), self.scores_train
        code = describe_code((models, self.fit_params))
        return replace(self, memory=memory, key=fingerprint((data, settings, code)))

    def run(
        self, tasks: Sequence[tuple[Estimator, int, Task]], n_jobs: int | None
    ) -> Iterator[FoldFit]:
        """Yield a fit for each unfitted model and fold number, in order."""
        # A worker could not name a class that the user's script defines, so keys are made here.
        keyed = [(model, fold, task, self._key_of(model)) for model, fold, task in tasks]
        if workers.count(n_jobs) == 1:
            return (self.fit(*task) for task in keyed)
        return workers.spread(Folds.fit, self, keyed, n_jobs, pre_dispatch=self.pre_dispatch)

    def _key_of(self, model: Estimator) -> str:
        return "" if self.memory is None else fingerprint((self.key, model))

    def fit(self, model: Estimator, fold: int, task: Task, key: str) -> FoldFit:
        fit = FoldFit()
        began = time.perf_counter()
        try:
            if self.memory is None:
                fit.fit_time, responses = self._train(model, fold, task)
            else:
                train = partial(self._train_to_keep, model, fold, task)
                fit.fit_time, kept = self.memory.recall((key, self.splits[fold]), train)
                responses = {
                    side: kept[side].given(self.rows(model, rows, self.splits[fold][0]))
                    for side, rows in self._sides(fold).items()
                }
            self._score(responses, fold, fit)
        except Exception as error:
            if self.scoring.raises:
                raise
            fit.fit_time = fit.fit_time or time.perf_counter() - began
            fit.error = described(error)
            fit.is_type_error = isinstance(error, TypeError)
        return fit

    def respond(self, model: Estimator, fold: int, methods: Sequence[str], where: str) -> Fitted:
        """Fit a model on one fold, and return only its responses to the rows held out."""
        try:
            responses = self._train(model, fold, Task())[1]["test"]
            for method in filter(responses.offers, methods):
                responses.respond(method, self.scoring.eval_set.truth)
        except Exception as error:
            raise ValueError(f"{where}: {described(error)}") from error
        return responses.without_model(methods)

    def params_for(self, model: Estimator) -> dict[str, Any]:
        """Return the model's fit parameters for all rows."""
        return {**group_parameters(model, self.groups), **self.fit_params}

    def _sides(self, fold: int) -> dict[str, Ints]:
        train, test = self.splits[fold]
        return {"test": test, "train": train} if self.scores_train else {"test": test}

    def _train(self, model: Estimator, fold: int, task: Task) -> tuple[float, dict[str, Fitted]]:
        """Return the time of the fit, and the responses to each side of the fold."""
        began = time.perf_counter()
        train, _ = self.splits[fold]
        model = clone(model)
        params = cut(self.params_for(model), train, len(self.scoring.eval_set.truth))
        train_on(model, self.rows(model, train, train), take_rows(self.y, train), params, task)
        return time.perf_counter() - began, {
            side: Fitted(model, self.rows(model, rows, train))
            for side, rows in self._sides(fold).items()
        }

    def _train_to_keep(
        self, model: Estimator, fold: int, task: Task
    ) -> tuple[float, dict[str, Fitted]]:
        seconds, responses = self._train(model, fold, task)
        if (methods := self.scoring.reads()) is None:
            return seconds, {side: Fitted(each.estimator, None) for side, each in responses.items()}
        # Whatever raises here is not kept.
        self._score(responses, fold, FoldFit())
        return seconds, {side: each.without_model(methods) for side, each in responses.items()}

    def _score(self, responses: Mapping[str, Fitted], fold: int, fit: FoldFit) -> None:
        for side, rows in self._sides(fold).items():
            began = time.perf_counter()
            scores = fit.scores.setdefault(side, {})
            is_test = side == "test"
            results = self.scoring.run(responses[side], rows, fit.notes, resamples=is_test)
            for name, scored, is_resampled in results:
                scores[name] = scored.score
                fit.notes += scored.notes
                if is_resampled:
                    fit.lead = name
                if is_resampled or (is_test and scored.predictions):
                    fit.models[name] = scored
            if is_test:
                fit.score_time = time.perf_counter() - began

    def rows(self, model: Estimator, rows: Ints, train: Ints) -> Data:
        X = self.scoring.eval_set.X
        if not hasattr(model, "__sklearn_tags__") or not get_tags(model).input_tags.pairwise:
            return take_rows(X, rows)
        X = X.tocsr() if hasattr(X, "tocsr") else np.asarray(X)
        if len(X.shape) != 2 or X.shape[0] != X.shape[1]:
            raise ValueError(f"A precomputed kernel must be a square matrix; got shape {X.shape}.")
        return X[rows][:, train]


def train_on(model: Estimator, X: Data, y: Data, params: Mapping[str, Any], task: Task) -> None:
    with task.running(X, y, params.get(weight_parameter(model)), model):
        try:
            model.fit(*([X] if y is None else [X, y]), **params)
        except (ValueError, IndexError) as error:
            _explain_resampled_weights(model, params, error)
            raise


def _explain_resampled_weights(
    model: Estimator, params: Mapping[str, Any], error: Exception
) -> None:
    samplers = [step for _, step in getattr(model, "steps", ()) if hasattr(step, "fit_resample")]
    if samplers and any(name.endswith("sample_weight") for name in params):
        raise ValueError(
            f"{type(samplers[0]).__name__} changes the training rows, so sample_weight no longer "
            f"matches them ({error}). To weight the score alone, call "
            "sklearn.set_config(enable_metadata_routing=True), and "
            "set_fit_request(sample_weight=False) on each step that takes weights."
        ) from error
