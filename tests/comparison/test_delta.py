import json

import numpy as np
import pytest
import sklearn.metrics as sk
from scipy import stats

from skeval import (
    Evaluation,
    Leaderboard,
    PairedBootstrapComparator,
    Runs,
    compare_predictions,
    evaluate_predictions,
    leaderboard_predictions,
    make_metric,
    make_scorer,
)
from skeval.exceptions import SmallSampleWarning
from tests.helpers import close, small_samples

rng, N = np.random.default_rng(0), 4000
y, classes = (rng.random(N) < 0.3).astype(int), rng.integers(4, size=N)
groups = rng.integers(400, size=N)
shared = rng.normal(size=400)[groups]
scores = (y * (np.array([[1.2], [1.0], [1.19]]) + shared / 2) + rng.normal(size=(3, N))).round(1)
labels = np.where(scores + 1 - y > 0.2, classes, rng.integers(4, size=(3, N)))
weight, site = rng.uniform(0.2, 3, N), rng.integers(3, size=N)
tags = rng.random((N, 3)) < 0.4
ratio = make_metric(
    lambda truth, guess: np.column_stack([np.abs(truth - guess), 1 + truth]),
    lambda errors, total: errors / total,
    greater_is_better=False,
)
DESIGNS = {
    "rows": {},
    "weights": {"sample_weight": weight},
    "groups": {"groups": groups, "sample_weight": weight},
    "strata": {"stratify": True},
}


def both(function, *data, **options):
    return (
        function(*data, method=method, n_resamples=2999, random_state=0, **options)
        for method in ("delta", "adjusted")
    )


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(
    ("scoring", "truth", "outputs"),
    [
        ("average_precision", y, scores),
        ("roc_auc", y, scores),
        ("f1_macro", classes, labels),
        ("precision", y, scores > 0.5),
        ("matthews_corrcoef", classes, labels),
        ("r2", y, scores / 2),
        (ratio, y, scores),
    ],
)
def test_the_standard_error_is_the_bootstraps(scoring, truth, outputs, design):
    delta, bootstrap = both(
        compare_predictions, truth, *outputs[:2], scoring=scoring, **DESIGNS[design]
    )
    assert delta.standard_error == pytest.approx(bootstrap.standard_error, rel=0.05)
    assert np.ptp(delta.interval_a) == pytest.approx(np.ptp(bootstrap.interval_a), rel=0.08)
    assert (delta.difference, delta.n_resamples) == (bootstrap.difference, None)


@small_samples
@pytest.mark.parametrize(
    ("scoring", "function", "outputs"),
    [
        ("average_precision", sk.average_precision_score, scores),
        ("f1_weighted", lambda *data, **w: sk.f1_score(*data, average="weighted", **w), scores > 0),
    ],
)
def test_the_standard_error_is_that_of_sklearns_derivatives(scoring, function, outputs):
    truth, (a, b), w = y[:40], outputs[:2, :40], weight[:40]

    def difference(counts):
        return function(truth, a, sample_weight=w * counts) - function(
            truth, b, sample_weight=w * counts
        )

    slopes = [(difference(1 + step) - difference(1)) / 1e-6 for step in 1e-6 * np.eye(40)]
    found = compare_predictions(truth, a, b, scoring=scoring, method="delta", sample_weight=w)
    assert found.standard_error == pytest.approx(np.linalg.norm(slopes), rel=1e-4)


