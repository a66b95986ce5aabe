"""A file while it is being translated: its texts, and the edits that will put them back."""

import re
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from wordferry.base.errors import BadFileError, FileTooLargeError, NestingTooDeepError
from wordferry.base.languages import distance, normalize
from wordferry.base.limits import (
    MAX_FILE_BYTES,
    MAX_FILE_CHARACTERS,
    MAX_FILE_PARTS,
    MAX_FILE_TEXTS,
)
from wordferry.base.results import FileWarning, WarningCode
from wordferry.base.threads import checkpoint
from wordferry.text.documents import messages, plurals
from wordferry.text.documents.registry import FileFormat
from wordferry.text.documents.review import Listed, is_sentence
from wordferry.text.documents.source import Source
from wordferry.text.documents.texts import Piece, Render, Text
from wordferry.text.encoding import Decoded, decode
from wordferry.text.markup.registry import Format
from wordferry.text.pairs import Pair
from wordferry.text.units import Document

Edit = tuple[int, int, str | Render]
Write = Callable[[], bytes]
LINE_END = re.compile(r"\r\n?|\n")

_INDENTED = re.compile(r"\n([ \t]{1,16})[^\s#/]")
_MARGIN = re.compile(r"[ \t]{0,200}")
_NEAR = 200  # characters of white space before an entry that count as its indentation


