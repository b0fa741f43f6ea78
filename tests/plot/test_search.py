import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

from skeval import BootstrapSearchCV
from skeval.plot import SearchDisplay
from tests.model_selection.test_search import Scaled
from tests.plot.reading import line, row_names, spans


def search_of(sizes, **options):
    tree, grid = DecisionTreeClassifier(random_state=0), {"min_samples_leaf": sizes}
    return BootstrapSearchCV(tree, grid, n_resamples=199, random_state=0, **options)


def test_race_with_ties_drops_and_a_failure(task):
    sizes = [300, -1, 20, 21]
    with pytest.warns(FitFailedWarning):
        search = search_of(sizes, race=True, error_score=0).fit(task.good[:, None], task.y)
    scores, race = SearchDisplay.from_search(search).axes_
    order = [sizes.index(int(name.split("=")[1])) for name in row_names(scores)]
    results = {name: np.asarray(values)[order] for name, values in search.cv_results_.items()}
    assert order[0] == search.best_index_ and order[2:] == [0, 1]
    assert order[:2] == [*search.tied_indices_, *search.undecided_indices_]
    # A stopped candidate is drawn as far behind the winner as it was on the folds that both ran.
    by_fold = np.array([results[f"split{i}_test_score"][:3] for i in range(search.n_splits_)])
    places = search.best_score_ + np.nanmean(by_fold - by_fold[:, :1], axis=0)
    for row, label in enumerate(["Best", "Stopped, undecided", "Stopped and ruled out"]):
        assert_allclose(line(scores, label)[:, 0], [places[row], row])
    ends = np.array([results[f"{end}_test_score"][:3] for end in ("low", "high")])
    assert_allclose(spans(scores).T[:2], ends + places - results["mean_test_score"][:3])
    assert list(line(scores, "Failed")[1]) == [3] and scores.get_xlim()[0] > 0
    assert_allclose(line(scores, "Corrected")[0], search.corrected_score_)
    assert [bar.get_width() for bar in race.patches] == results["n_folds"][:3].tolist()


def test_many_candidates_go_by_rank(task):
    search = search_of(list(range(1, 46)), cv=2).fit(task.good[:, None], task.y)
    (ax,) = SearchDisplay.from_search(search).axes_
    assert [int(name) - 1 for name in row_names(ax)] == list(ax.get_yticks())
    assert len(spans(ax)) == 45
    assert (
        ax.get_legend().get_title().get_text()
        == f"Best: min_samples_leaf={search.best_params_['min_samples_leaf']}"
    )


def test_bad_searches():
    with pytest.raises(NotFittedError):
        SearchDisplay.from_search(search_of([1]))
    with pytest.raises(TypeError, match="compare_search"):
        SearchDisplay.from_search(GridSearchCV(DecisionTreeClassifier(), {}))


def test_a_diverged_candidate_is_marked_off_the_scale(task):
    search = BootstrapSearchCV(
        Scaled(), {"factor": [0.3, 1e9, 1e7, 1e8, 0.1]}, scoring="r2", random_state=0
    )
    ax = SearchDisplay.from_search(search.fit(task.good[:, None], task.y)).ax_
    assert list(line(ax, "Off the scale")[1]) == [2, 3, 4] and np.ptp(ax.get_xlim()) < 2
