"""Carries one call's updates from a model's thread to the event loop that waits for them."""

import asyncio
import math
from collections import deque
from contextlib import suppress
from typing import Generic, TypeVar

_Update = TypeVar("_Update")


class Mailbox(Generic[_Update]):
    """It has one reader. Waking the loop is a system call, so only a reader who waits gets one."""

    def __init__(self, deadline: float = math.inf) -> None:
        self.deadline = deadline
        self._updates: deque[_Update] = deque()
        self._loop = asyncio.get_running_loop()
        self._awaited = 1  # updates, for which the reader wants to be woken
        self._waiters: list[asyncio.Future[None]] = []

    def send(self, update: _Update) -> None:
        self._updates.append(update)
        # A reader on this core may take the update and wait again before this thread goes on.
        while self._waiters and len(self._updates) >= self._awaited:
            with suppress(IndexError, RuntimeError):  # another thread was first, or the loop closed
                self._loop.call_soon_threadsafe(_wake, self._waiters.pop())

    async def receive(self) -> _Update:
        await self._wait(1)
        return self._updates.popleft()

    async def receive_all(self, least: int) -> list[_Update]:
        await self._wait(least)
        return [self._updates.popleft() for _ in range(len(self._updates))]

    async def _wait(self, count: int) -> None:
        self._awaited = count
        while len(self._updates) < count:
            self._waiters.append(waiter := self._loop.create_future())
            if len(self._updates) < count:  # one that came just now has not seen the waiter
                await waiter


def _wake(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)
