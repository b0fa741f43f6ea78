"""Run tasks on whichever joblib back end the user has chosen."""

import pickle
from collections.abc import Iterator, Sequence
from typing import Any

import joblib
import numpy as np
from joblib.parallel import get_active_backend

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


def shares_memory(prefer: str) -> bool:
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


def stream(
    parallel: Any, tasks: Sequence[Any], n_jobs: int | None, **options: Any
) -> Iterator[Any]:
    """Yield the tasks' results in order, as they come. ``parallel`` is a ``Parallel`` class."""
    options["max_nbytes"] = _MAP_FROM_BYTES
    backend = get_active_backend(prefer=options.get("prefer"))[0]
    if getattr(backend, "supports_return_generator", False):
        yield from parallel(n_jobs, return_as="generator", **options)(tasks)
        return
    size = _TASKS_PER_WORKER_IN_A_ROUND * count(n_jobs)
    with parallel(n_jobs, **options) as pool:
        for start in range(0, len(tasks), size):
            yield from pool(tasks[start : start + size])
