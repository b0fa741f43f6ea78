"""Boosting rounds, early stopping, and the mean of the best few candidates."""

import pickle

import numpy as np
import pytest
from catboost import CatBoostClassifier, CatBoostRanker
from lightgbm import LGBMClassifier, LGBMRanker, LGBMRegressor
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier, VotingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRanker

from skeval import BootstrapSearchCV, compare_cv
from tests.helpers import close, small_samples
from tests.model_selection.models import Voter, signals

pytestmark = small_samples
X, y = make_classification(300, 6, n_informative=3, flip_y=0.3, random_state=0)
GROUPS = np.arange(300) // 5
LIGHT = {"n_jobs": 1, "verbose": -1}
CAT = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
QUICK = {"n_resamples": 99, "cv": 3}


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (LGBMClassifier(**LIGHT), "n_estimators"),
        (XGBClassifier(n_jobs=1), "n_estimators"),
        (CatBoostClassifier(**CAT, border_count=8, leaf_estimation_iterations=1), "iterations"),
        (HistGradientBoostingClassifier(max_bins=16, random_state=0), "max_iter"),
        (make_pipeline(PCA(4), LGBMClassifier(**LIGHT)), "lgbmclassifier__n_estimators"),
    ],
)
def test_rounds_are_tuned_and_the_results_are_those_of_that_many(model, name):
    search = BootstrapSearchCV(model, n_iter=3, **QUICK).fit(X, y)
    results = search.cv_results_
    assert search.best_estimator_.get_params()[name] == search.best_params_[name]
    assert min(results[f"param_{name}"][1:]) < search.param_space_[name].low
    chosen = clone(model).set_params(**results["params"][1])
    close(
        [results[f"split{fold}_test_score"][1] for fold in range(3)],
        cross_val_score(chosen, X, y, cv=3, scoring="roc_auc"),
    )


def test_each_fold_has_one_fit_and_a_memory_keeps_the_rounds(tmp_path, monkeypatch):
    fits, fit = [], LGBMRegressor.fit
    monkeypatch.setattr(LGBMRegressor, "fit", lambda *given: fits.append(1) or fit(*given))
    search = BootstrapSearchCV(LGBMRegressor(**LIGHT), scoring="r2", n_iter=4, **QUICK)
    search.set_params(memory=tmp_path, ensemble=True, refit=False)
    first = search.fit(X, X[:, 0] + y).summary()
    assert len(fits) == search.n_fits_ == 12
    assert search.fit(X, X[:, 0] + y).summary() == first and len(fits) == 12


@pytest.mark.parametrize(
    "given", [{"n_estimators": 30}, {"num_iterations": 30}, {"boosting_type": "dart"}]
)
@pytest.mark.filterwarnings("ignore:Found `num_iterations`")
def test_rounds_that_were_set_or_cannot_be_cut_stay(given):
    search = BootstrapSearchCV(LGBMClassifier(**LIGHT, **given), n_iter=2, **QUICK).fit(X, y)
    assert "n_estimators" not in search.param_space_


@pytest.mark.parametrize(
    ("model", "scoring"),
    [
        (LGBMClassifier(n_estimators=500, **LIGHT), "roc_auc"),
        (XGBClassifier(n_estimators=500, n_jobs=1), "roc_auc"),
        (CatBoostClassifier(500, 0.3, 2, **CAT), "roc_auc"),
        (LGBMRanker(n_estimators=500, **LIGHT), "mean_ndcg@3"),
        (XGBRanker(n_estimators=500, n_jobs=1), "mean_ndcg@3"),
        (CatBoostRanker(500, 0.3, 2, **CAT), "mean_ndcg@3"),
    ],
)
def test_early_stopping_gets_a_validation_set_after_the_earlier_steps(model, scoring, capsys):
    pipeline = make_pipeline(PCA(4), clone(model).set_params(early_stopping_rounds=5))
    weights = {"sample_weight": 1 + y} if scoring == "roc_auc" else {}
    search = BootstrapSearchCV(pipeline, {}, scoring=scoring, error_score="raise", **QUICK)
    booster = pickle.loads(pickle.dumps(search.fit(X, y, groups=GROUPS, **weights))).best_estimator_
    stopped_at = getattr(booster[-1], "best_iteration_", None)
    assert (booster[-1].best_iteration if stopped_at is None else stopped_at) < 200
    assert not capsys.readouterr().out


