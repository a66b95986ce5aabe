"""The translation memories that a server stores, in one SQLite file that replicas may share."""

import secrets
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from zlib import crc32

from wordferry.base.errors import (
    SetupError,
    TmBusyError,
    TmTooLargeError,
    TooManyTmsError,
    UnknownTmError,
    WordferryError,
    quoted,
)
from wordferry.base.results import TmInfo
from wordferry.base.shares import has_room
from wordferry.text.memory.directions import Direction, fitting
from wordferry.text.memory.files import check_size
from wordferry.text.pairs import Pair

FILE = "memories.sqlite"
MAX_TMS, MAX_DIRECTIONS = 1000, 256  # the second in each

_VERSION = 1
_WAIT_SECONDS = 20.0  # for another writer
_WRITE_ID_SECONDS = 24 * 3600
_SCHEMA = """
CREATE TABLE memories (
    id INTEGER PRIMARY KEY, owner TEXT NOT NULL, name TEXT NOT NULL,
    created REAL NOT NULL, updated REAL NOT NULL, revision INTEGER NOT NULL, UNIQUE (owner, name));
CREATE TABLE directions (
    id INTEGER PRIMARY KEY, memory INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    source TEXT NOT NULL, target TEXT NOT NULL, pairs INTEGER NOT NULL DEFAULT 0,
    characters INTEGER NOT NULL DEFAULT 0, UNIQUE (memory, source, target));
CREATE TABLE pairs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    direction INTEGER NOT NULL REFERENCES directions ON DELETE CASCADE, digest INTEGER NOT NULL,
    source TEXT NOT NULL, target TEXT NOT NULL, context TEXT NOT NULL, changed REAL NOT NULL);
CREATE INDEX pairs_by_source ON pairs (direction, digest);
CREATE TABLE writes (
    owner TEXT NOT NULL, name TEXT NOT NULL, id TEXT NOT NULL, time REAL NOT NULL,
    PRIMARY KEY (owner, name, id));
CREATE INDEX writes_by_time ON writes (time)
"""
_PAIR = "source, target, context, changed"


@dataclass(frozen=True, slots=True)
class Change:
    added: Mapping[Direction, Sequence[Pair]]
    removed: Mapping[Direction, Sequence[Pair]]
    write_id: str = ""


@dataclass(frozen=True, slots=True)
class Seen:
    """What a reader has of a memory's pairs for two languages."""

    memory: int = 0
    revision: int = 0
    directions: Sequence[int] = ()
    last: int = 0  # the highest id of a pair
    count: int = 0


@dataclass(slots=True)
class News:
    seen: Seen
    stated: Sequence[Direction]  # all that the memory has
    afresh: bool = False  # whether the reader must forget what it had
    added: list[tuple[int, Pair]] = field(default_factory=list)
    left: Sequence[int] | None = None  # the ids of its earlier pairs, if any of those has gone


