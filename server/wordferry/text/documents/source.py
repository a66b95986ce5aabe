"""A file as it was sent, and the way between its bytes and its text."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass

from wordferry.base.errors import BadFileError

_MARKS = {
    "utf-32-le": codecs.BOM_UTF32_LE,
    "utf-32-be": codecs.BOM_UTF32_BE,
    "utf-16-le": codecs.BOM_UTF16_LE,
    "utf-16-be": codecs.BOM_UTF16_BE,
    "utf-8": codecs.BOM_UTF8,
}
_DECLARED = re.compile(
    r"""(<\?xml\s[^>]*?encoding|<meta\s[^>]*?charset|^"Content-Type: text/plain; *charset)"""
    r"""(\s*=\s*["']?)(?!utf-?(?:8|16|32)|CHARSET)([\w-]+)""",
    re.IGNORECASE | re.MULTILINE,
)
_HEAD = 1 << 13  # characters, among which a file declares its encoding


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    content: bytes
    format: str = ""  # by default, what the name implies
    encoding: str = ""  # of a file that has no byte-order mark, and declares none
    previous: bytes = b""  # its translation as it stands
    record: str = ""  # that came with the last translation
    anchors: Sequence[str] = ()  # the fragments by which other files link to its headings


@dataclass(frozen=True, slots=True)
class Decoded:
    text: str
    marked: str  # the encoding, if a byte-order mark names it

    def encode(self, text: str, declares: bool) -> bytes:
        """A legacy encoding has no room for every language, so it becomes UTF-8."""
        if self.marked:
            return _MARKS[self.marked] + text.encode(self.marked)
        return (declaring_utf8(text) if declares else text).encode()


def decode(name: str, content: bytes, encoding: str, declares: bool) -> Decoded:
    """`declares` says whether the format can name its own encoding."""
    marked = next((codec for codec, mark in _MARKS.items() if content.startswith(mark)), "")
    stated = _DECLARED.search(content[:_HEAD].decode("latin-1")) if declares else None
    codec = marked or encoding or (stated[3] if stated else "utf-8")
    try:
        return Decoded(content[len(_MARKS.get(marked, b"")) :].decode(codec), marked)
    except LookupError:
        raise BadFileError(f"{name}: {codec!r} is not a text encoding that Python knows.") from None
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise BadFileError(
            f"{name}, line {line:,}: it is not valid {codec}. Name its encoding, as in "
            "--encoding cp1252."
        ) from None


def declaring_utf8(document: str) -> str:
    return _DECLARED.sub(r"\1\2UTF-8", document[:_HEAD], 1) + document[_HEAD:]
