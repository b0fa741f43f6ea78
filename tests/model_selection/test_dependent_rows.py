"""The search and compare_cv get the rules that a comparison on a test set gets."""

import numpy as np
import pytest
import sklearn
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_score

from skeval import (
    BootstrapSearchCV,
    compare_cv,
    compare_predictions,
    evaluate_predictions,
    make_scorer,
)
from skeval.exceptions import SkevalWarning
from tests.helpers import close, few_rows
from tests.simulations import hard_populations
from tests.simulations.entry_points import ClassReader, ValueReader

MSE = {"scoring": "neg_mean_squared_error", "random_state": 0}
ERRORS = np.column_stack(
    list(hard_populations.forecasts(1200, 8).draw(np.random.default_rng(0)).outputs.values())
)
ZEROS = np.zeros(1200)
SHUFFLED = KFold(5, shuffle=True, random_state=0)


def search(**options):
    options = MSE | {"n_resamples": 499} | options
    return BootstrapSearchCV(ValueReader(), {"column": [0, 1]}, **options).fit(ERRORS, ZEROS)


def first_interval(found):
    return [found.cv_results_[f"{end}_test_score"][0] for end in ("low", "high")]


def width(interval):
    return interval[1] - interval[0]


@few_rows
@pytest.mark.parametrize("race", [False, True])
def test_a_time_series_split_resamples_blocks(race):
    found = search(cv=TimeSeriesSplit(), race=race)
    tested = evaluate_predictions(ZEROS[200:], ERRORS[200:, 0], block_length="auto", **MSE)
    expected = width(tested["neg_mean_squared_error"].confidence_interval)
    assert width(first_interval(found)) == pytest.approx(expected, rel=0.25)
    assert "resampled in blocks of" in found.summary()


@few_rows
def test_a_search_takes_a_block_length():
    found = search(cv=5, block_length=40)
    tested = evaluate_predictions(ZEROS, ERRORS[:, 0], block_length=40, **MSE)
    close(first_interval(found), tested["neg_mean_squared_error"].confidence_interval, 0.03)


def test_a_search_allows_for_an_order_that_was_not_declared():
    found, as_rows = search(cv=5), search(cv=5, block_length=1)
    assert "resampled in blocks" in found.summary()
    assert np.ptp(found.corrected_interval_) > 1.5 * np.ptp(as_rows.corrected_interval_)


@few_rows
def test_shuffled_folds_do_not_hide_the_order_from_compare_cv():
    models = ValueReader(0), ValueReader(1)
    with pytest.warns(SkevalWarning, match="cv=TimeSeriesSplit"):
        in_order = compare_cv(*models, ERRORS, ZEROS, cv=SHUFFLED, **MSE)
    rows = np.random.default_rng(0).permutation(1200)
    independent = compare_cv(*models, ERRORS[rows], ZEROS, cv=SHUFFLED, **MSE)
    assert in_order.gate(10).outcome == "inconclusive"
    assert independent.gate(10)
    # Blocks of rows show the error that the folds hide.
    blocks = compare_predictions(ZEROS, *ERRORS.T, block_length="auto", **MSE)
    assert in_order.standard_error > 0.8 * blocks.standard_error > independent.standard_error / 2


@few_rows
def test_a_candidates_macro_f1_is_corrected_as_on_a_test_set():
    sample = hard_populations.many_classes(50, 20, fixed=False).draw(np.random.default_rng(0))
    output = sample.outputs["reference"]
    options = {"scoring": "f1_macro", "n_resamples": 499, "random_state": 0}
    with pytest.warns(UserWarning):
        found = BootstrapSearchCV(ClassReader(), {}, **options).fit(output[:, None], sample.y)
    expected = evaluate_predictions(sample.y, output, per_class=False, **options)["f1_macro"]
    close(first_interval(found), expected.confidence_interval, 0.008)


def test_compare_cv_routes_weights_under_an_alias():
    X = np.random.default_rng(0).normal(size=(200, 2))
    weights = {"w": np.exp(-(X[:, 0] ** 2))}
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = make_scorer("neg_mean_squared_error").set_score_request(sample_weight="w")
        data = {"X": X, "y": ZEROS[:200], "scoring": scorer, "cv": 5, "params": weights}
        result = compare_cv(ValueReader(0), ValueReader(1), **data)
        close(result.score_a, cross_val_score(ValueReader(0), **data).mean())
