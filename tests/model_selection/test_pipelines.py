"""Whole pipelines, wrappers and several families of models in one search."""

import pickle
import re
import warnings

import joblib
import numpy as np
import pytest
import sklearn
from catboost import CatBoostClassifier
from lightgbm import LGBMRanker
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    cross_val_score,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR, LinearSVC

from skeval import BootstrapSearchCV, compare_search, metrics
from skeval._search import spaces
from tests.helpers import close, few_rows
from tests.model_selection.models import X, groups, search, signals, tree, with_smote, words, y

pytestmark = few_rows
FITS = []


class Shift(TransformerMixin, BaseEstimator):
    """Changes its input in place, and counts its fits."""

    def __init__(self, by=1.0, random_state=0):
        self.by = by
        self.random_state = random_state

    def fit(self, X, y=None, sample_weight=None):
        FITS.append(self.by)
        self.mean_ = np.average(X, axis=0, weights=sample_weight)
        return self

    def transform(self, X):
        X += self.by * np.abs(X - self.mean_)
        return X


def scores_of(found):
    return [found.cv_results_[key] for key in sorted(found.cv_results_) if key.startswith("split")]


GRID = {"first__by": [0.1, 0.2], "second__by": [0.3, 0.4], "last__alpha": [1, 100]}
STEPS = [
    ("first", Shift()),
    ("skip", "passthrough"),
    ("second", Shift()),
    ("last", RidgeClassifier()),
]


@pytest.mark.parametrize("has_memory", [False, True])
def test_equal_steps_are_fitted_once_and_score_as_in_grid_search(has_memory, tmp_path):
    options = {"cv": 2, "refit": False, "return_train_score": True, "scoring": "roc_auc"}
    FITS.clear()
    memory = tmp_path if has_memory else None
    found = search(Pipeline(STEPS), GRID, memory=memory, **options).fit(X, y)
    assert [FITS.count(by) for by in (0.1, 0.2, 0.3, 0.4)] == [2, 2, 4, 4]
    expected = GridSearchCV(Pipeline(STEPS), GRID, **options | {"return_train_score": False})
    close(found.cv_results_["mean_test_score"], expected.fit(X, y).cv_results_["mean_test_score"])
    with joblib.parallel_config("threading"):
        in_parallel = search(Pipeline(STEPS), GRID, n_jobs=7, **options).fit(X, y)
    close(scores_of(in_parallel), scores_of(found))


def test_a_step_with_no_seed_is_not_shared():
    pipeline = Pipeline(STEPS).set_params(second=Shift(random_state=None))
    FITS.clear()
    search(pipeline, GRID, cv=2, refit=False).fit(X, y)
    assert [FITS.count(by) for by in (0.1, 0.3)] == [2, 8]


def test_shared_steps_get_their_routed_weights():
    weight = np.exp(X[:, 0])
    with sklearn.config_context(enable_metadata_routing=True):
        first = Shift().set_fit_request(sample_weight="w")
        pipeline = make_pipeline(first, RidgeClassifier().set_fit_request(sample_weight=False))
        grid = {"ridgeclassifier__alpha": [1, 100]}
        found = search(pipeline, grid).fit(X, y, w=weight)
        expected = GridSearchCV(pipeline, grid, scoring="roc_auc", refit=False).fit(X, y, w=weight)
    close(scores_of(found), scores_of(expected))
    assert found.best_estimator_.memory is None


