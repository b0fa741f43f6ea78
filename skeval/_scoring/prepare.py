"""Bring a scoring, a model's responses and a test set together."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from skeval._inputs.column import Column
from skeval._inputs.encoding import Encoded
from skeval._inputs.options import listed
from skeval._inputs.predictions import Sample
from skeval._inputs.rows import Rows, check_paired, query_ids
from skeval._kernels.base import Kernel
from skeval._scoring.callables.arguments import metric_call, scorer_call
from skeval._scoring.recipe import Recipe
from skeval._scoring.responses import Source
from skeval._typing import Bools, Label
from skeval._warnings import Notes
from skeval.exceptions import SkevalWarning
from skeval.metrics._definition import score_once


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
        if not self.outputs or self._layout() != other._layout():
            return np.ones(n_rows, dtype=bool)
        return reduce(np.logical_or, map(Column.differs_from, self.outputs, other.outputs))

    def _layout(self) -> list[object]:
        """Return each output's shape and, for a table, what its columns stand for."""
        return [(c.shape, c.is_matrix and (self.classes or c.headers)) for c in self.outputs]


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
        kernel = scorer_call(recipe, source, rows)
        score, recording = score_once(kernel, recipe.name, notes), kernel.recording
        read = recording.responses.values()
        if recording.estimator is not None or not all(isinstance(r, np.ndarray) for r in read):
            return Prepared(score, kernel, ())
        classes = None if rows.truth.is_matrix else source.classes
        return Prepared(score, kernel, tuple(Column(each, "the output") for each in read), classes)
    sample = read_sample(recipe, source, rows, notes, comparing)
    if recipe.metric is None:
        kernel = metric_call(recipe, sample)
    else:
        kernel = recipe.metric.prepare(sample, **recipe.options)
    score = recipe.sign * score_once(kernel, recipe.name, notes) + 0.0
    return Prepared(score, kernel, (sample.output,), sample.classes)


def read_sample(
    recipe: Recipe, source: Source, rows: Rows, notes: Notes, comparing: bool = False
) -> Sample:
    assert recipe.response is not None
    queries = queries_of(recipe, rows)
    output, classes = source.output(recipe.response, recipe.methods, rows.truth)
    notes.extend(check_paired(rows.truth, [output]))
    if recipe.response == "value" and output.shape[1:] == (2,) and classes is not None:
        output = Column(output.numbers[:, classes.index(max(classes))], output.name)
    sample = Sample(rows.truth, output, rows.weight, queries, classes, comparing, notes)
    return _with_every_true_class(sample) if recipe.response in ("score", "probability") else sample


def queries_of(recipe: Recipe, rows: Rows) -> Encoded | None:
    """Return the query of each row, for a mean over queries of 1-D input."""
    if not recipe.per_query or rows.truth.is_matrix:
        return None
    if recipe.query_column is not None:
        if rows.X is None:
            raise ValueError(
                "query_column reads X, and stored predictions have none. Leave it out, and "
                "pass the query ids as groups=."
            )
        return query_ids(rows.X, recipe.query_column).ids
    if rows.groups is None:
        raise ValueError(
            f"{recipe.name!r} is a mean over queries, but it got no query ids. Pass "
            'query_column="<name>" to make_scorer to read them from X, or pass groups=. '
            "scikit-learn's own tools hand groups to a scorer only after "
            "sklearn.set_config(enable_metadata_routing=True)."
        )
    return rows.groups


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
