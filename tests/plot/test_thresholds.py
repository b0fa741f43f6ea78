import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from skeval import evaluate_predictions
from skeval.exceptions import SmallSampleWarning, UndefinedMetricWarning
from skeval.plot import PrecisionRecallDisplay, RocDisplay
from tests.helpers import few_rows
from tests.plot.reading import legend, line

both = pytest.mark.parametrize("display", [RocDisplay, PrecisionRecallDisplay])


def true_positive_rates(y, scores, grid, weight=None):
    fpr, tpr, _ = metrics.roc_curve(y, scores, sample_weight=weight)
    return np.interp(grid + 1e-13, fpr, tpr)


def precisions(y, scores, grid, weight=None):
    precision, recall, _ = metrics.precision_recall_curve(y, scores, sample_weight=weight)
    return np.array([precision[recall >= max(at - 1e-13, 1e-13)][-1] for at in grid])


@pytest.mark.parametrize("weighted", [False, True])
def test_curves_are_scikit_learns(task, weighted):
    weight = task.weight if weighted else None
    options = {"sample_weight": weight, "n_resamples": None}
    roc = RocDisplay.from_predictions(task.y, task.scores, **options)
    pr = PrecisionRecallDisplay.from_predictions(task.y, task.scores, **options)
    grid = np.random.default_rng(0).random(500)
    for name, scores in task.scores.items():
        drawn = np.interp(grid, *line(roc.ax_, name))
        assert_allclose(drawn, true_positive_rates(task.y, scores, grid, weight), atol=1e-9)
        drawn = np.interp(grid, *line(pr.ax_, name))
        assert_allclose(drawn, precisions(task.y, scores, grid, weight))
        auc = metrics.roc_auc_score(task.y, scores, sample_weight=weight)
        ap = metrics.average_precision_score(task.y, scores, sample_weight=weight)
        assert (roc.areas[name], pr.areas[name]) == pytest.approx((auc, ap))
    assert_allclose(line(pr.ax_, "Chance")[1], np.average(task.y, weights=weight))
    assert not roc.bands and not roc.ax_.collections


@pytest.mark.parametrize(
    ("display", "reference"),
    [(RocDisplay, true_positive_rates), (PrecisionRecallDisplay, precisions)],
)
@few_rows
def test_bands_close_on_the_curve_when_all_groups_are_alike(task, display, reference):
    copies = 30
    y, weight, *scores = (
        np.tile(each, copies) for each in (task.y, task.weight, task.good, task.tied)
    )
    groups = np.repeat(np.arange(copies), len(task.y))
    for own in scores:
        drawn = display.from_predictions(
            y, own, sample_weight=weight, groups=groups, n_resamples=99
        )
        grid, *edges = drawn.bands["model"]
        # What is left is the weight of two pseudo-rows among thousands.
        expected = reference(y, own, grid, weight)
        shown = (grid > 0.25) & (expected < 1)
        assert_allclose(np.array(edges)[:, shown], [expected[shown]] * 2, atol=8 / (0.25 * y.sum()))


def test_roc_band_matches_a_plain_bootstrap(task):
    options = {"confidence_level": 0.8, "n_resamples": 4999, "random_state": 0}
    drawn = RocDisplay.from_predictions(task.y, task.tied, **options)
    grid, *edges = drawn.bands["model"]
    resamples = np.random.default_rng(1).integers(400, size=(1500, 400))
    curves = [true_positive_rates(task.y[rows], task.tied[rows], grid) for rows in resamples]
    right, wrong = np.random.default_rng(2).exponential(size=(2, 1500, 1))
    found = np.array(curves) * task.y.sum()
    curves = np.where(grid < 1, (found + right) / (task.y.sum() + right + wrong), 1)
    # The first few points rest on the one or two highest negatives.
    assert_allclose(
        np.array(edges)[:, 5:], np.quantile(curves, [0.1, 0.9], axis=0)[:, 5:], atol=0.015
    )
    assert "80% pointwise band" in legend(drawn.ax_)


@both
def test_groups_undo_the_false_precision_of_repeated_rows(task, display):
    def width(*data, **options):
        drawn = display.from_predictions(*data, n_resamples=399, random_state=0, **options)
        return np.diff(drawn.bands["model"][1:, 80:], axis=0).mean()

    y, scores, groups = (np.repeat(each, 9) for each in (task.y, task.good, np.arange(400)))
    grouped = width(y, scores, groups=groups)
    assert grouped > 2 * width(y, scores, block_length=1)
    assert width(y, scores) > 0.8 * grouped
    assert grouped == pytest.approx(width(task.y, task.good), rel=0.1)


@few_rows
def test_interval_is_that_of_evaluate_whatever_the_workers(task):
    options = {"n_resamples": 999, "random_state": 3}
    one, two = (RocDisplay.from_predictions(task.y, task.good, n_jobs=n, **options) for n in (1, 2))
    expected = evaluate_predictions(task.y, task.good, scoring="roc_auc", **options)["roc_auc"]
    assert one.intervals["model"] == pytest.approx(expected.confidence_interval)
    assert_array_equal(one.bands["model"], two.bands["model"])


