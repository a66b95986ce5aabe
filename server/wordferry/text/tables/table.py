"""Reads sentence pairs from two chosen columns of a table."""

import csv
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, Literal

from wordferry.base.errors import InputError, quoted, summarize
from wordferry.text.reading import describe, read_lines
from wordferry.text.tables.corpus import TextPair

if TYPE_CHECKING:
    from _csv import Reader

_HEAD_LINES = 50
_DELIMITERS = "\t,;|"
_TITLE_ROWS = 5


def read_columns(path: str, encoding: str | None, columns: Sequence[str]) -> Iterator[TextPair]:
    """Each column is a number from 1, or a name in the header. A blank row is an empty pair."""
    name, lines = describe(path), read_lines(path, encoding)
    head = list(islice(lines, _HEAD_LINES))
    delimiter = max(_DELIMITERS, key=lambda each: _fit(head, each))
    rows = _rows(chain(head, lines), delimiter)
    try:
        places = (
            [int(c) - 1 for c in columns]
            if all(map(str.isdecimal, columns))
            else _named(rows, columns, name)
        )
        for row in rows:
            if not "".join(row).strip():
                yield TextPair("", "")
            elif max(places) < len(row):
                source, target = (" ".join(row[at].splitlines()).strip(" \t") for at in places)
                yield TextPair(source, target)
            else:
                raise csv.Error(
                    f"it has {len(row)} column(s), and --columns asks for {max(places) + 1}"
                )
    except csv.Error as error:
        raise InputError(f"Line {rows.line_num:,} of {name} cannot be read: {error}.") from None


def _rows(lines: Iterator[str], delimiter: str) -> "Reader":
    """A quote in a corpus with tabs is the sentence's own."""
    quoting: Literal[0, 3] = csv.QUOTE_NONE if delimiter == "\t" else csv.QUOTE_MINIMAL
    ended = (line.replace("\r", " ") + "\n" for line in lines)
    return csv.reader(
        ended, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True
    )


def _fit(head: Sequence[str], delimiter: str) -> int:
    """How many of the first rows have the commonest number of columns, if that is two or more."""
    try:
        widths = [len(row) for row in _rows(iter(head), delimiter) if len(row) > 1]
    except csv.Error:  # as the head may end inside a quoted cell
        widths = [line.count(delimiter) for line in head if delimiter in line][1:]
    return max(map(widths.count, widths), default=0)


def _named(rows: Iterator[list[str]], columns: Sequence[str], name: str) -> list[int]:
    first: list[str] = []
    for row in islice(filter(any, rows), _TITLE_ROWS):
        cells, first = [cell.strip().strip('"').lower() for cell in row], max(first, row, key=len)
        if all(column.lower() in cells for column in columns):
            return [cells.index(column.lower()) for column in columns]
    raise InputError(
        f"{name} has no header with {' and '.join(map(quoted, columns))}. It starts with "
        f"{summarize([quoted(cell, 20) for cell in first])}."
    )
