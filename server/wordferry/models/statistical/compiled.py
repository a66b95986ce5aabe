"""Compiles inner loops with Numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {
    "nogil": True,  # callers bring their own threads
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},  # lets sums use vector instructions
    "error_model": "numpy",
    "forceinline": True,  # a call would count references to each array that it passes
}


def compiled(function: _Function) -> _Function:
    """Compiles on first use, and keeps the machine code on disk if there is room for it.

    Numba notices only changes to the function's own file, so a compiled function must not call
    one from another file.
    """
    # This names the cache's files. Numba fails on those of a release with other module paths.
    function.__qualname__ = f"{__package__}.{function.__qualname__}"
    try:
        return cast(_Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # no folder is writable, as in a read-only container
        return cast(_Function, numba.njit(**_OPTIONS)(function))
