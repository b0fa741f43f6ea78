"""The result of evaluating one model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from skeval._inputs.options import did_you_mean, listed
from skeval._results import methods_text, records, wording
from skeval._results.comparison import ComparisonTable
from skeval._results.records import Estimate, Result, Settings, read_estimate
from skeval._results.report import Figure, Report, Table
from skeval._results.rounding import Style
from skeval._results.wording import MOST_SLICES, leading_slices
from skeval._typing import Array, Label

if TYPE_CHECKING:
    from skeval.plot import EvaluationDisplay

PER_CLASS = ("precision", "recall", "f1")
_CLASSES_ON_A_SCREEN = 30
_MATRIX_ON_A_SCREEN = 12


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation(Result, Mapping[str, Estimate]):
    """One model's metrics, as a mapping from their names to :class:`Estimate`.

    Attributes
    ----------
    name : str
        The name of the model.
    confusion_matrix : ndarray or None
        True classes down, predicted ones across, both in the order of ``labels``.
    labels : tuple
        Every true or predicted class, sorted.
    method, confidence_level, n_resamples
        As they were asked for. The delta method has no resamples, so that is None.
    n_samples, n_units : int
        The number of rows, and of independent rows or groups.
    warnings : tuple of str
        The warnings of the call.
    settings : Settings
        Everything else needed to repeat it, including the seed.
    gaps : ComparisonTable or None
        With ``by``, the slices of each column against each other; of more than 20, each against
        the largest.
    """

    name: str
    _metrics: tuple[tuple[str, Estimate], ...]
    # Each class with its support, then its estimates in the order of PER_CLASS.
    _classes: tuple[tuple[Label, float, tuple[Estimate, ...]], ...] = ()
    confusion_matrix: Array | None = None
    labels: tuple[Label, ...] = ()
    confidence_level: float
    # The first release stored no method.
    method: str = "percentile"
    n_resamples: int | None
    n_samples: int
    n_units: int
    warnings: tuple[str, ...]
    settings: Settings
    gaps: ComparisonTable | None = None
    _slices: tuple[tuple[Label, "Evaluation"], ...] = ()
    # The metrics that are negated losses.
    _losses: tuple[str, ...] = ()
    # The metrics that have an ideal value, each with that value.
    _ideals: tuple[tuple[str, float], ...] = ()
    # The lines of the report that are not warnings.
    _remarks: tuple[str, ...] = ()

    def __getitem__(self, metric: str) -> Estimate:
        estimates = dict(self._metrics)
        if metric not in estimates:
            raise KeyError(
                f"{metric!r} was not evaluated; the result has {listed(estimates)}. Add it to "
                "scoring=." + did_you_mean(metric, estimates)
            )
        return estimates[metric]

    def __iter__(self) -> Iterator[str]:
        return iter(dict(self._metrics))

    def __len__(self) -> int:
        return len(self._metrics)

    @property
    def per_class(self) -> dict[Label, dict[str, Any]] | Any:
        """For each true class, the Estimates "precision", "recall" and "f1", and its "support".

        None where the model does not predict class labels.
        """
        return {
            label: {**dict(zip(PER_CLASS, estimates, strict=True)), "support": support}
            for label, support, estimates in self._classes
        } or None

    @property
    def slices(self) -> Mapping[Label, "Evaluation"]:
        """With ``by``, the evaluation of each slice. An undefined score there is NaN."""
        return dict(self._slices)

    def plot(self, ax: Any = None) -> "EvaluationDisplay":
        """Draw the confusion matrix beside the per-class intervals, or else the metrics."""
        from skeval.plot import EvaluationDisplay

        return EvaluationDisplay(self).plot(ax)

    def to_pandas(self, *, per_class: bool = False) -> Any:
        """Return a DataFrame with a row for each metric and slice, or for each class."""

        def row(name: str, estimate: Estimate) -> dict[str, Any]:
            bounds, error = estimate.confidence_interval._asdict(), estimate.standard_error
            return {"metric": name, "score": estimate.score, **bounds, "standard_error": error}

        if not per_class:
            return records.data_frame(
                [
                    row(*pair)
                    | {"n_samples": part.n_samples, "slice": label, "warnings": part.warnings}
                    for label, part in ((None, self), *self._slices)
                    for pair in part._metrics
                ]
            )
        return records.data_frame(
            [
                {"label": label, **row(*pair), "support": support}
                for label, support, estimates in self._classes
                for pair in zip(PER_CLASS, estimates, strict=True)
            ]
        )

    def to_dict(self) -> dict[str, Any]:
        """Return every field, fit for strict JSON. :meth:`from_dict` reads it back."""
        content = records.fields_of(self)
        content["metrics"] = dict(content.pop("_metrics"))
        content["per_class"] = [
            {"label": label, "support": support, **dict(zip(PER_CLASS, estimates, strict=True))}
            for label, support, estimates in content.pop("_classes")
        ]
        return records.stamped("Evaluation", content)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Rebuild a result from the ``to_dict`` output of this or any earlier release."""
        with records.reading("Evaluation", stored) as content:
            content["_metrics"] = tuple(
                (k, read_estimate(v)) for k, v in content.pop("metrics").items()
            )
            content["_classes"] = tuple(
                (
                    row["label"],
                    row["support"],
                    tuple(read_estimate(row[name]) for name in PER_CLASS),
                )
                for row in content.pop("per_class")
            )
            content["_losses"] = tuple(content.get("_losses", ()))
            content["_ideals"] = tuple(map(tuple, content.get("_ideals", ())))
            content["_slices"] = records.read_slices(content, cls.from_dict)
            content["gaps"] = content.get("gaps") and ComparisonTable.from_dict(content["gaps"])
            content["labels"] = tuple(content["labels"])
            if content["confusion_matrix"] is not None:
                content["confusion_matrix"] = np.array(content["confusion_matrix"])
            return records.build(cls, content)

    def methods_text(self) -> str:
        """Return a paragraph for a paper that says how this was computed."""
        rows = wording.test_set(self.n_samples, self.n_units, self.settings)
        return methods_text.paragraph(
            f"We evaluated {self.name} on {rows}.",
            methods_text.of_intervals(
                self.method, self.confidence_level, self.n_resamples, self.settings
            ),
            [methods_text.of_estimate(name, estimate) for name, estimate in self._named()],
            self.settings,
        )

    def _named(self, is_brief: bool = False) -> Iterator[tuple[str, Estimate]]:
        for metric in self:
            for label, part in self._leading(metric, is_brief).items():
                yield wording.in_slice(metric, label), part[metric]
        for label, _, estimates in self._classes:
            for metric, estimate in zip(PER_CLASS, estimates, strict=True):
                yield f"{metric} of class {label}", estimate

    def _numbers(self) -> Iterator[tuple[Sequence[Any], Any]]:
        for label, part in ((None, self), *self._slices):
            for metric, estimate in part._metrics:
                yield (metric, label, "score"), estimate.score
                for end, bound in estimate.confidence_interval._asdict().items():
                    yield (metric, label, end), bound

    def _report(self, style: Style) -> Report:
        tables = [self._metric_table(style)]
        notes = wording.from_training(each.training_share for each in self.values())
        if style.is_brief and len(self._slices) > MOST_SLICES:
            notes.append(
                f"Of {len(self._slices):,} slices, those most clearly below the whole score come "
                "first, and then those above it; to_pandas() has them all. The intervals do not "
                "allow for that choice, and the tests in gaps do."
            )
        draws = "" if self.n_resamples is None else f", {self.n_resamples:,} resamples"
        notes.append(f"Intervals: {wording.of_intervals(self.method, self.settings)}{draws}.")
        shown = self._named(style.is_brief)
        notes += wording.adjusted((name, each.adjustments) for name, each in shown)
        notes += [
            f"{metric} is reached at a threshold of {estimate.threshold:.4g}."
            for metric, estimate in self._metrics
            if estimate.threshold is not None
        ]
        n_shown = _CLASSES_ON_A_SCREEN if style.is_brief else len(self._classes)
        if self._classes:
            tables.append(self._class_table(n_shown, style))
            if any(estimate.threshold is not None for _, estimate in self._metrics):
                notes.append("The table of classes uses the model's own threshold instead.")
        if n_shown < len(self._classes):
            notes.append(f"{len(self._classes) - n_shown:,} more classes are in per_class.")
        if self.confusion_matrix is not None and len(self.labels) <= _MATRIX_ON_A_SCREEN:
            names = list(map(str, self.labels))
            counts = zip(names, self.confusion_matrix, strict=True)
            rows = [[name, *map(amount, row)] for name, row in counts]
            tables.append(Table(["true / predicted", *names], rows))
        title = f"{self.name} on {wording.test_set(self.n_samples, self.n_units, self.settings)}"
        return Report(title, tables, [*notes, *self._remarks], self.warnings)

    def _leading(self, metric: str, is_brief: bool = True) -> dict[Label, "Evaluation"]:
        """Return the whole test set, and the slices to show of one metric."""
        slices = self.slices
        estimates = {label: part[metric] for label, part in self._slices}
        labels = leading_slices(self[metric], estimates, 1 / len(self)) if is_brief else slices
        return {None: self} | {label: slices[label] for label in labels}

    def _metric_table(self, style: Style) -> Table:
        rows = []
        for metric in self:
            is_loss = metric in self._losses
            title = style.metric(metric, is_loss, dict(self._ideals).get(metric))
            for label, part in self._leading(metric, style.is_brief).items():
                place = wording.place(label, self.settings.average)
                where = [place, amount(part.n_samples)] if self._slices else []
                score, interval = _cells(part[metric], style, is_loss=is_loss)
                rows.append([title, *where, score or "undefined", interval])
        where = ["slice", "rows"] if self._slices else []
        header = ["metric", *where, "score", wording.interval_header(self.confidence_level)]
        return Table(header, rows)

    def _class_table(self, n_shown: int, style: Style) -> Table:
        shown = self._classes[:n_shown]
        wanted = [_decimals(each, style) for _, _, estimates in shown for each in estimates]
        digits = int(np.median(wanted))
        rows = []
        for label, support, estimates in shown:
            cells = [Figure(" ".join(_cells(each, style, digits))) for each in estimates]
            rows.append([str(label), *cells, amount(support)])
        return Table(["class", "precision", "recall", "F1", "support"], rows)


def amount(value: float) -> Figure:
    """Format a count, or a sum of weights."""
    if value >= 1000 or value == int(value):
        return Figure(f"{value:,.0f}")
    if value >= 10:
        return Figure(f"{value:.1f}")
    return Figure(f"{value:.3g}")


def _decimals(estimate: Estimate, style: Style) -> int:
    return style.decimals(estimate.confidence_interval, estimate.score)


def _cells(
    estimate: Estimate, style: Style, digits: int | None = None, is_loss: bool = False
) -> tuple[Figure, Figure]:
    digits = _decimals(estimate, style) if digits is None else digits
    return style.score(estimate.score, estimate.confidence_interval, digits, is_loss)
