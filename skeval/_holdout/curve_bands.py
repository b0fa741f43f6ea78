"""Compute curves with pointwise bootstrap bands, every model on the same resamples."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from skeval._holdout.curve_inputs import Models
from skeval._holdout.curve_traces import GRID, Trace
from skeval._holdout.diagnostics import too_small, undefined
from skeval._holdout.options import Options
from skeval._holdout.study import Study
from skeval._inputs.class_scores import positive_scores
from skeval._kernels.curves import Curve
from skeval._resampling.engine import check_size
from skeval._results.records import ConfidenceInterval
from skeval._warnings import Notes, emit


def measure(trace: Trace, models: Models, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields of a display, given the arguments of its constructor."""
    has_bands = arguments["n_resamples"] is not None
    given = {name: value for name, value in arguments.items() if has_bands or name != "n_resamples"}
    options = Options.among(given | {"scoring": trace.metric})
    check_size(len(models.models) * (1 + len(GRID)), options.n_resamples)
    notes: Notes = []
    curves, areas, kernels = {}, {}, {}
    by_model, prevalence = models.binary(arguments["pos_label"], notes)
    for name, predictions in by_model.items():
        is_positive, scores = positive_scores(predictions, arguments["pos_label"])
        curve = partial(
            Curve,
            is_positive,
            scores,
            n_rows=len(scores),
            weight=predictions.weight,
            merge=trace.merge,
        )
        curves[name] = curve(trace.corners).score(notes)
        areas[name] = float(curve(trace.area).score(notes))
        kernels[name] = curve(trace.area_and_grid)
    fields: dict[str, Any] = {"curves": curves, "areas": areas, "prevalence": prevalence}
    if has_bands:
        fields |= _resample(trace, Study(models.eval_set, models.models, options), kernels, notes)
    emit(notes)
    return fields


def _resample(
    trace: Trace, study: Study, kernels: Mapping[str, Curve], notes: Notes
) -> dict[str, Any]:
    values = np.split(study.bootstrap(list(kernels.values())), len(kernels))
    notes += study.notes
    intervals, bands = {}, {}
    for (name, kernel), resampled in zip(kernels.items(), values, strict=True):
        bounds = np.clip([study.score_interval(row) for row in resampled], 0, 1)
        intervals[name] = ConfidenceInterval(*bounds[0].tolist())
        bands[name] = np.vstack([GRID, bounds[1:].T])
        notes += too_small(trace.metric, kernel) + undefined(trace.metric, resampled[0])[1]
    level = study.options.confidence_level
    return {"intervals": intervals, "bands": bands, "confidence_level": level}
