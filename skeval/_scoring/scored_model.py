"""Bring a metric, a model's responses and a test set together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from skeval._inference.small_samples import Basis
from skeval._inputs.arrays import InputArray
from skeval._inputs.encoding import Encoded
from skeval._inputs.eval_set import EvalSet, check_lengths, query_ids
from skeval._inputs.options import listed
from skeval._inputs.predictions import Predictions
from skeval._inputs.suspicions import suspicions
from skeval._kernels.base import Kernel, Negated
from skeval._scoring.bound_metric import BoundMetric
from skeval._scoring.callables.arguments import positive_for
from skeval._scoring.callables.inspection import is_sklearn_scorer
from skeval._scoring.callables.recomputed import Recomputed
from skeval._scoring.callables.trials import doubts_of_metric, doubts_of_scorer
from skeval._scoring.responses import Responses
from skeval._typing import Bools, Label
from skeval._warnings import Notes
from skeval.exceptions import SkevalWarning
from skeval.metrics._definition import score_once


@dataclass(frozen=True, eq=False)
class ScoredModel:
    """A model's score on a test set, and the kernel that gives it on any resample.

    In both, greater is better.
    """

    bound: BoundMetric
    score: float
    kernel: Kernel
    notes: Notes
    # What the metric read of the model.
    outputs: tuple[InputArray, ...]
    classes: tuple[Label, ...] | None
    # Kept only if the model may have to be scored again, at a lower precision.
    predictions: Predictions | None = None

    @cached_property
    def basis(self) -> Basis | None:
        return self.kernel.basis()

    def differs_from(self, other: "ScoredModel", n_rows: int) -> Bools:
        """Mark the rows where two models' outputs differ, or are not known to be the same."""
        if not self.outputs or self._layout() != other._layout():
            return np.ones(n_rows, dtype=bool)
        return reduce(np.logical_or, map(InputArray.differs_from, self.outputs, other.outputs))

    def _layout(self) -> list[object]:
        """Return each output's shape and, for a table, what its columns stand for."""
        return [(c.shape, c.is_matrix and (self.classes or c.headers)) for c in self.outputs]


def score_model(
    bound: BoundMetric, responses: Responses, eval_set: EvalSet, *, comparing: bool = False
) -> ScoredModel:
    if eval_set.weight is not None and not bound.takes("sample_weight"):
        raise ValueError(
            f"{bound.name} takes no sample_weight. Leave the weights out, or choose a metric "
            "that takes them."
        )
    notes: Notes = []
    if bound.response == "estimator":
        call: Any = bound.metric.prepare(responses, eval_set, **bound.options)
        score = score_once(call, bound.name, notes)
        if is_sklearn_scorer(bound.function):
            notes += responses.doubts(bound, eval_set.truth)
        notes += doubts_of_scorer(bound, call, score, eval_set)
        classes = None if eval_set.truth.is_matrix else responses.classes
        return ScoredModel(bound, score, call.closed(), notes, call.outputs(), classes)
    predictions = read_predictions(bound, responses, eval_set, notes, comparing)
    return _score(bound, predictions)


def _score(bound: BoundMetric, predictions: Predictions) -> ScoredModel:
    notes, unsigned = predictions.notes, bound.metric.prepare(predictions, **bound.options)
    kernel = unsigned if bound.sign > 0 else Negated.of(unsigned)
    score = score_once(kernel, bound.name, notes)
    if isinstance(unsigned, Recomputed):
        notes += doubts_of_metric(bound, unsigned, score, predictions)
    kept = predictions if bound.metric.clips else None
    return ScoredModel(
        bound, score, kernel, notes, (predictions.output,), predictions.classes, kept
    )


def at_one_precision(models: Sequence[ScoredModel]) -> list[ScoredModel]:
    """Score models of one metric at the precision of the coarsest, if the metric clips by that."""

    def precision(predictions: Predictions) -> Any:
        dtype = predictions.output.array.dtype
        return np.dtype(dtype if dtype.kind == "f" else np.float64)

    coarsest = min(
        (precision(each.predictions) for each in models if each.predictions), default=None
    )

    def leveled(model: ScoredModel) -> ScoredModel:
        if model.predictions is None or precision(model.predictions) == coarsest:
            return model
        output = model.predictions.output.as_type(coarsest)
        return _score(model.bound, replace(model.predictions, output=output))

    return list(map(leveled, models))


def read_predictions(
    bound: BoundMetric,
    responses: Responses,
    eval_set: EvalSet,
    notes: Notes,
    comparing: bool = False,
) -> Predictions:
    queries = queries_of(bound, eval_set)
    output, classes = responses.output(bound.response, bound.methods, eval_set.truth)
    check_lengths([eval_set.truth, output])
    notes += suspicions(bound.response, eval_set.truth, output)
    notes += responses.doubts(bound, eval_set.truth)
    if bound.response == "value" and output.shape[1:] == (2,) and classes is not None:
        positive = positive_for(bound.function, bound.params, sorted(classes))
        output = InputArray(output.numbers[:, classes.index(positive)], output.name)
    predictions = Predictions(
        eval_set.truth, output, eval_set.weight, queries, classes, comparing, notes
    )
    return (
        _with_every_true_class(predictions)
        if bound.response in ("score", "probability")
        else predictions
    )


def queries_of(bound: BoundMetric, eval_set: EvalSet) -> Encoded | None:
    """Return the query of each row, for a mean over queries of 1-D input."""
    if not bound.per_query or eval_set.truth.is_matrix:
        return None
    if bound.query_column is not None:
        if eval_set.X is None:
            raise ValueError(
                "query_column reads X, and stored predictions have none. Leave it out, and "
                "pass the query ids as groups=."
            )
        return query_ids(eval_set.X, bound.query_column).ids
    if eval_set.groups is None:
        raise ValueError(
            f"{bound.name!r} is a mean over queries, but it got no query ids. Pass "
            'query_column="<name>" to make_scorer to read them from X, or pass groups=. '
            "scikit-learn's own tools hand groups to a scorer only after "
            "sklearn.set_config(enable_metadata_routing=True)."
        )
    return eval_set.groups


def _with_every_true_class(predictions: Predictions) -> Predictions:
    """Give the lowest score, or a probability of 0, to classes that the model never saw."""
    classes, output = predictions.classes, predictions.output
    if classes is None or output.shape[1:] != (len(classes),):
        return predictions
    true = predictions.truth.labels.classes
    unseen = sorted(set(true).difference(classes))
    # With less in common the two are encoded differently, which the metric then refuses.
    if not unseen or len(true) - len(unseen) < 2:
        return predictions
    predictions.notes.append(
        SkevalWarning(
            f"The model behind {output.name} was not trained on {listed(unseen)}, so it gives "
            "those classes no chance."
        )
    )
    lowest = min(output.numbers.min(), 0.0)
    scores = np.pad(
        output.array if output.array.dtype.kind == "f" else output.numbers,
        [(0, 0), (0, len(unseen))],
        constant_values=2 * lowest,
    )
    return replace(predictions, output=InputArray(scores, output.name), classes=(*classes, *unseen))
