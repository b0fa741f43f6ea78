"""Calibration, decision curves and thresholds."""

import json

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import optimize, stats
from scipy.special import expit, logit
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier

from skeval import (
    BootstrapSearchCV,
    Evaluation,
    compare_predictions,
    evaluate,
    evaluate_predictions,
    leaderboard_predictions,
    metrics,
)
from skeval.exceptions import SkevalWarning, UndefinedMetricWarning
from skeval.plot import CalibrationDisplay, DecisionCurveDisplay
from tests.helpers import close, small_samples

pytestmark = small_samples

QUICK = {"n_resamples": 999, "random_state": 0}
WITH_IDEAL = ["calibration_slope", "calibration_intercept", "observed_expected_ratio"]
ERROR = "neg_calibration_error"


def risks(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    margin = rng.normal(-0.5, 1.5, n_rows)
    return (rng.random(n_rows) < expit(margin)).astype(int), margin


Y, MARGIN = risks(1000)
TRUE = expit(MARGIN)
EXTREME = expit(0.5 + 1.6 * MARGIN)


def refitted(y, chance, weight=1.0):
    """Solve the likelihood equations of the slope and of the intercept."""
    x = logit(chance)

    def equations(line):
        residual = weight * (y - expit(line[0] + line[1] * x))
        return residual.sum(), residual @ x

    shift = optimize.root(lambda a: (weight * (y - expit(a + x))).sum(), 0, tol=1e-12).x[0]
    return optimize.root(equations, [0, 0.5], tol=1e-12).x[1], shift


def test_slope_and_intercept_solve_the_likelihood_equations():
    weight = np.random.default_rng(1).random(1000)
    found = [getattr(metrics, name)(Y, EXTREME, sample_weight=weight) for name in WITH_IDEAL]
    close(found, [*refitted(Y, EXTREME, weight), weight @ Y / (weight @ EXTREME)])


def test_one_newton_step_gives_the_interval_of_refitting():
    rng = np.random.default_rng(0)
    resamples = [refitted(Y[rows], EXTREME[rows]) for rows in rng.integers(1000, size=(600, 1000))]
    result = evaluate_predictions(Y, EXTREME, scoring=WITH_IDEAL[:2], **QUICK)
    for estimate, values in zip(result.values(), np.transpose(resamples), strict=True):
        expected = np.quantile(values, [0.025, 0.975])
        assert estimate.confidence_interval == pytest.approx(expected, abs=0.4 * values.std())


def test_the_error_is_the_mean_product_of_two_rows_of_a_bin():
    # This is the U-statistic of the squared gap, which has no bias.
    products = []
    for rows in np.argsort(EXTREME).reshape(10, 100):
        table = np.outer(*[(Y - EXTREME)[rows]] * 2)
        products.append(table[np.triu_indices(100, 1)].mean())
    close(metrics.calibration_error(Y, EXTREME), np.sqrt(np.mean(products)))


def test_the_error_of_several_classes_is_that_of_the_top_label():
    rng = np.random.default_rng(0)
    chances = rng.dirichlet([1, 1, 1], 500)
    y = rng.integers(3, size=500)
    expected = metrics.calibration_error(chances.argmax(axis=1) == y, chances.max(axis=1))
    assert metrics.calibration_error(y, chances) == pytest.approx(expected) and expected > 0.2


def test_the_interval_of_the_error_holds_zero_only_for_a_calibrated_model():
    def accuses(y, chance):
        result = evaluate_predictions(y, chance, scoring=ERROR, n_resamples=199, random_state=0)
        return result[ERROR].confidence_interval.high < 0

    samples = (risks(500, seed) for seed in range(40))
    assert sum(accuses(y, expit(margin)) for y, margin in samples) <= 4
    assert accuses(Y, EXTREME)
    assert compare_predictions(Y, TRUE, expit(1 + MARGIN), scoring=ERROR, **QUICK).significant


def test_a_mean_over_many_calibrated_slices_can_be_zero():
    y, margin = risks(6000)
    options = {"by": np.arange(6000) // 100, "average": "slices", "n_resamples": 199}
    result = evaluate_predictions(y, expit(margin), scoring=ERROR, random_state=0, **options)
    assert result[ERROR].score < 0 == result[ERROR].confidence_interval.high


def test_they_work_with_groups_weights_slices_and_folds():
    X = MARGIN[:, None]
    rows = {"groups": np.arange(1000) // 2, "by": np.arange(1000) < 500}
    result = evaluate(
        LogisticRegression(),
        X,
        Y,
        scoring=[*WITH_IDEAL, ERROR],
        cv=3,
        sample_weight=1 + TRUE,
        **rows,
        **QUICK,
    )
    for part in (result, result.slices[True]):
        for estimate, ideal in zip(part.values(), [1, 0, 1, 0], strict=True):
            low, high = estimate.confidence_interval
            assert low <= ideal <= high < low + 0.7
    assert "calibration_slope (ideal: 1)" in str(result)
    assert str(Evaluation.from_dict(json.loads(json.dumps(result.to_dict())))) == str(result)


def test_an_ideal_value_is_no_direction():
    result = compare_predictions(Y, TRUE, EXTREME, scoring="calibration_slope", **QUICK)
    assert "A is higher than B" in str(result)
    search = BootstrapSearchCV(LogisticRegression(), {"tol": [1, 2]}, scoring="calibration_slope")
    for refused in (
        result.gate,
        lambda: search.fit(MARGIN[:, None], Y),
        lambda: leaderboard_predictions(Y, [TRUE, EXTREME], scoring="observed_expected_ratio"),
    ):
        with pytest.raises(ValueError, match=r"is best at 1\. Use 'neg_calibration_error'"):
            refused()


@pytest.mark.parametrize(("scoring", "method"), [(WITH_IDEAL[0], "permutation"), (ERROR, "delta")])
def test_a_method_that_does_not_hold_is_refused(scoring, method):
    with pytest.raises(ValueError, match=f"does not hold for {scoring}. Use 'adjusted'"):
        compare_predictions(Y, TRUE, EXTREME, scoring=scoring, method=method)


@pytest.mark.parametrize(
    "use",
    [
        *(getattr(metrics, name) for name in [*WITH_IDEAL, "calibration_error"]),
        CalibrationDisplay.from_predictions,
        DecisionCurveDisplay.from_predictions,
    ],
)
def test_margins_are_not_probabilities(use):
    with pytest.raises(ValueError, match="needs probabilities"):
        use(Y, MARGIN)


@pytest.mark.parametrize(
    ("chance", "reason"),
    [(np.full(1000, 0.3), "all the same"), (0.4 * TRUE + 0.5 * Y, "separate the classes")],
)
def test_a_slope_that_does_not_exist_says_why(chance, reason):
    with pytest.warns(UndefinedMetricWarning, match=reason):
        assert np.isnan(metrics.calibration_slope(Y, chance))
    close(metrics.calibration_intercept(Y, chance), refitted(Y, chance)[1])


def test_certain_rows_are_left_out_of_the_slope_with_a_warning_if_wrong():
    expected = metrics.calibration_slope(Y, EXTREME)
    close(metrics.calibration_slope([*Y, 0, 1], [*EXTREME, 0, 1]), expected)
    with pytest.warns(UndefinedMetricWarning, match="exactly 0 on 1 of the rows"):
        close(metrics.calibration_slope([*Y, 0], [*EXTREME, 1]), expected)


def test_no_event_at_all_still_allows_for_some():
    chance = np.linspace(0.01, 0.03, 100)
    result = evaluate_predictions([0] * 100, chance, scoring=WITH_IDEAL[2], **QUICK)
    # The exact Poisson bound for no event is 3.69.
    assert result[WITH_IDEAL[2]].confidence_interval.high == pytest.approx(3.69 / 2, rel=0.05)


def test_the_reliability_curve_and_its_band():
    display = CalibrationDisplay.from_predictions(Y, EXTREME, ax=Figure().subplots())
    observed, predicted = calibration_curve(Y, EXTREME, n_bins=10, strategy="quantile")
    close(display.curves["model"], [predicted, observed])
    exact = [stats.binomtest(round(100 * s), 100).proportion_ci(0.95**0.1) for s in observed]
    np.testing.assert_allclose(display.bands["model"][1:].T, exact, atol=1e-8)
    copies = {"groups": np.repeat(np.arange(1000), 3), "ax": Figure().subplots(), **QUICK}
    copied = CalibrationDisplay.from_predictions(np.repeat(Y, 3), np.repeat(EXTREME, 3), **copies)
    np.testing.assert_allclose(copied.bands["model"], display.bands["model"], atol=0.04)


def test_equal_probabilities_share_a_bin():
    chance = np.where(TRUE < 0.6, 0.2, 0.9)
    display = CalibrationDisplay.from_predictions(Y, chance, ax=Figure().subplots())
    close(display.curves["model"], [[0.2, 0.9], [Y[TRUE < 0.6].mean(), Y[TRUE >= 0.6].mean()]])


def test_the_decision_curve_counts_the_treated_rows():
    chance = EXTREME.round(2).astype(np.float32)
    display = DecisionCurveDisplay.from_predictions(Y, chance, ax=Figure().subplots(), **QUICK)
    for threshold, benefit in display.curves["model"].T[::7]:
        _, false, _, true = sk.confusion_matrix(Y, EXTREME.round(2) >= threshold).ravel()
        close(benefit, (true - false * threshold / (1 - threshold)) / 1000)
    alone = evaluate_predictions(Y, chance, scoring="net_benefit@20%", **QUICK)["net_benefit@20%"]
    assert display.bands["model"][1:, 19] == pytest.approx(alone.confidence_interval, abs=0.005)
    assert {"Treat all", "Treat none"} <= set(display.ax_.get_legend_handles_labels()[1])


@pytest.mark.parametrize(
    ("scoring", "of_labels"),
    [
        ("sensitivity@specificity=95%", sk.recall_score),
        ("recall@fpr=0%", sk.recall_score),
        ("recall@precision=80%", sk.recall_score),
        ("precision@recall=70%", sk.precision_score),
        (
            "specificity@sensitivity=90%",
            lambda *rows, **w: sk.recall_score(*rows, pos_label=0, **w),
        ),
    ],
)
@pytest.mark.parametrize("weight", [None, np.arange(1000) % 3])
def test_the_threshold_of_an_operating_point_gives_its_score(scoring, of_labels, weight):
    X = MARGIN.round(1)[:, None]
    model = LogisticRegression().fit(X, Y)
    result = evaluate(model, X, Y, scoring=scoring, sample_weight=weight, **QUICK)
    estimate = result[scoring]
    shipped = FixedThresholdClassifier(FrozenEstimator(model), threshold=estimate.threshold)
    close(of_labels(Y, shipped.fit(X, Y).predict(X), sample_weight=weight), estimate.score)
    assert Evaluation.from_dict(json.loads(json.dumps(result.to_dict())))[scoring] == estimate


def test_a_cross_validated_threshold_is_on_the_scale_of_the_probabilities():
    scoring = "specificity@sensitivity=90%"
    result = evaluate(LogisticRegression(), MARGIN[:, None], Y, scoring=scoring, cv=3, **QUICK)
    chance = LogisticRegression().fit(MARGIN[:, None], Y).predict_proba(MARGIN[:, None])[:, 1]
    assert result[scoring].threshold == pytest.approx(np.quantile(chance[Y == 1], 0.1), abs=0.01)


@pytest.mark.parametrize("size", [59, 93, 400])
def test_a_guaranteed_threshold_is_the_last_order_statistic_that_holds(size):
    y, scores = [0, 1] * size, np.repeat(np.arange(1, size + 1), 2)
    k = metrics.threshold_at(y, scores, sensitivity=0.95)
    # The share of new rows below the k-th smallest score has a beta distribution.
    holds, next_holds = (stats.beta(each, size - each + 1).cdf(0.05) for each in (k, k + 1))
    assert holds >= 0.95 > next_holds
    assert metrics.threshold_at(y, scores, specificity=0.95) == np.nextafter(size + 1 - k, np.inf)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_plain_threshold_just_meets_its_target_with_ties(dtype):
    chance = TRUE.round(1).astype(dtype)
    plain = {"y_true": Y, "y_score": chance, "confidence_level": None}
    threshold = metrics.threshold_at(sensitivity=0.8, **plain)
    assert (chance[Y == 1] >= threshold).mean() >= 0.8 > (chance[Y == 1] > threshold).mean()
    threshold = metrics.threshold_at(specificity=0.8, **plain)
    assert (chance[Y == 0] < threshold).mean() >= 0.8 > (chance[Y == 0] < threshold - 0.01).mean()


def test_copies_within_a_group_add_no_confidence():
    copies = np.repeat(Y, 5), np.repeat(TRUE, 5)
    expected = metrics.threshold_at(Y, TRUE, sensitivity=0.9)
    groups = np.repeat(np.arange(1000), 5)
    assert metrics.threshold_at(*copies, sensitivity=0.9, groups=groups) == expected
    assert metrics.threshold_at(*copies, sensitivity=0.9) > expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sensitivity": 0.95}, "at least 59 positive rows, and there are 28"),
        ({"specificity": 0.9}, "at least 29 negative rows, and there are 28"),
        ({"sensitivity": 0.8, "groups": [0] * 56}, "14 groups with positive rows.*count as 1"),
        ({"sensitivity": 1}, "No test set can guarantee"),
        ({"sensitivity": 95}, "at most 1"),
        ({}, "Pass one target"),
    ],
)
def test_a_threshold_that_cannot_be_guaranteed_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        metrics.threshold_at([0, 1] * 28, TRUE[:56], **options)


@pytest.mark.parametrize(
    "use",
    [
        lambda chance: metrics.threshold_at(Y, chance, sensitivity=0.9),
        lambda chance: CalibrationDisplay.from_predictions(Y, chance, ax=Figure().add_subplot()),
        lambda chance: DecisionCurveDisplay.from_predictions(Y, chance, ax=Figure().add_subplot()),
    ],
)
def test_the_other_class_s_probabilities_are_noticed(use):
    area = sk.roc_auc_score(Y, 1 - TRUE)
    with pytest.warns(SkevalWarning, match=f"worse than chance: its roc_auc is {area:.3g}"):
        use(1 - TRUE)


def test_a_threshold_holds_where_whole_groups_fail():
    rng, groups = np.random.default_rng(0), np.arange(100) // 5
    thresholds = []
    for _ in range(600):
        scores = rng.normal(size=100) - 4 * (rng.random(20) < 0.1)[groups]
        found = metrics.threshold_at(np.ones(100), scores, sensitivity=0.8, groups=groups)
        thresholds.append(found)
    reached = 0.9 * stats.norm.sf(thresholds) + 0.1 * stats.norm.sf(thresholds, loc=-4)
    assert np.mean(reached >= 0.8) >= 0.95
