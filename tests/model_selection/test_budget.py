"""A search within a budget of time. The clock moves only while a model is fitted."""

import time

import numpy as np
import pytest
from scipy import stats

from skeval import BootstrapSearchCV, Range
from tests.helpers import small_samples
from tests.model_selection.models import Voter, signals, tree

pytestmark = small_samples
X, y = signals(np.linspace(1, 0.5, 300), n=600)
CLOCK = [0.0]


class Slow(Voter):
    """A fit takes from one to five seconds for 480 rows."""

    def fit(self, X, y):
        CLOCK[0] += (1 + self.column % 5) * len(y) / 480
        if self.column < 0:
            raise ValueError("no such column")
        return super().fit(X, y)


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    CLOCK[0] = 0.0
    monkeypatch.setattr(time, "perf_counter", lambda: CLOCK[0])


def search(estimator=None, grid=None, **options):
    grid = {"column": list(range(300))} if grid is None else grid
    return BootstrapSearchCV(estimator or Slow(), grid, n_resamples=99, **options)


@pytest.mark.parametrize("race", [False, True])
@pytest.mark.parametrize("ensemble", [False, True])
@pytest.mark.parametrize("seconds", [250, 600])
def test_it_ends_near_the_budget_and_n_iter_repeats_it(race, ensemble, seconds):
    timed = search(max_time=seconds, race=race, ensemble=ensemble).fit(X, y)
    assert CLOCK[0] == pytest.approx(seconds, rel=0.15)
    count = len(timed.cv_results_["params"]) - ensemble
    assert f"{count} of the candidates ran. n_iter={count} gives" in timed.summary()
    again = search(n_iter=count, race=race, ensemble=ensemble).fit(X, y)
    assert again.cv_results_["params"] == timed.cv_results_["params"]
    assert again.corrected_interval_ == timed.corrected_interval_


@pytest.mark.parametrize(
    "grid",
    [
        {"a": {"column": stats.randint(0, 300)}, "b": {"column": [7, 8]}},
        {"a": {"column": Range(1, 299)}, "b": "auto"},
    ],
)
def test_families_and_distributions(grid):
    models = {"a": Slow(), "b": Slow() if grid["b"] != "auto" else tree}
    timed = search(models, grid, max_time=25, cv=3).fit(X[:100], y[:100])
    params = timed.cv_results_["params"]
    assert len(params) > 8
    assert (
        search(models, grid, n_iter=len(params), cv=3).fit(X[:100], y[:100]).cv_results_["params"]
        == params
    )


def test_the_first_candidate_always_finishes():
    found = search(max_time=0.5, race=True).fit(X, y)
    assert found.cv_results_["n_folds"].tolist() == [5] and found.predict(X).shape == y.shape


def test_it_stops_at_the_end_of_the_grid_or_at_n_iter():
    assert search(grid={"column": [0, 1, 2]}, max_time=1e4).fit(X, y).n_fits_ == 15
    assert search(n_iter=4, max_time=1e4).fit(X, y).n_fits_ == 20


def test_a_first_candidate_that_fails_does_not_end_it():
    found = search(grid={"column": [3, -1]}, max_time=100)
    with pytest.warns(Warning, match="1 of 2 candidates failed"):
        assert found.fit(X, y).cv_results_["failed"].tolist() == [True, False]


def test_a_memory_lets_a_second_search_go_further(tmp_path, capsys):
    options = {"max_time": 150, "race": True, "memory": tmp_path}
    first = search(**options, verbose=1).fit(X, y).cv_results_["params"]
    assert "Seconds" in capsys.readouterr().err
    second = search(**options | {"max_time": 300}).fit(X, y).cv_results_["params"]
    assert second[: len(first)] == first and len(second) > len(first)


@pytest.mark.parametrize("seconds", [0, -1, np.nan, np.inf, "60", True])
def test_a_budget_must_be_a_positive_number(seconds):
    with pytest.raises((TypeError, ValueError), match="max_time, in seconds, must be"):
        search(max_time=seconds).fit(X, y)
