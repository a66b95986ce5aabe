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
        self._waiters: list[asyncio.Future[None]] = []

    def send(self, update: _Update) -> None:
        self._updates.append(update)
        # A reader on this core may take the update and wait again before this thread goes on.
        while self._waiters and self._updates:
            with suppress(IndexError, RuntimeError):  # another thread was first, or the loop closed
                self._loop.call_soon_threadsafe(_wake, self._waiters.pop())

    async def receive(self) -> _Update:
        while not self._updates:
            self._waiters.append(waiter := self._loop.create_future())
            if not self._updates:  # one that came just now has not seen the waiter
                await waiter
        return self._updates.popleft()


def _wake(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)
