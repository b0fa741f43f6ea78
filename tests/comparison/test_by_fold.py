"""Metrics that compare rows with each other do so only within a fold."""

import numpy as np
import pytest
import sklearn.metrics as sk
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs, make_multilabel_classification
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    RepeatedKFold,
    ShuffleSplit,
    StratifiedShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from skeval import (
    BootstrapSearchCV,
    compare,
    compare_cv,
    evaluate,
    get_scorer,
    leaderboard,
    make_scorer,
)
from skeval.exceptions import UndefinedMetricWarning
from tests.helpers import close, few_rows, quiet, small_samples

rng = np.random.default_rng(0)
site = np.arange(600) // 100
y = (rng.random(600) < np.array([0.15, 0.8, 0.2, 0.6, 0.3, 0.7])[site]).astype(int)
X = rng.normal(size=(600, 2)) + y[:, None] * [1.5, 0]
PERFECT = X + 50 * y[:, None]
QUICK = {"n_resamples": 39, "random_state": 0}
SPLITTERS = {
    "sites": {"cv": LeaveOneGroupOut(), "groups": site},
    "groups": {"cv": GroupKFold(3), "groups": site},
    "time": {"cv": TimeSeriesSplit(5)},
    "stretches": {"cv": KFold(6)},
    "repeats": {"cv": RepeatedKFold(n_splits=3, n_repeats=2, random_state=0)},
}
every_splitter = pytest.mark.parametrize("folds", SPLITTERS.values(), ids=SPLITTERS)


def score(model, X, y, scoring, **options):
    with quiet():
        result = evaluate(model, X, y, scoring={"m": scoring}, per_class=False, **QUICK | options)
    return result["m"].score


def own_auc(y_true, y_score):
    return sk.roc_auc_score(y_true, y_score)


def top_five(model, X, y):
    chances = model.predict_proba(X)[:, 1]
    return y[chances >= np.sort(chances)[-5]].mean()


OF_ORDER = [
    *map(get_scorer, ["roc_auc", "average_precision", "gini", "ks", "lift@20%", "ndcg@10"]),
    get_scorer("sensitivity@specificity=80%"),
    make_scorer(sk.average_precision_score),
    sk.get_scorer("roc_auc"),
]


@every_splitter
def test_the_score_is_the_mean_of_cross_val_score(folds):
    # Beside groups, a metric of one list is refused.
    chosen = [each for each in OF_ORDER if "groups" not in folds or "ndcg@" not in str(each)]
    with quiet():
        scoring = {str(place): each for place, each in enumerate(chosen)}
        result = evaluate(GaussianNB(), X, y, scoring=scoring, n_resamples=3, **folds)
        expected = [cross_val_score(GaussianNB(), X, y, scoring=m, **folds) for m in chosen]
    close([each.score for each in result.values()], np.mean(expected, axis=1))


@every_splitter
def test_a_perfect_model_scores_one_and_a_constant_chance(folds):
    for scoring in ("roc_auc", "average_precision", "ks", "sensitivity@specificity=90%"):
        assert score(GaussianNB(), PERFECT, y, scoring, **folds) == 1
    for scoring, chance in (("roc_auc", 0.5), ("ks", 0), ("lift@10%", 1)):
        close(score(DummyClassifier(), X, y, scoring, **folds), chance)


@pytest.mark.parametrize("scoring", [make_scorer(own_auc), top_five])
def test_a_users_metric_of_order_is_found_by_trying_it(scoring):
    folds = SPLITTERS["sites"]
    expected = cross_val_score(GaussianNB(), X, y, scoring=scoring, **folds).mean()
    close(score(GaussianNB(), X, y, scoring, **folds), expected)


def own_ovr(y_true, y_proba):
    return sk.roc_auc_score(y_true, y_proba, multi_class="ovr")


@pytest.mark.parametrize(
    "scoring",
    [
        sk.get_scorer("roc_auc_ovr"),
        get_scorer("roc_auc_ovo"),
        get_scorer("average_precision"),
        make_scorer("roc_auc", average="micro"),
        make_scorer(own_ovr),
    ],
)
def test_many_classes(scoring):
    three, folds = y + (X[:, 1] > site / 5), SPLITTERS["groups"]
    expected = cross_val_score(GaussianNB(), X, three, scoring=scoring, **folds).mean()
    close(score(GaussianNB(), X, three, scoring, **folds), expected)


@pytest.mark.parametrize(
    "model", [OneVsRestClassifier(GaussianNB()), DecisionTreeClassifier(random_state=0)]
)
@pytest.mark.parametrize("average", ["macro", "micro"])
def test_many_labels(model, average):
    features, labels = make_multilabel_classification(150, n_classes=3, random_state=0)
    scoring = make_scorer("roc_auc", average=average)
    expected = cross_val_score(model, features, labels, scoring=scoring, cv=KFold(3)).mean()
    close(score(model, features, labels, scoring, cv=KFold(3)), expected)


