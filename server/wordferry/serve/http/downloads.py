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

from wordferry.base.errors import OverloadedError, UnknownDownloadError
from wordferry.base.results import TranslatedFile

KEPT_SECONDS = 1800.0
MOST_BYTES, MOST_FILES = 256 << 20, 1000


@dataclass(slots=True, eq=False)
class Download:
    file_name: str
    size: int  # of the upload, and then of the result
    name: str = field(default_factory=lambda: secrets.token_hex(16).upper())
    key: str = field(default_factory=lambda: secrets.token_hex(32).upper())
    expires: float = math.inf  # while it is being translated
    result: TranslatedFile | None = None
    error: str = ""
    characters: int = 0
    task: asyncio.Task[None] | None = None


class Downloads:
    """When it is full, new files are refused. None that was promised is dropped early."""

    def __init__(self) -> None:
        self._kept: dict[str, Download] = {}

    @property
    def working(self) -> bool:
        return any(math.isinf(download.expires) for download in self._kept.values())

    @contextmanager
    def reserving(self, file_name: str, size: int) -> Iterator[Download]:
        self._check_room(size, 1)
        download = Download(PureWindowsPath(file_name).name[-200:] or "file", size)
        self._kept[download.name] = download
        try:
            yield download
        except BaseException:
            self.remove(download)
            raise
        download.expires = time.monotonic() + KEPT_SECONDS
        download.size *= download.result is not None

    def finish(self, download: Download, result: TranslatedFile) -> None:
        size = len(result.content) + sum(len(warning.message) for warning in result.warnings)
        self._check_room(size - download.size, 0)
        download.size, download.result = size, result

    def find(self, name: str) -> Download:
        self.expire()
        if name not in self._kept:
            raise UnknownDownloadError()
        return self._kept[name]

    def remove(self, download: Download) -> None:
        self._kept.pop(download.name, None)

    def expire(self) -> None:
        now = time.monotonic()
        self._kept = {name: kept for name, kept in self._kept.items() if kept.expires > now}

    def _check_room(self, size: int, files: int) -> None:
        size += sum(download.size for download in self._kept.values())
        if size > MOST_BYTES or len(self._kept) + files > MOST_FILES:
            raise OverloadedError("too many translated files wait to be fetched")


def attachment(download: Download) -> web.Response:
    """A browser saves it, and never shows it as a page of this server's."""
    assert download.result
    name = quote(download.file_name, "")
    headers = {"Content-Disposition": f"attachment; filename=\"{name}\"; filename*=UTF-8''{name}"}
    return web.Response(
        body=download.result.content, content_type="application/octet-stream", headers=headers
    )
