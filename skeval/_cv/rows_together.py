"""Score the rows of a model's folds together, to check what the mean of their scores hides."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from skeval._cv.setup import Setup
from skeval._evidence.scores import ModelScore, derivatives, jackknife
from skeval._inputs.arrays import InputArray, encode
from skeval._inputs.eval_set import EvalSet
from skeval._inputs.predictions import Predictions
from skeval._notes import Note, Notes, muted
from skeval._scoring.by_fold import compares_rows
from skeval._scoring.scored_model import ScoredModel, queries_of, score_predictions
from skeval._typing import Array


def pooled_score(setup: Setup, name: str, by_fold: Mapping[int, ScoredModel]) -> ModelScore | None:
    """Return a model's score on the test rows of all these folds, if they can be pooled."""
    rows = np.concatenate([setup.splits[fold].test for fold in by_fold])
    eval_set = setup.plan.eval_set.take(rows)
    if len(rows) < 2 or (pooled := _pooled(list(by_fold.values()), eval_set)) is None:
        return None
    design = setup.plan.design.take(rows)
    if design.groups is None:
        # A row that several folds test is still only one unit.
        design = replace(design, groups=encode(rows, "the rows"))
    (influence,) = derivatives([pooled.kernel], design) or jackknife([pooled.kernel], design)
    return ModelScore.of(pooled.bound.name, name, pooled, eval_set, design, influence)


def _pooled(folds: Sequence[ScoredModel], eval_set: EvalSet) -> ScoredModel | None:
    bound, classes = folds[0].bound, folds[0].classes
    if bound.response == "estimator":
        return None
    outputs = [fold.outputs[0] for fold in folds]
    is_alike = all(fold.classes == classes for fold in folds) or not outputs[0].is_matrix
    if not is_alike or outputs[0].is_sparse:
        return None

    def score(values: Array) -> ScoredModel:
        output = InputArray(values, outputs[0].name)
        queries = queries_of(bound, eval_set)
        with muted():
            return score_predictions(
                bound, Predictions(eval_set.truth, output, eval_set.weight, queries, classes)
            )

    try:
        joined = np.concatenate([output.array for output in outputs])
        if compares_rows(bound, eval_set.truth, lambda made_up: score(made_up(joined.shape)).score):
            return None
        pooled = score(joined)
    except ValueError:  # metadata that was cut to one fold, for instance
        return None
    # A total grows with the rows by its nature.
    is_total = pooled.score and np.isclose(pooled.score, sum(fold.score for fold in folds))
    if not np.isfinite(pooled.score) or (is_total and len(folds) > 1):
        return None
    return pooled


def far_from_pooled(
    setup: Setup, by_fold: Mapping[int, ScoredModel], pooled: ModelScore | None
) -> Notes:
    """Note a metric that means something else on small folds, as RMSE on one row is the MAE."""
    if pooled is None or pooled.influence is None:
        return []
    scores = [model.score for model in by_fold.values()]
    # Folds of unequal size change no metric's meaning, so their sizes are allowed for.
    by_size = np.average(scores, weights=[len(setup.splits[fold].test) for fold in by_fold])
    gap = min(abs(mean - pooled.value) for mean in (np.mean(scores), by_size))
    if not gap > max(pooled.influence.standard_error, 0.01 * abs(pooled.value)):
        return []
    text = (
        f"The folds are so small that {pooled.metric} changes its meaning: for {pooled.name!r} it "
        f"is {np.mean(scores):.3g} on average over the folds, but {pooled.value:.3g} on their rows "
        "together. Use fewer, larger folds, or pass cv= to evaluate or compare, which pool the "
        "folds."
    )
    return [Note("small folds", text, pooled.metric)]
