"""Look along the rows: for an order in time, and for the length of blocks that allow for it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np
from scipy import fft, special, stats

from skeval._evidence import diagnostics
from skeval._evidence.scores import ModelScore, Pair, Score
from skeval._inputs.arrays import InputArray
from skeval._inputs.slices import Slice
from skeval._kernels.means import MeanOfKernels
from skeval._notes import Notes
from skeval._resampling.design import Neighbours, SamplingDesign
from skeval._scoring.scored_model import ScoredModel
from skeval._typing import Floats, Ints

# The check for an order reads this many stretches of this many rows. More would only
# add time.
_N_STRETCHES = 4
_STRETCH = 1024
_MIN_BLOCKS = 8
_FALSE_ALARM_Z = 3.0
_HARMLESS_INFLATION = 1.2

Subject: TypeAlias = ModelScore | Pair


def settle_blocks(
    design: SamplingDesign,
    block_length: int | Literal["auto"] | None,
    subjects: Sequence[Subject],
    rows: Ints | None = None,
    slices: Sequence[Slice] = (),
) -> tuple[SamplingDesign, Notes]:
    """Return a design that allows for any time order, or else the very one that was given.

    ``rows`` are those that were scored, if not all were.
    """
    if rows is None:
        rows = np.arange(design.n_rows)
    if block_length == 1 or not (block_length or _are_neighbours_alike(subjects, rows, slices)):
        return design, []
    optimal = max(optimal_block_length(row_series(each, rows)) for each in subjects)
    # The optimal length is for the variance alone; an interval needs longer blocks.
    wanted = math.ceil(3 * optimal)
    longest = max(len(rows) // _MIN_BLOCKS, 1)
    length = max(min(wanted, longest), 1)
    if isinstance(block_length, int) and block_length >= min(2 * optimal, length):
        length = block_length
    notes = diagnostics.short_series(length, wanted) if length < 2 * optimal else []
    n_blocks = len(rows) / length
    if design.groups is None:
        blocks = SamplingDesign(design.n_rows, block_length=length, effective_groups=n_blocks)
        return blocks, notes
    groups = design.groups.codes[rows]
    widening = max(
        two_way_widening(row_series(each, rows), groups, rows // length) for each in subjects
    )
    n_groups = min(design.n_groups or n_blocks, n_blocks)
    return replace(
        design, neighbours=Neighbours(length, widening), effective_groups=n_groups
    ), notes


def widening_for_neighbours(subject: Score | Pair) -> float:
    """Return by how much an order in time widens the resamples of groups."""
    design = subject.a.design if isinstance(subject, Pair) else subject.design
    if design.neighbours is None:
        return 1.0
    influence = subject.influence
    if influence is None or influence.of_rows is None or design.groups is None:
        return design.neighbours.widening
    rows = np.arange(design.n_rows) if design.origin is None else design.origin
    return two_way_widening(
        influence.of_rows, design.groups.codes, rows // design.neighbours.length
    )


def row_series(subject: Subject, rows: Ints) -> Floats:
    """Return the rows' influence or, for a metric that has none, how far off each row is."""
    influence = None if subject.influence is None else subject.influence.of(rows)
    if influence is not None:
        return influence
    if isinstance(subject, Pair):
        return _errors_of(subject.a, rows) - _errors_of(subject.b, rows)
    return _errors_of(subject, rows)


def _are_neighbours_alike(
    subjects: Sequence[Subject], scored_rows: Ints, slices: Sequence[Slice]
) -> bool:
    scores = [each for each in subjects if isinstance(each, ModelScore)]
    truth = scores[0].eval_set.truth
    n_rows = len(scored_rows)
    rows: Ints = np.arange(min(n_rows, _N_STRETCHES * _STRETCH))
    gap = (n_rows - len(rows)) // (_N_STRETCHES - 1)
    rows += rows // _STRETCH * gap
    rows = scored_rows[rows]
    of_row = scores[0].design.units.of_row
    groups = None if of_row is None else of_row[rows]
    classes = _within_slices(_classes(truth, rows), slices, rows)
    # Many looks at the rows share the one chance of a false alarm.
    limit = -special.ndtri(special.ndtr(-_FALSE_ALARM_Z) / len(subjects))
    found = [serial_dependence(row_series(each, rows), classes, groups) for each in subjects]
    inflation = max((factor for z, factor in found if z > limit), default=1.0)
    if inflation <= _HARMLESS_INFLATION:
        return False
    # Rows that were sorted by the truth or by a model's output are still independent draws.
    columns = [truth, *(output for score in scores for output in score.model.outputs)]
    return not any(_is_sorted(_last_column(each, rows), classes) for each in columns)


def _classes(truth: InputArray, rows: Ints) -> Ints | None:
    if truth.is_matrix or truth.is_continuous or not truth.is_hashable:
        return None
    # Whole numbers that seldom repeat are amounts, not classes.
    if 2 * len(truth.ids.classes) >= len(truth):
        return None
    return truth.ids.codes[rows]


def _within_slices(classes: Ints | None, slices: Sequence[Slice], rows: Ints) -> Ints | None:
    """Split the classes by slice, since rows that are only sorted by slice are independent."""
    if not slices:
        return classes
    codes = np.zeros(len(rows), dtype=np.intp) if classes is None else classes.copy()
    for each in slices:
        places = np.minimum(np.searchsorted(each.rows, rows), len(each.rows) - 1)
        codes = np.unique(2 * codes + (each.rows[places] == rows), return_inverse=True)[1]
    return codes


