from types import SimpleNamespace

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def _leave_matplotlib_as_it_was():
    before = matplotlib.rcParams.copy()
    yield
    pyplot.close("all")
    assert matplotlib.rcParams == before


@pytest.fixture(scope="session")
def task():
    """A binary test set, with a good model's scores and a weaker one's that are full of ties."""
    rng = np.random.default_rng(0)
    y = (rng.random(400) < 0.35).astype(int)
    good, tied = 2 * y + rng.normal(size=400), np.round(y + rng.normal(size=400))
    return SimpleNamespace(
        y=y,
        good=good,
        tied=tied,
        scores={"good": good, "tied": tied},
        a=(good > 1).astype(int),
        b=(tied > 0).astype(int),
        weight=rng.random(400) * (rng.random(400) > 0.1),
    )
