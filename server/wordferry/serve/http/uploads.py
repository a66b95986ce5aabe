"""Counts the bytes of the bodies in flight as they arrive, and gives each key a share of them."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from wordferry.base.errors import OverloadedError
from wordferry.base.shares import has_room
from wordferry.serve.keys import Keys

_MOST_BYTES = 256 << 20
_SMALL_BYTES = 1 << 16  # a body of this size is always read
_STALLED_SECONDS = 2.0
_STRANGER = "\0"  # whose key, if there is one, is further on in the body


@dataclass(slots=True, eq=False)
class Upload:
    key: str
    size: int = 0
    heard: float = 0.0  # by the loop's clock
    patience: asyncio.Timeout | None = None  # while it is being read


class Uploads:
    def __init__(self, keys: Keys) -> None:
        self._keys = keys
        self._held = Counter[str]()
        self._large: set[Upload] = set()

    @contextmanager
    def holding(self, key: str | None) -> Iterator[Upload]:
        try:
            yield (upload := Upload(_STRANGER if key is None else key))
        finally:
            self._release(upload)

    def name(self, upload: Upload, key: str) -> None:
        """Its key has arrived."""
        size = upload.size
        self._release(upload)
        upload.key = key
        self.add(upload, size)

    def add(self, upload: Upload, size: int) -> None:
        upload.size, upload.heard = upload.size + size, asyncio.get_running_loop().time()
        self._held[upload.key] += size
        if upload.size <= _SMALL_BYTES:
            return
        self._large.add(upload)
        while not self._fits(upload.key):
            self._drop_stalled(upload)

    def _fits(self, key: str) -> bool:
        own, shared = self._held[key], self._keys.shared or key == _STRANGER
        return has_room(own, self._held.total() - own, _MOST_BYTES, shared)

    def _drop_stalled(self, upload: Upload) -> None:
        """One that has gone silent gives way to one that is arriving."""
        reading = (each for each in self._large if each.patience and not each.patience.expired())
        quiet = min(reading, key=lambda each: each.heard, default=upload)
        if not quiet.patience or upload.heard - quiet.heard < _STALLED_SECONDS:
            raise OverloadedError("it is reading too many large requests")
        quiet.patience.reschedule(0)
        self._release(quiet)

    def _release(self, upload: Upload) -> None:
        self._held[upload.key] -= upload.size
        self._large.discard(upload)
        upload.size = 0
