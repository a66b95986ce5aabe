"""The standard health service. Each answer is worked out when it is asked for."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from wordferry.base.errors import quoted, summarize
from wordferry.serve.ports import EXCLUSIVE, Port
from wordferry.serve.protocol.status import Context
from wordferry.service.catalog import LiveCatalog

logger = logging.getLogger(__name__)

SERVICES = [f"wordferry.v1.{name}Service" for name in ("Translation", "Alignment", "Model", "Tm")]

_WATCH_SECONDS = 0.1
_LAST_PROBE_SECONDS = 1.0
_Answer = health_pb2.HealthCheckResponse


class Health(health_pb2_grpc.HealthServicer):
    def __init__(self) -> None:
        self.catalog: LiveCatalog | None = None  # from when the models are warm
        self.draining = False
        self.stopping = False  # ends every Watch, which would hold the server open
        self._down: list[str] = []

    def statuses(self) -> dict[str, bool]:
        models = self.catalog.current.models if self.catalog else ()
        down = [model.name for model in models if not model.gate.alive]
        if down and down != self._down:
            logger.error("Not live: the engine of %s has died or hung.", summarize(down))
        self._down = down
        ready = bool(self.catalog) and not down and not self.draining
        translates = bool(self.catalog and self.catalog.current.router.languages)
        services = dict.fromkeys(SERVICES, ready) | {SERVICES[0]: ready and translates}
        return {"": ready, "readiness": ready, "liveness": not down, **services}

    async def Check(self, request: health_pb2.HealthCheckRequest, context: Context) -> _Answer:
        statuses = self.statuses()
        if request.service not in statuses:
            known = ", ".join(map(repr, statuses))
            message = f"No service is named {quoted(request.service)}. There are {known}."
            await context.abort(grpc.StatusCode.NOT_FOUND, message)
        return _answer(statuses[request.service])

    async def List(self, request: object, context: Context) -> object:
        statuses = {name: _answer(serving) for name, serving in self.statuses().items()}
        return health_pb2.HealthListResponse(statuses=statuses)  # type: ignore[attr-defined]

    async def Watch(
        self, request: health_pb2.HealthCheckRequest, context: Context
    ) -> AsyncIterator[_Answer]:
        sent = None
        while True:
            last = self.stopping
            if (answer := _answer(self.statuses().get(request.service))) != sent:
                yield (sent := answer)
            if last:
                await context.abort(grpc.StatusCode.UNAVAILABLE, "The server is shutting down.")
            await asyncio.sleep(_WATCH_SECONDS)


def _answer(serving: bool | None) -> _Answer:
    if serving is None:
        return _Answer(status=_Answer.SERVICE_UNKNOWN)
    return _Answer(status=_Answer.SERVING if serving else _Answer.NOT_SERVING)


def add_health(server: grpc.aio.Server, health: Health, others: Sequence[str] = ()) -> None:
    """With reflection, for it and the server's `others` services."""
    health_pb2_grpc.add_HealthServicer_to_server(health, server)
    names = [*others, "grpc.health.v1.Health", reflection.SERVICE_NAME]
    reflection.enable_server_reflection(names, server)


@asynccontextmanager
async def serving_probes(health: Health, port: Port) -> AsyncIterator[str]:
    """Health alone, in plaintext, since Kubernetes' probes have no TLS. Yields the address."""
    server = grpc.aio.server(options=[EXCLUSIVE])
    add_health(server, health)
    address = port.bind(server, None)
    await server.start()
    try:
        yield address
    finally:
        health.draining = health.stopping = True
        await server.stop(_LAST_PROBE_SECONDS)
