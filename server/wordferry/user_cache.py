"""Where exported models and compiled operators are kept."""

import os
from pathlib import Path


def cache_folder() -> Path:
    if chosen := os.environ.get("WORDFERRY_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wordferry"