class File:
    """A format reads `text`, adds texts and edits, and returns the way to write the result."""

    def __init__(self, source: Source, target: str, kind: FileFormat, own: bool = True) -> None:
        """One that is not our `own` to write is a translation that somebody has already."""
        self.source, self.target = source, target
        self.language = ""  # the source language, if the file states it
        self.translated_from = source.language or "en"  # as routed, once it is
        self.texts: list[Text] = []
        self.recalled: list[str] = []  # the sources of the entries whose translations were kept
        self.pairs: list[Pair] = []  # what people have translated in it
        self.settled = 0  # entries that were translated with no model
        self.warnings: list[FileWarning] = []
        self.listed: list[Listed] = []  # for a reviewer
        self.record = ""  # of a catalogue or a page, once it is written
        self.parts = self.characters = self.unpacked = 0  # that its memory grows with
        self._kind, self._own = kind, own
        self.edits: list[Edit] = []
        self.cuts: re.Pattern[str] | None = None  # where a page's lines also end
        self.variants: dict[int, str] = {}  # by offset: what an edit depends on, besides its text

    @cached_property
    def _decoded(self) -> Decoded:
        source = self.source
        stated = self._kind.stated_encoding(source.content)
        decoded = decode(source.name, source.content, source.encoding or stated, self._own)
        self.count_parts(decoded.text)
        return decoded

    @property
    def text(self) -> str:
        return self._decoded.text

    @property
    def codec(self) -> str:
        return self._decoded.codec

    def count_parts(self, text: str) -> None:
        """Refuses a text before it is parsed, if that would take too much memory."""
        lines = max(text.count("\n"), text.count("\r"))
        self.parts += lines + sum(map(text.count, self._kind.signs))
        what = "lines" + f" and signs of markup ({' '.join(self._kind.signs)})" * bool(
            self._kind.signs
        )
        self.check_limit(self.parts, MAX_FILE_PARTS, what)

    @property
    def share(self) -> float:
        """How near it is to the nearest of the limits."""
        own = max(
            self.parts / MAX_FILE_PARTS,
            len(self.texts) / MAX_FILE_TEXTS,
            self.characters / MAX_FILE_CHARACTERS,
            max(len(self.source.content), self.unpacked) / MAX_FILE_BYTES,
        )
        return max(own, earlier.share) if (earlier := vars(self).get("previous")) else own

    @property
    def is_changed(self) -> bool:
        return any(text.changed for text in self.texts)

    @cached_property
    def line_starts(self) -> Sequence[int]:
        return array("I", [0, *(found.end() for found in LINE_END.finditer(self.text))])

    @cached_property
    def newline(self) -> str:
        return found[0] if (found := LINE_END.search(self.text)) else "\n"

    @cached_property
    def indentation(self) -> str:
        """One step of it, if the file has any."""
        return found[1] if (found := _INDENTED.search(self.text)) else ""

    @cached_property
    def previous(self) -> "File | None":
        """The translation as it stands, unless it is only a copy that no review is to report."""
        is_reported = self.source.revision.review and not self._kind.in_place
        if not self.source.previous.strip() or (self.is_copied and not is_reported):
            return None
        earlier = self.standing()
        return earlier if earlier.text.strip() else None

    @cached_property
    def is_copied(self) -> bool:
        """Whether its translation is the very same bytes."""
        return self.source.previous == self.source.content

    def standing(self) -> "File":
        return self.sibling(f"The existing translation of {self.source.name}", self.source.previous)

    def sibling(self, name: str, content: bytes) -> "File":
        return File(Source(name, content), self.target, self._kind, own=False)

    def line(self, offset: int) -> int:
        return bisect_right(self.line_starts, offset)

    def line_start(self, offset: int) -> int:
        return self.line_starts[self.line(offset) - 1]

    def margin(self, offset: int) -> str:
        """The indentation of its line."""
        return found[0] if (found := _MARGIN.match(self.text, self.line_start(offset))) else ""

    def space_before(self, offset: int) -> str:
        """The white space there, from the last line break."""
        before = self.text[max(0, offset - _NEAR) : offset]
        space = before[len(before.rstrip()) :]
        head, ending, margin = space.rpartition("\n")
        return "\r" * head.endswith("\r") + ending + margin

    def is_target(self, code: str) -> bool:
        tag = normalize(code)
        return bool(tag and distance(tag, self.target) is not None)

    def is_left(self, repeated: str) -> bool:
        """Whether a text that the target repeats is untranslated. From en to en-GB, none is."""
        if self.is_target(self.language or self.source.language or "en"):
            return False
        is_all_left = self.is_copied and not self._kind.in_place
        return is_sentence(repeated) or (is_all_left and any(map(str.isalpha, repeated)))

    def broken(self, offset: int, problem: str) -> BadFileError:
        return BadFileError(
            f"{self.source.name}, line {max(self.line(offset), 1):,}: {problem.rstrip('.')}."
        )

    def warn(self, code: WarningCode, message: str, offset: int, key: str = "") -> None:
        """A negative offset has no line."""
        self.warnings.append(
            FileWarning(code, message, self.line(offset) if offset >= 0 else 0, key)
        )

    def add(self, document: Document, offset: int, key: str = "") -> Text:
        self._count_text(len(document.text))
        self.texts.append(Text(document, offset, key))
        return self.texts[-1]

    def add_pieces(
        self, pieces: Sequence[Piece], offset: int, key: str = "", wraps: bool = False
    ) -> Text:
        self._count_text(sum(len(piece) if isinstance(piece, str) else 1 for piece in pieces))
        self.texts.append(Text.of(pieces, offset, key, wraps))
        return self.texts[-1]

    def take_in(self, inner: "File", name: str) -> None:
        """The texts of a file inside this one, which has counted on from this one's parts."""
        self.parts = inner.parts
        for text in inner.texts:
            self._count_text(len(text.document.text))
            text.offset, text.key = -1, f"{name}, line {inner.line(text.offset)}"
            self.texts.append(text)

    def message(
        self, text: str, offset: int, key: str, count: str | None = None, kind: Format = Format.TEXT
    ) -> Render:
        """A program's string. `count` is the number that its plural form is to agree with."""
        if messages.is_pattern(text):
            return lambda: text
        has_tags = kind is not Format.TEXT and "<" in text
        try:
            plain = messages.for_target(text, self.target)
            if has_tags:
                plain = whole = plain if plain == text else messages.with_unique_ids(plain)
            else:
                whole = messages.in_whole_sentences(plain)
        except NestingTooDeepError as error:
            raise self.broken(offset, str(error)) from None
        counts, original = plurals.samples(self.target, count), text * (whole != text)
        added = self.add(Document(whole, kind, counts=counts, original=original), offset, key)
        return lambda: added.safe(whole, added.result) if added.changed else plain

    def replace(self, start: int, end: int, render: str | Render) -> None:
        self.edits.append((start, end, render))

    def write(self) -> bytes:
        return self.encoded(edited(self.text, self.edits))

    def encoded(self, text: str) -> bytes:
        if text == self.text:
            return self.source.content
        return self._decoded.encode(text, self._kind.declares, keeps_codec=not self._own)

    def _count_text(self, characters: int) -> None:
        checkpoint()
        self.characters += characters
        self.check_limit(len(self.texts) + 1, MAX_FILE_TEXTS, "texts to translate")
        self.check_limit(self.characters, MAX_FILE_CHARACTERS, "characters to translate")

    def check_limit(self, amount: int, limit: int, what: str) -> None:
        if amount > limit:
            raise FileTooLargeError(
                f"{self.source.name} has more than {limit:,} {what}, which is the limit. Split it."
            )


def edited(
    text: str,
    edits: Iterable[Edit],
    start: int = 0,
    end: int | None = None,
    between: Callable[[str], str] = str,
) -> str:
    """A range of the text. Insertions at one place keep their order."""
    parts = []
    for first, last, render in sorted(edits, key=lambda edit: edit[:2]):
        checkpoint()
        parts += [between(text[start:first]), render if isinstance(render, str) else render()]
        start = max(start, last)
    return "".join([*parts, between(text[start:end])])
