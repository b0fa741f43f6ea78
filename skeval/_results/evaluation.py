"""The result of evaluating one model."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from skeval._inputs.options import did_you_mean, listed
from skeval._results import records, rounding, wording
from skeval._results.records import ConfidenceInterval, Result, Settings
from skeval._results.report import Figure, Report, Table
from skeval._typing import Array, Label

if TYPE_CHECKING:
    from skeval.plot import EvaluationDisplay

PER_CLASS = ("precision", "recall", "f1")
_CLASSES_ON_A_SCREEN = 30
_MATRIX_ON_A_SCREEN = 12


@dataclass(frozen=True)
class Estimate:
    """A score with its uncertainty.

    Attributes
    ----------
    score : float
        The value on the whole test set.
    confidence_interval : ConfidenceInterval
        Its two-sided percentile interval, within the metric's range.
    standard_error : float
        The standard deviation over the resamples where it is defined.
    n_undefined : int
        On how many resamples it is not.
    """

    score: float
    confidence_interval: ConfidenceInterval
    standard_error: float
    n_undefined: int = 0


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
    confidence_level, n_resamples
        As they were asked for.
    n_samples, n_units : int
        The number of rows, and of independent rows or groups.
    warnings : tuple of str
        The warnings of the call.
    settings : Settings
        Everything else needed to repeat it, including the seed.
    """

    name: str
    _metrics: tuple[tuple[str, Estimate], ...]
    # Each class with its support, then its estimates in the order of PER_CLASS.
    _classes: tuple[tuple[Label, float, tuple[Estimate, ...]], ...] = ()
    confusion_matrix: Array | None = None
    labels: tuple[Label, ...] = ()
    confidence_level: float
    n_resamples: int
    n_samples: int
    n_units: int
    warnings: tuple[str, ...]
    settings: Settings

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

    def plot(self, ax: Any = None) -> "EvaluationDisplay":
        """Draw the confusion matrix beside the per-class intervals, or else the metrics."""
        from skeval.plot import EvaluationDisplay

        return EvaluationDisplay(self).plot(ax)

    def to_pandas(self, *, per_class: bool = False) -> Any:
        """Return a DataFrame with a row for each metric, or for each class and its metrics."""

        def row(name: str, estimate: Estimate) -> dict[str, Any]:
            bounds, error = estimate.confidence_interval._asdict(), estimate.standard_error
            return {"metric": name, "score": estimate.score, **bounds, "standard_error": error}

        if not per_class:
            return records.data_frame([row(*pair) for pair in self._metrics])
        return records.data_frame(
            [
                {"label": label, **row(*pair), "support": support}
                for label, support, estimates in self._classes
                for pair in zip(PER_CLASS, estimates, strict=True)
            ]
        )

    def to_dict(self) -> dict[str, Any]:
        """Return every field, fit for strict JSON. :meth:`from_dict` reads it back."""
        content = records.to_json(self)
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
            content["_metrics"] = tuple((k, _read(v)) for k, v in content.pop("metrics").items())
            content["_classes"] = tuple(
                (row["label"], row["support"], tuple(_read(row[name]) for name in PER_CLASS))
                for row in content.pop("per_class")
            )
            content["labels"] = tuple(content["labels"])
            if content["confusion_matrix"] is not None:
                content["confusion_matrix"] = np.array(content["confusion_matrix"])
            return records.build(cls, content)

    def _report(self, *, whole: bool) -> Report:
        header = ["metric", "score", wording.interval_header(self.confidence_level)]
        tables = [Table(header, [[name, *_cells(each)] for name, each in self._metrics])]
        notes = [f"Intervals: percentile bootstrap, two-sided, {self.n_resamples:,} resamples."]
        shown = self._classes if whole else self._classes[:_CLASSES_ON_A_SCREEN]
        if shown:
            digits = int(np.median([_decimals(each) for row in shown for each in row[2]]))
            rows = [
                [str(label), *(Figure(" ".join(_cells(e, digits))) for e in row), amount(support)]
                for label, support, row in shown
            ]
            tables.append(Table(["class", "precision", "recall", "F1", "support"], rows))
        if len(shown) < len(self._classes):
            notes.append(f"{len(self._classes) - len(shown):,} more classes are in per_class.")
        if self.confusion_matrix is not None and len(self.labels) <= _MATRIX_ON_A_SCREEN:
            names = list(map(str, self.labels))
            counts = zip(names, self.confusion_matrix, strict=True)
            rows = [[name, *map(amount, row)] for name, row in counts]
            tables.append(Table(["true / predicted", *names], rows))
        title = f"{self.name} on {wording.test_set(self.n_samples, self.n_units, self.settings)}"
        return Report(title, tables, notes, self.warnings)


def amount(value: float) -> Figure:
    """Format a count, or a sum of weights."""
    return Figure(f"{value:,.0f}" if value >= 1000 or value == int(value) else f"{value:.3g}")


def _decimals(estimate: Estimate) -> int:
    return rounding.decimals_for(estimate.confidence_interval, estimate.score)


def _cells(estimate: Estimate, digits: int | None = None) -> list[Figure]:
    digits = _decimals(estimate) if digits is None else digits
    bounds = rounding.interval(estimate.confidence_interval, digits)
    return [rounding.number(estimate.score, digits), bounds]


def _read(stored: Mapping[str, Any]) -> Estimate:
    bounds = records.read_interval(stored["confidence_interval"])
    error = float(stored["standard_error"])
    return Estimate(float(stored["score"]), bounds, error, stored["n_undefined"])
