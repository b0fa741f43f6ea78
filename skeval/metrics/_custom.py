"""A metric of the user's own from statistics of each row, and the metrics that need no truth."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, get_args

import numpy as np
from scipy import special

from skeval._inputs import options
from skeval._inputs.arrays import InputArray, as_array
from skeval._inputs.classes import methods_named
from skeval._inputs.containers import first_row, protected
from skeval._inputs.predictions import Predictions
from skeval._kernels.base import Kernel
from skeval._kernels.sums import Mean, UserFormula
from skeval._notes import Notes, emit
from skeval._typing import Data, Floats, Ints, Label, ResponseMethod
from skeval.metrics._definition import Cutoff, Metric, compute, metric, score_once
from skeval.metrics._regression import by_output


def make_metric(
    statistics: Callable[[Any, Any], Any],
    formula: Callable[..., Any] | None = None,
    *,
    greater_is_better: bool,
    name: str | None = None,
    response_method: ResponseMethod = "predict",
    vectorized: bool = True,
    pos_label: Label = None,
) -> Callable[..., float]:
    """Make a metric that resamples as fast as skeval's own.

    Parameters
    ----------
    statistics : callable
        A function of ``(y_true, y_pred)`` that returns a number for each row, or a row of
        numbers. It is called once for each model. Numbers arrive as arrays; texts, lists and
        sets as they were passed. Where there is no truth, ``y_true`` is None.
    formula : callable, optional
        A function of the totals, with an argument for each column of the statistics. By default
        the metric is the mean of the one column.
    greater_is_better : bool
        False for a loss, which scorers then negate.
    name : str, optional
        What results call it. By default, the name of ``formula`` or of ``statistics``.
    response_method : {"predict", "predict_proba", "decision_function"}, default="predict"
        What to read of a fitted model. In the place of "predict", ``statistics`` gets scores if
        its second parameter has a name such as ``y_proba`` or ``y_score``.
    vectorized : bool, default=True
        Whether ``formula`` takes arrays, with an entry for each resample. False passes floats.
    pos_label : label, optional
        Of two classes, the one whose scores to read; by default the later one. It is passed on
        to ``statistics`` if that has a parameter of this name.

    Returns
    -------
    callable
        A metric function of ``(y_true, y_pred, *, pos_label=None, sample_weight=None)``,
        for any ``scoring``.

    See Also
    --------
    make_scorer : Makes it a scorer for scikit-learn's tools.

    Examples
    --------
    >>> from skeval import make_metric
    >>> def errors_and_sales(y_true, y_pred):
    ...     return [(abs(true - guess), true) for true, guess in zip(y_true, y_pred)]
    >>> wape = make_metric(errors_and_sales, lambda a, b: a / b, greater_is_better=False)
    >>> wape([10, 30], [12, 22])
    0.25
    """
    if not callable(statistics) or not (formula is None or callable(formula)):
        raise TypeError(
            f"statistics and formula must be functions; got {statistics!r}, {formula!r}."
        )
    options.flag("greater_is_better", greater_is_better)
    options.flag("vectorized", vectorized)
    options.one_of(*get_args(ResponseMethod))("response_method", response_method)
    options.optional(options.one_label)("pos_label", pos_label)
    own = [getattr(each, "__name__", "") for each in (formula, statistics)]
    name = next(filter(str.isidentifier, own), "metric") if name is None else str(name)
    return MadeMetric(
        statistics, formula, bool(greater_is_better), name, response_method, vectorized, pos_label
    )


@dataclass(frozen=True, repr=False)
class MadeMetric:
    statistics: Callable[[Any, Any], Any]
    formula: Callable[..., Any] | None
    greater_is_better: bool
    name: str
    response_method: str = "predict"
    vectorized: bool = True
    pos_label: Label = None

    def __call__(
        self, y_true: Data, y_pred: Data, *, pos_label: Label = None, sample_weight: Data = None
    ) -> float:
        output = InputArray(y_pred, "y_pred")
        truth = np.zeros(len(output)) if y_true is None else y_true
        predictions = Predictions.read("value", truth, output, sample_weight)
        predictions = replace(predictions, has_truth=y_true is not None)
        kernel = self._prepare(predictions, pos_label=pos_label)
        value = score_once(kernel, self.name, predictions.notes)
        emit(predictions.notes)
        return float(value)

    @property
    def __name__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<metric {self.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as the call that made it, so that this class is free to change."""
        chosen = {each.name: getattr(self, each.name) for each in fields(self)}
        return partial(make_metric, **chosen), ()

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        try:
            return list(inspect.signature(self.statistics).parameters.values())
        except ValueError:  # a compiled function may not tell
            return []

    @cached_property
    def metric(self) -> Metric:
        named = methods_named(self._parameters) if self.response_method == "predict" else None
        return Metric(
            self,
            self.name,
            "value",
            self._prepare,
            greater_is_better=self.greater_is_better,
            bounds=(-math.inf, math.inf),
            test="mcnemar" if self.formula is None else None,
            methods=named or (self.response_method,),
            scorer_defaults={} if self.pos_label is None else {"pos_label": self.pos_label},
            needs_truth=False,
            is_builtin=True,
        )

    def _statistics_of(self, predictions: Predictions, pos_label: Label) -> Any:
        if pos_label is None:
            pos_label = self.pos_label
        takes_label = any(each.name == "pos_label" for each in self._parameters)
        keywords = {"pos_label": pos_label} if takes_label and pos_label is not None else {}
        truth = _as_given(predictions.truth) if predictions.has_truth else None
        try:
            return self.statistics(truth, _as_given(predictions.output), **keywords)
        except (TypeError, AttributeError) as error:
            if predictions.has_truth:
                raise
            raise ValueError(
                f"{self.name} needs y_true, which is None: it raised {error!r}. Pass the truth."
            ) from error

    def _prepare(self, predictions: Predictions, *, pos_label: Label = None) -> Kernel:
        n_rows = len(predictions.truth)
        found = self._statistics_of(predictions, pos_label)
        table = InputArray(found, f"the statistics of {self.name}")
        if len(table) != n_rows:
            raise ValueError(
                f"The statistics of {self.name} have shape {table.shape}, and need a row for each "
                f"of the {n_rows:,} rows. For several columns, use numpy.column_stack."
            )
        columns = table.finite.reshape(n_rows, -1)
        if self.formula is None:
            if table.is_matrix:
                raise ValueError(
                    f"The statistics of {self.name} have {columns.shape[1]} columns, so it needs "
                    "a formula that takes their totals."
                )
            averages_outcomes = self.statistics is _item_scores and _are_outcomes(
                predictions.output
            )
            return Mean(
                n_rows,
                predictions.weight,
                columns[:, 0],
                is_share=True,
                averages_outcomes=averages_outcomes,
            )
        sums, why_undefined = [by_output(columns)], "its formula gives no number"
        kernel = UserFormula(
            n_rows, predictions.given_weight, sums, self._finish, why_undefined=why_undefined
        )
        # One resample could not show that a formula returns a single number for all of them.
        self._finish([np.repeat(kernel.totals[0], 2, axis=1)], None)
        return kernel

    def _finish(self, totals: list[Floats], notes: Notes | None) -> Floats:
        formula: Any = self.formula
        columns = totals[0].copy()
        try:
            with np.errstate(all="ignore"):
                if self.vectorized:
                    values = np.asarray(formula(*columns))
                else:
                    values = np.array([_on_floats(formula, each) for each in columns.T.tolist()])
        except Exception as error:
            kind = "arrays; for floats, pass vectorized=False" if self.vectorized else "floats"
            error.add_note(f"The formula of {self.name} got {len(columns)} totals, as {kind}.")
            raise
        if values.shape != columns.shape[1:] or values.dtype.kind not in "biuf":
            raise ValueError(
                f"The formula of {self.name} must return one number for each resample, but for "
                f"{columns.shape[1]} it returned {values.dtype} of shape {values.shape}. Work "
                "element by element, or pass vectorized=False and return a float."
            )
        return values.astype(np.float64, copy=False)


