"""A metric with its options: what a name, a function or a scorer comes down to."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from skeval._scoring.callables import inspection
from skeval._scoring.threshold import Threshold
from skeval._typing import Response
from skeval.metrics._definition import Metric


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
