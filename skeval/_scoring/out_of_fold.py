"""One repeat of a cross-validation, with its folds' responses pooled as if one model gave them."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn, Self

import numpy as np
from scipy import sparse
from sklearn.utils import get_tags

from skeval._inputs.encoding import positions
from skeval._scoring.responses import Fitted
from skeval._typing import Data, Estimator, Floats, Ints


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