class TmStore:
    """Its methods wait for the disk, so they belong on a thread. `owner` is an API key's name.

    It keeps SQLite's rollback journal, since a write-ahead log works only on one machine.
    """

    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE
        try:
            with self._transaction() as db:
                version = db.execute("PRAGMA user_version").fetchone()[0]
            if not version:
                with self._transaction(writes=True) as db:
                    if not db.execute("PRAGMA user_version").fetchone()[0]:
                        for statement in [*_SCHEMA.split(";"), f"PRAGMA user_version = {_VERSION}"]:
                            db.execute(statement)
        except WordferryError as error:
            raise SetupError(f"--tms {folder}: {error}") from None
        if version > _VERSION:
            raise SetupError(f"{self._path} was written by a newer Wordferry.")

    def all(self, owner: str) -> list[TmInfo]:
        with self._transaction() as db:
            names = db.execute("SELECT name FROM memories WHERE owner = ? ORDER BY name", [owner])
            return [_info(db, owner, name) for (name,) in names.fetchall()]

    def update(self, owner: str, name: str, change: Change) -> TmInfo:
        with self._transaction(writes=True) as db:
            if _is_new(db, owner, name, change.write_id):
                memory, before = _made(db, owner, name), db.total_changes
                writer = _Writer(db, memory, name)
                for direction, pairs in change.removed.items():
                    writer.remove(direction, pairs)
                for direction, pairs in change.added.items():
                    writer.add(direction, pairs)
                if db.total_changes > before:
                    writer.finish()
            return _info(db, owner, name)

    def delete(self, owner: str, name: str, write_id: str) -> None:
        with self._transaction(writes=True) as db:
            if _is_new(db, owner, name, write_id):
                db.execute("DELETE FROM memories WHERE owner = ? AND name = ?", [owner, name])

    def pairs(self, owner: str, name: str) -> list[tuple[str, str, Pair]]:
        """Each after its languages, in the order in which they were added."""
        with self._transaction() as db:
            if not (found := _find(db, owner, name)):
                raise UnknownTmError(quoted(name))
            query = f"SELECT {_PAIR} FROM pairs WHERE direction = ? ORDER BY id"
            own = _directions(db, found[0]).items()
            return [(*tags, Pair(*row)) for tags, at in own for row in db.execute(query, [at])]

    def news(self, owner: str, name: str, wanted: Direction, seen: Seen) -> News | None:
        """What has changed for these languages. None if there is no such memory."""
        with self._transaction() as db:
            if not (found := _find(db, owner, name)):
                return None
            if found == (seen.memory, seen.revision):
                return News(seen, ())
            stated = _directions(db, found[0])
            own = sorted(stated[tags] for tags in fitting(stated, wanted, f"The memory {name}"))
            if afresh := (found[0], own) != (seen.memory, seen.directions):
                seen = Seen()
            among = f"direction IN ({', '.join(map(str, own))})"
            # The + has SQLite go by the ids, of which few are new.
            query = f"SELECT id, {_PAIR} FROM pairs WHERE {'+' * bool(seen.last)}{among} AND id > ?"
            added = sorted((row[0], Pair(*row[1:])) for row in db.execute(query, [seen.last]))
            total = f"SELECT total(pairs) FROM directions WHERE {among.replace('direction', 'id')}"
            count, left = int(db.execute(total).fetchone()[0]), None
            if count != seen.count + len(added):
                query = f"SELECT id FROM pairs WHERE {among} AND id <= ?"
                left = [number for (number,) in db.execute(query, [seen.last])]
            now = Seen(*found, own, added[-1][0] if added else seen.last, count)
            return News(now, [*stated], afresh, added, left)

    @contextmanager
    def _transaction(self, writes: bool = False) -> Iterator[sqlite3.Connection]:
        """A write is on the disk once this ends. One that raises leaves nothing."""
        try:
            with closing(sqlite3.connect(self._path, _WAIT_SECONDS, isolation_level=None)) as db:
                if writes:  # without spilling, readers wait only for the commit
                    for setting in (
                        "foreign_keys=1",
                        "secure_delete=1",
                        "synchronous=3",
                        "cache_spill=0",
                    ):
                        db.execute(f"PRAGMA {setting}")
                db.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                yield db
                db.execute("COMMIT")
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_BUSY:
                raise TmBusyError() from None
            raise WordferryError(
                f"The store of translation memories has failed: {error}."
            ) from None


