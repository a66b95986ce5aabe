"""An XML part of a document, and its paragraphs as words and codes.

The style that most of a paragraph has is its base. Any other is a pair of codes around its words,
as a link is, and so follows those words into the translation.
"""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import ClassVar
from xml.sax.saxutils import escape

from wordferry.text.documents.file import Edit, File, edited
from wordferry.text.documents.texts import Code, Piece, Render, Text
from wordferry.text.documents.tree import Node, read_tree, with_attribute
from wordferry.text.flow import Role
from wordferry.text.markup.xml import NOT_XML

DEEPEST = 128  # of elements, and of fields
_MOST_WRITTEN = 128 << 20  # characters of runs' properties, which each new run repeats
_PREFIX = re.compile(r"<([^\s:/>]++:)?")


@dataclass(frozen=True, slots=True)
class Styled:
    words: str
    style: str  # the run's properties, as written


Item = Styled | Code


class Part:
    def __init__(self, file: File, where: str, document: str, label: str) -> None:
        self.file, self.document, self.label, self._where = file, document, label, where
        self.edits: list[Edit] = []
        self.finish: Callable[[Part], None] | None = None  # edits the part that these have made
        self._paragraphs = 0

    @cached_property
    def root(self) -> Node:
        self.file.count_parts(self.document)
        return read_tree(self._where, self.document, DEEPEST)

    def render(self) -> str:
        document = edited(self.document, self.edits)
        if not self.finish:
            return document
        after = Part(self.file, self._where, document, self.label)
        after.root = read_tree(self._where, document, 2 * DEEPEST)
        self.finish(after)
        return after.render()

    def inside(self, start: int, end: int, label: str) -> "Part":
        """One element, of a part that is too large to parse."""
        return Part(self.file, self._where, self.document[start:end], label)

    def prefix(self, node: Node) -> str:
        """Of its name, with the colon."""
        found = _PREFIX.match(self.document, node.start)
        return (found and found[1]) or ""

    def set(self, node: Node, attributes: dict[str, str | None]) -> None:
        """None takes one away."""
        tag = self.document[node.start : node.inner_start]
        for name, value in attributes.items():
            tag = with_attribute(tag, name, value)
        self.edits.append((node.start, node.inner_start, tag))

    def add_words(self, node: Node, key: str) -> None:
        """An element that holds plain text."""
        if node.text.strip() and not node.children:
            text = self.file.add_pieces([node.text], -1, key)
            old = node.inner(self.document)
            render = lambda: as_xml(plain(text)) if text.changed else old  # noqa: E731
            self.edits.append((node.inner_start, node.inner_end, render))

    def repeats(self, characters: int) -> None:
        self.file.unpacked += characters
        self.file.check_limit(self.file.unpacked, _MOST_WRITTEN, "characters of text and styles")

    def next_key(self) -> str:
        self._paragraphs += 1
        return f"{self.label}, paragraph {self._paragraphs}"


class Paragraph(ABC):
    """Making one adds its text to the file."""

    names: ClassVar[tuple[str, ...]] = ("p",)

    def __init__(self, part: Part, node: Node, key: str = "") -> None:
        self.part, self.node, self.document = part, node, part.document
        self._styles: dict[Code, str | None] = {}  # what each of the styles' codes switches to
        key, first = key or part.next_key(), len(part.file.texts)
        items = [item for item in self.items() if isinstance(item, Code) or item.words]
        runs = [item for item in items if isinstance(item, Styled)]
        part.repeats(max((len(run.style) for run in runs), default=0) * len(items))
        self._base = self._commonest(runs)
        self.text = part.file.add_pieces([*self._pieces(items)], -1, key)
        self._inner = part.file.texts[first:]

    @classmethod
    def edits_in(cls, part: Part, node: Node) -> list[Edit]:
        found = (each for each in node.find(*cls.names) if each.children or each.text)
        return [cls(part, each).edit for each in found]

    @abstractmethod
    def items(self) -> Iterable[Item]: ...

    @abstractmethod
    def look(self, style: str) -> object:
        """Equal for two styles that a reader cannot tell apart."""

    @abstractmethod
    def run(self, words: str, style: str) -> str: ...

    def around(self, runs: str) -> str:
        return runs

    @property
    def edit(self) -> Edit:
        return self.node.inner_start, self.node.inner_end, self._render

    def whole(self, node: Node, before: str = "", after: str = "") -> Render:
        """With the paragraphs inside it translated, as those of a text box are."""
        edits = self.edits_in(self.part, node)
        return lambda: before + edited(self.document, edits, node.start, node.end) + after

    def _commonest(self, runs: Sequence[Styled]) -> str:
        styles, looks = Counter[str](), Counter[str]()
        for run in runs:
            styles[run.style] += len(run.words.strip())
        own = {style: repr(self.look(style)) for style in styles}
        for style, length in styles.items():
            looks[own[style]] += length
        return max(styles, key=lambda style: (looks[own[style]], styles[style]), default="")

    def _render(self) -> str:
        if not any(text.changed for text in self._inner):
            return self.node.inner(self.document)
        parts, style = [], self._base
        for piece in self.text.pieces():
            if isinstance(piece, str):
                parts.append(self.run(piece, style))
            elif piece in self._styles:
                style = self._base if (switched := self._styles[piece]) is None else switched
            else:
                parts.append(str(piece))
        return self.around("".join(parts))

    def _pieces(self, items: Sequence[Item]) -> Iterator[Piece]:
        base = self.look(self._base)
        for look, group in groupby(
            items, lambda i: i if isinstance(i, Code) else self.look(i.style)
        ):
            if isinstance(look, Code):
                yield look
                continue
            runs = [item for item in group if isinstance(item, Styled)]
            words = "".join(run.words for run in runs)
            if look == base:
                yield words
                continue
            opening, ending = Code("", Role.OPEN, "style"), Code("", Role.CLOSE, "style")
            self._styles |= {opening: runs[0].style, ending: None}
            yield from (opening, words, ending)


def plain(text: Text) -> str:
    """Its translation's words."""
    return "".join(piece for piece in text.pieces() if isinstance(piece, str))


def as_xml(words: str) -> str:
    return escape(NOT_XML.sub("", words))
