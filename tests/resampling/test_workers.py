"""The same result on any workers, and faults that stop a run cleanly."""

import inspect
import os
import signal
import subprocess
import sys
import time
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import joblib
import numpy as np
import pytest
import sklearn
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

from skeval import (
    BootstrapSearchCV,
    PairedBootstrapComparator,
    compare_predictions,
    evaluate_predictions,
    leaderboard_predictions,
    make_metric,
    make_scorer,
)
from skeval._resampling import workers
from tests.helpers import ROOT, run_python, two_classifiers, two_rankers

y, a, b = two_rankers(3000)
X_small, y_small = make_classification(120, random_state=0)


def higher(function):
    return make_scorer(function, greater_is_better=True)


def everything(n_jobs, verbose=0):
    shared = {"n_resamples": 299, "random_state": 1, "n_jobs": n_jobs, "verbose": verbose}
    results = [
        compare_predictions(y, a, b, scoring="roc_auc", **shared),
        compare_predictions(y, a, b, scoring="roc_auc", sample_weight=a**2, **shared),
        compare_predictions(y, a, b, scoring="lift@10%", method="permutation", **shared),
        compare_predictions(y, a, b, scoring=higher(lambda t, s: np.mean(t * s)), **shared),
        compare_predictions(
            y, a, b, scoring=make_metric(lambda t, s: t * s, greater_is_better=True), **shared
        ),
        compare_predictions(*two_classifiers(9000, 8), **shared),
        compare_predictions(*two_classifiers(9000, 8), stratify=True, **shared),
    ]
    tree = DecisionTreeClassifier(random_state=0)
    search = BootstrapSearchCV(tree, n_iter=3, cv=3, race=True, return_train_score=True, **shared)
    search.set_params(scoring=["roc_auc", "f1"], refit="roc_auc").fit(X_small, y_small)
    found = [search.corrected_score_, *search.corrected_interval_, *search.tied_indices_]
    sliced = {"scoring": "roc_auc", "by": np.arange(len(y)) % 2, **shared}
    reports = [
        call(method=method, **sliced).to_pandas().to_json(double_precision=15)
        for call in (
            partial(evaluate_predictions, y, a),
            partial(leaderboard_predictions, y, [a, b]),
        )
        for method in ("adjusted", "delta")
    ]
    return [each.distribution.tolist() for each in results], found, search.summary(), reports


@pytest.fixture(scope="module")
def serial():
    return everything(None)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("backend", ["loky", "threading", "multiprocessing"])
def test_every_back_end_gives_the_serial_result(backend, serial, capsys):
    with joblib.parallel_config(backend=backend):
        assert everything(2, verbose=1) == serial
    assert "299/299" in capsys.readouterr().err


def test_the_default_choice_of_workers_gives_the_serial_result(serial, capsys):
    assert everything(-1) == serial
    assert capsys.readouterr() == ("", "")


def test_a_dask_cluster_gives_the_serial_result_and_gets_the_data_once(serial):
    code = """
        import os, joblib
        from distributed import Client, LocalCluster
        from skeval import evaluate_predictions
        from tests.resampling.test_workers import everything
        from tests.helpers import two_rankers

        cluster = LocalCluster(
            n_workers=1, threads_per_worker=2, host="127.0.0.1", protocol="tcp://", processes=True,
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        )
        with cluster, Client(cluster) as client, joblib.parallel_config(backend="dask"):
            print(everything(-1, verbose=1))
            scatter, sent = client.scatter, []
            client.scatter = lambda data, **options: sent.append(1) or scatter(data, **options)
            here = os.getpid()
            away = lambda truth, scores: os.getpid() != here
            result = evaluate_predictions(*two_rankers(20_000)[:2], scoring=away, n_resamples=999)
            print(len(sent), result["<lambda>"].confidence_interval.high)
    """
    assert run_python(code).splitlines() == [repr(serial), "1 1.0"]


def test_large_work_is_mapped_into_workers_and_not_copied_with_each_task():
    work, tasks = np.ones(10**6), [()] * 4

    def mapped_file(_):
        return inspect.currentframe().f_back.f_locals["packed"].filename

    assert len(set(workers.spread(mapped_file, work, tasks, 2))) == 1


