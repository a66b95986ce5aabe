"""Puts the protocols and the page on a port, and drops connections that make no progress."""

import asyncio
import logging
import ssl
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from aiohttp import web

from wordferry.base.errors import SetupError
from wordferry.serve.http import (
    deepl,
    deepl_documents,
    deepl_glossaries,
    deepl_languages,
    deepl_tms,
    libre,
    own,
    page_terms,
)
from wordferry.serve.http.front import Front, json_response
from wordferry.serve.http.guard import Guard
from wordferry.serve.ports import Port

_PAGE = Path(__file__).with_name("page")
_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
HEADER_SECONDS, _IDLE_SECONDS = 15.0, 75.0  # before a first request's headers, and after a response
_SWEEP_SECONDS, _BACKLOG = 1.0, 4096

_Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class HttpServer:
    def __init__(self, front: Front, guard: Guard) -> None:
        self._front = front
        self._stopping = False
        self._busy: set[Any] = set()  # connections with a request under way
        self._quiet: dict[Any, tuple[float, int]] = {}  # when each is dropped, and its unsent bytes
        app = web.Application(middlewares=[self._track, guard.middleware])
        app.on_response_prepare.extend([guard.on_response, self._on_response])
        front.add(app, own.PROTOCOL, [*own.endpoints(), *page_terms.ENDPOINTS])
        front.add(app, libre.PROTOCOL, libre.ENDPOINTS)
        for part in (deepl, deepl_languages, deepl_glossaries, deepl_tms, deepl_documents):
            front.add(app, deepl.PROTOCOL, part.ENDPOINTS)
        app.router.add_get("/health", self._health)
        for path in _PAGE.iterdir():
            address = "/" if path.suffix == ".html" else f"/page/{path.name}"
            app.router.add_get(address, _static(path.read_bytes(), _TYPES[path.suffix]))
        app.router.add_get(
            "/v1/openapi.json", _static(own.OPENAPI.read_bytes(), "application/json")
        )
        quiet = logging.getLogger(f"{__name__}.library")
        quiet.disabled = True  # it would quote a malformed request, with its text or key
        self._runner = web.AppRunner(
            app, handler_cancellation=True, access_log=None, logger=quiet, shutdown_timeout=0.5
        )

    async def start(self, port: Port, tls: ssl.SSLContext | None) -> str:
        """Returns its URL."""
        await self._runner.setup()
        self._site = web.TCPSite(
            self._runner, port.host.strip("[]"), port.number, ssl_context=tls, backlog=_BACKLOG
        )
        try:
            await self._site.start()
        except OSError as error:
            where = port.address(port.number)
            raise SetupError(f"Cannot listen on {where}: {error.strerror}.") from None
        self._sweeping = asyncio.create_task(self._sweep())
        return f"http{'s' * bool(tls)}://{port.address(self._runner.addresses[0][1])}"

    async def stop(self, seconds: float) -> None:
        """Gives the requests in flight so long. The port stays open only for files that wait."""
        downloads = self._front.downloads
        self._stopping, downloads.closes = True, time.monotonic() + seconds

        async def wait_while(condition: Callable[[], object]) -> None:
            while condition() and time.monotonic() < downloads.closes:  # noqa: ASYNC110
                await asyncio.sleep(0.02)

        await wait_while(lambda: downloads.awaited)
        await self._site.stop()
        await wait_while(lambda: self._busy or any(map(_unsent, self._connections)))
        self._sweeping.cancel()
        await self._runner.cleanup()

    @property
    def _connections(self) -> list[Any]:
        return self._runner.server.connections if self._runner.server else []

    @web.middleware
    async def _track(self, request: web.Request, handler: _Handler) -> web.StreamResponse:
        self._busy.add(request.protocol)
        try:
            return await handler(request)
        except web.HTTPException as error:
            problem = f"{error.reason}. /v1/openapi.json lists the calls."
            response = json_response({"error": problem, "message": problem}, error.status)
            response.headers.update({k: v for k, v in error.headers.items() if k == "Allow"})
            return response
        finally:
            self._busy.discard(request.protocol)
            self._quiet[request.protocol] = (time.monotonic() + _IDLE_SECONDS, 0)

    async def _on_response(self, request: web.Request, response: web.StreamResponse) -> None:
        if "id" in request:
            response.headers["X-Request-Id"] = request["id"]
        if self._stopping:
            response.force_close()
            response.headers["Connection"] = "close"

    async def _health(self, request: web.Request) -> web.Response:
        if self._front.health.statuses()["readiness"]:
            return json_response({"status": "ok"})
        return json_response({"status": "not ready"}, 503)

    async def _sweep(self) -> None:
        """A connection must send a request, or take what it is sent."""
        while self._runner.server:
            now, before, self._quiet = time.monotonic(), self._quiet, {}
            for connection in self._connections:
                if transport := connection.transport:
                    end, unsent = before.get(connection, (now + HEADER_SECONDS, 0))
                    left = _unsent(connection)
                    if left != unsent or (connection in self._busy and not left):
                        end = now + _IDLE_SECONDS
                    self._quiet[connection] = (end, left)
                    if now > end:
                        transport.abort()
            self._front.downloads.expire()
            await asyncio.sleep(_SWEEP_SECONDS)


def _unsent(connection: Any) -> int:
    return int(connection.transport.get_write_buffer_size()) if connection.transport else 0


def _static(content: bytes, kind: str) -> _Handler:
    async def answer(request: web.Request) -> web.Response:
        return web.Response(body=content, content_type=kind, charset="utf-8")

    return answer
