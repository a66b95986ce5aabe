"""Firefox's translation models: Mozilla's registry of them, and the download of a pair's files."""

import gzip
import hashlib
import http.client
import json
import logging
import os
import shutil
import threading
import urllib.error
import urllib.parse
import urllib.request
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import IO, Annotated, Any, TypeVar

import msgspec
from filelock import FileLock
from msgspec import Meta, Struct
from tqdm import tqdm

from wordferry.base.errors import (
    DownloadError,
    InputError,
    ShuttingDownError,
    UnknownModelError,
    quoted,
    summarize,
)
from wordferry.base.files import write_whole
from wordferry.base.languages import normalize
from wordferry.base.sources import FIREFOX, cache_folder

logger = logging.getLogger(__name__)

MOZILLA = "https://storage.googleapis.com/moz-fx-translations-data--303e-prod-translations-data"
LICENSE = "MPL-2.0"
_REGISTRY = "db/models.json"
_PAUSES = (0.5, 2.0, 5.0)  # seconds before each retry
_SILENCE_SECONDS, _BRIEF_SILENCE_SECONDS = 20.0, 4.0
_MOST_BYTES = 1 << 27  # of a file whose size the registry does not state
_SIZES = ("tiny", "base-memory", "base")
_FAILURES = (OSError, EOFError, ValueError, http.client.HTTPException, zlib.error)

_T = TypeVar("_T")


class _File(Struct, frozen=True):
    path: str


class _ModelFile(_File, frozen=True, rename="camel"):
    uncompressed_size: Annotated[int, Meta(gt=0)]
    uncompressed_hash: Annotated[str, Meta(pattern="^[0-9a-f]{64}$")]


class _Files(Struct, frozen=True, rename="camel"):
    model: _ModelFile
    lexical_shortlist: _File | None = None
    vocab: _File | None = None
    src_vocab: _File | None = None
    trg_vocab: _File | None = None


class _ListingRow(Struct, frozen=True, rename="camel"):
    source_language: str
    target_language: str
    release_status: str
    files: _Files
    architecture: str | None = None


class _Listing(Struct, rename="camel"):
    models: dict[str, list[Any]]  # read one by one, so that an odd entry spoils no other
    base_url: str = MOZILLA


@dataclass(frozen=True, slots=True)
class Release:
    source: str
    target: str
    files: _Files

    @property
    def name(self) -> str:
        return f"{FIREFOX}:{self.source}-{self.target}"

    @property
    def folder(self) -> Path:
        """Of its files as Mozilla has them. A retrained model gets another."""
        version = self.files.model.uncompressed_hash[:12]
        return cache_folder() / FIREFOX / f"{self.source}-{self.target}.{version}"


