"""Look along the rows: for a block length, or for an order that nobody declared."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from scipy import special, stats

from skeval._evidence import diagnostics
from skeval._evidence.influence import Influence
from skeval._evidence.plan import Plan
from skeval._inference.time_order import optimal_block_length, serial_dependence
from skeval._inputs.arrays import InputArray
from skeval._notes import Notes
from skeval._resampling.design import SamplingDesign
from skeval._scoring.scored_model import ScoredModel
from skeval._typing import Floats, Ints

# Rows beyond these add nothing to the check but time.
_STRETCHES, _STRETCH = 4, 1024
_MIN_BLOCKS = 8
_FALSE_ALARM_Z, _HARMLESS_INFLATION = 3.0, 1.2

# A score or a difference, and the models that it is of.
Subject: TypeAlias = tuple[Influence, tuple[ScoredModel, ...]]


def settle_blocks(plan: Plan, subjects: Sequence[Subject]) -> tuple[SamplingDesign, Notes]:
    """Return the design with its block length chosen or checked, or check that it needs none."""
    design, truth = plan.design, plan.eval_set.truth
    if design.groups is not None:
        return design, []
    if design.block_length is None:
        return design, _undeclared(subjects, truth)
    rows = np.arange(design.n_rows)
    optimal = max(optimal_block_length(_series(each, truth, rows)) for each in subjects)
    # The optimal length is for the variance alone; an interval needs longer blocks.
    wanted, longest = math.ceil(3 * optimal), max(design.n_rows // _MIN_BLOCKS, 1)
    if plan.options.block_length == "auto":
        length, is_short = max(min(wanted, longest), 1), wanted > longest
    else:
        length, is_short = design.block_length, design.block_length < 2 * optimal
    notes = diagnostics.short_blocks(length, wanted, longest) if is_short else []
    return replace(design, block_length=length), notes


def _undeclared(subjects: Sequence[Subject], truth: InputArray) -> Notes:
    rows = np.arange(min(len(truth), _STRETCHES * _STRETCH))
    rows += rows // _STRETCH * ((len(truth) - len(rows)) // (_STRETCHES - 1))
    classes = _classes(truth, rows)
    # Many looks at the rows share the one chance of a false alarm.
    limit = -special.ndtri(special.ndtr(-_FALSE_ALARM_Z) / len(subjects))
    found = [serial_dependence(_series(each, truth, rows), classes) for each in subjects]
    inflation = max((factor for z, factor in found if z > limit), default=1.0)
    if inflation <= _HARMLESS_INFLATION:
        return []
    outputs = [each for _, models in subjects for model in models for each in model.outputs]
    if any(_is_sorted(_last_column(each, rows), classes) for each in (truth, *outputs)):
        return []
    return diagnostics.undeclared_order(inflation)


def _classes(truth: InputArray, rows: Ints) -> Ints | None:
    if truth.is_matrix or truth.is_continuous or not truth.is_hashable:
        return None
    codes, n_classes = truth.ids.codes[rows], len(truth.ids.classes)
    # Whole numbers that seldom repeat are amounts, not classes.
    return codes if 2 * n_classes < len(truth) else None


def _series(subject: Subject, truth: InputArray, rows: Ints) -> Floats:
    """Return the rows' influence or, for a metric that has none, how far off each row is."""
    influence, models = subject
    if (values := influence.of(rows)) is not None:
        return values
    errors = [_errors(model.outputs[0], truth, rows) for model in models if model.outputs]
    return errors[0] - errors[1] if len(errors) == 2 else errors[0] if errors else 0.0 * rows


def _errors(output: InputArray, truth: InputArray, rows: Ints) -> Floats:
    if output.shape == truth.shape and not output.is_continuous and truth.is_hashable:
        return truth.differs_from(output)[rows].astype(np.float64)
    values = _last_column(output, rows)
    if truth.is_continuous:
        values = np.abs(values - _last_column(truth, rows))
    return np.asarray(stats.rankdata(values), dtype=np.float64)


def _last_column(values: InputArray, rows: Ints) -> Floats:
    if values.is_matrix or values.is_continuous:
        table = values.native.tocsc()[:, [-1]].toarray() if values.is_sparse else values.array
        last = table.reshape(len(values), -1)[rows, -1]
        return last.astype(np.float64) if last.dtype.kind in "biuf" else 0.0 * rows
    return values.ids.codes[rows].astype(np.float64) if values.is_hashable else 0.0 * rows


def _is_sorted(values: Floats, classes: Ints | None) -> bool:
    """Whether the values vary, and only rise or only fall within each class."""
    classes = np.zeros(len(values), dtype=np.intp) if classes is None else classes
    order = np.argsort(classes, kind="stable")
    values, classes = values[order], classes[order]
    is_within = classes[1:] == classes[:-1]
    rises, falls = (
        set(classes[1:][is_within & moves].tolist())
        for moves in (values[1:] > values[:-1], values[1:] < values[:-1])
    )
    return bool(rises or falls) and rises.isdisjoint(falls)
