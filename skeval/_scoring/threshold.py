"""Turn a model's scores into labels at a threshold of the user's."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from skeval._inputs.arrays import InputArray
from skeval._inputs.class_scores import positive_scores
from skeval._inputs.classes import default_pair, positive_class
from skeval._inputs.options import finite
from skeval._inputs.predictions import Predictions
from skeval._scoring.callables.inspection import bound_options, takes
from skeval._typing import Label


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
