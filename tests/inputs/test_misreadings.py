"""Inputs that can be read in a way that their owner did not mean."""

import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics as sk
from matplotlib.figure import Figure
from sklearn.datasets import make_classification
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression, Ridge

from skeval import (
    BootstrapSearchCV,
    compare,
    compare_cv,
    compare_predictions,
    evaluate_predictions,
    make_scorer,
    metrics,
)
from skeval.exceptions import SkevalWarning, UndefinedMetricWarning
from skeval.plot import AtKDisplay, GainDisplay, RocDisplay
from tests.helpers import close, few_rows, two_classifiers, two_rankers
from tests.inputs.entry_points import QUICK, Echo, fitted, stored

pytestmark = few_rows
X, y = make_classification(300, flip_y=0.2, random_state=0)
model = LogisticRegression().fit(X, y)
chances, words = model.predict_proba(X), np.array(["ham", "spam"])[y]


def drawn(display, *data, **options):
    return display.from_predictions(*data, ax=Figure().subplots(), **options)


def wer(y_true, y_pred):
    return np.mean(y_true != y_pred)


def spread(y_true, y_score):
    return np.abs(y_true - y_score).mean()


@fitted
@pytest.mark.parametrize(
    "loss", [wer, spread, sk.make_scorer(wer), lambda model, X, y: wer(y, model.predict(X))]
)
def test_a_loss_that_is_taken_for_a_score_is_refused(run, loss):
    with pytest.raises(ValueError, match=r"lower for perfect.*greater_is_better=False"):
        run(model, X, y, scoring=loss)


@stored
def test_a_stored_loss_is_refused_unless_it_says_so(run):
    with pytest.raises(ValueError, match=r"make_scorer\(wer, greater_is_better=False\)"):
        run(y, model.predict(X), scoring=wer)
    assert run(y, model.predict(X), scoring=make_scorer(wer, greater_is_better=False)) < 0


def test_without_a_direction_a_verdict_says_higher():
    def hits(y_true, y_pred):
        return np.mean(y_true == y_pred)

    data = y, y, model.predict(X)
    for scoring in (hits, [hits]):
        report = repr(compare_predictions(*data, scoring=scoring, **QUICK))
        assert "A is higher" in report
        assert "better" not in report
    declared = make_scorer(hits, greater_is_better=True)
    assert "A is better" in repr(compare_predictions(*data, scoring=declared, **QUICK))


@fitted
def test_a_parameter_named_for_scores_gets_them_where_there_are_any(run):
    def area(y_true, y_score):
        return sk.roc_auc_score(y_true, y_score)

    close(run(model, X, y, scoring=area), sk.roc_auc_score(y, chances[:, 1]))
    ridge = Ridge().fit(X, y)
    close(run(ridge, X, y, scoring=area), sk.roc_auc_score(y, ridge.predict(X)))


def test_the_advice_for_a_model_with_only_predict_keeps_the_others_scores():
    class Booster:
        def predict(self, X):
            return model.predict_proba(X)[:, 1]

    with pytest.raises(ValueError, match="response_method=") as caught:
        compare(Booster(), model, X, y, scoring="roc_auc")
    methods = eval(str(caught.value).split("response_method=")[1].split(" to ")[0])
    result = compare(
        Booster(), model, X, y, scoring=make_scorer("roc_auc", response_method=methods)
    )
    close([result.score_a, result.score_b], sk.roc_auc_score(y, chances[:, 1]))


@stored
@pytest.mark.parametrize("coding", [[0, 1], [-1, 1]])
def test_labels_may_serve_as_scores(run, coding):
    found = run(y, np.take(coding, model.predict(X)), scoring="roc_auc")
    close(found, sk.balanced_accuracy_score(y, model.predict(X)))


