"""scikit-learn's metric functions as kernels, with scikit-learn's meaning on every resample.

Each takes the predictions as the function would get them, and the function's own options.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import sklearn.metrics
from scipy.special import xlogy

from skeval import metrics
from skeval._inputs.containers import dense
from skeval._inputs.encoding import positions
from skeval._inputs.predictions import Predictions
from skeval._kernels.base import Kernel
from skeval._kernels.confusion import ConfusionCounts
from skeval._kernels.curves import Steps, along_rows
from skeval._kernels.labels import ClassCounts, Counts, LabelPairs, counts_of_rows, read_indicators
from skeval._kernels.loops import column_dot, divide, running_total
from skeval._kernels.ranked_lists import read_lists
from skeval._kernels.ranking_rules import dcg, ndcg
from skeval._kernels.ratios import JACCARD, prepare_ratio
from skeval._kernels.regression import by_output, explained, mean_error, residuals, root_mean_square
from skeval._kernels.sums import Formula, Mean, Sum, mean_or_total
from skeval._notes import Notes, muted
from skeval._scoring.callables.inspection import inner_function
from skeval._typing import Bools, Floats, Ints, Label
from skeval.metrics._auc import average_precision, prepare_average_precision
from skeval.metrics._definition import METRICS
from skeval.metrics._probabilities import read_chances


def _own(function: Callable[..., Any], **defaults: Any) -> Callable[..., Kernel]:
    metric = METRICS[function]
    return lambda predictions, **given: metric.prepare(
        predictions, **metric.options(defaults | given)
    )


def _roc_auc(predictions: Predictions, **given: Any) -> Kernel:
    if not predictions.truth.is_matrix and not predictions.output.is_matrix:
        given |= {"labels": None, "pos_label": predictions.truth.labels.classes[-1]}
    return _own(metrics.roc_auc_score)(predictions, **given)


def _average_precision(
    predictions: Predictions, average: str = "macro", pos_label: Label = 1
) -> Kernel:
    def rule(steps: Steps) -> Floats:
        return np.nan_to_num(average_precision(steps))

    pos_label = None if predictions.output.is_matrix else pos_label
    return prepare_average_precision(
        predictions, rule, average=average, labels=None, pos_label=pos_label
    )


def _jaccard(predictions: Predictions, **given: Any) -> Kernel:
    return prepare_ratio(JACCARD, predictions, **METRICS[metrics.f1_score].options(given))


def _zero_one(predictions: Predictions, normalize: bool = True) -> Kernel:
    wrong = predictions.truth.differs_from(predictions.output).astype(np.float64)
    return mean_or_total(wrong, predictions, normalize, is_share=True)


def _hamming(predictions: Predictions) -> Kernel:
    if not predictions.truth.is_matrix:
        return _zero_one(predictions)
    _, fn, fp = counts_of_rows(*read_indicators(predictions))
    return _mean((fn + fp) / predictions.truth.shape[1], predictions)


def _likelihood_ratio(is_positive: bool, predictions: Predictions) -> Kernel:
    # The scorer's value for an empty cell differs between versions, so ask it.
    function = LIKELIHOOD_RATIOS[is_positive]
    with muted():
        if_empty = function([0, 1], [0, 1] if is_positive else [1, 0])

    def rule(counts: Counts, notes: Notes | None) -> Floats:
        (tn, tp), (fp, fn) = counts.tp, counts.fn
        top, bottom = (tp, fp) if is_positive else (fn, tn)
        return np.where(bottom == 0, if_empty, divide(top * (tn + fp), bottom * (tp + fn)))

    return ClassCounts.of(predictions, rule)


def _kappa(predictions: Predictions, labels: Any = None, weights: str | None = None) -> Kernel:
    def beyond_chance(counts: Counts, notes: Notes | None) -> Floats:
        by_chance = divide((counts.true * counts.predicted).sum(axis=0), counts.total)
        return 1 - divide(counts.fn.sum(axis=0), counts.total - by_chance)

    if labels is None and weights is None:
        return ClassCounts.of(predictions, beyond_chance)
    pairs = LabelPairs.read(predictions, labels)
    order = positions(sorted(pairs.classes) if labels is None else list(labels), pairs.classes)
    power = {None: 0, "linear": 1, "quadratic": 2}[weights]

    def weighted(table: Floats, present: Bools) -> Floats:
        table = table[order][:, order]
        # Distances count only the classes that are there, unless the labels are fixed.
        ranks = (present[order] | (labels is not None)).cumsum(axis=0)
        costs = np.abs(ranks[:, None] - ranks) ** power * (1 - np.eye(len(order)))[..., None]
        by_chance = np.einsum("ib,jb,ijb->b", table.sum(axis=1), table.sum(axis=0), costs)
        return 1 - divide(np.einsum("ijb,ijb->b", table, costs) * table.sum(axis=(0, 1)), by_chance)

    return ConfusionCounts(
        len(predictions.truth), predictions.weight, beyond_chance, pairs, formula=weighted
    )


def _mean(values: Floats, predictions: Predictions) -> Kernel:
    return Mean(len(values), predictions.weight, np.asarray(values, dtype=np.float64))


def _true_columns(predictions: Predictions, labels: Any) -> Ints:
    truth = predictions.truth.labels
    return truth.codes if labels is None else truth.codes_in(sorted(labels))


def _top_k(
    predictions: Predictions, k: int = 2, normalize: bool = True, labels: Any = None
) -> Kernel:
    column, scores = _true_columns(predictions, labels), predictions.output.numbers
    if scores.ndim == 1:
        cut = 0.5 if 0 <= scores.min() <= scores.max() <= 1 else 0
        is_hit = ((scores > cut) == column) | (k > 1)
    else:
        # Of tied classes, the later one ranks first.
        own = scores[np.arange(len(column)), column, None]
        is_later = np.arange(scores.shape[1]) > column[:, None]
        is_hit = ((scores > own) | ((scores == own) & is_later)).sum(axis=1) < k
    return mean_or_total(is_hit.astype(np.float64), predictions, normalize, is_share=True)


def _hinge(predictions: Predictions, labels: Any = None) -> Kernel:
    column, scores = _true_columns(predictions, labels), predictions.output.numbers
    if scores.ndim == 1:
        return _mean(np.maximum(1 - (2 * column - 1) * scores, 0), predictions)
    is_true = column[:, None] == np.arange(scores.shape[1])
    margins = scores[is_true] - np.where(is_true, -np.inf, scores).max(axis=1)
    return _mean(np.maximum(1 - margins, 0), predictions)


def _of_each_row(rule: Callable[[Steps], Floats], predictions: Predictions) -> Kernel:
    is_true = dense(predictions.truth.indicator)
    return _mean(along_rows(is_true, predictions.output.scores, rule), predictions)


def _coverage(steps: Steps) -> Floats:
    return np.asarray(((running_total(steps.tp) + steps.passed) * (steps.tp > 0)).max(axis=0))


def _misordered(steps: Steps) -> Floats:
    return divide(column_dot(steps.tp, steps.passed), steps.positives * steps.negatives, 0.0)


def _discounted_gain(
    is_normalized: bool,
    predictions: Predictions,
    k: int | None = None,
    log_base: float = 2,
    ignore_ties: bool = False,
) -> Kernel:
    lists = read_lists(predictions, k, None, "average")
    return _mean(
        ndcg(lists) if is_normalized else dcg(lists, lists.ties) * np.log2(log_base), predictions
    )


def _values(predictions: Predictions) -> tuple[Floats, Floats]:
    shape = len(predictions.truth), -1
    return predictions.truth.finite.reshape(shape), predictions.output.finite.reshape(shape)


def _percentage_error(predictions: Predictions, multioutput: Any = None) -> Kernel:
    truth, guess = _values(predictions)
    errors = np.abs(truth - guess) / np.maximum(np.abs(truth), np.finfo(np.float64).eps)
    return mean_error(errors, predictions, multioutput)


def _log_error(is_root: bool, predictions: Predictions, multioutput: Any = None) -> Kernel:
    errors = np.subtract(*np.log1p(_values(predictions)))
    if is_root:
        return root_mean_square(errors, predictions, multioutput)
    return mean_error(errors**2, predictions, multioutput)


def _pinball(predictions: Predictions, alpha: float = 0.5, multioutput: Any = None) -> Kernel:
    errors = residuals(predictions)
    return mean_error(np.maximum(alpha * errors, (alpha - 1) * errors), predictions, multioutput)


def _unit_deviance(truth: Any, mean: Any, power: float) -> Any:
    if power == 0:
        return (truth - mean) ** 2
    if power == 1:
        return 2 * (xlogy(truth, truth / mean) - truth + mean)
    if power == 2:
        return 2 * (np.log(mean / truth) + truth / mean - 1)
    a, b = 1 - power, 2 - power
    return 2 * (np.maximum(truth, 0) ** b / (a * b) - truth * mean**a / a + mean**b / b)


def _deviance(predictions: Predictions, power: float = 0) -> Kernel:
    return mean_error(_unit_deviance(*_values(predictions), power), predictions)


def _d2_tweedie(predictions: Predictions, power: float = 0) -> Kernel:
    truth, guess = predictions.truth.finite, predictions.output.finite
    centre = truth.mean()

    def finish(totals: list[Floats], notes: Notes | None) -> Floats:
        # A deviance is a Bregman divergence, so that about a resample's own mean is the one about
        # a fixed centre, less the deviance of that mean from the centre.
        own, about_centre, mean = divide(totals[0], totals[1])
        return 1 - divide(own, about_centre - _unit_deviance(mean, centre, power))

    columns = [*(_unit_deviance(truth, each, power) for each in (guess, centre)), truth]
    return Formula(
        len(truth), predictions.weight, [by_output(np.column_stack(columns)), Sum()], finish
    )


def _d2_of_chances(
    is_log: bool, predictions: Predictions, labels: Any = None, pos_label: Label = None
) -> Kernel:
    """Return the share of the loss of always predicting the classes' shares that a model avoids."""
    if pos_label is None and not predictions.output.is_matrix:
        pos_label = predictions.truth.labels.classes[-1]
    chances, column = read_chances(predictions, labels, pos_label)
    loss = _own(metrics.log_loss) if is_log else _own(metrics.brier_score_loss, scale_by_half=False)
    losses = loss(predictions, labels=labels, pos_label=pos_label).row_values()

    def finish(totals: list[Floats], notes: Notes | None) -> Floats:
        total = totals[1].sum(axis=0)
        shares = divide(totals[1], total)
        null = -xlogy(shares, shares) if is_log else shares * (1 - shares)
        return 1 - divide(totals[0][0], total * null.sum(axis=0))

    sums = [Sum(values=losses), Sum(chances.shape[1], column)]
    return Formula(len(column), predictions.weight, sums, finish)