def _on_floats(formula: Callable[..., Any], totals: list[float]) -> Any:
    try:
        return formula(*totals)
    except ZeroDivisionError:
        return math.nan


def _as_given(values: InputArray) -> Data:
    """Return a copy for the user's function, with no index for pandas to align on."""
    is_numeric = values.is_sparse or values.array.dtype.kind in "biuf"
    if isinstance(values.given, list | tuple) and not is_numeric:
        return protected(list(values.given))
    return protected(as_array(values))


def _item_scores(y_true: Data, values: Data) -> Floats:
    """Average each item's generations, of which items may have different numbers."""
    table = InputArray(values, "the scores")
    if table.is_matrix:
        return np.asarray(table.finite.mean(axis=1))
    if np.ndim(table.array[0]):
        return np.array([np.mean(each) if len(each) else np.nan for each in table.array])
    return table.finite


def _are_outcomes(scores: InputArray) -> bool:
    """Whether each item has several samples, all of which are 0 or 1."""
    if not scores.is_matrix and not np.ndim(scores.array[0]):
        return False
    samples = scores.array if scores.is_matrix else np.concatenate(scores.array.tolist())
    return bool(np.isin(samples, (0, 1)).all())


# The scorers "mean" and "neg_mean", for one score an item and no truth.
PER_ITEM = tuple(MadeMetric(_item_scores, None, rises, "mean") for rises in (True, False))