@pytest.mark.parametrize("scoring", ["neg_log_loss", sk.log_loss])
def test_the_same_probabilities_at_two_precisions_tie(scoring):
    truth = np.arange(400) % 2
    of_truth = np.where(np.arange(400) % 21 == 0, 0, 0.75)
    p = np.where(truth, of_truth, 1 - of_truth)
    table, narrow, wide = np.column_stack([1 - p, p]), Echo("float32"), Echo("float64")
    assert compare_predictions(truth, p.astype("f4"), p, scoring=scoring, **QUICK).difference == 0
    assert compare_cv(narrow, wide, table, truth, scoring=scoring, cv=2).difference == 0
    models = narrow.fit(table, truth), wide.fit(table, truth)
    assert compare(*models, table, truth, scoring=scoring, **QUICK).difference == 0
    search = BootstrapSearchCV(wide, {"dtype": ["f4", "f8"]}, scoring=scoring, cv=2, **QUICK)
    with pytest.warns(SkevalWarning, match="All candidates have the same"):
        search.fit(table, truth)


@stored
@pytest.mark.parametrize(
    "headers", [["p_spam", "p_ham"], ["Spam score", "Ham score"], ["spam", "ham", "eggs"]]
)
def test_columns_are_read_by_their_names(run, headers):
    frame = pd.DataFrame(dict(zip(headers, [*chances.T[::-1], 0], strict=False)))
    expected = sk.roc_auc_score(y, chances[:, 1])
    close(run(words, frame, scoring=make_scorer("roc_auc", pos_label="spam")), expected)
    close(run(words, frame, scoring="roc_auc"), expected)
    close(run(words, frame, scoring="neg_log_loss"), -sk.log_loss(y, chances))
    close(metrics.roc_auc_score(words, frame, pos_label="spam"), expected)
    close(drawn(RocDisplay, words, frame, pos_label="spam", **QUICK).areas["model"], expected)


def test_names_come_before_labels_and_numbers_do_not():
    frame = pd.DataFrame({"pear": [0.8, 0.4], "fig": [0.2, 0.6]})
    expected = -np.log([0.8, 0.6]).mean()
    close(metrics.log_loss(["pear", "fig"], frame, labels=["fig", "pear"]), expected)
    close(metrics.log_loss([1, 0], pd.DataFrame(frame.to_numpy()), labels=[1, 0]), expected)


@stored
def test_a_series_that_is_named_for_the_other_class_is_refused(run):
    with pytest.raises(ValueError, match="named 'p_ham'"):
        run(
            words,
            pd.Series(chances[:, 0], name="p_ham"),
            scoring=make_scorer("roc_auc", pos_label="spam"),
        )


@stored
def test_multilabel_columns_are_matched_by_name(run):
    tags = pd.DataFrame(X[:, :3] > 0, columns=["a", "b", "c"])
    assert run(tags, tags[["c", "a", "b"]], scoring="f1_macro") == 1
    with pytest.raises(ValueError, match="'a' in another place"):
        run(tags, tags.set_axis(["b", "a", "z"], axis=1), scoring="f1_macro")


@stored
def test_labels_that_contradict_the_order_of_the_scores_are_refused(run):
    rng = np.random.default_rng(0)
    codes = rng.integers(12, size=900)
    scores = 3 * np.eye(12)[codes] + rng.normal(size=(900, 12))
    output = {"y_pred": scores.argmax(axis=1).astype(str), "y_score": scores}
    with pytest.raises(ValueError, match=r"largest columns .* disagree"):
        run(codes.astype(str), output, scoring="roc_auc")
    in_order = make_scorer("roc_auc", labels=list(map(str, range(12))))
    assert run(codes.astype(str), output, scoring=in_order) > 0.95


@pytest.mark.parametrize("stray", ["spam ", "Spam", "spam\xa0", "\ufeffspam", "", "nan"])
def test_a_second_spelling_is_refused(stray):
    dirty = np.array([stray, *words[1:]], dtype=object)
    scorer, predicted = (
        make_scorer("roc_auc", pos_label="spam"),
        np.where(chances[:, 1] > 0.5, "spam", "ham"),
    )
    for call in (
        lambda: metrics.roc_auc_score(dirty, chances[:, 1], pos_label="spam"),
        lambda: metrics.f1_score(words, dirty, average="macro"),
        lambda: metrics.confusion_matrix(dirty, dirty),
        lambda: metrics.gain_curve(dirty, chances[:, 1], pos_label="spam"),
        lambda: compare_predictions(dirty, *chances.T, scoring=scorer, **QUICK),
        lambda: evaluate_predictions(dirty, predicted, **QUICK),
        lambda: evaluate_predictions(
            y, y, groups=[stray.replace("Spam", " spam"), "spam", *map(str, range(298))], **QUICK
        ),
        lambda: make_scorer("f1_macro")(Echo().fit(X, words), chances, dirty),
        lambda: drawn(GainDisplay, dirty, chances[:, 1], pos_label="spam"),
    ):
        with pytest.raises(ValueError, match=r"one way|missing value"):
            call()


