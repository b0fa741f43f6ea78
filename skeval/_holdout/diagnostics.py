"""Every warning that a test set is too small for its intervals and p-values."""

import numpy as np

from skeval._kernels.base import Kernel, Units
from skeval._typing import Floats
from skeval._warnings import Notes
from skeval.exceptions import SkevalWarning, SmallSampleWarning, UndefinedMetricWarning


def too_small(metric: str, kernel: Kernel) -> Notes:
    reason = kernel.too_small()
    return [SmallSampleWarning(f"Results for {metric} are rough: {reason}.")] if reason else []


def doubts(metric: str, kernel: Kernel, units: Units) -> Notes:
    reason = kernel.doubt(units)
    return [SkevalWarning(f"Resampling {metric} gives wrong results: {reason}.")] if reason else []


def undefined(metric: str, resampled: Floats) -> tuple[int, Notes]:
    count = int(np.isnan(resampled).sum())
    note = UndefinedMetricWarning(
        f"{metric} is undefined on {count:,} of {len(resampled):,} resamples. They count as "
        "extreme values, against any finding; more rows of the rare class would help."
    )
    return count, [note] if count else []


MIN_DISAGREEMENTS = 10
