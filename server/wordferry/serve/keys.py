"""API keys, which are read again when their file changes. No key is kept, logged or quoted."""

import asyncio
import hashlib
import logging
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from wordferry.base.errors import InputError, RateLimitedError, UnauthenticatedError
from wordferry.service.calls import CallRecord
from wordferry.text.files.reading import read_lines

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
_RATE = re.compile(r"(\d{1,9}(?:\.\d+)?)(?:/(s|sec|second|m|min|minute|h|hour|d|day))?")
_PERIODS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_SCHEMES = ("bearer", "deepl-auth-key")


@dataclass(slots=True)
class _Key:
    name: str
    calls: float = 0.0  # in a period; 0 is any number
    period: float = 1.0
    spent: float = 0.0  # of a burst of `calls`, as it was at the time `at`
    at: float = 0.0

    def charge(self, now: float) -> None:
        pace = self.calls / self.period
        self.spent, self.at = max(0.0, self.spent - (now - self.at) * pace), now
        if self.calls and (over := self.spent + 1 - max(self.calls, 1)) > 0:
            raise RateLimitedError(over / pace)
        self.spent += bool(self.calls)


class Keys:
    """Without a file, every caller is let in."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._stamp = self._state()
        self._keys, problems = self._read() if path else ({}, [])
        if path and (problems or not self._keys):
            raise InputError(
                problems[0] if problems else f"{path} has no key. Put one on each line."
            )

    @property
    def required(self) -> bool:
        return self._path is not None

    def check(self, record: CallRecord, given: str = "", charged: bool = True) -> None:
        """Names the record's caller, or raises. `given` is a key from outside the headers."""
        if not self.required:
            return
        if not (given := key_in(record.headers) or given):
            raise UnauthenticatedError("This server needs an API key, and the call has none.")
        if not (key := self._keys.get(_digest(given))):
            raise UnauthenticatedError("The API key is not one of this server's.")
        record.caller.key = key.name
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
        assert self._path
        keys, problems = dict[str, _Key](), []
        try:
            lines = list(read_lines(str(self._path.absolute())))
        except InputError as error:
            return {}, [str(error)]
        for number, line in enumerate(lines, 1):
            cells = re.split(r"[\s,;]+", re.sub(r"(^|\s)#.*", "", line))
            if not (words := [word for cell in cells if (word := cell.strip('"'))]):
                continue
            digest, rest, where = _digest(words[0]), words[1:], f"Line {number} of {self._path}"
            rate = _RATE.fullmatch(rest[-1].lower()) if rest else None
            name = " ".join(rest[: -1 if rate else None]) or f"key-{digest[:8]}"
            if (rate and not float(rate[1])) or (
                rest and not rate and re.match(r"[-\d.]+/|-\d", rest[-1])
            ):
                problems.append(f"{where} has a rate that is not like 10/s, 600/min or 5000/day.")
            elif not (words[0].isascii() and words[0].isprintable()) or digest in keys:
                problems.append(f"{where} has a key that is not ASCII, or is on an earlier line.")
            elif rate:
                keys[digest] = _Key(name, float(rate[1]), _PERIODS[(rate[2] or "s")[0]])
            else:
                keys[digest] = _Key(name)
        return keys, problems


def key_in(headers: Mapping[str, str]) -> str:
    scheme, _, key = headers.get("authorization", "").strip().partition(" ")
    return key.strip() if scheme.lower() in _SCHEMES else headers.get("x-api-key", "").strip()


def _digest(key: str) -> str:
    """Comparing digests takes no longer for a key that is nearly right."""
    return hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()
