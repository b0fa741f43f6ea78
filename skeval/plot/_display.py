"""What every display shares: the Axes that it draws on."""

from collections.abc import Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from matplotlib.axes import Axes

# One Axes, one for each panel, or None for a new figure.
Where: TypeAlias = Any
Panels: TypeAlias = tuple[Axes, ...]


class Display:
    ax_: Axes
    axes_: Panels
    figure_: Any

    def _drawn_on(self, axes: Panels) -> Self:
        self.ax_, self.axes_, self.figure_ = axes[0], axes, axes[0].figure
        return self


def check_axes(ax: Where) -> Panels:
    """Return the given Axes as a tuple, which is empty for None."""
    given = () if ax is None else tuple(np.ravel(ax))
    if not all(isinstance(each, Axes) for each in given):
        raise TypeError(f"ax must be a matplotlib Axes, or one for each panel; got {ax!r}.")
    return given


def panels(
    ax: Where, size: tuple[float, float], shares: Sequence[float] = (1,), *, stacked: bool = False
) -> Panels:
    """Return an Axes for each of ``shares``. A new figure is ``size`` inches large."""
    given, count = check_axes(ax), len(shares)
    shape = (count, 1) if stacked else (1, count)
    ratios: dict[str, Any] = {"height_ratios" if stacked else "width_ratios": shares}
    if not given:
        # Importing pyplot is slow, and a server that brings its own Figure never needs it.
        from matplotlib import pyplot

        figure = pyplot.figure(figsize=size, layout="constrained")
        return tuple(figure.subplots(*shape, squeeze=False, **ratios).flat)
    if len(given) == count:
        return given
    place = given[0].get_subplotspec()
    if len(given) > 1 or place is None:
        raise ValueError(
            f"This plot has {count} {'panels' if count > 1 else 'panel'}, but ax holds "
            f"{len(given)} Axes. Pass one for each panel, or a single subplot to be divided."
        )
    grid = place.subgridspec(*shape, **ratios)
    given[0].set_subplotspec(grid[0])
    return given[0], *(given[0].figure.add_subplot(grid[i]) for i in range(1, count))
