"""Everything that is settled before any model runs: the options, metrics, units and seed."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from sklearn.base import is_regressor

from skeval._evidence import diagnostics
from skeval._evidence.models import Models, every_run
from skeval._inference.corrections import Correction
from skeval._inference.distribution import Alternative, Hypothesis
from skeval._inference.significance import METHODS, Method, MethodName
from skeval._inference.widening import kish
from skeval._inputs import options
from skeval._inputs.arrays import Encoded, InputArray, plain
from skeval._inputs.eval_set import EvalSet
from skeval._inputs.options import as_seed
from skeval._inputs.predictions import check_not_amounts
from skeval._inputs.slices import Slice, read_slices
from skeval._notes import Notes, UndefinedError
from skeval._resampling.design import SamplingDesign
from skeval._resampling.engine import check_size
from skeval._results.records import Settings
from skeval._scoring.bound_metric import BoundMetric
from skeval._scoring.by_fold import score_by_fold
from skeval._scoring.scored_model import ScoredModel, at_one_precision, queries_of, score_model
from skeval._scoring.scorer import Scorer, check_resamplable, named_scorers
from skeval._typing import Data, Estimator, Ints, Label, Seed

Average: TypeAlias = Literal["rows", "slices"]


def _check_block_length(name: str, value: Any) -> None:
    if isinstance(value, str):
        options.one_of("auto")(f"{name}, unless it is a number,", value)
    elif value is not None:
        options.count(name, value)


_CHECKS = {
    "pos_label": options.optional(options.one_label),
    "average": options.one_of(*get_args(Average)),
    "method": options.one_of(*get_args(MethodName)),
    "alternative": options.one_of(*get_args(Alternative)),
    "confidence_level": options.confidence,
    "null_difference": options.finite,
    "n_resamples": options.count,
    "stratify": options.flag,
    "block_length": _check_block_length,
    "correction": options.one_of(*get_args(Correction), None),
    "n_jobs": options.jobs,
    "verbose": options.verbosity,
}


@dataclass(frozen=True, kw_only=True)
class Options:
    scoring: Any = None
    pos_label: Label = None
    average: str = "rows"
    method: str = "adjusted"
    alternative: str = "two-sided"
    confidence_level: float = 0.95
    null_difference: float = 0.0
    n_resamples: int = 9999
    stratify: bool = False
    block_length: int | Literal["auto"] | None = None
    correction: str | None = None
    baseline: Any = None
    cv: Any = None
    n_jobs: int | None = None
    random_state: Seed = 0
    verbose: int = 0

    def __post_init__(self) -> None:
        for name, check in _CHECKS.items():
            check(name, getattr(self, name))
        check_size(1, self.n_resamples)
        # NumPy's scalars become Python's, since results keep them.
        vars(self).update(
            confidence_level=float(self.confidence_level),
            null_difference=float(self.null_difference),
            n_resamples=int(self.n_resamples),
            block_length=plain(self.block_length),
            baseline=None if self.baseline is None else str(self.baseline),
        )

    def hypothesis(self, scale: float = 1.0) -> Hypothesis:
        return Hypothesis(self.alternative, self.confidence_level, self.null_difference, scale)


@dataclass(frozen=True, eq=False)
class FoldLayout:
    """How a cross-validation has tested the rows."""

    # All the rows that the user passed, and those of them that any fold tests.
    given: EvalSet
    tested: Ints
    # The fold of each tested row, with a row for each repeat.
    fold_of_row: Ints
    are_shuffled: bool
    # The splitter, in words.
    splitter: str
    # This fits the models. It is called only once the whole call has been checked.
    fit: Callable[["Plan"], tuple["Plan", Models]]
    # The metrics that compare rows with each other, and so are scored fold by fold.
    by_fold: Collection[str] = ()


@dataclass(frozen=True, eq=False)
class Plan:
    eval_set: EvalSet
    options: Options
    scorers: Mapping[str, Scorer]
    design: SamplingDesign
    seed: int
    notes: Notes
    folds: FoldLayout | None = None

    @property
    def metrics(self) -> dict[str, BoundMetric]:
        return {name: scorer._bound for name, scorer in self.scorers.items()}

    @property
    def losses(self) -> tuple[str, ...]:
        return tuple(name for name, bound in self.metrics.items() if bound.sign < 0)

    @property
    def ideals(self) -> tuple[tuple[str, float], ...]:
        metrics = self.metrics.items()
        return tuple((name, bound.ideal) for name, bound in metrics if bound.ideal is not None)

    @property
    def method(self) -> Method:
        return METHODS[self.options.method]

    def score(self, metric: str, models: Models) -> dict[str, ScoredModel]:
        """Predict, and prepare every model on one metric."""
        bound = self.metrics[metric]
        flat = [score_model(bound, run, self.eval_set, comparing=True) for run in every_run(models)]
        at_same_precision = iter(at_one_precision(flat))
        by_name = {
            name: [self._checked(metric, name, next(at_same_precision)) for _ in responses]
            for name, responses in models.items()
        }
        if self.folds is not None and metric in self.folds.by_fold:
            by_name = score_by_fold(metric, bound, by_name, models, self.eval_set)
        scored = {}
        for name, runs in by_name.items():
            scored[name] = runs[0]
            if len(runs) > 1:
                rows = np.arange(self.design.n_rows)
                scored[name] = ScoredModel.mean_of(runs, [rows] * len(runs), len(rows))
            if len(runs) > 1 and self.folds is None:
                scored[name].notes.extend(diagnostics.few_runs(name, len(runs)))
        return scored

    def read_slices(self, by: Data) -> list[Slice]:
        slices = read_slices(by, self.eval_set if self.folds is None else self.folds.given)
        if self.options.average == "slices":
            _check_one_column(slices)
        if self.folds is None:
            return slices
        tested = self.folds.tested
        slices = [each._replace(rows=np.flatnonzero(np.isin(tested, each.rows))) for each in slices]
        return [each for each in slices if each.rows.size]

    def take(self, rows: Ints) -> "Plan":
        """Return the plan of a slice."""
        eval_set = self.eval_set.take(rows)
        design = self.design.take(rows)
        is_over_queries = any(bound.per_query for bound in self.metrics.values())
        if design.groups is not None and design.units.count == 1 and not is_over_queries:
            design = replace(design, groups=None, is_drawn_apart=True)
            notes = diagnostics.rows_of_one_group()
            return replace(self, eval_set=eval_set, design=design, notes=notes)
        if eval_set.weight is None or eval_set.weight.any():
            design = _with_effective_groups(design, list(self.metrics.values()), eval_set)
        notes = diagnostics.few_groups(design, eval_set.weight)
        return replace(self, eval_set=eval_set, design=design, notes=notes)

    def _checked(self, metric: str, model: str, scored: ScoredModel) -> ScoredModel:
        if not math.isfinite(scored.score):
            reason = scored.kernel.why_undefined or "it is 0/0"
            raise UndefinedError(
                f"{metric} is undefined ({scored.score}) for {model!r} on the whole test set, so "
                f"there is nothing to resample: {reason}. Use another metric, or a test set that "
                "it is defined on.",
                reason,
            )
        if self.design.whole is None:
            scored.kernel.check_resamplable(self.design.units)
        notes = diagnostics.few_rows_of_a_kind(metric, scored.kernel)
        return replace(scored, notes=scored.notes + notes)

    def settings(self, **more: Any) -> Settings:
        shared = Settings(
            scoring=tuple(map(repr, self.scorers.values())),
            unit=self.design.unit,
            block_length=self.design.block_length,
            effective_groups=self.design.n_groups,
            weighted=self.eval_set.weight is not None,
            average=self.options.average,
            seed=self.seed,
            _is_plain=self.method.is_plain,
            _numpy_version=np.__version__,
        )
        if self.folds is not None:
            n_repeats = len(self.folds.fold_of_row)
            shared = replace(
                shared,
                n_folds=int(self.folds.fold_of_row.max()) + 1,
                n_repeats=n_repeats,
                _splitter=self.folds.splitter,
            )
        return replace(shared, **more)


def make_plan(eval_set: EvalSet, options: Options, models: Models) -> Plan:
    truth = eval_set.truth
    outputs = [each for model in every_run(models) for each in model.inputs]
    eval_set.check_outputs(outputs)
    scoring = options.scoring
    if scoring is None:
        scoring = default_scoring(eval_set, [run.estimator for run in every_run(models)], outputs)
    scorers = {
        name: check_resamplable(each, len(truth))
        for name, each in named_scorers(scoring, options.pos_label).items()
    }
    metrics = [scorer._bound for scorer in scorers.values()]
    if not eval_set.has_truth and eval_set.X is None:
        _check_per_item(metrics, options)
    design = SamplingDesign.read(
        eval_set,
        groups=_independent_groups(eval_set, metrics),
        rows_are_queries=truth.is_matrix and any(each.is_ranking for each in metrics),
        stratify=options.stratify,
        block_length=options.block_length,
    )
    design = _with_effective_groups(design, metrics, eval_set)
    notes = diagnostics.few_groups(design, eval_set.weight)
    return Plan(eval_set, options, scorers, design, as_seed(options.random_state), notes)


def _check_one_column(slices: Sequence[Slice]) -> None:
    columns = dict.fromkeys(each.column for each in slices)
    if not columns:
        raise ValueError("average='slices' needs the slices. Pass each row's, as in by=tasks.")
    if len(columns) > 1:
        raise ValueError(
            f"average='slices' needs one column as by, which has {options.listed(columns)}. Pass "
            "the one to average over."
        )


def _check_per_item(metrics: Sequence[BoundMetric], options: Options) -> None:
    need_truth = [each.name for each in metrics if each.metric.needs_truth]
    if options.stratify:
        need_truth.append("stratify=True")
    if need_truth:
        raise ValueError(
            f"{need_truth[0]} needs y_true, which is None. Pass the truth or, for one score an "
            "item, use scoring='mean', 'neg_mean' or 'pass@1' alone."
        )


def _with_effective_groups(
    design: SamplingDesign, metrics: Sequence[BoundMetric], eval_set: EvalSet
) -> SamplingDesign:
    if design.groups is None:
        return design
    effective = min(_effective_groups(design.groups, each, eval_set) for each in metrics)
    return replace(design, effective_groups=effective)


def _effective_groups(groups: Encoded, bound: BoundMetric, eval_set: EvalSet) -> float:
    """A group weighs as much as its rows do or, in a mean over queries, as its queries."""
    if (queries := queries_of(bound, eval_set)) is None:
        return kish(np.bincount(groups.codes, eval_set.weight))
    return kish(np.bincount(groups.codes, 1 / queries.counts[queries.codes]))


def default_scoring(
    eval_set: EvalSet, estimators: Iterable[Estimator], outputs: Sequence[InputArray] = ()
) -> str:
    if not eval_set.has_truth:
        return "mean"
    truth = eval_set.truth
    regresses = any(hasattr(each, "__sklearn_tags__") and is_regressor(each) for each in estimators)
    if regresses or truth.is_continuous:
        return "neg_root_mean_squared_error"
    check_not_amounts(truth, outputs)
    return "f1_macro"


def _independent_groups(eval_set: EvalSet, metrics: Sequence[BoundMetric]) -> Encoded | None:
    """Return the groups, or else the queries; every query lies within one of them."""
    all_queries = [ids for bound in metrics if (ids := queries_of(bound, eval_set)) is not None]
    groups = eval_set.groups or min(all_queries, key=lambda each: len(each.classes), default=None)
    if groups is None:
        return None
    for queries in all_queries:
        home = np.empty(len(queries.classes), dtype=np.intp)
        home[queries.codes] = groups.codes
        if (cut := np.flatnonzero(home[queries.codes] != groups.codes)).size:
            raise ValueError(
                f"Query {queries.classes[queries.codes[cut[0]]]!r} has rows in more than one "
                "group, and resampling would cut it. Each query must lie within one group."
            )
    for bound in metrics:
        if bound.is_ranking and not bound.per_query and not eval_set.truth.is_matrix:
            raise ValueError(
                f"{bound.name!r} ranks all rows as one list, whatever their groups. For the mean "
                f"over queries, use 'mean_{bound.name}'. For one list, leave groups out, or use a "
                "fraction such as 'lift@10%'."
            )
    return groups
