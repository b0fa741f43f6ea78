"""Inputs as users really hold them give the clean result, or a message that names the cause."""

import datetime
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn.metrics as sk
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import skeval
from skeval import (
    Runs,
    align_rankings,
    compare,
    compare_predictions,
    evaluate,
    evaluate_predictions,
    leaderboard_predictions,
    make_metric,
    make_scorer,
    metrics,
)
from skeval.exceptions import SkevalWarning, UndefinedMetricWarning
from tests.helpers import close, few_rows, rngs, small_samples, two_classifiers
from tests.inputs.entry_points import QUICK, Echo, fitted, stored

pytestmark = few_rows
A, B = np.random.default_rng(0).random((2, 100))
X, y = make_classification(300, n_features=4, random_state=0)
WORDS = np.array(["ham", "spam"])[y]
MODEL = LogisticRegression().fit(X, WORDS)


@pytest.mark.parametrize(
    ("first", "second", "is_refused"),
    [
        (range(100), range(1, 101), True),
        ([f"q{i}" for i in range(100)], [f"q{i + 1}" for i in range(100)], True),
        (range(100), range(500, 600), False),
        (range(100), [f"q{i}" for i in range(100)], False),
        (range(100), [*range(50), *range(51, 101)], False),
    ],
)
def test_results_on_different_items(first, second, is_refused):
    a, b = pd.Series(A, index=first), pd.Series(B, index=second)
    if not is_refused:
        assert not compare_predictions(None, a, b, **QUICK).warnings
        return
    with pytest.raises(ValueError, match=r"different ids.*align_scores"):
        compare_predictions(None, a, b, **QUICK)
    with pytest.raises(ValueError, match="different ids"):
        leaderboard_predictions(None, [a, b], **QUICK)


def test_predictions_for_other_items_than_the_truth():
    truth, guess = pd.Series(A, index=range(5, 105)), pd.Series(B, index=range(6, 106))
    with pytest.raises(ValueError, match="different ids"):
        metrics.mean_absolute_error(truth, guess)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("top", [1, 100])
def test_an_id_among_the_samples_of_an_item(frame, top):
    scores = np.round(top * A)
    with pytest.raises(ValueError, match="'doc_id' of pred is unlike"):
        evaluate_predictions(None, frame({"doc_id": np.arange(100), "acc": scores}), **QUICK)
    with pytest.raises(ValueError, match="'doc_id' of predictions"):
        leaderboard_predictions(None, frame({"doc_id": np.arange(100), "acc": scores}))
    assert not evaluate_predictions(None, frame({"a": scores, "b": top * B}), **QUICK).warnings


LONG = {"user": [1, 1, 2], "item": [10, 11, 12]}
SHOWN = {1: [11, 13], 2: [13, 12]}
TABLES = [
    pd.DataFrame,
    pl.DataFrame,
    pa.table,
    lambda columns: pd.DataFrame(columns).to_dict("records"),
    lambda columns: pd.DataFrame(columns).to_records(index=False),
    lambda columns: list(pd.DataFrame(columns).itertuples(index=False)),
]


def recalls(relevant, ranking, k=1):
    truth, scores, queries = align_rankings(relevant, {"model": ranking})
    return metrics.recall_at_k(truth, scores["model"], groups=queries, k=k, average=None).tolist()


@pytest.mark.parametrize("table", TABLES)
def test_long_tables_of_judgements_and_rankings(table):
    assert recalls(table(LONG), SHOWN) == [0.5, 0]
    assert recalls(table(LONG | {"relevance": [0, 2, 1]}), SHOWN) == [1, 0]
    shown = {"query_id": [2, 2, 1, 1], "doc_id": [12, 13, 13, 11]}
    assert recalls(table(LONG), table(shown)) == [0, 1]
    assert recalls(table(LONG), table(shown | {"score": [1, 2, 1, 2]})) == [0.5, 0]
    assert recalls(table(LONG), table(shown | {"rank": [2, 1, 2, 1]})) == [0.5, 0]
    with pytest.raises(ValueError, match="better rank"):
        recalls(table(LONG), table(shown | {"rank": [2, 1, 2, 1], "score": [2, 1, 2, 1]}))
    with pytest.raises(ValueError, match="'stars' of relevant would not be read"):
        recalls(table(LONG | {"stars": [0, 2, 1]}), SHOWN)


