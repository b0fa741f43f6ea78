"""Resamples to first order, beside the same resamples in full."""

import joblib
import numpy as np
import pytest
from sklearn import metrics as sk

from skeval import compare_predictions, evaluate_predictions, leaderboard_predictions
from skeval._resampling import resamples
from tests.helpers import small_samples

pytestmark = small_samples
QUICK = {"n_resamples": 1999}


def rankers(n=6000, share=0.3, lead=1.2, own=0.7):
    rng = np.random.default_rng(0)
    y = (rng.random(n) < share).astype(int)
    a, b = lead * y + 0.7 * rng.normal(size=n) + own * rng.normal(size=(2, n))
    return y, a, b


def many_classes(n=8000):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=n)
    a, b = np.exp(np.eye(3)[y] + rng.normal(size=(2, n, 3)))
    return y, a / a.sum(axis=1, keepdims=True), b / b.sum(axis=1, keepdims=True)


Y, A, B = rankers()
CASES = {
    "plain": ((Y, A, B), {}),
    "rare positives": (rankers(share=0.02), {}),
    "heavy ties": ((Y, A.round(1), B.round(1)), {}),
    "near copies": (rankers(n=60_000, own=0.05), {}),
    "near 1": (rankers(n=20_000, lead=3.5), {}),
    "weights": ((Y, A, B), {"sample_weight": np.random.default_rng(1).uniform(0.5, 2, len(Y))}),
    "groups": ((Y, A, B), {"groups": np.random.default_rng(1).integers(1500, size=len(Y))}),
    "average precision": (rankers(n=15_000), {"scoring": "average_precision"}),
    "scikit-learn's scorer": ((Y, A, B), {"scoring": sk.get_scorer("roc_auc")}),
    "multiclass": (many_classes(), {}),
    "multilabel": ((np.eye(3, dtype=int)[many_classes()[0]], *many_classes()[1:]), {}),
}


def is_approximate(result):
    return "to first order" in result.methods_text()


@pytest.mark.parametrize("case", CASES)
def test_the_bounds_are_those_of_exact_resamples(case, monkeypatch):
    data, options = CASES[case]
    options = {"scoring": "roc_auc", **QUICK, **options}
    fast = compare_predictions(*data, **options)
    monkeypatch.setattr(resamples, "_LARGEST_REMAINDER", 0)
    exact = compare_predictions(*data, **options)
    assert is_approximate(fast) and not is_approximate(exact)
    for name in ("confidence_interval", "interval_a", "interval_b"):
        error = np.ptp(getattr(exact, name)) / 3.92
        assert getattr(fast, name) == pytest.approx(getattr(exact, name), abs=0.05 * error)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (rankers(n=20_000, share=0.005), {"scoring": "average_precision"}),
        (rankers(n=2000, own=0.002), {"scoring": "roc_auc"}),
        (rankers(n=1000, lead=5), {"scoring": "roc_auc"}),
        (rankers(n=1000, share=0.004), {"scoring": "roc_auc"}),
        ((Y, A, B), {"scoring": "ks"}),
        ((Y, A, B), {"scoring": "roc_auc", "method": "percentile"}),
    ],
)
def test_every_resample_is_in_full_where_the_first_order_would_not_do(data, options, monkeypatch):
    found = compare_predictions(*data, **options, **QUICK)
    monkeypatch.setattr(resamples, "N_CHECKED", 10_000)
    assert found == compare_predictions(*data, **options, **QUICK)


def test_each_slice_is_checked_by_itself(monkeypatch):
    options = {"scoring": "roc_auc", "by": np.arange(len(Y)) < 200, **QUICK}
    fast = compare_predictions(Y, A, B, **options)
    monkeypatch.setattr(resamples, "N_CHECKED", 10_000)
    exact = compare_predictions(Y, A, B, **options)
    is_same = [
        np.array_equal(a.distribution, b.distribution) for a, b in zip(fast, exact, strict=True)
    ]
    assert is_same == [False, False, True]


def test_evaluations_and_leaderboards_use_it_on_any_number_of_workers():
    def results():
        return (
            evaluate_predictions(Y, A, scoring="roc_auc", **QUICK),
            leaderboard_predictions(Y, [A, B, A + B], scoring="roc_auc", by=B > 0.3, **QUICK),
        )

    alone = results()
    with joblib.parallel_config("threading", n_jobs=2):
        assert results() == alone
    assert all(map(is_approximate, alone))
