""".NET's resources. A translation has only the texts, and takes all else from the source."""

import html
import re
from collections.abc import Iterator, Mapping, Sequence

from wordferry.text.documents.catalogues.elements import Elements
from wordferry.text.documents.catalogues.entries import Draft, Entry, Kind, hide_repeats
from wordferry.text.documents.file import LINE_END, Edit, edited
from wordferry.text.documents.tree import Node

_OF_A_FORM = re.compile(
    r"\.(?:\w*?Text|\w*?ToolTip\d*|\w*?Title|Caption|Items\d*|\w*?Description)$"
)
_PROPERTY = re.compile(
    r"\.(?:Name|Type|Parent|ZOrder|Font\w*|Mask|Filter|Format|CustomFormat|ImageKey|Tag|Uri|Source"
    r"|NavigateUri|Width|Height|Glyph|AccessKey|ShortcutKeyDisplayString|DefaultExt)$"
)
_LOCKED = re.compile(r"\{Locked\}|@Invariant")


class Resx(Elements):
    def read(self) -> Entry:
        top = self.read_root("root")
        self._is_form = any(n.attributes.get("name", "").startswith(">>") for n in top.children)
        root = self.entry(Kind.GROUP, "", top)
        root.children = [*map(self._resource, top.children)]
        hide_repeats(root.children)
        # New entries go after the schema and the headers.
        first = next(
            (n for n, own in enumerate(top.children) if own.name == "data"), len(top.children)
        )
        root.opening = top.children[first - 1].end if first else root.opening
        return root

    def wanted(self, parent: Entry) -> Sequence[Entry]:
        return [child for child in parent.children if not child.optional]

    def put(self, entry: Entry, draft: Draft) -> Iterator[Edit]:
        if value := entry.node.child("value"):
            yield self.filled(value, lambda: self._value(draft))
        else:
            yield entry.start, entry.end, lambda: self.written(draft, entry, "")

    def written(self, draft: Draft, parent: Entry, space: str) -> str:
        entry = draft.entry
        value = (*entry.value, self._value(draft))
        return LINE_END.sub(
            self.file.newline, edited(self.source.text, [value], entry.start, entry.end)
        )

    def notes(self, entry: Entry, siblings: Mapping[str, Entry]) -> list[str]:
        return [node.text for node in entry.node.named("comment")]

    def key(self, parent_key: str, parent: Entry, entry: Entry) -> str:
        return entry.name

    def _value(self, draft: Draft) -> str:
        if (text := draft.render()) == draft.entry.text:
            return str(self.source.text[slice(*draft.entry.value)])
        return LINE_END.sub(self.file.newline, html.escape(text, quote=False))

    def _resource(self, node: Node) -> Entry:
        name, value = node.attributes.get("name", ""), node.child("value")
        if node.name != "data":
            return self.entry(Kind.OTHER, name, node)
        comment = own.text if (own := node.child("comment")) else ""
        is_string = node.attributes.get("type", "System.String").startswith("System.String")
        is_read = _OF_A_FORM.search(name) if self._is_form else not _PROPERTY.search(name)
        is_text = is_string and is_read and "mimetype" not in node.attributes
        if not (value and value.text.strip() and is_text) or _LOCKED.search(comment):
            entry = self.entry(Kind.SETTING, name, node)
            entry.translation, entry.optional = value.text if value else "", True
            return entry
        entry = self.entry(Kind.TEXT, name, node, "name")
        entry.value = value.inner_start, value.inner_end
        entry.text = entry.translation = value.text
        return entry
