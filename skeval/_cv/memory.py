"""Keep what each fold's model answered on disk, so that it need not be fitted again."""

import io
import os
import pickle
import site
import sys
import sysconfig
import tempfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import joblib
from sklearn.utils.validation import check_memory

from skeval._cv.routing import parts_within
from skeval._resampling.workers import pack
from skeval._typing import Estimator
from skeval._version import __version__

_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())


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