class Registry:
    """`mirror` is a URL or a folder that stands for Mozilla's address, for every file."""

    def __init__(self, mirror: str | None, abandoned: threading.Event) -> None:
        if mirror and "://" not in mirror:
            if not Path(mirror, _REGISTRY).is_file():
                raise InputError(f"--mirror {mirror} is no URL, nor a folder that has {_REGISTRY}.")
            mirror = Path(mirror).resolve().as_uri()
        elif mirror and "@" in urllib.parse.urlsplit(mirror).netloc:
            raise InputError("--mirror cannot have a user name or a password.")
        self._mirror = mirror and mirror.rstrip("/")
        self._abandoned = abandoned
        self._stored = cache_folder() / FIREFOX / "models.json"

    def find(self, name: str, refresh: bool = False) -> list[Release]:
        """All released pairs, or the one named. One that is here already needs no network."""
        if name == FIREFOX:
            return _released(self._listing)
        with suppress(OSError, ValueError):
            known = _named(
                name, _released(msgspec.json.decode(self._stored.read_bytes(), type=_Listing))
            )
            if known and known[0].folder.exists() and not (refresh or self._mirror):
                return known
        if found := _named(name, releases := _released(self._listing)):
            return found
        near = [r.name for r in releases if {r.source, r.target} & {*name[8:].split("-")} - {"en"}]
        raise UnknownModelError(
            f"Mozilla has released no model {quoted(name)}. It has "
            f"{summarize(near or [release.name for release in releases])}. With `{FIREFOX}`, the "
            "server goes through English where no model has the pair."
        )

    def fetch(self, release: Release) -> Path:
        """The release's folder, which appears whole or not at all."""
        folder = release.folder
        if _is_whole(folder):
            return folder
        staging = folder.with_name(f".{folder.name}.partial")
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(folder.with_name(f".{folder.name}.lock")):
                if not _is_whole(folder):
                    for broken in (staging, folder):
                        shutil.rmtree(broken, ignore_errors=True)
                    try:
                        self._fill(staging, release)
                        staging.rename(folder)
                    finally:
                        shutil.rmtree(staging, ignore_errors=True)
        except OSError as error:
            raise DownloadError(f"Cannot write {folder}: {error.strerror}.") from None
        return folder

    @cached_property
    def _listing(self) -> _Listing:
        """A copy is kept, for a start with no network."""
        url, stored = f"{self._mirror or MOZILLA}/{_REGISTRY}", self._stored

        def read(response: IO[bytes]) -> _Listing:
            return msgspec.json.decode(response.read(_MOST_BYTES), type=_Listing)

        try:
            listing = self._get(url, read, brief=stored.exists())
        except DownloadError as error:
            with suppress(OSError, ValueError):
                listing = msgspec.json.decode(stored.read_bytes(), type=_Listing)
                logger.warning("%s The list of models from an earlier start is used.", error)
                return listing
            raise DownloadError(
                f"{error} With no network, give --mirror, or copy the cache of a machine that has "
                f"run `wordferry pull {FIREFOX}`."
            ) from None
        with suppress(OSError):
            write_whole(stored, msgspec.json.encode(listing))
        return listing

    def _fill(self, folder: Path, release: Release) -> None:
        files = release.files
        logger.info("Fetching %s, which Mozilla publishes under %s.", release.name, LICENSE)
        folder.mkdir()
        for name, file in {
            "model.intgemm.bin": files.model,
            "lex.bin": files.lexical_shortlist,
            "vocab.spm": files.vocab,
            "source.spm": files.src_vocab,
            "target.spm": files.trg_vocab,
        }.items():
            if file:
                self._download(file, folder / name, release.name)
        card = {"sourceLanguage": release.source, "targetLanguage": release.target}
        write_whole(folder / "metadata.json", json.dumps(card | {"license": LICENSE}).encode())

    def _download(self, file: _File, path: Path, label: str) -> None:
        """Mozilla states the hash of the model alone. The other files have gzip's checksum."""
        if ".." in file.path.split("/"):
            raise DownloadError(f"The registry's path {quoted(file.path)} leaves its address.")
        model = file if isinstance(file, _ModelFile) else None
        size = model.uncompressed_size if model else None

        def save(response: IO[bytes]) -> None:
            digest = hashlib.sha256()
            shown = {"unit": "B", "unit_scale": True, "leave": False, "disable": None}
            with path.open("wb") as out, tqdm(None, label, size, **shown) as bar:  # type: ignore[call-overload]
                for chunk in self._chunks(gzip.GzipFile(fileobj=response)):
                    if out.tell() + len(chunk) > (size or _MOST_BYTES):
                        raise ValueError("it is larger than the registry says")
                    digest.update(chunk)
                    bar.update(out.write(chunk))
                # gzip takes an empty stream for a whole one, and urllib a body that ends early.
                if not out.tell() or getattr(response, "length", None):
                    raise EOFError("it ended early")
                out.flush()
                os.fsync(out.fileno())
            if model and digest.hexdigest() != model.uncompressed_hash:
                raise ValueError("its SHA-256 is not the registry's")

        base = self._mirror or self._listing.base_url.rstrip("/")
        self._get(f"{base}/{urllib.parse.quote(file.path.lstrip('/'))}", save)

    def _chunks(self, file: gzip.GzipFile) -> Iterator[bytes]:
        while chunk := file.read1(1 << 16):
            if self._abandoned.is_set():
                raise ShuttingDownError()
            yield chunk

    def _get(self, url: str, use: Callable[[IO[bytes]], _T], brief: bool = False) -> _T:
        """A `brief` try is not repeated."""
        pauses = [] if brief or url.startswith("file:") else [*_PAUSES]
        headers = {"User-Agent": f"wordferry/{version('wordferry')}"}
        patience = _BRIEF_SILENCE_SECONDS if brief else _SILENCE_SECONDS
        while True:
            try:
                request = urllib.request.Request(url, headers=headers)
                with urllib.request.urlopen(request, timeout=patience) as response:
                    return use(response)
            except _FAILURES as error:
                status = error.code if isinstance(error, urllib.error.HTTPError) else 0
                cause = str(error if status else getattr(error, "reason", error)).rstrip(".")
                if not pauses or status in (401, 403, 404):
                    raise DownloadError(f"Cannot fetch {url}: {cause}.") from None
                logger.warning("Fetching %s failed (%s), and is tried again.", url, cause)
            if self._abandoned.wait(pauses.pop(0)):
                raise ShuttingDownError()


def _is_whole(folder: Path) -> bool:
    return folder.exists() and all(path.stat().st_size for path in folder.iterdir())


def _released(listing: _Listing) -> list[Release]:
    """For each pair, the largest model that Firefox ships for the desktop, or else for phones."""
    entries = []
    for given in (entry for pair in listing.models.values() for entry in pair):
        with suppress(msgspec.ValidationError):  # as of one that is not released
            entries.append(msgspec.convert(given, _ListingRow))

    def rank(entry: _ListingRow) -> tuple[bool, int]:
        size = _SIZES.index(entry.architecture) if entry.architecture in _SIZES else -1
        return "Android" not in entry.release_status, size

    best = {}
    for entry in sorted(entries, key=rank):
        source, target = normalize(entry.source_language), normalize(entry.target_language)
        if source and target and entry.release_status.startswith("Release"):
            best[source, target] = Release(source, target, entry.files)
    return [best[pair] for pair in sorted(best)]


def _named(name: str, releases: list[Release]) -> list[Release]:
    return [r for r in releases if r.name.lower() == name.lower().replace("_", "-")]
