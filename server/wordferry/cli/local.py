"""A private server for a command that was given a model instead of an address."""

import argparse
import asyncio
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager

from wordferry.cli.loading import load_catalog
from wordferry.rpc.server import serving


@contextmanager
def local_server(models: Sequence[str], args: argparse.Namespace) -> Iterator[str]:
    """Serves on a free loopback port for the length of the block, which gets the address."""
    address: Future[str] = Future()
    stop: Future[None] = Future()

    async def serve() -> None:
        try:
            async with serving(catalog, "127.0.0.1", 0) as bound:
                address.set_result(bound)
                await asyncio.wrap_future(stop)
        except Exception as error:
            address.set_exception(error)

    with closing(load_catalog(models, args)) as catalog:
        thread = threading.Thread(target=asyncio.run, args=(serve(),), daemon=True)
        thread.start()
        try:
            yield address.result()
        finally:
            stop.set_result(None)
            thread.join()