def test_any_two_pandas_inputs_in_different_orders_are_refused():
    a, score = pd.Series(y), pd.Series(chances[:, 1])
    b, shuffled = a.sample(frac=1, random_state=0), score.sample(frac=1, random_state=0)
    for call in (
        lambda: compare_predictions(y, a, b, **QUICK),
        lambda: evaluate_predictions(y, {"y_pred": a, "y_score": shuffled}, **QUICK),
        lambda: evaluate_predictions(y, a, sample_weight=shuffled, **QUICK),
        lambda: drawn(GainDisplay, y, {"a": score, "b": shuffled}),
    ):
        with pytest.raises(ValueError, match="different order"):
            call()
    # Predictions for a shuffled y come with a default index.
    assert metrics.accuracy_score(b, pd.Series(b.to_numpy())) == 1


@fitted
@pytest.mark.parametrize("scoring", ["roc_auc", sk.get_scorer("roc_auc")])
def test_an_outlier_detector_against_ones_for_anomalies_is_refused(run, scoring):
    with pytest.raises(ValueError, match="-1 for outliers"):
        run(IsolationForest(n_estimators=3, random_state=0).fit(X), X, y, scoring=scoring)


@stored
def test_ids_that_are_taken_for_grades_are_refused(run):
    bought, shown = np.random.default_rng(0).random((2, 300, 500)).argsort()[..., :10]
    for call in (
        lambda: run(bought, shown, scoring="mean_ndcg@10"),
        lambda: metrics.ndcg_at_k(bought, shown),
        lambda: drawn(AtKDisplay, bought, shown),
    ):
        with pytest.raises(ValueError, match="align_rankings"):
            call()


@stored
def test_decimals_are_numbers(run):
    truth, guess = ([Decimal(f"{value:.2f}") for value in X[:, i]] for i in (0, 1))
    expected = sk.root_mean_squared_error(X[:, 0].round(2), X[:, 1].round(2))
    close(run(truth, guess, scoring=None), -expected)
    close(run(truth, guess, scoring=sk.root_mean_squared_error), -expected)


@stored
def test_amounts_that_would_be_scored_as_classes_are_refused(run):
    truth = [f"{value:.3f}".replace(".", ",") for value in X[:, 0]]
    with pytest.raises(ValueError, match="amounts or classes"):
        run(truth, truth[::-1], scoring=None)
    assert run(np.arange(300), np.arange(300), scoring=None) == 1


def test_a_label_that_a_resample_lacks_is_left_out():
    tags = np.eye(50)[np.r_[0:50, [0] * 200]]
    low, high = evaluate_predictions(tags, tags, **QUICK)["f1_macro"].confidence_interval
    assert 0.9 < low < high == 1
    rng = np.random.default_rng(0)
    tags = rng.random((2000, 10)) < 0.3
    tags[:, 0] = np.arange(2000) % 700 == 0
    good, poor = (shift * tags + rng.normal(size=tags.shape) for shift in (3, 0.1))
    assert compare_predictions(tags, good, poor, scoring="roc_auc", **QUICK).significant


@stored
@pytest.mark.parametrize("multilabel", [False, True])
def test_a_weightless_class_is_left_out(run, multilabel):
    truth, pred, _ = two_classifiers(n_classes=3)
    expected = sk.f1_score(truth, pred, labels=[0, 1], average="macro", sample_weight=truth < 2)
    data = (np.eye(3)[truth], np.eye(3)[pred]) if multilabel else (truth, pred)
    close(run(*data, scoring="f1_macro", sample_weight=truth < 2), expected)