def test_progress_without_tqdm(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "tqdm.auto", None)
    compare_predictions(y, a, b, scoring="ks", n_resamples=999, verbose=1)
    lines = capsys.readouterr().err.splitlines()
    assert 2 <= len(lines) <= 10
    assert lines[-1] == "Resampling: 999/999 (100%)"


@pytest.mark.filterwarnings("ignore:None of the rows")
def test_workers_get_sklearns_config_and_nothing_global_changes():
    def memory(truth, scores):
        return sklearn.get_config()["working_memory"] * np.sign(scores.std() - b.std() * 1.02)

    state, filters = np.random.get_state()[1].copy(), list(warnings.filters)  # noqa: NPY002
    with sklearn.config_context(working_memory=7), joblib.parallel_config(backend="threading"):
        result = compare_predictions(
            y, 9 * a, b / 9, scoring=higher(memory), n_resamples=299, n_jobs=2
        )
    assert set(result.distribution) == {14}
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002
    assert warnings.filters == filters


def test_calls_from_several_threads_do_not_disturb_each_other():
    def noisy(truth, scores):
        if not np.array_equal(truth, y):
            warnings.warn("heard only on resamples", stacklevel=1)
        return np.mean(truth * scores)

    def call(seed):
        scoring = higher(noisy) if seed % 2 else "roc_auc"
        return compare_predictions(y, a, b, scoring=scoring, n_resamples=299, random_state=seed)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(call, range(8))) == list(map(call, range(8)))


@pytest.mark.parametrize("fault", ["raises", "dies"])
def test_a_fault_in_a_worker_gives_its_cause_and_no_result(fault):
    here = os.getpid()

    def fragile(truth, scores):
        if os.getpid() != here:
            return os._exit(1) if fault == "dies" else 1 / 0
        return 0.0

    comparator = PairedBootstrapComparator(fragile, n_resamples=299, n_jobs=2)
    cause = "worker process.*terminated" if fault == "dies" else "division by zero"
    with joblib.parallel_config(backend="loky"), pytest.raises(Exception, match=cause):
        comparator.fit_predictions(y, [a, b])
    assert not hasattr(comparator, "results_")


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
@pytest.mark.parametrize("backend", [None, "loky"])
def test_ctrl_c_stops_a_run(backend):
    code = f"""if True:
        import joblib, signal, skeval
        from tests.helpers import two_rankers
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with joblib.parallel_config(**{ {"backend": backend} if backend else {} }):
            skeval.compare_predictions(
                *two_rankers(200_000), scoring="roc_auc", n_resamples=10**7, n_jobs=2, verbose=1
            )
    """
    process = subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE, cwd=ROOT)
    try:
        process.stderr.read(1)
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        # Left alone, it would run for an hour.
        assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]
    finally:
        process.kill()


def test_memory_does_not_grow_with_the_resamples():
    inputs = two_classifiers(1_000_000), two_rankers(50_000)
    for data, scoring in zip(inputs, ["f1", "roc_auc"], strict=True):
        tracemalloc.start()
        compare_predictions(*data, scoring=scoring, n_resamples=9999 if scoring == "f1" else 1999)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        # One byte for each row of each resample would be 100 MB or more.
        assert peak < 50e6


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_requests_past_the_limits_are_refused_under_a_cap_on_memory():
    code = """
        import resource, numpy as np, skeval
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 300 * 2**20,) * 2)
        y = np.arange(60_000) // 2
        for request in (
            lambda: skeval.compare_predictions(y, y, y, n_resamples=10**7 + 1),
            lambda: skeval.metrics.confusion_matrix(y, y),
            lambda: skeval.evaluate_predictions(y, y),
            lambda: skeval.evaluate_predictions(y, y, n_resamples=9),
            lambda: skeval.evaluate_predictions(y // 30, y // 30, by=np.arange(60_000) % 50),
            lambda: skeval.leaderboard_predictions(None, [y] * 30, by=y % 1000),
            lambda: skeval.PairedBootstrapComparator(n_resamples=10**7).fit_predictions(y, [y] * 9),
        ):
            try:
                request()
            except ValueError as error:
                print("limit" in str(error))
    """
    assert run_python(code).split() == ["True"] * 7
