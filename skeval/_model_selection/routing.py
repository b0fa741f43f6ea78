"""Get weights and groups to a model's fit and to a scorer, with metadata routing on or off."""

from collections.abc import Mapping
from typing import Any

from sklearn.feature_selection import RFECV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from skeval._scoring.scorer import Scorer, routing_is_on
from skeval._typing import Data, Estimator

# With routing off, scikit-learn's other meta-estimators refuse groups even if their splitter
# asks for them. The first class is the base of all its searches.
_PASS_GROUPS_ON = (GridSearchCV.__base__, RFECV)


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
    if isinstance(model, Pipeline) and not routing_is_on():
        steps = ((name, group_parameters(step, groups)) for name, step in model.steps)
        return {f"{name}__{key}": groups for name, keys in steps for key in keys}
    return {"groups": groups} if _wants_groups(model) else {}


def _wants_groups(model: Estimator) -> bool:
    try:
        routing = get_routing_for_object(model)
        is_requested = bool(routing.consumes("fit", ["groups"]))
    except (NotImplementedError, ValueError, RecursionError):  # not every estimator can say
        routing, is_requested = None, False
    if routing_is_on() or isinstance(model, _PASS_GROUPS_ON):
        return is_requested
    if isinstance(routing, MetadataRequest) and routing.fit.requests.get("groups") is not None:
        return is_requested
    return bool(has_fit_parameter(model, "groups"))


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
