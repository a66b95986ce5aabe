"""Keeps the cells that are translated so far, in a hidden file beside the output.

It is an SQLite database, so a kill leaves whole chunks only. Its name has a digest of the settings,
so a run with other settings starts another, and the first can still be resumed.
"""

import glob
import hashlib
import json
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from wordferry.base.errors import InputError, SetupError
from wordferry.datasets.cells import Cell
from wordferry.datasets.table import Row

Results = Sequence[Sequence[Sequence[Cell]]]  # by row, by target and by column

_SUFFIX = ".wordferry-journal"
_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS chunks (
    start INTEGER PRIMARY KEY, rows INTEGER, source BLOB, settled INTEGER, cells BLOB);
CREATE TABLE IF NOT EXISTS models (name TEXT PRIMARY KEY, digest TEXT);
COMMIT;
"""


class Chunk(NamedTuple):
    rows: int
    source: bytes  # the `digest_of` its texts
    settled: bool


def digest_of(rows: Sequence[Row]) -> bytes:
    return hashlib.sha256(ascii(rows).encode()).digest()


class Journal:
    def __init__(self, database: sqlite3.Connection, path: Path, others: Sequence[Path]) -> None:
        self._database, self._path, self.others = database, path, others

    @property
    def models(self) -> dict[str, str]:
        """The digest of each that wrote some of it."""
        return dict(self._database.execute("SELECT name, digest FROM models"))

    def chunk_at(self, start: int) -> Chunk | None:
        query = "SELECT rows, source, settled FROM chunks WHERE start = ?"
        found = self._database.execute(query, [start]).fetchone()
        return Chunk(*found) if found else None

    def add(self, start: int, source: bytes, results: Results, models: Mapping[str, str]) -> None:
        settled = all(cell.settled for row in results for cells in row for cell in cells)
        row = [start, len(results), source, settled, zlib.compress(json.dumps(results).encode(), 1)]
        with self._database as database:
            database.execute("REPLACE INTO chunks VALUES (?, ?, ?, ?, ?)", row)
            database.executemany("REPLACE INTO models VALUES (?, ?)", [*models.items()])

    def results(self, rows: int) -> Iterator[Sequence[Sequence[Cell]]]:
        """Of each of the first rows."""
        start, query = 0, "SELECT rows, cells FROM chunks WHERE start = ?"
        while start < rows:
            count, packed = self._database.execute(query, [start]).fetchone()
            start += count
            for row in json.loads(zlib.decompress(packed)):
                yield [[Cell(*cell) for cell in cells] for cells in row]

    def clear(self) -> None:
        self._database.executescript("BEGIN; DELETE FROM chunks; DELETE FROM models; COMMIT;")

    def delete(self) -> None:
        """And those of other settings, whose output has just been replaced."""
        self._database.close()
        for path in (self._path, *self.others):
            for file in (path, path.with_name(f"{path.name}-wal")):
                with suppress(OSError):
                    file.unlink()


@contextmanager
def journal_of(output: Path, settings: str) -> Iterator[Journal]:
    start = f".{output.name[:50]}.{hashlib.sha256(bytes(Path(output.name))).hexdigest()[:8]}."
    path = output.with_name(f"{start}{settings[:16]}{_SUFFIX}")
    others = sorted({*output.parent.glob(f"{glob.escape(start)}*{_SUFFIX}")} - {path})
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=1)) as database:
            database.executescript(_SCHEMA)
            yield Journal(database, path, others)
    except (sqlite3.DatabaseError, zlib.error, FileExistsError, NotADirectoryError) as error:
        if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_BUSY:
            raise InputError(f"Another run is writing {output}. Wait for it, or stop it.") from None
        advice = " If that file is damaged, delete it to start again." * path.exists()
        raise SetupError(f"Cannot keep the run's progress in {path}: {error}.{advice}") from None
