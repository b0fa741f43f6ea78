"""Every note that a test set is too small, or too dependent, for its intervals and p-values."""

import math
from collections.abc import Sequence

import numpy as np

from skeval._evidence.scores import ModelScore, Pair
from skeval._inference.corrections import JointScores
from skeval._inference.distribution import SamplingDistribution, TestResult
from skeval._inference.significance import METHODS
from skeval._inference.small_samples import MIN_CHANGED_QUERIES, MIN_DISAGREEMENTS, Concordance
from skeval._inputs.arrays import InputArray
from skeval._inputs.options import listed
from skeval._inputs.predictions import ranks_below_chance
from skeval._inputs.slices import Slice
from skeval._kernels.base import Kernel
from skeval._notes import Note, Notes, UndefinedError, quieted
from skeval._resampling.design import SamplingDesign
from skeval._results.wording import MOST_SLICES, more_resamples
from skeval._scoring.bound_metric import BoundMetric
from skeval._scoring.callables.inspection import bound_options
from skeval._typing import Floats, Label
from skeval.metrics._custom import MadeMetric

MIN_GROUPS = 30
MIN_OUTCOMES = 10
MIN_RUNS = 5
# For each kind of a kernel's row counts: the least that is enough, and what to say below it.
_ROW_COUNTS = {
    "true rows": (
        20,
        "class {label!r} is in only {size} of the rows (fewer than {least}). Collect more of it, "
        "or merge it with another",
    ),
    "predicted rows": (
        20,
        "class {label!r} is predicted for only {size} of the rows (fewer than {least}). Collect "
        "more rows, or use an F-score",
    ),
    "rarest side": (
        50,
        "the rarest class is in only {size} of the rows (fewer than {least}). Collect more of it",
    ),
    "beyond the cut": (
        10,
        "only {size} of the rows set its threshold (fewer than {least}). Collect more, or choose a "
        "less extreme condition",
    ),
    "kept queries": (
        MIN_GROUPS,
        "empty='skip' leaves only {size} of the queries (fewer than {least}). Judge more queries",
    ),
    "top of one list": (
        math.inf,
        "it rests on the top {size} rows of one list, where a test has very little power. Use a "
        "mean over queries, or a fraction such as 'lift@10%'",
    ),
    "certain": (
        math.inf,
        "{size} of the rows have a probability of exactly 0 or 1, and one such error, seen or not, "
        "outweighs dozens of others. Clip the probabilities, or use 'neg_brier_score'",
    ),
}


def few_groups(design: SamplingDesign, weight: Floats | None) -> Notes:
    effective = design.n_groups or 0
    if design.unit != "groups" or effective >= MIN_GROUPS:
        return []
    count = design.units.count
    finding = f"There are only {count} groups"
    if design.groups and weight is not None and not weight.all():
        count = len(np.unique(design.groups.codes[weight > 0]))
        finding = f"There are only {count} groups with weight"
    if count >= MIN_GROUPS:
        finding = f"The {count:,} groups are so unequal that they count as {math.floor(effective)}"
    text = (
        f"{finding} (fewer than {MIN_GROUPS}), so intervals and p-values are wide and rough. "
        "Collect more groups; more rows in the same ones will not help."
    )
    return [Note("few groups", text, "the groups")]


def order_across_folds() -> Notes:
    text = (
        "Neighbouring rows are alike, as rows in time order or in clusters are, and the shuffled "
        "folds train on the neighbours of each test row. So the scores are for further rows among "
        "these. For later rows, pass cv=TimeSeriesSplit(); for new clusters, pass groups=."
    )
    return [Note("shuffled folds", text)]


def short_series(length: int, wanted: int) -> Notes:
    text = (
        f"Rows stay alike for so long that the series holds too few blocks of {wanted}. Blocks of "
        f"{length} were used, so the intervals are rough. Collect a longer series."
    )
    return [Note("short series", text)]


def undefined_in_slice(metric: str, bound: BoundMetric, error: ValueError) -> Notes:
    if isinstance(error, UndefinedError):
        text = (
            f"{metric} is undefined: {error.reason}. Merge the slice with another, or collect "
            "more of it."
        )
    elif isinstance(bound.function, MadeMetric) or not bound.metric.is_builtin:
        text = f"{metric} has no value, because your function raised {error!r}."
    else:
        text = f"{metric} could not be computed: {error}"
    return [Note("undefined slice", text, metric)]


