"""Rows in time order: declared, measured, and not declared."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import signal, stats
from sklearn.metrics import median_absolute_error

from skeval import compare_predictions, evaluate_predictions, leaderboard_predictions
from skeval._evidence.time_order import optimal_block_length, serial_dependence
from skeval.exceptions import SmallSampleWarning
from skeval.plot import CalibrationDisplay
from tests.helpers import few_rows, quiet, two_classifiers, two_rankers
from tests.statistics.test_wiring import MAE, bell, lead_of


def autoregression(n, rho, seed=0):
    return signal.lfilter([1], [1, -rho], np.random.default_rng(seed).normal(size=n))


@pytest.mark.parametrize("rho", [0.3, 0.8])
def test_the_block_length_is_the_optimum_of_an_autoregression(rho):
    expected = (1.5 * 50_000 * (2 * rho / (1 - rho**2)) ** 2) ** (1 / 3)
    found = [optimal_block_length(autoregression(50_000, rho, seed)) for seed in range(9)]
    assert np.median(found) == pytest.approx(expected, rel=0.08)


def test_serial_dependence_equals_a_plain_loop():
    values, classes = autoregression(200, 0.5), np.arange(200) % 3
    u = values - np.array([values[classes == each].mean() for each in classes])
    products = np.array(
        [sum((1 - k / 7) * u[t] * u[t - k] for k in range(1, 7) if k <= t) for t in range(200)]
    )
    expected = products.sum() / np.linalg.norm(products), 1 + 2 * products.mean() / values.var()
    assert serial_dependence(values, classes, None) == pytest.approx(expected)


@few_rows
def test_automatic_blocks_give_the_long_run_standard_error():
    result = lead_of(autoregression(20_000, 0.8), block_length="auto", n_resamples=999)
    assert result.standard_error == pytest.approx(1 / (1 - 0.8) / np.sqrt(20_000), rel=0.12)
    assert f"in blocks of {result.settings.block_length}" in repr(result)


@few_rows
def test_blocks_are_widened_as_groups_are():
    result = lead_of(bell(400), block_length=50)
    half = stats.t.ppf(0.975, 7) * np.sqrt(8 / 7) * result.standard_error
    assert result.confidence_interval == pytest.approx((-half, half), rel=0.1)


def test_short_blocks_are_lengthened_as_far_as_the_series_allows():
    assert lead_of(autoregression(5000, 0.8), block_length=5).settings.block_length > 50
    with pytest.warns(SmallSampleWarning, match="Blocks of 50 .* longer series"):
        lead_of(autoregression(400, 0.97), block_length="auto", n_resamples=999)


@few_rows
@pytest.mark.parametrize("n", [1000, 50_000])
@pytest.mark.parametrize("scoring", [MAE["scoring"], median_absolute_error])
def test_an_order_that_was_not_declared_is_allowed_for(scoring, n):
    result = lead_of(autoregression(n, 0.7), scoring=scoring, n_resamples=1)
    assert result.settings.block_length > 10
    assert f"Blocks of {result.settings.block_length} rows" in repr(result)


@pytest.mark.parametrize("option", [{"method": "delta"}, {"method": "permutation"}])
def test_a_method_that_cannot_use_blocks_refuses_an_order(option):
    with pytest.raises(ValueError, match=r"Neighbouring rows .* block_length=1"):
        lead_of(autoregression(1000, 0.7), **option)
    assert lead_of(autoregression(1000, 0.7), block_length=1, **option).settings.unit == "rows"


@few_rows
def test_an_order_beside_groups_is_allowed_for_everywhere():
    rng = np.random.default_rng(0)
    gains = autoregression(60_000, 0.8)
    gains += 1.2 * gains.std() / np.sqrt(60_000) * 3 - gains.mean()
    options = {"groups": rng.integers(20_000, size=60_000), "n_resamples": 999}
    result = compare_predictions(None, gains, 0 * gains, **options)
    # The variance of the mean of this series is (1 + 0.8) / (1 - 0.8) times that of its rows.
    assert result.standard_error == pytest.approx(3 * gains.std() / np.sqrt(60_000), rel=0.15)
    assert "different groups are alike" in repr(result)
    assert (
        len(
            leaderboard_predictions(
                None, [gains, 0 * gains, 0 * gains - 9], **options
            ).tied_for_best
        )
        == 2
    )
    assert compare_predictions(None, gains, 0 * gains, block_length=1, **options).significant


@few_rows
def test_repeated_visits_add_nothing_to_calibration():
    rng = np.random.default_rng(0)
    risk = rng.beta(1, 9, 300)
    y = rng.random(300) < risk
    found = []
    for visits in (1, 10):
        rows = np.arange(300).repeat(visits)
        data = {"y_true": y[rows], "groups": rows}
        (error,) = evaluate_predictions(
            pred=risk[rows] / 3, scoring="neg_calibration_error", **data
        ).values()
        band = CalibrationDisplay.from_predictions(
            y_score=risk[rows], ax=Figure().subplots(), **data
        ).bands["model"]
        found.append([error.score, band[2, 0]])
    assert found[1] == pytest.approx(found[0], rel=0.05)


@pytest.mark.parametrize("size", [2, 3, 6])
def test_a_mean_over_tiny_slices_has_their_sample_variance(size):
    values = np.random.default_rng(0).normal(size=(200, size))
    with quiet():
        result = evaluate_predictions(
            None, values.ravel(), by=np.arange(200).repeat(size), average="slices", n_resamples=999
        )
    expected = np.sqrt(values.var(axis=1, ddof=1).mean() / values.size)
    assert result["mean"].standard_error == pytest.approx(expected, rel=0.06)


def test_an_order_is_found_among_cells():
    y = np.random.default_rng(1).integers(2, size=30_000)
    predicted = np.where(autoregression(30_000, 0.8) < 1, y, 1 - y)
    assert evaluate_predictions(y, predicted, n_resamples=99).settings.unit == "blocks"


def test_rows_that_were_sorted_afterwards_do_not_warn():
    values = np.random.default_rng(0).normal(size=(3, 3000))
    for scoring, data in {
        "accuracy": two_classifiers(3000, 3),
        "roc_auc": two_rankers(3000),
        "r2": (values[0], *(values[0] / 2 + values[1:])),
    }.items():
        for keys in (data[:1], data[1:2], data[::-1]):
            rows = (each[np.lexsort(keys)] for each in data)
            assert not compare_predictions(*rows, scoring=scoring, n_resamples=99).warnings
