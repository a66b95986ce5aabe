"""XLIFF 1.2 and 2. A source with no translation gets a target, whose state asks for review."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from wordferry.base.languages import normalize
from wordferry.base.threads import checkpoint
from wordferry.text.documents.catalogues.elements import Elements
from wordferry.text.documents.catalogues.entries import MAX_NESTING, Draft, Entry, Kind
from wordferry.text.documents.catalogues.record import digest
from wordferry.text.documents.file import Edit, edited
from wordferry.text.documents.texts import Render
from wordferry.text.documents.tree import Node, attribute_span, closing, setting, with_attribute
from wordferry.text.markup.registry import Format
from wordferry.text.pairs import Pair

_MACHINE = {
    False: {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"},
    True: {"state": "translated", "subState": "wordferry:machine"},  # by whether it is version 2
}
_UNSTARTED = ("new", "needs-translation", "initial")
_PASSED = ("translated", "reviewed", "final", "signed-off")
_DOUBTFUL = re.compile(r"(?i)\bmt\b|machine|fuzzy|rejected")
_REMARKS = ("note", "notes", "alt-trans")
_STRUCTURE = ("file", "body", "group", "trans-unit", "unit")
_INCIDENTAL = re.compile(r"""\s(?:equiv-text|disp(?:Start|End)?)=(?:"[^"<]*+"|'[^'<]*+')""")
_LONGEST_NAME = 1000
_MOST_HIDDEN = 64  # spans of translate="no" that are open at once


@dataclass(frozen=True, slots=True)
class _Segment:
    node: Node  # a trans-unit, or in version 2 a segment
    source: Node
    target: Node | None
    hidden: tuple[str, ...]  # the ids of the spans of translate="no" that it starts inside

    @property
    def state(self) -> dict[str, str]:
        holder = self.node if self.node.name == "segment" else self.target
        return holder.attributes if holder else {}


