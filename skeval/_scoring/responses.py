"""Where a model's responses come from: a fitted estimator, or stored predictions."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from sklearn.base import BaseEstimator, is_outlier_detector
from sklearn.utils.validation import check_is_fitted

from skeval._inputs.arrays import InputArray
from skeval._inputs.classes import default_pair
from skeval._inputs.copies import protected
from skeval._inputs.encoding import plain, positions
from skeval._inputs.options import did_you_mean, listed
from skeval._typing import Array, Data, Estimator, Label
from skeval.metrics._definition import Response

ResponseMethod: TypeAlias = Literal["predict", "predict_proba", "decision_function"]
RESPONSE_METHODS: tuple[str, ...] = get_args(ResponseMethod)
_ROLES = ("y_pred", "y_score")


class Responses(ABC):
    """One model's responses to the rows of one test set. Each is computed at most once."""

    estimator: Estimator = None

    @cached_property
    def classes(self) -> tuple[Label, ...] | None:
        classes = getattr(self.estimator, "classes_", None)
        if classes is None or np.ndim(classes[0]):
            return None
        return tuple(map(plain, classes))

    @abstractmethod
    def output(
        self, response: Response, methods: Sequence[str] | None, truth: InputArray
    ) -> tuple[InputArray, tuple[Label, ...] | None]:
        """Return what a metric reads, and the model's classes where they are known."""

    @abstractmethod
    def offers(self, method: str) -> bool: ...

    @abstractmethod
    def respond(self, method: str, truth: InputArray, pos_label: Label = None) -> Any:
        """Return what an estimator's method returns, for a foreign scorer of ``pos_label``."""

    @abstractmethod
    def class_array(self, truth: InputArray) -> Any:
        """Return ``classes_``, or None for a model without classes."""


