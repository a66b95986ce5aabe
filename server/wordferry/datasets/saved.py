"""Reads the lines of a table that is saved as text, and writes its copy in the same way."""

import gzip
import io
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from wordferry.text.encoding import marked_codec
from wordferry.text.reading import GZIP, read_text

_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]++")


def lines_of(path: Path, encoding: str | None) -> Iterator[str]:
    """Each with its ending."""
    held: list[str] = []
    for text in read_text(str(path), encoding):
        for piece in _LINE.findall(text):
            if held and held[-1][-1] == "\r" and piece != "\n":
                yield "".join(held)
                held = []
            held.append(piece)
            if piece[-1] == "\n":
                yield "".join(held)
                held = []
    if held:
        yield "".join(held)


@contextmanager
def writing(to: Path, gzipped: bool, like: Path, marked: bool = False) -> Iterator[IO[str]]:
    """In UTF-8, unless `like` has a byte-order mark. Then it gets the same one."""
    with like.open("rb") as file:
        head = file.read(4)
    if head.startswith(GZIP):
        with gzip.open(like) as unpacked:
            head = unpacked.read(4)
    codec = marked_codec(head)
    with ExitStack() as stack:
        stream: Any = stack.enter_context(to.open("wb"))
        if gzipped:
            stream = stack.enter_context(gzip.GzipFile("", "wb", 6, stream, mtime=0))
        out = stack.enter_context(io.TextIOWrapper(stream, codec or "utf-8", newline=""))
        out.write("\ufeff" * bool(codec or marked))
        yield out
