"""Intervals, slices, leaderboards and the gate without a test set."""

import json
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
import sklearn.metrics as sk
from scipy import stats
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    LeaveOneOut,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from skeval import (
    BootstrapSearchCV,
    Comparison,
    PairedBootstrapComparator,
    compare,
    compare_cv,
    evaluate,
    evaluate_predictions,
    leaderboard,
    make_metric,
    make_scorer,
)
from skeval._resampling.draws import Uniform
from skeval._resampling.engine import Job
from skeval.exceptions import SmallSampleWarning
from tests.helpers import close, few_rows
from tests.simulations.entry_points import ValueReader
from tests.statistics.test_wiring import bell

X, y = make_classification(150, n_features=5, flip_y=0.2, random_state=0)
VALUES = X[:, 0] + np.random.default_rng(0).uniform(-1, 1, 150)
QUICK = {"n_resamples": 199, "random_state": 0}
SPLITS = list(RepeatedKFold(n_splits=3, n_repeats=3, random_state=0).split(X))
REPEATS = [SPLITS[at : at + 3] for at in (0, 3, 6)]
MAE = "neg_mean_absolute_error"
tree = DecisionTreeClassifier(random_state=0)


def pooled(model, target, **options):
    return np.array([cross_val_predict(model, X, target, cv=each, **options) for each in REPEATS])


@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_draws_against_a_plain_version(is_weighted):
    weight = np.linspace(0.5, 1.5, 150) if is_weighted else np.ones(150)
    unstable = DecisionTreeRegressor(max_depth=1, splitter="random", max_features=1, random_state=3)
    a, b = (
        pooled(model, VALUES, params={"sample_weight": weight}) for model in (unstable, Ridge())
    )
    gains = abs(b - VALUES) - abs(a - VALUES)

    def values(counts):
        return np.average(gains, axis=1, weights=weight * counts)

    def own(each):
        return each - each.mean(axis=0)

    t = values(1)
    drawn = Job(Uniform(150), lambda counts: counts, 150, 0).evaluate(0, 199)
    deviations = np.column_stack([values(counts) - t for counts in drawn.T])
    effects = [
        3 * own(t)[r] - 2 * own(values(~np.isin(np.arange(150), test)))[r]
        for r, repeat in enumerate(REPEATS)
        for _, test in repeat
    ]
    excess = (np.mean(np.square(effects)) - 3 * own(deviations).var(axis=1).mean()) * 3 / 2
    assert excess > 0
    factor = np.sqrt(1.25 + excess / deviations.var(axis=1).mean())
    options = {"scoring": MAE, "cv": SPLITS, "sample_weight": weight if is_weighted else None}
    result = compare(unstable, Ridge(), X, VALUES, **options, **QUICK)
    close(result.difference, t.mean())
    expected = deviations[np.arange(199) % 3, np.arange(199)]
    close(
        result.distribution - result.distribution.mean(),
        factor * (expected - expected.mean()),
        1e-9,
    )
    assert "3 folds repeated 3 times" in repr(result)
    assert Comparison.from_dict(json.loads(json.dumps(result.to_dict()))) == result


@few_rows
def test_scores_classes_and_slices_are_means_over_the_repeats():
    frame = pd.DataFrame(X).assign(site=np.arange(150) % 2).rename(columns=str)
    words = np.array(["no", "yes"])[y]
    repeats = [cross_val_predict(tree, frame, words, cv=each) for each in REPEATS]
    options = {"scoring": ["f1_macro", "recall"], "pos_label": "yes", "by": "site", "cv": SPLITS}
    result = evaluate(tree, frame, words, **options, **QUICK)
    for rows, part in ((slice(None), result), (slice(1, None, 2), result.slices[1])):
        pairs = [(words[rows], each[rows]) for each in repeats]
        close(part["f1_macro"].score, np.mean([sk.f1_score(*p, average="macro") for p in pairs]))
        close(part.confusion_matrix, np.mean([sk.confusion_matrix(*p) for p in pairs], axis=0))
        assert part.per_class["yes"]["recall"] == part["recall"]
    assert np.isfinite(result.gaps[0].pvalue)


def own_auc(y_true, y_score):
    return sk.roc_auc_score(y_true, y_score)


