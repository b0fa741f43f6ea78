"""The public scorers: one, or several at once."""

import copy
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Self, TypeAlias, cast, overload

import numpy as np
import sklearn
from sklearn.utils.metadata_routing import (
    UNCHANGED,
    MetadataRequest,
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

from skeval._inputs.eval_set import EvalSet, n_rows
from skeval._notes import Notes, emit
from skeval._scoring.bound_metric import BoundMetric
from skeval._scoring.callables.inspection import (
    UNNAMED,
    bound_options,
    brackets,
    full_name,
    parameters,
)
from skeval._scoring.names import resolve
from skeval._scoring.responses import Fitted
from skeval._scoring.scored_model import score_model
from skeval._scoring.sklearn_protocol import SeveralProtocol, SklearnProtocol, default_request
from skeval._typing import Data, Estimator, Label, ResponseMethod

Scoring: TypeAlias = str | Callable[..., Any]

_DEFAULTS = {"response_method": "auto", "greater_is_better": "auto", "query_column": None}


def routing_is_on() -> bool:
    return bool(sklearn.get_config()["enable_metadata_routing"])


class Scorer(SklearnProtocol):
    """A metric as a function of ``(estimator, X, y)``, for any ``scoring=`` argument.

    Greater is always better. Scorers compare by value, and survive ``clone`` and ``pickle``.
    :func:`make_scorer` and :func:`get_scorer` are the usual ways to make one.

    Parameters
    ----------
    metric : str or callable
        A scorer name, a function of :mod:`skeval.metrics` or :mod:`sklearn.metrics`, or any
        function of ``(y_true, y_pred)``. :func:`make_scorer` also takes it as ``score_func``.
    response_method : str or list of str, default="auto"
        "predict", "predict_proba" or "decision_function"; of a list, the first that the model
        has. "auto" is what the metric needs: for an unknown function "predict", or scores if its
        second parameter is named like ``y_score``.
    greater_is_better : bool or "auto", default="auto"
        False negates the metric. "auto" is the metric's own direction, and True for an unknown
        function, unless its name ends in ``_loss``, ``_error`` or ``_deviance``.
    query_column : str or int, optional
        The column or index level of ``X`` that holds the query ids of a ranking metric.
    params : dict
        Keyword options of the metric, such as ``beta`` or ``pos_label``. Any metric of two
        classes' labels also takes ``threshold``: the positive class is then predicted where its
        probability, or stored score, is at least that.

    See Also
    --------
    make_scorer : The usual way to make one.
    """

    def __init__(
        self,
        metric: Scoring,
        *,
        response_method: ResponseMethod | Sequence[ResponseMethod] | Literal["auto"] = "auto",
        greater_is_better: bool | Literal["auto"] = "auto",
        query_column: str | int | None = None,
        **params: Any,
    ) -> None:
        settings = {
            "response_method": response_method,
            "greater_is_better": greater_is_better,
            "query_column": query_column,
        }
        self.__setstate__({"metric": metric, **settings, "params": params, "requests": {}})

    # A pickle holds the arguments as given and nothing derived, so the inside is free to change.
    def __getstate__(self) -> dict[str, Any]:
        return self._state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._state = state
        self._bound = resolve(
            state["metric"], params=state["params"], **{name: state[name] for name in _DEFAULTS}
        )

    def __sklearn_clone__(self) -> Self:
        return copy.copy(self)

    @property
    def name(self) -> str:
        """The name that results show, such as ``"f2_macro"``."""
        return self._bound.name

    def __call__(
        self,
        estimator: Estimator,
        X: Data,
        y_true: Data,
        *,
        sample_weight: Data = None,
        groups: Data = None,
        **metadata: Any,
    ) -> float:
        """Score a fitted model. ``groups`` are the query ids of a ``mean_`` metric."""
        notes: Notes = []
        given = {"sample_weight": sample_weight, "groups": groups, **metadata}
        value = score_with(self._bound, Fitted(estimator, X), y_true, given, notes)
        emit(notes)
        return value

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """Ask metadata routing for ``sample_weight`` or ``groups``, keeping earlier requests."""
        if not routing_is_on():
            raise RuntimeError(
                "set_score_request has no effect without metadata routing. Call "
                "sklearn.set_config(enable_metadata_routing=True) first."
            )
        requests = {name: alias for name, alias in requests.items() if alias != UNCHANGED}
        for name, alias in requests.items():
            MetadataRequest(owner=self.name).score.add_request(param=name, alias=alias)
            if alias:
                _check_accepts(self._bound, name)
        self._state = {**self._state, "requests": {**self._state["requests"], **requests}}
        return self

    def get_metadata_routing(self) -> Any:
        """Return the metadata that this scorer asks for."""
        bound = self._bound
        requests: dict[str, Any] = {}
        if bound.response == "estimator":
            # A scorer that calls a pipeline's score has a router, with no requests of its own.
            own = getattr(get_routing_for_object(bound.function), "score", None)
            requests = {k: v for k, v in (own.requests if own else {}).items() if v is not None}
        if bound.per_query and bound.query_column is None:
            requests["groups"] = True
        routing = default_request(repr(self), bound.takes("sample_weight"))
        for name, alias in (requests | self._state["requests"]).items():
            routing.score.add_request(param=name, alias=alias)
        return routing

    def __repr__(self) -> str:
        state, metric = self._state, self._state["metric"]
        settings = {name: state[name] for name in _DEFAULTS if state[name] != _DEFAULTS[name]}
        shown = [f"{name}={value!r}" for name, value in (settings | state["params"]).items()]
        try:
            title = getattr(metric, "__name__", repr(metric))
        except AttributeError:  # scikit-learn 1.6 cannot print its scorer of a partial.
            title = self.name
        title = full_name(metric, {}) if " at 0x" in title else title
        return f"make_scorer({', '.join([title, *shown])})"

    def _identity(self) -> tuple[Any, ...]:
        bound = self._bound
        options = {name: _comparable(value) for name, value in bound.options.items()}
        settings = bound.methods, bound.sign, bound.per_query, bound.query_column, bound.threshold
        # scikit-learn's scorers compare by identity, so one that came by name goes by it.
        by_name = bound.response == "estimator" and isinstance(self._state["metric"], str)
        return self.name if by_name else bound.function, options, settings, self._state["requests"]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Scorer):
            return NotImplemented
        return self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity()[2])


