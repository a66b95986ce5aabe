"""Where a model comes from: a folder, or a Hugging Face name whose bundle is kept in the cache."""

import os
from pathlib import Path

from platformdirs.unix import Unix


def is_local(source: str) -> bool:
    """Whether it exists here, or is spelled as only a path can be."""
    return Path(source).exists() or source.startswith((".", "/", "~")) or source.count("/") > 1


def cache_folder() -> Path:
    """For exported models and compiled operators. It is under ~/.cache on every system."""
    return Path(os.environ.get("WORDFERRY_CACHE") or Unix("wordferry").user_cache_dir)
