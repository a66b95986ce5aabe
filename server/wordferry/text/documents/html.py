"""An HTML page: its text, the attributes that people read, and its language and direction."""

import html
import re
from collections.abc import Iterator

from wordferry.base.languages import is_right_to_left, normalize
from wordferry.text.documents.file import Edit, File, Write, edited
from wordferry.text.documents.plain import whole
from wordferry.text.documents.texts import Text
from wordferry.text.markup.html import StartTag, start_tags
from wordferry.text.markup.registry import Format
from wordferry.text.units import Document

_ATTRIBUTE = re.compile(
    r"""[\s/"']++|([^\s/>][^\s/>=]*+)(?:\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s>]*+))?"""
)
_SPOKEN = ("label", "description", "placeholder", "roledescription", "valuetext")
_ANYWHERE = {"title", "alt", "placeholder", *(f"aria-{name}" for name in _SPOKEN)}
_OWN = {"option": "label", "optgroup": "label", "track": "label", "th": "abbr"}
_METADATA = re.compile(r"(?:og:|twitter:)?(?:description|title|image:alt)|keywords")

_Attributes = dict[str, re.Match[str]]


def read(file: File) -> Write:
    """Tags move with their words, so the attributes are found again in the translation."""
    page, values = whole(file, Format.HTML), dict[str, Text]()
    for tag in start_tags(file.text):
        attributes = _attributes(file.text, tag)
        if tag.name == "html" and "lang" in attributes:
            file.language = normalize(_value(attributes["lang"])) or ""
        for found in _readable(tag, attributes):
            if (value := _value(found)) not in values:
                values[value] = file.add(Document(value, Format.TEXT), found.start(2))

    def edits(document: str) -> Iterator[Edit]:
        for tag in start_tags(document):
            attributes = _attributes(document, tag)
            for found in _readable(tag, attributes):
                if (text := values.get(_value(found))) and text.changed:
                    yield _set(found, text.result)
            if page.changed:
                yield from _language(file, tag, attributes)

    return lambda: file.encoded(edited(page.result, edits(page.result)))


def _attributes(document: str, tag: StartTag) -> _Attributes:
    found = _ATTRIBUTE.finditer(document, tag.start + 1 + len(tag.name), tag.end - 1)
    return {each[1].lower(): each for each in reversed(list(found)) if each[2]}  # the first counts


def _value(found: re.Match[str]) -> str:
    return html.unescape(found[2][1:-1] if found[2][0] in "\"'" else found[2])


def _set(found: re.Match[str], value: str) -> Edit:
    quote = "'" if found[2][0] == "'" else '"'
    escaped = html.escape(value, quote=False).replace(quote, html.escape(quote))
    return *found.span(2), quote + escaped + quote


def _readable(tag: StartTag, attributes: _Attributes) -> list[re.Match[str]]:
    def stated(*names: str) -> str:
        return next((_value(attributes[n]).lower() for n in names if n in attributes), "")

    names = {*_ANYWHERE, _OWN.get(tag.name, "")}
    if tag.name == "input" and stated("type") in ("submit", "button", "reset"):
        names.add("value")
    if tag.name == "meta" and _METADATA.fullmatch(stated("name", "property")):
        names.add("content")
    readable = tag.translated and tag.name not in ("link", "style")  # whose title names a set
    return [found for name, found in attributes.items() if readable and name in names]


def _language(file: File, tag: StartTag, attributes: _Attributes) -> Iterator[Edit]:
    """The root says what the page is in now, and so does whatever repeated what it said."""
    direction, root = "rtl" if is_right_to_left(file.target) else "ltr", tag.name == "html"
    for name in attributes.keys() & {"lang", "xml:lang"}:
        if root or (tag.translated and normalize(_value(attributes[name])) == file.language):
            yield _set(attributes[name], file.target)
    if "dir" in attributes and (root or tag.name == "body") and _value(attributes["dir"]) != "auto":
        yield _set(attributes["dir"], direction)
    at = tag.start + len("<html")
    if root and "lang" not in attributes:
        yield at, at, f' lang="{file.target}"'
    if root and "dir" not in attributes and direction == "rtl":
        yield at, at, ' dir="rtl"'
