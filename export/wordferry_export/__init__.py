"""Everything that needs PyTorch or makes a bundle."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wordferry_export.exporting import export

__all__ = ["export"]


def __getattr__(name: str) -> Any:
    """On first use, since parts of this package run with neither PyTorch nor ONNX."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module("wordferry_export.exporting").export
