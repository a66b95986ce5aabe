"""A translated file on disk, with a note beside it of what was written there.

The note is what tells a person's edits from a model's work, so that they are never overwritten.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

from wordferry.base.errors import InputError
from wordferry.base.files import write_whole

NOTES = ".wordferry.json"  # one for each folder
_VERSION = 1


class Output:
    def __init__(self, path: Path) -> None:
        self.path, self._notes = path, path.with_name(NOTES)
        self._note = self._read().get(path.name, {})

    @property
    def record(self) -> str:
        """Of a catalogue's entries."""
        return json.dumps(self._note["record"]) if self._note.get("record") else ""

    @property
    def replaceable(self) -> bool:
        """Whether nothing is there but what was last written."""
        return (
            not self.path.is_file()
            or not self.path.stat().st_size
            or self._digest() == self._note.get("sha256")
        )

    def note(self, record: str = "") -> None:
        """Once the file has been written."""
        own = {"sha256": self._digest()} | ({"record": json.loads(record)} if record else {})
        files = dict(sorted((self._read() | {self.path.name: own}).items()))
        written = json.dumps({"version": _VERSION, "files": files}, ensure_ascii=False, indent=0)
        write_whole(self._notes, f"{written}\n".encode())

    def _digest(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def _read(self) -> dict[str, dict[str, Any]]:
        try:
            stored = json.loads(self._notes.read_bytes())
            if stored["version"] > _VERSION:
                raise InputError(f"{self._notes} was written by a newer Wordferry. Upgrade it.")
            return {name: dict(note) for name, note in stored["files"].items()}
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(
                f"{self._notes} is damaged ({error}). Restore it, or delete it; every translation "
                "in its folder then counts as a person's."
            ) from None
