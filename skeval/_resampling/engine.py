"""Evaluate statistics on many resamples, in bounded memory, with the same result on any workers.

Resamples come in blocks of a fixed width, each with its own random stream. What is drawn and
how it is batched depend on the data alone; only the handing out of batches depends on timing.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from skeval._notes import Note, emit
from skeval._resampling import workers
from skeval._resampling.draws import Draw
from skeval._resampling.workers import Advance
from skeval._typing import Array, Floats

MAX_RESAMPLES = 10_000_000
_MAX_KEPT_VALUES = 250_000_000
# Counts in a batch: enough to hide the cost of a NumPy call, few enough to stay in cache.
_BATCH_COUNTS = 2**18
_MAX_BLOCK_COUNTS = 2**25
# The counts that are not read are still drawn, so they limit the size of a batch too.
_LEAST_SHARE_READ = 0.25
_SECONDS_PER_TASK = 0.25
_LONG_SECONDS = 30
_LOTS_PER_WORKER = 8
# Less work than this is over before the workers have paid for their start.
_WORTH_SECONDS = {"threads": 0.1, "processes": 3.0}


@dataclass(frozen=True, eq=False)
class Job:
    draw: Draw
    # From counts to values of shape (n_values, batch).
    statistic: Callable[[Array], Floats]
    # The rows, or cells, behind one resample.
    size: int
    seed: int
    is_slow: bool = False
    # The share of the units that the statistic reads, as that of one fold reads only its own.
    share_read: float = 1.0

    @property
    def block(self) -> int:
        """Return how many resamples share a random stream: a power of two."""
        width = max(_BATCH_COUNTS // self.size, 32 if self.size <= 2**18 else 16)
        width = min(width, self.draw.widest, _MAX_BLOCK_COUNTS // self.size)
        return 1 << (max(width, 2).bit_length() - 1)

    @property
    def batch(self) -> int:
        if self.is_slow:
            return self.block
        n_read = self.size * max(self.share_read, _LEAST_SHARE_READ)
        n_blocks = min(int(_BATCH_COUNTS / (n_read * self.block)), 32)
        return self.block * max(n_blocks, 1)

    def evaluate(self, start: int, stop: int) -> Floats:
        """Return the values of the resamples from ``start``, where a batch begins, to ``stop``."""
        batches = range(start, stop, self.batch)
        return np.hstack([self._evaluate(at, min(at + self.batch, stop)) for at in batches])

    def _evaluate(self, start: int, stop: int) -> Floats:
        blocks = [self.draw(self._rng(at), at, self.block) for at in range(start, stop, self.block)]
        counts = blocks[0] if len(blocks) == 1 else np.hstack(blocks)
        return self.statistic(np.ascontiguousarray(counts[:, : stop - start]))

    def _rng(self, start: int) -> np.random.Generator:
        sequence = np.random.SeedSequence(self.seed, spawn_key=(start,))
        return np.random.Generator(np.random.SFC64(sequence))


def check_size(n_values: int, n_resamples: int, fix: str = "") -> None:
    """Refuse at once a request whose results would not fit in memory."""
    if n_resamples > MAX_RESAMPLES:
        raise ValueError(
            f"n_resamples={n_resamples:,} is above the limit of {MAX_RESAMPLES:,}. The default "
            "is enough for most purposes."
        )
    if n_values * n_resamples > _MAX_KEPT_VALUES:
        raise ValueError(
            f"{n_values:,} results on {n_resamples:,} resamples would take "
            f"{8e-9 * n_values * n_resamples:,.0f} GB; the limit is {8e-9 * _MAX_KEPT_VALUES:.0f} "
            f"GB. Lower n_resamples{fix}."
        )


def run(
    job: Job, n_resamples: int, n_jobs: int | None, advance: Advance, n_jobs_ahead: int = 1
) -> Floats:
    """Return the job's values, of shape (n_values, n_resamples).

    A notice is given if ``n_jobs_ahead`` jobs like this one would take long. Pass 0 for none.
    """
    done, n_workers = min(job.batch, n_resamples), workers.count(n_jobs)
    first, seconds = _timed(job, done)
    to_whole = n_jobs_ahead * n_resamples / done / n_workers
    if seconds * to_whole > _LONG_SECONDS and seconds < 1:
        # The first batch of a process also pays for warming up.
        seconds = _timed(job, done)[1]
    if seconds * to_whole > _LONG_SECONDS:
        emit([_notice(seconds * to_whole, n_workers, job.is_slow)])
    values = np.empty((len(first), n_resamples))
    values[:, :done] = first
    advance(done)

    n_batches = -(-(n_resamples - done) // job.batch)
    # NumPy and SciPy release the GIL, so only a user's function needs processes.
    prefer = "processes" if job.is_slow else "threads"
    is_worth_it = workers.chosen_backend() or seconds * n_batches > _WORTH_SECONDS[prefer]
    per_task = max(1, min(int(_SECONDS_PER_TASK / seconds), n_batches // (4 * n_workers)))
    step = per_task * job.batch
    spans = [(at, min(at + step, n_resamples)) for at in range(done, n_resamples, step)]
    if n_workers > 1 and spans and is_worth_it:
        parts = workers.spread(Job.evaluate, job, spans, n_jobs, prefer)
    else:
        parts = (job.evaluate(*span) for span in spans)
    for (start, stop), part in zip(spans, parts, strict=True):
        values[:, start:stop] = part
        advance(stop - start)
    return values


def run_each(
    steps: Sequence[Callable[[], Floats]], n_resamples: int, n_jobs: int | None, advance: Advance
) -> list[Floats]:
    """Return the results of some steps, each of which covers all the resamples by itself."""
    # The first step also computes what all of them share.
    results = [steps[0]()]
    rest = range(1, len(steps))
    n_workers = workers.count(n_jobs)
    if n_workers > 1 and len(rest) > 1:
        lots = np.array_split(rest, min(len(rest), _LOTS_PER_WORKER * n_workers))
        parts = workers.spread(_run_steps, steps, [(lot,) for lot in lots], n_jobs, "threads")
    else:
        parts = (_run_steps(steps, [number]) for number in rest)
    n_shown = 0
    for part in parts:
        results += part
        n_done = n_resamples * len(results) // len(steps)
        advance(n_done - n_shown)
        n_shown = n_done
    advance(n_resamples - n_shown)
    return results


def _run_steps(steps: Sequence[Callable[[], Floats]], numbers: Iterable[int]) -> list[Floats]:
    return [steps[number]() for number in numbers]


def _timed(job: Job, n_resamples: int) -> tuple[Floats, float]:
    began = time.perf_counter()
    return job.evaluate(0, n_resamples), max(time.perf_counter() - began, 1e-6)


def _notice(seconds: float, n_workers: int, is_slow: bool = False) -> Note:
    ways = ["lower n_resamples"]
    if n_workers == 1:
        ways.append("pass n_jobs=-1")
    if is_slow:
        ways.append("write the metric with make_metric, so that it is not called for each resample")
    wait = f"{seconds:.0f} seconds" if seconds < 120 else f"{seconds / 60:,.0f} minutes"
    return Note(
        "information",
        f"Resampling will take about {wait}. To be faster, {', or '.join(ways[::-1])}.",
    )
