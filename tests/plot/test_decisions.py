import numpy as np
import pytest
from numpy.testing import assert_allclose

from skeval import compare_predictions, evaluate_predictions, leaderboard_predictions
from tests.plot.reading import row_names, spans

QUICK = {"n_resamples": 199, "random_state": 0}
SCORES = np.random.default_rng(0).normal(size=(3, 900)) + np.array([[0], [0.5], [1]])
SITE = np.repeat(["$a$", "b_c"], 450)


def test_a_leaderboard_has_the_best_on_top():
    board = leaderboard_predictions(None, dict(zip("abc", SCORES, strict=True)), **QUICK)
    ax = board.plot().ax_
    assert row_names(ax) == ["c", "b", "a"]
    expected = sorted(each.confidence_interval.low for each in board)
    assert_allclose(np.sort(spans(ax)[:, 0]), expected)


@pytest.mark.parametrize(
    ("call", "n_models"), [(evaluate_predictions, 1), (compare_predictions, 2)]
)
def test_slices_have_a_row_each(call, n_models):
    result = call(None, *SCORES[:n_models], by=SITE, **QUICK)
    ax = result.plot().ax_
    assert row_names(ax) == ["all rows (n = 900)", "$a$ (n = 450)", "b_c (n = 450)"]
    assert_allclose(np.sort(spans(ax)[:, 0]), np.sort(result.to_pandas()["low"]))
