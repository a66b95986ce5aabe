"""CSV and TSV. The new cells go at the end of each row, so the rest stays byte for byte."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from wordferry.base.errors import BadFileError
from wordferry.datasets.added import Added
from wordferry.datasets.saved import lines_of, writing
from wordferry.datasets.table import Row, Table, characters, loosely, no_column, places
from wordferry.text.tables.formulas import as_text

logger = logging.getLogger(__name__)

_SEPARATORS = ",;\t|"
_HEAD = 50  # lines, among which the header is looked for
_MOST_CHARACTERS = 1 << 26  # of a cell
_NULLS = frozenset(["NA", "N/A", "#N/A", "NULL", "null", "NaN", "\\N"])
_DECLARED = re.compile(r'"?sep=(.)"?[\r\n]')  # Excel's first line
_ESCAPE = re.compile(r'\\([\\"])')


class _Record(NamedTuple):
    line: int
    raw: str
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


@dataclass(frozen=True, slots=True)
class _Dialect:
    separator: str
    quote: str = '""'  # within quotes. Spark writes `\"`, and plain TSV has no quoting
    spaced: bool = False  # a space follows each separator

    def records(self, lines: Iterable[str], first: int = 1) -> Iterator[_Record]:
        """Raises a csv.Error whose arguments are a line's number and what is wrong there."""
        taken: list[str] = []

        def taking() -> Iterator[str]:
            for line in lines:
                taken.append(line)
                escapes = self.quote == '\\"' and '"' in line
                yield _ESCAPE.sub(lambda m: m[1].replace('"', '""'), line) if escapes else line

        reader = csv.reader(
            taking(),
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=self.spaced,
            strict=True,
        )
        try:
            for cells in reader:
                yield _Record(first, "".join(taken), cells)
                first += len(taken)
                taken.clear()
        except csv.Error as error:
            problem = f"a cell starts with a quotation mark, and does not end with one ({error})"
            raise csv.Error(first, problem) from None

    def quoted(self, text: str) -> str:
        text = text if self.quote == '""' else text.replace("\\", "\\\\")
        return '"' + text.replace('"', self.quote) + '"'

    def cell(self, text: str, quotes: bool) -> str:
        if not self.quote:
            return re.sub(r"[\t\r\n]", " ", text)
        inner = '"' in text and (self.separator != "\t" or text[0] == '"')
        special = inner or self.separator in text or "\n" in text or "\r" in text
        return self.quoted(text) if quotes or special else text


