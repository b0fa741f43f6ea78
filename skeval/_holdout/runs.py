"""Several trainings of one recipe."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from skeval._inputs.containers import column_names
from skeval._kernels.base import Kernel, Statistic, Units
from skeval._scoring.scored_model import ScoredModel
from skeval._typing import Bools, Floats, Ints
from skeval._warnings import Notes


class Runs(Sequence[Any]):
    """Several trainings of one recipe, to pass in the place of one model or its predictions.

    The score is the mean over the runs, and intervals and tests allow for training as well as
    for the rows.

    Parameters
    ----------
    runs : sequence
        Two or more fitted models, or their stored predictions. Five or more are best.

    See Also
    --------
    compare_cv : Trains on other folds of the data, not only with other seeds.

    Examples
    --------
    >>> import numpy as np
    >>> from skeval import Runs, compare_predictions
    >>> new, old = np.random.default_rng(0).random((2, 5, 1000)) < [[[0.8]], [[0.7]]]
    >>> result = compare_predictions(None, Runs(new), Runs(old), random_state=0)
    >>> result.method, result.significant
    ('welch', True)
    """

    __slots__ = ("_runs",)

    def __init__(self, runs: Iterable[Any]) -> None:
        if isinstance(runs, Mapping | str) or column_names(runs) or hasattr(runs, "fit"):
            raise TypeError(
                f"Runs takes a list with an entry for each run; got a {type(runs).__name__}."
            )
        self._runs = tuple(runs)
        if len(self._runs) < 2:
            raise ValueError("Runs needs at least two runs. Pass a single model as it is.")

    def __getitem__(self, index: Any) -> Any:
        return self._runs[index]

    def __len__(self) -> int:
        return len(self._runs)

    def __repr__(self) -> str:
        return f"<Runs of {len(self)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._runs,)


def mean_of_runs(runs: Sequence[ScoredModel]) -> ScoredModel:
    first = runs[0].kernel
    traits = {each.name: getattr(first, each.name) for each in fields(Kernel)}
    kernel = _MeanOfRuns([run.kernel for run in runs], **traits)
    notes = [note for run in runs for note in run.notes]
    score = float(np.mean([run.score for run in runs]))
    return ScoredModel(runs[0].bound, score, kernel, notes, (), None, runs=tuple(runs))


@dataclass(frozen=True, eq=False)
class _MeanOfRuns(Kernel):
    parts: Sequence[Kernel]

    def score(self, notes: Notes) -> Floats:
        return np.asarray(np.mean([part.score(notes) for part in self.parts]))

    def bind(self, units: Units) -> Statistic:
        statistics = [part.bind(units) for part in self.parts]
        return lambda counts: np.mean([statistic(counts) for statistic in statistics], axis=0)

    def pooled(self, other: Self) -> Kernel:
        raise NotImplementedError("Runs are only tested by resampling.")

    def influence(self, rows: Ints | None = None) -> Floats | None:
        each: list[Any] = [part.influence(rows) for part in self.parts]
        return None if any(own is None for own in each) else np.mean(each, axis=0)

    def reads(self) -> Bools | bool:
        return self.parts[0].reads()
