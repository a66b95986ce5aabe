"""A Word paragraph's runs, links and fields as words and codes, and their translation as runs."""

import re
from collections.abc import Iterator, Sequence

from wordferry.base.languages import is_right_to_left
from wordferry.text.documents.office.docx_properties import with_language
from wordferry.text.documents.office.parts import DEEPEST, Item, Paragraph, Styled, as_xml
from wordferry.text.documents.office.scripts import stretches
from wordferry.text.documents.texts import Code
from wordferry.text.documents.tree import Node, closing
from wordferry.text.flow import Role

_CONTAINERS = {
    "hyperlink",
    "ins",
    "moveTo",
    "smartTag",
    "sdt",
    "sdtContent",
    "customXml",
    "dir",
    "bdo",
}
_STALE = {"proofErr", "lastRenderedPageBreak"}  # Word works these out again
_BREAKS = {"tab", "ptab", "br", "cr"}
_WORDS = {"drawing", "pict", "object", "sym", "oMath", "fldSimple"}
_CHARACTERS = {"noBreakHyphen": "\u2011", "softHyphen": "\xad"}
_RANGES = re.compile(r"(bookmark|commentRange|perm)(Start|End)")
_UNSEEN = re.compile(r"<w:(?:lang|noProof|rtl|cs)\b[^<>]*/>|<w:rFonts w:hint=\"\w+\"/>|</?w:rPr/?>")


class WordParagraph(Paragraph):
    def items(self) -> Iterator[Item]:
        return self._with_fields([*self._items([n for n in self.node.children if n.name != "pPr"])])

    def look(self, style: str) -> object:
        return _UNSEEN.sub("", style)

    def run(self, words: str, style: str) -> str:
        """Word wants no Latin letters in a run that reads from right to left."""
        style = with_language(style, target := self.part.file.target)
        own = stretches(words) if is_right_to_left(target) else [words]
        return "".join(_run(each, style) for each in own)

    def around(self, runs: str) -> str:
        return self.node.written(self.document, "pPr") + runs

    def _items(self, nodes: Sequence[Node]) -> Iterator[Item]:
        for node in nodes:
            if node.name == "r":
                yield from self._run(node)
            elif node.name in _CONTAINERS and next(node.find("t"), None):
                inner = [n for n in node.children if not n.name.endswith("Pr")]
                start = inner[0].start if inner else node.inner_end
                yield Code(self.document[node.start : start], Role.OPEN, node.name)
                yield from self._items(inner)
                yield Code(closing(node.tag(self.document)), Role.CLOSE, node.name)
            elif edge := _RANGES.fullmatch(node.name):
                role = Role.OPEN if edge[2] == "Start" else Role.CLOSE
                yield Code(
                    node.whole(self.document), role, edge[1] + node.attributes.get("w:id", "")
                )
            elif node.name not in _STALE:
                yield Code(self.whole(node), None if node.name in _WORDS else Role.POINT)

    def _run(self, run: Node) -> Iterator[Item]:
        style = run.written(self.document, "rPr")
        tag = run.tag(self.document)
        self.part.repeats(len(tag + style) * len(run.children))
        for node in run.children:
            if node.name == "t" or node.name in _CHARACTERS:
                yield Styled(_CHARACTERS.get(node.name, node.text), style)
            elif node.name != "rPr" and node.name not in _STALE:
                name = node.attributes.get("w:fldCharType", "")
                if node.name == "instrText":
                    name = "link" if "HYPERLINK" in node.text else "instruction"
                role = None if node.name in _WORDS else Role.POINT
                yield Code(
                    self.whole(node, tag + style, closing(tag)),
                    role,
                    name,
                    node.name in _BREAKS,
                )

    def _with_fields(self, items: list[Item]) -> Iterator[Item]:
        """Word computes a field's text, so it moves as one word. A link's is translated."""
        starts: list[int] = []
        given, items = items, []
        for item in given:
            items.append(item)
            name = item.name if isinstance(item, Code) else ""
            if name == "begin":
                starts.append(len(items) - 1)
                self.part.file.check_limit(len(starts), DEEPEST, "fields inside each other")
            elif name == "end" and starts:
                field = items[(start := starts.pop()) :]
                names = [each.name if isinstance(each, Code) else "" for each in field]
                middle = names.index("separate") + 1 if "separate" in names else 0
                if "link" in names[:middle]:
                    items[start:] = [
                        self._joined(field[:middle], Role.OPEN),
                        *field[middle:-1],
                        self._joined(field[-1:], Role.CLOSE),
                    ]
                else:
                    items[start:] = [self._joined(field, None)]
        for item in items:
            if isinstance(item, Code) and item.role is Role.POINT and item.name:
                yield Code(item.written, splits=True)  # of a field that spans paragraphs
            else:
                yield item

    def _joined(self, items: Sequence[Item], role: Role | None) -> Code:
        def written(item: Item) -> str:
            if isinstance(item, Code):
                return str(item)
            return _run(item.words, item.style) * bool(item.words)

        return Code(lambda: "".join(map(written, items)), role, "field" * bool(role))


def _run(words: str, style: str) -> str:
    return f'<w:r>{style}<w:t xml:space="preserve">{as_xml(words)}</w:t></w:r>'
