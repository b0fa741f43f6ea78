"""Measure leaderboards, slices, runs and the gate: ``python -m benchmarks.decisions``."""

import argparse
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import permutations, product
from pathlib import Path

import numpy as np
from numpy.random import Generator

from benchmarks import hard_populations as hard
from benchmarks import timing
from benchmarks.hard_populations import Known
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


def gate_on(rng: Generator, population: Known, metric: str, margin: float) -> bool:
    """The model named equal is worse than the reference by just the margin."""
    sample = population.draw(rng)
    outputs = sample.outputs["equal"], sample.outputs["reference"]
    metadata = {"groups": sample.groups, "sample_weight": sample.weight}
    result = compare_predictions(sample.y, *outputs, scoring=metric, **metadata, **QUICK)
    return bool(result.gate(margin))


def gate_on_both(rng: Generator, population: Known, metric: str) -> list[bool]:
    """Two equal models, each way round, at a margin of 0."""
    sample = population.draw(rng)
    comparator = PairedBootstrapComparator(metric, **QUICK)
    table = comparator.fit_predictions(sample.y, sample.outputs, groups=sample.groups).results_
    return [bool(table.get(*names).gate()) for names in permutations(["reference", "equal"])]


def gate_on_runs(rng: Generator, n_runs: int) -> bool:
    rates = rng.normal(np.repeat([0.68, 0.7], n_runs), 0.02)
    runs = passes(rng, rates, 1000)
    return bool(
        compare_predictions(None, Runs(runs[:n_runs]), Runs(runs[n_runs:]), **QUICK).gate(0.02)
    )


def gate_with_veto(rng: Generator) -> bool:
    a, b = passes(rng, np.array([0.68, 0.7]), 1000)
    table = compare_predictions(None, a, b, by=np.arange(1000) % 4, **QUICK)
    return bool(table.gate(0.02, slices="veto"))


def gate_fails(rng: Generator, rows_in_group: int) -> bool:
    """A is worse by just the margin in each of ten slices of 40 rows or groups."""
    group = np.arange(400 * rows_in_group) // rows_in_group
    ease = rng.uniform(0.4, 0.9, size=(2, 400))[:, group] - [[0.02], [0]]
    a, b = rng.random(ease.shape) < ease
    groups = group if rows_in_group > 1 else None
    table = compare_predictions(None, a, b, groups=groups, by=group % 10, **QUICK)
    return table.gate(0.02, slices="veto").outcome == "fail"


def gate_fails_on_auc(rng: Generator, broken: float, noise: float) -> bool:
    """A near copy is worse by just the margin in each of ten slices of 100 rows."""
    sample = hard.near_copy(1000, broken, noise).draw(rng)
    outputs = sample.outputs["equal"], sample.outputs["reference"]
    by = np.arange(1000) // 2 % 10
    table = compare_predictions(sample.y, *outputs, scoring="roc_auc", by=by, **QUICK)
    margin = hard.loss_of_near_copy("roc_auc", broken, noise)
    return table.gate(margin, slices="veto").outcome == "fail"


def gate_trials() -> Iterator[tuple[str, Callable]]:
    for n_rows, gained in ((50, 0), (200, 0), (400, 0.02), (2000, 0.02)):
        yield f"a slice of {n_rows:,} rows", partial(gate_passes, n_rows=n_rows, gained=gained)
    yield "all rows, when slices can only veto", gate_with_veto
    for title, population in {
        "1,000 rows": hard.at_the_margin(1000, 0.02, 0.05),
        "1,000 weighted rows": hard.weighted(hard.at_the_margin(1000, 0.02, 0.05), "recall"),
        "200 clusters of 5": hard.at_the_margin(1000, 0.02, 0.05, cluster=5),
        "50 clusters that may break": hard.broken_groups(50, 0.02),
        "200 clusters that may break": hard.broken_groups(200, 0.02),
    }.items():
        yield title, partial(gate_on, population=population, metric="accuracy", margin=0.02)
    near_copies = {
        "misses 0.8% of 200 positives": {"broken": 0.008, "noise": 0.02},
        "misses 1.2% of 200 positives": {"broken": 0.012, "noise": 0.1},
        "ranks 0.9% of 200 positives last": {"broken": 0.009, "noise": 0.02, "drop": 20},
        "ranks 1.7% of 200 positives last": {"broken": 0.017, "noise": 0, "drop": 20},
    }
    for metric, (fault, options) in product(("roc_auc", "neg_brier_score"), near_copies.items()):
        population = hard.near_copy(400, **options)
        margin = hard.loss_of_near_copy(metric, **options)
        title = f"`{metric}` of a near copy that {fault}"
        yield title, partial(gate_on, population=population, metric=metric, margin=margin)
    for n_runs in (3, 5):
        yield f"{n_runs} runs of each", partial(gate_on_runs, n_runs=n_runs)
    for title, population, metric in (
        ("AUC near 0.99", hard.near_perfect(600, 0.99), "roc_auc"),
        ("RMSE of lognormal prices", hard.prices(200), "neg_root_mean_squared_error"),
        ("50 queries of which few change", hard.lopsided_ranks(50), "mean_reciprocal_rank"),
    ):
        yield title, partial(gate_on_both, population=population, metric=metric)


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
    for title, trial in gate_trials():
        rate(f"The gate passes at its margin: {title}", trial)
    for unit, size in (("rows", 1), ("groups", 4)):
        title = f"The gate fails at its margin: ten slices of 40 {unit}"
        rate(title, partial(gate_fails, rows_in_group=size))
    title = "The gate fails at its margin: the AUC of a near copy, in ten slices of 100 rows"
    rate(title, partial(gate_fails_on_auc, broken=0.01, noise=0.1))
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
    parser.add_argument("--sets", type=int, default=2000)
    parser.add_argument("--runs", type=Path, help="a CSV of the truth and ten or more runs' labels")
    parser.add_argument("--only", default="", help="text that a row's title must hold")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    speed() if arguments.part == "speed" else errors(arguments.sets, arguments.runs, arguments.only)
