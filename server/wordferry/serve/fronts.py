"""Opens the gRPC front and the HTTP front over one Service, and drains them together."""

import argparse
import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from wordferry.serve.grpc.health import Health
from wordferry.serve.grpc.server import GrpcServer
from wordferry.serve.hosting import Host
from wordferry.serve.keys import Keys
from wordferry.serve.ports import Port

_FAREWELL_SECONDS = 0.5  # for calls that outlast the drain to get their status


class Fronts:
    """A bad port, certificate or file of keys fails here, before a first export."""

    def __init__(self, args: argparse.Namespace) -> None:
        self._args, self._keys = args, Keys(args.api_keys)
        self._port, self._http_port = Port(args.host, args.port), None
        self._port.check()
        self._credentials = self._context = None
        if args.http_port is not None:
            from wordferry.serve.http.guard import Guard

            self._http_port = Port(args.host, args.http_port, "--http-port")
            self._http_port.check()
            self._guard = Guard(args.host, args.allow_host, args.cors)
        if args.tls_cert:
            from wordferry.serve.tls import TlsFiles, server_context, server_credentials

            files = TlsFiles(args.tls_cert, args.tls_key, args.tls_client_ca)
            self._credentials = server_credentials(files)
            self._context = server_context(files) if self._http_port else None

    @asynccontextmanager
    async def serving(self, service: Host, health: Health) -> AsyncIterator[tuple[str, str]]:
        """The block gets gRPC's address and HTTP's URL. Calls in flight then finish."""
        await service.warm_up()
        stops: list[Callable[[float], Awaitable[None]]] = []
        tasks = [asyncio.create_task(work) for work in (service.calls.watch(), self._keys.follow())]
        try:
            grpc, url = GrpcServer(service, health, self._keys, self._args.max_connection_age), ""
            if self._http_port:
                from wordferry.serve.http.front import Front
                from wordferry.serve.http.server import HttpServer

                http = HttpServer(Front(service, health, self._keys), self._guard)
                url = await http.start(self._http_port, self._context)
                stops.append(http.stop)
            address = await grpc.start(self._port, self._credentials)
            stops.append(grpc.stop)
            health.catalog = service.catalog
            yield address, url
        finally:
            health.draining = health.stopping = True
            seconds = self._args.drain_timeout
            tasks.append(asyncio.create_task(service.drain(seconds)))
            await asyncio.gather(*(stop(seconds + _FAREWELL_SECONDS) for stop in stops))
            for task in tasks:
                task.cancel()
