"""The blocking client."""

import time
from typing import Any

import grpc
from google.protobuf.message import Message

from wordferry_client._connection import Connected
from wordferry_client._errors import ServerError, translating_errors
from wordferry_client._methods import Methods, Stream


class Client(Connected, Methods):
    """A connection to a server, or to replicas that take turns. Safe to share between threads.

    A call that fails with UNAVAILABLE is tried again up to `retries` times; give 0 where a mesh
    retries. `metadata` goes with every call. Every `timeout` is in seconds and covers all tries,
    and None waits for ever. A failed call raises ServerError.
    """

    _API = grpc

    def close(self) -> None:
        """Cancels the calls in flight and closes the connections."""
        self._replicas.closed = True
        for connection in self._replicas.connections:
            connection.channel.close()

    def _call(self, method: str, request: Message, timeout: float | None) -> Any:
        tries = self._replicas.begin(timeout)
        while True:
            try:
                with translating_errors(tries.connection.address):
                    send = tries.connection.methods[method]
                    response = send(request, timeout=tries.timeout, metadata=self._headers)
                tries.answered()
                return response
            except ServerError as error:
                time.sleep(tries.pause_after(error))

    def _stream(self, method: str, request: Message, timeout: float | None) -> Stream:
        tries, begun = self._replicas.begin(timeout), False
        while True:
            start = tries.connection.methods[method]
            call = start(request, timeout=tries.timeout, metadata=self._headers)
            try:
                with translating_errors(tries.connection.address):
                    for message in call:
                        begun = True
                        tries.answered()
                        yield message
                return
            except ServerError as error:
                if begun:
                    raise
                time.sleep(tries.pause_after(error))
            finally:
                call.cancel()