def _comparable(value: Any) -> Any:
    if hasattr(value, "__array__") or isinstance(value, tuple):
        value = np.asarray(value, dtype=object).tolist()
    return "nan" if isinstance(value, float) and np.isnan(value) else value


def _check_accepts(bound: BoundMetric, name: str) -> None:
    """Refuse metadata that the metric has no use for."""
    accepts = bound.takes(name)
    if bound.metric.is_builtin:
        accepts = bound.per_query if name == "groups" else name == "sample_weight" and accepts
    if not accepts:
        hint = f" For the mean over queries, use 'mean_{bound.name}'."
        hint = hint if bound.is_ranking and name == "groups" else ""
        raise TypeError(f"{bound.name} does not take {name}. Leave it out.{hint}")


def score_with(
    bound: BoundMetric, responses: Fitted, y: Data, metadata: Mapping[str, Any], notes: Notes
) -> float:
    """Score a model once, with whatever metadata was passed for it."""
    extra = {name: value for name, value in metadata.items() if value is not None}
    weight = extra.pop("sample_weight", None)
    groups = extra.pop("groups", None) if bound.per_query else None
    for name in extra:
        _check_accepts(bound, name)
    if extra:
        bound = replace(bound, params=bound.params | extra)
    eval_set = EvalSet.read(y, "y", weight, groups, responses.X)
    scored = score_model(bound, responses, eval_set, resamples=False)
    notes += scored.notes
    return scored.score


def make_scorer(
    metric: Scoring | None = None,
    *,
    response_method: ResponseMethod | Sequence[ResponseMethod] | Literal["auto"] = "auto",
    greater_is_better: bool | Literal["auto"] = "auto",
    query_column: str | int | None = None,
    **params: Any,
) -> Scorer:
    """Make a scorer from a metric and its options. A bad option fails here, not in a fold.

    Parameters
    ----------
    metric : str or callable
        A scorer name, a function of :mod:`skeval.metrics` or :mod:`sklearn.metrics`, or any
        function of ``(y_true, y_pred)``. :func:`make_scorer` also takes it as ``score_func``.
    response_method : str or list of str, default="auto"
        "predict", "predict_proba" or "decision_function"; of a list, the first that the model
        has. "auto" is what the metric needs: for an unknown function "predict", or scores if its
        second parameter is named like ``y_score``.
    greater_is_better : bool or "auto", default="auto"
        False negates the metric. "auto" is the metric's own direction, and True for an unknown
        function, unless its name ends in ``_loss``, ``_error`` or ``_deviance``.
    query_column : str or int, optional
        The column or index level of ``X`` that holds the query ids of a ranking metric.
    params : dict
        Keyword options of the metric, such as ``beta`` or ``pos_label``. Any metric of two
        classes' labels also takes ``threshold``: the positive class is then predicted where its
        probability, or stored score, is at least that.

    Returns
    -------
    Scorer
        A callable of ``(estimator, X, y)``.

    See Also
    --------
    get_scorer : The scorer of a name.
    MultiScorer : Several scorers as one.

    Examples
    --------
    >>> from skeval import make_scorer
    >>> make_scorer("fbeta", beta=2, average="macro").name
    'f2_macro'
    """
    metric = params.pop("score_func", None) if metric is None else metric
    if isinstance(metric, Scorer):
        raise TypeError(f"{metric!r} is already a scorer. Use it as it is, or pass its metric.")
    return Scorer(
        cast(Scoring, metric),
        response_method=response_method,
        greater_is_better=greater_is_better,
        query_column=query_column,
        **params,
    )


