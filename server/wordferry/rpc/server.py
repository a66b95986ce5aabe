"""Puts the services, health and reflection on a port."""

import errno
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from wordferry.catalog import Catalog
from wordferry.errors import SetupError
from wordferry.rpc.services import AlignmentService, ModelService, TranslationService
from wordferry.v1 import alignment_pb2_grpc, model_pb2_grpc, translation_pb2_grpc

_SERVICES = [f"wordferry.v1.{name}Service" for name in ("Translation", "Alignment", "Model")]
_GRACE_SECONDS = 20.0
_OPTIONS = [("grpc.so_reuseport", 0)]  # by default, a second server would share a used port


def check_address(host: str, port: int) -> None:
    """Fails now, with the cause, if the server could not listen there."""
    try:
        addresses = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise SetupError(f"Cannot resolve the host {host!r}: {error}.") from None
    failures = []
    for family, *_, address in addresses:
        try:
            socket.create_server(address[:2], family=family).close()
        except OSError as error:
            # gRPC would settle for a name's other addresses, and split its callers between servers.
            if error.errno == errno.EADDRINUSE:
                raise SetupError(
                    f"Port {port} on {host} is already in use. Stop what listens there, or choose "
                    "another with --port."
                ) from None
            failures.append(error.strerror)
    if len(failures) == len(addresses):
        raise SetupError(f"Cannot listen on {_join(host, port)}: {failures[0]}.")


@asynccontextmanager
async def serving(catalog: Catalog, host: str, port: int) -> AsyncIterator[str]:
    """Serves for the length of the block, which gets the address. Calls in flight then finish."""
    await catalog.warm_up()
    server = grpc.aio.server(options=_OPTIONS)
    translation_pb2_grpc.add_TranslationServiceServicer_to_server(
        TranslationService(catalog), server
    )
    alignment_pb2_grpc.add_AlignmentServiceServicer_to_server(AlignmentService(catalog), server)
    model_pb2_grpc.add_ModelServiceServicer_to_server(ModelService(catalog), server)
    status = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(status, server)
    for service in _SERVICES:
        await status.set(service, health_pb2.HealthCheckResponse.SERVING)
    reflection.enable_server_reflection(
        [*_SERVICES, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )
    try:
        port = server.add_insecure_port(_join(host, port))
    except RuntimeError:
        check_address(host, port)
        raise SetupError(f"Cannot listen on {_join(host, port)}.") from None
    await server.start()
    try:
        yield _join(host, port)
    finally:
        await status.enter_graceful_shutdown()
        await server.stop(_GRACE_SECONDS)


def _join(host: str, port: int) -> str:
    return f"[{host.strip('[]')}]:{port}" if ":" in host else f"{host}:{port}"
