"""Bring a metric, a model's responses and a test set together."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self, cast

import numpy as np

from skeval._inputs.arrays import Encoded, InputArray
from skeval._inputs.eval_set import EvalSet, check_lengths, named_column
from skeval._inputs.options import listed
from skeval._inputs.predictions import Predictions, as_probabilities, checked_output, column_classes
from skeval._kernels.base import Kernel, Negated
from skeval._kernels.means import MeanOfKernels
from skeval._notes import Note, Notes, muted
from skeval._scoring.bound_metric import BoundMetric, Threshold
from skeval._scoring.callables.declarations import positive_for
from skeval._scoring.callables.inspection import is_sklearn_scorer
from skeval._scoring.callables.recomputed import Recomputed
from skeval._scoring.callables.sklearn_kernels import agree, kernel_for, metric_of_scorer
from skeval._scoring.callables.trials import probe_metric, probe_scorer
from skeval._scoring.responses import Responses, Stored
from skeval._typing import Bools, Ints, Label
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
    # The runs or folds that this is the mean of, if there are several.
    parts: tuple["ScoredModel", ...] = ()

    @classmethod
    def mean_of(cls, parts: Sequence[Self], rows: Sequence[Ints], n_rows: int) -> Self:
        """Return the mean of some runs or folds, each of which scored its own ``rows``."""
        kernels = [part.kernel for part in parts]
        kernel = MeanOfKernels(kernels, rows, n_rows, **kernels[0].traits)
        notes = [note for part in parts for note in part.notes]
        score = float(np.mean([part.score for part in parts]))
        return cls(parts[0].bound, score, kernel, notes, (), None, parts=tuple(parts))

    def differs_from(self, other: "ScoredModel", n_rows: int) -> Bools:
        """Mark the rows where two models' outputs differ, or are not known to be the same."""
        if self.parts and other.parts:
            return self._parts_differ_from(other, n_rows)
        if not self.outputs or self._layout() != other._layout():
            return np.ones(n_rows, dtype=bool)
        return reduce(np.logical_or, map(InputArray.differs_from, self.outputs, other.outputs))

    def _parts_differ_from(self, other: "ScoredModel", n_rows: int) -> Bools:
        """Compare run with run, or fold with fold, if both models have the same ones."""
        own_rows, other_rows = (cast(MeanOfKernels, each.kernel).rows for each in (self, other))
        if list(map(len, own_rows)) != list(map(len, other_rows)):
            return np.ones(n_rows, dtype=bool)
        differs = np.zeros(n_rows, dtype=bool)
        for own, others, rows in zip(self.parts, other.parts, own_rows, strict=True):
            differs[rows] |= own.differs_from(others, len(rows))
        return differs

    def _layout(self) -> list[object]:
        """Return each output's shape and, for a table, what its columns stand for."""
        return [(c.shape, c.is_matrix and (self.classes or c.headers)) for c in self.outputs]


def score_model(
    bound: BoundMetric,
    responses: Responses,
    eval_set: EvalSet,
    *,
    comparing: bool = False,
    resamples: bool = True,
) -> ScoredModel:
    """Without ``resamples``, no faster kernel is sought for a function of scikit-learn's."""
    if eval_set.weight is not None and not bound.takes("sample_weight"):
        raise ValueError(
            f"{bound.name} takes no sample_weight. Leave the weights out, or choose a metric "
            "that takes them."
        )
    if bound.response != "estimator":
        return score_predictions(
            bound, read_predictions(bound, responses, eval_set, [], comparing), resamples
        )
    scored = _call_scorer(bound, responses, eval_set)
    if resamples and (inner := metric_of_scorer(bound)):
        # The scorer has judged the input, so a refusal here only means that it stays slow.
        with muted(), suppress(TypeError, ValueError):
            fast = score_predictions(
                inner, read_predictions(inner, responses, eval_set, []), resamples
            )
            if not fast.kernel.is_slow and agree(fast.score, scored.score, fast.outputs[0]):
                return replace(fast, notes=scored.notes)
    return scored


def _call_scorer(bound: BoundMetric, responses: Responses, eval_set: EvalSet) -> ScoredModel:
    notes: Notes = []
    call: Any = bound.metric.prepare(responses, eval_set, **bound.options)
    score = score_once(call, bound.name, notes)
    if is_sklearn_scorer(bound.function):
        responses.check_fits(bound, eval_set.truth)
    probe_scorer(bound, call, score, eval_set)
    classes = None if eval_set.truth.is_matrix else responses.classes
    return ScoredModel(bound, score, call.closed(), notes, call.outputs(), classes)