@overload
def get_scorer(name: Scoring, *, pos_label: Label = None) -> Scorer: ...
@overload
def get_scorer(*, scoring: Scoring, pos_label: Label = None) -> Scorer: ...
@overload
def get_scorer(name: None = None, *, scoring: None = None, pos_label: Label = None) -> None: ...
def get_scorer(
    name: Scoring | None = None, *, scoring: Scoring | None = None, pos_label: Label = None
) -> Scorer | None:
    """Return the scorer of a name.

    Parameters
    ----------
    name : str or callable
        A name such as :func:`get_scorer_names` lists. A :class:`Scorer` is returned as it is,
        and any other callable is wrapped in one. None gives None.
    scoring : str or callable, optional
        The same, under scikit-learn's keyword.
    pos_label : label, optional
        The positive class, for every metric that has one and whose scorer does not name its own.

    Returns
    -------
    Scorer
        A callable of ``(estimator, X, y)``.

    See Also
    --------
    make_scorer : A scorer with options.
    get_scorer_names : The names.

    Examples
    --------
    >>> from skeval import get_scorer
    >>> get_scorer("lift@10%")
    make_scorer('lift@10%')
    """
    name = scoring if name is None else name
    return None if name is None else with_pos_label(as_scorer(name), pos_label)


def as_scorer(scoring: Any) -> Scorer:
    return scoring if isinstance(scoring, Scorer) else Scorer(scoring)


def with_pos_label(scorer: Scorer, pos_label: Label) -> Scorer:
    """Give a scorer this positive class, if its metric has one and it has not named its own."""
    bound = scorer._bound
    options = bound_options(bound.function) | bound.options
    own = options.get("pos_label") if bound.threshold is None else bound.threshold.pos_label
    if pos_label is None or own is not None or bound.response == "estimator":
        return scorer
    if bound.threshold is None and not _has_positive_class(bound, options):
        return scorer
    labelled = copy.copy(scorer)
    params = scorer._state["params"] | {"pos_label": pos_label}
    labelled.__setstate__(scorer._state | {"params": params})
    return labelled


def _has_positive_class(bound: BoundMetric, options: Mapping[str, Any]) -> bool:
    if not any(each.name == "pos_label" for each in parameters(bound.function)):
        return False
    if bound.response == "label":
        return bool(options.get("average", "binary") == "binary")
    # A name such as roc_auc_ovr asks for a mean over all the classes.
    return bound.params.keys().isdisjoint(["average", "multi_class"]) or bound.is_ranking


def check_resamplable(scorer: Scorer, n_samples: int) -> Scorer:
    """Refuse a scorer that reads values for each row which a resample would leave behind."""
    bound = scorer._bound
    supplied = ("sample_weight", "groups") if bound.per_query else ("sample_weight",)
    requests = scorer.get_metadata_routing().score.requests
    options = bound_options(bound.function) | bound.params
    stranded = [name for name, alias in requests.items() if alias and name not in supplied]
    stranded += [
        name for name in options if name != "labels" and n_rows(options[name]) == n_samples
    ]
    if stranded:
        raise ValueError(
            f"The scorer's {stranded[0]!r} has a value for each row, which cannot follow the rows "
            "into a resample. Pass weights as sample_weight= of the call, and query ids as "
            "groups= with a mean_ name; for anything else, write a scorer that reads it from X."
        )
    return scorer


def is_several(scoring: Any) -> bool:
    return isinstance(scoring, list | tuple | set | Mapping | MultiScorer)


def named_scorers(scoring: Any, pos_label: Label = None) -> dict[str, Scorer]:
    """Read any ``scoring=`` argument, one or several, into scorers by name."""
    return {name: with_pos_label(each, pos_label) for name, each in _named(scoring).items()}


