"""A warning is raised where a result is at risk. Elsewhere the report has one quiet line."""

import numpy as np
import pytest

from skeval import compare_predictions, evaluate_predictions, leaderboard_predictions
from skeval.exceptions import SkevalWarning, SmallSampleWarning
from tests.helpers import two_rankers
from tests.statistics.test_unseen_unit import skewed

QUICK = {"n_resamples": 999, "random_state": 0}
QUIET_LINE = "For the difference: Widened for one unseen row"


def gains_of(lead):
    """Return gains that a few rows dominate, whose mean is this many standard errors."""
    gains = skewed() - skewed().mean()
    return gains + lead * gains.std() / np.sqrt(len(gains))


@pytest.mark.parametrize("lead", [0.5, 9])
def test_a_verdict_that_is_safe_gets_a_quiet_line(lead):
    gains = gains_of(lead)
    result = compare_predictions(None, gains, 0 * gains, **QUICK)
    assert result.significant == (lead > 1)
    assert repr(result).count(QUIET_LINE) == 1
    assert not leaderboard_predictions(None, [gains, 0 * gains], **QUICK).warnings


def test_the_quiet_line_names_only_the_metric_that_it_is_about():
    scoring = {"capped": lambda y, gains: np.minimum(gains, 1).mean(), "plain {0}": "mean"}
    gains = gains_of(0.5)
    table = compare_predictions(np.zeros(150), gains.clip(-1), 0 * gains, scoring=scoring, **QUICK)
    assert "For plain {0} of A and B: Widened" in repr(table)
    assert "For capped" not in repr(table)


def test_a_verdict_at_risk_warns():
    gains = gains_of(3.2)
    with pytest.warns(SmallSampleWarning, match="A few rows decide the difference"):
        assert compare_predictions(None, gains, 0 * gains, **QUICK).significant
    with pytest.warns(SmallSampleWarning, match="A few rows decide the difference"):
        leaderboard_predictions(None, [gains, 0 * gains], **QUICK)


def test_a_correction_that_holds_needs_no_warning():
    y = np.arange(60) % 2
    results = [
        evaluate_predictions(y, y, scoring="recall", **QUICK),
        evaluate_predictions(y, y + np.arange(60) / 100, scoring="roc_auc", **QUICK),
        evaluate_predictions(0 * skewed(), skewed(), scoring="neg_mean_absolute_error", **QUICK),
    ]
    assert all(
        each.adjustments[0] in repr(result) for result in results for each in result.values()
    )


def test_one_models_rmse_still_warns_but_not_in_a_comparison():
    with pytest.warns(SmallSampleWarning, match="A few rows decide"):
        evaluate_predictions(0.5 + 0 * skewed(), skewed(), **QUICK)
    result = compare_predictions(0.5 + 0 * skewed(), skewed(), skewed()[::-1], **QUICK)
    assert "For minus the loss of A (and likewise 1 more): Widened" in repr(result)


def test_rows_sorted_by_slice_are_not_in_time_order():
    site = np.arange(2000) // 500
    new, old = np.random.default_rng(0).random((2, 2000)) < [0.65 + 0.1 * site, 0.5 + 0.1 * site]
    assert compare_predictions(None, new, old, by=site, **QUICK).gate(0.01)
    assert compare_predictions(None, new, old, **QUICK).settings.unit == "blocks"


@pytest.mark.parametrize("method", ["adjusted", "percentile", "delta", "delong"])
def test_the_wrong_column_of_scores_is_noticed_and_blocks_the_gate(method):
    y, new, old = two_rankers()
    with pytest.warns(SkevalWarning, match="'B' ranks worse than chance"):
        result = compare_predictions(y, new, -old, scoring="roc_auc", method=method, **QUICK)
    assert result.gate().outcome == "inconclusive"
    with pytest.warns(SkevalWarning, match="worse than chance"):
        evaluate_predictions(y, -old, scoring="roc_auc", **QUICK)
