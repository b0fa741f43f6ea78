"""Compare two models in one call."""

from collections.abc import Sequence
from typing import Any

from skeval._holdout.models import default_names, fitted_models
from skeval._holdout.options import DOCS, Options
from skeval._holdout.pairs import compare_models
from skeval._inputs.eval_set import EvalSet
from skeval._inputs.options import two_names
from skeval._public import describe
from skeval._scoring.multi import Several, is_several
from skeval._scoring.responses import Stored
from skeval._scoring.scorer import Scoring
from skeval._typing import Data, Estimator, Seed

RETURNS = """Comparison or ComparisonTable
    A table if ``scoring`` is a list or dict. The difference is A minus B."""


@describe(DOCS, returns=RETURNS)
def compare(
    estimator_a: Estimator,
    estimator_b: Estimator,
    X: Data,
    y: Data,
    *,
    names: Sequence[str] | None = None,
    groups: Data = None,
    sample_weight: Data = None,
    scoring: Scoring | Several | None = None,
    method: str = "percentile",
    alternative: str = "two-sided",
    confidence_level: float = 0.95,
    null_difference: float = 0.0,
    n_resamples: int = 9999,
    stratify: bool = False,
    block_length: int | None = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
    verbose: int = 0,
) -> Any:
    """Test whether one fitted model is really better than another, on held-out rows.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.svm import SVC
    >>> from skeval import compare
    >>> X, y = load_digits(return_X_y=True)
    >>> svm, bayes = (model.fit(X[:900], y[:900]) for model in (SVC(), GaussianNB()))
    >>> result = compare(svm, bayes, X[900:], y[900:], random_state=0)
    >>> round(result.difference, 2), result.significant
    (0.15, True)
    """
    options = Options.among(locals())
    models = estimator_a, estimator_b
    names = two_names(default_names(models) if names is None else names)
    responses = fitted_models(dict(zip(names, models, strict=True)), X)
    table = compare_models(EvalSet.read(y, "y", sample_weight, groups, X), responses, options)
    return table if is_several(scoring) else table[0]


@describe(DOCS, returns=RETURNS)
def compare_predictions(
    y_true: Data,
    pred_a: Data,
    pred_b: Data,
    *,
    names: Sequence[str] | None = None,
    groups: Data = None,
    sample_weight: Data = None,
    scoring: Scoring | Several | None = None,
    method: str = "percentile",
    alternative: str = "two-sided",
    confidence_level: float = 0.95,
    null_difference: float = 0.0,
    n_resamples: int = 9999,
    stratify: bool = False,
    block_length: int | None = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
    verbose: int = 0,
) -> Any:
    """Test whether one model is really better than another, from their stored predictions.

    Examples
    --------
    >>> from skeval import compare_predictions
    >>> y = [0, 1] * 100
    >>> a, b = [1, 0] * 9 + y[18:], y[:170] + [1, 0] * 15
    >>> result = compare_predictions(y, a, b, scoring="accuracy", random_state=0)
    >>> round(result.difference, 2), result.significant
    (0.06, False)
    """
    options = Options.among(locals())
    name_a, name_b = two_names(("A", "B") if names is None else names)
    eval_set = EvalSet.read(y_true, "y_true", sample_weight, groups)
    responses = {name_a: Stored(pred_a, "pred_a"), name_b: Stored(pred_b, "pred_b")}
    table = compare_models(eval_set, responses, options)
    return table if is_several(scoring) else table[0]
