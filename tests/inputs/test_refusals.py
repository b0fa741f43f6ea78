"""Ordinary inputs that must work, and errors that must send the user the right way."""

import re
import threading
from functools import partial

import jiwer
import joblib
import numpy as np
import pandas as pd
import pytest
import seqeval.metrics
import sklearn.metrics as sk
from markdown_it import MarkdownIt
from scipy import sparse
from sklearn.naive_bayes import GaussianNB

from skeval import (
    BootstrapSearchCV,
    Comparison,
    Evaluation,
    MultiScorer,
    compare_predictions,
    evaluate_predictions,
    get_scorer,
    make_scorer,
    metrics,
)
from tests.helpers import ROOT, close, small_samples, two_classifiers, two_rankers
from tests.inputs.entry_points import QUICK, stored

pytestmark = small_samples
rng = np.random.default_rng(0)


@stored
@pytest.mark.parametrize("lengths", [[4] * 30, [3, 4, 5] * 10])
@pytest.mark.parametrize("wrap", [list, pd.Series])
def test_lists_of_tags(run, lengths, wrap):
    truth, pred = ([rng.choice(["O", "B-X", "I-X"], n).tolist() for n in lengths] for _ in "ab")
    found = run(wrap(truth), wrap(pred), scoring=seqeval.metrics.f1_score)
    close(found, seqeval.metrics.f1_score(truth, pred))


@stored
def test_a_function_whose_parameters_all_have_defaults(run):
    truth, pred = ([" ".join(rng.choice(list("abc"), 5)) for _ in range(30)] for _ in "ab")
    scorer = make_scorer(jiwer.wer, greater_is_better=False)
    close(run(truth, pred, scoring=scorer), -jiwer.wer(truth, pred))


@stored
def test_multilabel_containers(run):
    tags, scores = rng.random((2, 200, 3))
    tags, tables = tags < 0.4, [np.column_stack([1 - each, each]) for each in scores.T]
    close(run(tags, tables, scoring="roc_auc"), sk.roc_auc_score(tags, scores))
    close(metrics.roc_auc_score(tags, tables), sk.roc_auc_score(tags, scores))
    found = run(sparse.dok_matrix(tags), sparse.dok_matrix(scores < 0.5), scoring="f1_macro")
    close(found, sk.f1_score(tags, scores < 0.5, average="macro"))


@stored
def test_a_series_with_an_entry_named_columns(run):
    labels = pd.Series([0, 1, 1, 0], index=["columns", "column_names", "b", "c"])
    assert run(labels, labels, scoring="accuracy") == 1


@stored
def test_the_cell_that_is_not_a_number_is_named(run):
    with pytest.raises(TypeError, match="'#DIV/0!' at position 2"):
        run([0, 1, 1], ["0.1", "0.9", "#DIV/0!"], scoring="roc_auc")


@stored
def test_missing_scores_of_a_ranking_point_to_minus_infinity(run):
    with pytest.raises(ValueError, match=r"position 1.* -inf"):
        run([0, 1, 1, 0], [1, np.nan, 2, 3], scoring="mean_average_precision", groups=[0, 0, 1, 1])


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("pr_auc", "average_precision"),
        ("map", "mean_average_precision"),
        ("MAP@5", "mean_average_precision@5"),
        ("mrr", "mean_reciprocal_rank"),
        ("P@10", "mean_precision@10"),
        ("nDCG@20", "mean_ndcg@20"),
        ("RMSE", "neg_root_mean_squared_error"),
    ],
)
def test_a_hint_names_the_metric_that_is_meant(name, meant):
    with pytest.raises(ValueError, match=f"Did you mean '{meant}'"):
        get_scorer(name)
    assert get_scorer(meant).name == meant


def test_names_are_distinct_and_hold_no_address():
    f2 = partial(sk.fbeta_score, beta=2)
    scoring = [
        "precision",
        make_scorer("precision", pos_label=0),
        f2,
        sk.make_scorer(f2, average="macro"),
    ]
    result = evaluate_predictions(*two_classifiers()[:2], scoring=scoring, **QUICK)
    assert list(result) == [
        "precision",
        "precision(pos_label=0)",
        "fbeta_score(beta=2)",
        "fbeta_score(beta=2, average='macro')",
    ]
    assert "0x" not in repr((result.settings, MultiScorer(scoring)))


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_a_metric_that_cannot_be_pickled_runs_in_threads(backend):
    lock = threading.Lock()

    def locked(y_true, y_pred):
        with lock:
            return np.mean(y_true == y_pred)

    y, a, b = two_classifiers()
    options = {"scoring": locked, "n_resamples": 199, "random_state": 0}
    search = BootstrapSearchCV(GaussianNB(), {}, cv=2, **options)
    expected = compare_predictions(y, a, b, **options), search.fit(a[:, None], y).corrected_score_
    with joblib.parallel_config(backend, n_jobs=2):
        assert compare_predictions(y, a, b, **options) == expected[0]
        assert search.fit(a[:, None], y).corrected_score_ == expected[1]


@pytest.mark.parametrize("scoring", ["roc_auc", lambda y, s: np.mean((s > 0.5) == y)])
def test_joblibs_demand_for_shared_memory(scoring):
    options = {"scoring": scoring, "n_resamples": 199, "random_state": 0}
    y, a, _ = data = two_rankers()
    expected = compare_predictions(*data, **options)
    with joblib.parallel_config(require="sharedmem"):
        assert compare_predictions(*data, n_jobs=2, **options) == expected
        assert BootstrapSearchCV(GaussianNB(), {}, n_jobs=2).fit(a[:, None], y).best_score_ > 0.7


def test_joblibs_number_of_jobs_without_a_back_end(monkeypatch):
    started, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda self: started.append(self) or start(self))
    with joblib.parallel_config(n_jobs=2):
        compare_predictions(*two_rankers(30_000), scoring="ks", n_resamples=4999)
    assert sum(type(each).__name__ == "DummyProcess" for each in started) == 2


def test_no_private_name_of_joblib_is_used():
    source = "".join(each.read_text() for each in (ROOT / "skeval").rglob("*.py"))
    assert "from joblib" not in source
    assert set(re.findall(r"joblib\.(\w+)", source)) <= set(joblib.__all__)


@pytest.mark.parametrize("kind", [Comparison, Evaluation])
def test_a_stored_dict_that_was_changed(kind):
    y, a, b = two_classifiers()
    result = (
        compare_predictions(y, a, b, **QUICK)
        if kind is Comparison
        else evaluate_predictions(y, a, **QUICK)
    )
    whole = result.to_dict()
    assert kind.from_dict(whole | {"run": 1, "settings": whole["settings"] | {"run": 1}}) == result
    for key in ("n_samples", "settings"):
        with pytest.raises(ValueError, match=f"lacks the key '{key}'"):
            kind.from_dict({name: value for name, value in whole.items() if name != key})
    for version, fix in ((99, "Upgrade"), ("1", "as to_dict wrote"), (None, "as to_dict wrote")):
        with pytest.raises(ValueError, match=f"format_version={version!r}.*{fix}"):
            kind.from_dict(whole | {"format_version": version})


def test_addresses_stay_text_in_markdown():
    names = "www.example.com", "me@example.com"
    text = compare_predictions(*two_classifiers(), names=names, **QUICK).to_markdown()
    page = MarkdownIt("gfm-like").render(text)
    assert "<a " not in page
    assert all(name in page.replace("<!-- -->", "") for name in names)
