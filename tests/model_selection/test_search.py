import numpy as np
import pandas as pd
import pytest
import sklearn
import sklearn.metrics as sk
from scipy import sparse, stats
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifierCV
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    PredefinedSplit,
    RandomizedSearchCV,
    ShuffleSplit,
    StratifiedGroupKFold,
    cross_validate,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from skeval import make_scorer
from skeval._inference.corrections import JointScores, Round
from skeval._inference.distribution import Resampled
from skeval._resampling.draws import Uniform
from skeval._resampling.engine import Job
from skeval.exceptions import SkevalWarning, SmallSampleWarning, UndefinedMetricWarning
from tests.helpers import close, few_rows, small_samples
from tests.model_selection.models import (
    Picker,
    X,
    grid,
    groups,
    search,
    signals,
    tree,
    words,
    y,
    y3,
)


@pytest.mark.parametrize(
    ("model", "values", "rows", "target", "ours", "theirs"),
    [
        (tree, grid, X, y, "roc_auc", "roc_auc"),
        (tree, grid, pd.DataFrame(X), pd.Series(y3).map(str), "roc_auc", "roc_auc_ovr"),
        (tree, [grid, {"max_depth": [2]}], sparse.coo_matrix(X), y, "f1", "f1"),
        (Ridge(), {"alpha": [1, 99]}, X, X[:, 0] + y, "r2", "r2"),
        (SVC(kernel="precomputed"), {"C": [0.01, 1]}, X @ X.T, y, "roc_auc", "roc_auc"),
        (
            make_pipeline(CountVectorizer(), MultinomialNB()),
            {"multinomialnb__alpha": [1, 50]},
            words,
            y,
            "neg_log_loss",
            "neg_log_loss",
        ),
        (tree, grid, X, y, lambda m, rows, truth: np.mean(m.predict(rows) == truth), "accuracy"),
    ],
)
@pytest.mark.parametrize("cv", [3, ShuffleSplit(3, test_size=0.3, random_state=0)])
@few_rows
def test_the_same_as_grid_search(model, values, rows, target, ours, theirs, cv):
    found = search(model, values, scoring=ours, cv=cv).fit(rows, target)
    expected = GridSearchCV(model, values, scoring=theirs, cv=cv).fit(rows, target)
    for key, column in expected.cv_results_.items():
        if key.endswith("_test_score"):
            close(found.cv_results_[key], column)
        elif key.startswith("param"):
            assert str(found.cv_results_[key]) == str(column)
    assert (found.best_params_, found.n_splits_) == (expected.best_params_, 3)
    close(
        [found.best_score_, found.score(rows, target)],
        [expected.best_score_, expected.score(rows, target)],
    )
    for method in ("predict", "predict_proba", "decision_function", "transform", "classes_"):
        assert hasattr(found, method) == hasattr(expected, method)
    assert (found.predict(rows) == expected.predict(rows)).all()


def test_random_candidates_are_sklearns():
    values = {"min_samples_leaf": stats.randint(1, 40)}
    expected = RandomizedSearchCV(tree, values, n_iter=3, random_state=0).fit(X, y).cv_results_
    assert search(tree, values, n_iter=3).fit(X, y).cv_results_["params"] == expected["params"]
    with pytest.raises(TypeError, match="n_iter"):
        search(tree, values).fit(X, y)


def test_the_corrected_score_equals_a_plain_loop():
    rows, truth = signals([0.5, 0.6, 0.4], n=240)
    found = search(Picker(), {"column": [0, 1, 2]}, cv=KFold(3), n_resamples=39).fit(rows, truth)
    draws = Job(Uniform(240), lambda counts: counts, 240, seed=0).evaluate(0, 39)

    def mean_auc(column, weight):
        folds = np.split(np.arange(240), 3)
        copies = [np.repeat(fold, weight[fold]) for fold in folds]
        sides = [(rows[c, column][truth[c] == 1], rows[c, column][truth[c] == 0]) for c in copies]
        return np.mean([np.mean(high[:, None] > low) for high, low in sides])

    winners = [np.argmax([mean_auc(c, w) for c in range(3)]) for w in draws.T]
    left_out = np.array([[mean_auc(c, w == 0) for w in draws.T] for c in range(3)])
    size_effect = left_out.mean(axis=1) - found.cv_results_["mean_test_score"]
    scores = left_out[winners, range(39)] - size_effect[winners]
    close(
        [found.corrected_score_, *found.corrected_interval_],
        [np.mean(scores), min(scores), max(scores)],
    )


