"""Time the search against GridSearchCV on random forests: python -m benchmarks.search_speed"""

from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV

from benchmarks.timing import costs, header, seconds
from skeval import BootstrapSearchCV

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
