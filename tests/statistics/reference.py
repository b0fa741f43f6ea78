"""A slow, obvious version of the package's statistics, to hold every entry point against.

It copies each resample's rows and calls scikit-learn's metric on them. The only thing that it
shares with the package is its random numbers, so the results must agree to rounding.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import sklearn
from scipy import stats
from sklearn.metrics import roc_auc_score, root_mean_squared_error

from skeval import Runs
from skeval._inference.widening import exponential_weights
from skeval._resampling.draws import Uniform
from skeval._resampling.engine import Job

N_RESAMPLES, SEED = 119, 7
RMSE = "neg_root_mean_squared_error"
METRICS = {
    RMSE: lambda *data, **weight: -root_mean_squared_error(*data, **weight),
    "roc_auc": roc_auc_score,
}

_rng = np.random.default_rng(0)
GROUPS = np.repeat(np.arange(32), _rng.integers(5, 14, 32))
N_ROWS = len(GROUPS)
Y = _rng.permutation(np.arange(N_ROWS) % 2)
WEIGHTS = _rng.uniform(0.7, 1.3, N_ROWS)
# The slices have different numbers of groups, and one group has rows in both.
SITE = np.where(np.arange(N_ROWS) < np.flatnonzero(GROUPS == 19)[2], "north", "south")
# Errors are bounded, so no row dominates a score. A group does in one slice of some runs.
_SIZES = {"a": 1.0, "b": 1.04, "c": 1.12, "d": 1.25}
_SIZES |= {"a1": 0.9, "a2": 1.0, "a3": 1.15, "b1": 0.95, "b2": 1.1, "b3": 1.3}
OUTPUTS = {name: Y + size * _rng.uniform(-1, 1, N_ROWS) for name, size in _SIZES.items()}
RUNS = {"runs of a": ("a1", "a2", "a3"), "runs of b": ("b1", "b2", "b3")}


def predictions(name):
    if name in RUNS:
        return Runs(OUTPUTS[run] for run in RUNS[name])
    return OUTPUTS[name]


@dataclass(frozen=True)
class Verdict:
    pvalue: float
    interval: tuple
    standard_error: float


@dataclass(frozen=True)
class Study:
    """One metric on the test set above, with or without its groups and weights.

    A score is named by a pair of a model and a slice, where None stands for all rows.
    """

    metric: str
    grouped: bool
    weighted: bool

    @property
    def data(self):
        return {
            "groups": GROUPS if self.grouped else None,
            "sample_weight": WEIGHTS if self.weighted else None,
        }

    @property
    def options(self):
        return {"scoring": self.metric, "n_resamples": N_RESAMPLES, "random_state": SEED}

    @property
    def unit_of_row(self):
        return GROUPS if self.grouped else np.arange(N_ROWS)

    @property
    def weights(self):
        return WEIGHTS if self.weighted else np.ones(N_ROWS)

    def n_groups(self, site):
        """Return Kish's effective number of the slice's groups."""
        if not self.grouped:
            return None
        totals = np.bincount(GROUPS, self.weights * _is_in(site))
        return totals.sum() ** 2 / (totals**2).sum()

    def value(self, model, site):
        return np.mean([_value(self, run, site) for run in RUNS.get(model, [model])])

    def resamples(self, model, site):
        return np.mean([_resamples(self, run, site) for run in RUNS.get(model, [model])], axis=0)

    def test(self, method, a, b=None, alternative="two-sided", level=0.95, null=0.0):
        """Test score ``a`` minus score ``b``, or score ``a`` alone."""
        signed = [(1, *a)] if b is None else [(1, *a), (-1, *b)]
        value = sum(sign * self.value(model, site) for sign, model, site in signed)
        n_groups = min(self.n_groups(site) for *_, site in signed) if self.grouped else None
        question = (alternative, level, null)
        unseen = self._unseen_against_margin(a, b) if null and b and a[1] == b[1] else 0
        if method in ("percentile", "shift"):
            unseen = 0
        sides = (0, unseen) if null > 0 else (unseen, 0)
        if method == "delta":
            slopes = sum(sign * _slopes(self, model, site) for sign, model, site in signed)
            variance = (slopes**2).sum() * _bessel(n_groups)
            return _t_test(value, variance, (n_groups or np.inf) - 1, *question, *sides)
        resamples = sum(sign * self.resamples(model, site) for sign, model, site in signed)
        if any(model in RUNS for _, model, _ in signed):
            unseen = self._unseen_group(a, b) if n_groups and b and a[1] == b[1] else 0
            return _t_test(
                value, *self._with_training(signed, resamples, n_groups), *question, unseen, unseen
            )
        return _bootstrap_test(method, value, resamples, n_groups, *question, *sides)

    def _unseen_against_margin(self, a, b):
        """Return one group's share of an AUC, less half the standard error. RMSE has no range."""
        if self.metric == RMSE:
            return 0
        standard_error = np.linalg.norm(_slopes(self, *a) - _slopes(self, *b))
        return max(1 / self.n_groups(a[1]) - standard_error / 2, 0)

    def _unseen_group(self, a, b):
        """Return half the largest influence of a group, if a few make up most of the variance."""
        site = a[1]
        slopes = [
            np.mean([_slopes(self, run, site) for run in RUNS.get(model, [model])], axis=0)
            for model, _ in (a, b)
        ]
        influence = np.subtract(*slopes)[np.unique(GROUPS[_is_in(site)])]
        influence -= influence.mean()
        degrees = 2 * len(influence) / (stats.kurtosis(influence, fisher=False) - 1)
        return np.abs(influence).max() / 2 if degrees < self.n_groups(site) / 3 else 0

    def _with_training(self, signed, resamples, n_groups):
        """Return the variance over rows and runs, and Satterthwaite's degrees of freedom."""
        variance = resamples.var(ddof=1) * _bessel(n_groups)
        components = [(variance, (n_groups or np.inf) - 1)]
        for recipe in {model for _, model, _ in signed if model in RUNS}:
            terms = [(sign, site) for sign, model, site in signed if model == recipe]
            runs = RUNS[recipe]
            values = [sum(sign * self.value(run, site) for sign, site in terms) for run in runs]
            drawn = [sum(sign * self.resamples(run, site) for sign, site in terms) for run in runs]
            between = np.var(values, ddof=1) / len(runs)
            deviations = drawn - np.mean(drawn, axis=0)
            from_rows = deviations.var(axis=1, ddof=1).sum() / (len(runs) * (len(runs) - 1))
            variance += max(between - from_rows, 0)
            components.append((between, len(runs) - 1))
        df = variance**2 / sum(part**2 / own_df for part, own_df in components)
        return variance, max(df, min(own_df for _, own_df in components))

    def step_down(self, pairs, site, alternative, null=0.0):
        """Return Romano and Wolf's adjusted p-value for each pair of models."""
        turn = {"two-sided": np.abs, "greater": np.positive, "less": np.negative}[alternative]
        statistics, nulls = [], []
        for a, b in pairs:
            value = self.value(a, site) - self.value(b, site)
            errors = value - (self.resamples(a, site) - self.resamples(b, site))
            statistic = turn(value - null) / np.sqrt(np.mean(errors**2))
            if n_groups := self.n_groups(site):
                student = stats.t(0.75 * (n_groups - 1))
                statistic = stats.norm.isf(student.sf(statistic / np.sqrt(_bessel(n_groups))))
            statistics.append(statistic)
            nulls.append(turn(errors) / np.sqrt(np.mean(errors**2)))
        statistics, nulls = np.array(statistics), np.array(nulls)
        tails = np.array([_tail(nulls[statistics <= own].max(axis=0) >= own) for own in statistics])
        return [tails[statistics >= own].max() if own > 0 else 1 for own in statistics]


