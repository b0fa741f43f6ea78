"""Check what BootstrapSearchCV reports against a large held-out set.

Run ``python -m benchmarks.search_quality``. The exit status is 1 if a target is missed.
"""

import argparse
import math
import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import ParameterGrid
from sklearn.tree import DecisionTreeClassifier

from skeval import BootstrapSearchCV
from skeval.exceptions import SmallSampleWarning

GRID = {"max_depth": [1, 2, 3, 4, 6, 8, 12, None], "min_samples_leaf": [1, 2, 5, 10, 20, 40]}
# Fewer of these candidates grow the same tree, and more of them are poor.
VARIED_GRID = {
    "max_depth": [2, 4, 8, None],
    "min_samples_leaf": [1, 5, 20, 50],
    "max_features": [1, "sqrt", None],
}
N_FEATURES = 10
N_HELD_OUT = 20_000


@dataclass(frozen=True)
class Setting:
    name: str
    n_rows: int
    has_signal: bool
    n_folds: int
    n_runs: int
    # Large settings have the targets on racing, and small ones those on the corrected score.
    is_large: bool = False
    is_varied: bool = False

    @property
    def grid(self) -> dict[str, list]:
        return VARIED_GRID if self.is_varied else GRID

    @property
    def title(self) -> str:
        title = f"{self.n_rows:,} rows, {'signal' if self.has_signal else 'noise'}"
        return f"{title}, varied grid" if self.is_varied else title


SETTINGS = (
    Setting("noise", 100, has_signal=False, n_folds=5, n_runs=300),
    Setting("signal", 200, has_signal=True, n_folds=5, n_runs=100),
    Setting("large", 2000, has_signal=True, n_folds=10, n_runs=16, is_large=True),
    Setting("varied", 2000, has_signal=True, n_folds=10, n_runs=16, is_large=True, is_varied=True),
)


class Run(NamedTuple):
    """One search, judged by the held-out AUC of each candidate fitted on all its rows."""

    held_out: NDArray[np.float64]
    winner_auc: float
    best_bias: float
    corrected_bias: float
    covers: bool
    width: float
    tied: NDArray[np.intp]
    n_fits: int

    @property
    def holds_best(self) -> bool:
        return bool(self.held_out[self.tied].max() == self.held_out.max())


class Mean(NamedTuple):
    value: float
    error: float

    @classmethod
    def of(cls, values: ArrayLike) -> "Mean":
        array = np.asarray(values, dtype=float)
        return cls(array.mean(), array.std(ddof=1) / math.sqrt(len(array)))

    def show(self, digits: int, sign: str = "") -> str:
        return f"{self.value:{sign}.{digits}f} ± {self.error:.{digits}f}"


def draw(rng: np.random.Generator, n_rows: int, has_signal: bool) -> tuple[NDArray, NDArray]:
    X = rng.normal(size=(n_rows, N_FEATURES)).astype(np.float32)
    signal = X[:, 0] + 0.7 * X[:, 1] + X[:, 2] * X[:, 3]
    return X, (has_signal * signal + rng.normal(size=n_rows) > 0).astype(int)


def held_out_aucs(
    grid: dict, X: NDArray, y: NDArray, X_new: NDArray, y_new: NDArray
) -> NDArray[np.float64]:
    trees = (DecisionTreeClassifier(random_state=0, **each) for each in ParameterGrid(grid))
    return np.array([roc_auc_score(y_new, t.fit(X, y).predict_proba(X_new)[:, 1]) for t in trees])


def judge(search: BootstrapSearchCV, held_out: NDArray[np.float64]) -> Run:
    truth, (low, high) = held_out[search.best_index_], search.corrected_interval_
    return Run(
        held_out=held_out,
        winner_auc=truth,
        best_bias=search.best_score_ - truth,
        corrected_bias=search.corrected_score_ - truth,
        covers=low <= truth <= high,
        width=high - low,
        tied=search.tied_indices_,
        n_fits=search.n_fits_,
    )


def simulate(setting: Setting, seed: int, index: int) -> tuple[Run, Run]:
    """Search one new training set without racing and with it, on the same folds and resamples."""
    rng = np.random.default_rng([seed, setting.n_rows, index])
    X, y = draw(rng, setting.n_rows, setting.has_signal)
    held_out = held_out_aucs(setting.grid, X, y, *draw(rng, N_HELD_OUT, setting.has_signal))
    tree, state = DecisionTreeClassifier(random_state=0), int(rng.integers(2**32))
    search = BootstrapSearchCV(
        tree, setting.grid, cv=setting.n_folds, refit=False, random_state=state
    )
    with warnings.catch_warnings(action="ignore", category=SmallSampleWarning):
        full = judge(search.fit(X, y), held_out)
        return full, judge(search.set_params(race=True).fit(X, y), held_out)


