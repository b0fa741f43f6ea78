"""The regressors, rankers and forests of the three boosting libraries, and MLflow's file store."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from catboost import CatBoostRanker, CatBoostRegressor
from lightgbm import LGBMRanker, LGBMRegressor
from sklearn.datasets import make_regression
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBRanker, XGBRegressor, XGBRFRegressor

from skeval import (
    BootstrapSearchCV,
    compare,
    evaluate,
    evaluate_predictions,
    get_scorer,
    make_scorer,
)
from tests.helpers import close, small_samples

pytestmark = small_samples
X, AMOUNTS = make_regression(300, 4, noise=10, random_state=0)
GRADES = np.digitize(AMOUNTS, [0, 80])
QUERY = np.arange(300) % 30
SMALL = {"n_estimators": 10, "n_jobs": 1}
CATBOOST = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
QUICK = {"cv": 2, "n_resamples": 99}


@pytest.mark.parametrize(
    "model",
    [CatBoostRegressor(10, **CATBOOST), LGBMRegressor(verbose=-1, **SMALL), XGBRegressor(**SMALL)],
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_a_regressor_is_scored_compared_and_tuned(model):
    assert evaluate(model, X, AMOUNTS, scoring="r2", **QUICK)["r2"].score > 0.4
    assert (
        BootstrapSearchCV(model, scoring="r2", n_iter=2, **QUICK).fit(X, AMOUNTS).best_score_ > 0.4
    )
    expected = r2_score(AMOUNTS, model.fit(X, AMOUNTS).predict(X).astype(float))
    close(get_scorer("r2")(model, X, AMOUNTS), expected)
    close(
        compare(model, model, X, AMOUNTS, scoring=sklearn.metrics.get_scorer("r2")).score_a,
        expected,
    )


@pytest.mark.parametrize(
    "model",
    [CatBoostRanker(10, **CATBOOST), LGBMRanker(verbose=-1, **SMALL), XGBRanker(**SMALL)],
)
@pytest.mark.parametrize("is_routed", [False, True])
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_a_ranker_gets_its_queries(model, is_routed):
    if not isinstance(model, CatBoostRanker):
        model = make_pipeline(StandardScaler(), model)
    with sklearn.config_context(enable_metadata_routing=is_routed):
        search = BootstrapSearchCV(model, scoring="mean_ndcg@3", n_iter=2, **QUICK)
        assert search.fit(X, GRADES, groups=QUERY).best_score_ > 0.8


def test_a_ranker_trains_on_the_queries_and_not_on_their_users():
    sizes = set()

    class Ranker(LGBMRanker):
        def fit(self, X, y, group=None):
            sizes.update(group)
            return super().fit(X, y, group=group)

    scorer = make_scorer("mean_ndcg@3", query_column="query")
    search = BootstrapSearchCV(Ranker(verbose=-1, **SMALL), {}, scoring=scorer, **QUICK)
    search.fit(pd.DataFrame(X, index=pd.Index(QUERY, name="query")), GRADES, groups=QUERY // 3)
    assert sizes == {10}


def test_a_forest_of_xgboost_is_not_tuned_as_if_it_were_boosted():
    search = BootstrapSearchCV(XGBRFRegressor(**SMALL), scoring="r2", n_iter=4, **QUICK)
    assert search.fit(X, AMOUNTS).cv_results_["mean_test_score"].min() > 0.3


@pytest.mark.filterwarnings("ignore")
def test_every_number_can_be_logged_to_mlflows_files(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    from mlflow import MlflowClient

    by = np.array(["low", "high", "score"])[QUERY % 3]
    numbers = evaluate_predictions(GRADES, GRADES[::-1], by=by, n_resamples=99).to_metrics()
    client = MlflowClient(tmp_path.as_uri())
    run = client.create_run(client.create_experiment("test")).info.run_id
    for key, value in numbers.items():
        client.log_metric(run, key, value)
    assert client.get_run(run).data.metrics == numbers
