"""Tune LightGBM on AUC in equal time, beside Optuna and FLAML: python -m benchmarks.search

Each search gets one core and 10,000 rows, and is scored on up to 30,000 others.
"""

import argparse
import time
import warnings
from functools import partial
from itertools import product

import flaml
import numpy as np
import optuna
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from threadpoolctl import threadpool_limits

from benchmarks.real_tables import SOURCES, as_numbers, load
from benchmarks.results import save
from skeval import BootstrapSearchCV

N_TRAIN, N_TEST = 10_000, 30_000
booster = partial(LGBMClassifier, n_jobs=1, verbose=-1, random_state=0)


def by_skeval(X, y, seconds, seed, ensemble=False):
    options = {"race": True, "max_time": seconds, "ensemble": ensemble, "random_state": seed}
    return BootstrapSearchCV(booster(), **options).fit(X, y)


def by_optuna(X, y, seconds, seed):
    def objective(trial):
        trial.suggest_int("n_estimators", 20, 1000, log=True)
        trial.suggest_float("learning_rate", 0.01, 0.3, log=True)
        trial.suggest_int("num_leaves", 2, 100, log=True)
        trial.suggest_int("min_child_samples", 2, 800, log=True)
        trial.suggest_float("reg_lambda", 1e-3, 100, log=True)
        trial.suggest_float("colsample_bytree", 0.3, 1)
        return cross_val_score(booster(**trial.params), X, y, scoring="roc_auc", cv=5).mean()

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, timeout=seconds)
    return booster(**study.best_params).fit(X, y)


def by_flaml(X, y, seconds, seed):
    search = flaml.AutoML(estimator_list=["lgbm"], metric="roc_auc", n_jobs=1, verbose=0)
    search.fit(X, y, task="classification", time_budget=seconds, seed=seed)
    return search


SEARCHES = {
    "skeval": by_skeval,
    "skeval, ensemble": partial(by_skeval, ensemble=True),
    "Optuna": by_optuna,
    "FLAML": by_flaml,
}


def run(split, seconds, table, search):
    warnings.simplefilter("ignore")
    X, y = load(table)
    X = as_numbers(X)
    rows = np.random.default_rng(split).permutation(len(y))
    train, test = rows[:N_TRAIN], rows[N_TRAIN : N_TRAIN + N_TEST]
    with threadpool_limits(1):
        began = time.perf_counter()
        model = SEARCHES[search](X[train], y[train], seconds, split)
        taken = time.perf_counter() - began
        auc = roc_auc_score(y[test], model.predict_proba(X[test])[:, 1])
    setting = {"split": split, "budget": seconds, "table": table, "search": search}
    return setting | {"auc": round(auc, 5), "seconds": round(taken, 1)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--seconds", type=int, nargs="+", default=[20, 60])
    parser.add_argument("--jobs", type=int, default=1, help="how many searches run side by side")
    options = parser.parse_args()
    runs = product(options.splits, options.seconds, SOURCES, SEARCHES)
    save("search", Parallel(options.jobs)(delayed(run)(*each) for each in runs))


if __name__ == "__main__":
    main()
