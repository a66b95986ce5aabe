"""The asyncio client's methods over the HTTP front, so that a load test can compare the two."""

import json
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import aiohttp
import grpc
from google.protobuf import descriptor_pool, json_format
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from wordferry_client._errors import ServerError
from wordferry_client._methods import AsyncMethods, AsyncStream
from wordferry_client._paths import route
from wordferry_client._tls import Tls

_DATA = b"data: "
_LONGEST_EVENT = 1 << 26


class HttpClient(AsyncMethods):
    """It tries each call once. Create it inside the event loop that will use it."""

    def __init__(self, url: str, tls: Tls | None, metadata: Mapping[str, str]) -> None:
        self._url, tls = url.rstrip("/"), tls or Tls()
        self._name = tls.server_name
        context = ssl.create_default_context(cafile=tls.ca)
        if tls.cert:
            context.load_cert_chain(tls.cert, tls.key)
        connector = aiohttp.TCPConnector(limit=0, ssl=context)
        self._session = aiohttp.ClientSession(
            connector=connector, headers=metadata, read_bufsize=_LONGEST_EVENT
        )

    async def close(self) -> None:
        await self._session.close()

    async def _call(self, method: str, request: Message, timeout: float | None) -> Any:
        async with self._open(method, request, timeout) as response:
            return _message(method, json.loads(await response.read()))

    async def _stream(self, method: str, request: Message, timeout: float | None) -> AsyncStream:
        async with self._open(method, request, timeout) as response:
            async for line in response.content:
                if line.startswith(_DATA):
                    yield _message(method, json.loads(line.removeprefix(_DATA)))

    @asynccontextmanager
    async def _open(
        self, method: str, request: Message, timeout: float | None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        verb, path = route(method)
        try:
            async with self._session.request(
                verb,
                self._url + path,
                json=json_format.MessageToDict(request) or None,
                headers={"X-Request-Timeout": str(timeout)} if timeout else None,
                timeout=aiohttp.ClientTimeout(timeout),
                server_hostname=self._name,
            ) as response:
                if response.status != 200:
                    with suppress(ValueError, KeyError, TypeError):
                        raise _error(json.loads(await response.read())["error"])
                    code = (
                        grpc.StatusCode.UNAVAILABLE
                        if response.status == 503
                        else grpc.StatusCode.UNKNOWN
                    )
                    raise ServerError(
                        code, "", f"{self._url} answered with HTTP {response.status}."
                    )
                yield response
        except TimeoutError:
            raise ServerError(grpc.StatusCode.DEADLINE_EXCEEDED, "", "Deadline Exceeded") from None
        except aiohttp.ClientError as error:
            problem = f"Cannot reach a Wordferry server at {self._url}: {error}"
            raise ServerError(grpc.StatusCode.UNAVAILABLE, "", problem) from None


def _message(method: str, content: dict[str, Any]) -> Any:
    if "error" in content:  # in a stream
        raise _error(content["error"])
    described = descriptor_pool.Default().FindMessageTypeByName(f"wordferry.v1.{method}Response")
    return json_format.ParseDict(content, GetMessageClass(described)(), ignore_unknown_fields=True)


def _error(error: dict[str, str]) -> ServerError:
    return ServerError(grpc.StatusCode[error["status"]], error["reason"], error["message"])
