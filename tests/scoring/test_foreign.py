"""Functions and scorers that skeval knows nothing about, as users write them."""

import pickle
from functools import partial, wraps

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.metrics as sk
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from skeval import (
    MultiScorer,
    compare_predictions,
    evaluate,
    evaluate_predictions,
    get_scorer,
    make_scorer,
    metrics,
)
from skeval.exceptions import SkevalWarning
from tests.helpers import close, few_rows, small_samples, two_rankers

X, y = make_classification(200, n_features=5, flip_y=0.2, random_state=0)
X3, y3 = make_classification(120, n_informative=4, n_classes=3, random_state=0)
words = np.array(["ok", "died"])[y]
model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
worded, three = clone(model).fit(X, words), clone(model).fit(X3, y3)
amounts, close_guess, far_guess = np.random.default_rng(0).normal(size=(3, 200)).cumsum(axis=0)
quick = {"n_resamples": 49, "random_state": 0}


@few_rows
def test_a_metric_that_writes_to_its_arguments_changes_nothing():
    def careless(truth, guess, sample_weight):
        truth[:], guess[:], sample_weight[:] = 0, 0, 1
        return 0.0

    inputs = np.array([amounts, close_guess, far_guess, np.abs(amounts)])
    before = inputs.copy()
    table = compare_predictions(
        *inputs[:3], sample_weight=inputs[3], scoring=[careless, "r2"], **quick
    )
    close(table[1].score_a, sk.r2_score(*before[:2], sample_weight=before[3]))
    assert (inputs == before).all()


def test_a_scorer_that_writes_to_a_response_changes_nothing():
    def careless(estimator, rows, truth):
        estimator.predict(rows)[:] = 0
        return 0.0

    assert MultiScorer([careless, "accuracy"])(model, X, y)["accuracy"] == model.score(X, y)


def clear_first_column(rows):
    if isinstance(rows, list):
        for row in rows:
            row[0] = 0
    elif isinstance(rows, pd.DataFrame):
        rows[0] = 0.0
    elif isinstance(rows, pl.DataFrame):
        rows.replace_column(0, 0 * rows.to_series(0))
    elif sparse.issparse(rows):
        rows.data[rows.indices == 0] = 0
    else:
        rows[:, 0] = 0


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize(
    "wrap", [np.array, np.ndarray.tolist, pd.DataFrame, pl.DataFrame, sparse.csr_array]
)
def test_a_scorer_that_writes_to_x_gets_new_predictions(wrap):
    def without_first(estimator, rows, truth):
        clear_first_column(rows)
        return -sk.log_loss(truth, estimator.predict_proba(rows))

    linear, rows, cleared = LogisticRegression().fit(X, y), wrap(X), X * [0, 1, 1, 1, 1]
    (found,) = evaluate(linear, rows, y, scoring=without_first, **quick).values()
    (expected,) = evaluate(linear, cleared, y, scoring="neg_log_loss", **quick).values()
    close([found.score, found.standard_error], [expected.score, expected.standard_error])
    close(linear.predict_proba(rows), linear.predict_proba(X))


@pytest.mark.parametrize(
    "scorer",
    [
        lambda estimator, rows, truth: estimator[-1].coef_.sum() + len(estimator),
        lambda estimator, rows, truth: float(isinstance(estimator, Pipeline) and bool(estimator)),
        lambda estimator, rows, truth: clone(estimator).fit(rows, 1 - truth).score(rows, truth),
        lambda estimator, rows, truth: pickle.loads(pickle.dumps(estimator)).score(rows, truth),
        lambda estimator, X, y=None: estimator.score(X, y),
        sk.check_scoring(model),
    ],
)
def test_the_stand_in_passes_for_the_model(scorer):
    assert make_scorer(scorer, greater_is_better=True)(model, X, y) == scorer(model, X, y)


@pytest.mark.parametrize(
    "metric",
    [
        lambda truth, guess: truth.corr(pd.Series(guess)),
        lambda truth, guess: np.mean(np.sign(np.diff(truth)) == np.sign(np.diff(guess))),
        lambda truth, guess: np.average(abs(truth - guess), weights=np.arange(200)),
        lambda truth, guess: 1e-8 * np.average(abs(truth - guess), weights=np.arange(200)),
    ],
    ids=["aligns on the index", "reads the order", "closes over an array", "is tiny"],
)
@few_rows
def test_a_metric_that_cannot_follow_the_rows_is_refused(metric):
    with pytest.raises(ValueError, match="same rows shuffled"):
        evaluate_predictions(
            pd.Series(amounts),
            close_guess,
            scoring=make_scorer(metric, greater_is_better=True),
            **quick,
        )


def test_a_metric_may_look_rows_up_by_the_index():
    weight = pd.Series(np.arange(200.0))

    def weighted(truth, guess):
        return -np.average(abs(truth - guess), weights=weight.loc[truth.index])

    (found,) = evaluate_predictions(
        pd.Series(amounts), close_guess, scoring=weighted, **quick
    ).values()
    (expected,) = evaluate_predictions(
        amounts, close_guess, scoring="neg_mean_absolute_error", sample_weight=weight, **quick
    ).values()
    close(found.confidence_interval, expected.confidence_interval)


