"""Rows in time order: declared, measured, and not declared."""

import numpy as np
import pytest
from scipy import signal, stats
from sklearn.metrics import median_absolute_error

from skeval import compare_predictions, evaluate_predictions
from skeval._inference.time_order import optimal_block_length, serial_dependence
from skeval.exceptions import SkevalWarning, SmallSampleWarning
from tests.helpers import few_rows, two_classifiers, two_rankers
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
    assert serial_dependence(values, classes) == pytest.approx(expected)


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


def test_blocks_that_are_too_short_warn():
    with pytest.warns(SmallSampleWarning, match="blocks of 5 .* block_length='auto'"):
        lead_of(autoregression(5000, 0.8), block_length=5, n_resamples=99)
    with pytest.warns(SmallSampleWarning, match="blocks of 50 .* longer series"):
        lead_of(autoregression(400, 0.97), block_length="auto", n_resamples=999)


@few_rows
@pytest.mark.parametrize("n", [1000, 50_000])
@pytest.mark.parametrize("scoring", [MAE["scoring"], median_absolute_error])
def test_an_order_that_was_not_declared_warns(scoring, n):
    with pytest.warns(SkevalWarning, match="block_length='auto'"):
        lead_of(autoregression(n, 0.7), scoring=scoring, n_resamples=1)


def test_labels_in_time_order_warn_among_cells():
    y = np.random.default_rng(1).integers(2, size=30_000)
    with pytest.warns(SkevalWarning, match="Neighbouring rows"):
        evaluate_predictions(y, np.where(autoregression(30_000, 0.8) < 1, y, 1 - y))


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
