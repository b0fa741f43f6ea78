"""How good is this model, and is it really better than that one?"""

from skeval import exceptions, metrics
from skeval._compare.compare import PairedBootstrapComparator, compare, compare_predictions
from skeval._compare.compare_cv import compare_cv
from skeval._compare.evaluate import evaluate, evaluate_predictions
from skeval._compare.leaderboard import leaderboard, leaderboard_predictions
from skeval._inputs.eval_set import Runs
from skeval._inputs.logs import align_scores
from skeval._inputs.rankings import AlignedRankings, align_rankings
from skeval._inputs.slices import make_slices
from skeval._public import publish as _publish
from skeval._results.comparison import Comparison, ComparisonTable
from skeval._results.evaluation import Evaluation
from skeval._results.gate import Gate
from skeval._results.leaderboard import Leaderboard, Standing
from skeval._results.records import ConfidenceInterval, Estimate, Settings
from skeval._scoring.names import get_scorer_names
from skeval._scoring.scorer import MultiScorer, Scorer, get_scorer, make_scorer
from skeval._search.compare_search import compare_search
from skeval._search.search import BootstrapSearchCV
from skeval._search.spaces import Range
from skeval._version import __version__
from skeval.metrics._custom import make_metric

__all__ = [
    "AlignedRankings",
    "BootstrapSearchCV",
    "Comparison",
    "ComparisonTable",
    "ConfidenceInterval",
    "Estimate",
    "Evaluation",
    "Gate",
    "Leaderboard",
    "MultiScorer",
    "PairedBootstrapComparator",
    "Range",
    "Runs",
    "Scorer",
    "Settings",
    "Standing",
    "__version__",
    "align_rankings",
    "align_scores",
    "compare",
    "compare_cv",
    "compare_predictions",
    "compare_search",
    "evaluate",
    "evaluate_predictions",
    "exceptions",
    "get_scorer",
    "get_scorer_names",
    "leaderboard",
    "leaderboard_predictions",
    "make_metric",
    "make_scorer",
    "make_slices",
    "metrics",
]

_publish(globals())
