"""Describe the code that some models run, so that a cache can tell when it has changed.

A needless refit costs little and a stale score costs much, so the description is wide: every
installed package and, if a model uses any code of the user's own, the source of all of that code.
"""

import ast
import importlib.util
import inspect
import io
import pickle
import secrets
import site
import sys
import sysconfig
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

_INSTALLED = [
    Path(folder).resolve()
    for folder in (
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
    )
]
_STARTED = time.time()
# Parsing is slow, so its results are kept for this many distinct source texts.
_SOURCES_KEPT = 1024


def describe_code(models: Any) -> list[Any]:
    """Return a value that changes whenever the code behind ``models`` may have."""
    packages = sorted(
        (record.name, record.stat().st_mtime_ns)
        for folder in _INSTALLED
        for record in folder.glob("*.dist-info")
    )
    own = {name: module for name, module in list(sys.modules.items()) if _is_own(name, module)}
    if own.keys().isdisjoint(_modules_named_by(models)):
        return [sys.version, packages]
    files = _files_of(own)
    sources = sorted(_without_search_sizes(file.read_bytes()) for file in files)
    # In a notebook, or after an edit, the code that is running need not be what is on disk.
    is_in_doubt = any(file.stat().st_mtime > _STARTED for file in files)
    main = own.get("__main__")
    constants = []
    if main is not None and _file_of(main) is None:
        if "-c" in sys.orig_argv:
            constants = [sys.orig_argv[sys.orig_argv.index("-c") + 1]]
        else:
            is_in_doubt = True
            constants = _constants_of(main)
    return [sys.version, packages, sources, constants, _session.name(own, is_in_doubt)]


def _file_of(module: ModuleType) -> Path | None:
    file = getattr(module, "__dict__", {}).get("__file__")
    return Path(file) if isinstance(file, str) and Path(file).is_file() else None


def _is_own(name: str, module: ModuleType) -> bool:
    file = _file_of(module)
    if file is None:
        return name == "__main__"
    return name.partition(".")[0] != "skeval" and not _is_installed(file)


@cache
def _is_installed(file: Path) -> bool:
    return any(map(file.resolve().is_relative_to, _INSTALLED))


def _modules_named_by(value: Any) -> set[str]:
    """Return the module of every object that pickling the value comes across."""
    modules = set()

    class Recorder(pickle.Pickler):
        def persistent_id(self, each: Any) -> None:
            modules.add(str(getattr(each, "__module__", "")))

    # What cannot be pickled is refused later, with advice.
    with suppress(pickle.PicklingError, TypeError, AttributeError):
        Recorder(io.BytesIO()).dump(value)
    return modules


def _files_of(modules: dict[str, ModuleType]) -> set[Path]:
    """Return the modules' files, and those that their functions will import once they are run."""
    pending = [(_file_of(module), module.__package__) for module in modules.values()]
    files = set()
    while pending:
        file, package = pending.pop()
        if file is None or file in files or _is_installed(file):
            continue
        files.add(file)
        for name in _imported_names(file.read_bytes()):
            with suppress(ImportError, AttributeError, ValueError):
                name = importlib.util.resolve_name(name, package)
                spec = None if name in sys.modules else _own_spec(name)
                if spec is not None and spec.has_location:
                    pending.append((Path(str(spec.origin)), spec.parent))
    return files


def _own_spec(name: str) -> Any:
    """Find a module, without importing an installed package in order to look inside it."""
    top = importlib.util.find_spec(name.partition(".")[0])
    if (
        top is None
        or top.name == "skeval"
        or (top.has_location and _is_installed(Path(str(top.origin))))
    ):
        return None
    parent = name.rpartition(".")[0]
    if parent and not getattr(_own_spec(parent), "submodule_search_locations", None):
        return None
    return importlib.util.find_spec(name)


@lru_cache(maxsize=_SOURCES_KEPT)
def _imported_names(source: bytes) -> tuple[str, ...]:
    names: list[str] = []
    for node in ast.walk(_parsed(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parent = "." * node.level + (node.module or "")
            separator = "." if node.module else ""
            names += [parent, *(parent + separator + alias.name for alias in node.names)]
    return tuple(names)


def _parsed(source: bytes) -> ast.AST:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):  # a compiled extension, for instance
        return ast.Constant(source)


@lru_cache(maxsize=_SOURCES_KEPT)
def _without_search_sizes(source: bytes) -> str:
    """Leave out comments, and the ``n_iter`` of a search, which changes no fit."""
    tree = _parsed(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("BootstrapSearchCV"):
            node.keywords = [keyword for keyword in node.keywords if keyword.arg != "n_iter"]
    return ast.dump(tree)


def _constants_of(module: ModuleType) -> list[str]:
    """In a notebook, a setting is edited by assigning to it again."""
    return [
        f"{name}={value!r}"
        for name, value in vars(module).items()
        if not name.startswith("_") and isinstance(value, int | float | str | tuple | None)
    ]


class _Session:
    """A name for the functions and classes now in memory, which changes when one is replaced."""

    def __init__(self) -> None:
        self._name = secrets.token_hex()
        self._was_changed = False
        self._seen: dict[tuple[str, ...], Any] = {}

    def name(self, modules: dict[str, ModuleType], is_in_doubt: bool) -> str:
        """Return the name, or nothing if the source on disk says all there is to say."""
        now = {key: value for each in modules.items() for key, value in _definitions(*each)}
        if any(self._seen.get(key, value) is not value for key, value in now.items()):
            self._name = secrets.token_hex()
            self._was_changed = True
        self._seen |= now
        return self._name if is_in_doubt or self._was_changed else ""


def _definitions(module_name: str, module: ModuleType) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name, value in list(vars(module).items()):
        if not callable(value) or name in ("_", "__", "___"):
            continue
        members = {"": value}
        if isinstance(value, type) and value.__module__ == module_name:
            members |= {k: v for k, v in vars(value).items() if hasattr(v, "__get__")}
        for member, definition in members.items():
            yield (module_name, name, member), definition
            if inspect.isfunction(definition):
                yield (
                    (module_name, name, member, "code"),
                    getattr(inspect.unwrap(definition), "__code__", None),
                )


_session = _Session()
