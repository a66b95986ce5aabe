"""Reads a text file or a pipe, however it was saved."""

import errno
import gzip
import io
import os
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from wordferry.base.errors import EncodingError, InputError
from wordferry.text.encoding import codec_of, decoded

STANDARD_INPUT = "-"

_FRAGMENT = 1 << 18  # characters of one line that are held at once
GZIP = b"\x1f\x8b"


def describe(path: str) -> str:
    return "standard input" if path == STANDARD_INPUT else path


def is_stream(path: str) -> bool:
    """Whether it can be read only once."""
    return path == STANDARD_INPUT or (Path(path).exists() and not Path(path).is_file())


def is_pipe(path: str) -> bool:
    """The same, but a file that the shell has put on standard input counts as a file."""
    if path == STANDARD_INPUT:
        return not stat.S_ISREG(os.fstat(sys.stdin.fileno()).st_mode)
    return is_stream(path)


def read_lines(path: str, encoding: str | None = None) -> Iterator[str]:
    """Yields each line without its ending, as soon as it has arrived.

    Lines end at LF or CRLF, so that they are numbered as other tools number them, or at CR in a
    file that has no LF.
    """
    return joined_lines(read_text(path, encoding))


def joined_lines(texts: Iterator[str]) -> Iterator[str]:
    held: list[str] = []
    for fragment, last in line_fragments(texts):
        held.append(fragment)
        if last:
            yield "".join(held)
            held = []


def line_fragments(texts: Iterator[str]) -> Iterator[tuple[str, bool]]:
    """The same in bounded memory: a long line comes in fragments, each with "is it the last"."""
    first = True
    for fragment, last in _split(texts):
        # Files joined with `cat` have a byte-order mark each.
        yield fragment.removeprefix("\ufeff") if first else fragment, last
        first = last


def read_text(path: str, encoding: str | None = None) -> Iterator[str]:
    """Yields the text as it arrives, with its line endings. Detects gzip and a byte-order mark."""
    name = describe(path)
    try:
        # A reader of our own: the interpreter aborts if it exits while sys.stdin is being read.
        piped = name != path
        raw = io.FileIO(sys.stdin.fileno(), closefd=False) if piped else io.FileIO(Path(path))
        yield from stream_text(io.BufferedReader(raw), name, encoding)
    except OSError as error:
        cause = "it is closed" if error.errno == errno.EBADF else error.strerror
        raise InputError(f"Cannot read {name}: {cause}.") from None


def stream_text(file: "io.BufferedReader[Any]", name: str, encoding: str | None) -> Iterator[str]:
    """The same for one that is open. It is closed at the end."""

    def refusal(line: int, problem: str, advice: str) -> InputError:
        return EncodingError(f"Line {line:,} of {name} {problem}", advice)

    try:
        with ExitStack() as stack:
            stream: Any = stack.enter_context(file)
            if file.peek(2).startswith(GZIP):
                stream = stack.enter_context(gzip.GzipFile(fileobj=file))
            yield from decoded(stream, codec_of(name, stream.peek(5), encoding), refusal)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{name} is a damaged gzip file: {error}.") from None


def _split(texts: Iterator[str]) -> Iterator[tuple[str, bool]]:
    held, has_line_feed = "", False
    for text in texts:
        *lines, held = (held + text).split("\n")
        has_line_feed |= bool(lines)
        if len(held) > _FRAGMENT and not has_line_feed:
            *lines, rest = held[:-1].split("\r")
            held = rest + held[-1]
        for line in lines:
            yield line.rstrip("\r"), True
        if len(held) > _FRAGMENT:
            yield held[: _FRAGMENT // 2], False
            held = held[_FRAGMENT // 2 :]
    if held.removeprefix("\ufeff"):
        for line in [held.rstrip("\r")] if has_line_feed else held.removesuffix("\r").split("\r"):
            yield line, True
