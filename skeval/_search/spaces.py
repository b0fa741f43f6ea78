"""The built-in spaces: for each kind of estimator, what is worth tuning and over what range.

A space is a function of the estimator's own parameters and of the data. It leaves the choices that
define the model to the user, such as a solver, a kernel or a forest's size, and keeps to what
they allow. Parameters that the estimator lacks, or has deprecated, are left out afterwards.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_random_state

from skeval._cv.boosting import CATBOOST
from skeval._inputs.arrays import InputArray
from skeval._inputs.containers import take_rows
from skeval._typing import Data, Estimator, Ints

Params: TypeAlias = Mapping[str, Any]


@dataclass(frozen=True)
class Range:
    """The numbers that a search may give a parameter, as ``param_space_`` shows them.

    With ``n_iter``, a grid may hold ranges, as it may SciPy's distributions.

    Parameters
    ----------
    low : int or float
        The least value.
    high : int or float
        The greatest value. If both ends are integers, so is every value.
    log : bool, default=True
        Spread the values evenly over the orders of magnitude.

    See Also
    --------
    BootstrapSearchCV : The search.

    Examples
    --------
    >>> from skeval import Range
    >>> Range(0.01, 100.0).ppf(0.5), Range(1, 3, log=False).ppf(0.99)
    (1.0, 3)
    """

    low: float
    high: float
    log: bool = True

    def __post_init__(self) -> None:
        if not (0 if self.log else -math.inf) < self.low <= self.high < math.inf:
            raise ValueError(
                f"A range needs finite ends with low <= high, and low > 0 unless log=False; got "
                f"{self!r}."
            )

    def ppf(self, share: float) -> float:
        """Return the value that this share of the range lies below, to three figures."""
        is_whole = isinstance(self.low, Integral) and isinstance(self.high, Integral)
        low, high = self.low, self.high + is_whole
        value = low * (high / low) ** share if self.log else low + (high - low) * share
        step = 10.0 ** (math.floor(math.log10(min(abs(value), high - low) or 1)) - 2)
        value = math.floor(value) if is_whole else float(f"{round(value / step) * step:.12g}")
        return min(max(value, self.low), self.high)

    def rvs(self, random_state: Any = None) -> float:
        """Draw one value."""
        return self.ppf(check_random_state(random_state).random())


Space: TypeAlias = dict[str, Range | list[Any]]

_PENALTY = Range(1e-3, 1e2)
_FEATURES = Range(0.3, 1.0, log=False)
_ROWS = Range(0.5, 1.0, log=False)
_MIXTURE = Range(0.05, 1.0, log=False)


@dataclass(frozen=True, eq=False)
class Sizes:
    """Measures of the training rows of one fold. Earlier steps are fitted only if one needs it."""

    steps: Sequence[Estimator]
    X: Data
    y: Data
    rows: Ints
    # Whether a booster's number of rounds is tuned too.
    tunes_rounds: bool = False

    @property
    def n_rows(self) -> int:
        return len(self.rows)

    @property
    def is_tfidf(self) -> bool:
        """Whether the last step makes TF-IDF rows of unit length, whose values are tiny."""
        if not self.steps:
            return False
        return _makes_tfidf(self.steps[-1]) and self.steps[-1].norm is not None

    @cached_property
    def _moments(self) -> Any:
        X, y = take_rows(self.X, self.rows), take_rows(self.y, self.rows)
        for step in self.steps:
            if isinstance(step, FrozenEstimator):
                X = step.transform(X)
            elif hasattr(step, "transform"):
                X = make_pipeline(clone(step)).fit_transform(X, y)
        return StandardScaler(with_mean=False).fit(X)

    @property
    def total_variance(self) -> float:
        return float(self._moments.var_.sum()) or 1.0

    @property
    def feature_variance(self) -> float:
        return float(self._moments.var_.mean()) or 1.0

    @property
    def mean_square(self) -> float:
        """The mean squared length of a row."""
        return self.total_variance + float(np.square(self._moments.mean_).sum())

    @property
    def _target(self) -> InputArray:
        return InputArray(take_rows(self.y, self.rows), "y")

    @property
    def target_spread(self) -> float:
        return float(self._target.finite.std(axis=0).mean()) or 1.0

    @property
    def rarest_share(self) -> float:
        """The least share that a class has of any pair of classes."""
        counts = self._target.labels.counts
        return float(counts.min() / (counts.min() + counts.max()))


def _makes_tfidf(step: Estimator) -> bool:
    kinds = {base.__name__ for base in type(step).__mro__}
    return bool(kinds & {"TfidfVectorizer", "TfidfTransformer"})


def _up_to(low: int, high: float) -> Range:
    return Range(low, max(low, int(high)))


def _times(unit: float, low: float, high: float) -> Range:
    return Range(float(f"{unit * low:.3g}"), float(f"{unit * high:.3g}"))


def _logistic(params: Params, data: Sizes) -> Space:
    solver, penalty = params.get("solver"), params.get("penalty", "deprecated")
    # Version 1.10 replaces C with its inverse, but C still wins where it is set.
    has_c = params.get("C", "deprecated") != "deprecated"
    # Tiny values need large weights, and so a weak penalty.
    scale = 100 if data.is_tfidf else 1
    space: Space = {"alpha": _times(1 / scale, 1e-2, 1e3)}
    if has_c:
        space = {"C": _times(scale, 1e-3, 1e2)}
    takes_l1 = solver in ("liblinear", "saga", "auto", "newton-cd", "newton-cd-gram")
    if penalty is None:
        return {}
    if penalty == "elasticnet":
        return space | {"l1_ratio": _MIXTURE}
    if not takes_l1 or params.get("dual") is True:
        return space
    # Version 1.8 replaces penalty with l1_ratio.
    if penalty == "deprecated":
        return space | {"l1_ratio": [0.0, 1.0]}
    return space | ({} if params.get("l1_ratio") is not None else {"penalty": ["l2", "l1"]})


def _ridge(params: Params, data: Sizes) -> Space:
    return {"alpha": Range(1e-3, max(1e3, float(data.n_rows)))}


def _ridge_classifier(params: Params, data: Sizes) -> Space:
    # A penalty near the number of rows shrinks every prediction to the commonest class.
    return {"alpha": Range(1e-3, max(10.0, data.n_rows / 10))}


def _elastic_net(params: Params, data: Sizes) -> Space:
    unit = data.target_spread * data.feature_variance**0.5
    return {"alpha": _times(unit, 1e-4, 1), "l1_ratio": _MIXTURE}


def _sgd(params: Params, data: Sizes) -> Space:
    space: Space = {"alpha": Range(1e-6, 1.0)}
    return space | ({"l1_ratio": _MIXTURE} if params.get("penalty") == "elasticnet" else {})


def _glm(params: Params, data: Sizes) -> Space:
    return {"alpha": Range(1e-5, 1e1)}


def _linear_svm(params: Params, data: Sizes) -> Space:
    is_primal = params.get("dual") is not True and params.get("multi_class") == "ovr"
    takes_l1 = is_primal and params.get("loss") == "squared_hinge"
    space: Space = {"C": Range(1e-3, 1e1)}
    return space | ({"penalty": ["l2", "l1"]} if takes_l1 else {})


def _svc(params: Params, data: Sizes) -> Space:
    kernel = params.get("kernel")
    if kernel == "linear":
        return {"C": _times(1 / data.feature_variance, 1e-3, 1e1)}
    space: Space = {"C": Range(1e-2, 1e2)}
    if kernel == "rbf":
        space["gamma"] = _times(1 / data.total_variance, 0.01, 10)
    elif kernel in ("poly", "sigmoid"):
        # These read products of rows, not distances, and stall where those are large.
        space |= {"gamma": _times(1 / data.mean_square, 0.01, 1), "coef0": [0.0, 1.0]}
    return space | ({"degree": [2, 3, 4]} if kernel == "poly" else {})


def _svr(params: Params, data: Sizes) -> Space:
    space = _svc(params, data) if "kernel" in params else _linear_svm(params, data)
    cost: Any = space["C"]
    unit = data.target_spread
    return space | {"C": _times(unit, cost.low, cost.high), "epsilon": _times(unit, 0.01, 0.5)}


def _nu_svc(params: Params, data: Sizes) -> Space:
    # Beyond twice the rarest class's share, no solution exists.
    return _svc(params, data) | {"nu": _times(2 * data.rarest_share, 0.05, 0.9)}


def _neighbours(params: Params, data: Sizes) -> Space:
    most = min(data.n_rows // 4, 500)
    space: Space = {"n_neighbors": _up_to(3, most), "weights": ["uniform", "distance"]}
    return space | ({"p": [1, 2]} if params.get("metric") == "minkowski" else {})


def _naive_bayes(params: Params, data: Sizes) -> Space:
    return {"alpha": Range(1e-3, 1e1), "var_smoothing": Range(1e-12, 1.0)}


def _criteria(params: Params) -> Space:
    is_of_classes = params.get("criterion") in ("gini", "entropy", "log_loss")
    return {"criterion": ["gini", "entropy"]} if is_of_classes else {}


def _tree(params: Params, data: Sizes) -> Space:
    return {
        "min_samples_leaf": _up_to(1, data.n_rows / 10),
        "max_leaf_nodes": _up_to(4, data.n_rows / 4),
        "max_features": _FEATURES,
        **_criteria(params),
    }


def _forest(params: Params, data: Sizes) -> Space:
    return {
        "min_samples_leaf": _up_to(1, min(data.n_rows / 30, 50)),
        "max_features": Range(0.05, 1.0),
        **_criteria(params),
    }


def most_rounds(data: Sizes) -> Range:
    """Each candidate is cut down from such a number to its best one."""
    return _up_to(100, min(max(data.n_rows / 20, 200), 1000))


def _learning_rate(n_rounds: int | None, data: Sizes) -> Range:
    """More rounds take smaller steps. Far more than 300 are usually cut short by early stopping."""
    if data.tunes_rounds:
        return Range(0.02, 0.15)
    n_rounds = min(n_rounds or 100, 300)
    return _times(1, min(1 / n_rounds, 0.1), min(30 / n_rounds, 0.8))


def _leaves(data: Sizes) -> Range:
    return _up_to(2, min(max(data.n_rows / 100, 32), 256))


def _histogram_boosting(params: Params, data: Sizes) -> Space:
    return {
        "learning_rate": _learning_rate(params.get("max_iter"), data),
        "max_leaf_nodes": _leaves(data),
        "min_samples_leaf": _up_to(2, data.n_rows / 10),
        "l2_regularization": _PENALTY,
        "max_features": _FEATURES,
    }


def _gradient_boosting(params: Params, data: Sizes) -> Space:
    return {
        "learning_rate": _learning_rate(params.get("n_estimators"), data),
        "max_depth": Range(1, 8),
        "min_samples_leaf": _up_to(1, data.n_rows / 10),
        "subsample": _ROWS,
        "max_features": _FEATURES,
    }


def _ada_boost(params: Params, data: Sizes) -> Space:
    return {"learning_rate": Range(0.02, 1.5)}


def _name_in_use(params: Params, usual: str, *aliases: str) -> str:
    """An alias that the user has set would override the usual name."""
    return next((name for name in aliases if name in params), usual)


def _lightgbm(params: Params, data: Sizes) -> Space:
    leaf = _name_in_use(
        params, "min_child_samples", "min_data_in_leaf", "min_data", "min_samples_leaf"
    )
    return {
        "learning_rate": _learning_rate(params.get("n_estimators"), data),
        "num_leaves": _leaves(data),
        leaf: _up_to(2, data.n_rows / 10),
        _name_in_use(params, "reg_lambda", "lambda_l2", "lambda"): _PENALTY,
        _name_in_use(params, "colsample_bytree", "feature_fraction", "sub_feature"): _FEATURES,
    }


def _xgboost(params: Params, data: Sizes) -> Space:
    if params.get("booster") == "gblinear":
        return {"reg_lambda": Range(1e-5, 1.0), "reg_alpha": Range(1e-6, 1e-1)}
    return {
        _name_in_use(params, "learning_rate", "eta"): _learning_rate(
            params.get("n_estimators"), data
        ),
        "max_depth": Range(1, 10),
        "min_child_weight": _times(1, 0.1, max(data.n_rows / 100, 1)),
        _name_in_use(params, "reg_lambda", "lambda"): _PENALTY,
        "subsample": _ROWS,
        "colsample_bytree": _FEATURES,
    }


def _xgboost_forest(params: Params, data: Sizes) -> Space:
    # A forest has one round, which any smaller step or any real penalty would only shrink.
    return {
        "max_depth": Range(2, 16),
        "min_child_weight": _times(1, 0.1, max(data.n_rows / 100, 1)),
        "colsample_bynode": _FEATURES,
    }


def _catboost(params: Params, data: Sizes) -> Space:
    rounds = _name_in_use(params, *CATBOOST.rounds)
    return {
        _name_in_use(params, "learning_rate", "eta"): _learning_rate(
            params.get(rounds, CATBOOST.default_rounds), data
        ),
        _name_in_use(params, "depth", "max_depth"): Range(2, 8, log=False),
        _name_in_use(params, "l2_leaf_reg", "reg_lambda"): Range(0.3, 100.0),
    }


def _perceptron(params: Params, data: Sizes) -> Space:
    widths = np.atleast_1d(params["hidden_layer_sizes"])
    layers = [tuple(max(int(width * factor), 2) for width in widths) for factor in (0.25, 1, 2)]
    space: Space = {"alpha": Range(1e-4, 1e1), "hidden_layer_sizes": layers}
    if params.get("solver") == "lbfgs":
        return space
    return space | {"learning_rate_init": Range(3e-4, 3e-2)}


def _bagging(params: Params, data: Sizes) -> Space:
    return {"max_samples": Range(0.3, 1.0, log=False), "max_features": _FEATURES}


def text_space(step: Any) -> Space:
    """Return the space of a text vectorizer. It is small, so that candidates can share its fits."""
    kinds = {base.__name__ for base in type(step).__mro__}
    space: Space = {}
    if "CountVectorizer" in kinds and step.vocabulary is None:
        shortest, longest = step.ngram_range
        if not callable(step.analyzer):
            space["ngram_range"] = [(shortest, longest), (shortest, longest + 1)]
        if step.min_df == 1:
            space["min_df"] = [1, 2]
    if _makes_tfidf(step):
        space["sublinear_tf"] = [False, True]
    return space


# Both tables go by the name of the class, or of one that it derives from. This one has the
# parameter that holds the estimator inside each wrapper.
WRAPPERS = {"TransformedTargetRegressor": "regressor"} | dict.fromkeys(
    [
        *("CalibratedClassifierCV", "FixedThresholdClassifier", "TunedThresholdClassifierCV"),
        *("OneVsRestClassifier", "OneVsOneClassifier", "OutputCodeClassifier"),
        *("MultiOutputClassifier", "MultiOutputRegressor", "BaggingClassifier", "BaggingRegressor"),
    ],
    "estimator",
)
SPACES: dict[str, Callable[[Params, Sizes], Space]] = {
    name: space
    for names, space in {
        "LogisticRegression": _logistic,
        "Ridge": _ridge,
        "RidgeClassifier": _ridge_classifier,
        "Lasso ElasticNet": _elastic_net,
        "SGDClassifier SGDRegressor": _sgd,
        "PoissonRegressor GammaRegressor TweedieRegressor HuberRegressor QuantileRegressor": _glm,
        "LinearSVC": _linear_svm,
        "SVC": _svc,
        "NuSVC": _nu_svc,
        "SVR NuSVR LinearSVR": _svr,
        "KNeighborsClassifier KNeighborsRegressor": _neighbours,
        "GaussianNB MultinomialNB BernoulliNB ComplementNB CategoricalNB": _naive_bayes,
        "DecisionTreeClassifier DecisionTreeRegressor": _tree,
        "RandomForestClassifier RandomForestRegressor": _forest,
        "ExtraTreesClassifier ExtraTreesRegressor": _forest,
        "HistGradientBoostingClassifier HistGradientBoostingRegressor": _histogram_boosting,
        "GradientBoostingClassifier GradientBoostingRegressor": _gradient_boosting,
        "AdaBoostClassifier AdaBoostRegressor": _ada_boost,
        "LGBMClassifier LGBMRegressor LGBMRanker": _lightgbm,
        "XGBClassifier XGBRegressor XGBRanker": _xgboost,
        "XGBRFClassifier XGBRFRegressor": _xgboost_forest,
        "CatBoostClassifier CatBoostRegressor CatBoostRanker": _catboost,
        "MLPClassifier MLPRegressor": _perceptron,
        "BaggingClassifier BaggingRegressor": _bagging,
    }.items()
    for name in names.split()
}
