"""The variance that training adds to that of the rows."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from skeval._inference.distribution import SamplingDistribution
from skeval._inference.effective_sizes import few_groups_factor
from skeval._inference.resampled import Resampled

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


def with_training(rows: SamplingDistribution, *runs: Resampled) -> SamplingDistribution:
    """Add the variance between each recipe's runs to a distribution of the rows alone."""
    if all(len(each) == 1 for each in runs):
        return rows
    trainings = [Training.of(each) for each in runs]
    row_error = rows.standard_error * few_groups_factor(rows.n_groups)
    error, degrees = total_error(row_error, (rows.n_groups or math.inf) - 1, *trainings)
    between_runs = sum(training.variance for training in trainings)
    return rows.adjusted(
        f"The variance between runs takes the standard error from {row_error:.3g} to {error:.3g}, "
        f"with {degrees:.3g} degrees of freedom.",
        method="welch",
        standard_error=float(error),
        resamples=None,
        # Student's t is centred on the value, which lacks the bias that resampling adds.
        bias=rows.bias and rows.bias - float(np.nanmean(rows.resamples) - rows.value),  # type: ignore[arg-type]
        degrees_of_freedom=float(degrees),
        training_share=float(min(between_runs / error**2, 1)) if error else 0.0,
    )
