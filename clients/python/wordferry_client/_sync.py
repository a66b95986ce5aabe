"""The blocking client."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import grpc
from google.protobuf.message import Message

from wordferry_client._connection import DEFAULT_ADDRESS, connect, headers
from wordferry_client._errors import ServerError, translating_errors
from wordferry_client._methods import Methods, Stream
from wordferry_client._replicas import Replicas, RetryPolicy
from wordferry_client._tls import Tls


class Client(Methods):
    """A connection to a server, or to replicas that take turns. Safe to share between threads.

    A call that fails with UNAVAILABLE is tried again up to `retries` times; give 0 where a mesh
    retries. `metadata` goes with every call. Every `timeout` is in seconds and covers all tries,
    and None waits for ever. A failed call raises ServerError.
    """

    def __init__(
        self,
        address: str | Sequence[str] = DEFAULT_ADDRESS,
        *,
        tls: Tls | None = None,
        retries: int | RetryPolicy = 3,
        metadata: Mapping[str, str] | None = None,
        channel_options: Mapping[str, int | str] | None = None,
    ) -> None:
        self._replicas = Replicas(connect(grpc, address, tls, channel_options), retries)
        self._headers = headers(metadata)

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

    def _stream(self, request: Message, timeout: float | None) -> Stream:
        tries, begun = self._replicas.begin(timeout), False
        while True:
            start = tries.connection.methods["StreamTranslate"]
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
