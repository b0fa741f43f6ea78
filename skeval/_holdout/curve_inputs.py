"""Read one model or several, fitted or as stored scores, on one test set."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skeval._holdout.models import by_name, default_names, fitted_models
from skeval._inputs import options
from skeval._inputs.class_scores import positive_scores
from skeval._inputs.eval_set import EvalSet
from skeval._inputs.predictions import Predictions
from skeval._scoring.prepare import read_predictions
from skeval._scoring.responses import Responses, Stored
from skeval._scoring.scorer import get_scorer, recipe_of
from skeval._typing import Data, Label
from skeval._warnings import Notes
from skeval.exceptions import SkevalWarning


@dataclass(frozen=True, eq=False)
class Models:
    eval_set: EvalSet
    models: Mapping[str, Responses]

    @classmethod
    def fitted(cls, arguments: Mapping[str, Any]) -> Self:
        """Read the arguments of a ``from_estimator``, as ``locals()`` has them on entry."""
        given, X = arguments["estimator"], arguments["X"]
        several = isinstance(given, Mapping | list | tuple)
        named = _named(given if several else [given], "estimator", default_names, arguments["name"])
        models = fitted_models(named, X)
        return cls(_rows(arguments, "y", X), models)

    @classmethod
    def stored(cls, arguments: Mapping[str, Any]) -> Self:
        """Read the arguments of a ``from_predictions``, as ``locals()`` has them on entry."""
        given = arguments["y_score"]
        # {"y_pred": ..., "y_score": ...} is one model's output, as it is everywhere else.
        several = isinstance(given, Mapping) and "y_score" not in given
        named = _named(
            given if several else [given], "y_score", lambda _: ["model"], arguments["name"]
        )
        models = {
            name: Stored(scores, f"y_score[{name!r}]" if len(named) > 1 else "y_score")
            for name, scores in named.items()
        }
        return cls(_rows(arguments, "y_true"), models)

    def by_model(self, scoring: str, notes: Notes) -> dict[str, Predictions]:
        """Return, for each model, the output that the scorer of this name would read."""
        bound = recipe_of(get_scorer(scoring))
        notes += self.eval_set.notes
        return {
            name: read_predictions(bound, responses, self.eval_set, notes)
            for name, responses in self.models.items()
        }

    def binary(self, pos_label: Label, notes: Notes) -> tuple[dict[str, Predictions], float]:
        """Return the samples of a curve for one class, and that class's share of the rows."""
        truth = self.eval_set.truth
        if truth.is_matrix:
            raise ValueError(
                f"A curve is for one class against the rest, but {truth.name} has shape "
                f"{truth.shape}. Pass one of its columns, with the scores for that label."
            )
        by_model = self.by_model("roc_auc", notes)
        notes += [
            note for predictions in by_model.values() for note in _models_as_classes(predictions)
        ]
        is_positive, _ = positive_scores(next(iter(by_model.values())), pos_label)
        share = float(np.average(is_positive, weights=self.eval_set.weight))
        if not 0 < share < 1:
            raise ValueError(
                f"A curve needs positive and negative rows, but {truth.name} has no "
                f"{'negative' if share else 'positive'} one that counts. Check pos_label and any "
                "weights, or use a test set that has both."
            )
        return by_model, share


def _models_as_classes(predictions: Predictions) -> Notes:
    """Note a frame that looks like a column for each model, rather than for each class."""
    scores, classes = predictions.output, predictions.truth.labels.classes
    if predictions.classes is not None or len(scores.headers) < 2:
        return []
    if {*map(str, scores.headers)} == {*map(str, classes)} or np.allclose(
        scores.numbers.sum(axis=1), 1, atol=0.02
    ):
        return []
    return [
        SkevalWarning(
            f"The columns of {scores.name}, {options.listed(scores.headers)}, are read as one "
            "model's scores for each class. For several models, pass a dict of their scores."
        )
    ]


def _named(
    models: Any, argument: str, name_all: Callable[[Any], list[str]], name: str | None
) -> dict[str, Any]:
    named = by_name(models, argument, name_all)
    if not named:
        raise ValueError(f"{argument} is empty. Pass at least one model.")
    if name is None:
        return named
    if len(named) > 1:
        raise ValueError(
            f"name={name!r} is for one model, but {argument} has {len(named)}. Leave it out, and "
            "name them by the keys of a dict."
        )
    return {str(name): model for model in named.values()}


def _rows(arguments: Mapping[str, Any], truth: str, X: Data = None) -> EvalSet:
    """Read the test set, and refuse bad options before any model runs."""
    options.optional(options.one_label)("pos_label", arguments["pos_label"])
    weight, groups = arguments.get("sample_weight"), arguments.get("groups")
    return EvalSet.read(arguments[truth], truth, weight, groups, X)
