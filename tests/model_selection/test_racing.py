import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import KFold, LeaveOneGroupOut

from skeval._inference.corrections import JointScores, Round
from skeval._inference.distribution import Resampled
from skeval._resampling.draws import Uniform
from skeval._resampling.engine import Job
from tests.helpers import close, small_samples
from tests.model_selection.models import Picker, search, signals, tree


class Column(RegressorMixin, BaseEstimator):
    """Predicts one column, plus an offset that each fit draws from ``offsets``."""

    offsets = None

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        self.offset_ = next(self.offsets) if self.offsets else 0
        return self

    def predict(self, X):
        return X[:, self.column] + self.offset_


def by_mean(n_columns, **options):
    """With a truth of 0 and positive columns, a candidate's score is minus its column's mean."""
    options = {"scoring": "neg_mean_absolute_error", "refit": False} | options
    return search(Column(), {"column": range(n_columns)}, **options)


def test_tied_undecided_and_ruled_out():
    rows, truth = signals([0, 2, 2, 0.3], n=500)
    values = {"column": [0, 1, 2, 1, 3]}
    full = search(Picker(), values, n_resamples=999).fit(rows, truth)
    raced = search(Picker(), values, n_resamples=999, race=True).fit(rows, truth)
    assert (full.tied_indices_.tolist(), full.undecided_indices_.size) == ([1, 2, 3], 0)
    assert sorted([*raced.tied_indices_, *raced.undecided_indices_]) == [1, 2, 3]
    assert 3 in raced.undecided_indices_
    assert raced.cv_results_["n_folds"][[0, 3, 4]].tolist() == [1, 1, 1]
    assert np.flatnonzero(raced.cv_results_["tied"]).tolist() == raced.tied_indices_.tolist()
    assert f"Undecided: {len(raced.undecided_indices_)}," in raced.summary()
    assert "Ruled out: 2." in raced.summary()
    assert "3 candidates are tied" in full.summary()


def test_a_stopped_candidate_never_outranks_a_survivor():
    rows, truth = signals([3, 1], n=500)
    rows[100:, 0] *= -1
    found = search(Picker(), {"column": [0, 1]}, race=True, cv=KFold(5)).fit(rows, truth)
    assert found.cv_results_["mean_test_score"].argmax() == 1
    assert found.cv_results_["rank_test_score"].tolist() == [1, 2]


def test_a_perfect_start_does_not_end_the_race():
    rows, truth = signals([1, 2], n=500)
    rows[:100, :2] = truth[:100, None]
    found = search(Picker(), {"column": [0, 1]}, race=True, cv=KFold(5)).fit(rows, truth)
    assert found.best_index_ == 1


