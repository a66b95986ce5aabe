"""A Word paragraph's runs as words and codes, and their translation as runs again.

The style that most of a paragraph has is its base. Any other is a pair of codes around its words,
as a link is, and so follows those words into the translation.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from xml.sax.saxutils import escape

from wordferry.base.languages import is_right_to_left
from wordferry.text.documents.file import Edit, File, edited
from wordferry.text.documents.texts import Code, Piece, Render
from wordferry.text.documents.tree import Node, closing, read_tree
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
_DEEPEST = 128  # of elements, and of fields
_MOST_WRITTEN = 128 << 20  # characters of runs' properties, which each new run repeats
_STALE = {"proofErr", "lastRenderedPageBreak"}  # Word works these out again
_BREAKS = {"tab", "ptab", "br", "cr"}
_WORDS = {"drawing", "pict", "object", "sym", "oMath", "fldSimple"}
_CHARACTERS = {"noBreakHyphen": "\u2011", "softHyphen": "\xad"}
_RANGES = re.compile(r"(bookmark|commentRange|perm)(Start|End)")
_UNSEEN = re.compile(r"<w:(?:lang|noProof)\b[^<>]*/>|<w:rFonts w:hint=\"\w+\"/>|</?w:rPr/?>")
_LANGUAGE = re.compile(r'(<w:lang\b[^<>]*?\bw:val=")[^"<]*')
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# What the schema puts after <w:bidi> and <w:rtl>.
_AFTER_BIDI = re.compile(
    r"<w:(?:adjustRightInd|snapToGrid|spacing|ind|contextualSpacing|mirrorIndents|suppressOverlap|jc"
    r"|text[A-Z]\w+|outlineLvl|divId|cnfStyle|rPr|sectPr|pPrChange)\b|</w:pPr>"
)
_AFTER_RTL = re.compile(r"<w:(?:cs|em|lang|eastAsianLayout|specVanish|oMath|rPrChange)\b|</w:rPr>")


@dataclass(frozen=True, slots=True)
class _Styled:
    words: str
    style: str  # the run's properties, as written


class Part:
    def __init__(self, file: File, name: str, document: str) -> None:
        self.file, self.document = file, document
        self._name, self._paragraphs = name.rpartition("/")[2].removesuffix(".xml"), 0
        root = read_tree(name, document, _DEEPEST)
        self._edits = self._paragraph_edits(root)

    def render(self) -> str:
        return edited(self.document, self._edits)

    def whole(self, node: Node, before: str = "", after: str = "") -> Render:
        """With the paragraphs inside it translated, as those of a text box are."""
        edits = self._paragraph_edits(node)
        return lambda: before + edited(self.document, edits, node.start, node.end) + after

    def repeats(self, characters: int) -> None:
        self.file.unpacked += characters
        self.file.check_limit(self.file.unpacked, _MOST_WRITTEN, "characters of text and styles")

    def next_key(self) -> str:
        self._paragraphs += 1
        return f"{self._name}, paragraph {self._paragraphs}"

    def _paragraph_edits(self, node: Node) -> list[Edit]:
        found = (p for p in node.find("p") if p.children)
        return [(p.inner_start, p.inner_end, _Paragraph(self, p).render) for p in found]


class _Paragraph:
    def __init__(self, part: Part, node: Node) -> None:
        self._part, self._node, self._document = part, node, part.document
        self._properties = found.whole(part.document) if (found := node.child("pPr")) else ""
        self._styles: dict[Code, str | None] = {}  # what each of the styles' codes switches to
        key, first = part.next_key(), len(part.file.texts)
        items = list(
            self._with_fields(list(self._items([n for n in node.children if n.name != "pPr"])))
        )
        styles = (len(item.style) for item in items if isinstance(item, _Styled))
        part.repeats(max(styles, default=0) * len(items))
        lengths = Counter[str]()
        for item in items:
            if isinstance(item, _Styled):
                lengths[item.style] += len(item.words.strip())
        self._base = max(lengths, key=lengths.__getitem__, default="")
        self._text = part.file.add_pieces(list(self._pieces(items)), -1, key)
        self._inner = part.file.texts[first:]

    def render(self) -> str:
        if not any(text.changed for text in self._inner):
            return self._node.inner(self._document)
        target, properties = self._part.file.target, self._properties
        if is_right_to_left(target):
            properties = _with(properties or "<w:pPr/>", "bidi", _AFTER_BIDI)
        parts, style = [properties], self._base
        for piece in self._text.pieces():
            if isinstance(piece, str):
                own = _LANGUAGE.sub(rf"\g<1>{target}", style)
                own = (
                    _with(own or "<w:rPr/>", "rtl", _AFTER_RTL) if is_right_to_left(target) else own
                )
                words = escape(_NOT_XML.sub("", piece))
                parts.append(f'<w:r>{own}<w:t xml:space="preserve">{words}</w:t></w:r>')
            elif piece in self._styles:
                style = self._base if (switched := self._styles[piece]) is None else switched
            else:
                parts.append(str(piece))
        return "".join(parts)

    def _items(self, nodes: Sequence[Node]) -> Iterator[_Styled | Code]:
        for node in nodes:
            if node.name == "r":
                yield from self._run(node)
            elif node.name in _CONTAINERS and next(node.find("t"), None):
                inner = [n for n in node.children if not n.name.endswith("Pr")]
                start = inner[0].start if inner else node.inner_end
                yield Code(self._document[node.start : start], Role.OPEN, node.name)
                yield from self._items(inner)
                yield Code(closing(node.tag(self._document)), Role.CLOSE, node.name)
            elif edge := _RANGES.fullmatch(node.name):
                role = Role.OPEN if edge[2] == "Start" else Role.CLOSE
                yield Code(
                    node.whole(self._document), role, edge[1] + node.attributes.get("w:id", "")
                )
            elif node.name not in _STALE:
                yield Code(self._part.whole(node), None if node.name in _WORDS else Role.POINT)

    def _run(self, run: Node) -> Iterator[_Styled | Code]:
        style = found.whole(self._document) if (found := run.child("rPr")) else ""
        tag = run.tag(self._document)
        self._part.repeats(len(tag + style) * len(run.children))
        for node in run.children:
            if node.name == "t" or node.name in _CHARACTERS:
                yield _Styled(_CHARACTERS.get(node.name, node.text), style)
            elif node.name != "rPr" and node.name not in _STALE:
                name = node.attributes.get("w:fldCharType", "")
                if node.name == "instrText":
                    name = "link" if "HYPERLINK" in node.text else "instruction"
                role = None if node.name in _WORDS else Role.POINT
                yield Code(
                    self._part.whole(node, tag + style, closing(tag)),
                    role,
                    name,
                    node.name in _BREAKS,
                )

    def _with_fields(self, items: list[_Styled | Code]) -> Iterator[_Styled | Code]:
        """Word computes a field's text, so it moves as one word. A link's is translated."""
        starts: list[int] = []
        given, items = items, []
        for item in given:
            items.append(item)
            name = item.name if isinstance(item, Code) else ""
            if name == "begin":
                starts.append(len(items) - 1)
                self._part.file.check_limit(len(starts), _DEEPEST, "fields inside each other")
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
            elif isinstance(item, Code) or item.words:
                yield item

    def _joined(self, items: Sequence[_Styled | Code], role: Role | None) -> Code:
        def written(item: _Styled | Code) -> str:
            if isinstance(item, Code):
                return str(item)
            run = f'<w:r>{item.style}<w:t xml:space="preserve">{escape(item.words)}</w:t></w:r>'
            return run * bool(item.words)

        return Code(lambda: "".join(map(written, items)), role, "field" * bool(role))

    def _pieces(self, items: Sequence[_Styled | Code]) -> Iterator[Piece]:
        def look(item: _Styled | Code) -> object:
            return _UNSEEN.sub("", item.style) if isinstance(item, _Styled) else item

        base = _UNSEEN.sub("", self._base)
        for appearance, group in groupby(items, look):
            if isinstance(appearance, Code):
                yield appearance
                continue
            runs = [item for item in group if isinstance(item, _Styled)]
            words = "".join(run.words for run in runs)
            if appearance == base:
                yield words
                continue
            opening, ending = Code("", Role.OPEN, "style"), Code("", Role.CLOSE, "style")
            self._styles |= {opening: runs[0].style, ending: None}
            yield from (opening, words, ending)


def _with(properties: str, flag: str, later: re.Pattern[str]) -> str:
    properties = re.sub(r"\A<(w:\wPr)/>", r"<\1></\1>", properties)
    found = None if f"<w:{flag}" in properties else later.search(properties)
    return (
        f"{properties[: found.start()]}<w:{flag}/>{properties[found.start() :]}"
        if found
        else properties
    )
