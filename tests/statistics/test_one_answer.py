"""One question gets one answer, whichever entry point it is put to.

The per-item scores here are built to have a chosen t statistic, so SciPy's distributions say on
which side of the line each verdict must fall.
"""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from skeval import Runs, compare_predictions, evaluate_predictions, leaderboard_predictions
from tests.helpers import close, rngs, small_samples
from tests.statistics.reference import holm
from tests.statistics.test_wiring import bell, search_over

pytestmark = small_samples
SEEDED = {"random_state": 0}


def lead_by(t_statistic, n_groups):
    """Return 400 gains with this t statistic, over their groups if there are any."""
    if n_groups is None:
        return bell(400, t_statistic), None
    groups = np.arange(400) % n_groups
    return bell(n_groups, t_statistic)[groups], groups


@pytest.mark.parametrize("method", ["adjusted", "delta"])
@pytest.mark.parametrize("level", [0.8, 0.95])
@pytest.mark.parametrize("n_groups", [None, 8])
@pytest.mark.parametrize("is_clear", [False, True])
def test_is_the_second_model_ruled_out(method, level, n_groups, is_clear):
    critical = stats.t.ppf(level, (n_groups or 400) - 1)
    gains, groups = lead_by(critical * (1.09 if is_clear else 0.93), n_groups)
    options = {"method": method, "confidence_level": level, "groups": groups, **SEEDED}
    compared = compare_predictions(None, gains, 0 * gains, alternative="greater", **options)
    board = leaderboard_predictions(None, {"a": gains, "b": 0 * gains}, **options)
    search = search_over([500 - gains, 500 + 0 * gains], groups, confidence_level=level)
    assert compared.significant == is_clear
    assert bool(compared.gate(allow_warnings=True)) == is_clear
    assert board.tied_for_best == (("a",) if is_clear else ("a", "b"))
    assert board.get("a").rank_interval == ((1, 1) if is_clear else (1, 2))
    assert board.get("b").rank_interval == ((2, 2) if is_clear else (1, 2))
    assert search.tied_indices_.tolist() == ([0] if is_clear else [0, 1])


@pytest.mark.parametrize("is_clear", [False, True])
def test_a_leaderboard_allows_for_training(is_clear):
    noise = bell(400, 0, 0.001)
    lead = stats.t.ppf(0.95, 8) * np.sqrt(2) * (1.2 if is_clear else 0.85)
    a, b = Runs(noise + bell(5, lead)[:, None]), Runs(-noise + bell(5)[:, None])
    assert compare_predictions(None, a, b, alternative="greater", **SEEDED).significant == is_clear
    board = leaderboard_predictions(None, {"a": a, "b": b}, **SEEDED)
    assert board.get("b").tied_for_best != is_clear


@pytest.mark.parametrize("method", ["adjusted", "delta"])
def test_gaps_are_corrected_for_their_number(method):
    scores = np.column_stack([bell(200, mean * np.sqrt(2)) for mean in (0, 1, 2.2)]).ravel()
    options = {"by": np.arange(600) % 3, "method": method, "block_length": 1, **SEEDED}
    gaps = evaluate_predictions(None, scores, **options).gaps
    close([gap.pvalue_adjusted for gap in gaps], holm([gap.pvalue for gap in gaps]))
    assert gaps.get("0", "2").pvalue == pytest.approx(2 * stats.norm.sf(2.2), abs=0.006)
    assert not gaps.get("0", "2").significant


@pytest.mark.parametrize(("t_statistic", "outcome"), [(-1.9, "inconclusive"), (-2.4, "fail")])
def test_a_gate_fails_only_after_holms_correction(t_statistic, outcome):
    # With three rows, the one-sided critical value rises from 1.64 to 2.13.
    gains = np.column_stack([bell(200, t_statistic), bell(200, 3)]).ravel()
    table = compare_predictions(None, gains, 0 * gains, by=np.arange(400) % 2, **SEEDED)
    assert table.gate().outcome == outcome


