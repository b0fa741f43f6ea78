import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics as sk
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import make_classification, make_multilabel_classification
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from skeval import MultiScorer, Scorer, get_scorer, get_scorer_names, make_scorer, metrics
from skeval._scoring.callables.declarations import KNOWN
from tests.helpers import close, quiet

X, y = make_classification(120, n_informative=4, flip_y=0.2, random_state=0)
X3, y3 = make_classification(120, n_informative=4, n_classes=3, random_state=0)
XM, YM = make_multilabel_classification(80, n_classes=3, allow_unlabeled=False, random_state=0)
amount = 20 + X[:, 0] + y
binary, three = LogisticRegression().fit(X, y), LogisticRegression().fit(X3, y3)
multilabel = RandomForestClassifier(5, max_depth=3, random_state=0).fit(XM, YM)
regressor = LinearRegression().fit(X, amount)


class Fixed(ClassifierMixin, BaseEstimator):
    """X is the probability of each class."""

    def __init__(self, classes=(0, 1)):
        self.classes = classes
        self.classes_ = np.array(classes)
        self.calls = []

    def predict_proba(self, X):
        self.calls.append("predict_proba")
        return np.asarray(X)

    def predict(self, X):
        self.calls.append("predict")
        return self.classes_[np.argmax(X, axis=1)]


@pytest.mark.parametrize("name", sk.get_scorer_names())
def test_every_sklearn_name_gives_sklearns_value(name):
    task = binary, X, y
    if name.endswith("_samples"):
        task = multilabel, XM, YM
    elif any(part in name for part in ("_macro", "_micro", "_weighted", "_ov", "top_k")):
        task = three, X3, y3
    elif any(part in name for part in ("error", "deviance", "variance", "r2")):
        task = regressor, X, amount
    with quiet():
        close(get_scorer(name)(*task), sk.get_scorer(name)(*task))


def test_the_table_of_sklearn_functions_points_the_right_way():
    perfect = {"label": y, "value": y + 1, "score": 4.0 * y - 2, "probability": y * 0.98 + 0.01}
    for function, known in KNOWN.items():
        truth = y + 1 if known.response == "value" else y
        good = perfect.get(known.response)
        if any(part in function.__name__ for part in ("dcg", "ranking", "coverage")):
            truth, good = YM, YM * 1.0
        extra = {"fbeta_score": {"beta": 2}, "top_k_accuracy_score": {"k": 1}}
        options = extra.get(function.__name__, {})
        better = function(truth, good, **options) > function(truth, good[::-1], **options)
        assert better == known.greater_is_better, function.__name__


def test_every_listed_name_works_and_is_kept():
    names = get_scorer_names()
    assert {"f0.5_macro", "sensitivity", "mean_average_precision", "mean_f1@10"} < set(names)
    assert [get_scorer(name).name for name in names] == names