@pytest.mark.parametrize("design", [{"groups": GROUPS}, {"cv": TimeSeriesSplit(3)}])
def test_the_validation_rows_are_whole_groups_or_the_latest(design, monkeypatch):
    seen, fit = [], XGBClassifier.fit

    def spy(self, X, y, **params):
        seen.append((X[:, 0].astype(int), params["eval_set"][0][0][:, 0].astype(int)))
        return fit(self, X, y, **params)

    monkeypatch.setattr(XGBClassifier, "fit", spy)
    model = XGBClassifier(n_estimators=5, early_stopping_rounds=2, n_jobs=1)
    compare_cv(model, LogisticRegression(), np.c_[np.arange(300), X], y, **{"cv": 3} | design)
    assert len(seen) == 3
    for train, validation in seen:
        if "groups" in design:
            assert set(GROUPS[train]).isdisjoint(GROUPS[validation])
        else:
            assert train.max() < validation.min()


@pytest.mark.parametrize("ensemble", [False, True])
def test_the_corrected_score_of_pure_noise_is_a_half(ensemble):
    best, corrected = [], []
    for seed in range(25):
        rng = np.random.default_rng(seed)
        rows, truth = rng.normal(size=(200, 12)), rng.permutation(200) % 2
        if ensemble:
            search = BootstrapSearchCV(Voter(), {"column": range(12)}, ensemble=True)
        else:
            # With one split, all of the held-out rows choose the rounds.
            split = [(np.arange(100), np.arange(100, 200))]
            search = BootstrapSearchCV(LGBMClassifier(**LIGHT), n_iter=3, cv=split)
        search.set_params(n_resamples=99, refit=False).fit(rows, truth)
        best.append(search.best_score_)
        corrected.append(search.corrected_score_)
    error = np.std(corrected) / np.sqrt(len(corrected))
    assert abs(np.mean(corrected) - 0.5) < 2 * error < np.mean(best) - 0.5


@pytest.mark.parametrize("race", [False, True])
@pytest.mark.parametrize("scoring", ["roc_auc", "f1_macro", get_scorer("neg_log_loss")])
def test_an_ensemble_scores_as_the_voting_classifier_does(race, scoring):
    rows, truth = signals([1, 1, 1, 0, 0], n=600)
    truth = np.array(["no", "yes"])[truth]
    options = {"race": race, "scoring": scoring, "ensemble": True, "return_train_score": True}
    search = BootstrapSearchCV(Voter(), {"column": range(5)}, **options, **QUICK).fit(rows, truth)
    assert isinstance(search.best_estimator_, VotingClassifier) and search.best_index_ == 5
    assert sorted(search.best_params_["ensemble"]) == [0, 1, 2]
    assert "Member 1:" in search.summary() and "candidates: 5," in search.summary()
    by_sklearn = clone(search.best_estimator_)
    close(
        search.best_score_, cross_val_score(by_sklearn, rows, truth, scoring=scoring, cv=3).mean()
    )
    assert (search.predict(rows) == by_sklearn.fit(rows, truth).predict(rows)).all()
    assert max(search.cv_results_["mean_test_score"][:5]) < search.corrected_score_
    assert search.corrected_score_ < search.best_score_


def test_an_ensemble_that_is_no_better_does_not_win():
    rows, truth = signals([3, 0, 0], n=300)
    search = BootstrapSearchCV(Voter(), {"column": range(3)}, ensemble=True, **QUICK)
    assert search.fit(rows, truth).best_params_ == {"column": 0}
    assert "did not win" in search.summary()


def test_an_ensemble_of_families_of_regressors():
    trees = {str(i): DecisionTreeRegressor(max_features=2, random_state=i) for i in range(3)}
    search = BootstrapSearchCV(trees, dict.fromkeys(trees), scoring="r2", ensemble=True, **QUICK)
    search.fit(X, X[:, 0] + y)
    assert isinstance(search.best_estimator_, VotingRegressor) and search.n_features_in_ == 6
    assert search.best_params_["model"] == "ensemble"


def test_what_cannot_be_averaged_is_refused_before_any_fit(monkeypatch):
    monkeypatch.setattr(LinearSVC, "fit", None)
    models = {"tree": DecisionTreeClassifier(), "svm": LinearSVC()}
    with pytest.raises(ValueError, match=r"predict_proba, which LinearSVC\(\) lacks"):
        BootstrapSearchCV(models, ensemble=True).fit(X, y)
    with pytest.raises(ValueError, match="one target a row"):
        BootstrapSearchCV(DecisionTreeClassifier(), ensemble=True).fit(X, np.c_[y, 1 - y])
