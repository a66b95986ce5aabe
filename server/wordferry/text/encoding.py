"""The one way from a file's bytes to its text, whole or as a stream, and the way back."""

import codecs
import io
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO

from wordferry.base.errors import BadFileError, InputError, UnsupportedFormatError, quoted

Refusal = Callable[[int, str, str], InputError]  # from a line, what is wrong with it, and advice

_CHUNK = 1 << 16
_HEAD = 1 << 13  # characters, among which a file declares its encoding
_MARKED = ("utf-8-sig", "utf-16", "utf-32")  # the codecs that a byte-order mark names
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
_DECLARED = re.compile(
    r"""(<\?xml\s[^<>]*?encoding|<meta\s[^<>]*?charset|"Content-Type: text/plain; *+charset)"""
    r"""(\s*+=\s*+["']?)(?!utf-?(?:8|16|32)|CHARSET)([\w-]+)""",
    re.IGNORECASE,
)
# Punycode takes quadratic time, and the others can give halves of a character.
_NOT_FOR_FILES = ("punycode", "idna", "unicode-escape", "raw-unicode-escape", "utf-7")
_BINARY = {
    b"%PDF-": "a PDF",
    b"PK\x03\x04": "a zip, as a DOCX, a PPTX, an XLSX, an ODT or an EPUB is",
    b"\xd0\xcf\x11\xe0": "in an old format of Microsoft Office",
}


@dataclass(frozen=True, slots=True)
class Decoded:
    text: str
    codec: str
    marked: bool  # whether it began with a byte-order mark

    def encode(self, text: str, declares: bool, keeps_codec: bool = False) -> bytes:
        """A legacy encoding has no room for every language, so it becomes UTF-8."""
        if self.marked or keeps_codec:
            with suppress(UnicodeError):
                return ("\ufeff" * self.marked + text).encode(self.codec)
        return (declaring_utf8(text) if declares else text).encode()


def decode(name: str, content: bytes, encoding: str, named: bool = True) -> Decoded:
    """`named` says whether the user can name its encoding."""

    def refusal(line: int, problem: str, advice: str) -> InputError:
        advice = advice if named else "Save it as UTF-8"
        return BadFileError(f"{name}, line {line:,}: it {problem}. {advice}.")

    codec = codec_of(name, content[:5], encoding)
    text = "".join(decoded(io.BytesIO(content), codec, refusal))
    marked = marked_codec(content)
    return Decoded(text, marked or codec, bool(marked))


def marked_codec(head: bytes) -> str:
    """The codec that writes text after such a byte-order mark. Empty if there is none."""
    if (codec := json.detect_encoding(head[:4])) not in _MARKED:
        return ""
    order = "-le" if head.startswith(b"\xff") else "-be"
    return "utf-8" if codec == _MARKED[0] else codec + order


def codec_of(name: str, head: bytes, encoding: str | None) -> str:
    """A byte-order mark wins. A binary format is named, since no encoding would help."""
    for start, kind in _BINARY.items():
        if head.startswith(start):
            raise UnsupportedFormatError(f"{name} is {kind}, and cannot be read as text.")
    if (marked := json.detect_encoding(head[:4])) in _MARKED:
        return marked
    with suppress(LookupError, ValueError):
        codec = encoding or "utf-8"
        if codecs.lookup(codec).name not in _NOT_FOR_FILES and "a".encode(codec):
            return codec
    raise BadFileError(f"{name}: {quoted(codec)} is not a text encoding that Python knows.")


def decoded(stream: BinaryIO, codec: str, refusal: Refusal) -> Iterator[str]:
    """A bad byte fails its own line, once the lines before it have been read."""
    line, bad = 1, None
    with suppress(UnicodeError):
        with io.TextIOWrapper(stream, codec, "surrogateescape", newline="\n") as reader:
            while (text := reader.readline(_CHUNK)) and not (bad := _NOT_TEXT.search(text)):
                yield text
                line += text.endswith("\n")
        if not bad:
            return
    if bad and bad[0] == "\0":
        advice = "If it is UTF-16 with no byte-order mark, pass --encoding utf-16-le or utf-16-be"
        raise refusal(line, "has a NUL character", advice)
    problem = f"is not valid {codec.removesuffix('-sig')}"
    raise refusal(line, problem, "Name its encoding, as in --encoding cp1252")


def declared_encoding(content: bytes) -> str:
    """Empty for UTF-8, and where a file declares none."""
    stated = _DECLARED.search(content[:_HEAD].decode("latin-1"))
    return stated[3] if stated else ""


def declaring_utf8(document: str) -> str:
    return _DECLARED.sub(r"\1\2UTF-8", document[:_HEAD], 1) + document[_HEAD:]
