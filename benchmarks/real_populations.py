"""Misses, width and power on real data, beside SciPy's intervals.

The file holds an array for each population, under the key ``name:task``, where the task is binary,
multiclass or regression. Its rows are the truth and two models' outputs. Test sets are drawn from
it with replacement, so its own scores are the exact truth.
"""

import warnings
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats

from skeval import compare_predictions

N_RESAMPLES = 999
SIZES = (30, 100, 300, 1000)


# SciPy's side uses these definitions. Each takes a row of counts for each resample.
def mean(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return counts @ values / counts.sum(axis=1)


def f1(y: np.ndarray, labels: np.ndarray, counts: np.ndarray, of: object = 1) -> np.ndarray:
    hits = counts @ ((y == of) & (labels == of))
    return 2 * hits / (counts @ (y == of) + counts @ (labels == of))


def f1_macro(y: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.nanmean([f1(y, labels, counts, each) for each in np.union1d(y, labels)], axis=0)


def _by_score(y: np.ndarray, scores: np.ndarray, counts: np.ndarray) -> list[np.ndarray]:
    """Count the positives and the negatives at each distinct score, the highest first."""
    order = np.argsort(-scores)
    _, starts = np.unique(-scores[order], return_index=True)
    counts = counts[:, order]
    return [np.add.reduceat(counts * (y[order] == side), starts, axis=1) for side in (1, 0)]


def roc_auc(y: np.ndarray, scores: np.ndarray, counts: np.ndarray) -> np.ndarray:
    positives, negatives = _by_score(y, scores, counts)
    above = positives.cumsum(axis=1) - positives / 2
    return (above * negatives).sum(axis=1) / positives.sum(axis=1) / negatives.sum(axis=1)


def average_precision(y: np.ndarray, scores: np.ndarray, counts: np.ndarray) -> np.ndarray:
    positives, negatives = _by_score(y, scores, counts)
    precision = positives.cumsum(axis=1) / np.maximum((positives + negatives).cumsum(axis=1), 1)
    return (precision * positives).sum(axis=1) / positives.sum(axis=1)


def neg_log_loss(y: np.ndarray, chances: np.ndarray, counts: np.ndarray) -> np.ndarray:
    eps = np.finfo(chances.dtype).eps
    return mean(np.log(np.clip(np.where(y == 1, chances, 1 - chances), eps, 1 - eps)), counts)


METRICS: dict[str, dict[str, Callable]] = {
    "binary": {
        "accuracy": lambda y, chances, counts: mean(y == (chances >= 0.5), counts),
        "f1": lambda y, chances, counts: np.nan_to_num(f1(y, chances >= 0.5, counts)),
        "roc_auc": roc_auc,
        "average_precision": average_precision,
        "neg_brier_score": lambda y, chances, counts: -mean((y - chances) ** 2, counts),
        "neg_log_loss": neg_log_loss,
    },
    "multiclass": {
        "accuracy": lambda y, labels, counts: mean(y == labels, counts),
        "f1_macro": f1_macro,
    },
    "regression": {
        "neg_mean_absolute_error": lambda y, values, counts: -mean(abs(y - values), counts),
        "neg_root_mean_squared_error": lambda y, v, counts: -np.sqrt(mean((y - v) ** 2, counts)),
    },
}


def scores_of(task: str, sample: np.ndarray, rows: np.ndarray, axis: int = -1) -> np.ndarray:
    """Score some rows of a sample: for each metric, A, B and their difference."""
    y, a, b = sample
    table = np.atleast_2d(rows).astype(int)
    places = table + len(y) * np.arange(len(table))[:, None]
    counts = np.bincount(places.ravel(), minlength=len(table) * len(y)).reshape(-1, len(y)) * 1.0
    pairs = [(each(y, a, counts), each(y, b, counts)) for each in METRICS[task].values()]
    found = np.array([(of_a, of_b, of_a - of_b) for of_a, of_b in pairs])
    return found.reshape(-1, *rows.shape[:-1])


def by_scipy(task: str, sample: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    rows = (np.arange(sample.shape[1]),)
    run = partial(stats.bootstrap, rows, partial(scores_of, task, sample), vectorized=True)
    percentile = run(method="percentile", n_resamples=N_RESAMPLES, random_state=seed)
    bca = run(method="BCa", n_resamples=0, bootstrap_result=percentile)
    return {
        name: np.transpose(each.confidence_interval).reshape(-1, 3, 2)
        for name, each in (("percentile", percentile), ("BCa", bca))
    }


def by_skeval(task: str, sample: np.ndarray, seed: int) -> object:
    y, a, b = sample
    if task == "binary":
        a, b = ({"y_pred": each >= 0.5, "y_score": each} for each in (a, b))
        y = y == 1
    options = {"scoring": list(METRICS[task]), "n_resamples": N_RESAMPLES, "random_state": seed}
    return compare_predictions(y, a, b, **options)


def trials(key: str, population: np.ndarray, n_rows: int, seeds: range) -> list:
    """Return a record for each test set, metric, method and subject."""
    warnings.simplefilter("ignore")
    name, task = key.split(":")
    truths = scores_of(task, population, np.arange(population.shape[1])).reshape(-1, 3)
    records = []
    for seed in seeds:
        rng = np.random.default_rng([zlib.crc32(key.encode()), n_rows, seed])
        sample = population[:, rng.integers(population.shape[1], size=n_rows)]
        if not np.ptp(sample[0]):
            continue
        table = by_skeval(task, sample, seed)
        intervals = {"skeval": [(r.interval_a, r.interval_b, r.confidence_interval) for r in table]}
        intervals |= by_scipy(task, sample, seed)
        for place, result in enumerate(table):
            shared = {"population": name, "rows": n_rows, "metric": result.metric}
            for method, subject in product(intervals, range(3)):
                low, high = intervals[method][place][subject]
                own = {"method": method, "subject": "one model" if subject < 2 else "difference"}
                records.append(
                    shared | own | {"low": low, "high": high, "truth": truths[place, subject]}
                )
            worse_first = table.get(*("AB" if truths[place, 2] < 0 else "BA"), result.metric)
            (bound,) = worse_first.gate().to_pandas()["low"]
            of_gate = {
                "low": bound,
                "truth": -abs(truths[place, 2]),
                "lead": worse_first.difference,
            }
            records.append(shared | {"method": "skeval", "subject": "gate"} | of_gate)
    return records


def measure(file: str, n_sets: int, n_jobs: int) -> Iterator[dict]:
    """An interval that SciPy leaves undefined holds nothing, and so counts as a miss."""
    tasks = product(np.load(file).items(), SIZES)
    parts = Parallel(n_jobs)(delayed(trials)(*each, size, range(n_sets)) for each, size in tasks)
    records = pd.DataFrame([record for part in parts for record in part])
    yield from _gates(records[records.subject == "gate"].copy())
    table = records[records.subject != "gate"].copy()
    table["missed"] = 100 * ~table.truth.between(table.low - 1e-12, table.high + 1e-12)
    table["found"] = 100 * np.where(table.truth > 0, table.low > 0, table.high < 0)
    table["width"] = table.high - table.low
    # Widths are medians for each population, metric and size, relative to the percentile's.
    cases = ["population", "metric", "rows", "subject"]
    widths = table.groupby([*cases, "method"]).width.median().unstack()
    widths = widths.div(widths["percentile"], axis=0).replace([np.inf, 0], np.nan)
    for by in ("rows", "metric"):
        for (value, method), part in table.groupby([by, "method"], sort=False):
            difference = part[part.subject == "difference"]
            yield {
                "part": f"real, by {by}",
                "case": value,
                "method": method,
                "one model missed": part[part.subject == "one model"].missed.mean(),
                "difference missed": difference.missed.mean(),
                "power": difference.found.mean(),
                "width": widths.xs(value, level=by)[method].median(),
            }


def _gates(gates: pd.DataFrame) -> Iterator[dict]:
    """The margin is the true loss, and then that plus 2.5 standard errors of the difference."""
    error = gates.groupby(["population", "metric", "rows"]).lead.transform("std")
    gates["wrong"] = 100 * (gates.low > gates.truth)
    gates["power"] = 100 * (gates.low > gates.truth - 2.5 * error)
    for size, part in (*gates.groupby("rows"), ("all", gates)):
        yield {"part": "gate", "case": size, **part[["wrong", "power"]].mean()}
