"""Keep what each fold's model answered on disk, so that it need not be fitted again."""

import os
import pickle
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import joblib
from sklearn.utils.validation import check_memory

from skeval._resampling.workers import pack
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
