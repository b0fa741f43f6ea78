"""Two models on one metric."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from skeval._inputs.eval_set import EvalSet
from skeval._scoring.scored_model import ScoredModel
from skeval._typing import Array, Bools


@dataclass(frozen=True, eq=False)
class Pair:
    metric: str
    names: tuple[str, str]
    a: ScoredModel
    b: ScoredModel
    n_rows: int

    @property
    def title(self) -> str:
        return "{!r} and {!r}".format(*self.names)

    @property
    def scores(self) -> tuple[float, float]:
        return self.a.score, self.b.score

    @property
    def difference(self) -> float:
        return self.a.score - self.b.score

    @cached_property
    def differs(self) -> Bools:
        return self.a.differs_from(self.b, self.n_rows)


def models_in(pairs: Iterable[Pair]) -> list[ScoredModel]:
    return list(dict.fromkeys(model for pair in pairs for model in (pair.a, pair.b)))


def row_merits(model: ScoredModel, eval_set: EvalSet) -> Array | None:
    """Return how well a model does on each row that counts, where a row alone can tell."""
    merits: Array | None
    if model.bound.response == "label" and model.outputs and not eval_set.truth.is_matrix:
        merits = ~eval_set.truth.differs_from(model.outputs[0]) & model.kernel.reads()
    elif (merits := model.kernel.row_values()) is not None and model.bound.is_ranking:
        merits = merits.round(12)
    return merits if merits is None or eval_set.weight is None else merits[eval_set.weight > 0]
