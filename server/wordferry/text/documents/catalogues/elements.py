"""What the catalogues in XML share."""

import re
from collections.abc import Iterator

from wordferry.text.documents.catalogues.entries import Catalogue, Entry, Kind
from wordferry.text.documents.file import Edit
from wordferry.text.documents.texts import Render
from wordferry.text.documents.tree import Node, attribute_span, closing, read_tree, setting

_PREFIX = re.compile(r"[<\s]([\w.-]++):")


class Elements(Catalogue):
    comment = re.compile(r"<!--(?:[^-]++|-(?!->))*+(?:-->)?")

    def read_root(self, name: str) -> Node:
        self.top = root = read_tree(self.file.source.name, self.text)
        self._new: list[str] = []
        if root.name != name:
            raise self.file.broken(root.start, f"its root is <{root.name[:60]}>, and not <{name}>")
        return root

    def entry(self, kind: Kind, name: str, node: Node, named_by: str = "") -> Entry:
        """A setting is its whole element."""
        entry = Entry(kind, name, node.start, node.end, opening=node.inner_start, node=node)
        entry.label = attribute_span(self.text, node, named_by) if named_by else None
        entry.value = node.inner_start, node.inner_end
        if kind is Kind.SETTING:
            entry.value, entry.text = (node.start, node.end), node.whole(self.text)
            entry.translation = entry.text
        return entry

    def filled(self, node: Node, content: Render) -> Edit:
        """Gives an element other content. One that is written as <a/> gets an end tag."""
        if node.inner_end < node.end:
            return node.inner_start, node.inner_end, lambda: self.noting(content())
        tag, at = node.tag(self.text), node.end - len("/>")
        return at, node.end, lambda: ">" + self.noting(content()) + closing(tag)

    def bracketed(self, parent: Entry, children: Render, space: str) -> Iterator[Edit]:
        [(start, _, content)] = super().bracketed(parent, children, space)
        assert not isinstance(content, str)
        node = parent.node
        yield self.filled(node, content) if node.inner_end == node.end else (start, start, content)

    def noting(self, written: str) -> str:
        """All new markup passes here, as it may need a namespace of the source's."""
        self._new.append(written)
        return written

    def finish(self, changed: bool) -> Iterator[Edit]:
        used = {*_PREFIX.findall("".join(self._new))}
        for name, value in self.source.top.attributes.items():
            if name.startswith("xmlns:") and name[6:] in used and name not in self.top.attributes:
                yield setting(self.text, self.top, name, value)
