"""Every entry point equals the slow reference, in every combination of its features."""

from itertools import combinations, product

import numpy as np
import pytest

from skeval import (
    PairedBootstrapComparator,
    compare_predictions,
    evaluate_predictions,
    leaderboard_predictions,
)
from tests.helpers import close, small_samples
from tests.statistics.reference import RMSE, SITE, Study, Y, holm, predictions

pytestmark = small_samples
STUDIES = [Study(RMSE, *design) for design in product([False, True], repeat=2)]
SITES = (None, "north", "south")
SIDES = ("two-sided", "greater", "less")
LEVELS = (0.7, 0.9)


def each_study(*more):
    def title(study):
        return "-".join([study.metric, *(name for name, on in vars(study).items() if on is True)])

    return pytest.mark.parametrize("study", [*STUDIES, *more], ids=title)


def assert_same(found, expected):
    close([found.pvalue, found.standard_error], [expected.pvalue, expected.standard_error], 1e-4)
    close(found.confidence_interval, expected.interval, 1e-5)


@each_study(Study("roc_auc", True, True))
@pytest.mark.parametrize("method", ["adjusted", "percentile", "shift", "delta"])
def test_a_comparison(study, method):
    check_comparison(study, method, "a", "b")


@each_study()
@pytest.mark.parametrize("a", ["a", "runs of a"])
def test_a_comparison_with_runs(study, a):
    check_comparison(study, "adjusted", a, "runs of b")


def check_comparison(study, method, a, b):
    for side, level, null in zip(SIDES * 2, LEVELS * 3, (0, 0, 0, 0.02, 0.02, 0.02), strict=True):
        question = {"alternative": side, "confidence_level": level, "null_difference": null}
        options = study.options | study.data | question | {"method": method, "by": SITE}
        table = compare_predictions(Y, predictions(a), predictions(b), **options)
        expected = [study.test(method, (a, site), (b, site), side, level, null) for site in SITES]
        for row, site, verdict in zip(table, SITES, expected, strict=True):
            close([row.score_a, row.score_b], [study.value(a, site), study.value(b, site)])
            assert_same(row, verdict)
        adjusted = [expected[0].pvalue, *holm([each.pvalue for each in expected[1:]])]
        close([row.pvalue_adjusted for row in table], adjusted, 1e-4)
        assert [row.significant for row in table] == [p <= 1 - level + 1e-12 for p in adjusted]


@each_study()
@pytest.mark.parametrize("method", ["adjusted", "delta"])
@pytest.mark.parametrize("level", LEVELS)
def test_one_models_interval_is_the_same_everywhere(study, method, level):
    options = study.options | study.data | {"method": method, "confidence_level": level, "by": SITE}
    a, b = predictions("a"), predictions("b")
    evaluation = evaluate_predictions(Y, a, **options)
    board = leaderboard_predictions(Y, {"b": b, "a": a}, **options)
    for site in SITES:
        found = [
            evaluation.slices.get(site, evaluation)[RMSE].confidence_interval,
            board.slices.get(site, board).get("a").confidence_interval,
            compare_predictions(Y, a, b, **options).get("A", "B", slice=site).interval_a,
            compare_predictions(Y, b, a, **options).get("A", "B", slice=site).interval_b,
        ]
        if site is not None:
            other = "south" if site == "north" else "north"
            found.append(evaluation.gaps.get(site, other).interval_a)
        expected = study.test(method, ("a", site), level=level).interval
        close(found, [expected] * len(found), 1e-5)


@each_study()
@pytest.mark.parametrize("level", LEVELS)
def test_the_interval_of_runs_allows_for_training(study, level):
    options = study.options | study.data | {"confidence_level": level, "by": SITE}
    runs, plain = predictions("runs of b"), predictions("a")
    evaluation = evaluate_predictions(Y, runs, **options)
    board = leaderboard_predictions(Y, {"runs": runs, "a": plain}, **options)
    for site in SITES:
        expected = study.test("adjusted", ("runs of b", site), level=level)
        compared = compare_predictions(Y, runs, plain, **options).get("A", "B", slice=site)
        close(compared.interval_a, expected.interval, 1e-5)
        for found in (
            evaluation.slices.get(site, evaluation)[RMSE],
            board.slices.get(site, board).get("runs"),
        ):
            close(found.confidence_interval, expected.interval, 1e-5)
            close(found.standard_error, expected.standard_error, 1e-5)


@each_study()
@pytest.mark.parametrize(
    ("method", "model"), [("adjusted", "a"), ("delta", "a"), ("adjusted", "runs of b")]
)
@pytest.mark.parametrize("level", LEVELS)
def test_a_gap(study, method, model, level):
    options = study.options | study.data | {"method": method, "confidence_level": level}
    (gap,) = evaluate_predictions(Y, predictions(model), by=SITE, **options).gaps
    assert_same(gap, study.test(method, (model, "north"), (model, "south"), level=level))


@each_study()
@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("null", [0.0, -0.06])
def test_the_step_down(study, side, null):
    question = {"alternative": side, "null_difference": null, "correction": "max_t"}
    comparator = PairedBootstrapComparator(baseline="a", **study.options, **question)
    models = {name: predictions(name) for name in "abcd"}
    table = comparator.fit_predictions(Y, models, **study.data).results_
    pairs = [(name, "a") for name in "bcd"]
    own = [study.test("adjusted", (a, None), (b, None), side, null=null).pvalue for a, b in pairs]
    expected = np.maximum(study.step_down(pairs, None, side, null), own)
    close([row.pvalue_adjusted for row in table], expected, 1e-6)


@each_study()
def test_every_pair_of_the_comparator(study):
    comparator = PairedBootstrapComparator(confidence_level=0.7, **study.options)
    models = {name: predictions(name) for name in "abc"}
    table = comparator.fit_predictions(Y, models, **study.data).results_
    pairs = combinations("abc", 2)
    expected = [study.test("adjusted", (a, None), (b, None), level=0.7) for a, b in pairs]
    for row, verdict in zip(table, expected, strict=True):
        assert_same(row, verdict)
    close([row.pvalue_adjusted for row in table], holm([each.pvalue for each in expected]), 1e-6)


@each_study()
@pytest.mark.parametrize(
    ("method", "a"), [("adjusted", "c"), ("delta", "c"), ("adjusted", "runs of b")]
)
def test_the_gate(study, method, a):
    level, outcomes = 0.8, set()
    options = study.options | study.data | {"method": method, "confidence_level": level}
    table = compare_predictions(Y, predictions(a), predictions("a"), by=SITE, **options)
    for margin in np.linspace(0, 0.2, 11):
        better, worse = (
            [study.test(method, (a, site), ("a", site), side, level, -margin) for site in SITES]
            for side in ("greater", "less")
        )
        expected = "inconclusive"
        if min(holm([each.pvalue for each in worse])) <= 0.2 + 1e-12:
            expected = "fail"
        elif all(each.interval[0] > -margin for each in better):
            expected = "pass"
        gate = table.gate(margin, allow_warnings=True)
        assert gate.outcome == expected
        close(gate.to_pandas()["low"], [each.interval[0] for each in better], 1e-5)
        outcomes.add(expected)
    assert len(outcomes) > 1
