"""Let a foreign scorer run on resamples without predicting again."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import Tags, TargetTags, get_tags

from skeval._inputs.column import Column
from skeval._scoring.sources import METHODS, Source
from skeval._typing import Data, Estimator


@dataclass(eq=False)
class Recording:
    """What a foreign scorer asked of a model on the whole test set."""

    responses: dict[str, Any]
    offered: tuple[str, ...]
    classes: Any
    tags: Any
    # Kept only if the scorer needs more of the model than its responses to X.
    estimator: Estimator = None
    live: tuple[Source, Column] | None = None

    @classmethod
    def of(cls, source: Source, truth: Column) -> "Recording":
        classes = source.class_array(truth)
        if hasattr(source.estimator, "__sklearn_tags__"):
            tags = get_tags(source.estimator)
        else:
            tags = Tags("regressor" if classes is None else "classifier", TargetTags(required=True))
        return cls({}, tuple(filter(source.offers, METHODS)), classes, tags, live=(source, truth))

    def close(self) -> None:
        self.live = None

    def response(self, method: str) -> Any:
        if method not in self.responses and self.live:
            self.responses[method] = self.live[0].respond(method, self.live[1])
        return self.responses[method]

    def attribute(self, name: str) -> Any:
        estimator = self.live[0].estimator if self.live else self.estimator
        if estimator is None:
            raise AttributeError(f"The scorer asks for {name!r}, which predictions alone lack.")
        value = getattr(estimator, name)
        self.estimator = estimator
        return value


class StandIn:
    """Plays a model for a foreign scorer, by replaying its responses for the rows at hand."""

    def __init__(self, recording: Recording, X: Data, take: Callable[[Data], Data]) -> None:
        self._recording = recording
        self._X = X
        self._take = take
        self._estimator_type = recording.tags.estimator_type
        if recording.classes is not None:
            self.classes_ = recording.classes

    def __sklearn_tags__(self) -> Any:
        return self._recording.tags

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._recording.offered:
            return self._recording.attribute(name)

        def replay(X: Data, *args: Any, **kwargs: Any) -> Any:
            if X is self._X and not args and not kwargs:
                values = self._recording.response(name)
                # A multilabel model may give a list of tables, one for each label.
                is_tables = isinstance(values, list) and np.ndim(values[0]) == 2
                return list(map(self._take, values)) if is_tables else self._take(values)
            return self._recording.attribute(name)(X, *args, **kwargs)

        replay.__name__ = name
        return replay
