"""DrawingML: the text of slides, and of the shapes, diagrams and charts in any Office file."""

import re
from collections.abc import Callable, Iterator

from wordferry.base.languages import is_right_to_left
from wordferry.text.documents.office.package import Package
from wordferry.text.documents.office.parts import Item, Paragraph, Part, Styled, as_xml
from wordferry.text.documents.office.scripts import reads_right_to_left, with_region
from wordferry.text.documents.texts import Code
from wordferry.text.documents.tree import with_attribute
from wordferry.text.flow import Role

_UNSEEN = re.compile(r"""\s(?:lang|altLang|dirty|err|noProof|smtClean|smtId)=("[^"]*+"|'[^']*+')""")
_EMPTY = re.compile(r"\A<[\w:]++\s*+(?:/>|></[\w:]++>)\Z")
_LEVELS = ("defPPr", *(f"lvl{level}pPr" for level in range(1, 10)))
_OTHER_SIDE = {"l": "r", "r": "l"}


class DrawingParagraph(Paragraph):
    def items(self) -> Iterator[Item]:
        for node in self.node.children:
            if node.name == "r":
                style = node.written(self.document, "rPr")
                yield Styled("".join(each.text for each in node.named("t")), style)
            elif node.name == "br":
                yield Code(node.whole(self.document), Role.POINT, splits=True)
            elif node.name not in ("pPr", "endParaRPr"):  # a field or an equation
                yield Code(node.whole(self.document))

    def look(self, style: str) -> object:
        return _EMPTY.sub("", _UNSEEN.sub("", style))

    def run(self, words: str, style: str) -> str:
        a = self.part.prefix(self.node)
        tag, end, rest = (style or f"<{a}rPr/>").partition(">")
        tag = with_attribute(_UNSEEN.sub("", tag + end), "lang", with_region(self.part.file.target))
        return f"<{a}r>{tag}{rest}<{a}t>{as_xml(words)}</{a}t></{a}r>"

    def around(self, runs: str) -> str:
        before, after = (self.node.written(self.document, n) for n in ("pPr", "endParaRPr"))
        return before + runs + after


def read_drawings(
    package: Package, folder: str, is_kept: Callable[[str], bool] = lambda _: False
) -> None:
    """A chart's labels are copies of cells, so those that `is_kept` stay as their cells do."""
    shapes = r"charts/chart|diagrams/data|diagrams/drawing|drawings/drawing"
    for name in package.matching(rf"{folder}/({shapes})\d*\.xml"):
        part = package.part(name)
        part.edits += DrawingParagraph.edits_in(part, part.root)
        for cache in part.root.find("strCache", "multiLvlStrCache", "strLit"):
            for label in cache.find("v"):
                if not is_kept(label.text):
                    part.add_words(label, f"{part.label}, label")


def mirror(part: Part) -> None:
    """Unlike Word's, this alignment names a side of the page, so it changes with the direction."""
    leftwards = is_right_to_left(part.file.target)
    for node in part.root.find("p", "tblPr", *_LEVELS):
        words = "".join(each.text for each in node.find("t"))
        new: dict[str, str | None] = {"rtl": str(int(reads_right_to_left(words, leftwards)))}
        if own := node.child("pPr") if node.name == "p" else node:
            if (side := own.attributes.get("algn")) in _OTHER_SIDE:
                new["algn"] = _OTHER_SIDE[side]
            part.set(own, new)
        elif node.children:
            properties = f'<{part.prefix(node)}pPr rtl="{new["rtl"]}"/>'
            part.edits.append((node.inner_start, node.inner_start, properties))