class Xliff(Elements):
    """Only segments have keys. What holds them is named just to find its counterpart."""

    bilingual = True

    def read(self) -> Entry:
        top = self.read_root("xliff")
        self._modern = top.attributes.get("version", "1").startswith("2")
        self._heads = [top] if self._modern else top.named("file")
        own, other = (
            ("srcLang", "trgLang") if self._modern else ("source-language", "target-language")
        )
        self._attribute, self._seen = other, Counter[str]()
        self._several = len(top.named("file")) > 1
        stated = [head.attributes.get(other, "") for head in self._heads]
        self.language = next((c for c in stated if c and not self.file.is_target(c)), "")
        root = self._container(top, "", True, 0)
        if self.source is self:
            for head in self._heads:
                self.file.language = normalize(head.attributes.get(own, "")) or self.file.language
            self._ignore_copies(root)
        elif not _same_groups(root, self.source.root):
            _flatten(root)
            _flatten(self.source.root)
        self.language = self.language or next(filter(None, stated), "")
        return root

    def translate(self, entry: Entry, key: str) -> Render:
        marks = [with_attribute('<sm translate="no"/>', "id", n) for n in entry.node.hidden]
        source = "".join(marks) + entry.text
        render = self.source.file.message(source, entry.value[0], key, kind=Format.XML)

        def without_marks() -> str:
            written: str = render()
            for mark in marks:
                written = written.replace(mark, "", 1)
            return written

        return without_marks

    def pairs(self, entry: Entry, translated: Entry, key: str) -> Iterator[Pair]:
        segment = translated.node
        passed = is_persons(segment.state, segment.node.attributes.get("approved", ""))
        if passed and self.same_source(translated.text, entry.text):
            yield from super().pairs(entry, translated, key)

    def put(self, entry: Entry, draft: Draft) -> Iterator[Edit]:
        if draft.entry.kind is Kind.SETTING or entry.kind is Kind.SETTING:
            yield (
                entry.start,
                entry.end,
                lambda: self.written(draft, entry, self.space_before(entry)),
            )
            return
        if not self.same_source(entry.text, draft.entry.text):
            yield self.filled(entry.node.source, lambda: draft.entry.text)
        yield from self._answer(self, entry.node, draft)

    def written(self, draft: Draft, parent: Entry, space: str) -> str:
        """A copy of the source's, with its notes, at the target's indentation."""
        source, entry, edits, todo = self.source, draft.entry, list[Edit](), [draft]
        for each in todo:
            todo += each.children
            if each.entry.kind is Kind.TEXT:
                edits += [(*each.entry.value, each.entry.text)]
                edits += self._answer(source, each.entry.node, each, space)
            elif each.entry.nests and each.entry.node in source._heads:
                edits.append(self._declaring(source.text, each.entry.node))
        margin = source.file.margin(entry.start) if "\n" in space else None
        breaks = re.compile(rf"\r?\n{margin}(?=[ \t]*+(?:<|\Z))" if margin is not None else "(?!)")
        return self.noting(
            edited(source.text, edits, entry.start, entry.end, lambda gap: breaks.sub(space, gap))
        )

    def finish(self, changed: bool) -> Iterator[Edit]:
        for head in self._heads:
            stated = head.attributes.get(self._attribute, "")
            if (changed or stated or self.source is self) and not self.file.is_target(stated):
                yield self._declaring(self.text, head)
        yield from super().finish(changed)

    def bracketed(self, parent: Entry, children: Render, space: str) -> Iterator[Edit]:
        """After a header or notes, which come first."""
        if parent.node.children:
            yield parent.opening, parent.opening, children
        else:
            yield from super().bracketed(parent, children, space)

    def same_source(self, first: str, second: str) -> bool:
        """Tools wrap a source differently, and Angular notes the code around each placeholder."""
        return _INCIDENTAL.sub("", first).split() == _INCIDENTAL.sub("", second).split()

    def remarks(self, entry: Entry) -> str:
        node = entry.node.node if isinstance(entry.node, _Segment) else entry.node
        notes = "".join(note.whole(self.text) for note in node.named(*_REMARKS))
        inside = self.comment.findall(self.text, entry.start, entry.end) if not entry.nests else []
        return notes + "".join(inside) + super().remarks(entry)

    def notes(self, entry: Entry, siblings: Mapping[str, Entry]) -> list[str]:
        node = entry.node.node if isinstance(entry.node, _Segment) else entry.node
        is_unit = node and node.name in ("trans-unit", "unit")
        return [note.text for note in node.find("note")] if is_unit else []

    def key(self, parent_key: str, parent: Entry, entry: Entry) -> str:
        return entry.name

    @staticmethod
    def names(key: str) -> list[str]:
        return [key]

    def _container(self, node: Node, prefix: str, wanted: bool, depth: int) -> Entry:
        if depth > MAX_NESTING:
            raise self.file.broken(node.start, f"it is nested more than {MAX_NESTING} deep")
        stated = node.attributes
        if node.name == "file" and self._several:
            prefix = _brief(f"{stated.get('original') or stated.get('id')}/")
        wanted = stated.get("translate", "yes" if wanted else "no") != "no"
        if node.name == "trans-unit":
            return self._segment(node, prefix + stated.get("id", ""), wanted, ())
        name = prefix if node.name == "file" else stated.get("id") or stated.get("resname", "")
        entry = self.entry(Kind.GROUP, f"<{node.name}>{name}", node)
        entry.unnamed, parts = True, node.named(*_STRUCTURE, "segment")
        if node.name == "unit":
            entry.children = [*self._segments(node, _brief(prefix + stated.get("id", "")), wanted)]
        else:
            inner = (part for part in parts if part.name != "segment")
            entry.children = [self._container(part, prefix, wanted, depth + 1) for part in inner]
        repeats = Counter[str]()
        for child in (child for child in entry.children if child.nests):
            repeats[child.name] += 1
            child.name += f"#{repeats[child.name]}"
        first = parts[0].start if parts else node.end
        entry.opening = max([entry.opening, *(c.end for c in node.children if c.end <= first)])
        return entry

    def _segments(self, unit: Node, key: str, wanted: bool) -> Iterator[Entry]:
        hidden: dict[str, None] = {}
        for part in unit.named("segment", "ignorable"):
            entry = self._segment(part, key, wanted and part.name == "segment", (*hidden,))
            yield entry
            for source in part.named("source"):
                for mark in source.find("sm"):
                    if mark.attributes.get("translate") == "no" and len(hidden) < _MOST_HIDDEN:
                        hidden[mark.attributes.get("id", "")] = None
                for mark in source.find("em"):
                    hidden.pop(mark.attributes.get("startRef", ""), None)

    def _segment(self, node: Node, key: str, wanted: bool, hidden: tuple[str, ...]) -> Entry:
        checkpoint()
        self._seen[key] += 1
        key += f"#{self._seen[key]}" * (self._seen[key] > 1)
        source = node.child("seg-source") or node.child("source")
        if not (wanted and source and source.inner(self.text).strip()):
            return self.entry(Kind.SETTING, key, node)
        entry = self.entry(Kind.TEXT, key, node, "id" * (node.name == "trans-unit"))
        entry.node = segment = _Segment(node, source, node.child("target"), hidden)
        entry.value, entry.text = (source.inner_start, source.inner_end), source.inner(self.text)
        written = segment.target.inner(self.text) if segment.target else ""
        state, machine = segment.state.get("state"), _MACHINE[self._modern].items()
        # Tools fill a target that awaits translation with a copy of the source.
        if written.strip() and not (state in _UNSTARTED and self.same_source(written, entry.text)):
            entry.translation = written
            passed = state in (None, *_PASSED) and not machine <= segment.state.items()
            entry.approved = passed or node.attributes.get("approved") == "yes"
        return entry

    def _ignore_copies(self, root: Entry) -> None:
        """A source may be the file of its own language, in which each target repeats its source."""
        for leaf in root.leaves() if self.language else ():
            if leaf.kind is not Kind.TEXT:
                continue
            own = self.file.language.partition("-")[0] == self.language[:3].strip("-_").lower()
            if leaf.translation and not own and not self.same_source(leaf.translation, leaf.text):
                problem = f"it holds translations into {self.language[:60]}"
                raise self.file.broken(0, f"{problem}. For {self.file.target}, give one with none")
            leaf.translation, leaf.approved = "", False

    def _answer(
        self, holder: "Xliff", segment: _Segment, draft: Draft, space: str = ""
    ) -> Iterator[Edit]:
        """Gives a segment of the holder's its target, and the state of that."""
        text, node, source, target = holder.text, segment.node, segment.source, segment.target
        before = "" if target else holder.file.space_before(source.start)
        if "\n" in before and "\n" in space:
            before = space + before.lstrip("\r\n").removeprefix(
                holder.file.margin(draft.entry.start)
            )

        def with_state(tag: str) -> str:
            state = {"state": "translated"} if draft.approved else self._machine
            for name, value in (dict.fromkeys(self._machine) | state).items():
                tag = with_attribute(tag, name, value)
            return tag

        def element() -> str:
            prefix = closing(source.tag(text))[2:].removesuffix(f"{source.name}>")
            tag = target.tag(text) if target else f"<{prefix}target>"
            if target and "xml:lang" in target.attributes:
                tag = with_attribute(tag, "xml:lang", self.file.target)
            if not target and "xml:space" in source.attributes:
                tag = with_attribute(tag, "xml:space", source.attributes["xml:space"])
            tag = tag if self._modern else with_state(tag)
            return self.noting(before + tag + draft.render() + closing(tag))

        if self._modern:
            yield node.start, node.inner_start, lambda: with_state(node.tag(text))
        elif node.attributes.get("approved") == "yes" and (
            span := attribute_span(text, node, "approved")
        ):
            yield *span, lambda: '"yes"' if draft.approved else '"no"'
        yield *((target.start, target.end) if target else (source.end, source.end)), element

    def _declaring(self, text: str, head: Node) -> Edit:
        return setting(text, head, self._attribute, self.file.target)

    @cached_property
    def _machine(self) -> dict[str, str]:
        return _MACHINE[self._modern]


