"""A small, seeded version of the calibration study.

The ranges are wide, as there are few simulations. Where a wrong analysis exists, it runs on the
same test sets and must fall outside the range.
"""

from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from tests.simulations import populations, scenarios, trials
from tests.simulations.populations import Clusters, Population, Queries, Rows, Series
from tests.simulations.trials import COVERAGE, POWER, WRONG, Case

SKLEARN = {
    "accuracy": metrics.accuracy_score,
    "f1": metrics.f1_score,
    "f1_macro": lambda y, pred: metrics.f1_score(y, pred, average="macro"),
    "roc_auc": metrics.roc_auc_score,
    "average_precision": metrics.average_precision_score,
    "mean_ndcg@10": lambda y, score: metrics.ndcg_score(
        y.reshape(-1, 20), score.reshape(-1, 20), k=10, ignore_ties=True
    ),
}


def percents(case: Case, n_simulations: int) -> dict[str, float]:
    rates = trials.measure(case, n_simulations)
    return {name: rate.percent for name, rate in rates.items()}


def quick(case: Case, **options: int) -> Case:
    return case.using(n_resamples=199, **options)


@pytest.mark.parametrize(
    ("kind", "design", "metric"),
    [
        (populations.UNLIKE, Clusters(5000), "accuracy"),
        (populations.UNLIKE, Series(100_000), "accuracy"),
        (populations.RARE_POSITIVES, Rows(200_000), "f1"),
        (populations.ZIPF, Rows(50_000), "f1_macro"),
        (populations.CROSSING_AUC, Rows(100_000), "roc_auc"),
        (populations.CROSSING_AP, Rows(100_000), "average_precision"),
        (populations.RANKERS, Queries(4000, 20), "mean_ndcg@10"),
    ],
)
def test_true_scores_are_those_of_a_huge_sample(
    kind: populations.Models, design: populations.Design, metric: str
) -> None:
    population = Population(kind, design)
    sample = population.draw(np.random.default_rng(0))
    assert population.true_difference("equal", metric) == pytest.approx(0, abs=1e-12)
    for name, output in sample.outputs.items():
        score = SKLEARN[metric](sample.y, output)
        assert score == pytest.approx(kind.true_score(name, metric), abs=0.02)


@pytest.mark.parametrize("method", ["adjusted", "shift", "permutation", "mcnemar"])
def test_each_method_holds_its_level_and_finds_a_real_lead(method: str) -> None:
    found = percents(quick(scenarios.accuracy(1000).using(method=method)), 120)
    assert 0 < found[WRONG] <= 10
    assert found[POWER] >= 80
    if method in ("adjusted", "shift"):
        assert 90 <= found[COVERAGE] < 100


@pytest.mark.parametrize(
    "case",
    [scenarios.clustered(30), scenarios.CLUSTERED_AUC.using(method="delong")],
    ids=["bootstrap", "delong"],
)
def test_clusters_hold_the_level_where_rows_do_not(case: Case) -> None:
    grouped, ignored = (
        percents(quick(case), 150),
        percents(quick(case.as_rows(), block_length=1), 40),
    )
    assert 0 < grouped[WRONG] <= 10 < ignored[WRONG]
    assert ignored[COVERAGE] < 90 <= grouped[COVERAGE]


def test_blocks_hold_the_level_where_rows_do_not() -> None:
    mild = Population(populations.UNLIKE, Series(2000, autocorrelation=0.7))
    case = replace(scenarios.SERIES, population=mild)
    blocks, rows = percents(quick(case), 300), percents(quick(case, block_length=1), 100)
    # Three Monte Carlo standard errors either side of 5%.
    assert 1.2 <= blocks[WRONG] <= 8.8
    assert rows[WRONG] > 15


def test_holm_holds_the_family_wise_error_of_ten_models() -> None:
    found = percents(scenarios.FAMILY.using(method="mcnemar"), 50)
    assert found[WRONG] <= 12
    assert found["Without a correction"] >= 35


def test_intervals_of_one_model_cover_its_true_score() -> None:
    case = scenarios.one(scenarios.clustered(30))
    assert 0 < percents(case, 150)[WRONG] <= 10
