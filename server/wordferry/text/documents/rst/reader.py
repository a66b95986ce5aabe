"""Finds a page's prose, and leaves its code, its targets and its directives' settings."""

import re
from collections.abc import Collection, Iterator
from functools import partial

from docutils.utils import column_width

from wordferry.base.errors import BadFileError
from wordferry.base.results import WarningCode
from wordferry.text.documents.file import LINE_END, Edit, File, Write, edited
from wordferry.text.documents.rst.blocks import Found, Sort, read_blocks
from wordferry.text.documents.rst.inline import Paragraph, normalized, references
from wordferry.text.documents.rst.tables import Table
from wordferry.text.documents.texts import Text
from wordferry.text.markup.registry import Format
from wordferry.text.units import Document

_MOST_LINES = 100_000
_TARGET = re.compile(
    r"(?m)^[ \t]*+\.\. _`?([^\n]{1,300}?)`?:(?:[ \t]++`?([^\n]{1,300}?)`?_)?(?=\s|\Z)"
)
_SPACES = str.maketrans("\t\v\f", "   ")


def read(file: File) -> Write:
    file.check_limit(len(file.line_starts), _MOST_LINES, "lines")
    targets = _TARGET.findall(file.text)
    names = {*references(file.text), *(normalized(alias) for _, alias in targets)}
    names -= {normalized(name) for name, _ in targets}
    try:
        file.edits += _Reader(file, file.text, names, None).edits()
    except RecursionError:
        raise file.broken(0, "its blocks are nested too deep") from None
    except ValueError as error:  # such as a list's number with thousands of digits
        raise BadFileError(f"{file.source.name}: docutils cannot read it: {error}.") from None
    return file.write


class _Reader:
    """Of a page, or of a cell in the table that is `within` it at that offset."""

    def __init__(self, file: File, text: str, names: Collection[str], within: int | None) -> None:
        self._file, self._text, self._names, self._within = file, text, names, within
        self._starts = [0, *(end.end() for end in LINE_END.finditer(text))]
        self._lines = LINE_END.split(text.translate(_SPACES))

    def edits(self) -> Iterator[Edit]:
        found = read_blocks([*map(_as_parsed, LINE_END.split(self._text))])
        for line, problem in found.faults:
            self._warn(line, f"This stays untranslated, since docutils cannot read it. {problem}")
        for each in found.texts:
            if span := self._span(each):
                yield self._edit(each, *span)
            else:
                self._warn(each.line, "This block's layout is not understood, so it stays.")
        yield from map(self._table, filter(lambda table: table.cells, found.tables))

    def _span(self, found: Found) -> tuple[int, int] | None:
        """docutils leaves out the second colon before a literal block."""
        first, *rest = found.text.split("\n")
        last, final = found.line + len(rest), (rest[-1] if rest else first).strip()
        if not 0 <= found.line <= last < len(self._lines):
            return None
        find = str.find if found.sort is Sort.PLAIN and "<" in self._lines[last] else str.rfind
        start, end = find(self._lines[found.line], first), find(self._lines[last], final)
        if min(start, end) < 0:
            return None
        colon = self._lines[last][end + len(final) :].rstrip() == ":" and final.endswith(":")
        return self._starts[found.line] + start, self._starts[last] + end + len(final) + colon

    def _edit(self, found: Found, start: int, end: int) -> Edit:
        written = self._text[start:end]
        if found.sort is Sort.PLAIN:
            text = self._file.add(Document(" ".join(written.split()), Format.TEXT), self._at(start))
            return start, end, partial(_plain, written, text)
        paragraph = Paragraph(self._file, written, self._at(start), self._names)
        if found.sort is Sort.PROSE:
            return start, end, paragraph.render
        return self._title(found, paragraph, start, end)

    def _title(self, found: Found, paragraph: Paragraph, start: int, end: int) -> Edit:
        """Its lines grow with it. One that is referred to keeps its old name, as a target."""
        text, lines = self._text, [found.line - 1] * found.overlined + [found.line + 1]
        rules = [self._rule(line) for line in lines]
        first, last = min(start, rules[0][0]), rules[-1][1]
        name = normalized(re.sub(r"``|\*", "", found.text))
        margin, newline = text[self._starts[min(lines[0], found.line)] : first], self._file.newline
        target = f".. _`{name}`:{newline * 2}{margin}" * (name in self._names)
        self._file.variants[first] = target

        def render() -> str:
            title = paragraph.render()
            if not paragraph.text.changed:
                return text[first:last]
            inset = start - self._starts[found.line] - len(margin)
            width = max(column_width(title) + 2 * inset, 4 * (len(title) < 2))
            longer = [(a, b, text[a] * max(width, b - a)) for a, b in rules]
            own = target * (normalized(title) != name)
            return own + edited(text, [(start, end, title), *longer], first, last)

        return first, last, render

    def _rule(self, number: int) -> tuple[int, int]:
        line, start = self._lines[number].rstrip(), self._starts[number]
        return start + len(line) - len(line.lstrip()), start + len(line)

    def _table(self, table: Table) -> Edit:
        numbers = range(table.first, table.first + len(table.lines))
        ends = [self._starts[n] + len(self._lines[n].rstrip()) for n in numbers]
        spans = [(end - len(line), end) for end, line in zip(ends, table.lines, strict=True)]
        cells = [
            (text := "\n".join(cell.lines), [*self._cell(text, spans[cell.top][0])])
            for cell in table.cells
        ]

        def render() -> str:
            texts = [edited(*cell) for cell in cells]
            same = texts == [text for text, _ in cells]
            lines = () if same else zip(spans, table.written(texts), strict=True)
            return edited(
                self._text, [(*span, line) for span, line in lines], spans[0][0], ends[-1]
            )

        return spans[0][0], ends[-1], render

    def _cell(self, text: str, offset: int) -> Iterator[Edit]:
        if any(map(str.isalpha, text)):
            yield from _Reader(self._file, text, self._names, self._at(offset)).edits()

    def _at(self, offset: int) -> int:
        return offset if self._within is None else self._within

    def _warn(self, line: int, message: str) -> None:
        offset = self._starts[max(min(line, len(self._starts) - 1), 0)]
        self._file.warn(WarningCode.UNTRANSLATED, message, self._at(offset))


def _as_parsed(line: str) -> str:
    """Only indentation has its tabs expanded, so that the rest can be found again."""
    words = line.lstrip(" \t")
    return (line[: len(line) - len(words)].expandtabs() + words.translate(_SPACES)).rstrip()


def _plain(written: str, text: Text) -> str:
    return text.result if text.changed else written
