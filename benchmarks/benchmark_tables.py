"""How often the mean over tasks is covered, and how long a large table takes."""

import argparse
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from benchmarks import timing
from skeval import align_scores, compare_predictions, leaderboard_predictions


class Suite(NamedTuple):
    title: str
    sizes: np.ndarray
    # The first model's true accuracy on each task.
    accuracy: np.ndarray
    size_of_group: int = 1


def spread(low, high, count):
    return np.geomspace(low, high, count).round().astype(int)


def mixed(count, low=0.4, high=0.99):
    return np.random.default_rng(0).permutation(np.linspace(low, high, count))


SUITES = [
    Suite("5 tasks of 20 to 5,000 items", spread(20, 5000, 5), mixed(5)),
    Suite("the same, the smallest near 1", spread(20, 5000, 5), np.linspace(0.97, 0.6, 5)),
    Suite("5 tasks of 20 items", np.full(5, 20), mixed(5)),
    Suite("10 tasks of 50 to 500, all above 0.9", spread(50, 500, 10), mixed(10, 0.9)),
    Suite("20 tasks of 20 to 1,000", spread(20, 1000, 20), mixed(20)),
    Suite("57 tasks of 20 to 200", spread(20, 200, 57), mixed(57)),
    Suite("10 tasks of 10 to 100 groups of 5", spread(10, 100, 10) * 5, mixed(10), 5),
]
# How far each model is behind the first, in standard deviations of an item's difficulty.
HANDICAPS = (0.0, 0.01, 0.02, 0.1)


def trial(suite, seed, method):
    rng = np.random.default_rng(seed)
    task = np.repeat(np.arange(len(suite.sizes)), suite.sizes)
    groups = np.arange(len(task)) // suite.size_of_group
    cuts = special.ndtri(suite.accuracy) - np.array(HANDICAPS)[:, None]
    shared = rng.normal(size=groups[-1] + 1)[groups]
    difficulty = 0.7 * shared + np.sqrt(0.51) * rng.normal(size=(len(cuts), len(task)))
    right = difficulty < cuts[:, task]
    truth = special.ndtr(cuts).mean(axis=1)
    options = {"by": task, "average": "slices", "method": method, "random_state": seed}
    options |= {"n_resamples": 999, "groups": groups if suite.size_of_group > 1 else None}
    pair = compare_predictions(None, right[0], right[-1], **options)[0]
    found = [
        pair.interval_a.low <= truth[0] <= pair.interval_a.high,
        pair.confidence_interval.low <= truth[0] - truth[-1] <= pair.confidence_interval.high,
    ]
    board = leaderboard_predictions(None, dict(zip("abcd", right, strict=True)), **options)
    return [*found, "a" in board.tied_for_best]


def coverage(n_sets, method):
    print("| Tasks | Mean covered | Difference covered | Best in the tied set |\n|---|---|---|---|")
    for suite in SUITES:
        rates = 100 * np.mean([trial(suite, seed, method) for seed in range(n_sets)], axis=0)
        timing.row(suite.title, *(f"{rate:.1f}" for rate in rates))


def speed():
    rng = np.random.default_rng(0)
    n_models, n_items = 50, 14_000
    task = np.sort(rng.choice(57, n_items, p=rng.dirichlet(np.full(57, 4))))
    right = rng.random((n_models, n_items)) < np.linspace(0.5, 0.8, n_models)[:, None]
    log = pd.DataFrame(
        {
            "model": np.repeat([f"model {i}" for i in range(n_models)], n_items),
            "task": np.tile([f"task {each}" for each in task], n_models),
            "doc": np.tile(np.arange(n_items) - np.searchsorted(task, task), n_models),
            "correct": right.ravel() * 1.0,
        }
    ).sample(frac=1, random_state=0)

    def align():
        return align_scores(log, model="model", item=["task", "doc"], score="correct")

    timing.header()
    times = timing.in_turns(align, lambda: log.pivot_table("correct", ["task", "doc"], "model"), 2)
    timing.costs("`align_scores`, 700,000 rows", "pandas' `pivot_table`", *times, 2)
    scores, items = align()
    sliced = timing.seconds(
        lambda: leaderboard_predictions(None, scores, by=items["task"], average="slices"), 1
    )
    plain = timing.seconds(lambda: leaderboard_predictions(None, scores))
    timing.costs("A leaderboard of 50 models on 57 tasks", "One with no slices", sliced, plain, 3)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["coverage", "speed"])
    parser.add_argument("--sets", type=int, default=1000)
    parser.add_argument("--method", default="adjusted")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.part == "speed":
        speed()
    else:
        coverage(arguments.sets, arguments.method)
