"""Checks keyword arguments, which a TypedDict does only for a type checker."""

from collections.abc import Mapping


def check_keywords(given: Mapping[str, object], kind: type) -> None:
    if unknown := given.keys() - kind.__annotations__.keys():
        known = ", ".join(kind.__annotations__)
        raise TypeError(f"Unknown option {min(unknown)!r}. The options are {known}.")
