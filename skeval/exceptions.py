"""The warnings that skeval raises."""

import sklearn.exceptions

__all__ = ["SkevalWarning", "SmallSampleWarning", "UndefinedMetricWarning"]


class SkevalWarning(UserWarning):
    """The base of every skeval warning: the result stands, but may not mean what was meant."""


class SmallSampleWarning(SkevalWarning):
    """There is too little data for the interval or the p-value to keep its promise."""


class UndefinedMetricWarning(SkevalWarning, sklearn.exceptions.UndefinedMetricWarning):  # type: ignore[misc]
    """A metric has no value on these rows, or on some resamples of them."""
