"""Glossaries that are kept as plain files in one folder, which replicas may share."""

import os
import threading
import uuid
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import regex
from filelock import FileLock

from wordferry.base.errors import (
    GlossaryTooLargeError,
    InputError,
    InvalidFieldError,
    SetupError,
    TooManyGlossariesError,
    UnknownGlossaryError,
    WordferryError,
    quoted,
    summarize,
)
from wordferry.base.files import write_whole
from wordferry.base.languages import distance
from wordferry.base.shares import has_room
from wordferry.service.stored_glossary import Description, StoredGlossary, Terms, read_description
from wordferry.text.glossary import Glossary
from wordferry.text.reading import read_lines
from wordferry.text.tables.glossary import GlossaryFile

MAX_GLOSSARIES, MAX_DICTIONARIES = 1000, 256  # the second in each
MAX_GLOSSARY_BYTES = 10 << 20
_KEPT_BYTES = 32 << 20  # of the files whose compiled terms stay in memory
_ID = regex.compile(r"\w[\w.-]{0,127}")
_SUFFIXES = (".tsv", ".csv", ".tbx")


@dataclass(slots=True)
class _Compiled:
    stamp: tuple[int, int, int]  # the file's inode, time of change and size
    by_pair: dict[tuple[str, str], Glossary] = field(default_factory=dict)


class Glossaries:
    """Its methods read files, so they belong on a thread. `owner` is the caller's key's name."""

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self._folder = Path(folder) if folder else None
        self._compiled: OrderedDict[Path, _Compiled] = OrderedDict()
        self._lock = threading.Lock()
        try:
            if self._folder:
                self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SetupError(f"--glossaries {folder} is not a folder: {error.strerror}.") from None

    def create(self, glossary: StoredGlossary, shared: bool) -> str:
        """Dates it, and returns its id. If the store is `shared`, each owner has a part of it."""
        if not self._folder:
            raise InputError("This server stores no glossaries. Start it with --glossaries DIR.")
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        glossary.created = now.replace("+00:00", "Z")
        data = _checked(glossary)
        with self._writing():
            own = sum(a.owner == glossary.owner for a in self.all(glossary.owner).values())
            others = sum(1 for _ in self._paths()) - own
            if not has_room(own + 1, others, MAX_GLOSSARIES, shared):
                raise TooManyGlossariesError(own)
            write_whole(self._folder / f"{(name := uuid.uuid4())}.tsv", data)
        return str(name)

    def edit(self, name: str, owner: str, change: Callable[[StoredGlossary], None]) -> Description:
        with self._writing():
            change(glossary := _read(path := self._changeable(name, owner), name))
            write_whole(path, _checked(glossary))
        return glossary.description

    def all(self, owner: str) -> dict[str, Description]:
        found = {}
        for path in sorted(self._paths()):
            with suppress(InputError):  # another key's, or one that has just been deleted
                found[path.stem] = self.describe(path.stem, owner)
        return found

    def describe(self, name: str, owner: str) -> Description:
        return self._find(name, owner)[1]

    def terms(self, name: str, owner: str, source: str, target: str) -> Terms:
        """The languages pick a dictionary, or the columns of an operator's file."""
        path, about = self._find(name, owner)
        if not about.created:
            return GlossaryFile(str(path), None, f"The glossary {name}").terms(source, target)
        if (terms := _read(path, name).dictionaries.get((source, target))) is None:
            raise UnknownGlossaryError(f"The glossary has no dictionary for {source}→{target}.")
        return terms

    def delete(self, name: str, owner: str) -> None:
        with self._writing():
            self._changeable(name, owner).unlink(missing_ok=True)

    def compiled(self, name: str, owner: str, source: str, target: str, detected: bool) -> Glossary:
        """It has no terms for a text that was `detected` to be in another language."""
        path, about = self._find(name, owner)
        if about.created:
            pairs = [(each.source, each.target) for each in about.dictionaries]
            into = {p: far for p in pairs if (far := distance(p[1], target, True)) is not None}
            fitting = [pair for pair in into if distance(source, pair[0], True) is not None]
            if not (fitting or (into and detected)):
                listed = summarize(["→".join(pair) for pair in pairs]) or "no languages"
                problem = f"names a glossary for {listed}, and the call is for {source}→{target}."
                raise InvalidFieldError("glossary_ids", problem)
            if not fitting:
                return Glossary()
            source, target = min(fitting, key=into.__getitem__)
        status = path.stat()
        with self._lock:
            known = self._compiled.pop(path, None)
            stamp = (status.st_ino, status.st_mtime_ns, status.st_size)
            self._compiled[path] = known = (
                known if known and known.stamp == stamp else _Compiled(stamp)
            )
            while (
                sum(c.stamp[2] * max(len(c.by_pair), 1) for c in self._compiled.values())
                > _KEPT_BYTES
            ):
                self._compiled.popitem(last=False)
        if (source, target) not in known.by_pair:
            known.by_pair[source, target] = Glossary(
                [*self.terms(name, owner, source, target).items()]
            )
        return known.by_pair[source, target]

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """One writer at a time, of all the replicas."""
        try:
            with FileLock(self._folder / ".lock") if self._folder else nullcontext():
                yield
        except OSError as error:
            raise WordferryError(f"The glossary cannot be stored: {error.strerror}.") from None

    def _changeable(self, name: str, owner: str) -> Path:
        path, about = self._find(name, owner)
        if not about.created:
            raise InputError(f"The glossary {name} is the operator's own file, and stays.")
        return path

    def _paths(self) -> Iterator[Path]:
        paths = self._folder.iterdir() if self._folder else ()
        return (path for path in paths if path.suffix in _SUFFIXES and _ID.fullmatch(path.stem))

    def _find(self, name: str, owner: str) -> tuple[Path, Description]:
        for suffix in _SUFFIXES if self._folder and _ID.fullmatch(name) else ():
            assert self._folder
            with suppress(OSError), (path := self._folder / (name + suffix)).open("rb") as file:
                _check_size(path.stat().st_size)
                about = read_description(name, file.readline(1 << 16))
                if about.owner in ("", owner):
                    return path, about
        raise UnknownGlossaryError(f"The server has no glossary {quoted(name)}.")


def _read(path: Path, name: str) -> StoredGlossary:
    first, *rows = read_lines(str(path))
    return StoredGlossary.read(read_description(name, first.encode()), rows)


def _checked(glossary: StoredGlossary) -> bytes:
    if len(glossary.dictionaries) > MAX_DICTIONARIES:
        raise GlossaryTooLargeError(f"A glossary may have {MAX_DICTIONARIES} dictionaries at most.")
    _check_size(len(data := glossary.written()))
    for terms in glossary.dictionaries.values():
        Glossary([*terms.items()])  # refuses a bad term
    return data


def _check_size(size: int) -> None:
    if size > MAX_GLOSSARY_BYTES:
        raise GlossaryTooLargeError(
            f"The glossary has {size:,} bytes and the limit is {MAX_GLOSSARY_BYTES:,}."
        )