class Delimited(Table):
    def __init__(self, path: Path, columns: Sequence[str], encoding: str | None) -> None:
        csv.field_size_limit(_MOST_CHARACTERS)
        self._path, self._encoding = path, encoding
        head = [*islice(lines_of(path, encoding), _HEAD)]
        if columns and not "".join(head).strip():  # as Spark writes for an empty partition
            self.names, self._dialect = [], _Dialect(",")
            self._header = _Record(_HEAD + 1, "", [])
            return
        headers = _headers(head, "\t" if {".tsv", ".tab"} & {*path.suffixes} else ",")
        wanted = {*map(loosely, columns)}
        fitting = [each for each in headers if wanted <= {*map(loosely, each[1].cells)}]
        if not (columns and fitting):
            raise no_column(path, _likely_names(headers), columns)
        problems = []
        for dialect, self._header in fitting:
            if self._header.line != fitting[0][1].line:
                continue  # a row that only looks like a header
            self.names = self._header.cells
            self._places = places(path, self.names, columns)
            for quote in ('""', "" if dialect.separator == "\t" else '\\"'):
                self._dialect = replace(dialect, quote=quote)
                try:
                    return self._survey()
                except csv.Error as error:
                    problems.append(error.args)
        line, problem = problems[0]
        raise BadFileError(
            f"{path}, line {line:,}: {problem}. Put a cell in quotation marks if it has a "
            "separator or a quotation mark, and write each inner mark twice."
        )

    def texts(self) -> Iterator[Row]:
        for record in self._body():
            if record.cells:
                yield [None if text in _NULLS else text for text in self._chosen(record)]

    def write(self, to: Path, gzipped: bool, added: Sequence[Added], values: Iterator[Row]) -> None:
        # Without a mark, a spreadsheet would take the copy to be in the old encoding.
        legacy = "utf" not in (self._encoding or "utf").lower()
        with writing(to, gzipped, self._path, legacy) as out:
            out.writelines(islice(lines_of(self._path, self._encoding), self._header.line - 1))
            if not self.names:
                return
            quotes = self._quoted_names = self._quotes(self._header)
            names = [self._dialect.cell(each.name, quotes[each.column]) for each in added]
            out.write(self._extended(self._header, names))
            for record in self._body():
                if record.cells:
                    out.write(self._extended(record, self._new(record, added, next(values))))
                else:
                    out.write(record.raw)

    def _survey(self) -> None:
        width, separator = len(self.names), self._dialect.separator
        self.rows = self.characters = short = first_short = 0
        for record in self._body():
            cells = record.cells
            if any(cell.strip() for cell in cells[width:]):
                problem = f"it has {len(cells)} cells, and the header has {width}"
                raise csv.Error(record.line, problem)
            if separator == "\t" and any("\t" in cell and "\n" in cell for cell in cells):
                raise csv.Error(record.line, "a quotation mark takes in several rows")
            if len(cells) < width and record.filled:
                short, first_short = short + 1, first_short or record.line
            self.rows += bool(cells)
            self.characters += characters([t for t in self._chosen(record) if t not in _NULLS])
        if short:
            message = "%s: warning: %s row(s) have fewer cells than the header, first on line %s."
            logger.warning(message, self._path, f"{short:,}", f"{first_short:,}")

    def _body(self) -> Iterator[_Record]:
        first = self._header.line
        lines = islice(lines_of(self._path, self._encoding), first - 1, None)
        return islice(self._dialect.records(lines, first), 1, None)

    def _chosen(self, record: _Record) -> list[str]:
        return [record.cells[i] if i < len(record.cells) else "" for i in self._places]

    def _quotes(self, record: _Record) -> list[bool]:
        return [self._dialect.quoted(text) in record.raw for text in self._chosen(record)]

    def _new(self, record: _Record, added: Sequence[Added], values: Row) -> list[str]:
        """A translation is quoted if its source is, and a null is written as its source is."""
        sources, quotes, cells = self._chosen(record), self._quotes(record), []
        for each, value in zip(added, values, strict=True):
            source = sources[each.column] if each.field == "text" else ""
            if source in _NULLS:
                value = source
            if isinstance(value, str):
                quoted = (quotes if each.field == "text" else self._quoted_names)[each.column]
                cells.append(self._dialect.cell(as_text(value, source), quoted))
            else:
                cells.append("" if value is None else str(value))
        return cells

    def _extended(self, record: _Record, cells: Sequence[str]) -> str:
        separator, row = self._dialect.separator, record.raw.rstrip("\r\n")
        ending, lacking = record.raw[len(row) :], len(self.names) - len(record.cells)
        if lacking < 0:
            row = row.rsplit(separator, -lacking)[0]  # they are empty
        between = separator + " " * self._dialect.spaced
        return row + separator * lacking + between + between.join(cells) + ending


def _likely_names(headers: Sequence[tuple[_Dialect, _Record]]) -> list[str]:
    """For a message: the first of the lines that have the commonest separator and width."""
    shapes = [(dialect.separator, len(record.cells)) for dialect, record in headers]
    counts = Counter(shape for shape in shapes if shape[1] > 1)
    lines = {record.line for _, record in headers}
    for shape, count in counts.most_common(1):
        if 3 * count >= len(lines):
            return headers[shapes.index(shape)][1].cells
    return min(headers, key=lambda each: each[1].line)[1].cells if headers else []


def _headers(head: Sequence[str], usual: str) -> list[tuple[_Dialect, _Record]]:
    """Each way to read a line as the header, the likeliest first. A title has only one cell."""
    declared = _DECLARED.match(head[0]) if head else None
    separators = declared[1] if declared else dict.fromkeys(usual + _SEPARATORS)
    found = []
    for start in range(bool(declared), len(head)):
        for separator in separators:
            inner = head[start].count(separator)
            spaced = 0 < inner == head[start].count(f"{separator} ") and separator != "\t"
            with suppress(csv.Error):
                dialect = _Dialect(separator, spaced=spaced)
                if (record := next(dialect.records(head[start:], start + 1))).filled:
                    found.append((dialect, record))
    return sorted(found, key=lambda each: each[1].filled < 2)
