"""Bring a scoring, a model's responses and a test set together."""

import inspect
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from skeval._inputs.classes import positive_class
from skeval._inputs.column import Column, as_column
from skeval._inputs.encoding import Encoded, positions
from skeval._inputs.options import listed
from skeval._inputs.rows import check_paired, optional_column, query_ids, read_weights
from skeval._scoring.recipe import Recipe
from skeval._scoring.sklearn_metrics import ORDER_ONLY, known_about
from skeval._scoring.slow import MetricCall, ScorerCall
from skeval._scoring.sources import Source, as_array, check_whose_scores
from skeval._scoring.stand_in import Recording
from skeval._typing import Bools, Data, Floats, Label
from skeval._warnings import Notes
from skeval.exceptions import SkevalWarning
from skeval.metrics._class_scores import column_classes
from skeval.metrics._counts import LabelPairs
from skeval.metrics._definition import Sample, score_once
from skeval.metrics._kernel import Kernel


@dataclass(frozen=True, eq=False)
class Rows:
    """A test set, checked."""

    truth: Column
    weight: Floats | None
    groups: Encoded | None
    X: Data
    notes: Notes

    @classmethod
    def read(
        cls, y: Data, name: str, sample_weight: Data = None, groups: Data = None, X: Data = None
    ) -> "Rows":
        truth = as_column(y, name)
        weight = optional_column(sample_weight, "sample_weight")
        ids = optional_column(groups, "groups")
        notes = check_paired(truth, [weight, ids], X)
        truth.native  # noqa: B018 - reading it refuses missing values before any model runs
        return cls(truth, read_weights(weight), None if ids is None else ids.ids, X, notes)

    def queries(self, recipe: Recipe) -> Encoded | None:
        """Return the query of each row, for a mean over queries of 1-D input."""
        if not recipe.per_query or self.truth.is_matrix:
            return None
        if recipe.query_column is not None:
            if self.X is None:
                raise ValueError(
                    "query_column reads X, and stored predictions have none. Leave it out, and "
                    "pass the query ids as groups=."
                )
            return query_ids(self.X, recipe.query_column).ids
        if self.groups is None:
            raise ValueError(
                f"{recipe.name!r} is a mean over queries, but it got no query ids. Pass "
                'query_column="<name>" to make_scorer to read them from X, or pass groups=. '
                "scikit-learn's own tools hand groups to a scorer only after "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        return self.groups


@dataclass(frozen=True, eq=False)
class Prepared:
    """A model's score on a test set, and the kernel that gives it on any resample."""

    score: float
    kernel: Kernel
    # What the metric read of the model.
    outputs: tuple[Column, ...]
    classes: tuple[Label, ...] | None = None

    def differs_from(self, other: "Prepared", n_rows: int) -> Bools:
        """Mark the rows where two models' outputs differ, or are not known to be the same."""
        layouts = [
            [(column.shape, column.is_matrix and each.classes) for column in each.outputs]
            for each in (self, other)
        ]
        if not self.outputs or layouts[0] != layouts[1]:
            return np.ones(n_rows, dtype=bool)
        return reduce(np.logical_or, map(Column.differs_from, self.outputs, other.outputs))


def prepare(
    recipe: Recipe, source: Source, rows: Rows, notes: Notes, *, comparing: bool = False
) -> Prepared:
    if rows.weight is not None and not recipe.takes("sample_weight"):
        raise ValueError(
            f"{recipe.name} takes no sample_weight. Leave the weights out, or choose a metric "
            "that takes them."
        )
    kernel: Kernel
    if recipe.response is None:
        recording = Recording.of(source, rows.truth)
        X = np.arange(len(rows.truth))[:, None] if rows.X is None else rows.X
        kernel = ScorerCall(
            recipe.name, recipe.function, rows.truth.native, rows.weight, X, recording
        )
        score = score_once(kernel, recipe.name, notes)
        read = recording.responses.values()
        if recording.estimator is not None or not all(isinstance(r, np.ndarray) for r in read):
            return Prepared(score, kernel, ())
        classes = None if rows.truth.is_matrix else source.classes
        return Prepared(score, kernel, tuple(Column(each, "the output") for each in read), classes)
    sample = read_sample(recipe, source, rows, notes, comparing)
    if recipe.metric is None:
        kernel = _foreign_metric(recipe, sample)
    else:
        kernel = recipe.metric.prepare(sample, **recipe.options)
    score = recipe.sign * score_once(kernel, recipe.name, notes) + 0.0
    return Prepared(score, kernel, (sample.output,), sample.classes)


def read_sample(
    recipe: Recipe, source: Source, rows: Rows, notes: Notes, comparing: bool = False
) -> Sample:
    assert recipe.response is not None
    queries = rows.queries(recipe)
    output, classes = source.output(recipe.response, recipe.methods, rows.truth)
    notes.extend(check_paired(rows.truth, [output]))
    if recipe.response == "value" and output.shape[1:] == (2,) and classes is not None:
        output = Column(output.numbers[:, classes.index(max(classes))], output.name)
    sample = Sample(rows.truth, output, rows.weight, queries, classes, comparing, notes)
    return _with_every_true_class(sample) if recipe.response in ("score", "probability") else sample


def _with_every_true_class(sample: Sample) -> Sample:
    """Give the lowest score, or a probability of 0, to classes that the model never saw."""
    classes, output = sample.classes, sample.output
    if classes is None or output.shape[1:] != (len(classes),):
        return sample
    true = sample.truth.labels.classes
    unseen = sorted(set(true).difference(classes))
    # With less in common the two are encoded differently, which the metric then refuses.
    if not unseen or len(true) - len(unseen) < 2:
        return sample
    sample.notes.append(
        SkevalWarning(
            f"The model behind {output.name} was not trained on {listed(unseen)}, so it gives "
            "those classes no chance."
        )
    )
    lowest = min(output.numbers.min(), 0.0)
    scores = np.pad(output.numbers, [(0, 0), (0, len(unseen))], constant_values=2 * lowest)
    return replace(sample, output=Column(scores, output.name), classes=(*classes, *unseen))


def _foreign_metric(recipe: Recipe, sample: Sample) -> Kernel:
    output, params = as_array(sample.output), recipe.params
    swaps: str | None = "values"
    if recipe.response == "label" and not sample.truth.is_matrix:
        LabelPairs.read(sample)  # for its checks of the two encodings
    elif recipe.response not in ("label", "value"):
        is_known = known_about(recipe.function) is not None
        if sample.output.is_matrix and not sample.truth.is_matrix:
            columns = column_classes(sample, params.get("labels"))
            output = _in_sklearn_layout(recipe, sample.output.numbers, columns)
            if is_known and recipe.takes("labels"):
                # A resample may lack a class that has a column.
                params = {**params, "labels": sorted(columns)}
        elif is_known and "pos_label" not in params and recipe.response != "ranking":
            check_whose_scores(sample.output, sample.truth)
        if not recipe.takes("pos_label"):
            params = {name: value for name, value in params.items() if name != "pos_label"}
        if recipe.function in ORDER_ONLY and output.ndim == 1:
            swaps = "ranks"
        elif not (is_known and recipe.response == "probability"):
            swaps = None
    function = partial(recipe.function, **params)
    return MetricCall(recipe.name, function, sample.truth.native, sample.weight, output, swaps)


def _in_sklearn_layout(recipe: Recipe, scores: Floats, columns: tuple[Label, ...]) -> Any:
    """Return columns in sorted class order, or for two classes the positive one alone."""
    classes = sorted(columns)
    if len(classes) > 2:
        return scores[:, positions(classes, columns)]
    parameter = inspect.signature(recipe.function).parameters.get("pos_label")
    default = (
        None if parameter is None or parameter.default is parameter.empty else parameter.default
    )
    pos_label = recipe.params.get("pos_label", default)
    positive = classes[1] if pos_label is None else positive_class(classes, pos_label)
    return scores[:, columns.index(positive)]
