import joblib
import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    RepeatedKFold,
    ShuffleSplit,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from skeval import BootstrapSearchCV, MultiScorer, compare_cv, compare_search
from skeval._cv.splits import Shuffled, make_splits
from skeval._inputs.eval_set import EvalSet
from skeval.exceptions import SkevalWarning
from tests.helpers import close, small_samples

X, y = make_classification(100, n_features=5, flip_y=0.2, random_state=0)
tree = DecisionTreeClassifier(random_state=0)


def search_with(scores, cv):
    """Return a fitted search whose results are the given folds-by-candidates scores."""
    search = GridSearchCV(tree, {"max_depth": range(1, scores.shape[1] + 1)}, cv=2).fit(X, y)
    search.cv_results_ |= {f"split{i}_test_score": row for i, row in enumerate(scores)}
    search.cv, search.n_splits_ = cv, len(scores)
    return search


def test_the_published_example(data):
    example = data("sklearn_grid_search_stats")
    search = search_with(example.table("fold_auc.csv").to_numpy(), RepeatedKFold(n_splits=10))
    table, expected = compare_search(search, X, y), example.expected("corrected_t")
    for result, rival in zip(table, ["linear", "3_poly", "2_poly"], strict=True):
        close(result.difference / result.standard_error, expected[f"rbf_vs_{rival}"]["t"])
        close(result.pvalue, expected[f"rbf_vs_{rival}"]["p_two_sided"])
    close(table[0].confidence_interval, example.expected("rbf_vs_linear__interval95"), 1e-6)
    # Among all six pairs, these p-values are the sixth, fourth and first smallest.
    close([each.pvalue_adjusted / each.pvalue for each in table[1:]], [3, 6])


@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
def test_seven_splits_of_a_hundred_rows(alternative):
    cv = ShuffleSplit(7, test_size=0.25, random_state=0)
    result = compare_cv(GaussianNB(), tree, X, y, scoring="roc_auc", cv=cv, alternative=alternative)
    a, b = (
        cross_val_score(model, X, y, scoring="roc_auc", cv=cv) for model in (GaussianNB(), tree)
    )
    t = stats.ttest_rel(a, b).statistic / np.sqrt(1 + 7 / 3)
    tails = {"greater": stats.t.sf(t, 6), "less": stats.t.cdf(t, 6)}
    close(result.pvalue, tails.get(alternative, 2 * min(tails.values())))
    close([result.score_a, *result.distribution], [a.mean(), *(a - b)])


def test_the_default_is_a_hundred_folds_shared_by_both_models():
    with (
        joblib.parallel_config("threading"),
        pytest.warns(SkevalWarning, match="same on every fold"),
    ):
        table = compare_cv(
            GaussianNB(), GaussianNB(), X, y, scoring=["accuracy", "roc_auc"], n_jobs=2
        )
    assert [(each.n_units, each.pvalue) for each in table] == [(100, 1)] * 2


@pytest.mark.parametrize(("n_groups", "n_splits"), [(25, 100), (6, 6)])
def test_the_default_folds_keep_groups_whole(n_groups, n_splits):
    groups = np.arange(100) % n_groups
    rows = EvalSet.read(y, "y", groups=groups, X=X)
    splits = make_splits(Shuffled(10, 10), rows, rows.groups, True, 0, {})
    assert len(splits) == n_splits
    assert not any(set(groups[each.train]) & set(groups[each.test]) for each in splits)


def test_the_winner_of_equal_candidates_is_rarely_significant():
    rng, cv = np.random.default_rng(0), ShuffleSplit(30, test_size=1, random_state=0)
    search = search_with(np.zeros((30, 20)), cv)
    errors = []
    for _ in range(60):
        search.cv_results_ |= {f"split{i}_test_score": rng.normal(size=20) for i in range(30)}
        table = compare_search(search, X, y)
        errors.append([any(c.significant for c in table), min(c.pvalue for c in table) < 0.05])
    corrected, uncorrected = np.mean(errors, axis=0)
    assert corrected <= 0.065 < 0.5 < uncorrected


def test_a_search_with_several_metrics_and_a_failed_candidate():
    search = GridSearchCV(
        tree, {"max_depth": [1, 3, -1]}, scoring=["f1", "roc_auc"], cv=GroupKFold(4), refit=False
    )
    with pytest.raises(NotFittedError):
        compare_search(search, X, y)
    groups = np.arange(100) // 5
    with pytest.warns(Warning):
        search.fit(X, y, groups=groups)
    with pytest.raises(ValueError, match="'f1', 'roc_auc'"):
        compare_search(search, X, y, groups=groups)
    with pytest.raises(ValueError, match="groups that the search was fitted on"):
        compare_search(search, X, y, metric="f1")
    with pytest.warns(SkevalWarning, match="max_depth=-1"):
        (result,) = compare_search(search, X, y, groups=groups, metric="f1")
    close(result.score_a, np.nanmax(search.cv_results_["mean_test_f1"]))


@small_samples
def test_nested_searches_get_the_groups():
    groups, grid = np.arange(100) // 5, {"max_depth": [1, 3]}
    ours = BootstrapSearchCV(tree, grid, scoring="mean_ndcg@2", cv=2, n_resamples=9)
    theirs = GridSearchCV(tree, grid, cv=GroupKFold(2))
    result = compare_cv(ours, theirs, X, y, groups=groups, scoring="accuracy", cv=GroupKFold(2))
    expected = [
        theirs.fit(X[train], y[train], groups=groups[train]).score(X[test], y[test])
        for train, test in GroupKFold(2).split(X, y, groups)
    ]
    close(result.score_b, np.mean(expected))


def test_the_winner_is_the_one_that_a_refit_rule_chose():
    def worst(results):
        return int(results["rank_test_score"].argmax())

    search = GridSearchCV(tree, {"min_samples_leaf": [5, 60]}, refit=worst).fit(X, y)
    assert compare_search(search, X, y)[0].name_a == "min_samples_leaf=60"


@small_samples
def test_a_search_in_a_pipeline_gets_the_groups():
    inner = GridSearchCV(tree, {"max_depth": [1, 3]}, cv=GroupKFold(2))
    piped = make_pipeline("passthrough", inner)
    result = compare_cv(inner, piped, X, y, groups=np.arange(100) // 5, cv=2)
    assert not result.distribution.any()


@pytest.mark.parametrize("wild", [-1e21, -1e200])
def test_a_diverged_candidate_changes_no_other_test(wild):
    scores = np.random.default_rng(0).normal([0.9, 0.5, 0.1], 0.01, (5, 3))
    tame, diverged = (
        compare_search(search_with(scores * [1, 1, factor], 5), X, y) for factor in (-1, wild)
    )
    assert tame[0].significant
    assert diverged[0].pvalue == tame[0].pvalue
    assert diverged[0].pvalue_adjusted <= 3 * tame[0].pvalue


def test_a_search_with_a_multi_scorer_and_a_generator_of_splits():
    options = {"scoring": MultiScorer(["f1", "roc_auc"]), "refit": "f1", "cv": KFold(3).split(X)}
    search = GridSearchCV(tree, {"max_depth": [1, 3]}, **options).fit(X, y)
    with pytest.raises(ValueError, match=r"Set search\.cv"):
        compare_search(search, X, y)
    search.cv = KFold(3)
    close(compare_search(search, X, y)[0].score_a, search.best_score_)
