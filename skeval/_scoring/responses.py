"""Where a model's responses come from: a fitted estimator, or stored predictions."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, get_args

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from skeval._inputs.arrays import InputArray
from skeval._inputs.copies import protected, take_rows
from skeval._inputs.encoding import plain
from skeval._inputs.eval_set import PASS_RUNS
from skeval._inputs.options import listed
from skeval._scoring.bound_metric import BoundMetric
from skeval._typing import Data, Estimator, Ints, Label, Response, ResponseMethod

RESPONSE_METHODS: tuple[str, ...] = get_args(ResponseMethod)
_ANY_SCORES = ("predict_proba", "decision_function", "predict")


class Responses(ABC):
    """One model's responses to the rows of one test set. Each is computed at most once."""

    estimator: Estimator = None

    @cached_property
    def classes(self) -> tuple[Label, ...] | None:
        classes = classes_of(self.estimator)
        if classes is None or np.ndim(classes[0]):
            return None
        return tuple(map(plain, classes))

    @abstractmethod
    def output(
        self, response: Response, methods: Sequence[str] | None, truth: InputArray
    ) -> tuple[InputArray, tuple[Label, ...] | None]:
        """Return what a metric reads, and the model's classes where they are known."""

    @property
    def inputs(self) -> Sequence[InputArray]:
        """Return the outputs that the user has stored."""
        return ()

    @abstractmethod
    def take(self, rows: Ints, X: Data) -> "Responses":
        """Return the responses to some rows, which are ``X``."""

    @abstractmethod
    def check_fits(self, bound: BoundMetric, truth: InputArray) -> None:
        """Refuse a metric that would read something other than what the user means."""

    @abstractmethod
    def offers(self, method: str) -> bool: ...

    @abstractmethod
    def respond(self, method: str, truth: InputArray, pos_label: Label = None) -> Any:
        """Return what an estimator's method returns, for a user's scorer of ``pos_label``."""

    @abstractmethod
    def class_array(self, truth: InputArray) -> Any:
        """Return ``classes_``, or None for a model without classes."""


