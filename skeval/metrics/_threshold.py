"""What decisions cost, and the threshold that makes the best ones."""

import math
from typing import Any

import numpy as np
from scipy import stats

from skeval._inference.widening import kish
from skeval._inputs import options
from skeval._inputs.arrays import InputArray
from skeval._inputs.classes import check_same_encoding, positive_class
from skeval._inputs.predictions import Predictions, of_the_other_class, positive_scores
from skeval._kernels.base import Kernel
from skeval._kernels.ratios import two_classes
from skeval._kernels.sums import Mean
from skeval._notes import emit
from skeval._typing import Data, Floats, Ints, Label
from skeval.metrics._definition import UNBOUNDED, Cutoff, compute, metric

# Keeps a rate that exactly meets its target from being rounded past it.
_NUDGE = 1e-9


def _cost(predictions: Predictions, *, fp: float, fn: float, pos_label: Label) -> Kernel:
    seen = two_classes(predictions, "Reduce them to one class against the rest first.")
    positive = positive_class(seen, pos_label)
    check_same_encoding(predictions.truth, predictions.output)
    true, predicted = (
        each.labels.equals(positive) for each in (predictions.truth, predictions.output)
    )
    return Mean(len(true), predictions.weight, np.where(true, fn, fp) * (true != predicted) * 1.0)


def harm_of_false_positive(threshold: Any) -> Any:
    """Whoever acts from this probability holds a false positive to cost this many true ones."""
    return threshold / (1 - threshold)


def _net_benefit(predictions: Predictions, *, threshold: float, pos_label: Label) -> Kernel:
    is_positive, chance = positive_scores(predictions, pos_label)
    is_treated = chance >= predictions.output.at_own_precision(threshold)
    benefit = np.where(is_positive, 1, -harm_of_false_positive(threshold)) * is_treated
    return Mean(len(chance), predictions.weight, benefit + 0.0)


@metric(
    "cost",
    "label",
    _cost,
    checks={"fp": options.amount, "fn": options.amount},
    greater_is_better=False,
    bounds=UNBOUNDED,
)
def mean_cost(
    y_true: Data,
    y_pred: Data,
    *,
    fp: float = 1.0,
    fn: float = 1.0,
    pos_label: Label = None,
    sample_weight: Data = None,
) -> float:
    """Return the mean cost for each row, where only errors cost anything.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true classes, of any type.
    y_pred : array-like
        The predictions, in the shape of ``y_true``.
    fp : float, default=1.0
        The cost of a false positive.
    fn : float, default=1.0
        The cost of a false negative.
    pos_label : label, optional
        The positive class. It is 1 for labels within {0, 1} or {-1, 1}; others need it named.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.

    Returns
    -------
    float
        The cost; lower is better.

    See Also
    --------
    net_benefit_score : Derives the costs from a threshold.

    Examples
    --------
    >>> from skeval.metrics import mean_cost
    >>> mean_cost([1, 1, 0, 0], [1, 0, 1, 0], fp=1, fn=5)
    1.5
    """
    return float(
        compute(
            _cost, y_true, y_pred, fp=fp, fn=fn, pos_label=pos_label, sample_weight=sample_weight
        )
    )


@metric(
    "net_benefit",
    "probability",
    _net_benefit,
    checks={"threshold": options.probability},
    cutoff=Cutoff("threshold", "20%"),
    bounds=(-math.inf, 1.0),
)
def net_benefit_score(
    y_true: Data,
    y_proba: Data,
    *,
    threshold: float,
    pos_label: Label = None,
    sample_weight: Data = None,
) -> float:
    """Return the true positives for each row, less the false ones at the threshold's odds.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true classes, of any type.
    y_proba : array-like of shape (n_samples,) or (n_samples, n_classes)
        The probability of the positive class, or a column for each class.
    threshold : float
        The probability from which one would act.
    pos_label : label, optional
        The positive class. It is 1 for labels within {0, 1} or {-1, 1}; others need it named.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.

    Returns
    -------
    float
        The score.

    See Also
    --------
    mean_cost : Takes the costs outright.

    References
    ----------
    * Vickers and Elkin (2006). Decision curve analysis: a novel method for evaluating prediction
      models. Medical Decision Making 26, 565-574.

    Examples
    --------
    >>> from skeval.metrics import net_benefit_score
    >>> net_benefit_score([1, 0, 1, 0], [0.9, 0.3, 0.1, 0.1], threshold=0.2)
    0.1875
    """
    return float(
        compute(
            _net_benefit,
            y_true,
            y_proba,
            threshold=threshold,
            pos_label=pos_label,
            sample_weight=sample_weight,
        )
    )