def undefined_mean(metric: str, slices: Sequence[str]) -> Notes:
    text = (
        f"The mean of {metric} over slices is undefined, because {metric} is undefined on "
        f"{listed(slices)}. Merge such a slice with another, leave its rows out, or pass "
        "average='rows'."
    )
    return [Note("undefined slice", text)]


def about_mean_over_slices(n_slices: int) -> Notes:
    text = (
        f"The overall score is the unweighted mean of {n_slices:,} slices. Its interval is for "
        "new rows of these slices, not for other slices. To ask which model is better on data "
        "sets like these, make each data set one row, as in compare_predictions(None, scores_a, "
        "scores_b)."
    )
    return [Note("remark", text)]


def tiny_slices(slices: Sequence[Slice]) -> Notes:
    """Note a column of amounts that was passed as it is."""
    for column in dict.fromkeys(each.column for each in slices):
        own = [each for each in slices if each.column == column]
        value = own[0].label[1] if isinstance(own[0].label, tuple) else own[0].label
        usual = np.median([len(each.rows) for each in own])
        if isinstance(value, int | float) and len(own) > MOST_SLICES and usual < MIN_GROUPS:
            text = (
                f"{'by' if column is None else repr(column)} has {len(own):,} different numbers, "
                f"so its slices usually have only {usual:g} rows. To cut it into a few ranges, "
                "pass by=make_slices(X)."
            )
            return [Note("information", text)]
    return []


def rows_of_one_group() -> Notes:
    text = "It has only one group, so its rows are resampled. The result is about that group alone."
    return [Note("remark", text)]


def different_classes(pair: Pair) -> Notes:
    """Say why there is no gap between two means that are not over the same classes."""
    bound = pair.a.model.bound
    options = bound_options(bound.function) | bound.options
    is_over_classes = options.get("average") == "macro" or "balanced_accuracy" in bound.name
    truths = pair.a.eval_set.truth, pair.b.eval_set.truth
    if not is_over_classes or bound.is_ranking or truths[0].is_continuous:
        return []
    in_a, in_b = (set(_classes_in(truth)) for truth in truths)
    unshared = in_a ^ in_b
    if options.get("labels") is not None:
        unshared &= set(options["labels"])
    if not unshared:
        return []
    text = (
        f"{pair.a.metric} is a mean over classes, and only one of two slices has "
        f"{listed(sorted(unshared))}, so they have no gap. Name the "
        "classes that both have, as in make_scorer('f1_macro', labels=[...]), or compare the "
        "slices' per_class tables."
    )
    return [Note("undefined slice", text, pair.a.metric)]


def _classes_in(truth: InputArray) -> Sequence[Label]:
    if truth.is_matrix:
        return list(np.flatnonzero(truth.indicator.sum(axis=0)).tolist())
    return truth.labels.classes


def few_rows_of_a_kind(metric: str, kernel: Kernel) -> Notes:
    for kind, counts, labels in kernel.row_counts():
        least, template = _ROW_COUNTS[kind]
        fewest = int(np.argmin(counts))
        size = int(counts[fewest] + 1e-9)
        if size < least:
            reason = template.format(least=least, size=size, label=labels[fewest])
            return [Note(kind, f"Results for {metric} are rough: {reason}.", metric, size)]
    return []


def few_runs(name: str, count: int) -> Notes:
    if count >= MIN_RUNS:
        return []
    text = (
        f"{name!r} has only {count} runs (fewer than {MIN_RUNS}), which say little about the "
        "variance of training. Train it with more seeds."
    )
    return [Note("few runs", text, repr(name), count)]


def means_over_runs() -> Notes:
    text = "Scores are means over runs, and the intervals allow for the variation between runs."
    return [Note("remark", text)]


def trained_once(score: ModelScore) -> Notes:
    if score.model.parts:
        return []
    text = (
        f"{score.name!r} is a single training, so its variance from training is taken to be 0. "
        "The result is about this fitted model, not about its recipe; for that, pass its Runs."
    )
    return [Note("remark", text, repr(score.name))]


