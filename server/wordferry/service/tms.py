"""A process's translation memories: it changes stored ones, and keeps the indexes in use."""

import hashlib
import os
import threading
from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import regex

from wordferry.base.errors import (
    InputError,
    InvalidFieldError,
    SetupError,
    TmTooLargeError,
    UnknownTmError,
    quoted,
)
from wordferry.base.limits import MAX_TM_BYTES, MAX_TM_TEXT
from wordferry.base.recent import Recent
from wordferry.base.results import TmInfo
from wordferry.engine.graph import Array
from wordferry.models.routing import language_tag
from wordferry.service.tm_store import Change, Seen, TmStore
from wordferry.text.memory import tmx
from wordferry.text.memory.directions import Direction, Wanted, fitting, lacking
from wordferry.text.memory.files import SUFFIXES, MemoryFile, check_size
from wordferry.text.memory.index import Index
from wordferry.text.pairs import Pair
from wordferry.translate.request import TmOptions

_KEPT_BYTES = 400_000_000  # of indexes
_LARGE = 1 << 16  # bytes. Such files are read one at a time, which bounds their memory.
_MOST_STORED, _MOST_FILES, _LONGEST_WRITE_ID = 5, 64, 128
_ID = regex.compile(r"\w[\w.-]{0,127}")


@dataclass(frozen=True, slots=True)
class TmUpdate:
    """The .proto files define each field."""

    name: str
    source: str
    target: str
    add: Sequence[Pair] = ()
    files: Sequence[MemoryFile] = ()
    remove: Sequence[Pair] = ()
    write_id: str = ""


@dataclass(frozen=True, slots=True)
class Loaded:
    index: Index
    stated: Sequence[Direction]  # all of the memory's languages
    seen: Seen = field(default_factory=Seen)  # this and the next, of a stored one
    ids: Array = field(default_factory=lambda: np.zeros(0, np.int64))  # 0 for a pair that has gone


