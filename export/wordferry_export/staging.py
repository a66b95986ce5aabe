"""Writes a folder beside its target and renames it, so that the target is never half written."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from wordferry.errors import InputError
from wordferry.manifest import FILE_NAME


class BundleExistsError(InputError):
    reason = "BUNDLE_EXISTS"


@contextmanager
def staged(target: Path, replace: bool) -> Iterator[Path]:
    """Yields an empty folder, which becomes `target` if the block succeeds."""
    target = target.resolve()
    partial, previous, lock = (
        target.with_name(f".{target.name}.{suffix}") for suffix in ("partial", "previous", "lock")
    )
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(lock):
            # With the lock held, these can only be left over from an export that was killed.
            shutil.rmtree(partial, ignore_errors=True)
            if previous.exists() and not target.exists():
                previous.rename(target)
            shutil.rmtree(previous, ignore_errors=True)
            check_target(target, replace)
            partial.mkdir()
            try:
                yield partial
                _flush(partial)
                if target.exists():
                    target.rename(previous)
                partial.rename(target)
                shutil.rmtree(previous, ignore_errors=True)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror or error}.") from None


def check_target(target: Path, replace: bool) -> None:
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return
    manifest = target / FILE_NAME
    if not manifest.is_file() or b'"format_version"' not in manifest.read_bytes():
        raise InputError(f"{target} exists and is not a bundle. Choose another --out.")
    if not replace:
        raise BundleExistsError(f"{target} already holds a bundle. Pass --force to replace it.")


def _flush(folder: Path) -> None:
    """A rename can reach the disk before the data does."""
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("rb+") as file:
                os.fsync(file.fileno())