@pytest.mark.parametrize("correlation", [stats.spearmanr, stats.kendalltau, stats.pearsonr])
def test_correlations(correlation):
    values = site + X[:, 0]
    scoring = sk.make_scorer(lambda y_true, y_pred: correlation(y_true, y_pred).statistic)
    expected = cross_val_score(Ridge(), X, values, scoring=scoring, cv=KFold(3)).mean()
    close(score(Ridge(), X, values, scoring, cv=KFold(3), n_resamples=3), expected)


def own_f1(y_true, y_proba):
    return sk.f1_score(y_true, y_proba >= 0.5)


def test_a_function_that_cuts_each_score_at_a_threshold_is_still_pooled():
    labels = cross_val_predict(GaussianNB(), X, y, cv=KFold(6))
    for scoring in (own_f1, lambda y_true, y_pred: sk.f1_score(y_true, y_pred)):
        close(score(GaussianNB(), X, y, scoring, cv=KFold(6)), sk.f1_score(y, labels))


@small_samples
def test_weights_slices_and_repeats_together():
    cv = SPLITTERS["repeats"]["cv"]
    weight, half = rng.integers(4, size=600) / 2, np.arange(600) % 2
    by_fold = {0: [], 1: []}
    for train, test in cv.split(X):
        model = GaussianNB().fit(X[train], y[train], sample_weight=weight[train])
        for label, scores in by_fold.items():
            rows = test[half[test] == label]
            chances = model.predict_proba(X[rows])[:, 1]
            scores.append(sk.roc_auc_score(y[rows], chances, sample_weight=weight[rows]))
    options = {"scoring": "roc_auc", "cv": cv, "sample_weight": weight, "by": half, **QUICK}
    result = evaluate(GaussianNB(), X, y, average="slices", **options)
    expected = [np.mean(scores) for scores in by_fold.values()]
    close([each["roc_auc"].score for each in result.slices.values()], expected)
    close(result["roc_auc"].score, np.mean(expected))
    close(result.gaps[0].difference, expected[0] - expected[1])


@small_samples
def test_sites_that_are_folds_vary_as_a_mean_of_their_scores():
    many = np.arange(600) // 25
    mixed = rng.permutation(600)
    data = X[mixed], y[mixed]
    folds = {"cv": LeaveOneGroupOut(), "groups": many}
    by_site = cross_val_score(GaussianNB(), *data, scoring="roc_auc", **folds)
    plain = by_site.std() / np.sqrt(len(by_site))
    result = evaluate(GaussianNB(), *data, scoring="roc_auc", random_state=0, **folds)["roc_auc"]
    assert result.standard_error == pytest.approx(np.sqrt(1.25) * plain, rel=0.03)

    search = BootstrapSearchCV(GaussianNB(), {}, cv=folds["cv"], n_resamples=1999, random_state=0)
    results = search.fit(*data, groups=many).cv_results_
    reach = results["high_test_score"][0] - by_site.mean()
    assert reach > 1.9 * plain


@few_rows
def test_the_better_model_wins_and_passes_the_gate():
    models = {"linear": LogisticRegression(), "stump": DecisionTreeClassifier(max_depth=1)}
    options = {"scoring": "roc_auc", "random_state": 0, **SPLITTERS["sites"]}
    result = compare(*models.values(), X, y, **options)
    assert result.significant and result.difference > 0
    assert leaderboard(models, X, y, **options).tied_for_best == ("linear",)
    assert compare(*models.values(), X, y, scoring="roc_auc", **SPLITTERS["repeats"]).gate(0.01)


@small_samples
@pytest.mark.filterwarnings("ignore:No positive class")
@pytest.mark.parametrize("scoring", ["average_precision", sk.get_scorer("average_precision")])
def test_folds_of_one_class_are_left_out_and_counted(scoring):
    target = np.select([site == 0, site == 1], [0, 1], y)
    mixed = list(KFold(6).split(X))[2:]
    expected = cross_val_score(GaussianNB(), X, target, scoring="average_precision", cv=mixed)
    options = {"scoring": {"m": scoring}, "cv": KFold(6)}
    result = evaluate(GaussianNB(), X, target, **options, **QUICK)
    close(result["m"].score, expected.mean())
    assert "left out of m: here, 2 of 6" in repr(result)
    with pytest.warns(UndefinedMetricWarning, match="Folds 0, 1 are left out"):
        close(
            compare_cv(GaussianNB(), DummyClassifier(), X, target, **options)[0].score_a,
            result["m"].score,
        )
    with pytest.warns(UndefinedMetricWarning, match="Folds 0, 1 are left out"):
        search = BootstrapSearchCV(GaussianNB(), {}, scoring=scoring, cv=KFold(6), **QUICK)
        close(search.fit(X, target).best_score_, result["m"].score)


