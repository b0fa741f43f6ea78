"""The delta method: standard errors from the influence of each unit, with no resamples."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from skeval._evidence.influence import Influence
from skeval._inference.analytic import wald
from skeval._inference.hypothesis import Hypothesis, SignificanceResult
from skeval._inference.resampled import Resampled, safe_unit
from skeval._kernels.loops import divide
from skeval._resampling.design import SamplingDesign
from skeval._typing import Floats, Ints


def refusal(metric: str) -> ValueError:
    return ValueError(
        f"method='delta' needs the derivative of {metric} in each row's count, which it lacks. Use "
        "method='percentile'; a comparison also takes 'shift' or 'permutation'. A function of your "
        "own gets one through make_metric, if its formula does not round and its totals are not so "
        "large that their differences are lost."
    )


def terms(influence: Influence) -> Floats:
    """Return the independent parts of a value's error, whose squares add up to its variance.

    They are over the units of the whole test set, so those of two slices can be subtracted.
    """
    design, values = influence.design, influence.values
    if design.whole is not None and design.origin is not None:
        design, rows = design.whole, design.origin
        values = np.zeros(design.units.count)
        values[np.unique(design.groups.codes[rows]) if design.groups else rows] = influence.values
    first, sizes = design.cells or (slice(None), 1)
    if design.strata is not None:
        codes = design.strata.codes[first]
        values = values - (np.bincount(codes, values * sizes) / design.strata.counts)[codes]
    return values * np.sqrt(sizes) if design.cells else values


def length(terms: Floats) -> float:
    unit = safe_unit(terms)
    terms = terms if unit == 1 else terms / unit
    return unit * math.sqrt(np.einsum("i,i->", terms, terms))


def for_groups(error: Any, n_groups: float | None) -> Any:
    """Allow for the mean that the groups' influences are measured from."""
    return error * math.sqrt(n_groups / (n_groups - 1)) if n_groups else error


def standard_error(influence: Influence) -> float:
    return float(for_groups(length(terms(influence)), influence.design.n_groups))


def test(
    observed: float, terms: Floats, n_groups: float | None, hypothesis: Hypothesis
) -> SignificanceResult:
    error = for_groups(length(terms), n_groups)
    return wald(observed, error, hypothesis, n_groups and n_groups - 1)


def normal_scores(
    scores: Floats, influences: Sequence[Influence], n_draws: int, seed: int
) -> Resampled:
    """Draw some models' scores from the normal distribution that their resamples would tend to."""
    # The first model's terms and each other's difference from them, so that the little by which
    # near-equal models differ is not lost in the covariance.
    table = np.array([terms(each) for each in influences])
    table[1:] -= table[0]
    lengths = np.array([length(each) or 1.0 for each in table])
    table /= lengths[:, None]
    variances, axes = np.linalg.eigh(table @ table.T)
    root = (axes * np.sqrt(np.maximum(variances, 0))) @ axes.T
    errors = lengths[:, None] * root @ np.random.default_rng(seed).normal(size=(len(root), n_draws))
    errors[1:] += errors[0]
    return Resampled(scores, scores[:, None] + errors, influences[0].design.n_groups)


def ratio_errors(top: Any, bottom: Any, design: SamplingDesign) -> Floats:
    """Return the standard error of each column's ratio of totals, from sparse tables of rows."""
    top_total, total = top.sum(axis=0), bottom.sum(axis=0)
    influence = (top - bottom.multiply(divide(top_total, total, 0.0))).multiply(divide(1, total, 0))

    def squares_by(codes: Ints, scale: Any = 1) -> Any:
        rows = np.arange(len(codes))
        sums = sparse.csr_array((scale * np.ones(len(codes)), (codes, rows))) @ influence
        return sums.multiply(sums).sum(axis=0)

    whole, rows = design.whole or design, slice(None) if design.origin is None else design.origin
    variance = squares_by(design.groups.codes if design.groups else np.arange(design.n_rows))
    if whole.strata is not None:
        codes = whole.strata.codes[rows]
        variance -= squares_by(codes, whole.strata.counts[codes] ** -0.5)
    return np.asarray(for_groups(np.sqrt(np.maximum(variance, 0)), design.n_groups))
