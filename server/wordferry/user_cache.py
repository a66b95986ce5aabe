"""Where exported models and compiled operators are kept."""

import os
from pathlib import Path


def cache_folder() -> Path:
    if chosen := os.environ.get("WORDFERRY_CACHE"):
        return Path(chosen)
    # Unlike Path.home(), this does not fail for a user who has no home.
    default = os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(os.environ.get("XDG_CACHE_HOME") or default) / "wordferry"
