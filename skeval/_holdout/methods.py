"""Run each method of comparison on prepared pairs of models."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from skeval._holdout.diagnostics import undefined
from skeval._holdout.study import Entry, Study, within
from skeval._inference import analytic, resampled
from skeval._inference.hypothesis import Hypothesis, SignificanceResult
from skeval._kernels.curves import Curve
from skeval._resampling.engine import run
from skeval._resampling.progress import progress
from skeval._resampling.swaps import swap_job
from skeval._results.comparison import scale_of
from skeval._typing import Bools, Floats
from skeval._warnings import Notes
from skeval.exceptions import SmallSampleWarning

_REFUSED = {
    "permutation": ("null_difference", "stratify", "block_length"),
    "mcnemar": ("null_difference", "stratify", "block_length", "groups", "sample_weight"),
    "delong": ("sample_weight", "block_length", "max_fpr"),
}
_ONLY_FOR = {"mcnemar": "accuracy", "delong": "binary ROC AUC"}


@dataclass(frozen=True, eq=False)
class Pair:
    a: Entry
    b: Entry
    n_rows: int

    @property
    def difference(self) -> float:
        return self.a.prepared.score - self.b.prepared.score

    @cached_property
    def differs(self) -> Bools:
        return self.a.prepared.differs_from(self.b.prepared, self.n_rows)

    def hypothesis(self, study: Study, *intervals: Sequence[float]) -> Hypothesis:
        scores = self.a.prepared.score, self.b.prepared.score
        return study.options.hypothesis(scale_of(scores, *intervals))


@dataclass(frozen=True, eq=False)
class Outcome:
    tested: SignificanceResult
    # The fields of a Comparison that only some methods have.
    details: dict[str, Any] = field(default_factory=dict)
    notes: Notes = field(default_factory=list)
    # The smallest p-value that the resamples could have given.
    floor: float = 0.0


def check_fit(study: Study) -> None:
    """Refuse a method that does not fit the options or the metrics, and name those that do."""
    options, metrics = study.options, study.metrics.values()
    used = {
        "null_difference": options.null_difference != 0,
        "stratify": options.stratify,
        "block_length": options.block_length is not None,
        "groups": study.design.groups is not None,
        "sample_weight": study.eval_set.weight is not None,
        "max_fpr": any(each.params.get("max_fpr") not in (None, 1) for each in metrics),
    }

    def misfit(method: str) -> str | None:
        for bound in metrics if method in _ONLY_FOR else ():
            if bound.metric is None or bound.metric.test != method or bound.sign < 0:
                return f"is only for skeval's {_ONLY_FOR[method]}, not for {bound.name}"
        return next((f"cannot allow for {name}" for name in _REFUSED[method] if used[name]), None)

    if options.method in _REFUSED and (reason := misfit(options.method)):
        fitting = [*resampled.BOOTSTRAP_TESTS, *(name for name in _REFUSED if not misfit(name))]
        raise ValueError(
            f"method={options.method!r} {reason}. Use {' or '.join(map(repr, fitting))}."
        )


def _entries(pairs: Sequence[Pair]) -> list[Entry]:
    return list(dict.fromkeys(entry for pair in pairs for entry in (pair.a, pair.b)))


def _resampling_details(metric: str, distribution: Floats) -> tuple[dict[str, Any], Notes]:
    count, notes = undefined(metric, distribution)
    details = {"distribution": distribution, "n_resamples": len(distribution), "n_undefined": count}
    return details, notes


def _bootstrap(study: Study, pairs: Sequence[Pair]) -> Iterator[Outcome]:
    options, n_groups = study.options, study.design.n_groups
    entries = _entries(pairs)
    values = study.bootstrap([entry.prepared.kernel for entry in entries])
    scores = {entry: entry.bound.sign * row for entry, row in zip(entries, values, strict=True)}
    bounds = {
        entry: within(entry.bound.bounds, study.score_interval(scores[entry])) for entry in entries
    }
    test = resampled.BOOTSTRAP_TESTS[options.method]
    floor = resampled.smallest_pvalue(
        options.method, options.alternative, options.n_resamples, n_groups
    )
    for pair in pairs:
        distribution = scores[pair.a] - scores[pair.b]
        hypothesis = pair.hypothesis(study, bounds[pair.a], bounds[pair.b])
        tested = test(pair.difference, distribution, hypothesis, n_groups)
        if not hypothesis.null and not pair.differs.any():
            # Identical outputs cannot differ on any resample, whether it is defined or not.
            tested = SignificanceResult(1.0, hypothesis.interval(0.0, 0.0), 0.0)
        details, notes = _resampling_details(pair.a.metric, distribution)
        details |= {"interval_a": bounds[pair.a], "interval_b": bounds[pair.b]}
        yield Outcome(tested, details, notes, floor)


def _permutation(study: Study, pairs: Sequence[Pair]) -> Iterator[Outcome]:
    options = study.options
    by_models: dict[tuple[str, str], list[Pair]] = {}
    for pair in pairs:
        by_models.setdefault((pair.a.model, pair.b.model), []).append(pair)
    outcomes = {}
    for models, same in by_models.items():
        kernels = [(pair.a.prepared.kernel, pair.b.prepared.kernel) for pair in same]
        differs = np.any([pair.differs for pair in same], axis=0)
        job, n_exact = swap_job(study.design, kernels, differs, options.n_resamples, study.seed)
        total = n_exact or options.n_resamples
        with progress(options.verbose, "Permuting {} and {}".format(*models), total) as advance:
            values = run(job, total, options.n_jobs, advance)
        floor = resampled.smallest_pvalue(
            "permutation", options.alternative, options.n_resamples, None
        )
        for pair, row in zip(same, values, strict=True):
            distribution = np.where(np.isfinite(row), pair.a.bound.sign * row + 0.0, np.nan)
            hypothesis = pair.hypothesis(study, np.abs(distribution).tolist())
            tested = resampled.permutation(pair.difference, distribution, hypothesis, bool(n_exact))
            details, notes = _resampling_details(pair.a.metric, distribution)
            outcomes[pair] = Outcome(tested, details | {"exact": bool(n_exact)}, notes, floor)
    return (outcomes[pair] for pair in pairs)


def _mcnemar(study: Study, pairs: Sequence[Pair]) -> Iterator[Outcome]:
    wrong = {e: study.eval_set.truth.differs_from(e.prepared.outputs[0]) for e in _entries(pairs)}
    for pair in pairs:
        a, b = wrong[pair.a], wrong[pair.b]
        tested = analytic.mcnemar(int((b & ~a).sum()), int((a & ~b).sum()), pair.hypothesis(study))
        yield Outcome(tested, {"exact": True})


def _delong(study: Study, pairs: Sequence[Pair]) -> Iterator[Outcome]:
    cluster = study.design.units.of_row
    placements, bounds = {}, {}
    for entry in _entries(pairs):
        curve = entry.prepared.kernel
        if not isinstance(curve, Curve) or curve.rows is not None:
            raise ValueError(
                "method='delong' is only for binary ROC AUC, and this one averages over classes. "
                "Use 'percentile' or 'shift' or 'permutation'."
            )
        placements[entry], is_positive = curve.placements(), curve.is_positive
        error = analytic.delong_error(placements[entry], is_positive, cluster)
        hypothesis = Hypothesis(confidence_level=study.options.confidence_level)
        interval = analytic.wald(entry.prepared.score, error, hypothesis).interval
        bounds[entry] = within(entry.bound.bounds, interval or ())
    for pair in pairs:
        error = analytic.delong_error(placements[pair.a] - placements[pair.b], is_positive, cluster)
        tested = analytic.wald(pair.difference, error, pair.hypothesis(study))
        details = {"interval_a": bounds[pair.a], "interval_b": bounds[pair.b]}
        yield Outcome(tested, details, without_variance(pair.a.metric, tested))


def without_variance(metric: str, tested: SignificanceResult) -> Notes:
    note = SmallSampleWarning(
        f"The difference in {metric} does not vary at all, so its standard error is 0 and the "
        "p-value overstates the evidence."
    )
    return [note] if tested.standard_error == 0 and tested.pvalue < 1 else []


METHODS: dict[str, Callable[[Study, Sequence[Pair]], Iterator[Outcome]]] = {
    "percentile": _bootstrap,
    "shift": _bootstrap,
    "permutation": _permutation,
    "mcnemar": _mcnemar,
    "delong": _delong,
}