@stored
@pytest.mark.parametrize("scale", [1 / 400, 1e-200, 1e160])
def test_the_scale_of_the_weights_does_not_matter(run, scale):
    for names, (truth, output, _) in {
        "odds_ratio f1 matthews_corrcoef r2": two_classifiers(),
        "roc_auc average_precision lift@10%": two_rankers(),
    }.items():
        for name in names.split():
            found = run(truth, output, scoring=name, sample_weight=np.full(400, scale))
            close(found, run(truth, output, scoring=name))


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_scale_of_the_values_does_not_matter(scale):
    names = ["r2", "neg_root_mean_squared_error"]
    plain, scaled = (
        evaluate_predictions(each * X[:, 0], each * X[:, 1], scoring=names, **QUICK).to_pandas()
        for each in (1, scale)
    )
    close(scaled.iloc[:, 1:5].to_numpy() / [[1], [scale]], plain.iloc[:, 1:5])


@pytest.mark.parametrize("base", [2**60, 2**70])
def test_whole_numbers_beyond_float_precision_stay_apart(base):
    scores = [base, base + 1]
    assert metrics.roc_auc_score([0, 1], scores) == metrics.ndcg_at_k([0, 1], scores) == 1
    assert metrics.lift_score([0, 1], scores, fraction=0.5) == 2
    assert evaluate_predictions([0, 1] * 50, scores * 50, scoring="roc_auc")["roc_auc"].score == 1
    assert metrics.mean_absolute_error([2**60], [2**60 + 1]) == 1


def test_r2_stays_accurate_in_resamples_without_a_huge_target():
    truth = np.append(1 + X[1:, 0] / 10, 1e9)
    guess = truth + X[:, 1] / 20
    scoring = {"ours": "r2", "theirs": lambda a, b: sk.r2_score(a, b)}
    ours, theirs = compare_predictions(truth, guess, truth, scoring=scoring, **QUICK)
    close(ours.distribution, theirs.distribution, 1e-9)


@stored
def test_weights_that_a_function_swallows_are_refused(run):
    options = {"sample_weight": chances[:, 0]}
    with pytest.raises(ValueError, match="does not change with it"):
        run(y, model.predict(X), scoring=lambda a, b, **_: np.mean(a == b), **options)
    run(y, model.predict(X), scoring=lambda a, b, **o: sk.accuracy_score(a, b, **o), **options)


@stored
def test_a_row_without_labels_is_left_out_of_a_mean_over_rows(run):
    tags, scores = np.eye(4)[np.arange(300) % 4], X[:, :4]
    tags[7] = 0
    kept = np.arange(300) != 7
    with pytest.warns(UndefinedMetricWarning, match="position 7"):
        found = run(tags, scores, scoring=make_scorer("average_precision", average="samples"))
    close(found, sk.average_precision_score(tags[kept], scores[kept], average="samples"))


@stored
@pytest.mark.parametrize("scoring", ["neg_log_loss", "neg_brier_score", sk.log_loss])
def test_probabilities_may_be_rounded_but_must_sum_to_one(run, scoring):
    truth = np.arange(300) % 3
    exact = np.random.default_rng(0).dirichlet([9, 9, 9], 300)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="sklearn")
        close(run(truth, exact.round(2), scoring=scoring), run(truth, exact, scoring=scoring), 0.01)
    with pytest.raises(ValueError, match="must sum to 1"):
        run(truth, 0.5 + exact / 2, scoring=scoring)


def test_a_probability_may_be_a_hair_above_one():
    assert metrics.brier_score_loss([0, 1], [-1e-5, 1 + 1e-5]) == 0
    with pytest.raises(ValueError, match="not margins"):
        metrics.brier_score_loss([0, 1], [0, 1.01])


@stored
def test_a_function_may_fall_with_perfect_predictions_and_be_no_loss(run):
    assert run(y, np.ones(300, dtype=int), scoring=lambda truth, guess: guess.mean()) == 1
    assert run(y, 1 - y, scoring=make_scorer(wer, greater_is_better=True)) == 1
    assert run(y, model.predict(X), scoring="positive_likelihood_ratio") > 2


def test_the_same_call_gives_the_same_answer_and_is_no_condition():
    result = compare_predictions(*two_classifiers())
    assert result == compare_predictions(*two_classifiers())
    assert result != compare_predictions(*two_classifiers(), random_state=None)
    for each in (result, compare_predictions(*two_classifiers(), scoring=["f1"])):
        with pytest.raises(TypeError, match=r"significant.*gate"):
            bool(each)
