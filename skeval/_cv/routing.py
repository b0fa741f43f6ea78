"""Get weights and groups to a model's fit and to a scorer, with metadata routing on or off."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import (
    MetadataRequest,
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)
from sklearn.utils.validation import has_fit_parameter

from skeval._cv.fold_scoring import FoldMetric
from skeval._inputs.eval_set import EvalSet
from skeval._scoring.bound_metric import BoundMetric
from skeval._scoring.scored_model import queries_of
from skeval._scoring.scorer import Scorer, routing_is_on
from skeval._typing import Data, Estimator

# The query of each row goes by this name until the rows of a fit are known.
QUERY_IDS = "query ids"
QUERY_PARAMETERS = {"LGBMRanker": "group", "XGBRanker": "qid", "CatBoostRanker": "group_id"}


def steps_of(model: Estimator) -> list[Estimator]:
    if not isinstance(model, Pipeline):
        return [model]
    return [inner for _, step in model.steps for inner in steps_of(step)]


def last_step(model: Estimator) -> Estimator:
    return steps_of(model)[-1]


def parts_within(value: Any) -> Iterator[Any]:
    """Yield a model and all that its parameters hold, down to the values in a search's grid."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for each in value:
            yield from parts_within(each)
        return
    yield value
    if hasattr(value, "get_params") and not isinstance(value, type):
        yield from parts_within(value.get_params(deep=False))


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


def query_parameters(
    model: Estimator, metrics: Sequence[BoundMetric], eval_set: EvalSet
) -> dict[str, Data]:
    """Return the fit parameter that takes the queries to a ranker, if the model ends in one."""
    if not is_kind(last_step(model), *QUERY_PARAMETERS):
        return {}
    queries = next(
        filter(None, (queries_of(bound, eval_set) for bound in metrics)), eval_set.groups
    )
    return {} if queries is None else {QUERY_IDS: queries.codes}


def is_kind(model: Estimator, *names: str) -> bool:
    """Go by the names of classes, so that no other library has to be imported."""
    return any(base.__name__ in names for base in type(model).__mro__)


def _wants_groups(model: Estimator) -> bool:
    try:
        routing = get_routing_for_object(model)
        is_requested = bool(routing.consumes("fit", ["groups"]))
    except (NotImplementedError, ValueError, RecursionError):  # not every estimator can say
        routing, is_requested = None, False
    if routing_is_on():
        return is_requested
    if isinstance(routing, MetadataRequest) and routing.fit.requests.get("groups") is not None:
        return is_requested
    return bool(has_fit_parameter(model, "groups"))


def weight_request(scorer: Scorer) -> bool | str | None:
    """Return whether a scorer has asked for weights, or the name under which it has."""
    request: bool | str | None = scorer.get_metadata_routing().score.requests.get("sample_weight")
    return request


def _needs_route(scorer: Scorer) -> bool:
    """Whether a scorer has asked for anything but ``sample_weight`` and ``groups``."""
    requests = scorer.get_metadata_routing().score.requests.items()
    keys = {name if alias is True else alias for name, alias in requests if alias}
    return not keys <= {"sample_weight", "groups"}


def score_weight(scorer: Scorer, sample_weight: Data, metadata: Mapping[str, Any]) -> Data:
    """Return the weights that a scorer has asked for; ``sample_weight`` if it has not said."""
    request = weight_request(scorer)
    if routing_is_on() and isinstance(request, str) and request != "sample_weight":
        return metadata.get(request)
    return None if request is False else sample_weight


def other_requests(scorer: Scorer, metadata: Mapping[str, Any]) -> dict[str, Any]:
    """Return what a scorer has asked for, apart from weights and a mean's queries."""
    requests = scorer.get_metadata_routing().score.requests if routing_is_on() else {}
    own = ("sample_weight", "groups") if scorer._bound.per_query else ("sample_weight",)
    keys = {name: name if alias is True else alias for name, alias in requests.items()}
    return {
        name: metadata[key] for name, key in keys.items() if name not in own and key in metadata
    }


def fold_metric(scorer: Scorer, eval_set: EvalSet, metadata: Mapping[str, Any]) -> FoldMetric:
    """Give a scorer its share of the metadata; ``eval_set`` has the plain weights."""
    bound = scorer._bound
    weight = score_weight(scorer, eval_set.weight, metadata)
    if weight is not None and not bound.takes("sample_weight"):
        raise ValueError(
            f"{bound.name} takes no sample_weight. Choose a metric that does. To weight only the "
            "fits, turn metadata routing on, and call set_score_request(sample_weight=False) on "
            "the scorer."
        )
    if weight is not None and weight is not eval_set.weight:
        weight = EvalSet.read(eval_set.truth, eval_set.truth.name, weight).weight
    return FoldMetric(bound, weight, other_requests(scorer, metadata))


def add_routes(
    router: Any, estimators: Mapping[str, Estimator], cv: Any, scorers: Mapping[str, Scorer]
) -> Any:
    """Add the routes to the estimators, the splitter and the scorers of a cross-validation."""
    router.add(method_mapping=MethodMapping().add(caller="fit", callee="fit"), **estimators)
    router.add(method_mapping=MethodMapping().add(caller="fit", callee="split"), splitter=cv)
    # Weights and groups reach a scorer without routing, so only other names need a route.
    routed = {f"scorer {name}": each for name, each in scorers.items() if _needs_route(each)}
    to_scorers = MethodMapping().add(caller="fit", callee="score")
    return router.add(method_mapping=to_scorers.add(caller="score", callee="score"), **routed)


def fit_parameters(
    owner: str,
    estimators: Mapping[str, Estimator],
    cv: Any,
    scorers: Mapping[str, Scorer],
    weight: Data,
    params: Mapping[str, Any],
) -> list[dict[str, Any]]:
    """Return what the fit of each estimator gets."""
    if not routing_is_on():
        if weight is None:
            return [dict(params) for _ in estimators]
        return [{weight_parameter(each): weight, **params} for each in estimators.values()]
    # The scores use the weights and groups, even if no estimator asks for them.
    own = MetadataRequest(owner=owner)
    own.fit.add_request(param="sample_weight", alias=True)
    own.fit.add_request(param="groups", alias=True)
    router = add_routes(MetadataRouter(owner=owner).add_self_request(own), estimators, cv, scorers)
    weights = {} if weight is None else {"sample_weight": weight}
    routed = process_routing(router, "fit", **params, **weights)
    return [dict(routed[name].fit) for name in estimators]


def splitter_parameters(cv: Any, params: Mapping[str, Any]) -> dict[str, Any]:
    """Return what a splitter has requested of the parameters."""
    if not routing_is_on():
        return {}
    router = MetadataRouter(owner="cross-validation").add(
        splitter=cv, method_mapping=MethodMapping().add(caller="fit", callee="split")
    )
    return dict(router.route_params(caller="fit", params=params).splitter.split)
