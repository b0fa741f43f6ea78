"""Compare two ways of training by cross-validation, with the corrected resampled t-test."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypedDict, Unpack, overload

import numpy as np

from skeval._cv.fold_scoring import FoldScoring
from skeval._cv.folds import FitTask, FoldFit, level_precision
from skeval._cv.rows_together import far_from_pooled, pooled_score
from skeval._cv.setup import Setup, TrainingData, set_up
from skeval._cv.splits import Shuffled, keeps_neighbours_together, test_to_train
from skeval._evidence import diagnostics
from skeval._evidence.models import descriptive_names
from skeval._evidence.plan import Options
from skeval._evidence.scores import ModelScore, Pair, n_balanced
from skeval._evidence.time_order import Subject, block_variance_ratio, row_series, settle_blocks
from skeval._inference.distribution import Alternative, SamplingDistribution, TestResult, scale_of
from skeval._inference.significance import corrected_error
from skeval._inference.small_samples import against_margin_of
from skeval._inference.widening import UnseenUnit, few_groups_factor, kish
from skeval._inputs.eval_set import EvalSet
from skeval._inputs.options import two_names
from skeval._notes import Notes, emit
from skeval._resampling.workers import progress
from skeval._results.comparison import Comparison, ComparisonTable, assemble, table_with
from skeval._results.records import Settings
from skeval._scoring.bound_metric import BoundMetric
from skeval._scoring.by_fold import check_enough_left
from skeval._scoring.scored_model import queries_of
from skeval._scoring.scorer import Scoring, Several, is_several
from skeval._typing import Bools, Data, Estimator, Floats, Label, Seed


class _Options(TypedDict, total=False):
    names: Sequence[str] | None
    groups: Data
    sample_weight: Data
    pos_label: Label
    params: Mapping[str, Any] | None
    cv: Any
    alternative: Alternative
    confidence_level: float
    null_difference: float
    n_jobs: int | None
    random_state: Seed
    verbose: int


@overload
def compare_cv(
    estimator_a: Estimator,
    estimator_b: Estimator,
    X: Data,
    y: Data,
    *,
    scoring: Several,
    **options: Unpack[_Options],
) -> ComparisonTable: ...
@overload
def compare_cv(
    estimator_a: Estimator,
    estimator_b: Estimator,
    X: Data,
    y: Data,
    *,
    scoring: Scoring | None = None,
    **options: Unpack[_Options],
) -> Comparison: ...
def compare_cv(
    estimator_a: Estimator,
    estimator_b: Estimator,
    X: Data,
    y: Data,
    *,
    names: Sequence[str] | None = None,
    groups: Data = None,
    sample_weight: Data = None,
    params: Mapping[str, Any] | None = None,
    scoring: Scoring | Several | None = None,
    pos_label: Label = None,
    cv: Any = None,
    alternative: Alternative = "two-sided",
    confidence_level: float = 0.95,
    null_difference: float = 0.0,
    n_jobs: int | None = None,
    random_state: Seed = 0,
    verbose: int = 0,
) -> Comparison | ComparisonTable:
    """Test whether one way of training is really better than another, on the same folds.

    Parameters
    ----------
    estimator_a : estimator
        A model or pipeline. Clones of it are fitted; it is never changed.
    estimator_b : estimator
        A model or pipeline. Clones of it are fitted; it is never changed.
    X : object
        The rows, in whatever form the models take: arrays, text, DataFrames, sparse matrices.
    y : array-like
        The true labels, grades or values.
    names : pair of str, optional
        What to call the two models in the report.
    groups : array-like of shape (n_samples,), optional
        The independent unit of each row, kept whole in the folds; the queries of a ``mean_``
        metric.
    sample_weight : array-like of shape (n_samples,), optional
        Weights for the scores and for the fits; of a pipeline, for its last step. With metadata
        routing on, each estimator's own requests decide about its fit.
    params : dict, optional
        Passed on to both estimators' ``fit`` or, with routing on, to the one that requests them.
    scoring : str, callable, list or dict, optional
        A scorer name, a scorer of skeval or scikit-learn, a function of ``(y_true, y_pred)`` or
        of ``(estimator, X, y)``, or several of these. The default is "f1_macro" for class labels
        and "neg_root_mean_squared_error" for continuous targets.
    pos_label : label, optional
        The positive class, for every metric that has one and whose scorer does not name its own.
    cv : int, splitter or list of splits, optional
        A number of folds, stratified for a classifier and with any groups kept whole; or any
        scikit-learn splitter. The default is ten repeats of ten folds.
    alternative : {"two-sided", "greater", "less"}, default="two-sided"
        "greater" asks only whether A is better than B, and "less" only whether it is worse.
    confidence_level : float, default=0.95
        The level of the intervals. Tests are at one minus this.
    null_difference : float, default=0.0
        The difference to test against. For non-inferiority, pass minus the margin, with
        ``alternative="greater"``.
    n_jobs : int, optional
        The number of joblib workers; -1 is all cores. It never changes the result.
    random_state : int, RandomState, Generator or None, default=0
        The seed of the default folds.
    verbose : int, default=0
        1 shows progress on standard error.

    Returns
    -------
    Comparison or ComparisonTable
        A table if ``scoring`` is a list or dict. The difference is A minus B.

    See Also
    --------
    compare : Compare two fitted models on one test set.
    compare_search : Test the candidates of a fitted search.

    References
    ----------
    * Nadeau and Bengio (2003). Inference for the generalization error. Machine Learning 52,
      239-281.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from skeval import compare_cv
    >>> X, y = load_wine(return_X_y=True)
    >>> compare_cv(GaussianNB(), KNeighborsClassifier(), X, y, random_state=0).significant
    True
    """
    options = Options(
        scoring=scoring,
        pos_label=pos_label,
        cv=cv,
        alternative=alternative,
        confidence_level=confidence_level,
        null_difference=null_difference,
        n_jobs=n_jobs,
        random_state=random_state,
        verbose=verbose,
    )
    models = estimator_a, estimator_b
    pair = two_names(descriptive_names(models) if names is None else names)
    for name, model in zip(pair, models, strict=True):
        if not hasattr(model, "fit"):
            raise TypeError(f"{name!r} must be an estimator with a fit method; got {model!r}.")
    setup = set_up(
        "compare_cv",
        {"estimator_a": estimator_a, "estimator_b": estimator_b},
        TrainingData.of(X, y, groups, sample_weight, params),
        Shuffled(n_folds=10, n_repeats=10) if cv is None else cv,
        options,
    )
    fits = _fit_all(setup, models)
    notes = setup.notes + [note for own in fits for fit in own for note in fit.notes]
    is_weighted = any(metric.weight is not None for metric in setup.metrics.values())
    settings = Settings(
        scoring=tuple(map(repr, setup.scorers.values())),
        unit="folds",
        weighted=is_weighted or sample_weight is not None,
        seed=setup.plan.seed,
        _splitter=setup.splitter,
        _numpy_version=np.__version__,
    )
    results = []
    for metric in setup.metrics:
        scores = np.array([[fit.scores["test"][metric] for fit in own] for own in fits])
        counted = counted_folds(metric, pair, scores)
        check_enough_left(metric, [len(split.test) for split in setup.splits], (~counted).tolist())
        by_fold = {
            name: {fold: own[fold].models[metric] for fold in np.flatnonzero(counted).tolist()}
            for name, own in zip(pair, fits, strict=True)
        }
        means = Pair(*(setup.mean_score(metric, name, own) for name, own in by_fold.items()))
        pooled = [pooled_score(setup, name, own) for name, own in by_fold.items()]
        dependence, own_notes = _hidden_dependence(setup, means)
        for own, together in zip(by_fold.values(), pooled, strict=True):
            own_notes += far_from_pooled(setup, own, together)
        test = FoldTest(
            options=options,
            metric=metric,
            bound=fits[0][0].models[metric].bound,
            eval_set=setup.eval_set,
            test_to_train=test_to_train(setup.splits),
            settings=settings,
            notes=notes + own_notes,
            dependence=dependence,
            error_of_shares=_error_of_shares(*pooled) if _are_stratified(setup) else 0.0,
        )
        results.append(test.compare(pair, scores))
    table = table_of(results)
    return table if is_several(scoring) else table[0]


class HiddenDependence(NamedTuple):
    """What neighbouring rows add to the error, where shuffled folds cannot show it."""

    widening: float = 1.0
    degrees_of_freedom: float = math.inf


def _fit_all(setup: Setup, models: Sequence[Estimator]) -> list[list[FoldFit]]:
    """Return each model's fit on each fold."""
    options = setup.plan.options
    scoring = FoldScoring(setup.eval_set, setup.metrics, resamples_all=True)
    tasks = [
        FitTask(model, split, family)
        for split in setup.splits
        for family, model in enumerate(models)
    ]
    fits: list[list[FoldFit]] = [[] for _ in models]
    with progress(options.verbose, "Fitting", len(tasks)) as advance:
        for task, fit in zip(tasks, setup.folds(scoring).run(tasks, options.n_jobs), strict=True):
            fits[task.family].append(fit)
            advance(1)
    level_precision([fit for own in fits for fit in own])
    return fits


