"""Run tasks on whichever joblib back end the user has chosen, and show their progress."""

import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeAlias

import joblib
import numpy as np
import sklearn
from sklearn.utils.parallel import Parallel, delayed

from skeval._typing import Array

_TASKS_PER_WORKER_IN_A_ROUND = 8
PRE_DISPATCH = "2*n_jobs"
Advance: TypeAlias = Callable[[int], Any]


def count(n_jobs: int | None) -> int:
    configured = _config()["n_jobs"]
    wanted = configured if n_jobs is None and isinstance(configured, int) else n_jobs
    return int(joblib.effective_n_jobs(wanted))


def _config() -> dict[str, Any]:
    with joblib.parallel_config() as config:
        return dict(config)


def chosen_backend() -> Any:
    """Return the back end that ``joblib.parallel_config`` names, which overrides any preference."""
    backend = _config()["backend"]
    return backend if hasattr(backend, "effective_n_jobs") else None


def _shares_memory(prefer: str) -> bool:
    if _config()["require"] == "sharedmem":
        return True
    if backend := chosen_backend():
        return bool(getattr(backend, "supports_sharedmem", False))
    return prefer == "threads" or _config()["prefer"] == "threads"


def pack(work: Any) -> Array:
    """Serialise anything, lambdas included, into one array.

    Every back end sends a large array to a worker once, however many tasks name it: loky and
    multiprocessing map it from a file, and Dask scatters it.
    """
    wrapped = joblib.wrap_non_picklable_objects([work], keep_wrapper=False)
    return np.frombuffer(pickle.dumps(wrapped, pickle.HIGHEST_PROTOCOL), dtype=np.uint8)


def unpack(packed: Array) -> Any:
    return pickle.loads(packed.data)[0]


def spread(
    function: Callable[..., Any],
    work: Any,
    tasks: Sequence[tuple[Any, ...]],
    n_jobs: int | None,
    prefer: str = "processes",
    pre_dispatch: int | str = PRE_DISPATCH,
) -> Iterator[Any]:
    """Yield ``function(work, *task)`` for each task, in order, as the results come."""
    packed = None
    if not _shares_memory(prefer):
        # Work that cannot be pickled stays in threads, so that it never fails only when it is long.
        with suppress(pickle.PicklingError, TypeError, RuntimeError):
            packed = pack(work)
    if packed is not None:
        calls = [delayed(_in_process)(function, packed, *task) for task in tasks]
        return map(unpack, _stream(calls, count(n_jobs), pre_dispatch))
    # scikit-learn's own Parallel would reset the warning filters of every thread.
    config = sklearn.get_config()
    calls = [joblib.delayed(_in_thread)(config, function, work, *task) for task in tasks]
    pool = joblib.Parallel(
        count(n_jobs), backend="threading", return_as="generator", pre_dispatch=pre_dispatch
    )
    results: Iterator[Any] = pool(calls)
    return results


def _in_thread(config: dict[str, Any], function: Callable[..., Any], *arguments: Any) -> Any:
    with sklearn.config_context(**config):
        return function(*arguments)


def _in_process(function: Callable[..., Any], packed: Array, *task: Any) -> Array:
    return pack(function(unpack(packed), *task))


def _stream(calls: Sequence[Any], n_workers: int, pre_dispatch: int | str) -> Iterator[Any]:
    if getattr(chosen_backend(), "supports_return_generator", chosen_backend() is None):
        yield from Parallel(n_workers, return_as="generator", pre_dispatch=pre_dispatch)(calls)
        return
    size = _TASKS_PER_WORKER_IN_A_ROUND * n_workers
    with Parallel(n_workers, pre_dispatch=pre_dispatch) as pool:
        for start in range(0, len(calls), size):
            yield from pool(calls[start : start + size])


@contextmanager
def progress(verbose: int, label: str, total: int) -> Iterator[Advance]:
    """Yield a function that reports how many more steps are done."""
    if not verbose:
        yield lambda steps: None
        return
    try:
        from tqdm.auto import tqdm
    except ImportError:
        yield _plain_lines(label, total)
        return
    with tqdm(total=total, desc=label) as bar:
        yield bar.update


def _plain_lines(label: str, total: int) -> Advance:
    done = 0

    def advance(steps: int) -> None:
        nonlocal done
        before, done = done, done + steps
        if 10 * done // total > 10 * before // total:
            print(f"{label}: {done:,}/{total:,} ({done / total:.0%})", file=sys.stderr, flush=True)

    return advance