@pytest.mark.parametrize(
    "relevant",
    [
        pd.DataFrame(LONG).set_index("user")["item"],
        pd.DataFrame(LONG).groupby("user")["item"].agg(list),
        pd.DataFrame(LONG).assign(grade=1).set_index(["user", "item"])["grade"],
        pl.DataFrame({"user": [1, 2], "item": [[10, 11], [12]]}),
    ],
)
def test_other_forms_of_judgements(relevant):
    assert recalls(relevant, SHOWN) == [0.5, 0]


@pytest.mark.parametrize("matrix", [sparse.csr_array, sparse.coo_matrix])
def test_a_matrix_of_users_by_items(matrix):
    bought = matrix([[0, 0, 1, 1], [0, 0, 1, 0]])
    assert recalls(bought, [[3, 0], [1, 2]]) == [0.5, 0]
    assert recalls(bought, pa.array([[3, 0], [1, 2]])) == [0.5, 0]
    assert recalls(bought, matrix([[0.1, 0.2, 0.3, 0.9], [0.1, 0.2, 0.8, 0.4]])) == [0.5, 1]
    with pytest.raises(ValueError, match="pass a sparse matrix"):
        recalls(bought.toarray(), [[3, 0], [1, 2]])


@pytest.mark.parametrize(
    "relevant",
    [[(1, 10), (1, 11), (2, 12)], pd.DataFrame({"who": [1, 1, 2], "what": [10, 11, 12]})],
)
def test_a_long_table_without_known_names_gets_a_message(relevant):
    with pytest.raises(ValueError, match="named 'query' and 'item'"):
        align_rankings(relevant, {"model": [[10], [11], [12]]})


@pytest.mark.parametrize(
    "wrap", [lambda a: a, lambda a: pa.chunked_array([a]), lambda a: pa.table({"y": a})]
)
@pytest.mark.parametrize("nulls", ["mask", "encode"])
def test_a_missing_label_in_an_arrow_dictionary(wrap, nulls):
    labels = wrap(pa.array(["a", None, "b"]).dictionary_encode(null_encoding=nulls))
    with pytest.raises(ValueError, match="missing value"):
        metrics.accuracy_score(labels, ["a", "b", "b"])


AT_THRESHOLD = np.tile(np.float32([0.1, 0.7]), 50)


@stored
def test_a_float32_at_the_threshold_is_positive(run):
    truth = np.arange(100) % 2
    assert run(truth, AT_THRESHOLD, scoring=make_scorer("recall", threshold=0.7)) == 1
    assert run(truth, AT_THRESHOLD, scoring="net_benefit@70%") == 0.5


@fitted
def test_so_it_is_from_a_model(run):
    truth, table = np.arange(100) % 2, np.column_stack([1 - AT_THRESHOLD, AT_THRESHOLD])
    assert (
        run(Echo().fit(table, truth), table, truth, scoring=make_scorer("recall", threshold=0.7))
        == 1
    )


def test_a_made_metric_reads_the_name_of_its_parameter():
    def chance(y_true, y_proba):
        return y_proba

    ham, spam = MODEL.predict_proba(X).mean(axis=0)
    mean = make_metric(chance, greater_is_better=True)
    close(make_scorer(mean)(MODEL, X, WORDS), spam)
    close(make_scorer(mean, pos_label="ham")(MODEL, X, WORDS), ham)
    close(
        make_scorer(make_metric(chance, greater_is_better=True, pos_label="ham"))(MODEL, X, WORDS),
        ham,
    )
    close(evaluate(MODEL, X, WORDS, scoring=mean, pos_label="ham", **QUICK)["chance"].score, ham)
    close(
        [mean(None, A), evaluate_predictions(None, A, scoring=mean, **QUICK)["chance"].score],
        A.mean(),
    )
    with pytest.raises(ValueError, match="needs y_true"):
        evaluate_predictions(None, A, scoring=make_metric(np.subtract, greater_is_better=True))


@pytest.mark.parametrize(
    "model", [KMeans(3, n_init=1), make_pipeline(KMeans(3, n_init=1)), GaussianMixture(3)]
)
def test_cluster_ids_are_not_classes(model):
    rows, blobs = make_blobs(150, random_state=0)
    with pytest.raises(ValueError, match="adjusted_rand_score"):
        evaluate(model.fit(rows), rows, blobs, **QUICK)
    assert evaluate(model, rows, blobs, scoring="adjusted_rand_score", **QUICK)


