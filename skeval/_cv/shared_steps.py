"""Fit the leading steps of a pipeline once, for all the candidates that have the same ones."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from sklearn.pipeline import Pipeline

from skeval._cv.boosting import stops_early
from skeval._inputs.copies import protected
from skeval._scoring.responses import Fitted
from skeval._typing import Data, Estimator

# A number for each leading step that may be shared. Equal numbers mean equal steps up to there.
StepIds = tuple[int, ...]


def step_ids(
    models: Sequence[Estimator], settings: Sequence[tuple[Any, Mapping[str, Any]]]
) -> list[StepIds]:
    """Number the steps of some candidates. Each has its family, and the parameters set on that."""
    numbers: dict[Any, int] = {}
    found = []
    for model, (family, params) in zip(models, settings, strict=True):
        names = [name for name, _ in getattr(model, "steps", ())]
        values = [
            (name.partition("__")[0], name, _identity(value)) for name, value in params.items()
        ]
        ids = []
        for place in _shareable_places(model):
            # Any parameter but those of later steps may change this step's output. So does early
            # stopping, which sets rows aside.
            later = names[place + 1 :]
            own = frozenset(value for value in values if value[0] not in later)
            ids.append(numbers.setdefault((family, place, own, stops_early(model)), len(numbers)))
        found.append(tuple(ids))
    return found


def _identity(value: Any) -> Any:
    """Candidates that share a value of a grid hold the very same object."""
    if value is None or isinstance(value, str | int | float):
        return type(value), value
    return id(value)


def _shareable_places(model: Estimator) -> Iterator[int]:
    # A subclass of the user's may fit or predict in its own way.
    is_plain = type(model).__module__ in ("sklearn.pipeline", "imblearn.pipeline")
    if not isinstance(model, Pipeline) or not is_plain or model.memory is not None:
        return
    for place, (_, step) in enumerate(model.steps[:-1]):
        if step is None or isinstance(step, str):
            continue
        params = step.get_params() if hasattr(step, "get_params") else {}
        if any(name.endswith("random_state") and value is None for name, value in params.items()):
            return
        yield place


@dataclass(eq=False)
class _FittedStep:
    number: int
    # The step's outputs on the training rows, followed by the fitted step.
    result: tuple[Any, ...]
    seconds: float
    # Its output on each side of the fold, once that has been asked for.
    transformed: dict[str, Data] = field(default_factory=dict)


class SharedSteps:
    """The fitted leading steps of the latest candidate on one fold. No others are kept.

    A pipeline takes this as its ``memory``, so it still routes its own parameters.
    """

    def __init__(self) -> None:
        self._steps: list[_FittedStep] = []
        self._ids: StepIds = ()
        # How long the steps that the latest candidate reused had taken to fit.
        self.saved_seconds = 0.0

    @contextmanager
    def lent_to(self, model: Estimator, ids: StepIds) -> Iterator[None]:
        self._ids = ids
        self._steps = [
            step for step, own in zip(self._steps, ids, strict=False) if step.number == own
        ]
        self.saved_seconds = sum(step.seconds for step in self._steps)
        if not ids:
            yield
            return
        model.memory = self
        try:
            yield
        finally:
            model.memory = None

    def cache(self, fit_one_step: Callable[..., Any], **options: Any) -> Callable[..., Any]:
        def fit_or_reuse(*arguments: Any, **keywords: Any) -> Any:
            place = next(self._places)
            if place >= len(self._ids):
                return fit_one_step(*arguments, **keywords)
            if place == len(self._steps):
                began = time.perf_counter()
                result = fit_one_step(*arguments, **keywords)
                self._steps.append(
                    _FittedStep(self._ids[place], result, time.perf_counter() - began)
                )
            *outputs, step = self._steps[place].result
            # The next step may change its input in place.
            return (*map(protected, outputs), step)

        self._places = count()
        return fit_or_reuse

    def responses(self, model: Estimator, X: Data, side: str) -> Fitted:
        if not self._ids:
            return Fitted(model, X)
        rows = X
        for shared in self._steps:
            step = shared.result[-1]
            # A sampler acts on the training rows only.
            if side not in shared.transformed and hasattr(step, "fit_resample"):
                shared.transformed[side] = rows
            elif side not in shared.transformed:
                shared.transformed[side] = step.transform(protected(rows))
            rows = shared.transformed[side]
        fitted = [step for _, step in model.steps]
        last_shared = next(i for i, step in enumerate(fitted) if step is self._steps[-1].result[-1])
        return _AfterSharedSteps(model, X, model[last_shared + 1 :], rows)


class _AfterSharedSteps(Fitted):
    def __init__(
        self, model: Estimator, X: Data, later_steps: Estimator, transformed: Data
    ) -> None:
        super().__init__(model, X)
        self._later = Fitted(later_steps, transformed)

    def _response(self, method: str) -> Any:
        return self.stored.setdefault(method, self._later._response(method))
