import numpy as np
import pytest

from skeval import metrics
from skeval.exceptions import SkevalWarning, UndefinedMetricWarning
from tests.helpers import close


def test_a_worked_confusion_matrix():
    table = np.array([[15, 2, 0], [1, 35, 3], [22, 0, 25]])
    guess, y = np.array(list("ABC"))[np.repeat(np.indices((3, 3)).reshape(2, 9), table.ravel(), 1)]
    assert (metrics.confusion_matrix(y, guess, rows="predicted") == table).all()
    three = metrics.precision_score, metrics.recall_score, metrics.f1_score
    close([f(y, guess, average=None)[0] for f in three], [0.882353, 0.394737, 0.545455], 1e-6)
    close([f(y, guess, average="macro") for f in three], [0.770568, 0.744513, 0.711058], 1e-6)
    close([f(y, guess, average="micro") for f in three], [0.728155] * 3, 1e-6)
    close(metrics.fbeta_score(y, guess, beta=2, average="macro"), 0.721926, 1e-6)
    close(metrics.fbeta_score(y, guess, beta=1e200, average="macro"), 0.744513, 1e-6)


def test_a_model_that_never_says_yes():
    y, guess = np.arange(10**6) < 100, np.zeros(10**6, dtype=int)
    assert (metrics.accuracy_score(y, guess), metrics.recall_score(y, guess)) == (0.9999, 0)
    with pytest.warns(UndefinedMetricWarning, match="no predicted rows") as caught:
        assert metrics.precision_score(y, guess) == 0
    assert [each.filename for each in caught] == [__file__]


def test_the_positive_class_is_never_guessed():
    y, scores = ["died", "died", "ok", "ok"], [0.9, 0.8, 0.2, 0.1]
    assert metrics.roc_auc_score(y, scores, pos_label="died") == 1
    assert metrics.roc_auc_score(y, scores, pos_label="ok") == 0
    for function in (metrics.roc_auc_score, metrics.lift_score, metrics.log_loss):
        with pytest.raises(ValueError, match=r"'died', 'ok'.*pos_label"):
            function(y, scores)
    with pytest.raises(ValueError, match=r"1, 2.*pos_label"):
        metrics.f1_score([1, 2], [1, 2])
    with pytest.raises(ValueError, match="Did you mean 'died'"):
        metrics.f1_score(y, y, pos_label="Died")


def test_scores_are_never_thresholded():
    with pytest.raises(ValueError, match=r"Threshold.*AUC"):
        metrics.f1_score([0, 1, 1], [0.2, 0.7, 0.9])


@pytest.mark.parametrize("name", ["roc_auc", "average_precision", "lift", "gain"])
def test_no_positive_row_is_nan(name):
    with pytest.warns(UndefinedMetricWarning, match="NaN"):
        assert np.isnan(getattr(metrics, f"{name}_score")([0, 0], [0.1, 0.2]))


def test_a_missing_class_counts_only_when_asked_for():
    assert metrics.f1_score(["a", "b"], ["a", "b"], average="macro") == 1
    with pytest.warns(UndefinedMetricWarning):
        close(metrics.f1_score(["a", "b"], ["a", "b"], average="macro", labels=list("abc")), 2 / 3)


def test_macro_f1_is_the_mean_of_f1s():
    assert metrics.f1_score(list("aaab"), list("abbb"), average="macro") == 0.5


def test_lift_and_gain_are_linear_between_rows():
    y, scores = [1, 0, 0, 0, 0, 1, 0, 0, 0, 0], range(10, 0, -1)
    close([metrics.gain_score(y, scores), metrics.lift_score(y, scores)], [0.5, 5])
    close(metrics.gain_score(y, scores, fraction=0.55), 0.75)
    close(metrics.gain_score(y, scores, fraction=1), 1)


def test_an_empty_cell_in_the_odds_ratio():
    y, guess = [0, 0, 1, 1], [0, 0, 1, 0]
    with pytest.warns(UndefinedMetricWarning, match=r"correction=0\.5"):
        assert metrics.odds_ratio_score(y, guess) == np.inf
    close(metrics.odds_ratio_score(y, guess, correction=0.5), 2.5 * 1.5 / (0.5 * 1.5))


def test_columns_follow_labels():
    y = ["a", "b", "c", "a"]
    chances = np.array([[0.6, 0.3, 0.1], [0.2, 0.5, 0.3], [0.1, 0.6, 0.3], [0.2, 0.2, 0.6]])
    for function in (metrics.roc_auc_score, metrics.average_precision_score, metrics.log_loss):
        close(function(y, chances[:, ::-1], labels=["c", "b", "a"]), function(y, chances))


def test_clinical_data_matches_proc_and_rocr(data):
    asah = data("asah")
    rows = asah.table("asah.csv")
    for marker in ("wfns", "ndka"):
        auc = metrics.roc_auc_score(rows.outcome, rows[marker], pos_label="Poor")
        close(auc, asah.expected(f"auc_{marker}"))
        partial = metrics.roc_auc_score(rows.poor, rows[marker], max_fpr=0.1)
        close(partial, asah.expected(f"pauc_mcclish_fpr_0_0.1_{marker}"))
    for marker, expected in asah.expected("lift_gain").items():
        inputs, fractions = (rows.poor, rows[marker]), expected["fraction_selected"]
        close(metrics.lift_curve(*inputs), [fractions, expected["lift"]])
        close(metrics.gain_curve(*inputs)[1][1:], expected["gain"])
        close([metrics.lift_score(*inputs, fraction=f) for f in fractions], expected["lift"])
        close([metrics.gain_score(*inputs, fraction=f) for f in fractions], expected["gain"])
    expected = asah.expected("odds_ratio_wfns_ge3")["odds_ratio"]
    close(metrics.odds_ratio_score(rows.poor, rows.wfns >= 3), expected)


def test_hanley_and_mcneil(data):
    study = data("hanley_mcneil_1982")
    rows = study.table("ratings.csv")
    close(metrics.roc_auc_score(rows.abnormal, rows.rating), study.expected("delong")["auc"])
    precision = metrics.average_precision_score(rows.abnormal, rows.rating)
    close(precision, study.expected("average_precision"))


def test_pos_label_is_never_ignored_in_silence():
    with pytest.warns(SkevalWarning, match=r"labels=\['b'\]"):
        metrics.f1_score(list("abc"), list("abc"), average="macro", pos_label="b")


def test_losses_take_one_hot_rows():
    truth, chances = [[0, 1, 0], [1, 0, 0]], [[0.25, 0.5, 0.25], [0.25, 0.5, 0.25]]
    close(metrics.log_loss(truth, chances), np.log(8) / 2)
    close(metrics.brier_score_loss(truth, chances), 0.625)
    with pytest.raises(ValueError, match="row 1 does not"):
        metrics.log_loss([[0, 1, 0], [1, 1, 0]], chances)


def test_a_label_in_the_wrong_case_is_refused():
    with pytest.raises(ValueError, match="Spell labels as the data does"):
        metrics.f1_score(["died", "ok"], ["died", "ok"], average="macro", labels=["Died"])
