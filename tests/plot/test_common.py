"""What holds for every display."""

import importlib
import io
import pickle
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from scipy.special import expit
from sklearn.dummy import DummyClassifier

from skeval import BootstrapSearchCV, compare_predictions, evaluate_predictions, plot
from skeval.exceptions import SkevalWarning

# Mathtext would fail on the first and rewrite the second; a legend would drop the underscore.
NAMES = ["_<b>a|b_$1&^^$", "$x$"]


class Tagged(DummyClassifier):
    def __init__(self, tag=None):
        super().__init__()
        self.tag = tag


def curves(display, link=np.asarray, **options):
    return lambda task, ax: display.from_predictions(
        task.y, dict(zip(NAMES, map(link, task.scores.values()), strict=True)), ax=ax, **options
    )


def compared(scoring):
    options = {"names": NAMES, "scoring": scoring, "n_resamples": 99}
    return lambda task, ax: compare_predictions(task.y, task.a, task.b, **options).plot(ax)


def evaluated(task, ax):
    return evaluate_predictions(*np.take(NAMES, [task.y, task.a]), n_resamples=99).plot(ax)


def searched(task, ax):
    search = BootstrapSearchCV(Tagged(), {"tag": NAMES}, cv=2, n_resamples=99)
    with pytest.warns(SkevalWarning, match="All candidates have the same"):
        search.fit(task.good[:, None], task.y)
    return plot.SearchDisplay.from_search(search, ax=ax)


DRAW = {
    "roc": curves(plot.RocDisplay, n_resamples=99),
    "precision-recall": curves(plot.PrecisionRecallDisplay, n_resamples=99),
    "gain": curves(plot.GainDisplay),
    "lift": curves(plot.LiftDisplay),
    "calibration": curves(plot.CalibrationDisplay, expit, n_resamples=99),
    "decision curve": curves(plot.DecisionCurveDisplay, expit, n_resamples=99),
    "at-k": curves(plot.AtKDisplay, k=10),
    "comparison": compared("accuracy"),
    "forest": compared(["accuracy", "f1"]),
    "evaluation": evaluated,
    "search": searched,
}
every = pytest.mark.parametrize("draw", DRAW.values(), ids=DRAW)


@every
def test_names_are_drawn_as_written(task, draw):
    svg = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        draw(task, None).figure_.savefig(svg, format="svg")
    texts = [
        each.text or "" for each in ElementTree.fromstring(svg.getvalue()).findall(".//{*}text")
    ]
    assert all(any(name in text for text in texts) for name in NAMES)


@every
def test_stays_within_the_given_axes_and_pickles_publicly(task, draw):
    left, right = Figure().subplots(1, 2)
    drawn = draw(task, right)
    assert drawn.ax_ is right and drawn.figure_ is right.figure and not pyplot.get_fignums()
    assert all(ax.get_position().x0 > left.get_position().x1 for ax in drawn.axes_)
    stored = pickle.dumps(drawn)
    assert b"skeval._" not in stored and b"skeval.plot._" not in stored
    again = pickle.loads(stored)
    assert again.plot() is again and len(again.axes_) == len(drawn.axes_)


def test_takes_an_axes_for_each_panel(task):
    axes = Figure().subplots(1, 3)
    assert evaluated(task, axes[:2]).axes_ == tuple(axes[:2])
    with pytest.raises(ValueError, match="2 panels, but ax holds 3"):
        evaluated(task, axes)


def test_says_what_to_install_without_matplotlib(task, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "skeval.plot")
    for attempt in (lambda: importlib.import_module("skeval.plot"), lambda: evaluated(task, None)):
        with pytest.raises(ImportError, match=r"pip install matplotlib.*scikit-eval.*`plot` extra"):
            attempt()
