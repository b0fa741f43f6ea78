"""Every scorer name, and every shared function under all of its arguments, against scikit-learn."""

import inspect
import itertools

import numpy as np
import pytest
import sklearn
import sklearn.metrics as sk
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_digits, make_classification
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, Ridge, SGDClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from skeval import MultiScorer, compare, compare_cv, get_scorer, make_scorer, metrics
from tests.helpers import close

pytestmark = pytest.mark.filterwarnings("ignore")
X, y = make_classification(150, n_informative=5, flip_y=0.1, random_state=0)
y3, amount = y + (X[:, 0] > 0), 50 + X[:, 0] + X[:, 1] ** 2
tags, weight = np.column_stack([y, X[:, 1] > 0, 1 - y]), np.random.default_rng(0).random(150)
# Margins alone, probabilities alone, and both, where the probabilities are saturated.
CLASSIFIERS = [LinearSVC(), GaussianNB(), SGDClassifier(loss="modified_huber", random_state=0)]
TASKS = [
    *((sklearn.clone(model).fit(X, truth), truth) for model in CLASSIFIERS for truth in (y, y3)),
    *((OneVsRestClassifier(model).fit(X, tags), tags) for model in CLASSIFIERS[:2]),
    (Ridge().fit(X, amount), amount),
]


def answer(function, *arguments, **options):
    try:
        return function(*arguments, **options)
    except (ValueError, TypeError, AttributeError, NotImplementedError):
        return None


@pytest.mark.parametrize("name", sk.get_scorer_names())
def test_every_scorer_name(name):
    ours, theirs, n_answers = get_scorer(name), sk.get_scorer(name), 0
    for (model, truth), more in itertools.product(TASKS, [{}, {"sample_weight": weight}]):
        expected = answer(theirs, model, X, truth, **more)
        # Log loss and the Brier score do not take several labels a row.
        if expected is None or (truth is tags and ("log_loss" in name or "brier" in name)):
            continue
        for routing in (False, True):
            with sklearn.config_context(enable_metadata_routing=routing):
                close(ours(model, X, truth, **more), expected, 1e-10)
        n_answers += 1
    assert n_answers


VALUES = {
    "sample_weight": [None, weight, (3 * weight).astype(int)],
    "average": ["binary", "macro", "micro", "weighted", "samples", None],
    "labels": [None, [0, 1], [0, 1, 2]],
    "pos_label": [1, 0],
    "zero_division": ["warn", 1, np.nan],
    "beta": [0.5],
    "max_fpr": [None, 0.3],
    "multi_class": ["raise", "ovr", "ovo"],
    "multioutput": ["uniform_average", "raw_values", "variance_weighted", [1, 3]],
    "scale_by_half": ["auto", True, False],
    "weights": [None, "linear", "quadratic"],
    "replace_undefined_by": [np.nan],
    **dict.fromkeys(["normalize", "adjusted", "force_finite"], (True, False)),
}
RENAMED = {"y_pred", "y_prob"}
SHARED = [name for name in metrics.__all__ if hasattr(sk, name)]