def threshold_at(
    y_true: Data,
    y_score: Data,
    *,
    sensitivity: float | None = None,
    specificity: float | None = None,
    confidence_level: float | None = 0.95,
    pos_label: Label = None,
    groups: Data = None,
) -> float:
    """Return a threshold that reaches a sensitivity, or a specificity, on new data.

    A row is positive if its score is at or above the threshold. The rows must be held out from
    training, and come from the same population as the new ones.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true classes, of any type.
    y_score : array-like of shape (n_samples,) or (n_samples, n_classes)
        Scores for the positive class, or a column for each class in sorted order.
    sensitivity : float, optional
        The least share of the positive rows to find. Pass either this or ``specificity``.
    specificity : float, optional
        The least share of the negative rows to leave out.
    confidence_level : float or None, default=0.95
        The chance that the threshold meets the target on new data. None gives the plain threshold
        that just meets it on these rows, which falls short on new data about half the time.
    pos_label : label, optional
        The positive class. It is 1 for labels within {0, 1} or {-1, 1}; others need it named.
    groups : array-like of shape (n_samples,), optional
        The independent unit of each row, such as its patient. Rows that are alike within a group
        count for less.

    Returns
    -------
    float
        The threshold, for ``FixedThresholdClassifier`` or :func:`skeval.make_scorer`.

    See Also
    --------
    specificity_at_sensitivity : What the plain threshold costs in specificity.

    Examples
    --------
    >>> from skeval.metrics import threshold_at
    >>> y, scores = [0] * 100 + [1] * 100, range(200)
    >>> threshold_at(y, scores, sensitivity=0.9, confidence_level=None)
    110.0
    >>> threshold_at(y, scores, sensitivity=0.9)
    104.0
    """
    if (sensitivity is None) == (specificity is None):
        raise ValueError("Pass one target: either sensitivity or specificity, such as 0.95.")
    name = "specificity" if sensitivity is None else "sensitivity"
    target = specificity if sensitivity is None else sensitivity
    options.share(name, target)
    assert target is not None
    options.optional(options.confidence)("confidence_level", confidence_level)
    options.optional(options.one_label)("pos_label", pos_label)
    output = InputArray(y_score, "y_score")
    predictions = Predictions.read("score", y_true, output, groups=groups)
    is_positive, scores = positive_scores(predictions, pos_label)
    emit(of_the_other_class(output.name, is_positive, scores))

    # For either target, the rows that the threshold gets wrong are those with the lowest merit.
    is_counted = is_positive if name == "sensitivity" else ~is_positive
    merits = scores[is_counted] if name == "sensitivity" else -scores[is_counted]
    kind = "positive" if name == "sensitivity" else "negative"
    if not merits.size:
        raise ValueError(f"A {name} needs {kind} rows, and y_true has none. Check pos_label.")
    n_wrong = min(math.floor(len(merits) * (1 - target) + _NUDGE), len(merits) - 1)
    if confidence_level is not None:
        group_of_row: Ints = np.arange(len(merits))
        if predictions.queries is not None:
            group_of_row = predictions.queries.codes[is_counted]
        # A whole group may fail together, so there must be enough groups to show that.
        n_groups = math.floor(kish(np.bincount(group_of_row)))
        if _most_wrong(n_groups, target, confidence_level) < 0:
            found = f"{kind} rows, and there are {len(merits):,}"
            if n_groups < len(merits):
                found = f"groups with {kind} rows, and these count as {n_groups:,}"
            raise _too_few(name, target, confidence_level, found)
        size = max(_effective_size(merits, group_of_row, n_wrong, confidence_level), n_groups)
        n_wrong = _most_wrong(size, target, confidence_level) * len(merits) // size
    worst_right = np.partition(merits, n_wrong)[n_wrong]
    if name == "sensitivity":
        return float(worst_right)
    # The negative row at the cut must stay below the threshold, in the scores' own precision.
    precision = output.array.dtype.type if output.array.dtype.kind == "f" else np.float64
    return float(np.nextafter(precision(-worst_right), precision(np.inf)))


def _most_wrong(size: int, target: float, confidence_level: float) -> int:
    """Return how many errors a threshold that just misses the target would seldom stay within."""
    chances = stats.binom.cdf(np.arange(size), size, 1 - target)
    return int(np.count_nonzero(chances <= 1 - confidence_level)) - 1


def _effective_size(merits: Floats, groups: Ints, n_wrong: int, confidence_level: float) -> int:
    """Return how many independent rows these count as.

    A sample may happen to lack the groups that fail whole, and then looks more independent than
    it is. So it is also measured with as many such groups as it could have missed.
    """
    n_unseen = math.ceil(-math.log(1 - confidence_level))
    typical_size = round(len(merits) / kish(np.bincount(groups)))
    unseen = groups.max() + 1 + np.repeat(np.arange(n_unseen), typical_size)
    with_unseen = _design_effect(
        np.append(merits, np.full(len(unseen), merits.min())),
        np.append(groups, unseen),
        n_wrong + len(unseen),
    )
    design_effect = max(_design_effect(merits, groups, n_wrong), with_unseen)
    return math.floor(len(merits) / design_effect + 1e-6)


def _design_effect(merits: Floats, groups: Ints, n_wrong: int) -> float:
    """Groups may differ throughout, or only in who is at the very bottom, so both are measured."""
    ranks = stats.rankdata(merits)
    is_at_bottom = merits <= np.partition(merits, n_wrong)[n_wrong]
    design_effect = 1.0
    for values in (ranks, is_at_bottom):
        centred = values - values.mean()
        between_groups = np.square(np.bincount(groups, centred)).sum()
        if between_groups > 0:
            design_effect = max(design_effect, between_groups / np.square(centred).sum())
    return design_effect


def _too_few(name: str, target: float, confidence_level: float, found: str) -> ValueError:
    if target == 1:
        return ValueError(
            f"No test set can guarantee {name}=1 on new data. Lower it, or pass "
            "confidence_level=None for the threshold that reaches it on these rows."
        )
    needed = math.ceil(math.log(1 - confidence_level) / math.log(target))
    return ValueError(
        f"{name}={target:g} with confidence_level={confidence_level:g} needs at least {needed:,} "
        f"{found}. Collect more, lower the target, or pass confidence_level=None for a threshold "
        "with no guarantee."
    )
