import json
import re

import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import make_classification
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from skeval import Comparison, Gate, compare_cv, compare_predictions, compare_search
from tests.helpers import small_samples
from tests.simulations.hard_populations import loss_of_near_copy, near_copy
from tests.statistics.test_warnings import gains_of
from tests.statistics.test_wiring import bell

pytestmark = small_samples
QUICK = {"n_resamples": 999, "random_state": 0}


def gate_of(gains, *margin, by=None, **options):
    return compare_predictions(None, gains, 0 * gains, by=by, **QUICK).gate(*margin, **options)


@pytest.mark.parametrize("lead", [1, 3, 6])
def test_the_printed_bound_decides_even_if_a_few_rows_dominate(lead):
    gate = gate_of(gains_of(lead))
    assert bool(gate) == (gate.to_pandas().low[0] > 0) == (lead > 1)
    assert gate_of(gains_of(lead), allow_warnings=True) == gate


def test_a_slice_that_does_not_veto_is_not_said_to_pass():
    gate = gate_of(bell(400, 0), by=np.arange(400) % 2, slices="veto")
    assert gate.outcome == "inconclusive"
    assert "Lines not listed: 2 that did not block the release." in str(gate)


def test_a_slice_that_fails_is_shown_beside_the_whole_test_set():
    site = np.repeat(["north", "south", "west"], 400)
    gains = np.concatenate([bell(400, 4), bell(400, -5), bell(400, 0)])
    report = str(gate_of(gains, by=site))
    assert re.findall("north|south|west|all rows", report) == ["south", "all rows"]
    assert "Lines not listed: 1 inconclusive and 1 that passed." in report
    assert "needed" not in report


def test_a_tiny_drop_is_not_shown_as_a_gain():
    assert "+0" not in str(gate_of(bell(400, -0.001), 0.01))


def test_models_that_seldom_differ_pass_only_on_enough_rows():
    scores = np.random.default_rng(0).random(2000)
    assert compare_predictions(None, scores, scores, **QUICK).gate(0.02)
    assert not compare_predictions(None, scores[:50], scores[:50], **QUICK).gate(0.02)


@pytest.mark.parametrize(
    ("of_large", "of_small", "required", "vetoed"),
    [
        (5, 3, "pass", "pass"),
        (5, 0, "inconclusive", "pass"),
        (15, -3, "fail", "fail"),
        (0, 0, "inconclusive", "inconclusive"),
    ],
)
def test_a_slice_can_be_left_only_a_veto(of_large, of_small, required, vetoed):
    order = np.random.default_rng(0).permutation(1060)
    gains = np.concatenate([bell(1000, of_large), bell(60, of_small * 4, 4)])[order]
    by = order >= 1000
    assert gate_of(gains, by=by).outcome == required
    assert gate_of(gains, by=by, slices="veto").outcome == vetoed


def test_an_undefined_slice_has_no_veto_and_is_stored():
    y = np.arange(600) % 2
    new, old = y * [[2], [1]] + np.random.default_rng(0).normal(size=(2, 600))
    by = (y == 1) & (np.arange(600) < 40)
    table = compare_predictions(y, new, old, scoring="roc_auc", by=by, **QUICK)
    assert not table.gate()
    gate = table.gate(slices="veto")
    assert gate
    assert Gate.from_dict(json.loads(json.dumps(gate.to_dict(), allow_nan=False))) == gate
    with pytest.raises(ValueError, match="whole test set"):
        table[1:].gate(slices="veto")
    with pytest.raises(ValueError, match="Did you mean 'veto'"):
        table.gate(slices="vetoo")


