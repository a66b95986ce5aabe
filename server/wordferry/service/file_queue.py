"""Bounds the memory of the files under way. One that does not fit waits for its turn, unread."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial

from wordferry.base.errors import OverloadedError
from wordferry.base.threads import compute
from wordferry.service.files import Job, reading_cost
from wordferry.text.documents.source import Source

_SMALL = 0.02  # of the limits. Such a file never waits behind a large one.
_MOST_WAITING_BYTES = 256 << 20


@dataclass(slots=True, eq=False)
class _Ticket:
    share: float
    size: int  # of the file's bytes
    admitted: asyncio.Event = field(default_factory=asyncio.Event)


class _Lane:
    """First come, first served."""

    def __init__(self, room: float) -> None:
        self._room = room
        self._running: set[_Ticket] = set()
        self._waiting: deque[_Ticket] = deque()

    def join(self, ticket: _Ticket) -> None:
        if sum(each.size for each in self._waiting) + ticket.size > _MOST_WAITING_BYTES:
            raise OverloadedError("too many files wait for their turn")
        self._waiting.append(ticket)
        self._admit()

    def leave(self, ticket: _Ticket) -> None:
        (self._running if ticket in self._running else self._waiting).remove(ticket)
        self._admit()

    def _admit(self) -> None:
        used = sum(each.share for each in self._running)
        while self._waiting and (used := used + self._waiting[0].share) <= self._room:
            self._running.add(ticket := self._waiting.popleft())
            ticket.admitted.set()


class FileQueue:
    """Together, the large files under way stay within the limits of one file."""

    def __init__(self) -> None:
        self._small, self._large = _Lane(0.25), _Lane(1.0)

    @asynccontextmanager
    async def reading(self, source: Source, target: str) -> AsyncIterator[Job]:
        """Only reading a file tells its weight, so one that must wait is read twice."""
        read = partial(compute, partial(Job, source, target), reading_cost(source))
        job = await read()
        ticket = _Ticket(job.share, len(source.content) + len(source.previous))
        lane = self._small if ticket.share <= _SMALL else self._large
        lane.join(ticket)
        try:
            if not ticket.admitted.is_set():
                del job
                await ticket.admitted.wait()
                job = await read()
            yield job
        finally:
            lane.leave(ticket)
