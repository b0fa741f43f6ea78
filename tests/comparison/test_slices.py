"""Finding where a model wins and loses: make_slices, and the tables and plots of many slices."""

import datetime
import pickle
from math import comb

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from skeval import (
    BootstrapSearchCV,
    ComparisonTable,
    MultiScorer,
    compare,
    compare_cv,
    compare_predictions,
    evaluate,
    evaluate_predictions,
    get_scorer,
    make_slices,
)
from skeval._inputs.containers import take_rows
from skeval.exceptions import SkevalWarning
from tests.helpers import close, small_samples

pytestmark = small_samples
N = 1000
RNG = np.random.default_rng(0)
QUICK = {"n_resamples": 499}
TABLE = pd.DataFrame(
    {
        "annual_inc": np.tile(np.arange(1, 101) * 2000, 10),
        "rate": np.where(np.arange(N) < 4, np.nan, RNG.random(N)),
        "debt": np.where(np.arange(N) % 10, 0, np.arange(N) + 7),
        "state": np.repeat([*"abcdefghijkl", None], [200, *[70] * 9, 60, 60, 50]),
        "grade": pd.Categorical(RNG.choice(["low", "high"], N), ["low", "high"], ordered=True),
        "is_new": RNG.random(N) < 0.5,
        "day": pd.date_range("2020-01-01", periods=N, tz="Europe/Paris"),
        "row": RNG.permutation(N),
        "customer_id": np.arange(N) // 4,
        "customer": [f"c{i // 4}" for i in range(N)],
        "comment": ["" if i % 2 else f"text {i}" for i in range(N)],
        "constant": 1,
        "empty": np.nan,
    }
)


def ranges(labels):
    return [label.partition(": ")[2] for label in sorted(set(labels))]


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_a_table_as_it_comes(convert):
    slices = make_slices(convert(TABLE))
    assert list(slices) == ["annual_inc", "rate", "debt", "state", "grade", "is_new", "day"]
    assert slices["annual_inc"][25] == "annual_inc: 42,000 to 80,000"
    assert ranges(slices["annual_inc"])[::4] == ["2000 to 40,000", "162,000 to 200,000"]
    assert np.unique(slices["rate"], return_counts=True)[1].tolist() == [199, 199, 200, 199, 199, 4]
    assert ranges(slices["debt"]) == ["0", "7 to 997"]
    assert ranges(slices["state"]) == [*"abcdefghij", "other", "missing"]
    assert ranges(slices["day"])[0] == "2020-01-01 to 2020-07-18"
    assert convert is pl.from_pandas or ranges(slices["grade"]) == ["low", "high"]


