"""Tells which of a catalogue's entries have changed, and which translations a person has edited.

A translated catalogue does not say what it was translated from, so each run hands back a record.
"""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Literal

import msgspec

from wordferry.base.errors import InvalidFieldError


class _Entry(msgspec.Struct, array_like=True, omit_defaults=True):
    """Digests."""

    source: str
    written: str = ""  # by a model; empty if a person wrote it
    stale: str = ""  # the edited translation that was last warned of


class _Record(msgspec.Struct):
    version: Literal[1] = 1
    entries: dict[str, _Entry] = {}
    retired: dict[str, tuple[str, str]] = {}  # a source's digest, and a person's translation


class Memory:
    def __init__(self, record: str) -> None:
        try:
            self._old = msgspec.json.decode(record or "{}", type=_Record)
        except msgspec.DecodeError as error:
            raise InvalidFieldError(
                "record", f"is damaged, or from a later release ({error})."
            ) from None
        self._new = _Record(retired=self._old.retired)

    @property
    def record(self) -> str:
        return msgspec.json.encode(self._new).decode()

    def assume(self, key: str, source: str, written: str) -> None:
        """What a bilingual file itself says, for want of a record."""
        self._old.entries.setdefault(key, _Entry(_digest(source), written and _digest(written)))

    def recall(self, key: str, source: str, existing: str) -> tuple[str, bool]:
        """The translation to keep, if any, and whether it is that of an earlier source."""
        known, now = self._old.entries.get(key), _digest(source)
        if not existing.strip():
            self._new.entries[key] = _Entry(now)
            back = self._new.retired.get(key, ("", ""))[0] == now
            return self._new.retired.pop(key)[1] if back else "", False
        translation = _digest(existing)
        if known and known.source != now:
            if known.written == translation:
                self._new.entries[key] = _Entry(now)
                return "", False
            if known.stale in ("", translation):
                self._new.entries[key] = _Entry(known.source, known.written, translation)
                return existing, True
        self._new.entries[key] = _Entry(now, known.written if known else "")
        return existing, False

    def note(self, key: str, source: str, written: str) -> str:
        self._new.entries[key] = _Entry(_digest(source), _digest(written))
        return written

    def retire(self, earlier: Mapping[str, str]) -> Iterator[str]:
        """Keeps people's translations of the entries that have gone, and yields their keys."""
        for key, translation in earlier.items():
            known = self._old.entries.get(key, _Entry(""))
            if (
                key not in self._new.entries
                and translation
                and known.written != _digest(translation)
            ):
                self._new.retired[key] = (known.source, translation)
                yield key


def _digest(text: str) -> str:
    return hashlib.blake2s(text.encode(errors="surrogatepass"), digest_size=8).hexdigest()
