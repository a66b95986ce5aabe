"""YAML. A string keeps its style, and a new entry takes that of the source's."""

import re
from collections.abc import Iterator
from functools import cached_property

from wordferry.base.languages import normalize
from wordferry.text.documents.catalogues.entries import Draft, Entry, Kind
from wordferry.text.documents.catalogues.values import Values
from wordferry.text.documents.catalogues.yaml_reading import plainly, quoted, read_documents, spell
from wordferry.text.documents.file import Edit
from wordferry.text.documents.texts import Render

_MOST_MERGED = 64  # mappings that are searched for an inherited key


class Yaml(Values):
    """The root's children are the file's documents."""

    comment = re.compile(r"(?<!\S)#[^\r\n]*+")

    def read(self) -> Entry:
        documents = read_documents(self.file, 0, len(self.text))
        documents = [each for each in documents if each.nests or each.translation]
        self._locales: list[Entry] = []
        self._names: dict[Entry, set[str]] = {}
        for number, top in enumerate(documents, 1):
            top.name, top.unnamed = f"document {number}", number == 1 and top.nests
            if top.children and not top.node.flow:
                top.opening = self._above_comments(top.children[0].start)
        if self.source is not self and self.source._locales and documents:
            self._find_own_locale(documents[0])
        elif len(documents) == 1:
            self._find_locale(documents[0])
        for top in self._locales or documents:
            self.mark_notes(top)
        return Entry(Kind.GROUP, "", 0, len(self.text), children=documents)

    def put(self, entry: Entry, draft: Draft) -> Iterator[Edit]:
        def value() -> str:
            text = draft.render()
            spelled = spell(self.file, entry, text) if draft.entry.kind is Kind.TEXT else text
            return " " * (entry.value[0] == entry.value[1]) + spelled

        yield *entry.value, value

    def written(self, draft: Draft, parent: Entry, space: str) -> str:
        if parent is self.root:
            body = self._value(draft, False, self.file.newline, "").strip()
            return f"---{self.file.newline}" * bool(parent.children) + body
        return self._member(draft, parent.kind is Kind.GROUP, parent.node.flow, space)

    def finish(self, changed: bool) -> Iterator[Edit]:
        for locale in self._locales * (not self.file.is_target(self.language)):
            if locale.label and locale.kind is Kind.GROUP:
                yield *locale.label, plainly(self.file.target, False)

    def has_commas(self, parent: Entry) -> bool:
        return parent is not self.root and parent.node.flow

    def space_inside(self, parent: Entry, like: Entry, after: Entry | None) -> str:
        if self.has_commas(parent):
            return super().space_inside(parent, like, after) if parent.children else ""
        column = self._column(parent.children[0].start) if parent is not self.root else 0
        return self.file.newline + " " * column

    def bracketed(self, parent: Entry, children: Render, space: str) -> Iterator[Edit]:
        if parent is self.root:
            end = len(self.text.rstrip())
            yield end, len(self.text), lambda: children()[0 if end else len(space) :] + space
        else:
            yield from super().bracketed(parent, children, space)

    def is_needed(self, entry: Entry) -> bool:
        return entry.node.anchor in self._aliases

    def inherits(self, parent: Entry, name: str) -> bool:
        """Through the merge key, <<."""
        todo = [parent]
        for group in todo:
            if group not in self._names:
                self._names[group] = {child.name for child in group.children}
            if group is not parent and name in self._names[group]:
                return True
            todo += self._merged.get(group, [])[: _MOST_MERGED - len(todo)]
        return False

    def _member(self, draft: Draft, named: bool, flow: bool, space: str) -> str:
        entry, source = draft.entry, self.source
        head = "-" * (not flow)
        if named and entry in source._locales:
            head = plainly(self.file.target, flow) + ":"
        elif named:
            label = source.text[slice(*entry.label)] if entry.label else ""
            head = (label or plainly(entry.name, flow)) + ":"
        step = self.file.indentation or source.file.indentation or "  "
        value = self._value(draft, flow, space, step if named else "  ")
        compact = not named and not entry.node.properties
        return (head + (f" {value.lstrip()}" if compact else value)).lstrip()

    def _value(self, draft: Draft, flow: bool, space: str, step: str) -> str:
        """With the space before it."""
        entry, source = draft.entry, self.source
        lead = f" {entry.node.properties}".rstrip()
        if not entry.nests:
            text = draft.render()
            if entry.kind is Kind.TEXT:
                text = spell(source.file, entry, text, flow)
            if "\n" in text and text[0] in "|>" and not flow:
                text = re.sub(rf"\r?\n {{{source._column(entry.start)}}}", space, text)
            elif "\n" in text:
                text = quoted(draft.render() if entry.kind is Kind.TEXT else entry.translation)
            return f"{lead} {text}"
        named = entry.kind is Kind.GROUP
        if flow or entry.node.flow or not draft.children:
            inside = ", ".join(self._member(child, named, True, "") for child in draft.children)
            return f"{lead} {{{inside}}}" if named else f"{lead} [{inside}]"
        inner = space + step
        return lead + "".join(inner + self._member(c, named, False, inner) for c in draft.children)

    def _find_locale(self, top: Entry) -> None:
        if not ((root := self.locale_root(top)) and root.children):
            return
        if self.source is self:
            self._take_locale(root)
            self.file.language = normalize(self.language) or ""
        elif self.file.is_target(root.name) and self.source.root.children:
            raise self.file.broken(
                root.start, f"it has all under the key {root.name}, and the source has no such key"
            )

    def _find_own_locale(self, top: Entry) -> None:
        """A second key of that name would hide the first, so the target must show which it has."""
        named = [
            child for child in top.children if top.kind is Kind.GROUP and self.is_locale(child)
        ]
        named.sort(key=lambda child: child.name.replace("_", "-") != self.file.target)
        own = (child for child in named if self.file.is_target(child.name))
        if root := next(own, None) or self.locale_root(top):
            self._take_locale(root)
        elif top.children or not top.nests:
            problem = f"it has no key {self.file.target} at its top, as the source has its language"
            raise self.file.broken(top.start, problem)

    def _take_locale(self, root: Entry) -> None:
        """The source's and the target's are then one entry, which no key names."""
        self._locales, self.language = [root], root.name
        root.name, root.unnamed = "", root.nests

    def _above_comments(self, offset: int) -> int:
        """The end of the line before an entry and its comments. A file's first ones stay first."""
        starts, own = self.file.line_starts, self.file.line(offset) - 1
        line = own
        while line and self.text[starts[line - 1] : starts[line]].lstrip().startswith("#"):
            line -= 1
        return max(starts[line or own] - len(self.file.newline), -1)

    def _column(self, offset: int) -> int:
        return offset - self.file.line_start(offset)

    @cached_property
    def _all(self) -> list[Entry]:
        entries = [*self.root.children]
        for entry in entries:
            entries += entry.children
        return entries

    @cached_property
    def _aliases(self) -> set[str]:
        return {entry.node.alias for entry in self._all} - {""}

    @cached_property
    def _merged(self) -> dict[Entry, list[Entry]]:
        """The mappings that each one takes keys from."""
        anchors = {entry.node.anchor: entry for entry in self._all if entry.node.anchor}
        return {
            entry: [anchors[a.node.alias] for a in child.leaves() if a.node.alias in anchors]
            for entry in self._all
            for child in entry.children
            if child.name == "<<"
        }
