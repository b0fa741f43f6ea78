"""What the speed benchmarks share: data, clocks, and a table of ratios against targets."""

import statistics
import subprocess
import sys
import textwrap
import time
from collections.abc import Callable

import numpy as np


def labels(n_rows: int, n_classes: int) -> tuple[np.ndarray, ...]:
    """Return the truth and two models' labels; about 80% and 78% are right, the rest uniform."""
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=n_rows)
    guesses = rng.integers(n_classes, size=(2, n_rows))
    return y, *np.where(rng.random((2, n_rows)) < [[0.8], [0.78]], y, guesses)


def scores(n_rows: int) -> tuple[np.ndarray, ...]:
    """Return a truth that is 30% positive, and two models' untied scores with AUC near 0.8."""
    rng = np.random.default_rng(0)
    y = (rng.random(n_rows) < 0.3).astype(int)
    return y, *(y * np.array([[1.2], [1.15]]) + rng.normal(size=(2, n_rows)))


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """Return the median wall time of some runs."""

    def once() -> float:
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    return statistics.median(once() for _ in range(repeats))


def in_turns(ours: Callable[[], object], theirs: Callable[[], object], turns: int) -> list[float]:
    """Return two median times, taken in turns so that a busy spell slows both."""
    times = [(seconds(ours), seconds(theirs)) for _ in range(turns)]
    return [statistics.median(each) for each in zip(*times, strict=True)]


def in_new_process(code: str, repeats: int = 1) -> float:
    """Return the median of the number that some code prints."""
    command = [sys.executable, "-c", textwrap.dedent(code)]
    runs = (subprocess.run(command, check=True, stdout=subprocess.PIPE) for _ in range(repeats))
    return statistics.median(float(run.stdout) for run in runs)


def duration(value: float) -> str:
    scale, unit = (1, "s") if value >= 1 else (1e3, "ms") if value >= 1e-3 else (1e6, "µs")
    return f"{float(f'{value * scale:.3g}'):g} {unit}"


def header() -> None:
    print("| Work | Against | skeval | Other | Result | Target |\n|---|---|---|---|---|---|")


def row(*cells: str, met: bool = True) -> None:
    print(f"| {' | '.join(cells)}{'' if met else ' (missed)'} |", flush=True)


def faster(work: str, peer: str, ours: float, theirs: float, target: float) -> None:
    ratio = theirs / ours
    shown = f"{ratio:,.0f}x" if ratio >= 20 else f"{ratio:.1f}x"
    times = duration(ours), duration(theirs)
    row(work, peer, *times, f"{shown} as fast", f"{target:g}x", met=ratio >= target)


def costs(work: str, peer: str, ours: float, theirs: float, most: float) -> None:
    times, ratio = (duration(ours), duration(theirs)), ours / theirs
    row(work, peer, *times, f"{ratio:.2f} of the time", f"at most {most:g}", met=ratio <= most)
