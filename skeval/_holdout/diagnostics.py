"""Every warning that a test set is too small for its intervals and p-values."""

import math

import numpy as np

from skeval._holdout.options import Options
from skeval._holdout.pair import Pair
from skeval._inference.hypothesis import SignificanceResult
from skeval._inputs.arrays import InputArray
from skeval._kernels.base import Kernel, Units
from skeval._resampling.design import SamplingDesign
from skeval._typing import Floats
from skeval._warnings import Notes
from skeval.exceptions import SkevalWarning, SmallSampleWarning, UndefinedMetricWarning

MIN_GROUPS = 30
MIN_DISAGREEMENTS = 10
MIN_ERRORS = 10
# For each count that a kernel rests on: the least that is enough, and what to say below it.
_CAUTIONS = {
    "true rows": (20, "class {label!r} is in only {size} of the rows (fewer than {least})"),
    "predicted rows": (
        20,
        "class {label!r} is predicted for only {size} of the rows (fewer than {least})",
    ),
    "rarest side": (50, "the rarest class is in only {size} of the rows (fewer than {least})"),
    "kept queries": (
        MIN_GROUPS,
        "empty='skip' leaves only {size} of the queries (fewer than {least})",
    ),
    "top of one list": (
        math.inf,
        "it rests on the top {size} rows of one list, where a test has very little power",
    ),
}


def few_units(design: SamplingDesign, weight: Floats | None) -> Notes:
    unit, count = "groups", design.n_groups
    if design.groups and weight is not None and not weight.all():
        unit, count = "groups with weight", len(np.unique(design.groups.codes[weight > 0]))
    if design.block_length is not None:
        unit, count = "blocks", design.n_rows // design.block_length
    if count is None or count >= MIN_GROUPS:
        return []
    return [
        SmallSampleWarning(
            f"There are only {count} {unit} (fewer than {MIN_GROUPS}), so intervals and "
            "p-values are rough."
        )
    ]


def too_small(metric: str, kernel: Kernel) -> Notes:
    for caution in kernel.cautions():
        least, text = _CAUTIONS[caution.kind]
        if caution.size < least:
            reason = text.format(least=least, **caution._asdict())
            return [SmallSampleWarning(f"Results for {metric} are rough: {reason}.")]
    return []


def doubts(metric: str, kernel: Kernel, units: Units) -> Notes:
    reason = kernel.doubt(units)
    return [SkevalWarning(f"Resampling {metric} gives wrong results: {reason}.")] if reason else []


def undefined(metric: str, values: Floats) -> Notes:
    count = int(np.isnan(values).sum())
    note = UndefinedMetricWarning(
        f"{metric} is undefined on {count:,} of {len(values):,} resamples. They count as "
        "extreme values, against any finding; more rows of the rare class would help."
    )
    return [note] if count else []


def few_errors(model: str, truth: InputArray, labels: InputArray) -> Notes:
    count = truth.differs_from(labels).sum()
    note = SmallSampleWarning(
        f"{model!r} is wrong on {count} of the rows (fewer than {MIN_ERRORS}), so its intervals "
        "may be too narrow."
    )
    return [note] if count < MIN_ERRORS else []


def few_disagreements(pair: Pair, weight: Floats | None) -> Notes:
    matters = pair.differs & pair.a.kernel.reads()
    count = int(np.count_nonzero(matters if weight is None else weight[matters]))
    if count >= MIN_DISAGREEMENTS:
        return []
    finding = "give identical predictions"
    if in_all := np.count_nonzero(pair.differs):
        which = f" that {pair.metric} counts" if count < in_all else ""
        finding = f"disagree on only {count} of the rows{which} (fewer than {MIN_DISAGREEMENTS})"
    return [
        SmallSampleWarning(
            f"{pair.names[0]!r} and {pair.names[1]!r} {finding}, so this test set says little "
            "about how they differ."
        )
    ]


def without_variance(metric: str, tested: SignificanceResult) -> Notes:
    note = SmallSampleWarning(
        f"The difference in {metric} does not vary at all, so its standard error is 0 and the "
        "p-value overstates the evidence."
    )
    return [note] if tested.standard_error == 0 and tested.pvalue < 1 else []


def out_of_reach(floor: float, n_pairs: int, options: Options) -> Notes:
    best = min(1.0, floor * (n_pairs if options.correction == "holm" else 1))
    if options.hypothesis().rejects(best):
        return []
    return [
        SmallSampleWarning(
            f"Nothing can be significant here: with {options.n_resamples:,} resamples the "
            f"smallest possible adjusted p is {best:.2g}. Raise n_resamples, compare fewer pairs "
            "or, with few groups, collect more."
        )
    ]
