"""Checks of scalar options. Each takes the option's name and its value."""

import difflib
import math
import secrets
from collections.abc import Callable, Iterable, Sequence
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from skeval._typing import Seed

Check: TypeAlias = Callable[[str, Any], None]

# A seed goes into JSON, where larger integers are rounded by many readers.
_SEED_LIMIT = 2**53


def listed(values: Iterable[Any], most: int = 8) -> str:
    """Spell out values for a message."""
    values = list(values)
    rest = f", ... ({len(values):,} in all)" if len(values) > most else ""
    return ", ".join(map(repr, values[:most])) + rest


def did_you_mean(word: object, known: Iterable[object]) -> str:
    """Return a sentence that offers the nearest known word, or nothing if none is near."""
    words = [each for each in known if isinstance(each, str)]
    nearest = difflib.get_close_matches(str(word).lower(), words, n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def one_of(*choices: str | None) -> Check:
    def check(name: str, value: Any) -> None:
        if not (value is None or isinstance(value, str)) or value not in choices:
            raise ValueError(
                f"{name} must be one of {listed(choices)}; got {value!r}."
                + did_you_mean(value, choices)
            )

    return check


def number(wanted: str, holds: Callable[[Any], bool], kind: type = Real) -> Check:
    def check(name: str, value: Any) -> None:
        if isinstance(value, bool) or not isinstance(value, kind):
            raise TypeError(f"{name} must be {wanted}; got {value!r}.")
        if not holds(value):
            raise ValueError(f"{name} must be {wanted}; got {value!r}.")

    return check


def optional(check: Check) -> Check:
    return lambda name, value: None if value is None else check(name, value)


def flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False; got {value!r}.")


def one_label(name: str, value: Any) -> None:
    if not isinstance(value, str | bytes | Real | np.bool_) or value != value:
        raise TypeError(f"{name} must be one class label, a number or a string; got {value!r}.")


def two_names(names: Any) -> tuple[str, str]:
    if isinstance(names, str) or not isinstance(names, Sequence | np.ndarray) or len(names) != 2:
        raise ValueError(f"names must be a pair such as ('new', 'old'); got {names!r}.")
    if str(names[0]) == str(names[1]):
        raise ValueError(f"names must differ, to tell the models apart; got {names!r}.")
    return str(names[0]), str(names[1])


count = number("a whole number of 1 or more", lambda value: value >= 1, Integral)
finite = number("a finite number", math.isfinite)
positive = number("a finite number above 0", lambda value: 0 < value < math.inf)
probability = number("between 0 and 1, such as 0.95", lambda value: 0 < value < 1)
# A lower level is alpha by mistake, and would call nearly any difference significant.
confidence = number(
    "from 0.5 to below 1, such as 0.95 for a test at 5%", lambda value: 0.5 <= value < 1
)
share = number("above 0 and at most 1, such as 0.1 for 10%", lambda value: 0 < value <= 1)
rate = number("from 0 to 1, such as 0.01 for 1%", lambda value: 0 <= value <= 1)
amount = number("0 or more", lambda value: 0 <= value < math.inf)
beta = number("a number from 0 to inf", lambda value: value >= 0)
jobs = optional(number("None, -1 for all cores, or a number of jobs", bool, Integral))
_seed = number(
    "None, an int of 0 or more, a RandomState or a Generator", lambda value: value >= 0, Integral
)


def verbosity(name: str, value: Any) -> None:
    if not isinstance(value, Integral) or int(value) < 0:
        raise ValueError(f"{name} must be 0 for silence or 1 for progress; got {value!r}.")


def as_seed(random_state: Seed) -> int:
    """Reduce any ``random_state`` to an integer that, passed back, repeats the run."""
    if random_state is None:
        return secrets.randbelow(_SEED_LIMIT)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(_SEED_LIMIT))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(_SEED_LIMIT, dtype=np.int64))
    _seed("random_state", random_state)
    return int(random_state)
