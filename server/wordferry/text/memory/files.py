"""Reads a translation memory's file, in whichever format. A new one is a module and a line here."""

import codecs
import gzip
import io
import re
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath
from typing import NamedTuple

from wordferry.base.errors import BadFileError, TmTooLargeError, UnsupportedFormatError, quoted
from wordferry.base.languages import normalize
from wordferry.base.limits import MAX_TM_BYTES, MAX_TM_CHARACTERS, MAX_TM_PAIRS, MAX_TM_TEXT
from wordferry.text.encoding import declared_encoding
from wordferry.text.memory import po, table, tmx, xliff
from wordferry.text.memory.directions import Directed, Direction, Wanted
from wordferry.text.pairs import Pair
from wordferry.text.reading import GZIP, stream_text

_CHUNK = 1 << 20


class _Format(NamedTuple):
    read: Callable[[Iterable[str], str, Wanted], Iterator[Directed]]
    suffixes: str
    opening: str  # by which a file is known whatever its name
    entry: bytes  # each has this once


_FORMATS = (
    _Format(tmx.read, ".tmx", r"<tmx\b", b"</tu>"),
    _Format(xliff.read, ".xlf .xliff .sdlxliff .mxliff", r"<(?:\w+:)?xliff\b", b"source>"),
    _Format(po.read, ".po .pot", r'^msgid\s*"', b"msgid "),
    _Format(table.read, ".tsv .csv .tab .txt", r"(?!)", b"\n"),
)
SUFFIXES = {suffix: kind for kind in _FORMATS for suffix in kind.suffixes.split()}


@dataclass(frozen=True, slots=True)
class MemoryFile:
    name: str
    content: bytes  # which may be gzipped
    encoding: str = ""

    def read(self, wanted: Wanted) -> dict[Direction, list[Pair]]:
        """By their languages, in the file's order. Entries with a blank side are left out."""
        head = self._head()
        kind = self._format(head)
        self._check_size(kind)
        encoding = self._encoding(head, kind)
        texts = stream_text(io.BufferedReader(io.BytesIO(self.content)), self.name, encoding)
        found: dict[Direction, list[Pair]] = {}
        count = characters = 0
        for source, target, pair, line in kind.read(texts, self.name, wanted):
            if pair.source and pair.target:
                if max(map(len, pair[:3])) > MAX_TM_TEXT:
                    problem = f"a text has more than {MAX_TM_TEXT:,} characters"
                    raise TmTooLargeError(f"{self.name}, line {line:,}: {problem}.")
                direction = self._tag(source, line), self._tag(target, line)
                found.setdefault(direction, []).append(pair)
                count, characters = count + 1, characters + len(pair.source) + len(pair.target)
                check_size(self.name, count, characters)
        return found

    def _encoding(self, head: bytes, kind: _Format) -> str:
        """One that was named for the text does not garble a memory in UTF-8."""
        if kind is not _FORMATS[-1] and (declared := declared_encoding(head)):
            return declared
        with suppress(UnicodeError):
            if self.encoding and b"\0" not in head:
                deque(codecs.iterdecode(self._chunks(), "utf-8"), 0)
                return "utf-8"
        return self.encoding or "utf-8"

    def _tag(self, written: str, line: int) -> str:
        if tag := normalize(written):
            return tag
        problem = f"{quoted(written)} is no language" if written else "it names no language"
        raise BadFileError(f"{self.name}, line {line:,}: {problem}. Give --from and --to.")

    def _chunks(self) -> Iterator[bytes]:
        file = io.BytesIO(self.content)
        stream = gzip.GzipFile(fileobj=file) if self.content.startswith(GZIP) else file
        try:
            yield from iter(lambda: stream.read(_CHUNK), b"")
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise BadFileError(f"{self.name} is a damaged gzip file: {error}.") from None

    def _head(self) -> bytes:
        return next(self._chunks(), b"")[: 1 << 14]

    def _format(self, head: bytes) -> _Format:
        suffix = suffix_of(self.name)
        text = head.replace(b"\0", b"").decode("latin-1")
        known = (kind for kind in _FORMATS if re.search(kind.opening, text, re.MULTILINE))
        if kind := SUFFIXES.get(suffix) or next(known, None if suffix else _FORMATS[-1]):
            return kind
        raise UnsupportedFormatError(
            f"{self.name} is not a translation memory that Wordferry reads: TMX, XLIFF, PO, TSV or "
            "CSV."
        )

    def _check_size(self, kind: _Format) -> None:
        """Before it is parsed, so that one which is far too large is refused at once."""
        size = entries = 0
        for chunk in self._chunks():
            entries += chunk.replace(b"\0", b"").count(kind.entry)
            if (size := size + len(chunk)) > MAX_TM_BYTES:
                raise TmTooLargeError(
                    f"{self.name} has more than {MAX_TM_BYTES:,} bytes, which is the limit."
                )
        check_size(self.name, entries // (1 + (kind.entry == b"source>")) - 2, 0)


def suffix_of(name: str) -> str:
    return PurePath(name.lower().removesuffix(".gz")).suffix


def check_size(name: str, pairs: int, characters: int) -> None:
    if pairs > MAX_TM_PAIRS or characters > MAX_TM_CHARACTERS:
        many = (
            f"{MAX_TM_PAIRS:,} pairs"
            if pairs > MAX_TM_PAIRS
            else f"{MAX_TM_CHARACTERS:,} characters"
        )
        raise TmTooLargeError(f"{name} has more than {many}, which is the limit for a memory.")
