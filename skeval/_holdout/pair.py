"""Two models on one metric."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from skeval._scoring.scored_model import ScoredModel
from skeval._typing import Bools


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
