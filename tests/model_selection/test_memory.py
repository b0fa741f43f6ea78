import json
import subprocess
import sys
import textwrap
from pathlib import Path

import joblib
import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin, clone
from sklearn.ensemble import IsolationForest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from skeval import make_scorer
from tests.model_selection.models import X, search, tree, y, y3

pytestmark = pytest.mark.filterwarnings("ignore::skeval.exceptions.SmallSampleWarning")


@pytest.fixture
def fits(monkeypatch):
    calls, fit = [], DecisionTreeClassifier.fit

    def counted(self, X, y, sample_weight=None):
        calls.append(self.get_params())
        return fit(self, X, y, sample_weight)

    monkeypatch.setattr(DecisionTreeClassifier, "fit", counted)
    return calls


def outcome(found):
    scores = {key: list(v) for key, v in found.cv_results_.items() if key.startswith("split")}
    return repr((scores, found.corrected_interval_, found.tied_indices_, found.warnings_))


def leaves(model, X, y):
    return model.score(X, y) - model.get_n_leaves() / 100


@pytest.mark.parametrize(
    "options",
    [{}, {"race": True}, {"scoring": leaves}, {"scoring": ["f1", "roc_auc"]}, {"n_jobs": 2}],
)
def test_a_second_search_fits_nothing(options, fits, tmp_path):
    options |= {"refit": False, "return_train_score": True, "n_resamples": 39, "cv": 3}
    with joblib.parallel_config("threading"):
        expected = outcome(search(**options).fit(X, y))
        assert outcome(search(memory=tmp_path, **options).fit(X, y)) == expected
        fits.clear()
        assert outcome(search(memory=str(tmp_path), **options).fit(X, y)) == expected
    assert not fits


@pytest.mark.parametrize(
    ("model", "target", "scoring"),
    [
        (SVC(), y3, "roc_auc"),
        (IsolationForest(n_estimators=3, random_state=0), 2 * y - 1, "roc_auc"),
        (tree, np.array(["no", "yes"])[y], make_scorer("f1", pos_label="no", threshold=0.3)),
        (tree, np.column_stack([y, X[:, 0] > 0]), "roc_auc"),
    ],
)
def test_kept_responses_mean_what_the_models_did(model, target, scoring, tmp_path):
    plain, first, second = (
        outcome(search(model, {}, scoring=scoring, cv=2, memory=memory).fit(X, target))
        for memory in (None, tmp_path, tmp_path)
    )
    assert plain == first == second


@pytest.mark.filterwarnings("ignore:The best candidate's")
def test_an_extended_search_fits_only_what_is_new(fits, tmp_path):
    found = search(tree, "auto", n_iter=3, cv=2, refit=False, random_state=None, memory=tmp_path)
    found.fit(X, y).set_params(n_iter=5, scoring="average_precision").fit(X, y)
    assert len(fits) == found.n_fits_ == 10


@pytest.mark.parametrize(
    ("options", "data"),
    [
        ({}, {"X": X + (np.arange(200) == 77)[:, None] * 9}),
        ({}, {"y": 1 - y}),
        ({}, {"sample_weight": np.arange(200.0) + 1}),
        ({"cv": KFold(2)}, {}),
        ({"estimator": clone(tree).set_params(max_depth=3)}, {}),
        ({"scoring": "f1"}, {}),
        ({"scoring": leaves}, {}),
        ({"return_train_score": True}, {}),
    ],
)
def test_nothing_else_gets_a_stale_answer(options, data, fits, tmp_path):
    base = search(cv=2, refit=False, n_resamples=39, memory=tmp_path).fit(X, y)
    other, data = clone(base).set_params(**options), {"X": X, "y": y} | data
    fits.clear()
    found = outcome(other.fit(**data))
    assert len(fits) == 6
    assert found == outcome(other.set_params(memory=None).fit(**data))