def test_a_mean_over_equal_groups_is_the_paired_t_test():
    a, b = scores[:2]
    expected = stats.ttest_rel(*(each.reshape(40, -1).mean(axis=1) for each in (a, b)))
    found = compare_predictions(None, a, b, groups=np.arange(N) // 100, method="delta")
    close(
        [found.pvalue, *found.confidence_interval],
        [expected.pvalue, *expected.confidence_interval()],
    )
    bound = found.difference - stats.t.ppf(0.95, 39) * found.standard_error
    assert found.gate(1).to_pandas()["low"][0] == pytest.approx(bound)


@pytest.mark.parametrize("n_right", [30, 49, 50])
@small_samples
def test_one_proportion_gets_wilsons_interval(n_right):
    found = evaluate_predictions(None, np.arange(50) < n_right, method="delta")["mean"]
    close(found.confidence_interval, stats.binomtest(n_right, 50).proportion_ci(method="wilson"))


@pytest.mark.parametrize("design", DESIGNS)
def test_slices_gaps_and_classes_are_the_bootstraps(design):
    delta, bootstrap = both(evaluate_predictions, classes, labels[0], by=site, **DESIGNS[design])

    def errors(result):
        parts = [result, *result.slices.values()]
        tables = [part.to_pandas(per_class=True) for part in parts]
        tables += [result.to_pandas(), result.gaps.to_pandas()]
        return np.concatenate([table["standard_error"] for table in tables])

    np.testing.assert_allclose(errors(delta), errors(bootstrap), rtol=0.06)
    assert "delta method" in str(delta)
    assert str(delta.gaps).startswith("Gaps between slices")
    assert Evaluation.from_dict(json.loads(json.dumps(delta.to_dict()))) == delta


def test_a_gap_allows_for_groups_that_span_the_slices():
    options = {"groups": np.arange(N) // 2, "by": np.arange(N) % 2, "method": "delta"}
    values = np.repeat(rng.normal(size=N // 2), 2) + rng.normal(0, 0.1, N)
    [gap] = evaluate_predictions(None, values, **options).gaps
    assert gap.pvalue == pytest.approx(stats.ttest_rel(values[::2], values[1::2]).pvalue)


def test_the_classes_of_multilabel_input():
    guess = tags ^ (rng.random(tags.shape) < 0.2)
    delta, bootstrap = (
        each.to_pandas(per_class=True) for each in both(evaluate_predictions, tags, guess)
    )
    np.testing.assert_allclose(delta["standard_error"], bootstrap["standard_error"], rtol=0.05)


def test_a_leaderboard_is_the_bootstraps():
    models = {"a": scores[0], "b": scores[1], "c": scores[2], "same": scores[0], "noise": shared}
    delta, bootstrap = both(leaderboard_predictions, y, models, scoring="roc_auc", by=site > 0)
    assert delta.tied_for_best == bootstrap.tied_for_best != tuple(models)
    assert [delta.get(n).rank_interval for n in models] == [
        bootstrap.get(n).rank_interval for n in models
    ]
    assert "from the delta method" in str(delta)
    assert Leaderboard.from_dict(delta.to_dict()) == delta


@pytest.mark.parametrize(("z", "n_tied"), [(1.5, 3), (2.2, 1)])
def test_a_leaderboard_knows_how_alike_each_pair_is(z, n_tied):
    """The one-sided bound for the larger of two deficits is between 1.64 and 1.96."""
    noise = stats.zscore(rng.normal(size=(3, N)), axis=1)
    base, lead = 10 * noise[0], z / np.sqrt(N)
    models = {"behind": base + noise[1] - lead, "best": base, "close": base + (noise[2] - lead) / 9}
    board = leaderboard_predictions(None, models, method="delta", random_state=0)
    assert len(board.tied_for_best) == n_tied


def test_the_comparator_corrects_and_gates_by_slice():
    comparator = PairedBootstrapComparator("roc_auc", method="delta", baseline="model 2")
    table = comparator.fit_predictions(y, list(scores), by=site).results_
    alone = compare_predictions(
        y[site == 1], *scores[:2, site == 1], scoring="roc_auc", method="delta"
    )
    row = table.get("model 1", "model 2", slice=1)
    close([row.pvalue, row.standard_error], [alone.pvalue, alone.standard_error])
    assert row.pvalue_adjusted > row.pvalue
    assert table.gate(0.05)


@pytest.mark.parametrize("function", [compare_predictions, evaluate_predictions])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scoring": "ndcg"}, "derivative of ndcg.*method='adjusted'"),
        ({"scoring": "sensitivity@specificity=90%"}, "derivative"),
        ({"scoring": make_scorer("roc_auc", max_fpr=0.1)}, "derivative"),
        ({"scoring": lambda truth, guess: -np.median(abs(truth - guess))}, "make_metric"),
        ({"scoring": "roc_auc", "block_length": 10}, "block_length. Use 'adjusted'"),
    ],
)
def test_what_has_no_derivative_is_refused(function, options, message):
    outputs = scores[: 2 if function is compare_predictions else 1]
    with pytest.raises(ValueError, match=message):
        function(y, *outputs, method="delta", **options)


@pytest.mark.parametrize(
    "formula", [lambda e, n: int(e) / int(n), lambda e, n: round(e / n, 4)], ids=["totals", "value"]
)
def test_a_formula_that_rounds_is_refused(formula):
    rounded = make_metric(ratio.statistics, formula, greater_is_better=False, vectorized=False)
    with pytest.raises(ValueError, match="does not round"):
        compare_predictions(y, *scores[:2], scoring=rounded, method="delta")


@pytest.mark.parametrize("n_lost", [0, 1, 3])
@small_samples
def test_a_margin_allows_for_losses_that_were_not_seen(n_lost):
    old = np.arange(500) < 400
    found = compare_predictions(None, old & (np.arange(500) >= n_lost), old, method="delta")
    exact = stats.binomtest(n_lost, 500, alternative="less").proportion_ci().high
    assert found.gate(0.5).to_pandas()["low"][0] == pytest.approx(-exact, rel=0.04)
    assert not found.equivalent(0.9 * exact)
    assert found.gate(1.1 * exact)


def test_runs_and_methods_of_pairs_are_refused():
    with pytest.raises(ValueError, match="Runs have a test of their own"):
        leaderboard_predictions(None, [Runs(scores), scores[0]], method="delta")
    with pytest.raises(ValueError, match="'percentile', 'delta'"):
        evaluate_predictions(y, scores[0], method="delong")


def test_small_samples_point_to_the_bootstrap():
    with pytest.warns(SmallSampleWarning, match="identical"):
        same = compare_predictions(y, y, y, method="delta")
    assert (same.pvalue, same.gate().outcome) == (1, "inconclusive")
    many = np.arange(N) % 100
    with pytest.warns(SmallSampleWarning, match="(?s)many small classes.*Use method='adjusted'"):
        evaluate_predictions(many, np.where(y, 0, many), method="delta", per_class=False)
