"""Each entry point hands the right numbers to the right test.

The absolute errors here are chosen outright, so every result has a textbook counterpart: a mean
over rows is normal, and a mean over equal groups follows Student's t.
"""

import re

import numpy as np
import pytest
from scipy import stats
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import GridSearchCV, KFold

from skeval import (
    BootstrapSearchCV,
    PairedBootstrapComparator,
    compare_cv,
    compare_predictions,
    compare_search,
    evaluate_predictions,
)
from skeval.exceptions import SmallSampleWarning
from skeval.plot import RocDisplay
from tests.helpers import small_samples, two_classifiers, two_rankers

pytestmark = small_samples
MAE = {"scoring": "neg_mean_absolute_error", "random_state": 0}
GROUPS = np.arange(80) // 10


def bell(n, mean=0.0, error=1.0):
    """Return n shuffled normal quantiles with this mean and this standard error of the mean."""
    values = stats.norm.ppf((np.arange(n) + 0.5) / n)
    return np.random.default_rng(n).permutation(mean + error * values / stats.sem(values))


def lead_of(gains, **options):
    """Compare two models, of which A's error is smaller by ``gains``."""
    zeros = np.zeros(len(gains))
    return compare_predictions(zeros, 500 - gains, zeros + 500, **MAE | options)


class Column(RegressorMixin, BaseEstimator):
    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        self.fitted_ = True
        return self

    def predict(self, X):
        return X[:, self.column]


def search_over(errors, groups=None, **options):
    X, rows = np.column_stack(errors), np.arange(len(errors[0]))
    options = MAE | {"cv": [([], rows)], "n_resamples": 9999} | options
    search = BootstrapSearchCV(Column(), {"column": list(range(len(errors)))}, **options)
    return search.fit(X, 0.0 * rows, groups=groups)


def assert_equivalent_from(result, margin, slack):
    assert result.equivalent(margin * (1 + slack))
    assert not result.equivalent(margin * (1 - slack))


@pytest.mark.parametrize("method", ["adjusted", "percentile", "shift"])
@pytest.mark.parametrize("lead", [-3, 3])
def test_equivalence_needs_both_ends_of_the_90_percent_interval(method, lead):
    result = lead_of(bell(400, lead), method=method)
    assert_equivalent_from(result, 3 + stats.norm.ppf(0.95), 0.02)


def test_equivalence_of_groups_follows_students_t():
    result = lead_of(bell(8)[GROUPS], groups=GROUPS)
    assert_equivalent_from(result, stats.t.ppf(0.95, 7), 0.08)


def test_equivalence_of_folds_follows_students_t():
    X = np.column_stack([500 + bell(4).repeat(5), np.full(20, 500)])
    result = compare_cv(Column(0), Column(1), X, np.zeros(20), cv=KFold(4), **MAE)
    # The fold differences have a variance of 4, and a test fold is a third of a training fold.
    assert_equivalent_from(result, stats.t.ppf(0.95, 3) * np.sqrt(4 * (1 / 4 + 1 / 3)), 1e-6)


def test_equivalence_by_delong_is_normal():
    result = compare_predictions(*two_rankers(), scoring="roc_auc", method="delong")
    margin = abs(result.difference) + stats.norm.ppf(0.95) * result.standard_error
    assert_equivalent_from(result, margin, 1e-6)


@pytest.mark.parametrize("level", [0.8, 0.95])
@pytest.mark.parametrize("grouped", [False, True])
def test_every_interval_of_one_model_has_its_level(level, grouped):
    groups, errors = (GROUPS, bell(8, 500)[GROUPS]) if grouped else (None, bell(400, 500))
    half = (stats.t(7) if grouped else stats.norm).ppf((1 + level) / 2)
    zeros, options = 0 * errors, MAE | {"groups": groups, "confidence_level": level}
    searched = search_over([errors], groups, confidence_level=level).cv_results_
    for found in (
        evaluate_predictions(zeros, errors, **options)[MAE["scoring"]].confidence_interval,
        compare_predictions(zeros, errors, zeros, **options).interval_a,
        compare_predictions(zeros, zeros, errors, **options).interval_b,
        (searched["low_test_score"][0], searched["high_test_score"][0]),
    ):
        assert np.add(found, 500) == pytest.approx([-half, half], rel=0.08)


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_the_corrected_interval_is_that_of_the_rows_left_out(level):
    found = search_over([bell(400, 500)], confidence_level=level).corrected_interval_
    # A share 1 / e of the rows is left out, drawn without replacement.
    half = stats.norm.ppf((1 + level) / 2) * np.sqrt(np.e - 1)
    assert np.add(found, 500) == pytest.approx([-half, half], rel=0.06)


