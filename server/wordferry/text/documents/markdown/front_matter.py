"""A page's front matter, in YAML or TOML. Only keys such as `title` are translated."""

import json
import re
import tomllib
from functools import partial

from wordferry.text.documents.catalogues.entries import Entry, Kind
from wordferry.text.documents.catalogues.yaml_reading import read_documents, spell
from wordferry.text.documents.file import File
from wordferry.text.documents.texts import Render

_PROSE_KEYS = re.compile(
    r"(?i)(?:sub|link|nav_|short_?)?title|description|summary|excerpt|abstract|lead|tagline"
    r"|(?:sidebar|pagination)_label"
)
_FENCED = re.compile(
    r"(?sm)(---|\+\+\+)[ \t]*+(?:\r\n?|\n)(.*?)(?<![^\r\n])(?:\1|\.\.\.)[ \t]*+(?![^\r\n])"
)
_JSON = re.compile(r'(?sm)\{\s*+"\w++"\s*+:.*?^\}')
_TOML = re.compile(
    r"""(?m)(?:^[ \t]*+(\w++)[ \t]*+=[ \t]*+)?"""
    r'''("""(?:[^"\\]|\\.|\\\r?\n|"(?!""))*+"{3,5}|'{3}(?s:.*?)'{3,5}|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')'''
    r"|#.*+"
)


def read_front_matter(file: File) -> int:
    """Returns its end. That in JSON stays as it is."""
    if not (found := _FENCED.match(file.text)):
        return own.end() if (own := _JSON.match(file.text)) else 0
    (_yaml if found[1] == "---" else _toml)(file, *found.span(2))
    return found.end()


def _yaml(file: File, start: int, end: int) -> None:
    for document in read_documents(file, start, end):
        for entry in document.leaves() if document.nests else ():
            if entry.kind is Kind.TEXT and _PROSE_KEYS.fullmatch(entry.name):
                render = file.message(entry.text, entry.value[0], entry.name)
                file.replace(*entry.value, partial(_spelled, file, entry, render))


def _spelled(file: File, entry: Entry, render: Render) -> str:
    return spell(file, entry, render())


def _toml(file: File, start: int, end: int) -> None:
    try:
        tomllib.loads(file.text[start:end])
    except (ValueError, RecursionError) as error:
        cause, _, place = str(error).partition(" (at line ")
        line = int(place.partition(",")[0] or 0)
        raise file.broken(file.line_starts[line], f"it is not TOML: {cause}") from None
    for found in _TOML.finditer(file.text, start, end):
        if found[1] and _PROSE_KEYS.fullmatch(found[1]):
            text = tomllib.loads(f"a = {found[2]}")["a"]
            render = file.message(text, found.start(2), found[1])
            file.replace(*found.span(2), partial(_quoted, found[2], text, render))


def _quoted(written: str, text: str, render: Render) -> str:
    if (new := render()) == text:
        return written
    if written[0] == "'" and "'" not in new and new.isprintable():
        return f"'{new}'"
    return json.dumps(new, ensure_ascii=False).replace("\x7f", "")
