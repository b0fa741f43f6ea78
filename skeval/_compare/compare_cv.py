"""Compare two ways of training by cross-validation."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, Unpack, overload

import numpy as np
from sklearn.base import is_classifier

from skeval._compare.fold_test import FoldTest, table_of
from skeval._cv.callbacks import Task
from skeval._cv.fold_scoring import FoldScoring
from skeval._cv.folds import Folds, level_precision, read_training_rows
from skeval._cv.preflight import check_truth, frozen_notes
from skeval._cv.routing import fit_parameters, fold_metric, router_to
from skeval._cv.splits import grouped_splits, repeated_splits, test_to_train
from skeval._evidence.models import descriptive_names
from skeval._evidence.plan import Options, make_plan
from skeval._inference.hypothesis import Alternative
from skeval._inputs.options import two_names
from skeval._resampling.progress import progress
from skeval._results.comparison import Comparison
from skeval._results.records import Settings
from skeval._results.table import ComparisonTable
from skeval._scoring.multi import Several, is_several
from skeval._scoring.responses import Fitted
from skeval._scoring.scorer import Scoring
from skeval._typing import Data, Estimator, Seed


class _Options(TypedDict, total=False):
    names: Sequence[str] | None
    groups: Data
    sample_weight: Data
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
    cv: Any = None,
    alternative: Alternative = "two-sided",
    confidence_level: float = 0.95,
    null_difference: float = 0.0,
    n_jobs: int | None = None,
    random_state: Seed = None,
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
    random_state : int, RandomState or Generator, optional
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
    eval_set = read_training_rows(X, y, sample_weight, groups)
    plan = make_plan(
        eval_set,
        options,
        {name: [Fitted(model, X)] for name, model in zip(pair, models, strict=True)},
    )
    scorers, notes, seed = plan.scorers, list(plan.notes), plan.seed
    check_truth(plan.metrics.values(), eval_set.has_truth)
    notes += frozen_notes(models)
    units, classifier = plan.design.groups, is_classifier(estimator_a)
    if cv is None:
        splits = repeated_splits(X, eval_set.truth, units, classifier, seed)
    else:
        splits = grouped_splits(cv, eval_set, units, classifier, notes)

    metrics = {name: fold_metric(each, eval_set, {}, notes) for name, each in scorers.items()}
    named = {"estimator_a": estimator_a, "estimator_b": estimator_b}
    fit_params = fit_parameters(router_to(named), named, sample_weight, params or {})
    fits = []
    with progress(verbose, "Fitting", 2 * len(splits)) as advance:
        for model, own in zip(models, fit_params, strict=True):
            folds = Folds(FoldScoring(eval_set, metrics, all_lead=True), y, groups, splits, own)
            for fit in folds.run([(model, fold, Task()) for fold in range(len(splits))], n_jobs):
                fits.append(fit)
                notes += fit.notes
                advance(1)
    level_precision(fits)
    settings = Settings(
        scoring=tuple(map(repr, scorers.values())),
        unit="folds",
        weighted=sample_weight is not None,
        seed=seed,
    )
    tester = FoldTest(options, test_to_train(splits), len(eval_set.truth), settings, notes)
    table = table_of(
        [
            tester(
                name,
                pair,
                np.reshape([fit.scores["test"][name] for fit in fits], (2, -1)),
                bound=fits[0].models[name].bound,
            )
            for name in metrics
        ]
    )
    return table if is_several(scoring) else table[0]