@pytest.mark.parametrize("scoring", ["average_precision", "roc_auc"])
def test_with_no_choice_there_is_nothing_to_correct(scoring):
    rows, truth = signals([1.5], n=1200)
    rare = (truth == 0) | (np.arange(1200) % 40 == 1)
    with pytest.warns(SmallSampleWarning, match="rarest class is in only 30"):
        found = search(Picker(), {}, scoring=scoring, cv=10).fit(rows[rare], truth[rare])
    close(found.corrected_score_, found.best_score_)


def test_a_total_has_no_corrected_score():
    with pytest.warns(UndefinedMetricWarning, match="changes too much"):
        found = search(scoring=lambda truth, guess: (truth * guess).sum()).fit(X, y)
    assert np.isnan(found.corrected_interval_).all()


def test_noise_is_corrected_to_chance():
    rng = np.random.default_rng(0)
    found = [
        search(Picker(), {"column": range(30)}, cv=2).fit(
            rng.normal(size=(100, 30)), np.arange(100) % 2
        )
        for _ in range(12)
    ]
    assert np.mean([each.best_score_ for each in found]) > 0.59
    assert np.mean([each.corrected_score_ for each in found]) == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("race", [False, True])
def test_a_failed_candidate_never_wins_and_takes_nobody_with_it(race):
    rows, truth = signals([9, 1])
    values = [{"needs": [399]}, {"column": [1]}]
    with pytest.warns(FitFailedWarning, match="my row is missing"):
        found = search(Picker(), values, race=race, cv=KFold(5), error_score=5).fit(rows, truth)
    assert (found.best_index_, found.tied_indices_.tolist()) == (1, [1])
    assert found.cv_results_["split4_test_score"][0] == 5
    with pytest.raises(RuntimeError, match="my row is missing"):
        search(Picker(), values, error_score="raise").fit(rows, truth)


def test_nothing_scored_raises_the_first_cause_and_sets_nothing():
    failing = search(Picker(needs=-1), {"column": [0]})
    with pytest.raises(ValueError, match="first cause: RuntimeError: my row is missing"):
        failing.fit(*signals([1]))
    assert not [name for name in vars(failing) if name.endswith("_")]
    with pytest.raises(NotFittedError):
        failing.summary()
    with pytest.raises(ValueError, match=r"9 of 9 folds.*cv=5"):
        search(cv=LeaveOneOut()).fit(X[:9], y[:9])


def test_a_fold_that_is_undefined_for_everyone_is_left_out():
    rows, truth = signals([1, 2])
    truth[:80] = 0
    with pytest.warns(UndefinedMetricWarning, match="Folds 0 are left out"):
        found = search(Picker(), {"column": [0, 1]}, cv=KFold(5)).fit(rows, truth)
    close(
        found.best_score_,
        np.mean([found.cv_results_[f"split{i}_test_score"][1] for i in (1, 2, 3, 4)]),
    )


@pytest.mark.parametrize(
    "options", [{"scoring": "accuracy", "cv": LeaveOneOut()}, {"scoring": "hit@2"}]
)
def test_where_there_is_no_corrected_score(options):
    with pytest.warns(SkevalWarning, match="corrected_score_ is NaN"):
        found = search(**options).fit(X[:30], y[:30])
    assert np.isnan(found.corrected_score_)
    assert "undefined" in found.summary()


