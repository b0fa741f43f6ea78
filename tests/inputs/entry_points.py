"""Every public way to score the same truth and output, so that one case can try them all."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin

from skeval import (
    BootstrapSearchCV,
    MultiScorer,
    PairedBootstrapComparator,
    compare,
    compare_cv,
    compare_predictions,
    evaluate,
    evaluate_predictions,
    get_scorer,
)
from skeval._inputs.containers import take_rows

QUICK = {"n_resamples": 49, "random_state": 0}


class Echo(ClassifierMixin, BaseEstimator):
    """A classifier whose rows are its probabilities."""

    def __init__(self, dtype=None):
        self.dtype = dtype

    def fit(self, X, y, sample_weight=None):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return np.asarray(X, dtype=self.dtype)

    def predict(self, X):
        return self.classes_[np.argmax(X, axis=1)]


def _only(evaluation):
    (estimate,) = evaluation.values()
    return estimate.score


def _on_two_copies(call):
    """Cross-validate so that every fold trains on all the rows, and is scored on a copy of them."""

    def run(model, X, y, **options):
        n_rows = len(y)
        twice = np.tile(np.arange(n_rows), 2)
        for name in options.keys() & {"sample_weight", "groups"}:
            options[name] = take_rows(options[name], twice)
        first, second = np.split(np.arange(2 * n_rows), 2)
        cv = [(first, second), (second, first)]
        return call(model, take_rows(X, twice), take_rows(y, twice), cv=cv, **options)

    return run


STORED = {
    "compare": lambda y, out, **o: compare_predictions(y, out, out, **o, **QUICK).score_a,
    "evaluate": lambda y, out, **o: _only(evaluate_predictions(y, out, **o, **QUICK)),
    "comparator": lambda y, out, scoring, **o: (
        PairedBootstrapComparator(scoring, **QUICK)
        .fit_predictions(y, [out, out], **o)
        .results_[0]
        .score_b
    ),
}
FITTED = {
    "scorer": lambda model, X, y, scoring, **o: get_scorer(scoring)(model, X, y, **o),
    "several": lambda model, X, y, scoring, **o: MultiScorer({"s": scoring})(model, X, y, **o)["s"],
    "compare": lambda model, X, y, **o: compare(model, model, X, y, **o, **QUICK).score_a,
    "evaluate": lambda model, X, y, **o: _only(evaluate(model, X, y, **o, **QUICK)),
    "search": _on_two_copies(
        lambda model, X, y, scoring, cv, **o: (
            BootstrapSearchCV(model, {}, scoring=scoring, cv=cv, refit=False, **QUICK)
            .fit(X, y, **o)
            .best_score_
        )
    ),
    "compare_cv": _on_two_copies(
        lambda model, X, y, **o: compare_cv(model, model, X, y, **o).score_a
    ),
}
stored = pytest.mark.parametrize("run", STORED.values(), ids=list(STORED))
fitted = pytest.mark.parametrize("run", FITTED.values(), ids=list(FITTED))
