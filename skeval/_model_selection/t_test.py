"""The corrected resampled t-test, from fold scores to a Comparison."""

import numpy as np

from skeval._holdout.methods import without_variance
from skeval._holdout.options import Options
from skeval._inference import analytic
from skeval._model_selection.cv_results import left_out_folds
from skeval._results.comparison import Comparison, scale_of
from skeval._results.records import Settings, read_interval
from skeval._typing import Floats
from skeval._warnings import Notes, messages
from skeval.exceptions import SmallSampleWarning


class FoldTest:
    def __init__(
        self, options: Options, ratio: float, n_samples: int, settings: Settings, notes: Notes
    ) -> None:
        """``ratio`` is the size of a test fold over that of a training fold."""
        self.options = options
        self.ratio = ratio
        self.n_samples = n_samples
        self.settings = settings
        self.notes = notes
        self.all_notes = list(notes)

    def __call__(self, metric: str, names: tuple[str, str], scores: Floats) -> Comparison:
        """Test two rows of fold scores."""
        notes, defined = list(self.notes), np.isfinite(scores)
        if (lacking := np.argwhere(~defined & defined.any(axis=0))).size:
            raise ValueError(
                f"{names[lacking[0, 0]]!r} has no {metric} on fold {lacking[0, 1]}, where the "
                "other model has. Leaving that fold out would favour it; use another metric."
            )
        counted = defined[0] & defined[1]
        if counted.sum() < 2:
            raise ValueError(
                f"{metric} is defined on {counted.sum()} of {len(counted)} folds, and the test "
                "needs two. Use at least two folds, large enough to hold every class."
            )
        if not counted.all():
            notes.append(left_out_folds(metric, np.flatnonzero(~counted).tolist()))
        a, b = scores[:, counted]
        differences, options = a - b, self.options
        difference = float(a.mean() - b.mean())
        hypothesis = options.hypothesis(scale_of([a.mean(), b.mean()]))
        error = float(analytic.corrected_error(differences, self.ratio))
        tested = analytic.wald(difference, error, hypothesis, len(differences) - 1)
        notes += without_variance(metric, tested)
        if not differences.any():
            notes.append(
                SmallSampleWarning(f"{names[0]!r} and {names[1]!r} score the same on every fold.")
            )
        self.all_notes += notes
        return Comparison(
            metric=metric,
            name_a=names[0],
            name_b=names[1],
            score_a=float(a.mean()),
            score_b=float(b.mean()),
            difference=difference,
            confidence_interval=read_interval(tested.interval),
            standard_error=tested.standard_error,
            pvalue=tested.pvalue,
            pvalue_adjusted=tested.pvalue,
            significant=hypothesis.rejects(tested.pvalue),
            method="corrected_t",
            alternative=options.alternative,
            confidence_level=options.confidence_level,
            null_difference=options.null_difference,
            n_undefined=int((~counted).sum()),
            n_samples=self.n_samples,
            n_units=len(differences),
            distribution=differences,
            warnings=messages(notes),
            settings=self.settings,
        )