def _are_stratified(setup: Setup) -> bool:
    """Whether the test sets differ far less in their classes than they would by chance."""
    truth = setup.eval_set.truth
    if truth.is_matrix or truth.is_continuous or not truth.is_hashable:
        return False
    classes = truth.ids
    commonest = classes.codes == classes.counts.argmax()
    shares = [commonest[split.test].mean() for split in setup.splits]
    by_chance = commonest.var() * np.mean([1 / len(split.test) for split in setup.splits])
    return bool(np.std(shares) < np.sqrt(by_chance) / 2)


def _error_of_shares(a: ModelScore | None, b: ModelScore | None) -> float:
    """Return the standard error that varying class shares would give the difference, if known."""
    if a is None or b is None or a.influence is None or b.influence is None:
        return 0.0
    if a.influence.is_jackknife != b.influence.is_jackknife:
        return 0.0
    influence = a.influence - b.influence
    if influence.of_rows is None:
        return influence.standard_error
    classes = a.eval_set.truth.ids
    of_class = np.bincount(classes.codes, influence.of_rows) / np.maximum(classes.counts, 1)
    explained = of_class[classes.codes].std() / (influence.of_rows.std() or 1.0)
    return float(explained * influence.standard_error)


def _hidden_dependence(setup: Setup, means: Pair) -> tuple[HiddenDependence, Notes]:
    """Check for rows in time order, which shuffled folds hide from the t-test."""
    design = setup.plan.design
    if design.groups is not None or keeps_neighbours_together(setup.splits):
        return HiddenDependence(), []
    subjects: list[Subject] = [means.a, means.b, means]
    rows = setup.tested_rows
    blocks, _ = settle_blocks(design, None, subjects, rows)
    if blocks.block_length is None or blocks.n_groups is None:
        return HiddenDependence(), []
    ratio = block_variance_ratio(row_series(subjects[-1], rows), blocks.block_length)
    widening = max(math.sqrt(ratio) * float(few_groups_factor(blocks.n_groups)), 1.0)
    return HiddenDependence(widening, blocks.n_groups - 1), diagnostics.order_across_folds()


