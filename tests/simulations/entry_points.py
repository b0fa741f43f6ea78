"""Questions for the search, cross-validation, slices, runs and leaderboards on hard test sets.

The models that a search or ``compare_cv`` fits here only read a column of stored outputs, so their
true scores are those of the population.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.model_selection import RepeatedKFold, TimeSeriesSplit

from skeval import (
    BootstrapSearchCV,
    Runs,
    compare_cv,
    compare_predictions,
    evaluate_predictions,
    leaderboard_predictions,
)
from tests.simulations import hard_populations as hard
from tests.simulations import populations as models
from tests.simulations import trials
from tests.simulations.populations import Clusters, Population, Rows, Sample, Series
from tests.simulations.trials import WRONG, Case, Events, judged, misses


class _Reader(BaseEstimator):
    def __init__(self, column: int = 0) -> None:
        self.column = column

    def fit(self, X: np.ndarray, y: np.ndarray) -> "_Reader":
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X[:, self.column]


class ValueReader(RegressorMixin, _Reader):
    pass


class ClassReader(ClassifierMixin, _Reader):
    def fit(self, X: np.ndarray, y: np.ndarray) -> "ClassReader":
        self.classes_ = np.unique(y)
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return X[:, self.column]


def _columns(case: Case, sample: Sample) -> tuple[type, np.ndarray]:
    reader = ValueReader if case.metric.endswith("error") else ClassReader
    return reader, np.column_stack([sample.outputs["reference"], sample.outputs["equal"]])


def _search(case: Case, sample: Sample, seed: int, cv: object) -> BootstrapSearchCV:
    reader, X = _columns(case, sample)
    options = {"scoring": case.metric, "cv": cv, "refit": False, "random_state": seed}
    return BootstrapSearchCV(reader(), {"column": [0, 1]}, **options).fit(X, sample.y)


def search(case: Case, sample: Sample, seed: int, cv: object = 5) -> Events:
    """Wrong is a corrected interval that misses the true score of two equal candidates."""
    found = _search(case, sample, seed, cv)
    return judged(misses(found.corrected_interval_, case.score), found.warnings_)


def candidate(case: Case, sample: Sample, seed: int) -> Events:
    """Wrong is an interval in ``cv_results_`` that misses its candidate's true score."""
    found = _search(case, sample, seed, cv=5)
    interval = [found.cv_results_[f"{end}_test_score"][0] for end in ("low", "high")]
    return judged(misses(interval, case.score), found.warnings_)


def shuffled_folds(case: Case, sample: Sample, seed: int) -> Events:
    """Wrong is a finding between equal models."""
    reader, X = _columns(case, sample)
    cv = RepeatedKFold(n_splits=5, n_repeats=2, random_state=seed)
    result = compare_cv(reader(0), reader(1), X, sample.y, scoring=case.metric, cv=cv)
    return judged(result.significant, result.warnings)


def gap(case: Case, sample: Sample, seed: int) -> Events:
    """Wrong is a gap between the first 50 rows and the others, which are drawn alike."""
    by = np.arange(len(sample.y)) < 50
    options = {"scoring": case.metric, "per_class": False, "random_state": seed, **case.settings}
    (result,) = evaluate_predictions(sample.y, sample.outputs["reference"], by=by, **options).gaps
    return judged(result.significant, result.warnings)


def repeated(case: Case, sample: Sample, seed: int, as_runs: bool) -> Events:
    """Wrong is a pass at the margin, when each model gives its answers five times over."""
    a, b = ([sample.outputs[name]] * 5 for name in ("equal", "reference"))
    wrap = Runs if as_runs else np.column_stack
    result = compare_predictions(None, wrap(a), wrap(b), random_state=seed, **case.settings)
    return judged(result.significant, result.warnings)


def tied_set(case: Case, sample: Sample, seed: int, named: str = "equal") -> Events:
    """Wrong is that one of some equal models, named beforehand, is ruled out."""
    metadata = {"groups": sample.groups, "sample_weight": sample.weight, "random_state": seed}
    outputs = {name: output for name, output in sample.outputs.items() if name != "better"}
    board = leaderboard_predictions(
        sample.y, outputs, scoring=case.metric, **metadata, **case.settings
    )
    return judged(named not in board.tied_for_best, board.warnings)


def cases() -> Iterator[Case]:
    series = Population(models.UNLIKE, Series(1000))
    forecasts = hard.forecasts(1000)
    in_order = partial(search, cv=TimeSeriesSplit())
    for title, population, metric in (
        ("1,000 rows in time order", series, "accuracy"),
        ("1,000 overlapping forecasts", forecasts, "neg_mean_squared_error"),
    ):
        yield _bounded(f"a search, {title}", population, metric, in_order).within(WRONG, 0, 9)
        yield _bounded(f"`compare_cv`, shuffled folds, {title}", population, metric, shuffled_folds)

    classes = hard.many_classes(20, 50, fixed=False)
    yield _bounded("a search, 20 classes of 50 rows", classes, "f1_macro", search)
    classes = hard.many_classes(50, 20, fixed=False)
    yield _bounded("one candidate, 50 classes of 20 rows", classes, "f1_macro", candidate)
    rare = Population(models.SAME_SHAPE, Rows(200))
    yield _bounded("a search, 10% positives, 200 rows", rare, "roc_auc", search)

    few_groups = hard.missed_groups(10, 0.85)
    yield _bounded("per-class table, 0.85, 10 clusters", few_groups, "recall", trials.per_class)
    yield _bounded("one model, 0.85, 10 clusters", few_groups, "recall", trials.single)

    high = hard.many_classes(2, 525, 0.97, fixed=False)
    gaps = _bounded("a gap, 0.97, slices of 50 and 1,000 rows", high, "accuracy", gap)
    yield from (gaps, gaps.using(method="delta"))

    margin = {"alternative": "greater", "null_difference": -0.02}
    for title, as_runs in (("5 runs", True), ("5 samples of each", False)):
        trial = partial(repeated, as_runs=as_runs)
        title = f"not worse by 0.02, 100 items, {title}"
        case = _bounded(title, hard.at_the_margin(100, 0.02), "mean", trial)
        yield replace(case, options=margin)

    for n_groups in (5, 10, 20):
        ten = Population(models.TEN_EQUAL, Clusters(n_groups))
        trial = partial(tied_set, named="model 0")
        yield _bounded(f"tied set of ten, {n_groups} clusters", ten, "accuracy", trial)


def _bounded(title: str, population: object, metric: str, trial: object) -> Case:
    return Case(title, population, metric, trial, n_sets=1000).within(WRONG, 0, 7)
