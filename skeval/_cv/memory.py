"""Keep what each fold's model answered on disk, so that it need not be fitted again."""

import inspect
import os
import pickle
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any, Self

import joblib
from sklearn.utils.validation import check_memory

from skeval._resampling.workers import pack
from skeval._typing import Estimator
from skeval._version import __version__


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
        store = check_memory(os.fspath(location) if isinstance(location, os.PathLike) else location)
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


def model_fingerprint(model: Estimator) -> str:
    """Identify an unfitted model by its parameters, and by the code that they name."""
    parts = [model, *model.get_params().values()]
    named = [each if inspect.isfunction(each) else type(each) for each in parts]
    return fingerprint((model, sorted(set(map(_code_fingerprint, dict.fromkeys(named))))))


def _code_fingerprint(named: Any) -> str:
    """Use an installed package's version or, for the user's own code, the bytecode."""
    found: list[Any] = []
    pending, seen = list(getattr(named, "__mro__", [named])), set()
    while pending:
        if (each := pending.pop()) in seen:
            continue
        seen.add(each)
        package = sys.modules.get(str(each.__module__).partition(".")[0])
        if "-packages" in (getattr(package, "__file__", None) or ""):
            found.append(str(getattr(package, "__version__", "")))
        elif inspect.isclass(each):
            pending += _functions_among(vars(each).values())
        else:
            codes = list(_with_inner(each.__code__))
            found += [(code.co_code, code.co_names, _constants(code)) for code in codes]
            found.append((each.__defaults__, each.__kwdefaults__))
            used = (each.__globals__.get(name) for code in codes for name in code.co_names)
            pending += _functions_among(used)
    return fingerprint(found)


def _functions_among(values: Iterable[Any]) -> list[Any]:
    """Look inside decorators, such as the one that scikit-learn puts on every ``transform``."""
    kinds: Any = FunctionType, staticmethod, classmethod
    inner = (inspect.unwrap(each) for each in values if isinstance(each, kinds))
    return [each for each in inner if inspect.isfunction(each)]


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _with_inner(inner)


def _constants(code: CodeType) -> list[Any]:
    """joblib puts a set's members in an order that outlasts the process, but not a frozenset's."""
    constants = (each for each in code.co_consts if not inspect.iscode(each))
    return [set(each) if isinstance(each, frozenset) else each for each in constants]
