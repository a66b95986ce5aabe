"""An XML document as elements that know where they are, so that the rest can stay as written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.sax.saxutils import quoteattr

from wordferry.base.errors import BadFileError, InputError
from wordferry.base.results import Span
from wordferry.base.threads import checkpoint
from wordferry.text.flow import MAX_DEPTH
from wordferry.text.markup.xml import EventKind, parse_events

_ATTRIBUTE = re.compile(r"""\s([^\s=]++)\s*+=\s*+("[^"]*+"|'[^']*+')""")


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

    def attribute_in_any_namespace(self, name: str) -> str:
        """Such as r:id, whatever the file calls r."""
        return next((own for key, own in self.attributes.items() if key.endswith(f":{name}")), "")

    def find(self, *names: str) -> Iterator["Node"]:
        """The outermost ones of those names, in order."""
        todo = self.children[::-1]
        while todo:
            if (node := todo.pop()).name in names:
                yield node
            else:
                todo += node.children[::-1]

    def whole(self, document: str) -> str:
        return document[self.start : self.end]

    def written(self, document: str, name: str) -> str:
        """The whole of its child of that name. Empty if it has none."""
        return child.whole(document) if (child := self.child(name)) else ""

    def inner(self, document: str) -> str:
        return document[self.inner_start : self.inner_end]

    def tag(self, document: str) -> str:
        """Its start tag, in the form that has an end tag."""
        tag = document[self.start : self.inner_start]
        return f"{tag[:-2].rstrip()}>" if tag.endswith("/>") else tag


def read_tree(name: str, document: str, deepest: int = MAX_DEPTH) -> Node:
    """The root."""
    try:
        events = parse_events(document)
    except InputError as error:
        raise BadFileError(f"{name}: {error}") from None
    stack, texts = [Node("", {}, 0, 0)], [list[str]()]
    for event, end in zip(
        events[1:], [*(e.start for e in events[2:]), len(document)], strict=False
    ):
        checkpoint()
        if event.kind is EventKind.START:
            stack.append(Node(event.element.name, event.element.attributes, event.start, end))
            stack[-2].children.append(stack[-1])
            texts.append([])
            if len(stack) > deepest + 1:
                raise BadFileError(f"{name}: its elements are nested more than {deepest} deep.")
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


def attribute_span(document: str, node: Node, name: str) -> Span | None:
    """Of its value, with the quotes."""
    return _value_span(document, name, node.start, node.inner_start)


def setting(document: str, node: Node, name: str, value: str) -> tuple[int, int, str]:
    """The edit that gives an element an attribute."""
    if span := attribute_span(document, node, name):
        return *span, quoteattr(value)
    end = node.start + len(node.tag(document)[:-1].rstrip())
    return end, end, f" {name}={quoteattr(value)}"


def with_attribute(tag: str, name: str, value: str | None) -> str:
    """A start tag. None takes the attribute away."""
    if not (span := _value_span(tag, name, 0, len(tag))):
        end = len(tag[:-1].removesuffix("/").rstrip())
        return tag if value is None else f"{tag[:end]} {name}={quoteattr(value)}{tag[end:]}"
    if value is None:
        return tag[: tag.rindex(name, 0, span[0])].rstrip() + tag[span[1] :]
    same = tag[span[0] + 1 : span[1] - 1] == value
    return tag if same else tag[: span[0]] + quoteattr(value) + tag[span[1] :]


def _value_span(text: str, name: str, start: int, end: int) -> Span | None:
    found = (each for each in _ATTRIBUTE.finditer(text, start, end) if each[1] == name)
    return next((each.span(2) for each in found), None)


def closing(tag: str) -> str:
    """The end tag for a start tag."""
    return "</" + re.split(r"[\s/>]", tag[1:], maxsplit=1)[0] + ">"
