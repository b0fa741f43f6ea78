import pickle
import re

import lightgbm
import numpy as np
import pytest
import xgboost
from scipy import sparse, stats
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import (
    Lasso,
    LogisticRegression,
    LogisticRegressionCV,
    Ridge,
)
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.utils import all_estimators

from skeval import BootstrapSearchCV, Range
from skeval._search.spaces import SPACES
from tests.helpers import close
from tests.model_selection.models import X, groups, search, tree, y, y3

pytestmark = pytest.mark.filterwarnings(
    "ignore:The best candidate's",
    "ignore::skeval.exceptions.SmallSampleWarning",
    "ignore::sklearn.exceptions.ConvergenceWarning",
)
CLASSES = dict(all_estimators(["classifier", "regressor"])) | vars(lightgbm) | vars(xgboost)
QUICK = {"n_estimators": 3}


def auto(model, **options):
    defaults = {"n_iter": 4, "cv": 2, "n_resamples": 39, "error_score": "raise", "refit": False}
    return search(model, "auto", **defaults | options)


def space(model, rows=X, target=y, **options):
    return auto(model, n_iter=1, **options).fit(rows, target).param_space_


@pytest.mark.parametrize(
    "name", [name for name in SPACES if name in CLASSES and "Ranker" not in name]
)
def test_every_space_fits_with_no_failure_or_deprecation(name):
    model = CLASSES[name]()
    model.set_params(**{key: value for key, value in QUICK.items() if key in model.get_params()})
    model.set_params(**{"max_iter": 3} if name.startswith("Hist") else {})
    model.set_params(**{"min_categories": 9} if name == "CategoricalNB" else {})
    model.set_params(**{"verbose": -1, "n_jobs": 1} if name.startswith("LGBM") else {})
    model.set_params(**{"n_jobs": 1} if name.startswith("XGB") else {})
    rows, scoring = np.abs(X).round(), "roc_auc" if is_classifier(model) else "r2"
    found = auto(model, scoring=scoring).fit(rows, y if is_classifier(model) else y + 1.5)
    assert found.cv_results_["params"][0] == {}
    assert len(found.cv_results_["params"]) == 4
    assert found.param_space_.keys() <= model.get_params().keys()


@pytest.mark.parametrize(
    "model",
    [
        *(LogisticRegression(solver=solver) for solver in ("lbfgs", "saga", "newton-cholesky")),
        *(SVC(kernel=kernel) for kernel in ("linear", "poly", "sigmoid")),
        LinearSVC(loss="hinge"),
        LinearSVC(dual=True),
        KNeighborsClassifier(metric="cosine"),
        xgboost.XGBClassifier(booster="gblinear", n_jobs=1, **QUICK),
    ],
)
@pytest.mark.filterwarnings("ignore:.*gblinear` is deprecated")
def test_a_space_keeps_to_what_the_model_allows(model):
    found = auto(model, n_iter=6).fit(X, y3)
    assert not found.cv_results_["failed"].any()
    assert not found.param_space_.keys() & {"solver", "kernel", "loss", "metric"}


def test_what_a_solver_and_a_kernel_add():
    assert len(space(LogisticRegression(solver="lbfgs"))) == 1
    assert len(space(LogisticRegression(solver="saga"))) == 2
    assert list(space(SVC(kernel="linear"))) == list(space(SVC(kernel="precomputed"), X @ X.T))
    assert list(space(SVC(kernel="poly"))) == ["C", "gamma", "coef0", "degree"]


def test_a_space_is_scaled_to_what_the_last_step_sees():
    nested = Pipeline(
        [("skip", "passthrough"), ("rest", make_pipeline(PCA(2, whiten=True), SVC()))]
    )
    gamma = space(nested, 1000 * X)["rest__svc__gamma"]
    assert (gamma.low, gamma.high) == pytest.approx((0.01 / 2, 10 / 2), rel=0.02)
    assert space(SVC(), sparse.csr_matrix(X)) == space(SVC())
    assert space(SVC(), 10 * X)["gamma"].high == pytest.approx(space(SVC())["gamma"].high / 100)
    small, large = (space(Lasso(), X, k * X[:, 0], scoring="r2")["alpha"] for k in (1, 1000))
    assert large.high == pytest.approx(1000 * small.high)
    assert space(tree)["min_samples_leaf"] == Range(1, 10)


