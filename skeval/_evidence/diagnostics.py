"""Every warning that a test set is too small, or too dependent, for its intervals and p-values."""

import math
from collections.abc import Sequence

import numpy as np

from skeval._evidence.influence import Influence
from skeval._evidence.pair import Pair
from skeval._inference.hypothesis import SignificanceResult
from skeval._inference.resampled import Resampled
from skeval._inference.small_samples import Proportion
from skeval._inputs.options import listed
from skeval._kernels.base import Kernel, Units
from skeval._notes import Note, Notes
from skeval._resampling.design import SamplingDesign
from skeval._results.wording import more_resamples
from skeval._scoring.scored_model import ScoredModel
from skeval._typing import Floats, Ints

MIN_GROUPS = 30
MIN_DEGREES_OF_FREEDOM = 30
MIN_DISAGREEMENTS = 10
MIN_CHANGED_QUERIES = 20
MIN_OUTCOMES = 10
MIN_RUNS = 5
# For each count that a kernel rests on: the least that is enough, and what to say below it.
_CAUTIONS = {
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


def _note(kind: str, text: str, subject: str = "", size: float = 0) -> Notes:
    return [Note(kind, text, subject, size)]


def undefined_in_slice(metric: str, error: Exception) -> Notes:
    # The reason without the advice, which is for a whole test set.
    reason = str(error).split("nothing to resample: ")[-1].split(". ")[0]
    text = f"{metric} is undefined: {reason}. Merge the slice with another, or collect more of it."
    return _note("undefined slice", text, metric)


def few_runs(name: str, count: int) -> Notes:
    if not 1 < count < MIN_RUNS:
        return []
    return _note(
        "few runs",
        f"{name!r} has only {count} runs (fewer than {MIN_RUNS}), which say little about the "
        "variance of training. Train it more often.",
        repr(name),
        count,
    )


def few_groups(design: SamplingDesign, weight: Floats | None) -> Notes:
    if design.unit != "groups" or (effective := design.n_groups or 0) >= MIN_GROUPS:
        return []
    count, unit = design.units.count, "groups"
    if design.groups and weight is not None and not weight.all():
        count, unit = len(np.unique(design.groups.codes[weight > 0])), "groups with weight"
    finding = f"There are only {count} {unit}"
    if count >= MIN_GROUPS:
        finding = f"The {count:,} groups are so unequal that they count as {math.floor(effective)}"
    return _note(
        "few groups",
        f"{finding} (fewer than {MIN_GROUPS}), so intervals and p-values are wide and rough. "
        "Collect more groups; more rows in the same ones will not help.",
        "the groups",
    )


def undeclared_order(inflation: float) -> Notes:
    return _note(
        "undeclared order",
        "Neighbouring rows are alike, as rows in time order or in clusters are, so the intervals "
        f"should be at least {math.sqrt(inflation):.1f} times as wide, and p-values are too small. "
        "Pass block_length='auto' for time order, or groups= for clusters.",
    )


def short_blocks(length: int, wanted: int, longest: int) -> Notes:
    fix = "Pass block_length='auto'" if wanted <= longest else "Collect a longer series"
    return _note(
        "short blocks",
        f"Rows stay alike for longer than blocks of {length} allow for, so the intervals are too "
        f"narrow; blocks of {wanted} would do. {fix}.",
    )


def too_small(metric: str, kernel: Kernel) -> Notes:
    for caution in kernel.cautions():
        least, text = _CAUTIONS[caution.kind]
        if caution.size < least:
            reason = text.format(least=least, **caution._asdict())
            return _note(
                caution.kind, f"Results for {metric} are rough: {reason}.", metric, caution.size
            )
    return []


def doubts(metric: str, kernel: Kernel, units: Units) -> Notes:
    if (reason := kernel.doubt(units)) is None:
        return []
    text = f"Resampling {metric} gives wrong results: {reason}."
    return _note("not resamplable", text, metric)


def undefined(metric: str, values: Floats) -> Notes:
    if not (count := int(np.count_nonzero(np.isnan(values)))):
        return []
    text = (
        f"{metric} is undefined on {count:,} of {len(values):,} resamples. They count as "
        "extreme values, against any finding; more rows of the rare class would help."
    )
    return _note("undefined resamples", text, metric, -count)


def is_fragile(influence: Influence) -> bool:
    """Whether so few units make up the variance that resampling them cannot be trusted."""
    design = influence.design
    # Groups are widened as if each added a degree of freedom, which leaves room for far fewer.
    enough = (design.n_groups or 0) / 3 if design.unit == "groups" else math.inf
    return influence.degrees_of_freedom < min(MIN_DEGREES_OF_FREEDOM, enough)


def few_rows(subject: str, influence: Influence) -> Notes:
    """The general check, which names the rows or groups that decide a result."""
    if not is_fragile(influence):
        return []
    groups, leaders = influence.design.groups, influence.leaders.tolist()
    unit = "groups" if groups else "rows"
    if not leaders:
        finding = f"None of the {unit} moves {subject}"
    elif groups:
        finding = (
            f"A few groups decide {subject}, above all {listed(groups.classes[i] for i in leaders)}"
        )
    else:
        places = (
            leaders
            if influence.design.origin is None
            else influence.design.origin[leaders].tolist()
        )
        finding = f"A few rows decide {subject}, above all those at positions {listed(places)}"
    return _note(
        "dominant rows",
        f"{finding}, so its interval may be far too narrow. Check the {unit} for faults, collect "
        "more, or use a metric that no single row can move far.",
        subject,
        influence.degrees_of_freedom,
    )


def of_score(
    metric: str, name: str, model: ScoredModel, influence: Influence, unless_mended: bool = False
) -> Notes:
    """Check one model's score. The interval of a proportion or an AUC is mended as well."""
    subject, basis = f"the {metric} of {name!r}", (model.runs or [model])[0].basis
    if basis is not None and unless_mended:
        return []
    if not isinstance(basis, Proportion) or model.kernel.is_relative:
        return few_rows(subject, influence)
    share = model.score - basis.worst
    outcome, count = min(
        ("wrong", (1 - share) * basis.size / basis.miss),
        ("right", share * basis.size),
        key=lambda each: each[1],
    )
    if round(count) >= MIN_OUTCOMES:
        return []
    return _note(
        "few outcomes",
        f"{name!r} is {outcome} on {count:.0f} of the rows that {metric} counts (fewer than "
        f"{MIN_OUTCOMES}). Its interval allows for outcomes that were not seen, and is rough; "
        "report the interval, not the score alone.",
        subject,
        count,
    )


def fixed_classes(metric: str, score: Resampled) -> Notes:
    if not abs(score.bias) > score.standard_error / 4:
        return []
    return _note(
        "fixed classes",
        f"Every class has the same number of rows, and resampling those counts biases {metric}. "
        "If the test set was built that way, pass stratify=True.",
        metric,
    )


def small_classes(metric: str, sizes: Ints) -> Notes:
    # The squared ratio of the bias to the standard error is about an eighth of this sum.
    if (1 / sizes).sum() < 0.5:
        return []
    text = (
        f"{metric} is a mean over many small classes, whose biases add up and move its interval. "
        "Collect more rows of each."
    )
    return _note("small classes", text, metric)


def too_small_for_delta(notes: Notes) -> Notes:
    if not any(note.is_about_sample_size for note in notes):
        return []
    text = "The delta method needs a large sample. Use the bootstrap, method='percentile'."
    return _note("delta", text)


def of_difference(pair: Pair, influence: Influence | None, weight: Floats | None) -> Notes:
    """Give the most telling reason, if any, why a difference rests on too little."""
    subject = f"the difference in {pair.metric} between {pair.names[0]!r} and {pair.names[1]!r}"
    notes = _few_disagreements(pair, weight) or _few_changed_queries(pair)
    return notes or ([] if influence is None else few_rows(subject, influence))


def _few_disagreements(pair: Pair, weight: Floats | None) -> Notes:
    reads = pair.a.kernel.reads()
    matters = pair.differs if reads is True else pair.differs & reads
    count = int(np.count_nonzero(matters if weight is None else weight[matters]))
    if count >= MIN_DISAGREEMENTS:
        return []
    finding = "give identical predictions"
    if in_all := np.count_nonzero(pair.differs):
        which = f" that {pair.metric} counts" if count < in_all else ""
        finding = f"disagree on only {count} of the rows{which} (fewer than {MIN_DISAGREEMENTS})"
    return _note(
        "few disagreements" if in_all else "identical",
        f"{pair.title} {finding}, so this test set says little about how they differ. Collect "
        "more rows, or test against a margin with null_difference.",
        pair.title,
        count,
    )


def _few_changed_queries(pair: Pair) -> Notes:
    if not pair.a.bound.is_ranking:
        return []
    a, b = pair.a.kernel.row_values(), pair.b.kernel.row_values()
    if a is None or b is None or (count := int(np.sum(abs(a - b) > 1e-12))) >= MIN_CHANGED_QUERIES:
        return []
    return _note(
        "few queries",
        f"{pair.title} differ in {pair.metric} on only {count} of the queries (fewer than "
        f"{MIN_CHANGED_QUERIES}), so a rare large loss may not have shown. Judge more queries.",
        f"{pair.title} in {pair.metric}",
        count,
    )


def without_variance(metric: str, tested: SignificanceResult) -> Notes:
    if tested.standard_error != 0 or tested.pvalue == 1:
        return []
    return _note(
        "no variance",
        f"The difference in {metric} does not vary at all, so its standard error is 0 and the "
        "p-value overstates the evidence. Collect more data.",
        metric,
    )


def same_on_every_fold(title: str) -> Notes:
    text = f"{title} score the same on every fold. Check that they are different models."
    return _note("few disagreements", text, title)


def only_by_repeats(metric: str, title: str, pvalue: float, n_folds: int) -> Notes:
    return _note(
        "repeats",
        f"The difference in {metric} between {title} is significant only because the folds are "
        f"repeated, which adds no rows: counted as {n_folds} folds, p is {pvalue:.2g}. Confirm it "
        "on more data.",
        f"{title} in {metric}",
        -pvalue,
    )


def out_of_reach(best: float, n_resamples: int, needed: float) -> Notes:
    return _note(
        "few resamples",
        f"Nothing can be significant here: with {n_resamples:,} resamples the smallest possible "
        f"adjusted p is {best:.2g}. {more_resamples(needed)}",
        "the resamples",
    )


def untested_ties(metric: str, n_resamples: int) -> Notes:
    return _note(
        "few resamples",
        f"{n_resamples:,} resamples cannot rule any model out on {metric}, so all count as tied. "
        "Raise n_resamples, or collect more groups or more of a rare class.",
        metric,
    )


def left_out_folds(metric: str, folds: Sequence[int], causes: Sequence[str] = ()) -> Note:
    return Note(
        "undefined value",
        f"Folds {listed(folds)} are left out, as {metric} is undefined there."
        + "".join(f" {cause}" for cause in causes[:1]),
    )