def test_other_training_rows_are_fitted_again(fits, tmp_path):
    rows = np.arange(200)
    found = search(tree, {}, refit=False, memory=tmp_path)
    for train in (rows[:100], rows[:40]):
        found.set_params(cv=[(train, rows[100:])]).fit(X, y)
    assert len(fits) == 2


class MeanOfGroups(RegressorMixin, BaseEstimator):
    def fit(self, X, y, groups):
        self.mean_ = np.mean(groups)
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


def test_other_groups_in_the_same_folds_are_fitted_again(tmp_path):
    scoring = "neg_mean_absolute_error"
    found = search(MeanOfGroups(), {}, scoring=scoring, cv=KFold(2), memory=tmp_path)
    scores = [found.fit(X, 0 * y, groups=np.arange(200) + shift).best_score_ for shift in (0, 50)]
    assert scores == [-99.5, -149.5]


def step(X):
    return X[:, :1]


def test_a_function_that_was_edited_is_fitted_again(monkeypatch, tmp_path):
    found = search(make_pipeline(FunctionTransformer(step), tree), {}, memory=tmp_path)
    before = found.fit(X, y).best_score_
    monkeypatch.setattr(step, "__code__", (lambda X: X[:, :5]).__code__)
    assert found.fit(X, y).best_score_ != before
    with pytest.raises(TypeError, match="Define functions with def"):
        search(make_pipeline(FunctionTransformer(lambda X: X), tree), {}, memory=tmp_path).fit(X, y)