@small_samples
def test_a_fold_that_lacks_one_of_three_classes_is_left_out():
    three = np.where((X[:, 1] > 0.5) & (site > 0), 2, y)
    options = {"scoring": "roc_auc_ovr", "cv": list(KFold(6).split(X))}
    result = evaluate(GaussianNB(), X, three, **options, **QUICK)
    options["cv"] = options["cv"][1:]
    close(result["roc_auc_ovr"].score, cross_val_score(GaussianNB(), X, three, **options).mean())
    assert "1 of 6" in repr(result)


def test_a_slice_too_small_for_its_folds_is_undefined():
    by = np.isin(np.arange(600), [*np.flatnonzero(y)[:1], *np.flatnonzero(1 - y)[:20]])
    with pytest.warns(UndefinedMetricWarning, match="fold by fold"):
        result = evaluate(GaussianNB(), X, y, scoring="roc_auc", cv=5, by=by, **QUICK)
    assert np.isnan(result.slices[True]["roc_auc"].score)
    assert result.slices[False]["roc_auc"].score > 0.7


@small_samples
@pytest.mark.filterwarnings("ignore::scipy.stats.ConstantInputWarning")
def test_a_fold_that_only_one_model_fails_on_is_not_left_out():
    scoring = sk.make_scorer(lambda y_true, y_pred: stats.spearmanr(y_true, y_pred).statistic)
    with pytest.raises(ValueError, match="'DummyRegressor' has no value on fold 1"):
        compare(Ridge(), DummyRegressor(), X, X.sum(axis=1), scoring=scoring, cv=3, **QUICK)


class Untagged(BaseEstimator):
    def fit(self, X, y=None):
        self.model_ = KMeans(3, n_init=2, random_state=len(X) + int(X[0, 0])).fit(X)
        return self

    def predict(self, X):
        return self.model_.predict(X)


def purity(y_true, y_pred):
    return sum(np.bincount(y_true[y_pred == c]).max() for c in set(y_pred)) / len(y_true)


BLOBS = make_blobs(150, centers=[[0, 0], [12, 0], [0, 12]], random_state=0)


@pytest.mark.parametrize("model", [KMeans(3, n_init=2, random_state=0), Untagged()])
@pytest.mark.parametrize(
    "scoring", ["adjusted_rand_score", sk.get_scorer("v_measure_score"), purity]
)
def test_each_fold_numbers_its_clusters_its_own_way(model, scoring):
    cv = KFold(5, shuffle=True, random_state=0)
    assert sk.adjusted_rand_score(BLOBS[1], cross_val_predict(model, *BLOBS, cv=cv)) < 0.9
    close(score(model, *BLOBS, scoring, cv=cv, n_resamples=3), 1)


@pytest.mark.parametrize("scoring", ["adjusted_rand_score", purity])
def test_compare_cv_does_not_pool_clusters(scoring):
    models = (KMeans(k, n_init=2, random_state=0) for k in (3, 2))
    cv = KFold(5, shuffle=True, random_state=0)
    result = compare_cv(*models, *BLOBS, scoring=scoring, cv=cv)
    assert (result.score_a, result.warnings) == (1, ())


ROLLING = [(np.arange(end), np.arange(end, end + 80)) for end in range(200, 521, 20)]


@pytest.mark.parametrize("cv", [ShuffleSplit(30, test_size=0.05, random_state=0), ROLLING])
@pytest.mark.parametrize("scoring", ["neg_mean_absolute_error", "neg_root_mean_squared_error"])
def test_overlapping_test_sets_get_the_corrected_t_test(cv, scoring):
    values = X[:, 0] + 0.35 * X[:, 1] + np.random.default_rng(1).normal(size=600)
    models = Ridge(), Lasso(0.3)
    splits = cv if isinstance(cv, list) else list(cv.split(X))
    a, b = (cross_val_score(each, X, values, cv=cv, scoring=scoring) for each in models)
    ratio = sum(len(test) for _, test in splits) / sum(len(train) for train, _ in splits)
    t = stats.ttest_rel(a, b).statistic / np.sqrt(1 + len(a) * ratio)
    with quiet():
        result = compare_cv(*models, X, values, cv=cv, scoring=scoring)
    close(result.pvalue, 2 * stats.t.sf(abs(t), len(a) - 1), 1e-9)
    assert not any("rows together" in each for each in result.warnings)


def test_overlapping_stratified_test_sets_still_show_the_error_of_the_class_shares():
    target = rng.permutation(np.arange(200) < 110).astype(int)
    always, never = (DummyClassifier(strategy="constant", constant=c) for c in (1, 0))
    cv = StratifiedShuffleSplit(40, test_size=20, random_state=0)
    result = compare_cv(always, never, X[:200], target, scoring="accuracy", cv=cv)
    assert result.standard_error == pytest.approx(np.sqrt(0.99 / 200), rel=0.15)


@few_rows
def test_leave_one_out_still_serves_a_metric_of_single_rows():
    labels = cross_val_predict(GaussianNB(), X[::10], y[::10], cv=LeaveOneOut())
    close(
        score(GaussianNB(), X[::10], y[::10], "f1", cv=LeaveOneOut()), sk.f1_score(y[::10], labels)
    )
