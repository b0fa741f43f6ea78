"""The permutation, McNemar and DeLong tests."""

import itertools
from itertools import product

import numpy as np
import pytest
import sklearn.metrics as sk
from scipy.stats import rankdata

from skeval import compare_predictions, get_scorer, metrics
from tests.comparison.test_bootstrap import disagreeing
from tests.helpers import close, small_samples, two_rankers

pytestmark = small_samples


def brute_force(metric, a, b, unit):
    def difference(swap):
        return metric(np.where(swap, b, a)) - metric(np.where(swap, a, b))

    patterns = product([False, True], repeat=unit.max() + 1)
    differences = np.array([difference(np.array(pattern)[unit]) for pattern in patterns])
    tails = (
        np.mean(differences >= differences[0] - 1e-12),
        np.mean(differences <= differences[0] + 1e-12),
    )
    return {"greater": tails[0], "less": tails[1], "two-sided": min(1, 2 * min(tails))}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("name", "rows_per_unit"),
    [("ndcg@4", 1), *itertools.product(["f1_macro", "roc_auc", "neg_mean_squared_error"], [1, 3])],
)
def test_exact_permutation_equals_brute_force(name, rows_per_unit, seed):
    rng = np.random.default_rng(seed)
    unit = np.repeat(np.arange(7), rows_per_unit)
    y = np.arange(len(unit)) % 2
    a, b = 100 * (y + rng.normal(size=len(y))), np.round(rng.normal(size=len(y)))
    if name == "f1_macro":
        a, b = (a > 50) * 1, (b > 0) * 1
    metric, swapped = {
        "f1_macro": (lambda out: metrics.f1_score(y, out, average="macro"), np.asarray),
        "roc_auc": (lambda out: metrics.roc_auc_score(y, out), rankdata),
        "ndcg@4": (lambda out: metrics.ndcg_at_k(y, out, k=4), rankdata),
        "neg_mean_squared_error": (lambda out: -np.mean((y - out) ** 2), np.asarray),
    }[name]
    shared = {"method": "permutation", "groups": unit if rows_per_unit > 1 else None}
    for side, expected in brute_force(metric, swapped(a), swapped(b), unit).items():
        result = compare_predictions(y, a, b, scoring=name, alternative=side, **shared)
        assert result.exact
        close(result.pvalue, expected)


def test_permutation_swaps_whole_queries():
    rng = np.random.default_rng(0)
    y, queries = rng.integers(3, size=40), np.arange(40) % 8
    scores = y + rng.normal(size=40), 100 * rng.normal(size=40)
    values = [metrics.ndcg_at_k(y, s, k=3, groups=queries, average=None) for s in scores]
    shared = {"groups": queries, "method": "permutation"}
    result = compare_predictions(y, *scores, scoring="mean_ndcg@3", **shared)
    close(result.pvalue, brute_force(np.mean, *values, np.arange(8))["two-sided"])


@pytest.mark.parametrize(
    ("name", "foreign"),
    [("roc_auc", sk.roc_auc_score), ("f1", sk.f1_score), ("f1", sk.get_scorer("f1"))],
)
def test_permutation_on_the_slow_path(name, foreign):
    y, a, b = two_rankers(40)
    a, b = (a, b * 50) if name == "roc_auc" else (a > 0.5, b > 0.5)
    scoring = [get_scorer(name), foreign]
    fast, slow = compare_predictions(y, a, b, scoring=scoring, method="permutation", n_resamples=20)
    close(fast.distribution, slow.distribution)


def test_random_permutation_of_accuracy_approaches_mcnemar():
    inputs, shared = disagreeing(500, 40, 25), {"scoring": "accuracy", "random_state": 0}
    exact = compare_predictions(*inputs, method="mcnemar", **shared).pvalue
    for weights in (None, np.ones(500)):
        result = compare_predictions(*inputs, method="permutation", sample_weight=weights, **shared)
        assert result.pvalue == pytest.approx(exact, abs=0.012)


@pytest.mark.parametrize("method", ["mcnemar", "permutation"])
def test_few_disagreements(method):
    inputs = disagreeing(100, 4, 0)
    for side, expected in {"two-sided": 0.125, "greater": 0.0625, "less": 1}.items():
        result = compare_predictions(*inputs, scoring="accuracy", method=method, alternative=side)
        close(result.pvalue, expected)


def test_mcnemar_on_published_tables(data):
    for expected in data("mcnemar_tables").expected("statsmodels").values():
        table = np.array(expected["table"])
        inputs = disagreeing(table.sum(), table[0, 1], table[1, 0])
        result = compare_predictions(*inputs, scoring="accuracy", method="mcnemar")
        assert result.pvalue == pytest.approx(expected["p_exact"], rel=1e-9)
    images = data("cifar10_predictions")
    rows = images.table("predictions.csv")
    for pair, expected in images.expected("mcnemar").items():
        a, b = (rows[name] for name in pair.split("_vs_"))
        result = compare_predictions(rows.label, a, b, scoring="accuracy", method="mcnemar")
        assert result.pvalue == pytest.approx(expected["p_exact"], rel=1e-9, abs=0)


@pytest.mark.parametrize(("a", "b"), [("wfns", "s100b"), ("wfns", "ndka"), ("ndka", "s100b")])
def test_delong_matches_proc(data, a, b):
    asah = data("asah")
    rows = asah.table("asah.csv")
    result = compare_predictions(rows.poor, rows[a], rows[b], scoring="roc_auc", method="delong")
    close(result.pvalue, asah.expected(f"delong_p_{a}_vs_{b}"))
    close(result.confidence_interval, asah.expected(f"delong_ci95_{a}_vs_{b}"))
    close(result.interval_a, asah.expected("auc_delong")[a]["ci95"])


@pytest.mark.parametrize("cluster", ["roi", "slide"])
def test_clustered_delong_matches_obuchowski(data, cluster):
    cells = data("mitotic_figures")
    rows = cells.table("mitotic.csv")
    inputs = rows.truth, rows.microscope_obs1, rows.scannerA_obs1
    result = compare_predictions(*inputs, scoring="roc_auc", method="delong", groups=rows[cluster])
    expected = cells.expected(f"microscope_obs1_vs_scannerA_obs1_clustered_by_{cluster}")
    close([result.standard_error, result.pvalue], [expected["auc.se.AminusB"], expected["p.value"]])


def test_delong_refuses_multiclass():
    y = np.arange(30) % 3
    with pytest.raises(ValueError, match="only for binary"):
        compare_predictions(y, np.eye(3)[y], np.eye(3)[y[::-1]], scoring="roc_auc", method="delong")