class Fitted(Responses):
    def __init__(self, estimator: Estimator, X: Data, name: str | None = None) -> None:
        self.estimator = estimator
        self.X = X
        self.name = name or type(estimator).__name__
        # What each method has answered so far.
        self.stored: dict[str, Any] = {}
        self._columns: dict[tuple[str, bool], InputArray] = {}

    def take(self, rows: Ints, X: Data) -> "Fitted":
        part = Fitted(self.estimator, X, self.name)
        for method, values in self.stored.items():
            is_tables = isinstance(values, list) and np.ndim(values[0]) == 2
            taken = [table[rows] for table in values] if is_tables else take_rows(values, rows)
            part.stored[method] = taken
        return part

    def without_model(self, methods: Sequence[str]) -> "Fitted":
        """Return the responses of these methods, with only the little else that metrics read."""
        for method in filter(self.offers, methods):
            # One that no metric has called yet may not work, and need not.
            with suppress(Exception):
                self._response(method)
        kept = Fitted(_Outline(self.estimator), None, self.name)
        kept.stored = self.stored
        return kept

    def given(self, X: Data) -> "Fitted":
        """Return these responses with ``X`` as the rows that they answer."""
        responses = Fitted(self.estimator, X, self.name)
        responses.stored = self.stored
        return responses

    def check(self) -> None:
        if isinstance(self.estimator, list | tuple):
            raise TypeError(f"A list was passed in the place of one fitted model. {PASS_RUNS}")
        if not any(map(self.offers, RESPONSE_METHODS)):
            raise TypeError(
                f"{self.name!r} must be a fitted model with predict, predict_proba or "
                f"decision_function; got a {type(self.estimator).__name__}. For stored "
                "predictions, use the matching function, such as compare_predictions."
            )
        can_tell = isinstance(self.estimator, BaseEstimator) and hasattr(self.estimator, "fit")
        if can_tell and classes_of(self.estimator) is None:
            fix = "Fit it first or, to cross-validate it, pass cv=5."
            check_is_fitted(self.estimator, msg=f"This %(name)s instance is not fitted yet. {fix}")

    def offers(self, method: str) -> bool:
        return hasattr(self.estimator, method)

    def check_fits(self, bound: BoundMetric, truth: InputArray) -> None:
        if bound.response == "label" and self.is_clusterer:
            raise ValueError(
                f"{self.name!r} numbers its clusters arbitrarily, but {bound.name} reads those "
                "numbers as classes. Pass scoring='adjusted_rand_score', or another metric of "
                "clusterings."
            )
        is_undeclared = bound.metric.greater_is_better is None and not bound.metric.is_builtin
        if truth.is_matrix or is_undeclared or not self._is_outlier_detector:
            return
        if self._outlier_classes(truth) is None:
            raise ValueError(
                f"{truth.name} holds {listed(truth.ids.classes)}, but {self.name!r} is an outlier "
                "detector, whose labels are -1 for outliers and 1 for inliers. Use that "
                "encoding, as in np.where(is_outlier, -1, 1), with pos_label=-1 for outliers."
            )

    def class_array(self, truth: InputArray) -> Any:
        return classes_of(self.estimator)

    def respond(self, method: str, truth: InputArray, pos_label: Label = None) -> Any:
        return self._response(method)

    def _response(self, method: str) -> Any:
        if method not in self.stored:
            self.stored[method] = getattr(self.estimator, method)(protected(self.X))
        return self.stored[method]

    def output(
        self, response: Response, methods: Sequence[str] | None, truth: InputArray
    ) -> tuple[InputArray, tuple[Label, ...] | None]:
        classes = None if truth.is_matrix else self.classes or self._outlier_classes(truth)
        method = self._choose(methods or self._usual_methods(response, classes))
        by_class = method != "predict" or response not in ("label", "value")
        if (method, by_class) not in self._columns:
            column = InputArray(self._array(method, truth), f"the {method} output of {self.name!r}")
            if by_class and classes is not None:
                column = self._with_a_column_each(column, method, classes)
            self._columns[method, by_class] = column
        return self._columns[method, by_class], classes

    def _outlier_classes(self, truth: InputArray) -> tuple[Label, ...] | None:
        """An outlier detector has no ``classes_``, yet its margin faces the inliers, or 1."""
        return (-1, 1) if self._is_outlier_detector and set(truth.ids.classes) <= {-1, 1} else None

    @cached_property
    def _kind(self) -> str | None:
        return _estimator_type(self.estimator)

    @property
    def is_clusterer(self) -> bool:
        return self._kind in ("clusterer", "density_estimator")

    @property
    def _is_outlier_detector(self) -> bool:
        return self._kind == "outlier_detector"

    def _usual_methods(self, response: Response, classes: Sequence[Label] | None) -> Sequence[str]:
        if response in ("label", "value"):
            return ("predict",)
        if response == "probability":
            return ("predict_proba",)
        scores = ("decision_function", "predict_proba")
        if classes is not None and len(classes) > 2:
            return scores[::-1]
        if response == "ranking" and classes_of(self.estimator) is None:
            return (*scores, "predict")
        return scores

    def _choose(self, methods: Sequence[str]) -> str:
        offered = list(filter(self.offers, methods))
        if offered[:1] == ["decision_function"] and len(self.classes or ()) > 2 and offered[1:]:
            return offered[1] if _has_pair_margins(self.estimator) else offered[0]
        if offered:
            return offered[0]
        self.check()
        raise ValueError(
            f"This metric needs {' or '.join(methods)}, which {self.name!r} does not have. Use a "
            "model or a metric that fits; if its predict returns scores, pass "
            f"response_method={list(_ANY_SCORES)} to make_scorer, so that each gives its best."
        )

    def _array(self, method: str, truth: InputArray) -> Any:
        values = self.respond(method, truth)
        if method != "predict_proba" or not isinstance(values, list) or np.ndim(values[0]) < 2:
            return values
        # A multilabel model may give one table for each label; a constant label has one column.
        tables = zip(values, self.estimator.classes_, strict=True)
        return np.column_stack([table[:, np.equal(own, 1)].sum(axis=1) for table, own in tables])

    def _with_a_column_each(
        self, column: InputArray, method: str, classes: Sequence[Label]
    ) -> InputArray:
        if len(classes) < 2:
            raise ValueError(
                f"{self.name!r} was trained on one class only, {classes[0]!r}, so it has no "
                "scores. Train it on every class; a stratified split does."
            )
        if method == "predict":
            codes = column.labels.codes_in(classes)
            return InputArray(codes[:, None] == np.arange(len(classes)), column.name)
        if not column.is_matrix:
            values = column.array if column.array.dtype.kind == "f" else column.numbers
            other = 1 - values if method == "predict_proba" else -values
            return InputArray(np.column_stack([other, values]), column.name)
        if method == "decision_function" and _has_pair_margins(self.estimator):
            raise ValueError(
                f"{column.name} has a margin for each pair of classes, not for each class. Set "
                "decision_function_shape='ovr', or give the model a predict_proba."
            )
        return column


class _Outline:
    """What ``Fitted`` reads of a model, apart from its responses."""

    def __init__(self, model: Estimator) -> None:
        vars(self).update({name: None for name in RESPONSE_METHODS if hasattr(model, name)})
        if classes_of(model) is not None:
            self.classes_ = model.classes_
        self.decision_function_shape = "ovo" if _has_pair_margins(model) else "ovr"
        self.estimator_type = _estimator_type(model)


def classes_of(model: Estimator) -> Any:
    classes = getattr(model, "classes_", None)
    # CatBoost's regressor and ranker have the attribute, with nothing in it.
    return classes if classes is not None and len(classes) else None


def _estimator_type(model: Estimator) -> str | None:
    if isinstance(model, _Outline):
        return model.estimator_type
    if not hasattr(model, "__sklearn_tags__"):
        return None
    kind: str | None = get_tags(model).estimator_type
    return "density_estimator" if kind == "DensityEstimator" else kind


def _has_pair_margins(model: Estimator) -> bool:
    if hasattr(model, "steps"):
        return _has_pair_margins(model.steps[-1][1])
    if hasattr(model, "decision_function_shape"):
        return bool(model.decision_function_shape == "ovo")
    for inner in ("best_estimator_", "final_estimator_", "estimator_"):
        if getattr(model, inner, None) is not None:
            return _has_pair_margins(getattr(model, inner))
    return False
