"""Puts the services, health and reflection on a port."""

import logging

import grpc

from wordferry.base.limits import MAX_FILE_REQUEST_BYTES
from wordferry.serve.grpc.health import SERVICES, Health, add_health
from wordferry.serve.grpc.registry import add_services
from wordferry.serve.hosting import Host
from wordferry.serve.keys import Keys
from wordferry.serve.ports import EXCLUSIVE, Port

_OPTIONS = [
    EXCLUSIVE,
    ("grpc.max_receive_message_length", MAX_FILE_REQUEST_BYTES),  # other calls have a lower limit
    # Past these, gRPC cancels the calls of a burst that Python has not yet seen.
    ("grpc.server.max_pending_requests", 1 << 14),
    ("grpc.server.max_pending_requests_hard_limit", 1 << 15),
    # Find peers that have vanished, and let proxies do the same.
    ("grpc.keepalive_time_ms", 120_000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.min_ping_interval_without_data_ms", 5000),
]


class GrpcServer:
    def __init__(
        self, service: Host, health: Health, keys: Keys, connection_seconds: float | None
    ) -> None:
        """`connection_seconds` is the age at which a client is asked to reconnect."""
        logging.getLogger("grpc._cython.cygrpc").addFilter(_is_a_fault)
        options = list(_OPTIONS)
        if connection_seconds:  # with no grace set, its calls may take as long as they need
            options.append(("grpc.max_connection_age_ms", int(1000 * connection_seconds)))
        self._server = grpc.aio.server(options=options)
        add_services(self._server, service, keys)
        add_health(self._server, health, SERVICES)

    async def start(self, port: Port, credentials: grpc.ServerCredentials | None) -> str:
        """Returns its address."""
        address = port.bind(self._server, credentials)
        await self._server.start()
        return address

    async def stop(self, seconds: float) -> None:
        """Takes no new call, and gives those in flight so long."""
        await self._server.stop(seconds)


def _is_a_fault(record: logging.LogRecord) -> bool:
    """gRPC logs a traceback when a caller goes just as its answer or status is being sent."""
    return not (record.exc_info and isinstance(record.exc_info[1], grpc.aio.InternalError))
