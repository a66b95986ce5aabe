"""Cuts a very long line or document into parts that translate as they would together."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

PART_CHARACTERS = 1 << 14

# The surest place first. The server's own splitter is not installed with the client.
_CUTS = [
    re.compile(pattern)
    for pattern in (
        r"\n[ \t\r]*\n",
        r"[.!?:\"”»)]\r?\n(?![ \t]*[a-z])|[。！？।](?![\"”’」』）])",
        r"(?<![^\W\d_])[a-z]{4,}[.!?] +(?=[A-Z][a-z])",
        r"[.!?]\s+(?=[^\W\da-z])|\n",
        r"[.!?;,]\s",
        r"\s",
    )
]


@dataclass(frozen=True, slots=True)
class Part:
    text: str
    line: int  # where it starts in the input
    first: bool  # of its line or document
    last: bool
    document: bool = False  # if so, the text has its own line endings


def in_parts(fragments: Iterable[tuple[str, bool]], divisible: bool) -> Iterator[Part]:
    """Each fragment says whether it ends a line or document."""
    held: list[str] = []
    line, first = 1, True
    for fragment, last in fragments:
        held.append(fragment)
        if not (last or divisible):
            continue
        text = "".join(held)
        while divisible and len(text) > 2 * PART_CHARACTERS:
            cut = _cut(text)
            yield Part(text[:cut], line, first, last=False)
            text, line, first = text[cut:], line + text.count("\n", 0, cut), False
        held = [text]
        if last:
            yield Part(text, line, first, last=True)
            held, line, first = [], line + 1, True


def _cut(text: str) -> int:
    """If it can, a place that is not inside the braces of an ICU message."""
    for balanced in (True, False):
        for pattern in _CUTS:
            depth = done = 0
            for found in pattern.finditer(text, PART_CHARACTERS // 2, 2 * PART_CHARACTERS):
                depth += text.count("{", done, found.end()) - text.count("}", done, found.end())
                done = found.end()
                if depth <= 0 or not balanced:
                    return done
    return PART_CHARACTERS
