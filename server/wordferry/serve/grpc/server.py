"""Puts the services, health and reflection on a port."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import grpc

from wordferry.serve.grpc.health import SERVICES, Health, add_health
from wordferry.serve.grpc.registry import add_services
from wordferry.serve.ports import EXCLUSIVE, Port
from wordferry.service.service import Service

_FAREWELL_SECONDS = 0.5  # for calls that outlast the drain to get their status
_OPTIONS = [
    EXCLUSIVE,
    # Past these, gRPC cancels the calls of a burst that Python has not yet seen.
    ("grpc.server.max_pending_requests", 1 << 14),
    ("grpc.server.max_pending_requests_hard_limit", 1 << 15),
    # Find peers that have vanished, and let proxies do the same.
    ("grpc.keepalive_time_ms", 120_000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.min_ping_interval_without_data_ms", 5000),
]


@dataclass(frozen=True, slots=True)
class Listener:
    port: Port
    credentials: grpc.ServerCredentials | None = None
    drain_seconds: float = 20.0
    connection_seconds: float | None = None  # the age at which a client is asked to reconnect


@asynccontextmanager
async def serving(service: Service, listener: Listener, health: Health) -> AsyncIterator[str]:
    """Serves for the length of the block, which gets the address. Calls in flight then finish."""
    await service.warm_up()
    logging.getLogger("grpc._cython.cygrpc").addFilter(_is_a_fault)
    options = list(_OPTIONS)
    if listener.connection_seconds:  # with no grace set, its calls may take as long as they need
        options.append(("grpc.max_connection_age_ms", int(1000 * listener.connection_seconds)))
    server = grpc.aio.server(options=options)
    add_services(server, service)
    add_health(server, health, SERVICES)
    address = listener.port.bind(server, listener.credentials)
    await server.start()
    health.catalog = service.catalog
    watching = asyncio.create_task(service.calls.watch())
    try:
        yield address
    finally:
        health.draining = health.stopping = True
        draining = asyncio.create_task(service.calls.drain(listener.drain_seconds))
        await server.stop(listener.drain_seconds + _FAREWELL_SECONDS)
        draining.cancel()
        watching.cancel()


def _is_a_fault(record: logging.LogRecord) -> bool:
    """gRPC logs a traceback when a caller goes just as its answer or status is being sent."""
    return not (record.exc_info and isinstance(record.exc_info[1], grpc.aio.InternalError))
