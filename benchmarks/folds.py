"""Metrics of order under ``cv=``: the intervals' level, and the gap to ``cross_val_score``.

The truth is the score, on many fresh rows, of the model that is fitted to all the given ones.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import sklearn.metrics
from joblib import Parallel, delayed
from numpy.random import Generator
from scipy import signal, special, stats
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from sklearn.datasets import make_multilabel_classification as make_multilabel
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    RepeatedStratifiedKFold,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from benchmarks.real_warnings import CLASSIFICATIONS, read
from skeval import compare, evaluate, get_scorer

N_FRESH = 40_000
METRICS = ["roc_auc", "average_precision"]


class Sample(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None = None


class Linear(ClassifierMixin, BaseEstimator):
    """Least squares on the first few features, without the overhead of scikit-learn's."""

    def __init__(self, n_features: int = 6) -> None:
        self.n_features = n_features

    def fit(self, X: np.ndarray, y: np.ndarray) -> "Linear":
        X = X[:, : self.n_features]
        self.classes_ = np.array([0, 1])
        self.coef_ = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean(), rcond=None)[0]
        self.intercept_ = y.mean() - X.mean(axis=0) @ self.coef_ - 0.5
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return X[:, : self.n_features] @ self.coef_ + self.intercept_

    def predict(self, X: np.ndarray) -> np.ndarray:
        return (self.decision_function(X) > 0).astype(int)


def _outcomes(rng: Generator, X: np.ndarray, shift: Any) -> np.ndarray:
    log_odds = 1.2 * X[:, 0] + 0.8 * X[:, 1] + 0.5 * X[:, 2] + shift
    return (rng.random(len(X)) < special.expit(log_odds)).astype(int)


def independent(rng: Generator, n_rows: int, shift: float) -> Sample:
    X = rng.normal(size=(n_rows, 6))
    return Sample(X, _outcomes(rng, X, shift))


def sites(rng: Generator, n_rows: int, size: int, spread: float) -> Sample:
    """Each site has its own event rate, whose log odds have this standard deviation."""
    groups = np.arange(n_rows) // size
    X = rng.normal(size=(n_rows, 6))
    shifts = rng.normal(-1, spread, groups[-1] + 1)
    return Sample(X, _outcomes(rng, X, shifts[groups]), groups)


def patients(rng: Generator, n_rows: int) -> Sample:
    """A patient has one outcome, and four noisy measurements."""
    X, y, _ = independent(rng, n_rows // 4, shift=-0.5)
    groups = np.arange(n_rows) // 4
    return Sample(X[groups] + 0.5 * rng.normal(size=(n_rows, 6)), y[groups], groups)


def series(rng: Generator, n_rows: int, memory: float) -> Sample:
    """The features and the event rate wander, with this autocorrelation."""
    shocks = rng.normal(size=(n_rows, 7))
    columns = signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks, axis=0)
    return Sample(columns[:, :6], _outcomes(rng, columns, columns[:, 6] - 1.5))


@cache
def _table(item: str) -> tuple[np.ndarray, np.ndarray]:
    X, y, _ = read(next(each for each in CLASSIFICATIONS if each.item == item))
    return stats.zscore(X.to_numpy(float)), y.to_numpy()


def table(rng: Generator, n_rows: int, item: str) -> Sample:
    """The whole table is the population."""
    X, y = _table(item)
    rows = rng.integers(len(y), size=n_rows)
    return Sample(X[rows], y[rows])


class Study(NamedTuple):
    title: str
    draw: Callable[[Generator, int], Sample]
    n_rows: int
    cv: Any = 5
    b: Any = Linear(1)

    @property
    def folds(self) -> str:
        return str(self.cv) if isinstance(self.cv, int) else type(self.cv).__name__


rare = partial(independent, shift=-2.35)
tree = DecisionTreeClassifier(min_samples_leaf=10, random_state=0)
STUDIES = [
    Study("15% positives", rare, 300),
    Study("15% positives, against a tree", rare, 300, b=tree),
    Study("15% positives", rare, 300, 10),
    Study("15% positives", rare, 100),
    Study("15% positives", rare, 1000),
    Study("50% positives", partial(independent, shift=0), 100),
    Study("health insurance", partial(table, item="HealthInsurance"), 300, b=tree),
    Study("patients with one outcome", patients, 240),
    Study("60 sites of unlike rates", partial(sites, size=10, spread=1), 600),
    Study("20 sites of unlike rates", partial(sites, size=50, spread=1), 1000),
    Study("20 sites of unlike rates", partial(sites, size=100, spread=1), 2000, LeaveOneGroupOut()),
    Study("8 sites of unlike rates", partial(sites, size=200, spread=1), 1600, LeaveOneGroupOut()),
    Study("time order", partial(series, memory=0.7), 1000, TimeSeriesSplit()),
    Study("time order, slow drift", partial(series, memory=0.95), 2000, TimeSeriesSplit()),
]


