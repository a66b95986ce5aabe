"""A private server for a command that was given a model instead of an address."""

import argparse
import asyncio
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager

from wordferry.cli.loading import load_translator
from wordferry.rpc.server import serving


@contextmanager
def local_server(model: str, args: argparse.Namespace) -> Iterator[str]:
    """Serves on a free loopback port for the length of the block, which gets the address."""
    address: Future[str] = Future()
    stop: Future[None] = Future()

    async def serve() -> None:
        try:
            async with serving(translator, "127.0.0.1", 0) as bound:
                address.set_result(bound)
                await asyncio.wrap_future(stop)
        except Exception as error:
            address.set_exception(error)

    with closing(load_translator([model], args)) as translator:
        thread = threading.Thread(target=asyncio.run, args=(serve(),), daemon=True)
        thread.start()
        try:
            yield address.result()
        finally:
            stop.set_result(None)
            thread.join()
