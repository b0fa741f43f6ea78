"""The options of a comparison: their checks and their documentation."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from skeval._inference.corrections import CORRECTIONS
from skeval._inference.hypothesis import ALTERNATIVES, Hypothesis
from skeval._inputs import options
from skeval._resampling.engine import check_size
from skeval._typing import Seed

_CHECKS = {
    "method": options.one_of("percentile", "shift", "permutation", "mcnemar", "delong"),
    "alternative": options.one_of(*ALTERNATIVES),
    "confidence_level": options.probability,
    "null_difference": options.finite,
    "n_resamples": options.count,
    "stratify": options.flag,
    "block_length": options.optional(options.count),
    "correction": options.one_of(*CORRECTIONS),
    "n_jobs": options.jobs,
    "verbose": options.verbosity,
}


@dataclass(frozen=True)
class Options:
    scoring: Any = None
    method: str = "percentile"
    alternative: str = "two-sided"
    confidence_level: float = 0.95
    null_difference: float = 0.0
    n_resamples: int = 9999
    stratify: bool = False
    block_length: int | None = None
    correction: str | None = None
    baseline: Any = None
    n_jobs: int | None = None
    random_state: Seed = None
    verbose: int = 0

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Self:
        """Pick and check the options among a public function's arguments."""
        given = {each.name: arguments[each.name] for each in fields(cls) if each.name in arguments}
        for name in given:
            if name in _CHECKS:
                _CHECKS[name](name, given[name])
        given |= {
            name: int(given[name]) for name in ("n_resamples", "block_length") if given.get(name)
        }
        given |= {k: float(given[k]) for k in ("confidence_level", "null_difference") if k in given}
        check_size(1, given.get("n_resamples", 0))
        return cls(**given)

    def hypothesis(self, scale: float = 1.0) -> Hypothesis:
        return Hypothesis(self.alternative, self.confidence_level, self.null_difference, scale)
