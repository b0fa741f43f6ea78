"""One repeat of a cross-validation, with its folds' responses pooled as if one model gave them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np
from scipy import sparse
from scipy.stats import rankdata
from sklearn.utils import get_tags

from skeval._inputs.arrays import InputArray
from skeval._inputs.encoding import positions
from skeval._inputs.eval_set import EvalSet
from skeval._inputs.predictions import Predictions
from skeval._notes import muted
from skeval._scoring.bound_metric import BoundMetric
from skeval._scoring.reading import queries_of
from skeval._scoring.responses import Fitted
from skeval._scoring.scored_model import ScoredModel, score_model, score_predictions
from skeval._typing import Data, Estimator, Floats, Ints

# A fold with fewer rows than this has too few ranks to tell a good model from a poor one.
FEWEST_TO_RANK = 5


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
        if "ranked_within_folds" in vars(self):
            # A slice's rows keep the ranks that they have in their whole folds.
            part.ranked_within_folds = self.ranked_within_folds.take(rows, X)
        return part

    @cached_property
    def ranked_within_folds(self) -> "OutOfFold":
        """Replace each score by its midrank in its own fold, as a share of the fold's size.

        Each fold's model has its own scale. A model that predicts only the share of positives in
        its training rows would otherwise get an AUC well below 0.5.
        """

        def ranks(scores: Floats) -> Floats:
            result = np.empty(scores.shape)
            for fold in np.unique(self.fold_of_row):
                result[self.fold_of_row == fold] = _midranks(scores[self.fold_of_row == fold])
            return result

        return self.with_scores(ranks)

    def with_scores(self, change: Callable[[Floats], Floats]) -> "OutOfFold":
        changed = OutOfFold(self.estimator, self.X, self.name)
        changed.fold_of_row = self.fold_of_row
        for method, values in self.stored.items():
            if method == "predict" and hasattr(self.estimator, "classes_"):
                changed.stored[method] = values
            elif isinstance(values, list):
                changed.stored[method] = list(map(change, values))
            else:
                changed.stored[method] = change(values)
        return changed


def pool(folds: Sequence[ScoredModel], eval_set: EvalSet) -> ScoredModel | None:
    """Score what some folds' metric read, one fold after the other, as one test set."""
    bound, classes = folds[0].bound, folds[0].classes
    if bound.response == "estimator" or not folds[0].kernel.is_size_free:
        return None
    outputs = [fold.outputs[0] for fold in folds]
    is_alike = all(fold.classes == classes for fold in folds) or not outputs[0].is_matrix
    if not is_alike or outputs[0].is_sparse:
        return None
    arrays = [output.array for output in outputs]
    if bound.response == "score":
        if not bound.metric.is_builtin or min(map(len, arrays)) < FEWEST_TO_RANK:
            return None
        arrays = list(map(_midranks, arrays))
    try:
        output = InputArray(np.concatenate(arrays), outputs[0].name)
        queries = queries_of(bound, eval_set)
        with muted():
            pooled = score_predictions(
                bound, Predictions(eval_set.truth, output, eval_set.weight, queries, classes)
            )
    except ValueError:  # metadata that was cut to one fold, for instance
        return None
    # A total grows with the rows by its nature.
    is_total = pooled.score and np.isclose(pooled.score, sum(fold.score for fold in folds))
    if not np.isfinite(pooled.score) or (is_total and len(folds) > 1):
        return None
    return pooled


def reads_only_order(bound: BoundMetric, models: Sequence[OutOfFold], eval_set: EvalSet) -> bool:
    """Whether a metric depends only on how the scores of different rows are ordered."""
    if bound.threshold is not None or bound.response in ("label", "probability"):
        return False
    if bound.metric.finds_threshold:
        return False
    if bound.is_ranking:
        # A query lies within one fold already.
        return not bound.per_query and not eval_set.truth.is_matrix
    if bound.metric.is_builtin:
        return bound.response == "score" and bound.options.get("average") not in (
            "micro",
            "samples",
        )
    # Any other function is tried on two sets of scores in the same order.
    with muted(), suppress(Exception):
        for model in models:
            alike = [model, model.with_scores(_midranks), model.with_scores(_narrow_midranks)]
            values = [score_model(bound, each, eval_set, resamples=False).score for each in alike]
            if not np.allclose(values, values[0], rtol=1e-9, atol=0):
                return False
        return True
    return False


def _midranks(scores: Floats) -> Floats:
    return np.asarray((rankdata(scores, axis=0) - 0.5) / len(scores))


def _narrow_midranks(scores: Floats) -> Floats:
    return 0.25 + _midranks(scores) / 2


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
