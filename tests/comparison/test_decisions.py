"""Leaderboards, slices, runs and the gate."""

import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from skeval import (
    PairedBootstrapComparator,
    Runs,
    compare,
    compare_predictions,
    evaluate,
    evaluate_predictions,
    leaderboard,
    leaderboard_predictions,
    make_metric,
)

QUICK = {"n_resamples": 999, "random_state": 0}
MARKUP = "<b>a_&|$x$"
rng = np.random.default_rng(0)
Y = rng.integers(2, size=1800)
A, B = Y + rng.normal(size=(2, 1800)) * [[1], [1.3]]
SITE = rng.choice(["north", "south", MARKUP], 1800)
ITEMS = rng.normal(size=1800) + rng.normal(size=(10, 1800))


@pytest.fixture(scope="module")
def programs(data):
    return data("mbpp_plus").table("passed.csv", index_col=0), data("mbpp_plus")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_many_models_keep_the_power_of_exact_tests(programs):
    passed, known = programs
    table = PairedBootstrapComparator(random_state=0).fit_predictions(None, passed).results_
    assert table.settings.correction == "max_t"
    exact = known.answers()["significant_by_exact_mcnemar_with_holm"]
    assert sum(each.significant for each in table) >= 0.95 * exact
    assert table.plot().figure_.get_figheight() < 20


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("alpha", [0.035, 0.1, 0.35])
def test_the_tied_set_is_the_reference_one(programs, alpha):
    passed, known = programs
    board = leaderboard_predictions(None, passed, confidence_level=1 - alpha, random_state=0)
    pvalues = known.answers()["tied_for_best_pvalue_where_above_0.02"]
    tied = {name for name, pvalue in pvalues.items() if pvalue > alpha}
    assert set(board.tied_for_best) == tied | {passed.mean().idxmax()}
    ranks = passed.sum().rank(ascending=False, method="min")
    assert {each.name: each.rank for each in board} == ranks.to_dict()
    assert all(each.rank_interval[0] <= each.rank <= each.rank_interval[1] for each in board)
    assert board.to_latex().count(r"\boldmath") == len(board.tied_for_best)


def test_max_t_is_the_step_down_of_its_definition():
    models = dict(zip("abcd", ITEMS[:4] + 0.03 * np.arange(4)[:, None], strict=True))
    comparator = PairedBootstrapComparator(correction="max_t", **QUICK)
    rows = list(comparator.fit_predictions(None, models).results_)
    rows.sort(key=lambda row: -abs(row.difference) / row.standard_error)
    null = [abs(row.distribution - row.difference) / row.standard_error for row in rows]
    tails = [
        np.mean(np.max(null[i:], axis=0) >= abs(row.difference) / row.standard_error)
        for i, row in enumerate(rows)
    ]
    expected = np.maximum(np.maximum.accumulate(tails), [row.pvalue for row in rows])
    assert [row.pvalue_adjusted for row in rows] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("grouped", [False, True])
