"""XLIFF 1.2 and 2. A source with no translation gets a target, whose state asks for review."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from wordferry.base.languages import normalize
from wordferry.text.documents.file import File, Write
from wordferry.text.documents.texts import Render
from wordferry.text.documents.tree import Node, closing, read_tree, with_attribute
from wordferry.text.formats.registry import Format

_MACHINE = {
    False: {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"},
    True: {"state": "translated", "subState": "wordferry:machine"},  # by whether it is version 2
}
_UNSTARTED = ("new", "needs-translation", "initial")
_REVIEW = {False: ("state", "state-qualifier"), True: ("state", "subState")}


@dataclass(frozen=True, slots=True)
class _Segment:
    key: str
    node: Node  # a trans-unit, or in version 2 a segment
    source: Node
    target: Node | None
    hidden: tuple[str, ...]  # the ids of the spans of translate="no" that it starts inside

    @property
    def state(self) -> dict[str, str]:
        modern = self.node.name == "segment"
        holder = self.node if modern else self.target
        return {
            n: holder.attributes[n] for n in _REVIEW[modern] if holder and n in holder.attributes
        }

    def translation(self, document: str) -> str:
        """Tools fill a target that awaits translation with a copy of the source."""
        written = self.target.inner(document) if self.target else ""
        waits = self.state.get("state") in _UNSTARTED and written == self.source.inner(document)
        return "" if waits or not written.strip() else written


def read(file: File) -> Write:
    text, root = file.text, _root(file)
    modern, segments = root.attributes.get("version", "1").startswith("2"), list(_segments(root))
    names = ("srcLang", "trgLang") if modern else ("source-language", "target-language")
    for node in [root] if modern else root.named("file"):
        file.language = normalize(node.attributes.get(names[0], "")) or file.language
        if not file.is_target(stated := node.attributes.get(names[1], "")):
            if stated and any(segment.translation(text) for segment in segments):
                problem = f"it holds translations into {stated}"
                raise file.broken(node.start, f"{problem}. For {file.target}, give one with none")
            tag = with_attribute(text[node.start : node.inner_start], names[1], file.target)
            file.replace(node.start, node.inner_start, tag)
    earlier = _earlier(file)
    for segment in segments:
        source = segment.source.inner(text)
        if segment.translation(text):
            file.recalled.append(source)
            earlier.pop(segment.key, None)
        elif source.strip():
            kept = len(file.recalled)
            render = file.entry(
                segment.key, source, segment.source.start, partial(_translate, file, segment)
            )
            old = earlier.get(segment.key) if len(file.recalled) > kept else None
            _write(file, segment, render, old.state if old else _MACHINE[modern])
    file.earlier = {key: value for key, value in file.earlier.items() if key in earlier}
    return file.write


def _root(file: File) -> Node:
    if (root := read_tree(file.source.name, file.text)).name != "xliff":
        raise file.broken(root.start, f"its root is <{root.name[:60]}>, and not <xliff>")
    return root


def _earlier(file: File) -> dict[str, _Segment]:
    if not (previous := file.previous):
        return {}
    segments = {segment.key: segment for segment in _segments(_root(previous))}
    file.earlier = {key: segment.translation(previous.text) for key, segment in segments.items()}
    for key, segment in segments.items():
        ours = segment.state in _MACHINE.values()
        file.memory.assume(key, segment.source.inner(previous.text), file.earlier[key] * ours)
    return segments


def _segments(root: Node) -> Iterator[_Segment]:
    """Those that are to be translated."""
    files, seen = root.named("file"), dict[str, int]()
    for file in files:
        prefix = f"{file.attributes.get('original') or file.attributes.get('id')}/" * (
            len(files) > 1
        )
        todo = [(file, True)]
        while todo:
            node, wanted = todo.pop()
            wanted = node.attributes.get("translate", "yes" if wanted else "no") != "no"
            if node.name not in ("trans-unit", "unit"):
                todo += [
                    (child, wanted)
                    for child in node.named("body", "group", "trans-unit", "unit")[::-1]
                ]
                continue
            hidden: dict[str, None] = {}
            for part in node.named("segment", "ignorable") or [node]:
                key = prefix + node.attributes.get("id", "")
                seen[key] = seen.get(key, 0) + 1
                source = part.child("seg-source") or part.child("source")
                if wanted and source and part.name != "ignorable":
                    yield _Segment(
                        key + f"#{seen[key]}" * (seen[key] > 1),
                        part,
                        source,
                        part.child("target"),
                        (*hidden,),
                    )
                for mark in source.find("sm") if source else ():
                    if mark.attributes.get("translate") == "no":
                        hidden[mark.attributes.get("id", "")] = None
                for mark in source.find("em") if source else ():
                    hidden.pop(mark.attributes.get("startRef", ""), None)


def _translate(file: File, segment: _Segment) -> Render:
    marks = [with_attribute('<sm translate="no"/>', "id", name) for name in segment.hidden]
    source = "".join(marks) + segment.source.inner(file.text)
    render = file.message(source, segment.source.start, segment.key, kind=Format.XML)

    def without_marks() -> str:
        written = render()
        for mark in marks:
            written = written.replace(mark, "", 1)
        return written

    return without_marks


def _write(file: File, segment: _Segment, render: Render, state: dict[str, str]) -> None:
    text, node, source, target = file.text, segment.node, segment.source, segment.target
    prefix = closing(source.tag(text))[2:].removesuffix(f"{source.name}>")
    tag = target.tag(text) if target else f"<{prefix}target>"
    if "xml:lang" in (target.attributes if target else ()):
        tag = with_attribute(tag, "xml:lang", file.target)
    if not target and "xml:space" in source.attributes:
        tag = with_attribute(tag, "xml:space", source.attributes["xml:space"])
    holder = node.tag(text) if node.name == "segment" else tag
    for name, value in state.items():
        holder = with_attribute(holder, name, value)
    if node.name == "segment":
        file.replace(node.start, node.inner_start, holder)
    else:
        tag = holder
    place = (target.start, target.end) if target else (source.end, source.end)
    before = "" if target else source.indentation(text)
    file.replace(*place, lambda: before + tag + render() + closing(tag))
