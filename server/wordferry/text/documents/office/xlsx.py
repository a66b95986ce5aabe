"""An Excel workbook: the texts of its cells, its notes, shapes and charts. No formula changes.

A sheet can have millions of numbers, so it is searched for its texts, and is not parsed.
"""

import re
from collections.abc import Iterator
from functools import partial

from wordferry.base.errors import BadFileError
from wordferry.base.languages import is_right_to_left
from wordferry.base.results import WarningCode
from wordferry.base.threads import checkpoint
from wordferry.text.documents.file import File, Write
from wordferry.text.documents.office.drawings import read_drawings
from wordferry.text.documents.office.package import Package
from wordferry.text.documents.office.parts import Item, Paragraph, Part, Styled, as_xml, plain
from wordferry.text.documents.office.scripts import is_mirrored
from wordferry.text.documents.office.xlsx_formulas import Sought
from wordferry.text.documents.texts import Text
from wordferry.text.documents.tree import Node, with_attribute

_MAIN, _SHARED = "xl/workbook.xml", "xl/sharedStrings.xml"
_TABLES = r"xl/tables/[^/]+\.xml"
_CELL = re.compile(
    r"""<(?:\w++:)?c(?=[^<>]*?\st=["'](s|str|inlineStr)["'])(\s[^<>]*+)(?<!/)>\s*+"""
    r"""(?=<(?:\w++:)?(?:v|is)[\s>])"""
)
_VALUE_END = re.compile(r"</(?:\w++:)?(?:v|is)\s*+>")
_NUMBER = re.compile(r">\s*+(\d{1,9})\s*+<")
_ADDRESS = re.compile(r"""\sr=["'](\w{1,12})""")
_VIEW = re.compile(r"<(?:\w++:)?sheetView(?:\s[^<>]*+|/)?>")
_DATA = re.compile(r"<(\w++:)?(?:sheetFormatPr|cols|sheetData)\b")
_ESCAPE = re.compile(r"_x(00[01][0-9A-Fa-f]|005[Ff])_")  # a control character, or an underscore
_TO_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f]|_(?=x[0-9A-Fa-f]{4}_)")
_BEFORE_CALCULATION = ("sheets", "functionGroups", "externalReferences", "definedNames")
_KEPT = "This stays untranslated, since a formula, a filter or a pivot table looks for it."


class _String(Paragraph):
    """Its phonetic guides are of the source's words, and so are dropped."""

    def items(self) -> Iterator[Item]:
        for node in self.node.named("t", "r"):
            style = node.written(self.document, "rPr")
            yield Styled(_words(node), style)

    def look(self, style: str) -> object:
        return style

    def run(self, words: str, style: str) -> str:
        x = self.part.prefix(self.node)
        written = f'<{x}t xml:space="preserve">{as_xml(_escaped(words))}</{x}t>'
        return f"<{x}r>{style}{written}</{x}r>" if self.node.child("r") else written


def read(file: File) -> Write:
    return _Workbook(Package(file, "XLSX")).write


