"""Compute curves with pointwise bootstrap bands, every model on the same resamples."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from skeval._holdout.curve_inputs import CurveInputs
from skeval._holdout.curve_traces import GRID, Trace
from skeval._holdout.diagnostics import too_small, undefined
from skeval._holdout.options import Options
from skeval._holdout.plan import Plan, make_plan
from skeval._inputs.class_scores import positive_scores
from skeval._kernels.curves import Curve
from skeval._resampling.engine import check_size
from skeval._results.records import ConfidenceInterval
from skeval._typing import Label
from skeval._warnings import Notes, emit


def measure(
    trace: Trace, inputs: CurveInputs, pos_label: Label, n_resamples: int | None, **chosen: Any
) -> dict[str, Any]:
    """Return the fields of a display. ``chosen`` are further :class:`Options`."""
    options = Options(
        scoring=trace.metric, n_resamples=1 if n_resamples is None else n_resamples, **chosen
    )
    check_size(len(inputs.models) * (1 + len(GRID)), options.n_resamples)
    notes: Notes = []
    curves, areas, kernels = {}, {}, {}
    by_model, prevalence = inputs.binary(pos_label, notes)
    for name, predictions in by_model.items():
        is_positive, scores = positive_scores(predictions, pos_label)
        curve = partial(
            Curve, len(scores), predictions.weight, is_positive, scores, merge=trace.merge
        )
        curves[name] = curve(trace.corners).score(notes)
        areas[name] = float(curve(trace.area).score(notes))
        kernels[name] = curve(trace.area_and_grid)
    fields: dict[str, Any] = {"curves": curves, "areas": areas, "prevalence": prevalence}
    if n_resamples is not None:
        fields |= _resample(trace, make_plan(inputs.eval_set, options), kernels, notes)
    emit(notes)
    return fields


def _resample(
    trace: Trace, plan: Plan, kernels: Mapping[str, Curve], notes: Notes
) -> dict[str, Any]:
    level, size = plan.options.confidence_level, 1 + len(GRID)
    observed = [value for kernel in kernels.values() for value in kernel.score([])]
    resampled = plan.resample(list(kernels.values()), observed)
    notes += plan.notes
    intervals, bands = {}, {}
    for i, (name, kernel) in enumerate(kernels.items()):
        own = resampled[i * size : (i + 1) * size]
        bounds = np.clip([row.interval(level) for row in own], 0, 1)
        intervals[name] = ConfidenceInterval(*bounds[0].tolist())
        bands[name] = np.vstack([GRID, bounds[1:].T])
        notes += too_small(trace.metric, kernel) + undefined(trace.metric, own[0].values)
    return {"intervals": intervals, "bands": bands, "confidence_level": level}
