"""Uncertainty from the influence of each unit, with no resamples."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from skeval._evidence import diagnostics
from skeval._evidence.influence import Influence
from skeval._evidence.plan import Options
from skeval._evidence.scores import ModelScore, Pair, Score
from skeval._evidence.uncertainty import Uncertainty
from skeval._inference.distribution import SamplingDistribution
from skeval._inference.effective_sizes import few_groups_factor
from skeval._inference.ranks import Round
from skeval._inference.resampled import Resampled, safe_unit
from skeval._inference.significance import delong_error
from skeval._kernels.base import Kernel
from skeval._kernels.loops import divide
from skeval._notes import Notes
from skeval._resampling.design import SamplingDesign
from skeval._typing import Floats, Ints


class Delta(Uncertainty):
    """The delta method: a score's variance is the sum of the squared influences of its units."""

    unpaired_method = "unpaired_delta"

    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options)
        self._seed = seed
        self._errors_by_class: dict[Kernel, Floats] = {}

    def _notes_on_bias(self, score: ModelScore) -> Notes:
        return diagnostics.small_classes(score)

    def _of_score(self, score: Score) -> SamplingDistribution:
        if score.influence is not None:
            return _student(score.value, _norm(_terms(score.influence)), score.n_groups)
        if score.kernel not in self._errors_by_class:
            self._errors_by_class[score.kernel] = _errors_by_class(score.kernel, score.design)
        error = self._errors_by_class[score.kernel][score.column]
        return _student(score.value, error, score.n_groups)

    def _of_pair(self, pair: Pair) -> SamplingDistribution:
        if pair.is_paired:
            terms = _terms(pair.influence)
        elif pair.a.design.is_drawn_apart or pair.b.design.is_drawn_apart:
            terms = np.concatenate([_terms(pair.a.influence), _terms(pair.b.influence)])
        else:
            terms = _terms(pair.a.influence) - _terms(pair.b.influence)
        return _student(pair.value, _norm(terms), pair.n_groups)

    def _rounds(self, scores: Sequence[ModelScore]) -> Sequence[Round]:
        """Draw the scores from the normal distribution that their resamples would tend to."""
        # Each model is measured from the first, so that the little by which near-equal models
        # differ is not lost to rounding in the covariance.
        table = np.array([_terms(score.influence) for score in scores])
        table[1:] -= table[0]
        norms = np.array([_norm(each) or 1.0 for each in table])
        table /= norms[:, None]
        variances, axes = np.linalg.eigh(table @ table.T)
        root = (axes * np.sqrt(np.maximum(variances, 0))) @ axes.T
        shape = len(scores), self.options.n_resamples
        errors = norms[:, None] * root @ np.random.default_rng(self._seed).normal(size=shape)
        errors[1:] += errors[0]
        observed = np.array([score.value for score in scores])
        return [Round(np.arange(len(scores)), Resampled(observed, observed[:, None] + errors))]


class DeLong(Delta):
    """The delta method for a binary AUC, with each class's variance estimated on its own."""

    def _of_score(self, score: Score) -> SamplingDistribution:
        return self._delong(score.value, score, score.influence)

    def _of_pair(self, pair: Pair) -> SamplingDistribution:
        return self._delong(pair.value, pair.a, pair.influence)

    def _delong(
        self, value: float, score: Score, influence: Influence | None
    ) -> SamplingDistribution:
        is_positive = score.kernel.positives()
        if is_positive is None or influence is None or influence.of_rows is None:
            raise ValueError(
                "method='delong' is only for binary ROC AUC, and this one averages over classes. "
                "Use 'adjusted' or 'shift' or 'permutation'."
            )
        error = delong_error(influence.of_rows, is_positive, score.design.units.of_row)
        return SamplingDistribution(value, error, n_groups=score.n_groups)


def _student(value: float, error: float, n_groups: float | None) -> SamplingDistribution:
    return SamplingDistribution(value, float(error)).adjusted(
        standard_error=float(error * few_groups_factor(n_groups)),
        n_groups=n_groups,
        degrees_of_freedom=n_groups and n_groups - 1,
    )


def _terms(influence: Influence | None) -> Floats:
    """Return the independent parts of a value's error, whose squares add up to its variance.

    They are over the units of the whole test set, so those of two slices can be subtracted.
    """
    assert influence is not None
    design = influence.design
    values = influence.values
    if design.whole is not None and design.origin is not None and not design.is_drawn_apart:
        rows = design.origin
        design = design.whole
        units = rows if design.groups is None else np.unique(design.groups.codes[rows])
        values = np.zeros(design.units.count)
        values[units] = influence.values
    first_rows, sizes = design.cells or (slice(None), 1)
    if design.strata is not None:
        strata = design.strata.codes[first_rows]
        means = np.bincount(strata, values * sizes) / design.strata.counts
        values = values - means[strata]
    if design.cells:
        values = values * np.sqrt(sizes)
    return values


def _norm(terms: Floats) -> float:
    unit = safe_unit(terms)
    if unit != 1:
        terms = terms / unit
    return unit * math.sqrt(np.einsum("i,i->", terms, terms))


def _errors_by_class(kernel: Any, design: SamplingDesign) -> Floats:
    """Return the standard errors of all classes' ratios at once, from sparse tables of rows."""
    top, bottom = kernel.rule.ratio.terms(kernel.counts_by_row())
    total = bottom.sum(axis=0)
    ratios = divide(top.sum(axis=0), total, 0.0)
    influence = (top - bottom.multiply(ratios)).multiply(divide(1, total, 0))

    def sum_of_squares(unit_of_row: Ints, scale: Any = 1) -> Any:
        rows = np.arange(len(unit_of_row))
        sums = sparse.csr_array((scale * np.ones(len(rows)), (unit_of_row, rows))) @ influence
        return sums.multiply(sums).sum(axis=0)

    variance = sum_of_squares(design.groups.codes if design.groups else np.arange(design.n_rows))
    strata = (design.whole or design).strata
    if strata is not None:
        codes = strata.codes if design.origin is None else strata.codes[design.origin]
        variance -= sum_of_squares(codes, strata.counts[codes] ** -0.5)
    return np.asarray(np.sqrt(np.maximum(variance, 0)))
