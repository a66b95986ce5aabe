"""Fluent. A message is one entry, with its attributes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from fluent.syntax import FluentParser, ast

from wordferry.base.errors import BadFileError
from wordferry.base.threads import checkpoint
from wordferry.text.documents.catalogues import fluent_patterns as patterns
from wordferry.text.documents.catalogues.entries import Entry
from wordferry.text.documents.catalogues.lines import Lines, text_entry
from wordferry.text.documents.file import LINE_END, edited
from wordferry.text.documents.texts import Render
from wordferry.text.pairs import Pair

_SETTINGS = re.compile(r"(?i).*key(?:code)?|style|class|href|src|url|icon|id|type|dir|gender")
_NAMES = re.compile(r"-.*(?:brand|name)")  # of terms


class _Parser(FluentParser):
    def get_entry_or_junk(self, ps: Any) -> Any:
        checkpoint()
        return super().get_entry_or_junk(ps)


class Fluent(Lines):
    comment = re.compile(r"(?m)^#[^\r\n]*+")

    def entries(self) -> Sequence[Entry]:
        entries = []
        if self.file.newline == "\r":
            raise self.file.broken(0, "its lines end in CR alone, and Fluent needs LF or CRLF")
        try:
            body = _Parser().parse(self.text).body
        except RecursionError:
            raise BadFileError(f"{self.file.source.name}: it is nested too deep.") from None
        for node in body:
            if isinstance(node, ast.Junk):
                problem = node.annotations[0]
                raise self.file.broken(_span(problem)[0], f"it is not Fluent: {problem.message}")
            if isinstance(node, ast.Message | ast.Term):
                entries.append(self._entry(node))
        return entries

    def notes(self, entry: Entry, siblings: Mapping[str, Entry]) -> list[str]:
        return [comment.content] if (comment := entry.node.comment) else []

    def spelled(self, text: str) -> str:
        return text

    def translate(self, entry: Entry, key: str) -> Render:
        file, (start, end) = self.source.file, entry.value
        edits = []
        for name, pattern in _parts(entry.node):
            if not (
                _NAMES.match(entry.name)
                or (name and entry.name[0] == "-")
                or _SETTINGS.fullmatch(name)
            ):
                first, last = _span(pattern)
                last = first + len(file.text[first:last].rstrip())
                own = patterns.Translation(file, pattern, (first, last), key, 2 if name else 1)
                edits.append((first, last, own.render))
        return lambda: LINE_END.sub("\n", edited(file.text, edits, start, end))

    def pairs(self, entry: Entry, translated: Entry, key: str) -> Iterator[Pair]:
        theirs = dict(_parts(translated.node))
        for name, pattern in _parts(entry.node):
            if name in theirs and not _SETTINGS.fullmatch(name):
                source, target = map(patterns.as_message, (pattern, theirs[name]))
                yield Pair(source, target, key)

    def compared(self, entry: Entry, translated: Entry, key: str) -> Iterator[Pair]:
        """A message's attributes, and the variables of each. A term's are its language's own."""
        if entry.name.startswith("-"):
            return
        sides = [dict(_parts(each.node)) for each in (entry, translated)]
        source, target = ("".join(f"{{.{name or 'value'}}}" for name in side) for side in sides)
        yield Pair(source, target + " ")
        known = {each for pattern in sides[0].values() for each in patterns.variables(pattern)}
        for name in filter(sides[1].__contains__, sides[0]):
            shown = [
                each for each, is_shown in patterns.variables(sides[0][name]).items() if is_shown
            ]
            given = patterns.variables(sides[1][name])
            yield Pair("".join([*shown, *known & given.keys()]), "".join(given) + " ")

    def shown(self, text: str) -> str:
        return text.strip()

    def _entry(self, node: ast.Message | ast.Term) -> Entry:
        (start, after), is_term = _span(node.id), isinstance(node, ast.Term)
        first, end = self.text.index("=", after) + 1, _span(node)[1]
        end = first + len(self.text[first:end].rstrip())
        text = LINE_END.sub("\n", self.text[first:end])
        entry = text_entry("-" * is_term + node.id.name, start - is_term, end, (first, end), text)
        entry.label, entry.node = (start - is_term, after), node
        return entry


def _parts(node: ast.Message | ast.Term) -> Iterator[tuple[str, ast.Pattern]]:
    if node.value:
        yield "", node.value
    yield from ((attribute.id.name, attribute.value) for attribute in node.attributes)


def _span(node: ast.SyntaxNode) -> tuple[int, int]:
    assert node.span
    return node.span.start, node.span.end