def test_a_slice_is_its_rows_alone(weighted, grouped):
    extra = {"sample_weight": 1 + np.arange(1800) % 3} if weighted else {}
    extra |= {"groups": np.arange(1800) // 3} if grouped else {}
    options = {"scoring": "roc_auc", "n_resamples": 3999, "random_state": 0}
    table = compare_predictions(Y, A, B, by=SITE, **extra, **options)
    assert [each.slice for each in table] == [None, *sorted(set(SITE))]
    rows = SITE == "north"
    own = {name: values[rows] for name, values in extra.items()}
    alone = compare_predictions(Y[rows], A[rows], B[rows], **own, **options)
    north = table.get("A", "B", slice="north")
    expected = roc_auc_score(Y[rows], A[rows], sample_weight=own.get("sample_weight"))
    assert north.score_a == pytest.approx(expected, abs=1e-12)
    assert (north.n_samples, north.n_units) == (alone.n_samples, alone.n_units)
    assert north.standard_error == pytest.approx(alone.standard_error, rel=0.05)


@pytest.mark.filterwarnings("ignore::skeval.exceptions.SmallSampleWarning")
def test_max_t_widens_for_few_groups():
    groups = np.arange(1800) // 150
    comparator = PairedBootstrapComparator(correction="max_t", random_state=0)
    models = [ITEMS[0] + 0.1, ITEMS[1], ITEMS[1]]
    row = comparator.fit_predictions(None, models, groups=groups).results_[0]
    means = (models[0] - models[1]).reshape(12, -1).mean(axis=1)
    expected = 2 * stats.t.sf(abs(stats.ttest_1samp(means, 0).statistic), 0.75 * 11)
    assert row.pvalue_adjusted == pytest.approx(expected, rel=0.25)


def test_slices_are_corrected_apart_from_the_whole():
    whole, *slices = compare_predictions(None, ITEMS[0] + 0.08, ITEMS[1], by=SITE, **QUICK)
    assert whole.pvalue_adjusted == whole.pvalue
    best = min(slices, key=lambda each: each.pvalue)
    assert best.pvalue_adjusted == pytest.approx(3 * best.pvalue)


def test_a_slice_without_a_score_raises_nothing_and_cannot_pass():
    by = pd.DataFrame({"kind": np.where((Y == 1) & (SITE == "north"), "one class", "rest")})
    with pytest.warns(UserWarning, match="one class"):
        table = compare_predictions(Y, A, B, scoring="roc_auc", by=by, **QUICK)
    assert np.isnan(table.get("A", "B", slice=("kind", "one class")).difference)
    assert table.gate(0.5, allow_warnings=True).outcome == "inconclusive"


def test_a_slices_warning_counts_rows_as_the_user_does():
    row = np.flatnonzero(SITE == "north")[-1]
    with pytest.warns(UserWarning, match="A few rows"):
        result = evaluate_predictions(None, A + 500 * (np.arange(1800) == row), by=SITE, **QUICK)
    assert f"positions {row}" in result.slices["north"].warnings[0]


def test_slices_with_few_disagreements_get_a_quiet_line():
    truth, old = Y == 1, A > 0.5
    new = old.copy()
    new[np.flatnonzero(SITE == "south")[::9]] ^= True
    table = compare_predictions(truth, new, old, by=SITE, scoring="accuracy", **QUICK)
    (line,) = (line for line in repr(table).splitlines() if "the models disagree on" in line)
    assert "(and likewise 1 more)" in line
    assert "south" not in line


def test_bins_are_found_by_their_value():
    bins = pd.cut(ITEMS[0], [-9, 0, 9])
    table = compare_predictions(None, A, B, by={"x": bins}, **QUICK)
    assert table.get("A", "B", slice=("x", bins[0])).n_samples == (bins == bins[0]).sum()


def test_an_id_column_is_refused_as_slices():
    with pytest.raises(ValueError, match="1,000"):
        compare_predictions(None, A, B, by=np.arange(1800))
    with pytest.raises(TypeError, match="DataFrame"):
        compare_predictions(None, A, B, by=[SITE, Y])


def test_a_gap_is_a_two_sample_test():
    gaps = evaluate_predictions(None, ITEMS[0], by=SITE, random_state=0).gaps
    gap, north, south = (
        gaps.get("north", "south"),
        *(ITEMS[0][s == SITE] for s in ("north", "south")),
    )
    assert gap.difference == pytest.approx(north.mean() - south.mean())
    assert gap.pvalue == pytest.approx(stats.ttest_ind(north, south).pvalue, abs=0.03)


@pytest.mark.filterwarnings("ignore:None of the rows")
def test_runs_that_differ_by_a_constant_get_welchs_test():
    new, old = np.array([0.5, 0.1, 0.9, 0.6, 0.4]), np.array([0.1, 0.2, 0.0, 0.3, 0.15, 0.1])
    result = compare_predictions(None, Runs(A + new[:, None]), Runs(A + old[:, None]), **QUICK)
    expected = stats.ttest_ind(new, old, equal_var=False)
    assert result.pvalue == pytest.approx(expected.pvalue)
    assert result.confidence_interval == pytest.approx(tuple(expected.confidence_interval()))


def test_identical_runs_leave_the_noise_of_the_rows():
    result = compare_predictions(None, Runs([A] * 5), Runs([B] * 5), random_state=0)
    assert result.standard_error == pytest.approx(stats.sem(A - B), rel=0.03)


def test_few_runs_warn_and_a_bare_list_is_pointed_to_runs():
    with pytest.warns(UserWarning, match="runs"):
        compare_predictions(None, Runs(ITEMS[:2]), Runs(ITEMS[2:4]), **QUICK)
    model = LogisticRegression().fit(A[:, None], Y)
    with pytest.raises(TypeError, match="Runs"):
        compare([model, model], model, A[:, None], Y)
    with pytest.raises(ValueError, match="Runs"):
        compare_predictions(Y, [Y, Y, Y], Y)


@pytest.mark.parametrize(("loss", "outcome"), [(0, "pass"), (0.3, "inconclusive"), (0.6, "fail")])
def test_one_slice_decides_the_gate(loss, outcome):
    north = SITE == "north"
    noise = ITEMS[0] - ITEMS[1]
    new = ITEMS[1] + noise - north * (noise[north].mean() + loss)
    gate = compare_predictions(None, new, ITEMS[1], by=SITE, **QUICK).gate(0.3)
    assert (gate.outcome, bool(gate)) == (outcome, outcome == "pass")
    assert ("south" in str(gate), "north" in str(gate)) == (outcome == "pass", True)
    low = gate.to_pandas().set_index("slice").loc["north", "low"]
    assert low == pytest.approx(-loss - 1.645 * stats.sem(noise[north]), abs=0.012)


def test_every_metric_needs_its_margin():
    table = compare_predictions(Y, A, B, scoring=["roc_auc", "ks"], **QUICK)
    assert table.gate({"roc_auc": 0.01, "ks": 0.05})
    assert table["ks"] == table.get("A", "B", "ks")
    with pytest.raises(ValueError, match="own margin"):
        table.gate({"roc_auc": 0.01})


def test_the_features_combine():
    error = make_metric(lambda y, guess: np.abs(y - guess), greater_is_better=False, name="error")
    options = {"groups": np.arange(1800) // 2, "sample_weight": 1 + Y, "by": SITE, **QUICK}
    models = {"runs": Runs(Y + ITEMS[:5]), "single": A}
    board = leaderboard_predictions(Y, models, scoring=error, **options)
    rows = SITE == "south"
    expected = np.average(np.abs(ITEMS[:5, rows]).mean(axis=0), weights=1 + Y[rows])
    assert board.slices["south"].get("runs").score == pytest.approx(-expected)
    assert board.tied_for_best == ("single",)
    assert (
        compare_predictions(Y, *models.values(), scoring=error, **options).gate().outcome == "fail"
    )


@pytest.mark.filterwarnings("ignore::skeval.exceptions.SmallSampleWarning")
def test_fitted_pipelines_are_named_by_where_they_differ():
    X = np.c_[A, B]
    models = [
        make_pipeline(s(), LogisticRegression()).fit(X, Y) for s in (StandardScaler, MinMaxScaler)
    ]
    result = compare(*models, X, Y, **QUICK)
    assert "StandardScaler" in result.name_a
    assert "MinMaxScaler" in result.name_b
    alone = [model.predict(X) == Y for model in models]
    counts = (alone[0] & ~alone[1]).sum(), (alone[1] & ~alone[0]).sum()
    accuracy = compare(*models, X, Y, scoring="accuracy", **QUICK)
    assert (accuracy.wins, accuracy.losses) == counts
    score = evaluate(Runs(models * 3), X, Y, **QUICK)["f1_macro"].score
    assert score == pytest.approx(np.mean([each.score for each in leaderboard(models, X, Y)]))


RESULTS = {
    "board": lambda: leaderboard_predictions(None, {MARKUP: A, "b": B}, by=SITE, **QUICK),
    "slices": lambda: compare_predictions(None, A, B, by=pd.DataFrame({"site": SITE}), **QUICK),
    "gate": lambda: compare_predictions(None, A, B, by=SITE, **QUICK).gate(1),
    "evaluation": lambda: evaluate_predictions(Y, A > 0.5, by=SITE, **QUICK),
    "runs": lambda: compare_predictions(None, Runs(ITEMS[:5]), A, names=(MARKUP, "b"), **QUICK),
}


@pytest.mark.parametrize("kind", RESULTS)
def test_results_are_stored_whole_and_keep_text_as_text(kind):
    result = RESULTS[kind]()
    stored = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    for copy in (type(result).from_dict(stored), pickle.loads(pickle.dumps(result))):
        assert (copy, str(copy)) == (result, str(result))
    assert b"skeval._" not in pickle.dumps(result)
    with pytest.raises(AttributeError):
        result.warnings = ()
    assert MARKUP in str(result)
    assert "&lt;b&gt;a_&amp;" in result.to_html()
    assert MARKUP not in result.to_markdown(digits=2) + result.to_latex(percent=True)
    assert r"\toprule" in result.to_latex(booktabs=True)
    for key, value in result.to_metrics().items():
        assert re.fullmatch(r"[\w./ -]+", key)
        assert type(value) is float
