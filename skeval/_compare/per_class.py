"""The table of each class, and the confusion matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier

from skeval._evidence.evidence import Evidence
from skeval._evidence.models import Models, every_run
from skeval._evidence.plan import Plan
from skeval._evidence.scores import column_scores
from skeval._evidence.uncertainty import Uncertainty
from skeval._inputs.encoding import positions
from skeval._kernels.base import Kernel
from skeval._kernels.labels import LabelPairs, column_totals
from skeval._kernels.means import MeanOfKernels
from skeval._notes import Note, Notes
from skeval._resampling.design import SamplingDesign
from skeval._resampling.engine import check_size
from skeval._results.evaluation import PER_CLASS
from skeval._scoring.reading import read_predictions
from skeval._scoring.responses import Responses
from skeval._scoring.scorer import get_scorer
from skeval._scoring.stored import Stored
from skeval._typing import Array, Data, Label
from skeval.metrics._confusion_matrix import count_table, ids_as_labels

_WITHOUT_CLASSES = "pass per_class=False"
_MOST_CELLS = 250_000_000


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
        truth = plan.eval_set.truth
        weight = plan.eval_set.weight
        notes: Notes = []
        metrics = [get_scorer(name)._bound for name in PER_CLASS]
        # The table is of the same labels as the first metric that reads any.
        first = next((b for b in plan.metrics.values() if b.response == "label"), metrics[0])
        reader = replace(metrics[0], threshold=first.threshold, methods=first.methods)
        predictions = read_predictions(reader, responses, plan.eval_set, notes, comparing=True)
        true = _true_classes(plan)
        kernels = tuple(
            each.metric.prepare(predictions, **each.options | {"average": None}) for each in metrics
        )
        if truth.is_matrix:
            support: Array = column_totals(truth.indicator, weight)
            if weight is None:
                support = support.astype(np.int64)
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

    @classmethod
    def mean_of(cls, tables: Sequence[Self], n_rows: int) -> Self:
        """Return the mean of the tables of some repeats, or the only one."""
        first = tables[0]
        if len(tables) == 1:
            return first
        rows = [np.arange(n_rows)] * len(tables)
        kernels = tuple(
            MeanOfKernels(parts, rows, n_rows, **parts[0].traits)
            for parts in zip(*(table.kernels for table in tables), strict=True)
        )
        labels = tuple(sorted({label for table in tables for label in table.labels}))
        matrix = None
        if all(table.matrix is not None for table in tables):
            matrix = np.zeros((len(labels), len(labels)))
            for table in tables:
                places = positions(table.labels, labels)
                matrix[np.ix_(places, places)] += table.matrix
            matrix /= len(tables)
        return replace(first, kernels=kernels, labels=labels, matrix=matrix)

    def rows(self, design: SamplingDesign, uncertainty: Uncertainty) -> tuple[Any, ...]:
        """Return each class with its support and its estimates."""
        columns = []
        for kernel in self.kernels:
            of_all = kernel.adjustment()
            sizes: Any = of_all.sizes[0]
            scores = column_scores(kernel, design, [of_all.with_sizes([size]) for size in sizes])
            columns.append([uncertainty.estimate(score) for score in scores])
        return tuple(zip(self.true, self.support, zip(*columns, strict=True), strict=True))


def class_tables(parts: Sequence[Evidence]) -> list[ClassTable]:
    """Return a table for each part. It is empty for Runs, and unless the model predicts classes."""
    if not _has_tables(parts[0].plan, parts[0].models):
        return [ClassTable()] * len(parts)
    return [_table_of(part) if part.scores else ClassTable() for part in parts]


def _table_of(part: Evidence) -> ClassTable:
    tables = [ClassTable.read(part.plan, repeat) for repeat in every_run(part.models)]
    return ClassTable.mean_of(tables, part.plan.design.n_rows)


def check_table_size(plan: Plan, models: Models, by: Data) -> None:
    """Refuse, before any work, tables that together would not fit in memory."""
    truth = plan.eval_set.truth
    if truth.is_continuous or not truth.is_hashable or not _has_tables(plan, models):
        return
    slices = plan.read_slices(by)
    n_classes = [len(_true_classes(plan))] * (1 + len(slices))
    if not truth.is_matrix:
        n_classes[1:] = [len(np.unique(truth.ids.codes[each.rows])) for each in slices]
    if plan.method.is_bootstrap:
        n_values = len(every_run(models)) * len(PER_CLASS) * sum(n_classes)
        check_size(n_values, plan.options.n_resamples, f", or {_WITHOUT_CLASSES}")
    n_cells = sum(count**2 for count in n_classes[1:])
    if n_cells > _MOST_CELLS and not truth.is_matrix:
        raise ValueError(
            f"The slices' confusion matrices would have {n_cells:,} cells; the limit is "
            f"{_MOST_CELLS:,}. Use fewer slices, or {_WITHOUT_CLASSES}."
        )


def _true_classes(plan: Plan) -> tuple[Label, ...]:
    truth = plan.eval_set.truth
    return tuple(range(truth.shape[1])) if truth.is_matrix else truth.labels.classes


def _has_tables(plan: Plan, models: Models) -> bool:
    responses, *other_runs = every_run(models)
    if other_runs and plan.folds is None:
        return False
    read = {bound.response for bound in plan.metrics.values()}
    if "label" in read:
        return True
    if plan.eval_set.truth.is_continuous or not responses.offers("predict"):
        return False
    if isinstance(responses, Stored):
        is_labels = not responses.is_plain and not responses.columns["y_pred"].is_continuous
        return is_labels and "value" not in read
    # With cv=, a model has no classes until it is fitted.
    is_tagged = hasattr(responses.estimator, "__sklearn_tags__")
    has_classes = responses.class_array(plan.eval_set.truth) is not None
    return has_classes or (is_tagged and bool(is_classifier(responses.estimator)))