class Selector(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return step(X)


def test_so_is_a_transformer_or_a_function_that_it_calls(fits, monkeypatch, tmp_path):
    found = search(make_pipeline(Selector(), tree), {}, cv=2, refit=False, memory=tmp_path).fit(
        X, y
    )
    monkeypatch.setattr(step, "__code__", (lambda X: X[:, :5]).__code__)
    found.fit(X, y)
    monkeypatch.setattr(Selector.transform.__wrapped__, "__code__", (lambda self, X: X).__code__)
    found.fit(X, y).fit(X, y)
    assert len(fits) == 2 + 2 + 2 + 1


HELPERS = """
from functools import lru_cache, partial
import numpy as np

def clean(X):
    import lazy
    return X * lazy.SCALE * 1

@lru_cache
def factor():
    return 2

shifted = partial(np.add, 3)
"""
SCRIPT = """
import importlib, json, pathlib, sys
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
import helpers, skeval

class Model(RegressorMixin, BaseEstimator):
    POWER = 4
    def __init__(self, size=0):
        self.size = size
    @property
    def offset(self):
        return 5
    def fit(self, X, y):
        with open("fits", "a") as log:
            log.write(".")
        return self
    def predict(self, X):
        values = helpers.shifted(helpers.clean(X[:, 0])) * helpers.factor()
        return values + self.POWER + self.offset + self.size

def run(**options):
    X = np.random.default_rng(0).random((40, 1))
    search = skeval.BootstrapSearchCV(Model(), {"size": skeval.Range(1, 999)}, n_iter=2, cv=2,
        scoring="neg_mean_absolute_error", random_state=0, refit=False, n_resamples=39, **options)
    pathlib.Path("fits").write_text("")
    return [search.fit(X, X[:, 0]).best_score_, len(pathlib.Path("fits").read_text())]
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "helpers.py").write_text(HELPERS)
    (tmp_path / "lazy.py").write_text("SCALE = 6")

    def run(last_lines, script=SCRIPT, as_notebook=False):
        (tmp_path / "script.py").write_text(script + textwrap.dedent(last_lines))
        command = [sys.executable, "-B", "-" if as_notebook else "script.py"]
        code = (tmp_path / "script.py").read_text()
        done = subprocess.run(command, input=code, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


def test_an_edited_script_reuses_its_fits_only_where_that_is_safe(project, tmp_path):
    last = "print(json.dumps(run(memory='cache')))"
    score, n_fits = project(last)
    assert n_fits == 4
    extended = SCRIPT.replace("n_iter=2", "n_iter=3") + "# A comment.\n"
    # Two candidates prove themselves on their first fold, and the third is new.
    assert project(last, extended)[1] == 4
    (tmp_path / "lazy.py").write_text("SCALE = 7")
    assert project(last)[0] != score


def test_any_edit_is_noticed_within_a_notebook(project):
    last = """
        file, found = pathlib.Path("helpers.py"), [run(memory="cache"), run(memory="cache")]
        for old, new in (("* 1", "* 9"), ("return 2", "return 9"), ("add, 3", "add, 9")):
            file.write_text(file.read_text().replace(old, new))
            run(memory="cache")
            importlib.reload(helpers)
            found.append(run(memory="cache"))
        Model.offset = property(lambda self: 9)
        found.append(run(memory="cache"))
        print(json.dumps([*found, run()]))
    """
    first, again, *edited, uncached = project(last, as_notebook=True)
    assert again == [first[0], 2]
    assert len({score for score, _ in (first, *edited)}) == 5
    assert edited[-1] == uncached


def test_a_class_of_the_script_works_in_processes_and_its_attributes_count(project):
    last = "print(json.dumps([run(memory='cache', n_jobs=JOBS), run(memory='cache')]))"
    (score, _), again = project(last.replace("JOBS", "2"))
    assert again == [score, 2]
    edited = SCRIPT.replace("POWER = 4", "POWER = 8")
    assert project(last.replace("JOBS", "1"), edited)[0][0] == pytest.approx(score - 4)


@pytest.mark.parametrize("damage", ["cut", "flip"])
def test_a_damaged_entry_is_fitted_again(damage, fits, tmp_path):
    found = search(cv=2, refit=False, memory=joblib.Memory(tmp_path, verbose=0))
    expected = outcome(found.fit(X, y))
    for path in tmp_path.rglob("output.pkl"):
        stored = bytearray(path.read_bytes())
        stored[-20] ^= 1
        path.write_bytes(stored[: len(stored) // 2] if damage == "cut" else stored)
    assert outcome(found.fit(X, y)) == expected
    assert len(fits) == 12


PROGRAM = """
import json, os, sys
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier
from skeval import BootstrapSearchCV

class Mortal(DecisionTreeClassifier):
    def fit(self, X, y):
        global n_fits
        if n_fits == int(sys.argv[2]):
            os._exit(9)
        n_fits += 1
        return super().fit(X, y)

def run(memory):
    search = BootstrapSearchCV(Mortal(random_state=0), n_iter=12, race=True, random_state=0)
    search.set_params(refit=False, memory=memory).fit(*make_classification(600, random_state=0))
    return [search.best_params_, search.corrected_interval_, search.n_fits_]

n_fits = 0
print(json.dumps([run(sys.argv[1]), n_fits, run(None)]))
"""


def test_a_killed_search_resumes_to_the_same_result(tmp_path):
    def run(last_fit):
        command = [sys.executable, "-c", PROGRAM, str(tmp_path), str(last_fit)]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    assert run(14).returncode == 9
    resumed, n_fits, whole = json.loads(run(-1).stdout)
    assert resumed == whole
    # The model is the program's own, so each candidate's first fold is fitted again.
    assert n_fits == whole[2] - 2


def test_changed_files_are_noticed_though_the_code_is_all_installed(tmp_path):
    files = [str(tmp_path / f"{number}.txt") for number in range(60)]
    labels = np.arange(60) % 2
    model = make_pipeline(CountVectorizer(input="filename"), DecisionTreeClassifier(random_state=0))
    scores = []
    for written in (labels, 0 * labels):
        for file, label in zip(files, written, strict=True):
            Path(file).write_text(["good text", "bad text"][label])
        scores.append(search(model, {}, memory=tmp_path / "cache").fit(files, labels).best_score_)
    assert scores == [1, 0.5]


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ValueError, match="cannot be written to"):
        search(tree, {}, memory=tmp_path / "file" / "cache").fit(X, y)
