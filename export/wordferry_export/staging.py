"""Writes a folder beside its target and renames it, so that the target is never half written."""

import json
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock

from wordferry.base.errors import InputError
from wordferry.base.sources import MANIFEST

logger = logging.getLogger(__name__)


class BundleExistsError(InputError):
    reason = "BUNDLE_EXISTS"


@contextmanager
def staged(target: Path, replace: bool) -> Iterator[Path]:
    """Yields an empty folder, which becomes `target` if the block succeeds.

    Of a bundle that it replaces, only the manifest and the files that it lists are deleted.
    """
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
                    _carry_over(target, partial, _own_files(target))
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
    manifest = target / MANIFEST
    if not manifest.is_file() or b'"format_version"' not in manifest.read_bytes():
        raise InputError(f"{target} exists and is not a bundle. Choose another --out.")
    if not replace:
        raise BundleExistsError(f"{target} already holds a bundle. Pass --force to replace it.")


def _own_files(bundle: Path) -> set[Path]:
    """If the manifest is damaged, nothing tells its files from the user's, and all are kept."""
    names = [MANIFEST]
    with suppress(OSError, ValueError, LookupError, TypeError):
        names += map(str, json.loads((bundle / MANIFEST).read_bytes())["files"])
    return {bundle / name for name in names}


def _carry_over(old: Path, new: Path, own: set[Path]) -> None:
    """Gives `new` all that `old` holds besides the files in `own`. `old` stays whole."""
    for path in sorted({*old.iterdir()} - own):
        place = new / path.name
        folder = path.is_dir() and not path.is_symlink()
        if os.path.lexists(place) and not (folder and place.is_dir()):
            names = (new / f"{path.stem}.{number}{path.suffix}" for number in count(1))
            place = next(
                name for name in names if not any(map(os.path.lexists, (name, old / name.name)))
            )
            logger.info("The new bundle has a %s too, so the old one is %s.", path.name, place.name)
        if folder:
            if not place.exists():
                place.mkdir()
                shutil.copymode(path, place)
            _carry_over(path, place, own)
            if any(path.iterdir()) and not any(place.iterdir()):  # all were the old bundle's
                place.rmdir()
            continue
        try:
            os.link(path, place, follow_symlinks=False)
        except (OSError, NotImplementedError):  # not every file system has hard links
            shutil.copy2(path, place, follow_symlinks=False)


def _flush(folder: Path) -> None:
    """A rename can reach the disk before the data does."""
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("rb+") as file:
                os.fsync(file.fileno())
