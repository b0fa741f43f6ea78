"""The variance that training adds to that of the rows."""

import math
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from skeval._inference.resampled import Resampled, SamplingDistribution, few_groups_factor

_MOST_DEGREES_OF_FREEDOM = 1e9


class Training(NamedTuple):
    """How much a mean over runs varies. The fields may be arrays, with an entry for each model."""

    variance: Any = 0.0
    # The part of the variance that resampling the rows does not show.
    excess: Any = 0.0
    degrees_of_freedom: Any = math.inf

    @classmethod
    def of(cls, runs: Resampled) -> Self:
        n_runs = len(runs)
        if n_runs == 1:
            return cls()
        variance = float(runs.observed.var(ddof=1)) / n_runs
        # Runs also differ by their luck on these rows, which the resamples hold already.
        squares = sum(each.standard_error**2 for each in runs - runs.mean())
        from_rows = squares / (n_runs * (n_runs - 1))
        return cls(variance, max(variance - from_rows, 0), n_runs - 1)


def total_error(row_error: Any, row_degrees: Any, *trainings: Training) -> tuple[Any, Any]:
    """Return the standard error over rows and runs, and Welch's degrees of freedom."""
    variance = row_error**2
    denominator = variance**2 / row_degrees
    fewest = row_degrees
    for training in trainings:
        variance = variance + training.excess
        denominator = denominator + training.variance**2 / training.degrees_of_freedom
        fewest = np.minimum(fewest, training.degrees_of_freedom)
    with np.errstate(divide="ignore", invalid="ignore"):
        degrees = np.where(denominator > 0, np.divide(variance**2, denominator), math.inf)
    return np.sqrt(variance), np.clip(degrees, fewest, _MOST_DEGREES_OF_FREEDOM)


def with_training(rows: SamplingDistribution, *trainings: Training) -> SamplingDistribution:
    """Add the variance of some trainings to a distribution that resampled only the rows."""
    row_error = rows.standard_error * few_groups_factor(rows.n_groups)
    error, degrees = total_error(row_error, (rows.n_groups or math.inf) - 1, *trainings)
    between_runs = sum(training.variance for training in trainings)
    return replace(
        rows,
        standard_error=float(error),
        resamples=None,
        degrees_of_freedom=float(degrees),
        training_share=float(min(between_runs / error**2, 1)) if error else 0.0,
    )
