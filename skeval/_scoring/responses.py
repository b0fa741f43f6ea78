"""Where a model's responses come from: a fitted estimator, stored predictions, or folds."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NoReturn, Self, get_args

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from skeval._inputs.arrays import InputArray, as_array, plain, positions
from skeval._inputs.classes import classes_named, default_pair
from skeval._inputs.containers import protected, take_rows
from skeval._inputs.eval_set import PASS_RUNS
from skeval._inputs.options import did_you_mean, listed
from skeval._inputs.predictions import (
    Predictions,
    check_columns_fit_labels,
    check_only_scores,
    column_classes,
)
from skeval._scoring.bound_metric import BoundMetric
from skeval._typing import Data, Estimator, Floats, Ints, Label, Response, ResponseMethod
from skeval.metrics._custom import PER_ITEM

RESPONSE_METHODS: tuple[str, ...] = get_args(ResponseMethod)
_ANY_SCORES = ("predict_proba", "decision_function", "predict")
_ROLES = ("y_pred", "y_score")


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


class Stored(Responses):
    def __init__(self, prediction: Any, name: str) -> None:
        self.name = name
        self._roles_asked: set[str] = set()
        self.is_plain = sparse.issparse(prediction) or not isinstance(prediction, Mapping)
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

    def take(self, rows: Ints, X: Data) -> Responses:
        part = copy.copy(self)
        taken = {each: each.take(rows) for each in set(self.columns.values())}
        part.columns = {role: taken[each] for role, each in self.columns.items()}
        part._roles_asked = set()
        return part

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
        if response == "value" and methods and "predict" in methods[1:]:
            scores = self.columns.get("y_score")
            predicted = scores is None or (self.is_plain and not scores.is_continuous)
        return self._column("y_pred" if predicted else "y_score"), None

    @property
    def inputs(self) -> Sequence[InputArray]:
        return list(self.columns.values())

    def check_fits(self, bound: BoundMetric, truth: InputArray) -> None:
        scores, labels = self.columns.get("y_score"), self.columns.get("y_pred")
        if labels is None:
            return
        if bound.function in PER_ITEM:
            check_only_scores(labels, are_samples=True)
        if bound.response not in ("score", "probability") or scores is None or scores.is_sparse:
            return
        if scores.is_matrix and not labels.is_matrix and not labels.is_continuous:
            columns = column_classes(Predictions(truth, scores), bound.params.get("labels"))
            check_columns_fit_labels(labels, scores, columns)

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
        return column.numbers[
            :, positions(classes, classes_named(column.headers, classes) or classes)
        ]


def check_whose_scores(scores: InputArray, truth: InputArray) -> None:
    """Refuse one score a row where scikit-learn would guess the class that it is for."""
    if not scores.is_matrix and not default_pair(truth.labels.classes):
        raise ValueError(
            f"scikit-learn cannot tell which of {listed(truth.labels.classes)} the scores in "
            f"{scores.name} are for. Pass a column for each class, in sorted order, or use a "
            "skeval name with pos_label, as in make_scorer('roc_auc', pos_label=<label>)."
        )


class OutOfFold(Fitted):
    # The fold that tested each row, numbered within the repeat.
    fold_of_row: Ints

    @classmethod
    def of(
        cls, model: Estimator, name: str, folds: Sequence[Fitted], fold_of_row: Ints, X: Data
    ) -> Self:
        """Pool the responses of some folds, each of which has its own rows in ascending order."""
        stand_in = _WithTags if hasattr(model, "__sklearn_tags__") else _NoSingleModel
        pooled = cls(stand_in(model, folds), X, name)
        pooled.fold_of_row = fold_of_row
        order = np.argsort(np.argsort(fold_of_row, kind="stable"))
        for method in folds[0].stored:
            parts = [_with_every_class(fold, method, pooled.classes) for fold in folds]
            pooled.stored[method] = _joined(parts, order)
        return pooled

    def take(self, rows: Ints, X: Data) -> "OutOfFold":
        part = OutOfFold(self.estimator, X, self.name)
        part.stored = super().take(rows, X).stored
        part.fold_of_row = self.fold_of_row[rows]
        return part

    def folds(self) -> list[Ints]:
        """Return the rows of each fold that has any."""
        sizes = np.bincount(self.fold_of_row)
        folds = np.split(np.argsort(self.fold_of_row, kind="stable"), sizes.cumsum()[:-1])
        return [rows for rows in folds if rows.size]

    def made_up(self, values_of_shape: Callable[[tuple[int, ...]], Floats]) -> Fitted:
        """Return responses of the same form as these, but with other values."""
        changed = Fitted(self.estimator, self.X, self.name)
        for method, values in self.stored.items():
            if isinstance(values, list):
                changed.stored[method] = [values_of_shape(table.shape) for table in values]
            else:
                changed.stored[method] = values_of_shape(values.shape)
        return changed


def _with_every_class(fold: Fitted, method: str, classes: Sequence[Any] | None) -> Any:
    """Give the lowest score to any class that a fold's training rows lacked."""
    values = fold.stored[method]
    if method == "predict" or classes is None or fold.classes in (None, tuple(classes)):
        return values
    assert fold.classes is not None
    values = np.asarray(values)
    if values.ndim == 1:
        values = np.column_stack([-values, values])
    lowest = 0.0 if method == "predict_proba" else values.min() - 1
    table = np.full((len(values), len(classes)), lowest, dtype=values.dtype)
    table[:, positions(fold.classes, classes)] = values
    return table


def _joined(parts: Sequence[Any], order: Ints) -> Any:
    if sparse.issparse(parts[0]):
        return sparse.vstack(parts, format="csr")[order]
    if isinstance(parts[0], list) and np.ndim(parts[0][0]) == 2:
        # A multilabel model gives a table for each label, with one column if that was constant.
        return [
            _joined(list(map(_two_columns, tables)), order) for tables in zip(*parts, strict=True)
        ]
    return np.concatenate([np.asarray(part) for part in parts])[order]


def _two_columns(table: Floats) -> Floats:
    return np.pad(table, [(0, 0), (0, 2 - table.shape[1])])


class _NoSingleModel:
    """What the folds' models have in common. A scorer that needs more of a model is refused."""

    def __init__(self, model: Estimator, folds: Sequence[Fitted]) -> None:
        first = folds[0].estimator
        vars(self).update(dict.fromkeys(folds[0].stored, self.score))
        self.decision_function_shape = first.decision_function_shape
        if folds[0].classes is not None:
            labels = np.concatenate([fold.estimator.classes_ for fold in folds])
            self.classes_: Any = np.unique(labels)
            if all(fold.classes == folds[0].classes for fold in folds):
                self.classes_ = first.classes_
        elif hasattr(first, "classes_"):
            self.classes_ = [np.array([0, 1])] * len(first.classes_)

    def score(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise ValueError(
            "With cv=, each row is predicted by another fold's model, so a scorer can only read "
            "the predictions for X as it is given. Score those, or use compare_cv, which scores "
            "each fold's model by itself."
        )

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"With cv= there is no single fitted model, so a scorer cannot read its {name!r}. Use "
            "compare_cv, which scores each fold's model by itself."
        )


class _WithTags(_NoSingleModel):
    """scikit-learn's scorers ask for a model's tags, which its older versions seek on the class."""

    def __init__(self, model: Estimator, folds: Sequence[Fitted]) -> None:
        super().__init__(model, folds)
        self._tags = get_tags(model)

    def __sklearn_tags__(self) -> Any:
        return self._tags
