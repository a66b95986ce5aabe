"""Glossaries that are kept as plain files in one folder, which replicas may share."""

import os
import threading
import uuid
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import msgspec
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
)
from wordferry.base.files import write_whole
from wordferry.base.languages import distance
from wordferry.text.files.glossary import GlossaryFile
from wordferry.text.files.reading import read_lines
from wordferry.text.glossary import Glossary

MAX_GLOSSARIES = 1000
MAX_GLOSSARY_BYTES = 10 << 20
_KEPT_BYTES = 32 << 20  # of the files whose compiled terms stay in memory
_ID = regex.compile(r"\w[\w.-]{0,127}")
_SUFFIXES = (".tsv", ".csv")
_MARK = "# wordferry glossary 1 "  # opens the first line of one that the server wrote


class Description(msgspec.Struct, frozen=True):
    name: str
    source: str = ""  # an operator's own file may have any languages
    target: str = ""
    created: str = ""
    entries: int = 0
    owner: str = ""  # the name of the only API key that may use it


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

    def create(self, about: Description, terms: dict[str, str]) -> tuple[str, Description]:
        if not self._folder:
            raise InputError("This server stores no glossaries. Start it with --glossaries DIR.")
        Glossary([*terms.items()])  # refuses a bad term
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        about = msgspec.structs.replace(about, created=now, entries=len(terms))
        lines = [_MARK + msgspec.json.encode(about).decode(), *map("\t".join, terms.items()), ""]
        _check_size(len(data := "\n".join(lines).encode()))
        try:
            with FileLock(self._folder / ".lock"):
                if sum(1 for _ in self._paths()) >= MAX_GLOSSARIES:
                    raise TooManyGlossariesError(MAX_GLOSSARIES)
                write_whole(self._folder / f"{(name := uuid.uuid4())}.tsv", data)
        except OSError as error:
            raise WordferryError(f"The glossary cannot be stored: {error.strerror}.") from None
        return str(name), about

    def all(self, owner: str) -> dict[str, Description]:
        found = {}
        for path in sorted(self._paths()):
            with suppress(InputError):  # another key's, or one that has just been deleted
                found[path.stem] = self.describe(path.stem, owner)
        return found

    def describe(self, name: str, owner: str) -> Description:
        return self._find(name, owner)[1]

    def terms(
        self, name: str, owner: str, source: str = "und", target: str = "und"
    ) -> dict[str, str]:
        """The languages pick the columns of an operator's file."""
        path, about = self._find(name, owner)
        if not about.source:
            return GlossaryFile(str(path), None, f"The glossary {name}").terms(source, target)
        rows = (line.partition("\t") for line in list(read_lines(str(path)))[1:] if line.strip())
        return {term: translation for term, _, translation in rows}

    def delete(self, name: str, owner: str) -> None:
        path, about = self._find(name, owner)
        if not about.source:
            raise InputError(f"The glossary {name} is the operator's own file, and stays.")
        path.unlink(missing_ok=True)

    def compiled(self, name: str, owner: str, source: str, target: str, detected: bool) -> Glossary:
        """It has no terms for a text that was `detected` to be in another language."""
        path, about = self._find(name, owner)
        if about.source:
            reads = distance(source, about.source, True) is not None
            if distance(about.target, target, True) is None or not (reads or detected):
                pair = f"{about.source}→{about.target}, and the call is for {source}→{target}"
                raise InvalidFieldError("glossary_ids", f"names a glossary for {pair}.")
            if not reads:
                return Glossary()
            source, target = about.source, about.target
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

    def _paths(self) -> Iterator[Path]:
        paths = self._folder.iterdir() if self._folder else ()
        return (path for path in paths if path.suffix in _SUFFIXES and _ID.fullmatch(path.stem))

    def _find(self, name: str, owner: str) -> tuple[Path, Description]:
        for suffix in _SUFFIXES if self._folder and _ID.fullmatch(name) else ():
            assert self._folder
            with suppress(OSError), (path := self._folder / (name + suffix)).open("rb") as file:
                _check_size(path.stat().st_size)
                about = _description(name, file.readline(1 << 14))
                if about.owner in ("", owner):
                    return path, about
        raise UnknownGlossaryError(f"The server has no glossary {quoted(name)}.")


def _description(name: str, first_line: bytes) -> Description:
    _, marked, stated = first_line.partition(_MARK.encode())
    try:
        return msgspec.json.decode(stated, type=Description) if marked else Description(name)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise InputError(f"The first line of the glossary {name} is damaged.") from None


def _check_size(size: int) -> None:
    if size > MAX_GLOSSARY_BYTES:
        raise GlossaryTooLargeError(
            f"The glossary has {size:,} bytes and the limit is {MAX_GLOSSARY_BYTES:,}."
        )