@pytest.mark.parametrize("routing", [False, True])
@few_rows
def test_groups_reach_the_splitter_and_the_scorer_with_no_set_up(routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        found = search(scoring="mean_ndcg@2", cv=3).fit(X, y, groups=groups)
    with sklearn.config_context(enable_metadata_routing=True):
        expected = GridSearchCV(tree, grid, scoring=found.scorer_, cv=StratifiedGroupKFold(3))
        expected.fit(X, y, groups=groups)
    close(found.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"])


def test_groups_are_what_is_resampled():
    rows, truth = (np.repeat(each, 8, axis=0) for each in signals([1], n=60))
    options = {"n_resamples": 499, "cv": KFold(3)}
    by_row = search(Picker(), {}, block_length=1, **options).fit(rows, truth)
    by_group = search(Picker(), {}, **options).fit(rows, truth, groups=rows[:, -1])
    assert np.ptp(by_group.corrected_interval_) > 2 * np.ptp(by_row.corrected_interval_)


@pytest.mark.filterwarnings("ignore:Every row is relevant")
@few_rows
def test_a_splitter_that_cuts_queries_is_refused():
    scorer, table = make_scorer("mean_hit@2", query_column=-1), np.column_stack([X, groups])
    assert not search(scoring=scorer).fit(table, y).warnings_
    with pytest.raises(ValueError, match="cuts groups or queries"):
        search(scoring=scorer, cv=KFold(3, shuffle=True, random_state=0)).fit(table, y)


def test_weights_reach_the_fit_and_the_score():
    weight = np.random.default_rng(0).random(200)
    plain = search(make_pipeline(tree), {}).fit(X, y, sample_weight=weight)
    with sklearn.config_context(enable_metadata_routing=True):
        model = clone(tree).set_fit_request(sample_weight=True)
        scorer = sk.get_scorer("roc_auc").set_score_request(sample_weight=True)
        expected = GridSearchCV(model, {}, scoring=scorer).fit(X, y, sample_weight=weight)
        routed = search(model, {}).fit(X, y, sample_weight=weight)
    close([plain.best_score_, routed.best_score_], expected.best_score_)


@small_samples
def test_inside_cross_validate_with_routed_groups():
    options = {"cv": GroupKFold(2), "params": {"groups": groups}, "error_score": "raise"}
    with sklearn.config_context(enable_metadata_routing=True):
        scores = cross_validate(search(scoring="mean_ndcg@2", cv=2), X, y, **options)["test_score"]
    train, test = next(GroupKFold(2).split(X, y, groups))
    inner = search(scoring="mean_ndcg@2", cv=2).fit(X[train], y[train], groups=groups[train])
    assert scores[0] == inner.score(X[test], y[test], groups=groups[test])


def test_without_refit_there_is_no_model():
    found = search().fit(X, y).set_params(refit=False).fit(X, y)
    assert not hasattr(found, "predict")
    assert not hasattr(found, "best_estimator_")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("model", "scoring"), [(LogisticRegression(), "roc_auc"), (Ridge(), "r2")])
def test_sklearns_estimator_checks(model, scoring):
    checked = search(
        model, {"tol": [1e-4]}, scoring=scoring, cv=2, n_resamples=9, error_score="raise"
    )
    results = check_estimator(checked, on_fail=None, on_skip=None)
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


class Scaled(RegressorMixin, BaseEstimator):
    """Predicts a multiple of the first column."""

    def __init__(self, factor=1):
        self.factor = factor

    def fit(self, X, y):
        self.fitted_ = True
        return self

    def predict(self, X):
        return self.factor * X[:, 0]


@pytest.mark.parametrize("race", [False, True])
@pytest.mark.parametrize("wild", [1e12, 1e100])
def test_a_diverged_candidate_leaves_the_others_apart(wild, race):
    values, target = {"factor": [0.2, 1, 0.5, wild]}, X[:, 0] + y
    found = search(Scaled(), values, scoring="r2", race=race).fit(X, target)
    assert found.tied_indices_.tolist() == [1]


def test_few_groups_warn_and_widen_the_interval():
    rows, truth = signals([1], n=480)
    # 39 resamples are just enough for a 95% interval that is not widened.
    found = search(Picker(), {}, cv=2, n_resamples=39)
    assert np.ptp(found.fit(rows, truth).corrected_interval_) < 0.3
    with pytest.warns(SmallSampleWarning, match="only 12 groups"):
        assert found.fit(rows, truth, groups=np.arange(480) // 40).corrected_interval_ == (0, 1)


def test_the_tied_set_of_few_groups_holds_an_equal_candidate():
    rng, held = np.random.default_rng(0), []
    for _ in range(400):
        by_group = rng.normal(size=(2, 6))
        resampled = by_group @ rng.multinomial(6, [1 / 6] * 6, 499).T / 6
        rounds = [Round(np.arange(2), Resampled(by_group.mean(axis=1), resampled))]
        joints = [JointScores(rounds, np.full(2, n_groups), 0.95) for n_groups in (6, np.inf)]
        held.append([joint.could_be_best()[0] for joint in joints])
    widened, plain = np.mean(held, axis=0)
    assert plain < 0.925 < widened


def test_ties_that_were_never_tested_warn():
    rows, truth = signals([0, 3])
    with pytest.warns(SmallSampleWarning, match="all count as tied"):
        found = search(Picker(), {"column": [0, 1]}, n_resamples=9).fit(rows, truth)
    assert found.tied_indices_.tolist() == [0, 1]


def test_a_metric_that_reads_the_order_is_refused():
    def trend(truth, guess):
        return np.mean(np.sign(np.diff(truth)) == np.sign(np.diff(guess)))

    with pytest.raises(ValueError, match="same rows shuffled"):
        search(Scaled(), {}, scoring=trend).fit(np.sort(X, axis=0), np.sort(X[:, 0]) + y)


@pytest.mark.parametrize(
    ("model", "scoring", "message"),
    [
        (Ridge(alpha=-1), "roc_auc", "scoring='roc_auc' needs a classifier"),
        (Picker(needs=-1), "f1", "positive class must be named"),
        (Picker(needs=-1), make_scorer("lift@10%", pos_label="yess"), "Did you mean 'yes'"),
    ],
)
def test_a_scoring_that_cannot_work_is_refused_before_any_fit(model, scoring, message):
    with pytest.raises(ValueError, match=message):
        search(model, {}, scoring=scoring).fit(X, np.array(["no", "yes"])[y])


@pytest.mark.parametrize("request_", ["stakes", False])
def test_the_score_has_the_weights_that_its_scorer_requests(request_):
    weight, stakes = np.random.default_rng(0).random((2, 200))
    to_score = {"stakes": stakes} if request_ else {}
    with sklearn.config_context(enable_metadata_routing=True):
        model = clone(tree).set_fit_request(sample_weight=True)
        scorer = sk.get_scorer("roc_auc").set_score_request(sample_weight=request_)
        found, expected = (
            each(model, grid, scoring=scorer).fit(X, y, sample_weight=weight, **to_score)
            for each in (search, GridSearchCV)
        )
        close(found.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"])
        close(found.score(X, y, sample_weight=weight, **to_score), expected.score(X, y, **to_score))


def test_groups_with_an_estimator_that_has_no_routing():
    class Pruned(DecisionTreeClassifier):
        def fit(self, X, y, sample_weight=None):
            return super().fit(X, y, sample_weight)

    found, expected = (search(m).fit(X, y, groups=groups) for m in (Pruned(random_state=0), tree))
    assert found.best_score_ == expected.best_score_


@few_rows
@pytest.mark.parametrize("last", [RidgeClassifierCV(), OneVsRestClassifier(search(cv=2))])
def test_groups_stay_away_from_steps_that_cannot_take_them(last):
    pipeline, cv = make_pipeline(last), list(GroupKFold(2).split(X, y, groups))
    found = search(pipeline, {}, cv=cv).fit(X, y, groups=groups)
    close(
        found.best_score_, cross_validate(last, X, y, cv=cv, scoring="roc_auc")["test_score"].mean()
    )


def test_an_alias_for_weights_means_nothing_with_routing_off():
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = make_scorer("roc_auc").set_score_request(sample_weight="stakes")
    weight = np.random.default_rng(0).random(200)
    aliased, plain = (
        search(scoring=s).fit(X, y, sample_weight=weight) for s in (scorer, "roc_auc")
    )
    assert aliased.best_score_ == plain.best_score_


def test_rows_that_are_never_tested_need_no_label():
    partly = np.where(np.arange(200) < 50, -1, y)
    options = {"scoring": "f1", "cv": PredefinedSplit(np.where(partly < 0, -1, groups % 2))}
    model = SelfTrainingClassifier(LogisticRegression())
    found, expected = (each(model, {}, **options).fit(X, partly) for each in (search, GridSearchCV))
    close(found.best_score_, expected.best_score_)
