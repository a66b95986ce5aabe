"""What surrounds every HTTP call, whichever protocol it is of: its record, key and errors."""

import asyncio
import math
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import msgspec
from aiohttp import web

from wordferry.base.errors import (
    BodyTooLargeError,
    Code,
    InputError,
    RateLimitedError,
    SlowSenderError,
    WordferryError,
)
from wordferry.serve.grpc.health import Health
from wordferry.serve.hosting import Host
from wordferry.serve.http.bodies import MAX_BODY_BYTES, Body, BodyReader
from wordferry.serve.http.downloads import Downloads
from wordferry.serve.http.uploads import Uploads
from wordferry.serve.keys import Keys, key_in
from wordferry.service.calls import CallRecord

_RETRY_SECONDS = 1
_STATUSES = {
    Code.INVALID_ARGUMENT: 400,
    Code.UNAUTHENTICATED: 401,
    Code.NOT_FOUND: 404,
    Code.RESOURCE_EXHAUSTED: 400,
    Code.UNAVAILABLE: 503,
    Code.DEADLINE_EXCEEDED: 504,
}
_SPECIAL = {RateLimitedError: 429, BodyTooLargeError: 413, SlowSenderError: 408}


@dataclass(frozen=True, slots=True)
class Protocol:
    name: str
    describe: Callable[[WordferryError], object]  # the body of an error
    key_field: str = ""  # where a body or a query may have the key
    statuses: Mapping[type[WordferryError], int] = field(default_factory=dict)  # its own

    def failure(self, error: WordferryError) -> web.Response:
        usual = _SPECIAL.get(type(error)) or _STATUSES.get(error.code, 500)
        response = json_response(self.describe(error), self.statuses.get(type(error), usual))
        if response.status in (429, 503):
            wait = error.seconds if isinstance(error, RateLimitedError) else _RETRY_SECONDS
            response.headers["Retry-After"] = str(math.ceil(wait))
        if response.status == 401:
            response.headers["WWW-Authenticate"] = "Bearer"
        if response.status in (408, 413):
            response.force_close()
        return response


@dataclass(slots=True)
class HttpCall:
    front: "Front"
    request: web.Request
    record: CallRecord
    body: Body = field(default_factory=Body)
    stream: web.StreamResponse | None = None  # once it has begun, an error goes there


Handler = Callable[[HttpCall], Awaitable[web.StreamResponse]]


@dataclass(frozen=True, slots=True)
class Endpoint:
    verbs: str
    path: str
    handler: Handler
    method: str = ""  # in logs and metrics; by default the path
    open: bool = False  # needs no key
    charged: bool = True  # counts towards a key's rate
    most_bytes: int = MAX_BODY_BYTES


@dataclass(slots=True)
class Front:
    service: Host
    health: Health
    keys: Keys
    downloads: Downloads = field(init=False)
    uploads: Uploads = field(init=False)
    characters: Counter[str] = field(default_factory=Counter)  # translated over HTTP, by key

    def __post_init__(self) -> None:
        self.downloads, self.uploads = Downloads(self.keys), Uploads(self.keys)

    def add(self, app: web.Application, protocol: Protocol, endpoints: list[Endpoint]) -> None:
        for endpoint in endpoints:
            for verb in endpoint.verbs.split():
                app.router.add_route(verb, endpoint.path, partial(self._answer, protocol, endpoint))

    async def _answer(
        self, protocol: Protocol, endpoint: Endpoint, request: web.Request
    ) -> web.StreamResponse:
        headers = {name.lower(): value for name, value in request.headers.items()}
        timeout, method = _timeout(headers), endpoint.method or endpoint.path
        call = HttpCall(
            self, request, CallRecord.begin(protocol.name, method, headers, timeout, "http")
        )
        request["id"] = call.record.caller.request_id
        try:
            with self.service.calls.open(call.record):
                if timeout is not None and math.isnan(timeout):
                    raise InputError("X-Request-Timeout must be a number of seconds.")
                return await self._run(call, protocol, endpoint)
        except WordferryError as error:
            if call.stream is None:
                return protocol.failure(error)
            await send_event(call.stream, protocol.describe(error), "error")
            return call.stream
        finally:
            self.characters[call.record.caller.key] += call.record.caller.characters

    async def _run(
        self, call: HttpCall, protocol: Protocol, endpoint: Endpoint
    ) -> web.StreamResponse:
        record, field = call.record, protocol.key_field
        known = endpoint.open or not self.keys.required
        with self.uploads.holding("" if not self.keys.required else None) as upload:

            def check_key(last: bool) -> None:
                """As soon as it has arrived, so that little of a stranger's body is read."""
                nonlocal known
                given = call.body.text(field) if field and not known else ""
                if not known and (given or last or not field or key_in(record.headers)):
                    self.keys.check(record, given, endpoint.charged)
                    self.uploads.name(upload, record.caller.key)
                    known = True

            try:
                reader = BodyReader(call.body, endpoint.most_bytes, self.uploads, upload)
                await reader.read(call.request, partial(check_key, False))
                check_key(True)
                return await endpoint.handler(call)
            except ConnectionError:  # a write found nobody there
                raise asyncio.CancelledError from None


def json_response(content: Any, status: int = 200) -> web.Response:
    body = msgspec.json.encode(content)
    return web.Response(body=body, status=status, content_type="application/json")


async def send_event(stream: web.StreamResponse, content: object, name: str = "") -> None:
    heading = f"event: {name}\n" if name else ""
    await stream.write(heading.encode() + b"data: " + msgspec.json.encode(content) + b"\n\n")


def _timeout(headers: Mapping[str, str]) -> float | None:
    try:
        if "x-request-timeout" in headers:
            return float(headers["x-request-timeout"])
        return float(headers.get("x-envoy-expected-rq-timeout-ms", 0)) / 1000 or None
    except ValueError:
        return math.nan
