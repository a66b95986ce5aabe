"""Writes a file so that it is at every moment the whole old one or the whole new one."""

import glob
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

_STAGED = ".wordferry-new"


@contextmanager
def staged(path: Path, content: bytes | IO[bytes]) -> Iterator[Path]:
    """Yields a file beside `path` that has the content on disk, and deletes it unless it moved."""
    path.parent.mkdir(parents=True, exist_ok=True)
    new = path.with_name(f".{path.name[:50]}.{secrets.token_hex(4)}{_STAGED}")
    try:
        with new.open("xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(path, new)
            file.write(content) if isinstance(content, bytes) else shutil.copyfileobj(content, file)
            file.flush()
            os.fsync(file.fileno())
        yield new
    finally:
        new.unlink(missing_ok=True)


def write_whole(path: Path, data: bytes) -> None:
    with staged(path := path.resolve(), data) as new:
        new.replace(path)


def leftovers(path: Path) -> list[Path]:
    """The staged files of a path. While its writers' lock is held, a killed one left these."""
    return [*path.parent.glob(f".{glob.escape(path.name[:50])}.????????{_STAGED}")]


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Against other processes and threads. It leaves no file there."""
    if sys.platform == "win32":
        from filelock import FileLock

        with FileLock(folder / ".wordferry.lock"):
            yield
    else:
        import fcntl

        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)
