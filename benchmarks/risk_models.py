"""How often the calibration metrics, the reliability band and threshold_at hold."""

import argparse
import warnings
from functools import cache

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

from benchmarks import timing
from skeval import PairedBootstrapComparator, evaluate_predictions, leaderboard_predictions, metrics
from skeval._compare.curves import CurveInputs, measure_probabilities, reliability

SCORING = [
    "calibration_slope",
    "calibration_intercept",
    "observed_expected_ratio",
    "neg_calibration_error",
]
SETTINGS = [(n_rows, prevalence) for n_rows in (300, 2000) for prevalence in (0.05, 0.5)]
# How each model distorts the true log odds: a shift and a factor.
MODELS = {"calibrated": (0.0, 1.0), "miscalibrated": (0.5, 1.5)}
SPREAD = 1.2
NORMAL = special.ndtri((np.arange(100_000) + 0.5) / 100_000)


@cache
def level_for(prevalence):
    return optimize.brentq(lambda a: special.expit(a + SPREAD * NORMAL).mean() - prevalence, -9, 9)


def predicted(margin, model):
    shift, factor = MODELS[model]
    return special.expit(shift + factor * margin)


@cache
def truths(prevalence, model):
    margin = level_for(prevalence) + SPREAD * NORMAL
    true, chance = special.expit(margin), predicted(margin, model)
    logit = special.logit(chance)
    shift = optimize.brentq(lambda a: (true - special.expit(a + logit)).mean(), -9, 9)
    gaps = (true - chance).reshape(10, -1).mean(axis=1)
    return 1 / MODELS[model][1], shift, true.mean() / chance.mean(), -np.sqrt(np.mean(gaps**2))


def two_views(rng, n_rows, prevalence):
    """Return outcomes, and two equally good sets of true log odds that are correlated."""
    y = rng.random(n_rows) < prevalence
    noise = 0.7 * rng.normal(size=n_rows) + np.sqrt(0.51) * rng.normal(size=(2, n_rows))
    return y, special.logit(prevalence) + SPREAD * (noise + SPREAD * (y - 0.5))


def trial(n_rows, prevalence, model, seed):
    rng = np.random.default_rng(seed)
    options = {"n_resamples": 499, "random_state": seed}
    margin = level_for(prevalence) + SPREAD * rng.normal(size=n_rows)
    y = rng.random(n_rows) < special.expit(margin)
    chance = predicted(margin, model)
    result = evaluate_predictions(y, chance, scoring=SCORING, **options)
    found = [
        each.confidence_interval.low <= truth <= each.confidence_interval.high
        for each, truth in zip(result.values(), truths(prevalence, model), strict=True)
    ]
    # Without groups, the band does not depend on the resamples.
    inputs = CurveInputs.stored(y, chance, None)
    _, low, high = measure_probabilities(reliability, inputs, None, 2)["bands"]["model"]
    true = np.sort(special.expit(margin)).reshape(10, -1).mean(axis=1)
    found.append(((low <= true) & (true <= high)).all())

    y, margins = two_views(rng, n_rows, prevalence)
    chances = dict(zip("ab", predicted(margins, model), strict=True))
    table = PairedBootstrapComparator(SCORING, **options).fit_predictions(y, chances).results_
    return [*found, *(each.significant for each in table)]


def coverage(n_sets):
    names = ["Slope", "Intercept", "Ratio", "Error"]
    titles = ["Rows", "Positive", "Model", *names, "Band", *(f"False: {n.lower()}" for n in names)]
    print(f"| {' | '.join(titles)} |\n|{'---|' * len(titles)}")
    for n_rows, prevalence in SETTINGS:
        for model in MODELS:
            trials = [trial(n_rows, prevalence, model, seed) for seed in range(n_sets)]
            rates = (f"{rate:.1f}" for rate in 100 * np.mean(trials, axis=0))
            timing.row(f"{n_rows:,}", f"{prevalence:.0%}", model, *rates)


def ties(n_sets):
    print("| Rows | Positive | Model | In the tied set with its equal |\n|---|---|---|---|")
    for n_rows, prevalence in SETTINGS:
        for model in MODELS:
            held = []
            for seed in range(n_sets):
                y, margins = two_views(np.random.default_rng(seed), n_rows, prevalence)
                chances = dict(zip("ab", predicted(margins, model), strict=True))
                options = {"scoring": SCORING[3], "n_resamples": 499, "random_state": seed}
                held.append("a" in leaderboard_predictions(y, chances, **options).tied_for_best)
            timing.row(f"{n_rows:,}", f"{prevalence:.0%}", model, f"{100 * np.mean(held):.1f}")


