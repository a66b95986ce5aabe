"""The asyncio client."""

import asyncio
from typing import Any

import grpc
from google.protobuf.message import Message

from wordferry_client._connection import Connected
from wordferry_client._errors import ServerError, explaining_cancellation, translating_errors
from wordferry_client._methods import AsyncMethods, AsyncStream

_CLOSED = "The client was closed."


class AsyncClient(Connected, AsyncMethods):
    """The methods of Client, as coroutines. Cancelling a task cancels its call.

    Create it inside the event loop that will use it.
    """

    _API = grpc.aio

    async def close(self) -> None:
        """Cancels the calls in flight and closes the connections."""
        self._replicas.closed = True
        for connection in self._replicas.connections:
            await connection.channel.close()

    async def _call(self, method: str, request: Message, timeout: float | None) -> Any:
        tries = self._replicas.begin(timeout)
        while True:
            try:
                with explaining_cancellation(_CLOSED), translating_errors(tries.connection.address):
                    send = tries.connection.methods[method]
                    response = await send(request, timeout=tries.timeout, metadata=self._headers)
                tries.answered()
                return response
            except ServerError as error:
                await asyncio.sleep(tries.pause_after(error))

    async def _stream(self, method: str, request: Message, timeout: float | None) -> AsyncStream:
        tries, begun = self._replicas.begin(timeout), False
        while True:
            start = tries.connection.methods[method]
            call = start(request, timeout=tries.timeout, metadata=self._headers)
            try:
                with explaining_cancellation(_CLOSED), translating_errors(tries.connection.address):
                    async for message in call:
                        begun = True
                        tries.answered()
                        yield message
                return
            except ServerError as error:
                if begun:
                    raise
                await asyncio.sleep(tries.pause_after(error))
            finally:
                call.cancel()
