"""Measure false positives, coverage and power on populations whose true scores are known.

Run ``python -m benchmarks.calibration``. The exit status is 1 if a bound is missed; the bounds
are meant for the default number of simulations.
"""

import argparse
import math
import sys
import warnings
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from joblib import Parallel, delayed

from benchmarks import populations as models
from benchmarks.populations import Clusters, Population, Queries, Rows, Sample, Series
from skeval import PairedBootstrapComparator, evaluate_predictions
from skeval.exceptions import SkevalWarning

N_RESAMPLES = 999
N_BOUNDED, N_OTHER = 4000, 1000
DEFAULT = "percentile"
FALSE_POSITIVES, COVERAGE, POWER, WARNED = "False positives", "Coverage", "Power", "Warned"
FAMILY_WISE = "Family-wise error"

# Whether each event happened on one test set, by metric and by the name of its rate.
Events: TypeAlias = dict[tuple[str, str], bool]
Row: TypeAlias = dict[str, str]


class Rate(NamedTuple):
    hits: int
    total: int

    @property
    def percent(self) -> float:
        return 100 * self.hits / self.total

    def __str__(self) -> str:
        error = math.sqrt(self.percent * (100 - self.percent) / self.total)
        return f"{self.percent:.1f} ± {error:.1f}"


def compare_pairs(case: "Case", sample: Sample, seed: int) -> Events:
    """Test the equal model and the better one against the reference, each on its own."""
    comparator = PairedBootstrapComparator(baseline="reference", correction=None)
    events = {}
    for result in _fit(comparator, case, sample, seed):
        metric = result.metric
        if result.name_a == "equal":
            events[metric, FALSE_POSITIVES] = result.significant
            events[metric, WARNED] = bool(result.warnings)
            continue
        events[metric, POWER] = result.significant and result.difference > 0
        if (bounds := result.confidence_interval) is not None:
            events[metric, COVERAGE] = bounds.low <= case.truth[metric, "better"] <= bounds.high
    return events


def compare_family(case: "Case", sample: Sample, seed: int) -> Events:
    results = _fit(PairedBootstrapComparator(), case, sample, seed)
    (metric,) = case.metrics
    return {
        (metric, FAMILY_WISE): any(each.significant for each in results),
        (metric, "Without a correction"): any(each.pvalue <= 0.05 for each in results),
    }


def evaluate_reference(case: "Case", sample: Sample, seed: int) -> Events:
    result = evaluate_predictions(
        sample.y,
        sample.outputs["reference"],
        scoring=list(case.metrics),
        groups=sample.groups,
        per_class=False,
        n_resamples=N_RESAMPLES,
        random_state=seed,
    )
    events = {}
    for metric in case.metrics:
        low, high = result[metric].confidence_interval
        events[metric, COVERAGE] = low <= case.truth[metric, "reference"] <= high
        events[metric, WARNED] = bool(result.warnings)
    return events


def _fit(comparator: PairedBootstrapComparator, case: "Case", sample: Sample, seed: int) -> Any:
    comparator.set_params(scoring=list(case.metrics), method=case.method, random_state=seed)
    comparator.set_params(**{"n_resamples": N_RESAMPLES, **case.options})
    groups = sample.groups if case.uses_groups else None
    return comparator.fit_predictions(sample.y, sample.outputs, groups=groups).results_


@dataclass(frozen=True)
class Case:
    """One way to analyse the test sets of one population."""

    title: str
    population: Population
    metrics: Sequence[str]
    method: str = DEFAULT
    options: Mapping[str, Any] = field(default_factory=dict)
    uses_groups: bool = True
    trial: Callable[["Case", Sample, int], Events] = compare_pairs
    # The least and the most that a rate may be, in percent.
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    n_simulations: int = N_OTHER
    # Filled in by measure: the reference's true score, and the better model's true lead.
    truth: Mapping[tuple[str, str], float] = field(default_factory=dict)

    def also(self, *methods: str) -> list["Case"]:
        plain = replace(self, bounds={}, n_simulations=N_OTHER)
        return [self, *(replace(plain, method=method) for method in methods)]

    def bounded(
        self, false_positives: tuple[float, float], coverage: tuple[float, float] | None = None
    ) -> "Case":
        bounds = {FALSE_POSITIVES: false_positives} | ({COVERAGE: coverage} if coverage else {})
        return replace(self, bounds=bounds, n_simulations=N_BOUNDED)

    def using(self, **options: Any) -> "Case":
        shown = ", ".join(f"`{name}={value!r}`" for name, value in options.items())
        return replace(self, title=f"{self.title}, {shown}", options=options)

    def as_rows(self) -> "Case":
        return replace(self, title=f"{self.title} taken as rows", uses_groups=False)


