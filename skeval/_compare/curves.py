"""The numbers behind the curves of scores and of probabilities, with their bands."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from skeval._evidence.evidence import gather
from skeval._evidence.methods import uncertainty_of
from skeval._evidence.models import by_name, default_names, fitted_models
from skeval._evidence.plan import Options, Plan, make_plan
from skeval._evidence.scores import column_scores
from skeval._inference.small_samples import Adjustment, BinProportion, CurveProportion
from skeval._inference.widening import kish
from skeval._inputs.arrays import InputArray, equal_bins
from skeval._inputs.classes import classes_named
from skeval._inputs.eval_set import EvalSet, Runs
from skeval._inputs.options import listed, one_label, optional
from skeval._inputs.predictions import Predictions, of_the_other_class, positive_scores
from skeval._kernels.base import Kernel, Units
from skeval._kernels.curves import Curve, Rule, Steps
from skeval._kernels.loops import divide, running_total, sum_by
from skeval._kernels.sums import Formula, Sum
from skeval._notes import Notes, emit
from skeval._resampling.engine import check_size
from skeval._scoring.responses import Responses, Stored
from skeval._scoring.scored_model import read_predictions
from skeval._scoring.scorer import get_scorer
from skeval._typing import Bools, Data, Estimator, Floats, Ints, Label
from skeval.metrics._auc import auc, average_precision, step_precision
from skeval.metrics._calibration import N_BINS
from skeval.metrics._lift import gain_points
from skeval.metrics._ranking import curve_points
from skeval.metrics._threshold import harm_of_false_positive

GRID = np.linspace(0, 1, 201)
# Keeps a grid point that is exactly on a corner from being rounded to the wrong side of it.
_NUDGE = 1e-12
THRESHOLDS = np.arange(1, 100) / 100


class Trace(NamedTuple):
    """A kind of curve."""

    # The scorer name of its area.
    metric: str
    area: Rule
    # From the steps of the whole test set to x and y, of shape (2, n_points, 1). The gain curve
    # has a point for every score, which the steps do not keep.
    corners: Rule | None
    # From the steps of many resamples to y at each x of GRID, of shape (n_grid, batch).
    on_grid: Callable[[Steps], Floats]
    # Whether positives with no negative between them lie on one straight line.
    merge: bool
    # From y on the grid to the rows that it is a share of, for each positive row. They are
    # infinite where y is certain.
    rows_behind: Callable[[Floats], Floats]
    # What warnings call it, if not by its area.
    name: str | None = None

    def on_grid_if_defined(self, steps: Steps) -> Floats:
        return np.where(np.isnan(self.area(steps)), np.nan, self.on_grid(steps))


def _count_up_to(totals: Floats, limits: Floats) -> Ints:
    """Count, in each column, the running totals that are at most each limit."""
    pairs = zip(totals.T, limits.T, strict=True)
    return np.column_stack([np.searchsorted(own, limit, side="right") for own, limit in pairs])


def _at(values: Floats, step: Ints) -> Floats:
    return np.take_along_axis(values, np.minimum(step, len(values) - 1), axis=0)


def _roc_corners(steps: Steps) -> Floats:
    found = running_total(steps.tp)
    after = np.hstack([steps.passed, found])
    before = after - np.hstack([0 * found if steps.tied is None else steps.tied, steps.tp])
    inner = np.hstack([before, after]).reshape(-1, 2) / np.hstack(
        [steps.negatives, steps.positives]
    )
    points = np.vstack([[0, 0], np.clip(inner, 0, 1), [1, 1]])
    return np.maximum.accumulate(points).T[..., None]


def _roc_on_grid(steps: Steps) -> Floats:
    limit = GRID[:, None] * steps.negatives
    step = _count_up_to(steps.passed, limit * (1 + _NUDGE))
    # The first step that is not wholly within the limit counts in part where it is a tie's ramp.
    taken = 0.0 * limit
    if steps.tied is not None:
        taken = np.clip(1 - divide(_at(steps.passed, step) - limit, _at(steps.tied, step), 1), 0, 1)
    missed = (1 - taken) * _at(steps.tp, step) * (step < len(steps.tp))
    return divide(_at(running_total(steps.tp), step) - missed, steps.positives)


def _precision_corners(steps: Steps) -> Floats:
    points = np.stack([running_total(steps.tp) / steps.positives, step_precision(steps)])
    return points[:, steps.tp[:, 0] > 0]


def _precision_on_grid(steps: Steps) -> Floats:
    """Return the precision at the first threshold that reaches each recall."""
    short_of = GRID[:, None] * steps.positives * (1 - _NUDGE)
    return _at(step_precision(steps), _count_up_to(running_total(steps.tp), short_of))


def _gain_on_grid(steps: Steps) -> Floats:
    """Gain is the ROC curve with the positives counted among the rows that are passed."""
    return _roc_on_grid(
        Steps(
            steps.tp,
            steps.tp if steps.tied is None else steps.tp + steps.tied,
            steps.passed + running_total(steps.tp),
            steps.positives,
            steps.positives + steps.negatives,
        )
    )


ROC = Trace(
    "roc_auc",
    auc,
    _roc_corners,
    _roc_on_grid,
    merge=True,
    rows_behind=lambda _: np.where(GRID < 1, 1, np.inf),
)
PRECISION_RECALL = Trace(
    "average_precision",
    average_precision,
    _precision_corners,
    _precision_on_grid,
    merge=False,
    rows_behind=lambda precision: divide(GRID, precision, 0.0),
)
GAIN = Trace(
    "roc_auc",
    auc,
    None,
    _gain_on_grid,
    merge=True,
    rows_behind=lambda _: np.where((GRID > 0) & (GRID < 1), 1, np.inf),
    name="the gain curve",
)


@dataclass(frozen=True, eq=False)
class CurveInputs:
    eval_set: EvalSet
    models: Mapping[str, Responses]

    @classmethod
    def fitted(
        cls, estimator: Estimator, X: Data, y: Data, name: str | None, **metadata: Data
    ) -> Self:
        several = isinstance(estimator, Mapping | list | tuple)
        named = _named(estimator if several else [estimator], "estimator", default_names, name)
        if any(isinstance(each, Runs) for each in named.values()):
            raise TypeError("A curve is of one training, not of Runs. Pass the runs as a list.")
        models = {name: runs[0] for name, runs in fitted_models(named, X).items()}
        return cls(EvalSet.read(y, "y", X=X, **metadata), models)

    @classmethod
    def stored(cls, y_true: Data, y_score: Data, name: str | None, **metadata: Data) -> Self:
        # {"y_pred": ..., "y_score": ...} is one model's output, as it is everywhere else.
        several = isinstance(y_score, Mapping) and "y_score" not in y_score
        named = _named(y_score if several else [y_score], "y_score", lambda _: ["model"], name)
        models = {
            name: Stored(scores, f"y_score[{name!r}]" if len(named) > 1 else "y_score")
            for name, scores in named.items()
        }
        return cls(EvalSet.read(y_true, "y_true", **metadata), models)

    def by_model(self, scoring: str, notes: Notes) -> dict[str, Predictions]:
        """Return, for each model, the output that the scorer of this name would read."""
        bound = get_scorer(scoring)._bound
        self.eval_set.check_outputs(each for model in self.models.values() for each in model.inputs)
        return {
            name: read_predictions(bound, responses, self.eval_set, notes)
            for name, responses in self.models.items()
        }

    def at_k(self, **chosen: Any) -> dict[str, Floats]:
        """Return each model's precision and recall at every cutoff, as means over queries."""
        notes: Notes = []
        curves = {}
        for name, predictions in self.by_model("reciprocal_rank", notes).items():
            by_query = replace(predictions, queries=self.eval_set.groups)
            curves[name] = np.array(curve_points(by_query, average="macro", **chosen), dtype=float)
        emit(notes)
        return curves

    def binary(
        self, scoring: str, pos_label: Label, notes: Notes
    ) -> tuple[dict[str, Predictions], float]:
        """Return what the curves of one class are made of, and its share of the rows."""
        optional(one_label)("pos_label", pos_label)
        truth = self.eval_set.truth
        if truth.is_matrix:
            raise ValueError(
                f"A curve is for one class against the rest, but {truth.name} has shape "
                f"{truth.shape}. Pass one of its columns, with the scores for that label."
            )
        by_model = self.by_model(scoring, notes)
        for name, predictions in by_model.items():
            _check_one_model(predictions)
            is_positive, scores = positive_scores(predictions, pos_label)
            notes += of_the_other_class(name, is_positive, scores)
        share = float(np.average(is_positive, weights=self.eval_set.weight))
        if not 0 < share < 1:
            raise ValueError(
                f"A curve needs positive and negative rows, but {truth.name} has no "
                f"{'negative' if share else 'positive'} one that counts. Check pos_label and any "
                "weights, or use a test set that has both."
            )
        return by_model, share