def _count_passes(outcomes: InputArray) -> tuple[Ints, Floats]:
    """Return each item's number of samples, and how many of them passed."""
    if outcomes.is_matrix or not np.ndim(outcomes.array[0]):
        samples = outcomes.numbers.ravel()
        n_samples = np.full(len(outcomes), len(samples) // len(outcomes))
    else:
        samples = InputArray(np.concatenate(outcomes.array.tolist()), outcomes.name).numbers
        n_samples = np.array([len(each) for each in outcomes.array])
    item = np.repeat(np.arange(len(outcomes)), n_samples)
    is_other = ~np.isin(samples, (0, 1))
    if is_other.any():
        at = first_row(is_other)
        raise ValueError(
            f"pass@k needs 1 for a sample that passed and 0 for one that failed, but "
            f"{outcomes.name} holds {samples[at]:g} at position {item[at]}. For graded scores, use "
            "scoring='mean'."
        )
    return n_samples, np.bincount(item, samples, len(outcomes)).astype(np.float64)


def _of_k_samples(predictions: Predictions, *, k: int, needs_all: bool) -> Kernel:
    n_samples, n_passed = _count_passes(predictions.output)
    is_short = n_samples < k
    if is_short.any():
        at = first_row(is_short)
        raise ValueError(
            f"pass{'^' if needs_all else '@'}{k} needs at least {k} samples of each item, but "
            f"{predictions.output.name} has {n_samples[at]} at position {at}. Pass a row of "
            "samples for each item, or lower k."
        )
    if needs_all:
        chances = _all_among(n_passed, n_samples, k)
    else:
        chances = 1 - _all_among(n_samples - n_passed, n_samples, k)
    return Mean(len(chances), predictions.weight, chances, averages_outcomes=True)


def _all_among(count: Floats, n_samples: Ints, k: int) -> Floats:
    """Return C(count, k) / C(n, k), in logarithms so that many samples cannot overflow it."""
    log_chance = _log_arrangements(np.maximum(count, k), k) - _log_arrangements(n_samples, k)
    return np.where(count < k, 0.0, np.exp(log_chance))


def _log_arrangements(n: Data, k: int) -> Floats:
    return np.asarray(special.gammaln(n + 1) - special.gammaln(n - k + 1))


_any_of_k = partial(_of_k_samples, needs_all=False)
_all_of_k = partial(_of_k_samples, needs_all=True)


@metric(
    "pass",
    "value",
    _any_of_k,
    checks={"k": options.count},
    cutoff=Cutoff("k", "1"),
    needs_truth=False,
)
def pass_at_k(y_true: Data, y_pred: Data, *, k: int, sample_weight: Data = None) -> float:
    """Return the chance that at least one of k samples passes, averaged over the items.

    This is the unbiased estimator of Chen et al. (2021). It is offered as the scorer "pass@k".
    """
    return float(compute(_any_of_k, y_true, y_pred, k=k, sample_weight=sample_weight))


@metric(
    "pass",
    "value",
    _all_of_k,
    checks={"k": options.count},
    cutoff=Cutoff("k", "2", mark="^"),
    needs_truth=False,
)
def pass_all_k(y_true: Data, y_pred: Data, *, k: int, sample_weight: Data = None) -> float:
    """Return the chance that all of k samples pass. It is offered as the scorer "pass^k"."""
    return float(compute(_all_of_k, y_true, y_pred, k=k, sample_weight=sample_weight))
