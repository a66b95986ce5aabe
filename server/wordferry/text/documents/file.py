"""A file while it is being translated: its texts, and the edits that will put them back."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property

from wordferry.base.errors import BadFileError
from wordferry.base.languages import distance, normalize
from wordferry.base.results import FileWarning, WarningCode
from wordferry.base.threads import checkpoint
from wordferry.text.documents import messages, plurals
from wordferry.text.documents.memory import Memory
from wordferry.text.documents.source import Decoded, Source, decode
from wordferry.text.documents.texts import Piece, Render, Text
from wordferry.text.formats.registry import Format
from wordferry.text.units import Document

Edit = tuple[int, int, str | Render]
Write = Callable[[], bytes]
LINE_END = re.compile(r"\r\n?|\n")


class File:
    """A format reads `text`, adds texts and edits, and returns the way to write the result."""

    def __init__(self, source: Source, target: str, declares: bool = False) -> None:
        self.source, self.target = source, target
        self.language = ""  # the source language, if the file states it
        self.texts: list[Text] = []
        self.recalled: list[str] = []  # the sources of the entries whose translations were kept
        self.warnings: list[FileWarning] = []
        self.memory = Memory(source.record)
        self.earlier: Mapping[str, str] = {}  # a catalogue's translations as they stand, by key
        self._declares = declares
        self._edits: list[Edit] = []

    @cached_property
    def _decoded(self) -> Decoded:
        source = self.source
        decoded = decode(source.name, source.content, source.encoding, self._declares)
        if (at := decoded.text.find("\0")) >= 0:
            raise BadFileError(
                f"{source.name}, line {decoded.text.count(chr(10), 0, at) + 1:,}: it has a NUL "
                "character. If it is UTF-16 with no byte-order mark, pass --encoding utf-16-le."
            )
        return decoded

    @property
    def text(self) -> str:
        return self._decoded.text

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(found.end() for found in LINE_END.finditer(self.text))]

    @cached_property
    def newline(self) -> str:
        return found[0] if (found := LINE_END.search(self.text)) else "\n"

    @cached_property
    def previous(self) -> "File | None":
        """The translation as it stands, unless it is only a copy of the source."""
        source = self.source
        if not source.previous.strip() or source.previous == source.content:
            return None
        earlier = Source(f"The existing translation of {source.name}", source.previous)
        return File(earlier, self.target, self._declares)

    def line(self, offset: int) -> int:
        return bisect_right(self.line_starts, offset)

    def is_target(self, code: str) -> bool:
        tag = normalize(code)
        return bool(tag and distance(tag, self.target) is not None)

    def broken(self, offset: int, problem: str) -> BadFileError:
        return BadFileError(
            f"{self.source.name}, line {self.line(offset):,}: {problem.rstrip('.')}."
        )

    def warn(self, code: WarningCode, message: str, offset: int, key: str = "") -> None:
        """A negative offset has no line."""
        self.warnings.append(
            FileWarning(code, message, self.line(offset) if offset >= 0 else 0, key)
        )

    def add(self, document: Document, offset: int, key: str = "") -> Text:
        checkpoint()
        self.texts.append(Text(document, offset, key))
        return self.texts[-1]

    def add_pieces(
        self, pieces: Sequence[Piece], offset: int, key: str = "", wraps: bool = False
    ) -> Text:
        checkpoint()
        self.texts.append(Text.of(pieces, offset, key, wraps))
        return self.texts[-1]

    def message(
        self, text: str, offset: int, key: str, count: str | None = None, kind: Format = Format.TEXT
    ) -> Render:
        """A program's string. `count` is the number that its plural form is to agree with."""
        if messages.is_pattern(text):
            return lambda: text
        plain = whole = text
        if kind is Format.TEXT or "<" not in text:  # a copied tag would repeat its id
            plain = messages.for_target(text, self.target)
            whole = messages.in_whole_sentences(plain)
        counts = plurals.samples(self.target) | ({} if count is None else {"": count})
        added = self.add(Document(whole, kind, counts=counts), offset, key)
        return lambda: messages.printf_safe(whole, added.result) if added.changed else plain

    def entry(self, key: str, source: str, offset: int, translate: Callable[[], Render]) -> Render:
        """A catalogue's entry, which is translated only if it is new or its source has changed."""
        kept, stale = self.memory.recall(key, source, self.earlier.get(key, ""))
        if not kept:
            render = translate()
            return lambda: self.memory.note(key, source, render())
        self.recalled.append(source)
        if stale:
            message = "The source has changed. Its translation was edited by hand, so it is kept."
            self.warn(WarningCode.STALE_TRANSLATION, message, offset, key)
        return lambda: kept

    def replace(self, start: int, end: int, render: str | Render) -> None:
        self._edits.append((start, end, render))

    def write(self) -> bytes:
        for key in self.memory.retire(self.earlier):
            message = "The source has no such entry now. Its translation is kept in the record."
            self.warn(WarningCode.STALE_TRANSLATION, message, -1, key)
        return self.encoded(edited(self.text, self._edits))

    def encoded(self, text: str) -> bytes:
        return (
            self.source.content if text == self.text else self._decoded.encode(text, self._declares)
        )


def edited(text: str, edits: Iterable[Edit], start: int = 0, end: int | None = None) -> str:
    """A range of the text. Insertions at one place keep their order."""
    parts = []
    for first, last, render in sorted(edits, key=lambda edit: edit[:2]):
        checkpoint()
        parts += [text[start:first], render if isinstance(render, str) else render()]
        start = last
    return "".join([*parts, text[start:end]])