@pytest.mark.parametrize("rows", [words, X], ids=["text", "sampler"])
def test_text_and_samplers_score_as_in_grid_search(rows):
    ridge = RidgeClassifier(solver="lsqr")
    if rows is words:
        pipeline = make_pipeline(TfidfVectorizer(), ridge)
    else:
        pipeline = with_smote(StandardScaler(), Shift(), ridge, at=1)
    grid = {"ridgeclassifier__alpha": [0.1, 30]}
    rare = y & (np.arange(200) % 3 > 0)
    expected = GridSearchCV(pipeline, grid, scoring="roc_auc", refit=False).fit(rows, rare)
    close(scores_of(search(pipeline, grid).fit(rows, rare)), scores_of(expected))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("model", "rows", "target", "parameter"),
    [
        (CalibratedClassifierCV(LinearSVC(), cv=2), X, y, "estimator__C"),
        (
            OneVsRestClassifier(make_pipeline(StandardScaler(), tree)),
            X,
            y,
            "estimator__decisiontreeclassifier__max_features",
        ),
        (MultiOutputClassifier(tree), X, np.column_stack([y, X[:, 0] > 0]), "estimator__criterion"),
        (BaggingClassifier(GaussianNB(), 3), X, y, "max_samples"),
        (FixedThresholdClassifier(GaussianNB()), X, y, "estimator__var_smoothing"),
        (MLPClassifier((8,), max_iter=5), X, y, "learning_rate_init"),
        (make_pipeline(TfidfVectorizer(), LinearSVC()), words, y, "tfidfvectorizer__ngram_range"),
    ],
)
def test_spaces_reach_through_wrappers(model, rows, target, parameter):
    found = search(model, "auto", n_iter=3, cv=2, error_score="raise").fit(rows, target)
    assert parameter in found.param_space_
    assert parameter in found.cv_results_["params"][1]


def test_a_space_reaches_past_a_sampler():
    found = search(with_smote(GaussianNB()), "auto", n_iter=1, cv=2, error_score="raise").fit(X, y)
    assert "gaussiannb__var_smoothing" in found.param_space_


def test_the_space_of_a_transformed_target_is_on_its_scale():
    target = 1e6 * (X[:, 0] + y)
    wrapped = TransformedTargetRegressor(SVR(), transformer=StandardScaler())
    found = search(wrapped, "auto", n_iter=2, cv=2, scoring="r2").fit(X, target)
    assert found.param_space_["regressor__epsilon"].high == pytest.approx(0.5)


@pytest.mark.filterwarnings("ignore")
def test_catboost_leaves_no_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = make_pipeline(CatBoostClassifier(n_estimators=5, verbose=0, thread_count=1))
    found = search(model, "auto", n_iter=2, cv=2, error_score="raise").fit(X, y)
    assert "catboostclassifier__depth" in found.param_space_
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_a_lightgbm_ranker_gets_each_folds_query_sizes():
    ranker = LGBMRanker(n_estimators=3, min_child_samples=5, verbose=-1, n_jobs=1)
    queries = np.arange(200) % 40
    splits = list(GroupKFold(2).split(X, y, queries))
    found = search(ranker, {}, scoring="mean_ndcg", cv=splits, error_score="raise").fit(
        X, y, groups=queries
    )
    train, test = splits[0]
    train = train[np.argsort(queries[train], kind="stable")]
    fitted = clone(ranker).fit(X[train], y[train], group=[5] * 20)
    expected = metrics.ndcg_at_k(y[test], fitted.predict(X[test]), groups=queries[test])
    close(found.cv_results_["split0_test_score"], expected)


FAMILIES = {"ridge": make_pipeline(StandardScaler(), RidgeClassifier()), "tree": tree}


@pytest.mark.filterwarnings("ignore:The best candidate's")
def test_several_families():
    weight = np.arange(200) % 3 + 1.0
    found = search(FAMILIES, {"tree": {"max_depth": [1, 2, 3]}}, n_iter=5, cv=3)
    assert is_classifier(found)
    assert not hasattr(found, "predict_proba")
    found = pickle.loads(pickle.dumps(clone(found).fit(X, y, sample_weight=weight)))
    results = found.cv_results_
    assert results["model"].tolist() == ["ridge", "tree", "ridge", "tree", "ridge"]
    assert list(found.param_space_) == ["ridge"]
    for params, score in zip(results["params"], results["mean_test_score"], strict=True):
        own = {name: [value] for name, value in params.items() if name != "model"}
        close(
            score,
            search(FAMILIES[params["model"]], own, cv=3)
            .fit(X, y, sample_weight=weight)
            .best_score_,
        )
    assert f"model={found.best_params_['model']}" in found.summary()
    assert type(found.best_estimator_) is type(FAMILIES[found.best_params_["model"]])