@dataclass(frozen=True, eq=False)
class FoldTest:
    options: Options
    metric: str
    bound: BoundMetric
    eval_set: EvalSet
    # The size of a test fold over that of a training fold.
    test_to_train: float
    settings: Settings
    notes: Notes
    dependence: HiddenDependence = HiddenDependence()  # noqa: RUF009 - it is immutable
    # The standard error that the shares of the classes give the difference, if the folds hide it.
    error_of_shares: float = 0.0

    def compare(
        self, names: tuple[str, str], scores: Floats, adjusted: float = 0.0
    ) -> tuple[Comparison, Notes]:
        """Test two rows of fold scores. ``adjusted`` is the p-value after any correction."""
        notes = list(self.notes)
        counted = counted_folds(self.metric, names, scores)
        if not counted.all():
            notes += diagnostics.left_out_folds(self.metric, np.flatnonzero(~counted).tolist())
        a, b = scores[:, counted]
        means = (float(a.mean()), float(b.mean()))
        tested = self._distribution(a, b).test(self.options.hypothesis(scale_of(means)))
        pvalue = max(adjusted, tested.pvalue)

        title = "{!r} and {!r}".format(*names)
        notes += diagnostics.of_test(self.metric, tested)
        if np.array_equal(a, b):
            notes += diagnostics.same_on_every_fold(title)
        notes += self._notes_on_repeats(tested, pvalue, len(a), title)
        comparison = assemble(
            self.metric,
            names,
            means,
            tested,
            pvalue_adjusted=pvalue,
            notes=notes,
            bound=self.bound,
            settings=self.settings,
            n_samples=len(self.eval_set.truth),
            n_units=len(a),
        )
        n_left_out = int(np.count_nonzero(~counted))
        return replace(comparison, distribution=a - b, n_undefined=n_left_out), notes

    def _distribution(self, a: Floats, b: Floats) -> SamplingDistribution:
        error = float(corrected_error(a - b, self.test_to_train))
        low, high = self.bound.bounds
        width = high - low
        if not math.isfinite(width):
            # A score's size is a poor guide to its range, so it serves only if no fold differs.
            width = 0.0 if error else float(abs(a.mean())) or 1.0
        step = width / self._n_deciding_units(len(a))
        distribution = SamplingDistribution(
            float(a.mean() - b.mean()),
            error,
            method="corrected_t",
            degrees_of_freedom=len(a) - 1,
            unseen_unit=UnseenUnit(against_margin=against_margin_of(step, error)),
            bounds=(low - high, high - low),
        )
        widening, degrees = self.dependence
        if math.isfinite(degrees):
            distribution = distribution.widened(widening, "as neighbouring rows are alike")
            distribution = replace(distribution, degrees_of_freedom=min(len(a) - 1, degrees))
        if distribution.standard_error < self.error_of_shares / 2:
            distribution = distribution.adjusted(
                f"The standard error is that from the classes' shares, {self.error_of_shares:.3g}, "
                "which stratified folds hide.",
                standard_error=self.error_of_shares,
            )
        return distribution

    def _n_deciding_units(self, n_splits: int) -> float:
        """Count the tested units from what a finished search knows too, so that both agree."""
        groups = self.eval_set.groups or queries_of(self.bound, self.eval_set)
        n_units = len(self.eval_set.truth) if groups is None else kish(groups.counts)
        is_accuracy = self.bound.metric.test == "mcnemar"
        if self.bound.response in ("label", "score") and not is_accuracy:
            n_units = min(n_units, n_balanced(self.eval_set.truth, self.bound.response))
        tested_share = n_splits * self.test_to_train / (1 + self.test_to_train)
        return n_units * min(tested_share, 1)

    def _notes_on_repeats(
        self, tested: TestResult, pvalue: float, n_splits: int, title: str
    ) -> Notes:
        """Note a finding that would not stand if all the splits counted as one pass."""
        difference, hypothesis = tested.distribution, tested.hypothesis
        n_folds = round(1 + 1 / self.test_to_train)
        is_by_folds = difference.standard_error != self.error_of_shares
        if n_splits <= n_folds or not (
            is_by_folds and tested.pvalue and hypothesis.rejects(pvalue)
        ):
            return []
        growth = (1 / n_folds + self.test_to_train) / (1 / n_splits + self.test_to_train)
        once = replace(difference, standard_error=difference.standard_error * math.sqrt(growth))
        unrepeated = min(1.0, once.test(hypothesis).pvalue * pvalue / tested.pvalue)
        if hypothesis.rejects(unrepeated):
            return []
        return diagnostics.only_by_repeats(self.metric, title, unrepeated, n_folds)


def counted_folds(metric: str, names: tuple[str, str], scores: Floats) -> Bools:
    defined = np.isfinite(scores)
    if (lacking := np.argwhere(~defined & defined.any(axis=0))).size:
        raise ValueError(
            f"{names[lacking[0, 0]]!r} has no {metric} on fold {lacking[0, 1]}, where the "
            "other model has. Leaving that fold out would favour it; use another metric."
        )
    counted: Bools = defined[0] & defined[1]
    if counted.sum() < 2:
        raise ValueError(
            f"{metric} is defined on {counted.sum()} of {len(counted)} folds, and the test "
            "needs two. Use folds that are large enough to hold every class, such as cv=5."
        )
    return counted


def table_of(results: Sequence[tuple[Comparison, Notes]]) -> ComparisonTable:
    """Raise the warnings of some tests, and return their table."""
    notes = [note for _, own in results for note in own]
    emit(notes)
    return table_with([comparison for comparison, _ in results], notes)