def inputs_for(name):
    second = list(inspect.signature(getattr(metrics, name)).parameters)[1]
    if name.endswith(("_error", "r2_score")):
        return [(amount, amount + X[:, 2]), (X[:, :2], X[:, 2:4]), (0 * amount, X[:, 0])]
    if second == "y_pred":
        return [(y, y3 // 2), (y3, np.roll(y3, 1) // 2), (tags, X[:, :3] > 0)]
    binary, three = (GaussianNB().fit(X, truth).predict_proba(X) for truth in (y, y3))
    return [(y, binary[:, 1]), (y3, three), (tags, three) if second == "y_score" else (y, binary)]


@pytest.mark.parametrize("name", SHARED)
def test_every_shared_function_under_all_of_its_arguments(name):
    ours, theirs, n_answers = getattr(metrics, name), getattr(sk, name), 0
    options = [
        each for each in list(inspect.signature(theirs).parameters)[2:] if each not in RENAMED
    ]
    values = VALUES | ({"normalize": [None, "true", "pred", "all"]} if "matrix" in name else {})
    every = list(itertools.product(*(values[option] for option in options)))
    # A fixed stride through the combinations still meets every pair of values.
    for data, chosen in itertools.product(inputs_for(name), every[:: 5 if len(every) > 200 else 1]):
        given = dict(zip(options, chosen, strict=True))
        if name == "average_precision_score" and data[0] is y3:
            del given["pos_label"]  # scikit-learn ignores it here, and skeval refuses it
        picks = name == "roc_auc_score" and data[0] is tags and given["labels"] == [0, 1]
        if picks and given["average"] == "samples":
            continue  # a row with one class has no AUC
        seen = [each[:, :2] for each in data] if picks else data  # scikit-learn ignores labels
        if (expected := answer(theirs, *seen, **given)) is not None:
            found = ours(*data, **given)
            close(found, expected, 1e-10)
            assert np.asarray(found).dtype == np.asarray(expected).dtype, given
            n_answers += 1
    assert n_answers > 2


def test_scikit_learns_keywords():
    assert get_scorer(None) is None
    assert get_scorer(scoring="f1") == make_scorer(score_func="f1", response_method=None)
    assert metrics.log_loss([0, 1], y_pred=[0.5, 0.5]) == pytest.approx(np.log(2))


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("several", [False, True])
def test_weights_reach_our_scorers_whenever_they_reach_theirs(routing, several):
    def scores(scoring):
        model = GaussianNB().set_fit_request(sample_weight=True) if routing else GaussianNB()
        search = GridSearchCV(model, {}, scoring=scoring, cv=2, refit=False, error_score="raise")
        folds = cross_validate(model, X, y, scoring=scoring, params={"sample_weight": weight})
        results = search.fit(X, y, sample_weight=weight).cv_results_
        return [*results["mean_test_score"], *folds["test_score"]]

    with sklearn.config_context(enable_metadata_routing=routing):
        pair = get_scorer("f1"), sk.get_scorer("f1")
        ours, theirs = (s.set_score_request(sample_weight=True) if routing else s for s in pair)
        if several:
            ours, theirs = MultiScorer({"score": ours}), {"score": theirs}
        assert scores(ours) == pytest.approx(scores(theirs))


@pytest.mark.parametrize("scoring", [get_scorer("roc_auc"), MultiScorer({"score": "roc_auc"})])
def test_a_monitor_weights_our_scorers(scoring):
    if not hasattr(callback := pytest.importorskip("sklearn.callback"), "ScoringMonitor"):
        pytest.skip("this scikit-learn has no monitor")
    if "scoring_train" not in inspect.signature(callback.ScoringMonitor).parameters:
        pytest.skip("this monitor takes no weights")

    def last(scoring):
        monitor = callback.ScoringMonitor(scoring_train=scoring)
        LogisticRegression().set_callbacks(monitor).fit(X, y, sample_weight=weight)
        return monitor.get_logs().train_scores[-1]["score"]

    close(last(scoring), last(sk.get_scorer("roc_auc")))


def test_a_logistic_path_ranks_by_margins():
    data = make_classification(200, random_state=0)
    ours, theirs = (
        LogisticRegressionCV(Cs=[1e4], cv=2, scoring=scoring).fit(*data).scores_
        for scoring in (get_scorer("roc_auc"), "roc_auc")
    )
    np.testing.assert_equal(
        *(np.round(each[1] if isinstance(each, dict) else each, 12) for each in (ours, theirs))
    )


def test_top_k_accuracy_reads_margins():
    images, digits = load_digits(return_X_y=True)
    model = SGDClassifier(loss="modified_huber", random_state=0).fit(images[:300], digits[:300])
    data = model, images[300:], digits[300:]
    close(get_scorer("top_k_accuracy")(*data), sk.get_scorer("top_k_accuracy")(*data))


@pytest.mark.parametrize("wrap", [lambda each: each, make_pipeline])
def test_a_scorer_that_passes_through_to_the_model(wrap):
    search = GridSearchCV(wrap(LogisticRegression()), {}, cv=2).fit(X, y)
    model = search.best_estimator_
    for scoring in (search.scorer_, sk.check_scoring(model)):
        result = compare(model, TASKS[2][0], X, y, scoring=scoring, n_resamples=9)
        assert result.score_a == model.score(X, y)


class Watcher(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, groups=None):
        self.classes_, self.got_groups_ = np.unique(y), groups is not None
        return self

    def predict(self, X):
        return np.full(len(X), int(self.got_groups_))


class Requester(Watcher):
    __metadata_request__fit = {"groups": True}  # noqa: RUF012

    def fit(self, X, y, **params):
        return super().fit(X, y, **params)


class Tuner(GridSearchCV):
    pass


@pytest.mark.parametrize(
    ("model", "gets_groups"),
    [
        (Watcher(), True),
        (Requester(), True),
        (make_pipeline(Watcher()), True),
        (Tuner(make_pipeline(Watcher()), {}, cv=KFold(2)), False),
    ],
)
def test_groups_go_to_whatever_accepts_or_requests_them(model, gets_groups):
    nested = Tuner(GaussianNB(), {}, cv=GroupKFold(2))
    result = compare_cv(model, nested, X, y, groups=np.arange(150) // 3, scoring="recall", cv=2)
    assert result.score_a == gets_groups
