"""Ask one question of many test sets through the public API, and count what happens."""

import math
import warnings
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import BaseEstimator, ClassifierMixin

from skeval import PairedBootstrapComparator, compare_cv, evaluate_predictions
from skeval.exceptions import SkevalWarning
from tests.simulations.hard_populations import Known
from tests.simulations.populations import Population, Sample

N_RESAMPLES = 999
WRONG, WARNED, SILENT = "Wrong", "Warned", "Wrong and silent"
COVERAGE, POWER = "Coverage of a lead", "Power"

# Whether each event happened on one test set.
Events: TypeAlias = dict[str, bool]


class Rate(NamedTuple):
    hits: int
    total: int

    @property
    def percent(self) -> float:
        return 100 * self.hits / self.total

    @property
    def error(self) -> float:
        return math.sqrt(self.percent * (100 - self.percent) / self.total)


def judged(is_wrong: bool, warned: Any) -> Events:
    return {WRONG: is_wrong, WARNED: bool(warned), SILENT: is_wrong and not warned}


def misses(interval: Any, truth: float) -> bool:
    return not interval[0] <= truth <= interval[1]


def paired(case: "Case", sample: Sample, seed: int) -> Events:
    """Wrong is a finding between equal models, or else an interval that misses the lead."""
    comparator = PairedBootstrapComparator(baseline="reference", correction=None)
    results = {each.name_a: each for each in _fit(comparator, case, sample, seed)}
    equal, better = results.get("equal"), results.get("better")
    if equal is None:
        return judged(misses(better.confidence_interval, case.lead), better.warnings)
    events = judged(equal.significant, equal.warnings)
    if better is not None:
        events[POWER] = better.significant and better.difference > 0
        if better.confidence_interval is not None:
            events[COVERAGE] = not misses(better.confidence_interval, case.lead)
    return events


def family(case: "Case", sample: Sample, seed: int) -> Events:
    """Wrong is any finding among equal models."""
    results = _fit(PairedBootstrapComparator(), case, sample, seed)
    events = judged(any(each.significant for each in results), results.warnings)
    return events | {"Without a correction": any(each.pvalue <= 0.05 for each in results)}


def _fit(comparator: PairedBootstrapComparator, case: "Case", sample: Sample, seed: int) -> Any:
    comparator.set_params(scoring=case.metric, random_state=seed, **case.settings)
    metadata = {"groups": sample.groups, "sample_weight": sample.weight}
    return comparator.fit_predictions(sample.y, sample.outputs, **metadata).results_


def _evaluate(case: "Case", sample: Sample, seed: int, **more: Any) -> Any:
    metadata = {"groups": sample.groups, "sample_weight": sample.weight, "random_state": seed}
    output = sample.outputs["reference"]
    return evaluate_predictions(sample.y, output, **metadata, **case.settings, **more)


def single(case: "Case", sample: Sample, seed: int) -> Events:
    """Wrong is an interval that misses the reference's true score."""
    result = _evaluate(case, sample, seed, scoring=case.metric, per_class=False)
    return judged(misses(result[case.metric].confidence_interval, case.score), result.warnings)


def per_class(case: "Case", sample: Sample, seed: int) -> Events:
    result = _evaluate(case, sample, seed, scoring="accuracy")
    estimate = result.per_class[1][case.metric]
    return judged(misses(estimate.confidence_interval, case.score), result.warnings)


def band(case: "Case", sample: Sample, seed: int) -> Events:
    """Wrong is a ROC band that misses the true curve at a false positive rate of 20%."""
    from matplotlib.figure import Figure
    from scipy.stats import norm

    from skeval.plot import RocDisplay

    with warnings.catch_warnings(record=True, action="always") as caught:
        output, ax = sample.outputs["reference"], Figure().subplots()
        display = RocDisplay.from_predictions(sample.y, output, random_state=seed, ax=ax)
    rate, *bounds = display.bands["model"][:, 40]
    truth = norm(*case.population.kind.models["reference"]).sf(norm.isf(rate))
    return judged(misses(bounds, truth), caught)


class Nearest(ClassifierMixin, BaseEstimator):
    """The nearest neighbour on one feature, without the overhead of scikit-learn's."""

    def __init__(self, column: int = 0) -> None:
        self.column = column

    def fit(self, X: np.ndarray, y: np.ndarray) -> "Nearest":
        self.values_, self.labels_, self.classes_ = X[:, self.column], y, np.array([0, 1])
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.labels_[np.abs(X[:, [self.column]] - self.values_).argmin(axis=1)]


def folds(case: "Case", sample: Sample, seed: int) -> Events:
    """Wrong is a finding between nearest neighbours on two equally good features."""
    X = np.column_stack([sample.outputs["reference"], sample.outputs["equal"]])
    result = compare_cv(Nearest(0), Nearest(1), X, sample.y, scoring=case.metric, random_state=seed)
    return judged(result.significant, result.warnings)


@dataclass(frozen=True)
class Case:
    """One question about the test sets of one population."""

    title: str
    population: Population | Known
    metric: str
    trial: Callable[["Case", Sample, int], Events] = paired
    options: Mapping[str, Any] = field(default_factory=dict)
    uses_groups: bool = True
    # The least and the most that a rate may be, in percent.
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    n_sets: int = 2000
    # Filled in by measure: the reference's true score, and the better model's true lead.
    score: float = math.nan
    lead: float = math.nan

    @property
    def settings(self) -> dict[str, Any]:
        return {"n_resamples": N_RESAMPLES, **self.options}

    def using(self, **options: Any) -> "Case":
        shown = ", ".join(f"`{name}={value!r}`" for name, value in options.items())
        return replace(self, title=f"{self.title}, {shown}", options={**self.options, **options})

    def within(self, rate: str, least: float, most: float) -> "Case":
        return replace(self, bounds={**self.bounds, rate: (least, most)})

    def as_rows(self) -> "Case":
        return replace(self, title=f"{self.title} taken as rows", uses_groups=False)


def _simulate(case: Case, seed: int, index: int) -> Events:
    """Analyse one test set. It depends on the design, so all methods meet the same ones."""
    rng = np.random.default_rng([seed, zlib.crc32(repr(case.population.design).encode()), index])
    sample = case.population.draw(rng)
    sample = sample if case.uses_groups else sample._replace(groups=None)
    with warnings.catch_warnings(action="ignore", category=SkevalWarning):
        try:
            return case.trial(case, sample, int(rng.integers(2**32)))
        except ValueError as error:
            # About one set of independent rows in a thousand looks ordered, and a method that has
            # no blocks refuses it.
            if "Neighbouring rows are alike" not in str(error):
                raise
            return {}


def measure(case: Case, n_sets: int | None = None, seed: int = 0, n_jobs: int = 1) -> dict:
    """Return the Rate of each event, among the test sets that were not refused."""
    known, total = case.population, n_sets or case.n_sets
    case = replace(case, score=known.true_score(case.metric), lead=known.true_lead(case.metric))
    trials = Parallel(n_jobs)(delayed(_simulate)(case, seed, index) for index in range(total))
    trials = [each for each in trials if each]
    return {name: Rate(sum(bool(each[name]) for each in trials), len(trials)) for name in trials[0]}
