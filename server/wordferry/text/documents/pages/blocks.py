"""Cuts a page into lines, and groups a source's lines into the blocks that are translated whole."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from heapq import nsmallest
from zlib import crc32

from wordferry.base.threads import checkpoint
from wordferry.text.documents.file import Edit, File
from wordferry.text.documents.pages.record import Line, Note, joined_digest, short_digest
from wordferry.text.documents.texts import Text

_LINE = re.compile(r"[^\r\n]++")
_SPACE = " \t\r\n"
_MARKER = re.compile(r"\s*+(</?\w++|#{1,6}|[-*+](?=\s)|\d++(?=[.)]\s)|[|>]|```|!!!|:::|\.\. )?")
_WORD = re.compile(r"\w{4,}+")
_SKETCHED = 6  # words


@dataclass(eq=False)
class Block:
    lines: list[Line]
    written: str = ""
    edits: list[Edit] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)
    variant: str = ""

    @property
    def start(self) -> int:
        return self.lines[0].start

    @property
    def end(self) -> int:
        return self.lines[-1].end

    @property
    def gap(self) -> str:
        return self.lines[0].gap

    @property
    def width(self) -> int:
        return self.lines[0].width

    @property
    def key(self) -> str:
        return Note(self.digest).key

    @property
    def prose(self) -> Iterator[str]:
        return (flow.text for text in self.texts for flow in text.document.flows)

    @cached_property
    def digest(self) -> str:
        return joined_digest([line.digest for line in self.lines])

    @cached_property
    def sketch(self) -> str:
        """Its shape, and the least hashes of its words, by which it is known once it is changed."""
        hashes = {crc32(word.encode()) & 0xFFF for word in _WORD.findall(self.written.lower())}
        return self.lines[0].shape + "".join(f"{h:03x}" for h in nsmallest(_SKETCHED, hashes))

    def note(self, ours: bool) -> Note:
        """As if the target repeated it."""
        digests = [line.digest for line in self.lines]
        made = Note(self.digest, self.sketch, self.width, digests, ours)
        made.is_prose, made.variant = bool(self.texts), self.variant
        return made


def lines_of(text: str, cuts: re.Pattern[str] | None) -> list[Line]:
    """Blank ones are gaps. With `cuts`, as in HTML, so is indentation."""
    lines, done = list[Line](), 0
    for start, end in _spans(text, cuts):
        checkpoint()
        body = text[start:end].rstrip(_SPACE)
        start += len(body) - len(body := body.lstrip(_SPACE) if cuts else body)
        if body:
            marker = (found[1] or "" if (found := _MARKER.match(body)) else "").lower()
            shape = f"{crc32(('0' if marker.isdigit() else marker).encode()) & 0xFF:02x}"
            end = start + len(body)
            lines.append(Line(len(lines), start, end, text[done:start], short_digest(body), shape))
            done = end
    return lines


def _spans(text: str, cuts: re.Pattern[str] | None) -> Iterator[tuple[int, int]]:
    for line in _LINE.finditer(text):
        inner = [cut.start() for cut in cuts.finditer(text, *line.span())] if cuts else []
        yield from zip([line.start(), *inner], [*inner, line.end()], strict=True)


def blocks_of(file: File) -> list[Block]:
    """The lines that one edit touches are one block."""
    lines, edits = lines_of(file.text, file.cuts), sorted(file.edits, key=lambda edit: edit[:2])
    blocks, done, reach = list[Block](), 0, 0
    for line in lines:
        if line.start >= reach:
            blocks.append(Block([]))
        blocks[-1].lines.append(line)
        following = lines[line.number + 1].start if line is not lines[-1] else len(file.text) + 1
        while done < len(edits) and edits[done][0] < following:
            blocks[-1].edits.append(edit := edits[done])
            blocks[-1].variant += file.variants.get(edit[0], "")
            done, reach = done + 1, max(reach, edit[1])
    starts: Sequence[int] = [block.start for block in blocks]
    for text in file.texts if blocks else ():
        if any(any(map(str.isalpha, flow.text)) for flow in text.document.flows):
            blocks[max(bisect_right(starts, text.offset) - 1, 0)].texts.append(text)
    for block in blocks:
        block.written = file.text[block.start : block.end]
        block.variant = block.variant and short_digest(block.variant)[:4]
    return blocks