def test_a_scorer_that_merges_the_copies_of_a_group_is_refused():
    frame = pd.DataFrame(X, index=np.arange(200) // 4)

    def by_user(estimator, rows, truth):
        return (
            pd.Series(estimator.predict(rows) == truth, rows.index).groupby(level=0).mean().mean()
        )

    with pytest.raises(ValueError, match="merges the copies of a group"):
        evaluate(model, frame, y, scoring=by_user, groups=frame.index, **quick)
    by_row = evaluate(model, frame, y, scoring=sk.accuracy_score, groups=frame.index, **quick)
    assert not by_row.warnings


@pytest.mark.parametrize("method", ["predict_proba", "decision_function"])
@few_rows
def test_stored_scores_are_for_the_positive_class_of_any_scorer(method):
    theirs = sk.make_scorer(sk.average_precision_score, response_method=method, pos_label=0)
    chance = model.predict_proba(X)[:, 0]
    (found,) = evaluate_predictions(y, chance, scoring=theirs, **quick).values()
    close(found.score, sk.average_precision_score(y == 0, chance))


def test_pos_label_never_turns_a_sklearn_function_round():
    with pytest.raises(TypeError, match="no option 'pos_label'"):
        make_scorer(sk.roc_auc_score, response_method="predict_proba", pos_label="died")
    with pytest.raises(ValueError, match="Use a skeval name"):
        make_scorer(sk.average_precision_score, pos_label=1)(three, X3, y3)


def test_pos_label_picks_the_column_wherever_it_is_bound():
    def precision(truth, scores, **options):
        return sk.average_precision_score(truth, scores, **options)

    scorer = make_scorer(partial(precision, pos_label="died"), response_method="predict_proba")
    close(scorer(worded, X, words), sk.average_precision_score(y, worded.predict_proba(X)[:, 0]))
    mean = make_scorer(lambda t, s: s.mean(), response_method="predict_proba", pos_label=2)
    close(mean(three, X3, y3), three.predict_proba(X3)[:, 2].mean())


@pytest.mark.parametrize("function", [sk.roc_auc_score, metrics.roc_auc_score])
def test_a_wrapped_score_metric_still_gets_scores(function):
    named = partial(function, max_fpr=0.9)
    named.__name__ = "partial_auc"

    @wraps(function)
    def logged(*args, **kwargs):
        return function(*args, **kwargs)

    expected = sk.roc_auc_score(y, model.decision_function(X), max_fpr=0.2)
    for wrapped in (named, logged):
        close(make_scorer(partial(wrapped, max_fpr=0.2))(model, X, y), expected)


def test_a_sklearn_scorer_takes_weights_only_if_its_metric_does():
    unweighted = sk.make_scorer(lambda truth, guess: np.mean(truth == guess))
    with pytest.raises(ValueError, match="takes no sample_weight"):
        evaluate(model, X, y, scoring=unweighted, sample_weight=np.ones(200))


def test_bound_options_tell_scorings_apart():
    scoring = [sk.get_scorer("f1_macro"), sk.get_scorer("f1_micro")]
    assert list(MultiScorer(scoring)(model, X, y)) == [
        "f1_score(average='macro')",
        "f1_score(average='micro')",
    ]


@small_samples
def test_a_resample_may_lack_a_class():
    truth, chance = np.arange(20) == 0, np.linspace(0.1, 0.9, 20)
    found = evaluate_predictions(
        truth,
        chance,
        scoring={"ours": "neg_log_loss", "theirs": partial(sk.log_loss, labels=None)},
        **quick,
    )
    close(found["theirs"].confidence_interval, found["ours"].confidence_interval)


def test_dense_and_sparse_outputs_can_be_swapped():
    truth, a, b = X > 0, X > 0.3, X > -0.5
    options = {"scoring": sk.hamming_loss, "method": "permutation", **quick}
    mixed = compare_predictions(truth, a, sparse.csr_array(b), **options)
    close(mixed.distribution, compare_predictions(truth, a, b, **options).distribution)


def test_the_same_numbers_under_other_classes_are_not_identical():
    truth, scores, _ = two_rankers()
    a = pd.DataFrame({0: -scores, 1: scores})
    with pytest.warns(SkevalWarning, match="worse than chance"):
        result = compare_predictions(
            truth, a, a.set_axis([1, 0], axis=1), scoring="roc_auc", **quick
        )
    assert result.significant


@pytest.mark.parametrize("whole_numbers", [False, True])
@few_rows
def test_sound_metrics_of_extremes_and_quantiles_are_not_called_wrong(whole_numbers):
    scoring = {
        "max": sk.max_error,
        "median": sk.median_absolute_error,
        "tail": lambda truth, guess: -np.percentile(abs(truth - guess), 95),
        "bias": make_scorer(
            lambda truth, guess: np.mean(np.float32(truth - guess)), greater_is_better=True
        ),
    }
    for seed in range(20):
        pair = np.random.default_rng(seed).normal(0, 3, (2, 200))
        pair -= pair.mean(axis=1, keepdims=True)
        found = evaluate_predictions(
            *(pair.round() if whole_numbers else pair),
            scoring=scoring,
            groups=np.arange(200) // 4,
            n_resamples=1,
        )
        assert list(found) == list(scoring)


def test_a_metric_with_an_optional_third_parameter_is_a_metric():
    def agreement(model, truth, margin=0):
        return np.mean(model == truth) + margin

    assert get_scorer(agreement)(model, X, y) == model.score(X, y)


def test_a_decorated_loss_works_once_it_says_which_way_it_points():
    logged = wraps(sk.log_loss)(lambda *args, **kwargs: sk.log_loss(*args, **kwargs))
    scorer = make_scorer(logged, greater_is_better=False)
    close(scorer(model, X, y), -sk.log_loss(y, model.predict_proba(X)))


def test_a_name_is_one_stable_line():
    def cost(truth, guess, table, link):
        return 0

    scorer = get_scorer(partial(cost, table=np.eye(2, dtype=int), link=np.log))
    assert scorer.name == "cost(table=array([[1, 0], [0, 1]]), link=log)"
