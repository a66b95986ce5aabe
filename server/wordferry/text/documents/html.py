"""An HTML page: its text, the attributes that people read, and its language and direction."""

import html
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from wordferry.base.errors import BadFileError, InputError
from wordferry.base.languages import is_right_to_left, normalize
from wordferry.text.documents.file import Edit, File, Write, edited
from wordferry.text.documents.flows import cut_out, extent_of
from wordferry.text.documents.texts import Render, Text
from wordferry.text.markup.html import BLOCKS, StartTag, read_html
from wordferry.text.markup.registry import Format
from wordferry.text.units import Document

_SPOKEN = ("label", "description", "placeholder", "roledescription", "valuetext")
READABLE = {"title", "alt", "placeholder", *(f"aria-{name}" for name in _SPOKEN)}  # in any tag

_ATTRIBUTE = re.compile(
    r"""[\s/"']++|([^\s/>][^\s/>=]*+)(?:\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s>]*+))?"""
)
_OWN = {"option": "label", "optgroup": "label", "track": "label", "th": "abbr"}
_METADATA = re.compile(r"(?:og:|twitter:)?(?:description|title|image:alt)|keywords")
_BLOCK = re.compile(rf"(?i)</?(?:{'|'.join(sorted(BLOCKS))})(?![\w-])")

_Attributes = dict[str, re.Match[str]]


def read(file: File) -> Write:
    file.cuts, tags = _BLOCK, list[StartTag]()
    try:
        flows = read_html(file.text, tags=tags)
    except InputError as error:
        raise BadFileError(f"{file.source.name}: {error}") from None
    for tag in (tag for tag in tags if tag.name == "html"):
        if stated := _attributes(file.text, tag).get("lang"):
            file.language = normalize(_value(stated)) or ""
    starts, done, page = [tag.start for tag in tags], 0, _Page(file)
    for flow in flows:
        start, end = span = extent_of(flow)
        first, last = bisect_left(starts, start), bisect_left(starts, end)
        page.read_tags(tags[done:first])
        text = file.add(cut_out(flow, span, Format.HTML), start)
        file.replace(start, end, partial(page.rendered, text, page.values(tags[first:last])))
        done = last
    page.read_tags(tags[done:])
    return file.write


class _Page:
    def __init__(self, file: File) -> None:
        self._file, self._texts = file, file.texts

    def read_tags(self, tags: Sequence[StartTag]) -> None:
        """Those that stand in no sentence."""
        for tag in tags:
            written, values = self._file.text[tag.start : tag.end], self.values([tag])
            own = replace(tag, start=0, end=len(written))
            if values or tag.name in ("html", "body") or "lang" in written:
                self._file.replace(tag.start, tag.end, self._tagged(written, [own], values))

    def values(self, tags: Sequence[StartTag]) -> dict[str, Text]:
        file = self._file
        found = (each for tag in tags for each in _readable(tag, _attributes(file.text, tag)))
        return {_value(f): file.add(Document(_value(f), Format.TEXT), f.start(2)) for f in found}

    def rendered(self, text: Text, values: dict[str, Text]) -> str:
        """Tags move with their words, so the attributes are found again in the translation."""
        tags = list[StartTag]()
        if values or "lang" in text.result:
            read_html(text.result, tags=tags)
        return self._tagged(text.result, tags, values)()

    def _tagged(self, markup: str, tags: Sequence[StartTag], values: dict[str, Text]) -> Render:
        def edits() -> Iterator[Edit]:
            for tag in tags:
                attributes = _attributes(markup, tag)
                for found in _readable(tag, attributes):
                    if (text := values.get(_value(found))) and text.changed:
                        yield _set(found, text.result)
                if self._file.previous or any(text.changed for text in self._texts):
                    yield from _language(self._file, tag, attributes)

        return lambda: edited(markup, edits())


def attribute_value(written: str, value: str) -> str:
    """In the quotes that the old one had."""
    quote = "'" if written[0] == "'" else '"'
    return quote + html.escape(value, quote=False).replace(quote, html.escape(quote)) + quote


def _attributes(document: str, tag: StartTag) -> _Attributes:
    found = _ATTRIBUTE.finditer(document, tag.start + 1 + len(tag.name), tag.end - 1)
    return {each[1].lower(): each for each in reversed(list(found)) if each[2]}  # the first counts


def _value(found: re.Match[str]) -> str:
    return html.unescape(found[2][1:-1] if found[2][0] in "\"'" else found[2])


def _set(found: re.Match[str], value: str) -> Edit:
    return *found.span(2), attribute_value(found[2], value)


def _readable(tag: StartTag, attributes: _Attributes) -> list[re.Match[str]]:
    def stated(*names: str) -> str:
        return next((_value(attributes[n]).lower() for n in names if n in attributes), "")

    names = {*READABLE, _OWN.get(tag.name, "")}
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