def test_slices_with_different_classes():
    truth, guess, _ = two_classifiers(900, 3)
    by = (truth < 2) & (np.arange(900) % 2 == 0)
    with pytest.warns(SkevalWarning, match="only one of two slices has 2"):
        evaluate_predictions(truth, guess, by=by, **QUICK)
    shared = make_scorer("recall_macro", labels=[0, 1])
    assert not evaluate_predictions(
        truth, guess, by=by, scoring=[shared, "accuracy"], **QUICK
    ).warnings


def test_a_users_own_error_on_a_slice_is_named():
    def failing(y_true, y_pred):
        if len(y_true) < 20:
            raise ValueError("my bug")
        return -np.mean(abs(y_true - y_pred))

    with pytest.warns(UndefinedMetricWarning, match=r"your function raised ValueError\('my bug'\)"):
        evaluate_predictions(A, B, scoring=failing, by=np.arange(100) < 10, **QUICK)


def keys_of(*labels):
    by = np.resize(np.array(labels, dtype=object), 100)
    scores = evaluate_predictions(None, A, by=by, **QUICK)
    by_value = {value: key for key, value in scores.to_metrics().items()}
    return [by_value[scores.slices[label]["mean"].score] for label in labels]


def test_a_key_depends_on_its_own_slice():
    assert keys_of("<65", ">65", ">=65") == [
        "mean/lt_65/score",
        "mean/gt_65/score",
        "mean/ge_65/score",
    ]
    assert keys_of(">65", "New York", "65+") == [
        "mean/gt_65/score",
        "mean/New_York/score",
        "mean/65_/score",
    ]
    assert keys_of("C++", "C#") == keys_of("C++", "C#", "C!")[:2]
    assert len(set(keys_of("a b", "a_b", "a/b"))) == 3


@small_samples
@given(rngs, st.sampled_from(["adjusted", "delta"]), st.booleans())
def test_every_result_is_strict_json_with_undefined_slices(rng, method, has_groups):
    truth = np.arange(60) % 2
    a, b = truth + rng.normal(size=(2, 60))
    by = np.where(np.isin(np.arange(60), [1, 3]), "one class", rng.choice(["x", "y"], 60))
    groups = np.arange(60) // 6 if has_groups else None
    options = {"scoring": "roc_auc", "by": by, "method": method, "groups": groups, **QUICK}
    table = compare_predictions(truth, a, b, **options)
    evaluation = evaluate_predictions(truth, a, **options)
    board = leaderboard_predictions(truth, [a, b], **options)
    for result in (table, table[1], table.gate(), evaluation, evaluation.gaps, board):
        text = json.dumps(result.to_dict(), allow_nan=False)
        again = type(result).from_dict(json.loads(text))
        assert (again, repr(again)) == (result, repr(result))


@pytest.mark.parametrize("unit", ["ns", "us"])
def test_slices_of_dates(unit):
    days = np.resize(np.array(["2024-01-01", "2024-02-01"], dtype=f"datetime64[{unit}]"), 100)
    labels = list(evaluate_predictions(None, A, by=days, **QUICK).slices)
    assert labels == [str(datetime.datetime(2024, month, 1)) for month in (1, 2)]


def test_slices_of_ordered_categories():
    levels = ["low", "mid", "high"]
    values = np.resize(levels[::-1], 100)
    ordered = pd.Categorical(values, levels, ordered=True)
    for by in (
        ordered,
        pd.Series(ordered),
        pl.Series(values, dtype=pl.Enum(levels)),
        pa.array(ordered),
    ):
        slices = evaluate_predictions(None, A, by=by, **QUICK).slices
        assert list(slices) == levels
        close(slices["low"]["mean"].score, A[values == "low"].mean())


def test_a_leaderboard_exports_its_slices():
    by = np.resize(["north", "south"], 100)
    board = leaderboard_predictions(None, {"a": A, "b": B}, by=by, **QUICK)
    frame = board.to_pandas().set_index("name")
    close(frame.loc["b", ["score", "score/south"]].astype(float), [B.mean(), B[1::2].mean()])
    close(board.to_metrics()["mean/b/south/score"], B[1::2].mean())
    close(board.to_metrics()["mean/b/score"], B.mean())


