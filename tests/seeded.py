"""Print seeded results of every entry point, to hold a change of structure against.

Run ``python -m tests.seeded > before.txt``, make the change, run it again and compare the files.
"""

import hashlib
import itertools
import warnings
from functools import partial

import matplotlib
import numpy as np
import sklearn.metrics
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import skeval
import skeval.plot
from tests.metrics.test_invariance import CASES

X, y = make_classification(600, n_informative=4, flip_y=0.2, random_state=0)
y3, value = y + (X[:, 0] > 0.5), X[:, 0] + X[:, 1] ** 2
groups, weights = np.arange(600) // 15, np.random.default_rng(0).integers(4, size=600) / 2
tree, grid = DecisionTreeClassifier(random_state=0), {"min_samples_leaf": [1, 10, 40, 250]}
SEEDED = {"n_resamples": 99, "random_state": 0}
DESIGNS = [{}, {"groups": groups}, {"sample_weight": weights}]


def cost(y_true, y_pred, sample_weight=None):
    return np.average(3 * (y_true > y_pred) + (y_true < y_pred), weights=sample_weight)


def scorer(model, X, y):
    return (model.predict(X) == y).mean()


BINARY = [
    *("accuracy", "f2", "precision", "recall", "odds_ratio", "roc_auc", "average_precision"),
    *("lift@10%", "neg_log_loss", "ndcg@10", "mean_ndcg@5", "jaccard", ["f1", "neg_brier_score"]),
    *(sklearn.metrics.get_scorer("roc_auc"), sklearn.metrics.log_loss, scorer),
    skeval.make_scorer(cost, greater_is_better=False),
]
TASKS = [
    (y, (LogisticRegression(), GaussianNB()), BINARY),
    (y3, (LogisticRegression(), GaussianNB()), [None, "recall_macro", "roc_auc", "roc_auc_ovo"]),
    (value, (Ridge(), Ridge(300)), [None, "r2", "neg_median_absolute_error"]),
]


def searched(truth, scoring, design, race):
    search = skeval.BootstrapSearchCV(tree, grid, scoring=scoring, race=race, cv=3, **SEEDED)
    results = search.fit(X, truth, **design).cv_results_
    return search.summary(), search.corrected_interval_, results["low_test_score"].tolist()


def drawn(display, *arguments, **options):
    fields = vars(display(*arguments, **options))
    matplotlib.pyplot.close("all")
    return {name: each for name, each in fields.items() if not name.endswith("_")}


def gated(*arguments, **options):
    return skeval.compare_predictions(*arguments, **options).gate(0.05)


def stepped_down(truth, outputs, scoring, n_resamples, random_state, **data):
    comparator = skeval.PairedBootstrapComparator(scoring, correction="max_t")
    comparator.set_params(n_resamples=n_resamples, random_state=random_state)
    return comparator.fit_predictions(truth, outputs, **data).results_


def sliced_calls():
    scores = y + np.random.default_rng(0).normal(size=(6, 600)) * np.linspace(1, 2, 6)[:, None]
    tasks = {"roc_auc": scores, "neg_mean_absolute_error": scores, "f1_macro": scores > 0.5}
    tasks |= {"accuracy": scores > 0.5, "recall": scores > 0.5}
    for (scoring, outputs), design in itertools.product(tasks.items(), DESIGNS):
        options = {"scoring": scoring, "by": X[:, 1] > 0.3, **design, **SEEDED}
        yield partial(stepped_down, y, list(outputs[:3]), **options)
        runs = [skeval.Runs(outputs[:3]), skeval.Runs(outputs[3:])]
        for models, method in ((outputs, "adjusted"), (outputs, "delta"), (runs, "adjusted")):
            options["method"] = method
            yield partial(skeval.compare_predictions, y, *models[:2], **options)
            yield partial(gated, y, *models[:2], **options)
            yield partial(skeval.evaluate_predictions, y, models[0], **options)
            yield partial(skeval.leaderboard_predictions, y, list(models), **options)


def calls():
    for case in CASES:
        yield partial(case, *case.inputs())
    yield from sliced_calls()
    for truth, models, scorings in TASKS:
        a, b = (model.fit(X[::2], truth[::2]) for model in models)
        designs = [*DESIGNS, {"stratify": True}, {"block_length": 10}]
        for scoring, design in itertools.product(scorings, designs):
            options = {"scoring": scoring, **design, **SEEDED}
            yield partial(skeval.evaluate, a, X, truth, **options)
            for method in ("adjusted", "shift", "permutation", "mcnemar", "delong"):
                yield partial(skeval.compare, a, b, X, truth, method=method, **options)
        for scoring, design, race in itertools.product(scorings, DESIGNS, (False, True)):
            yield partial(searched, truth, scoring, design, race)
        for scoring in scorings:
            options = {"scoring": scoring, "groups": groups, "cv": 4, "random_state": 0}
            yield partial(skeval.compare_cv, *models, X, truth, **options)
        stored = [a.predict(X), b.predict(X), np.roll(truth, 1)]
        yield partial(skeval.compare_predictions, truth, *stored[:2], **SEEDED)
        yield partial(skeval.evaluate_predictions, truth, stored[0], **SEEDED)
        comparator = skeval.PairedBootstrapComparator(**SEEDED)
        yield partial(lambda c, *data: c.fit_predictions(*data).results_, comparator, truth, stored)
    yield partial(skeval.compare_search, GridSearchCV(tree, grid).fit(X, y), X, y)
    model = GaussianNB().fit(X, y)
    for name in ("Roc", "PrecisionRecall", "Gain", "Lift", "AtK"):
        display = getattr(skeval.plot, f"{name}Display")
        options = {"groups": groups, **SEEDED} if name != "AtK" else {}
        yield partial(drawn, display.from_estimator, model, X, y, **options)
        yield partial(drawn, display.from_predictions, y, X[:, 0], **options)


def outcome(call):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            result = call()
        except (TypeError, ValueError) as error:
            result = error
    stored = repr(result.to_dict()) if hasattr(result, "to_dict") else ""
    digest = hashlib.sha256(stored.replace("-0.0,", "0.0,").encode()).hexdigest()[:12]
    return f"{result!r}\n{digest} {[str(each.message) for each in caught]}"


if __name__ == "__main__":
    matplotlib.use("Agg")
    np.set_printoptions(precision=15, threshold=10**6)
    print(*map(outcome, calls()), sep="\n\n")
