"""Stop a CI job unless the candidate model is shown to be no worse than the one in production."""

import sys

import numpy as np
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

from skeval import compare

# In a real job, load the two models and the held-out rows here. For stored predictions, call
# compare_predictions below. If a user has several rows, also pass groups=user_ids.
X, y = make_classification(6000, n_informative=6, flip_y=0.1, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=0)
region = np.random.default_rng(0).choice(["Europe", "Asia", "Oceania"], 3000, p=[0.5, 0.3, 0.2])
production = LogisticRegression().fit(X_train, y_train)
candidate = HistGradientBoostingClassifier(max_iter=30, random_state=0).fit(X_train, y_train)

# The candidate comes first. A fixed seed makes the job give the same answer on every run.
table = compare(
    candidate,
    production,
    X_test,
    y_test,
    names=("candidate", "production"),
    scoring=["roc_auc", "recall"],
    by=region,
    random_state=0,
)

# The whole test set must be within these margins. A region may be too small to prove that, so it
# stops the release only if it is shown to be worse by more than the margin.
gate = table.gate({"roc_auc": 0.01, "recall": 0.02}, slices="veto")
print(gate)

with open("gate.md", "w") as report:
    report.write(gate.to_markdown())
if not gate:
    sys.exit(1)