@few_rows
@pytest.mark.parametrize(
    "scoring", ["roc_auc", sk.roc_auc_score, sk.get_scorer("roc_auc"), own_auc]
)
def test_a_model_that_predicts_the_prior_has_an_auc_of_a_half(scoring):
    raw = pooled(DummyClassifier(), y, method="predict_proba")[..., 1]
    assert np.mean([sk.roc_auc_score(y, each) for each in raw]) < 0.47
    options = {"scoring": scoring, "cv": SPLITS, "n_resamples": 39, "per_class": False}
    (estimate,) = evaluate(DummyClassifier(), X, y, **options).values()
    assert estimate.score == 0.5


def own_brier(y_true, y_proba):
    return -np.mean((y_true - y_proba) ** 2)


def test_thresholds_and_probabilities_read_the_raw_scores():
    chances = pooled(GaussianNB(), y, method="predict_proba")[..., 1]
    scoring = {
        "brier": "neg_brier_score",
        "function": own_brier,
        "scorer": lambda model, X, y: own_brier(y, model.predict_proba(X)[:, 1]),
        "made": make_metric(lambda y, y_proba: (y - y_proba) ** 2, greater_is_better=False),
        "threshold": make_scorer("accuracy", threshold=0.8),
    }
    result = evaluate(GaussianNB(), X, y, scoring=scoring, cv=SPLITS, n_resamples=39)
    expected = [own_brier(y, chances)] * 4 + [np.mean((chances >= 0.8) == y)]
    close([estimate.score for estimate in result.values()], expected)


@few_rows
def test_one_question_gets_one_answer():
    models = {"bayes": GaussianNB(), "tree": tree, "constant": DummyClassifier()}
    options = {"scoring": "accuracy", "cv": 3, **QUICK}
    groups = np.arange(150) // 3
    table = (
        PairedBootstrapComparator(**options).fit(X, y, estimators=models, groups=groups).results_
    )
    board = leaderboard(models, X, y, groups=groups, **options)
    alone = evaluate(tree, X, y, groups=groups, **options)["accuracy"]
    assert alone.confidence_interval == board.get("tree").confidence_interval
    assert alone.confidence_interval == table.get("tree", "bayes").interval_a
    assert table.get("bayes", "constant").gate()
    assert board.get("constant").rank_interval == (3, 3)


@pytest.mark.parametrize(("t_statistic", "is_clear"), [(1.78, False), (2.05, True)])
def test_a_leaderboard_widens_as_a_comparison_does(t_statistic, is_clear):
    errors = np.column_stack([500 - bell(400, t_statistic), np.full(400, 500)])
    models = {"a": ValueReader(0), "b": ValueReader(1)}
    options = {"X": errors, "y": np.zeros(400), "scoring": MAE, "cv": 2, "random_state": 0}
    assert (t_statistic / np.sqrt(1.25) > stats.norm.ppf(0.95)) == is_clear
    assert compare(*models.values(), alternative="greater", **options).significant == is_clear
    assert leaderboard(models, **options).get("b").tied_for_best != is_clear
    # Three models take the step-down, where a copy is no further rival.
    with_copy = leaderboard({**models, "copy": ValueReader(1)}, **options)
    assert with_copy.get("b").tied_for_best != is_clear


@few_rows
def test_a_time_series_scores_only_the_tested_rows_in_blocks():
    errors = np.convolve(np.random.default_rng(0).normal(size=607), np.ones(8), "valid")[:, None]
    errors *= np.linspace(2, 1, 600)[:, None]
    by = np.arange(600) // 100
    options = {"scoring": MAE, **QUICK}
    result = evaluate(ValueReader(), errors, np.zeros(600), cv=TimeSeriesSplit(), by=by, **options)
    tested = evaluate_predictions(np.zeros(500), errors[100:], block_length="auto", **options)
    close(result[MAE].score, tested[MAE].score)
    by_fold = abs(errors[100:]).reshape(5, 100).mean(axis=1)
    of_rows = tested[MAE].standard_error ** 2
    excess = max(by_fold.var(ddof=1) - 5 * of_rows, 0)
    assert result[MAE].standard_error ** 2 == pytest.approx(1.25 * of_rows + excess, rel=0.02)
    assert list(result.slices) == [1, 2, 3, 4, 5]
    with pytest.warns(UserWarning, match="cv=TimeSeriesSplit"):
        evaluate(ValueReader(), errors, np.zeros(600), cv=2, **options)