@pytest.mark.parametrize("method", ["adjusted", "delta"])
def test_within_one_group_the_rows_are_resampled(method):
    scores = np.random.default_rng(0).random(1200)
    hospital = np.arange(1200) % 4
    options = {"method": method, "n_resamples": 1999, "random_state": 0}
    result = evaluate_predictions(None, scores, groups=hospital, by=hospital, **options)
    errors = [scores[hospital == each].std() / np.sqrt(300) for each in range(4)]
    close([part["mean"].standard_error for part in result.slices.values()], errors, 1e-3)
    close(result.gaps.get("0", "1").standard_error, np.hypot(*errors[:2]), 1.5e-3)
    assert "only one group, so its rows are resampled" in repr(result)
    table = compare_predictions(None, scores, scores[::-1], groups=hospital, by=hospital, **options)
    assert np.isfinite([each.confidence_interval for each in table[1:]]).all()


def test_an_interval_stays_within_the_range_of_its_score():
    brier = evaluate_predictions(A > 0.5, B, scoring="neg_brier_score", n_resamples=9)
    assert brier["neg_brier_score"].confidence_interval == (-1, 0)
    assert evaluate_predictions(None, A > 0.5, n_resamples=9)["mean"].confidence_interval == (0, 1)


def test_one_score_for_each_seed():
    with pytest.raises(TypeError, match=r"result on every item.*ttest_ind"):
        Runs([0.81, 0.82, 0.80])


@pytest.mark.parametrize(
    "name", ["precision", "ppv", "recall", "average_precision", "jaccard", "lift@10%"]
)
def test_pos_label_serves_every_entry_point(name):
    expected = make_scorer(name, pos_label="ham")(MODEL, X, WORDS)
    other = GaussianNB().fit(X, WORDS)
    outputs = {"y_pred": MODEL.predict(X), "y_score": MODEL.predict_proba(X)[:, 0]}
    options = {"scoring": name, "pos_label": "ham", "random_state": 0}
    first, second = np.split(np.arange(600), 2)
    folds = {"cv": [(first, second), (second, first)], **options}
    twice = np.vstack([X, X]), np.tile(WORDS, 2)
    options |= QUICK
    comparator = skeval.PairedBootstrapComparator(**options)
    search = skeval.BootstrapSearchCV(MODEL, {}, **folds | QUICK).fit(*twice)
    found = [
        evaluate(MODEL, X, WORDS, **options)[name].score,
        evaluate_predictions(WORDS, outputs, **options)[name].score,
        compare(MODEL, other, X, WORDS, **options).score_a,
        compare_predictions(WORDS, outputs, outputs, **options).score_a,
        skeval.leaderboard({"a": MODEL, "b": other}, X, WORDS, **options).get("a").score,
        leaderboard_predictions(WORDS, {"a": outputs, "b": outputs}, **options).get("a").score,
        comparator.fit(X, WORDS, estimators=[MODEL, other]).results_[0].score_a,
        skeval.compare_cv(MODEL, other, *twice, **folds).score_a,
        search.best_score_,
    ]
    close(found, expected)
    close(search.score(X, WORDS), make_scorer(name, pos_label="ham")(search, X, WORDS))


def test_pos_label_leaves_other_metrics_and_a_scorers_own_alone():
    scoring = {
        "own": make_scorer("recall", pos_label="ham"),
        "threshold": make_scorer("accuracy", threshold=0.9),
        **{name: name for name in ("ppv", "f1_macro", "accuracy", "roc_auc_ovr", "neg_log_loss")},
    }
    result = evaluate(MODEL, X, WORDS, scoring=scoring, pos_label="spam", **QUICK)
    predicted, chances = MODEL.predict(X), MODEL.predict_proba(X)[:, 1]
    expected = [
        sk.recall_score(WORDS, predicted, pos_label="ham"),
        sk.accuracy_score(y, chances >= 0.9),
        sk.precision_score(WORDS, predicted, pos_label="spam"),
        sk.f1_score(WORDS, predicted, average="macro"),
        sk.accuracy_score(WORDS, predicted),
        sk.roc_auc_score(y, chances),
        -sk.log_loss(y, chances),
    ]
    close([estimate.score for estimate in result.values()], expected)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_by_names_columns_of_x(frame):
    rows = frame({"signal": X[:, 0], "region": np.arange(300) % 2, "age": np.arange(300) % 3})
    model = LogisticRegression().fit(rows, y)
    for names in ("region", ["region", "age"]):
        assert evaluate(model, rows, y, by=names, **QUICK) == evaluate(
            model, rows, y, by=rows[names], **QUICK
        )
    with pytest.raises(ValueError, match="Did you mean 'region'"):
        evaluate(model, rows, y, by="regoin")