class Tms:
    """Its methods read files, so they belong on a thread. `owner` is the caller's key's name.

    Nothing that is kept for one owner serves another, so not even a call's time tells of it.
    """

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self._folder = Path(folder).absolute() if folder else None
        try:
            if self._folder:
                self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SetupError(f"--tms {folder} is not a folder: {error.strerror}.") from None
        self._store = TmStore(self._folder) if self._folder else None
        self._loaded = Recent[Hashable, Loaded](_KEPT_BYTES, lambda loaded: loaded.index.size)
        self._reading = threading.RLock()

    def update(self, asked: TmUpdate, owner: str) -> TmInfo:
        store = self._writable(asked.name, asked.write_id)
        _check_sent("", asked.files, {"add": asked.add, "remove": asked.remove})
        source, target = (
            language_tag(name, tag) if tag or asked.add or asked.remove else ""
            for name, tag in (("source_language", asked.source), ("target_language", asked.target))
        )
        added: dict[Direction, list[Pair]] = {}
        with (
            self._reading
            if sum(len(file.content) for file in asked.files) > _LARGE
            else nullcontext()
        ):
            for file in asked.files:
                found = file.read(wanted := Wanted(source, target))
                if not (found or any(wanted.seen.values())):
                    raise lacking(file.name, wanted.source, wanted.target, [*wanted.seen])
                for direction, pairs in found.items():
                    added.setdefault(direction, []).extend(pairs)
                check_size("The request", sum(map(len, added.values())), 0)
            if asked.add:
                added.setdefault((source, target), []).extend(map(_stripped, asked.add))
            removed = {(source, target): [*map(_stripped, asked.remove)]} if asked.remove else {}
            return store.update(owner, asked.name, Change(added, removed, asked.write_id))

    def delete(self, name: str, owner: str, write_id: str = "") -> None:
        self._writable(name, write_id).delete(owner, name, write_id)

    @property
    def can_store(self) -> bool:
        return self._store is not None

    def all(self, owner: str) -> list[TmInfo]:
        return self._store.all(owner) if self._store else []

    def export(self, name: str, owner: str) -> bytes:
        if not self._store:
            raise UnknownTmError(quoted(name))
        return b"".join([text.encode() for text in tmx.write(self._store.pairs(owner, name))])

    def indexes(
        self, asked: TmOptions, owner: str, wanted: Direction, detected: bool
    ) -> list[Index]:
        """A text that was `detected` to be in another language has none."""
        found = [self._named(name, owner, wanted) for name in dict.fromkeys(asked.stored)]
        for file in asked.files:
            key = (owner, wanted, hashlib.sha256(file.content).digest(), file.name, file.encoding)
            found.append(self._file(key, lambda: file, wanted, len(file.content)))  # noqa: B023
            check_size(
                "The request", sum(each.index.count for each in found[len(asked.stored) :]), 0
            )
        stated = [*dict.fromkeys(direction for each in found for direction in each.stated)]
        if stated and not (asked.pairs or any(each.index.count for each in found)):
            into = [(wanted[0], target) for _, target in stated] if detected else stated
            if not fitting(into, wanted, "The memory"):
                name = found[0].index.name if len(found) == 1 else "The translation memory"
                raise lacking(name, *wanted, stated)
        if asked.pairs:
            key_ = (owner, (*asked.pairs,))
            own = self._loaded.get(key_) or Loaded(Index("", [*map(_stripped, asked.pairs)]), ())
            found.append(self._loaded.put(key_, own))
        return [each.index for each in found]

    def _named(self, name: str, owner: str, wanted: Direction) -> Loaded:
        """The caller's own, or else a file that the operator has put in the folder."""
        if self._folder and _ID.fullmatch(name):
            if stored := self._stored(name, owner, wanted):
                return stored
            for path in filter(Path.is_file, (self._folder / (name + end) for end in SUFFIXES)):
                status = path.stat()
                if status.st_size > MAX_TM_BYTES:
                    raise TmTooLargeError(f"{path.name} has more than {MAX_TM_BYTES:,} bytes.")
                key = (path, wanted, status.st_ino, status.st_mtime_ns, status.st_size)
                file = lambda: MemoryFile(path.name, path.read_bytes())  # noqa: B023, E731
                return self._file(key, file, wanted, status.st_size, name)
        raise UnknownTmError(quoted(name))

    def _stored(self, name: str, owner: str, wanted: Direction) -> Loaded | None:
        assert self._store
        known = self._loaded.get(key := (owner, name, wanted))
        with nullcontext() if known else self._reading:
            known = known or self._loaded.get(key) or Loaded(Index(name), ())
            if not (news := self._store.news(owner, name, wanted, known.seen)):
                self._loaded.remove(key)
                return None
            if news.seen == known.seen:
                return known
            known = Loaded(Index(name), ()) if news.afresh else known
            gone = (known.ids > 0) & (news.left is not None and ~np.isin(known.ids, news.left))
            added = [pair for _, pair in news.added]
            index = known.index.changed(added, np.flatnonzero(gone).tolist())
            ids = np.append(known.ids * ~gone, np.array([n for n, _ in news.added], np.int64))
            return self._loaded.put(key, Loaded(index, news.stated, news.seen, ids))

    def _file(
        self,
        key: Hashable,
        file: Callable[[], MemoryFile],
        wanted: Direction,
        size: int,
        name: str = "",
    ) -> Loaded:
        if known := self._loaded.get(key):
            return known
        with self._reading if size > _LARGE else nullcontext():
            if known := self._loaded.get(key):
                return known
            found = (own := file()).read(reading := Wanted(*wanted))
            pairs = [pair for tags in fitting(found, wanted, own.name) for pair in found[tags]]
            stated = [*found] or [*filter(all, reading.seen)]
            return self._loaded.put(key, Loaded(Index(name or own.name, pairs), stated))

    def _writable(self, name: str, write_id: str) -> TmStore:
        if not self._store:
            raise InputError("This server stores no translation memories. Start it with --tms DIR.")
        if not _ID.fullmatch(name):
            raise InvalidFieldError(
                "id", f"is {quoted(name)}; give up to 128 letters, digits, _, . and -."
            )
        if len(write_id) > _LONGEST_WRITE_ID:
            raise InvalidFieldError("write_id", f"has more than {_LONGEST_WRITE_ID} characters.")
        return self._store


def check_options(asked: TmOptions) -> None:
    if not 0 <= asked.threshold <= 1:
        raise InvalidFieldError("tm.threshold", f"is {asked.threshold}; it must be from 0 to 1.")
    if len(asked.stored) > _MOST_STORED:
        raise InvalidFieldError("tm.ids", f"may name {_MOST_STORED} memories at most.")
    _check_sent("tm.", asked.files, {"pairs": asked.pairs})


def _check_sent(inside: str, files: Sequence[MemoryFile], lists: dict[str, Sequence[Pair]]) -> None:
    if len(files) > _MOST_FILES:
        raise InvalidFieldError(f"{inside}files", f"may have {_MOST_FILES} files at most.")
    for name, pairs in lists.items():
        for place, (source, target, context, _) in enumerate(pairs):
            if not (source.strip() and (target.strip() or name == "remove")):
                raise InvalidFieldError(f"{inside}{name}[{place}]", "needs a source and a target.")
            if max(len(source), len(target), len(context)) > MAX_TM_TEXT:
                problem = f"has a text of more than {MAX_TM_TEXT:,} characters."
                raise InvalidFieldError(f"{inside}{name}[{place}]", problem)


def _stripped(pair: Pair) -> Pair:
    return Pair(pair.source.strip(), pair.target.strip(), *pair[2:])
