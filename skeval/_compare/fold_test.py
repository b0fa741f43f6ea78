"""The corrected resampled t-test, from fold scores to a Comparison."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from skeval._evidence import diagnostics
from skeval._evidence.plan import Options
from skeval._evidence.scores import Pair, Score
from skeval._inference.hypothesis import Hypothesis, scale_of
from skeval._inference.resampled import NO_BOUNDS, SamplingDistribution, UnseenUnit
from skeval._inference.significance import TestResult, corrected_error, run_test
from skeval._notes import Notes, emit
from skeval._results.comparison import Comparison, assemble
from skeval._results.records import Settings
from skeval._results.table import ComparisonTable, table_with
from skeval._scoring.bound_metric import BoundMetric
from skeval._typing import Bools, Floats


class HiddenDependence(NamedTuple):
    """What neighbouring rows add to the error, where shuffled folds cannot show it."""

    widening: float = 1.0
    degrees_of_freedom: float = math.inf


@dataclass(frozen=True, eq=False)
class FoldTest:
    options: Options
    # The size of a test fold over that of a training fold.
    test_to_train: float
    n_samples: int
    settings: Settings
    notes: Notes
    dependence: HiddenDependence = HiddenDependence()  # noqa: RUF009 - it is immutable
    # For stratified folds, the standard error of the difference on their rows together.
    error_of_rows: float = 0.0
    # The two models' means over the folds, as scores of rows, where the rows are known.
    means: Pair | None = None

    @property
    def unseen_unit(self) -> UnseenUnit:
        """Return the unseen unit for tests against a margin. Other tests stay as published."""
        if self.means is None:
            return UnseenUnit()
        unseen_row = self.means.unseen_row(_without_error)
        return UnseenUnit(against_margin=max(self.means.unseen_unit.against_margin, unseen_row))

    def compare(
        self,
        metric: str,
        names: tuple[str, str],
        scores: Floats,
        adjusted: float = 0.0,
        bound: BoundMetric | None = None,
    ) -> tuple[Comparison, Notes]:
        """Test two rows of fold scores. ``adjusted`` is the p-value after any correction."""
        notes = list(self.notes)
        counted = counted_folds(metric, names, scores)
        if not counted.all():
            notes += diagnostics.left_out_folds(metric, np.flatnonzero(~counted).tolist())
        a, b = scores[:, counted]
        means = (float(a.mean()), float(b.mean()))
        error = float(corrected_error(a - b, self.test_to_train)) * self.dependence.widening
        if error < self.error_of_rows / 2:
            # Stratified folds all have the same class shares, and so hide the error of those.
            error = self.error_of_rows
        degrees = min(len(a) - 1, self.dependence.degrees_of_freedom)
        difference = SamplingDistribution(
            means[0] - means[1],
            error,
            degrees_of_freedom=degrees,
            unseen_unit=self.unseen_unit,
            bounds=NO_BOUNDS if self.means is None else self.means.bounds,
        )
        hypothesis = self.options.hypothesis(scale_of(means))
        tested = run_test("corrected_t", difference, hypothesis)
        pvalue = max(adjusted, tested.pvalue)

        title = "{!r} and {!r}".format(*names)
        notes += diagnostics.of_test(metric, tested)
        if np.array_equal(a, b):
            notes += diagnostics.same_on_every_fold(title)
        n_folds = round(1 + 1 / self.test_to_train)
        is_by_folds = error != self.error_of_rows
        if len(a) > n_folds and is_by_folds and tested.pvalue and hypothesis.rejects(pvalue):
            unrepeated = self._without_repeats(tested, hypothesis, n_folds, len(a))
            unrepeated = min(1.0, unrepeated * pvalue / tested.pvalue)
            if not hypothesis.rejects(unrepeated):
                notes += diagnostics.only_by_repeats(metric, title, unrepeated, n_folds)
        comparison = assemble(
            metric,
            names,
            means,
            tested,
            pvalue_adjusted=pvalue,
            hypothesis=hypothesis,
            notes=notes,
            bound=bound,
            settings=self.settings,
            n_samples=self.n_samples,
            n_units=len(a),
        )
        n_left_out = int(np.count_nonzero(~counted))
        return replace(comparison, distribution=a - b, n_undefined=n_left_out), notes

    def _without_repeats(
        self, tested: TestResult, hypothesis: Hypothesis, n_folds: int, n_splits: int
    ) -> float:
        """Return the p-value if all the splits counted as one pass through the rows."""
        growth = (1 / n_folds + self.test_to_train) / (1 / n_splits + self.test_to_train)
        error = tested.difference.standard_error * math.sqrt(growth)
        once = replace(tested.difference, standard_error=error)
        return run_test(tested.method, once, hypothesis).pvalue


def _without_error(score: Score) -> SamplingDistribution:
    """The rows of the folds are not resampled, so only their number is known."""
    return SamplingDistribution(score.value, 0.0, n_groups=score.n_groups)


def counted_folds(metric: str, names: tuple[str, str], scores: Floats) -> Bools:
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
            "needs two. Use folds that are large enough to hold every class, such as cv=5."
        )
    return counted


def table_of(results: Sequence[tuple[Comparison, Notes]]) -> ComparisonTable:
    """Raise the warnings of some tests, and return their table."""
    notes = [note for _, own in results for note in own]
    emit(notes)
    return table_with([comparison for comparison, _ in results], notes)
