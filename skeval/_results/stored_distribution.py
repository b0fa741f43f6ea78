"""A comparison's distribution as plain values, so that nothing stored names a private class."""

import math
from collections.abc import Mapping
from typing import Any

from skeval._inference.distribution import NO_BOUNDS, SamplingDistribution
from skeval._inference.unseen_unit import UnseenUnit


def flattened(distribution: SamplingDistribution) -> dict[str, Any]:
    """Return what the comparison's other fields do not hold already."""
    return {
        "_unseen_unit": distribution.unseen_unit.sizes,
        "_unseen_reason": distribution.unseen_unit.reason,
        "_row_share": float(distribution.unseen_row),
        "_n_groups": distribution.n_groups and float(distribution.n_groups),
        "_degrees_of_freedom": distribution.degrees_of_freedom,
        "_bias": float(distribution.bias),
        "_bounds": tuple(map(float, distribution.bounds)),
        "_skips_undefined": distribution.skips_undefined,
        "_applied": distribution.applied,
    }


def read(stored: Mapping[str, Any]) -> SamplingDistribution:
    """Rebuild the distribution. The defaults stand in for what earlier releases did not store."""
    settings = stored["settings"]
    is_of_folds = settings.unit == "folds"
    n_groups = stored["n_units"] if settings.unit == "groups" else None
    degrees = stored["n_units"] - 1 if is_of_folds else None
    low, high = map(float, stored.get("_bounds", NO_BOUNDS))
    sizes: Any = map(float, stored.get("_unseen_unit", ()))
    return SamplingDistribution(
        value=stored["difference"],
        standard_error=math.nan if stored["standard_error"] is None else stored["standard_error"],
        resamples=None if is_of_folds else stored["distribution"],
        method=stored["method"],
        is_plain=settings._is_plain,
        n_groups=stored.get("_n_groups", settings.effective_groups or n_groups),
        degrees_of_freedom=stored.get("_degrees_of_freedom") or degrees,
        bias=float(stored.get("_bias", 0.0)),
        unseen_unit=UnseenUnit(*sizes, reason=stored.get("_unseen_reason", "")),  # type: ignore[misc]
        unseen_row=stored.get("_row_share", 0.0),
        skips_undefined=stored.get("_skips_undefined", False),
        bounds=(low, high),
        applied=tuple(stored.get("_applied", ())),
    )