def _truth(case: Case) -> Iterator[tuple[tuple[str, str], float]]:
    kind = case.population.kind
    for metric in case.metrics:
        if "reference" in kind.models:
            yield (metric, "reference"), kind.true_score("reference", metric)
        if "better" in kind.models:
            yield (metric, "better"), case.population.true_difference("better", metric)


def _simulate(case: Case, seed: int, index: int) -> Events:
    """Analyse one test set. It depends on the design, so all methods meet the same ones."""
    rng = np.random.default_rng([seed, zlib.crc32(repr(case.population.design).encode()), index])
    sample = case.population.draw(rng)
    with warnings.catch_warnings(action="ignore", category=SkevalWarning):
        return case.trial(case, sample, int(rng.integers(2**32)))


def measure(
    case: Case, n_simulations: int | None = None, seed: int = 0, n_jobs: int = 1
) -> dict[str, dict[str, Rate]]:
    """Return the rates of each metric."""
    case, total = replace(case, truth=dict(_truth(case))), n_simulations or case.n_simulations
    trials = Parallel(n_jobs)(delayed(_simulate)(case, seed, index) for index in range(total))
    rates: dict[str, dict[str, Rate]] = defaultdict(dict)
    for metric, name in trials[0]:
        rates[metric][name] = Rate(sum(bool(each[metric, name]) for each in trials), total)
    return dict(rates)


def on_rows(title: str, kind: models.Models, n_rows: int, *metrics: str) -> Case:
    return Case(f"{title}, {n_rows:,} rows", Population(kind, Rows(n_rows)), metrics)


def accuracy(n_rows: int) -> Case:
    return on_rows("unlike", models.UNLIKE, n_rows, "accuracy")


def f1(n_rows: int) -> Case:
    return on_rows("5% positives", models.RARE_POSITIVES, n_rows, "f1")


def macro_f1(n_rows: int) -> Case:
    return on_rows("10 Zipf classes", models.ZIPF, n_rows, "f1_macro")


def same_shape(n_rows: int) -> Case:
    return on_rows("same shape", models.SAME_SHAPE, n_rows, "roc_auc", "average_precision")


def crossing_auc(n_rows: int) -> Case:
    return on_rows("crossing", models.CROSSING_AUC, n_rows, "roc_auc")


def crossing_ap(n_rows: int) -> Case:
    return on_rows("crossing", models.CROSSING_AP, n_rows, "average_precision")


def clustered(n_clusters: int, kind: models.Models = models.UNLIKE) -> Case:
    title = f"{'alike' if kind is models.ALIKE else 'unlike'}, {n_clusters} clusters"
    return Case(title, Population(kind, Clusters(n_clusters)), ["accuracy"])


CLUSTERED_AUC = Case("50 clusters", Population(models.SAME_SHAPE_COMMON, Clusters(50)), ["roc_auc"])
SERIES = Case("1,000 rows in time order", Population(models.UNLIKE, Series(1000)), ["accuracy"])
QUERIES = Case(
    "50 queries", Population(models.RANKERS, Queries(50, models.LIST_LENGTH)), ["mean_ndcg@10"]
)
# Holm multiplies the smallest p by 45. That of 999 resamples, 0.002, could then never reject.
FAMILY = replace(
    on_rows("ten equal models", models.TEN_EQUAL, 500, "accuracy").using(n_resamples=1999),
    trial=compare_family,
    bounds={FAMILY_WISE: (0, 6.5)},
)
_GENERAL = ("shift", "permutation")


def _labels() -> Iterator[Case]:
    for n_rows in (200, 1000):
        yield from accuracy(n_rows).bounded((2, 7), (93.5, 97.5)).also(*_GENERAL, "mcnemar")
    for n_rows in (200, 1000):
        yield from f1(n_rows).bounded((3.5, 8), (91.5, 96)).also(*_GENERAL)
    for n_rows in (200, 1000):
        yield from macro_f1(n_rows).bounded((2.5, 7), (92.5, 97)).also(*_GENERAL)


