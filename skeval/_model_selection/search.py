"""A search over parameters whose score can be believed."""

import copy
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from sklearn.base import clone, is_classifier
from sklearn.model_selection import ParameterGrid, ParameterSampler
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    process_routing,
)
from sklearn.utils.validation import check_is_fitted

from skeval._holdout.options import Options
from skeval._holdout.plan import make_plan
from skeval._inputs import options
from skeval._inputs.copies import protected
from skeval._model_selection.cv_results import check_scored, cv_results, doubts_about
from skeval._model_selection.delegation import Delegating
from skeval._model_selection.folds import Folds, read_training_rows
from skeval._model_selection.out_of_fold import OutOfFold
from skeval._model_selection.preflight import check_scoring, frozen_notes
from skeval._model_selection.racing import Race
from skeval._model_selection.routing import score_weight, weight_parameter, weight_request
from skeval._model_selection.selection_bias import corrected
from skeval._model_selection.splits import grouped_splits
from skeval._model_selection.summary import summarize
from skeval._resampling.engine import check_size
from skeval._resampling.progress import progress
from skeval._results.records import ConfidenceInterval
from skeval._results.report import as_html, as_text
from skeval._scoring.multi import is_several
from skeval._scoring.scorer import Scorer, Scoring, get_scorer, routing_is_on
from skeval._typing import Data, Estimator, Ints, Seed
from skeval._warnings import emit, messages
from skeval.exceptions import SkevalWarning

if TYPE_CHECKING:
    from skeval.plot import SearchDisplay


