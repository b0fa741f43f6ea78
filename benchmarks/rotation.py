"""Set rotated resamples against independent ones, in their results and in their speed."""

import argparse
import warnings
from functools import partial
from unittest import mock

import numpy as np
import scipy.stats
import sklearn.metrics

from benchmarks import timing
from benchmarks.comparisons import ours, rapid, scipy_loop
from benchmarks.large import peak, weighs
from skeval import compare_predictions
from skeval._resampling.draws import Rotated

RMSE = "neg_root_mean_squared_error"


def independent_draws():
    return mock.patch.object(Rotated, "suits", return_value=False)


def test_sets(n_units):
    """Yield the arguments of comparisons whose p-values are neither tiny nor near 1."""
    rng = np.random.default_rng(0)
    place = np.arange(n_units)
    normal = rng.normal(size=n_units)
    for title, lead in {
        "heavy tails": rng.standard_t(2.5, n_units),
        "one outlier": normal + 3 * np.sqrt(n_units) * (place == 7),
        "sorted rows": np.sort(normal),
        "periodic rows": np.sin(2 * np.pi * place / 16) + 0.1 * normal,
    }.items():
        lead = lead - lead.mean() + 1.8 * lead.std() / np.sqrt(n_units)
        yield title, {"y_true": None, "pred_a": normal + lead, "pred_b": normal}
    events = np.where(place < 5, 1.0, 0.0) - (place == 5)
    yield "six rare events", {"y_true": None, "pred_a": normal + events, "pred_b": normal}
    groups = np.repeat(place, 1 + place % 3)
    errors = rng.normal(size=(2, n_units))[:, groups] + rng.normal(size=(2, len(groups)))
    errors /= np.sqrt(np.mean(errors**2, axis=1, keepdims=True))
    a, b = errors[0], errors[1] * (1 + 1.5 / np.sqrt(n_units))
    yield (
        "groups, RMSE",
        {"y_true": 0 * a, "pred_a": a, "pred_b": b, "groups": groups, "scoring": RMSE},
    )
    y = np.sort(rng.random(n_units) < 0.1)
    a, b = np.where(y, 1.0, 0.0) + rng.normal(size=(2, n_units))
    yield "sorted classes, AUC", {"y_true": y, "pred_a": a, "pred_b": b, "scoring": "roc_auc"}


def results(arguments, n_seeds):
    """Return the two bounds and the p-value, for each seed."""
    found = [
        compare_predictions(**arguments, n_resamples=999, random_state=seed)
        for seed in range(n_seeds)
    ]
    return np.array([[*each.confidence_interval, each.pvalue] for each in found])


def agreement(n_seeds):
    print(
        "| Units | Test set | Shift of low, high, p | Ratio of their spreads |\n|---|---|---|---|"
    )
    for n_units in (2048, 40_000):
        for title, arguments in test_sets(n_units):
            rotated = results(arguments, n_seeds)
            with independent_draws():
                plain = results(arguments, n_seeds)
            # Rare events give a bound that every seed agrees on, and so has no spread.
            spreads = np.array([rotated.std(axis=0), plain.std(axis=0)]) + 1e-12
            shifts = (rotated.mean(axis=0) - plain.mean(axis=0)) / spreads[1]
            ratios = spreads[0] / spreads[1]
            cells = (
                ", ".join(map("{:+.2f}".format, shifts)),
                ", ".join(map("{:.2f}".format, ratios)),
            )
            timing.row(f"{n_units:,}", title, *cells)
    shift, ratio = 2 * np.sqrt(2 / n_seeds), 2 / np.sqrt(n_seeds)
    print(f"\nBy chance, one shift in 20 is beyond {shift:.2f}.")
    print(f"One ratio in 20 is off by more than {ratio:.2f}.")


def regression(n_rows):
    y, *errors = np.random.default_rng(0).normal(size=(3, n_rows))
    return y, *(y + errors)


def vectorised(data, statistic, n_resamples=200):
    """Return the time of SciPy's bootstrap for each resample."""
    options = {"vectorized": True, "method": "percentile", "batch": 10, "n_resamples": n_resamples}
    return (
        timing.seconds(partial(scipy.stats.bootstrap, data, statistic, paired=True, **options))
        / n_resamples
    )


def speed():
    timing.header()
    y, a, b = regression(200_000)
    peer = "SciPy's vectorised bootstrap"
    theirs = vectorised((a - b,), np.mean)
    timing.faster(
        "A paired mean, 200,000 rows", peer, 9999 * ours((None, a, b), "mean"), 9999 * theirs, 200
    )

    def rmse_gap(of_a, of_b, axis):
        return np.sqrt(of_a.mean(axis)) - np.sqrt(of_b.mean(axis))

    theirs = vectorised(((y - a) ** 2, (y - b) ** 2), rmse_gap)
    timing.faster(
        "Paired RMSE, 200,000 rows", peer, 9999 * ours((y, a, b), RMSE), 9999 * theirs, 200
    )

    small, large = (
        partial(compare_predictions, *regression(n), scoring=RMSE) for n in (10**6, 10**7)
    )
    work = "Paired RMSE, 10,000,000 rows"
    timing.costs(work, "1,000,000 rows", *timing.in_turns(large, small, 1), 14)
    weighs(work, "1,000,000 rows", peak(large), peak(small), 11)

    ranked = timing.scores(100_000)
    auc = 9999 * ours(ranked, "roc_auc")
    theirs = 9999 * scipy_loop(ranked, sklearn.metrics.roc_auc_score)
    timing.faster("AUC, 100,000 rows", "SciPy over scikit-learn", auc, theirs, 200)
    times = 9999 * ours(ranked, "roc_auc", n_jobs=2), 9999 * rapid(ranked, "roc_auc", None)
    timing.faster("AUC, 100,000 rows, two jobs", "rapidstats on both cores", *times, 60)
    precision = 9999 * ours(ranked, "average_precision")
    timing.costs("Average precision, 100,000 rows", "our AUC", precision, auc, 2)


# Each of these is run in a new process, for this checkout and for the other.
AGAINST_RELEASE = {
    ("Paired RMSE, 1,000,000 rows", 50): """
        y, *errors = rng.normal(size=(3, 10**6))
        began = time.perf_counter()
        skeval.compare_predictions(y, *(y + errors), scoring="neg_root_mean_squared_error")
    """,
    ("A leaderboard of 200 models, 10,000 real-valued scores", 3): """
        scores = rng.normal(size=(200, 10_000)) + np.linspace(0, 0.3, 200)[:, None]
        began = time.perf_counter()
        skeval.leaderboard_predictions(None, list(scores))
    """,
}
PROGRAM = """
        import sys, time
        sys.path.insert(0, {folder!r})
        import numpy as np, skeval
        rng = np.random.default_rng(0){code}
        print(time.perf_counter() - began)
"""


def against_release(folder):
    for (work, target), code in AGAINST_RELEASE.items():
        new = timing.in_new_process(PROGRAM.format(folder=".", code=code), 3)
        old = timing.in_new_process(PROGRAM.format(folder=folder, code=code))
        timing.faster(work, "Version 0.2.0", new, old, target)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["agreement", "speed"])
    parser.add_argument("--seeds", type=int, default=300)
    parser.add_argument("--release", help="a checkout of version 0.2.0, to time as well")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.part == "agreement":
        agreement(options.seeds)
    else:
        speed()
        if options.release:
            against_release(options.release)
