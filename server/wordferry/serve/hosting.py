"""Starts what answers the calls: a Service in this process, or workers that each have one."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Union

from wordferry.serve.protocol.handlers import HANDLERS, RESPONSES, Write
from wordferry.service.calls import Recorder
from wordferry.service.catalog import Catalog
from wordferry.service.config import Config
from wordferry.service.loading import Found, Loader
from wordferry.service.service import Service
from wordferry.service.stores import Stores

if TYPE_CHECKING:
    from wordferry.serve.pool.pool import Pool

Host = Union[Service, "Pool"]


@asynccontextmanager
async def hosting(
    config: Config,
    loader: Loader,
    found: Sequence[Found],
    load: Callable[[], Catalog],
    recorders: Sequence[Recorder],
    stores: Stores,
    front: bool = True,
) -> AsyncIterator[Host]:
    """`load` makes the first catalog with the `loader`, of the models that were `found`.

    `front` says whether this process also answers a port.
    """
    await asyncio.to_thread(lambda: loader.device)
    if config.workers is None and not any(bundle for _, bundle in found):
        config = replace(config, workers=1)  # language models leave it little to do
    elif config.workers is None:
        from wordferry.serve.pool.sizing import automatic_workers

        needs = partial(loader.needs, found)
        workers = await asyncio.to_thread(automatic_workers, config, needs, front)
        config = replace(config, workers=workers)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(loader.llms.close)
        host: Host
        if config.workers == 1:
            host = Service(await asyncio.to_thread(load), recorders, stores)
        else:
            from wordferry.serve.pool.models import Models
            from wordferry.serve.pool.pool import Pool

            loader.elsewhere = models = Models(config, loader)
            stack.push_async_callback(models.workers.close)
            await asyncio.gather(models.workers.start(), asyncio.to_thread(loader.compile))
            stack.callback(asyncio.create_task(models.share_memory()).cancel)
            host = Pool(await asyncio.to_thread(load), recorders, stores, models, config)
        stack.callback(host.catalog.close)
        yield host


async def answer(host: Host, method: str, request: Any, write: Write) -> Any:
    """A method of the protocol. The response may be a message, or its bytes."""
    if isinstance(host, Service):
        return await HANDLERS[method](host, request, write)
    return await host.answer(method, request, write)


def as_message(method: str, response: Any) -> Any:
    return RESPONSES[method].FromString(response) if isinstance(response, bytes) else response