def _errors_of(score: ModelScore, rows: Ints) -> Floats:
    truth = score.eval_set.truth
    if not isinstance(score.kernel, MeanOfKernels) or not score.model.parts:
        return _errors(score.model, truth, rows)
    total = np.zeros(len(truth))
    for part, own_rows in zip(score.model.parts, score.kernel.rows, strict=True):
        errors = _errors(part, truth.take(own_rows), np.arange(len(own_rows)))
        total[own_rows] += errors - errors.mean()
    return total[rows]


def _errors(model: ScoredModel, truth: InputArray, rows: Ints) -> Floats:
    if not model.outputs:
        return np.zeros(len(rows))
    output = model.outputs[0]
    if output.shape == truth.shape and not output.is_continuous and truth.is_hashable:
        return truth.differs_from(output)[rows].astype(np.float64)
    values = _last_column(output, rows)
    if truth.is_continuous:
        values = np.abs(values - _last_column(truth, rows))
    return np.asarray(stats.rankdata(values), dtype=np.float64)


def _last_column(values: InputArray, rows: Ints) -> Floats:
    """Return a number for each of the rows, or zeros if the values are not numbers or labels."""
    if values.is_matrix or values.is_continuous:
        table = values.native.tocsc()[:, [-1]].toarray() if values.is_sparse else values.array
        last = table.reshape(len(values), -1)[rows, -1]
        if last.dtype.kind in "biuf":
            return np.asarray(last, dtype=np.float64)
    elif values.is_hashable:
        return values.ids.codes[rows].astype(np.float64)
    return np.zeros(len(rows))


def _is_sorted(values: Floats, classes: Ints | None) -> bool:
    """Whether the values vary, and only rise or only fall within each class."""
    if classes is None:
        classes = np.zeros(len(values), dtype=np.intp)
    order = np.argsort(classes, kind="stable")
    values, classes = values[order], classes[order]
    is_within = classes[1:] == classes[:-1]
    rising = set(classes[1:][is_within & (values[1:] > values[:-1])].tolist())
    falling = set(classes[1:][is_within & (values[1:] < values[:-1])].tolist())
    return bool(rising or falling) and rising.isdisjoint(falling)


def optimal_block_length(series: Floats) -> float:
    """Return Politis and White's (2004) length for circular blocks, with Patton's correction."""
    n_rows, centred = len(series), series - series.mean()
    if n_rows < 8 or not centred.any():
        return 1.0
    run = max(5, int(math.log10(n_rows)))
    most = min(math.ceil(math.sqrt(n_rows)) + run, n_rows - 1)
    size = fft.next_fast_len(n_rows + most, real=True)
    spectrum = np.abs(fft.rfft(centred / np.abs(centred).max(), size)) ** 2
    covariances = fft.irfft(spectrum, size)[: most + 1]
    # The window is twice the first lag from which a run of correlations is insignificant.
    is_small = np.abs(covariances / covariances[0]) < 2 * math.sqrt(math.log10(n_rows) / n_rows)
    quiet = np.flatnonzero(np.convolve(is_small[:-1], np.ones(run), "valid") == run)
    window = min(2 * quiet[0], most) if quiet.size else most
    lags = np.arange(1, window + 1)
    tapered = 2 * np.minimum(1, 2 - 2 * lags / window) * covariances[lags]
    long_run = max(abs(covariances[0] + tapered.sum()), 1e-12)
    length = (1.5 * n_rows * ((lags * tapered).sum() / long_run) ** 2) ** (1 / 3)
    return float(min(length, math.ceil(min(3 * math.sqrt(n_rows), n_rows / 3))))


def serial_dependence(
    series: Floats, classes: Ints | None, groups: Ints | None
) -> tuple[float, float]:
    """Return a z-score for neighbours being alike, and the factor that it puts on the variance.

    Values are centred within each class, so that rows which are sorted by class do not count. Nor
    do two rows of one group, which are allowed for already.
    """
    largest = np.abs(series).max()
    if not largest:
        return 0.0, 1.0
    values = series / largest
    values -= values.mean()
    variance = np.einsum("i,i->", values, values)
    if classes is not None:
        values -= (np.bincount(classes, values) / np.maximum(np.bincount(classes), 1))[classes]
    units = np.arange(len(values)) if groups is None else groups
    width = math.ceil(len(values) ** (1 / 3)) + 1
    earlier = np.zeros(len(values))
    for lag in range(1, width):
        # The weights are Bartlett's.
        earlier[lag:] += (1 - lag / width) * values[:-lag] * (units[lag:] != units[:-lag])
    products = np.bincount(units, values * earlier)
    total, spread = products.sum(), math.sqrt(np.einsum("i,i->", products, products))
    if spread <= 1e-9 * variance:
        return 0.0, 1.0
    return float(total / spread), float(1 + 2 * total / variance)


def two_way_widening(series: Floats, groups: Ints, blocks: Ints) -> float:
    """Return by how much blocks of time widen a standard error that allows for groups.

    This is the two-way clustering of Cameron, Gelbach and Miller (2011).
    """
    values = series - series.mean()
    values /= np.abs(values).max() or 1.0
    both = np.unique(groups * (blocks.max() + 1) + blocks, return_inverse=True)[1]
    of_groups, of_blocks, of_both = (
        np.square(np.bincount(units, values)).sum() for units in (groups, blocks, both)
    )
    return math.sqrt(1 + max(of_blocks - of_both, 0) / of_groups) if of_groups else 1.0


def block_variance_ratio(series: Floats, length: int) -> float:
    """Return how many times larger the variance of a mean is over circular blocks than rows."""
    centred = series - series.mean()
    if not centred.any():
        return 1.0
    centred /= np.abs(centred).max()
    totals = np.cumsum(np.concatenate([[0], centred, centred[: length - 1]]))
    block_sums = totals[length:] - totals[:-length]
    return float(np.square(block_sums).sum() / (length * np.square(centred).sum()))