def test_with_no_grid_it_tunes_on_auc_from_the_model_as_given():
    pipe = make_pipeline(StandardScaler(), clone(tree))
    found = BootstrapSearchCV(pipe, cv=2, n_resamples=99, random_state=0).fit(X, y)
    means = found.cv_results_["mean_test_score"]
    close(means[0], cross_val_score(pipe, X, y, cv=2, scoring="roc_auc").mean())
    assert len({repr(each) for each in found.cv_results_["params"]}) == 48
    assert found.best_score_ > means[0] + 0.02
    # Sobol points are spread more evenly than random ones could be expected to.
    features = found.cv_results_["param_decisiontreeclassifier__max_features"][1:33]
    assert stats.kstest(features.data, stats.uniform(0.3, 0.7).cdf).statistic < 0.04
    stored = pickle.dumps(found)
    assert b"skeval._" not in stored
    again = search(pipe, pickle.loads(stored).param_space_, n_iter=2).fit(X, y)
    assert again.best_params_.keys() == found.param_space_.keys()


@pytest.mark.parametrize(
    "given",
    [
        {"min_data_in_leaf": 5, "lambda_l2": 1, "feature_fraction": 0.8},
        {"min_data": 5, "lambda": 1, "sub_feature": 0.8},
        {"min_samples_leaf": 5, "l2_regularization": 1},
        {"min_data_per_leaf": 5},
    ],
)
def test_what_is_tuned_reaches_lightgbm_whatever_aliases_are_set(given):
    model = lightgbm.LGBMClassifier(verbose=-1, n_jobs=1, **QUICK, **given)
    params = auto(model, n_iter=2).fit(X, y).cv_results_["params"][1]
    used = model.set_params(**params).fit(X, y).booster_.model_to_string()
    names = "learning_rate", "num_leaves", "min_data_in_leaf", "lambda_l2", "feature_fraction"
    for name, value in zip(names, params.values(), strict=True):
        assert f"[{name}: {value:g}]" in used


def test_the_winner_keeps_the_labels_of_the_estimator_as_given():
    rows, truth = make_classification(600, weights=[0.85], flip_y=0.05, random_state=3)
    found = auto(LinearSVC(), n_iter=12, cv=5, refit=True).fit(rows, truth)
    highest = found.cv_results_["params"][found.cv_results_["rank_test_score"].argmin()]
    given, chosen, by_auc_alone = (
        cross_val_score(LinearSVC(**params), rows, truth, scoring="f1_macro").mean()
        for params in ({}, found.best_params_, highest)
    )
    assert by_auc_alone + 0.005 < given < chosen


def test_labels_that_a_much_better_auc_costs_get_a_line_of_the_summary():
    # A full tree predicts the rare class at times. A pruned one ranks better, but never does.
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(2000, 1))
    truth = rng.random(2000) < np.where(rows[:, 0] > 0.5, 0.2, 0.02)
    found = auto(tree, n_iter=8, cv=3).fit(rows, truth)
    assert not found.warnings_
    assert re.search("no positives at all, but only False.*TunedThreshold", found.summary())


def test_a_ranker_is_tuned_on_whole_queries():
    found = auto(xgboost.XGBRanker(n_jobs=1, **QUICK), scoring="mean_ndcg@3", refit=True)
    found.fit(X, y3, groups=groups, qid=groups)
    assert found.score(X, y3, groups=groups) > found.best_score_ > 0.7


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (DummyClassifier(), "no built-in space for Dummy.*RandomForestClassifier"),
        (LogisticRegressionCV(), "no built-in space"),
        (Ridge(), "'neg_root_mean_squared_error'"),
    ],
)
def test_where_it_cannot_tune_by_itself(model, message):
    with pytest.raises(ValueError, match=message):
        BootstrapSearchCV(model).fit(X, y)


def test_logistic_regression_can_fit_tfidf_without_shrinking_to_one_class():
    rng = np.random.default_rng(0)
    is_rare = np.arange(300) % 4 == 0
    texts = [" ".join(f"w{each}" for each in rng.integers(400, size=20)) for _ in is_rare]
    texts = [text + " prize" * int(rare) for text, rare in zip(texts, is_rare, strict=True)]
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression())
    options = {"scoring": "f1", "n_iter": 12, "cv": 2, "n_resamples": 99, "random_state": 0}
    scores = BootstrapSearchCV(pipeline, **options).fit(texts, is_rare).cv_results_
    assert np.mean(scores["mean_test_score"] > 0) >= 0.5


def test_a_range():
    shares = np.arange(0.0005, 1, 0.001)
    assert (
        np.bincount([Range(1, 4, log=False).ppf(at) for at in shares]).tolist() == [0] + [250] * 4
    )
    found = [Range(1e-3, 1e2).ppf(at) for at in shares]
    np.testing.assert_allclose(found, stats.loguniform(1e-3, 1e2).ppf(shares), rtol=0.006)
    assert len({Range(0.999, 0.9999).ppf(at) for at in shares}) > 100
    with pytest.raises(ValueError, match="log=False"):
        Range(0, 1)
