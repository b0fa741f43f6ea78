"""Give public objects the path that they pickle under."""

from collections.abc import Mapping
from typing import Any


def publish(namespace: Mapping[str, Any]) -> None:
    """Make everything in a package's ``__all__`` pickle under that package's name.

    Stored pickles then outlive any move of the private file that defines the object.
    """
    for name in namespace["__all__"]:
        if callable(namespace[name]):
            namespace[name].__module__ = namespace["__name__"]
