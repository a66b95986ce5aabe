"""Keeps a web page from driving the server through its visitor's browser."""

import ipaddress
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from aiohttp import web

from wordferry.base.errors import InputError, quoted
from wordferry.serve.http.front import json_response

_ALWAYS = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Vary": "Origin",
}
_ALLOWED = {
    "Access-Control-Allow-Methods": "GET, POST, PUT, PATCH, DELETE",
    "Access-Control-Allow-Headers": (
        "Authorization, Content-Type, X-Api-Key, X-Request-Id, X-Request-Timeout"
    ),
    "Access-Control-Max-Age": "600",
}
_EXTENSIONS = ("chrome-extension", "moz-extension", "safari-web-extension")
_USUAL_PORTS = {"http": 80, "https": 443}


class Guard:
    """`hosts` are the names of reverse proxies, and `origins` the pages that may call."""

    def __init__(self, listening: str, hosts: Sequence[str], origins: Sequence[str]) -> None:
        self._private = _is_loopback(listening.strip("[]"))
        self._hosts = {_hostname(host) for host in hosts}
        self._any_origin = "*" in origins
        self._origins = {_origin(origin) for origin in origins if origin != "*"}
        if "" in self._origins:
            raise InputError("--cors takes an origin such as https://app.example.com, or *.")

    @web.middleware
    async def middleware(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        if request.path != "/health" and (problem := self._problem(request)):
            return json_response({"error": problem, "message": problem}, 403)
        if request.method == "OPTIONS" and self._named(request):
            return web.Response(status=204, headers=_ALLOWED)
        return await handler(request)

    async def on_response(self, request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_ALWAYS | {"Server": "wordferry"})
        response.headers.setdefault("Cache-Control", "no-store")
        if self._named(request):
            response.headers["Access-Control-Allow-Origin"] = request.headers["Origin"]
            response.headers["Access-Control-Expose-Headers"] = "Retry-After, X-Request-Id"

    def _named(self, request: web.Request) -> bool:
        origin = request.headers.get("Origin", "")
        scheme = origin.partition(":")[0]
        # Firefox and Safari give an extension another id on each machine.
        names = [origin, *[f"{scheme}://*"] * (scheme in _EXTENSIONS)]
        return bool(origin and (self._any_origin or self._origins & {*map(_origin, names)}))

    def _problem(self, request: web.Request) -> str:
        """A page can point a name of its own at loopback, and is then its own origin."""
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        if (
            self._private
            and host
            and not (_is_loopback(name := _hostname(host)) or name in self._hosts)
        ):
            return (
                f"The host {quoted(host)} is not this server's. Name a proxy's with --allow-host."
            )
        if origin is None or self._named(request):
            return ""
        scheme = origin.partition(":")[0]
        if _origin(origin) and (
            _origin(origin) == _origin(f"{scheme}://{host}") or _hostname(origin) in self._hosts
        ):
            return ""
        if scheme in _EXTENSIONS:
            return (
                f"The browser extension {quoted(origin)} may not call this server. Name it with "
                f"--cors, or let every extension in with --cors '{scheme}://*'."
            )
        return f"Pages from {quoted(origin)} may not call this server. Name them with --cors."


def _hostname(address: str) -> str:
    with suppress(ValueError):
        return (urlsplit(address if "://" in address else f"//{address}").hostname or "").rstrip(
            "."
        )
    return ""


def _origin(url: str) -> str:
    """In one spelling, or empty if it is not one."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme and parts.hostname and parts.path in ("", "/"):
            return (
                f"{parts.scheme}://{parts.hostname}:{parts.port or _USUAL_PORTS.get(parts.scheme)}"
            )
    return ""


def _is_loopback(name: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(name).is_loopback
    return name == "localhost" or name.endswith(".localhost")
