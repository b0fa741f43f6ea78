"""Get groups to a wrapper's own splitter, as in ``CalibratedClassifierCV(cv=GroupKFold())``."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import sklearn
from sklearn.utils.validation import has_fit_parameter

from skeval._cv.routing import parts_within, steps_of
from skeval._cv.splits import asks_for_groups
from skeval._scoring.scorer import routing_is_on
from skeval._typing import Data, Estimator


@contextmanager
def splitting_by_groups(
    model: Estimator, X: Data, y: Data, groups: Data, params: Mapping[str, Any]
) -> Iterator[None]:
    """Within this, every splitter in the model that asks for groups can split by them.

    A wrapper that is fitted on these very rows is lent its splits ready-made. One that lies deeper
    may get other rows, which only scikit-learn's metadata routing can follow.
    """
    if groups is None or "groups" in params:
        yield
        return
    steps = [step for step in steps_of(model) if not _takes_groups(step)]
    with ExitStack() as restore:
        for step in steps:
            splitter: Any = getattr(step, "cv", None)
            if _is_group_splitter(splitter) and not _has_sampler_before(step, model):
                restore.callback(step.set_params, cv=splitter)
                step.set_params(cv=list(splitter.split(X, y, groups)))
        if not routing_is_on() and any(map(_is_group_splitter, parts_within(steps))):
            if params:
                raise ValueError(
                    f"A group splitter lies deep within {type(model).__name__}, and only metadata "
                    f"routing can take both groups and {next(iter(params))} there. Call "
                    "sklearn.set_config(enable_metadata_routing=True), and set_fit_request on "
                    "each estimator that takes the latter."
                )
            restore.enter_context(sklearn.config_context(enable_metadata_routing=True))
        yield


def _takes_groups(step: Estimator) -> bool:
    return hasattr(step, "fit") and bool(has_fit_parameter(step, "groups"))


def _is_group_splitter(part: Any) -> bool:
    return hasattr(part, "get_n_splits") and asks_for_groups(part)


def _has_sampler_before(step: Estimator, model: Estimator) -> bool:
    steps = steps_of(model)
    return any(hasattr(each, "fit_resample") for each in steps[: steps.index(step)])
