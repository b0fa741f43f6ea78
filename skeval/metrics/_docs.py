"""Descriptions of the arguments that many metric functions share."""

from collections.abc import Callable

from skeval._public import Documented, describe

_TRUTHS = {
    "labels": """array-like of shape (n_samples,) or (n_samples, n_labels)
        The true classes, of any type, or a dense or sparse 0/1 matrix for multilabel input.""",
    "classes": """array-like of shape (n_samples,)
        The true classes, of any type.""",
}
_SHARED = {
    "y_pred": """array-like
        The predictions, in the shape of ``y_true``.""",
    "pos_label": """label, optional
        The positive class. It is 1 for labels within {0, 1} or {-1, 1}; others need it named.""",
    "sample_weight": """array-like of shape (n_samples,), optional
        A weight of 0 or more for each row.""",
    "beta": """float
        From 0, which gives precision, to ``inf``, which gives recall.""",
    "returns": """float
        The score, or an array of scores where ``average=None`` asks for one.""",
}


def document(y_true: str, **own: str) -> Callable[[Documented], Documented]:
    """Add the Parameters and Returns sections to a metric's docstring."""
    return describe({**_SHARED, "y_true": _TRUTHS.get(y_true, y_true), **own})
