"""From a long evaluation log to a table of models by tasks."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict

from skeval import (
    Leaderboard,
    PairedBootstrapComparator,
    Runs,
    align_scores,
    compare_predictions,
    evaluate,
    evaluate_predictions,
    leaderboard_predictions,
)
from skeval.exceptions import SkevalWarning, UndefinedMetricWarning
from tests.helpers import close, small_samples

pytestmark = small_samples

SIZES = {"law": 60, "math": 400, "poems": 120}
SKILL = {"large": 0.8, "medium": 0.77, "small": 0.5}
COLUMNS = {"model": "model", "item": ["task", "doc"], "score": "correct"}
QUICK = {"n_resamples": 999, "random_state": 0}


def make_log(n_seeds=1):
    rng = np.random.default_rng(0)
    rows = [
        (model, task, doc, seed, int(rng.random() < skill - 0.2 * (task == "math")))
        for model, skill in SKILL.items()
        for task, size in SIZES.items()
        for doc in range(size)
        for seed in range(n_seeds)
    ]
    return pd.DataFrame(rows, columns=["model", "task", "doc", "seed", "correct"])


LOG = make_log()
SCORES, ITEMS = align_scores(LOG, **COLUMNS)
BY_TASK = {"by": ITEMS["task"], "average": "slices", **QUICK}


def by_pandas(log):
    return log.groupby(["model", "task"])["correct"].mean().groupby("model").mean()


@pytest.mark.parametrize(
    "form",
    [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas, lambda log: log.to_dict("records")],
)
def test_any_container_in_any_row_order_gives_what_pandas_does(form):
    scores, items = align_scores(form(LOG.sample(frac=1, random_state=1)), **COLUMNS)
    wide = LOG.pivot_table("correct", ["task", "doc"], "model")
    assert list(scores) == list(wide)
    assert list(zip(items["task"], items["doc"], strict=True)) == list(wide.index)
    close(np.column_stack(list(scores.values())), wide.to_numpy())


@pytest.mark.parametrize("run", [None, "seed"])
def test_seeds_are_runs_or_samples(run):
    log = make_log(n_seeds=3)
    scores, items = align_scores(
        log.sample(frac=1, random_state=0), run=run, sample=run is None, **COLUMNS
    )
    assert isinstance(scores["small"], Runs) == (run is not None)
    board = leaderboard_predictions(None, scores, by=items["task"], average="slices", **QUICK)
    close([board.get(name).score for name in SKILL], by_pandas(log)[list(SKILL)])
    assert "small" not in board.tied_for_best


def test_items_may_have_different_numbers_of_samples():
    log = make_log(n_seeds=3)
    log = log[log["seed"] <= log["doc"] % 3]
    scores, _ = align_scores(log, sample="seed", **COLUMNS)
    expected = log[log["model"] == "large"].groupby(["task", "doc"])["correct"].mean().mean()
    result = evaluate_predictions(None, scores["large"], scoring=["mean", "pass@1"], **QUICK)
    close([each.score for each in result.values()], [expected] * 2)


def test_an_absent_item_is_named_dropped_or_scored():
    log = LOG.drop(index=5)
    with pytest.raises(ValueError, match="no row for model='large' and task='law', doc=5"):
        align_scores(log, **COLUMNS)
    with pytest.warns(SkevalWarning, match="1 of 580 items are left out"):
        scores, items = align_scores(log, missing="drop", **COLUMNS)
    close(scores["small"], np.delete(SCORES["small"], 5))
    assert list(items["doc"][4:6]) == [4, 6]
    with pytest.warns(SkevalWarning, match="1 absent scores are taken as 0.25"):
        scores, _ = align_scores(log, missing=0.25, **COLUMNS)
    assert scores["large"][5] == 0.25


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        (LOG.rename(columns={"correct": "corect"}), {}, "no column 'correct'.*'corect'"),
        (pd.concat([LOG, LOG[:1]]), {"run": "seed"}, "2 rows for model='large', seed=0 and task"),
        (LOG.assign(correct=LOG["correct"].where(LOG.index != 7)), {}, "'correct'.*position 7"),
        (LOG.assign(doc=[*LOG["doc"][:-1], "119"]), {}, "'doc' holds ids of several types"),
        (LOG.assign(task=LOG["task"].where(LOG.index != 3)), {}, "'task'.*position 3"),
        (LOG, {"missing": "zero"}, "missing, unless it is a number"),
        (LOG, {"run": "doc"}, "their own columns"),
        ([], {}, "at least one row"),
    ],
)
def test_a_faulty_log_is_refused(log, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        align_scores(log, **COLUMNS, **options)


@pytest.mark.parametrize("k", [1, 2, 5, 6])
def test_pass_at_k_is_the_share_of_subsets_with_a_pass(k):
    passed = np.random.default_rng(0).random((40, 6)) < np.linspace(0, 1, 40)[:, None]
    expected = np.mean([[any(subset) for subset in combinations(row, k)] for row in passed])
    close(
        evaluate_predictions(None, passed, scoring=f"pass@{k}", **QUICK)[f"pass@{k}"].score,
        expected,
    )


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ([[1, 0, 1], [0, 0], [1, 1, 1]], "at least 3 samples.*has 2 at position 1"),
        ([1, 0, 1], "has 1 at position 0"),
        ([[1, 0, 1], [0, 0.5, 0]], "holds 0.5 at position 1"),
    ],
)
def test_pass_at_k_refuses_what_it_cannot_score(samples, message):
    with pytest.raises(ValueError, match=message):
        evaluate_predictions(None, samples, scoring="pass@3")


@pytest.mark.parametrize("method", ["adjusted", "delta"])
@pytest.mark.parametrize("size_of_group", [1, 2])
def test_every_entry_point_gives_the_mean_and_its_textbook_error(method, size_of_group):
    # Copies of a row within its group add no information.
    scores = {name: np.repeat(own, size_of_group) for name, own in SCORES.items()}
    groups = np.repeat(np.arange(580), size_of_group) if size_of_group > 1 else None
    rows = {"by": np.repeat(ITEMS["task"], size_of_group), "groups": groups}
    options = {"average": "slices", "method": method, "n_resamples": 4999, "random_state": 0}

    def error(values):
        by_task = pd.Series(values).groupby(ITEMS["task"])
        return np.sqrt((by_task.var() / by_task.size()).sum()) / len(SIZES)

    expected = by_pandas(LOG)
    one = evaluate_predictions(None, scores["large"], **rows, **options)["mean"]
    standing = leaderboard_predictions(None, scores, **rows, **options).get("large")
    table = compare_predictions(None, scores["large"], scores["small"], **rows, **options)
    comparator = PairedBootstrapComparator(**options).fit_predictions(None, scores, **rows)
    for each in (one, standing):
        close(each.score, expected["large"])
        assert each.standard_error == pytest.approx(error(SCORES["large"]), rel=0.04)
    for each in (table[0], comparator.results_.get("large", "small")):
        close(each.difference, expected["large"] - expected["small"])
        lead = SCORES["large"] - SCORES["small"]
        assert each.standard_error == pytest.approx(error(lead), rel=0.04)
    gate = table.gate(0.01, slices="veto")
    assert gate and "mean of slices" in str(gate)
    assert "not for other slices" in str(table)


@pytest.mark.parametrize(
    ("scoring", "function"),
    [
        ("roc_auc", sk.roc_auc_score),
        ("neg_brier_score", lambda *rows, **more: -sk.brier_score_loss(*rows, **more)),
        ("r2", sk.r2_score),
    ],
)
def test_any_metric_is_averaged_with_weights(scoring, function):
    rng = np.random.default_rng(0)
    chance, weight = rng.random((2, 580))
    y = (rng.random(580) < chance).astype(int)
    masks = [ITEMS["task"] == task for task in SIZES]
    expected = np.mean([function(y[m], chance[m], sample_weight=weight[m]) for m in masks])
    result = evaluate_predictions(y, chance, scoring=scoring, sample_weight=weight, **BY_TASK)
    close(result[scoring].score, expected)
    low, high = result[scoring].confidence_interval
    assert low < expected < high


def test_the_mean_of_cross_validated_slices():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(580, 2))
    y = X[:, 0] + rng.normal(size=580) > 0
    model, cv = LogisticRegression(), KFold(3)
    right = pd.Series(cross_val_predict(model, X, y, cv=cv) == y)
    result = evaluate(model, X, y, scoring="accuracy", cv=cv, **BY_TASK)
    close(result["accuracy"].score, right.groupby(ITEMS["task"]).mean().mean())


def test_an_undefined_slice_makes_the_mean_undefined():
    y = np.where(ITEMS["task"] == "law", 1, SCORES["large"]).astype(int)
    scores = np.random.default_rng(0).random((2, 580))
    with pytest.warns(UndefinedMetricWarning, match="mean of roc_auc.*undefined on 'law'"):
        table = compare_predictions(y, *scores, scoring="roc_auc", **BY_TASK)
    assert np.isnan(table[0].difference) and not np.isnan(table[2].difference)
    assert not table.gate(1.0, slices="veto")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": None}, "needs the slices"),
        ({"by": {"task": ITEMS["task"], "odd": ITEMS["doc"] % 2}}, "needs one column"),
        ({"groups": ITEMS["task"]}, "'law' has only one group"),
        ({"method": "permutation"}, "cannot allow for average='slices'"),
        ({"average": "macro"}, "average must be one of 'rows', 'slices'"),
    ],
)
def test_what_cannot_be_averaged_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        compare_predictions(None, SCORES["large"], SCORES["small"], **BY_TASK | options)


def test_the_table_has_a_column_for_each_task_with_its_ties_in_bold():
    board = leaderboard_predictions(None, SCORES, **BY_TASK)
    lines = [line for line in board.to_markdown(digits=2).splitlines() if line.startswith("|")]
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    assert header == ["rank", "model", *SIZES, "mean of slices", "could rank"]
    expected = LOG.groupby(["model", "task"])["correct"].mean()
    for _, name, *cells in rows:
        for task, cell in zip(SIZES, cells, strict=False):
            assert cell.strip("*") == f"{expected[name, task]:.2f}"
            assert cell.startswith("**") == (name in board.slices[task].tied_for_best)
    assert (
        Leaderboard.from_dict(json.loads(json.dumps(board.to_dict()))).to_latex()
        == board.to_latex()
    )


def test_names_of_tasks_stay_text():
    tasks = np.where(ITEMS["task"] == "law", "<b>a|b & 5%", ITEMS["task"])
    board = leaderboard_predictions(None, SCORES, **BY_TASK | {"by": tasks})
    assert r"\textless{}b\textgreater{}a\textbar{}b \& 5\%" in board.to_latex()
    assert r"&lt;b&gt;a\|b &amp; 5%" in board.to_markdown()
    assert "<b>" not in board.to_html()


@pytest.mark.parametrize(
    "form",
    [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas, lambda log: log.to_dict("records")],
)
def test_repeated_rows_must_be_explained(form):
    with pytest.raises(ValueError, match=r"3 rows for .* run=.* sample=.* add a column to item"):
        align_scores(form(LOG), **COLUMNS | {"item": "doc"})
    with pytest.raises(ValueError, match="with the same 'seed'"):
        align_scores(form(pd.concat([LOG, LOG], ignore_index=True)), sample="seed", **COLUMNS)
    lists = make_log(3).groupby(["model", "task", "doc"], as_index=False)["correct"].agg(list)
    by_row, _ = align_scores(make_log(3), sample=True, **COLUMNS)
    close(align_scores(form(lists), **COLUMNS)[0]["large"], by_row["large"])


def test_ids_stay_exact_and_a_row_id_is_refused():
    ids = np.array([5, 2**63 + 1, 2**63 + 2], dtype="uint64")
    log = {"model": ["a"] * 3, "id": ids, "ok": [1, 0, 1]}
    columns = {"model": "model", "item": "id", "score": "ok", "missing": 0}
    assert align_scores(log, **columns)[1]["id"].tolist() == ids.tolist()
    with pytest.raises(ValueError, match="not that of a row"):
        align_scores(log | {"model": list("abc")}, **columns)


def test_a_board_of_runs_says_so_and_its_table_can_stand_alone():
    scores, _ = align_scores(make_log(2), **COLUMNS, run="seed")
    board = leaderboard_predictions(None, scores, **BY_TASK)
    assert "means over runs" in str(board)
    assert "means over runs" not in str(leaderboard_predictions(None, SCORES, **BY_TASK))
    table = board.to_latex(tables_only=True)
    assert table in board.to_latex()
    assert table.startswith(r"\noindent\begin{tabular}")
    assert table.endswith("\\end{tabular}\n")
