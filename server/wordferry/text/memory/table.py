"""Reads a translation memory from TSV or CSV. A header may name a key, a date and a state too."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from wordferry.base.errors import BadFileError, InputError, NoPairsError, NoTermsError, quoted
from wordferry.text.detection import foreign_language
from wordferry.text.memory.directions import Directed, Wanted
from wordferry.text.pairs import UNDATED, Pair
from wordferry.text.reading import joined_lines
from wordferry.text.tables.columns import TITLE_ROWS, Columns, Layout
from wordferry.text.tables.sheet import Row, read_sheet

_CONTEXTS = (
    "context",
    "msgctxt",
    "key",
    "string id",
    "identifier",
    "id",
)  # the first that is filled
_DATES = ("changed", "modified", "updated", "date")
_FLAGS, _STATES = ("fuzzy", "stale", "machine"), ("state", "status", "origin")
_SAMPLE = 200  # rows
_YES = re.compile(r"(?i)true|yes|1|x|fuzzy")
_DOUBTFUL = re.compile(r"(?i)fuzzy|stale|outdated|mt|machine.*|draft|needs.*")


def read(texts: Iterable[str], name: str, wanted: Wanted) -> Iterator[Directed]:
    if not (wanted.source and wanted.target):
        raise InputError(f"{name} is a table, so name its two languages, as in --from en --to de.")
    rows, delimiter = read_sheet([*joined_lines(iter(texts))], name)
    if not rows:
        return
    named = _take_header(rows, wanted)
    columns = Columns(rows, name, wanted.source, wanted.target, "texts")
    try:
        layout = columns.layout()
    except NoTermsError as error:
        raise NoPairsError(str(error)) from None
    first, last = layout.columns
    if not columns.has_header() and _is_reversed(layout, wanted):
        first, last = last, first
    keys, dates, flags, states = (
        [named[each] for each in names if each in named]
        for names in (_CONTEXTS, _DATES, _FLAGS, _STATES)
    )
    for row in layout.rows:
        if len(row.cells) == 1 or any(row.cells[layout.width :]):
            _refuse(row, name, delimiter, layout.width)
        doubtful = any(_YES.fullmatch(row[at]) for at in flags)
        if not (doubtful or any(_DOUBTFUL.fullmatch(row[at]) for at in states)):
            context = next((row[at] for at in keys if row[at]), "")
            changed = _date(row, dates[0], name) if dates else UNDATED
            pair = Pair(row[first], row[last], context, changed)
            yield Directed(wanted.source, wanted.target, pair, row.line)


def _take_header(rows: list[Row], wanted: Wanted) -> dict[str, int]:
    """The columns that describe a pair. They lose their names, so none is taken for a side."""
    at, header = next(
        ((n, r) for n, r in enumerate(rows[: TITLE_ROWS + 1]) if r.filled[1:]), (0, rows[0])
    )
    known = {*_CONTEXTS, *_DATES, *_FLAGS, *_STATES} - {wanted.source, wanted.target}
    words: Sequence[str] = [cell.lower().replace("_", " ") for cell in header.cells]
    named = {word: column for column, word in enumerate(words) if word in known}
    if len(header.filled) - len(named) < 2:
        return {}
    cells = ["" if column in named.values() else cell for column, cell in enumerate(header.cells)]
    rows[at] = Row(header.line, cells)
    return named


def _is_reversed(layout: Layout, wanted: Wanted) -> bool:
    """Whether each column is plainly in the language that the other should have."""
    sides = ([row[column] for row in layout.rows[:_SAMPLE]] for column in layout.columns)
    return all(
        foreign_language(texts, own) and not foreign_language(texts, other)
        for texts, own, other in zip(
            sides, (wanted.source, wanted.target), (wanted.target, wanted.source), strict=True
        )
    )


def _refuse(row: Row, name: str, delimiter: str, width: int) -> None:
    problem = f"it has more than {width} columns. Put a text that has {delimiter!r} in quotes"
    if len(row.cells) == 1:
        problem = f"{quoted(row[0])} has no tab, comma or semicolon before its translation"
    raise BadFileError(f"{name}, line {row.line:,}: {problem}.")


def _date(row: Row, column: int, name: str) -> float:
    with suppress(ValueError):
        date = datetime.fromisoformat(row[column] or "1970-01-01")
        return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    problem = (
        f"its date is {quoted(row[column])}. Write dates as in 2026-12-31, or rename the column"
    )
    raise BadFileError(f"{name}, line {row.line:,}: {problem}.")
