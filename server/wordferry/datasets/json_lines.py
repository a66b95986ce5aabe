"""JSON Lines. The new fields go before each line's last brace, so the rest stays byte for byte."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from wordferry.base.errors import BadFileError, InputError, quoted
from wordferry.datasets.added import Added
from wordferry.datasets.saved import lines_of, writing
from wordferry.datasets.table import Row, Table, characters, no_column

_MOST_NAMES = 10_000
_DECODER = json.JSONDecoder(parse_int=float)  # Python refuses very long integers
_ENCODER = json.JSONEncoder(ensure_ascii=False)
_LINE_ENDS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}  # to some readers


class JsonLines(Table):
    def __init__(self, path: Path, columns: Sequence[str], encoding: str | None) -> None:
        self._path, self._columns, self._encoding = path, columns, encoding
        names: dict[str, Any] = {}
        textual, other = set[str](), set[str]()
        for record in self._records():
            row = [*map(record.get, columns)]
            self.rows, self.characters = self.rows + 1, self.characters + characters(row)
            if len(names) < _MOST_NAMES:
                names |= record
            for name, value in zip(columns, row, strict=True):
                if value is not None:
                    (textual if isinstance(value, str) else other).add(name)
            if not columns and self.rows == 1000:
                break
        self.names = [*names]
        if not columns or (self.rows and not {*names, *textual} >= {*columns}):
            raise no_column(path, self.names, columns)
        for name in other - textual:
            raise InputError(f"The column {quoted(name)} of {path} holds no text in any row.")

    def texts(self) -> Iterator[Row]:
        return ([*map(record.get, self._columns)] for record in self._records())

    def write(self, to: Path, gzipped: bool, added: Sequence[Added], values: Iterator[Row]) -> None:
        names = [each.name for each in added]
        with writing(to, gzipped, self._path) as out:
            for line in lines_of(self._path, self._encoding):
                start, brace, end = line.rpartition("}")
                if brace:
                    more = _ENCODER.encode(dict(zip(names, next(values), strict=True)))
                    comma = "" if start.rstrip().endswith("{") else ", "
                    line = start + comma + more[1:].translate(_LINE_ENDS) + end
                out.write(line)

    def _records(self) -> Iterator[dict[str, Any]]:
        for number, line in enumerate(lines_of(self._path, self._encoding), 1):
            if not (line := line.removeprefix("\ufeff")).strip():  # `cat` joins marks too
                continue
            try:
                record, problem = _DECODER.decode(line), "it is not an object"
            except json.JSONDecodeError as error:
                record, problem = None, f"it is not JSON ({error.msg}, at column {error.colno})"
            except RecursionError:
                record, problem = None, "it is nested too deeply"
            if not isinstance(record, dict):
                raise BadFileError(
                    f"{self._path}, line {number:,}: {problem}. JSON Lines has one whole object "
                    "on each line."
                )
            yield record