class BootstrapSearchCV(Delegating):
    """Tune like ``GridSearchCV``, and correct the best score for having been chosen.

    Parameters
    ----------
    estimator : estimator
        The model or pipeline to tune. It is cloned, never changed.
    param_grid : dict or list of dicts
        The values to try for each parameter. With ``n_iter``, distributions too.
    scoring : str or callable, default="roc_auc"
        The one metric to tune on. Multiclass AUC is the one-vs-rest mean.
    cv : int, splitter or list of splits, default=5
        A number of folds, stratified for a classifier and with any groups kept whole; or any
        scikit-learn splitter.
    n_iter : int, optional
        Try this many random candidates, not the whole grid.
    race : bool, default=False
        After each fold, drop the candidates that the leader beats in 99% of the resamples.
    confidence_level : float, default=0.95
        The level of the intervals and of the tied set.
    n_resamples : int, default=999
        How many resamples to draw. They need no fits.
    refit : bool, default=True
        Fit the best candidate on all rows, as ``best_estimator_``.
    error_score : "raise" or float, default=numpy.nan
        What ``cv_results_`` shows for a fit that fails. Such a candidate never wins.
    n_jobs : int, optional
        The number of joblib workers; -1 is all cores. It never changes the result.
    random_state : int, RandomState or Generator, optional
        The seed. One seed gives one result within a release.
    verbose : int, default=0
        1 shows progress on standard error.

    Attributes
    ----------
    corrected_score_ : float
        What the chosen model should score on new data. ``best_score_`` flatters it.
    corrected_interval_ : ConfidenceInterval
        The interval of that score.
    tied_indices_ : ndarray of int
        The candidates that cannot be told from the best, which is among them.
    best_params_, best_index_, best_score_, best_estimator_, scorer_, n_splits_, refit_time_
        As in ``GridSearchCV``.
    cv_results_ : dict
        As in ``GridSearchCV``, with ``n_folds`` (how many each candidate ran), ``dropped``,
        ``failed``, and ``low_test_score`` and ``high_test_score`` around each mean.
    n_fits_ : int
        How many models were fitted on folds.
    warnings_ : tuple of str
        The warnings of the fit.

    See Also
    --------
    compare_search : Test the winner of one of scikit-learn's searches.

    References
    ----------
    * Tsamardinos, Greasidou and Borboudakis (2018). Bootstrapping the out-of-sample predictions
      for efficient and accurate cross-validation. Machine Learning 107, 1895-1922.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from skeval import BootstrapSearchCV
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> tree, grid = DecisionTreeClassifier(random_state=0), {"min_samples_leaf": [1, 20, 200]}
    >>> search = BootstrapSearchCV(tree, grid, random_state=0).fit(X, y)
    >>> search.best_params_, round(search.corrected_score_, 1)
    ({'min_samples_leaf': 20}, 1.0)
    """

    corrected_score_: float
    corrected_interval_: ConfidenceInterval
    tied_indices_: Ints
    best_params_: dict[str, Any]
    best_index_: int
    best_score_: float
    cv_results_: dict[str, Any]
    n_fits_: int
    warnings_: tuple[str, ...]

    # An outer meta-estimator routes these here without any set-up.
    __metadata_request__fit: ClassVar = {"groups": True, "sample_weight": True}
    __metadata_request__score: ClassVar = {"groups": True, "sample_weight": True}

    def __init__(
        self,
        estimator: Estimator,
        param_grid: Mapping[str, Any] | Sequence[Mapping[str, Any]],
        *,
        scoring: Scoring = "roc_auc",
        cv: Any = 5,
        n_iter: int | None = None,
        race: bool = False,
        confidence_level: float = 0.95,
        n_resamples: int = 999,
        refit: bool = True,
        error_score: float | Literal["raise"] = math.nan,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.scoring = scoring
        self.cv = cv
        self.n_iter = n_iter
        self.race = race
        self.confidence_level = confidence_level
        self.n_resamples = n_resamples
        self.refit = refit
        self.error_score = error_score
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Data,
        y: Data,
        *,
        groups: Data = None,
        sample_weight: Data = None,
        **fit_params: Any,
    ) -> Self:
        """Try every candidate, and refit the best.

        Parameters
        ----------
        X : object
            The rows, in whatever form the models take: arrays, text, DataFrames, sparse matrices.
        y : array-like
            The true labels, grades or values.
        groups : array-like of shape (n_samples,), optional
            The independent unit of each row. It goes to the splitter, the resampling and any
            ``mean_`` scorer, with no routing set-up.
        sample_weight : array-like of shape (n_samples,), optional
            Weights for the score and for the fit; of a pipeline, for its last step. With
            metadata routing on, the estimator's own requests decide about the fit.
        fit_params : dict
            Passed on to the estimator's ``fit``.

        Returns
        -------
        BootstrapSearchCV
            This object, fitted. If ``fit`` raises, it is unchanged.
        """
        chosen = self._check_options()
        level, seed = chosen.confidence_level, options.as_seed(self.random_state)
        candidates = self._candidates(seed)
        models = [clone(self.estimator) for _ in candidates]
        for model, params in zip(models, candidates, strict=True):
            model.set_params(**clone(params, safe=False))
        eval_set = read_training_rows(X, y, sample_weight, groups)
        scorer, notes = self._scorer(), list[Warning]()
        bound = scorer._bound
        weight = score_weight(scorer, sample_weight, fit_params)
        if weight is not None and not bound.takes("sample_weight"):
            notes.append(SkevalWarning(f"{bound.name} takes no weights, so only the fits do."))
            weight = None
        if weight is not sample_weight:
            eval_set = read_training_rows(X, y, weight, groups)
        fit_params = self._fit_params(fit_params, sample_weight)
        plan = make_plan(eval_set, replace(chosen, scoring=scorer, random_state=seed), {})
        design, notes = plan.design, plan.notes + notes + frozen_notes(models)
        classifier = is_classifier(self.estimator)
        splits = grouped_splits(self.cv, X, eval_set.truth, design.groups, classifier, notes)
        check_scoring(bound, models, eval_set.truth, splits)

        folds = Folds(
            eval_set, y, groups, splits, [scorer], fit_params, self.error_score == "raise"
        )
        bootstrap = OutOfFold(design, eval_set.weight, self.n_resamples, seed, self.n_jobs)
        with progress(self.verbose, "Fitting", len(models) * len(splits)) as advance:
            race = Race(models, folds, bootstrap, advance)
            standings = race.run(self.race)
        notes += check_scored(race, standings, bound.name)
        results = cv_results(race, standings, candidates, self.error_score, level)
        best = int(results["rank_test_score"].argmin())
        notes += doubts_about(race, standings, best, bound.name)
        found = corrected(
            race, standings, level, bound.bounds, results["low_test_score"][best], notes
        ) | {
            "cv_results_": results,
            "best_index_": best,
            "best_params_": candidates[best],
            "best_score_": float(results["mean_test_score"][best]),
            "scorer_": scorer,
            "n_splits_": len(splits),
            "n_fits_": len(race.fits),
            "warnings_": messages(notes),
        }
        if self.refit:
            began = time.perf_counter()
            models[best].fit(protected(X), y, **folds.params_for(models[best]))
            found |= {"best_estimator_": models[best], "refit_time_": time.perf_counter() - began}
        emit(notes)
        for stale in ("best_estimator_", "refit_time_"):
            self.__dict__.pop(stale, None)
        self.__dict__.update(found, _confidence_level=level)
        return self

    def score(
        self, X: Data, y: Data, *, groups: Data = None, sample_weight: Data = None, **params: Any
    ) -> float:
        """Score the best model with the metric that it was tuned on.

        ``params`` is for weights that the scorer has requested under another name.
        """
        best = self._best("score")
        scorer: Scorer = self.scorer_
        queries = groups if scorer._bound.per_query else None
        weight = score_weight(scorer, sample_weight, params)
        others = {name: value for name, value in params.items() if name != weight_request(scorer)}
        return scorer(best, X, y, sample_weight=weight, groups=queries, **others)

    def summary(self) -> str:
        """Return a report of the winner, its corrected score and the candidates tied with it."""
        check_is_fitted(self)
        return as_text(summarize(self, self._confidence_level))

    def plot(self, ax: Any = None) -> "SearchDisplay":
        """Draw the candidates with their intervals, and which are tied with the best."""
        from skeval.plot import SearchDisplay

        return SearchDisplay.from_search(self, ax=ax)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        """Show the summary in a notebook, above scikit-learn's diagram."""
        bundle = super()._repr_mimebundle_(**options)
        if hasattr(self, "cv_results_"):
            summary = as_html(summarize(self, self._confidence_level))
            bundle["text/html"] = summary + bundle.get("text/html", "")
        return bundle

    def get_metadata_routing(self) -> Any:
        """Return how metadata reaches the search itself, its scorer and the estimator."""
        mapping = MethodMapping().add(caller="fit", callee="fit")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        router.add(estimator=self.estimator, method_mapping=mapping)
        # The search itself takes sample_weight for the scorer, so only an alias needs a route.
        scorer = get_scorer(self.scoring) if callable(self.scoring) else None
        if scorer is not None and isinstance(weight_request(scorer), str):
            mapping = MethodMapping().add(caller="fit", callee="score")
            router.add(scorer=scorer, method_mapping=mapping.add(caller="score", callee="score"))
        return router

    def _check_options(self) -> Options:
        options.optional(options.count)("n_iter", self.n_iter)
        options.flag("race", self.race)
        options.flag("refit", self.refit)
        if not isinstance(self.error_score, Real):
            options.one_of("raise")("error_score, unless it is a number,", self.error_score)
        if not hasattr(self.estimator, "fit"):
            raise TypeError(f"estimator must have a fit method; got {self.estimator!r}.")
        return Options(
            confidence_level=self.confidence_level,
            n_resamples=self.n_resamples,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )

    def _scorer(self) -> Scorer:
        if self.scoring is None or is_several(self.scoring):
            raise ValueError(
                f"A search tunes on one metric; got scoring={self.scoring!r}. Pass one, such as "
                "'roc_auc' or 'neg_root_mean_squared_error'."
            )
        return copy.copy(get_scorer(self.scoring))

    def _candidates(self, seed: int) -> list[dict[str, Any]]:
        if self.n_iter is not None:
            chosen = ParameterSampler(self.param_grid, self.n_iter, random_state=seed % 2**32)
        else:
            try:
                chosen = ParameterGrid(self.param_grid)
            except TypeError as error:
                raise TypeError(f"{error} To draw from distributions, pass n_iter.") from None
        if not len(chosen):
            raise ValueError("param_grid has no candidates. Pass at least one dict of values.")
        check_size(len(chosen), self.n_resamples, ", or try fewer candidates with n_iter")
        return list(chosen)

    def _fit_params(self, given: dict[str, Any], weight: Data) -> dict[str, Any]:
        if not routing_is_on():
            return ({} if weight is None else {weight_parameter(self.estimator): weight}) | given
        if weight is not None:
            given["sample_weight"] = weight
        return dict(process_routing(self, "fit", **given).estimator.fit)
