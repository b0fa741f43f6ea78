"""A published method is exactly that, and any other result says how it differs from one."""

import json
import pickle
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, get_scorer, mean_squared_error, roc_auc_score
from sklearn.naive_bayes import GaussianNB

from skeval import (
    BootstrapSearchCV,
    Runs,
    compare,
    compare_cv,
    compare_predictions,
    evaluate_predictions,
    leaderboard_predictions,
)
from tests.helpers import close, rngs, small_samples, two_classifiers, two_rankers
from tests.statistics.test_wiring import bell

pytestmark = small_samples
SEEDED = {"random_state": 0}
QUICK = {"n_resamples": 999, **SEEDED}
OLD = np.arange(100) % 5 > 0
NEW = OLD | (np.arange(100) % 20 == 0)


@pytest.mark.parametrize(
    ("scoring", "function", "data"),
    [
        ("f1_macro", lambda *rows: f1_score(*rows, average="macro"), two_classifiers(40, 3)),
        ("roc_auc", roc_auc_score, two_rankers(30)),
        ("neg_mean_squared_error", lambda *rows: -mean_squared_error(*rows), two_rankers(15)),
    ],
)
def test_percentile_is_scipys_on_few_rows(scoring, function, data):
    def statistic(y, a, b):
        of_a, of_b = function(y, a), function(y, b)
        return of_a, of_a - of_b

    options = {"method": "percentile", "confidence_level": 0.8, **SEEDED}
    theirs = stats.bootstrap(
        data, statistic, paired=True, vectorized=False, n_resamples=599, **options
    )
    ours = compare_predictions(*data, scoring=scoring, **options)
    alone = evaluate_predictions(*data[:2], scoring=scoring, **options)[scoring]
    found = np.transpose([alone.confidence_interval, ours.confidence_interval])
    assert (abs(found - theirs.confidence_interval) < 0.25 * theirs.standard_error).all()
    assert alone.adjustments == ours.adjustments == ()
    assert "(paired percentile bootstrap" in repr(ours)


@given(rngs, st.integers(5, 60))
def test_the_published_rules_hold_on_the_stored_resamples(rng, n_rows):
    a, b = rng.random((2, n_rows)) < [[0.9], [0.7]]
    shift = compare_predictions(None, a, b, method="shift", alternative="greater", **QUICK)
    n_beyond = np.count_nonzero(shift.distribution >= 2 * shift.difference - 1e-12)
    close(shift.pvalue, (1 + n_beyond) / 1000)
    plain = compare_predictions(None, a, b, method="percentile", **QUICK)
    close(plain.confidence_interval, np.sort(plain.distribution)[[24, -25]])


def test_the_default_gives_the_plain_figures_beside_its_own():
    result = compare_predictions(None, NEW, OLD, **SEEDED)
    plain = compare_predictions(None, NEW, OLD, method="percentile", **SEEDED)
    assert plain.significant
    assert not result.significant
    (sentence,) = result.adjustments
    assert "move the result by 0.01, as the models disagree on 5" in sentence
    assert sentence in repr(result)
    assert (
        "[{:.4g}, {:.4g}], p = {:.3g})".format(*plain.confidence_interval, plain.pvalue)
        in result.methods_text()
    )


def test_a_report_is_silent_if_nothing_was_adjusted():
    result = compare_predictions(None, bell(400, 1), bell(400)[::-1], **SEEDED)
    assert result.adjustments == ()
    assert "For " not in repr(result)


X, Y = make_classification(200, flip_y=0.2, random_state=0)
MODELS = LogisticRegression(), GaussianNB()
GAINS, ZEROS = bell(400, 1), bell(400) / 10


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (
            lambda **o: compare_predictions(None, GAINS, ZEROS, groups=np.arange(400) % 20, **o),
            "20.0 groups",
        ),
        (
            lambda **o: compare_predictions(None, GAINS, ZEROS, block_length="auto", **o),
            "Blocks of",
        ),
        (
            lambda **o: compare_predictions(None, Runs(GAINS + bell(5)[:, None]), ZEROS, **o),
            "between runs",
        ),
        (lambda **o: compare(*MODELS, X, Y, cv=3, **o), "refitting"),
    ],
)
def test_what_the_design_needs_stays_and_is_listed(make, words):
    result = make(method="percentile", **QUICK)
    assert any(words in sentence for sentence in result.adjustments)


