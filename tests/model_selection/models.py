"""Small data and models whose results are easy to foresee."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

from skeval import BootstrapSearchCV

X, y = make_classification(200, n_features=6, flip_y=0.1, random_state=0)
y3 = y + (X[:, 0] > 0)
groups = np.arange(200) // 5
tree, grid = DecisionTreeClassifier(random_state=0), {"min_samples_leaf": [1, 10, 30]}
words = [f"w{int(row[0] * 2)} v{int(row[1] * 2)} both" for row in np.abs(X + 3)]


def search(estimator=tree, param_grid=grid, **options):
    return BootstrapSearchCV(
        estimator, param_grid, **{"n_resamples": 99, "random_state": 0} | options
    )


class Picker(ClassifierMixin, BaseEstimator):
    """Scores by one column of X. It fails if ``needs`` is missing from the last column."""

    def __init__(self, column=0, needs=None):
        self.column = column
        self.needs = needs

    def fit(self, X, y, sample_weight=None):
        if self.needs is not None and self.needs not in X[:, -1]:
            raise RuntimeError("my row is missing")
        self.classes_ = np.unique(y)
        return self

    def decision_function(self, X):
        return X[:, self.column]


class Voter(Picker):
    def predict_proba(self, X):
        chance = expit(X[:, self.column] - X[:, self.column].mean())
        return np.column_stack([1 - chance, chance])

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def signals(strengths, n=400):
    truth, rng = np.arange(n) % 2, np.random.default_rng(0)
    columns = truth[:, None] * strengths + rng.normal(size=(n, len(strengths)))
    return np.column_stack([columns, np.arange(n)]), truth


def with_smote(*steps, at=0):
    """Return an imbalanced-learn pipeline, where that works with this version of scikit-learn."""
    pytest.importorskip("imblearn", exc_type=ImportError)
    from imblearn.over_sampling import SMOTE
    from imblearn.pipeline import make_pipeline

    return make_pipeline(*steps[:at], SMOTE(random_state=0), *steps[at:])
