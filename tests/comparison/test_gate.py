import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.dummy import DummyRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge

from skeval import Gate, compare_cv, compare_predictions
from tests.helpers import small_samples
from tests.statistics.test_warnings import gains_of
from tests.statistics.test_wiring import bell

pytestmark = small_samples
QUICK = {"n_resamples": 999, "random_state": 0}


def gate_of(gains, *margin, by=None, **options):
    return compare_predictions(None, gains, 0 * gains, by=by, **QUICK).gate(*margin, **options)


def test_a_small_sample_must_clear_the_margin_twice_over():
    assert gate_of(gains_of(6))
    close_call = gate_of(gains_of(3))
    assert close_call.outcome == "inconclusive"
    assert "an approximate bound" in str(close_call)
    assert "twice its distance" in close_call.to_markdown()
    assert "twice its distance" not in str(gate_of(bell(400, 0)))
    assert gate_of(gains_of(3), allow_warnings=True)
    assert gate_of(bell(400, 3))


def test_a_slice_that_does_not_veto_is_not_said_to_pass():
    gate = gate_of(bell(400, 0), by=np.arange(400) % 2, slices="veto")
    assert gate.outcome == "inconclusive"
    assert "Not listed: 2 of 3, which did not fail." in str(gate)


def test_models_that_seldom_differ_pass_only_on_enough_rows():
    scores = np.random.default_rng(0).random(2000)
    assert compare_predictions(None, scores, scores, **QUICK).gate(0.02)
    assert not compare_predictions(None, scores[:50], scores[:50], **QUICK).gate(0.02)


def test_shuffled_rows_block_the_gate():
    new = pd.Series(bell(400, 20))
    old = pd.Series(bell(400, 0)).sample(frac=1, random_state=0)
    gate = compare_predictions(None, new, old, **QUICK).gate()
    assert gate.outcome == "inconclusive"
    assert "different order" in str(gate)


def test_a_frozen_model_in_cross_validation_blocks_the_gate():
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = X.sum(axis=1)
    assert compare_cv(Ridge(), DummyRegressor(), X, y, cv=5).gate()
    assert not compare_cv(FrozenEstimator(Ridge().fit(X, y)), DummyRegressor(), X, y, cv=5).gate()


@pytest.mark.parametrize(
    ("of_large", "of_small", "required", "vetoed"),
    [
        (5, 3, "pass", "pass"),
        (5, 0, "inconclusive", "pass"),
        (15, -3, "fail", "fail"),
        (0, 0, "inconclusive", "inconclusive"),
    ],
)
def test_a_slice_can_be_left_only_a_veto(of_large, of_small, required, vetoed):
    order = np.random.default_rng(0).permutation(1060)
    gains = np.concatenate([bell(1000, of_large), bell(60, of_small * 4, 4)])[order]
    by = order >= 1000
    assert gate_of(gains, by=by).outcome == required
    assert gate_of(gains, by=by, slices="veto").outcome == vetoed


def test_an_undefined_slice_has_no_veto_and_is_stored():
    y = np.arange(600) % 2
    new, old = y * [[2], [1]] + np.random.default_rng(0).normal(size=(2, 600))
    by = (y == 1) & (np.arange(600) < 40)
    table = compare_predictions(y, new, old, scoring="roc_auc", by=by, **QUICK)
    assert not table.gate()
    gate = table.gate(slices="veto")
    assert gate
    assert Gate.from_dict(json.loads(json.dumps(gate.to_dict(), allow_nan=False))) == gate
    with pytest.raises(ValueError, match="whole test set"):
        table[1:].gate(slices="veto")
    with pytest.raises(ValueError, match="Did you mean 'veto'"):
        table.gate(slices="vetoo")


def test_the_report_has_both_scores_and_the_rows_that_would_settle_it():
    errors = 500 - bell(400, 1), np.full(400, 500)
    gate = compare_predictions(
        np.zeros(400), *errors, scoring="neg_mean_absolute_error", **QUICK
    ).gate()
    (row,) = gate.to_pandas().itertuples()
    assert (row.score_a, row.score_b) == pytest.approx((-499, -500))
    # This is the textbook size for a one-sided test with a power of 80%.
    assert row.n_needed == pytest.approx(400 * stats.norm.ppf([0.95, 0.8]).sum() ** 2, rel=0.1)
    assert f"about {row.n_needed:,} rows would settle it" in str(gate)
    assert " 499.0" in str(gate)


def test_a_gate_that_passes_still_shows_its_warnings():
    scores = np.random.default_rng(0).random(2000)
    gate = compare_predictions(None, scores, scores, **QUICK).gate(0.02)
    assert gate
    assert "identical predictions" in gate.to_markdown()


@pytest.mark.parametrize("n_metrics", [1, 8])
def test_a_collapse_in_a_slice_of_few_groups_is_vetoed_among_many_slices(n_metrics):
    rng, user = np.random.default_rng(0), np.arange(600) // 2
    country = user // 15
    old = rng.random(600) < 0.8
    new = np.where(country == 0, rng.random(600) < 0.15, old | (rng.random(600) < 0.5))
    scoring = {f"mean {number}": "mean" for number in range(n_metrics)}
    table = compare_predictions(None, new, old, scoring=scoring, groups=user, by=country, **QUICK)
    assert table.gate(0.03, slices="veto").outcome == "fail"


def test_a_further_metric_hides_no_failure():
    gains = np.concatenate([bell(400, 8), bell(400, -2.3)])
    is_second = np.arange(800) >= 400
    for scoring in ("mean", dict.fromkeys("abcd", "mean")):
        table = compare_predictions(None, gains, 0 * gains, scoring=scoring, by=is_second, **QUICK)
        assert table.gate(slices="veto").outcome == "fail"
