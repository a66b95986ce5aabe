"""A translated file on disk, with a note beside it of what was written there.

The note is what tells a person's edits from a model's work, so that they are never overwritten.
Two files cannot change at once. So the new note is first added to the old one as `next`, then the
file is replaced, and then the old note is dropped. After a kill, the file shows which one holds.
"""

import hashlib
import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from wordferry.base.errors import InputError, OutputChangedError, SetupError
from wordferry.base.files import Content, leftovers, locked, staged, write_whole

NOTES = ".wordferry.json"  # one for each folder
_VERSION = 1

_Note = dict[str, Any]


class Output:
    """The file and its note as they were when this was made."""

    def __init__(self, path: Path) -> None:
        self.path, self._notes = path, path.with_name(NOTES)
        self._note: _Note = {}
        self._digest = ""
        if path.parent.is_dir():
            with self._explaining(), locked(path.parent):
                self._note, self._digest = self._read().get(path.name, {}), _digest(path)

    @property
    def record(self) -> str:
        """Of a catalogue's entries."""
        record = self._note.get("record")
        return json.dumps(record, separators=(",", ":")) if record else ""

    @property
    def marks(self) -> dict[str, str]:
        """Digests of what else it was made from, by name."""
        marks = self._note.get("marks")
        return marks if isinstance(marks, dict) else {}

    @property
    def replaceable(self) -> bool:
        """Whether nothing is there but what was last written."""
        return self._digest in ("", self._note.get("sha256"))

    @contextmanager
    def scratch(self) -> Iterator[IO[bytes]]:
        """A file on the same disk for a long run's output. It has no name, so no kill leaves it."""
        folder = next(each for each in self.path.resolve().parents if each.exists())
        with self._explaining(), tempfile.TemporaryFile(dir=folder) as file:
            yield file

    def write(
        self, content: Content, record: str = "", marks: dict[str, str] | None = None
    ) -> None:
        """Raises an OutputChangedError if somebody has saved the file meanwhile."""
        name, path = self.path.name, self.path.resolve()
        with self._explaining():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with locked(self.path.parent):
                notes = self._read()
                if stale := [*leftovers(path), *leftovers(self._notes)]:
                    self._store(notes)  # which of two notes holds may have depended on them
                for leftover in stale:
                    leftover.unlink(missing_ok=True)
                with staged(path, content) as new:
                    note: _Note = {"sha256": _digest(new)}
                    note |= {"record": json.loads(record)} if record else {}
                    note |= {"marks": own} if (own := self.marks | (marks or {})) else {}
                    if note["sha256"] != self._digest or not path.exists():
                        self._replace(new, notes, note)
                    elif _digest(path) != self._digest:
                        raise OutputChangedError(self.path)
                    elif note != notes.get(name):
                        self._store(notes | {name: note})

    def mark(self, marks: dict[str, str]) -> None:
        """For a file that stays as it is."""
        with self._explaining(), locked(self.path.parent):
            note = (notes := self._read()).get(self.path.name, {})
            if note.get("marks") != (own := self.marks | marks):
                self._store(notes | {self.path.name: note | {"marks": own}})

    def _replace(self, new: Path, notes: dict[str, _Note], note: _Note) -> None:
        name, path = self.path.name, self.path.resolve()
        pending = {"next": note, "replaces": self._digest, "staged": new.name}
        self._store(notes | {name: notes.get(name, {}) | pending})
        try:
            if _digest(path) != self._digest:
                raise OutputChangedError(self.path)
            new.replace(path)
        finally:
            with suppress(OSError):  # the note that was stored says as much
                self._store(notes if new.exists() else notes | {name: note})

    def _store(self, notes: dict[str, _Note]) -> None:
        stored = {"version": _VERSION, "files": dict(sorted(notes.items()))}
        write_whole(self._notes, f"{json.dumps(stored, ensure_ascii=False, indent=0)}\n".encode())

    def _read(self) -> dict[str, _Note]:
        try:
            stored = json.loads(self._notes.read_bytes())
            if stored["version"] > _VERSION:
                raise InputError(f"{self._notes} was written by a newer Wordferry. Upgrade it.")
            return {name: self._settled(name, dict(n)) for name, n in stored["files"].items()}
        except FileNotFoundError:
            return {}
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(
                f"{self._notes} is damaged ({error}). Restore it, or delete it; every translation "
                "in its folder then counts as a person's."
            ) from None

    def _settled(self, name: str, note: _Note) -> _Note:
        """The note that holds, of a run that was killed between its steps."""
        if "next" not in note:
            return note
        following, replaces, new = note.pop("next"), note.pop("replaces"), note.pop("staged")
        path = self.path.with_name(name).resolve()
        return note if path.with_name(new).exists() or _digest(path) == replaces else following

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = error.strerror or error
            raise SetupError(f"Cannot write {self.path}: {cause}. It is as it was.") from None


def _digest(path: Path) -> str:
    """Empty for a file that is missing or has nothing in it."""
    if not (path.is_file() and path.stat().st_size):
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