def _check_one_model(predictions: Predictions) -> None:
    """Refuse a frame that looks like a column for each model, rather than for each class."""
    scores, classes = predictions.output, predictions.truth.labels.classes
    if predictions.classes is not None or len(scores.headers) < 2:
        return
    is_one_model = np.allclose(scores.numbers.sum(axis=1), 1, atol=0.02)
    if not is_one_model and not classes_named(scores.headers, classes):
        raise ValueError(
            f"The columns of {scores.name}, {listed(scores.headers)}, may be models or classes. "
            "For several models, pass a dict of their scores. For one, name the columns after "
            "the classes."
        )


def _named(
    models: Any, argument: str, name_all: Callable[[Any], list[str]], name: str | None
) -> dict[str, Any]:
    named = by_name(models, argument, name_all)
    if not named:
        raise ValueError(f"{argument} is empty. Pass at least one model.")
    if name is None:
        return named
    if len(named) > 1:
        raise ValueError(
            f"name={name!r} is for one model, but {argument} has {len(named)}. Leave it out, and "
            "name them by the keys of a dict."
        )
    return {str(name): model for model in named.values()}


def measure(
    trace: Trace, inputs: CurveInputs, pos_label: Label, n_resamples: int | None, **chosen: Any
) -> dict[str, Any]:
    """Return the fields of a display. ``chosen`` are further :class:`Options`."""
    options = Options(
        scoring={trace.name or trace.metric: trace.metric},
        n_resamples=1 if n_resamples is None else n_resamples,
        **chosen,
    )
    check_size(len(inputs.models) * (1 + len(GRID)), options.n_resamples)
    notes: Notes = []
    by_model, prevalence = inputs.binary("roc_auc", pos_label, notes)
    curves, areas, kernels = {}, {}, {}
    for name, predictions in by_model.items():
        is_positive, scores = positive_scores(predictions, pos_label)
        curve = partial(
            Curve, len(scores), predictions.weight, is_positive, scores, merge=trace.merge
        )
        if trace.corners is None:
            curves[name] = np.stack(gain_points(predictions, pos_label))
        else:
            curves[name] = curve(trace.corners).score(notes)
        areas[name] = float(curve(trace.area).score(notes))
        kernels[name] = curve(trace.on_grid_if_defined)
    fields: dict[str, Any] = {"curves": curves, "areas": areas, "prevalence": prevalence}
    if n_resamples is not None:
        eval_set = replace(inputs.eval_set, truth=InputArray(is_positive, "the positive rows"))
        fields |= _resample(trace, make_plan(eval_set, options, {}), kernels, notes)
    emit(notes)
    return fields


def _resample(
    trace: Trace, plan: Plan, kernels: Mapping[str, Curve], notes: Notes
) -> dict[str, Any]:
    ranked = {name: [Stored(each.scores, name)] for name, each in kernels.items()}
    (evidence,) = gather(plan, ranked)
    uncertainty = uncertainty_of([evidence], [list(kernels.values())])
    notes += evidence.plan.notes
    weight = plan.eval_set.weight
    intervals, bands = {}, {}
    for area, kernel in zip(evidence.all_scores, kernels.values(), strict=True):
        intervals[area.name] = uncertainty.interval(area)
        notes += uncertainty.notes_on_model(area)
        n_positives = kish(kernel.is_positive if weight is None else weight[kernel.is_positive])
        sizes = trace.rows_behind(kernel.score([])) * n_positives
        adjustments = [CurveProportion(size) if size < math.inf else Adjustment() for size in sizes]
        points = column_scores(kernel, evidence.plan.design, adjustments)
        lows, highs = np.transpose([uncertainty.interval(point) for point in points])
        bands[area.name] = np.vstack([GRID, lows, highs])
    level = plan.options.confidence_level
    return {"intervals": intervals, "bands": bands, "confidence_level": level}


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
