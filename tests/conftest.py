import gc
import json
import os
import random
import secrets
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_finish():
    # What the imports made lives to the end, so the garbage collector need not keep scanning it.
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """The tests run side by side, where pools of threads would only wait for each other."""
    with threadpool_limits(1):
        yield


@pytest.fixture(autouse=True)
def same_draws_on_every_run(monkeypatch):
    """A test that passes no ``random_state`` must not fail now and then on a rare draw."""
    # skeval takes its seed from secrets, and scikit-learn from NumPy's global generator.
    monkeypatch.setattr(secrets, "randbelow", random.Random(0).randrange)
    np.random.seed(0)  # noqa: NPY002


class DataSet:
    """A folder of outside data, with the answers that other tools gave on it."""

    def __init__(self, folder):
        self.folder = folder

    def table(self, name, **options):
        return pd.read_csv(self.folder / name, **options)

    def answers(self):
        return json.loads((self.folder / "expected.json").read_text())

    def expected(self, key):
        answers = self.answers()
        return (answers["published"] | answers["computed"])[key]["value"]


@pytest.fixture(scope="session")
def data():
    """Open a reference data set. They keep their own licences, so they live outside the project."""
    root = Path(__file__).parents[2] / "shared" / "data"
    if not root.is_dir():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"no data in {root}")
    return lambda name: DataSet(root / name)
