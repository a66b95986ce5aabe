"""Android's resources: strings, arrays and plurals. A translation has no other resource."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from wordferry.text.documents import plurals
from wordferry.text.documents.catalogues.android_strings import plain_string, translate_string
from wordferry.text.documents.catalogues.elements import Elements
from wordferry.text.documents.catalogues.entries import Draft, Entry, Kind, hide_repeats
from wordferry.text.documents.file import Edit
from wordferry.text.documents.texts import Render
from wordferry.text.documents.tree import Node, closing, with_attribute

_KINDS = {"string": Kind.TEXT, "string-array": Kind.LIST, "plurals": Kind.GROUP}


class Android(Elements):
    def read(self) -> Entry:
        top = self.read_root("resources")
        root = self.entry(Kind.GROUP, "", top)
        root.children = [self._resource(node, _translatable(top)) for node in top.children]
        hide_repeats(root.children)
        return root

    def wanted(self, parent: Entry) -> Sequence[Entry]:
        """Without what is not translatable, and the quantities that the target has no use for."""
        if parent is self.source.root:
            return [child for child in parent.children if not child.optional]
        items = {item.name: item for item in parent.children if item.kind is Kind.TEXT}
        if "other" not in items:
            return parent.children
        texts, needed = (
            {n: item.text for n, item in items.items()},
            plurals.categories(self.file.target),
        )
        forms = {}
        # An app may look up "zero" itself, in any language.
        for name, numbers in ({"zero": [0]} | needed if "zero" in items else needed).items():
            text, count = plurals.form_for(texts, numbers, name)
            like = items.get(name, items["other"])
            forms[name] = replace(
                like, name=name, text=text, count=count, optional=not needed.get(name)
            )
        others = [c for c in parent.children if c.kind is Kind.SETTING and c.name not in forms]
        return [*others, *forms.values()]

    def translate(self, entry: Entry, key: str) -> Render:
        return translate_string(self.source.file, entry.text, entry.start, key, entry.count)

    def as_read(self, text: str) -> str:
        return plain_string(text)

    def put(self, entry: Entry, draft: Draft) -> Iterator[Edit]:
        if draft.entry.kind is Kind.SETTING or entry.kind is Kind.SETTING:
            yield entry.start, entry.end, lambda: self.written(draft, entry, "")
        else:
            yield self.filled(entry.node, lambda: draft.render())

    def written(self, draft: Draft, parent: Entry, space: str) -> str:
        entry = draft.entry
        if entry.kind is Kind.SETTING:
            return self.noting(entry.text)
        tag, inner = entry.node.tag(self.source.text), self.deeper(space, entry)
        if "quantity" in entry.node.attributes:
            tag = with_attribute(tag, "quantity", entry.name)
        content = draft.render()
        if entry.nests:
            items = (inner + self.written(child, entry, inner) for child in draft.children)
            content = "".join(items) + space * bool(inner)
        return self.noting(tag + content + closing(tag))

    def key(self, parent_key: str, parent: Entry, entry: Entry) -> str:
        return f"{parent_key}[{entry.name}]" if parent_key else entry.name.rpartition("/")[2]

    @staticmethod
    def names(key: str) -> list[str]:
        name, _, part = key.removesuffix("]").partition("[")
        kind = "string-array" if part.isdecimal() else "plurals"
        return [f"{kind}/{name}", part] if part else [name]

    def _resource(self, node: Node, wanted: bool) -> Entry:
        name = ":".join(filter(None, map(node.attributes.get, ("name", "product"))))
        if node.name != "string":  # each type of resource has names of its own
            name = f"{node.attributes.get('type', node.name)}/{name}"
        if not (wanted and _translatable(node) and node.name in _KINDS):
            entry = self.entry(
                Kind.SETTING if "name" in node.attributes else Kind.OTHER, name, node
            )
            entry.optional = True
        elif node.name == "string":
            entry = self._string(name, node, "name")
        else:
            entry = self.entry(_KINDS[node.name], name, node, "name")
            entry.children = [
                self._string(item.attributes.get("quantity", str(index)), item)
                for index, item in enumerate(node.named("item"))
                if "quantity" in item.attributes or node.name != "plurals"
            ]
            hide_repeats(entry.children)
        if "product" in node.attributes:
            entry.label = None
        return entry

    def _string(self, name: str, node: Node, named_by: str = "") -> Entry:
        inner = node.inner(self.text)
        empty = re.fullmatch(r'\s*+(?:""\s*+)?', inner)
        if empty or not _translatable(node):
            entry = self.entry(Kind.SETTING, name, node)
            entry.translation, entry.optional = "" if empty else inner, not empty and bool(named_by)
        else:
            entry = self.entry(Kind.TEXT, name, node, named_by)
            entry.text = entry.translation = inner
        return entry


def _translatable(node: Node) -> bool:
    return node.attributes.get("translatable") != "false"