class Fitted(Responses):
    def __init__(self, estimator: Estimator, X: Data, name: str | None = None) -> None:
        self.estimator = estimator
        self.X = X
        self.name = name or type(estimator).__name__
        self._responses: dict[str, Any] = {}
        self._columns: dict[tuple[str, bool], InputArray] = {}

    def check(self) -> None:
        if not any(map(self.offers, RESPONSE_METHODS)):
            raise TypeError(
                f"{self.name!r} must be a fitted model with predict, predict_proba or "
                f"decision_function; got a {type(self.estimator).__name__}. For stored "
                "predictions, use the matching function, such as compare_predictions."
            )
        can_tell = isinstance(self.estimator, BaseEstimator) and hasattr(self.estimator, "fit")
        if can_tell and not hasattr(self.estimator, "classes_"):
            check_is_fitted(self.estimator)

    def offers(self, method: str) -> bool:
        return hasattr(self.estimator, method)

    def class_array(self, truth: InputArray) -> Any:
        return getattr(self.estimator, "classes_", None)

    def respond(self, method: str, truth: InputArray, pos_label: Label = None) -> Any:
        if method not in self._responses:
            self._responses[method] = getattr(self.estimator, method)(protected(self.X))
        return self._responses[method]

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
        if hasattr(self.estimator, "__sklearn_tags__") and is_outlier_detector(self.estimator):
            return (-1, 1) if set(truth.ids.classes) <= {-1, 1} else None
        return None

    def _usual_methods(self, response: Response, classes: Sequence[Label] | None) -> Sequence[str]:
        if response in ("label", "value"):
            return ("predict",)
        if response == "probability":
            return ("predict_proba",)
        scores = ("decision_function", "predict_proba")
        if classes is not None and len(classes) > 2:
            return scores[::-1]
        if response == "ranking" and not hasattr(self.estimator, "classes_"):
            return (*scores, "predict")
        return scores

    def _choose(self, methods: Sequence[str]) -> str:
        for method in methods:
            if self.offers(method):
                return method
        self.check()
        raise ValueError(
            f"This metric needs {' or '.join(methods)}, which {self.name!r} does not have. Use a "
            "model or a metric that fits; if its predict returns scores, pass "
            "response_method='predict' to make_scorer."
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
            other = 1 - column.numbers if method == "predict_proba" else -column.numbers
            return InputArray(np.column_stack([other, column.numbers]), column.name)
        if method == "decision_function" and _has_pair_margins(self.estimator):
            raise ValueError(
                f"{column.name} has a margin for each pair of classes, not for each class. Set "
                "decision_function_shape='ovr', or give the model a predict_proba."
            )
        return column


def _has_pair_margins(model: Estimator) -> bool:
    if hasattr(model, "steps"):
        return _has_pair_margins(model.steps[-1][1])
    if hasattr(model, "decision_function_shape"):
        return bool(model.decision_function_shape == "ovo")
    for inner in ("best_estimator_", "final_estimator_", "estimator_"):
        if getattr(model, inner, None) is not None:
            return _has_pair_margins(getattr(model, inner))
    return False


class Stored(Responses):
    def __init__(self, prediction: Any, name: str) -> None:
        self.name = name
        self._roles_asked: set[str] = set()
        self.is_plain = not isinstance(prediction, Mapping)
        if self.is_plain:
            self.columns = dict.fromkeys(_ROLES, InputArray(prediction, name))
            return
        for key in prediction or [None]:
            if key not in _ROLES:
                raise ValueError(
                    f"{name} is a dict, so its keys must be 'y_pred', 'y_score' or both; got "
                    f"{listed(prediction) or 'none'}." + did_you_mean(key, _ROLES)
                )
        self.columns = {key: InputArray(prediction[key], f"{name}[{key!r}]") for key in prediction}

    def _column(self, role: str) -> InputArray:
        self._roles_asked.add(role)
        column = self.columns.get(role)
        doubled = len(self._roles_asked) == 2 and self.is_plain
        if column is None or (doubled and not column.is_continuous):
            needs = "both predictions and scores" if doubled else repr(role)
            raise ValueError(
                f"The metrics need {needs}, which {self.name} does not give. Pass "
                "{'y_pred': <predictions>, 'y_score': <scores>}."
            )
        return column

    def output(
        self, response: Response, methods: Sequence[str] | None, truth: InputArray
    ) -> tuple[InputArray, None]:
        predicted = response in ("label", "value") and (not methods or methods[0] == "predict")
        return self._column("y_pred" if predicted else "y_score"), None

    def offers(self, method: str) -> bool:
        column = self.columns.get("y_pred" if method == "predict" else "y_score")
        return column is not None and not (method == "decision_function" and column.is_matrix)

    def class_array(self, truth: InputArray) -> Any:
        if truth.is_continuous:
            return None
        return np.arange(truth.shape[1]) if truth.is_matrix else np.array(truth.labels.classes)

    def respond(self, method: str, truth: InputArray, pos_label: Label = None) -> Any:
        if method == "predict":
            return as_array(self._column("y_pred"))
        column = self._column("y_score")
        check_whose_scores(column, truth)
        if not column.is_matrix:
            # The scores are for the positive class, where an estimator's are for the last.
            is_last, scores = pos_label in (None, 1), column.numbers
            if method == "decision_function":
                return scores if is_last else -scores
            return np.column_stack([1 - scores, scores] if is_last else [scores, 1 - scores])
        if truth.is_matrix or column.shape[1] != len(classes := truth.labels.classes):
            return column.numbers
        return column.numbers[:, positions(classes, column.in_column_order(classes))]


def check_whose_scores(scores: InputArray, truth: InputArray) -> None:
    """Refuse one score a row where scikit-learn would guess the class that it is for."""
    if not scores.is_matrix and not default_pair(truth.labels.classes):
        raise ValueError(
            f"scikit-learn cannot tell which of {listed(truth.labels.classes)} the scores in "
            f"{scores.name} are for. Pass a column for each class, in sorted order, or use a "
            "skeval name with pos_label, as in make_scorer('roc_auc', pos_label=<label>)."
        )


def as_array(column: InputArray) -> Array:
    """Return an output for a user's function, without an index that pandas would align on."""
    return column.array if hasattr(column.native, "iloc") else column.native
