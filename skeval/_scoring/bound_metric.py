"""A metric with its options: what a name, a function or a scorer comes down to."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from skeval._inputs.arrays import InputArray
from skeval._inputs.classes import default_pair, positive_class
from skeval._inputs.options import finite
from skeval._inputs.predictions import Predictions, positive_scores
from skeval._scoring.callables import inspection
from skeval._scoring.callables.inspection import bound_options, takes
from skeval._typing import Label, Response
from skeval.metrics._definition import Metric


class Threshold(NamedTuple):
    level: float
    pos_label: Label = None

    def labels(self, predictions: Predictions) -> InputArray:
        """Predict the positive class where its score is at or above the level."""
        truth, scores = predictions.truth, predictions.output
        classes = () if truth.is_matrix else predictions.classes or truth.labels.classes
        classes = default_pair(classes) or classes if len(classes) == 1 else classes
        if len(classes) != 2:
            raise ValueError(
                f"threshold is for two classes, but {truth.name} has {len(classes) or 'several'}"
                " labels. Leave it out, or reduce them to one class against the rest."
            )
        positive = positive_class(sorted(classes), self.pos_label)
        of_positive = positive_scores(predictions, positive)[1]
        choices = np.array(sorted(classes, key=lambda label: label == positive))
        level = scores.at_own_precision(self.level)
        return InputArray(choices[(of_positive >= level).astype(np.intp)], scores.name)


def split_threshold(
    function: Callable[..., Any], params: Mapping[str, Any]
) -> tuple[Threshold | None, dict[str, Any]]:
    """Take ``threshold`` out of a scorer's options, unless it is the function's own."""
    rest = dict(params)
    if "threshold" not in rest or takes(function, "threshold"):
        return None, rest
    if (level := rest.pop("threshold")) is None:
        return None, rest
    finite("threshold", level)
    # A macro average or accuracy has no positive class, but the threshold needs one.
    has_own = takes(function, "pos_label") and rest.get("average", "binary") == "binary"
    pos_label = rest.get("pos_label") if has_own else rest.pop("pos_label", None)
    return Threshold(float(level), bound_options(function).get("pos_label", pos_label)), rest


@dataclass(frozen=True, eq=False)
class BoundMetric:
    metric: Metric
    # The options that were given or that the name implies.
    params: dict[str, Any] = field(default_factory=dict)
    per_query: bool = False
    name: str = ""
    # None leaves the choice to the response and the model.
    methods: tuple[str, ...] | None = None
    sign: int = 1
    query_column: Any = None
    threshold: Threshold | None = None
    # Whether its direction needs no check, as when the user has stated it.
    is_vouched: bool = False

    @property
    def function(self) -> Callable[..., Any]:
        return self.metric.function

    @property
    def response(self) -> Response:
        return self.metric.response

    @property
    def options(self) -> dict[str, Any]:
        return {**self.metric.defaults, **self.params}

    @property
    def bounds(self) -> tuple[float, float]:
        bounds = self.metric.bounds
        low, high = bounds(self.options) if callable(bounds) else bounds
        return (low, high) if self.sign > 0 else (-high, 0.0 - low)

    @property
    def greater_is_better(self) -> bool | None:
        """Return the direction of the metric before its sign, or None if nobody has said."""
        return None if self.metric.greater_is_better is None else self.sign > 0

    @property
    def ideal(self) -> float | None:
        return None if self.metric.ideal is None else self.sign * self.metric.ideal

    @property
    def is_ranking(self) -> bool:
        return self.metric.is_builtin and self.response == "ranking"

    def takes(self, argument: str) -> bool:
        return inspection.takes(self.function, argument)


def check_has_direction(metric: str, ideal: float | None, user: str) -> None:
    """Refuse a metric with an ideal value where greater must mean better."""
    if ideal is not None:
        raise ValueError(
            f"{user} needs a metric on which greater is better, but {metric} is best at "
            f"{ideal:g}. Use 'neg_calibration_error' here, and report {metric} with evaluate."
        )
