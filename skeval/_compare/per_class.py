"""The table of each class, and the confusion matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from skeval._evidence.delta import ratio_errors
from skeval._evidence.diagnostics import too_small
from skeval._evidence.evidence import Evidence
from skeval._evidence.plan import Plan
from skeval._inference.resampled import Resampled
from skeval._inference.score_intervals import normal_interval, score_interval
from skeval._inference.small_samples import Proportion
from skeval._kernels.base import Kernel
from skeval._kernels.labels import LabelPairs, column_totals
from skeval._notes import Note, Notes
from skeval._resampling.design import SamplingDesign
from skeval._resampling.engine import check_size
from skeval._results.evaluation import PER_CLASS, Estimate
from skeval._results.records import within
from skeval._scoring.reading import read_predictions
from skeval._scoring.responses import Responses
from skeval._scoring.scorer import get_scorer
from skeval._scoring.stored import Stored
from skeval._typing import Array, Label
from skeval.metrics._confusion_matrix import count_table, ids_as_labels

_WITHOUT_CLASSES = "pass per_class=False"


@dataclass(frozen=True, eq=False)
class ClassTable:
    true: tuple[Label, ...] = ()
    support: Sequence[float] = ()
    # In the order of PER_CLASS, each with a value for each true class.
    kernels: tuple[Kernel, ...] = ()
    labels: tuple[Label, ...] = ()
    matrix: Array | None = None
    notes: Notes = field(default_factory=list)

    @classmethod
    def read(cls, plan: Plan, responses: Responses) -> Self:
        truth, weight, notes = plan.eval_set.truth, plan.eval_set.weight, Notes()
        metrics = [get_scorer(name)._bound for name in PER_CLASS]
        # The table is of the same labels as the first metric that reads any.
        first = next((b for b in plan.metrics.values() if b.response == "label"), metrics[0])
        reader = replace(metrics[0], threshold=first.threshold, methods=first.methods)
        predictions = read_predictions(reader, responses, plan.eval_set, notes, comparing=True)
        true = tuple(range(truth.shape[1])) if truth.is_matrix else truth.labels.classes
        if plan.options.method != "delta":
            check_size(
                len(metrics) * len(true), plan.options.n_resamples, f", or {_WITHOUT_CLASSES}"
            )
        kernels = tuple(
            each.metric.prepare(predictions, **each.options | {"average": None}) for each in metrics
        )
        if truth.is_matrix:
            support: Array = column_totals(truth.indicator, weight)
            support = support.astype(np.int64) if weight is None else support
            return cls(true, support.tolist(), kernels, true, notes=notes)
        pairs = LabelPairs.read(replace(predictions, notes=[]))
        labels = tuple(sorted(pairs.classes))
        matrix = None
        if too_many := ids_as_labels(pairs, predictions.output.name):
            notes.append(Note("information", f"There is no confusion matrix. {too_many}"))
        else:
            matrix = count_table(pairs, labels, weight, _WITHOUT_CLASSES)
        support = np.bincount(truth.labels.codes, weight)
        return cls(true, support.tolist(), kernels, labels, matrix, notes)

    def notes_beside(self, others: Notes) -> Notes:
        """Return the table's notes. A rare class is noted unless a small sample already is."""
        if not self.kernels or any(note.is_about_sample_size for note in others):
            return self.notes
        return self.notes + too_small("each class", self.kernels[0])

    def rows(self, evidence: Evidence) -> tuple[Any, ...]:
        """Return each class with its support and its estimates."""
        design, level = evidence.plan.design, evidence.plan.options.confidence_level
        columns = []
        for i, kernel in enumerate(self.kernels):
            basis: Any = kernel.basis()
            bases = [basis._replace(size=size) for size in basis.size]
            if evidence.is_delta:
                columns.append(_by_delta(kernel, bases, design, level))
            else:
                pairs = zip(evidence.more_scores[i], bases, strict=True)
                columns.append([_by_resamples(score, level, own) for score, own in pairs])
        return tuple(zip(self.true, self.support, zip(*columns, strict=True), strict=True))


def _by_resamples(score: Resampled, level: float, basis: Proportion) -> Estimate:
    interval = within((0, 1), score_interval(score, level, basis))
    return Estimate(float(score.observed), interval, score.standard_error, score.n_undefined)


def _by_delta(
    kernel: Any, bases: Sequence[Proportion], design: SamplingDesign, level: float
) -> list[Estimate]:
    top, bottom = kernel.rule.ratio.terms(kernel.counts_by_row())
    errors = ratio_errors(top, bottom, design)
    estimates = []
    for score, error, basis in zip(kernel.score([]).tolist(), errors.tolist(), bases, strict=False):
        ends = normal_interval(score, error, level, basis, design.n_groups)
        estimates.append(Estimate(score, within((0, 1), ends), error))
    return estimates


def predicts_classes(plan: Plan, responses: Responses) -> bool:
    read = {bound.response for bound in plan.metrics.values()}
    if "label" in read:
        return True
    if plan.eval_set.truth.is_continuous or not responses.offers("predict"):
        return False
    if isinstance(responses, Stored):
        is_labels = not responses.is_plain and not responses.columns["y_pred"].is_continuous
        return is_labels and "value" not in read
    return responses.class_array(plan.eval_set.truth) is not None
