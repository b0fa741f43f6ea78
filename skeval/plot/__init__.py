"""Displays that hold the numbers of a plot, and draw them with matplotlib."""

try:
    import matplotlib as _matplotlib  # noqa: F401
except ImportError as _error:
    raise ImportError(
        "Plots need matplotlib. Install it with `pip install matplotlib`, or install scikit-eval "
        "with its `plot` extra."
    ) from _error

from skeval._public import publish as _publish
from skeval.plot._at_k import AtKDisplay
from skeval.plot._comparison import ComparisonDisplay
from skeval.plot._curves import (
    CalibrationDisplay,
    DecisionCurveDisplay,
    GainDisplay,
    LiftDisplay,
    PrecisionRecallDisplay,
    RocDisplay,
)
from skeval.plot._evaluation import EvaluationDisplay
from skeval.plot._leaderboard import LeaderboardDisplay
from skeval.plot._search import SearchDisplay

__all__ = [
    "AtKDisplay",
    "CalibrationDisplay",
    "ComparisonDisplay",
    "DecisionCurveDisplay",
    "EvaluationDisplay",
    "GainDisplay",
    "LeaderboardDisplay",
    "LiftDisplay",
    "PrecisionRecallDisplay",
    "RocDisplay",
    "SearchDisplay",
]

_publish(globals())
