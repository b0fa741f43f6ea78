"""Descriptions of the arguments that displays share."""

from functools import partial

from skeval._holdout.options import DOCS
from skeval._public import describe

_ENTRIES = {
    **DOCS,
    **dict.fromkeys(("y", "y_true"), "array-like of shape (n_samples,)\n    The true classes."),
    "estimator": """estimator, dict or list
        A fitted model, or several: a dict by name, or a list.""",
    "y_score": """array-like or dict
        Scores for the positive class, or a column for each class in sorted order. For several
        models, a dict of these by name.""",
    "pos_label": """label, optional
        The positive class. It is 1 for labels within {0, 1} or {-1, 1}; others need it named.""",
    "groups": """array-like of shape (n_samples,), optional
        The independent unit of each row, such as its patient. Whole groups are resampled.""",
    "confidence_level": "float, default=0.95\n    The level of the bands and intervals.",
    "n_resamples": """int or None, default=999
        How many resamples to draw. None draws the curves without bands.""",
    "prevalence": "float\n    The positive class's share of the rows, or of their weight.",
    "name": "str, optional\n    What to call a single model in the legend.",
    "ax": """matplotlib Axes or sequence of Axes, optional
        Where to draw; by default, in a new figure. A plot of several panels takes an Axes for
        each, or divides a single one.""",
}

document = partial(describe, _ENTRIES)
document_method = partial(
    document,
    returns="""display
        The display, drawn: ``figure_`` is its figure, ``axes_`` its panels and ``ax_`` the first
        of them.""",
)