# The functions behind these two scorer names are not public.
LIKELIHOOD_RATIOS = {
    is_positive: inner_function(sklearn.metrics.get_scorer(name))
    for is_positive, name in (
        (True, "positive_likelihood_ratio"),
        (False, "neg_negative_likelihood_ratio"),
    )
}
_BY_NAME: dict[str, Callable[..., Kernel]] = {
    **{
        name: _own(function)
        for function in METRICS
        if (name := function.__name__) in dir(sklearn.metrics)
    },
    "average_precision_score": _average_precision,
    "cohen_kappa_score": _kappa,
    "coverage_error": partial(_of_each_row, _coverage),
    "d2_brier_score": partial(_d2_of_chances, False),
    "d2_log_loss_score": partial(_d2_of_chances, True),
    "d2_tweedie_score": _d2_tweedie,
    "dcg_score": partial(_discounted_gain, False),
    "explained_variance_score": partial(
        explained, multioutput=None, force_finite=True, forgives_bias=True
    ),
    "hamming_loss": _hamming,
    "hinge_loss": _hinge,
    "jaccard_score": _jaccard,
    "label_ranking_average_precision_score": partial(
        _of_each_row, lambda steps: np.nan_to_num(average_precision(steps), nan=1)
    ),
    "label_ranking_loss": partial(_of_each_row, _misordered),
    "mean_absolute_percentage_error": _percentage_error,
    "mean_gamma_deviance": partial(_deviance, power=2),
    "mean_pinball_loss": _pinball,
    "mean_poisson_deviance": partial(_deviance, power=1),
    "mean_squared_log_error": partial(_log_error, False),
    "mean_tweedie_deviance": _deviance,
    "ndcg_score": partial(_discounted_gain, True),
    "roc_auc_score": _roc_auc,
    "root_mean_squared_log_error": partial(_log_error, True),
    "top_k_accuracy_score": _top_k,
    "zero_one_loss": _zero_one,
}
KERNELS: dict[Callable[..., Any], Callable[..., Kernel]] = {
    **{getattr(sklearn.metrics, k): v for k, v in _BY_NAME.items() if hasattr(sklearn.metrics, k)},
    **{each: partial(_likelihood_ratio, side) for side, each in LIKELIHOOD_RATIOS.items()},
}
