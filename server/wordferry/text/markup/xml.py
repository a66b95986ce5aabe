"""Reads an XML document or fragment with Expat, which is never asked to load or expand anything."""

import re
from dataclasses import dataclass, field
from enum import Enum, auto
from xml.parsers import expat

from wordferry.base.errors import MarkupError
from wordferry.base.threads import checkpoint
from wordferry.text.flow import OBJECT, Flow, Role, Setting, check_depth
from wordferry.text.markup.builder import FlowBuilder
from wordferry.text.markup.html import BLOCKS, UNTOUCHED
from wordferry.text.markup.prolog import read_prolog
from wordferry.text.markup.rules import NO_RULES, TagRules

# XLIFF 1.2 and 2, and TMX.
_BEGINS = {"bx": "x", "bpt": "pt", "sc": "c", "sm": "m"}
_ENDS = {"ex": "x", "ept": "pt", "ec": "c", "em": "m"}
_ANGULAR = re.compile(r"(START|CLOSE)_(\w{1,100}?)(?:_\d{1,4})?")  # the ids of its paired <x/>
_NATIVE_CODE = {"bpt", "ept", "it", "ph", "ut"}
_INLINE = {"g", "x", "mrk", "pc", "cp", "hi", *_BEGINS, *_ENDS, *_NATIVE_CODE}
# Other names of HTML's blocks, such as link, title and option, are inline in many vocabularies.
_STRUCTURE = re.compile(r"p|div|[uod]l|li|d[td]|table|t[rdh]|h[1-6]|[bh]r|pre|blockquote|section")
_LISTINGS = {"pre", "programlisting", "codeblock"}  # XHTML, DocBook and DITA
_UNTOUCHED = UNTOUCHED | {"codeph", "computeroutput", "userinput"}
_GOES_ON = re.compile(r"\s*[,.;:!?)]")

NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")  # not even as references

_ROOT = "wordferry-fragment"  # gives a fragment the single root that XML wants


class EventKind(Enum):
    START = auto()
    END = auto()
    TEXT = auto()
    CDATA = auto()  # either delimiter
    OTHER = auto()


@dataclass(slots=True)
class _Element:
    name: str = ""  # without a prefix
    translate: bool | None = None
    pair: str = ""  # what links an XLIFF code's beginning to its end
    mixed: bool = False  # whether it has text of its own
    listing: bool = False  # whether it is, or is in, one that usually holds code
    attributes: dict[str, str] = field(default_factory=dict)
    written: str = ""  # its name, with any prefix
    last: int = 0  # the index of its end event


@dataclass(slots=True)
class _Event:
    kind: EventKind
    start: int
    text: str = ""
    element: _Element = field(default_factory=_Element)


def read_xml(document: str, rules: TagRules = NO_RULES) -> list[Flow]:
    events = parse_events(document)
    offsets = [event.start for event in events] + [len(document)]
    builder = FlowBuilder(document)
    stack = [(events[0].element, True, False)]  # each with: is it translated, is it inline
    index, cdata = 1, False
    hidden: set[str] = set()  # XLIFF's spans of translate="no" that are open
    while index < len(events):
        checkpoint()
        event, start, end = events[index], offsets[index], offsets[index + 1]
        parent, translated, inline = stack[-1]
        element = event.element
        if event.kind is EventKind.START:
            in_text = (parent.mixed or inline) and not _is_block(events, index)
            names = {element.name, element.written}
            chosen = bool(names & rules.inline) or not rules.guessed
            is_inline = translated and (element.name in _INLINE or in_text or chosen)
            is_inline = is_inline and not names & rules.splitting
            if names & rules.ignored:
                element.translate = False
                is_inline = translated and not names & rules.splitting
            if element.name == "sm" and element.translate is False:
                hidden.add(element.pair)
            elif element.name == "em":
                hidden.discard(element.attributes.get("startRef", ""))
            whole = offsets[element.last + 1]
            if is_inline and _add_whole(builder, element, start, whole, empty=whole == end):
                index = element.last
            else:
                wanted = translated if element.translate is None else element.translate
                stack.append((element, wanted, is_inline))
                if is_inline:
                    builder.mark(start, end, Role.OPEN, element.name)
                else:
                    builder.end_flow(prose_only=parent.listing)
                    if element.name in _UNTOUCHED:
                        index = element.last - 1
        elif event.kind is EventKind.END:
            stack.pop()
            if inline:
                builder.mark(start, end, Role.CLOSE, element.name)
            else:
                builder.end_flow(prose_only=element.listing)
        elif event.kind is EventKind.CDATA:
            builder.end_flow(Setting.CDATA if cdata else Setting.ELEMENT, prose_only=parent.listing)
            cdata = not cdata
        elif translated:
            if event.kind is EventKind.OTHER:
                builder.mark(start, end, Role.POINT)
            elif hidden:
                builder.untouched(start, end)
            elif document[start] == "&" and not cdata:
                builder.reference(start, end, event.text)
            else:
                builder.text(start, end)
        index += 1
    builder.end_flow()
    return builder.flows


