"""API keys, which are read again when their file changes. No key is kept, logged or quoted."""

import asyncio
import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from wordferry.base.errors import InputError, RateLimitedError, UnauthenticatedError
from wordferry.serve.key_file import Grant, key_digest, read_keys
from wordferry.service.calls import CallRecord

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
_SCHEMES = ("bearer", "deepl-auth-key")


@dataclass(slots=True)
class _Key:
    grant: Grant
    spent: float = 0.0  # of a burst of its calls, as it was at the time `at`
    at: float = 0.0

    def charge(self, now: float) -> None:
        calls, pace = self.grant.calls, self.grant.calls / self.grant.period
        self.spent, self.at = max(0.0, self.spent - (now - self.at) * pace), now
        if calls and (over := self.spent + 1 - max(calls, 1)) > 0:
            raise RateLimitedError(over / pace)
        self.spent += bool(calls)


class Keys:
    """Without a file, every caller is let in."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._stamp = self._state()
        self._keys, problems = self._read()
        if path and (problems or not self._keys):
            raise InputError(
                "\n".join(problems[:10]) or f"{path} has no key. Put one on each line."
            )

    @property
    def required(self) -> bool:
        return self._path is not None

    @property
    def shared(self) -> bool:
        """Whether there are several callers, so that none may take all of anything."""
        names = (key.grant.name for key in self._keys.values())
        first = next(names, "")
        return any(name != first for name in names)

    def check(self, record: CallRecord, given: str = "", charged: bool = True) -> None:
        """Names the record's caller, or raises. `given` is a key from outside the headers."""
        if not self.required:
            return
        if not (given := key_in(record.headers) or given):
            raise UnauthenticatedError("This server needs an API key, and the call has none.")
        if not (key := self._keys.get(key_digest(given))):
            raise UnauthenticatedError("The API key is not one of this server's.")
        record.caller.key = key.grant.name
        if charged:
            key.charge(time.monotonic())

    async def follow(self) -> None:
        """A change takes effect once the file has stood still. If the file goes, so do its keys."""
        seen = self._stamp
        while self._path:
            await asyncio.sleep(_POLL_SECONDS)
            before, seen = seen, self._state()
            if seen == before != self._stamp:
                self._stamp, (keys, problems) = seen, await asyncio.to_thread(self._read)
                for digest in keys.keys() & self._keys.keys():
                    keys[digest].spent, keys[digest].at = (
                        self._keys[digest].spent,
                        self._keys[digest].at,
                    )
                self._keys = keys
                for problem in problems:
                    logger.error("%s", problem)
                logger.info("Loaded %d API key(s).", len(keys))

    def _state(self) -> object:
        try:
            return self._path and ((s := self._path.stat()).st_ino, s.st_size, s.st_mtime_ns)
        except OSError:
            return None

    def _read(self) -> tuple[dict[str, _Key], list[str]]:
        grants, problems = read_keys(self._path) if self._path else ({}, [])
        return {digest: _Key(grant) for digest, grant in grants.items()}, problems


def key_in(headers: Mapping[str, str]) -> str:
    scheme, _, key = headers.get("authorization", "").strip().partition(" ")
    return key.strip() if scheme.lower() in _SCHEMES else headers.get("x-api-key", "").strip()