def _curves() -> Iterator[Case]:
    yield from same_shape(1000).bounded((3, 7.5), (92.5, 97)).also(*_GENERAL)
    yield replace(same_shape(1000), metrics=["roc_auc"], method="delong")
    yield from crossing_auc(1000).bounded((4, 9.5)).also(*_GENERAL, "delong")
    yield from crossing_ap(1000).bounded((4, 9.5)).also(*_GENERAL)


def _clusters() -> Iterator[Case]:
    yield from clustered(10, models.ALIKE).bounded((2, 6.5), (93, 97)).also(*_GENERAL)
    for n_clusters in (30, 100):
        yield from clustered(n_clusters).bounded((2.5, 8.5), (91.5, 97)).also(*_GENERAL)
    yield clustered(30).as_rows()
    yield from CLUSTERED_AUC.also(*_GENERAL, "delong")
    yield from CLUSTERED_AUC.as_rows().also("delong")
    yield from QUERIES.also(*_GENERAL)


def _blocks() -> Iterator[Case]:
    yield SERIES
    yield SERIES.using(block_length=10)
    yield from SERIES.using(block_length=30).also("shift")


def _evaluations() -> Iterator[Case]:
    cases = [make(n) for make in (accuracy, f1, macro_f1, same_shape) for n in (200, 1000)]
    for case in (*cases, clustered(10), clustered(30), CLUSTERED_AUC, QUERIES):
        yield replace(case, trial=evaluate_reference)


def _weak_spots() -> Iterator[Case]:
    yield from crossing_auc(200).also(*_GENERAL, "delong")
    yield from crossing_ap(200).also(*_GENERAL)
    for case in (crossing_auc(200), crossing_ap(200)):
        yield from (case.using(alternative=side) for side in ("greater", "less"))
    yield f1(1000).using(stratify=True)
    yield accuracy(1000).using(stratify=True)
    yield from accuracy(50).also(*_GENERAL, "mcnemar")
    yield from f1(50).also(*_GENERAL)
    yield from macro_f1(50).also(*_GENERAL)


SCENARIOS: dict[str, Callable[[], Iterator[Case]]] = {
    "labels": _labels,
    "curves": _curves,
    "clusters": _clusters,
    "blocks": _blocks,
    "family": lambda: iter([FAMILY]),
    "evaluate": _evaluations,
    "weak-spots": _weak_spots,
}


def rate_row(case: Case, metric: str, rates: Mapping[str, Rate]) -> Row:
    row = {"Scenario": f"`{metric}`, {case.title}", "Method": case.method}
    row["Test sets"] = f"{next(iter(rates.values())).total:,}"
    names = (FALSE_POSITIVES, COVERAGE, POWER) if case.trial is compare_pairs else rates
    row |= {name: str(rates.get(name, "")) for name in names}
    return row | ({WARNED: f"{rates[WARNED].percent:.0f}"} if WARNED in rates else {})


def bound_rows(case: Case, metric: str, rates: Mapping[str, Rate]) -> Iterator[Row]:
    for name, (least, most) in case.bounds.items():
        yield {
            "Scenario": f"`{metric}`, {case.title}",
            "Rate": name,
            "Measured": str(rates[name]),
            "Bound": f"{least:g} to {most:g}",
            "Met": "yes" if least <= rates[name].percent <= most else "NO",
        }


def print_table(title: str, rows: Sequence[Row]) -> None:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    print(f"## {title}\n", *(f"| {' | '.join(line)} |" for line in lines), "", sep="\n", flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenarios", nargs="+", choices=list(SCENARIOS), default=list(SCENARIOS))
    parser.add_argument("--simulations", type=int, help="test sets for every row of the tables")
    parser.add_argument("--unbounded", type=int, help="test sets for the rows without a bound")
    parser.add_argument("--jobs", type=int, default=1, help="processes; never changes the result")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if any(n is not None and n < 1 for n in (arguments.simulations, arguments.unbounded)):
        parser.error("--simulations and --unbounded must be at least 1")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    print("Rates are in percent, ± one Monte Carlo standard error, at the 5% level.\n")
    checks: list[Row] = []
    for name in arguments.scenarios:
        rows = []
        for case in SCENARIOS[name]():
            total = (None if case.bounds else arguments.unbounded) or arguments.simulations
            measured = measure(case, total, arguments.seed, arguments.jobs)
            for metric, rates in measured.items():
                rows.append(rate_row(case, metric, rates))
                checks += bound_rows(case, metric, rates)
        print_table(name, rows)
    if checks:
        print_table("bounds", checks)
    return int(any(row["Met"] != "yes" for row in checks))


if __name__ == "__main__":
    sys.exit(main())