@pytest.mark.parametrize("grouped", [False, True])
def test_a_curves_area_has_the_interval_that_evaluate_gives(grouped):
    y, scores, _ = two_rankers()
    options = {"confidence_level": 0.8, "n_resamples": 999, "random_state": 0}
    options["groups"] = np.arange(400) // 50 if grouped else None
    expected = evaluate_predictions(y, scores, scoring="roc_auc", **options)["roc_auc"]
    display = RocDisplay.from_predictions(y, scores, **options)
    pytest.importorskip("matplotlib.pyplot").close(display.figure_)
    assert display.intervals["model"] == pytest.approx(expected.confidence_interval)


@pytest.mark.parametrize("copies", [1, 4])
def test_delongs_interval_of_one_model_is_the_bootstraps(copies):
    y, a, b = (each.repeat(copies) for each in two_rankers(2000))
    options = {"scoring": "roc_auc", "confidence_level": 0.8, "random_state": 0}
    options["groups"] = np.arange(2000).repeat(copies) if copies > 1 else None
    delong, bootstrap = (
        compare_predictions(y, a, b, method=method, **options)
        for method in ("delong", "percentile")
    )
    assert delong.interval_a == pytest.approx(bootstrap.interval_a, abs=0.001)
    assert delong.interval_b == pytest.approx(bootstrap.interval_b, abs=0.001)


@pytest.mark.parametrize("method", ["adjusted", "percentile", "shift"])
@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
def test_a_difference_over_groups_follows_the_t_test(method, alternative):
    gains = bell(8, 3)
    options = {"method": method, "alternative": alternative, "null_difference": 1}
    result = lead_of(gains[GROUPS], groups=GROUPS, **options)
    expected = stats.ttest_1samp(gains, 1, alternative=alternative)
    assert result.pvalue == pytest.approx(expected.pvalue, abs=0.012)
    assert result.confidence_interval == pytest.approx(expected.confidence_interval(), abs=0.2)


@pytest.mark.parametrize(("level", "significant"), [(0.9, True), (0.95, False)])
def test_the_verdict_is_at_the_level_asked_for(level, significant):
    assert lead_of(bell(400, 1.8), confidence_level=level).significant == significant


def test_the_verdict_reads_the_adjusted_p():
    errors = {"a": 500 - bell(400, 2.1), "b": 500 + bell(400), "base": np.full(400, 500.0)}
    comparator = PairedBootstrapComparator(baseline="base", **MAE)
    result = comparator.fit_predictions(np.zeros(400), errors).results_[0]
    assert result.pvalue < 0.05 < result.pvalue_adjusted == pytest.approx(2 * result.pvalue)
    assert not result.significant


@pytest.mark.parametrize("method", ["adjusted", "percentile", "shift", "permutation"])
def test_a_smaller_loss_is_the_greater_score(method):
    result = lead_of(bell(400, 2), method=method, alternative="greater")
    assert result.difference == pytest.approx(2)
    assert result.pvalue == pytest.approx(stats.norm.sf(2), abs=0.006)


@pytest.mark.parametrize(("alternative", "share"), [("two-sided", 0.025), ("greater", 0.05)])
def test_the_required_size_counts_units_and_tails(alternative, share):
    groups = np.arange(800) // 2
    result = lead_of(bell(400, 1)[groups], groups=groups, alternative=alternative)
    expected = 400 * (stats.norm.isf(share) + stats.norm.ppf(0.9)) ** 2 / 0.5**2
    assert result.required_size(0.5, power=0.9) == pytest.approx(expected, rel=0.04)


