"""make_metric, scores of items, lists of ids, and the notice of a long wait."""

import pickle
import time

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics as sk
from scipy import stats
from sklearn.dummy import DummyRegressor

from skeval import (
    BootstrapSearchCV,
    align_rankings,
    compare_predictions,
    evaluate_predictions,
    make_metric,
    make_scorer,
    metrics,
)
from skeval.exceptions import SkevalWarning
from tests.helpers import close, few_rows
from tests.inputs.entry_points import QUICK, fitted, stored
from tests.metrics.test_operating_points import X, chance, model, y
from tests.metrics.test_ranking import RUNS, TREC
from tests.metrics.text_metrics import bleu, wer

pytestmark = few_rows
rng = np.random.default_rng(0)
sales = rng.gamma(3, size=200)
a, b = sales + rng.normal(size=(2, 200))


def errors_and_sales(y_true, y_pred):
    return np.column_stack([np.abs(y_true - y_pred), y_true])


wape = make_metric(errors_and_sales, np.divide, greater_is_better=False, name="wape")


def slow_wape(y_true, y_pred, sample_weight=None):
    error, total = np.average(errors_and_sales(y_true, y_pred), 0, sample_weight)
    return -error / total


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"groups": np.arange(200) // 5},
        {"sample_weight": sales},
        {"block_length": 5},
        {"method": "permutation"},
    ],
)
def test_a_made_metric_equals_the_plain_function_on_every_resample(options):
    by_floats = make_metric(
        errors_and_sales, lambda e, s: float(e) / s, greater_is_better=False, vectorized=False
    )
    scoring = {"arrays": wape, "floats": by_floats, "plain": slow_wape}
    *made, plain = compare_predictions(sales, a, b, scoring=scoring, **options, **QUICK)
    for each in made:
        close(each.distribution, plain.distribution)
        close(each.score_a, plain.score_a)


def test_a_made_metric_pickles_by_public_names():
    stored_scorer = pickle.dumps(make_scorer(wape))
    assert b"skeval.metrics." not in stored_scorer
    assert pickle.loads(stored_scorer) == make_scorer(wape)


@fitted
def test_a_made_metric_of_probabilities(run):
    brier = make_metric(
        lambda t, p: (t - p) ** 2, greater_is_better=False, response_method="predict_proba"
    )
    close(run(model, X, y, scoring=brier), -sk.brier_score_loss(y, chance))


@stored
@pytest.mark.parametrize(
    "rows", [["a b", "c"], [["a", "b"], ["c"]], [["a"], ["c"]], [{"a"}, {1, 2}]]
)
def test_the_statistics_get_the_rows_as_given_once_for_each_model(run, rows):
    seen = []
    metric = make_metric(lambda t, p: seen.append((t, p)) or [0.5, 1], greater_is_better=True)
    assert run(rows, rows, scoring=metric) == 0.75
    assert seen in ([(rows, rows)], [(rows, rows)] * 2)


