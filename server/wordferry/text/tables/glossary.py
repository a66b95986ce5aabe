"""Reads term pairs from a TSV or CSV file, as people and spreadsheets save them."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from wordferry.base.errors import InputError, quoted
from wordferry.text.reading import describe, is_stream, read_lines
from wordferry.text.tables.glossary_columns import Columns, Row

_DELIMITERS = "\t;,"  # the first that fits wins, since terms have commas more often than tabs
_HEADING = re.compile(r"(?i)terms?|source|keep|do not translate|dnt")
_PAIRED = re.compile(r"=|\||->|→|: | - ")  # as a pair would be, with another separator
_DECLARED = re.compile(r'"?sep=(.)"?\s*')  # Excel's first line


class GlossaryFile:
    def __init__(self, path: str, encoding: str | None, name: str = "") -> None:
        self._name = name or describe(path)
        self._rows, self._delimiter = _table(_lines(path, encoding), self._name)
        if not self._rows:
            raise InputError(f"{self._name} has no terms.")

    def terms(self, source: str, target: str) -> dict[str, str]:
        """The languages pick the columns and rows, if the file names any.

        A file of one column lists terms to leave as they are.
        """
        if (
            all(len(row.filled) == 1 for row in self._rows)
            and len({r.filled[0] for r in self._rows}) == 1
        ):
            return self._untranslated()
        layout = Columns(self._rows, self._name, source, target).layout()
        if not layout.rows:
            raise InputError(f"{self._name} has a header, and no terms below it.")
        terms: dict[str, tuple[str, int]] = {}
        for row in layout.rows:
            where = f"Line {row.line:,} of {self._name}"
            term, translation = (row[column] for column in layout.columns)
            if not (term and translation):
                raise InputError(
                    f"{where} has {quoted(row[row.filled[0]])}, but not both a term and its "
                    "translation. Separate the two with a tab, a comma or a semicolon."
                )
            if row.filled[-1] >= layout.width and self._delimiter != "\t":
                raise InputError(
                    f"{where} has too many columns. Put a term that has {self._delimiter!r} in "
                    "quotes."
                )
            earlier, line = terms.setdefault(term, (translation, row.line))
            if earlier != translation:
                raise InputError(
                    f"{where} translates {quoted(term)} as {quoted(translation)}, and line "
                    f"{line:,} as {quoted(earlier)}. Keep one of them."
                )
        return {term: translation for term, (translation, _) in terms.items()}

    def _untranslated(self) -> dict[str, str]:
        terms = [row[row.filled[0]] for row in self._rows]
        terms = terms[1:] if len(terms) > 1 and _HEADING.fullmatch(terms[0]) else terms
        if paired := next((row for row in self._rows if _PAIRED.search(row[row.filled[0]])), None):
            raise InputError(
                f"Line {paired.line:,} of {self._name} has {quoted(paired[paired.filled[0]])}. "
                "Separate a term and its translation with a tab, a comma or a semicolon."
            )
        return dict(zip(terms, terms, strict=True))


def _lines(path: str, encoding: str | None) -> list[str]:
    """An encoding that was named for the text does not garble a glossary in UTF-8."""
    if encoding and not is_stream(path):
        with suppress(InputError):
            return list(read_lines(path))
    return list(read_lines(path, encoding))


def _table(lines: list[str], name: str) -> tuple[list[Row], str]:
    """Takes the delimiter that gives the most rows the same number of columns."""
    delimiters = _DELIMITERS
    if lines and (declared := _DECLARED.fullmatch(lines[0])):
        delimiters, lines[0] = declared[1], ""
    tables, problem = [], ""
    for delimiter in delimiters:
        try:
            tables.append((_rows(lines, delimiter, csv.QUOTE_MINIMAL), delimiter))
        except InputError as error:
            if delimiter == "\t":  # only spreadsheets quote the cells of a TSV file
                tables.append((_rows(lines, delimiter, csv.QUOTE_NONE), delimiter))
            elif any(delimiter in line for line in lines):
                problem = problem or f"{name} is not valid CSV: {error}"

    def fit(table: tuple[list[Row], str]) -> int:
        widths = Counter(len(row.cells) for row in table[0] if len(row.filled) > 1)
        return widths.total() if table[1] == "\t" else max(widths.values(), default=0)

    if problem and not any(map(fit, tables)):
        raise InputError(problem)
    return max(tables, key=fit, default=([], ""))


def _rows(lines: Sequence[str], delimiter: str, quoting: int) -> list[Row]:
    """Without blank rows and comments."""
    ended = (line + "\n" for line in lines)
    reader = csv.reader(
        ended,
        delimiter=delimiter,
        quoting=quoting,  # type: ignore[arg-type]
        skipinitialspace=True,
        strict=True,
    )
    rows: list[Row] = []
    line = 1
    try:
        for cells in reader:
            row = Row(line, [" ".join(re.split(r"[ \t\r\n]+", cell.strip())) for cell in cells])
            if len(row.filled) > 1 or (row.filled and not row.cells[0].startswith("#")):
                rows.append(row)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{error} in the row that starts on line {line:,}.") from None
    return rows
