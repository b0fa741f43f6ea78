"""Try a user's function on rearranged rows, for the ways in which resampling fools one."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import TypeAlias

import numpy as np

from skeval._notes import muted
from skeval._typing import Ints

ValueOn: TypeAlias = Callable[[Ints], float]

# A median survives the copies of one group by chance, but not those of this many.
_GROUPS_TRIED = 20


def why_not_resamplable(value_on: ValueOn, n_rows: int, group: Ints | None) -> str | None:
    """``value_on`` calls the function on the rows that it is given by number."""
    # A failure here is no evidence, and is raised with its cause if a resample meets it too.
    with muted(), suppress(Exception):
        rows = np.arange(n_rows)
        whole = value_on(rows)
        if (shuffled := _changed_by_order(value_on, rows, whole)) is not None:
            return (
                f"it gives {whole:.4g} on the rows as passed and {shuffled:.4g} on the same rows "
                "shuffled. It must not depend on their order (as a sort of tied scores does), on "
                "a pandas index, on chance, or on an array that it was not passed. For a measure "
                "of consecutive rows, work out each row's score first, and pass y_true=None"
            )
        if group is not None and _merges_copies(value_on, rows, group, whole):
            return (
                "it gives the same value when a group is counted many times, so it merges "
                "the copies of a group, as a groupby on their ids does. Use a mean_ name, or a "
                "mean over rows with sample_weight set to 1 / the group's size"
            )
    return None


def _changed_by_order(value_on: ValueOn, rows: Ints, whole: float) -> float | None:
    """Return the value on shuffled rows, unless rounding in float32 can explain the change."""
    rng = np.random.default_rng(0)
    shuffled = value_on(rng.permutation(rows))
    if math.isnan(shuffled) or math.isclose(whole, shuffled, rel_tol=1e-4, abs_tol=1e-12):
        return None
    # Rounding is large beside a value near 0, but not beside what resampling does to it.
    noise = abs(value_on(rng.choice(rows, len(rows))) - whole)
    return None if abs(shuffled - whole) < 0.01 * noise else shuffled


def _merges_copies(value_on: ValueOn, rows: Ints, group: Ints, whole: float) -> bool:
    """Whether groups matter to the function, while the number of their copies does not."""
    for one in range(min(_GROUPS_TRIED, group.max() + 1)):
        # Copies that outnumber all other rows move even a median.
        members = rows[group == one]
        copies = np.tile(members, 2 * len(rows) // len(members))
        if not math.isclose(value_on(np.append(rows, copies)), whole):
            return False
    # A maximum ignores copies too, but then one half of the groups holds it.
    halves = [value_on(rows[group % 2 == side]) for side in (0, 1)]
    return not any(math.isnan(half) or math.isclose(half, whole) for half in halves)