@pytest.mark.parametrize(
    ("statistics", "formula", "message"),
    [
        ([1, 2], None, "a row for each of the 3 rows"),
        ([1, np.nan, 2], None, "missing value .* at position 1"),
        ([[1, 2], [1, 2], [np.inf, 2]], np.divide, "infinite at position 2"),
        ([1, "x", 2], None, "'x' at position 1"),
        ([[1, 2], [1, 2], [1]], np.divide, "differ in length, first at position 2"),
        (np.ones((3, 2)), None, "needs a formula"),
        (np.ones((3, 2)), lambda a, b: (a / b).mean(), "one number for each resample"),
        (np.ones((3, 2)), lambda a, b: (a, b), "one number for each resample"),
        (np.ones((3, 2)), lambda a, b: a / b if b else 0, "vectorized=False"),
    ],
)
def test_bad_statistics_and_formulas_are_refused_at_once(statistics, formula, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make_metric(lambda *_: statistics, formula, greater_is_better=True)([1, 2, 3], [1, 2, 3])


@pytest.mark.parametrize(("metric", "sign"), [(bleu, 1), (wer, -1)], ids=["bleu", "wer"])
def test_real_translations(data, metric, sign):
    ted = data("ted_translations")
    names = "reference", "system_1", "system_2"
    texts = [(ted.folder / f"{name}.txt").read_text().splitlines() for name in names]
    result, expected = (
        compare_predictions(*texts, scoring=metric, block_length=1),
        ted.answers()[metric.name],
    )
    close([result.score_a, result.score_b], [sign * expected[name] for name in names[1:]])
    assert result.standard_error == pytest.approx(expected["standard_error"], rel=0.03)
    bounds = sorted(sign * np.array(result.confidence_interval))
    assert bounds == pytest.approx(
        expected["interval_of_1_minus_2"], abs=0.12 * result.standard_error
    )


def test_scores_of_items_follow_the_paired_t_test():
    result, expected = compare_predictions(None, a, b, random_state=0), stats.ttest_rel(a, b)
    assert (result.metric, result.difference) == ("mean", pytest.approx((a - b).mean()))
    assert result.confidence_interval == pytest.approx(expected.confidence_interval(), abs=0.01)
    assert compare_predictions(None, a, b, scoring="neg_mean").score_b == pytest.approx(-b.mean())


@stored
def test_generations_are_averaged_and_items_weighted(run):
    passed = rng.random((200, 4)) < 0.6
    expected = np.average(passed.mean(axis=1), weights=sales)
    options = {"scoring": None, "sample_weight": sales, "groups": np.arange(200) // 2}
    close(run(None, passed, **options), expected)
    close(run(None, [[1, 0], [1], [0, 0, 0, 1]], scoring="mean"), 1.75 / 3)


def test_scores_of_0_and_1_are_a_proportion():
    low = evaluate_predictions(None, [True] * 60, random_state=0)["mean"].confidence_interval.low
    assert low == pytest.approx(stats.binomtest(60, 60).proportion_ci().low, abs=0.003)
    result = compare_predictions(None, a > 2, b > 3, method="mcnemar")
    wins, losses = ((a > 2) & (b <= 3)).sum(), ((a <= 2) & (b > 3)).sum()
    close(result.pvalue, stats.binomtest(wins, wins + losses).pvalue)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scoring": "accuracy"}, "needs y_true"),
        ({"stratify": True}, "needs y_true"),
        ({"method": "mcnemar"}, "0 or 1"),
    ],
)
def test_what_scores_of_items_cannot_do(options, message):
    with pytest.raises(ValueError, match=message):
        compare_predictions(None, a, b, **options)


def test_real_runs_from_their_raw_lists(data):
    trec = data("robust03")

    def by_query(file, names, value):
        table = trec.table(file, sep=r"\s+", names=names).groupby("query")
        return {query: dict(zip(rows.doc, rows[value], strict=True)) for query, rows in table}

    relevant = by_query("qrels.txt", ["query", "_", "doc", "grade"], "grade")
    columns = ["query", "_", "doc", "rank", "score", "tag"]
    runs = {run: by_query(f"{run}.run", columns, "score") for run in RUNS}
    grades, scores, queries = align_rankings(relevant, runs)
    for run, expected in trec.table("expected_per_query.csv").sort_values("query").groupby("run"):
        for column, (function, options) in TREC.items():
            found = function(
                grades, scores[run], groups=queries, ties="first", average=None, **options
            )
            close(found, expected[column], 1e-9)


@pytest.mark.parametrize("wrap", [list, pd.Series, lambda each: dict(enumerate(each))])
def test_lists_of_ids(wrap):
    relevant, shown = [{7, 9}, [3], set(), [1]], [[8, 9, 7], np.array([4, 5]), []]
    grades, scores, queries = align_rankings(wrap(relevant), {"new": wrap(shown)})
    found = metrics.average_precision_at_k(grades, scores["new"], groups=queries, average=None)
    close(found, [(1 / 2 + 2 / 3) / 2, 0, 0, 0])


def test_lists_that_cannot_be_aligned():
    with pytest.warns(SkevalWarning, match="left out: 'r'"):
        assert set(align_rankings({"q": [1]}, {"new": {"q": [1], "r": [2]}}).groups) == {"q"}
    with pytest.raises(TypeError, match="can never match"):
        align_rankings([[1]], {"new": [["1"]]})
    for shown, message in [
        ([1, 2, 1], "distinct ids"),
        ({1, 2}, "best first"),
        ("ab", "best first"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            align_rankings([[1]], {"new": [shown]})


def sleepy(y_true, y_pred):
    time.sleep(0.001)
    return -np.abs(y_true - y_pred).mean()


def test_a_long_wait_is_announced_after_the_first_batch():
    # Warnings are errors here, which ends each call at its notice.
    with pytest.raises(SkevalWarning, match=r"about \d+ minutes.*make_metric"):
        evaluate_predictions(sales, a, scoring=sleepy, n_resamples=200_000)
    search = BootstrapSearchCV(DummyRegressor(), {}, scoring=sleepy, cv=10, n_resamples=5000)
    with pytest.raises(SkevalWarning, match="will take about"):
        search.fit(a[:, None], sales)


def test_the_notice_is_not_kept_on_the_result(monkeypatch):
    monkeypatch.setattr("skeval._resampling.engine._LONG_SECONDS", 0)
    with pytest.warns(SkevalWarning, match="will take about"):
        assert not evaluate_predictions(None, rng.random(300), **QUICK).warnings
