"""Measure leaderboards, slices, runs and the gate: ``python -m benchmarks.decisions``."""

import argparse
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from benchmarks import timing
from skeval import PairedBootstrapComparator, Runs, compare_predictions, leaderboard_predictions

QUICK = {"n_resamples": 999, "random_state": 0}


def passes(rng: Generator, rates: np.ndarray, n_rows: int, group_size: int = 1) -> np.ndarray:
    """Draw who passes each item. Half the time, a model takes the luck that all of them share."""

    def luck(n_models: int) -> np.ndarray:
        of_group = rng.random((n_models, n_rows // group_size)).repeat(group_size, axis=1)
        return np.where(rng.random(of_group.shape) < 0.6, of_group, rng.random(of_group.shape))

    n_models = len(rates)
    shared = rng.random((n_models, n_rows)) < 0.5
    return (np.where(shared, luck(1), luck(n_models)) < rates[:, None]).astype(float)


def any_pair(rng: Generator, grouped: bool) -> bool:
    models = list(passes(rng, np.full(30, 0.7), 500, 10 if grouped else 1))
    groups = np.arange(500) // 10 if grouped else None
    comparator = PairedBootstrapComparator(**QUICK).fit_predictions(None, models, groups=groups)
    return any(each.significant for each in comparator.results_)


def any_slice(rng: Generator) -> bool:
    a, b = passes(rng, np.full(2, 0.7), 2000)
    table = compare_predictions(None, a, b, by=np.arange(2000) % 10, **QUICK)
    return any(each.significant for each in table if each.slice is not None)


def board_misses(rng: Generator, step: float) -> list[bool]:
    """Say whether the best is ruled out, and then whether each rank interval misses."""
    models = passes(rng, 0.7 - step * np.arange(10), 500)
    board = leaderboard_predictions(None, dict(zip("abcdefghij", models, strict=True)), **QUICK)
    bounds = [board.get(name).rank_interval for name in "abcdefghij"]
    missed = [not low <= rank <= high for rank, (low, high) in enumerate(bounds, start=1)]
    return ["a" not in board.tied_for_best, *missed]


def runs_differ(rng: Generator, spread: float) -> bool:
    runs = passes(rng, rng.normal(0.7, spread, 10), 1000)
    return compare_predictions(None, Runs(runs[:5]), Runs(runs[5:]), **QUICK).significant


def real_runs_differ(rng: Generator, y: np.ndarray, runs: np.ndarray) -> bool:
    chosen = rng.permutation(runs)
    return compare_predictions(y, Runs(chosen[:5]), Runs(chosen[5:10]), **QUICK).significant


def gate_passes(rng: Generator, n_rows: int, gained: float) -> bool:
    """A is much the better on 1,000 rows, and worse by just the margin on a slice of n_rows."""
    is_slice, luck = rng.permutation(1000 + n_rows) < n_rows, rng.random(1000 + n_rows)
    a = np.where(is_slice, luck > 0.02 + gained, luck > 0.02)
    b = np.where(is_slice, luck < 1 - gained, luck < 0.8)
    return bool(compare_predictions(None, a, b, by=is_slice, **QUICK).gate(0.02))


def error_rate(title: str, trial: Callable, n_sets: int, most: float) -> None:
    wrong = [trial(np.random.default_rng(seed)) for seed in range(n_sets)]
    percent = 100 * np.max(np.mean(wrong, axis=0))
    timing.row(title, f"{n_sets:,}", f"{percent:.1f}", f"at most {most}", met=percent <= most)


def errors(n_sets: int, runs_file: Path | None, only: str) -> None:
    print("| Scenario | Test sets | Wrong, % | Target |\n|---|---|---|---|")

    def rate(title: str, trial: Callable, most: float = 6.5) -> None:
        if only in title:
            error_rate(title, trial, n_sets, most)

    rate("Any of 10 equal slices differs", any_slice)
    for step in (1e-6, 0.01):
        title = f"The tied set or a rank interval, at worst, of ten models {step:g} apart"
        rate(title, partial(board_misses, step=step), most=7)
    for spread in (0, 0.01, 0.03):
        rate(f"5 runs differ from 5, seeds' spread {spread}", partial(runs_differ, spread=spread))
    if runs_file:
        y, *runs = np.loadtxt(runs_file, delimiter=",", skiprows=1, dtype=int).T
        rate("5 real runs differ from 5", partial(real_runs_differ, y=y, runs=np.array(runs)))
    for n_rows, gained in ((50, 0), (200, 0), (400, 0.02), (2000, 0.02)):
        title = f"The gate passes at its margin, a slice of {n_rows:,} rows"
        rate(title, partial(gate_passes, n_rows=n_rows, gained=gained))
    rate("Any pair of 30 equal models differs", partial(any_pair, grouped=False))
    rate("The same, in 50 groups", partial(any_pair, grouped=True))


def speed() -> None:
    timing.header()
    models = list(passes(np.random.default_rng(0), np.linspace(0.6, 0.8, 200), 10_000))
    rank = partial(leaderboard_predictions, None, random_state=0)
    many, few = (timing.seconds(partial(rank, models[:n]), 1) for n in (200, 20))
    timing.costs("A leaderboard of 200 models, 10,000 rows", "20 models", many, few, 15)
    tracemalloc.start()
    rank(models)
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    timing.row("Its peak memory", "", f"{peak:.0f} MB", "", "", "under 1 GB", met=peak < 1000)
    call = partial(compare_predictions, *timing.scores(100_000), scoring="roc_auc")
    sliced, whole = (timing.seconds(partial(call, by=by), 1) for by in (np.arange(1e5) % 20, None))
    timing.costs("AUC, 100,000 rows in 20 slices", "no slices", sliced, whole, 2.5)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["errors", "speed"])
    parser.add_argument("--sets", type=int, default=1000)
    parser.add_argument("--runs", type=Path, help="a CSV of the truth and ten or more runs' labels")
    parser.add_argument("--only", default="", help="text that a row's title must hold")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    speed() if arguments.part == "speed" else errors(arguments.sets, arguments.runs, arguments.only)
