"""What a run hands to the next: what each entry was translated from, and who wrote it.

A translated catalogue says neither, and without them a person's edit looks like a model's work.
"""

import hashlib
from collections.abc import Callable, Iterator
from typing import Literal

import msgspec

from wordferry.base.errors import InvalidFieldError
from wordferry.text.documents.catalogues.entries import MAX_NESTING


class Note(msgspec.Struct, omit_defaults=True, gc=False):
    """On one entry. Its strings are digests."""

    source: str = ""
    translation: str = ""
    ours: bool = False  # no person wrote that translation
    stale: bool = False  # that translation is of `source`, which has changed
    remarks: str = ""  # the comments that it had when we wrote it
    accepted: str = ""  # both sides, as they were when a reviewer cleared their warnings
    warnings: tuple[tuple[str, str], ...] = ()  # of our translation: a code and a message
    entries: "dict[str, Note] | None" = None

    def leaves(self) -> Iterator["Note"]:
        todo = [self]
        while todo:
            if (note := todo.pop()).entries is None:
                yield note
            else:
                todo += reversed(note.entries.values())


class Record(msgspec.Struct):
    version: Literal[2] = 2
    language: str = ""
    entries: dict[str, Note] = {}
    # People's translations that have no place in the file, each after its source's digest.
    retired: dict[str, tuple[str, str]] = {}
    languages: dict[str, dict[str, Note]] = {}  # in place of `entries`, if a file has them all


class _Version(msgspec.Struct):
    version: int = 1


class _FirstNote(msgspec.Struct, array_like=True):
    source: str
    written: str = ""  # by a model
    stale: str = ""  # a person's translation that was warned of


class _FirstRecord(msgspec.Struct):
    entries: dict[str, _FirstNote] = {}  # by whole keys
    retired: dict[str, tuple[str, str]] = {}


def read_record(written: str, names: Callable[[str], list[str]]) -> Record | None:
    """`names` takes a key of version 1 apart. A record of that version has no language."""
    try:
        if not written:
            return None
        if msgspec.json.decode(written, type=_Version).version != 1:
            return msgspec.json.decode(written, type=Record)
        first = msgspec.json.decode(written, type=_FirstRecord)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InvalidFieldError(
            "record", f"is damaged, or from a later release ({error})."
        ) from None
    record = Record(retired=first.retired)
    for key, old in first.entries.items():
        entries, (*groups, name) = record.entries, names(key)
        for group in groups[:MAX_NESTING]:
            note = entries.setdefault(group, Note())
            entries = note.entries = note.entries or {}
        ours = bool(old.written) and not old.stale
        entries[name] = Note(old.source, old.stale or old.written, ours, bool(old.stale))
    return record


def write_record(record: Record) -> str:
    return msgspec.json.encode(record).decode()


def digest(text: str) -> str:
    return hashlib.blake2s(text.encode(errors="surrogatepass"), digest_size=8).hexdigest()