def test_the_report_has_both_scores_and_the_rows_that_would_settle_it():
    errors = 500 - bell(400, 1), np.full(400, 500)
    gate = compare_predictions(
        np.zeros(400), *errors, scoring="neg_mean_absolute_error", **QUICK
    ).gate()
    (row,) = gate.to_pandas().itertuples()
    assert (row.score_a, row.score_b) == pytest.approx((-499, -500))
    # This is the textbook size for a one-sided test with a power of 80%.
    assert row.n_needed == pytest.approx(400 * stats.norm.ppf([0.95, 0.8]).sum() ** 2, rel=0.1)
    assert re.search(f"(?s)rows needed.*{row.n_needed:,}.*Collect it and then test once", str(gate))
    assert " 499.0" in str(gate)


def test_a_gate_that_passes_still_shows_its_warnings():
    scores = np.random.default_rng(0).random(2000)
    gate = compare_predictions(None, scores, scores, **QUICK).gate(0.02)
    assert gate
    assert "identical predictions" in gate.to_markdown()


@pytest.mark.parametrize("n_metrics", [1, 8])
def test_a_collapse_in_a_slice_of_few_groups_is_vetoed_among_many_slices(n_metrics):
    rng, user = np.random.default_rng(0), np.arange(600) // 2
    country = user // 15
    old = rng.random(600) < 0.8
    new = np.where(country == 0, rng.random(600) < 0.15, old | (rng.random(600) < 0.5))
    scoring = {f"mean {number}": "mean" for number in range(n_metrics)}
    table = compare_predictions(None, new, old, scoring=scoring, groups=user, by=country, **QUICK)
    assert table.gate(0.03, slices="veto").outcome == "fail"


def test_a_large_drop_in_auc_is_vetoed_in_a_slice_of_few_groups():
    rng, user = np.random.default_rng(0), np.arange(4000) // 40
    y, is_small = np.arange(4000) % 2, user < 10
    old = 2 * y + rng.normal(size=4000)
    new = old + np.where(is_small, -1, 0.5) * y
    table = compare_predictions(y, new, old, scoring="roc_auc", groups=user, by=is_small, **QUICK)
    assert table[-1].difference == pytest.approx(-0.16, abs=0.03)
    assert table.gate(0.03, slices="veto").outcome == "fail"


def test_a_further_metric_hides_no_failure():
    gains = np.concatenate([bell(400, 8), bell(400, -2.3)])
    is_second = np.arange(800) >= 400
    for scoring in ("mean", dict.fromkeys("abcd", "mean")):
        table = compare_predictions(None, gains, 0 * gains, scoring=scoring, by=is_second, **QUICK)
        assert table.gate(slices="veto").outcome == "fail"


def perfect_scores(n_rows, n_positives):
    """Return labels, and two unequal sets of probabilities that both separate them."""
    rng = np.random.default_rng(0)
    y = rng.permutation(np.arange(n_rows) < n_positives).astype(int)
    return y, *((y + rng.random((2, n_rows)) / 2) / 1.5)


def agreement(y_true, y_pred):
    return np.mean(y_true == y_pred)


