"""The options of a comparison: their checks and their documentation."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from skeval._inference.corrections import CORRECTIONS
from skeval._inference.hypothesis import ALTERNATIVES, Hypothesis
from skeval._inputs import options
from skeval._resampling.engine import check_size
from skeval._typing import Seed

_CHECKS = {
    "method": options.one_of("percentile", "shift", "permutation", "mcnemar", "delong"),
    "alternative": options.one_of(*ALTERNATIVES),
    "confidence_level": options.probability,
    "null_difference": options.finite,
    "n_resamples": options.count,
    "stratify": options.flag,
    "block_length": options.optional(options.count),
    "correction": options.one_of(*CORRECTIONS),
    "n_jobs": options.jobs,
    "verbose": options.verbosity,
}


@dataclass(frozen=True)
class Options:
    scoring: Any = None
    method: str = "percentile"
    alternative: str = "two-sided"
    confidence_level: float = 0.95
    null_difference: float = 0.0
    n_resamples: int = 9999
    stratify: bool = False
    block_length: int | None = None
    correction: str | None = None
    baseline: Any = None
    n_jobs: int | None = None
    random_state: Seed = None
    verbose: int = 0

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Self:
        """Pick and check the options among a public function's arguments."""
        given = {each.name: arguments[each.name] for each in fields(cls) if each.name in arguments}
        for name in given:
            if name in _CHECKS:
                _CHECKS[name](name, given[name])
        given |= {
            name: int(given[name]) for name in ("n_resamples", "block_length") if given.get(name)
        }
        given |= {k: float(given[k]) for k in ("confidence_level", "null_difference") if k in given}
        check_size(1, given.get("n_resamples", 0))
        return cls(**given)

    def hypothesis(self, scale: float = 1.0) -> Hypothesis:
        return Hypothesis(self.alternative, self.confidence_level, self.null_difference, scale)


_MODEL = "estimator\n    A fitted model or pipeline. It is never refitted or changed."
_PREDICTION = """array-like or dict
    A model's predictions, or its scores, whichever the metric reads. For metrics of both kinds,
    ``{"y_pred": ..., "y_score": ...}``."""
_TRUTH = "array-like\n    The true labels, grades or values."
DOCS = {
    **dict.fromkeys(("estimator", "estimator_a", "estimator_b"), _MODEL),
    **dict.fromkeys(("pred", "pred_a", "pred_b"), _PREDICTION),
    **dict.fromkeys(("y", "y_true"), _TRUTH),
    "X": """object
        The rows, in whatever form the models take: arrays, text, DataFrames, sparse matrices.""",
    "name": "str, optional\n    What to call the model in the report.",
    "names": "pair of str, optional\n    What to call the two models in the report.",
    "groups": """array-like of shape (n_samples,), optional
        The independent unit of each row, such as its patient. Whole groups are resampled, and
        they are the queries of a ``mean_`` metric.""",
    "sample_weight": """array-like of shape (n_samples,), optional
        Weights for the metric. Rows are still drawn uniformly.""",
    "scoring": """str, callable, list or dict, optional
        A scorer name, a scorer of skeval or scikit-learn, a function of ``(y_true, y_pred)`` or
        of ``(estimator, X, y)``, or several of these. The default is "f1_macro" for class labels
        and "neg_root_mean_squared_error" for continuous targets.""",
    "method": """{"percentile", "shift", "permutation", "mcnemar", "delong"}, default="percentile"
        The test. "mcnemar" is for accuracy, and "delong" for binary AUC.""",
    "alternative": """{"two-sided", "greater", "less"}, default="two-sided"
        "greater" asks only whether A is better than B, and "less" only whether it is worse.""",
    "confidence_level": """float, default=0.95
        The level of the intervals. Tests are at one minus this.""",
    "null_difference": """float, default=0.0
        The difference to test against. For non-inferiority, pass minus the margin, with
        ``alternative="greater"``.""",
    "n_resamples": "int, default=9999\n    How many resamples to draw, at most 10 million.",
    "stratify": """bool, default=False
        Keep each class's count fixed. This is right only if the study's design fixed them.""",
    "block_length": """int, optional
        For rows in time order, resample runs of this many consecutive rows.""",
    "correction": """{"holm", "fdr_bh"} or None, default="holm"
        How to adjust the p-values of each metric for the number of pairs.""",
    "baseline": """str, optional
        Compare each model with this one, which is then B, and not all pairs.""",
    "n_jobs": """int, optional
        The number of joblib workers; -1 is all cores. It never changes the result.""",
    "random_state": """int, RandomState or Generator, optional
        The seed. One seed gives one result within a release.""",
    "verbose": "int, default=0\n    1 shows progress on standard error.",
}