def _is_block(events: list[_Event], index: int) -> bool:
    """Whether an element that stands in text starts a text of its own."""
    element = events[index].element
    if element.name not in BLOCKS and element.name not in _LISTINGS:
        return False
    if _STRUCTURE.fullmatch(element.name) or element.name in _LISTINGS:
        return True
    before = events[index - 1].text.rstrip()[-1:]
    after = "".join(event.text for event in events[element.last + 1 : element.last + 3])
    goes_on = after.lstrip()[:1].islower() or _GOES_ON.match(after)
    return not (before.isalnum() or before in (",", "(") or goes_on)


def _add_whole(builder: FlowBuilder, element: _Element, start: int, end: int, empty: bool) -> bool:
    """Adds an inline element that has nothing to translate, and says whether it was one."""
    code = empty or element.name in _NATIVE_CODE
    if code and element.name in _BEGINS:
        builder.mark(start, end, Role.OPEN, f"{_BEGINS[element.name]} {element.pair}")
    elif code and element.name in _ENDS:
        builder.mark(start, end, Role.CLOSE, f"{_ENDS[element.name]} {element.pair}")
    elif code and element.name == "x" and (edge := _ANGULAR.fullmatch(element.pair)):
        builder.mark(start, end, Role.OPEN if edge[1] == "START" else Role.CLOSE, edge[2])
    elif code:
        builder.empty(start, end)
    elif element.translate is False:
        builder.untouched(start, end)
    else:
        return False
    return True


def parse_events(document: str) -> list[_Event]:
    """The events, after one that stands for the top level. Each ends where the next starts."""
    prolog = read_prolog(document)
    opening, closing = ("", "") if prolog else (f"<{_ROOT}>", f"</{_ROOT}>")
    body = prolog.harmless + document[len(prolog.harmless) :] if prolog else document
    data = (opening + body + closing).encode()
    defaults = prolog.translate_defaults if prolog else {}
    parser = expat.ParserCreate("utf-8")  # whatever the declaration says, it is text by now
    parser.UseForeignDTD(True)  # so that an entity such as &nbsp; needs no declaration
    parser.SetParamEntityParsing(expat.XML_PARAM_ENTITY_PARSING_UNLESS_STANDALONE)
    stack = [_Element()]
    events = [_Event(EventKind.OTHER, 0, element=stack[0])]
    byte, offset = len(opening), 0

    def add(kind: EventKind, text: str = "") -> None:
        nonlocal byte, offset
        checkpoint()
        offset += len(data[byte : parser.CurrentByteIndex].decode())
        byte = parser.CurrentByteIndex
        events.append(_Event(kind, offset, text, stack[-1]))

    def start(name: str, attributes: dict[str, str]) -> None:
        if not opening or parser.CurrentByteIndex:
            if name in defaults:
                attributes.setdefault("translate", defaults[name])
            stack.append(_element(name, attributes, stack[-1]))
            add(EventKind.START)
            check_depth(len(stack) - 1, "elements", offset)

    def end(name: str) -> None:
        if len(stack) > 1:
            add(EventKind.END)
            stack.pop().last = len(events) - 1

    def characters(text: str) -> None:
        stack[-1].mixed |= not text.isspace()
        add(EventKind.TEXT, text)

    def other(text: str) -> None:
        if text.startswith("&"):
            characters(OBJECT)
        elif opening or len(stack) > 1:
            add(EventKind.OTHER)

    parser.StartElementHandler = start
    parser.EndElementHandler = end
    parser.CharacterDataHandler = characters
    parser.StartCdataSectionHandler = parser.EndCdataSectionHandler = lambda: add(EventKind.CDATA)
    parser.DefaultHandler = other  # with this handler set, Expat leaves entities unexpanded
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        problem = expat.ErrorString(error.code)
        if len(stack) > 1 and parser.ErrorByteIndex >= len(data) - len(closing):
            problem = f"<{stack[-1].name[:60]}> is never closed"
        column = error.offset + 1 - (len(opening) if error.lineno == 1 else 0)
        raise MarkupError(
            f"The text is not well-formed XML at line {error.lineno:,}, column {column:,}: "
            f"{problem}. Write & as &amp; and < as &lt;, or choose the HTML or the text format."
        ) from None
    return events


def _element(name: str, attributes: dict[str, str], parent: _Element) -> _Element:
    local = name.rpartition(":")[2]
    choice = attributes.get("translate") or attributes.get("its:translate")
    translate = {"yes": True, "no": False, "false": False}.get(choice or "")
    # Android's resources put variables in xliff:g.
    if local in _UNTOUCHED or name == "xliff:g" or attributes.get("mtype") == "protected":
        translate = False
    pair = next(
        (attributes[key] for key in ("rid", "startRef", "i", "id") if key in attributes), ""
    )
    listing = (parent.listing or local in _LISTINGS) and not translate
    return _Element(local, translate, pair, listing=listing, attributes=attributes, written=name)
