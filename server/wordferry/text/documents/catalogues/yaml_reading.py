"""Reads YAML into entries, and spells a string in the style of the one that it replaces."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import yaml

from wordferry.base.threads import checkpoint
from wordferry.text.documents.catalogues.entries import MAX_NESTING, Entry, Kind, hide_repeats
from wordferry.text.documents.file import File

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_STRING, _NULL = "tag:yaml.org,2002:str", "tag:yaml.org,2002:null"
_RESOLVER = yaml.resolver.Resolver()
_PROPERTIES = re.compile(r"(?:[&!][^\s,\]}]*+\s*+)*+")  # an anchor or a tag
_GAP = re.compile(r"(?:\s++|#[^\r\n]*+)*+")
_COLON = re.compile(r"[ \t]*+:(?:[ \t]++[&!]\S*+)*+|-(?:[ \t]++[&!]\S*+)*+")
_FAR_INDENTED = re.compile(r"(?<![^\r\n])[ ?:-]{256} ++(?=\S)")
_LONGEST_PLAIN = 200  # characters; no longer string reads as a number or a date


@dataclass(slots=True)
class Style:
    """How an entry is written."""

    flow: bool = False  # its own children are in brackets
    in_flow: bool = False
    properties: str = ""
    anchor: str = ""
    alias: str = ""


@dataclass(slots=True)
class _Open:
    """A mapping or a list that is being read."""

    entry: Entry
    children: list[Entry] = field(default_factory=list)
    key: Entry | None = None  # whose value is next


def read_documents(file: File, start: int, end: int) -> list[Entry]:
    """Those of a range of the file."""
    if far := _FAR_INDENTED.search(file.text, start, end):  # each new line would repeat that
        raise file.broken(far.end(), "it is indented by more than 256 spaces")
    reader = _Reader(file, start)
    try:
        for event in yaml.parse(file.text[start:end], _LOADER):
            checkpoint()
            reader.take(event)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or getattr(error, "reason", "")
        at = mark.index if mark else getattr(error, "position", 0)
        raise file.broken(start + at, f"it is not YAML: {cause}") from None
    return reader.stack[0].children


class _Reader:
    def __init__(self, file: File, offset: int) -> None:
        self._file, self._text, self._offset = file, file.text, offset
        self.stack = [_Open(Entry(Kind.OTHER, "", 0, 0, node=Style()))]
        self._anchors: set[str] = set()

    def take(self, event: Any) -> None:
        start, end = self._offset + event.start_mark.index, self._offset + event.end_mark.index
        if isinstance(event, yaml.CollectionEndEvent):
            done = self.stack.pop()
            hide_repeats(done.children)
            entry = done.entry
            entry.end = end if entry.node.flow else done.children[-1].end
            entry.value = (entry.value[0], entry.end)
            self._add(entry)
        elif isinstance(event, yaml.NodeEvent):
            entry = self._entry(event, start, end)
            if not isinstance(event, yaml.CollectionStartEvent):
                return self._add(entry)
            self.stack.append(opened := _Open(entry))
            entry.children = opened.children
            if len(self.stack) > MAX_NESTING + 1:
                raise self._file.broken(start, f"it is nested more than {MAX_NESTING} deep")
        return None

    def _entry(self, event: Any, start: int, end: int) -> Entry:
        text, parent = self._text, self.stack[-1]
        first = found.end() if (found := _PROPERTIES.match(text, start, end)) else start
        written = text[first:end].rstrip()
        style = Style(in_flow=parent.entry.node.flow, properties=text[start:first].strip())
        first = first if written else start + len(style.properties)
        end = first + len(written)
        entry = Entry(Kind.SETTING, str(len(parent.children)), start, end, (first, end), node=style)
        if parent.key:
            entry.start = parent.key.start
        elif parent.entry.kind is Kind.LIST and not style.in_flow:  # it starts at its dash
            after = parent.children[-1].end if parent.children else parent.entry.value[0]
            entry.start = min(start, gap.end() if (gap := _GAP.match(text, after)) else start)
        if isinstance(event, yaml.AliasEvent):
            entry.text = entry.translation = written
            style.alias = str(event.anchor)
            if event.anchor not in self._anchors:
                raise self._file.broken(start, f"it has no anchor &{style.alias[:60]} before this")
            return entry
        self._anchors.add(event.anchor)
        style.anchor = event.anchor or ""
        if isinstance(event, yaml.ScalarEvent):
            _read_scalar(entry, event, written)
            return entry
        entry.kind = Kind.GROUP if isinstance(event, yaml.MappingStartEvent) else Kind.LIST
        entry.value, style.flow = (first, end), bool(event.flow_style)
        if style.flow:
            entry.opening = end if written else -1  # a lone pair in a list has no bracket
        elif entry.start < start:
            sign = _COLON.match(text, parent.key.end if parent.key else entry.start)
            entry.opening = sign.end() if sign else -1
        return entry

    def _add(self, entry: Entry) -> None:
        parent = self.stack[-1]
        if parent.entry.kind is Kind.GROUP and not parent.key:
            parent.key = entry
            return
        if key := parent.key:
            parent.key, entry.end = None, max(entry.end, key.end)
            entry.name, entry.label = key.translation or key.text, key.value
            if key.nests or key.node.properties:
                entry.label = None
            if key.nests:
                entry.kind = Kind.OTHER
        gap = _GAP.match(self._text, entry.end) if entry.node.in_flow else None
        if gap and self._text.startswith(",", gap.end()):
            entry.comma = gap.end()
        parent.children.append(entry)


def _read_scalar(entry: Entry, event: Any, written: str) -> None:
    value, tag = event.value, event.tag
    if tag in (None, "!"):  # Ruby writes "!" before a quoted string
        plain = not event.style and len(value) <= _LONGEST_PLAIN
        tag = _RESOLVER.resolve(yaml.ScalarNode, value, (plain, not plain))  # type: ignore[no-untyped-call]
    if event.style in ("|", ">"):
        value = value.rstrip("\n")  # what follows the block decides on those
    symbol = not event.style and value.startswith(":")  # Ruby's
    if tag == _STRING and value.strip() and not symbol:
        entry.kind, entry.text, entry.translation = Kind.TEXT, value, value
    else:
        entry.text, entry.translation = written or "~", value * (tag != _NULL)


def spell(file: File, entry: Entry, value: str, in_flow: bool | None = None) -> str:
    """In the entry's own style where the value allows that."""
    written = file.text[slice(*entry.value)]
    flow = entry.node.in_flow if in_flow is None else in_flow
    if value == entry.translation and flow == entry.node.in_flow and entry.kind is Kind.TEXT:
        return written
    header, *lines = re.split(r"\r\n?|\n", written)
    if header.startswith(("|", ">")):
        margins = [len(line) - len(line.lstrip(" ")) for line in lines if line.strip()]
        if flow or not margins or (value[:1].isspace() and not re.match(r"..?\d", header)):
            return quoted(value)
        # Folding joins two lines that start with a word, unless a blank line parts them.
        spread = re.sub(r"(?m)^(\S.*\n)(?=\n*+\S)", r"\1\n", value) if header[0] == ">" else value
        margin, lines = " " * min(margins), spread.rstrip("\n").split("\n")
        return file.newline.join([header, *(line and margin + line for line in lines)])
    if header.startswith('"'):
        return quoted(value)
    return _if_it_reads(
        "'" + value.replace("'", "''") + "'" if header[:1] == "'" else value, value, flow
    )


def plainly(value: str, flow: bool) -> str:
    return _if_it_reads(value, value, flow)


def quoted(value: str) -> str:
    return str(yaml.dump(value, default_style='"', allow_unicode=True, width=2**30)).rstrip("\n")


def _if_it_reads(written: str, value: str, flow: bool) -> str:
    """The parser's events are compared, so nothing is built from a translation."""
    with suppress(yaml.YAMLError, ValueError):
        if "\n" not in value and not written.startswith(("[", "{", "- ", "? ", ":")):
            events = yaml.parse(f"[{written}]" if flow else f"- {written}", _LOADER)
            event, probe = [next(events) for _ in range(4)][-1], Entry(Kind.OTHER, "", 0, 0)
            if isinstance(event, yaml.ScalarEvent) and not (event.anchor or event.tag):
                _read_scalar(probe, event, written)
                if probe.kind is Kind.TEXT and probe.text == value:
                    return written
    return quoted(value)
