"""Scorers in every scikit-learn tool that takes one, against scikit-learn's own scorers."""

import numpy as np
import pytest
import sklearn
import sklearn.metrics as sk
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_selection import RFECV, SequentialFeatureSelector
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    HalvingGridSearchCV,
    RandomizedSearchCV,
    TunedThresholdClassifierCV,
    cross_validate,
    learning_curve,
    permutation_test_score,
)
from sklearn.tree import DecisionTreeClassifier

from skeval import MultiScorer, get_scorer, make_scorer, metrics
from tests.helpers import close

X, y = make_classification(150, n_features=4, n_redundant=0, flip_y=0.2, random_state=0)
weight = np.random.default_rng(0).random(150) + 0.5
queries = np.arange(150) // 10
grid = {"min_samples_leaf": [5, 20]}
strict = {"cv": 2, "error_score": "raise"}
# LogisticRegressionCV announces changes to its own defaults.
changing_defaults = pytest.mark.filterwarnings("ignore::FutureWarning:sklearn")


def tree():
    return DecisionTreeClassifier(max_depth=3, random_state=0)


def means(search, **params):
    return search.fit(X, y, **params).cv_results_["mean_test_score"]


def path_scores(scoring, y=y, **params):
    scores = LogisticRegressionCV(Cs=2, cv=2, scoring=scoring).fit(X, y, **params).scores_
    return list(scores.values()) if isinstance(scores, dict) else scores


TOOLS = {
    "grid": lambda s: means(GridSearchCV(tree(), grid, scoring=s, **strict)),
    "random": lambda s: means(
        RandomizedSearchCV(tree(), grid, n_iter=2, scoring=s, random_state=0, **strict)
    ),
    "halving": lambda s: means(
        HalvingGridSearchCV(tree(), grid, scoring=s, random_state=0, **strict)
    ),
    "cross_validate": lambda s: cross_validate(tree(), X, y, scoring=s, params={}, **strict)[
        "test_score"
    ],
    "learning_curve": lambda s: learning_curve(tree(), X, y, scoring=s, train_sizes=[50], **strict)[
        2
    ],
    "permutation_test": lambda s: permutation_test_score(
        tree(), X, y, scoring=s, cv=2, n_permutations=2
    )[1],
    "rfecv": lambda s: means(RFECV(tree(), scoring=s, cv=2)),
    "sequential": lambda s: (
        SequentialFeatureSelector(tree(), n_features_to_select=1, scoring=s, cv=2)
        .fit(X, y)
        .support_
    ),
    "importance": lambda s: (
        permutation_importance(
            tree().fit(X, y), X, y, scoring=s, n_repeats=1, random_state=0, sample_weight=weight
        ).importances
    ),
    "logistic": path_scores,
}


@pytest.fixture(params=[False, True], ids=["routing off", "routing on"])
def routing(request):
    with sklearn.config_context(enable_metadata_routing=request.param):
        yield request.param


@pytest.fixture
def routed():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@changing_defaults
@pytest.mark.parametrize("name", ["f1", "roc_auc", "neg_log_loss"])
@pytest.mark.parametrize("tool", TOOLS)
def test_the_same_result_as_sklearns_scorer(tool, name, routing):
    close(TOOLS[tool](get_scorer(name)), TOOLS[tool](name))


@changing_defaults
@pytest.mark.parametrize(("ours", "theirs"), [("roc_auc", "roc_auc_ovr"), ("f1_macro", "f1_macro")])
def test_logistic_paths_with_three_named_classes(ours, theirs):
    words = np.array(["a", "b", "c"])[y + (X[:, 0] > 0)]
    close(path_scores(get_scorer(ours), words), path_scores(theirs, words))


@pytest.mark.parametrize("pos_label", [None, "no", "yes"])
def test_tuning_a_threshold(pos_label, routing):
    target = y if pos_label is None else np.array(["no", "yes"])[y]
    options = {"beta": 2} | ({"pos_label": pos_label} if pos_label else {})
    ours, theirs = (
        TunedThresholdClassifierCV(LogisticRegression(), scoring=s, cv=2, thresholds=9).fit(
            X, target
        )
        for s in (make_scorer("fbeta", **options), sk.make_scorer(sk.fbeta_score, **options))
    )
    close([ours.best_threshold_, ours.best_score_], [theirs.best_threshold_, theirs.best_score_])


@changing_defaults
def test_routed_weights_survive_clone_and_workers(routed):
    def results(scorer):
        scorer = scorer.set_score_request(sample_weight=True)
        model = tree().set_fit_request(sample_weight=False)
        search = clone(GridSearchCV(model, grid, scoring=scorer, n_jobs=2, **strict))
        tuned = TunedThresholdClassifierCV(model, scoring=scorer, cv=2, thresholds=9)
        return [
            *means(search, sample_weight=weight),
            tuned.fit(X, y, sample_weight=weight).best_score_,
            *np.ravel(path_scores(scorer, sample_weight=weight)),
        ]

    ours = results(get_scorer("f1"))
    close(ours, results(sk.get_scorer("f1")))
    assert not np.allclose(ours[:2], TOOLS["grid"]("f1"))