@pytest.mark.filterwarnings("ignore")
def test_the_summary_has_a_line_for_each_family():
    families = {"broken": RidgeClassifier(), "guess": DummyClassifier(), "ridge": RidgeClassifier()}
    grids = {"broken": {"alpha": [-1]}, "guess": {}, "ridge": {"alpha": [1, 1e5]}}
    found = search(families, grids).fit(X, y)
    lines = re.findall(r"^  (ridge|guess|broken) +(\d) +([\d.]*) +(.*)$", found.summary(), re.M)
    assert [(name, count, state) for name, count, _, state in lines] == [
        ("ridge", "2", "tied for best"),
        ("guess", "1", "ruled out"),
        ("broken", "1", "failed"),
    ]
    expected = GridSearchCV(RidgeClassifier(), grids["ridge"], scoring="roc_auc").fit(X, y)
    close([float(score) for _, _, score, _ in lines[:2]], [expected.best_score_, 0.5], 1e-3)


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        (FAMILIES, {"param_grid": {"max_depth": [1]}}, "a grid for any of their names"),
        (FAMILIES, {"param_grid": "auto", "n_iter": 1}, "total for all 2"),
        ({"a": tree, "b": Ridge()}, {"param_grid": "auto"}, "mixes regressors"),
    ],
)
def test_bad_families(estimator, options, message):
    with pytest.raises(ValueError, match=message):
        search(estimator, **options).fit(X, y)


class Tempered(ClassifierMixin, BaseEstimator):
    """Column 0 is the default. Column 1 ranks a little better, but its chances are all near 0.5."""

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y, sample_weight=None):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        chances = 1 / (1 + np.exp(-X[:, self.column]))
        return np.column_stack([1 - chances, chances])

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


@pytest.mark.parametrize("race", [False, True])
@pytest.mark.parametrize("lead", [0.006, 1.0])
def test_a_harmful_candidate_wins_only_if_it_is_clearly_better(race, lead, monkeypatch):
    monkeypatch.setitem(spaces.SPACES, "Tempered", lambda *_: {"column": [1]})
    rows, truth = signals([2, 0], n=1000)
    rows[:, 0] = 2 * (rows[:, 0] - 1)
    rows[:, 1] = (rows[:, 0] + 0.3 * rows[:, 1] + 4 * lead * (truth - 0.5)) / 100
    found = search(Tempered(), "auto", n_iter=2, race=race)
    if lead == 1:
        assert found.fit(rows, truth).best_params_ == {"column": 1}
        assert "log loss is" in found.summary() and not found.warnings_
        return
    found.fit(rows, truth)
    assert found.cv_results_["rank_test_score"].tolist() == [2, 1]
    assert found.best_params_ == {}
    assert log_loss(truth, found.predict_proba(rows)) < 0.45
    close(found.best_score_, cross_val_score(Tempered(), rows, truth, scoring="roc_auc").mean())
    assert found.corrected_score_ <= found.best_score_ + 1e-9
    assert "passed over" in found.summary() and "Best CV" not in found.summary()
    assert search(Tempered(), {"column": [0, 1]}).fit(rows, truth).best_params_ == {"column": 1}


def test_compare_search_takes_our_search_unless_it_raced():
    grid = {"min_samples_leaf": [1, 10, 30]}
    options = {"scoring": "roc_auc", "cv": GroupKFold(4)}
    ours = search(tree, grid, **options).fit(X, y, groups=groups)
    theirs = GridSearchCV(tree, grid, **options).fit(X, y, groups=groups)
    tables = [compare_search(each, X, y, groups=groups) for each in (ours, theirs)]
    close(*([row.pvalue_adjusted for row in table] for table in tables))
    rows, truth = signals([0.1, 0.2, 3, 0], n=1000)
    raced = search(Tempered(), {"column": range(4)}, race=True).fit(rows, truth)
    with pytest.raises(ValueError, match="raced"):
        compare_search(raced, rows, truth)


def test_a_grid_smaller_than_its_share_is_tried_whole_and_quietly():
    X, y = make_classification(300, random_state=0)
    families = {"linear": RidgeClassifier(), "other": RidgeClassifier(alpha=2)}
    search = BootstrapSearchCV(families, {"linear": {"alpha": [0.1, 1]}}, n_iter=6, random_state=0)
    with warnings.catch_warnings(record=True, action="always") as caught:
        search.fit(X, y)
    tried = [each["alpha"] for each in search.cv_results_["params"] if each["model"] == "linear"]
    assert sorted(tried) == [0.1, 1]
    assert not any("smaller than n_iter" in str(each.message) for each in caught)
