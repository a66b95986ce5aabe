"""Finds the bundle for what a user named. Anything but a bundle is exported to the cache once."""

import hashlib
import logging
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

from filelock import FileLock, Timeout

from wordferry.base.bundle import Bundle
from wordferry.base.errors import CheckpointError, InputError, SetupError, WordferryError
from wordferry.base.machine import available_cores
from wordferry.base.sources import (
    MANIFEST,
    cache_folder,
    is_checkpoint,
    is_firefox,
    is_llm,
    is_local,
)
from wordferry.models.families import open_bundle
from wordferry.service.firefox import Registry, Release

logger = logging.getLogger(__name__)

_EXPORT = "v3.2"  # in the cache's names; raise it when a model is better off exported again


class Bundles:
    """Safe to share between threads. Setting `abandoned` stops a download or an export."""

    def __init__(self, mirror: str | None = None, abandoned: threading.Event | None = None) -> None:
        self._mirror = mirror
        self._abandoned = abandoned or threading.Event()
        self._exporting = threading.Semaphore(available_cores())

    @cached_property
    def registry(self) -> Registry:
        return Registry(self._mirror, self._abandoned)

    def release(self, name: str) -> Release:
        release, *others = self.registry.find(name)
        if others:
            raise InputError(f"Name one of Firefox's pairs here, such as {release.name}.")
        return release

    def open(self, source: str | Release, precision: str) -> Bundle[Any]:
        return open_bundle(self.folder(source, precision))

    def folder(self, source: str | Release, precision: str) -> Path:
        if isinstance(source, Release):
            if not ((folder := cached(source, precision)) / MANIFEST).exists():
                files = self.registry.fetch(source)
                self._export(str(files), precision, folder, ["--name", source.name])
            return folder
        if is_llm(source):
            raise InputError(f"{source} runs on a server of its own, so it has no bundle.")
        if is_firefox(source):
            return self.folder(self.release(source), precision)
        path, name = Path(source), quote(source, safe="").replace("%2F", "--")
        if local := is_local(source):
            if (path / MANIFEST).exists() or not is_checkpoint(path):
                return path
            name = f"{quote(path.resolve().name)[:100]}.{_fingerprint(path)}"
        if not ((folder := cache_folder() / f"{name}.{precision}-{_EXPORT}") / MANIFEST).exists():
            why = (
                "is a checkpoint, so it is"
                if local
                else "is not a folder here, so it is fetched and"
            )
            logger.info("%s %s exported to %s.", source, why, folder)
            self._export(source, precision, folder, ["--name", path.resolve().name] * local)
        return folder

    def _export(self, source: str, precision: str, folder: Path, flags: Sequence[str]) -> None:
        """Of several processes that want it at once, one exports it and the others wait."""
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            lock = FileLock(folder.with_name(f".{folder.name}.wanted"))
            while not lock.is_locked and not self._abandoned.is_set():
                with suppress(Timeout):
                    lock.acquire(timeout=0.2)
        except OSError as error:
            raise SetupError(f"Cannot write {folder}: {error.strerror}.") from None
        try:
            if not (folder / MANIFEST).exists():
                self._run_export(source, precision, folder, flags)
        finally:
            lock.release()

    def _run_export(self, source: str, precision: str, folder: Path, flags: Sequence[str]) -> None:
        """In a subprocess, so that this one never imports torch."""
        command = [sys.executable, "-P", "-m", "wordferry", "export", "--precision", precision]
        command += ["--out", str(folder), "--keep", *flags, "--", source]
        with (
            self._exporting,
            subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.__stderr__) as export,
        ):
            try:
                while export.returncode is None and not self._abandoned.is_set():
                    with suppress(subprocess.TimeoutExpired):
                        export.wait(0.1)
            finally:
                export.terminate()
        if code := export.returncode:
            kind = CheckpointError if code == 2 else WordferryError
            raise kind(f"{source} is not a bundle folder, and could not be exported.")


def cached(release: Release, precision: str) -> Path:
    return release.folder.with_name(f"{release.folder.name}.{precision}-{_EXPORT}")


def _fingerprint(checkpoint: Path) -> str:
    """Changes with the checkpoint's files, so that a model trained further is exported again."""
    files = sorted(checkpoint.iterdir()) if checkpoint.is_dir() else [checkpoint]
    stamps = [
        (str(f.resolve()), f.stat().st_size, f.stat().st_mtime_ns) for f in files if f.is_file()
    ]
    return hashlib.sha256(repr(stamps).encode()).hexdigest()[:12]