def is_persons(state: Mapping[str, str], approved: str) -> bool:
    """Whether a person has written or passed a target. `state` has the attributes that say so."""
    stage = state.get("state", "translated")
    if approved == "yes" or stage in _PASSED[1:]:
        return True
    marks = " ".join(state.get(name, "") for name in ("state-qualifier", "subState", "origin"))
    return stage == _PASSED[0] and approved != "no" and not _DOUBTFUL.search(marks)


def _brief(name: str) -> str:
    """Many keys may repeat it."""
    return name if len(name) <= _LONGEST_NAME else f"{name[:100]}…{digest(name)}"


def _same_groups(first: Entry, second: Entry) -> bool:
    """Whether each unit that both have is in the same group."""
    own, other = _homes(first), _homes(second)
    return all(other.get(name, home) == home for name, home in own.items())


def _homes(root: Entry) -> dict[str, int]:
    homes, todo = {}, [(root, 0)]
    for entry, home in todo:
        if entry.nests:
            todo += [(child, hash((home, entry.name))) for child in entry.children]
        else:
            homes[entry.name] = home
    return homes


def _flatten(entry: Entry) -> None:
    """Makes each unit a child of its file, as if there were no groups."""
    entry.children = [*_ungrouped(entry.children)]
    for child in entry.children:
        if child.nests:
            _flatten(child)


def _ungrouped(entries: Sequence[Entry]) -> Iterator[Entry]:
    for entry in entries:
        if entry.nests and entry.node.name == "group":
            yield from _ungrouped(entry.children)
        else:
            yield entry
