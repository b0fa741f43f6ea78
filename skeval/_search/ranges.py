"""A range of values for a parameter."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from sklearn.utils import check_random_state


@dataclass(frozen=True)
class Range:
    """The numbers that a search may give a parameter, as ``param_space_`` shows them.

    With ``n_iter``, a grid may hold ranges, as it may SciPy's distributions.

    Parameters
    ----------
    low : int or float
        The least value.
    high : int or float
        The greatest value. If both ends are integers, so is every value.
    log : bool, default=True
        Spread the values evenly over the orders of magnitude.

    See Also
    --------
    BootstrapSearchCV : The search.

    Examples
    --------
    >>> from skeval import Range
    >>> Range(0.01, 100.0).ppf(0.5), Range(1, 3, log=False).ppf(0.99)
    (1.0, 3)
    """

    low: float
    high: float
    log: bool = True

    def __post_init__(self) -> None:
        if not (0 if self.log else -math.inf) < self.low <= self.high < math.inf:
            raise ValueError(
                f"A range needs finite ends with low <= high, and low > 0 unless log=False; got "
                f"{self!r}."
            )

    def ppf(self, share: float) -> float:
        """Return the value that this share of the range lies below, to three figures."""
        is_whole = isinstance(self.low, Integral) and isinstance(self.high, Integral)
        low, high = self.low, self.high + is_whole
        value = low * (high / low) ** share if self.log else low + (high - low) * share
        step = 10.0 ** (math.floor(math.log10(min(abs(value), high - low) or 1)) - 2)
        value = math.floor(value) if is_whole else float(f"{round(value / step) * step:.12g}")
        return min(max(value, self.low), self.high)

    def rvs(self, random_state: Any = None) -> float:
        """Draw one value."""
        return self.ppf(check_random_state(random_state).random())
