"""From the user's estimators to their responses: on a test set, or pooled over the folds."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle
from numbers import Integral

import numpy as np

from skeval._cv.fold_scoring import FoldScoring
from skeval._cv.folds import FitTask, Folds
from skeval._cv.setup import Setup, TrainingData, set_up
from skeval._cv.splits import Shuffled, Split, as_repeats, keeps_neighbours_together
from skeval._evidence import diagnostics
from skeval._evidence.models import Models, fitted_models
from skeval._evidence.plan import FoldLayout, Options, Plan, make_plan
from skeval._inference.significance import METHODS
from skeval._inputs.eval_set import EvalSet
from skeval._notes import muted
from skeval._resampling import workers
from skeval._resampling.workers import progress
from skeval._scoring.bound_metric import BoundMetric
from skeval._scoring.by_fold import check_mixed, is_by_fold
from skeval._scoring.responses import RESPONSE_METHODS, Fitted, OutOfFold
from skeval._scoring.scored_model import score_model
from skeval._typing import Estimator, Ints

_N_REPEATS = 5


def plan_for(
    estimators: Mapping[str, Estimator], data: TrainingData, options: Options
) -> tuple[Plan, Models]:
    if options.cv is not None:
        return cross_validated(estimators, data, options)
    if data.params:
        raise ValueError(
            "params is for fitting, and without cv= no model is fitted. Pass cv=5, or leave params "
            "out."
        )
    models = fitted_models(estimators, data.X)
    eval_set = EvalSet.read(data.y, "y", data.sample_weight, data.groups, data.X)
    return make_plan(eval_set, options, models), models


def cross_validated(
    estimators: Mapping[str, Estimator], data: TrainingData, options: Options
) -> tuple[Plan, Models]:
    """Return the plan of the rows to be tested, and each model, unfitted, once for each repeat."""
    _check(estimators, options)
    cv = options.cv
    if isinstance(cv, Integral):
        cv = Shuffled(int(cv), _N_REPEATS)
    routed = {f"model {name}": model for name, model in estimators.items()}
    setup = set_up("cross-validation", routed, data, cv, options)
    setup = replace(setup, splits=[replace(each, test=np.sort(each.test)) for each in setup.splits])
    if (repeats := as_repeats(setup.splits)) is None:
        raise ValueError(
            "The test sets of this cv overlap, so their predictions cannot be pooled. Pass a "
            "number of folds, or a splitter whose every repeat tests each row once, such as "
            "RepeatedKFold. For overlapping splits such as ShuffleSplit's, use compare_cv."
        )
    plan = _plan_of_tested_rows(setup, repeats, partial(_fitted, setup, estimators, repeats))
    unfitted = {name: Fitted(model, data.X, name) for name, model in estimators.items()}
    return plan, {name: [each] * len(repeats) for name, each in unfitted.items()}


def _check(estimators: Mapping[str, Estimator], options: Options) -> None:
    for name, model in estimators.items():
        if not hasattr(model, "fit"):
            raise TypeError(
                f"With cv=, {name!r} must be an estimator with a fit method; got {model!r}."
            )
    if not METHODS[options.method].is_bootstrap:
        raise ValueError(
            f"method={options.method!r} cannot allow for the refitting of a model on each fold. "
            "With cv=, leave method out."
        )
    if options.stratify:
        raise ValueError(
            "With cv=, leave stratify out: the folds of a classifier are stratified already, and "
            "the resamples must not be."
        )


def _plan_of_tested_rows(
    setup: Setup, repeats: Sequence[Sequence[int]], fit: Callable[[Plan], tuple[Plan, Models]]
) -> Plan:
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
    notes = diagnostics.about_cross_validation(len(repeats), plan.design.block_length is not None)
    layout = FoldLayout(given, tested, np.array(folds), are_shuffled, setup.splitter, fit)
    return replace(plan, folds=layout, notes=plan.notes + notes)


def _fold_of_row(splits: Sequence[Split], tested: Ints) -> Ints:
    folds = np.empty(len(tested), dtype=np.intp)
    for fold, each in enumerate(splits):
        folds[np.searchsorted(tested, each.test)] = fold
    return folds


def _fitted(
    setup: Setup, estimators: Mapping[str, Estimator], repeats: Sequence[Sequence[int]], plan: Plan
) -> tuple[Plan, Models]:
    """Fit every model on every fold, and return each one's responses in each repeat."""
    assert plan.folds is not None
    fits: dict[str, list[Fitted]] = {name: [] for name in estimators}
    with progress(plan.options.verbose, "Fitting", len(fits) * len(setup.splits)) as advance:
        for name, responses in zip(
            cycle(fits), _fit_folds(setup, estimators, repeats), strict=False
        ):
            if not fits[name]:
                _rehearse(plan, estimators[name], name, responses)
            fits[name].append(responses)
            advance(1)
    models = {
        name: [
            OutOfFold.of(model, name, [fits[name][fold] for fold in repeat], folds, plan.eval_set.X)
            for repeat, folds in zip(repeats, plan.folds.fold_of_row, strict=True)
        ]
        for name, model in estimators.items()
    }
    by_fold = [
        metric
        for metric, bound in plan.metrics.items()
        if any(is_by_fold(bound, first, plan.eval_set) for first, *_ in models.values())
    ]
    return replace(plan, folds=replace(plan.folds, by_fold=by_fold)), models


