"""Count how often the answers are wrong: python -m benchmarks.error_rates [part ...]

Rates are percentages of test sets. The part "real" needs a file of populations.
"""

import argparse
import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed
from scipy import signal

from benchmarks import choices, folds, real_populations, real_warnings
from benchmarks.results import save
from skeval import compare_predictions
from tests.simulations import scenarios, trials


def simulated(n_sets: int, n_jobs: int) -> Iterator[dict]:
    for family, cases in scenarios.SCENARIOS.items():
        for case in cases():
            rates = trials.measure(replace(case, n_sets=n_sets), n_jobs=n_jobs)
            figures = {name.lower(): rate.percent for name, rate in rates.items()}
            described = {"family": family, "case": case.title, "metric": case.metric}
            yield {"part": "simulated", **described, "sets": n_sets, **figures}


def is_false_finding(seed: int, n_rows: int, memory: float, has_groups: bool) -> bool:
    """Two equal models' losses wander with this autocorrelation. Groups ignore the order."""
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(seed)
    a, b = signal.lfilter([1], [1, -memory], rng.normal(size=(2, n_rows)))
    groups = rng.integers(n_rows // 5, size=n_rows) if has_groups else None
    return compare_predictions(None, a, b, groups=groups, n_resamples=999).significant


def time_order(n_sets: int, n_jobs: int) -> Iterator[dict]:
    for n_rows, memory in ((1000, 0.5), (1000, 0.9), (3000, 0.9), (200, 0.9)):
        for has_groups in (False, True):
            trial = delayed(is_false_finding)
            found = Parallel(n_jobs)(trial(s, n_rows, memory, has_groups) for s in range(n_sets))
            case = f"{n_rows:,} rows, autocorrelation {memory}{', with groups' * has_groups}"
            yield {"part": "order", "case": case, "sets": n_sets, "wrong": 100 * np.mean(found)}


def main() -> None:
    parts = {
        "real": lambda: real_populations.measure(options.populations, 200, options.jobs),
        "simulated": lambda: simulated(400, options.jobs),
        "order": lambda: time_order(1000, options.jobs),
        "folds": lambda: folds.level(300, options.jobs),
        "agreement": folds.agreement,
        "slices": lambda: choices.slices(200, options.jobs),
        "noise": lambda: choices.noise(100, options.jobs),
        "warnings": real_warnings.measure,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default, all")
    parser.add_argument("--populations", default="../shared/data/populations/predictions.npz")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.parts or parts:
        save("error_rates", list(parts[name]()))


if __name__ == "__main__":
    main()
