"""The corrected resampled t-test, from fold scores to a Comparison."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from skeval._evidence import diagnostics
from skeval._evidence.plan import Options
from skeval._evidence.scores import n_balanced
from skeval._inference.distribution import SamplingDistribution, TestResult
from skeval._inference.effective_sizes import kish
from skeval._inference.hypothesis import scale_of
from skeval._inference.significance import corrected_error
from skeval._inference.small_samples import against_margin_of
from skeval._inference.unseen_unit import UnseenUnit
from skeval._inputs.eval_set import EvalSet
from skeval._notes import Notes, emit
from skeval._results.comparison import Comparison, assemble
from skeval._results.records import Settings
from skeval._results.table import ComparisonTable, table_with
from skeval._scoring.bound_metric import BoundMetric
from skeval._scoring.reading import queries_of
from skeval._typing import Bools, Floats


class HiddenDependence(NamedTuple):
    """What neighbouring rows add to the error, where shuffled folds cannot show it."""

    widening: float = 1.0
    degrees_of_freedom: float = math.inf


@dataclass(frozen=True, eq=False)
class FoldTest:
    options: Options
    metric: str
    bound: BoundMetric
    eval_set: EvalSet
    # The size of a test fold over that of a training fold.
    test_to_train: float
    settings: Settings
    notes: Notes
    dependence: HiddenDependence = HiddenDependence()  # noqa: RUF009 - it is immutable
    # The standard error that the shares of the classes give the difference, if the folds hide it.
    error_of_shares: float = 0.0

    def compare(
        self, names: tuple[str, str], scores: Floats, adjusted: float = 0.0
    ) -> tuple[Comparison, Notes]:
        """Test two rows of fold scores. ``adjusted`` is the p-value after any correction."""
        notes = list(self.notes)
        counted = counted_folds(self.metric, names, scores)
        if not counted.all():
            notes += diagnostics.left_out_folds(self.metric, np.flatnonzero(~counted).tolist())
        a, b = scores[:, counted]
        means = (float(a.mean()), float(b.mean()))
        tested = self._distribution(a, b).test(self.options.hypothesis(scale_of(means)))
        pvalue = max(adjusted, tested.pvalue)

        title = "{!r} and {!r}".format(*names)
        notes += diagnostics.of_test(self.metric, tested)
        if np.array_equal(a, b):
            notes += diagnostics.same_on_every_fold(title)
        notes += self._notes_on_repeats(tested, pvalue, len(a), title)
        comparison = assemble(
            self.metric,
            names,
            means,
            tested,
            pvalue_adjusted=pvalue,
            notes=notes,
            bound=self.bound,
            settings=self.settings,
            n_samples=len(self.eval_set.truth),
            n_units=len(a),
        )
        n_left_out = int(np.count_nonzero(~counted))
        return replace(comparison, distribution=a - b, n_undefined=n_left_out), notes

    def _distribution(self, a: Floats, b: Floats) -> SamplingDistribution:
        error = float(corrected_error(a - b, self.test_to_train))
        low, high = self.bound.bounds
        width = high - low
        if not math.isfinite(width):
            # A score's size is a poor guide to its range, so it serves only if no fold differs.
            width = 0.0 if error else float(abs(a.mean())) or 1.0
        step = width / self._n_deciding_units(len(a))
        distribution = SamplingDistribution(
            float(a.mean() - b.mean()),
            error,
            method="corrected_t",
            degrees_of_freedom=len(a) - 1,
            unseen_unit=UnseenUnit(against_margin=against_margin_of(step, error)),
            bounds=(low - high, high - low),
        )
        widening, degrees = self.dependence
        if math.isfinite(degrees):
            distribution = distribution.widened(widening, "as neighbouring rows are alike")
            distribution = replace(distribution, degrees_of_freedom=min(len(a) - 1, degrees))
        if distribution.standard_error < self.error_of_shares / 2:
            distribution = distribution.adjusted(
                f"The standard error is that from the classes' shares, {self.error_of_shares:.3g}, "
                "which stratified folds hide.",
                standard_error=self.error_of_shares,
            )
        return distribution

    def _n_deciding_units(self, n_splits: int) -> float:
        """Count the tested units from what a finished search knows too, so that both agree."""
        groups = self.eval_set.groups or queries_of(self.bound, self.eval_set)
        n_units = len(self.eval_set.truth) if groups is None else kish(groups.counts)
        is_accuracy = self.bound.metric.test == "mcnemar"
        if self.bound.response in ("label", "score") and not is_accuracy:
            n_units = min(n_units, n_balanced(self.eval_set.truth, self.bound.response))
        tested_share = n_splits * self.test_to_train / (1 + self.test_to_train)
        return n_units * min(tested_share, 1)

    def _notes_on_repeats(
        self, tested: TestResult, pvalue: float, n_splits: int, title: str
    ) -> Notes:
        """Note a finding that would not stand if all the splits counted as one pass."""
        difference, hypothesis = tested.distribution, tested.hypothesis
        n_folds = round(1 + 1 / self.test_to_train)
        is_by_folds = difference.standard_error != self.error_of_shares
        if n_splits <= n_folds or not (
            is_by_folds and tested.pvalue and hypothesis.rejects(pvalue)
        ):
            return []
        growth = (1 / n_folds + self.test_to_train) / (1 / n_splits + self.test_to_train)
        once = replace(difference, standard_error=difference.standard_error * math.sqrt(growth))
        unrepeated = min(1.0, once.test(hypothesis).pvalue * pvalue / tested.pvalue)
        if hypothesis.rejects(unrepeated):
            return []
        return diagnostics.only_by_repeats(self.metric, title, unrepeated, n_folds)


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