def test_arrays_and_python_objects():
    assert ranges(make_slices(np.arange(8.0).reshape(4, 2) / 2, n_bins=2)["column 1"]) == [
        "0.5 to 1.5",
        "2.5 to 3.5",
    ]
    days = [datetime.date(2020, 1, 1), None, datetime.date(2021, 1, 1)]
    slices = make_slices(pd.DataFrame({"day": days, "mixed": [1, "a", " "], 3: [1, None, 2]}))
    assert ranges(slices["day"]) == ["2020-01-01", "2021-01-01", "missing"]
    assert ranges(slices["mixed"]) == ["1", "a", "missing"]
    assert slices[3].tolist() == ["3: 1", "3: missing", "3: 2"]
    close_together = make_slices({"x": 1 + np.arange(1, 9) * 1e-7}, n_bins=4)["x"]
    assert len(set(close_together)) == 4


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (RNG.random((50, 201)), r"1,005 slices.*make_slices\(X\[columns\]\)"),
        (TABLE[["row", "constant"]], "No column"),
        (sparse.eye(3).tocsr(), "sparse"),
    ],
)
def test_refusals(X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make_slices(X)


def test_labels_are_plain_text_in_their_order():
    by = make_slices(TABLE[["annual_inc"]])
    table = compare_predictions(None, TABLE.row, TABLE.debt, by=by, block_length=1, **QUICK)
    assert [each.slice for each in table[1:]] == sorted(set(by["annual_inc"]))
    assert table.get("A", "B", slice="annual_inc: 42,000 to 80,000").n_samples == 200
    assert b"make_slices" not in pickle.dumps(table)
    assert ComparisonTable.from_dict(table.to_dict()) == table


@pytest.mark.parametrize(
    "column",
    [
        [1.0, 2.0, np.nan],
        ["a", "b", None],
        pd.Series(["a", "b", None], dtype="category"),
        pd.Series([1, 2, None], dtype="Int64"),
        pl.Series(["a", "b", None]),
        pa.array(["a", "b", None]).dictionary_encode(),
    ],
)
def test_missing_values_are_a_slice(column):
    rows = np.arange(30) % 3
    by = take_rows(column, rows)
    result = evaluate_predictions(None, rows + np.arange(30) / 30, by=by, block_length=1, **QUICK)
    assert list(result.slices)[2:] == ["missing"]
    close(result.slices["missing"]["mean"].score, 2 + 15.5 / 30)


def test_a_column_of_amounts_is_sent_to_make_slices():
    with pytest.warns(SkevalWarning, match="100 different numbers.*make_slices"):
        evaluate_predictions(None, RNG.random(N), by=TABLE.annual_inc, method="delta")
    with pytest.raises(ValueError, match="make_slices"):
        evaluate_predictions(None, RNG.random(2000), by=RNG.random(2000))


def test_groups_and_the_positive_class_by_name():
    X = pd.DataFrame({"x": RNG.normal(size=300), "customer": RNG.integers(60, size=300)})
    y = np.where(X.x + RNG.normal(size=300) > 0, "yes", "no")
    a, b = LogisticRegression().fit(X, y), DecisionTreeClassifier(max_depth=2, random_state=0)
    b.fit(X, y)
    for call in (
        lambda groups: compare(a, b, X, y, groups=groups, **QUICK),
        lambda groups: evaluate(b, X, y, groups=groups, cv=2, **QUICK),
        lambda groups: compare_cv(a, b, X, y, groups=groups, cv=3),
        lambda groups: (
            BootstrapSearchCV(b, {"max_depth": [1, 2]}).fit(X, y, groups=groups).summary()
        ),
    ):
        assert call("customer") == call(X.customer) != call(None)
    with pytest.raises(ValueError, match="Did you mean 'customer'"):
        compare(a, b, X, y, groups="costumer")
    with pytest.raises(TypeError, match="no DataFrame X"):
        compare_predictions(y, y, y, groups="customer")
    expected = f1_score(y, a.predict(X), pos_label="no")
    close(get_scorer("f1", pos_label="no")(a, X, y), expected)
    close(MultiScorer(["f1", "f1_macro"], pos_label="no")(a, X, y)["f1"], expected)


@pytest.fixture(scope="module")
def planted():
    """Of 201 slices, A is worse in one and better in another, and one has six rows."""
    rng = np.random.default_rng(1)
    by = {f"c{i}": rng.integers(5, size=3000) for i in range(40)}
    by["c0"][:6] = 9
    a, b = rng.normal(size=(2, 3000))
    a += 0.4 * (by["c39"] == 1) - 0.5 * (by["c30"] == 3)
    a[:6] = [-90, 0, -40, -60, -30, -70]
    return a, b, by


@pytest.mark.parametrize("alternative", ["two-sided", "greater"])
def test_a_long_table_leads_with_its_findings(planted, alternative):
    a, b, by = planted
    table = compare_predictions(None, np.maximum(a, -5), b, by=by, alternative=alternative)
    lines = str(table).splitlines()
    assert len(lines) < 30
    assert [lines[at].split()[0] for at in (3, 4, 14)] == ["all", "c30=3", "c39=1"]
    assert ("yes, B is better" in lines[4]) == (alternative == "two-sided")
    assert "186 more are in to_pandas()" in str(table)
    assert table.to_markdown().count("\n| c") == 201


def test_an_evaluation_leads_with_its_weakest_slices(planted):
    a, _, by = planted
    result = evaluate_predictions(None, np.maximum(a, -1), by=by, method="delta")
    lines = str(result).splitlines()
    assert len(lines) < 30 and "c30=3" in lines[4] + lines[5] and "c39=1" in lines[14]


def test_plots_show_the_same_slices_and_a_tiny_one_does_not_set_the_axis(planted):
    a, b, by = planted
    for result in (
        compare_predictions(None, a, b, by=by, method="delta"),
        evaluate_predictions(None, a, by=by, method="delta"),
    ):
        ax = result.plot(Figure().subplots()).ax_
        names = [each.get_text() for each in ax.get_yticklabels()]
        assert len(names) == 16 and "c0=9 (n = 6)" in names
        places = [str(result).index(f"  {name.split(' (')[0]}  ") for name in names]
        assert places == sorted(places)
        assert ax.get_xlim()[0] > -3


def test_the_plot_of_classes_names_the_metrics_that_were_asked_for():
    y, score = np.arange(200) % 2, RNG.random(200) + np.arange(200) % 2 / 2
    result = evaluate_predictions(y, {"y_pred": score > 0.7, "y_score": score}, scoring="roc_auc")
    legend = result.plot(Figure().subplots()).axes_[1].get_legend()
    assert f"roc_auc: {result['roc_auc'].score:.3f} [" in legend.get_title().get_text()


def test_a_search_is_shown_without_prefixes_or_broken_words():
    X, y = RNG.normal(size=(100, 2)), np.arange(100) % 2
    name = "decisiontreeclassifier__min_weight_fraction_leaf"
    search = BootstrapSearchCV(
        make_pipeline(DecisionTreeClassifier()), {name: np.linspace(0, 0.4, 41)}, cv=2
    ).fit(X, y)
    title = search.plot(Figure().subplots()).ax_.get_legend().get_title().get_text()
    assert title == f"Best: min_weight_fraction_leaf={search.best_params_[name]:.4g}"
    assert "Corrected score" in search._repr_html_()


def test_the_mean_over_slices_names_the_route_for_other_data_sets():
    table = compare_predictions(None, *RNG.random((2, 90)), by=np.arange(90) % 3, average="slices")
    assert "make each data set one row" in str(table)


@pytest.mark.parametrize("k", [1, 3, 6])
def test_the_chance_that_all_k_samples_pass(k):
    passed = RNG.random((50, 6)) < 0.8
    result = evaluate_predictions(None, passed, scoring=[f"pass^{k}", f"pass@{k}"], **QUICK)
    close(result[f"pass^{k}"].score, np.mean([comb(c, k) / comb(6, k) for c in passed.sum(axis=1)]))
    assert result[f"pass^{k}"].score <= result[f"pass@{k}"].score + 1e-12
    with pytest.raises(ValueError, match=r"pass\^7 needs at least 7"):
        evaluate_predictions(None, passed, scoring="pass^7")


@pytest.mark.parametrize("rule", ["require", "veto"])
def test_a_long_gate_and_every_methods_text_lead_with_the_weakest_slice(rule):
    rng = np.random.default_rng(0)
    place = np.arange(6000) % 60
    lead = rng.normal(size=6000)
    lead -= np.bincount(place, lead)[place] / 100
    lead[place == 59] -= 0.25
    table = compare_predictions(None, lead, np.zeros(6000), by=place)
    gate = table.gate(0.05, slices=rule)
    listed = [line.split()[3] for line in str(gate).splitlines() if line.startswith("  mean")]
    assert listed[:2] == ["all", "59"] and len(listed) == 20
    assert "Lines not listed: 41 " in str(gate)
    for text in (gate.methods_text(), table.methods_text()):
        assert text.split("For A minus B")[2].startswith(" in mean in slice 59:")


def test_a_methods_text_gives_the_smallest_p_as_a_bound():
    scores = np.random.default_rng(0).normal(size=(2, 500))
    assert "p < 0.0002" in compare_predictions(None, scores[0] + 1, scores[1]).methods_text()


def test_alpha_is_not_taken_for_the_confidence_level():
    with pytest.raises(ValueError, match=r"0\.95 for a test at 5%"):
        compare_predictions(None, [0, 1, 1], [1, 1, 0], confidence_level=0.05)