def test_a_gate_allows_for_an_order_that_was_not_declared():
    old = np.random.default_rng(0).random(100).repeat(20) < 0.6
    new = old | (np.arange(2000) < 1500)
    assert compare_predictions(None, new, old, **SEEDED).gate().outcome == "inconclusive"
    assert compare_predictions(None, new, old, block_length=1, **SEEDED).gate()


@given(rngs, st.sampled_from(["adjusted", "delta"]), st.sampled_from([None, 6, 40]))
def test_a_model_is_tied_exactly_when_it_could_rank_first(rng, method, n_groups):
    scores = rng.normal(size=(6, 120)) + rng.uniform(0, 0.6, (6, 1))
    groups = None if n_groups is None else np.arange(120) % n_groups
    options = {"method": method, "groups": groups, "n_resamples": 199, **SEEDED}
    board = leaderboard_predictions(None, list(scores), **options)
    for standing in board:
        best, worst = standing.rank_interval
        assert (standing.name in board.tied_for_best) == (best == 1)
        assert best <= standing.rank <= worst


def test_one_entrant_with_two_runs_costs_the_others_no_power():
    gains = bell(400, 2.6)
    far_behind = Runs(gains - 500 + bell(2)[:, None])
    board = leaderboard_predictions(None, {"a": gains, "b": 0 * gains, "c": far_behind}, **SEEDED)
    assert board.tied_for_best == ("a",)


@pytest.mark.parametrize("method", ["adjusted", "delta"])
@pytest.mark.parametrize("n_missed", [0, 2])
@pytest.mark.parametrize("metric", ["precision", "recall", "f1"])
def test_a_class_has_the_same_interval_in_both_tables(method, n_missed, metric):
    groups = np.arange(20).repeat(10)
    y = (groups < 10).astype(int)
    predicted = np.where(groups < n_missed, 0, y)
    options = {"scoring": metric, "groups": groups, "method": method, **SEEDED}
    result = evaluate_predictions(y, predicted, **options)
    close(result.per_class[1][metric].confidence_interval, result[metric].confidence_interval, 1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_a_perfect_recall_in_ten_groups_is_ten_successes(seed):
    groups = np.arange(10).repeat(10)
    y = np.arange(100) % 2
    result = evaluate_predictions(y, y, scoring="recall", groups=groups, random_state=seed)
    exact = stats.binomtest(10, 10).proportion_ci().low
    assert result["recall"].confidence_interval.low == pytest.approx(exact, abs=0.09)


@pytest.mark.parametrize("method", ["adjusted", "delta"])
def test_a_perfect_small_slice_is_no_gap(method):
    is_small = np.arange(1050) % 21 == 0
    is_right = np.ones(1050)
    is_right[np.flatnonzero(~is_small)[::34]] = 0
    (gap,) = evaluate_predictions(None, is_right, by=is_small, method=method, **SEEDED).gaps
    assert stats.fisher_exact([[50, 0], [970, 30]]).pvalue > 0.3
    assert gap.pvalue > 0.3


@pytest.mark.parametrize("wrap", [Runs, np.column_stack])
@pytest.mark.parametrize("n_wrong", [0, 10])
def test_repeated_answers_do_not_shrink_the_unseen_row(wrap, n_wrong):
    answers = np.arange(100) >= n_wrong
    margin = {"alternative": "greater", "null_difference": -0.02, **SEEDED}
    once = compare_predictions(None, answers, answers, **margin)
    repeated = compare_predictions(None, wrap([answers] * 5), wrap([answers] * 5), **margin)
    # By the rule of three, a loss of 3% could hide in 100 rows.
    assert once.confidence_interval.low == pytest.approx(-0.03, abs=0.002)
    assert repeated.confidence_interval.low == pytest.approx(-0.03, abs=0.002)


def test_runs_against_one_training_say_what_they_assume():
    runs = Runs(bell(400) + bell(5)[:, None])
    plain = compare_predictions(None, runs, bell(400, 1)[::-1], **SEEDED)
    assert "'B' is a single training" in repr(plain)
    assert not plain.warnings
    assert "single training" not in repr(compare_predictions(None, runs, runs, **SEEDED))
