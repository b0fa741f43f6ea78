"""A model's responses, from predictions that the user has stored."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from skeval._inputs.arrays import InputArray, as_array
from skeval._inputs.class_scores import column_classes
from skeval._inputs.classes import default_pair
from skeval._inputs.encoding import positions
from skeval._inputs.headers import classes_named
from skeval._inputs.options import did_you_mean, listed
from skeval._inputs.predictions import Predictions
from skeval._inputs.suspicions import check_columns_fit_labels, check_only_scores
from skeval._scoring.bound_metric import BoundMetric
from skeval._scoring.responses import Responses
from skeval._typing import Data, Ints, Label, Response
from skeval.metrics._custom import PER_ITEM

_ROLES = ("y_pred", "y_score")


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
