"""Repeat no fit: keep each fold's responses on disk, and share a pipeline's leading steps."""

import io
import os
import pickle
import site
import sys
import sysconfig
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, Self

import joblib
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_memory

from skeval._cv.boosting import stops_early
from skeval._cv.routing import parts_within
from skeval._inputs.containers import protected
from skeval._resampling.workers import pack
from skeval._scoring.responses import Fitted
from skeval._typing import Data, Estimator
from skeval._version import __version__

_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
# A number for each leading step that may be shared. Equal numbers mean equal steps up to there.
StepIds = tuple[int, ...]


@dataclass(frozen=True)
class _Entry:
    """A value that is stored with a checksum. If that fails, joblib computes the value again."""

    value: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return _opened, (zlib.compress(pack(self.value).data, 1),)


def _opened(stored: bytes) -> _Entry:
    return _Entry(*pickle.loads(zlib.decompress(stored)))


def _remembered(key: str, compute: Callable[[], Any]) -> _Entry:
    return _Entry(compute())


@dataclass(frozen=True, eq=False)
class Memory:
    cached: Callable[[str, Callable[[], Any]], _Entry]

    @classmethod
    def at(cls, location: Any) -> Self | None:
        if location is None:
            return None
        try:
            store = check_memory(
                os.fspath(location) if isinstance(location, os.PathLike) else location
            )
            # joblib would only warn of each fit that it fails to keep.
            tempfile.TemporaryFile(dir=getattr(store, "location", None)).close()
        except OSError as error:
            raise ValueError(
                f"memory={location!r} cannot be written to ({error.strerror}). Pass a folder that "
                "can, or leave memory out."
            ) from error
        cached = store.cache(_remembered, ignore=["compute"])
        # This sets the folder up before workers can race to, and finds its index if damaged.
        try:
            cached("", tuple)
        except ValueError:
            cached.clear(warn=False)
        return cls(cached)

    def recall(self, inputs: Any, compute: Callable[[], Any]) -> Any:
        """Return what ``compute`` gave for these inputs, calling it only the first time."""
        return self.cached(fingerprint((__version__, inputs)), compute).value


def fingerprint(value: Any) -> str:
    try:
        return str(joblib.hash(value))
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise TypeError(
            "memory= needs a model and data that can be pickled, to tell them from others. Define "
            "functions with def at the top of a module, not as lambdas, or leave memory out."
        ) from error


def installed_packages() -> list[str]:
    """Return the version of Python, and the name and version of each package."""
    records = (each.name for folder in _INSTALLED for each in Path(folder).glob("*.dist-info"))
    return [sys.version, *sorted(records)]


def may_change_unseen(model: Estimator, fit_params: Any) -> bool:
    """Whether a model holds the user's own code or reads files, which no parameter shows."""
    modules = set()

    class Recorder(pickle.Pickler):
        def persistent_id(self, each: Any) -> None:
            modules.add(str(getattr(each, "__module__", "")))

    Recorder(io.BytesIO()).dump((model, fit_params))
    files = [getattr(sys.modules.get(name), "__file__", None) for name in modules]
    has_own_code = "__main__" in modules or not all(
        str(file).startswith(_INSTALLED) for file in files if file
    )
    inputs = (str(getattr(part, "input", "")) for part in parts_within(model))
    return has_own_code or any(each in ("filename", "file") for each in inputs)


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