@pytest.mark.parametrize(
    "scoring",
    ["roc_auc", "average_precision", "ks", "gini", "sensitivity@specificity=95%", "lift@10%"],
)
@pytest.mark.parametrize("groups", [None, np.arange(120) // 3])
def test_two_perfect_rankings_of_few_rows_do_not_clear_a_small_margin(scoring, groups):
    result = compare_predictions(*perfect_scores(120, 60), scoring=scoring, groups=groups, **QUICK)
    assert result.gate(0.01, allow_warnings=True).outcome == "inconclusive"
    assert result.gate(0.5)


@pytest.mark.parametrize("scoring", ["matthews_corrcoef", "cohen_kappa", agreement])
def test_two_perfect_labellings_of_few_rows_do_not_clear_a_small_margin(scoring):
    y = np.arange(120) % 2
    result = compare_predictions(y, y, y, scoring=scoring, **QUICK)
    assert result.gate(0.01, allow_warnings=True).outcome == "inconclusive"
    assert result.gate(0.5)


@pytest.mark.parametrize("method", ["adjusted", "percentile", "shift", "delta"])
def test_the_bound_between_perfect_aucs_follows_the_rule_of_three(method):
    # The exact bound on the share of positives that go unseen. Ranked last, they cost that share.
    share = stats.binomtest(0, 50, alternative="less").proportion_ci().high
    result = compare_predictions(
        *perfect_scores(2000, 50), scoring="roc_auc", method=method, **QUICK
    )
    assert result.gate(0.01).to_pandas().low[0] == pytest.approx(-share, rel=0.1)


def test_a_gate_seldom_passes_a_model_that_misses_a_few_positives():
    # The new model ranks 4% of the positives at random, so its true AUC is 0.02 lower.
    rng = np.random.default_rng(0)
    y, new, old = perfect_scores(200, 30)
    n_passed = 0
    for _ in range(60):
        is_missed = (y == 1) & (rng.random(200) < 0.04)
        worse = np.where(is_missed, rng.random(200) / 3, new)
        n_passed += bool(compare_predictions(y, worse, old, scoring="roc_auc", **QUICK).gate(0.02))
    assert n_passed <= 3


def separable(n_rows):
    y = np.arange(n_rows) % 2
    return (10 * y + np.random.default_rng(0).random(n_rows))[:, None], y


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc", "matthews_corrcoef"])
def test_perfect_folds_pass_only_on_enough_rows(scoring):
    def gate_on(n_rows):
        models = RidgeClassifier(), RidgeClassifier(alpha=10)
        result = compare_cv(*models, *separable(n_rows), scoring=scoring, cv=5, random_state=0)
        return result.gate(0.01)

    assert gate_on(100).outcome == "inconclusive"
    assert gate_on(3000)


@pytest.mark.parametrize("scoring", ["roc_auc", "average_precision", "neg_brier_score"])
@pytest.mark.parametrize("method", ["adjusted", "percentile", "delta"])
def test_a_little_noise_does_not_get_a_copy_through(scoring, method):
    def gate_on(n_rows):
        sample = near_copy(n_rows, broken=0, noise=0.02).draw(np.random.default_rng(0))
        options = {"scoring": scoring, "method": method, "n_resamples": 999, "random_state": 0}
        return compare_predictions(sample.y, *sample.outputs.values(), **options).gate(0.005)

    # Breaking 1.5% of the positives would cost more than the margin, and 150 often show none.
    assert loss_of_near_copy("roc_auc", 0.015, 0.02) > 0.005
    assert stats.binom.pmf(0, 150, 0.015) > 0.1
    assert gate_on(300).outcome == "inconclusive"
    assert gate_on(3000)


@pytest.mark.parametrize("method", ["adjusted", "percentile", "delta"])
def test_a_gate_on_auc_allows_for_positives_that_are_ranked_last(method):
    # This fault costs more than the margin, and one test set in ten shows no sign of it.
    assert loss_of_near_copy("roc_auc", 0.011, 0.01, drop=20) > 0.01
    assert stats.binom.pmf(0, 200, 0.011) > 0.1
    sample = near_copy(400, broken=0, noise=0.01).draw(np.random.default_rng(0))
    options = {"scoring": "roc_auc", "method": method, "n_resamples": 999, "random_state": 0}
    result = compare_predictions(sample.y, *sample.outputs.values(), **options)
    assert result.gate(0.01).outcome == "inconclusive"


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize(("scoring", "n_rows"), [("roc_auc", 600), ("neg_brier_score", 300)])
def test_an_identical_model_needs_as_many_rows_as_a_near_copy(scoring, n_rows, noise):
    sample = near_copy(n_rows, broken=0, noise=noise).draw(np.random.default_rng(0))
    result = compare_predictions(sample.y, *sample.outputs.values(), scoring=scoring, **QUICK)
    # By the rule of three, 300 rows, or 300 positives, rule out a loss of 0.01.
    assert result.gate(0.012)
    assert not result.gate(0.008)


def test_no_bound_says_that_more_than_all_the_accuracy_is_lost():
    new, old = np.array([[False, False, True], [True, True, False]])
    of_rows = compare_predictions(None, new, old, method="delta")
    models = RidgeClassifier(), RidgeClassifier(alpha=10)
    of_folds = compare_cv(*models, *separable(8), scoring="accuracy", cv=2, random_state=0)
    assert of_rows.confidence_interval == (-1, 1)
    for result in (of_rows, of_folds, Comparison.from_dict(of_rows.to_dict())):
        assert result.gate(0.1).to_pandas()["low"][0] == -1


def test_fold_scores_that_never_differ_follow_the_rule_of_three():
    X, y = separable(60)
    search = GridSearchCV(RidgeClassifier(), {"alpha": [1, 10]}).fit(X, y)
    gate = compare_search(search, X, y).gate(0.01)
    assert gate.outcome == "inconclusive"
    assert gate.to_pandas().low[0] == pytest.approx(-3 / 60, rel=0.25)


def test_a_line_is_rounded_alike_whichever_lines_are_listed():
    by = np.repeat(["large", "larger", "tiny"], [2000, 3000, 40])
    gains = np.concatenate([bell(2000, 0) / 10, bell(3000, 0) / 10, bell(40, 0) * 10]) + 0.5

    def whole_test_set(gate):
        (line,) = [line for line in str(gate).splitlines() if "all rows" in line]
        return line.split()[:10]

    every_slice = gate_of(gains, by=by)
    veto = gate_of(gains, by=by, slices="veto")
    assert (every_slice.outcome, veto.outcome) == ("inconclusive", "pass")
    assert whole_test_set(every_slice) == whole_test_set(veto)


def test_a_long_report_gives_each_reason_and_each_warning_once():
    rows = np.arange(600)
    table = compare_predictions(None, bell(600), 0 * rows, groups=rows // 2, by=rows // 50, **QUICK)
    report = str(table.gate())
    assert report.count("the bound does not clear the margin") == 1
    assert report.count("There are only 25 groups") == 1
    assert "groups needed" in report


@pytest.mark.parametrize("share_differing", [0.02, 0.3])
def test_the_rows_needed_give_about_the_promised_power(share_differing):
    def gate_on(lead):
        return compare_predictions(None, lead > 0, lead < 0, **QUICK).gate(0.01)

    rng = np.random.default_rng(0)
    pilot = rng.permutation(np.resize([1, -1], 200) * (np.arange(200) < 200 * share_differing))
    needed = gate_on(pilot).to_pandas().n_needed[0]
    fewer, more = (
        np.mean([bool(gate_on(rng.choice(pilot, int(size)))) for _ in range(100)])
        for size in (needed / 1.5, needed * 1.5)
    )
    assert fewer < 0.8 < more


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc", "f1", "neg_mean_squared_error"])
@pytest.mark.parametrize("seed", range(3))
def test_the_same_fold_scores_give_the_same_gate(scoring, seed):
    X, y = make_classification(150, flip_y=0.1, weights=[0.7], random_state=seed)
    cv = StratifiedKFold(5, shuffle=True, random_state=0)
    search = GridSearchCV(RidgeClassifier(), {"alpha": [1, 30]}, scoring=scoring, cv=cv).fit(X, y)
    (of_search,) = compare_search(search, X, y)
    alphas = [int(name.removeprefix("alpha=")) for name in (of_search.name_a, of_search.name_b)]
    of_folds = compare_cv(*map(RidgeClassifier, alphas), X, y, scoring=scoring, cv=cv)
    bounds = [result.gate(0.02).to_pandas().low[0] for result in (of_search, of_folds)]
    assert bounds[0] == pytest.approx(bounds[1])
    assert of_search.pvalue_adjusted == pytest.approx(of_folds.pvalue)
