"""Copy a resample's rows, and call a function that skeval knows nothing about."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from skeval._inputs.arrays import InputArray
from skeval._inputs.copies import is_intact, protected, take_rows
from skeval._kernels.base import Kernel, Statistic, Units
from skeval._kernels.loops import twice
from skeval._notes import Notes, muted
from skeval._scoring.callables.inspection import is_sklearn_scorer
from skeval._scoring.callables.probes import why_not_resamplable
from skeval._scoring.callables.replay import Recording, StandIn
from skeval._typing import Array, Data, Floats, Ints


class SeveralValuesError(TypeError):
    """A function returned a dict, which only a search can take apart."""

    names: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Recomputed(Kernel):
    name: str
    function: Callable[..., Any]
    truth: Data
    weight: Floats | None
    _: KW_ONLY
    why_undefined: str = "the function returned NaN"
    is_slow: bool = True

    @abstractmethod
    def call(self, take: Callable[[Data], Data], **weight: Floats) -> Any:
        """Call the function on the part of each input that ``take`` selects."""

    def _value(self, take: Callable[[Data], Data]) -> float:
        weight = {} if self.weight is None else {"sample_weight": take(self.weight)}
        if weight and not weight["sample_weight"].any():
            return np.nan
        value = self.call(take, **weight)
        if getattr(value, "size", 0) == 1:
            value = value.item()
        if not isinstance(value, Real):
            message = (
                f"{self.name} must return one number; got a {type(value).__name__}. For several "
                "metrics, pass a list or dict of scorings."
            )
            if isinstance(value, dict) and value:
                error = SeveralValuesError(message)
                error.names = tuple(value)
                raise error
            raise TypeError(message)
        return float(value)

    def score(self, notes: Notes) -> Floats:
        # Copies, since the function may write to what it gets, and other metrics read the same.
        return np.array(self._value(protected))

    def on(self, rows: Ints) -> float:
        return self._value(lambda data: take_rows(data, rows)) if rows.size else np.nan

    def bind(self, units: Units) -> Statistic:
        def of_one(counts: Array) -> float:
            counts = counts if units.of_row is None else counts[units.of_row]
            return self.on(np.repeat(np.arange(len(counts)), counts))

        def statistic(counts: Array) -> Floats:
            try:
                # The function's warnings have been heard once, on the whole test set.
                with muted():
                    return np.array([of_one(column) for column in counts.T])
            except Exception as error:
                error.add_note(f"{self.name} raised this on a resample of the rows.")
                raise

        return statistic

    def check_resamplable(self, units: Units) -> None:
        if reason := why_not_resamplable(self.on, np.shape(self.truth)[0], units.of_row):
            raise ValueError(f"{self.name} cannot be resampled: {reason}.")

    def _refuse_permutation(self) -> ValueError:
        return ValueError(
            f"method='permutation' cannot swap the outputs that {self.name} reads, since scores "
            "may be on different scales. Use method='adjusted' or 'shift', or a skeval metric."
        )


@dataclass(frozen=True, eq=False)
class MetricCall(Recomputed):
    """A function of the truth and one output."""

    output: Data
    # Whether two models can trade outputs in a permutation: their ranks, if is_relative.
    can_swap: bool

    def call(self, take: Callable[[Data], Data], **weight: Floats) -> Any:
        return self.function(take(self.truth), take(self.output), **weight)

    def pooled(self, other: Self) -> Kernel:
        if not self.can_swap:
            raise self._refuse_permutation()
        outputs = [
            rankdata(each.output) if self.is_relative else each.output for each in (self, other)
        ]
        truth = _doubled(self.truth, self.output.shape[0])
        return replace(self, truth=truth, weight=twice(self.weight), output=_stack(outputs))


@dataclass(frozen=True, eq=False)
class ScorerCall(Recomputed):
    """A function of a model, X and the truth."""

    X: Data
    recording: Recording

    def call(self, take: Callable[[Data], Data], **weight: Floats) -> Any:
        X, recording = take(self.X), self.recording

        def is_recorded(rows: Data) -> bool:
            if rows is X and recording.live and not is_sklearn_scorer(self.function):
                recording.edits_rows |= not is_intact(X, self.X)
            return rows is X and not recording.edits_rows

        return self.function(StandIn(recording, is_recorded, take), X, take(self.truth), **weight)

    def closed(self) -> Self:
        """Return the kernel for resamples, once the whole test set has been scored."""
        self.recording.close()
        # scikit-learn's scorers only pass X on, so there is no need to copy or ship it.
        is_replayed = self.recording.estimator is None and is_sklearn_scorer(self.function)
        return replace(self, X=None) if is_replayed else self

    def outputs(self) -> tuple[InputArray, ...]:
        """Return the responses that the scorer read, if it read nothing else."""
        read = self.recording.responses.values()
        if self.recording.estimator is not None or not all(isinstance(r, np.ndarray) for r in read):
            return ()
        return tuple(InputArray(each, "the output") for each in read)

    def pooled(self, other: Self) -> Kernel:
        both = self.recording, other.recording
        if any(each.estimator is not None or set(each.responses) != {"predict"} for each in both):
            raise self._refuse_permutation()
        recording = replace(
            both[0], responses={"predict": _stack([e.responses["predict"] for e in both])}
        )
        n_rows = np.shape(self.truth)[0]
        truth, X = _doubled(self.truth, n_rows), _doubled(self.X, n_rows)
        return replace(self, truth=truth, weight=twice(self.weight), X=X, recording=recording)


def _doubled(data: Data, n_rows: int) -> Data:
    return take_rows(data, twice(np.arange(n_rows)))


def _stack(outputs: list[Data]) -> Data:
    if any(map(sparse.issparse, outputs)):
        return sparse.vstack(list(map(sparse.csr_array, outputs)))
    return np.concatenate(outputs)
