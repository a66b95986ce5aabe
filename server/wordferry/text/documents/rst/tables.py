"""A grid table or a simple one, whose columns grow to take the translations of its cells."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from docutils.parsers.rst.tableparser import GridTableParser
from docutils.utils import column_width


class Cell(NamedTuple):
    top: int  # a line of the table
    left: int  # a column of the screen
    right: int
    lines: list[str]


@dataclass(frozen=True, slots=True)
class Table:
    first: int  # its line in the page, from 0
    lines: list[str]
    cells: list[Cell]
    margin: int  # spaces after a cell's text

    def written(self, texts: Sequence[str]) -> list[str]:
        """Its lines. Each cell's new text has no more lines than it had."""
        contents = [text.split("\n") for text in texts]
        extra = Counter[int]()  # columns that are put in, before each edge

        def room(cell: Cell) -> int:
            inside = (count for edge, count in extra.items() if cell.left < edge <= cell.right)
            return cell.right - cell.left + sum(inside)

        for cell, own in sorted(zip(self.cells, contents, strict=True), key=lambda c: c[0].right):
            if own != cell.lines:
                extra[cell.right] += max(max(map(column_width, own)) + self.margin - room(cell), 0)
        width = max(cell.right for cell in self.cells) + 1
        rows = [_columns(line, width) for line in self.lines]
        for row in rows:
            for edge, count in extra.items():
                row[edge - 1] += (row[edge - 1] if row[edge - 1] in ("-", "=") else " ") * count
        for cell, own in zip(self.cells, contents, strict=True):
            padded, rest = [*own, *[""] * len(cell.lines)], [""] * (cell.right - cell.left - 1)
            for row, line in zip(rows[cell.top : cell.top + len(cell.lines)], padded, strict=False):
                row[cell.left : cell.right] = [
                    line + " " * (room(cell) - column_width(line)),
                    *rest,
                ]
        return ["".join(row).rstrip() for row in rows]


def table_of(block: Any, parser: Any, first: int) -> Table:
    lines = [line.replace(parser.double_width_pad_char, "") for line in block]
    _, head, body = parser.parse(block)
    if is_grid := isinstance(parser, GridTableParser):
        edges = sorted(parser.colseps)
        columns = [(left + 1, right) for left, right in pairwise(edges)]
    else:  # its last column has no edge
        columns = [*parser.columns[:-1], (parser.columns[-1][0], parser.border_end)]
    width = max(map(column_width, lines))
    rows, cells = [_columns(line, width) for line in lines], []
    for row in [*head, *body]:
        for place, (_, more, top, own) in ((n, cell) for n, cell in enumerate(row) if cell):
            left, right = columns[place][0], columns[place + more][1]
            right = right if is_grid or place + more + 1 < len(columns) else width
            texts = ["".join(line[left:right]).rstrip() for line in rows[top : top + len(own)]]
            cells += [Cell(top, left, right, texts)] * bool(texts)
    return Table(first, lines, cells, int(is_grid))


def _columns(line: str, width: int) -> list[str]:
    """What each column of the screen has. A wide character leaves the next one empty."""
    columns = list[str]()
    for character in line:
        if (own := column_width(character)) or not columns:
            columns += [character, *[""] * (own - 1)]
        else:
            columns[-1] += character
    return columns + [" "] * (width - len(columns))
