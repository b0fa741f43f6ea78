"""Rotated resamples, and their sums by a Fourier transform."""

import joblib
import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

from skeval import compare_predictions, evaluate_predictions, leaderboard_predictions
from skeval._kernels import ranking, sums
from skeval._kernels.base import Units
from skeval._kernels.curves import Curve
from skeval._resampling import resamples
from skeval._resampling.draws import Rotated
from skeval.metrics._auc import auc, average_precision
from tests.helpers import close, small_samples

pytestmark = small_samples

N = 2500
QUICK = {"n_resamples": 999, "random_state": 0}
RNG = np.random.default_rng(0)
A, B = RNG.random((2, N))
Y = (RNG.random(N) < A).astype(int)


def every_count(draw):
    blocks = [draw(None, start, 64) for start in range(0, draw.n_resamples, 64)]
    return np.hstack(blocks)[:, : draw.n_resamples]


def test_each_shift_is_a_multinomial_draw_and_no_draw_has_too_many():
    counts = every_count(Rotated(2051, 999, seed=0))
    assert (counts.sum(axis=0) == 2051).all()
    # The shifts of one draw all have the same counts, in other places.
    _, n_shifts = np.unique(np.sort(counts, axis=0), axis=1, return_counts=True)
    assert n_shifts.max() <= 2051 / 8
    correlations = np.corrcoef(counts.T)[np.triu_indices(999, 1)]
    assert np.abs(correlations).max() < 6 / np.sqrt(2051)


@pytest.mark.parametrize(("n_units", "n_resamples"), [(2051, 999), (70_001, 70)])
@pytest.mark.parametrize("kind", ["real", "whole", "few", "outliers", "huge"])
def test_the_transform_gives_the_plain_sums(n_units, n_resamples, kind):
    rng = np.random.default_rng(0)
    draw = Rotated(n_units, n_resamples, seed=0)
    places = rng.integers(n_units, size=30 if kind == "few" else 2 * n_units)
    values = rng.random(len(places))
    if kind == "whole":
        values = np.floor(5 * values)
    if kind == "outliers":
        values[:2] = 1e12, 1e100
    if kind == "huge":
        values *= 1e302
    expected = np.bincount(places, values, n_units) @ every_count(draw)
    tolerance = 0 if kind == "whole" else 1e-13
    np.testing.assert_allclose(draw.totals(places, values), expected, rtol=tolerance)


@pytest.mark.parametrize(
    "rows",
    [
        {},
        {"sample_weight": RNG.random(N), "by": np.minimum(np.arange(N) // 3, 1)},
        {"groups": np.arange(N) % 2100, "by": np.arange(N) % 7},
    ],
)
def test_sums_by_transform_equal_sums_of_counts(rows, monkeypatch):
    scoring = ["r2", "neg_log_loss", "calibration_slope", "neg_calibration_error", "f1", "roc_auc"]
    monkeypatch.setattr(resamples, "N_CHECKED", 399)
    a, b = ({"y_pred": (each > 0.5) * 1, "y_score": each} for each in (A, B))

    def distributions():
        table = compare_predictions(
            Y, a, b, scoring=scoring, n_resamples=399, random_state=0, **rows
        )
        return [each.distribution for each in table if each.distribution is not None]

    with joblib.parallel_config("threading", n_jobs=2):
        at_once = distributions()
    np.testing.assert_array_equal(at_once, distributions())
    monkeypatch.setattr(sums, "_FEW_TOTALS", 0)
    np.testing.assert_allclose(at_once, distributions(), atol=1e-9)


@pytest.mark.parametrize("order", [np.sort, lambda values: np.tile(values[:10], N // 10)])
def test_the_order_of_the_rows_does_not_show_in_the_resamples(order):
    values = order(A)
    options = {"sample_weight": np.ones(N), "n_resamples": 255, "block_length": 1}
    results = [evaluate_predictions(None, values, random_state=s, **options) for s in range(30)]
    errors = np.array([each["mean"].standard_error for each in results]) / stats.sem(values)
    # The standard deviation of 255 independent resamples is off by 4.4%.
    assert errors.mean() == pytest.approx(1, abs=0.03) and errors.std() < 0.065


def test_one_huge_value_does_not_blur_the_resamples_that_lack_it():
    huge = np.append(1e12, A[1:])
    plain, with_huge = (compare_predictions(None, a, B, **QUICK).distribution for a in (A, huge))
    lacks_it = with_huge < 1
    assert lacks_it.mean() == pytest.approx(np.exp(-1), abs=0.05)
    close(with_huge[lacks_it], plain[lacks_it], 1e-14)


def test_identical_models_tie():
    result = compare_predictions(None, A, A.copy(), **QUICK)
    assert result.pvalue == 1 and not result.distribution.any()
    board = leaderboard_predictions(None, {"a": A, "copy": A.copy(), "low": B - 0.1}, **QUICK)
    assert board.tied_for_best == ("a", "copy")


@pytest.mark.parametrize("decimals", [4, 12])
@pytest.mark.parametrize("weight", [None, np.random.default_rng(1).random(20_000)])
def test_a_large_curve_in_lots_equals_scikit_learns(decimals, weight):
    rng = np.random.default_rng(0)
    y = rng.random(20_000) < 0.5
    scores = (y + 2 * rng.random(20_000)).round(decimals)
    counts = rng.poisson(1, size=(20_000, 32)).astype(np.int16)
    for rule, function in (auc, sk.roc_auc_score), (average_precision, sk.average_precision_score):
        kernel = Curve(20_000, weight, y, scores, rule, merge=rule is auc)
        weights = counts.T[:2] * (1 if weight is None else weight)
        expected = [function(y, scores, sample_weight=each) for each in weights]
        close(kernel.bind(Units(20_000))(counts)[:2], expected)


def test_one_long_list_in_parts_gives_the_same_resamples(monkeypatch):
    monkeypatch.setattr(ranking, "_VALUES_IN_A_PART", 1)
    options = {"scoring": "ndcg", "n_resamples": 21, "random_state": 0}
    in_parts = compare_predictions(Y, A, B, **options)
    monkeypatch.undo()
    close(in_parts.distribution, compare_predictions(Y, A, B, **options).distribution)
    close(in_parts.score_a, sk.ndcg_score([Y], [A]))
