"""Comparing and evaluating fitted models."""

import functools
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import sklearn.metrics as sk
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import estimator_checks

from skeval import (
    PairedBootstrapComparator,
    compare,
    compare_predictions,
    evaluate,
    evaluate_predictions,
    make_scorer,
    metrics,
)
from skeval.exceptions import SkevalWarning
from tests.helpers import close, few_rows, noisy_labels, small_samples, two_classifiers
from tests.scoring.test_scorer import Fixed

X, y = make_classification(400, n_features=6, flip_y=0.2, random_state=0)
linear = LogisticRegression().fit(X, y)
tree = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
quick = {"n_resamples": 49, "random_state": 0}


@few_rows
def test_real_text_pipelines_with_string_labels(data):
    rows = data("sms_spam").table("sms.csv", keep_default_na=False)
    train, test = rows[:4000], rows[4000:]
    models = [
        make_pipeline(CountVectorizer(), last).fit(train.text, train.label)
        for last in (MultinomialNB(), LogisticRegression())
    ]
    scoring = ["f1_macro", make_scorer("f2", pos_label="spam"), "roc_auc"]
    table = compare(*models, test.text, test.label, scoring=scoring, random_state=0)
    theirs = ["f1_macro", sk.make_scorer(sk.fbeta_score, beta=2, pos_label="spam"), "roc_auc"]
    for result, scorer in zip(table, map(sk.get_scorer, theirs), strict=True):
        close([result.score_a, result.score_b], [scorer(m, test.text, test.label) for m in models])
        assert (result.name_a, result.name_b) == ("MultinomialNB", "LogisticRegression")


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("wrap", [pd.DataFrame, pl.DataFrame, sparse.coo_matrix, np.ndarray.tolist])
def test_any_scoring_on_any_container(wrap):
    scoring = {
        "own": "accuracy",
        "metric": lambda truth, guess: np.mean(truth == guess),
        "sklearn": sk.get_scorer("accuracy"),
        "scorer": lambda model, rows, truth: np.mean(model.predict(rows) == truth),
        "needs the model": lambda model, rows, truth: model.score(rows, truth),
    }
    table = compare(linear, tree, wrap(X), y, scoring=scoring, **quick)
    close(table[0].difference, linear.score(X, y) - tree.score(X, y))
    for result in table:
        close(result.distribution, table[0].distribution)


@few_rows
def test_a_scorer_that_changes_x_gets_real_predictions():
    def flipped(model, rows, truth):
        return np.mean(model.predict(-rows) == truth)

    result = compare(linear, tree, X, y, scoring=[flipped, "neg_log_loss"], **quick)[0]
    expected = compare(linear, tree, -X, y, scoring=["accuracy", "neg_log_loss"], **quick)[0]
    close(result.distribution, expected.distribution)


def test_models_predict_once_and_are_not_changed():
    chances, before = linear.predict_proba(X), pickle.dumps(tree)
    models = Fixed(), Fixed([1, 0])
    scoring = ["f1", "accuracy", "roc_auc", "neg_brier_score", sk.get_scorer("recall")]
    with pytest.warns(SkevalWarning, match="worse than chance"):
        table = compare(*models, chances, y, scoring=scoring, **quick)
    assert models[0].calls == models[1].calls == ["predict", "predict_proba"]
    close(table[2].score_a + table[2].score_b, 1)
    assert table[2].significant
    compare(linear, tree, X, y, **quick)
    assert pickle.dumps(tree) == before


def test_a_model_with_an_extra_class_is_averaged_over_the_true_ones():
    y3 = np.arange(300) % 3
    chances = np.random.default_rng(0).dirichlet(np.ones(4), 300)
    result = evaluate(Fixed([0, 1, 2, 3]), chances, y3, scoring="roc_auc", per_class=False, **quick)
    close(
        result["roc_auc"].score,
        np.mean([sk.roc_auc_score(y3 == c, chances[:, c]) for c in range(3)]),
    )


@few_rows
def test_a_model_that_lacks_a_class_gives_it_no_chance():
    y3 = np.arange(300) % 3
    chances = np.random.default_rng(0).dirichlet(np.ones(2), 300)
    clean = np.column_stack([chances[:, 1], np.zeros(300), chances[:, 0]])
    options = {"scoring": ["roc_auc", "neg_log_loss"], "per_class": False, **quick}
    with pytest.warns(SkevalWarning, match="not trained on 1"):
        result = evaluate(Fixed([2, 0]), chances, y3, **options)
    assert dict(result) == dict(evaluate_predictions(y3, clean, **options))