def positive_scores(kind, rng, count):
    """Return some positive rows' scores and groups, and the true share at or above a threshold."""
    groups = np.arange(count) // 5
    own, shared = rng.normal(size=(2, count))
    if kind == "groups of 5":
        return np.sqrt(0.5) * (own + shared[groups]), groups, stats.norm.sf
    if kind == "groups that fail whole":
        scores = own - 4 * (rng.random(count) < 0.1)[groups]
        return scores, groups, lambda t: 0.9 * stats.norm.sf(t) + 0.1 * stats.norm.sf(t + 4)
    if kind == "ties":
        return np.floor(4 * own) / 4, None, stats.norm.sf
    return own, None, stats.norm.sf


def thresholds(n_sets):
    print("| Positives | Scores | Target | Met | Plain threshold met |\n" + "|---" * 5 + "|")
    for n_rows, prevalence in SETTINGS:
        count = round(n_rows * prevalence)
        for kind in ("independent", "ties", "groups of 5", "groups that fail whole"):
            n_units = count // 5 if "groups" in kind else count
            # The highest of these targets that so many rows or groups can guarantee.
            target = max(each for each in (0.3, 0.8, 0.9, 0.95) if each**n_units <= 0.05)
            met, plain = [], []
            for seed in range(n_sets):
                scores, groups, sensitivity = positive_scores(
                    kind, np.random.default_rng(seed), count
                )
                rows = {"y_true": np.ones(count), "y_score": scores, "sensitivity": target}
                plain.append(sensitivity(metrics.threshold_at(**rows, confidence_level=None)))
                met.append(sensitivity(metrics.threshold_at(**rows, groups=groups)))
            shares = np.mean(np.array([met, plain]) >= target, axis=1)
            timing.row(f"{count:,}", kind, f"{target:.0%}", *(f"{100 * s:.1f}" for s in shares))


def peers():
    import statsmodels.api as sm
    from dcurves import dca

    from skeval.plot import DecisionCurveDisplay

    def refit(y, chance):
        return sm.Logit(y, sm.add_constant(special.logit(chance))).fit(disp=0, tol=1e-12).params[1]

    gaps = []
    for seed, (n_rows, prevalence) in enumerate(SETTINGS * 25):
        y, (margin, _) = two_views(np.random.default_rng(seed), n_rows, prevalence)
        chance = predicted(margin, "miscalibrated")
        family = sm.families.Binomial()
        shifted = sm.GLM(y, np.ones(n_rows), family, offset=special.logit(chance)).fit(tol=1e-12)
        gaps.append(metrics.calibration_slope(y, chance) - refit(y, chance))
        gaps.append(metrics.calibration_intercept(y, chance) - shifted.params[0])
    print(f"Largest gap to statsmodels: {np.abs(gaps).max():.1e}")

    rng = np.random.default_rng(0)
    y, (margin, _) = two_views(rng, 10_000, 0.2)
    chance = predicted(margin, "miscalibrated")
    levels, ours = DecisionCurveDisplay.from_predictions(y, chance, n_resamples=None).curves[
        "model"
    ]
    frame = pd.DataFrame({"y": y, "risk": chance})
    theirs = dca(frame, "y", ["risk"], thresholds=levels).query("model == 'risk'")["net_benefit"]
    print(f"Largest gap to dcurves: {np.abs(ours - theirs.to_numpy()).max():.1e}")

    timing.header()
    ours = timing.seconds(lambda: evaluate_predictions(y, chance, scoring="calibration_slope"))
    resamples = rng.integers(len(y), size=(200, len(y)))
    theirs = timing.seconds(lambda: [refit(y[rows], chance[rows]) for rows in resamples], 1)
    work = "The calibration slope, 10,000 rows and 9,999 resamples"
    timing.faster(work, "Refitting with statsmodels", ours, theirs * 9999 / 200, 50)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["coverage", "ties", "thresholds", "peers"])
    parser.add_argument("--sets", type=int, default=2000)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.part == "peers":
        peers()
    else:
        {"coverage": coverage, "ties": ties, "thresholds": thresholds}[arguments.part](
            arguments.sets
        )
