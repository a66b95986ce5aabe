"""An XML document as elements that know where they are, so that the rest can stay as written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.sax.saxutils import quoteattr

from wordferry.base.errors import BadFileError, InputError
from wordferry.text.formats.xml import EventKind, parse_events

_ATTRIBUTE = re.compile(r"""\s([^\s=]+)\s*=\s*("[^"]*"|'[^']*')""")


@dataclass(slots=True, eq=False)
class Node:
    name: str  # without a prefix
    attributes: dict[str, str]
    start: int
    inner_start: int
    inner_end: int = 0
    end: int = 0
    children: list["Node"] = field(default_factory=list)
    text: str = ""  # its own, as it reads

    def named(self, *names: str) -> list["Node"]:
        return [child for child in self.children if child.name in names]

    def child(self, name: str) -> "Node | None":
        return next((child for child in self.children if child.name == name), None)

    def find(self, name: str) -> Iterator["Node"]:
        """The outermost ones of that name, in order."""
        todo = self.children[::-1]
        while todo:
            if (node := todo.pop()).name == name:
                yield node
            else:
                todo += node.children[::-1]

    def whole(self, document: str) -> str:
        return document[self.start : self.end]

    def inner(self, document: str) -> str:
        return document[self.inner_start : self.inner_end]

    def tag(self, document: str) -> str:
        """Its start tag, in the form that has an end tag."""
        return re.sub(r"\s*/>\Z", ">", document[self.start : self.inner_start])

    def indentation(self, document: str) -> str:
        """The white space before it, from the last line break."""
        before = document[max(0, self.start - 200) : self.start]
        space = before[len(before.rstrip()) :]
        return found[0] if (found := re.search(r"\r?\n[ \t]*\Z", space)) else space


def read_tree(name: str, document: str) -> Node:
    """The root."""
    try:
        events = parse_events(document)
    except InputError as error:
        raise BadFileError(f"{name}: {error}") from None
    stack, texts = [Node("", {}, 0, 0)], [list[str]()]
    for event, end in zip(
        events[1:], [*(e.start for e in events[2:]), len(document)], strict=False
    ):
        if event.kind is EventKind.START:
            stack.append(Node(event.element.name, event.element.attributes, event.start, end))
            stack[-2].children.append(stack[-1])
            texts.append([])
        elif event.kind is EventKind.END:
            node = stack.pop()
            node.inner_end, node.text = event.start, "".join(texts.pop())
            empty = document.endswith("/>", 0, node.inner_start) and event.start == node.inner_start
            node.end = event.start if empty else document.index(">", event.start) + 1
        elif event.kind is EventKind.TEXT:
            texts[-1].append(event.text)
    if len(stack[0].children) != 1:
        raise BadFileError(
            f"{name}: it has {len(stack[0].children)} root elements, and XML has one."
        )
    return stack[0].children[0]


def with_attribute(tag: str, name: str, value: str) -> str:
    """A start tag."""
    for found in _ATTRIBUTE.finditer(tag):
        if found[1] == name:
            same = found[2][1:-1] == value
            return tag if same else tag[: found.start(2)] + quoteattr(value) + tag[found.end(2) :]
    end = len(tag[:-1].removesuffix("/").rstrip())
    return f"{tag[:end]} {name}={quoteattr(value)}{tag[end:]}"


def closing(tag: str) -> str:
    """The end tag for a start tag."""
    return "</" + re.split(r"[\s/>]", tag[1:])[0] + ">"
