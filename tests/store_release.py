"""Add this version's API and stored objects to ``released``: python -m tests.store_release

Run this with the oldest supported NumPy, which cannot read the pickles of newer ones.
"""

import json
import pickle

from sklearn.tree import DecisionTreeClassifier

import skeval
from tests.test_promises import RELEASED, X, public_api, stored_by_any_release, y

if __name__ == "__main__":
    everything = stored_by_any_release()
    results = [each for each in everything if hasattr(each, "to_dict")]
    search = skeval.BootstrapSearchCV(DecisionTreeClassifier(random_state=0), n_iter=8, race=True)
    search.set_params(scoring=["roc_auc", "f1"], refit="roc_auc", random_state=0).fit(X, y)
    # Without scikit-learn's objects, which only their own version can read.
    state = {name: value for name, value in vars(search).items() if "estimator" not in name}
    stored = {
        "results": results,
        "scorers": [each for each in everything if not hasattr(each, "to_dict")],
        "search": state,
    }
    folder = RELEASED / skeval.__version__
    folder.mkdir()  # What a release has stored is never written again.
    (folder / "api.txt").write_text("\n".join(public_api()) + "\n")
    (folder / "results.json").write_text(json.dumps([each.to_dict() for each in results]) + "\n")
    (folder / "objects.pickle").write_bytes(pickle.dumps(stored, protocol=4))
