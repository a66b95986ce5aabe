"""Wordferry, a fast translation server. `Translator` runs its models in your own process."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wordferry.base.errors import WordferryError

if TYPE_CHECKING:
    from wordferry.datasets.columns import ColumnTranslator
    from wordferry.library import AsyncTranslator, ServerError, Translator
    from wordferry.projects.checking import check
    from wordferry.projects.files import translate_files
    from wordferry.projects.initial import init
    from wordferry.projects.syncing import sync

__all__ = [
    "AsyncTranslator",
    "ColumnTranslator",
    "ServerError",
    "Translator",
    "WordferryError",
    "check",
    "init",
    "sync",
    "translate_files",
]
_MODULES = {
    "ColumnTranslator": "datasets.columns",
    "check": "projects.checking",
    "init": "projects.initial",
    "sync": "projects.syncing",
    "translate_files": "projects.files",
}


def __getattr__(name: str) -> Any:
    """Imports the library on first use, since an install with only the client has no NumPy."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = _MODULES.get(name, "library")
    try:
        return getattr(import_module(f"wordferry.{module}"), name)
    except ModuleNotFoundError as error:
        extras = (
            '"wordferry[formats]"' if name == "check" else '"wordferry[cpu]" or "wordferry[cuda]"'
        )
        problem = f"{name} needs {error.name}. Install {extras}."
        raise ModuleNotFoundError(problem, name=error.name) from None