def test_weights_that_nobody_requested_are_never_dropped(routed):
    def fit(scoring):
        search = GridSearchCV(tree().set_fit_request(sample_weight=True), grid, scoring=scoring)
        return search.fit(X, y, sample_weight=weight).best_score_

    if sklearn.get_config().get("enable_metadata_auto_requests"):
        weighted = fit(sk.get_scorer("f1").set_score_request(sample_weight=True))
        assert fit(get_scorer("f1")) == pytest.approx(weighted)
    else:
        with pytest.raises(ValueError, match="sample_weight"):
            fit(get_scorer("f1"))


@pytest.mark.parametrize("weights", [np.ones(150), weight])
def test_weights_with_a_scoring_dict(weights):
    scoring = {"ours": get_scorer("accuracy"), "theirs": "accuracy"}
    search = GridSearchCV(tree(), grid, scoring=scoring, refit=False, **strict)
    results = search.fit(X, y, sample_weight=weights).cv_results_
    close(results["mean_test_ours"], results["mean_test_theirs"])
    multi = search.set_params(scoring=MultiScorer(scoring)).fit(X, y, sample_weight=weights)
    close(multi.cv_results_["mean_test_ours"], results["mean_test_theirs"])


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("wrap", [dict, MultiScorer])
def test_scorers_do_not_share_a_prediction_for_another_class(step, wrap):
    rows, truth = [[0], [1], [2], [3]], [0, 0, 1, 1]
    scoring = [("ap", make_scorer("average_precision", pos_label=0)), ("auc", "roc_auc")][::step]
    whole = [(np.arange(4), np.arange(4))]
    scores = cross_validate(
        LogisticRegression(), rows, truth, scoring=wrap(dict(scoring)), cv=whole
    )
    assert (scores["test_ap"], scores["test_auc"]) == (1, 1)


def test_query_ids_follow_the_fold(routed):
    cv, expected = GroupKFold(3), []
    for train, test in cv.split(X, y, queries):
        scores = LogisticRegression().fit(X[train], y[train]).decision_function(X[test])
        tops = [
            y[test][queries[test] == q][np.argsort(-scores[queries[test] == q])[:2]]
            for q in set(queries[test])
        ]
        expected.append(np.mean(tops))
    scorer = get_scorer("mean_precision@2")
    for scoring, key in ((scorer, "score"), (MultiScorer({"p": scorer, "f1": "f1"}), "p")):
        options = {"scoring": clone(scoring), "cv": cv, "params": {"groups": queries}}
        close(cross_validate(LogisticRegression(), X, y, **options)[f"test_{key}"], expected)


def test_a_query_column_needs_no_routing():
    table = np.column_stack([X, queries])
    scorer, cv = make_scorer("mean_ndcg@3", query_column=-1), GroupKFold(3)
    results = cross_validate(
        tree(), table, y, groups=queries, scoring=scorer, cv=cv, return_estimator=True
    )
    for model, score, (_, test) in zip(
        results["estimator"], results["test_score"], cv.split(X, y, queries), strict=True
    ):
        chances = model.predict_proba(table[test])[:, 1]
        assert score == metrics.ndcg_at_k(y[test], chances, k=3, groups=queries[test])


def test_requests_merge(routed):
    scorer = get_scorer("mean_hit@2").set_score_request(sample_weight=False)
    assert clone(scorer).get_metadata_routing().score.requests == {
        "groups": True,
        "sample_weight": False,
    }
    with pytest.raises(TypeError, match="does not take sample_weight"):
        scorer.set_score_request(sample_weight=True)


@changing_defaults
def test_the_tools_that_route_query_ids(routed):
    cv, scorer, params = GroupKFold(2), get_scorer("mean_ndcg@2"), {"groups": queries}
    shared = {"scoring": scorer, "cv": cv}
    expected = cross_validate(tree(), X, y, params=params, **shared)["test_score"].mean()
    found = [
        means(GridSearchCV(tree(), {}, **shared), **params)[0],
        learning_curve(tree(), X, y, train_sizes=[70], params=params, **shared)[2].mean(),
        permutation_test_score(tree(), X, y, n_permutations=1, params=params, **shared)[0],
        means(RFECV(tree(), **shared), **params)[-1],
    ]
    close([found[0], *found[2:]], expected)
    assert 0 < found[1] <= 1
    selector = SequentialFeatureSelector(tree(), n_features_to_select=1, **shared)
    assert selector.fit(X, y, **params).support_.sum() == 1
    assert LogisticRegressionCV(Cs=2, **shared).fit(X, y, **params).score(X, y, **params) > 0.5
