"""Wordferry, a fast translation server. `Translator` runs its models in your own process."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wordferry.base.errors import WordferryError

if TYPE_CHECKING:
    from wordferry.library import AsyncTranslator, ServerError, Translator

__all__ = ["AsyncTranslator", "ServerError", "Translator", "WordferryError"]


def __getattr__(name: str) -> Any:
    """Imports the library on first use, since an install with only the client has no NumPy."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        return getattr(import_module("wordferry.library"), name)
    except ModuleNotFoundError as error:
        problem = f'{name} needs {error.name}. Install "wordferry[cpu]" or "wordferry[cuda]".'
        raise ModuleNotFoundError(problem, name=error.name) from None
