import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from skeval import ComparisonTable, PairedBootstrapComparator, compare_cv, compare_predictions
from skeval.plot import ComparisonDisplay
from tests.helpers import few_rows, small_samples
from tests.plot.reading import legend, line, row_names, spans

quiet = pytest.mark.filterwarnings("ignore::skeval.exceptions.SkevalWarning")


def bars(ax):
    (patch,) = ax.patches
    return patch.get_data()[:2]


def test_distribution_with_interval_and_nulls(task):
    result = compare_predictions(task.y, task.a, task.b, null_difference=-0.3, random_state=0)
    ax = result.plot().ax_
    assert bars(ax)[0].sum() == 9999
    assert_allclose(spans(ax)[0, :2], result.confidence_interval)
    assert_allclose(line(ax, "Observed")[0], result.difference)
    assert_allclose([line(ax, "No difference")[0, 0], line(ax, "Null")[0, 0]], [0, -0.3])
    assert ax.get_xlim()[0] < -0.3
    assert "p < 0.0002" in ax.get_title()


@pytest.mark.parametrize("n_differing", [12, 60, 150, 400])
@pytest.mark.parametrize("scoring", ["accuracy", "f1_macro"])
@few_rows
def test_discrete_differences_make_no_comb(scoring, n_differing):
    y = np.arange(2000) % 2
    a, b = y.copy(), y.copy()
    a[: n_differing // 3] ^= 1
    b[n_differing // 3 : n_differing] ^= 1
    result = compare_predictions(y, a, b, scoring=scoring, random_state=0)
    counts, _ = bars(result.plot().ax_)
    assert counts.sum() == 9999 and len(counts) > 15
    # No bar falls short of both its neighbours by more than Poisson noise.
    lower = np.minimum(counts[:-2], counts[2:])
    assert (lower - counts[1:-1] <= 3 * np.sqrt(lower)).all()


@pytest.mark.parametrize(("alternative", "arrow"), [("greater", ">"), ("less", "<")])
def test_an_open_end_is_an_arrow(task, alternative, arrow):
    ax = compare_predictions(task.y, task.a, task.b, alternative=alternative).plot().ax_
    assert {each.get_marker() for each in ax.get_lines()} & set("<>") == {arrow}
    assert ax.get_xlim()[0] < spans(ax)[0, 0] < spans(ax)[0, 1] < ax.get_xlim()[1]


@quiet
def test_undefined_resamples_are_counted():
    y, scores = np.arange(40) < 2, np.arange(40) % 7
    result = compare_predictions(y, scores, -scores, scoring="roc_auc", n_resamples=999)
    ax = result.plot().ax_
    assert bars(ax)[0].sum() == np.isfinite(result.distribution).sum() < 999
    assert f"({result.n_undefined} more undefined)" in legend(ax)[0]


@quiet
def test_identical_models_give_a_spike(task):
    ax = compare_predictions(task.y, task.a, task.a).plot().ax_
    _, (low, high) = bars(ax)
    assert low < 0 < high < ax.get_xlim()[1] / 20


def test_permutations_are_called_a_null_distribution(task):
    ax = compare_predictions(task.y, task.a, task.b, method="permutation").plot().ax_
    assert legend(ax)[0].startswith("Null distribution") and not spans(ax).size


@pytest.mark.parametrize(("method", "scoring"), [("delong", "roc_auc"), ("mcnemar", "accuracy")])
def test_analytic_tests_have_no_bars(task, method, scoring):
    outputs = (task.good, task.tied) if method == "delong" else (task.a, task.b)
    result = compare_predictions(task.y, *outputs, method=method, scoring=scoring)
    ax = result.plot().ax_
    assert not ax.patches and len(spans(ax)) == (method == "delong")
    assert_allclose(line(ax, "Observed")[0], result.difference)


def test_cross_validation_shows_its_folds(task):
    tree = DecisionTreeClassifier(random_state=0)
    ax = compare_cv(tree, GaussianNB(), task.good[:, None], task.y, cv=6).plot().ax_
    assert bars(ax)[0].sum() == 6 and ax.get_ylabel() == "Folds"


@quiet
def test_forest_has_a_panel_for_each_metric(task):
    near = np.where(np.arange(400) < 3, 1 - task.a, task.a)
    comparator = PairedBootstrapComparator(["accuracy", "recall"], n_resamples=999, random_state=0)
    table = comparator.fit_predictions(task.y, {"a": task.a, "b": task.b, "c": near}).results_
    drawn = table.plot()
    assert row_names(drawn.ax_) == [f"{a} \N{MINUS SIGN} {b}" for a, b in ("ab", "ac", "bc")]
    for ax, part in zip(drawn.axes_, (table[:3], table[3:]), strict=True):
        assert part[0].metric in ax.get_xlabel()
        shown = spans(ax)
        assert_allclose(shown[shown[:, 2].argsort(), :2], [r.confidence_interval for r in part])
        assert list(line(ax, "Significant")[1]) == [i for i, r in enumerate(part) if r.significant]
    assert not all(each.significant for each in table)


def test_bad_results():
    with pytest.raises(TypeError, match="must be a Comparison or a ComparisonTable"):
        ComparisonDisplay(PairedBootstrapComparator())
    with pytest.raises(ValueError, match="no comparisons"):
        ComparisonTable(()).plot()


def test_a_long_name_in_every_pair_is_written_once(task):
    long = "$the_baseline$ " * 5
    models = {"a": task.a, "b": task.b, long: task.y}
    comparator = PairedBootstrapComparator(baseline=long, n_resamples=99, random_state=0)
    ax = comparator.fit_predictions(task.y, models).results_.plot().ax_
    title = ax.get_legend().get_title()
    assert row_names(ax) == ["a", "b"] and not title.get_parse_math()
    assert title.get_text().split() == f"Each row minus {long}".split()


def test_a_stacked_loss_is_named_as_an_improvement():
    y, *errors = np.random.default_rng(0).normal(size=(3, 500))
    scoring = ["r2", "neg_mean_absolute_error"]
    table = compare_predictions(y, *(y + errors), scoring=scoring, n_resamples=199, random_state=0)
    names = [" ".join(row_names(ax)[0].split()) for ax in table.plot().axes_]
    assert names == ["r2", "Improvement in mean_absolute_error"]


@small_samples
def test_several_metrics_of_one_pair_are_stacked_with_their_zeros_in_line(task):
    scoring = ["roc_auc", "lift@10%", "average_precision"]
    table = compare_predictions(task.y, task.good, -task.good, scoring=scoring, n_resamples=199)
    axes = table.plot().axes_
    assert [row_names(ax) for ax in axes] == [[name] for name in scoring]
    assert len({ax.get_subplotspec().rowspan for ax in axes}) == 3
    for ax, result in zip(axes, table, strict=True):
        assert sum(ax.get_xlim()) == pytest.approx(0)
        assert spans(ax).ravel()[:2] == pytest.approx(result.confidence_interval)
        assert "p " in ax.texts[0].get_text()