def _named(scoring: Any) -> dict[str, Scorer]:
    if isinstance(scoring, MultiScorer):
        return dict(scoring._scorers)
    if isinstance(scoring, Mapping):
        if not all(isinstance(name, str) for name in scoring):
            raise TypeError(f"The keys of a scoring dict must be strings; got {list(scoring)!r}.")
        scorers = {name: as_scorer(each) for name, each in scoring.items()}
    else:
        entries = sorted(scoring, key=repr) if isinstance(scoring, set) else scoring
        scorers = _by_name(
            [as_scorer(each) for each in (entries if is_several(scoring) else [scoring])]
        )
    if not scorers:
        raise ValueError("scoring is empty. Pass at least one metric, such as ['f1_macro'].")
    return scorers


def _by_name(scorers: Sequence[Scorer]) -> dict[str, Scorer]:
    """Where names clash, add the options that names leave out otherwise."""
    counts, named = Counter(scorer.name for scorer in scorers), {}
    for scorer in scorers:
        name, bound = scorer.name, scorer._bound
        if counts[name] > 1:
            given = bound_options(bound.function) | bound.params
            name += brackets({key: given[key] for key in UNNAMED if key in given}, skipped=())
        if name in named:
            raise ValueError(
                f"Two scorings are both named {name!r}. Pass a dict, to give each its own name."
            )
        named[name] = scorer
    return named


class MultiScorer(SeveralProtocol):
    """Several scorers as one callable that returns a dict, and predicts once for each response.

    Parameters
    ----------
    scoring : list or dict
        Names, scorers or metric functions. A dict's keys name the results.
    pos_label : label, optional
        The positive class, for every metric that has one and whose scorer does not name its own.

    See Also
    --------
    make_scorer : One scorer.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skeval import MultiScorer
    >>> X, y = [[0], [1], [2], [3]], [0, 0, 1, 1]
    >>> MultiScorer(["f1", "roc_auc", "lift@25%"])(LogisticRegression().fit(X, y), X, y)
    {'f1': 1.0, 'roc_auc': 1.0, 'lift@25%': 2.0}
    """

    def __init__(self, scoring: "Several", *, pos_label: Label = None) -> None:
        self._scorers: dict[str, Scorer] = named_scorers(scoring, pos_label)

    def __sklearn_clone__(self) -> Self:
        return type(self)({name: copy.copy(scorer) for name, scorer in self._scorers.items()})

    def __call__(
        self,
        estimator: Estimator,
        X: Data,
        y_true: Data,
        *,
        sample_weight: Data = None,
        **metadata: Any,
    ) -> dict[str, float]:
        """Score a fitted model. Each scorer gets the metadata that it takes or has requested."""
        notes: Notes = []
        given = {"sample_weight": sample_weight, **metadata}
        shares = self._share({k: v for k, v in given.items() if v is not None})
        responses = Fitted(estimator, X)
        scores = {
            name: score_with(scorer._bound, responses, y_true, share, notes)
            for (name, scorer), share in zip(self._scorers.items(), shares, strict=True)
        }
        emit(notes)
        return scores

    def _share(self, metadata: dict[str, Any]) -> list[dict[str, Any]]:
        if routing_is_on():
            routed = process_routing(self, "score", **metadata)
            return [routed[key].score for key in self._keys()]
        metrics = [scorer._bound for scorer in self._scorers.values()]
        shares = [dict(metadata) for _ in metrics]
        for bound, share in zip(metrics, shares, strict=True):
            if not bound.per_query and any(each.per_query for each in metrics):
                share.pop("groups", None)
        return shares

    def _keys(self) -> dict[str, Scorer]:
        # A user's name could collide with an argument of MetadataRouter.add.
        return {f"scorer {name}": scorer for name, scorer in self._scorers.items()}

    def get_metadata_routing(self) -> Any:
        """Return the routing of metadata to each scorer."""
        mapping = MethodMapping().add(caller="score", callee="score")
        router = MetadataRouter(owner="MultiScorer").add(method_mapping=mapping, **self._keys())
        # A search checks only the router's own requests before it fits, so weights that a scorer
        # has not settled would turn every score into NaN.
        for scorer in self._scorers.values():
            if scorer.get_metadata_routing().score.requests.get("sample_weight", True) is None:
                return router.add_self_request(default_request(repr(scorer), takes_weights=True))
        return router

    def __repr__(self) -> str:
        return f"MultiScorer({self._scorers!r})"

    def __eq__(self, other: object) -> bool:
        return self._scorers == other._scorers if isinstance(other, MultiScorer) else NotImplemented

    def __hash__(self) -> int:
        return hash(frozenset(self._scorers))


# Not Sequence, which a single name is too.
Several: TypeAlias = (
    list[Any] | tuple[Scoring, ...] | set[Any] | Mapping[str, Scoring] | MultiScorer
)
