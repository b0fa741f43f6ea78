"""Read back what a plot shows."""

import numpy as np


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def line(ax, label):
    (found,) = (each for each in ax.get_lines() if each.get_label().startswith(label))
    return np.array(found.get_data(), dtype=float)


def spans(ax):
    """Return the low end, the high end and the row of every interval."""
    segments = [each for lines in ax.collections for each in lines.get_segments()]
    return np.array([[low, high, row] for (low, row), (high, _) in segments])


def row_names(ax):
    return [text.get_text() for text in ax.get_yticklabels()]