def test_the_standard_error_of_one_model():
    estimate = evaluate_predictions(np.zeros(400), bell(400, 500, 2), **MAE)[MAE["scoring"]]
    assert estimate.standard_error == pytest.approx(2, rel=0.03)


@pytest.mark.parametrize(("deficit", "tied"), [(1.7, [0, 1]), (2.1, [0])])
def test_the_tied_set_of_groups_follows_the_one_sided_t_test(deficit, tied):
    assert (deficit < stats.t.ppf(0.95, 7)) == (len(tied) == 2)
    errors = [np.full(80, 500.0), 500 + bell(8, deficit)[GROUPS]]
    assert search_over(errors, GROUPS).tied_indices_.tolist() == tied


@pytest.mark.parametrize(("level", "tied"), [(0.95, [0, 1]), (0.8, [0])])
def test_the_tied_set_is_at_the_level_asked_for(level, tied):
    errors = [np.full(400, 500.0), 500 + bell(400, 1.3)]
    assert search_over(errors, confidence_level=level).tied_indices_.tolist() == tied


def test_a_race_drops_at_99_percent():
    deficits = stats.norm.ppf([0.98, 0.997])
    errors = [np.full(800, 500.0), *(np.tile(500 + bell(400, each), 2) for each in deficits)]
    search = search_over(errors, cv=KFold(2), race=True)
    assert search.cv_results_["dropped"].tolist() == [False, False, True]


def test_the_summary_keeps_the_two_scores_apart():
    errors = 500 + np.random.default_rng(0).normal(size=(30, 100))
    search = search_over(errors, n_resamples=999)
    shown = {
        name: float(re.search(rf"{name}: +(-[\d.]+\d)", search.summary())[1])
        for name in ("Corrected score", "Its CV score")
    }
    assert shown["Its CV score"] == pytest.approx(-errors.mean(axis=1).min(), abs=0.01)
    assert shown["Corrected score"] == pytest.approx(search.corrected_score_, abs=0.01)
    assert shown["Corrected score"] < shown["Its CV score"] - 0.05


def test_a_searchs_winner_is_corrected_for_every_pair():
    X = np.column_stack([500 + np.roll(bell(10, lag), lag) for lag in (0, 9, 12)])
    search = GridSearchCV(Column(), {"column": [0, 1, 2]}, scoring=MAE["scoring"], cv=10)
    results = compare_search(search.fit(X, np.zeros(10)), X, confidence_level=0.8)
    for result, column in zip(results, (1, 2), strict=True):
        gains = X[:, column] - X[:, 0]
        error = gains.std(ddof=1) * np.sqrt(1 / 10 + 1 / 9)
        expected = stats.t(9, gains.mean(), error)
        assert result.pvalue == pytest.approx(2 * expected.cdf(0))
        assert result.confidence_interval == pytest.approx(expected.interval(0.8))
    first = min(results, key=lambda result: result.pvalue)
    assert first.pvalue_adjusted == pytest.approx(3 * first.pvalue)


@pytest.mark.parametrize("scoring", ["roc_auc", "roc_auc_ovo", "average_precision"])
def test_a_rare_class_among_many_warns(scoring):
    y = np.repeat([0, 1, 2], [300, 300, 12])
    scores = np.eye(3)[y] + np.random.default_rng(0).normal(size=(2, len(y), 3))
    with pytest.warns(SmallSampleWarning, match="only 12 of the rows"):
        evaluate_predictions(y, scores[0], scoring=scoring, method="delta")


def test_each_class_keeps_its_own_interval():
    y, pred, _ = two_classifiers(6000, 3)
    pred[(y == 2) & (np.arange(6000) < 3000)] = 0
    table = evaluate_predictions(y, pred, confidence_level=0.8, block_length=1).per_class
    for label, row in table.items():
        for name, among in (("recall", y), ("precision", pred)):
            test = stats.binomtest(((y == label) & (pred == label)).sum(), (among == label).sum())
            expected = test.proportion_ci(0.8, "wilson")
            assert row[name].confidence_interval == pytest.approx(expected, abs=0.002)
