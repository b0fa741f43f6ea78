"""Score one fitted model on the rows of one fold."""

import functools
import math
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from skeval._inputs.arrays import InputArray
from skeval._inputs.containers import take_rows
from skeval._inputs.eval_set import EvalSet, n_rows
from skeval._notes import Note, Notes
from skeval._scoring.bound_metric import BoundMetric
from skeval._scoring.by_fold import compares_rows, has_one_class
from skeval._scoring.callables.declarations import scorer_metric
from skeval._scoring.callables.recomputed import SeveralValuesError
from skeval._scoring.responses import RESPONSE_METHODS, Fitted
from skeval._scoring.scored_model import ScoredModel, score_model
from skeval._typing import Floats, Ints

# What cv_results_ calls the only metric.
ONLY = "score"


@dataclass(frozen=True, eq=False)
class FoldMetric:
    """A metric, with the weights and other metadata that it takes, for all rows."""

    bound: BoundMetric
    weight: Floats | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)

    def score(self, responses: Fitted, data: EvalSet, rows: Ints, resamples: bool) -> ScoredModel:
        truth = InputArray(take_rows(data.truth.native, rows), data.truth.name)
        weight = None if self.weight is None else self.weight[rows]
        groups = data.groups and data.groups.take(rows)
        held_out = EvalSet(truth, weight, groups, responses.X, has_truth=data.has_truth)
        metadata = cut(self.metadata, rows, len(data.truth))
        # A score that decides nothing may point either way.
        is_vouched = self.bound.is_vouched or not resamples
        bound = replace(self.bound, params=self.bound.params | metadata, is_vouched=is_vouched)
        scored = score_model(bound, responses, held_out, resamples=resamples)
        is_weightless = weight is not None and not weight.any()
        # scikit-learn gives a fold of one class an average precision of 0 or 1, whatever the model.
        if compares_rows(bound, data.truth) and has_one_class(held_out, np.arange(len(rows))):
            return replace(scored, score=math.nan)
        return replace(scored, score=math.nan if is_weightless else scored.score)

    def entry(self, name: str) -> "FoldMetric":
        """Return one of the metrics of a scorer that returns a dict."""
        metric = scorer_metric(entry_of(self.bound.function, name))
        return replace(self, bound=replace(self.bound, metric=metric, name=name))


def entry_of(scorer: Callable[..., Any], name: str) -> Callable[..., Any]:
    @functools.wraps(scorer, updated=())
    def picked(*data: Any, **metadata: Any) -> Any:
        return scorer(*data, **metadata)[name]

    return picked


@dataclass(frozen=True, eq=False)
class FoldScoring:
    eval_set: EvalSet
    metrics: Mapping[str, FoldMetric]
    # The name of the metric that is resampled, if it is not the first.
    lead: str | None = None
    resamples_all: bool = False
    # Whether a failure raises, as it does with error_score="raise".
    raises: bool = True
    # Further metrics, which are neither reported nor allowed to fail a fit.
    watched: Mapping[str, FoldMetric] = field(default_factory=dict)

    def reads(self) -> list[str] | None:
        """Name the methods that the metrics may call, or return None if they get the model."""
        bounds = [each.bound for each in (*self.metrics.values(), *self.watched.values())]
        if any(each.response == "estimator" for each in bounds):
            return None
        return sorted({method for each in bounds for method in _possible_methods(each)})

    def run_watched(
        self, responses: Fitted, rows: Ints
    ) -> tuple[dict[str, float], tuple[Any, ...]]:
        """Return the watched scores, and the labels that were predicted."""
        scores = {}
        predicted: tuple[Any, ...] = ()
        for name, metric in self.watched.items():
            with suppress(Exception):
                scored = metric.score(responses, self.eval_set, rows, resamples=False)
                scores[name] = scored.score
                if metric.bound.response == "label":
                    predicted = scored.outputs[0].labels.classes
        return scores, predicted

    def run_lead(self, responses: Fitted, rows: Ints) -> ScoredModel:
        results = self.run(responses, rows, [], resamples=True)
        return next(scored for _, scored, is_resampled in results if is_resampled)

    def run(
        self, responses: Fitted, rows: Ints, notes: Notes, *, resamples: bool
    ) -> Iterator[tuple[str, ScoredModel, bool]]:
        """Yield each metric's name, its result, and whether it is resampled.

        A metric that raises is left out, with a note. If it is the one to resample, its error is
        raised once the others have been scored.
        """
        lead = self.lead if self.lead in self.metrics else next(iter(self.metrics))
        for name in sorted(self.metrics, key=lead.__eq__):
            metric = self.metrics[name]
            is_resampled = resamples and (name == lead or self.resamples_all)
            try:
                yield name, metric.score(responses, self.eval_set, rows, is_resampled), is_resampled
            except SeveralValuesError as several:
                if name != ONLY or self.resamples_all or metric.bound.response != "estimator":
                    raise
                entries = {key: metric.entry(key) for key in several.names}
                yield from replace(self, metrics=entries).run(
                    responses, rows, notes, resamples=resamples
                )
            except Exception as error:
                if self.raises or is_resampled:
                    raise
                text = f"{metric.bound.name} failed, and shows error_score. {described(error)}"
                notes.append(Note("information", text))


def _possible_methods(bound: BoundMetric) -> Sequence[str]:
    if bound.response in ("label", "value") and not bound.methods and not bound.threshold:
        return ["predict"]
    may_predict = bound.response == "ranking" or "predict" in (bound.methods or ())
    return RESPONSE_METHODS if may_predict else RESPONSE_METHODS[1:]


def described(error: Exception) -> str:
    return "".join(traceback.format_exception_only(error)).strip()


def cut(metadata: Mapping[str, Any], rows: Ints, n: int) -> dict[str, Any]:
    """Cut each value that has an entry for each of the ``n`` rows; pass any other on whole."""
    return {
        name: take_rows(value, rows) if n_rows(value) == n else value
        for name, value in metadata.items()
    }
