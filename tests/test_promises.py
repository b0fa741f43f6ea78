"""Programs and stored objects of a release keep working in every later one.

The files in ``released`` were written by a release. Add to them, and never change what is there.
"""

import inspect
import json
import pickle
import pickletools
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.tree import DecisionTreeClassifier

import skeval
import skeval.plot
from tests.helpers import run_python, small_samples, two_classifiers

RELEASED = Path(__file__).parent / "released"
# The changelog gives the upgrade step for each of these.
NEW_DEFAULTS = [("method", "percentile", "adjusted"), ("random_state", None, 0)]
X, y = make_classification(200, flip_y=0.3, random_state=0)


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))


def public_api():
    for module in (skeval, skeval.metrics, skeval.plot, skeval.exceptions):
        for name in module.__all__:
            target, path = getattr(module, name), f"{module.__name__}.{name}"
            if not inspect.isclass(target):
                yield path + (signature(target) if callable(target) else "")
                continue
            fields = [*getattr(target, "__dataclass_fields__", ()), *getattr(target, "_fields", ())]
            yield path + ("" if fields or issubclass(target, Warning) else signature(target))
            own = [vars(base) for base in target.__mro__ if base.__module__.startswith("skeval")]
            for member in sorted({*fields, *(each for names in own for each in names)}):
                value = getattr(target, member, None)
                # scikit-learn generates the set_*_request methods of estimators.
                generated = member.endswith("_request") and hasattr(target, "get_params")
                if member == "__call__" or not (member.startswith("_") or generated):
                    yield f"{path}.{member}" + (signature(value) if callable(value) else "")


def parameters(line):
    """Read a line of the listing into its path, and its parameters if it has any."""
    path, bracket, rest = line.partition("(")
    if not bracket:
        return path, None
    scope = {"nan": "nan"}
    exec(f"def function({rest}: ...", scope)
    return path, inspect.signature(scope["function"]).parameters


def breaks(released, current):
    """Yield each way in which a program written against one listing could fail on another."""
    now = dict(map(parameters, current))
    for path, old in map(parameters, released):
        if path not in now or (old is None) != (now[path] is None):
            yield f"{path} is gone"
            continue
        old, new = old or {}, now[path] or {}
        for place, (name, was) in enumerate(old.items()):
            if name not in new or new[name].kind != was.kind:
                yield f"{path} lost {name}"
            elif was.kind <= was.POSITIONAL_OR_KEYWORD and list(new).index(name) != place:
                yield f"{path} moved {name}"
            elif (name, was.default, new[name].default) in NEW_DEFAULTS:
                continue
            elif was.default is not was.empty and repr(new[name].default) != repr(was.default):
                yield f"{path} changed the default of {name}"
        for name, added in new.items():
            is_variadic = added.kind in (added.VAR_POSITIONAL, added.VAR_KEYWORD)
            if name not in old and added.default is added.empty and not is_variadic:
                yield f"{path} now requires {name}"


@pytest.mark.parametrize("listing", sorted(RELEASED.rglob("api.txt")), ids=lambda p: p.parent.name)
def test_the_released_api_still_stands(listing):
    assert not list(breaks(listing.read_text().splitlines(), public_api()))


@pytest.mark.parametrize(
    ("current", "is_break"),
    [
        ("f(a, b=1, *, c=2)", False),
        ("f(a=0, b=1, e=3, *, d=0, c=2, **more)", False),
        ("g(a, b=1, *, c=2)", True),
        ("f(x, b=1, *, c=2)", True),
        ("f(a, e=0, b=1, *, c=2)", True),
        ("f(a, *, b=1, c=2)", True),
        ("f(a, b=1, *, c=3)", True),
        ("f(a, b, *, c=2)", True),
        ("f(a, b=1, *, c=2, d)", True),
    ],
)
def test_an_addition_is_told_from_a_break(current, is_break):
    assert any(breaks(["f(a, b=1, *, c=2)"], [current])) == is_break


def stored_objects():
    """Return one of everything that users store and that holds no scikit-learn object."""
    truth, a, b = two_classifiers()
    shared = {"n_resamples": 49, "random_state": 0}
    return [
        skeval.compare_predictions(truth, a, b, alternative="greater", **shared),
        skeval.compare_predictions(truth, a, b, scoring=["f1", "accuracy"], **shared),
        skeval.evaluate_predictions(truth, a, **shared),
        skeval.make_scorer(skeval.metrics.fbeta_score, beta=2, average="macro"),
        skeval.MultiScorer(["roc_auc", skeval.make_scorer("mean_hit@3", query_column="user")]),
    ]


def stored_since_0_2():
    (truth, a, b), shared = two_classifiers(), {"n_resamples": 99, "random_state": 0}
    halves = np.arange(len(truth)) % 2
    table = skeval.compare_predictions(truth, a, b, by=halves, **shared)
    runs = (skeval.Runs([np.roll(each == truth, 37 * i) for i in range(5)]) for each in (a, b))
    return [
        table,
        table.gate(0.1),
        skeval.compare_predictions(None, *runs, **shared),
        skeval.compare_predictions(truth, a, b, method="delta"),
        skeval.evaluate_predictions(truth, a, by=halves, method="delta"),
        skeval.leaderboard_predictions(truth, {"a": a, "b": b}, by=halves, **shared),
        skeval.make_scorer("f1", threshold=0.3),
        skeval.make_scorer(skeval.make_metric(np.equal, greater_is_better=True)),
    ]


