"""Reads and writes a translation memory in TMX 1.4."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from xml.etree.ElementTree import Element
from xml.sax.saxutils import escape

from wordferry.base.errors import BadFileError
from wordferry.text.markup.xml import NOT_XML
from wordferry.text.memory.codes import CHARACTER, plain_sides
from wordferry.text.memory.directions import Directed, Wanted
from wordferry.text.pairs import UNDATED, Pair
from wordferry.text.tables.tmx import units
from wordferry.text.tables.xml_units import language_of

_CONTEXT, _WRITTEN_CONTEXT = "x-context", "x-wordferry-context"
_CONTEXTS = (_WRITTEN_CONTEXT, _CONTEXT, "context", "x-key", "key", "x-msgctxt", "x-segment-id")
_MACHINE = re.compile(r"(?i)mt!?|machine[ _-]?translation|auto-?translation")
_CODE = re.compile(
    rf"<(/?)([a-zA-Z0-9][\w:.-]*+)(?:\s[^<>\0-\x08\x0b-\x1f\ufffe\uffff]*|/)?>|{NOT_XML.pattern}"
)
_ENTITIES = {"\r": "&#13;", '"': "&quot;"}


def read(texts: Iterable[str], name: str, wanted: Wanted) -> Iterator[Directed]:
    """It leaves out what is marked as a machine's."""
    for header, unit, line in units(texts, name):
        sides = [(language_of(side), side, side.find("seg")) for side in unit.findall("tuv")]
        if any(segment is None or not tag for tag, _, segment in sides):
            raise BadFileError(f"{name}, line {line:,}: a <tuv> lacks its xml:lang or its <seg>.")
        stated = unit.get("srclang") or header.get("srclang", "")
        first = wanted.source_among([tag for tag, _, _ in sides], stated)
        source = next((segment for tag, _, segment in sides if tag == first), None)
        for tag, side, target in sides:
            if tag == first or source is None or target is None or not wanted.takes(first, tag):
                continue
            notes = {
                p.get("type", "").lower(): p.text or ""
                for e in (unit, side)
                for p in e.findall("prop")
            }
            author = next(
                (n for e in (side, unit) if (n := e.get("changeid") or e.get("creationid"))), ""
            )
            origin = notes.get("x-origin") or notes.get("origin", "")
            if not (_MACHINE.fullmatch(author) or _MACHINE.fullmatch(origin)):
                pair = Pair(
                    *plain_sides(source, target), _context(unit, notes), _date(side, unit, header)
                )
                yield Directed(first, tag, pair, line)


def _context(unit: Element, notes: dict[str, str]) -> str:
    if _WRITTEN_CONTEXT in notes:
        with suppress(ValueError):
            return bytes.fromhex(notes[_WRITTEN_CONTEXT]).decode()
    name = unit.get("tuid", "")
    return next(filter(None, map(notes.get, _CONTEXTS)), "" if name.isdecimal() else name)


def _date(*elements: Element) -> float:
    for element in elements:
        if written := element.get("changedate") or element.get("creationdate"):
            with suppress(ValueError):
                date = datetime.fromisoformat(written)
                return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    return UNDATED


def write(pairs: Iterable[tuple[str, str, Pair]]) -> Iterator[str]:
    """Each comes after its two languages. Reading the result gives the same pairs."""
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<tmx version="1.4">\n'
    yield f'<header creationtool="Wordferry" creationtoolversion="{version("wordferry")}"'
    yield ' segtype="block" o-tmf="Wordferry" adminlang="en" srclang="*all*" datatype="plaintext"/>'
    yield "\n<body>\n"
    for source, target, pair in pairs:
        date = datetime.fromtimestamp(pair.changed, UTC).strftime("%Y%m%dT%H%M%SZ")
        lines = [f'<tu srclang="{source}" changedate="{date}">']
        if NOT_XML.search(pair.context):
            lines.append(f'<prop type="{_WRITTEN_CONTEXT}">{pair.context.encode().hex()}</prop>')
        elif pair.context:
            lines.append(f'<prop type="{_CONTEXT}">{escape(pair.context, _ENTITIES)}</prop>')
        shared = {*(found[0] for found in _CODE.finditer(pair.source))}
        for tag, text in ((source, pair.source), (target, pair.target)):
            lines.append(
                f'<tuv xml:lang="{tag}"><seg>{"".join(_segment(text, shared))}</seg></tuv>'
            )
        yield "\n  ".join(lines) + "\n</tu>\n"
    yield "</body>\n</tmx>\n"


def _segment(text: str, shared: set[str]) -> Iterator[str]:
    """The tags that the source has become codes, so that other tools protect them."""
    codes = [found for found in _CODE.finditer(text) if found[0] in shared or not found[2]]
    partners: dict[int, int] = {}
    opened: list[int] = []
    for number, code in enumerate(codes):
        if code[1] and opened and codes[opened[-1]][2] == code[2]:
            first = opened.pop()
            partners[number] = partners[first] = first
        elif code[2] and not code[1] and not code[0].endswith("/>"):
            opened.append(number)
    done = 0
    for number, code in enumerate(codes):
        yield escape(text[done : code.start()], _ENTITIES)
        native, done = escape(code[0], _ENTITIES), code.end()
        if not code[2]:
            yield f'<ph type="{CHARACTER}">{ord(code[0]):04x}</ph>'
        elif number in partners:
            kind = "ept" if code[1] else "bpt"
            yield f'<{kind} i="{partners[number] + 1}">{native}</{kind}>'
        else:
            yield f"<ph>{native}</ph>"
    yield escape(text[done:], _ENTITIES)
