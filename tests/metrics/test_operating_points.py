"""Metrics at a threshold, against scikit-learn's curves and SciPy."""

import numpy as np
import pytest
import sklearn.metrics as sk
from hypothesis import given
from scipy import stats
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import FixedThresholdClassifier

from skeval import evaluate, evaluate_predictions, get_scorer, make_scorer, metrics
from skeval.exceptions import SmallSampleWarning
from tests.helpers import close, few_rows, rngs, two_rankers
from tests.inputs.entry_points import QUICK, fitted, stored

pytestmark = few_rows
X, y = make_classification(300, flip_y=0.2, random_state=0)
model = LogisticRegression().fit(X, y)
chance = model.predict_proba(X)[:, 1]


def check_against_curves(truth, scores, weight=None):
    fpr, tpr, _ = sk.roc_curve(truth, scores, sample_weight=weight, drop_intermediate=False)
    precision, recall, _ = sk.precision_recall_curve(truth, scores, sample_weight=weight)
    data, more = (truth, scores), {"sample_weight": weight}
    for level in (0.25, 0.5, 0.8, 0.95, 1):
        least = level - 1e-13
        close(
            metrics.sensitivity_at_specificity(*data, specificity=level, **more),
            tpr[1 - fpr >= least].max(),
        )
        close(metrics.recall_at_fpr(*data, fpr=1 - level, **more), tpr[1 - fpr >= least].max())
        close(
            metrics.specificity_at_sensitivity(*data, sensitivity=level, **more),
            1 - fpr[tpr >= least].min(),
        )
        close(
            metrics.precision_at_recall(*data, recall=level, **more),
            precision[recall >= least].max(),
        )
        close(
            metrics.recall_at_precision(*data, precision=level, **more),
            recall[precision >= least].max(),
        )
    close(metrics.gini_score(*data, **more), 2 * sk.auc(fpr, tpr) - 1)
    close(metrics.ks_score(*data, **more), np.abs(tpr - fpr).max())


@given(rngs)
def test_random_rankings_with_ties_and_weights(rng):
    truth = np.append([0, 1], rng.integers(2, size=rng.integers(20)))
    scores = rng.integers(rng.integers(1, 30), size=len(truth)) + rng.integers(-2, 3) * truth
    check_against_curves(truth, scores, rng.random(len(truth)) if rng.random() < 0.5 else None)


@pytest.mark.parametrize("marker", ["s100b", "ndka", "wfns"])
def test_real_markers(data, marker):
    table = data("asah").table("asah.csv")
    check_against_curves(table.poor, table[marker])
    for scores in (table[marker], -table[marker]):
        expected = stats.ks_2samp(scores[table.poor == 1], scores[table.poor == 0]).statistic
        close(metrics.ks_score(table.poor, scores), expected)


@fitted
def test_the_names_work_everywhere(run):
    tn, fp, fn, tp = sk.confusion_matrix(y, chance >= 0.2).ravel()
    for scoring, expected in [
        ("sensitivity@specificity=80%", metrics.recall_at_fpr(y, chance, fpr=0.2)),
        ("ks", stats.ks_2samp(chance[y == 1], chance[y == 0]).statistic),
        ("net_benefit@20%", (tp - fp / 4) / 300),
        ("cohen_kappa", sk.cohen_kappa_score(y, model.predict(X))),
        (make_scorer("npv", threshold=0.2), tn / (tn + fn)),
        (make_scorer("neg_cost", fp=2, fn=5, threshold=0.2), -(2 * fp + 5 * fn) / 300),
        (make_scorer(sk.jaccard_score, threshold=0.2), tp / (tp + fp + fn)),
    ]:
        close(run(model, X, y, scoring=scoring), expected)


@stored
@pytest.mark.parametrize("name", ["recall", "accuracy", "f1_macro"])
def test_a_threshold_on_stored_scores_faces_the_positive_class(run, name):
    words, cut = np.array(["well", "ill"])[y], np.sort(chance)[100]
    found = run(words, chance, scoring=make_scorer(name, threshold=cut, pos_label="ill"))
    close(found, sk.get_scorer(name)(FixedThresholdClassifier(model, threshold=cut), X, y))


def test_a_threshold_is_part_of_the_scorer():
    scorer = make_scorer("precision", threshold=0.2)
    assert (scorer.name, scorer == get_scorer("precision")) == ("precision(threshold=0.2)", False)
    table = evaluate(model, X, y, scoring=scorer, **QUICK)
    assert table.per_class[1]["precision"].score == table[scorer.name].score
    with pytest.raises(ValueError, match="metrics of labels"):
        make_scorer("roc_auc", threshold=0.2)
    with pytest.raises(ValueError, match="not a probability"):
        make_scorer("f1", threshold=20)(model, X, y)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_logistic_path_keeps_the_threshold():
    path = LogisticRegressionCV(Cs=[1], cv=2, scoring=make_scorer("recall", threshold=0.0))
    scores = path.fit(X, y).scores_
    assert np.min(scores[1] if isinstance(scores, dict) else scores) == 1


def test_a_function_keeps_a_threshold_of_its_own():
    def above(y_true, y_pred, threshold=0):
        return threshold

    assert make_scorer(above, threshold=7)(model, X, y) == 7


def test_few_rows_beyond_the_cut_warn():
    truth, scores = np.arange(1000) % 2, two_rankers(1000)[1]
    with pytest.warns(SmallSampleWarning, match="only 5 of the rows set its threshold"):
        evaluate_predictions(truth, scores, scoring="recall@fpr=1%", **QUICK)
