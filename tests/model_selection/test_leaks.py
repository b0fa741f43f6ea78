"""What every call that fits models on folds must refuse, and what it must do before it fits."""

import tracemalloc
from functools import partial

import numpy as np
import pytest
import sklearn
import sklearn.metrics as sk
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
    TunedThresholdClassifierCV,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skeval
from skeval._cv.splits import Split, split
from skeval._kernels.sums import Mean
from skeval.exceptions import SkevalWarning
from tests.helpers import close, few_rows

pytestmark = few_rows
rng = np.random.default_rng(0)
y = np.arange(120) % 2
X = rng.normal(size=(120, 3)) + y[:, None]
groups = rng.permutation(np.arange(120) // 4)
QUICK = {"n_resamples": 99, "random_state": 0}
OTHER = LogisticRegression()


def comparator(model, X, y, groups=None, **options):
    made = skeval.PairedBootstrapComparator(**options, **QUICK)
    return made.fit(X, y, estimators=[model, OTHER], groups=groups).results_


def search(model, X, y, groups=None, **options):
    return skeval.BootstrapSearchCV(model, {}, **options, **QUICK).fit(X, y, groups=groups)


CALLS = {
    "evaluate": partial(skeval.evaluate, **QUICK),
    "compare": lambda model, *data, **more: skeval.compare(model, OTHER, *data, **more, **QUICK),
    "leaderboard": lambda model, *data, **more: skeval.leaderboard(
        [model, OTHER], *data, **more, **QUICK
    ),
    "comparator": comparator,
    "compare_cv": lambda model, *data, **more: skeval.compare_cv(
        model, OTHER, *data, random_state=0, **more
    ),
    "search": search,
}
every_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@pytest.fixture
def fits(monkeypatch):
    """A list that grows with every fit of GaussianNB."""
    seen = []
    fit = GaussianNB.fit
    monkeypatch.setattr(GaussianNB, "fit", lambda self, X, y: seen.append(1) or fit(self, X, y))
    return seen


FROZEN = FrozenEstimator(GaussianNB().fit(X, y))


@every_call
@pytest.mark.parametrize(
    "model",
    [
        FROZEN,
        make_pipeline(StandardScaler(), CalibratedClassifierCV(FROZEN)),
        VotingClassifier([("old", FROZEN), ("new", GaussianNB())]),
        GridSearchCV(CalibratedClassifierCV(), {"estimator": [FROZEN]}),
        make_pipeline(FrozenEstimator(SelectKBest(k=1).fit(X, y)), GaussianNB()),
    ],
)
def test_a_frozen_model_is_refused_wherever_it_lies(call, model):
    with pytest.raises(ValueError, match=r"FrozenEstimator keeps .* Pass it unfrozen"):
        call(model, X, y, cv=3, scoring="accuracy")


def test_a_frozen_step_that_never_saw_a_target_is_allowed():
    pca = PCA(2).fit(X)
    frozen = CALLS["evaluate"](make_pipeline(FrozenEstimator(pca), GaussianNB()), X, y, cv=3)
    plain = CALLS["evaluate"](GaussianNB(), pca.transform(X), y, cv=3)
    assert dict(frozen) == dict(plain)


LEAKS = [
    ({"cv": KFold(3, shuffle=True, random_state=0), "groups": groups}, "cuts groups.*GroupKFold"),
    ({"cv": KFold(3), "groups": groups}, "cuts groups.*GroupKFold"),
    ({"cv": [(np.arange(120), test) for _, test in KFold(3).split(X)]}, "train on 40 of its test"),
    ({"cv": [(np.arange(61), np.arange(-60, 0))]}, "train on 1 of its test rows, such as row 60"),
    ({"cv": [(np.arange(60), np.arange(60, 130))]}, "does not fit the 120 rows"),
]


@every_call
@pytest.mark.parametrize(("options", "message"), LEAKS)
def test_splits_that_leak_are_refused_before_any_fit(call, options, message, fits):
    with pytest.raises(ValueError, match=message):
        call(GaussianNB(), X, y, scoring="accuracy", **options)
    assert not fits


@pytest.mark.parametrize(("options", "message"), LEAKS[:3])
def test_compare_search_refuses_a_search_that_leaked(options, message):
    fitted = GridSearchCV(GaussianNB(), {"var_smoothing": [0, 1]}, cv=options["cv"]).fit(X, y)
    with pytest.raises(ValueError, match=message):
        skeval.compare_search(fitted, X, y, groups=options.get("groups"))


@pytest.mark.parametrize(
    ("name", "cv"),
    [
        *((name, 3) for name in ("evaluate", "compare", "leaderboard", "comparator")),
        ("search", KFold(3, shuffle=True, random_state=0)),
    ],
)
@pytest.mark.parametrize("block_length", ["auto", 5])
def test_declared_time_order_refuses_shuffled_folds(name, cv, block_length):
    with pytest.raises(ValueError, match=r"shuffled.*TimeSeriesSplit"):
        CALLS[name](GaussianNB(), X, y, cv=cv, block_length=block_length)
    CALLS[name](GaussianNB(), X, y, cv=TimeSeriesSplit(3), block_length=block_length)


def test_predicting_the_later_rows_of_known_groups_is_no_leak():
    with pytest.warns(SkevalWarning, match="later rows of known groups"):
        CALLS["evaluate"](GaussianNB(), X, y, cv=TimeSeriesSplit(3), groups=groups)


def outcome(result):
    if isinstance(result, skeval.BootstrapSearchCV):
        return result.summary()
    return result.to_dict()


@every_call
@pytest.mark.parametrize("splitter", [KFold(3, shuffle=True, random_state=0), TimeSeriesSplit(3)])
def test_the_same_splits_several_times_are_one_pass(call, splitter):
    once = list(splitter.split(X))
    expected = outcome(call(GaussianNB(), X, y, cv=once, scoring="roc_auc"))
    for copies in (once * 3, once + once[::-1], [each for each in once for _ in range(2)]):
        assert outcome(call(GaussianNB(), X, y, cv=copies, scoring="roc_auc")) == expected


def test_compare_search_counts_copies_of_splits_once():
    splits = list(ShuffleSplit(4, random_state=0).split(X))
    grid = {"var_smoothing": [0, 50]}
    once, thrice = (
        skeval.compare_search(
            GridSearchCV(GaussianNB(), grid, cv=cv, scoring="neg_log_loss").fit(X, y), X, y
        )
        for cv in (splits, splits * 3)
    )
    assert once == thrice


def test_two_passes_may_share_a_fold():
    a, b, c, d = np.split(np.arange(120), 4)
    tests = [np.r_[a, b], c, d, np.r_[a, c], b, d]
    cv = [(np.setdiff1d(np.arange(120), test), test) for test in tests]
    assert CALLS["evaluate"](GaussianNB(), X, y, cv=cv).settings.n_repeats == 2


def calibrated(cv):
    return CalibratedClassifierCV(LogisticRegression(), cv=cv)


WRAPPERS = {
    "calibrated": calibrated,
    "piped": lambda cv: make_pipeline(StandardScaler(), calibrated(cv)),
    "stacked": lambda cv: StackingClassifier([("bayes", GaussianNB())], cv=cv),
    "voting": lambda cv: VotingClassifier([("one", calibrated(cv))], voting="soft"),
    "threshold": lambda cv: TunedThresholdClassifierCV(GaussianNB(), cv=cv, thresholds=9),
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_groups_reach_a_wrappers_own_splitter(wrap):
    outer, inner = GroupKFold(2), GroupKFold(3)
    chances, labels = np.empty((2, 120))
    for train, test in outer.split(X, y, groups):
        by_hand = wrap(list(inner.split(X[train], y[train], groups[train]))).fit(X[train], y[train])
        chances[test] = by_hand.predict_proba(X[test])[:, 1]
        labels[test] = by_hand.predict(X[test])
    options = {"cv": outer, "groups": groups, "scoring": ["neg_brier_score", "accuracy"]}
    result = CALLS["evaluate"](wrap(inner), X, y, **options)
    close(result["neg_brier_score"].score, -sk.brier_score_loss(y, chances))
    close(result["accuracy"].score, np.mean(labels == y))
    assert not sklearn.get_config()["enable_metadata_routing"]


def test_groups_reach_a_splitter_inside_an_inner_search():
    nested = GridSearchCV(calibrated(GroupKFold(2)), {"ensemble": [True]}, cv=GroupKFold(2))
    with sklearn.config_context(enable_metadata_routing=True):
        routed = {"cv": GroupKFold(2), "params": {"groups": groups}}
        chances = cross_val_predict(nested, X, y, method="predict_proba", **routed)[:, 1]
    options = {"cv": GroupKFold(2), "groups": groups, "scoring": "neg_brier_score"}
    score = CALLS["evaluate"](nested, X, y, **options)["neg_brier_score"].score
    close(score, -sk.brier_score_loss(y, chances))
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        CALLS["evaluate"](nested, X, y, sample_weight=1 + y, **options)


def test_a_search_refits_a_wrapper_by_groups_with_weights_and_keeps_its_splitter():
    model, weight = calibrated(GroupKFold(3)), 1.0 + groups % 3
    fitted = skeval.BootstrapSearchCV(model, {}, cv=2, **QUICK)
    fitted.fit(X, y, groups=groups, sample_weight=weight)
    by_hand = clone(model).set_params(cv=list(model.cv.split(X, y, groups)))
    close(fitted.predict_proba(X), by_hand.fit(X, y, sample_weight=weight).predict_proba(X))
    assert isinstance(fitted.best_estimator_.cv, GroupKFold)


@every_call
@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        (np.array(["a", "b"])[y], {"scoring": "average_precision"}, "pos_label"),
        (np.array(["a", "b"])[y], {"scoring": "lift@10%"}, "pos_label"),
        (np.array(["a", "b"])[y], {"scoring": sk.get_scorer("average_precision")}, "pos_label"),
        (np.array(["a", "b"])[y], {"scoring": "f1"}, "pos_label"),
        (np.arange(120) % 3, {"scoring": "ks"}, "pos_label"),
        (y, {"scoring": "roc_auc", "cv": LeaveOneOut()}, "120 of 120 folds.*cv=5"),
        (y, {"scoring": "adjusted_rand_score", "cv": LeaveOneOut()}, "cv=5"),
    ],
)
def test_a_known_metric_is_checked_before_any_fit(call, target, options, message, fits):
    with pytest.raises(ValueError, match=message):
        call(GaussianNB(), X, target, **{"cv": 3} | options)
    assert not fits


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": np.arange(120) // 2, "n_resamples": 10**6}, "Lower n_resamples"),
        ({"by": np.arange(120) // 30, "n_resamples": 5 * 10**6}, "per_class=False"),
        ({"by": groups, "groups": groups, "average": "slices"}, "only one group"),
        ({"per_class": "no"}, "per_class"),
    ],
)
def test_limits_are_checked_before_any_fit(options, message, fits):
    with pytest.raises((ValueError, TypeError), match=message):
        skeval.evaluate(GaussianNB(), X, y, cv=3, scoring="accuracy", **options)
    assert not fits


