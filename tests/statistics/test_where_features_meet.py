"""Results that need two features to be right at once, so that neither one's own tests see them."""

import numpy as np
import pytest
import sklearn.metrics as sk
from matplotlib.figure import Figure
from scipy import stats
from sklearn.model_selection import KFold, RepeatedKFold

from skeval import Runs, compare, compare_predictions, evaluate, evaluate_predictions
from skeval._search import spaces
from skeval.plot import RocDisplay
from tests.helpers import close, small_samples
from tests.model_selection.models import search
from tests.model_selection.test_pipelines import Tempered
from tests.statistics.test_wiring import MAE, Column, bell

pytestmark = small_samples
SEEDED = {"random_state": 0}


def test_one_pass_through_the_folds_does_not_pass_a_gate():
    rng = np.random.default_rng(0)
    is_right = rng.random((600, 2)) < [0.8, 0.72]
    options = {"X": 1 * is_right, "y": np.ones(600, dtype=int), "scoring": "accuracy", **SEEDED}
    once = compare(Column(0), Column(1), cv=KFold(3), **options)
    repeated = compare(Column(0), Column(1), cv=RepeatedKFold(n_splits=3, n_repeats=2), **options)
    assert repeated.gate()
    assert once.gate().outcome == "inconclusive"
    assert once.gate(allow_warnings=True)


def test_a_gap_between_slices_pairs_the_runs():
    is_second = np.arange(400) % 2 == 1
    items = np.column_stack([bell(200, 4 * np.sqrt(2)), bell(200)]).ravel()
    # A lucky run is as lucky on both slices, so the gap owes nothing to training.
    runs = Runs(items + bell(5, error=50)[:, None])
    (gap,) = evaluate_predictions(None, runs, by=is_second, **SEEDED).gaps
    assert gap.standard_error == pytest.approx(np.sqrt(2), rel=0.03)
    assert gap.significant


def test_a_roc_band_counts_weighted_rows_by_their_effective_number():
    y = np.arange(600) % 2
    weight = np.where(np.arange(600) < 40, 1, 1e-9)
    options = {"sample_weight": weight, "ax": Figure().subplots(), **SEEDED}
    display = RocDisplay.from_predictions(y, y + np.arange(600) / 1000, **options)
    _, low, _ = display.bands["model"][:, 40]
    assert low == pytest.approx(20 / (20 + stats.expon.ppf(0.975)), abs=0.01)


class Drifting(Column):
    """Every fit is off by an amount of its own, so that refitting adds much to the variance."""

    def fit(self, X, y):
        self.fitted_ = np.random.default_rng(int(X[:, 1] @ X[:, 1])).normal(0, 5)
        return self

    def predict(self, X):
        return X[:, 0] + self.fitted_


def test_a_slice_is_widened_by_the_folds_of_its_own_rows():
    X = np.column_stack([500 + bell(400, error=0.05), np.arange(400)])
    cv = RepeatedKFold(n_splits=4, n_repeats=5, random_state=0)
    result = evaluate(Drifting(), X, np.zeros(400), by=np.arange(400) % 2, cv=cv, **MAE)
    of_whole = result[MAE["scoring"]].standard_error
    assert of_whole > 3
    for part in result.slices.values():
        assert part[MAE["scoring"]].standard_error == pytest.approx(of_whole, rel=0.1)


def test_a_group_that_spans_slices_counts_once_in_their_mean():
    groups, by = np.arange(80) // 10, np.arange(80) % 5
    options = {"groups": groups, "by": by, "average": "slices", **SEEDED}
    result = compare_predictions(None, bell(8, 2)[groups], np.zeros(80), **options)[0]
    assert result.settings.effective_groups == 8
    assert result.pvalue == pytest.approx(2 * stats.t.sf(2, 7), abs=0.015)


@pytest.mark.parametrize("scoring", ["average_precision", "neg_log_loss"])
def test_a_mirrored_comparison_has_the_gate_of_the_models_swapped(scoring):
    rng = np.random.default_rng(0)
    y = np.arange(150) % 10 == 0
    weak, strong = stats.norm.cdf(y * np.array([[0.3], [3]]) + rng.normal(size=(2, 150)))
    strong[0] = 1
    options = {"scoring": [scoring], **SEEDED}
    mirrored = compare_predictions(y, weak, strong, **options).get("B", "A")
    (swapped,) = compare_predictions(y, strong, weak, **options)
    close(*(each.gate(0.01).to_pandas()["low"] for each in (mirrored, swapped)))


def test_the_searchs_safeguard_weighs_the_rows(monkeypatch):
    monkeypatch.setitem(spaces.SPACES, "Tempered", lambda *_: {"column": [1]})
    y, counts = np.arange(1000) % 2, np.arange(1000) % 10 < 8
    given = 2 * (2 * y - 1) + np.random.default_rng(0).normal(0, 2, 1000)
    # The rival is a little better on the rows that count, and far worse on the others.
    rival = np.where(counts, given + 0.002 * (2 * y - 1), -5 * (2 * y - 1))
    rival[np.flatnonzero(y)[np.argsort(abs(given[y == 1]))[:3]]] += 0.2
    X = np.column_stack([given, rival])
    found = search(Tempered(), "auto", n_iter=2).fit(X, y, sample_weight=1.0 * counts)
    assert sk.log_loss(y, found.predict_proba(X)) > 1
    assert (found.best_params_, found.warnings_) == ({"column": 1}, ())