def score_predictions(
    bound: BoundMetric, predictions: Predictions, resamples: bool = True
) -> ScoredModel:
    notes, kernel = predictions.notes, bound.metric.prepare(predictions, **bound.options)
    value = score_once(kernel, bound.name, notes)
    if isinstance(kernel, Recomputed):
        probe_metric(bound, kernel, value, predictions)
        if resamples and (fast := kernel_for(kernel, value, predictions)):
            kernel, value = fast, float(fast.score([]))
    if bound.sign < 0:
        kernel, value = Negated.of(kernel), 0.0 - value
    kept = predictions if bound.metric.clips else None
    return ScoredModel(
        bound, value, kernel, notes, (predictions.output,), predictions.classes, kept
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
        output = model.predictions.output
        output = output.with_values(output.array.astype(coarsest))
        return score_predictions(model.bound, replace(model.predictions, output=output))

    return list(map(leveled, models))


def read_predictions(
    bound: BoundMetric,
    responses: Responses,
    eval_set: EvalSet,
    notes: Notes,
    comparing: bool = False,
) -> Predictions:
    if bound.threshold is not None:
        bound, responses = _at_threshold(bound, bound.threshold, responses, eval_set, notes)
    queries = queries_of(bound, eval_set)
    output, classes = responses.output(bound.response, bound.methods, eval_set.truth)
    check_lengths([eval_set.truth, output])
    output = checked_output(bound.response, eval_set.truth, output)
    if bound.response == "probability":
        output = as_probabilities(output)
    if eval_set.whole_truth is None:
        responses.check_fits(bound, eval_set.truth)
    elif classes is None:
        classes = _classes_of_whole(bound, eval_set.whole_truth, output)
    if bound.response == "value" and output.shape[1:] == (2,) and classes is not None:
        positive = positive_for(bound.function, bound.params, sorted(classes))
        output = InputArray(output.numbers[:, classes.index(positive)], output.name)
    predictions = Predictions(
        eval_set.truth,
        output,
        eval_set.weight,
        queries,
        classes,
        comparing,
        notes,
        eval_set.has_truth,
        eval_set.groups,
    )
    return (
        _with_every_true_class(predictions)
        if bound.response in ("score", "probability")
        else predictions
    )


def _classes_of_whole(bound: BoundMetric, truth: InputArray, output: InputArray) -> Any:
    """A slice may lack some of the classes that a stored output speaks of."""
    if truth.is_matrix or bound.response not in ("label", "score", "probability"):
        return None
    if output.is_matrix:
        return column_classes(Predictions(truth, output), bound.params.get("labels"))
    return truth.labels.classes


def _at_threshold(
    bound: BoundMetric, threshold: Threshold, responses: Responses, eval_set: EvalSet, notes: Notes
) -> tuple[BoundMetric, Responses]:
    """Return a plain metric, and the labels that the threshold gives for it to read."""
    methods = tuple(each for each in bound.methods or () if each != "predict")
    if not methods and responses.estimator is not None and not 0 <= threshold.level <= 1:
        raise ValueError(
            f"threshold={threshold.level:g} is not a probability. For a margin, pass "
            "response_method='decision_function' too."
        )
    of_scores = BoundMetric(
        replace(bound.metric, response="score"), methods=methods or ("predict_proba",)
    )
    labels = threshold.labels(read_predictions(of_scores, responses, eval_set, notes))
    return replace(bound, methods=None), Stored(labels.array, labels.name)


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
        column = named_column(eval_set.X, bound.query_column, "query_column")
        return InputArray(column, f"X[{bound.query_column!r}]").ids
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
        Note(
            "information",
            f"The model behind {output.name} was not trained on {listed(unseen)}, so it gives "
            "those classes no chance.",
        )
    )
    lowest = min(output.numbers.min(), 0.0)
    scores = np.pad(
        output.array if output.array.dtype.kind == "f" else output.numbers,
        [(0, 0), (0, len(unseen))],
        constant_values=2 * lowest,
    )
    return replace(predictions, output=InputArray(scores, output.name), classes=(*classes, *unseen))