def broken(y_true, y_pred):
    raise ValueError("a slip of the user's")


def own_auc(y_true, y_score):
    return sk.roc_auc_score(y_true, y_score)


@pytest.mark.parametrize("name", ["compare", "compare_cv"])
def test_what_only_a_fit_can_show_is_reported_after_one(name, fits):
    with pytest.raises(ValueError, match="a slip of the user's"):
        CALLS[name](GaussianNB(), X, y, cv=3, scoring=broken)
    assert len(fits) == 1
    with pytest.raises(ValueError, match="needs predict_proba"):
        getattr(skeval, name)(GaussianNB(), RidgeClassifier(), X, y, cv=3, scoring="neg_log_loss")
    assert len(fits) == 2


def test_a_users_metric_of_order_refuses_leave_one_out_after_one_fit(fits):
    with pytest.raises(ValueError, match="cv=5"):
        skeval.evaluate(GaussianNB(), X, y, cv=LeaveOneOut(), scoring=own_auc)
    assert len(fits) == 1


@pytest.mark.parametrize(
    "train", [[], [4], [0, 1, 2, 7, 8], [5, 3, 4, 4, 0], list(rng.permutation(50))]
)
def test_a_split_gives_back_its_training_rows_in_their_order(train):
    assert Split.of(np.array(train, dtype=np.intp), np.array([99])).train.tolist() == train


@pytest.mark.parametrize("is_generator", [False, True])
def test_leave_one_out_does_not_hold_every_training_row(is_generator):
    rows = np.zeros((2000, 1))
    tracemalloc.start()
    splits = split(
        LeaveOneOut().split(rows) if is_generator else LeaveOneOut(), rows, None, None, 0
    )
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(splits) == 2000
    assert peak < 2000**2 * 8 / 10


def test_many_repeats_are_each_set_against_a_few(monkeypatch):
    finish, calls = Mean.finish, []
    monkeypatch.setattr(
        Mean, "finish", lambda *given: calls.append(given[1][0].size) or finish(*given)
    )
    work = []
    for n_repeats in (6, 24):
        cv = RepeatedKFold(n_splits=3, n_repeats=n_repeats, random_state=0)
        skeval.evaluate(GaussianNB(), X, y, cv=cv, scoring="neg_brier_score", n_resamples=1)
        work.append(sum(calls))
        calls.clear()
    assert work[1] <= 4 * work[0]
