"""What a run on a page hands to the next: each block's source, its lines, and who wrote them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

import msgspec

from wordferry.base.errors import InvalidFieldError
from wordferry.base.results import WarningCode
from wordferry.text.documents.catalogues.record import digest
from wordferry.text.documents.review import Problem

_FLAGS = {"ours": "o", "stale": "s", "accepted": "a", "is_prose": "p"}
_BLOCK = r"^[osap]{0,4}[012](?::[0-9a-f]{0,40}){4}:[0-9a-f,]*$"


class Line(NamedTuple):
    number: int
    start: int
    end: int
    gap: str  # the white space before it
    digest: str
    shape: str  # tells a heading, an item and a row from each other

    @property
    def width(self) -> int:
        return self.width_of(self.gap) if self.number else 2

    @staticmethod
    def width_of(gap: str) -> int:
        """1 for a line break, and 2 for a blank line."""
        return min(max(gap.count("\n"), gap.count("\r")), 2)


@dataclass(slots=True, eq=False)
class Note:
    """On one block of the target. One that a person has added has no source."""

    source: str = ""
    sketch: str = ""
    gap: int = 2  # the width of that before its source
    digests: Sequence[str] = ()
    ours: bool = False
    stale: bool = False
    accepted: bool = False
    is_prose: bool = False
    was: str = ""  # the source that a stale one translates
    variant: str = ""
    problems: Sequence[Problem] = ()  # of our translation
    lines: Sequence[Line] = ()  # where it stands in the target now; not stored

    @property
    def key(self) -> str:
        return (self.source or self.was)[:8]

    @property
    def is_copy(self) -> bool:
        return bool(self.digests) and joined_digest(self.digests) == self.source

    def likeness(self, sketch: str) -> int:
        own, other = ({*re.findall("...", each[2:])} for each in (self.sketch, sketch))
        return len(own & other)


class _Record(msgspec.Struct):
    version: Literal[2]
    language: str
    blocks: list[Annotated[str, msgspec.Meta(pattern=_BLOCK)]]
    warnings: dict[str, list[tuple[str, str]]] = {}


def short_digest(text: str) -> str:
    return digest(text)[:12]


def joined_digest(digests: Sequence[str]) -> str:
    return digests[0] if len(digests) == 1 else short_digest("".join(digests))


def read_notes(written: str) -> tuple[str, list[Note] | None]:
    """The target's language too."""
    if not written:
        return "", None
    try:
        record = msgspec.json.decode(written, type=_Record)
    except (msgspec.DecodeError, RecursionError) as error:
        problem = f"is damaged, or from a later release ({error})."
        raise InvalidFieldError("record", problem) from None
    notes, codes = [], WarningCode.__members__
    for block in record.blocks:
        marks, source, was, variant, sketch, digests = block.split(":")
        note = Note(source, sketch, int(marks[-1]), [*filter(None, digests.split(","))])
        note.ours, note.stale, note.accepted, note.is_prose = (
            sign in marks for sign in _FLAGS.values()
        )
        warnings = record.warnings.get(source, ()) if note.ours else ()
        note.problems = [(codes.get(c, WarningCode.UNTRANSLATED), words) for c, words in warnings]
        note.was, note.variant = was, variant
        notes.append(note)
    return record.language, notes


def write_notes(language: str, notes: Sequence[Note]) -> str:
    record = _Record(2, language, [])
    for note in notes:
        marks = "".join(sign for name, sign in _FLAGS.items() if getattr(note, name))
        fields = (note.source, note.was, note.variant, note.sketch, ",".join(note.digests))
        record.blocks.append(":".join([f"{marks}{note.gap}", *fields]))
        if note.problems:
            record.warnings[note.source] = [(code.name, words) for code, words in note.problems]
    return msgspec.json.encode(record).decode()
