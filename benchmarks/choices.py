"""What is left of a choice made on the test rows: among slices, and among candidates."""

import warnings
from collections.abc import Iterator
from functools import cache

import numpy as np
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier

from benchmarks.real_tables import as_numbers, load
from skeval import BootstrapSearchCV, compare_predictions, make_slices

N_TRAIN, N_TEST = 10_000, 2000
QUIET = {"n_jobs": 1, "verbose": -1}


@cache
def two_models() -> tuple:
    """Return the held-out films of a table of 22 columns, and two models' scores for a drama."""
    X, y = load("dramas")
    numbers = as_numbers(X)
    models = (LGBMClassifier(num_leaves=leaves, **QUIET) for leaves in (31, 4))
    fitted = (model.fit(numbers[:N_TRAIN], y[:N_TRAIN]) for model in models)
    scores = np.array([model.predict_proba(numbers[N_TRAIN:])[:, 1] for model in fitted])
    return X[N_TRAIN:], y[N_TRAIN:], scores


def slices_trial(seed: int, is_planted: bool) -> dict:
    """The models trade scores at random, which makes them equal in every slice."""
    warnings.simplefilter("ignore")
    X, y, scores = two_models()
    rng = np.random.default_rng(seed)
    rows = rng.choice(len(y), N_TEST, replace=False)
    a, b = rng.permuted(scores[:, rows], axis=0)
    by = make_slices(X.iloc[rows])
    if not is_planted:
        table = compare_predictions(y[rows], a, b, scoring="roc_auc", by=by)
        return {"wrong": any(each.significant for each in table[1:])}
    # In one slice of 200 to 500 rows, half of A's scores are shuffled.
    slices = {label: column == label for column in by.values() for label in sorted(set(column))}
    label = str(rng.choice([each for each in slices if 200 <= slices[each].sum() <= 500]))
    broken = np.flatnonzero(slices[label] & (rng.random(N_TEST) < 0.5))
    a[broken] = rng.permutation(a[broken])
    table = compare_predictions(y[rows], a, b, scoring="roc_auc", by=by)
    first_slice = str(table).splitlines()[4].strip()
    is_found = table.get("A", "B", slice=label).significant
    return {"printed first": first_slice.startswith(f"{label}  "), "power": is_found}


def slices(n_sets: int, n_jobs: int) -> Iterator[dict]:
    for case, count in (("equal models", n_sets), ("a planted weakness", n_sets // 2)):
        trial = delayed(slices_trial)
        trials = Parallel(n_jobs)(trial(seed, case != "equal models") for seed in range(count))
        rates = {name: 100 * np.mean([each[name] for each in trials]) for name in trials[0]}
        yield {"part": "slices", "case": case, "sets": count, **rates}


def noise_trial(seed: int, ensemble: bool) -> tuple[float, float, bool]:
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(300, 10)), rng.integers(2, size=300)
    options = {"n_iter": 12, "race": True, "ensemble": ensemble, "random_state": seed}
    search = BootstrapSearchCV(LGBMClassifier(**QUIET), refit=False, **options).fit(X, y)
    low, high = search.corrected_interval_
    return search.best_score_, search.corrected_score_, not low <= 0.5 <= high


def noise(n_sets: int, n_jobs: int) -> Iterator[dict]:
    for ensemble in (False, True):
        trials = Parallel(n_jobs)(delayed(noise_trial)(seed, ensemble) for seed in range(n_sets))
        best, corrected, missed = np.transpose(trials)
        yield {
            "part": "noise",
            "case": f"ensemble={ensemble}",
            "sets": n_sets,
            "best score": best.mean(),
            "corrected score": corrected.mean(),
            "its error": corrected.std(ddof=1) / n_sets**0.5,
            "wrong": 100 * missed.mean(),
        }