class _Writer:
    def __init__(self, db: sqlite3.Connection, memory: int, name: str) -> None:
        self._db, self._memory, self._name, self._now = db, memory, name, time.time()
        self._directions = _directions(db, memory)
        self._growth: defaultdict[int, list[int]] = defaultdict(lambda: [0, 0])

    def remove(self, wanted: Direction, pairs: Sequence[Pair]) -> None:
        for tags in fitting(self._directions, wanted, f"The memory {self._name}"):
            for pair in pairs:
                own = self._stored(direction := self._directions[tags], pair)
                self._delete(
                    direction, {n: p for n, p in own.items() if pair.target in ("", p.target)}
                )

    def add(self, tags: Direction, pairs: Sequence[Pair]) -> None:
        """Of one source and context, it keeps the new translations and any that is newer."""
        if tags not in self._directions:
            insert = "INSERT INTO directions (memory, source, target) VALUES (?, ?, ?)"
            self._directions[tags] = self._db.execute(insert, [self._memory, *tags]).lastrowid or 0
        direction, groups = self._directions[tags], defaultdict[tuple[str, str], list[Pair]](list)
        for pair in pairs:
            groups[pair.source, pair.context].append(pair)
        for group in groups.values():
            stored, newest = self._stored(direction, group[0]), max(pair.changed for pair in group)
            later = [pair for pair in stored.values() if pair.changed > newest]
            by_date = sorted([*later, *group], key=lambda pair: pair.changed)
            kept = [*{pair.target: 0 for pair in by_date[::-1]}][::-1]
            if kept != [pair.target for pair in stored.values()]:
                self._delete(direction, stored)
                last = {pair.target: pair for pair in by_date}
                self._insert(direction, [last[target] for target in kept])

    def finish(self) -> None:
        db, memory = self._db, self._memory
        grow = "UPDATE directions SET pairs = pairs + ?, characters = characters + ? WHERE id = ?"
        db.executemany(grow, [(*growth, direction) for direction, growth in self._growth.items()])
        db.execute("DELETE FROM directions WHERE memory = ? AND NOT pairs", [memory])
        sizes = "SELECT total(pairs), total(characters), count() FROM directions WHERE memory = ?"
        pairs, characters, directions = db.execute(sizes, [memory]).fetchone()
        check_size(f"With this change, the memory {self._name}", pairs, characters)
        if directions > MAX_DIRECTIONS:
            raise TmTooLargeError(f"A memory may have {MAX_DIRECTIONS} pairs of languages at most.")
        touch = "UPDATE memories SET updated = ?, revision = revision + 1 WHERE id = ?"
        db.execute(touch, [self._now, memory])

    def _stored(self, direction: int, like: Pair) -> dict[int, Pair]:
        """By id, and so from the oldest."""
        query = f"SELECT id, {_PAIR} FROM pairs WHERE direction = ? AND digest = ? ORDER BY id"
        rows = self._db.execute(query, [direction, _digest(like)])
        return {r[0]: Pair(*r[1:]) for r in rows if (r[1], r[3]) == (like.source, like.context)}

    def _insert(self, direction: int, pairs: Sequence[Pair]) -> None:
        for pair in pairs:
            row = [direction, _digest(pair), *pair[:3], max(min(pair.changed, self._now), 0)]
            self._db.execute(
                f"INSERT INTO pairs (direction, digest, {_PAIR}) VALUES (?,?,?,?,?,?)", row
            )
            self._count(direction, pair, 1)

    def _delete(self, direction: int, pairs: Mapping[int, Pair]) -> None:
        for number, pair in pairs.items():
            self._db.execute("DELETE FROM pairs WHERE id = ?", [number])
            self._count(direction, pair, -1)

    def _count(self, direction: int, pair: Pair, sign: int) -> None:
        self._growth[direction][0] += sign
        self._growth[direction][1] += sign * sum(map(len, pair[:3]))


def _digest(pair: Pair) -> int:
    return crc32(f"{pair.context}\0{pair.source}".encode())


def _is_new(db: sqlite3.Connection, owner: str, name: str, write_id: str) -> bool:
    db.execute("DELETE FROM writes WHERE time < ?", [time.time() - _WRITE_ID_SECONDS])
    note = (
        "INSERT OR IGNORE INTO writes VALUES (?, ?, ?, ?)",
        [owner, name, write_id, time.time()],
    )
    return not write_id or bool(db.execute(*note).rowcount)


def _find(db: sqlite3.Connection, owner: str, name: str) -> tuple[int, int] | None:
    """Its id and its revision."""
    query = "SELECT id, revision FROM memories WHERE owner = ? AND name = ?"
    found: tuple[int, int] | None = db.execute(query, [owner, name]).fetchone()
    return found


def _made(db: sqlite3.Connection, owner: str, name: str) -> int:
    """A new one's id is random, so that no reader takes it for one that had its name."""
    if found := _find(db, owner, name):
        return found[0]
    counts = "SELECT total(owner = ?), count() FROM memories"
    own, everyone = map(int, db.execute(counts, [owner]).fetchone())
    if not has_room(own + 1, everyone - own, MAX_TMS, bool(owner)):
        raise TooManyTmsError(own)
    row = [memory := secrets.randbits(62) + 1, owner, name, now := time.time(), now]
    db.execute("INSERT INTO memories VALUES (?, ?, ?, ?, ?, 1)", row)
    return memory


def _directions(db: sqlite3.Connection, memory: int) -> dict[Direction, int]:
    query = "SELECT source, target, id FROM directions WHERE memory = ? ORDER BY id"
    return {(source, target): number for source, target, number in db.execute(query, [memory])}


def _info(db: sqlite3.Connection, owner: str, name: str) -> TmInfo:
    """An empty one, if it has been deleted."""
    query = "SELECT id, created, updated FROM memories WHERE owner = ? AND name = ?"
    memory, *times = db.execute(query, [owner, name]).fetchone() or (0, 0.0, 0.0)
    query = "SELECT source, target, pairs FROM directions WHERE memory = ? ORDER BY 1, 2"
    return TmInfo(name, db.execute(query, [memory]).fetchall(), *times)