def holm(pvalues):
    ranked = sorted(pvalues)
    scaled = [p * (len(ranked) - place) for place, p in enumerate(ranked)]
    return [min(1, max(scaled[: ranked.index(p) + 1])) for p in pvalues]


def _is_in(site):
    return np.ones(N_ROWS, dtype=bool) if site is None else site == SITE


def _bessel(n_groups):
    return n_groups / (n_groups - 1) if n_groups else 1


def _score(study, run, site, rows, factors=1):
    rows = rows[_is_in(site)[rows]]
    weight = (study.weights * factors)[rows]
    with sklearn.config_context(skip_parameter_validation=True, assume_finite=True):
        return METRICS[study.metric](Y[rows], OUTPUTS[run][rows], sample_weight=weight)


@cache
def _value(study, run, site):
    return _score(study, run, site, np.arange(N_ROWS))


@cache
def _resamples(study, run, site):
    n_units = study.unit_of_row.max() + 1
    draws = Job(Uniform(n_units), lambda counts: counts, N_ROWS, SEED).evaluate(0, N_RESAMPLES)
    drawn_rows = (np.repeat(np.arange(N_ROWS), counts[study.unit_of_row]) for counts in draws.T)
    return np.array([_score(study, run, site, rows) for rows in drawn_rows])


