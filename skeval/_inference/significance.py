"""The table of methods, the exact tests, and the standard errors that published tests use."""

import math
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy import stats

from skeval._inference.distribution import (
    Hypothesis,
    SamplingDistribution,
    TestResult,
    share_against,
)
from skeval._notes import UndefinedError
from skeval._typing import Bools, Floats, Ints

MethodName: TypeAlias = Literal[
    "adjusted", "percentile", "shift", "permutation", "mcnemar", "delong", "delta"
]
# These methods give the interval of one model, and so work without a second.
IntervalMethod: TypeAlias = Literal["adjusted", "percentile", "delta"]


class Method(NamedTuple):
    title: str
    source: str
    # What its distribution is over, if it has one.
    draws: Literal["resamples", "permutations", "folds"] | None = None
    # Whether it is left as it was published, with no correction for a small sample.
    is_plain: bool = False
    # The options that it cannot allow for.
    refuses: tuple[str, ...] = ()
    # The one metric that it is for, which declares so with ``test=``.
    only_for: str | None = None

    @property
    def is_bootstrap(self) -> bool:
        return self.draws == "resamples"


_EFRON = "Efron and Tibshirani, 1993"
_HAMPEL = "Hampel, 1974"
_NOT_BY_SWAPPING = ("null_difference", "stratify", "block_length")
METHODS = {
    "adjusted": Method(
        "paired bootstrap", f"skeval's form of the percentile method of {_EFRON}", "resamples"
    ),
    "percentile": Method("paired percentile bootstrap", _EFRON, "resamples", is_plain=True),
    "shift": Method(
        "paired shift bootstrap",
        "Berg-Kirkpatrick, Burkett and Klein, 2012",
        "resamples",
        is_plain=True,
    ),
    "permutation": Method(
        "paired permutation test",
        "Noreen, 1989",
        "permutations",
        is_plain=True,
        refuses=_NOT_BY_SWAPPING,
    ),
    "mcnemar": Method(
        "exact McNemar test",
        "McNemar, 1947",
        is_plain=True,
        refuses=(*_NOT_BY_SWAPPING, "groups", "sample_weight"),
        only_for="accuracy, or a mean of 0 and 1",
    ),
    "delong": Method(
        "DeLong test",
        "DeLong, DeLong and Clarke-Pearson, 1988; for groups, Obuchowski, 1997",
        is_plain=True,
        refuses=("sample_weight", "block_length", "max_fpr"),
        only_for="binary ROC AUC",
    ),
    "delta": Method("delta method", _HAMPEL, refuses=("block_length",)),
    # These are never asked for by name: they serve Runs, gaps between slices, and folds.
    "welch": Method("Welch test over runs and rows", "Welch, 1947"),
    "unpaired": Method("bootstrap of two slices", _EFRON, "resamples"),
    "unpaired_delta": Method("delta method of two slices", _HAMPEL),
    "corrected_t": Method("corrected resampled t-test", "Nadeau and Bengio, 2003", "folds"),
}


def permutation(
    observed: float, swapped: Floats, hypothesis: Hypothesis, is_exact: bool
) -> TestResult:
    # A full enumeration already holds the observed pattern of swaps.
    added = 0 if is_exact else 1
    greater = share_against(swapped < observed - hypothesis.tolerance, added)
    less = share_against(swapped > observed + hypothesis.tolerance, added)
    distribution = SamplingDistribution(observed, math.nan, swapped, method="permutation")
    return TestResult(distribution, hypothesis, hypothesis.pvalue(greater, less), None, is_exact)


def mcnemar(observed: float, only_a: int, only_b: int, hypothesis: Hypothesis) -> TestResult:
    """The exact binomial test of the rows that only one model gets right."""
    greater, less = stats.binom.cdf([only_b, only_a], only_a + only_b, 0.5)
    distribution = SamplingDistribution(observed, math.nan, method="mcnemar")
    return TestResult(distribution, hypothesis, hypothesis.pvalue(greater, less), is_exact=True)


def delong_error(influence: Floats, is_positive: Bools, cluster: Ints | None) -> float:
    """Return the standard error of an AUC, or of a difference of two, from its rows' influence.

    This is Obuchowski's (1997) variance, which is DeLong's when each row is its own cluster.
    """
    variance, totals = 0.0, []
    for side in (is_positive, ~is_positive):
        total = influence.compress(side)
        count = len(total)
        if cluster is not None:
            total = np.bincount(cluster[side], total, minlength=cluster.max() + 1)
            count = int(np.count_nonzero(np.bincount(cluster[side])))
        if count < 2:
            reason = (
                "method='delong' needs each class in at least two rows, and in at least two "
                "groups if there are groups"
            )
            raise UndefinedError(f"{reason}. Collect more data.", reason)
        variance += count / (count - 1) * np.einsum("i,i->", total, total)
        totals.append(total)
    if cluster is not None:
        count = len(totals[0])
        variance += 2 * count / (count - 1) * (totals[0] * totals[1]).sum()
    return math.sqrt(max(variance, 0.0))


def corrected_error(differences: Floats, test_to_train: float) -> Floats:
    """Return Nadeau and Bengio's standard error of a mean over folds that share training rows."""
    # The squares of a diverged model's scores would overflow.
    size = np.maximum(np.abs(differences).max(axis=-1), 1.0)
    spread = size * (differences / size[..., None]).std(axis=-1, ddof=1)
    return np.asarray(spread * math.sqrt(1 / differences.shape[-1] + test_to_train))