class _Workbook:
    def __init__(self, package: Package) -> None:
        self._package, self._file = package, package.file
        self._main, related = package.part(_MAIN), package.related(_MAIN)
        names = {
            related.get(sheet.attribute_in_any_namespace("id")): sheet.attributes.get("name", "")
            for sheet in self._main.root.find("sheet")
        }
        paths = dict.fromkeys([*names, *package.matching(r"xl/worksheets/[^/]+\.xml")])
        with_cells = (path for path in paths if path and "/chartsheets/" not in path)
        self._sheets = [package.part(path, names.get(path, "")) for path in with_cells]
        others = package.matching(rf"{_TABLES}|xl/pivotCache/pivotCacheDefinition\d*\.xml")
        searched = [self._main, *self._sheets, *map(package.part, others)]
        self._sought = Sought(self._file, (part.document for part in searched), names.values())
        self._texts: dict[str, list[Text]] = {}  # by their source
        self._warned: set[str] = set()
        strings = package.part(_SHARED).root.named("si") if _SHARED in package else []
        self._unread = dict(enumerate(strings))
        for sheet in self._sheets:
            self._read_cells(sheet)
        for name in package.matching(r"xl/(comments/)?comments?\d*\.xml"):
            for comment in (part := package.part(name)).root.find("comment"):
                key = f"note on {comment.attributes.get('ref', '')}"
                part.edits += [_String(part, text, key).edit for text in comment.named("text")]
        for name in package.matching(r"xl/threadedComments/[^/]+\.xml"):
            for comment in (part := package.part(name)).root.children:
                for text in comment.named("text") * (not comment.child("mentions")):
                    part.add_words(text, f"comment on {comment.attributes.get('ref', '')}")
        read_drawings(package, "xl", self._sought.__contains__)

    def write(self) -> bytes:
        for name in self._package.matching(_TABLES):
            self._rename_columns(self._package.part(name))
        self._ask_for_calculation()
        if is_mirrored(self._file):
            self._package.finish(r"xl/styles\.xml", _swap_sides)
            for sheet in self._sheets:
                _mirror(sheet)
        return self._package.write()

    def _read_cells(self, sheet: Part) -> None:
        document, end = sheet.document, 0
        while cell := _CELL.search(document, end):
            checkpoint()
            if not (last := _VALUE_END.search(document, start := cell.end())):
                raise BadFileError(f"{self._file.source.name}: a cell of {sheet.label} has no end.")
            end, address = last.end(), _ADDRESS.search(cell[2])
            key = f"{sheet.label}, {address[1]}" if address else sheet.label
            if cell[1] != "s":
                self._add((own := sheet.inside(start, end, key)), own.root, key)
                sheet.edits.append((start, end, own.render))
            elif (number := _NUMBER.search(document, start, end)) and int(
                number[1]
            ) in self._unread:
                self._add(self._package.part(_SHARED), self._unread.pop(int(number[1])), key)

    def _add(self, part: Part, node: Node, key: str) -> None:
        words = node.text if node.name == "v" else "".join(map(_words, node.named("t", "r")))
        if not any(map(str.isalpha, words)):
            return
        if words in self._sought:
            if words not in self._warned:
                self._warned.add(words)
                self._file.warn(WarningCode.UNTRANSLATED, _KEPT, -1, key)
            return
        if node.name == "v":
            part.add_words(node, key)
        else:
            part.edits.append(_String(part, node, key).edit)
        self._texts.setdefault(words, []).append(self._file.texts[-1])

    def _rename_columns(self, table: Part) -> None:
        """A table is damaged unless its columns have the names of their cells, all distinct."""
        columns = [*table.root.find("tableColumn")]
        names = [_unescaped(column.attributes.get("name", "")) for column in columns]
        taken = {name.casefold() for name in names}
        for name in names:
            if not (texts := self._texts.get(name)) or (new := plain(texts[0])) == name:
                continue
            clashes = new.casefold() in taken and new.casefold() != name.casefold()
            if clashes or {*map(plain, texts)} != {new} or not 0 < len(new) <= 255:
                problem = (
                    "This stays untranslated, since each column of a table needs its own name."
                )
                self._file.warn(WarningCode.UNTRANSLATED, problem, -1, texts[0].key)
                for text in texts:
                    text.result, text.problems = (
                        text.document.text,
                        [(WarningCode.UNTRANSLATED, problem)],
                    )
            taken.add(plain(texts[0]).casefold())
        # Another table may yet take a name back.
        for column, name in zip(columns, names, strict=True):
            if texts := self._texts.get(name):
                tag = table.document[column.start : column.inner_start]
                render = partial(_renamed, tag, texts[0])
                table.edits.append((column.start, column.inner_start, render))

    def _ask_for_calculation(self) -> None:
        """A formula's last result is stored, and may be a text of the source."""
        main = self._main
        if settings := main.root.child("calcPr"):
            main.set(settings, {"fullCalcOnLoad": "1"})
        elif before := main.root.named(*_BEFORE_CALCULATION):
            new = f'<{main.prefix(main.root)}calcPr fullCalcOnLoad="1"/>'
            main.edits.append((before[-1].end, before[-1].end, new))


def _renamed(tag: str, text: Text) -> str:
    return with_attribute(tag, "name", _escaped(plain(text)).replace("\n", "_x000a_"))


def _swap_sides(styles: Part) -> None:
    for alignment in styles.root.find("alignment"):
        if side := {"left": "right", "right": "left"}.get(
            alignment.attributes.get("horizontal", "")
        ):
            styles.set(alignment, {"horizontal": side, "readingOrder": None})


def _mirror(sheet: Part) -> None:
    leftwards = "1" if is_right_to_left(sheet.file.target) else None
    views = [*_VIEW.finditer(sheet.document)]
    sheet.edits += [(*v.span(), with_attribute(v[0], "rightToLeft", leftwards)) for v in views]
    if leftwards and not views and (data := _DATA.search(sheet.document)):
        x = data[1] or ""
        view = f'<{x}sheetViews><{x}sheetView rightToLeft="1" workbookViewId="0"/></{x}sheetViews>'
        sheet.edits.append((data.start(), data.start(), view))


def _words(node: Node) -> str:
    return _unescaped(node.text if node.name == "t" else "".join(t.text for t in node.named("t")))


def _unescaped(written: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), written)


def _escaped(words: str) -> str:
    return _TO_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", words)
