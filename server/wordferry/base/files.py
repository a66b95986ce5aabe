"""Writes a file so that it is at every moment the whole old one or the whole new one."""

import glob
import os
import secrets
import shutil
import stat
import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

Content = bytes | IO[bytes] | Callable[[Path], object]  # the last writes it there

_STAGED = ".wordferry-new"


@contextmanager
def staged(path: Path, content: Content) -> Iterator[Path]:
    """Yields a file beside `path` that has the content on disk, and deletes it unless it moved."""
    path.parent.mkdir(parents=True, exist_ok=True)
    new = path.with_name(f".{path.name[:50]}.{secrets.token_hex(4)}{_STAGED}")
    try:
        with new.open("xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(path, new)
            if isinstance(content, bytes):
                file.write(content)
            elif not callable(content):
                shutil.copyfileobj(content, file)
        mode = new.stat().st_mode
        if callable(content):
            content(new)
        new.chmod(mode | stat.S_IWUSR)
        with new.open("rb+") as file:
            os.fsync(file.fileno())
        new.chmod(mode)  # a function may have made the file anew
        yield new
    finally:
        new.unlink(missing_ok=True)


def write_whole(path: Path, data: Content) -> None:
    with staged(path := path.resolve(), data) as new:
        new.replace(path)


def identity(file: Path | int) -> Hashable:
    """Equal for two names of one file. None for a terminal or a pipe, which lose nothing."""
    try:
        status = os.fstat(file) if isinstance(file, int) else file.stat()
    except OSError:
        return None if isinstance(file, int) else os.path.realpath(file)
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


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
