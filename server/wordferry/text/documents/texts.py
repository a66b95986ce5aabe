"""What a format hands over to be translated: a string, or words with the format's own codes."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from wordferry.base.results import Match, WarningCode
from wordferry.base.threads import checkpoint
from wordferry.text.documents.messages import printf_safe
from wordferry.text.flow import Role
from wordferry.text.markup.builder import FlowBuilder
from wordferry.text.markup.registry import Format
from wordferry.text.units import Document

Render = Callable[[], str]  # called once the texts have their translations

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_CODE = re.compile(r"<(\d+)>")
_SIGN = re.compile("([&<>])")


@dataclass(frozen=True, slots=True, eq=False)
class Code:
    """Markup among words. With no role it reads as a word, and moves as one."""

    written: str | Render
    role: Role | None = None
    name: str = ""  # pairs an opening code with its closing one
    splits: bool = False  # no sentence runs across it

    def __str__(self) -> str:
        return self.written if isinstance(self.written, str) else self.written()


Piece = str | Code


@dataclass(slots=True, eq=False)
class Text:
    document: Document
    offset: int  # in the file
    key: str = ""
    codes: Sequence[Code] = ()
    result: str = ""
    problems: Sequence[tuple[WarningCode, str]] = ()  # of that result
    quality: float | None = None  # of its worst sentence
    recalled: bool = False  # whether a person wrote all of it
    match: Match | None = None  # the nearest that a memory has to any of its sentences
    comment: Render = str  # on its entry, for a translator

    def __post_init__(self) -> None:
        self.result = self.document.text

    @classmethod
    def of(cls, pieces: Sequence[Piece], offset: int, key: str = "", wraps: bool = False) -> "Text":
        """Each code is written as its number in angle brackets."""
        codes = [piece for piece in pieces if isinstance(piece, Code)]
        numbers = {code: f"<{number}>" for number, code in enumerate(codes)}
        parts = [part for p in pieces for part in ([p] if isinstance(p, Code) else _SIGN.split(p))]
        written = [numbers[p] if isinstance(p, Code) else _ENTITIES.get(p, p) for p in parts]
        builder, end = FlowBuilder(document := "".join(written)), 0
        for part, text in zip(parts, written, strict=True):
            checkpoint()
            start, end = end, end + len(text)
            if isinstance(part, str):
                builder.reference(start, end, part) if part in _ENTITIES else builder.text(
                    start, end
                )
            elif part.splits:
                builder.end_flow(wraps=wraps)
            elif part.role:
                builder.mark(start, end, part.role, part.name)
            else:
                builder.untouched(start, end)
        builder.end_flow(wraps=wraps)
        return cls(Document(document, Format.XML, _flows=builder.flows), offset, key, codes)

    @property
    def changed(self) -> bool:
        return self.result != self.document.text

    def safe(self, source: str, written: str) -> str:
        """A person may number the arguments of a format string, and a model may not."""
        return written if self.recalled else printf_safe(source, written)

    def accept(self, result: str) -> bool:
        """Takes a translation, if it has each code once."""
        if self.codes and Counter(_CODE.findall(result)) != Counter(
            map(str, range(len(self.codes)))
        ):
            return False
        self.result = result
        return True

    def shown(self, side: str) -> str:
        """Its source or its result, for a person to read."""
        return "".join(map(str, self.pieces(side))) if self.codes else side

    def pieces(self, side: str | None = None) -> list[Piece]:
        """By default, of the translation."""
        parts = _CODE.split(self.result if side is None else side)
        return [
            self.codes[int(part)] if index % 2 else _unescaped(part)
            for index, part in enumerate(parts)
            if part
        ]


def _unescaped(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