def of_score(score: ModelScore) -> Notes:
    outcomes = score.adjustment.outcomes(score.value)
    if not outcomes:
        return _dominant_units(score)
    rarer = min(outcomes, key=outcomes.__getitem__)
    count = outcomes[rarer]
    if round(count) >= MIN_OUTCOMES:
        return []
    text = (
        f"{score.name!r} is {rarer} on {count:.0f} of the rows that {score.metric} counts (fewer "
        f"than {MIN_OUTCOMES}). Its interval allows for outcomes that were not seen, and is rough; "
        "report the interval, not the score alone."
    )
    return [Note("few outcomes", text, score.title, count)]


def below_chance(score: ModelScore, interval: tuple[float, float]) -> Notes:
    # One of many slices may well be below chance by luck.
    is_slice = score.design.whole is not None
    if not isinstance(score.adjustment, Concordance) or is_slice or not interval[1] < 0.5:
        return []
    return ranks_below_chance(score.name, score.metric, score.value)


def fixed_classes(score: ModelScore, distribution: SamplingDistribution) -> Notes:
    if not score.has_fixed_classes or not abs(distribution.bias) > distribution.standard_error / 4:
        return []
    text = (
        "Every class has the same number of rows, and resampling those counts biases "
        f"{score.metric}. If the test set was built that way, pass stratify=True."
    )
    return [Note("fixed classes", text, score.metric)]


def small_classes(score: ModelScore) -> Notes:
    """Without resamples, nothing measures the bias of a mean of many small ratios."""
    if not score.kernel.is_biased:
        return []
    truth = score.eval_set.truth
    sizes = truth.indicator.sum(axis=0) if truth.is_matrix else truth.labels.counts
    # The squared ratio of the bias to the standard error is about an eighth of this sum.
    if (1 / sizes[sizes > 0]).sum() < 0.5:
        return []
    text = (
        f"{score.metric} is a mean over many small classes, whose biases add up and move its "
        "interval. Collect more rows of each."
    )
    return [Note("small classes", text, score.metric)]


def of_difference(pair: Pair) -> Notes:
    """Give the most telling reason, if any, why a difference rests on too little."""
    return few_disagreements(pair) or _few_changed_queries(pair) or _dominant_units(pair)


def few_disagreements(pair: Pair) -> Notes:
    count = pair.n_disagreements
    if count >= MIN_DISAGREEMENTS:
        return []
    in_all = np.count_nonzero(pair.differs)
    kind = "identical"
    finding = "give identical predictions"
    if in_all:
        kind = "few disagreements"
        which = f" that {pair.a.metric} counts" if count < in_all else ""
        finding = f"disagree on only {count} of the rows{which} (fewer than {MIN_DISAGREEMENTS})"
        if not count:
            finding = f"agree on all the rows{which}"
        if count == len(pair.differs):
            finding = f"are compared on only {count} rows"
    if pair.a.design.whole is not None:
        kind = "few disagreements in a slice"
    text = (
        f"{pair.names} {finding}, so this test set says little about how they differ. Collect "
        "more rows. Until then, rely only on a gate or another test against a margin, which allows "
        "for this."
    )
    return [Note(kind, text, pair.names, count)]


def _few_changed_queries(pair: Pair) -> Notes:
    count = pair.n_changed_queries
    if count is None or count >= MIN_CHANGED_QUERIES:
        return []
    text = (
        f"{pair.names} differ in {pair.a.metric} on only {count} of the queries (fewer than "
        f"{MIN_CHANGED_QUERIES}), so a rare large loss may not have shown. Judge more queries."
    )
    return [Note("few queries", text, f"{pair.names} in {pair.a.metric}", count)]


def _dominant_units(subject: ModelScore | Pair) -> Notes:
    """Name the rows or groups that decide a result, if a few do."""
    influence = subject.influence
    if influence is None or not influence.is_dominated:
        return []
    design = influence.design
    units = influence.most_influential
    unit = "groups" if design.groups else "rows"
    if not units.size:
        finding = f"None of the {unit} moves {subject.title}"
    elif design.groups:
        ids = listed(design.groups.classes[code] for code in units)
        finding = f"A few groups decide {subject.title}, especially {ids}"
    else:
        positions = units if design.origin is None else design.origin[units]
        places = listed(positions.tolist())
        finding = f"A few rows decide {subject.title}, especially those at positions {places}"
    text = (
        f"{finding}, so its interval is unreliable. Check the {unit} for faults, collect "
        "more, or use a metric that no single row can move far."
    )
    return [Note("dominant rows", text, subject.title, influence.degrees_of_freedom)]


