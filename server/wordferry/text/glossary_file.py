"""Reads term pairs from a TSV or CSV file, as people and spreadsheets save them."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from wordferry.errors import InputError, quoted
from wordferry.text.files import describe, is_stream, read_lines

_DELIMITERS = "\t;,"  # the first that fits wins, since terms have commas more often than tabs
_DECLARED = re.compile(r'"?sep=(.)"?\s*')  # Excel's first line
_TITLE_ROWS = 8  # that may stand above a header

_LABELS = {
    "source": "source src original from term terms word key quelle ausgangssprache begriff terme",
    "target": "target tgt trg translation translations to value ziel zielsprache übersetzung cible "
    "traduction",
    "de": "german deutsch allemand deu ger",
    "en": "english englisch anglais inglés engleză eng",
    "es": "spanish spanisch espagnol español spa",
    "fr": "french französisch français francais fra fre",
    "hi": "hindi हिन्दी हिंदी hin",
    "it": "italian italienisch italien italiano ita",
    "ja": "japanese japanisch japonais 日本語 jpn",
    "nl": "dutch niederländisch néerlandais nederlands nld",
    "pl": "polish polnisch polonais polski pol",
    "pt": "portuguese portugiesisch portugais português por",
    "ro": "romanian rumänisch roumain română romana ron",
    "ru": "russian russisch russe русский rus",
    "zh": "chinese chinesisch chinois 中文 zho",
}
_MEANINGS = {word: key for key, words in _LABELS.items() for word in (key, *words.split())}
_FILLERS = {"text", "term", "terms", "language", "lang", "word", "phrase"}  # as in "Target term"


@dataclass(frozen=True, slots=True)
class _Row:
    line: int
    cells: Sequence[str]

    @property
    def filled(self) -> list[int]:
        return [column for column, cell in enumerate(self.cells) if cell]


def read_glossary(path: str, encoding: str | None, source: str, target: str) -> dict[str, str]:
    """The languages pick the columns under a header. `source` may be empty."""
    name = describe(path)
    rows, delimiter = _table(_lines(path, encoding), name)
    if not rows:
        raise InputError(f"{name} has no terms.")
    languages = [re.split("[-_]", tag.lower())[0] for tag in (source, target)]
    for index, row in enumerate(rows[: _TITLE_ROWS + 1]):
        if columns := _header_columns(row, name, *languages):
            width, rows = len(row.cells), rows[index + 1 :]
            break
        if len(row.filled) > 1:
            break
    if not columns:
        used = sorted({column for row in rows for column in row.filled})
        columns = (used[0], used[1] if len(used) > 1 else used[0] + 1)
        width = max(columns[1] + 1, min(len(row.cells) for row in rows))
    terms: dict[str, tuple[str, int]] = {}
    for row in rows:
        where = f"Line {row.line:,} of {name}"
        term, translation = (row.cells[c] if c < len(row.cells) else "" for c in columns)
        if not (term and translation):
            raise InputError(
                f"{where} has {quoted(row.cells[row.filled[0]])}, but not both a term and its "
                "translation. Separate the two with a tab, a comma or a semicolon."
            )
        if row.filled[-1] >= width and delimiter != "\t":
            raise InputError(
                f"{where} has too many columns. Put a term that has {delimiter!r} in quotes."
            )
        earlier, line = terms.setdefault(term, (translation, row.line))
        if earlier != translation:
            raise InputError(
                f"{where} translates {quoted(term)} as {quoted(translation)}, and line {line:,} "
                f"as {quoted(earlier)}. Keep one of them."
            )
    return {term: translation for term, (translation, _) in terms.items()}


def _lines(path: str, encoding: str | None) -> list[str]:
    """An encoding that was named for the text does not garble a glossary in UTF-8."""
    if encoding and not is_stream(path):
        with suppress(InputError):
            return list(read_lines(path))
    return list(read_lines(path, encoding))


def _table(lines: list[str], name: str) -> tuple[list[_Row], str]:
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

    def fit(table: tuple[list[_Row], str]) -> int:
        widths = Counter(len(row.cells) for row in table[0] if len(row.filled) > 1)
        return widths.total() if table[1] == "\t" else max(widths.values(), default=0)

    if problem and not any(map(fit, tables)):
        raise InputError(problem)
    return max(tables, key=fit, default=([], ""))


def _rows(lines: Sequence[str], delimiter: str, quoting: int) -> list[_Row]:
    """Without blank rows and comments."""
    ended = (line + "\n" for line in lines)
    reader = csv.reader(
        ended,
        delimiter=delimiter,
        quoting=quoting,  # type: ignore[arg-type]
        skipinitialspace=True,
        strict=True,
    )
    rows: list[_Row] = []
    line = 1
    try:
        for cells in reader:
            row = _Row(line, [" ".join(re.split(r"[ \t\r\n]+", cell.strip())) for cell in cells])
            if len(row.filled) > 1 or (row.filled and not row.cells[0].startswith("#")):
                rows.append(row)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{error} in the row that starts on line {line:,}.") from None
    return rows


def _header_columns(row: _Row, name: str, source: str, target: str) -> tuple[int, int] | None:
    """None for a pair of terms, as "English, Englisch" and "source, Quelle" are."""
    columns: dict[str, int] = {}
    for column in row.filled:
        if meaning := _meaning(row.cells[column], (source, target)):
            columns.setdefault(meaning, column)
    if len(columns) < 2:
        return None
    last = columns.pop(target, columns.pop("target", None))
    others = [column for meaning, column in columns.items() if meaning != "source"]
    first = columns.get(source, columns.get("source", others[0] if len(others) == 1 else None))
    first = columns.get("en") if first is None and not source else first
    if first is not None and last is not None:
        return first, last
    if len(row.filled) == 2 and last is None and not {source or "en", "source"} & {*columns}:
        return None  # "it, es"
    raise InputError(
        f"The header on line {row.line:,} of {name} has no column for "
        f"{target if last is None else source or 'the source language; name it with --from'}."
    )


def _meaning(cell: str, languages: Sequence[str]) -> str | None:
    """Reads "Source term", "Term (de)", "German" and "de-CH"."""
    words = re.split(r"[\s_()\[\]:-]+", re.sub(r"(?<=[a-z])[-_][A-Z]{2}\b", "", cell).lower())
    words = [word for word in words if word]
    meanings = [
        word if word in languages else _MEANINGS.get(word)
        for word in [word for word in words if word not in _FILLERS] or words[:1]
    ]
    if not meanings or None in meanings:
        return None
    return next((m for m in meanings if m not in ("source", "target")), meanings[0])
