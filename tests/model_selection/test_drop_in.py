"""What GridSearchCV takes, the search takes, with the same results."""

import numpy as np
import pytest
import sklearn
import sklearn.metrics as sk
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline

from skeval import compare_cv
from skeval.exceptions import SkevalWarning
from tests.helpers import close
from tests.model_selection.models import X, grid, groups, search, tree, y

pytestmark = pytest.mark.filterwarnings("ignore::skeval.exceptions.SmallSampleWarning")
ATTRIBUTES = ("best_index_", "best_params_", "best_score_", "multimetric_", "n_splits_")


def same_as_grid_search(model, values, data=(X, y), fit_params=None, **options):
    found, expected = (
        each(model, values, **{"cv": 3} | options).fit(*data, **fit_params or {})
        for each in (search, GridSearchCV)
    )
    for key, column in expected.cv_results_.items():
        if "_test_" in key or "_train_" in key:
            np.testing.assert_allclose(found.cv_results_[key], column, atol=1e-12, err_msg=key)
    assert expected.cv_results_.keys() <= found.cv_results_.keys()
    for name in ATTRIBUTES:
        assert getattr(found, name, None) == pytest.approx(getattr(expected, name, None)), name
    assert isinstance(found.scorer_, dict) == isinstance(expected.scorer_, dict)
    # GridSearchCV cannot score where a rule chose among several metrics.
    if expected.refit and not (expected.multimetric_ and callable(expected.refit)):
        close(found.score(*data), expected.score(*data))
    return found, expected


def two_scores(model, X, y):
    table = sk.confusion_matrix(y, model.predict(X))
    return {"hits": np.trace(table) / len(y), "recall": table[1, 1] / table[1].sum()}


def worst(results):
    return int(results["mean_test_f1"].argmin())


@pytest.mark.parametrize(
    ("scoring", "refit"),
    [
        (["roc_auc", "f1", "neg_log_loss"], "f1"),
        (["roc_auc", "f1"], False),
        (["roc_auc", "f1"], worst),
        (["f1"], "f1"),
        ({"auc": "roc_auc", "f": sk.make_scorer(sk.fbeta_score, beta=2)}, "f"),
        (two_scores, "recall"),
        (None, True),
        ("f1", lambda results: 2),
    ],
)
def test_several_metrics_refit_rules_and_train_scores(scoring, refit):
    options = {"scoring": scoring, "refit": refit, "return_train_score": True, "pre_dispatch": 1}
    found, _ = same_as_grid_search(tree, grid, **options)
    assert "Corrected score" in found.summary()


@pytest.mark.parametrize(("refit", "tuned"), [("f1", "f1"), (False, "roc_auc"), (worst, "roc_auc")])
def test_the_race_and_the_correction_are_on_the_refit_metric_or_the_first(refit, tuned):
    several = search(scoring=["roc_auc", "f1"], refit=refit, race=True).fit(X, y)
    alone = search(scoring=tuned, race=True).fit(X, y)
    assert several.corrected_interval_ == alone.corrected_interval_
    assert several.cv_results_["n_folds"].tolist() == alone.cv_results_["n_folds"].tolist()
    close(several.cv_results_[f"low_test_{tuned}"], alone.cv_results_["low_test_score"])
    assert several.summary().startswith(f"Search on {tuned} ")


