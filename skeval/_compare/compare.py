"""Compare models in pairs: two in one call, or any number through an estimator."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self, TypedDict, Unpack, overload

from sklearn.base import BaseEstimator

from skeval._compare.comparisons import choose_pairs, compare_models
from skeval._cv.pooling import plan_for
from skeval._cv.setup import TrainingData
from skeval._evidence.models import (
    by_name,
    descriptive_names,
    stored_eval_set,
    stored_models,
    stored_runs,
)
from skeval._evidence.plan import Average, Options, make_plan
from skeval._inference.corrections import Correction
from skeval._inference.distribution import Alternative
from skeval._inference.significance import MethodName
from skeval._inputs.options import two_names
from skeval._results.comparison import Comparison, ComparisonTable
from skeval._scoring.scorer import Scoring, Several, is_several
from skeval._typing import Data, Estimator, Label, Seed


class _Options(TypedDict, total=False):
    names: Sequence[str] | None
    groups: Data
    sample_weight: Data
    average: Average
    pos_label: Label
    method: MethodName
    alternative: Alternative
    confidence_level: float
    null_difference: float
    n_resamples: int
    stratify: bool
    block_length: int | Literal["auto"] | None
    n_jobs: int | None
    random_state: Seed
    verbose: int


class _EstimatorOptions(_Options, total=False):
    cv: Any
    params: Mapping[str, Any] | None


@overload
def compare(
    estimator_a: Estimator,
    estimator_b: Estimator,
    X: Data,
    y: Data,
    *,
    scoring: Several,
    by: Data = None,
    **options: Unpack[_EstimatorOptions],
) -> ComparisonTable: ...
@overload
def compare(
    estimator_a: Estimator,
    estimator_b: Estimator,
    X: Data,
    y: Data,
    *,
    scoring: Scoring | None = None,
    by: None = None,
    **options: Unpack[_EstimatorOptions],
) -> Comparison: ...
@overload
def compare(
    estimator_a: Estimator,
    estimator_b: Estimator,
    X: Data,
    y: Data,
    *,
    scoring: Scoring | None = None,
    by: object,
    **options: Unpack[_EstimatorOptions],
) -> ComparisonTable: ...
def compare(
    estimator_a: Estimator,
    estimator_b: Estimator,
    X: Data,
    y: Data,
    *,
    names: Sequence[str] | None = None,
    groups: Data = None,
    sample_weight: Data = None,
    by: Data = None,
    average: Average = "rows",
    scoring: Scoring | Several | None = None,
    pos_label: Label = None,
    cv: Any = None,
    params: Mapping[str, Any] | None = None,
    method: MethodName = "adjusted",
    alternative: Alternative = "two-sided",
    confidence_level: float = 0.95,
    null_difference: float = 0.0,
    n_resamples: int = 9999,
    stratify: bool = False,
    block_length: int | Literal["auto"] | None = None,
    n_jobs: int | None = None,
    random_state: Seed = 0,
    verbose: int = 0,
) -> Comparison | ComparisonTable:
    """Test whether one fitted model is really better than another, on held-out rows.

    Parameters
    ----------
    estimator_a : estimator
        A fitted model or pipeline, or :class:`Runs` of several. It is never changed.
    estimator_b : estimator
        A fitted model or pipeline, or :class:`Runs` of several. It is never changed.
    X : object
        The rows, in whatever form the models take: arrays, text, DataFrames, sparse matrices.
    y : array-like
        The true labels, grades or values.
    names : pair of str, optional
        What to call the two models in the report.
    groups : array-like of shape (n_samples,), optional
        The independent unit of each row, such as its patient. Whole groups are resampled, and
        they are the queries of a ``mean_`` metric. Where there is an ``X``, it can name a column.
    sample_weight : array-like of shape (n_samples,), optional
        Weights for the metric. Rows are still drawn uniformly.
    by : array-like, DataFrame, str or list of str, optional
        Each row's slice, such as its region, to report on as well as on the whole. Each
        column of a table gives its own slices. Where ``X`` is a DataFrame, names of its
        columns work too.
    average : {"rows", "slices"}, default="rows"
        With one column as ``by``, "slices" makes the overall score the unweighted mean of the
        slices' scores, as on most benchmark suites.
    scoring : str, callable, list or dict, optional
        A scorer name, a scorer of skeval or scikit-learn, a function of ``(y_true, y_pred)`` or
        of ``(estimator, X, y)``, or several of these. The default is "f1_macro" for class labels
        and "neg_root_mean_squared_error" for continuous targets.
    pos_label : label, optional
        The positive class, for every metric that has one and whose scorer does not name its own.
    cv : int, splitter or list of splits, optional
        Cross-validate clones of the models, in the place of scoring them as they are fitted. An
        int is that many shuffled folds, repeated five times, stratified for a classifier and with
        any groups kept whole.
    params : dict, optional
        With ``cv``, passed on to ``fit`` or, with metadata routing on, to whatever requests them.
    method : {"adjusted", "percentile", "shift", "permutation", "delta", "mcnemar", "delong"}
        The test. The default, "adjusted", is a bootstrap that is adjusted for small samples.
        "delta" is for large samples, and needs no resamples. The others are as published.
        "mcnemar" is for accuracy, and "delong" for binary AUC.
    alternative : {"two-sided", "greater", "less"}, default="two-sided"
        "greater" asks only whether A is better than B, and "less" only whether it is worse.
    confidence_level : float, default=0.95
        The level of the intervals. Tests are at one minus this.
    null_difference : float, default=0.0
        The difference to test against. For non-inferiority, pass minus the margin, with
        ``alternative="greater"``.
    n_resamples : int, default=9999
        How many resamples to draw, at most 10 million.
    stratify : bool, default=False
        Keep each class's count fixed. This is right only if the study's design fixed them.
    block_length : int or "auto", optional
        Rows in time order are found, and resampled in blocks. "auto" does so without that check,
        a number sets the least length of the blocks, and 1 declares the rows independent.
    n_jobs : int, optional
        The number of joblib workers; -1 is all cores. It never changes the result.
    random_state : int, RandomState, Generator or None, default=0
        The seed. One seed gives one result within a release, and None draws afresh.
    verbose : int, default=0
        1 shows progress on standard error.

    Returns
    -------
    Comparison or ComparisonTable
        A table if ``scoring`` is a list or dict, or with ``by``. The difference is A minus B.

    See Also
    --------
    compare_predictions : The same test, from stored predictions.
    compare_cv : Compare two ways of training, not two fitted models.
    PairedBootstrapComparator : Compare more than two models.

    References
    ----------
    * Efron and Tibshirani (1993). An Introduction to the Bootstrap. Chapman & Hall.
    * Berg-Kirkpatrick, Burkett and Klein (2012). An empirical investigation of statistical
      significance in NLP. EMNLP-CoNLL, 995-1005.
    * DeLong, DeLong and Clarke-Pearson (1988). Comparing the areas under two or more correlated
      receiver operating characteristic curves. Biometrics 44, 837-845.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.svm import SVC
    >>> from skeval import compare
    >>> from sklearn.utils import shuffle
    >>> X, y = shuffle(*load_digits(return_X_y=True), random_state=0)
    >>> svm, bayes = (model.fit(X[::2], y[::2]) for model in (SVC(), GaussianNB()))
    >>> result = compare(svm, bayes, X[1::2], y[1::2], random_state=0)
    >>> round(result.difference, 2), result.significant
    (0.15, True)
    """
    options = Options(
        average=average,
        scoring=scoring,
        pos_label=pos_label,
        cv=cv,
        method=method,
        alternative=alternative,
        confidence_level=confidence_level,
        null_difference=null_difference,
        n_resamples=n_resamples,
        stratify=stratify,
        block_length=block_length,
        n_jobs=n_jobs,
        random_state=random_state,
        verbose=verbose,
        correction=None if by is None else "holm",
    )
    models = estimator_a, estimator_b
    names = two_names(descriptive_names(models) if names is None else names)
    data = TrainingData.of(X, y, groups, sample_weight, params)
    plan, responses = plan_for(dict(zip(names, models, strict=True)), data, options)
    table = compare_models(plan, responses, by)
    return table if is_several(scoring) or by is not None else table[0]


@overload
def compare_predictions(
    y_true: Data,
    pred_a: Data,
    pred_b: Data,
    *,
    scoring: Several,
    by: Data = None,
    **options: Unpack[_Options],
) -> ComparisonTable: ...
@overload
def compare_predictions(
    y_true: Data,
    pred_a: Data,
    pred_b: Data,
    *,
    scoring: Scoring | None = None,
    by: None = None,
    **options: Unpack[_Options],
) -> Comparison: ...
@overload
def compare_predictions(
    y_true: Data,
    pred_a: Data,
    pred_b: Data,
    *,
    scoring: Scoring | None = None,
    by: object,
    **options: Unpack[_Options],
) -> ComparisonTable: ...
def compare_predictions(
    y_true: Data,
    pred_a: Data,
    pred_b: Data,
    *,
    names: Sequence[str] | None = None,
    groups: Data = None,
    sample_weight: Data = None,
    by: Data = None,
    average: Average = "rows",
    scoring: Scoring | Several | None = None,
    pos_label: Label = None,
    method: MethodName = "adjusted",
    alternative: Alternative = "two-sided",
    confidence_level: float = 0.95,
    null_difference: float = 0.0,
    n_resamples: int = 9999,
    stratify: bool = False,
    block_length: int | Literal["auto"] | None = None,
    n_jobs: int | None = None,
    random_state: Seed = 0,
    verbose: int = 0,
) -> Comparison | ComparisonTable:
    """Test whether one model is really better than another, from their stored predictions.

    Parameters
    ----------
    y_true : array-like or None
        The true labels, grades or values. With None, each model gives a score for each item, or a
        row of scores that are averaged, and the metric is "mean" or "neg_mean".
    pred_a : array-like or dict
        A model's predictions, or its scores, whichever the metric reads. For metrics of both kinds,
        ``{"y_pred": ..., "y_score": ...}``.
    pred_b : array-like or dict
        A model's predictions, or its scores, whichever the metric reads. For metrics of both kinds,
        ``{"y_pred": ..., "y_score": ...}``.
    names : pair of str, optional
        What to call the two models in the report.
    groups : array-like of shape (n_samples,), optional
        The independent unit of each row, such as its patient. Whole groups are resampled, and
        they are the queries of a ``mean_`` metric. Where there is an ``X``, it can name a column.
    sample_weight : array-like of shape (n_samples,), optional
        Weights for the metric. Rows are still drawn uniformly.
    by : array-like, DataFrame, str or list of str, optional
        Each row's slice, such as its region, to report on as well as on the whole. Each
        column of a table gives its own slices. Where ``X`` is a DataFrame, names of its
        columns work too.
    average : {"rows", "slices"}, default="rows"
        With one column as ``by``, "slices" makes the overall score the unweighted mean of the
        slices' scores, as on most benchmark suites.
    scoring : str, callable, list or dict, optional
        A scorer name, a scorer of skeval or scikit-learn, a function of ``(y_true, y_pred)`` or
        of ``(estimator, X, y)``, or several of these. The default is "f1_macro" for class labels
        and "neg_root_mean_squared_error" for continuous targets.
    pos_label : label, optional
        The positive class, for every metric that has one and whose scorer does not name its own.
    method : {"adjusted", "percentile", "shift", "permutation", "delta", "mcnemar", "delong"}
        The test. The default, "adjusted", is a bootstrap that is adjusted for small samples.
        "delta" is for large samples, and needs no resamples. The others are as published.
        "mcnemar" is for accuracy, and "delong" for binary AUC.
    alternative : {"two-sided", "greater", "less"}, default="two-sided"
        "greater" asks only whether A is better than B, and "less" only whether it is worse.
    confidence_level : float, default=0.95
        The level of the intervals. Tests are at one minus this.
    null_difference : float, default=0.0
        The difference to test against. For non-inferiority, pass minus the margin, with
        ``alternative="greater"``.
    n_resamples : int, default=9999
        How many resamples to draw, at most 10 million.
    stratify : bool, default=False
        Keep each class's count fixed. This is right only if the study's design fixed them.
    block_length : int or "auto", optional
        Rows in time order are found, and resampled in blocks. "auto" does so without that check,
        a number sets the least length of the blocks, and 1 declares the rows independent.
    n_jobs : int, optional
        The number of joblib workers; -1 is all cores. It never changes the result.
    random_state : int, RandomState, Generator or None, default=0
        The seed. One seed gives one result within a release, and None draws afresh.
    verbose : int, default=0
        1 shows progress on standard error.

    Returns
    -------
    Comparison or ComparisonTable
        A table if ``scoring`` is a list or dict, or with ``by``. The difference is A minus B.

    See Also
    --------
    compare : The same test, from fitted models.

    References
    ----------
    * Efron and Tibshirani (1993). An Introduction to the Bootstrap. Chapman & Hall.
    * Berg-Kirkpatrick, Burkett and Klein (2012). An empirical investigation of statistical
      significance in NLP. EMNLP-CoNLL, 995-1005.
    * DeLong, DeLong and Clarke-Pearson (1988). Comparing the areas under two or more correlated
      receiver operating characteristic curves. Biometrics 44, 837-845.

    Examples
    --------
    >>> from skeval import compare_predictions
    >>> y = [0, 1] * 100
    >>> a, b = [1, 0] * 9 + y[18:], y[:170] + [1, 0] * 15
    >>> result = compare_predictions(y, a, b, scoring="accuracy", random_state=0)
    >>> round(result.difference, 2), result.significant
    (0.06, False)
    """
    options = Options(
        average=average,
        scoring=scoring,
        pos_label=pos_label,
        method=method,
        alternative=alternative,
        confidence_level=confidence_level,
        null_difference=null_difference,
        n_resamples=n_resamples,
        stratify=stratify,
        block_length=block_length,
        n_jobs=n_jobs,
        random_state=random_state,
        verbose=verbose,
        correction=None if by is None else "holm",
    )
    name_a, name_b = two_names(("A", "B") if names is None else names)
    responses = {name_a: stored_runs(pred_a, "pred_a"), name_b: stored_runs(pred_b, "pred_b")}
    eval_set = stored_eval_set(y_true, responses, sample_weight, groups)
    table = compare_models(make_plan(eval_set, options, responses), responses, by)
    return table if is_several(scoring) or by is not None else table[0]


class PairedBootstrapComparator(BaseEstimator):  # type: ignore[misc]
    """Compare fitted models in pairs, with every model and metric on the same resamples.

    The models are passed to ``fit``, not to the constructor, since ``clone`` would unfit them.

    Parameters
    ----------
    scoring : str, callable, list or dict, optional
        A scorer name, a scorer of skeval or scikit-learn, a function of ``(y_true, y_pred)`` or
        of ``(estimator, X, y)``, or several of these. The default is "f1_macro" for class labels
        and "neg_root_mean_squared_error" for continuous targets.
    pos_label : label, optional
        The positive class, for every metric that has one and whose scorer does not name its own.
    average : {"rows", "slices"}, default="rows"
        With one column as ``by``, "slices" makes the overall score the unweighted mean of the
        slices' scores, as on most benchmark suites.
    cv : int, splitter or list of splits, optional
        Cross-validate clones of the models, in the place of scoring them as they are fitted. An
        int is that many shuffled folds, repeated five times, stratified for a classifier and with
        any groups kept whole.
    method : {"adjusted", "percentile", "shift", "permutation", "delta", "mcnemar", "delong"}
        The test. The default, "adjusted", is a bootstrap that is adjusted for small samples.
        "delta" is for large samples, and needs no resamples. The others are as published.
        "mcnemar" is for accuracy, and "delong" for binary AUC.
    alternative : {"two-sided", "greater", "less"}, default="two-sided"
        "greater" asks only whether A is better than B, and "less" only whether it is worse.
    confidence_level : float, default=0.95
        The level of the intervals. Tests are at one minus this.
    null_difference : float, default=0.0
        The difference to test against. For non-inferiority, pass minus the margin, with
        ``alternative="greater"``.
    n_resamples : int, default=9999
        How many resamples to draw, at most 10 million.
    stratify : bool, default=False
        Keep each class's count fixed. This is right only if the study's design fixed them.
    block_length : int or "auto", optional
        Rows in time order are found, and resampled in blocks. "auto" does so without that check,
        a number sets the least length of the blocks, and 1 declares the rows independent.
    correction : {"holm", "max_t", "fdr_bh"} or None, default="holm"
        How to adjust the p-values of each metric for the number of pairs. "max_t" reads the
        shared resamples, and stands in for "holm" where that could find nothing.
    baseline : str, optional
        Compare each model with this one, which is then B, and not all pairs.
    n_jobs : int, optional
        The number of joblib workers; -1 is all cores. It never changes the result.
    random_state : int, RandomState, Generator or None, default=0
        The seed. One seed gives one result within a release, and None draws afresh.
    verbose : int, default=0
        1 shows progress on standard error.

    Attributes
    ----------
    results_ : ComparisonTable
        One comparison for each metric and pair.

    See Also
    --------
    compare : Two models in one call.

    References
    ----------
    * Holm (1979). A simple sequentially rejective multiple test procedure. Scandinavian Journal
      of Statistics 6, 65-70.

    Examples
    --------
    >>> from skeval import PairedBootstrapComparator
    >>> y = [0, 1] * 100
    >>> predictions = {"old": [1, 0] * 20 + y[40:], "new": y, "copy": y[:160] + [1, 0] * 20}
    >>> comparator = PairedBootstrapComparator("accuracy", baseline="old", random_state=0)
    >>> [(c.name_a, c.significant) for c in comparator.fit_predictions(y, predictions).results_]
    [('new', True), ('copy', False)]
    """

    results_: ComparisonTable

    def __init__(
        self,
        scoring: Scoring | Several | None = None,
        *,
        pos_label: Label = None,
        average: Average = "rows",
        cv: Any = None,
        method: MethodName = "adjusted",
        alternative: Alternative = "two-sided",
        confidence_level: float = 0.95,
        null_difference: float = 0.0,
        n_resamples: int = 9999,
        stratify: bool = False,
        block_length: int | Literal["auto"] | None = None,
        correction: Correction | None = "holm",
        baseline: str | None = None,
        n_jobs: int | None = None,
        random_state: Seed = 0,
        verbose: int = 0,
    ) -> None:
        self.scoring = scoring
        self.pos_label = pos_label
        self.average = average
        self.cv = cv
        self.method = method
        self.alternative = alternative
        self.confidence_level = confidence_level
        self.null_difference = null_difference
        self.n_resamples = n_resamples
        self.stratify = stratify
        self.block_length = block_length
        self.correction = correction
        self.baseline = baseline
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def __setstate__(self, state: dict[str, Any]) -> None:
        # An earlier release stored none of these.
        super().__setstate__({"pos_label": None, "average": "rows", "cv": None} | state)

    def fit(
        self,
        X: Data,
        y: Data,
        *,
        estimators: Mapping[str, Estimator] | Sequence[Estimator],
        groups: Data = None,
        sample_weight: Data = None,
        by: Data = None,
        params: Mapping[str, Any] | None = None,
    ) -> Self:
        """Compare fitted models on a test set.

        Parameters
        ----------
        X : object
            The rows, in whatever form the models take: arrays, text, DataFrames, sparse matrices.
        y : array-like
            The true labels, grades or values.
        estimators : dict or list
            Fitted models, by name. Of each pair, the earlier one is A.
        groups : array-like of shape (n_samples,), optional
            The independent unit of each row, such as its patient. Whole groups are resampled, and
            they are the queries of a ``mean_`` metric. Where there is an ``X``, it can name a
            column.
        sample_weight : array-like of shape (n_samples,), optional
            Weights for the metric. Rows are still drawn uniformly.
        by : array-like, DataFrame, str or list of str, optional
            Each row's slice, such as its region, to report on as well as on the whole. Each
            column of a table gives its own slices. Where ``X`` is a DataFrame, names of its
            columns work too.
        params : dict, optional
            With ``cv``, passed on to ``fit`` or, with metadata routing on, to whatever requests
            them.

        Returns
        -------
        PairedBootstrapComparator
            This object, with ``results_`` set.
        """
        options = Options(**self.get_params(deep=False))
        named = by_name(estimators, "estimators", descriptive_names)
        data = TrainingData.of(X, y, groups, sample_weight, params)
        self.results_ = compare_models(*plan_for(named, data, options), by)
        return self

    def fit_predictions(
        self,
        y_true: Data,
        predictions: Mapping[str, Data] | Sequence[Data],
        *,
        groups: Data = None,
        sample_weight: Data = None,
        by: Data = None,
    ) -> Self:
        """Compare models from their stored predictions.

        Parameters
        ----------
        y_true : array-like or None
            The true labels, grades or values. With None, each model gives a score for each item,
            or a row of scores that are averaged, and the metric is "mean" or "neg_mean".
        predictions : dict or list
            Each model's predictions or scores, by name, as :func:`compare_predictions` takes them.
            A DataFrame with a column for each model works too.
        groups : array-like of shape (n_samples,), optional
            The independent unit of each row, such as its patient. Whole groups are resampled, and
            they are the queries of a ``mean_`` metric. Where there is an ``X``, it can name a
            column.
        sample_weight : array-like of shape (n_samples,), optional
            Weights for the metric. Rows are still drawn uniformly.
        by : array-like, DataFrame, str or list of str, optional
            Each row's slice, such as its region, to report on as well as on the whole. Each
            column of a table gives its own slices. Where ``X`` is a DataFrame, names of its
            columns work too.

        Returns
        -------
        PairedBootstrapComparator
            This object, with ``results_`` set.
        """
        options = Options(**self.get_params(deep=False))
        if self.cv is not None:
            raise ValueError("cv is for estimators, which it fits. For predictions, leave it out.")
        models = stored_models(predictions, has_truth=y_true is not None)
        choose_pairs(list(models), options)
        eval_set = stored_eval_set(y_true, models, sample_weight, groups)
        self.results_ = compare_models(make_plan(eval_set, options, models), models, by)
        return self
