"""A file as it was sent, and the way between its bytes and its text."""

import codecs
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from wordferry.base.errors import BadFileError, quoted
from wordferry.text.reading import check_is_text

_MARKS = {
    "utf-32-le": codecs.BOM_UTF32_LE,
    "utf-32-be": codecs.BOM_UTF32_BE,
    "utf-16-le": codecs.BOM_UTF16_LE,
    "utf-16-be": codecs.BOM_UTF16_BE,
    "utf-8": codecs.BOM_UTF8,
}
_DECLARED = re.compile(
    r"""(<\?xml\s[^<>]*?encoding|<meta\s[^<>]*?charset|"Content-Type: text/plain; *+charset)"""
    r"""(\s*+=\s*+["']?)(?!utf-?(?:8|16|32)|CHARSET)([\w-]+)""",
    re.IGNORECASE,
)
# Punycode takes quadratic time, and the others can give halves of a character.
_NOT_FOR_FILES = ("punycode", "idna", "unicode-escape", "raw-unicode-escape", "utf-7")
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
    language: str = ""  # if the caller has named it


@dataclass(frozen=True, slots=True)
class Decoded:
    text: str
    codec: str
    mark: bytes  # of its byte order

    def encode(self, text: str, declares: bool, keeps_codec: bool = False) -> bytes:
        """A legacy encoding has no room for every language, so it becomes UTF-8."""
        if self.mark or keeps_codec:
            with suppress(UnicodeError):
                return self.mark + text.encode(self.codec)
        return (declaring_utf8(text) if declares else text).encode()


def decode(name: str, content: bytes, encoding: str, declares: bool, named: bool = True) -> Decoded:
    """`declares` says whether the format can name its own encoding, and `named` if the user can."""
    check_is_text(name, content)
    marked = next((codec for codec, mark in _MARKS.items() if content.startswith(mark)), "")
    stated = declared_encoding(content) if declares else ""
    codec, mark = marked or encoding or stated or "utf-8", _MARKS.get(marked, b"")
    check_encoding(name, codec)
    try:
        return Decoded(content[len(mark) :].decode(codec), codec, mark)
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        advice = "Name its encoding, as in --encoding cp1252" if named else "Save it as UTF-8"
        raise BadFileError(f"{name}, line {line:,}: it is not valid {codec}. {advice}.") from None


def declared_encoding(content: bytes) -> str:
    """Empty for UTF-8, and where a file declares none."""
    stated = _DECLARED.search(content[:_HEAD].decode("latin-1"))
    return stated[3] if stated else ""


def check_encoding(name: str, codec: str) -> None:
    with suppress(LookupError, ValueError):
        if codecs.lookup(codec).name not in _NOT_FOR_FILES and "a".encode(codec):
            return
    raise BadFileError(f"{name}: {quoted(codec)} is not a text encoding that Python knows.")


def declaring_utf8(document: str) -> str:
    return _DECLARED.sub(r"\1\2UTF-8", document[:_HEAD], 1) + document[_HEAD:]