@dataclass(frozen=True)
class Findings:
    setting: Setting
    full: Sequence[Run]
    raced: Sequence[Run]

    @property
    def arms(self) -> dict[str, Sequence[Run]]:
        return {"no racing": self.full, "racing": self.raced}

    def change(self, field: str) -> Mean:
        """Return what racing adds to a field, paired by training set."""
        pairs = zip(self.raced, self.full, strict=True)
        return Mean.of([getattr(raced, field) - getattr(full, field) for raced, full in pairs])

    @property
    def auc_lost(self) -> Mean:
        gained = self.change("winner_auc")
        return Mean(0.0 - gained.value, gained.error)

    @property
    def fit_ratio(self) -> Mean:
        fits = mean(self.raced, "n_fits")
        ratio = self.full[0].n_fits / fits.value
        return Mean(ratio, ratio * fits.error / fits.value)


def mean(runs: Sequence[Run], field: str, scale: float = 1) -> Mean:
    return Mean.of([scale * getattr(run, field) for run in runs])


def score_rows(found: Findings) -> Iterator[dict[str, str]]:
    for arm, runs in found.arms.items():
        yield {
            "Data": f"{found.setting.title}, {arm}",
            "Runs": str(len(runs)),
            "Held-out AUC": f"{mean(runs, 'winner_auc').value:.3f}",
            "Bias of `best_score_`": mean(runs, "best_bias").show(3, "+"),
            "Bias of `corrected_score_`": mean(runs, "corrected_bias").show(3, "+"),
            "Coverage, %": mean(runs, "covers", 100).show(0),
            "Interval width": f"{mean(runs, 'width').value:.2f}",
        }


def tied_rows(found: Findings) -> Iterator[dict[str, str]]:
    for arm, runs in found.arms.items():
        usual_best = np.mean([run.held_out for run in runs], axis=0).argmax()
        holds_usual = Mean.of([100 * (usual_best in run.tied) for run in runs])
        yield {
            "Data": f"{found.setting.title}, {arm}",
            "Holds the run's best, %": mean(runs, "holds_best", 100).show(0),
            "Holds the best on average, %": holds_usual.show(0),
            "Candidates tied": Mean.of([len(run.tied) for run in runs]).show(1),
        }


def racing_rows(found: Findings) -> Iterator[dict[str, str]]:
    yield {
        "Data": f"{found.setting.title}, {found.setting.n_folds} folds",
        "Times fewer fits": found.fit_ratio.show(2),
        "Held-out AUC lost": found.auc_lost.show(4, "+"),
        "Bias added to `corrected_score_`": found.change("corrected_bias").show(4, "+"),
    }


def targets(found: Findings) -> Iterator[tuple[str, str, bool]]:
    """Yield each target, what was measured, and whether that meets it."""
    for arm, runs in found.arms.items():
        if not found.setting.is_large:
            bias, covers = mean(runs, "corrected_bias"), mean(runs, "covers", 100)
            yield f"{arm}: bias within 0.02", bias.show(3, "+"), abs(bias.value) <= 0.02
            yield f"{arm}: coverage at least 90%", covers.show(0), covers.value >= 90
        holds = mean(runs, "holds_best", 100)
        yield f"{arm}: the run's best is tied in at least 90%", holds.show(0), holds.value >= 90
    if found.setting.is_large:
        ratio, lost = found.fit_ratio, found.auc_lost
        yield "racing: at least 3 times fewer fits", ratio.show(2), ratio.value >= 3
        yield "racing: AUC lost under 0.002", lost.show(4, "+"), lost.value < 0.002


def target_rows(found: Findings) -> Iterator[dict[str, str]]:
    for target, measured, is_met in targets(found):
        name = f"{found.setting.title}, {target}"
        yield {"Target": name, "Measured": measured, "Met": "yes" if is_met else "NO"}


def markdown(rows: Sequence[dict[str, str]]) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def study(setting: Setting, n_runs: int | None, seed: int, n_jobs: int) -> Findings:
    tasks = (delayed(simulate)(setting, seed, i) for i in range(n_runs or setting.n_runs))
    return Findings(setting, *zip(*Parallel(n_jobs)(tasks), strict=True))


def parse_arguments() -> argparse.Namespace:
    names = [each.name for each in SETTINGS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenarios", nargs="+", choices=names, default=names)
    parser.add_argument("--runs", type=int, help="training sets for every scenario, at least 2")
    parser.add_argument("--jobs", type=int, default=1, help="processes; never changes the result")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.runs is not None and arguments.runs < 2:
        parser.error("--runs must be at least 2")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    chosen = [each for each in SETTINGS if each.name in arguments.scenarios]
    findings = [study(each, arguments.runs, arguments.seed, arguments.jobs) for each in chosen]
    for rows in (score_rows, tied_rows, racing_rows, target_rows):
        print(markdown([row for found in findings for row in rows(found)]))
    return int(not all(is_met for found in findings for *_, is_met in targets(found)))


if __name__ == "__main__":
    sys.exit(main())
