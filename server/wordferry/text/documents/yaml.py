"""YAML. Only strings change, each in its own style where the translation allows that."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import yaml

from wordferry.base.languages import normalize
from wordferry.base.threads import checkpoint
from wordferry.text.documents.file import File, Write
from wordferry.text.documents.values import Value, locale_root, translate_values
from wordferry.text.flow import MAX_DEPTH

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_STRING = "tag:yaml.org,2002:str"
_RESOLVER = yaml.resolver.Resolver()
_PROPERTIES = re.compile(r"(?:[&!]\S*+\s++)*+")  # an anchor or a tag


@dataclass(slots=True)
class _Open:
    """A mapping or a list that is being read."""

    mapping: bool
    flow: bool
    count: int = 0  # of its nodes, keys too
    key: Any = None  # the event

    @property
    def name(self) -> str:
        return str(getattr(self.key, "value", "?")) if self.mapping else str(self.count - 1)


def read(file: File) -> Write:
    translate_values(file, _without_locale)
    return file.write


def _without_locale(file: File) -> list[Value]:
    roots: list[Any] = []
    values = list(strings(file, 0, len(file.text), roots))
    if not locale_root([key.value for key in roots]) or any(len(v.path) < 2 for v in values):
        return values
    file.language = normalize(roots[0].value) or ""
    if not file.is_target(roots[0].value):
        name = json.dumps(file.target) if file.target == "no" else file.target  # else it is false
        file.replace(roots[0].start_mark.index, roots[0].end_mark.index, name)
    return [replace(value, path=value.path[1:]) for value in values]


def strings(file: File, start: int, end: int, roots: list[Any] | None = None) -> Iterator[Value]:
    """Those of a range of the file. `roots` gets the top mapping's keys."""
    stack, documents = list[_Open](), 0
    try:
        for event in yaml.parse(file.text[start:end], _LOADER):
            checkpoint()
            documents += isinstance(event, yaml.DocumentEndEvent)
            if isinstance(event, yaml.CollectionEndEvent):
                stack.pop()
            if not isinstance(event, yaml.NodeEvent):
                continue
            if stack:
                stack[-1].count += 1
            if stack and stack[-1].mapping and stack[-1].count % 2:
                stack[-1].key = event
                if roots is not None and len(stack) == 1 and isinstance(event, yaml.ScalarEvent):
                    roots.append(event)
            elif _is_string(event) and not any(each.mapping and each.count % 2 for each in stack):
                path = (*[f"document {documents + 1}"] * bool(documents), *(e.name for e in stack))
                yield _value(file, start, event, path, stack[-1] if stack else _Open(False, False))
            if isinstance(event, yaml.CollectionStartEvent):
                stack.append(
                    _Open(isinstance(event, yaml.MappingStartEvent), bool(event.flow_style))
                )
                if len(stack) > MAX_DEPTH:
                    raise file.broken(start, f"it is nested more than {MAX_DEPTH} deep")
    except yaml.YAMLError as error:
        at = (
            mark.index
            if (mark := getattr(error, "problem_mark", None))
            else getattr(error, "position", 0)
        )
        cause = getattr(error, "problem", None) or getattr(error, "reason", "")
        raise file.broken(start + at, f"it is not YAML: {cause}") from None


def _is_string(event: Any) -> bool:
    if not isinstance(event, yaml.ScalarEvent) or not event.value.strip():
        return False
    implied = _RESOLVER.resolve(yaml.ScalarNode, event.value, event.implicit)  # type: ignore[no-untyped-call]
    symbol = not event.style and event.value.startswith(":")  # Ruby's
    return (event.tag or implied) == _STRING and not symbol


def _value(file: File, offset: int, event: Any, path: tuple[str, ...], parent: _Open) -> Value:
    start, end = offset + event.start_mark.index, offset + event.end_mark.index
    properties = _PROPERTIES.match(file.text, start, end)
    start = properties.end() if properties else start
    written, text = file.text[start:end].rstrip(), event.value
    if event.style in ("|", ">"):
        text = text.rstrip("\n")  # what follows the block decides on those
    spell = partial(_spell, written, text, parent.flow, file.newline)
    if not parent.mapping:
        return Value(path, text, start, start + len(written), spell)
    after = ", " if parent.flow else file.newline + " " * parent.key.start_mark.column

    def member(key: str, value: str) -> str:
        return f"{key}: {_quoted(value)}{after}"

    return Value(
        path, text, start, start + len(written), spell, offset + parent.key.start_mark.index, member
    )


def _spell(written: str, source: str, flow: bool, newline: str, value: str) -> str:
    if value == source:
        return written
    if written[0] in "|>":
        header, *lines = written.splitlines()
        margin = min(len(line) - len(line.lstrip(" ")) for line in lines if line.strip())
        # Folding joins two lines that start with a word, unless a blank line parts them.
        spread = re.sub(r"(?m)^(\S.*\n)(?=\n*\S)", r"\1\n", value) if written[0] == ">" else value
        return newline.join(
            [header, *(line and " " * margin + line for line in spread.rstrip("\n").split("\n"))]
        )
    own = "'" + value.replace("'", "''") + "'" if written[0] == "'" else value
    with suppress(yaml.YAMLError, ValueError):
        probe = f"[{own}]" if flow else f"- {own}"
        if written[0] != '"' and "\n" not in value and yaml.load(probe, _LOADER) == [value]:
            return own
    return _quoted(value)


def _quoted(value: str) -> str:
    return str(yaml.dump(value, default_style='"', allow_unicode=True, width=2**30)).rstrip("\n")
