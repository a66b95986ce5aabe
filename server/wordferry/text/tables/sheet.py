"""Reads the rows of a TSV or CSV file, as people and spreadsheets save them."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from wordferry.base.errors import InputError

_DELIMITERS = "\t;,"  # the first that fits wins, since texts have commas more often than tabs
_DECLARED = re.compile(r'"?sep=(.)"?\s*')  # Excel's first line


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    cells: Sequence[str]

    def __getitem__(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def filled(self) -> list[int]:
        return [column for column, cell in enumerate(self.cells) if cell]


def read_sheet(lines: list[str], name: str) -> tuple[list[Row], str]:
    """Without blank rows and comments.

    Also gives the delimiter: that with which the most rows have the same number of columns.
    """
    delimiters = _DELIMITERS
    if lines and (declared := _DECLARED.fullmatch(lines[0])):
        delimiters, lines[0] = declared[1], ""
    best: tuple[int, list[Row], str] = (-1, [], "")
    problem = ""
    for delimiter in delimiters:
        if best[0] > 0 and sum(delimiter in line for line in lines) <= best[0]:
            continue
        try:
            rows = _tab_rows(lines) if delimiter == "\t" else _rows(lines, delimiter, True)
        except InputError as error:
            if any(delimiter in line for line in lines):
                problem = problem or f"{name} is not valid CSV: {error}"
            continue
        widths = Counter(len(row.cells) for row in rows if len(row.filled) > 1)
        fit = widths.total() if delimiter == "\t" else max(widths.values(), default=0)
        best = (fit, rows, delimiter) if fit > best[0] else best
    if problem and best[0] < 1:
        raise InputError(problem)
    return best[1:]


def _tab_rows(lines: Sequence[str]) -> list[Row]:
    """Only spreadsheets quote the cells of a TSV file. A stray quote must not join two rows."""
    try:
        rows = _rows(lines, "\t", True)
        if not any("\t" in cell and "\n" in cell for row in rows for cell in row.cells):
            return rows
    except InputError:
        pass
    return _rows(lines, "\t", False)


def _rows(lines: Sequence[str], delimiter: str, quotes: bool) -> list[Row]:
    reader = csv.reader(
        (line + "\n" for line in lines),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    rows: list[Row] = []
    line = 1
    try:
        for written in reader:
            cells = (*map(str.strip, written),)
            filled = len(cells) - cells.count("")
            if filled > 1 or (filled and not cells[0].startswith("#")):
                rows.append(Row(line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{error} in the row that starts on line {line:,}.") from None
    return rows
