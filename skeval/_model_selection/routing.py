"""Get weights and groups to a model's fit and to a scorer, with metadata routing on or off."""

from collections.abc import Mapping
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from skeval._scoring.scorer import Scorer, routing_is_on
from skeval._typing import Data, Estimator

# With routing off, other meta-estimators refuse groups, even for a search inside them.
_TAKE_GROUPS = ("SearchCV", "RFECV")


def weight_parameter(model: Estimator) -> str:
    """Name the fit parameter that takes weights to a model, or to a pipeline's last step."""
    if not isinstance(model, Pipeline):
        return "sample_weight"
    name, last = model.steps[-1]
    return f"{name}__{weight_parameter(last)}"


def group_parameters(model: Estimator, groups: Data) -> dict[str, Data]:
    """Return the fit parameters that take groups to whatever in a model splits its own rows."""
    if groups is None:
        return {}
    if not routing_is_on():
        if isinstance(model, Pipeline):
            steps = ((name, group_parameters(step, groups)) for name, step in model.steps)
            return {f"{name}__{key}": groups for name, keys in steps for key in keys}
        if not any(kind.__name__.endswith(_TAKE_GROUPS) for kind in type(model).__mro__):
            return {}
    try:
        wanted = get_routing_for_object(model).consumes("fit", ["groups"])
    except (NotImplementedError, ValueError, RecursionError):  # not every estimator can say
        return {}
    return {"groups": groups} if wanted else {}


def weight_request(scorer: Scorer) -> bool | str | None:
    """Return whether a scorer has asked for weights, or the name under which it has."""
    request: bool | str | None = scorer.get_metadata_routing().score.requests.get("sample_weight")
    return request


def score_weight(scorer: Scorer, sample_weight: Data, metadata: Mapping[str, Any]) -> Data:
    """Return the weights that a scorer has asked for; ``sample_weight`` if it has not said."""
    request = weight_request(scorer)
    if routing_is_on() and isinstance(request, str) and request != "sample_weight":
        return metadata.get(request)
    return None if request is False else sample_weight