def test_a_foreign_scorer_that_needs_routed_ids_is_refused():
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = sk.make_scorer(metrics.ndcg_at_k, response_method="predict_proba")
        scorer.set_score_request(groups=True)
    with pytest.raises(ValueError, match="'groups' has a value for each row"):
        compare(linear, tree, X, y, scoring=scorer, groups=np.arange(400) // 5)


@few_rows
def test_regressors_default_to_rmse_where_higher_is_better():
    amounts = np.round(10 * X[:, 0])
    good, bad = (
        LinearRegression().fit(X, amounts),
        DecisionTreeRegressor(max_depth=1).fit(X, amounts),
    )
    result = compare(good, bad, X, amounts, **quick)
    assert (result.metric, result.significant) == ("neg_root_mean_squared_error", True)
    close(result.score_b, -sk.root_mean_squared_error(amounts, bad.predict(X)))
    assert result.interval_b.low < result.score_b < result.interval_b.high < result.score_a


def test_bad_models_are_refused():
    with pytest.raises(NotFittedError):
        compare(linear, make_pipeline(GaussianNB()), X, y)
    with pytest.raises(TypeError, match="compare_predictions"):
        compare(y, y, X, y)
    with pytest.raises(ValueError, match="y has 399 rows but X has 400"):
        compare(linear, tree, X, y[1:])


@small_samples
def test_queries_within_coarser_groups():
    frame = pd.DataFrame(X).assign(user=np.arange(400) // 5).set_index("user")
    scorer = make_scorer("mean_ndcg@3", query_column="user")
    assert compare(linear, tree, frame, y, scoring=scorer, **quick).n_units == 80
    assert (
        compare(linear, tree, frame, y, scoring=scorer, groups=frame.index // 4, **quick).n_units
        == 20
    )
    with pytest.raises(ValueError, match="more than one group"):
        compare(linear, tree, frame, y, scoring=scorer, groups=np.arange(400) % 7)


def four_models():
    rng = np.random.default_rng(0)
    return {
        name: noisy_labels(rng, y, rate)
        for name, rate in zip("abcd", [0.8, 0.7, 0.6, 0.6], strict=True)
    }


@pytest.mark.parametrize("correction", ["holm", "fdr_bh", None])
def test_corrections_apply_within_each_metric(correction):
    comparator = PairedBootstrapComparator(
        ["f1", "accuracy"], correction=correction, random_state=0
    )
    table = comparator.fit_predictions(y, four_models()).results_
    assert [each.name_a + each.name_b for each in table] == ["ab", "ac", "ad", "bc", "bd", "cd"] * 2
    for family in (table[:6], table[6:]):
        raw = np.array([each.pvalue for each in family])
        holm = [min(1, max(q * (raw >= q).sum() for q in raw if q <= p)) for p in raw]
        expected = {"holm": holm, "fdr_bh": stats.false_discovery_control(raw), None: raw}[
            correction
        ]
        close([each.pvalue_adjusted for each in family], expected)
        assert [each.significant for each in family] == [p <= 0.05 for p in expected]
    ab, bc, ac = (table.get(*pair, metric="f1").distribution for pair in ("ab", "bc", "ac"))
    close(ab + bc, ac)


def test_a_baseline_is_always_b():
    comparator = PairedBootstrapComparator(alternative="greater", random_state=0)
    with pytest.raises(ValueError, match="Name a baseline"):
        comparator.fit_predictions(y, four_models())
    table = (
        comparator.set_params(baseline="c").fit_predictions(y, pd.DataFrame(four_models())).results_
    )
    assert [each.name_a + each.name_b for each in table] == ["ac", "bc", "dc"]
    mirrored = table.get("c", "a")
    assert (mirrored.difference, mirrored.alternative) == (-table[0].difference, "less")
    with pytest.raises(KeyError, match="not compared"):
        table.get("a", "b")


def test_the_comparator_is_an_estimator():
    comparator = PairedBootstrapComparator(make_scorer("f2"), **quick)
    for check in (
        "no_attributes_set_in_init",
        "get_params_invariance",
        "set_params",
        "estimator_repr",
        "estimator_cloneable",
        "valid_tag_types",
        "parameters_default_constructible",
    ):
        getattr(estimator_checks, f"check_{check}")("comparator", comparator)
    table = clone(comparator).fit(X, y, estimators=[linear, tree]).results_
    assert (
        table[0].distribution.tolist()
        == compare(linear, tree, X, y, scoring="f2", **quick).distribution.tolist()
    )


def test_an_evaluation_matches_sklearn_and_the_binomial():
    truth, guess, _ = two_classifiers(3000, 3)
    result = evaluate_predictions(truth, guess, scoring=["accuracy", "f1_macro"], random_state=0)
    assert list(result) == ["accuracy", "f1_macro"]
    exact = stats.binomtest((truth == guess).sum(), 3000).proportion_ci()
    close(result["accuracy"].confidence_interval, exact, 1e-3)
    assert (result.confusion_matrix == sk.confusion_matrix(truth, guess)).all()
    expected = np.transpose(sk.precision_recall_fscore_support(truth, guess, average=None))
    for (label, row), values in zip(result.per_class.items(), expected, strict=True):
        close(
            [*(row[name].score for name in ("precision", "recall", "f1")), row["support"]], values
        )
        recall = stats.binomtest(result.confusion_matrix[label, label], row["support"])
        close(row["recall"].confidence_interval, recall.proportion_ci(), 2e-3)


def test_classes_are_evaluated_only_where_there_are_labels():
    assert list(evaluate(linear, X, y, scoring="roc_auc", **quick).per_class) == [0, 1]
    scores = evaluate_predictions(y, -X[:, 0], scoring="roc_auc", **quick)
    assert (scores.per_class, scores.confusion_matrix) == (None, None)
    labels = evaluate_predictions(X > 0, X > 0.3, **quick)
    assert (labels.per_class[2]["support"], labels.confusion_matrix) == ((X[:, 2] > 0).sum(), None)


def test_a_perfect_score_is_not_certain():
    assert evaluate_predictions(y, y)["f1_macro"].confidence_interval.low < 0.995


def test_multiclass_stored_scores_on_both_paths():
    y3 = np.arange(300) % 3
    a, b = np.random.default_rng(0).dirichlet(np.ones(3), (2, 300))
    scoring = ["neg_log_loss", sk.log_loss, sk.get_scorer("neg_log_loss")]
    table = compare_predictions(y3, a, b, scoring=dict(zip("abc", scoring, strict=True)), **quick)
    close([each.distribution for each in table], [table[0].distribution] * 3)


@pytest.mark.parametrize("wrap", [np.array, pd.DataFrame])
def test_a_model_that_works_in_place_changes_nothing(wrap):
    rows = wrap(5 * X + 3)
    greedy = make_pipeline(StandardScaler(copy=False), LogisticRegression()).fit(rows.copy(), y)
    other = GaussianNB().fit(rows, y)
    scoring = ["accuracy", sk.get_scorer("neg_log_loss"), lambda m, r, t: m.score(r, t)]
    table = compare(greedy, other, rows, y, scoring=scoring, **quick)
    assert np.array_equal(rows, 5 * X + 3)
    assert table[0].score_b == table[2].score_b == other.score(rows, y)


@pytest.mark.parametrize("bind", [make_scorer, sk.make_scorer, functools.partial])
def test_options_with_a_value_for_each_row_are_refused(bind):
    scoring = bind(sk.accuracy_score, sample_weight=np.arange(400))
    with pytest.raises(ValueError, match="cannot follow the rows"):
        compare(linear, tree, X, y, scoring=scoring)


@pytest.mark.parametrize("scoring", ["roc_auc", sk.roc_auc_score, sk.get_scorer("roc_auc")])
def test_stored_scores_are_never_matched_to_the_wrong_class(scoring):
    words, chance = np.array(["ok", "died"])[y], linear.predict_proba(X)[:, 1]
    with pytest.raises(ValueError, match="pos_label"):
        evaluate_predictions(words, chance, scoring=scoring)
    named = pd.DataFrame({"ok": 1 - chance, "died": chance})
    (estimate,) = evaluate_predictions(words, named, scoring=scoring, **quick).values()
    close(estimate.score, sk.roc_auc_score(y, chance))
