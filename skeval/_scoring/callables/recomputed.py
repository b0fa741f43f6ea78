"""Call a function that skeval knows nothing about on each resample, without predicting again."""

import math
from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, Self, TypeAlias

import numpy as np
from scipy import sparse
from scipy.stats import rankdata
from sklearn.utils import Tags, TargetTags, get_tags

from skeval._inputs.arrays import InputArray
from skeval._inputs.containers import is_intact, protected, take_rows
from skeval._kernels.base import Kernel, Statistic, Units
from skeval._kernels.loops import twice
from skeval._notes import Notes, muted
from skeval._scoring.callables.inspection import is_sklearn_scorer
from skeval._scoring.responses import RESPONSE_METHODS, Responses
from skeval._typing import Array, Data, Estimator, Floats, Ints, Label

ValueOn: TypeAlias = Callable[[Ints], float]

# A median survives the copies of one group by chance, but not those of this many.
_GROUPS_TRIED = 20


@dataclass(eq=False)
class Recording:
    """What a user's scorer asked of a model on the whole test set."""

    responses: dict[str, Any]
    offered: tuple[str, ...]
    classes: Any
    tags: Any
    model_type: type
    # Kept only if the scorer needs more of the model than its responses to X.
    estimator: Estimator = None
    # Whether the scorer writes to X before it predicts, so that nothing can be replayed.
    edits_rows: bool = False
    # The model, and its responses, while the whole test set is being scored.
    live: tuple[Estimator, Callable[[str], Any]] | None = None

    @classmethod
    def of(cls, responses: Responses, truth: InputArray, pos_label: Label) -> "Recording":
        classes = responses.class_array(truth)
        if hasattr(responses.estimator, "__sklearn_tags__"):
            tags = get_tags(responses.estimator)
        else:
            tags = Tags("regressor" if classes is None else "classifier", TargetTags(required=True))
        offered = tuple(filter(responses.offers, RESPONSE_METHODS))
        model_type = StandIn if responses.estimator is None else type(responses.estimator)
        respond = partial(responses.respond, truth=truth, pos_label=pos_label)
        return cls({}, offered, classes, tags, model_type, live=(responses.estimator, respond))

    def close(self) -> None:
        self.live = None

    def response(self, method: str) -> Any:
        if method not in self.responses and self.live:
            self.responses[method] = self.live[1](method)
        return self.responses[method]

    def attribute(self, name: str) -> Any:
        estimator = self.live[0] if self.live else self.estimator
        if estimator is None:
            raise AttributeError(f"The scorer asks for {name!r}, which predictions alone lack.")
        value = getattr(estimator, name)
        self.estimator = estimator
        return value


class StandIn:
    """Plays a model for a user's scorer, by replaying its responses for the rows at hand."""

    def __init__(
        self,
        recording: Recording,
        is_recorded: Callable[[Data], bool],
        take: Callable[[Data], Data],
    ) -> None:
        self._recording = recording
        self._is_recorded = is_recorded
        self._take = take
        self._estimator_type = recording.tags.estimator_type
        if recording.classes is not None:
            self.classes_ = recording.classes

    def __sklearn_tags__(self) -> Any:
        return self._recording.tags

    # Python looks these up on the type, so __getattr__ never sees them.
    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._recording.model_type

    def __getitem__(self, step: Any) -> Any:
        return self._recording.attribute("__getitem__")(step)

    def __len__(self) -> int:
        return int(self._recording.attribute("__len__")())

    def __bool__(self) -> bool:
        return True

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._recording.attribute("__reduce_ex__")(protocol)

    def __sklearn_clone__(self) -> Estimator:
        return self._recording.attribute("__sklearn_clone__")()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._recording.offered:
            return self._recording.attribute(name)

        def replay(X: Data, *args: Any, **kwargs: Any) -> Any:
            if not args and not kwargs and self._is_recorded(X):
                values = self._recording.response(name)
                # A multilabel model may give a list of tables, one for each label.
                is_tables = isinstance(values, list) and np.ndim(values[0]) == 2
                return list(map(self._take, values)) if is_tables else self._take(values)
            return self._recording.attribute(name)(X, *args, **kwargs)

        replay.__name__ = name
        return replay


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


def why_not_resamplable(value_on: ValueOn, n_rows: int, group: Ints | None) -> str | None:
    """``value_on`` calls the function on the rows that it is given by number."""
    # A failure here is no evidence, and is raised with its cause if a resample meets it too.
    with muted(), suppress(Exception):
        rows = np.arange(n_rows)
        whole = value_on(rows)
        if (shuffled := _changed_by_order(value_on, rows, whole)) is not None:
            return (
                f"it gives {whole:.4g} on the rows as passed and {shuffled:.4g} on the same rows "
                "shuffled. It must not depend on their order (as a sort of tied scores does), on "
                "a pandas index, on chance, or on an array that it was not passed. For a measure "
                "of consecutive rows, work out each row's score first, and pass y_true=None"
            )
        if group is not None and _merges_copies(value_on, rows, group, whole):
            return (
                "it gives the same value when a group is counted many times, so it merges "
                "the copies of a group, as a groupby on their ids does. Use a mean_ name, or a "
                "mean over rows with sample_weight set to 1 / the group's size"
            )
    return None


def _changed_by_order(value_on: ValueOn, rows: Ints, whole: float) -> float | None:
    """Return the value on shuffled rows, unless rounding in float32 can explain the change."""
    rng = np.random.default_rng(0)
    shuffled = value_on(rng.permutation(rows))
    if math.isnan(shuffled) or math.isclose(whole, shuffled, rel_tol=1e-4, abs_tol=1e-12):
        return None
    # Rounding is large beside a value near 0, but not beside what resampling does to it.
    noise = abs(value_on(rng.choice(rows, len(rows))) - whole)
    return None if abs(shuffled - whole) < 0.01 * noise else shuffled


def _merges_copies(value_on: ValueOn, rows: Ints, group: Ints, whole: float) -> bool:
    """Whether groups matter to the function, while the number of their copies does not."""
    for one in range(min(_GROUPS_TRIED, group.max() + 1)):
        # Copies that outnumber all other rows move even a median.
        members = rows[group == one]
        copies = np.tile(members, 2 * len(rows) // len(members))
        if not math.isclose(value_on(np.append(rows, copies)), whole):
            return False
    # A maximum ignores copies too, but then one half of the groups holds it.
    halves = [value_on(rows[group % 2 == side]) for side in (0, 1)]
    return not any(math.isnan(half) or math.isclose(half, whole) for half in halves)
