"""Make a fitted search behave as the model that it chose."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skeval._typing import Data, Estimator


def _has(method: str) -> Callable[["Delegating"], bool]:
    def check(search: "Delegating") -> bool:
        search._check_refit(method)
        is_fitted = hasattr(search, "best_estimator_")
        for model in [search.best_estimator_] if is_fitted else search._estimators():
            getattr(model, method)
        return True

    return check


class Delegating(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    estimator: Estimator
    refit: Any
    scoring: Any
    best_estimator_: Estimator

    def _estimators(self) -> list[Estimator]:
        if isinstance(self.estimator, Mapping) and self.estimator:
            return list(self.estimator.values())
        return [self.estimator]

    def _check_refit(self, wanted: str) -> None:
        if not self.refit:
            raise AttributeError(
                f"{wanted} needs the best model, which refit=False does not fit. Pass refit=True, "
                "or fit one yourself with best_params_."
            )

    def _best(self, wanted: str) -> Estimator:
        self._check_refit(wanted)
        check_is_fitted(self)
        return self.best_estimator_

    @available_if(_has("predict"))  # type: ignore[untyped-decorator]
    def predict(self, X: Data) -> Any:
        """Call ``predict`` on the best model."""
        return self._best("predict").predict(X)

    @available_if(_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Data) -> Any:
        """Call ``predict_proba`` on the best model."""
        return self._best("predict_proba").predict_proba(X)

    @available_if(_has("predict_log_proba"))  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Data) -> Any:
        """Call ``predict_log_proba`` on the best model."""
        return self._best("predict_log_proba").predict_log_proba(X)

    @available_if(_has("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Data) -> Any:
        """Call ``decision_function`` on the best model."""
        return self._best("decision_function").decision_function(X)

    @available_if(_has("score_samples"))  # type: ignore[untyped-decorator]
    def score_samples(self, X: Data) -> Any:
        """Call ``score_samples`` on the best model."""
        return self._best("score_samples").score_samples(X)

    @available_if(_has("transform"))  # type: ignore[untyped-decorator]
    def transform(self, X: Data) -> Any:
        """Call ``transform`` on the best model."""
        return self._best("transform").transform(X)

    @available_if(_has("inverse_transform"))  # type: ignore[untyped-decorator]
    def inverse_transform(self, X: Data) -> Any:
        """Call ``inverse_transform`` on the best model."""
        return self._best("inverse_transform").inverse_transform(X)

    @property
    def classes_(self) -> Any:
        """The classes of the best model."""
        return self._best("classes_").classes_

    @property
    def n_features_in_(self) -> Any:
        """The number of features that the best model saw."""
        return self._best("n_features_in_").n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        """The names of the features that the best model saw."""
        return self._best("feature_names_in_").feature_names_in_

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), deepcopy(get_tags(self._estimators()[0]))
        tags.estimator_type = inner.estimator_type
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        tags.input_tags, tags.target_tags = inner.input_tags, inner.target_tags
        tags.target_tags.required |= isinstance(self.scoring, str)
        return tags
