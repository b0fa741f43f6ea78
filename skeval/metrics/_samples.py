"""Metrics of several samples, or generations, for each item. They need no truth."""

from functools import partial

import numpy as np
from scipy import special

from skeval._inputs import options
from skeval._inputs.arrays import InputArray
from skeval._inputs.containers import first_row
from skeval._inputs.predictions import Predictions
from skeval._kernels.base import Kernel
from skeval._kernels.sums import Mean
from skeval._typing import Data, Floats, Ints
from skeval.metrics._definition import Cutoff, compute, metric


def _count_passes(outcomes: InputArray) -> tuple[Ints, Floats]:
    """Return each item's number of samples, and how many of them passed."""
    if outcomes.is_matrix or not np.ndim(outcomes.array[0]):
        samples = outcomes.numbers.ravel()
        n_samples = np.full(len(outcomes), len(samples) // len(outcomes))
    else:
        samples = InputArray(np.concatenate(outcomes.array.tolist()), outcomes.name).numbers
        n_samples = np.array([len(each) for each in outcomes.array])
    item = np.repeat(np.arange(len(outcomes)), n_samples)
    is_other = ~np.isin(samples, (0, 1))
    if is_other.any():
        at = first_row(is_other)
        raise ValueError(
            f"pass@k needs 1 for a sample that passed and 0 for one that failed, but "
            f"{outcomes.name} holds {samples[at]:g} at position {item[at]}. For graded scores, use "
            "scoring='mean'."
        )
    return n_samples, np.bincount(item, samples, len(outcomes)).astype(np.float64)


def _of_k_samples(predictions: Predictions, *, k: int, needs_all: bool) -> Kernel:
    n_samples, n_passed = _count_passes(predictions.output)
    is_short = n_samples < k
    if is_short.any():
        at = first_row(is_short)
        raise ValueError(
            f"pass{'^' if needs_all else '@'}{k} needs at least {k} samples of each item, but "
            f"{predictions.output.name} has {n_samples[at]} at position {at}. Pass a row of "
            "samples for each item, or lower k."
        )
    if needs_all:
        chances = _all_among(n_passed, n_samples, k)
    else:
        chances = 1 - _all_among(n_samples - n_passed, n_samples, k)
    return Mean(len(chances), predictions.weight, chances, averages_outcomes=True)


def _all_among(count: Floats, n_samples: Ints, k: int) -> Floats:
    """Return C(count, k) / C(n, k), in logarithms so that many samples cannot overflow it."""
    log_chance = _log_arrangements(np.maximum(count, k), k) - _log_arrangements(n_samples, k)
    return np.where(count < k, 0.0, np.exp(log_chance))


def _log_arrangements(n: Data, k: int) -> Floats:
    return np.asarray(special.gammaln(n + 1) - special.gammaln(n - k + 1))


_any_of_k = partial(_of_k_samples, needs_all=False)
_all_of_k = partial(_of_k_samples, needs_all=True)


@metric(
    "pass",
    "value",
    _any_of_k,
    checks={"k": options.count},
    cutoff=Cutoff("k", "1"),
    needs_truth=False,
)
def pass_at_k(y_true: Data, y_pred: Data, *, k: int, sample_weight: Data = None) -> float:
    """Return the chance that at least one of k samples passes, averaged over the items.

    This is the unbiased estimator of Chen et al. (2021). It is offered as the scorer "pass@k".
    """
    return float(compute(_any_of_k, y_true, y_pred, k, sample_weight))


@metric(
    "pass",
    "value",
    _all_of_k,
    checks={"k": options.count},
    cutoff=Cutoff("k", "2", mark="^"),
    needs_truth=False,
)
def pass_all_k(y_true: Data, y_pred: Data, *, k: int, sample_weight: Data = None) -> float:
    """Return the chance that all of k samples pass. It is offered as the scorer "pass^k"."""
    return float(compute(_all_of_k, y_true, y_pred, k, sample_weight))
