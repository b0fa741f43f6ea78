"""Dress public objects: the path that they pickle under, and their shared documentation."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

Documented = TypeVar("Documented", bound=Callable[..., Any])


def publish(namespace: Mapping[str, Any]) -> None:
    """Make everything in a package's ``__all__`` pickle under that package's name.

    Stored pickles then outlive any move of the private file that defines the object.
    """
    for name in namespace["__all__"]:
        if callable(namespace[name]):
            namespace[name].__module__ = namespace["__name__"]


def describe(entries: Mapping[str, str], **own: str) -> Callable[[Documented], Documented]:
    """Write a docstring's Parameters and Returns sections from a table of descriptions.

    An entry is a type, then its description on the following lines. Every parameter needs
    one, and the entry ``"returns"`` describes the result.
    """
    table = {**entries, **own}

    def entry(name: str) -> str:
        return inspect.cleandoc(table[name]).replace("\n", "\n    ")

    def decorate(target: Documented) -> Documented:
        names = [
            name for name in inspect.signature(target).parameters if name not in ("self", "cls")
        ]
        sections = ["Parameters\n----------\n" + "\n".join(f"{n} : {entry(n)}" for n in names)]
        if "returns" in table:
            sections.append("Returns\n-------\n" + entry("returns"))
        paragraphs = inspect.cleandoc(target.__doc__ or "").split("\n\n")
        at = next((i for i, text in enumerate(paragraphs) if "\n---" in text), len(paragraphs))
        target.__doc__ = "\n\n".join(paragraphs[:at] + sections + paragraphs[at:])
        return target

    return decorate
