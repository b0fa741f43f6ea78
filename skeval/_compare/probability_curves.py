"""The numbers behind reliability diagrams and decision curves, with their bands."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from skeval._compare.curves import CurveInputs
from skeval._evidence.evidence import gather
from skeval._evidence.methods import uncertainty_of
from skeval._evidence.plan import Options, make_plan
from skeval._evidence.scores import column_scores
from skeval._inference.effective_sizes import kish
from skeval._inference.small_samples import Adjustment, BinProportion
from skeval._inputs.arrays import InputArray
from skeval._inputs.class_scores import positive_scores
from skeval._inputs.encoding import equal_bins
from skeval._inputs.predictions import Predictions
from skeval._kernels.base import Kernel, Units
from skeval._kernels.calibration import N_BINS
from skeval._kernels.loops import divide, sum_by
from skeval._kernels.sums import Formula, Sum
from skeval._notes import Notes, emit
from skeval._resampling.engine import check_size
from skeval._scoring.stored import Stored
from skeval._typing import Bools, Floats, Label
from skeval.metrics._costs import harm_of_false_positive

THRESHOLDS = np.arange(1, 100) / 100


class Points(NamedTuple):
    """One model's curve: its places along the x axis, and a kernel with a value at each."""

    x: Floats
    kernel: Kernel
    adjustments: Sequence[Adjustment]
    bounds: tuple[float, float]


class _SharesInBins(Formula):
    def denominators(self, units: Units) -> Iterator[Floats]:
        yield from self.terms[1].times(self.weight).by_unit(self.n_rows, units).toarray()


def reliability(is_positive: Bools, chance: Floats, predictions: Predictions) -> Points:
    weight = np.ones(len(chance)) if predictions.weight is None else predictions.weight
    bins = equal_bins(chance, weight, N_BINS)
    n_bins = int(bins.max()) + 1
    sums = [Sum(n_bins, bins, values=is_positive * 1.0), Sum(n_bins, bins)]
    kernel = _SharesInBins(
        len(chance), weight, sums, lambda totals, _: divide(totals[0], totals[1])
    )
    sizes = [kish(weight[bins == each]) for each in range(n_bins)]
    return Points(
        x=sum_by(bins, weight * chance) / sum_by(bins, weight),
        kernel=kernel,
        adjustments=[BinProportion(size, n_bins=n_bins) for size in sizes],
        bounds=(0.0, 1.0),
    )


def net_benefit(is_positive: Bools, chance: Floats, predictions: Predictions) -> Points:
    levels = [predictions.output.at_own_precision(each) for each in THRESHOLDS]
    n_passed = np.searchsorted(levels, chance, side="right")
    harm = harm_of_false_positive(THRESHOLDS)[:, None]

    def finish(totals: list[Floats], notes: Notes | None) -> Floats:
        # Entry i then holds the rows that have passed at least i thresholds.
        true, false = (np.cumsum(each[::-1], axis=0)[::-1] for each in totals)
        return divide(true[1:] - harm * false[1:], true[0] + false[0])

    sides = (np.flatnonzero(is_positive), np.flatnonzero(~is_positive))
    sums = [Sum(len(levels) + 1, n_passed[rows], rows) for rows in sides]
    kernel = Formula(len(chance), predictions.weight, sums, finish)
    return Points(THRESHOLDS, kernel, [Adjustment()] * len(levels), (-math.inf, 1.0))


def measure_probabilities(
    points_of: Callable[[Bools, Floats, Predictions], Points],
    inputs: CurveInputs,
    pos_label: Label,
    n_resamples: int | None,
    **chosen: Any,
) -> dict[str, Any]:
    """Return the fields of a display. ``chosen`` are further :class:`Options`."""
    scoring = "neg_brier_score"
    options = Options(
        scoring=scoring, n_resamples=1 if n_resamples is None else n_resamples, **chosen
    )
    check_size(len(inputs.models) * len(THRESHOLDS), options.n_resamples)
    notes: Notes = []
    by_model, prevalence = inputs.binary(scoring, pos_label, notes)
    points, stored = {}, {}
    for name, predictions in by_model.items():
        is_positive, chance = positive_scores(predictions, pos_label)
        points[name] = points_of(is_positive, chance, predictions)
        stored[name] = [Stored(chance, name)]
    curves = {name: np.stack([own.x, own.kernel.score(notes)]) for name, own in points.items()}
    fields: dict[str, Any] = {"curves": curves, "prevalence": prevalence}
    if n_resamples is not None:
        eval_set = replace(inputs.eval_set, truth=InputArray(is_positive, "the positive rows"))
        (evidence,) = gather(make_plan(eval_set, options, {}), stored)
        uncertainty = uncertainty_of([evidence], [[own.kernel for own in points.values()]])
        notes += evidence.plan.notes
        fields |= {"bands": {}, "confidence_level": options.confidence_level}
        for name, own in points.items():
            scores = column_scores(own.kernel, evidence.plan.design, own.adjustments)
            ends = [uncertainty.interval(replace(score, bounds=own.bounds)) for score in scores]
            fields["bands"][name] = np.vstack([own.x, np.transpose(ends)])
    emit(notes)
    return fields
