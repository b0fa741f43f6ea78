"""Keep a search with no grid from trading a model's probabilities or labels for a little AUC.

A metric of order cannot see either of them. So each candidate's log loss and macro-F1 are set
against those of its own estimator as the user gave it.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skeval._cv.fold_scoring import FoldMetric
from skeval._cv.folds import FoldFit
from skeval._cv.setup import Setup
from skeval._inputs.eval_set import EvalSet
from skeval._notes import Note, Notes
from skeval._scoring.scorer import get_scorer
from skeval._typing import Bools, Floats, Ints

_PROBABILITIES, _LABELS = "neg_log_loss", "f1_macro"
# Up to these, a candidate counts as no worse than its estimator as given.
_HARMLESS_LOSS_RATIO = 1.03
_HARMLESS_F1_DROP = 0.005
# The summary mentions a winner beyond this ratio, or beyond that drop.
_NOTABLE_LOSS_RATIO = 1.1
# The most of the tuned score that is given up for better labels, which a threshold can also repair.
_WORTH_OF_LABELS = 0.005


def watched_metrics(tuned: FoldMetric, eval_set: EvalSet) -> dict[str, FoldMetric]:
    if tuned.bound.response != "score" or eval_set.truth.is_continuous:
        return {}
    names = [_LABELS] if eval_set.truth.is_matrix else [_PROBABILITIES, _LABELS]
    return {name: FoldMetric(get_scorer(name)._bound, tuned.weight) for name in names}


class Harm(NamedTuple):
    """How a candidate compares with its estimator as given. What is unknown counts as equal."""

    loss_ratio: float = 1.0
    f1_drop: float = 0.0


@dataclass(frozen=True, eq=False)
class Safeguard:
    fits: Mapping[tuple[int, int], FoldFit]
    # For each candidate of a built-in space, the one that is its estimator as given.
    given: Mapping[int, int]

    def harm(self, candidate: int, folds: Iterable[int]) -> Harm:
        if candidate not in self.given:
            return Harm()
        pairs = [(self.fits[candidate, f], self.fits[self.given[candidate], f]) for f in folds]
        loss, given_loss = _means(pairs, _PROBABILITIES)
        f1, given_f1 = _means(pairs, _LABELS)
        return Harm(loss / given_loss if given_loss else 1.0, given_f1 - f1)

    def harmless(self, candidates: Ints, folds: Sequence[int]) -> tuple[Bools, Bools]:
        """Mark the candidates that keep the probabilities, and those that keep the labels too."""
        ratios, drops = np.transpose([self.harm(each, folds) for each in candidates.tolist()])
        keeps_probabilities = ratios <= _HARMLESS_LOSS_RATIO
        return keeps_probabilities, keeps_probabilities & (drops <= _HARMLESS_F1_DROP)

    def choices(self, tied: Ints, scores: Floats, folds: Sequence[int]) -> Ints:
        """Return the tied candidates to choose from: the least harmful that cost little."""
        keeps_probabilities, keeps_both = self.harmless(tied, folds)
        allowed = (
            keeps_probabilities if keeps_probabilities.any() else np.ones(len(tied), dtype=bool)
        )
        is_close = scores[tied] >= scores[tied[allowed]].max() - _WORTH_OF_LABELS
        if (keeps_both & is_close).any():
            return tied[keeps_both]
        return tied[allowed]

    def notes(self, winner: int, folds: Sequence[int], metric: str, setup: Setup) -> Notes:
        """Return lines for the summary. The winner is right for the metric that was asked for."""
        harm = self.harm(winner, folds)
        texts = []
        if harm.loss_ratio > _NOTABLE_LOSS_RATIO:
            texts.append(
                f"The best candidate's log loss is {harm.loss_ratio:.2g} times that of the "
                f"estimator as given, since {metric} does not see the probabilities. If you need "
                "them, tune on 'neg_log_loss', or wrap the search in CalibratedClassifierCV."
            )
        finding = ""
        predicted = {label for fold in folds for label in self.fits[winner, fold].predicted}
        if len(predicted) == 1:
            (label,) = predicted
            positive = setup.plan.options.pos_label
            lacking = "negatives" if label == (1 if positive is None else positive) else "positives"
            if len(setup.eval_set.truth.labels.classes) > 2:
                lacking = "other class"
            finding = f"The best candidate predicts no {lacking} at all, but only {label!r}"
        elif harm.f1_drop > _HARMLESS_F1_DROP:
            finding = (
                f"The best candidate's macro-F1 is {harm.f1_drop:.3f} below that of the estimator "
                "as given"
            )
        if finding:
            texts.append(
                f"{finding}, since {metric} does not see the threshold. If you need labels, tune "
                "on 'f1_macro', or wrap the search in TunedThresholdClassifierCV."
            )
        return [Note("remark", text) for text in texts]


def _means(pairs: Sequence[tuple[FoldFit, FoldFit]], metric: str) -> tuple[float, float]:
    """Return two models' means over the folds where both have a score, or zeros."""
    scores = np.array([[fit.watched.get(metric, math.nan) for fit in pair] for pair in pairs])
    scores = scores[np.isfinite(scores).all(axis=1)]
    if not len(scores):
        return 0.0, 0.0
    return float(scores[:, 0].mean()), float(scores[:, 1].mean())