def test_a_gate_allows_for_its_margin_under_a_published_method():
    gate = compare_predictions(None, OLD, OLD, method="percentile", **SEEDED).gate(0.01)
    assert gate.to_pandas().low[0] == pytest.approx(-3 / 100, rel=0.05)
    assert "against a margin" in gate.methods_text()


def test_every_result_keeps_its_methods_text():
    table = compare_predictions(None, NEW, OLD, by=np.arange(100) % 2, **QUICK)
    results = [
        table,
        table.get("B", "A"),
        table.gate(0.01),
        compare(*MODELS, X, Y, cv=3, **QUICK),
        compare_cv(*MODELS, X, Y, cv=3, **SEEDED),
        evaluate_predictions(NEW, OLD, **QUICK),
        leaderboard_predictions(None, [NEW, OLD], **QUICK),
    ]
    for result in results:
        text = result.methods_text()
        assert re.search(r"skeval \S+ and NumPy \S+, with random_state=0", text)
        stored = type(result).from_dict(json.loads(json.dumps(result.to_dict(), allow_nan=False)))
        for copy in (stored, pickle.loads(pickle.dumps(result))):
            assert (copy.methods_text(), repr(copy)) == (text, repr(result))
    assert "3 shuffled folds, repeated 5 times, stratified" in results[3].methods_text()
    search = BootstrapSearchCV(GaussianNB(), {"var_smoothing": [0, 1]}, **SEEDED).fit(X, Y)
    assert "2 candidates on 200 rows" in pickle.loads(pickle.dumps(search)).methods_text()


@given(rngs, st.sampled_from(["adjusted", "percentile", "delta"]))
def test_a_board_of_two_agrees_with_their_one_sided_comparison(rng, method):
    y = np.arange(120) % 2
    b, a = sorted(
        y * [[2.0], [1.4]] + rng.normal(size=(2, 120)), key=lambda each: roc_auc_score(y, each)
    )
    options = {"scoring": "roc_auc", "method": method, **QUICK}
    board = leaderboard_predictions(y, {"a": a, "b": b}, **options)
    compared = compare_predictions(y, a, b, alternative="greater", **options)
    assert board.get("b").tied_for_best != compared.significant


def test_two_perfect_rankings_may_still_differ():
    y = np.arange(30) % 2
    a, b = 10 * y + np.random.default_rng(0).normal(size=(2, 30))
    low, high = compare_predictions(y, a, b, scoring="roc_auc", **QUICK).confidence_interval
    assert low < -0.1 < 0.1 < high


def test_a_rare_class_leaves_the_bounds_finite():
    y = np.arange(100) % 40 == 0
    a, b = y + np.random.default_rng(0).normal(size=(2, 100))
    result = compare_predictions(y, a, b, scoring="roc_auc", **QUICK)
    assert result.n_undefined > 25
    assert -1 < result.confidence_interval.low < result.confidence_interval.high < 1


def test_one_huge_error_does_not_take_a_mean_past_the_other_rows():
    errors = np.where(np.arange(200) == 7, 1000.0, 1.0)
    (estimate,) = evaluate_predictions(
        0 * errors, errors, scoring="neg_mean_squared_error", **QUICK
    ).values()
    assert estimate.confidence_interval.high <= -0.99


@pytest.mark.parametrize(("scoring", "most"), [(mean_squared_error, 0), (get_scorer("r2"), 1)])
def test_scikit_learns_metrics_keep_to_their_range(scoring, most):
    y = np.random.default_rng(0).normal(size=15)
    predicted = y + np.where(np.arange(15), 0.01, 1)
    (estimate,) = evaluate_predictions(y, predicted, scoring=scoring, method="delta").values()
    assert estimate.confidence_interval.high <= most


def test_a_slice_of_three_groups_blames_the_groups_and_only_itself():
    day = np.arange(1200) // 20
    table = compare_predictions(
        None, bell(1200, 30), bell(1200)[::-1], groups=day, by=day < 3, **SEEDED
    )
    assert table[0].significant
    assert "too few groups" in repr(table)
    assert "too few resamples" not in repr(table)
    (warning,) = (text for text in table.warnings if "could be significant" in text)
    assert warning.startswith("In slice 'True'")
