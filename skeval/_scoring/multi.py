"""Several scorings at once."""

import copy
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeAlias

from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from skeval._notes import Notes, emit
from skeval._scoring.callables.inspection import UNNAMED, bound_options, brackets
from skeval._scoring.responses import Fitted
from skeval._scoring.scorer import (
    Scorer,
    Scoring,
    as_scorer,
    routing_is_on,
    score_with,
    with_pos_label,
)
from skeval._scoring.sklearn_protocol import SeveralProtocol, default_request
from skeval._typing import Data, Estimator, Label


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
