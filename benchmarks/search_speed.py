"""Time the search against GridSearchCV on random forests: python -m benchmarks.search_speed"""

from unittest import mock

from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

from benchmarks.timing import costs, header, seconds
from skeval import BootstrapSearchCV
from skeval._search import attributes

GRID = {
    "max_depth": [2, 4, 8, None],
    "min_samples_leaf": [1, 5, 20, 50],
    "max_features": [1, "sqrt", 0.5],
}

if __name__ == "__main__":
    X, y = make_classification(2000, n_informative=8, flip_y=0.1, random_state=0)
    forest = RandomForestClassifier(n_estimators=30, random_state=0)
    theirs = seconds(lambda: GridSearchCV(forest, GRID, scoring="roc_auc", cv=10).fit(X, y), 1)
    header()
    for race, most in ((False, 1.15), (True, 0.5)):
        search = BootstrapSearchCV(forest, GRID, cv=10, race=race, random_state=0)
        work = f"48 forests of 30 trees, 2,000 rows, 10 folds, race={race}"
        costs(work, "GridSearchCV", seconds(lambda s=search: s.fit(X, y), 1), theirs, most)

    X, y = make_classification(500, n_features=5, flip_y=0.1, random_state=0)
    grid = {"max_depth": range(1, 11), "min_samples_leaf": range(1, 21), "random_state": range(5)}
    search = BootstrapSearchCV(DecisionTreeClassifier(max_features=3), grid, random_state=0)
    with mock.patch.object(attributes, "_could_be_best", wraps=attributes._could_be_best) as spy:
        whole = seconds(lambda: search.fit(X, y), 1)
    tied = seconds(lambda: attributes._could_be_best(*spy.call_args.args))
    costs("The tied set of 1,000 small trees, 500 rows", "the whole search", tied, whole, 0.1)
