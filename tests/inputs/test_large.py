"""Inputs that are small as given must not be blown up."""

import tracemalloc

import numpy as np
import polars as pl
import pytest
import sklearn.metrics as sk
from scipy import sparse

from skeval import compare_predictions, evaluate_predictions, metrics
from skeval._inputs import containers
from skeval.exceptions import SkevalWarning
from tests.helpers import close, small_samples

rng = np.random.default_rng(0)


def peak(function, *data, **options):
    tracemalloc.start()
    try:
        function(*data, **options)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture
def short_stretches(monkeypatch):
    monkeypatch.setattr(containers, "_STRETCH_CELLS", 70)


@pytest.mark.parametrize("average", ["macro", "samples"])
def test_dense_multilabel_input_is_not_widened(average):
    true, predicted = rng.integers(2, size=(2, 4000, 500), dtype=np.int8)
    assert peak(metrics.f1_score, true, predicted, average=average) < 2 * true.nbytes


@pytest.mark.parametrize("average", ["macro", "micro", "samples"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@small_samples
def test_multilabel_stretches_add_up(average, form, short_stretches):
    (true, a, b), weight = rng.integers(2, size=(3, 90, 20), dtype=np.int8), rng.random(90)
    expected = sk.f1_score(true, a, average=average, sample_weight=weight)
    close(metrics.f1_score(form(true), a, average=average, sample_weight=weight), expected)
    options = {"scoring": f"f1_{average}", "n_resamples": 99, "random_state": 0}
    cut, whole = (
        compare_predictions(f(true), f(a), f(b), **options) for f in (form, sparse.csr_array)
    )
    close(cut.distribution, whole.distribution)


def test_ranking_stretches_add_up(short_stretches):
    grades, scores = rng.integers(3, size=(20, 30)), rng.integers(9, size=(20, 30))
    grades[:4] = grades[:4] % 2
    close(
        metrics.ndcg_at_k(sparse.coo_matrix(grades), scores, k=5),
        sk.ndcg_score(grades, scores, k=5),
    )
    flat = {"groups": np.arange(600) // 30, "pos_label": 2, "k": 7}
    close(
        metrics.precision_recall_at_k_curve(grades, scores, k=7, pos_label=2),
        metrics.precision_recall_at_k_curve(grades.ravel(), scores.ravel(), **flat),
    )
    with pytest.raises(ValueError, match=r"y_score\[8:10\] has a missing value.*position 1"):
        metrics.ndcg_at_k(grades, np.where(np.arange(20)[:, None] == 9, np.nan, scores))


def test_sparse_rankings_are_not_made_dense_whole():
    grades, scores = (sparse.random(2000, 3000, 0.002, "csr", random_state=rng) for _ in range(2))
    assert peak(metrics.ndcg_at_k, grades, scores, k=10) < 8 * 2000 * 3000 / 2


@pytest.mark.parametrize("form", [list, tuple, pl.Series])
def test_one_long_string_does_not_size_the_others(form):
    texts = form(["a", "b"] * 2000 + ["c" * 5000])
    assert peak(metrics.accuracy_score, texts, texts) < 2e6


def test_ids_as_predictions_get_no_confusion_matrix():
    truth, ids = np.arange(8000) % 2, np.arange(8000)
    with pytest.raises(ValueError, match="column of ids"):
        metrics.confusion_matrix(truth, ids)
    with pytest.warns(SkevalWarning) as caught:
        found = evaluate_predictions(truth, ids, n_resamples=39)
    assert "no confusion matrix" in "".join(str(each.message) for each in caught)
    assert found.confusion_matrix is None
    assert found.per_class[0]["recall"].score == 1 / 4000
    assert "recall" in str(found)


def test_one_against_one_has_a_limit():
    with pytest.raises(ValueError, match=r"at most 200\. Use multi_class='ovr'"):
        metrics.roc_auc_score(np.arange(201), np.eye(201), multi_class="ovo")
