"""Translated files that wait in memory to be fetched, under names that nobody can guess."""

import asyncio
import math
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import PureWindowsPath
from urllib.parse import quote

from aiohttp import web

from wordferry.base.errors import OverloadedError, ShuttingDownError, UnknownDownloadError
from wordferry.base.results import TranslatedFile
from wordferry.base.shares import has_room
from wordferry.serve.keys import Keys

KEPT_SECONDS = 1800.0
MOST_BYTES, MOST_FILES = 256 << 20, 1000
_AWAITED_SECONDS = 10.0  # after a file is ready, for which a stopping server expects its caller
_LAST_SECONDS = 1.0  # before the port closes, in which an address would be of no use


@dataclass(slots=True, eq=False)
class Download:
    file_name: str
    size: int  # of the upload, and then of the result
    owner: str  # the name of the key that sent it
    keyless: bool  # anybody who has its address may fetch it; otherwise only its owner
    name: str = field(default_factory=lambda: secrets.token_hex(16).upper())
    key: str = field(default_factory=lambda: secrets.token_hex(32).upper())
    ready: float = math.inf  # when its translation ended
    delivered: bool = False  # its caller has had the result or the error
    result: TranslatedFile | None = None
    error: str = ""
    characters: int = 0
    task: asyncio.Task[None] | None = None


class Downloads:
    """When a key's share is full, its new files are refused. None that was promised goes early."""

    def __init__(self, keys: Keys) -> None:
        self.closes = math.inf  # when the port does, once the server is stopping
        self._keys = keys
        self._kept: dict[str, Download] = {}

    @property
    def awaited(self) -> bool:
        """Whether a caller is about to ask for one."""
        since = time.monotonic() - _AWAITED_SECONDS
        return any(kept.ready > since and not kept.delivered for kept in self._kept.values())

    @contextmanager
    def reserving(self, file_name: str, size: int, owner: str, keyless: bool) -> Iterator[Download]:
        if math.isfinite(self.closes):
            raise ShuttingDownError()
        download = Download(PureWindowsPath(file_name).name[-200:] or "file", size, owner, keyless)
        self._check_room(owner, size, 1)
        self._kept[download.name] = download
        try:
            yield download
        except BaseException:
            self.remove(download)
            raise
        download.ready = time.monotonic()
        download.size *= download.result is not None

    def finish(self, download: Download, result: TranslatedFile) -> None:
        if time.monotonic() > self.closes - _LAST_SECONDS:
            raise ShuttingDownError()
        size = len(result.content) + len(result.record)
        size += sum(len(warning.message) for warning in result.warnings)
        self._check_room(download.owner, size - download.size, 0)
        download.size, download.result = size, result

    def find(self, name: str, owner: str | None) -> Download:
        """With no `owner`, only a keyless one is found."""
        self.expire()
        found = self._kept.get(name)
        if not found or owner != (None if found.keyless else found.owner):
            raise UnknownDownloadError()
        return found

    def remove(self, download: Download) -> None:
        self._kept.pop(download.name, None)

    def expire(self) -> None:
        since = time.monotonic() - KEPT_SECONDS
        self._kept = {name: kept for name, kept in self._kept.items() if kept.ready > since}

    def _check_room(self, owner: str, size: int, files: int) -> None:
        own = [kept.size for kept in self._kept.values() if kept.owner == owner]
        others = [kept.size for kept in self._kept.values() if kept.owner != owner]
        if not (
            has_room(sum(own) + size, sum(others), MOST_BYTES, self._keys.shared)
            and (not files or has_room(len(own) + 1, len(others), MOST_FILES, self._keys.shared))
        ):
            raise OverloadedError("too many of this caller's translated files wait to be fetched")


def attachment(download: Download) -> web.Response:
    """A browser saves it, and never shows it as a page of this server's."""
    if not download.result:
        raise UnknownDownloadError()
    download.delivered, name = True, quote(download.file_name, "")
    headers = {"Content-Disposition": f"attachment; filename=\"{name}\"; filename*=UTF-8''{name}"}
    return web.Response(
        body=download.result.content, content_type="application/octet-stream", headers=headers
    )