def stored_since_0_3():
    (truth, a, b), shared = two_classifiers(), {"n_resamples": 99, "random_state": 0}
    tasks = {"by": np.arange(len(truth)) % 2, "average": "slices"}
    models = {"linear": LogisticRegression(), "tree": DecisionTreeClassifier(random_state=0)}
    risk = models["linear"].fit(X, y).predict_proba(X)[:, 1]
    of_risk = ["calibration_slope", "neg_calibration_error", "sensitivity@specificity=80%"]
    sliced = skeval.compare_predictions(truth, a, b, **tasks, **shared)
    return [
        skeval.compare(*models.values(), X, y, cv=3, **shared),
        skeval.leaderboard(models, X, y, cv=3, **shared),
        sliced,
        sliced.gate(0.001, slices="veto"),
        skeval.leaderboard_predictions(truth, {"a": a, "b": b}, **tasks, **shared),
        skeval.evaluate_predictions(y, risk, scoring=of_risk, **shared),
        skeval.get_scorer("neg_calibration_error"),
        skeval.get_scorer("net_benefit@10%"),
        skeval.get_scorer("pass@2"),
    ]


def stored_by_any_release():
    return [*stored_objects(), *stored_since_0_2(), *stored_since_0_3()]


@small_samples
def test_pickles_name_only_public_paths_and_load_in_a_new_process(tmp_path):
    tree, grid = DecisionTreeClassifier(random_state=0), {"max_depth": [1, 3]}
    scorer = skeval.get_scorer("f2")
    search = skeval.BootstrapSearchCV(tree, grid, n_resamples=49).fit(X, y)
    everything = [
        search,
        GridSearchCV(tree, grid, scoring=scorer).fit(X, y),
        TunedThresholdClassifierCV(LogisticRegression(), scoring=scorer, cv=2).fit(X, y),
        skeval.PairedBootstrapComparator(scorer).fit_predictions(y, [y, 1 - y]),
        *stored_by_any_release(),
    ]
    stored = pickle.dumps(everything)
    texts = {text for _, text, _ in pickletools.genops(stored) if isinstance(text, str)}
    assert {text for text in texts if text.startswith("skeval.")} == {"skeval.metrics"}
    (tmp_path / "all.pickle").write_bytes(stored)
    code = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb'))[0].summary())"
    assert run_python(code, tmp_path / "all.pickle") == search.summary() + "\n"


def holds(now, then):
    """Whether everything that was stored is still there, beside any new fields."""
    if isinstance(then, dict):
        return all(holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_what_format_1_stored_still_opens():
    dicts = json.loads((RELEASED / "format-1.json").read_text())
    *results, scorer, multi, search = pickle.loads((RELEASED / "format-1.pickle").read_bytes())
    for stored, unpickled in zip(dicts, results, strict=True):
        assert getattr(skeval, stored["kind"]).from_dict(stored) == unpickled
        assert holds(unpickled.to_dict(), stored)
    assert [scorer, multi] == stored_objects()[3:]
    # The fitted attributes alone: the scikit-learn objects beside them are tied to its version.
    rebuilt = skeval.BootstrapSearchCV(DecisionTreeClassifier(), {})
    # Released parameters only, as unpickling would find them.
    for added in ("memory", "pre_dispatch", "return_train_score"):
        del vars(rebuilt)[added]
    vars(rebuilt).update(search)
    rebuilt = pickle.loads(pickle.dumps(rebuilt))
    assert rebuilt.get_params()["memory"] is None
    assert np.flatnonzero(rebuilt.cv_results_["tied"]).tolist() == search["tied_indices_"].tolist()
    assert "max_depth=" in rebuilt.summary()
    assert np.isfinite(rebuilt.corrected_interval_).all()


@small_samples
@pytest.mark.parametrize("folder", sorted(RELEASED.glob("*.*.*/")), ids=lambda path: path.name)
def test_what_a_later_release_stored_still_opens(folder):
    dicts = json.loads((folder / "results.json").read_text())
    stored = pickle.loads((folder / "objects.pickle").read_bytes())
    for then, unpickled in zip(dicts, stored["results"], strict=True):
        assert getattr(skeval, then["kind"]).from_dict(then) == unpickled
        assert holds(unpickled.to_dict(), then)
        assert unpickled.to_markdown()
    made_now = stored_by_any_release()
    assert all(scorer in made_now for scorer in stored["scorers"])
    search = skeval.BootstrapSearchCV.__new__(skeval.BootstrapSearchCV)
    search.__setstate__(stored["search"] | {"estimator": DecisionTreeClassifier()})
    assert f"{search.corrected_score_:.2f}" in search.summary()
    assert search.param_space_["max_features"] == skeval.Range(0.3, 1.0, log=False)


def test_importing_skeval_loads_nothing_optional():
    code = """
        import sys, sklearn.model_selection
        before = set(sys.modules)
        import skeval
        added = (sys.modules[name].__name__ for name in set(sys.modules) - before)
        print(*{name.split(".")[0] for name in added} - sys.stdlib_module_names)
        assert "sklearn.linear_model" not in set(sys.modules) - before
    """
    assert set(run_python(code).split()) <= {
        "skeval",
        "sklearn",
        "numpy",
        "scipy",
        "joblib",
        "narwhals",
    }


def test_a_missing_pandas_is_named(monkeypatch):
    result = stored_objects()[0]
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match="needs pandas"):
        result.to_pandas()
