"""Test the winner of a fitted search against its rivals."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any, Literal

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.utils.validation import check_is_fitted

from skeval._compare.compare_cv import FoldTest, table_of
from skeval._cv.fold_scoring import ONLY
from skeval._cv.setup import read_training_rows
from skeval._cv.splits import (
    Split,
    check_groups_whole,
    check_held_out,
    check_not_frozen,
    described,
    split,
    test_to_train,
    without_copies,
)
from skeval._evidence.plan import Options
from skeval._inference.corrections import adjust
from skeval._inference.distribution import student_tail, tolerance_between
from skeval._inference.significance import corrected_error
from skeval._inputs.eval_set import EvalSet
from skeval._inputs.options import listed, one_of
from skeval._notes import Note, Notes
from skeval._results.comparison import ComparisonTable
from skeval._results.records import Settings
from skeval._scoring.callables.sklearn_kernels import metric_of_scorer
from skeval._search.candidates import read_scorers
from skeval._search.search import BootstrapSearchCV
from skeval._search.summary import candidate_names, tuned_name
from skeval._typing import Data, Floats


def compare_search(
    search: Any,
    X: Data,
    y: Data = None,
    *,
    groups: Data = None,
    metric: str | None = None,
    correction: Literal["holm", "fdr_bh"] | None = "holm",
    confidence_level: float = 0.95,
) -> ComparisonTable:
    """Test whether the winner of a fitted search really beats each other candidate. No refits.

    Parameters
    ----------
    search : GridSearchCV, RandomizedSearchCV or BootstrapSearchCV
        A fitted search that did not race.
    X : object
        The rows that the search was fitted on. Only the sizes of the folds are used.
    y : array-like, optional
        The target. The splitter may need it, and a gate goes by its rarest class.
    groups : array-like, optional
        The groups that the search was fitted with.
    metric : str, optional
        Which metric of a search with several. By default, the one it was refitted on.
    correction : {"holm", "fdr_bh"} or None, default="holm"
        How to adjust the p-values. The winner was picked from these scores, so the correction
        allows for all pairs of candidates, not only for the winner's.
    confidence_level : float, default=0.95
        The level of the intervals. Tests are at one minus this.

    Returns
    -------
    ComparisonTable
        The best candidate, as A, against each other in order of score.

    See Also
    --------
    BootstrapSearchCV : A search that finds its own ties.

    References
    ----------
    * Nadeau and Bengio (2003). Inference for the generalization error. Machine Learning 52,
      239-281.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from skeval import compare_search
    >>> X, y = load_digits(return_X_y=True)
    >>> search = GridSearchCV(DecisionTreeClassifier(random_state=0), {"max_depth": [2, 9]})
    >>> [(c.name_a, c.name_b, c.significant) for c in compare_search(search.fit(X, y), X, y)]
    [('max_depth=9', 'max_depth=2', True)]
    """
    options = Options(correction=correction, confidence_level=confidence_level)
    one_of("holm", "fdr_bh", None)("correction, for folds,", correction)
    is_ours = isinstance(search, BootstrapSearchCV)
    if not is_ours and not isinstance(search, GridSearchCV | RandomizedSearchCV):
        raise TypeError(
            "search must be a GridSearchCV, a RandomizedSearchCV or a BootstrapSearchCV; got "
            f"{type(search).__name__}. A halving search scores its candidates on different data."
        )
    check_is_fitted(search)
    if is_ours and search.cv_results_["dropped"].any():
        raise ValueError(
            "This search raced, so some candidates lack folds. Read its tied_indices_, or fit it "
            "again with race=False."
        )
    metric, scores = _fold_scores(search, metric)
    eval_set = read_training_rows(X, y, None, groups)
    ratio = getattr(search, "_test_to_train", None)
    if ratio is None:
        splits = _rebuilt_splits(search, eval_set)
        distinct = without_copies(splits)
        scores = scores[:, distinct]
        ratio = test_to_train([splits[number] for number in distinct])
    names = candidate_names(search.cv_results_["params"])
    notes: Notes = []
    counted = np.isfinite(scores).any(axis=0)
    usable = np.flatnonzero(np.isfinite(scores[:, counted]).all(axis=1) & counted.any())
    if len(usable) < 2 or counted.sum() < 2:
        raise ValueError(
            f"The search scored {len(usable)} candidates on {counted.sum()} folds, and the test "
            "needs two of each. Fit it with error_score='raise' to see why any fail."
        )
    if failed := [name for i, name in enumerate(names) if i not in usable]:
        notes.append(
            Note("information", f"Candidates without a score are left out: {listed(failed)}.")
        )
    usable = usable[np.argsort(-scores[usable][:, counted].mean(axis=1), kind="stable")]
    is_of_winner = callable(search.refit) or (is_ours and metric == tuned_name(search))
    if is_of_winner and getattr(search, "best_index_", None) in usable:
        # The winner need not have the highest score.
        usable = usable[np.argsort(usable != search.best_index_, kind="stable")]

    # Every pair is tested for the correction. The winner's pairs come first.
    kept = scores[usable][:, counted]
    pvalues = [_pvalues(row, kept[i + 1 :], ratio) for i, row in enumerate(kept)]
    adjusted = adjust(np.concatenate(pvalues), correction)
    scoring = repr(search.scorer_[metric] if isinstance(search.scorer_, dict) else search.scorer_)
    settings = Settings(
        scoring=(scoring,),
        unit="folds",
        correction=correction,
        n_comparisons=len(adjusted),
        _splitter=described(search.cv, is_classifier(search), is_ours and groups is not None),
        _numpy_version=np.__version__,
    )
    scorers = search.scorer_ if is_ours else read_scorers(search.scoring, [search.estimator])
    scorers = scorers if isinstance(scorers, dict) else {ONLY: scorers}
    bound = scorers[metric if metric in scorers else ONLY]._bound
    bound = metric_of_scorer(bound) or bound
    tester = FoldTest(options, metric, bound, eval_set, ratio, settings, notes)
    best = usable[0]
    return table_of(
        [
            tester.compare((names[best], names[other]), scores[[best, other]], pvalue)
            for other, pvalue in zip(usable[1:], adjusted.tolist(), strict=False)
        ]
    )


def _pvalues(scores: Floats, rivals: Floats, ratio: float) -> Floats:
    """Test one candidate against many at once, as FoldTest would one by one."""
    means = rivals.mean(axis=1)
    errors = corrected_error(scores - rivals, ratio)
    tolerance = tolerance_between(scores.mean(), means)
    tails = student_tail(abs(scores.mean() - means), errors, len(scores) - 1, tolerance)
    return np.minimum(2 * tails, 1)


def _fold_scores(search: Any, metric: str | None) -> tuple[str, Floats]:
    """Return the metric's name, and its scores by candidate and fold."""
    results = search.cv_results_
    keys = [key.removeprefix("split0_test_") for key in results if key.startswith("split0_test_")]
    if search.multimetric_:
        key = name = search.refit if metric is None and isinstance(search.refit, str) else metric
        one_of(*keys)("metric, for a search with several,", key)
    else:
        own = getattr(search.scoring, "name", search.scoring)
        key, name = "score", own if isinstance(own, str) else "score"
        one_of(*dict.fromkeys([name, key, None]))("metric", metric)
    columns = [results[f"split{fold}_test_{key}"] for fold in range(search.n_splits_)]
    return str(name), np.column_stack(columns).astype(np.float64)


def _rebuilt_splits(search: Any, eval_set: EvalSet) -> list[Split]:
    """Make the search's splits again, and refuse any that leak."""
    X = eval_set.X
    y = eval_set.truth.native if eval_set.has_truth else None
    groups = None if eval_set.groups is None else eval_set.groups.codes
    if isinstance(search.cv, Iterator):
        raise ValueError(
            "The search's cv was a generator, which its fit used up. Set search.cv to the "
            "splitter, or to a list of the same splits; there is no need to fit again."
        )
    fix = "Pass the X, y and groups that the search was fitted on."
    try:
        # A copy, since splitting moves a splitter's random state on.
        splits = split(deepcopy(search.cv), X, y, groups, is_classifier(search.estimator))
    except (TypeError, ValueError) as error:
        raise ValueError(f"The search's folds could not be rebuilt ({error}). {fix}") from error
    if len(splits) != search.n_splits_:
        raise ValueError(f"The search had {search.n_splits_} folds, not {len(splits)}. {fix}")
    check_not_frozen([search])
    check_held_out(splits)
    check_groups_whole(splits, eval_set.groups)
    return splits
