"""What a metric declares about itself, and the one path from its inputs to its value."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np

from skeval._inputs.arrays import InputArray
from skeval._inputs.classes import label_list
from skeval._inputs.options import Check, did_you_mean, listed, one_label, optional
from skeval._inputs.predictions import Predictions
from skeval._kernels.base import Kernel
from skeval._notes import Note, Notes, emit
from skeval._typing import Data, Response, Score

Bounds: TypeAlias = tuple[float, float]
Function = TypeVar("Function", bound=Callable[..., Any])

# log_loss also takes its probabilities as y_pred, as scikit-learn's does.
_DATA_ARGUMENTS = ("sample_weight", "groups", "y_pred")
_COMMON_CHECKS = {"labels": optional(label_list), "pos_label": optional(one_label)}


class Cutoff(NamedTuple):
    """The end of a scorer name: its mark, any prefix, then a whole number or a percentage."""

    option: str
    example: str
    prefix: str = ""
    is_optional: bool = False
    mark: str = "@"

    @property
    def is_percentage(self) -> bool:
        return self.example.endswith("%")


@dataclass(frozen=True, eq=False)
class Metric:
    """What is known of a metric function, be it skeval's, scikit-learn's or a user's."""

    function: Callable[..., Any]
    # The stem of its scorer names.
    name: str
    response: Response
    # Takes Predictions and every option of the function.
    prepare: Callable[..., Kernel]
    checks: Mapping[str, Check] = field(default_factory=dict)
    # None for a user's function, which has not said, and for a metric with an ideal value.
    greater_is_better: bool | None = True
    # The best value, where that is neither the highest nor the lowest.
    ideal: float | None = None
    # The range of its values, or a function from its options to that.
    bounds: Bounds | Callable[[Mapping[str, Any]], Bounds] = (0.0, 1.0)
    # Endings of scorer names, and the options that they stand for.
    suffixes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    cutoff: Cutoff | None = None
    # The option whose value replaces its name within the scorer name, as in "f2" for "fbeta".
    inline: str | None = None
    aliases: tuple[str, ...] = ()
    scorer_defaults: Mapping[str, Any] = field(default_factory=dict)
    # The analytic test that fits it.
    test: Literal["mcnemar", "delong"] | None = None
    # The methods of testing that do not hold for it.
    unfit_methods: tuple[str, ...] = ()
    # The model's methods to read, where the response leaves that open.
    methods: tuple[str, ...] | None = None
    # Whether it clips probabilities by their precision, which must then be one for all models.
    clips: bool = False
    # Whether it must be given y_true, which a score of each item is not.
    needs_truth: bool = True
    is_builtin: bool = False

    @cached_property
    def output_name(self) -> str:
        return list(inspect.signature(self.function).parameters)[1]

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """Each option that ``prepare`` needs, with its default."""
        if not self.is_builtin:
            return {}
        parameters = list(inspect.signature(self.function).parameters.values())[2:]
        return {each.name: each.default for each in parameters if each.name not in _DATA_ARGUMENTS}

    def options(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Check the given options, and fill in the rest."""
        for name, value in given.items():
            if name not in self.defaults:
                has = f"Its options are {listed(self.defaults)}" if self.defaults else "It has none"
                raise TypeError(
                    f"{self.function.__name__} has no option {name!r}. {has}."
                    + did_you_mean(name, self.defaults)
                )
            (self.checks.get(name) or _COMMON_CHECKS[name])(name, value)
        options = {**self.defaults, **given}
        for name, value in options.items():
            if value is inspect.Parameter.empty:
                raise TypeError(f"{self.function.__name__} needs the option {name}=.")
        return options


METRICS: dict[Callable[..., Any], Metric] = {}
_BY_KERNEL: dict[Callable[..., Kernel], Metric] = {}
UNBOUNDED = (0.0, math.inf)


def metric(
    name: str, response: Response, prepare: Callable[..., Kernel], **declared: Any
) -> Callable[[Function], Function]:
    """Register a metric function, so that its scorers and resamples use the same kernel."""

    def register(function: Function) -> Function:
        METRICS[function] = Metric(function, name, response, prepare, is_builtin=True, **declared)
        _BY_KERNEL[prepare] = METRICS[function]
        return function

    return register


def score_once(kernel: Kernel, name: str, notes: Notes) -> Score:
    """Score all rows, and note it if the result is undefined."""
    value = kernel.score(notes)
    if kernel.why_undefined and np.isnan(value).any():
        notes.append(
            Note("undefined value", f"{name} is undefined, so it is NaN: {kernel.why_undefined}.")
        )
    return value if value.ndim else float(value)


def compute(
    kernel: Callable[..., Kernel],
    y_true: Data,
    output: Data,
    *,
    sample_weight: Data = None,
    groups: Data = None,
    **given: Any,
) -> Any:
    """Check a metric function's arguments, and score all rows."""
    declared = _BY_KERNEL[kernel]
    options = declared.options(given)
    column = InputArray(output, declared.output_name)
    predictions = Predictions.read(declared.response, y_true, column, sample_weight, groups)
    name = declared.function.__name__
    value = score_once(kernel(predictions, **options), name, predictions.notes)
    emit(predictions.notes)
    return value
