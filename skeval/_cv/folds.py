"""Fit models on folds, and score them on the rows held out."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, astuple, dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import sklearn
from sklearn.base import clone
from sklearn.utils import get_tags

from skeval._cv.boosting import first_rounds
from skeval._cv.callbacks import Task
from skeval._cv.fold_scoring import FoldScoring, cut, described
from skeval._cv.reuse import (
    Memory,
    SharedSteps,
    StepIds,
    fingerprint,
    installed_packages,
    may_change_unseen,
)
from skeval._cv.splits import Split
from skeval._cv.training import Rows, train_on
from skeval._inputs.containers import take_rows
from skeval._notes import Notes
from skeval._resampling import workers
from skeval._scoring.responses import RESPONSE_METHODS, Fitted
from skeval._scoring.scored_model import ScoredModel, at_one_precision
from skeval._typing import Data, Estimator, Ints, Label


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
    # The scores on the metrics that are only watched. One that could not be computed is missing.
    watched: dict[str, float] = field(default_factory=dict)
    # On the first fold of a model that a memory cannot vouch for, the fingerprint of its responses.
    proof: str = ""
    # The labels that it predicted, where those are watched.
    predicted: tuple[Label, ...] = ()
    # For a booster, its score after each of several numbers of rounds, and the best number.
    stages: tuple[ScoredModel, ...] = ()
    n_rounds: int | None = None
    share_of_rounds: float = 1.0
    # For an ensemble, what the model answered on each side of the fold.
    responses: dict[str, Fitted] = field(default_factory=dict)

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


class FitTask(NamedTuple):
    """One unfitted model, to be fitted on one fold."""

    model: Estimator
    split: Split
    # Which of the cross-validation's estimators the model was made from.
    family: int = 0
    step_ids: StepIds = ()
    callbacks: Task = Task()
    # The proof of the model's first fold, or None on that fold itself.
    proof: str | None = None
    # With a memory, what the fit is kept under. It is empty for a fit that must be made afresh.
    key: str = ""
    # The numbers of rounds to choose a booster's from.
    stages: tuple[int, ...] = ()


# A model's responses to each side of a fold. A booster has them for each of its stages.
_Stages: TypeAlias = list[dict[str, Fitted]]


@dataclass(frozen=True, eq=False)
class Folds:
    """The data of a cross-validation."""

    scoring: FoldScoring
    # The target and the groups as the user holds them, which is how the models get them.
    y: Data
    groups: Data
    # What the fit of each family gets.
    fit_params: Sequence[Mapping[str, Any]]
    _: KW_ONLY
    is_in_time_order: bool = False
    scores_train: bool = False
    # The method whose responses each fit keeps, for an ensemble.
    keeps: str | None = None
    pre_dispatch: int | str = workers.PRE_DISPATCH
    memory: Memory | None = None
    # With a memory, the fingerprint of the data and the installed packages.
    key: str = ""

    def remembering(self, memory: Memory | None) -> "Folds":
        if memory is None:
            return self
        data = self.scoring.eval_set.X, self.y, self.groups, self.fit_params
        settings = sklearn.get_config(), self.scoring.reads(), self.scores_train, self.keeps
        return replace(self, memory=memory, key=fingerprint((data, settings, installed_packages())))

    def run(self, tasks: Sequence[FitTask], n_jobs: int | None) -> Iterator[FoldFit]:
        """Yield a fit for each task, in order. Neighbours on one fold share their equal steps."""
        if self.memory is not None:
            # A worker could not name a class that the user's script defines, so keys are made here.
            tasks = [task._replace(key=self._key_of(task)) for task in tasks]
        n_workers = workers.count(n_jobs)
        batches = _batches(tasks, n_workers)
        if n_workers == 1:
            return chain.from_iterable(map(self._fit_each, batches))
        calls = [(batch,) for batch in batches]
        results = workers.spread(
            Folds._fit_all, self, calls, n_jobs, pre_dispatch=self.pre_dispatch
        )
        return chain.from_iterable(results)

    def _key_of(self, task: FitTask) -> str:
        key = fingerprint((self.key, task.model, task.proof, task.stages))
        must_prove = not task.proof and may_change_unseen(task.model, self.fit_params[task.family])
        return "" if must_prove else key

    def _fit_all(self, batch: Sequence[FitTask]) -> list[FoldFit]:
        return list(self._fit_each(batch))

    def _fit_each(self, batch: Sequence[FitTask]) -> Iterator[FoldFit]:
        shared = SharedSteps()
        return (self._fit(task, shared) for task in batch)

    def _fit(self, task: FitTask, shared: SharedSteps) -> FoldFit:
        fit = FoldFit()
        began = time.perf_counter()
        try:
            if self.memory is None or not task.key:
                fit.fit_time, stages = self._train(task, shared)
            else:
                train = partial(self._train_to_keep, task, shared)
                fit.fit_time, kept = self.memory.recall((task.key, astuple(task.split)), train)
                stages = [self.with_rows(each, task) for each in kept]
            responses = self._best_stage(stages, task, fit) if task.stages else stages[0]
            self.score(responses, task.split, fit)
            if self.keeps is not None:
                kept_methods = [self.keeps]
                fit.responses = {s: own.without_model(kept_methods) for s, own in responses.items()}
            if self.memory is not None and not task.key:
                answers = responses["test"].without_model(RESPONSE_METHODS).stored
                fit.proof = fingerprint(sorted(answers.items()))
        except Exception as error:
            if self.scoring.raises:
                raise
            fit.fit_time = fit.fit_time or time.perf_counter() - began
            fit.error = described(error)
            fit.is_type_error = isinstance(error, TypeError)
        return fit

    def respond(self, task: FitTask, methods: Sequence[str], where: str) -> Fitted:
        """Fit a model on one fold, and return only its responses to the rows held out."""
        try:
            responses = self._train(task, SharedSteps())[1][0]["test"]
            for method in filter(responses.offers, methods):
                responses.respond(method, self.scoring.eval_set.truth)
        except Exception as error:
            raise ValueError(f"{where}: {described(error)}") from error
        return responses.without_model(methods)

    def _sides(self, split: Split) -> dict[str, Ints]:
        if self.scores_train:
            return {"test": split.test, "train": split.train}
        return {"test": split.test}

    def with_rows(self, responses: Mapping[str, Fitted], task: FitTask) -> dict[str, Fitted]:
        """Give responses that were kept without their model the rows that they answer."""
        return {
            side: responses[side].given(self.rows(task.model, rows, task.split.train))
            for side, rows in self._sides(task.split).items()
        }

    def _best_stage(self, stages: _Stages, task: FitTask, fit: FoldFit) -> dict[str, Fitted]:
        began = time.perf_counter()
        fit.stages = tuple(self.scoring.run_lead(each["test"], task.split.test) for each in stages)
        best = int(np.argmax(np.nan_to_num([each.score for each in fit.stages], nan=-np.inf)))
        fit.n_rounds = task.stages[best]
        fit.share_of_rounds = fit.n_rounds / max(task.stages)
        fit.score_time = time.perf_counter() - began
        return stages[best]

    def _train(self, task: FitTask, shared: SharedSteps) -> tuple[float, _Stages]:
        """Return the time of the fit, and its responses."""
        began = time.perf_counter()
        train = task.split.train
        model = clone(task.model)
        rows = Rows(
            X=self.rows(model, train, train),
            y=take_rows(self.y, train),
            groups=take_rows(self.groups, train),
            params=cut(self.fit_params[task.family], train, len(self.scoring.eval_set.truth)),
        )
        with shared.lent_to(model, task.step_ids):
            train_on(model, rows, task.callbacks, self.is_in_time_order)
        seconds = time.perf_counter() - began + shared.saved_seconds
        sides = {
            side: self.rows(model, own, train) for side, own in self._sides(task.split).items()
        }
        views = [first_rounds(model, n_rounds) for n_rounds in task.stages] or [model]
        return seconds, [
            {side: shared.responses(view, X, side) for side, X in sides.items()} for view in views
        ]

    def _train_to_keep(self, task: FitTask, shared: SharedSteps) -> tuple[float, _Stages]:
        seconds, stages = self._train(task, shared)
        methods = self.scoring.reads()

        def to_keep(responses: Fitted) -> Fitted:
            if methods is None:
                return Fitted(responses.estimator, None)
            return responses.without_model([*methods, self.keeps] if self.keeps else methods)

        if methods is not None:
            # Whatever raises here is not kept.
            self.score(stages[0], task.split, FoldFit())
        return seconds, [{side: to_keep(own) for side, own in each.items()} for each in stages]

    def score(self, responses: Mapping[str, Fitted], split: Split, fit: FoldFit) -> None:
        for side, rows in self._sides(split).items():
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
                fit.watched, fit.predicted = self.scoring.run_watched(responses[side], rows)
                fit.score_time += time.perf_counter() - began

    def rows(self, model: Estimator, rows: Ints, train: Ints) -> Data:
        X = self.scoring.eval_set.X
        if not hasattr(model, "__sklearn_tags__") or not get_tags(model).input_tags.pairwise:
            return take_rows(X, rows)
        X = X.tocsr() if hasattr(X, "tocsr") else np.asarray(X)
        if len(X.shape) != 2 or X.shape[0] != X.shape[1]:
            raise ValueError(f"A precomputed kernel must be a square matrix; got shape {X.shape}.")
        return X[rows][:, train]


def _batches(tasks: Sequence[FitTask], n_workers: int) -> list[Sequence[FitTask]]:
    """Keep together the tasks that can share steps, unless that would leave workers idle."""
    batches: list[list[FitTask]] = []
    for task in tasks:
        last = batches[-1][-1] if batches else None
        if (
            last
            and task.step_ids
            and (task.split, task.step_ids[:1]) == (last.split, last.step_ids[:1])
        ):
            batches[-1].append(task)
        else:
            batches.append([task])
    # The batches of the last round are cut up, so that every worker gets a piece.
    n_in_last_round = len(batches) % n_workers
    n_whole = len(batches) - n_in_last_round
    pieces: list[Sequence[FitTask]] = list(batches[:n_whole])
    for batch in batches[n_whole:]:
        n_pieces = math.ceil(n_workers / n_in_last_round)
        size = math.ceil(len(batch) / n_pieces)
        pieces += [batch[start : start + size] for start in range(0, len(batch), size)]
    return pieces