def _true_scores(study: Study, models: list, rng: Generator, metrics: list[str]) -> np.ndarray:
    """When each site is a fold, the truth is the mean over new sites, each of many rows."""
    if isinstance(study.cv, LeaveOneGroupOut):
        tests = [study.draw(rng, 2000, size=2000) for _ in range(100)]
    else:
        tests = [study.draw(rng, N_FRESH)]
    scorers = list(map(get_scorer, metrics))
    scores = [[[scorer(m, X, y) for m in models] for scorer in scorers] for X, y, _ in tests]
    return np.nanmean(scores, axis=0)


def trial(study: Study, seed: int, metrics: list[str]) -> list[list[float]]:
    """For each metric: whether the three intervals miss, a width, and whether A is found better."""
    rng = np.random.default_rng(seed)
    X, y, groups = study.draw(rng, study.n_rows)
    models = [Linear(), clone(study.b)]
    options = {"scoring": metrics, "cv": study.cv, "n_resamples": 499, "random_state": seed}
    with warnings.catch_warnings(action="ignore"):
        results = compare(*models, X, y, groups=groups, **options)
        truths = _true_scores(study, [each.fit(X, y) for each in models], rng, metrics)
    rows = []
    for result, (a, b) in zip(results, truths, strict=True):
        intervals = result.interval_a, result.interval_b, result.confidence_interval
        pairs = zip(intervals, (a, b, a - b), strict=True)
        misses = [100 * (not low <= true <= high) for (low, high), true in pairs]
        is_found = result.significant and result.difference > 0
        rows.append([*misses, 100 * is_found, np.ptp(result.confidence_interval)])
    return rows


def level(n_sets: int, n_jobs: int) -> Iterator[dict]:
    for study in STUDIES:
        trials = Parallel(n_jobs)(delayed(trial)(study, seed, METRICS) for seed in range(n_sets))
        widths = np.median(trials, axis=0)[:, -1]
        rates = np.mean(trials, axis=0)
        for metric, (a, b, difference, power, _), width in zip(METRICS, rates, widths, strict=True):
            yield {
                "part": "folds",
                "case": f"{study.title}, {study.n_rows:,} rows, cv={study.folds}",
                "metric": metric,
                "sets": n_sets,
                "one model missed": (a + b) / 2,
                "difference missed": difference,
                "power": power,
                "width": width,
            }


def _spearman(y_true: np.ndarray, y_pred: np.ndarray) -> float:
    return stats.spearmanr(y_true, y_pred).statistic


def _settings() -> Any:
    rng = np.random.default_rng(0)
    binary = {
        "breast cancer": Sample(*load_breast_cancer(return_X_y=True)),
        "health insurance": table(rng, 2000, "HealthInsurance"),
        "wells": table(rng, 2000, "Wells"),
        "sites of unlike rates": sites(rng, 4000, size=400, spread=1),
        "time order": series(rng, 3000, memory=0.95),
    }
    repeated = RepeatedStratifiedKFold(n_repeats=2, random_state=0)
    ours = list(map(get_scorer, ["lift@10%", "ks", "sensitivity@specificity=90%"]))
    for (title, sample), model in product(binary.items(), (GaussianNB(), tree)):
        splitters = [repeated, KFold(5), TimeSeriesSplit(4)]
        if sample.groups is not None:
            splitters = [LeaveOneGroupOut(), GroupKFold(3)]
        for cv, scoring in product(splitters, [*METRICS, *ours]):
            yield title, model, sample, cv, scoring
    X, y = load_digits(return_X_y=True)
    for scoring in ("roc_auc_ovr", "roc_auc_ovo", "roc_auc_ovr_weighted"):
        yield "digits", LogisticRegression(), Sample(X / 16, y), KFold(5), scoring
    forest = RandomForestClassifier(10, random_state=0)
    for scoring in METRICS:
        yield (
            "five labels",
            forest,
            Sample(*make_multilabel(600, random_state=0)),
            KFold(5),
            scoring,
        )
    rho = sklearn.metrics.make_scorer(_spearman)
    yield "diabetes", Ridge(), Sample(*load_diabetes(return_X_y=True)), KFold(5), rho


def agreement() -> Iterator[dict]:
    gaps = []
    for title, model, (X, y, groups), cv, scoring in _settings():
        options = {"groups": groups, "cv": cv, "scoring": scoring}
        with warnings.catch_warnings(action="ignore"):
            (estimate,) = evaluate(model, X, y, n_resamples=9, per_class=False, **options).values()
            mean = cross_val_score(model, X, y, error_score="raise", **options).mean()
        gaps.append((abs(estimate.score - mean), f"{title}, {model}, {cv}, {scoring}"))
    gap, setting = max(gaps, key=lambda each: np.nan_to_num(each[0], nan=np.inf))
    yield {"part": "agreement", "case": setting, "sets": len(gaps), "largest gap": gap}
