"""Searches as users really write them."""

import re

import numpy as np
import pytest
import sklearn
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import ElasticNet, LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC

from skeval import Range, compare_predictions, evaluate_predictions
from skeval.exceptions import SkevalWarning, UndefinedMetricWarning
from tests.helpers import close, few_rows
from tests.model_selection.models import Picker, X, search, signals, tree, with_smote, y

pytestmark = few_rows
RMSE = "neg_root_mean_squared_error"


@pytest.mark.parametrize("more", [{}, {"estimator__min_samples_leaf": [5, 30]}])
def test_auc_cannot_tune_a_threshold(more):
    grid = {"threshold": [0.01, 0.5], **more}
    with pytest.warns(SkevalWarning, match="All candidates.*same roc_auc.*metric of labels"):
        search(FixedThresholdClassifier(tree), grid).fit(X, y)
    assert search(
        FixedThresholdClassifier(tree), grid | {"estimator__max_depth": [2]}, scoring="f1"
    ).fit(X, y)


@pytest.mark.parametrize(
    ("values", "message"),
    [(Range(0, 1, log=False), r"Range\(0.0, 1.0"), ((0.1, 0.9), "skeval.Range")],
)
def test_whole_numbers_where_fractions_were_meant(values, message):
    found = search(ElasticNet(0.1), {"l1_ratio": values}, n_iter=2, scoring=RMSE)
    with pytest.warns(UserWarning) as caught:
        found.fit(X, X[:, 0] + y)
    assert any(each.category is SkevalWarning for each in caught)
    assert re.search(message, "".join(found.warnings_))


@pytest.mark.filterwarnings("ignore:The best candidate's")
def test_a_frozen_step_before_a_model_with_no_grid():
    pipeline = make_pipeline(FrozenEstimator(PCA(3).fit(X)), SVC())
    assert search(pipeline, "auto", n_iter=3).fit(X, y).best_score_ > 0.8


def test_weights_beside_a_sampler():
    rare = y & (np.arange(200) % 2)
    weight = np.arange(200) % 3 + 1.0
    pipeline = with_smote(LogisticRegression())
    with pytest.raises(
        ValueError, match=r"SMOTE changes the training rows.*weight the score alone"
    ):
        search(pipeline, {}).fit(X, rare, sample_weight=weight)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline[-1].set_fit_request(sample_weight=False)
        weighted = search(pipeline, {}).fit(X, rare, sample_weight=weight)
    assert weighted.best_score_ != search(pipeline, {}).fit(X, rare).best_score_


@pytest.mark.parametrize("race", [False, True])
def test_a_fold_that_no_candidate_can_predict_is_left_out(race):
    rng = np.random.default_rng(0)
    category = np.where(np.arange(800) == 300, 9, rng.integers(3, size=800))[:, None]
    target = category[:, 0] % 3 + rng.normal(size=800)
    pipeline = make_pipeline(OneHotEncoder(), Ridge())
    found = search(pipeline, {"ridge__alpha": [1, 1e3, 1e4, 1e5]}, scoring=RMSE, race=race)
    with pytest.warns(UndefinedMetricWarning, match="Folds 1 are left out.*unknown categories"):
        found.fit(category, target)
    others = [split for fold, split in enumerate(KFold().split(target)) if fold != 1]
    close(
        found.best_score_,
        cross_val_score(pipeline, category, target, cv=others, scoring=RMSE).mean(),
    )


def test_plots_show_losses_as_positive_numbers():
    target = X[:, 0] + y
    options = {"scoring": RMSE, "n_resamples": 99}
    for result in (
        evaluate_predictions(target, X[:, 0], **options),
        evaluate_predictions(target, X[:, 0], by=np.arange(200) % 2, **options),
        search(Ridge(), {"alpha": [1, 100]}, scoring=RMSE).fit(X, target),
    ):
        ax = result.plot(Figure().subplots()).ax_
        assert min(ax.get_xlim()) > 0
    compared = compare_predictions(target, X[:, 0], X[:, 1], **options)
    assert compared.plot(Figure().subplots()).ax_.get_xlabel().startswith("Improvement in root")


def test_a_stopped_candidate_is_drawn_against_the_winner_on_its_own_folds():
    rows, truth = signals([1, 0.3, 0.2, 0.1], n=1000)
    rows[:200, :4] += 2 * truth[:200, None]
    found = search(Picker(), {"column": range(4)}, cv=KFold(), race=True).fit(rows, truth)
    results = found.cv_results_
    stopped = np.flatnonzero(results["n_folds"] == 1)[0]
    assert results["mean_test_score"][stopped] > found.best_score_
    display = found.plot(Figure().subplots())
    drawn = dict(zip(display.names, display.scores[:, 0], strict=True))
    first_fold = results["split0_test_score"]
    close(drawn[f"column={stopped}"] - drawn["column=0"], first_fold[stopped] - first_fold[0])
