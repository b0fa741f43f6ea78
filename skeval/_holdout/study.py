"""Everything that is settled before resampling: the models, the metrics and the units."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from skeval._holdout.diagnostics import doubts, too_small
from skeval._holdout.options import Options
from skeval._inference.resampled import score_interval
from skeval._inputs.arrays import InputArray
from skeval._inputs.eval_set import EvalSet
from skeval._inputs.options import as_seed
from skeval._kernels.base import Kernel
from skeval._resampling.design import SamplingDesign
from skeval._resampling.engine import run
from skeval._resampling.progress import progress
from skeval._results.records import ConfidenceInterval, Settings
from skeval._scoring.multi import named_scorers
from skeval._scoring.prepare import Prepared, prepare
from skeval._scoring.resolve import BoundMetric
from skeval._scoring.responses import Responses
from skeval._scoring.scorer import Scorer, check_resamplable, recipe_of
from skeval._typing import Estimator, Floats
from skeval._warnings import Notes


@dataclass(frozen=True, eq=False)
class Entry:
    """One model on one metric."""

    metric: str
    bound: BoundMetric
    model: str
    prepared: Prepared
    notes: Notes


class Study:
    """A test set with its metrics, and the way it is resampled."""

    def __init__(
        self, eval_set: EvalSet, models: Mapping[str, Responses], options: Options
    ) -> None:
        self.eval_set = eval_set
        self.models = models
        self.options = options
        self.scorers = choose_scorers(
            options.scoring, eval_set.truth, [each.estimator for each in models.values()]
        )
        self.metrics = {name: recipe_of(scorer) for name, scorer in self.scorers.items()}
        self.notes = list(eval_set.notes)
        self.design = SamplingDesign.read(
            eval_set,
            list(self.metrics.values()),
            self.notes,
            options.stratify,
            options.block_length,
        )
        self.notes += self.design.cautions(eval_set.weight)
        self.seed = as_seed(options.random_state)

    def entries(self) -> list[Entry]:
        """Predict and prepare every model on every metric."""
        return [self._entry(metric, model) for metric in self.metrics for model in self.models]

    def _entry(self, metric: str, model: str) -> Entry:
        notes: Notes = []
        bound = self.metrics[metric]
        prepared = prepare(bound, self.models[model], self.eval_set, notes, comparing=True)
        if not math.isfinite(prepared.score):
            raise ValueError(
                f"{metric} is undefined ({prepared.score}) for {model!r} on the whole test set, so "
                f"there is nothing to resample: {prepared.kernel.why_undefined or 'it is 0/0'}. "
                "Use another metric, or a test set that it is defined on."
            )
        notes += too_small(metric, prepared.kernel)
        notes += doubts(metric, prepared.kernel, self.design.units)
        return Entry(metric, bound, model, prepared, notes)

    def bootstrap(self, kernels: Sequence[Kernel]) -> Floats:
        """Return the kernels' values on shared resamples, with NaN where they are undefined."""
        options = self.options
        job = self.design.job(kernels, self.seed)
        with progress(options.verbose, "Resampling", options.n_resamples) as advance:
            values = run(job, options.n_resamples, options.n_jobs, advance)
        values[np.isinf(values)] = np.nan
        return values

    def score_interval(self, resampled: Floats) -> tuple[float, float]:
        return score_interval(resampled, self.options.confidence_level, self.design.n_groups)

    def settings(self, **more: Any) -> Settings:
        design = self.design
        units = {"groups": design.n_groups, "blocks": design.block_length, "strata": design.strata}
        return Settings(
            scoring=tuple(map(repr, self.scorers.values())),
            unit=next((name for name, used in units.items() if used), "rows"),
            block_length=design.block_length,
            weighted=self.eval_set.weight is not None,
            seed=self.seed,
            **more,
        )


def choose_scorers(
    scoring: Any, truth: InputArray, models: Iterable[Estimator]
) -> dict[str, Scorer]:
    if scoring is None:
        regresses = any(hasattr(each, "__sklearn_tags__") and is_regressor(each) for each in models)
        scoring = "neg_root_mean_squared_error" if regresses or truth.is_continuous else "f1_macro"
    return {
        name: check_resamplable(each, len(truth)) for name, each in named_scorers(scoring).items()
    }


def within(bounds: tuple[float, float], interval: Sequence[float]) -> ConfidenceInterval:
    """Cut one score's interval to the range of its metric."""
    return ConfidenceInterval(*np.clip(interval, *bounds).tolist())
