"""Compare any number of models, as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from sklearn.base import BaseEstimator

from skeval._holdout.models import by_name, default_names, fitted_models
from skeval._holdout.options import DOCS, Options
from skeval._holdout.pairs import compare_models
from skeval._inputs.eval_set import EvalSet
from skeval._public import describe
from skeval._scoring.multi import Several
from skeval._scoring.responses import Stored
from skeval._scoring.scorer import Scoring
from skeval._typing import Data, Estimator, Seed

_documented = describe(
    DOCS,
    estimators="""dict or list
        Fitted models, by name. Of each pair, the earlier one is A.""",
    predictions="""dict or list
        Each model's predictions or scores, by name, as :func:`compare_predictions` takes them.
        A DataFrame with a column for each model works too.""",
    returns="PairedBootstrapComparator\n    This object, with ``results_`` set.",
)


@describe(DOCS)
class PairedBootstrapComparator(BaseEstimator):  # type: ignore[misc]
    """Compare fitted models in pairs, with every model and metric on the same resamples.

    The models are passed to ``fit``, not to the constructor, since ``clone`` would unfit them.

    Attributes
    ----------
    results_ : ComparisonTable
        One comparison for each metric and pair.

    Examples
    --------
    >>> from skeval import PairedBootstrapComparator
    >>> y = [0, 1] * 100
    >>> predictions = {"old": [1, 0] * 20 + y[40:], "new": y, "copy": y[:160] + [1, 0] * 20}
    >>> comparator = PairedBootstrapComparator("accuracy", baseline="old", random_state=0)
    >>> [(c.name_a, c.significant) for c in comparator.fit_predictions(y, predictions).results_]
    [('new', True), ('copy', False)]
    """

    def __init__(
        self,
        scoring: Scoring | Several | None = None,
        *,
        method: str = "percentile",
        alternative: str = "two-sided",
        confidence_level: float = 0.95,
        null_difference: float = 0.0,
        n_resamples: int = 9999,
        stratify: bool = False,
        block_length: int | None = None,
        correction: str | None = "holm",
        baseline: str | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.scoring = scoring
        self.method = method
        self.alternative = alternative
        self.confidence_level = confidence_level
        self.null_difference = null_difference
        self.n_resamples = n_resamples
        self.stratify = stratify
        self.block_length = block_length
        self.correction = correction
        self.baseline = baseline
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @_documented
    def fit(
        self,
        X: Data,
        y: Data,
        *,
        estimators: Mapping[str, Estimator] | Sequence[Estimator],
        groups: Data = None,
        sample_weight: Data = None,
    ) -> Self:
        """Compare fitted models on a test set."""
        options = Options.among(self.get_params(deep=False))
        models = fitted_models(by_name(estimators, "estimators", default_names), X)
        eval_set = EvalSet.read(y, "y", sample_weight, groups, X)
        self.results_ = compare_models(eval_set, models, options)
        return self

    @_documented
    def fit_predictions(
        self,
        y_true: Data,
        predictions: Mapping[str, Data] | Sequence[Data],
        *,
        groups: Data = None,
        sample_weight: Data = None,
    ) -> Self:
        """Compare models from their stored predictions."""
        options = Options.among(self.get_params(deep=False))
        named = by_name(predictions, "predictions", _numbered)
        models = {name: Stored(each, f"predictions[{name!r}]") for name, each in named.items()}
        eval_set = EvalSet.read(y_true, "y_true", sample_weight, groups)
        self.results_ = compare_models(eval_set, models, options)
        return self


def _numbered(models: Sequence[Any]) -> list[str]:
    return [f"model {number}" for number in range(1, len(models) + 1)]
