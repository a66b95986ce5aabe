"""The formats of files. A new one is a module with a `read`, and a line here."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import PurePath
from typing import TYPE_CHECKING, cast

from wordferry.base.errors import InvalidFieldError, quoted
from wordferry.text.documents.source import Source

if TYPE_CHECKING:
    from wordferry.text.documents.file import File, Write


@dataclass(frozen=True, slots=True)
class FileFormat:
    reader: str  # a function of this package, which is imported on first use
    suffixes: str
    catalogue: bool = False  # it has entries, whose earlier translations are kept one by one
    declares: bool = False  # it can name its own encoding
    root: str = ""  # the element that tells it from other XML

    @property
    def read(self) -> "Callable[[File], Write]":
        module, _, name = self.reader.partition(".")
        return cast(
            "Callable[[File], Write]", getattr(import_module(f"{__package__}.{module}"), name)
        )


FORMATS = {
    "text": FileFormat("plain.read_plain", ".txt"),
    "html": FileFormat("html.read", ".html .htm .xhtml", declares=True),
    "xml": FileFormat("plain.read_xml", ".xml", declares=True),
    "markdown": FileFormat("markdown.read", ".md .markdown"),
    "po": FileFormat("po.read", ".po .pot", catalogue=True, declares=True),
    "xliff": FileFormat("xliff.read", ".xlf .xliff", catalogue=True, declares=True, root="xliff"),
    "android": FileFormat("android.read", "", catalogue=True, declares=True, root="resources"),
    "json": FileFormat("json.read", ".json .jsonc .arb", catalogue=True),
    "yaml": FileFormat("yaml.read", ".yaml .yml", catalogue=True),
    "srt": FileFormat("subtitles.read_srt", ".srt"),
    "vtt": FileFormat("subtitles.read_vtt", ".vtt"),
    "docx": FileFormat("docx.read", ".docx"),
}
SUFFIXES = {suffix: name for name, kind in FORMATS.items() for suffix in kind.suffixes.split()}
_ROOT = re.compile(
    rb"(?:[^<]++|<\?.*?\?>|<!--.*?-->|<!(?!--)[^>]*+>)*+<(?:\w++:)?+(\w++)", re.DOTALL
)


def format_of(source: Source) -> str:
    """What the caller says, or else the file's name, and for XML its root."""
    if source.format and source.format not in FORMATS:
        raise InvalidFieldError(
            "format", f"is {quoted(source.format)}; it must be one of {', '.join(FORMATS)}."
        )
    if not (name := source.format or SUFFIXES.get(PurePath(source.name).suffix.lower(), "")):
        raise InvalidFieldError(
            "format",
            f"is needed for {quoted(source.name)}, which ends in none of {' '.join(SUFFIXES)}.",
        )
    root = name == "xml" and not source.format and _ROOT.match(source.content.replace(b"\0", b""))
    return next((n for n, kind in FORMATS.items() if root and kind.root.encode() == root[1]), name)