@both
def test_estimators_are_scored_for_the_positive_class(task, display):
    X, y = task.good[:, None], np.array(["well", "ill"])[task.y]
    models = [LogisticRegression().fit(X, y), GaussianNB().fit(X, y)]
    drawn = display.from_estimator(models, X, y, pos_label="ill", n_resamples=None)
    area = metrics.roc_auc_score if display is RocDisplay else metrics.average_precision_score
    expected = {type(m).__name__: area(task.y, m.predict_proba(X)[:, 0]) for m in models}
    assert drawn.areas == pytest.approx(expected)
    with pytest.raises(ValueError, match="pos_label"):
        display.from_estimator(models[0], X, y)
    with pytest.raises(NotFittedError):
        display.from_estimator(GaussianNB(), X, y)


def test_one_class_of_many_against_the_rest():
    rng = np.random.default_rng(0)
    y, scores = rng.integers(3, size=200), rng.random((200, 3))
    drawn = RocDisplay.from_predictions(y, scores, pos_label=2, n_resamples=None)
    assert drawn.areas["model"] == pytest.approx(metrics.roc_auc_score(y == 2, scores[:, 2]))


@both
def test_rare_positives_warn_once_and_widen_the_band(display):
    y, scores = np.arange(60) < 2, np.arange(60.0) % 7
    with pytest.warns((SmallSampleWarning, UndefinedMetricWarning)) as caught:
        drawn = display.from_predictions(y, {"a": scores, "b": -scores}, random_state=0)
    assert [each.category for each in caught] == [SmallSampleWarning, UndefinedMetricWarning]
    assert caught[0].filename == __file__
    assert np.median(np.ptp(drawn.bands["a"][1:], axis=0)) > 0.6


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"y_true": [0, 0, 0, 0]}, ValueError, "no positive one"),
        ({"sample_weight": [0, 1, 0, 1]}, ValueError, "no negative one"),
        ({"y_true": np.eye(4)}, ValueError, "Pass one of its columns"),
        ({"y_score": [1, 2]}, ValueError, "y_true has 4 rows but y_score has 2"),
        ({"y_score": {"a": [1, 2, 3, 4], "b": [1]}}, ValueError, r"y_score\['b'\] has 1"),
        ({"y_score": [1, 2, np.nan, 3]}, ValueError, "y_score"),
        ({"y_score": {}}, ValueError, "y_score is empty"),
        ({"y_score": {"a": [1] * 4, "b": [1] * 4}, "name": "c"}, ValueError, "is for one model"),
        ({"groups": [1, 1, 1, 1]}, ValueError, "one group"),
        ({"confidence_level": 95}, ValueError, "confidence_level must be from"),
        ({"n_resamples": 0}, ValueError, "n_resamples must be"),
        ({"n_resamples": 5_000_000}, ValueError, "Lower n_resamples"),
        ({"pos_label": [1]}, TypeError, "pos_label must be one class"),
        ({"ax": "left"}, TypeError, "ax must be a matplotlib Axes"),
    ],
)
def test_bad_input(change, error, message):
    with pytest.raises(error, match=message):
        RocDisplay.from_predictions(**{"y_true": [0, 1, 0, 1], "y_score": [1, 2, 3, 4]} | change)


def test_long_curves_are_thinned_without_moving():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=200_000)
    drawn = RocDisplay.from_predictions(y, y + rng.normal(size=len(y)), n_resamples=None)
    (fpr, tpr), thin = drawn.curves["model"], line(drawn.ax_, "model")
    assert thin.shape[1] < 5000 < len(fpr) / 10
    assert_allclose(np.interp(fpr + tpr, thin.sum(axis=0), thin[1]), tpr, atol=1e-3)


def test_a_second_display_joins_the_first(task):
    first = RocDisplay.from_predictions(task.y, task.good, name="_one", n_resamples=99)
    RocDisplay.from_predictions(task.y, task.tied, name="two", n_resamples=99, ax=first.ax_)
    names = [text.split(":")[0] for text in legend(first.ax_)]
    assert names == ["_one", "two", "95% pointwise band", "Chance"]
    one, _, two = first.ax_.get_lines()
    assert one.get_color() != two.get_color() and one.get_linestyle() != two.get_linestyle()


def test_a_frame_of_models_is_not_taken_for_classes_in_silence(task):
    with pytest.raises(ValueError, match="For several models, pass a dict"):
        RocDisplay.from_predictions(task.y, pd.DataFrame(task.scores), n_resamples=None)
    chances = pd.DataFrame({"p0": 0.9 - 0.8 * task.a, "p1": 0.1 + 0.8 * task.a})
    drawn = RocDisplay.from_predictions(task.y, chances, n_resamples=None)
    assert_allclose(drawn.areas["model"], metrics.roc_auc_score(task.y, task.a))
