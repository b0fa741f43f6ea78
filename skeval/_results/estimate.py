"""One score with its uncertainty."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from skeval._results.records import ConfidenceInterval, read_interval


@dataclass(frozen=True)
class Estimate:
    """A score with its uncertainty.

    Attributes
    ----------
    score : float
        The value on the whole test set.
    confidence_interval : ConfidenceInterval
        Its two-sided interval, within the metric's range.
    standard_error : float
        The standard deviation over the resamples where it is defined, or the delta method's.
    n_undefined : int
        On how many resamples it is not.
    training_share : float or None
        For :class:`Runs`, the share of the variance that comes from training.
    threshold : float or None
        For an operating point such as "sensitivity@specificity=95%", the threshold that gives the
        score, where a row at or above it is positive. It is on the scale of ``predict_proba``, or
        of ``decision_function`` for a model without that. With ``cv``, it is the median over the
        folds.
    adjustments : tuple of str
        What sets the interval apart from the plain one, and by how much. It is empty if nothing
        does.
    """

    score: float
    confidence_interval: ConfidenceInterval
    standard_error: float
    n_undefined: int = 0
    training_share: float | None = None
    threshold: float | None = None
    adjustments: tuple[str, ...] = field(default=(), repr=False)
    # The interval before any adjustment. It is None in a result that was stored without it.
    _unadjusted: ConfidenceInterval | None = field(default=None, repr=False)


NO_ESTIMATE = Estimate(math.nan, ConfidenceInterval(math.nan, math.nan), math.nan)


def read_estimate(stored: Mapping[str, Any]) -> Estimate:
    threshold = stored.get("threshold")
    return Estimate(
        score=float(stored["score"]),
        confidence_interval=read_interval(stored["confidence_interval"]),
        standard_error=float(stored["standard_error"]),
        n_undefined=stored["n_undefined"],
        training_share=stored.get("training_share"),
        threshold=None if threshold is None else float(threshold),
        adjustments=tuple(stored.get("adjustments", ())),
        _unadjusted=read_interval(stored.get("_unadjusted")),
    )
