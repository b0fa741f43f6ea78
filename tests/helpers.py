import subprocess
import sys
import textwrap
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st

ROOT = Path(__file__).parents[1]
AWKWARD_NAME = "<b>a|b_$1&"

rngs = st.integers(0, 2**32).map(np.random.default_rng)
small_samples = pytest.mark.filterwarnings("ignore::skeval.exceptions.SkevalWarning")


@contextmanager
def quiet():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        yield


def close(actual, expected, tolerance=1e-12):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def noisy_labels(rng, y, accuracy):
    return np.where(rng.random(len(y)) < accuracy, y, rng.permutation(y))


def two_classifiers(n=400, n_classes=2, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n)
    return y, noisy_labels(rng, y, 0.7), noisy_labels(rng, y, 0.6)


def two_rankers(n=400, seed=0):
    rng = np.random.default_rng(seed)
    y = (rng.random(n) < 0.4).astype(int)
    return y, 1.2 * y + rng.normal(size=n), np.round(y + rng.normal(size=n), 1)


def run_python(code, *arguments, **options):
    """Run code in a new interpreter, and return what it prints."""
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, timeout=120, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


few_rows = pytest.mark.filterwarnings("ignore::skeval.exceptions.SmallSampleWarning")
