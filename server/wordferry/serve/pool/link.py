"""Lets the front and a worker call each other's methods, over a socket that only they hold."""

import asyncio
import itertools
import logging
import pickle
import socket
from collections import deque
from collections.abc import Awaitable, Callable
from contextvars import Context, ContextVar
from struct import Struct
from typing import Any

from wordferry.base.errors import WordferryError

logger = logging.getLogger(__name__)

_TELL, _ASK, _CANCEL, _PART, _ANSWER, _FAILURE = range(6)
_SIZE = Struct("Q")
_READ_BYTES = 1 << 18
_QUESTION: ContextVar[int] = ContextVar("question")

Take = Callable[[Any], Awaitable[None]]


class GoneError(Exception):
    """The process at the other end has ended."""


class _Inbox(deque[tuple[int, Any]]):
    """Every call has one, and asyncio's Queue is slow to make."""

    waiter: asyncio.Future[None] | None = None

    def put(self, kind: int, value: object) -> None:
        self.append((kind, value))
        if self.waiter and not self.waiter.done():
            self.waiter.set_result(None)


class Link(asyncio.BufferedProtocol):
    """The other end names methods of `local`. Each question is a task that can be cancelled."""

    def __init__(self, local: object) -> None:
        self.gone = asyncio.Event()
        self._local, self._loop = local, asyncio.get_running_loop()
        self._numbers = itertools.count()
        self._asked: dict[int, _Inbox] = {}
        self._answering: dict[int, asyncio.Task[None]] = {}
        self._fresh, self._unread = memoryview(bytearray(_READ_BYTES)), bytearray()

    async def connect(self, end: socket.socket) -> None:
        self._transport, _ = await self._loop.connect_accepted_socket(lambda: self, end)

    def close(self) -> None:
        self._transport.abort()

    def tell(self, method: str, *arguments: object) -> None:
        """Calls a plain method, with no answer. It never blocks, even if nobody reads."""
        self._send(_TELL, 0, (method, arguments))

    async def ask(self, method: str, *arguments: object, take: Take | None = None) -> Any:
        """Awaits a coroutine. What that sends with `send_part` meanwhile goes to `take`."""
        if self.gone.is_set():
            raise GoneError
        inbox = self._asked[number := next(self._numbers)] = _Inbox()
        kind = _PART
        try:
            self._send(_ASK, number, (method, arguments))
            while kind == _PART:
                if not inbox:
                    inbox.waiter = self._loop.create_future()
                    await inbox.waiter
                kind, value = inbox.popleft()
                if kind == _PART and take:
                    await take(value)
        finally:
            del self._asked[number]
            if kind == _PART:
                self._send(_CANCEL, number, None)
        if kind == _FAILURE:
            raise value
        return value

    async def send_part(self, value: object) -> None:
        self._send(_PART, _QUESTION.get(), value)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._fresh

    def buffer_updated(self, nbytes: int) -> None:
        unread = self._unread
        unread += self._fresh[:nbytes]
        while len(unread) >= _SIZE.size:
            if len(unread) < (end := _SIZE.size + _SIZE.unpack_from(unread)[0]):
                return
            message = pickle.loads(memoryview(unread)[_SIZE.size : end])
            del unread[:end]
            self._receive(*message)

    def connection_lost(self, exc: Exception | None) -> None:
        self.gone.set()
        for inbox in self._asked.values():
            inbox.put(_FAILURE, GoneError())
        for task in self._answering.values():
            task.cancel()

    def _send(self, kind: int, number: int, value: object) -> None:
        if not self._transport.is_closing():
            data = pickle.dumps((kind, number, value), pickle.HIGHEST_PROTOCOL)
            self._transport.write(_SIZE.pack(len(data)) + data)

    def _receive(self, kind: int, number: int, value: Any) -> None:
        if kind == _TELL:
            getattr(self._local, value[0])(*value[1])
        elif kind == _ASK:
            task = self._loop.create_task(self._answer(number, *value), context=Context())
            self._answering[number] = task
        elif kind == _CANCEL:
            if asked := self._answering.pop(number, None):
                asked.cancel()
        elif number in self._asked:
            self._asked[number].put(kind, value)

    async def _answer(self, number: int, method: str, arguments: tuple[Any, ...]) -> None:
        _QUESTION.set(number)
        try:
            self._send(_ANSWER, number, await getattr(self._local, method)(*arguments))
        except WordferryError as error:
            self._send(_FAILURE, number, error)
        except Exception:
            logger.exception("A call between processes failed.")
            self._send(
                _FAILURE, number, WordferryError("The server failed; its log has the cause.")
            )
        finally:
            self._answering.pop(number, None)
