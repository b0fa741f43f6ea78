import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

from skeval import evaluate_predictions
from skeval.plot import EvaluationDisplay
from tests.plot.reading import legend, line, row_names, spans

pytestmark = pytest.mark.filterwarnings("ignore::skeval.exceptions.SkevalWarning")


@pytest.mark.parametrize("weighted", [False, True])
def test_matrix_and_classes_share_their_rows(task, weighted):
    y, pred = np.array(["a", "c"])[task.y], np.array(["a", "c"])[task.a]
    pred[:10] = "b"
    options = {"sample_weight": task.weight if weighted else None}
    left, right = evaluate_predictions(y, pred, n_resamples=99, **options).plot().axes_
    counts = [float(text.get_text()) for text in left.texts]
    assert_allclose(counts, metrics.confusion_matrix(y, pred, **options).ravel(), rtol=5e-3)
    shares = metrics.confusion_matrix(y, pred, normalize="true", **options)
    assert_allclose(left.images[0].get_array(), shares)
    assert row_names(left) == row_names(right) == ["a", "b", "c"]
    expected = metrics.precision_recall_fscore_support(
        y, pred, labels=["a", "c"], average=None, **options
    )
    for name, scores in zip(("Precision", "Recall", "F1"), expected, strict=False):
        x, rows = line(right, name)
        assert_allclose([x, rows.round()], [scores, [0, 2]])


@pytest.mark.parametrize(("n_classes", "n_panels"), [(50, 2), (400, 1)])
def test_many_classes_show_f1_alone(n_classes, n_panels):
    y = np.arange(4000) % n_classes
    drawn = evaluate_predictions(y, np.where(np.arange(4000) % 7, y, 0), n_resamples=49).plot()
    ax = drawn.axes_[-1]
    assert len(drawn.axes_) == n_panels and not drawn.ax_.texts
    assert legend(ax) == ["F1"] and len(spans(ax)) == n_classes
    assert [int(name) for name in row_names(ax)] == list(ax.get_yticks())
    assert len(row_names(ax)) <= 30


def test_multilabel_has_no_matrix(task):
    y, pred = np.column_stack([task.y, task.a]), np.column_stack([task.a, task.b])
    (ax,) = evaluate_predictions(y, pred, n_resamples=99).plot().axes_
    assert_allclose(line(ax, "F1")[0], metrics.f1_score(y, pred, average=None))


def test_without_classes_each_metric_has_its_own_axis(task):
    scoring = ["r2", "neg_mean_squared_error"]
    result = evaluate_predictions(task.good, task.tied, scoring=scoring, n_resamples=99)
    of_score, of_loss = result.plot().axes_
    assert row_names(of_score)[0].startswith("r2")
    assert_allclose(spans(of_score)[0, :2], result["r2"].confidence_interval)
    assert row_names(of_loss)[0].startswith("mean_squared_error (lower is better)")
    assert_allclose(np.sort(-spans(of_loss)[0, :2]), result[scoring[1]].confidence_interval)


def test_bad_result():
    with pytest.raises(TypeError, match="must be an Evaluation"):
        EvaluationDisplay({})
