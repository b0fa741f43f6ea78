"""The variance that training adds to that of the rows."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skeval._inference.analytic import wald
from skeval._inference.hypothesis import Hypothesis, SignificanceResult
from skeval._inference.resampled import Resampled


class Training(NamedTuple):
    standard_error: float
    degrees_of_freedom: float
    # The variance that the resamples of the rows do not show, and the share that is from training.
    excess: float
    share: float


def with_training(statistic: Resampled, arms: Sequence[Resampled]) -> Training:
    """``statistic`` is made of the mean of each arm, which has a row for each of its runs."""
    of_rows, n_groups = statistic.standard_error**2, statistic.n_groups
    if n_groups:
        of_rows *= n_groups / (n_groups - 1)
    excess, between, doubt = 0.0, 0.0, of_rows**2 / (n_groups - 1) if n_groups else 0.0
    for runs in arms:
        n_runs = len(runs)
        variance = float(runs.observed.var(ddof=1)) / n_runs
        # Runs also differ by their luck on these rows, which the resamples hold already.
        luck = sum(each.standard_error**2 for each in runs - runs.mean()) / (n_runs * (n_runs - 1))
        excess += max(variance - luck, 0)
        between += variance
        doubt += variance**2 / (n_runs - 1)
    total = of_rows + excess
    least = min([len(runs) - 1 for runs in arms] + ([n_groups - 1] if n_groups else []))
    df = max(total**2 / doubt, least) if doubt else math.inf
    return Training(
        math.sqrt(total), min(df, 1e9), excess, min(between / total, 1) if total else 0.0
    )


def welch(
    statistic: Resampled, arms: Sequence[Resampled], hypothesis: Hypothesis
) -> SignificanceResult:
    training = with_training(statistic, arms)
    error, df = training.standard_error, training.degrees_of_freedom
    return wald(float(statistic.observed), error, hypothesis, df)._replace(
        training_share=training.share
    )


def retrained(
    scores: Sequence[Resampled], runs: Sequence[Resampled | None], seed: int
) -> Resampled:
    """Stack some scores, with the noise of training added to the resamples of those with runs."""
    values, rng = np.array([each.values for each in scores]), np.random.default_rng(seed)
    n_groups = scores[0].n_groups
    for row, score, own in zip(values, scores, runs, strict=True):
        if own is not None:
            training = with_training(score, [own])
            row += rng.normal(0, math.sqrt(training.excess), len(row))
            # What models share cancels in a difference, and may leave only the runs to go by.
            n_groups = min(n_groups or math.inf, 2 * len(own) - 1)
    return Resampled(np.array([each.observed for each in scores]), values, n_groups)
