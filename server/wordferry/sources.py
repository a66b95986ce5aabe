"""Tells a folder from a Hugging Face name, alike for `serve` and `export`."""

from pathlib import Path


def is_local(source: str) -> bool:
    """Whether it exists here, or is spelled as only a path can be."""
    return Path(source).exists() or source.startswith((".", "/", "~")) or source.count("/") > 1