def test_the_race_and_its_correction_equal_plain_loops():
    n, n_folds, n_columns = 400, 8, 12
    rows = 9 + np.random.default_rng(3).normal(size=(n, n_columns))
    found = by_mean(n_columns, cv=KFold(n_folds), race=True).fit(rows, np.zeros(n))
    draws = Job(Uniform(n), lambda counts: counts, n, seed=0).evaluate(0, 99).T
    folds = np.split(np.arange(n), n_folds)
    # By candidate, fold and resample.
    observed, drawn, left_out = (
        np.moveaxis([[np.average(-rows[f], 0, w[f]) for w in weights] for f in folds], 2, 0)
        for weights in ([np.ones(n)], draws, draws == 0)
    )
    share = np.array([draws[:, fold].mean(axis=1) for fold in folds])
    alive, n_run = list(range(n_columns)), np.full(n_columns, n_folds)
    for k in range(2, n_folds):  # 100 rows take two folds
        means = (drawn * share)[:, :k].sum(axis=1) / share[:k].sum(axis=0)
        leader = max(alive, key=lambda i: observed[i, :k].mean())
        gain = np.maximum(means - means[leader], 0).mean(axis=1)
        least = 0.02 * means[leader].std(ddof=1) * np.sqrt(k / n_folds)
        rivals = sorted((i for i in alive if gain[i] > least), key=lambda i: -gain[i])
        going_on = [leader, *rivals][: max(2, -(-n_columns // (k + 1)))]
        n_run[list(set(alive) - set(going_on))], alive = k, going_on
    assert found.cv_results_["n_folds"].tolist() == n_run.tolist()
    assert len(set(n_run)) > 2

    best = max(alive, key=lambda i: observed[i].mean())
    for table in (observed, drawn, left_out):
        for i, k in enumerate(n_run):
            table[i, k:] = table[best, k:]
    drawn *= share
    observed, drawn, left_out = (each.mean(axis=1) for each in (observed, drawn, left_out))
    winners = drawn.argmax(axis=0)
    assert set(winners) - set(alive)
    left_out += observed - left_out.mean(axis=1, keepdims=True)
    close(found.corrected_score_, left_out[winners, range(99)].mean())


@small_samples
@pytest.mark.filterwarnings("ignore:corrected_score_ is NaN")
def test_nobody_is_stopped_on_a_few_groups_or_on_a_few_heavy_rows():
    rows, truth = signals([0, 3], n=1000)
    raced = search(Picker(), {"column": [0, 1]}, race=True)
    assert raced.fit(rows, truth).n_fits_ == 6
    raced.set_params(cv=LeaveOneGroupOut()).fit(rows, truth, groups=np.arange(1000) // 200)
    assert raced.n_fits_ == 10
    weight = np.where(np.arange(1000) % 50 < 2, 1, 1e-4)
    assert raced.set_params(cv=5).fit(rows, truth, sample_weight=weight).n_fits_ == 10


@pytest.mark.parametrize("scoring", ["f1_macro", "neg_log_loss", "mean_ndcg@3", "roc_auc"])
@pytest.mark.filterwarnings("ignore::skeval.exceptions.SmallSampleWarning")
def test_a_race_with_groups_and_weights_finds_the_full_searchs_best(scoring):
    rows, truth = signals([2, 0], n=900)
    given = {"groups": np.arange(900) // 6, "sample_weight": np.arange(900) // 6 % 3 + 1.0}
    if scoring.startswith("mean_"):
        del given["sample_weight"]
    values = {"min_samples_leaf": [60, 400, 500, 600]}
    full, raced = (
        search(tree, values, scoring=scoring, race=race).fit(rows, truth, **given)
        for race in (False, True)
    )
    assert (raced.best_index_, raced.best_score_) == (full.best_index_, full.best_score_)
    assert (raced.n_fits_, raced.undecided_indices_.size) == (8, 0)


def test_equal_learners_with_training_noise_stay_tied():
    rng, tied = np.random.default_rng(0), []
    with pytest.MonkeyPatch.context() as patch:
        # Twice the standard error of a fold's rows.
        patch.setattr(Column, "offsets", iter(rng.normal(0, 0.3, 1200)))
        for _ in range(40):
            found = by_mean(6).fit(9 + rng.normal(size=(200, 6)), np.zeros(200))
            tied.append(found.cv_results_["tied"])
    assert np.mean(tied) > 0.92


def test_the_tied_set_equals_a_plain_loop():
    rng = np.random.default_rng(0)
    observed = rng.normal(0, 3, 150)
    errors = rng.normal(size=(150, 3)) @ rng.normal(size=(3, 199)) + rng.normal(size=(150, 199))
    expected = []
    for i in range(150):
        noise, deficits = np.delete(errors - errors[i], i, 0), np.delete(observed - observed[i], i)
        spreads = noise.std(axis=1, ddof=1)
        largest = np.sort((noise / spreads[:, None]).max(axis=0))
        expected.append((deficits / spreads).max() <= largest[189])
    everyone = Round(np.arange(150), Resampled(observed, observed[:, None] - errors))
    found = JointScores([everyone], np.full(150, np.inf), 0.95).could_be_best()
    assert found.tolist() == expected
    assert 20 < sum(expected) < 140


def test_a_pair_is_judged_on_the_folds_that_both_ran():
    def played(members, observed):
        noise = np.random.default_rng(0).normal(size=(len(members), 199))
        scores = Resampled(np.array(observed), np.array(observed)[:, None] + noise)
        return Round(np.array(members), scores)

    # Candidate 2 was level when it was stopped, and 3 far behind. Later folds were far easier.
    rounds = [played([0, 1, 2, 3], [0.0, 0.0, 0.0, -9.0]), played([0, 1], [50.0, 30.0])]
    joint = JointScores(rounds, np.full(4, np.inf), 0.95)
    assert joint.could_be_best().tolist() == [True, False, True, False]