def test_a_rule_sees_the_tied_and_the_summary_says_whose_score_it_gives():
    values = {"min_samples_leaf": [1, 9, 10, 11]}
    found = search(tree, values, refit=lambda results: np.flatnonzero(results["tied"])[-1]).fit(
        X, y
    )
    top = search(tree, values).fit(X, y)
    assert found.best_index_ == top.tied_indices_[-1] != top.best_index_
    assert found.best_estimator_.min_samples_leaf == 11
    assert found.corrected_score_ == top.corrected_score_
    assert "not the one that refit chose" in found.summary()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"scoring": ["f1", "roc_auc"]}, ValueError, "refit must be set to a scorer key"),
        ({"scoring": two_scores, "refit": "hit"}, ValueError, "'hits'"),
        ({"refit": lambda results: None}, TypeError, "not an integer"),
        ({"refit": lambda results: -1}, IndexError, "out of range"),
        ({"refit": 1.5}, TypeError, "refit"),
        ({"pre_dispatch": 0}, ValueError, "pre_dispatch"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        search(**options).fit(X, y)


def test_a_second_metric_that_raises_leaves_the_first():
    def broken(model, X, y):
        raise RuntimeError("no luck")

    scoring = {"auc": "roc_auc", "broken": broken}
    with pytest.warns(SkevalWarning, match="broken failed.*no luck"):
        found = search(scoring=scoring, refit="auc", error_score=-1).fit(X, y)
    assert found.cv_results_["mean_test_broken"].tolist() == [-1] * 3
    assert found.best_score_ == search().fit(X, y).best_score_


@pytest.mark.parametrize("model", [Ridge(), make_pipeline(Ridge()), PoissonRegressor()])
def test_a_models_own_score(model):
    name = "ridge__alpha" if hasattr(model, "steps") else "alpha"
    same_as_grid_search(model, {name: [0.1, 9]}, (X, y + 1.5 + X[:, 0] ** 2), scoring=None)


@pytest.mark.filterwarnings("ignore:corrected_score_ is NaN")
@pytest.mark.parametrize(
    "scoring",
    [None, lambda model, X, y=None: model.score_samples(X).mean()],
)
def test_with_no_y(scoring):
    values = {"bandwidth": [0.1, 1]}
    found, expected = same_as_grid_search(KernelDensity(), values, (X,), scoring=scoring)
    close(found.score_samples(X), expected.score_samples(X))
    of_two = search(KernelDensity(), values, scoring=lambda model, X: model.score(X) / len(X))
    assert of_two.fit(X).best_params_ == expected.best_params_
    with pytest.raises(ValueError, match="roc_auc requires y"):
        search(KMeans(), {}).fit(X)


def test_routing_to_the_splitter_and_to_each_scorer():
    class Shifted(KFold):
        def split(self, X, y=None, groups=None, shift=0):
            return super().split(np.arange(len(X))[: -shift or None])

        def get_n_splits(self, X=None, y=None, groups=None, shift=0):
            return self.n_splits

    def gain(y_true, y_pred, stakes):
        return np.mean(stakes * (y_true == y_pred))

    stakes = np.random.default_rng(0).random(200)
    with sklearn.config_context(enable_metadata_routing=True):
        by_site = GroupKFold(3).set_split_request(groups="site")
        same_as_grid_search(tree, grid, fit_params={"site": groups}, scoring="f1", cv=by_site)
        shifted = Shifted(3).set_split_request(shift=True)
        same_as_grid_search(tree, grid, fit_params={"shift": 50}, scoring="f1", cv=shifted)
        scoring = {
            "f1": sk.get_scorer("f1").set_score_request(sample_weight="stakes"),
            "auc": "roc_auc",
            "gain": sk.make_scorer(gain).set_score_request(stakes=True),
        }
        same_as_grid_search(tree, grid, fit_params={"stakes": stakes}, scoring=scoring, refit=False)


@pytest.mark.skipif(not hasattr(GridSearchCV, "set_callbacks"), reason="before callbacks")
def test_callbacks_hear_what_grid_searchs_do():
    from sklearn.callback import FitCallback

    class Listener(FitCallback):
        def __init__(self):
            self.heard = []

        def setup(self, estimator, context):
            self.heard.append("setup")

        def teardown(self, estimator, context):
            self.heard.append("teardown")

        def on_fit_task_begin(self, estimator, context, *, X=None):
            self.heard.append((context.task_name, context.task_id, np.shape(X)))

        def on_fit_task_end(self, estimator, context):
            self.heard.append(context.task_name)

    ours, theirs = Listener(), Listener()
    search(cv=2).set_callbacks(ours).fit(X, y)
    GridSearchCV(tree, grid, cv=2).set_callbacks(theirs).fit(X, y)
    assert ours.heard == theirs.heard
    assert len(ours.heard) == 20


@pytest.mark.parametrize("routing", [False, True])
def test_compare_cv_takes_weights_and_fit_parameters(routing):
    weight, models = np.random.default_rng(0).random(200), (clone(tree), LogisticRegression())
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = sk.get_scorer("roc_auc").set_score_request(sample_weight=True)
        requesting = [each.set_fit_request(sample_weight=True) for each in models]
        options = {"cv": 4, "params": {"sample_weight": weight}}
        weighted = [cross_validate(m, X, y, scoring=scorer, **options) for m in requesting]
    fits_only = [cross_validate(m, X, y, scoring="roc_auc", **options) for m in models]
    with sklearn.config_context(enable_metadata_routing=routing):
        found = compare_cv(*models, X, y, scoring="roc_auc", cv=4, sample_weight=weight)
        by_params = compare_cv(*models, X, y, scoring="roc_auc", **options)
    close([found.score_a, found.score_b], [each["test_score"].mean() for each in weighted])
    close([by_params.score_a, by_params.score_b], [each["test_score"].mean() for each in fits_only])