@cache
def _slopes(study, run, site):
    """Return the derivative of the score in the weight of each unit."""
    rows, step = np.arange(N_ROWS), 1e-6
    slopes = np.zeros(study.unit_of_row.max() + 1)
    for unit in np.unique(study.unit_of_row[_is_in(site)]):
        slopes[unit] = _score(study, run, site, rows, 1 + step * (study.unit_of_row == unit))
        slopes[unit] -= _value(study, run, site)
    return slopes / step


def _tail(against):
    return (1 + against.sum()) / (1 + len(against))


def _verdict(greater, less, low, high, error, alternative):
    if alternative == "greater":
        return Verdict(greater, (low, np.inf), error)
    if alternative == "less":
        return Verdict(less, (-np.inf, high), error)
    return Verdict(min(1, 2 * min(greater, less)), (low, high), error)


def _tail_share(alternative, level):
    return (1 - level) / 2 if alternative == "two-sided" else 1 - level


def _t_test(value, variance, df, alternative, level, null, below, above):
    down, up = (stats.t(min(df, 1e9), scale=np.sqrt(variance + 1.5 * u**2)) for u in (below, above))
    share = _tail_share(alternative, level)
    ends = value - below - down.isf(share), value + above + up.isf(share)
    tails = down.sf(value - below - null), up.sf(null - value - above)
    return _verdict(*tails, *ends, np.sqrt(variance), alternative)


def _pulled(differences, weights):
    """Mix in a unit on which a difference of two AUCs is -1, the worst that it can be."""
    return (differences - weights) / (1 + weights)


def _bootstrap_test(method, value, resamples, n_groups, alternative, level, null, below, above):
    error = resamples.std(ddof=1)
    weights = exponential_weights(N_RESAMPLES, 0)[0]
    share = _tail_share(alternative, level)
    if n_groups:
        share = stats.norm.cdf(stats.t.ppf(share, n_groups - 1) * np.sqrt(_bessel(n_groups)))

    def widened(tail):
        if not n_groups:
            return tail
        return stats.t.cdf(stats.norm.ppf(tail) / np.sqrt(_bessel(n_groups)), n_groups - 1)

    def kth_smallest(values, share):
        k = int((N_RESAMPLES + 1) * share + 1e-9)
        return np.sort(values)[k - 1] if k else -np.inf

    if method == "shift" and alternative == "two-sided":
        distances = np.abs(resamples - value)
        half = widened(_tail(distances >= abs(value - null)) / 2)
        radius = -kth_smallest(-distances, 2 * share)
        return _verdict(half, half, value - radius, value + radius, error, alternative)
    if method == "shift":
        resamples = 2 * value - resamples
    lower, upper = _pulled(resamples, below * weights), -_pulled(-resamples, above * weights)
    tails = widened(_tail(lower <= null)), widened(_tail(upper >= null))
    ends = kth_smallest(lower, share), -kth_smallest(-upper, share)
    return _verdict(*tails, *ends, error, alternative)
