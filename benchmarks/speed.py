"""Time whole default calls on one core, beside peers in the same run: python -m benchmarks.speed

A peer that would take minutes runs a few resamples, and its time is scaled up to 9,999.
"""

import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import sklearn.metrics
from scipy import stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from threadpoolctl import threadpool_limits

import skeval
from benchmarks.real_tables import as_numbers, load
from benchmarks.results import save

N_RESAMPLES, N_TIMED = 9999, 30
RNG = np.random.default_rng(0)
BY_SCIPY = "SciPy's bootstrap over scikit-learn"


def seconds(call: Callable) -> float:
    """Return the best of three runs, or of fewer if they are long."""
    times = []
    while len(times) < 3 and sum(times) < 5:
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return min(times)


def megabytes(call: Callable) -> float:
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def line(work: str, ours: float, against: str, theirs: float, unit: str = "s") -> dict:
    figures = {"skeval": ours, "other": theirs, "unit": unit, "ratio": theirs / ours}
    return {"work": work, "against": against, **figures}


def rankers(n_rows: int, n_models: int = 2) -> tuple:
    y = (RNG.random(n_rows) < 0.3).astype(int)
    return y, *(1.2 * y + 0.7 * RNG.normal(size=n_rows) + 0.7 * RNG.normal(size=(n_models, n_rows)))


def paired(scoring: object, *data: np.ndarray, **options: object) -> Callable:
    return partial(skeval.compare_predictions, *data, scoring=scoring, **options)


def by_scipy(metric: Callable, *data: np.ndarray) -> float:
    def difference(y, a, b):
        return metric(y, a) - metric(y, b)

    options = {"paired": True, "vectorized": False, "method": "percentile", "n_resamples": N_TIMED}
    return seconds(partial(stats.bootstrap, data, difference, **options)) * N_RESAMPLES / N_TIMED


def of_one_mean(n_rows: int) -> float:
    values = RNG.random(n_rows)
    return seconds(partial(stats.bootstrap, (values,), np.mean, method="percentile", batch=1000))


def bootstraps() -> Iterator[dict]:
    y, a, b = rankers(100_000)
    classes = RNG.integers(10, size=100_000)
    labels = np.where(RNG.random((2, 100_000)) < 0.8, classes, RNG.permutation(classes))
    macro_f1 = partial(sklearn.metrics.f1_score, average="macro")
    rmse = sklearn.metrics.root_mean_squared_error
    for title, scoring, metric, data in (
        ("AUC", "roc_auc", sklearn.metrics.roc_auc_score, (y, a, b)),
        (
            "average precision",
            "average_precision",
            sklearn.metrics.average_precision_score,
            (y, a, b),
        ),
        ("AUC of near copies", "roc_auc", sklearn.metrics.roc_auc_score, (y, a, a + b / 1000)),
        ("macro-F1", "f1_macro", macro_f1, (classes, *labels)),
        ("RMSE", "neg_root_mean_squared_error", rmse, (a + b, a, b)),
    ):
        ours = seconds(paired(scoring, *data))
        yield line(f"Paired {title}, 100,000 rows", ours, BY_SCIPY, by_scipy(metric, *data))


def a_million_rows() -> Iterator[dict]:
    y, a, b = rankers(1_000_000)
    work = "Paired AUC, a million rows"
    large, small = paired("roc_auc", y, a, b), paired("roc_auc", *rankers(100_000))
    ours = seconds(large)
    plain = seconds(lambda: [sklearn.metrics.roc_auc_score(y, each) for each in (a, b)])
    yield line(work, ours, "scikit-learn's two plain AUCs", plain)
    yield line(work, ours, '`method="delta"`', seconds(partial(large, method="delta")))
    yield line(work, ours, "a tenth of the rows", seconds(small))
    yield line(work, megabytes(large), "a tenth of the rows", megabytes(small), "MB")
    for name, output in (("f1_score", (a > 0.6).astype(int)), ("roc_auc_score", a)):
        ours, theirs = (
            seconds(partial(getattr(module, name), y, output))
            for module in (skeval.metrics, sklearn.metrics)
        )
        yield line(f"`{name}`, a million rows", ours, "scikit-learn's", theirs)


def slices() -> Iterator[dict]:
    against = "SciPy's bootstrap of one mean"
    y, a, b = rankers(2000)
    by = {column: RNG.integers(5, size=2000) for column in range(20)}
    ours = seconds(paired("accuracy", y, a > 0.6, b > 0.6, by=by))
    yield line("Accuracy on 100 slices of 2,000 rows", ours, against, of_one_mean(2000))
    X, y = (each[:20_000] for each in load("dramas"))
    by = skeval.make_slices(X)
    ours = seconds(paired("roc_auc", y, *(y + RNG.normal(size=(2, 20_000))), by=by))
    count = sum(len(set(labels)) for labels in by.values())
    yield line(f"AUC on {count} slices of 20,000 real rows", ours, against, of_one_mean(20_000))


def leaderboards() -> Iterator[dict]:
    def on_slices(n_rows: int) -> float:
        y, *scores = rankers(n_rows, 10)
        labels, by = [each > 0.6 for each in scores], RNG.integers(20, size=n_rows)
        return seconds(partial(skeval.leaderboard_predictions, y, labels, by=by))

    def cross_validated(n_models: int) -> float:
        y, *columns = rankers(500, 5)
        models = {str(i): GaussianNB(var_smoothing=0.9**i) for i in range(n_models)}
        X = np.column_stack(columns)
        return seconds(partial(skeval.leaderboard, models, X, y, cv=5, n_resamples=999))

    for n_rows in (511, 2047):
        work = f"10 models on 20 slices of {n_rows:,} rows"
        yield line(work, on_slices(n_rows), "one more row", on_slices(n_rows + 1))
    passed = list(RNG.random((50, 14_000)) < RNG.uniform(0.4, 0.8, (50, 1)))
    options = {"by": RNG.integers(57, size=14_000), "average": "slices"}
    ours = seconds(partial(skeval.leaderboard_predictions, None, passed, **options))
    yield line("50 models on 57 tasks", ours, "SciPy's bootstrap of one mean", of_one_mean(14_000))
    yield line("100 models with `cv=5`", cross_validated(100), "10 models", cross_validated(10))


def searches() -> Iterator[dict]:
    X, y = (each[:3000] for each in load("insurance"))
    forest = RandomForestClassifier(20, random_state=0)
    grid = {"min_samples_leaf": [1, 2, 4, 8, 16, 32, 64, 128], "max_features": [1, 2, 4, 8]}
    ours, theirs = (
        seconds(partial(search.fit, as_numbers(X), y))
        for search in (
            skeval.BootstrapSearchCV(forest, grid, race=True),
            GridSearchCV(forest, grid, scoring="roc_auc"),
        )
    )
    yield line("A race of 32 forests", ours, "`GridSearchCV`", theirs)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        parts = (bootstraps, a_million_rows, slices, leaderboards, searches)
        save("speed", [row for part in parts for row in part()])
