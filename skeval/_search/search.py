"""A search over parameters whose score can be believed, and which acts as the model it chose."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skeval._cv.callbacks import CallbackSupportMixin, Task, with_callbacks
from skeval._cv.fold_scoring import ONLY, entry_of
from skeval._cv.reuse import Memory
from skeval._cv.routing import add_routes, score_weight, weight_request
from skeval._cv.setup import TrainingData, check_truth
from skeval._cv.training import Rows, train_on
from skeval._evidence.plan import Options
from skeval._inputs import options
from skeval._inputs.containers import protected
from skeval._notes import Notes, emit, messages
from skeval._resampling.workers import PRE_DISPATCH, progress
from skeval._results.records import ConfidenceInterval
from skeval._results.report import as_html, as_text
from skeval._scoring.callables.declarations import without_truth
from skeval._scoring.scorer import Scorer, Scoring, Several, is_several, named_scorers
from skeval._search.attributes import best_of, concluded
from skeval._search.budget import in_seconds, run_until
from skeval._search.candidates import (
    Candidate,
    SearchSetup,
    check_refit,
    routed_estimators,
    set_up_search,
)
from skeval._search.ensemble import assemble
from skeval._search.racing import Race
from skeval._search.summary import summarize
from skeval._typing import Data, Estimator, Ints, Label, Seed

if TYPE_CHECKING:
    from skeval.plot import SearchDisplay


def _has(method: str) -> Callable[["Delegating"], bool]:
    def check(search: "Delegating") -> bool:
        search._check_refit(method)
        is_fitted = hasattr(search, "best_estimator_")
        for model in [search.best_estimator_] if is_fitted else search._estimators():
            getattr(model, method)
        return True

    return check


class Delegating(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    estimator: Estimator
    refit: Any
    scoring: Any
    best_estimator_: Estimator

    def _estimators(self) -> list[Estimator]:
        if isinstance(self.estimator, Mapping) and self.estimator:
            return list(self.estimator.values())
        return [self.estimator]

    def _check_refit(self, wanted: str) -> None:
        if not self.refit:
            raise AttributeError(
                f"{wanted} needs the best model, which refit=False does not fit. Pass refit=True, "
                "or fit one yourself with best_params_."
            )

    def _best(self, wanted: str) -> Estimator:
        self._check_refit(wanted)
        check_is_fitted(self)
        return self.best_estimator_

    @available_if(_has("predict"))  # type: ignore[untyped-decorator]
    def predict(self, X: Data) -> Any:
        """Call ``predict`` on the best model."""
        return self._best("predict").predict(X)

    @available_if(_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Data) -> Any:
        """Call ``predict_proba`` on the best model."""
        return self._best("predict_proba").predict_proba(X)

    @available_if(_has("predict_log_proba"))  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Data) -> Any:
        """Call ``predict_log_proba`` on the best model."""
        return self._best("predict_log_proba").predict_log_proba(X)

    @available_if(_has("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Data) -> Any:
        """Call ``decision_function`` on the best model."""
        return self._best("decision_function").decision_function(X)

    @available_if(_has("score_samples"))  # type: ignore[untyped-decorator]
    def score_samples(self, X: Data) -> Any:
        """Call ``score_samples`` on the best model."""
        return self._best("score_samples").score_samples(X)

    @available_if(_has("transform"))  # type: ignore[untyped-decorator]
    def transform(self, X: Data) -> Any:
        """Call ``transform`` on the best model."""
        return self._best("transform").transform(X)

    @available_if(_has("inverse_transform"))  # type: ignore[untyped-decorator]
    def inverse_transform(self, X: Data) -> Any:
        """Call ``inverse_transform`` on the best model."""
        return self._best("inverse_transform").inverse_transform(X)

    @property
    def classes_(self) -> Any:
        """The classes of the best model."""
        return self._best("classes_").classes_

    @property
    def n_features_in_(self) -> Any:
        """The number of features that the best model saw."""
        return self._best("n_features_in_").n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        """The names of the features that the best model saw."""
        return self._best("feature_names_in_").feature_names_in_

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), deepcopy(get_tags(self._estimators()[0]))
        tags.estimator_type = inner.estimator_type
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        tags.input_tags, tags.target_tags = inner.input_tags, inner.target_tags
        tags.target_tags.required |= isinstance(self.scoring, str)
        return tags


class BootstrapSearchCV(CallbackSupportMixin, Delegating):
    """Tune like ``GridSearchCV``, and correct the best score for having been chosen.

    Parameters
    ----------
    estimator : estimator or dict
        The model or pipeline to tune, or a dict of several by name. They are cloned, never changed.
    param_grid : "auto", dict or list of dicts, default="auto"
        The values to try for each parameter. With ``n_iter``, distributions too. "auto" is a
        built-in space, scaled to the data. The estimator as given is then the first candidate, and
        of the tied candidates, one that keeps its log loss and macro-F1 is preferred. A booster's
        rounds are tuned too, if they were left at their default. For several estimators,
        a dict with a grid for any of their names.
    scoring : str, callable, list, dict or None, default="roc_auc"
        The metric to tune on, or several. Multiclass AUC is the one-vs-rest mean. None is the
        estimator's ``score``.
    cv : int, splitter or list of splits, default=5
        A number of folds, stratified for a classifier and with any groups kept whole; or any
        scikit-learn splitter.
    n_iter : int, optional
        Try this many random candidates, not the whole grid. Built-in spaces get 48 by default.
        Several estimators share this number.
    race : bool, default=False
        After each fold, stop the candidates that stand to gain little over the leader.
    confidence_level : float, default=0.95
        The level of the intervals and of the tied set.
    n_resamples : int, default=999
        How many resamples to draw. They need no fits.
    refit : bool, str or callable, default=True
        Fit the best candidate on all rows, as ``best_estimator_``. Of several metrics, the name
        of the one to race, choose and correct on, which is otherwise the first. A function gets
        ``cv_results_``, and returns the index of its choice.
    error_score : "raise" or float, default=numpy.nan
        What ``cv_results_`` shows for a fit that fails. Such a candidate never wins.
    n_jobs : int, optional
        The number of joblib workers; -1 is all cores. It never changes the result.
    random_state : int, RandomState, Generator or None, default=0
        The seed. One seed gives one result within a release, and None draws afresh.
    verbose : int, default=0
        1 shows progress on standard error.
    return_train_score : bool, default=False
        Add the scores on the training rows to ``cv_results_``.
    pre_dispatch : int or str, default="2*n_jobs"
        How many fits joblib hands out ahead.
    memory : str, path or joblib.Memory, optional
        Where to keep each fold's responses, so that an interrupted or extended search repeats no
        fit. With ``random_state=None``, it keeps the seed too.
    block_length : int or "auto", optional
        Rows in time order are found, and resampled in blocks. "auto" does so without that check,
        as ``TimeSeriesSplit`` does. A number sets the least length of the blocks, and 1 declares
        the rows independent.
    pos_label : label, optional
        The positive class, for every metric that has one and whose scorer does not name its own.
    max_time : float, optional
        The seconds that ``fit`` may take, with its statistics and the refit. As many random
        candidates are tried as fit in that time, up to any ``n_iter``. The first always finishes.
    ensemble : bool, default=False
        Add the mean of the best three candidates as one more. If it scores highest,
        ``best_estimator_`` is a voting estimator, and ``best_params_["ensemble"]`` holds the
        indices of its members.

    Attributes
    ----------
    corrected_score_ : float
        What the top candidate should score on new data. ``best_score_`` is optimistic.
    corrected_interval_ : ConfidenceInterval
        The interval of that score.
    tied_indices_ : ndarray of int
        The candidates that ran every fold and cannot be told from the best, which is among them.
    undecided_indices_ : ndarray of int
        The candidates that a race stopped without ruling them out.
    param_space_ : dict
        With no grid, the :class:`Range` or list that each parameter was drawn from. For
        several estimators, a dict of those by name.
    best_params_, best_index_, best_score_, best_estimator_
        As in ``GridSearchCV``. For several estimators, ``best_params_["model"]`` is the name.
    scorer_, multimetric_, n_splits_, refit_time_
        As in ``GridSearchCV``.
    cv_results_ : dict
        As in ``GridSearchCV``, with ``tied``, ``n_folds`` (how many each candidate ran),
        ``dropped``, ``failed``, and ``low_test_score`` and ``high_test_score`` around each mean
        of the metric that was tuned on.
    n_fits_ : int
        How many models were fitted on folds, or found in ``memory``.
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
    undecided_indices_: Ints
    param_space_: dict[str, Any]
    multimetric_: bool
    best_params_: dict[str, Any]
    best_index_: int
    best_score_: float
    cv_results_: dict[str, Any]
    n_fits_: int
    warnings_: tuple[str, ...]
    _methods = "An earlier release ran this search, and did not record how."
    _remarks: tuple[str, ...] = ()
    # How many candidates ran, without any ensemble.
    _n_candidates: int | None = None

    # An outer meta-estimator routes these here without any set-up.
    __metadata_request__fit: ClassVar = {"groups": True, "sample_weight": True}
    __metadata_request__score: ClassVar = {"groups": True, "sample_weight": True}

    def __init__(
        self,
        estimator: Estimator,
        param_grid: Mapping[str, Any] | Sequence[Mapping[str, Any]] | Literal["auto"] = "auto",
        *,
        scoring: Scoring | Several | None = "roc_auc",
        cv: Any = 5,
        n_iter: int | None = None,
        race: bool = False,
        confidence_level: float = 0.95,
        n_resamples: int = 999,
        refit: bool | str | Callable[[dict[str, Any]], Any] = True,
        error_score: float | Literal["raise"] = math.nan,
        n_jobs: int | None = None,
        random_state: Seed = 0,
        verbose: int = 0,
        return_train_score: bool = False,
        pre_dispatch: int | str = PRE_DISPATCH,
        memory: Any = None,
        block_length: int | Literal["auto"] | None = None,
        pos_label: Label = None,
        max_time: float | None = None,
        ensemble: bool = False,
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
        self.return_train_score = return_train_score
        self.pre_dispatch = pre_dispatch
        self.memory = memory
        self.block_length = block_length
        self.pos_label = pos_label
        self.max_time = max_time
        self.ensemble = ensemble

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(_migrated(state))

    @with_callbacks
    def fit(
        self,
        X: Data,
        y: Data = None,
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
        y : array-like, optional
            The true labels, grades or values, unless neither model nor metric needs any.
        groups : array-like of shape (n_samples,), optional
            The independent unit of each row. It goes to the splitter, the resampling and any
            ``mean_`` scorer, with no routing set-up.
        sample_weight : array-like of shape (n_samples,), optional
            Weights for the score and for the fit; of a pipeline, for its last step. With
            metadata routing on, the estimator's own requests decide about the fit.
        fit_params : dict
            Passed on to the estimator's ``fit`` or, with routing on, to whatever requests them.

        Returns
        -------
        BootstrapSearchCV
            This object, fitted. If ``fit`` raises, it is unchanged.
        """
        began = time.perf_counter()
        checked = self._check_options()
        memory = Memory.at(self.memory)
        if memory is not None and self.random_state is None:
            seed = memory.recall("seed", lambda: options.as_seed(None))
        else:
            seed = options.as_seed(self.random_state)
        data = TrainingData.of(X, y, groups, sample_weight, fit_params)
        setup = set_up_search(self, replace(checked, random_state=seed), data)
        setup = replace(setup, folds=setup.folds.remembering(memory))
        task = Task.of(self, 1 + bool(self.refit))
        with task.running(X, y, sample_weight):
            found, candidates, notes = self._search(setup, task, began)
            found |= best_of(self.refit, found)
            if self.refit:
                began = time.perf_counter()
                refit = task.part("refit-with-best-params")
                best = _refitted(candidates, found["best_index_"], setup, refit)
                found |= {"best_estimator_": best, "refit_time_": time.perf_counter() - began}
        emit(notes)
        for stale in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, stale)
        self.__dict__.update(found, warnings_=messages(notes))
        return self

    def _search(
        self, setup: SearchSetup, task: Task, began: float
    ) -> tuple[dict[str, Any], list[Candidate], Notes]:
        if self.max_time is None:
            candidates = list(setup.candidates)
            n_fits = len(candidates) * len(setup.cv.splits)
            search = task.part("search", n_parts=n_fits)
            with search.running(), progress(self.verbose, "Fitting", n_fits) as advance:
                race = Race(setup, self.race, advance, search)
                race.candidates = candidates
                return concluded(self, race)
        search = task.part("search", n_parts=None)
        with search.running(), progress(self.verbose, "Seconds", math.ceil(self.max_time)) as bar:
            race = Race(setup, self.race, in_seconds(bar, began, self.max_time), search)
            conclude = partial(concluded, self, race)
            return run_until(began + self.max_time, race, conclude, bool(self.refit))

    def score(
        self,
        X: Data,
        y: Data = None,
        *,
        groups: Data = None,
        sample_weight: Data = None,
        **params: Any,
    ) -> float:
        """Score the best model with the metric that it was tuned on.

        ``params`` is for metadata that the scorer has requested, such as weights by another name.
        """
        best = self._best("score")
        scorers = self.scorer_
        scorer: Scorer = scorers[self._metric] if isinstance(scorers, dict) else scorers
        if self.multimetric_ and scorer is scorers:
            scorer = Scorer(entry_of(scorer._bound.function, self._metric))
        queries = groups if scorer._bound.per_query else None
        weight = score_weight(scorer, sample_weight, params)
        others = {name: value for name, value in params.items() if name != weight_request(scorer)}
        if y is None:
            check_truth([scorer._bound], has_truth=False)
            weights = {} if weight is None else {"sample_weight": weight}
            return float(without_truth(scorer._bound.function, best, X, None, **weights, **others))
        return scorer(best, X, y, sample_weight=weight, groups=queries, **others)

    def summary(self) -> str:
        """Return a report of the winner, its corrected score and the candidates tied with it."""
        check_is_fitted(self)
        return as_text(summarize(self))

    def methods_text(self) -> str:
        """Return a paragraph for a paper that says how the search was run and scored."""
        check_is_fitted(self)
        return self._methods

    def plot(self, ax: Any = None) -> "SearchDisplay":
        """Draw the candidates with their intervals, and which are tied with the best."""
        from skeval.plot import SearchDisplay

        return SearchDisplay.from_search(self, ax=ax)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        """Show the summary in a notebook, above scikit-learn's diagram."""
        bundle = super()._repr_mimebundle_(**options)
        if hasattr(self, "cv_results_"):
            summary = as_html(summarize(self))
            bundle["text/html"] = summary + bundle.get("text/html", "")
        return bundle

    @property
    def _repr_html_(self) -> Callable[[], str]:
        if not hasattr(self, "cv_results_"):
            return super()._repr_html_  # type: ignore[no-any-return]
        return lambda: self._repr_mimebundle_()["text/html"]

    def get_metadata_routing(self) -> Any:
        """Return how metadata reaches the search itself, the estimator, splitter and scorers."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        scorers = {} if self.scoring is None else named_scorers(self.scoring)
        return add_routes(router, routed_estimators(self.estimator), self.cv, scorers)

    def _check_options(self) -> Options:
        options.optional(options.count)("n_iter", self.n_iter)
        options.optional(options.positive)("max_time, in seconds,", self.max_time)
        options.flag("race", self.race)
        options.flag("ensemble", self.ensemble)
        options.flag("return_train_score", self.return_train_score)
        check_refit(self.refit, named_scorers(self.scoring) if is_several(self.scoring) else ())
        if not isinstance(self.pre_dispatch, str):
            options.count("pre_dispatch, unless it is a string,", self.pre_dispatch)
        if not isinstance(self.error_score, Real):
            options.one_of("raise")("error_score, unless it is a number,", self.error_score)
        return Options(
            confidence_level=self.confidence_level,
            n_resamples=self.n_resamples,
            block_length=self.block_length,
            pos_label=self.pos_label,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )


def _refitted(
    candidates: Sequence[Candidate], index: int, setup: SearchSetup, task: Task
) -> Estimator:
    chosen = candidates[index]
    model = clone(chosen.model)
    if chosen.members:
        with task.running():
            assemble(model, [_refitted(candidates, i, setup, Task()) for i in chosen.members])
        return model
    data, folds = setup.cv.data, setup.folds
    rows = Rows(protected(data.X), data.y, data.groups, folds.fit_params[chosen.family])
    train_on(model, rows, task, folds.is_in_time_order)
    return model


def _migrated(state: dict[str, Any]) -> dict[str, Any]:
    """Give a search that an earlier release stored what has been added since."""
    state = {"block_length": None, "pos_label": None, "max_time": None, "ensemble": False} | state
    if "cv_results_" in state:
        state = {"_block_length": None, "_winner": None, "_test_to_train": None} | state
    if "memory" in state:
        return state
    # The rest was added after version 0.1.
    state = state | {"return_train_score": False, "pre_dispatch": PRE_DISPATCH, "memory": None}
    if (results := state.get("cv_results_")) is None:
        return state
    tied = np.isin(np.arange(len(results["params"])), state["tied_indices_"])
    return state | {
        "cv_results_": results | {"tied": tied},
        # That version did not test the candidates that it dropped.
        "undecided_indices_": np.flatnonzero(results["dropped"]),
        "multimetric_": False,
        "_metric": ONLY,
    }