@pytest.mark.parametrize(
    ("name", "function", "options"),
    [
        ("f3.5_weighted", metrics.fbeta_score, {"beta": 3.5, "average": "weighted"}),
        ("f1", metrics.f1_score, {}),
        ("specificity_macro", metrics.specificity_score, {"average": "macro"}),
        ("odds_ratio", metrics.odds_ratio_score, {"correction": 0.5}),
        ("lift@2.5%", metrics.lift_score, {"fraction": 0.025}),
        ("gain@10%", metrics.gain_score, {}),
        ("precision@70", metrics.precision_at_k, {"k": 70}),
        ("f2@70", metrics.fbeta_at_k, {"k": 70, "beta": 2}),
        ("average_precision@70", metrics.average_precision_at_k, {"k": 70}),
        ("average_precision", metrics.average_precision_score, {}),
        ("reciprocal_rank", metrics.reciprocal_rank_at_k, {}),
    ],
)
def test_a_name_means_its_function(name, function, options):
    reads_labels = "y_pred" in function.__annotations__
    output = binary.predict(X) if reads_labels else binary.decision_function(X)
    assert get_scorer(name)(binary, X, y) == function(y, output, **options)
    assert make_scorer(function, **options).name == name


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from(
            [*"f@%._-0129 ٣", "mean_", "neg_", "precision", "lift", "_macro", "beta", "1e9", "inf"]
        ),
        max_size=5,
    ).map("".join)
    | st.text(max_size=8)
)
def test_any_text_is_a_working_name_or_a_clear_error(name):
    try:
        scorer = get_scorer(name)
    except (ValueError, TypeError) as error:
        assert any(part in str(error) for part in ("scorer name", "must be", "needs the option"))
    else:
        groups = {"groups": np.arange(120) // 10} if name.startswith("mean_") else {}
        assert np.isfinite(scorer(binary, X, y, **groups))


def my_loss(y_true, y_pred):
    return np.mean(y_true != y_pred)


@pytest.mark.parametrize(
    ("metric", "options", "message"),
    [
        ("f1_marco", {}, "Did you mean 'f1_macro'"),
        ("log_loss", {}, "Did you mean 'neg_log_loss'"),
        ("f1", {"avarage": "macro"}, "Did you mean 'average'"),
        ("f1", {"average": "marco"}, "Did you mean 'macro'"),
        ("f1", {"average": None}, "one number"),
        ("f1_macro", {"average": "micro"}, "Leave one out"),
        ("fbeta", {}, "needs the option beta"),
        ("fbeta", {"beta": -1}, "from 0 to inf"),
        ("precision@0", {}, "1 or more"),
        ("lift@10", {}, "percentage"),
        ("lift@150%", {}, "at most 1"),
        ("precision@5", {"query_column": "user"}, "mean_precision@5"),
        ("f1", {"query_column": "user"}, "ranking metrics"),
        ("f1", {"response_method": "predict_proba"}, "needs a label"),
        ("roc_auc", {"response_method": "predict_probas"}, "Did you mean 'predict_proba'"),
        (metrics.confusion_matrix, {}, "one number"),
        (sk.f1_score, {"avarage": "macro"}, "Did you mean 'average'"),
        (my_loss, {}, "greater_is_better=False"),
        ("neg_log_loss", {"greater_is_better": True}, "turn it round"),
        ("f1", {"labels": [0]}, "Pass pos_label=0"),
        (sk.f1_score, {"average": None}, "one number"),
        (partial(metrics.confusion_matrix, normalize="all"), {}, "one number"),
        ("f2_macro", {"pos_label": "spam"}, r"labels=\['spam'\]"),
        (lambda y: 0, {}, "two positional"),
        (7, {}, "must be a name"),
    ],
)
def test_a_bad_option_fails_at_once(metric, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make_scorer(metric, **options)


def test_a_function_called_loss_must_say_which_way_it_points():
    def loss(y_true, y_pred):
        return 0

    with pytest.raises(ValueError, match="named like a loss"):
        get_scorer(loss)


def test_pos_label_picks_the_column_for_a_function_that_does_not_take_it():
    scorer = make_scorer(lambda t, s: s.mean(), response_method="predict_proba", pos_label=0)
    assert scorer(binary, X, y) == binary.predict_proba(X)[:, 0].mean()


def test_a_loss_is_negated():
    scorer = make_scorer(my_loss, greater_is_better=False)
    close(scorer(binary, X, y), binary.score(X, y) - 1)
    assert scorer.name == "neg_my_loss"


@pytest.mark.parametrize(
    "function", [metrics.roc_auc_score, sk.roc_auc_score, partial(sk.roc_auc_score, max_fpr=0.5)]
)
def test_a_score_metric_never_gets_hard_labels(function):
    chances = [[0.9, 0.1], [0.8, 0.2], [0.7, 0.3], [0.6, 0.4]]
    assert make_scorer(function)(Fixed(), chances, [0, 0, 1, 1]) == 1


@pytest.mark.parametrize(
    "model", [LogisticRegression(), RidgeClassifier(), RandomForestClassifier(5)]
)
@pytest.mark.parametrize("pos_label", ["died", "ok"])
def test_the_positive_class_picks_the_column(model, pos_label):
    words = np.array(["died", "ok"])[y]
    model = clone(model).fit(X, words)
    expected = sk.make_scorer(
        sk.average_precision_score,
        response_method=("decision_function", "predict_proba"),
        pos_label=pos_label,
    )(model, X, words)
    for metric in ("average_precision", sk.average_precision_score):
        close(make_scorer(metric, pos_label=pos_label)(model, X, words), expected)
    close(get_scorer("roc_auc")(model, X, words), sk.get_scorer("roc_auc")(model, X, words))
    for scorer in (make_scorer("roc_auc", max_fpr=0.2), *map(get_scorer, ["lift@10%", "hit@3"])):
        with pytest.raises(ValueError, match="pos_label"):
            scorer(model, X, words)


@pytest.mark.parametrize("name", ["roc_auc", "neg_log_loss", "average_precision", "top_k_accuracy"])
def test_classes_in_any_order(name):
    chances, scorer = three.predict_proba(X3), get_scorer(name)
    close(
        scorer(Fixed([2, 0, 1]), chances[:, [2, 0, 1]], y3), scorer(Fixed([0, 1, 2]), chances, y3)
    )


def test_multiclass_scores():
    chances = three.predict_proba(X3)
    close(get_scorer("roc_auc")(three, X3, y3), sk.roc_auc_score(y3, chances, multi_class="ovr"))
    one_class = make_scorer("precision@20", pos_label=2)(three, X3, y3)
    assert one_class == metrics.precision_at_k(y3 == 2, chances[:, 2], k=20)
    with pytest.raises(ValueError, match="pos_label"):
        get_scorer("precision@20")(three, X3, y3)
    with pytest.raises(ValueError, match="each pair of classes"):
        get_scorer("roc_auc")(make_pipeline(SVC(decision_function_shape="ovo")).fit(X3, y3), X3, y3)
    with pytest.raises(ValueError, match="no score for it"):
        get_scorer("roc_auc")(binary, X, 2 * y - 1)


def test_an_outlier_detector_can_face_the_outliers():
    rows, truth = X * (1 + 2 * y[:, None]), 1 - 2 * y
    detector = IsolationForest(n_estimators=10, random_state=0).fit(X)
    expected = sk.average_precision_score(y, -detector.decision_function(rows))
    close(make_scorer("average_precision", pos_label=-1)(detector, rows, truth), expected)
    for name in ("roc_auc", "f1"):
        close(get_scorer(name)(detector, rows, truth), sk.get_scorer(name)(detector, rows, truth))


def test_multilabel_scores():
    close(get_scorer("roc_auc")(multilabel, XM, YM), sk.get_scorer("roc_auc")(multilabel, XM, YM))


def test_a_regressor_ranks_by_predict():
    expected = metrics.ndcg_at_k(y, regressor.predict(X), k=30)
    assert get_scorer("ndcg@30")(regressor, X, y) == expected


def test_query_ids_come_from_a_column_or_an_index_level():
    users, frame = np.arange(120) % 12, pd.DataFrame({"no": 1 - X[:, 0], "yes": X[:, 0]})
    model = Fixed()
    model.predict_proba = lambda rows: rows[["no", "yes"]].to_numpy()
    expected = metrics.precision_at_k(y, X[:, 0], k=3, groups=users)
    frame["user"] = users
    for metric, options in (("mean_precision@3", {}), (metrics.precision_at_k, {"k": 3})):
        scorer = make_scorer(metric, query_column="user", **options)
        assert scorer(model, frame, y) == scorer(model, frame.set_index("user"), y) == expected
    with pytest.raises(ValueError, match="Did you mean 'user'"):
        make_scorer("mean_hit@3", query_column="usr")(model, frame, y)
    with pytest.raises(ValueError, match=r"query_column=.*groups=.*enable_metadata_routing"):
        get_scorer("mean_precision@3")(model, frame, y)


def test_scorers_are_values():
    scorer = make_scorer("fbeta", beta=2, average="macro", labels=np.array([0, 1]))
    same = make_scorer("f2_macro", labels=[0, 1])
    assert isinstance(scorer, Scorer)
    assert scorer == same == clone(scorer) == pickle.loads(pickle.dumps(scorer))
    assert len({scorer, same, get_scorer("f2_macro"), get_scorer("f1_macro")}) == 3
    assert repr(same) == "make_scorer('f2_macro', labels=[0, 1])"


def test_a_multi_scorer_predicts_once_for_each_response():
    model, chances = Fixed(), binary.predict_proba(X)
    scoring = ["f1", "accuracy", "roc_auc", "neg_log_loss", sk.get_scorer("average_precision")]
    scores = MultiScorer(scoring)(model, chances, y)
    assert model.calls == ["predict", "predict_proba"]
    close(list(scores.values()), [sk.get_scorer(each)(binary, X, y) for each in scoring])


def test_a_multi_scorer_refuses_weights_that_it_cannot_use():
    with pytest.raises(ValueError, match="hit@3 takes no sample_weight"):
        MultiScorer(["recall", "hit@3"])(binary, X, y, sample_weight=amount)


def test_two_metrics_with_one_name():
    with pytest.raises(ValueError, match="Pass a dict"):
        MultiScorer([lambda t, p: 0, lambda t, p: 1])
