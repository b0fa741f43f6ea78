"""Cross-validate models, and pool each repeat's predictions as if they were of one test set."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np

from skeval._cv.fold_scoring import FoldScoring
from skeval._cv.folds import FitTask, Folds
from skeval._cv.setup import Setup, TrainingData, set_up
from skeval._cv.splits import Shuffled, Split, as_repeats, keeps_neighbours_together
from skeval._evidence import diagnostics
from skeval._evidence.models import Models
from skeval._evidence.plan import FoldLayout, Options, Plan, make_plan
from skeval._inputs.eval_set import EvalSet
from skeval._resampling import workers
from skeval._resampling.progress import progress
from skeval._scoring.out_of_fold import FEWEST_TO_RANK, OutOfFold, reads_only_order
from skeval._scoring.responses import RESPONSE_METHODS, Fitted
from skeval._typing import Data, Estimator, Ints

_N_REPEATS = 5


def cross_validated(
    estimators: Mapping[str, Estimator], data: TrainingData, options: Options, by: Data
) -> tuple[Plan, Models]:
    """Return the plan of the rows that were tested, and each model's responses in each repeat."""
    _check(estimators, options)
    cv = options.cv
    if isinstance(cv, Integral):
        cv = Shuffled(int(cv), _N_REPEATS)
    routed = {f"model {name}": model for name, model in estimators.items()}
    setup = set_up("cross-validation", routed, data, cv, options)
    setup = replace(setup, splits=[(train, np.sort(test)) for train, test in setup.splits])
    repeats = as_repeats(setup.splits, setup.plan.design.n_rows)
    plan = _plan_of_tested_rows(setup, repeats)
    # A fault in the slices should not have to wait for the fits.
    plan.read_slices(by)
    assert plan.folds is not None
    models = {}
    with progress(options.verbose, "Fitting", len(estimators) * len(setup.splits)) as advance:
        for family, (name, model) in enumerate(estimators.items()):
            fits = []
            for responses in _fit_folds(setup, name, model, family, repeats):
                fits.append(responses)
                advance(1)
            models[name] = [
                OutOfFold.of(model, name, [fits[fold] for fold in repeat], folds, plan.eval_set.X)
                for repeat, folds in zip(repeats, plan.folds.fold_of_row, strict=True)
            ]
    return _with_ranked_metrics(plan, [runs[0] for runs in models.values()]), models


def _check(estimators: Mapping[str, Estimator], options: Options) -> None:
    for name, model in estimators.items():
        if not hasattr(model, "fit"):
            raise TypeError(
                f"With cv=, {name!r} must be an estimator with a fit method; got {model!r}."
            )
    if options.method not in ("percentile", "shift"):
        raise ValueError(
            f"method={options.method!r} cannot allow for the refitting of a model on each fold. "
            "With cv=, leave method out."
        )
    if options.stratify:
        raise ValueError(
            "With cv=, leave stratify out: the folds of a classifier are stratified already, and "
            "the resamples must not be."
        )


def _plan_of_tested_rows(setup: Setup, repeats: Sequence[Sequence[int]]) -> Plan:
    given = setup.plan.eval_set
    for name, metric in setup.metrics.items():
        if not np.array_equal(metric.weight, given.weight):  # type: ignore[arg-type]
            raise ValueError(
                f"{name} asks for other weights than the first metric does, and with cv= all "
                "metrics share theirs. Evaluate it in a call of its own."
            )
    tested = setup.tested_rows
    plan = replace(setup.plan, notes=setup.notes)
    if len(tested) < len(given.truth):
        eval_set = replace(given.take(tested), whole_truth=None)
        of_tested = make_plan(eval_set, replace(plan.options, random_state=plan.seed), {})
        plan = replace(of_tested, notes=[*setup.notes, *of_tested.notes])
    folds = [_fold_of_row([setup.splits[fold] for fold in repeat], tested) for repeat in repeats]
    are_shuffled = not keeps_neighbours_together(setup.splits) and len(folds[0]) > len(repeats[0])
    notes = diagnostics.about_cross_validation(len(repeats), plan.options.block_length is not None)
    layout = FoldLayout(given, tested, np.array(folds), are_shuffled)
    return replace(plan, folds=layout, notes=plan.notes + notes)


def _fold_of_row(splits: Sequence[Split], tested: Ints) -> Ints:
    folds = np.empty(len(tested), dtype=np.intp)
    for fold, (_, test) in enumerate(splits):
        folds[np.searchsorted(tested, test)] = fold
    return folds


def _fit_folds(
    setup: Setup,
    name: str,
    model: Estimator,
    family: int,
    repeats: Sequence[Sequence[int]],
) -> Iterator[Fitted]:
    scoring = FoldScoring(setup.eval_set, setup.metrics)
    # The table of each class reads the labels, whatever the metrics read.
    methods = sorted({"predict", *(scoring.reads() or RESPONSE_METHODS)})
    tasks = [
        (
            FitTask(model, fold, family),
            methods,
            f"{name!r} failed on fold {place + 1} of repeat {number + 1}",
        )
        for number, repeat in enumerate(repeats)
        for place, fold in enumerate(repeat)
    ]
    folds = setup.folds(scoring)
    n_jobs = setup.plan.options.n_jobs
    if workers.count(n_jobs) == 1:
        return (folds.respond(*task) for task in tasks)
    return workers.spread(Folds.respond, folds, tasks, n_jobs)


def _with_ranked_metrics(plan: Plan, models: Sequence[OutOfFold]) -> Plan:
    assert plan.folds is not None
    of_order = [
        name
        for name, bound in plan.metrics.items()
        if reads_only_order(bound, models, plan.eval_set)
    ]
    if _can_rank(plan.eval_set, plan.folds.fold_of_row[0]):
        return replace(plan, folds=replace(plan.folds, ranked_metrics=of_order))
    of_scores = [name for name in of_order if plan.metrics[name].response in ("score", "ranking")]
    notes = [note for name in of_scores for note in diagnostics.folds_too_small_to_rank(name)]
    return replace(plan, notes=plan.notes + notes)


def _can_rank(eval_set: EvalSet, fold_of_row: Ints) -> bool:
    """Ranks keep a model's skill only in folds that are large enough, and that mix the classes."""
    sizes = np.bincount(fold_of_row)
    is_fit = sizes >= FEWEST_TO_RANK
    truth = eval_set.truth
    if not truth.is_matrix and not truth.is_continuous and truth.is_hashable:
        pairs = np.unique(np.column_stack([fold_of_row, truth.ids.codes]), axis=0)
        is_fit &= np.bincount(pairs[:, 0]) > 1
    return bool(sizes[is_fit].sum() >= 0.75 * sizes.sum())
