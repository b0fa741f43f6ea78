"""Run tasks on whichever joblib back end the user has chosen."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import joblib
import numpy as np
import sklearn
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from skeval._typing import Array

# Process back ends map larger arrays from a file, where smaller ones travel with each task.
_MAP_FROM_BYTES = 2**16
_TASKS_PER_WORKER_IN_A_ROUND = 8


def count(n_jobs: int | None) -> int:
    return int(joblib.effective_n_jobs(n_jobs))


def backend_was_chosen() -> bool:
    """Whether ``joblib.parallel_config`` names a back end, which then overrides any preference."""
    threads, processes = (get_active_backend(prefer=kind)[0] for kind in ("threads", "processes"))
    return type(threads) is type(processes)


def shares_memory(prefer: str | None) -> bool:
    return bool(getattr(get_active_backend(prefer=prefer)[0], "supports_sharedmem", False))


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
    prefer: str | None = None,
) -> Iterator[Any]:
    """Yield ``function(work, *task)`` for each task, in order, as the results come."""
    if shares_memory(prefer):
        # scikit-learn's own Parallel would reset the warning filters of every thread.
        config = sklearn.get_config()
        calls = [joblib.delayed(_in_thread)(config, function, work, *task) for task in tasks]
        return _stream(joblib.Parallel, calls, n_jobs, prefer)
    packed = pack(work)
    calls = [delayed(_in_process)(function, packed, *task) for task in tasks]
    return map(unpack, _stream(Parallel, calls, n_jobs, prefer))


def _in_thread(config: dict[str, Any], function: Callable[..., Any], *arguments: Any) -> Any:
    with sklearn.config_context(**config):
        return function(*arguments)


def _in_process(function: Callable[..., Any], packed: Array, *task: Any) -> Array:
    return pack(function(unpack(packed), *task))


def _stream(
    parallel: Any, calls: Sequence[Any], n_jobs: int | None, prefer: str | None
) -> Iterator[Any]:
    options = {"prefer": prefer, "max_nbytes": _MAP_FROM_BYTES}
    if getattr(get_active_backend(prefer=prefer)[0], "supports_return_generator", False):
        yield from parallel(n_jobs, return_as="generator", **options)(calls)
        return
    size = _TASKS_PER_WORKER_IN_A_ROUND * count(n_jobs)
    with parallel(n_jobs, **options) as pool:
        for start in range(0, len(calls), size):
            yield from pool(calls[start : start + size])
