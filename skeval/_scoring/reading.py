"""Read from a model what one metric needs."""

from dataclasses import replace
from typing import Any

import numpy as np

from skeval._inputs.arrays import InputArray
from skeval._inputs.class_scores import column_classes
from skeval._inputs.encoding import Encoded
from skeval._inputs.eval_set import EvalSet, check_lengths, named_column
from skeval._inputs.options import listed
from skeval._inputs.predictions import Predictions
from skeval._inputs.suspicions import as_probabilities, checked_output
from skeval._notes import Note, Notes
from skeval._scoring.bound_metric import BoundMetric
from skeval._scoring.callables.arguments import positive_for
from skeval._scoring.responses import Responses
from skeval._scoring.stored import Stored
from skeval._scoring.threshold import Threshold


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
