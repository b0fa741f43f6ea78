"""A bound allows for a harmful row that the test set happens to lack, wherever it is asked for."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from skeval import (
    Comparison,
    PairedBootstrapComparator,
    Runs,
    compare_predictions,
    evaluate_predictions,
    leaderboard_predictions,
)
from tests.helpers import close, rngs, small_samples
from tests.simulations import hard_populations
from tests.statistics.test_wiring import search_over

pytestmark = small_samples
SEEDED = {"random_state": 0}
# The 97.5% point of a standard exponential variable.
EXTREME = stats.expon.ppf(0.975)


def independent_bootstrap(values, below, above):
    """Return the 95% interval of a mean, with an unseen row of these sizes on each side."""
    rng = np.random.default_rng(1)
    means = rng.choice(values, (20_000, len(values))).mean(axis=1)
    weights = rng.exponential(size=len(means))
    return np.quantile(means - below * weights, 0.025), np.quantile(means + above * weights, 0.975)


def skewed(n=150):
    return np.random.default_rng(0).lognormal(0, 1, n) + np.where(np.arange(n) == 9, 25, 0)


def test_a_difference_that_a_few_rows_decide():
    gains = skewed()
    size = (gains.max() - gains.mean()) / len(gains) / 2
    result = compare_predictions(None, gains, 0 * gains, **SEEDED)
    close(result.confidence_interval, independent_bootstrap(gains, size, size), 0.02)


def test_one_models_loss_is_widened_mostly_towards_larger_losses():
    errors = skewed()
    sizes = np.array([errors.max() - errors.mean(), errors.mean() - errors.min()]) / len(errors)
    result = evaluate_predictions(0 * errors, errors, scoring="neg_mean_absolute_error", **SEEDED)
    expected = independent_bootstrap(-errors, *sizes)
    close(result["neg_mean_absolute_error"].confidence_interval, expected, 0.02)


def test_no_disagreement_leaves_room_for_some():
    is_right = np.arange(200) % 5 > 0
    result = compare_predictions(None, is_right, is_right, **SEEDED)
    assert result.pvalue == 1
    # Clopper and Pearson's bound for no events is nearly the same.
    most = stats.binomtest(0, 200).proportion_ci().high
    assert result.confidence_interval == pytest.approx((-most, most), rel=0.2)


def test_only_the_certain_model_may_be_certain_and_wrong():
    y = np.arange(400) % 2
    timid = np.where(y, 0.9, 0.1)
    certain = np.where(np.arange(400) == 7, y, timid)
    result = compare_predictions(y, certain, timid, scoring="neg_log_loss", **SEEDED)
    assert result.confidence_interval.low == pytest.approx(-18 / 400 * EXTREME, rel=0.02)
    assert result.confidence_interval.high < 0.002
    assert result.interval_a.low == pytest.approx(np.log(0.9) - 18 / 400 * EXTREME, rel=0.02)
    swapped = compare_predictions(y, timid, certain, scoring="neg_log_loss", **SEEDED)
    close(swapped.confidence_interval, -np.flip(result.confidence_interval))


def test_small_gains_on_a_few_queries_prove_nothing():
    y = np.tile([1, 0, 0, 0], (50, 1))
    third, second = np.array([2, 4, 3, 1]), np.array([3, 4, 2, 1])
    old = np.tile(third, (50, 1))
    new = np.where(np.arange(50)[:, None] % 7 == 0, second, old)
    options = {"scoring": "mean_reciprocal_rank", **SEEDED}
    assert stats.ttest_1samp(np.where(np.arange(50) % 7 == 0, 1 / 6, 0), 0).pvalue < 0.01
    assert not compare_predictions(y, new, old, **options).significant
    assert len(leaderboard_predictions(y, [new, old], **options).tied_for_best) == 2


@pytest.mark.parametrize("n_changed", [0, 1])
@pytest.mark.parametrize("margin", [0.0, 0.02])
def test_a_whole_group_may_break(n_changed, margin):
    old = np.arange(800) % 10 > 0
    new = old | (np.arange(800) < n_changed)
    gate = compare_predictions(None, new, old, groups=np.arange(800) // 20, **SEEDED).gate(margin)
    # No broken group among 40 leaves room for this share of them.
    most = stats.binomtest(0, 40, alternative="less").proportion_ci().high
    assert gate.to_pandas()["low"][0] == pytest.approx(-most, abs=0.005)


@pytest.mark.parametrize("method", ["adjusted", "delta"])
def test_five_wins_and_no_loss_rule_nobody_out(method):
    old = np.arange(400) % 5 > 0
    new = old | (np.arange(400) % 80 == 0)
    options = {"method": method, "confidence_level": 0.975, **SEEDED}
    assert stats.binomtest(5, 5, alternative="greater").pvalue > 0.025
    assert not compare_predictions(None, new, old, alternative="greater", **options).significant
    assert len(leaderboard_predictions(None, [new, old], **options).tied_for_best) == 2


def test_runs_and_the_search_allow_for_it_too():
    gains = np.where(np.arange(400) % 80 == 0, 1.0, 0)
    base = np.random.default_rng(0).random(400)
    options = {"confidence_level": 0.98, **SEEDED}
    runs = Runs([base + gains] * 5), Runs([base] * 5)
    assert stats.ttest_1samp(gains, 0, alternative="greater").pvalue < 0.02
    assert not compare_predictions(None, *runs, alternative="greater", **options).significant
    assert len(search_over([5 + base - gains, 5 + base], **options).tied_indices_) == 2


def test_the_step_down_allows_for_it():
    rows = np.arange(800)
    old = rows % 5 > 0
    models = {"old": old} | {f"new {i}": old | (rows % 100 == 5 * i) for i in range(12)}
    comparator = PairedBootstrapComparator(baseline="old", correction="max_t", **SEEDED)
    assert stats.binomtest(8, 8).pvalue * 12 > 0.05
    table = comparator.fit_predictions(None, models).results_
    assert table[0].pvalue < 0.05
    assert not any(each.significant for each in table)


def test_a_perfect_auc_on_a_small_slice_is_no_gap():
    sample = hard_populations.near_perfect(3000, 0.97).draw(np.random.default_rng(0))
    is_small = np.arange(3000) % 30 == 0
    scores = np.where(is_small, sample.y + np.arange(3000) / 1e4, sample.outputs["reference"])
    options = {"scoring": "roc_auc", "by": is_small, "n_resamples": 999, **SEEDED}
    (gap,) = evaluate_predictions(sample.y, scores, **options).gaps
    assert not gap.significant


@given(rngs, st.sampled_from(["adjusted", "percentile", "shift", "delta"]), st.floats(-1, 1))
def test_the_interval_agrees_with_p_and_survives_storage(rng, method, null):
    gains = rng.standard_t(1.5, 60)
    options = {"method": method, "null_difference": null, "n_resamples": 199, **SEEDED}
    result = compare_predictions(None, gains, 0 * gains, **options)
    low, high = result.confidence_interval
    assert result.significant == (not low <= null <= high)
    assert Comparison.from_dict(result.to_dict()).gate(0.5) == result.gate(0.5)
