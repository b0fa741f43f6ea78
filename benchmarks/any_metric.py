"""Time metrics from elsewhere and of one's own: python -m benchmarks.any_metric [folder]

The optional folder holds reference.txt, system_1.txt and system_2.txt, a sentence to a line.
"""

import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import scipy.stats
import sklearn.metrics
from scipy.special import expit, softmax
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV

from benchmarks.timing import costs, faster, header, labels, scores, seconds
from skeval import BootstrapSearchCV, compare_predictions, get_scorer, make_scorer

N_ROWS = 10_000


def whole_call(data: tuple, scoring: object, repeats: int = 1) -> float:
    call = partial(compare_predictions, *data, scoring=scoring, random_state=0)
    first = seconds(call, repeats)
    return first if first > 0.2 else seconds(call, 7)


def sklearn_scorings() -> None:
    """Time every scorer that has a kernel, and report the slowest of each family."""
    rng, (y, *margins), five = np.random.default_rng(0), scores(N_ROWS), labels(N_ROWS, 5)
    tables = [softmax(2 * np.eye(5)[five[0]] + rng.normal(size=(N_ROWS, 5)), 1) for _ in "ab"]
    tags = (rng.random((3, N_ROWS, 5)) < 0.4).astype(int)
    averaged = [
        f"{m}_{a}"
        for m in ("f1", "precision", "recall", "jaccard")
        for a in ("macro", "micro", "weighted")
    ]
    names = sklearn.metrics.get_scorer_names()
    kappa = partial(make_scorer, "cohen_kappa")
    for own, data, scorings in [
        (
            "f1",
            labels(N_ROWS, 2),
            ["f1", "precision", "recall", "jaccard", *(n for n in names if "likelihood" in n)],
        ),
        (
            "f1_macro",
            five,
            [
                *averaged,
                "accuracy",
                "balanced_accuracy",
                "matthews_corrcoef",
                kappa(),
                kappa(weights="quadratic"),
            ],
        ),
        ("f1_samples", tuple(tags), [name for name in names if name.endswith("_samples")]),
        ("roc_auc", (y, *margins), ["roc_auc", "average_precision"]),
        ("roc_auc", (five[0], *tables), ["roc_auc_ovr", "roc_auc_ovr_weighted", "top_k_accuracy"]),
        ("roc_auc_ovo", (five[0], *tables), ["roc_auc_ovo"]),
        (
            "neg_log_loss",
            (y, *expit(margins)),
            [n for n in names if "log_loss" in n or "brier" in n],
        ),
        (
            "neg_mean_squared_error",
            tuple(rng.gamma(3, size=(3, N_ROWS))),
            [n for n in names if n.startswith(("neg_mean", "neg_root"))],
        ),
        ("r2", tuple(rng.gamma(3, size=(3, N_ROWS))), ["r2", "explained_variance"]),
    ]:
        theirs = {
            each: sklearn.metrics.get_scorer(each) if isinstance(each, str) else each
            for each in scorings
        }
        times = {get_scorer(name).name: whole_call(data, scorer) for name, scorer in theirs.items()}
        slowest = max(times, key=times.get)
        work = f"scikit-learn's `{slowest}`, the slowest of {len(times)}, 10,000 rows"
        costs(work, f"our `{own}`", times[slowest], whole_call(data, own, 3), 3)


def translations() -> None:
    from sacrebleu import BLEU
    from sacrebleu.significance import PairedTest

    from benchmarks.text_metrics import bleu

    files = (Path(sys.argv[1], f"{name}.txt") for name in ("reference", "system_1", "system_2"))
    references, *systems = texts = tuple(file.read_text().splitlines() for file in files)

    def theirs() -> None:
        PairedTest([*zip("ab", systems, strict=True)], {"bleu": BLEU()}, [references], "bs", 9999)()

    theirs()  # so that both find the sentences in the tokenizer's cache
    work = f"BLEU, {len(references):,} sentences"
    faster(work, "sacrebleu's paired bootstrap", whole_call(texts, bleu, 3), seconds(theirs), 1)


def items() -> None:
    grades = np.random.default_rng(0).random((2, N_ROWS))
    for work, data, target in (("Scores", grades, 3), ("Scores of 0 and 1", grades.round(), 100)):
        options = {"paired": True, "method": "percentile", "batch": 500}
        call = partial(
            scipy.stats.bootstrap, data, lambda a, b, axis: (a - b).mean(axis), **options
        )
        ours = whole_call((None, *data), "mean", 3)
        faster(
            f"{work}, 10,000 items", "SciPy's bootstrap, vectorised", ours, seconds(call), target
        )


def operating_points() -> None:
    data = scores(100_000)
    auc = whole_call(data, "roc_auc")
    for name in (
        "sensitivity@specificity=95%",
        "specificity@sensitivity=95%",
        "precision@recall=80%",
        "recall@precision=90%",
        "ks",
    ):
        costs(f"`{name}`, 100,000 rows", "our `roc_auc`", whole_call(data, name), auc, 2)


def searches() -> None:
    X, y = make_classification(2000, n_informative=8, flip_y=0.1, random_state=0)
    forest, grid = (
        RandomForestClassifier(10, random_state=0),
        {"min_samples_leaf": [1, 2, 4, 8, 16, 32]},
    )
    for name in ("jaccard", "ks"):
        ours = seconds(partial(BootstrapSearchCV(forest, grid, scoring=name).fit, X, y))
        theirs = seconds(partial(GridSearchCV(forest, grid, scoring=get_scorer(name)).fit, X, y))
        costs(f"A search on `{name}`, 30 fits of ten trees", "GridSearchCV", ours, theirs, 1.2)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    header()
    for part in (sklearn_scorings, items, operating_points, searches):
        part()
    if len(sys.argv) > 1:
        translations()
