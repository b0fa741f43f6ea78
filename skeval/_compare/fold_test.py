"""The corrected resampled t-test, from fold scores to a Comparison."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skeval._evidence import diagnostics
from skeval._evidence.plan import Options
from skeval._inference import analytic
from skeval._inference.hypothesis import scale_of
from skeval._notes import Notes, emit, gate_effect, messages
from skeval._results.comparison import Comparison, assemble
from skeval._results.records import Settings
from skeval._results.table import ComparisonTable
from skeval._scoring.bound_metric import BoundMetric
from skeval._typing import Bools, Floats


@dataclass(frozen=True, eq=False)
class FoldTest:
    options: Options
    # The size of a test fold over that of a training fold.
    ratio: float
    n_samples: int
    settings: Settings
    notes: Notes

    def __call__(
        self,
        metric: str,
        names: tuple[str, str],
        scores: Floats,
        adjusted: float = 0.0,
        bound: BoundMetric | None = None,
    ) -> tuple[Comparison, Notes]:
        """Test two rows of fold scores. ``adjusted`` is the p-value after any correction."""
        notes, counted = list(self.notes), _counted_folds(metric, names, scores)
        if not counted.all():
            notes.append(diagnostics.left_out_folds(metric, np.flatnonzero(~counted).tolist()))
        a, b = np.where(counted, scores, np.nan)
        means, differences = (float(a[counted].mean()), float(b[counted].mean())), (a - b)[counted]
        hypothesis = self.options.hypothesis(scale_of(means))
        error = float(analytic.corrected_error(differences, self.ratio))
        tested = analytic.wald(means[0] - means[1], error, hypothesis, len(differences) - 1)
        title = "{!r} and {!r}".format(*names)
        notes += diagnostics.without_variance(metric, tested)
        if not differences.any():
            notes += diagnostics.same_on_every_fold(title)
        pvalue = max(adjusted, tested.pvalue)
        n_splits, n_folds = len(differences), round(1 + 1 / self.ratio)
        if n_splits > n_folds and tested.pvalue and hypothesis.rejects(pvalue):
            error *= math.sqrt((1 / n_folds + self.ratio) / (1 / n_splits + self.ratio))
            once = analytic.wald(means[0] - means[1], error, hypothesis, n_splits - 1).pvalue
            once = min(1.0, once * pvalue / tested.pvalue)
            if not hypothesis.rejects(once):
                notes += diagnostics.only_by_repeats(metric, title, once, n_folds)
        comparison = assemble(
            metric,
            names,
            means,
            tested._replace(distribution=a - b),
            pvalue_adjusted=pvalue,
            method="corrected_t",
            hypothesis=hypothesis,
            n_samples=self.n_samples,
            n_units=len(differences),
            notes=notes,
            bound=bound,
            _doubt=gate_effect(notes),
            settings=self.settings,
        )
        return comparison, notes


def _counted_folds(metric: str, names: tuple[str, str], scores: Floats) -> Bools:
    defined = np.isfinite(scores)
    if (lacking := np.argwhere(~defined & defined.any(axis=0))).size:
        raise ValueError(
            f"{names[lacking[0, 0]]!r} has no {metric} on fold {lacking[0, 1]}, where the "
            "other model has. Leaving that fold out would favour it; use another metric."
        )
    counted: Bools = defined[0] & defined[1]
    if counted.sum() < 2:
        raise ValueError(
            f"{metric} is defined on {counted.sum()} of {len(counted)} folds, and the test "
            "needs two. Use at least two folds, large enough to hold every class."
        )
    return counted


def table_of(results: Sequence[tuple[Comparison, Notes]]) -> ComparisonTable:
    """Raise the warnings of some tests, and return their table."""
    notes = [note for _, own in results for note in own]
    emit(notes)
    return ComparisonTable(tuple(each for each, _ in results), _merged_warnings=messages(notes))