def test_one_pass_warns():
    with pytest.warns(SmallSampleWarning, match="One pass"):
        evaluate(GaussianNB(), X, y, cv=KFold(3), **QUICK)


@few_rows
@pytest.mark.parametrize("model", [GaussianNB(), RidgeClassifier()])
def test_a_class_that_some_training_rows_lack(model):
    target = np.where(np.arange(150) == 0, -1, y)
    result = evaluate(
        model, X, target, scoring=make_scorer("roc_auc", pos_label=1), cv=SPLITS, **QUICK
    )
    assert result["roc_auc"].score > 0.7


def test_weights_parameters_and_routing():
    weight = np.exp(X[:, 1] / 2)
    fitted = pooled(Ridge(30), VALUES, params={"sample_weight": weight})
    options = {"cv": SPLITS, "scoring": MAE, "params": {"sample_weight": weight}, **QUICK}
    close(evaluate(Ridge(30), X, VALUES, **options)[MAE].score, -abs(fitted - VALUES).mean())
    with sklearn.config_context(enable_metadata_routing=True):
        model = Ridge(30).set_fit_request(sample_weight="w")
        options |= {
            "scoring": make_scorer(MAE).set_score_request(sample_weight="w"),
            "params": {"w": weight},
        }
        score = evaluate(model, X, VALUES, **options)[MAE].score
    close(score, -np.average(abs(fitted - VALUES).mean(axis=0), weights=weight))


def test_a_search_is_cross_validated_as_a_whole_on_any_workers(capsys):
    search = GridSearchCV(Ridge(), {"alpha": [1, 300]}, cv=2)
    before = pickle.dumps(search)
    options = {"scoring": MAE, "cv": SPLITS, **QUICK}
    result = evaluate(search, X, VALUES, verbose=1, **options)
    assert "9/9" in capsys.readouterr().err
    close(result[MAE].score, -abs(pooled(search, VALUES) - VALUES).mean())
    with joblib.parallel_config("threading"):
        assert evaluate(search, X, VALUES, n_jobs=2, **options) == result
    assert pickle.dumps(search) == before


@pytest.mark.parametrize(
    ("model", "options", "error", "message"),
    [
        (tree, {}, NotFittedError, "cv=5"),
        (tree, {"params": {"a": 1}}, ValueError, "without cv="),
        (tree, {"cv": ShuffleSplit(4)}, ValueError, "compare_cv"),
        (tree, {"cv": SPLITS[:4]}, ValueError, "overlap"),
        (tree, {"cv": 3, "method": "delta"}, ValueError, "leave method out"),
        (tree, {"cv": 3, "scoring": lambda m, X, y: m.score(X, y)}, ValueError, "compare_cv"),
        (Ridge(-1), {"cv": 3}, ValueError, "'Ridge' failed on fold 1 of repeat 1: .*alpha"),
    ],
)
def test_refusals(model, options, error, message):
    with pytest.raises(error, match=message):
        evaluate(model, X, y, **options)


def test_compare_cv_sees_the_error_of_the_class_shares():
    target = np.random.default_rng(0).permutation(np.arange(105) < 58)
    always, never = (DummyClassifier(strategy="constant", constant=c) for c in (1, 0))
    result = compare_cv(
        always, never, X[:105], target.astype(int), scoring="accuracy", random_state=0
    )
    assert result.pvalue == pytest.approx(stats.binomtest(58, 105).pvalue, abs=0.06)


def test_small_folds_that_change_the_metric_warn():
    errors = np.random.default_rng(0).normal(size=(150, 2))
    options = {"scoring": "neg_root_mean_squared_error", "cv": LeaveOneOut()}
    with pytest.warns(SmallSampleWarning, match="changes its meaning.*cv="):
        compare_cv(ValueReader(0), ValueReader(1), errors, np.zeros(150), **options)
    with pytest.warns(UserWarning) as caught:
        BootstrapSearchCV(ValueReader(), {}, n_resamples=39, **options).fit(errors, np.zeros(150))
    assert any("changes its meaning" in str(each.message) for each in caught)
