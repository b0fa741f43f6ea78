"""The remedies for test sets that a plain bootstrap gets wrong."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import f1_score, mean_squared_error
from sklearn.model_selection import RepeatedKFold
from sklearn.tree import DecisionTreeClassifier

from skeval import (
    BootstrapSearchCV,
    Comparison,
    ComparisonTable,
    PairedBootstrapComparator,
    compare_cv,
    compare_predictions,
    evaluate_predictions,
)
from skeval.exceptions import SmallSampleWarning
from tests.helpers import noisy_labels, rngs, small_samples, two_classifiers
from tests.simulations import hard_populations, scenarios, trials
from tests.statistics.test_wiring import MAE, Column, bell, lead_of

pytestmark = small_samples
SEEDED = {"random_state": 0}


def interval(y, output, scoring, **options):
    result = evaluate_predictions(y, output, scoring=scoring, **SEEDED | options)
    (estimate,) = result.values()
    return estimate.confidence_interval


def screening(found, n_positives=60):
    y = np.repeat([1, 0], [n_positives, 300])
    return y, np.concatenate([np.arange(n_positives) < found, np.arange(300) % 5 == 0]).astype(int)


@pytest.mark.parametrize("found", [0, 1, 57, 59, 60])
def test_a_proportion_near_its_end_is_close_to_clopper_and_pearson(found):
    expected = stats.binomtest(found, 60).proportion_ci()
    y, pred = screening(found)
    table = evaluate_predictions(y, pred, **SEEDED).per_class
    compared = compare_predictions(y, pred, 1 - pred, scoring="recall", **SEEDED)
    for bounds in (interval(y, pred, "recall"), table[1]["recall"].confidence_interval):
        assert bounds == pytest.approx(expected, abs=0.012)
    assert compared.interval_a == pytest.approx(expected, abs=0.012)


def test_a_perfect_f1_allows_for_errors_of_either_kind():
    y = screening(60)[0]
    errors = -np.log(0.025)
    assert interval(y, y, "f1").low == pytest.approx(120 / (120 + errors), abs=0.003)


def test_weights_and_groups_count_as_fewer_rows():
    y = np.ones(300, dtype=int)
    expected = stats.binomtest(30, 30).proportion_ci().low
    weight = np.where(np.arange(300) < 30, 1e6, 1e-6)
    assert interval(y, y, "accuracy", sample_weight=weight).low == pytest.approx(expected, abs=0.01)
    assert interval(y, y, "accuracy", groups=np.arange(300) // 10).low == pytest.approx(
        expected, abs=0.02
    )


def test_no_disagreement_bounds_the_loss_by_the_rule_of_three():
    y, pred = screening(180, 200)
    options = {"scoring": "recall", "block_length": 1, **SEEDED}
    tight, loose = (
        compare_predictions(y, pred, pred, alternative="greater", null_difference=-m, **options)
        for m in (0.013, 0.017)
    )
    assert tight.confidence_interval.low == pytest.approx(-(1 - 0.05 ** (1 / 200)), rel=0.02)
    assert (tight.significant, loose.significant) == (False, True)
    plain = compare_predictions(y, pred, pred, **options)
    stored = Comparison.from_dict(json.loads(json.dumps(plain.to_dict())))
    assert (stored.equivalent(0.013), stored.equivalent(0.017)) == (False, True)
    assert plain.pvalue == 1


def test_a_perfect_auc_has_newcombes_interval():
    y = np.repeat([0, 1], [40, 20])
    true = np.linspace(0.5, 1, 500_001)[:-1]
    variance = true * (1 - true) * (1 + 29 * ((1 - true) / (2 - true) + true / (1 + true))) / 800
    expected = true[(1 - true) ** 2 <= 1.959964**2 * variance].min()
    assert interval(y, np.arange(60), "roc_auc") == pytest.approx((expected, 1), abs=1e-5)
    by_delta = compare_predictions(
        y, np.arange(60), -np.arange(60), scoring="roc_auc", method="delta"
    )
    assert by_delta.interval_a == pytest.approx((expected, 1), abs=1e-5)
    assert by_delta.interval_b == pytest.approx((0, 1 - expected), abs=1e-5)


@pytest.mark.parametrize("scoring", ["recall", "roc_auc"])
def test_a_search_does_not_call_a_perfect_candidate_certain(scoring):
    y = np.arange(120) % 2
    search = BootstrapSearchCV(DecisionTreeClassifier(), {}, scoring=scoring, **SEEDED)
    search.fit(y[:, None], y)
    expected = interval(y, y, scoring).low
    assert search.cv_results_["low_test_score"][0] == pytest.approx(expected, abs=0.005)
    assert search.corrected_interval_.low == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("fixed", [False, True])
def test_the_interval_of_many_classes_is_centred_on_the_truth(fixed):
    population, centres = hard_populations.many_classes(300, 12, fixed=fixed), []
    for seed in range(25):
        sample = population.draw(np.random.default_rng(seed))
        options = {"per_class": False, "n_resamples": 199}
        centres.append(np.mean(interval(sample.y, sample.outputs["equal"], "f1_macro", **options)))
    assert np.mean(centres) == pytest.approx(0.75, abs=0.005)


def test_equal_classes_suggest_stratifying():
    sample = hard_populations.many_classes(300, 25).draw(np.random.default_rng(0))
    options = {"per_class": False, "n_resamples": 199, **SEEDED}
    with pytest.warns(SmallSampleWarning, match="stratify=True"):
        evaluate_predictions(sample.y, sample.outputs["equal"], **options)
    stratified = evaluate_predictions(sample.y, sample.outputs["equal"], stratify=True, **options)
    assert not stratified.warnings


def test_macro_recall_leaves_out_a_class_that_a_resample_lacks():
    y, a, b = two_classifiers(n_classes=3)
    y[0], a[:40] = 3, 3
    macro, balanced = compare_predictions(y, a, b, scoring=["recall_macro", "balanced_accuracy"])
    np.testing.assert_allclose(macro.distribution, balanced.distribution, atol=1e-12)


@pytest.mark.parametrize("n", [200, 3000])
@pytest.mark.parametrize("scoring", ["neg_root_mean_squared_error", mean_squared_error])
def test_the_rows_that_decide_are_named(scoring, n):
    errors = np.random.default_rng(0).normal(size=(2, n))
    errors[0, [150, 7]] = 60, -50
    options = {"scoring": scoring, "n_resamples": 99, **SEEDED}
    with pytest.warns(
        SmallSampleWarning, match="of 'model', especially those at positions 150, 7,"
    ):
        evaluate_predictions(np.zeros(n), errors[0], **options)
    # The warning is for a finding that is at risk, so test against a value just out of reach.
    low, _ = compare_predictions(np.zeros(n), *errors, **options).confidence_interval
    options["null_difference"] = 1.3 * low
    with pytest.warns(SmallSampleWarning, match="between 'A' and 'B'.* positions 150, 7"):
        compare_predictions(np.zeros(n), *errors, **options)
    with pytest.warns(SmallSampleWarning, match="groups decide .* especially 'g75', 'g3'"):
        compare_predictions(
            np.zeros(n), *errors, groups=[f"g{i // 2}" for i in range(n)], **options
        )


def test_the_rows_that_decide_are_named_among_cells():
    y = np.arange(5000) % 2
    a, b = y.copy(), y.copy()
    a[[100, 2100, 4100]], b[np.arange(301, 4000, 400)] = 1, 0
    with pytest.warns(SmallSampleWarning, match="positions 100, 2100, 4100"):
        compare_predictions(y, a, b, scoring="accuracy", null_difference=-0.001)


def test_a_search_names_the_rows_that_decide():
    errors = np.random.default_rng(0).normal(size=(500, 1))
    errors[321] = 900
    with pytest.warns(
        SmallSampleWarning, match="'best candidate', especially those at positions 321"
    ):
        BootstrapSearchCV(Column(), {}, **MAE).fit(errors, np.zeros(500))


@pytest.mark.parametrize(("found", "text"), [(57, "wrong on 3"), (2, "right on 2")])
def test_few_outcomes_are_counted_on_the_rows_that_the_metric_reads(found, text):
    with pytest.warns(SmallSampleWarning, match=text):
        evaluate_predictions(*screening(found), scoring="recall", method="delta")


def test_log_loss_warns_of_certainty_even_where_it_was_right():
    y = two_classifiers(2000)[0]
    chances = np.where(np.arange(2000) == 5, y, np.random.default_rng(0).uniform(0.2, 0.8, 2000))
    with pytest.warns(SmallSampleWarning, match="exactly 0 or 1"):
        evaluate_predictions(y, chances, scoring="neg_log_loss")


def test_queries_that_differ_only_in_their_scores_are_no_evidence():
    y, scores = np.eye(5)[np.arange(100) % 5], np.random.default_rng(0).random((100, 5))
    other = 2 * scores
    other[:12] = y[:12]
    with pytest.warns(SmallSampleWarning, match=r"on only \d+ of the queries"):
        compare_predictions(y, scores, other, scoring="mean_reciprocal_rank", block_length=1)


def test_unequal_groups_count_as_kishs_number():
    groups = np.repeat(np.arange(40), [20] * 4 + [5] * 36)
    expected = 260**2 / (4 * 400 + 36 * 25)
    assert lead_of(bell(260), groups=groups).settings.effective_groups == pytest.approx(expected)
    even = lead_of(
        bell(260), groups=groups, block_length=1, sample_weight=1 / np.bincount(groups)[groups]
    )
    assert even.settings.effective_groups == 40
    # In a mean over queries, a long query counts no more than a short one.
    ranked = compare_predictions(
        np.arange(260) % 2,
        *np.random.default_rng(0).random((2, 260)),
        scoring="mean_ndcg",
        groups=groups,
    )
    assert ranked.settings.effective_groups == 40


@pytest.mark.parametrize(("lead", "warns"), [(2.5, True), (4, False), (1, False)])
def test_a_finding_that_only_the_repeats_make_warns(lead, warns):
    X, cv = np.full((200, 2), 500.0), RepeatedKFold(n_splits=10, n_repeats=10, random_state=0)
    # The variance of a fold's mean is 10 times that of the whole, which is set so that t = lead.
    X[:, 0] -= bell(200, lead * np.sqrt(9 * (1 / 100 + 1 / 9)))
    result = compare_cv(Column(0), Column(1), X, np.zeros(200), cv=cv, **MAE)
    assert any("folds are repeated" in text for text in result.warnings) == warns


def test_warnings_of_one_kind_share_a_line_and_the_gravest_leads():
    y, base, _ = two_classifiers(n=600)
    models = {
        f"m{i}": np.where(np.arange(600) % (70 + 15 * i) == 0, 1 - base, base) for i in range(30)
    }
    comparator = PairedBootstrapComparator("accuracy", baseline="base", n_resamples=9)
    table = comparator.fit_predictions(y, {**models, "base": base}).results_
    unreachable, few = table.warnings
    assert unreachable.startswith("No difference could be significant")
    assert "disagree on only 2 of" in few
    assert few.endswith("and 26 more.")
    assert ComparisonTable.from_dict(table.to_dict()).warnings == table.warnings
    assert "'m0' and 'base' disagree on only 9" in table[0].warnings[1]


@given(rngs, st.integers(4, 60), st.sampled_from([0.5, 0.95]), st.booleans())
def test_an_interval_holds_its_own_score(rng, n, level, weighted):
    y = np.append(rng.integers(rng.integers(2, 20), size=n), [0, 1])
    pred, weight = (
        noisy_labels(rng, y, rng.random()),
        rng.lognormal(size=n + 2) if weighted else None,
    )
    options = {"confidence_level": level, "n_resamples": 99, "sample_weight": weight, **SEEDED}
    names = ["f1_macro", "precision_weighted", "matthews_corrcoef", "accuracy", "r2"]
    labels = evaluate_predictions(y, pred, scoring=names, **options)
    curves = evaluate_predictions(y > 0, pred, scoring=["roc_auc", "lift@10%"], **options)
    cells = [row[name] for row in labels.per_class.values() for name in ("precision", "f1")]
    for each in (*labels.values(), *curves.values(), *cells):
        assert each.confidence_interval.low <= each.score <= each.confidence_interval.high
    assert labels["f1_macro"].score == pytest.approx(
        f1_score(y, pred, average="macro", labels=np.unique(y), sample_weight=weight)
    )


@given(
    rngs,
    st.sampled_from(["adjusted", "percentile", "shift"]),
    st.sampled_from(["two-sided", "greater", "less"]),
    st.floats(-0.2, 0.2),
    st.sampled_from([{}, {"block_length": 4}, {"groups": np.arange(80) ** 2 // 150}]),
)
def test_a_margins_interval_agrees_with_its_p(rng, method, alternative, null, design):
    y = rng.integers(2, size=80)
    a, b = (noisy_labels(rng, y, 0.9) for _ in range(2))
    options = {"method": method, "alternative": alternative, "null_difference": null, **design}
    result = compare_predictions(y, a, b, scoring="f1", n_resamples=399, **options, **SEEDED)
    low, high = result.confidence_interval
    assert result.significant == (not low <= null <= high)


def test_sound_test_sets_are_quiet():
    for case in scenarios.SCENARIOS["sound"]():
        assert trials.measure(case.using(n_resamples=99), 20)[trials.WARNED].hits <= 1, case.title
