"""What must hold for every metric."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import polars as pl
import pytest

from skeval import metrics
from skeval._inputs.arrays import InputArray
from skeval._inputs.predictions import Predictions
from skeval._kernels.base import Units
from skeval.metrics._definition import METRICS
from tests.helpers import close, noisy_labels, small_samples

pytestmark = small_samples


@dataclass
class Case:
    name: str
    task: str
    options: dict = field(default_factory=dict)

    def __str__(self):
        return "-".join(map(str, [self.name, self.task, *self.options.values()]))

    @property
    def function(self):
        return getattr(metrics, self.name)

    @property
    def takes(self):
        return METRICS[self.function].defaults

    def __call__(self, y, output, **more):
        return self.function(y, output, **self.options | more)

    def inputs(self, n=60):
        rng = np.random.default_rng(n)
        y = rng.permutation(np.arange(n) % (3 if self.task.startswith("class") else 2))
        if self.task in ("binary", "classes"):
            return y, noisy_labels(rng, y, 0.6)
        if self.task == "scores":
            return y, np.round((y + 2 * rng.random(n)) / 3, 1 if n < 100 else 4)
        if self.task == "chances":
            return y, (1 + y + 6 * rng.random(n) ** 3) / 9
        if self.task == "class scores":
            votes = rng.integers(1, 5, size=(n, 3)) + np.eye(3)[y]
            return y, votes / votes.sum(axis=1, keepdims=True)
        if self.task == "grades":
            return rng.integers(-1, 3, size=n), rng.integers(-1, 7, size=n).astype(float)
        if self.task == "values":
            return y + rng.normal(size=n), y + rng.normal(size=n)
        y = rng.permuted(np.tile([1, 1, 0, 0], (n, 1)), axis=1)
        noise = rng.random(y.shape)
        return y, np.round(y + 2 * noise, 1) if self.task == "label scores" else y ^ (noise < 0.3)


RATIOS = {f"{name}_score": {} for name in ("precision", "recall", "specificity", "npv", "f1")}
RATIOS["fbeta_score"] = {"beta": 2}
AVERAGES = ["macro", "micro", "weighted"]
AREAS = ["roc_auc_score", "average_precision_score"]
ERRORS = ["mean_absolute_error", "mean_squared_error", "root_mean_squared_error", "r2_score"]
RANKED = [name for name in metrics.__all__ if name.endswith("_at_k")]
POINTS = {
    "sensitivity_at_specificity": {"specificity": 0.8},
    "recall_at_fpr": {"fpr": 0.25},
    "specificity_at_sensitivity": {"sensitivity": 0.8},
    "precision_at_recall": {"recall": 0.6},
    "recall_at_precision": {"precision": 0.8},
}
CASES = [
    *(Case(name, "binary", own) for name, own in RATIOS.items()),
    *(Case(n, "classes", own | {"average": a}) for n, own in RATIOS.items() for a in AVERAGES),
    *(Case("f1_score", "labels", {"average": a}) for a in [*AVERAGES, "samples"]),
    Case("specificity_score", "labels", {"average": "macro"}),
    *(
        Case(n, "classes")
        for n in ["accuracy_score", "balanced_accuracy_score", "matthews_corrcoef"]
    ),
    Case("accuracy_score", "labels"),
    Case("mean_cost", "binary", {"fn": 5}),
    Case("net_benefit_score", "scores", {"threshold": 0.4}),
    *(Case(name, "scores", own) for name, own in POINTS.items()),
    *(Case(name, "scores") for name in ("gini_score", "ks_score")),
    Case("odds_ratio_score", "binary", {"correction": 0.5}),
    *(Case(n, "scores") for n in [*AREAS, "lift_score", "gain_score"]),
    *(Case(n, t) for n in ["log_loss", "brier_score_loss"] for t in ["scores", "class scores"]),
    Case("roc_auc_score", "scores", {"max_fpr": 0.3}),
    *(Case(n, "class scores", {"average": a}) for n in AREAS for a in AVERAGES),
    *(Case(n, "label scores", {"average": a}) for n in AREAS for a in [*AVERAGES, "samples"]),
    *(Case(AREAS[0], "class scores", {"multi_class": "ovo", "average": a}) for a in AVERAGES[::2]),
    *(Case(name, "grades", {"k": k}) for name in RANKED for k in (None, 5)),
    *(Case(name, "label scores", {"k": 2}) for name in RANKED),
    *(Case(name, "values") for name in ERRORS),
    Case("observed_expected_ratio", "scores"),
]
# A resample of these keeps the fit, or the bins, of the whole test set.
FITTED = [Case("calibration_slope", "chances"), Case("calibration_intercept", "chances")]
BINNED = [Case("calibration_error", "chances"), Case("calibration_error", "class scores")]
EVERY_CASE = [*CASES, *FITTED, *BINNED]
WEIGHTED = [case for case in CASES + FITTED if case.name not in RANKED]


def every(cases):
    return pytest.mark.parametrize("case", cases, ids=str)


def kernel_of(case, y, output, weight=None):
    declared = METRICS[case.function]
    sample = Predictions.read(declared.response, y, InputArray(output, "output"), weight)
    return declared.prepare(sample, **declared.options(case.options))


def test_no_metric_is_left_out():
    public = {function for function in METRICS if function.__name__ in metrics.__all__}
    assert {case.function for case in EVERY_CASE} == public


@every(EVERY_CASE)
def test_row_order(case):
    y, output = case.inputs()
    order = np.random.default_rng(0).permutation(len(y))
    close(case(y[order], output[order]), case(y, output))


@every([case for case in CASES if case.task in ("binary", "classes", "scores", "class scores")])
@pytest.mark.parametrize("names", [["é", "b", "中"], [10**18, -7, 3]])
def test_label_renaming(case, names):
    y, output = case.inputs()
    names = np.array(names)
    more = {"binary": {"pos_label": names[1]}, "class scores": {"labels": names}}
    more["scores"] = more["binary"]
    renamed = output if "scores" in case.task else names[output]
    close(case(names[y], renamed, **more.get(case.task, {})), case(y, output))


@every(EVERY_CASE)
def test_containers(case):
    y, output = case.inputs()
    for wrap in (np.ndarray.tolist, pd.DataFrame, pl.DataFrame, np.asfortranarray):
        assert case(wrap(y), wrap(output)) == pytest.approx(case(y, output), rel=1e-14)


@every(WEIGHTED)
def test_whole_weights_are_repeated_rows(case):
    y, output = case.inputs()
    weight = np.random.default_rng(0).integers(1, 4, size=len(y))
    repeated = np.repeat(y, weight, axis=0), np.repeat(output, weight, axis=0)
    close(case(y, output, sample_weight=weight), case(*repeated))


@every([*CASES, *(Case(name, "grades", {"k": 5, "ties": "first"}) for name in RANKED)])
@pytest.mark.parametrize(
    ("n", "n_units", "weighted"),
    [(12, 12, False), (60, 60, True), (60, 9, False), (60, 9, True), (4000, 4000, False)],
)
def test_the_fast_path_equals_recomputing_from_copied_rows(case, n, n_units, weighted):
    rng = np.random.default_rng(0)
    y, output = case.inputs(n)
    if case.task == "grades":
        output[output < 0] = -np.inf
    # The smallest weight, which is the unit of a correction, is then in every resample.
    weight = np.maximum(rng.random(n), 0.6) if weighted and case.name not in RANKED else None
    unit = np.arange(n) % n_units
    counts = rng.multinomial(n_units, [1 / n_units] * n_units, size=2 if n > 100 else 6).T
    units = Units(n_units, None if n == n_units else unit)
    fast = kernel_of(case, y, output, weight).bind(units)(counts.astype(np.int16))
    for value, column in zip(fast, counts.T, strict=True):
        rows = np.repeat(np.arange(n), column[unit])
        more = {} if weight is None else {"sample_weight": weight[rows]}
        more |= {"labels": [0, 1, 2]} if case.task == "class scores" else {}
        close(value, case(y[rows], output[rows], **more))


@every(CASES)
def test_pooling_two_models_keeps_each_ones_score(case):
    y, output = case.inputs()
    other = np.roll(output, 1, axis=0)
    pooled = kernel_of(case, y, output).pooled(kernel_of(case, y, other))
    halves = np.repeat(np.eye(2, dtype=int), len(y), axis=0)
    close(pooled.bind(Units(2 * len(y)))(halves), [case(y, output), case(y, other)])


@every(CASES + FITTED)
@pytest.mark.parametrize("weighted", [False, True])
def test_influence_is_what_leaving_a_row_out_takes_away(case, weighted):
    n, rng = 600, np.random.default_rng(0)
    y, output = case.inputs(n)
    output = output.round(1) if case.task == "scores" and "loss" not in case.name else output
    weight = rng.random(n) + 0.5 if weighted and case.name not in RANKED else None
    influence = kernel_of(case, y, output, weight).influence()
    if influence is None:
        has_a_cut = "max_fpr" in case.options or "fraction" in case.takes
        assert case.task == "grades" or has_a_cut or case.name in (*POINTS, "ks_score")
        return

    def on(rows):
        more = {} if weight is None else {"sample_weight": weight[rows]}
        return case(y[rows], output[rows], **more)

    # Halfway between leaving the row out and counting it twice, which cancels the curvature.
    every_row, tried = np.arange(n), rng.choice(n, 8)
    expected = [(on(np.append(every_row, i)) - on(np.delete(every_row, i))) / 2 for i in tried]
    np.testing.assert_allclose(influence[tried], expected, atol=0.01 * np.abs(influence).max())