def of_test(metric: str, tested: TestResult) -> Notes:
    difference = tested.distribution
    if difference.resamples is not None:
        return undefined_resamples(metric, difference)
    if difference.standard_error != 0 or tested.pvalue == 1:
        return []
    text = (
        f"The difference in {metric} does not vary at all, so its standard error is 0 and the "
        "p-value overstates the evidence. Collect more data."
    )
    return [Note("no variance", text, metric)]


def notes_on_verdict(notes: Notes, tested: TestResult, is_significant: bool) -> Notes:
    """Warn of a small sample only if it puts a finding at risk."""
    if is_significant and not _is_clear(tested):
        return list(notes)
    return quieted(notes)


def _is_clear(tested: TestResult) -> bool:
    """Whether the interval would exclude the null even with its bounds twice as far out."""
    if tested.interval is None:
        return False
    low, high = (2 * bound - tested.distribution.value for bound in tested.interval)
    return not low <= tested.hypothesis.null <= high


def undefined_resamples(metric: str, distribution: SamplingDistribution) -> Notes:
    count = distribution.n_undefined
    if distribution.resamples is None or not count:
        return []
    text = (
        f"{metric} is undefined on {count:,} of {len(distribution.resamples):,} resamples, "
        "which widens its interval. Collect more data. If a class is rare, collect more rows of "
        "that class."
    )
    return [Note("undefined resamples", text, metric, -count)]


def better_method(method: str, notes: Notes) -> Notes:
    needs_large_sample = method in ("percentile", "shift", "delta", "delong")
    if not needs_large_sample or not any(note.is_about_sample_size for note in notes):
        return []
    text = f"The {METHODS[method].title} needs a large sample. Use method='adjusted', the default."
    return [Note("better method", text.replace("paired ", ""))]


def cannot_be_significant(smallest_pvalue: float, n_resamples: int, needed: float) -> Notes:
    text = (
        f"No difference could be significant: with {n_resamples:,} resamples the smallest possible "
        f"adjusted p is {smallest_pvalue:.2g}. {more_resamples(needed)}"
    )
    return [Note("few resamples", text, "the resamples")]


def untested_ties(metric: str, joint: JointScores) -> Notes:
    if not joint.is_untested:
        return []
    fix = "Raise n_resamples."
    if joint.n_undefined:
        fix = (
            f"The score is undefined on {joint.n_undefined:,} of them: collect more of a rare "
            "class or, in a search, use fewer, larger folds."
        )
    text = (
        f"{joint.n_resamples:,} resamples cannot rule any model out on {metric}, so all count as "
        f"tied. {fix}"
    )
    return [Note("few resamples", text, metric)]


def same_on_every_fold(names: str) -> Notes:
    text = f"{names} score the same on every fold. Check that they are different models."
    return [Note("few disagreements", text, names)]


def only_by_repeats(metric: str, names: str, pvalue: float, n_folds: int) -> Notes:
    text = (
        f"The difference in {metric} between {names} is significant only because the folds are "
        f"repeated, which adds no rows: counted as {n_folds} folds, p is {pvalue:.2g}. Confirm it "
        "on more data."
    )
    return [Note("repeats", text, f"{names} in {metric}", -pvalue)]


def left_out_folds(metric: str, folds: Sequence[int], cause: str = "") -> Notes:
    text = f"Folds {listed(folds)} are left out, as {metric} is undefined there. {cause}"
    return [Note("undefined value", text.strip())]


def about_cross_validation(n_repeats: int, is_in_time_order: bool) -> Notes:
    text = (
        "The scores are from held-out folds. They estimate how a model fitted to all these rows "
        "will score on new ones."
    )
    notes = [Note("remark", text)]
    if n_repeats == 1 and not is_in_time_order:
        text = (
            "One pass through the folds cannot show how much refitting changes a model, so the "
            "intervals may be too narrow. Pass a number of folds as cv, which repeats them five "
            "times, or a repeated splitter."
        )
        notes.append(Note("one repeat", text))
    return notes