def _fit_folds(
    setup: Setup, estimators: Mapping[str, Estimator], repeats: Sequence[Sequence[int]]
) -> Iterator[Fitted]:
    """Yield every model's responses on the first fold, then on the second, and so on."""
    scoring = FoldScoring(setup.eval_set, setup.metrics)
    # The table of each class reads the labels, whatever the metrics read.
    methods = sorted({"predict", *(scoring.reads() or RESPONSE_METHODS)})
    tasks = [
        (
            FitTask(model, setup.splits[fold], family),
            methods,
            f"{name!r} failed on fold {place + 1} of repeat {number + 1}",
        )
        for number, repeat in enumerate(repeats)
        for place, fold in enumerate(repeat)
        for family, (name, model) in enumerate(estimators.items())
    ]
    folds = setup.folds(scoring)
    n_jobs = setup.plan.options.n_jobs
    if workers.count(n_jobs) == 1:
        return (folds.respond(*task) for task in tasks)
    return workers.spread(Folds.respond, folds, tasks, n_jobs)


def _rehearse(plan: Plan, model: Estimator, name: str, first_fit: Fitted) -> None:
    """Try the metrics on a model's first fit, so that a fault need not wait for the others."""
    assert plan.folds is not None
    eval_set = plan.eval_set
    fold_of_row = plan.folds.fold_of_row[0]
    rows = np.flatnonzero(fold_of_row == 0)
    fold = eval_set.take(rows)
    on_fold = OutOfFold.of(model, name, [first_fit], fold_of_row[rows], fold.X)
    # Repeating the fold's responses gives them the form of those to all the rows.
    on_all = on_fold.take(np.arange(len(fold_of_row)) % len(rows), eval_set.X)
    on_all.fold_of_row = fold_of_row
    knows_every_class = on_all.classes is None or len(on_all.classes) >= _n_classes(eval_set)
    for metric, bound in plan.metrics.items():
        if is_by_fold(bound, on_all, eval_set):
            check_mixed(metric, eval_set, on_all.folds())
        # A small fold may be at fault by itself, so a metric must fail on all the rows too.
        with muted():
            if knows_every_class and not _can_score(bound, on_fold, fold):
                score_model(bound, on_all, eval_set, comparing=True, resamples=False)


def _n_classes(eval_set: EvalSet) -> int:
    return 0 if eval_set.truth.is_matrix else len(eval_set.truth.ids.classes)


def _can_score(bound: BoundMetric, responses: Fitted, eval_set: EvalSet) -> bool:
    try:
        score_model(bound, responses, eval_set, comparing=True, resamples=False)
    except Exception:
        return False
    return True
